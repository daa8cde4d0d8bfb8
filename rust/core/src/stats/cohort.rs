//! Validated rows without their scores, and the helpers that the statistics share.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::runtime::parallel;
use crate::tuning::Tuning;

/// Rows that have been checked and decoded, without their scores.
#[derive(Clone, Copy)]
pub struct Cohort<'a> {
    pub(super) labels: &'a [bool],
    pub(super) weights: Option<&'a [f64]>,
    /// Each row's cluster, and their number.
    pub(super) clusters: Option<(&'a [u32], usize)>,
}

impl<'a> Cohort<'a> {
    /// Columns of one length. Weights are above 0, and clusters are numbered from 0.
    pub fn new(
        labels: &'a [bool],
        weights: Option<&'a [f64]>,
        clusters: Option<(&'a [u32], usize)>,
    ) -> Result<Self> {
        let cohort = Self {
            labels,
            weights,
            clusters,
        };
        weights.map_or(Ok(()), |weights| cohort.check_len(weights))?;
        clusters.map_or(Ok(()), |(codes, _)| cohort.check_len(codes))?;
        Ok(cohort)
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.labels.len()
    }

    pub(super) fn check_len<T>(&self, column: &[T]) -> Result<()> {
        (column.len() == self.row_count())
            .then_some(())
            .ok_or(Error::LengthMismatch)
    }

    #[inline(always)]
    pub(super) fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    /// Writes the labels of `rows`, as 0 and 1, and their weights to the start of two blocks.
    #[inline(always)]
    pub(super) fn load_block(&self, rows: Range<usize>, labels: &mut [f64], weights: &mut [f64]) {
        match self.weights {
            Some(all) => weights[..rows.len()].copy_from_slice(&all[rows.clone()]),
            None => weights[..rows.len()].fill(1.0),
        }
        for (output, &label) in labels.iter_mut().zip(&self.labels[rows]) {
            *output = f64::from(label);
        }
    }

    /// The weight of the positives, then of the negatives.
    pub(super) fn sum_class_weights(&self) -> [f64; 2] {
        let Some(weights) = self.weights else {
            // Counting in bytes, a few at a time, vectorizes best.
            let count = |labels: &[bool]| labels.iter().map(|&label| u8::from(label)).sum::<u8>();
            let positives: usize = self.labels.chunks(128).map(count).map(usize::from).sum();
            return [positives as f64, (self.row_count() - positives) as f64];
        };
        let mut totals = [0.0; 2];
        for (&label, &weight) in self.labels.iter().zip(weights) {
            totals[0] += weight * f64::from(label);
            totals[1] += weight * f64::from(!label);
        }
        totals
    }
}

/// The elementwise sum.
#[inline(always)]
pub(super) fn add<const N: usize>(a: [f64; N], b: [f64; N]) -> [f64; N] {
    std::array::from_fn(|index| a[index] + b[index])
}

/// Divides the rows into ranges that are summed separately. The ranges do not depend on the number
/// of threads, so neither does the rounding.
pub(super) fn split_rows(rows: usize, tuning: &Tuning) -> impl Iterator<Item = Range<usize>> {
    parallel::split_range(rows, (rows / tuning.rows_per_thread).clamp(1, 256) * 2)
}

/// Ranges of rows that share no cluster, each with the range of its codes. Unless `codes` are
/// sorted, there is only one.
pub(super) fn split_by_cluster(
    codes: &[u32],
    cluster_count: usize,
    tuning: &Tuning,
) -> Vec<(Range<usize>, Range<usize>)> {
    if !codes.is_sorted() {
        return vec![(0..codes.len(), 0..cluster_count)];
    }
    let get_code = |row: usize| codes.get(row).map_or(cluster_count, |&code| code as usize);
    let find_start = |cluster: usize| codes.partition_point(|&code| (code as usize) < cluster);
    split_rows(codes.len(), tuning)
        .map(|rows| get_code(rows.start)..get_code(rows.end))
        .map(|clusters| {
            (
                find_start(clusters.start)..find_start(clusters.end),
                clusters,
            )
        })
        .collect()
}

/// How far a weighted mean moves when a unit is left out, from the unit's influence and its
/// fraction of the weight. Nothing is learnt from leaving out the only unit, so that gives 0.
#[inline(always)]
pub(super) fn compute_jackknife_change(influence: f64, fraction: f64) -> f64 {
    if fraction < 1.0 - 1e-9 {
        influence / (1.0 - fraction)
    } else {
        0.0
    }
}
