//! Tables from rows that are already counted by score.

use rand::RngExt;
use seuil_core::*;

use crate::cases::{for_cases, get_rows, get_tunings};

#[test]
fn aggregated_rows_equal_the_rows_repeated() {
    for_cases!(150, |case, K| {
        // Each row is one class with its weight as the count, scaled to an integer or not.
        let scale = [1.0, 4.0][case.rng.random_range(0..2)];
        case.weights.iter_mut().for_each(|weight| *weight *= scale);
        let counts = [true, false].map(|class| -> Vec<f64> {
            let rows = case.labels.iter().zip(&case.weights);
            rows.map(|(&label, weight)| weight * f64::from(label == class))
                .collect()
        });
        let columns = [counts[0][..].into(), counts[1][..].into()];
        let table = sweep_aggregated::<K>(case.scores[..].into(), columns, &case.tuning).unwrap();
        let (actual, has_integers) =
            with_table!(&table, |table| (get_rows(table), has_integer_counts(table)));
        assert_eq!(actual, case.table(true));
        assert_eq!(
            has_integers,
            case.weights.iter().all(|weight| weight.fract() == 0.0)
        );
    });
}

fn has_integer_counts<K: Key, C: Count>(_: &Table<K, C>) -> bool {
    C::IS_INTEGER
}

#[test]
fn aggregated_counts_are_exact_below_2_to_the_53() {
    for tuning in get_tunings() {
        let sweep_counts = |positives: [f64; 2]| {
            let columns = [positives[..].into(), [1.0, 0.0][..].into()];
            let table = sweep_aggregated::<u64>([0.5, 0.25][..].into(), columns, &tuning)?;
            Ok(with_table!(&table, |table| get_rows(table)))
        };
        let half = 2f64.powi(52);
        assert_eq!(
            sweep_counts([half - 1.0, half]).unwrap()[1..],
            [(0.5, half - 1.0, 1.0), (0.25, 2.0 * half - 1.0, 1.0)]
        );
        assert_eq!(sweep_counts([half, half]), Err(Error::InexactCount));
        assert!(matches!(
            sweep_counts([1.0, -1.0]),
            Err(Error::BadRows { .. })
        ));
    }
}
