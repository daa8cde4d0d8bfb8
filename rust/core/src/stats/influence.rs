//! Each row's influence on an area: its term in the area's linear expansion.

use super::cohort::{Cohort, compute_jackknife_change};
use crate::count::Count;
use crate::error::Result;
use crate::runtime::buffer::Buffer;
use crate::runtime::parallel;
use crate::table::count_columns::CountColumns;
use crate::table::counts::Counts;
use crate::tuning::Tuning;

/// Each row's influence on the ROC area `auc`: DeLong's placement, centred, times the row's
/// fraction of its class. `ranks` gives each row's index in `cuts`.
pub fn compute_auc_influences<C: Count>(
    cohort: Cohort,
    ranks: &[u32],
    cuts: CountColumns<C>,
    auc: f64,
    tuning: &Tuning,
) -> Result<Buffer<f64>> {
    let total = cuts.total();
    // Indexed by label. A row is placed among the other class.
    let (others, totals) = ([cuts.tp, cuts.fp], [total.fp.to_f64(), total.tp.to_f64()]);
    map_rows(cohort, ranks, tuning, |class, rank, weight| {
        let counts = others[class];
        let bounds = [counts[rank - 1].to_f64(), counts[rank].to_f64()];
        (compute_placement(class, bounds, totals[1 - class]) - auc) * (weight / totals[class])
    })
}

/// DeLong's placement of a row whose label is `class`. `bounds` are the other class's counts above
/// its score and at it, and `total` is that class's size.
#[inline(always)]
fn compute_placement(class: usize, bounds: [f64; 2], total: f64) -> f64 {
    let above = (bounds[0] / 2.0 + bounds[1] / 2.0) / total;
    [above, 1.0 - above][class]
}

/// For a table of independent rows whose ROC area is `auc`, the sums over the changes from leaving
/// out each row: of the positives' squares, of the negatives' squares, and of all fourth powers.
pub fn sum_auc_changes<C: Count>(counts: Counts<C>, auc: f64, tuning: &Tuning) -> [f64; 3] {
    let total = counts.total().cast::<f64>();
    let totals = [total.fp, total.tp];
    let scales = totals.map(|total| compute_jackknife_change(1.0 / total, 1.0 / total));
    let (mut sums, mut before) = ([0.0; 3], [0.0; 2]);
    counts.for_each_block(tuning.cpu, &mut |_, cuts| {
        for cut in cuts.iter() {
            let after = [cut.fp.to_f64(), cut.tp.to_f64()];
            for (class, other) in [(0, 1), (1, 0)] {
                let placement =
                    compute_placement(class, [before[other], after[other]], totals[other]);
                let square = ((placement - auc) * scales[class]).powi(2);
                sums[other] += (after[class] - before[class]) * square;
                sums[2] += (after[class] - before[class]) * square * square;
            }
            before = after;
        }
    });
    sums
}

/// Each row's influence on `average_precision`: the derivative by its weight, times that weight.
pub fn compute_precision_influences<C: Count>(
    cohort: Cohort,
    ranks: &[u32],
    cuts: CountColumns<C>,
    average_precision: f64,
    tuning: &Tuning,
) -> Result<Buffer<f64>> {
    let positives = cuts.total().tp.to_f64();
    // Indexed by cut, then by label. A row changes the precision at its own cut and all later ones.
    let mut derivatives = Buffer::<[f64; 2]>::allocate_reused(cuts.len())?;
    let mut later = [0.0; 2];
    for cut in (1..cuts.len()).rev() {
        let (tp, fp) = (cuts.tp[cut].to_f64(), cuts.fp[cut].to_f64());
        let (precision, gain) = (tp / (tp + fp), (tp - cuts.tp[cut - 1].to_f64()) / (tp + fp));
        later = [
            later[0] - gain * precision,
            later[1] + gain * (1.0 - precision),
        ];
        derivatives[cut] = [later[0], later[1] + precision - average_precision];
    }
    let derivatives = &derivatives[..];
    map_rows(cohort, ranks, tuning, |class, rank, weight| {
        derivatives[rank][class] * (weight / positives)
    })
}

/// `compute` takes a row's label as an index, its rank and its weight.
#[inline(always)]
fn map_rows(
    cohort: Cohort,
    ranks: &[u32],
    tuning: &Tuning,
    compute: impl Fn(usize, usize, f64) -> f64 + Sync,
) -> Result<Buffer<f64>> {
    cohort.check_len(ranks)?;
    let mut influences = Buffer::allocate_reused(ranks.len())?;
    let threads = tuning.count_sort_threads(ranks.len());
    parallel::fill(threads, &mut influences, |rows, out| {
        for (row, output) in rows.zip(out) {
            let class = usize::from(cohort.labels[row]);
            *output = compute(class, ranks[row] as usize, cohort.weight(row));
        }
        Ok(())
    })?;
    Ok(influences)
}
