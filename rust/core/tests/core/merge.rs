//! Merging tables.

use rand::RngExt;
use seuil_core::*;

use crate::cases::{Row, for_cases, get_rows, get_tunings};

fn merge_shards<K: Key, P: Payload>(
    shards: impl Iterator<Item = Result<Table<K, P::Count>>>,
    tuning: &Tuning,
) -> Vec<Row> {
    let shards: Vec<_> = shards.map(Result::unwrap).collect();
    let views: Vec<_> = shards.iter().map(Table::as_view).collect();
    get_rows(&merge_tables([&views[..]], tuning).unwrap())
}

#[test]
fn merges() {
    for_cases!(150, |case, K| {
        let (len, tuning) = (case.labels.len(), &case.tuning);
        let mut edges: Vec<_> = (0..case.rng.random_range(0..6))
            .map(|_| case.rng.random_range(0..=len))
            .collect();
        edges.extend([0, len]);
        edges.sort();
        let shards = |weighted| {
            edges
                .windows(2)
                .map(|e| case.some_rows(e[0]..e[1], weighted))
                .collect::<Vec<_>>()
        };
        let counted = merge_shards::<K, ()>(
            shards(false)
                .iter()
                .map(|rows| sweep::<K, ()>(rows, tuning)),
            tuning,
        );
        assert_eq!(counted, case.table(false));
        let weighted = merge_shards::<K, f64>(
            shards(true)
                .iter()
                .map(|rows| sweep::<K, f64>(rows, tuning)),
            tuning,
        );
        assert_eq!(weighted, case.table(true));
    });
}

#[test]
fn merged_counts_may_not_overflow() {
    let column = |last: i64| Buffer::collect([0, last].into_iter()).unwrap();
    let thresholds = Buffer::collect([f64::INFINITY, 0.0].into_iter()).unwrap();
    let table = Table::<u64, i64>::new(thresholds, column(1 << 62), column(0)).unwrap();
    assert_eq!(
        merge_tables([&[table.as_view(); 2][..]], &get_tunings().next().unwrap()).err(),
        Some(Error::Overflow)
    );
}

#[test]
fn merged_weights_never_fall_however_they_round() {
    for_cases!(150, |case, K| {
        for weight in &mut case.weights {
            *weight = 0.1 * 1e-17f64.powf(case.rng.random());
        }
        let (len, tuning) = (case.labels.len(), &case.tuning);
        let shards = (0..5).map(|k| {
            sweep::<K, f64>(
                &case.some_rows(k * len / 5..(k + 1) * len / 5, true),
                tuning,
            )
        });
        let table = merge_shards::<K, f64>(shards, tuning);
        assert!(table.is_sorted_by(|a, b| a.1 <= b.1 && a.2 <= b.2));
    });
}
