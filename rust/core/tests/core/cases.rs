//! Generated inputs, and the table that each should give.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use seuil_core::{Buffer, Count, Counts, Cpu, Key, Labels, Rows, Table, Tuning, View};

/// A threshold, and the positives and negatives at or above it.
pub type Row = (f64, f64, f64);

pub struct Case {
    pub labels: Vec<bool>,
    /// Exact as `f32` if `single` is not empty.
    pub scores: Vec<f64>,
    pub single: Vec<f32>,
    /// Small multiples of a quarter, so that their sums are exact.
    pub weights: Vec<f64>,
    pub tuning: Tuning,
    pub rng: Xoshiro256PlusPlus,
}

/// Runs `$body` on each case, with `$K` its key type.
macro_rules! for_cases {
    ($count:expr, |$case:ident, $K:ident| $body:expr) => {
        for seed in crate::cases::seeds($count) {
            #[allow(unused_mut)]
            let mut $case = crate::cases::Case::new(seed);
            println!("seed {seed}");
            if $case.single.is_empty() {
                type $K = u64;
                $body
            } else {
                type $K = u32;
                $body
            }
        }
    };
}
pub(crate) use for_cases;

pub fn seeds(count: u64) -> std::ops::Range<u64> {
    let setting = |name, default| std::env::var(name).map_or(default, |v| v.parse().unwrap());
    let first = setting("SEUIL_FUZZ_SEED", 0);
    first..first + setting("SEUIL_FUZZ_CASES", count)
}

pub fn get_tunings() -> impl Iterator<Item = Tuning> {
    let both = |cpu| [Tuning::new(2, cpu), Tuning::tiny(3, cpu)];
    Cpu::detect_supported().into_iter().flat_map(both)
}

impl Case {
    pub fn new(seed: u64) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let max_len = [4, 12, 40, 40, 300, 300, 1500, 9000][rng.random_range(0..8)];
        let (len, shape) = (rng.random_range(0..max_len), rng.random_range(0..9));
        let fraction = [0.0, 0.05, 0.3, 0.5, 0.5, 0.9, 1.0][rng.random_range(0..7)];
        let labels: Vec<bool> = (0..len).map(|_| rng.random_bool(fraction)).collect();
        let is_f32 = rng.random_bool(0.5);
        let mut score = |(row, &label): (usize, &bool)| {
            let uniform: f64 = rng.random();
            let logit = 3.0 * uniform + f64::from(label) - 2.0;
            match shape {
                0 => logit,
                1 => 1.0 + uniform * 0.99,
                2 => (logit * 2.0).round(),
                3 => 1.0 / (1.0 + (-20.0 * logit).exp()),
                4 => row as f64 - 7.0,
                5 if is_f32 => f32::from_bits(rng.random::<u32>() & !(1 << 23)).into(),
                5 => f64::from_bits(rng.random::<u64>() & !(1 << 52)),
                6 => [-3e30, 1e-40, 7.0][row % 3] * (1.0 + (uniform * 900.0).floor() * 2e-16),
                7 if row % 50 == 0 => logit * 1e9,
                _ => 1.0 + (uniform * 3000.0).floor() * f64::from(f32::EPSILON),
            }
        };
        let mut scores: Vec<f64> = labels.iter().enumerate().map(&mut score).collect();
        let mut single = Vec::new();
        if is_f32 {
            single = scores.iter().map(|&score| score as f32).collect();
            scores = single.iter().map(|&score| score.into()).collect();
        }
        let weights = (0..len)
            .map(|_| f64::from(rng.random_range(0..6u8)) / 4.0)
            .collect();
        let all: Vec<_> = get_tunings().collect();
        let mut tuning = all[rng.random_range(0..all.len())];
        if rng.random_bool(0.3) {
            (tuning.max_direct_rows, tuning.rows_per_thread) = (0, 50);
            (
                tuning.rows_per_bin,
                tuning.rows_per_bucket,
                tuning.max_hashed_scores,
            ) = (8, 600, 40);
            (
                tuning.max_unsampled_rows,
                tuning.max_sparse_positives,
                tuning.min_rows_per_sparse_positive,
            ) = (0, 500, 3);
            (tuning.max_unbounded_rows, tuning.max_unstaged_cuts) = (0, 100);
        }
        Self {
            labels,
            scores,
            single,
            weights,
            tuning,
            rng,
        }
    }

    pub fn rows(&self, weighted: bool) -> Rows<'_> {
        self.some_rows(0..self.labels.len(), weighted)
    }

    pub fn some_rows(&self, rows: std::ops::Range<usize>, weighted: bool) -> Rows<'_> {
        let scores = match self.single.is_empty() {
            true => self.scores[rows.clone()].into(),
            false => self.single[rows.clone()].into(),
        };
        let weights = weighted.then(|| self.weights[rows.clone()].into());
        Rows::new(Labels::binary(self.labels[rows].into()), scores, weights).unwrap()
    }

    pub fn table(&self, weighted: bool) -> Vec<Row> {
        self.make_table(weighted, |_| true)
    }

    pub fn make_table(&self, weighted: bool, keep: impl Fn(usize) -> bool) -> Vec<Row> {
        let weight = |row: usize| if weighted { self.weights[row] } else { 1.0 };
        let mut order: Vec<_> = (0..self.labels.len()).collect();
        order.retain(|&row| keep(row) && weight(row) > 0.0);
        order.sort_by(|&a, &b| self.scores[b].total_cmp(&self.scores[a]));
        let mut table = vec![(f64::INFINITY, 0.0, 0.0)];
        for row in order {
            let (threshold, tp, fp) = table[table.len() - 1];
            if threshold == self.scores[row] {
                table.pop();
            }
            let positive = f64::from(self.labels[row]) * weight(row);
            table.push((self.scores[row], tp + positive, fp + weight(row) - positive));
        }
        table
    }
}

pub fn get_rows<K: Key, C: Count>(table: &Table<K, C>) -> Vec<Row> {
    get_view_rows(table.as_view())
}

/// The rows one by one, once it is known that whole columns agree with them.
pub fn get_view_rows<K: Key, C: Count>(view: View<K, C>) -> Vec<Row> {
    assert_eq!(view.thresholds.len(), view.counts.len());
    let tuning = get_tunings().last().unwrap();
    let [tp, fp] = columns(view.counts, &tuning);
    let copy = view.to_table::<K, C>(&tuning).unwrap();
    let row = |i: usize| {
        let cut = view.counts.get(i);
        assert!(cut.tp == tp[i] && cut.fp == fp[i] && cut == copy.as_view().counts.get(i));
        (view.thresholds[i].into(), cut.tp.to_f64(), cut.fp.to_f64())
    };
    (0..view.counts.len()).map(row).collect()
}

pub fn columns<C: Count>(counts: Counts<C>, tuning: &Tuning) -> [Buffer<C>; 2] {
    [true, false].map(|positive| counts.decode_column(positive, tuning).unwrap())
}

#[track_caller]
pub fn assert_close(actual: f64, expected: f64) {
    let close = actual == expected || (actual - expected).abs() <= 1e-12 * expected.abs().max(1.0);
    assert!(
        close || (actual.is_nan() && expected.is_nan()),
        "{actual} is not {expected}"
    );
}
