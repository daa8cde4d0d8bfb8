//! The areas under the ROC and precision-recall curves.
//!
//! With integer counts both are sums of integers, so they come out the same to the last bit
//! however the table is divided between threads, buckets or machines.

use std::ops::Add;

use super::rate::{Confusion, Rate};
use super::rule::compute_imbalance;
use crate::count::{ClassCounts, CompensatedSum, Count};
use crate::error::Result;
use crate::runtime::cpu::{Cpu, vectorized};
use crate::runtime::parallel;
use crate::table::count_columns::CountColumns;
use crate::table::counts::Counts;
use crate::tuning::Tuning;

/// Precisions are summed as integers in units of `2^-PRECISION_BITS`.
const PRECISION_BITS: u32 = 62;
/// Below this class total, 64 bits hold the sums.
const MAX_NARROW_TOTAL: i64 = 1 << 31;

/// Which area.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Area {
    /// Under the ROC curve, by trapezoids.
    Roc,
    /// Average precision: each gain in sensitivity times the precision there.
    Precision,
}

/// The sum of the area under some cuts.
#[derive(Clone, Copy, Debug, Default)]
pub struct AreaSum {
    /// With integer counts: the area, scaled to an integer.
    pub scaled: u128,
    /// With weights: the area.
    pub weighted: f64,
}

impl Add for AreaSum {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            scaled: self.scaled + other.scaled,
            weighted: self.weighted + other.weighted,
        }
    }
}

impl Area {
    /// The area of a whole table.
    pub fn compute<'a, C: Count>(
        self,
        cuts: impl Into<Counts<'a, C>>,
        tuning: &Tuning,
    ) -> Result<f64> {
        let cuts = cuts.into();
        let total = cuts.total();
        if let Some(rows) = cuts.iter_short() {
            return Ok(self.finish(
                [self.sum_steps(rows.clone().zip(rows.skip(1)), total)],
                total,
            ));
        }
        Ok(self.finish([self.sum_area(cuts, total, tuning)?], total))
    }

    /// The area sum from the first to the last of some rows of a table with these class totals.
    pub fn sum_area<C: Count>(
        self,
        cuts: Counts<C>,
        total: ClassCounts<C>,
        tuning: &Tuning,
    ) -> Result<AreaSum> {
        let steps = cuts.len().saturating_sub(1);
        let sum_rows = |rows: std::ops::Range<usize>| {
            let (mut area_sum, mut above) = (AreaSum::default(), cuts.get(rows.start));
            let rest = cuts.slice(rows.start + 1..rows.end + 1);
            rest.for_each_block(tuning.cpu, &mut |_, block| {
                area_sum = area_sum + self.sum_columns(tuning.cpu, above, block, total);
                above = block.total();
            });
            area_sum
        };
        // The parts do not depend on the thread count, so neither does the rounding of weights.
        let parts = (steps / tuning.rows_per_thread).min(256);
        if parts < 2 {
            return Ok(if steps == 0 {
                AreaSum::default()
            } else {
                sum_rows(0..steps)
            });
        }
        let (threads, parts) = (
            tuning.count_scan_threads(steps),
            parallel::split_range(steps, parts),
        );
        let area_sums = parallel::map(threads, parts, |rows| Ok(sum_rows(rows)))?;
        Ok(area_sums.into_iter().fold(AreaSum::default(), Add::add))
    }

    /// The area sum from the cut `above` to the last of `cuts`.
    pub(crate) fn sum_columns<C: Count>(
        self,
        cpu: Cpu,
        above: ClassCounts<C>,
        cuts: CountColumns<C>,
        total: ClassCounts<C>,
    ) -> AreaSum {
        let Some(last) = cuts.len().checked_sub(1) else {
            return AreaSum::default();
        };
        let first = std::iter::once((above, cuts.get(0)));
        let rest = cuts
            .slice(0..last)
            .iter()
            .zip(cuts.slice(1..last + 1).iter());
        self.sum_steps(first, total) + vectorized!(cpu, self.sum_steps(rest, total))
    }

    #[inline(always)]
    fn sum_steps<C: Count>(
        self,
        steps: impl Iterator<Item = (ClassCounts<C>, ClassCounts<C>)>,
        total: ClassCounts<C>,
    ) -> AreaSum {
        let mut area_sum = AreaSum::default();
        // Where no row is flagged the precision is NaN, and counts for nothing.
        let precision = |cut| {
            Rate::Ppv
                .compute(Confusion::from_counts(cut, total))
                .max(0.0)
        };
        if !C::IS_INTEGER {
            let mut sum = CompensatedSum::default();
            let (positives, negatives) = (total.tp.to_f64(), total.fp.to_f64());
            for (from, to) in steps {
                sum.add(match self {
                    Self::Roc => {
                        let height = from.tp.to_f64() / positives + to.tp.to_f64() / positives;
                        (to.fp - from.fp).to_f64() / negatives * height / 2.0
                    }
                    Self::Precision => (to.tp - from.tp).to_f64() / positives * precision(to),
                });
            }
            area_sum.weighted = sum.get();
            return area_sum;
        }
        let trapezoid = |from: ClassCounts<C>, to: ClassCounts<C>| {
            let heights = from.tp.to_i64() as u64 + to.tp.to_i64() as u64;
            ((to.fp - from.fp).to_i64() as u64, heights)
        };
        let rectangle = |from: ClassCounts<C>, to: ClassCounts<C>| {
            let scaled = precision(to).min(1.0) * (1u64 << PRECISION_BITS) as f64;
            // SAFETY: `scaled` was just confined to 0..=2^62, and `max` removed any NaN.
            let height = unsafe { scaled.to_int_unchecked::<i64>() };
            ((to.tp - from.tp).to_i64() as u64, height as u64)
        };
        let is_narrow = total.tp.to_i64().max(total.fp.to_i64()) < MAX_NARROW_TOTAL;
        area_sum.scaled = match self {
            Self::Roc => sum_products(steps.map(|(from, to)| trapezoid(from, to)), is_narrow),
            Self::Precision => sum_products(steps.map(|(from, to)| rectangle(from, to)), is_narrow),
        };
        area_sum
    }

    /// The area made of these sums, or NaN if a class that it needs is missing.
    pub fn finish<C: Count>(
        self,
        area_sums: impl IntoIterator<Item = AreaSum>,
        total: ClassCounts<C>,
    ) -> f64 {
        let sum = area_sums.into_iter().fold(AreaSum::default(), Add::add);
        let positives = total.tp.to_i64() as u128;
        match self {
            Self::Roc if !total.has_both_classes() => f64::NAN,
            Self::Precision if total.tp == C::default() => f64::NAN,
            _ if !C::IS_INTEGER => sum.weighted.min(1.0),
            Self::Roc => sum.scaled as f64 / (2 * positives * total.fp.to_i64() as u128) as f64,
            Self::Precision => sum.scaled as f64 / (positives << PRECISION_BITS) as f64,
        }
    }
}

/// The sum of widths times heights. If the widths add up to less than [`MAX_NARROW_TOTAL`], each
/// half of the heights is summed in 64 bits, which vectorizes.
#[inline(always)]
fn sum_products(sides: impl Iterator<Item = (u64, u64)>, is_narrow: bool) -> u128 {
    if !is_narrow {
        return sides.map(|(w, h)| u128::from(w) * u128::from(h)).sum();
    }
    let (mut low, mut high) = (0u64, 0u64);
    for (width, height) in sides {
        low += u64::from(width as u32) * u64::from(height as u32);
        high += u64::from(width as u32) * (height >> 32);
    }
    u128::from(low) + (u128::from(high) << 32)
}

/// The ROC area up to a false-positive rate in (0, 1], rescaled as McClish does so that chance
/// gives one half and perfection one.
pub fn compute_partial_roc_auc<'a, C: Count>(
    cuts: impl Into<Counts<'a, C>>,
    max_fpr: f64,
    tuning: &Tuning,
) -> Result<f64> {
    let cuts = cuts.into();
    let total = cuts.total();
    if max_fpr >= 1.0 || !total.has_both_classes() {
        return Area::Roc.compute(cuts, tuning);
    }
    let point =
        |cut| [Rate::Fpr, Rate::Sensitivity].map(|r| r.compute(Confusion::from_counts(cut, total)));
    let stop = cuts.partition_point(|cut| point(cut)[0] <= max_fpr).max(1);
    let full_steps = Area::Roc.sum_area(cuts.slice(0..stop), total, tuning)?;
    let ([x0, y0], [x1, y1]) = (point(cuts.get(stop - 1)), point(cuts.get(stop)));
    let width = max_fpr - x0;
    let area =
        Area::Roc.finish([full_steps], total) + width * (y0 + (y1 - y0) * width / (x1 - x0) / 2.0);
    let chance = max_fpr * max_fpr / 2.0;
    Ok((1.0 + (area - chance) / (max_fpr - chance)) / 2.0)
}

/// The rate of either error where the ROC curve, joined by straight lines, has as much of one as
/// of the other; or NaN without both classes.
pub fn compute_equal_error_rate<C: Count>(cuts: Counts<C>) -> f64 {
    let total = cuts.total();
    if !total.has_both_classes() {
        return f64::NAN;
    }
    let after = cuts.partition_point(|cut| compute_imbalance(cut, total) < 0.0);
    let ends = [after.max(1) - 1, after.min(cuts.len() - 1)].map(|row| cuts.get(row));
    let [under, over] = ends.map(|cut| compute_imbalance(cut, total));
    let [from, to] = ends.map(|cut| Rate::Fpr.compute(Confusion::from_counts(cut, total)));
    to - (to - from) * (over / (over - under))
}
