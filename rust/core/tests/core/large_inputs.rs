//! The default tuning, on inputs large enough to reach each of its strategies.

use rand::RngExt;
use seuil_core::*;

use crate::cases::{Case, get_rows};
use crate::tables::make_random_rule;

const SHAPE_COUNT: u64 = 8;

fn make_case(shape: u64, len: usize) -> Case {
    let mut case = Case::new(shape);
    let make_row = |_| {
        let (label, uniform): (_, f64) = (case.rng.random_bool(0.2), case.rng.random());
        let score = 0.8 * uniform + 0.2 * f64::from(label);
        let score = match shape {
            0 => score,
            1 => 8.0 * score - 5.0,
            // Frequent values among rare ones.
            2 => (uniform.powi(-6).floor() % 50_000.0 * 0.618).fract(),
            // A large tie at each end, then one inside, with both signs of zero.
            3 => (2.0 * score - 0.4).clamp(0.0, 1.0),
            4 => (score - 0.5) * f64::from(case.rng.random_bool(0.3)),
            // Few values, with outliers that a sample misses.
            5 if uniform < 1e-4 => score * 1e12,
            5 => (4.0 * score).round(),
            6 => (900.0 * score).round(),
            _ => [0.001, 0.9][case.rng.random_range(0..2)] * (1.0 + 1e-4 * score),
        };
        (label, score)
    };
    (case.labels, case.scores) = (0..len).map(make_row).unzip();
    case.single.clear();
    case
}

fn check_kernels<K: Key>(case: &mut Case) {
    let expected = case.table(false);
    for (cpu, threads) in Cpu::detect_supported()
        .into_iter()
        .flat_map(|c| [(c, 1), (c, 3)])
    {
        let (tuning, rule) = (&Tuning::new(threads, cpu), make_random_rule(&mut case.rng));
        println!("{tuning:?}, {rule:?}");
        let rows = case.rows(false);
        let table = sweep::<K, ()>(&rows, tuning).unwrap();
        assert!(get_rows(&table) == expected);
        let view = table.as_view();
        let best = rule.choose(view, view.counts.total(), cpu);
        assert_eq!(select_threshold::<K>(&rows, rule, tuning), best);
        let area = Area::Roc.compute(view.counts, tuning);
        assert_eq!(compute_area::<K>(&rows, Area::Roc, tuning), area);
    }
}

#[test]
fn kernels_match_the_naive_table() {
    for shape in 0..SHAPE_COUNT {
        for (len, f32_len) in [(9001, 9001), (70_001, 140_001), (140_001, 400_001)] {
            println!("shape {shape}, {len} f64 rows, {f32_len} f32 rows");
            check_kernels::<u64>(&mut make_case(shape, len));
            let mut case = make_case(shape, f32_len);
            case.single = case.scores.iter().map(|&score| score as f32).collect();
            case.scores = case.single.iter().map(|&score| score.into()).collect();
            check_kernels::<u32>(&mut case);
        }
    }
}
