//! Choosing a cut.
//!
//! More true positives or fewer false ones never worsen a limit or, `EqualErrors` aside, an
//! objective. So between two cuts, nothing exceeds the later one's true positives with the earlier
//! one's false positives, and that bound rules out most of a table, a histogram or a cluster's rows
//! without reading them.

use std::cmp::Ordering;

use super::limits::{Limits, ROUNDING_TOLERANCE};
use super::rate::{Confusion, Rate};
use crate::count::{ClassCounts, Count};
use crate::error::Result;
use crate::runtime::buffer::try_push;
use crate::runtime::cpu::Cpu;
use crate::sort_key::Key;
use crate::table::View;
use crate::table::count_columns::CountColumns;
use crate::table::counts::Counts;

/// The cost of a false negative over that of a false positive.
#[derive(Clone, Copy, Debug)]
pub struct CostRatio {
    /// Numerator and denominator, to decide exactly between integer counts.
    pub exact: (u64, u64),
    /// The same, each at most 1, for weighted counts.
    pub float: (f64, f64),
}

/// What makes one cut better than another.
#[derive(Clone, Copy, Debug)]
pub enum Objective {
    /// The least cost of false negatives and false positives.
    Cost(CostRatio),
    /// The least cost of the false-negative and false-positive rates.
    RateCost(CostRatio),
    /// The greatest F-score; the ratio is β².
    FBeta(CostRatio),
    /// The most true positives, then the fewest false ones. With no positives, the lowest cut.
    MaxTruePositives,
    /// The fewest false positives, then the most true ones. With no negatives, the highest cut.
    MinFalsePositives,
    /// The least difference between the false-negative and false-positive rates.
    EqualErrors,
    /// Nothing: every cut that meets the limits ties.
    Any,
    /// The highest cut that meets the limits, which must also allow every lower one.
    HighestCut,
    /// The lowest cut that meets the limits, which must also allow every higher one.
    LowestCut,
}

/// A way to choose.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    /// What to optimize.
    pub objective: Objective,
    /// Among which cuts.
    pub limits: Limits,
}

/// What a rule chose.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Best<C> {
    /// The thresholds that tie for best, descending; none if the rule has no answer.
    pub ties: Vec<f64>,
    /// The counts at the first of them.
    pub at: ClassCounts<C>,
    /// The class totals.
    pub total: ClassCounts<C>,
}

impl From<Objective> for Rule {
    fn from(objective: Objective) -> Self {
        let limits = Limits::default();
        Self { objective, limits }
    }
}

impl Rule {
    /// Whether rows with these class totals are enough to choose from. A trade between the two
    /// errors needs both classes, and so does a floor on a predictive value.
    pub fn applies_to<C: Count>(self, total: ClassCounts<C>) -> bool {
        let (limits, zero) = (self.limits, C::default());
        let is_predictive = limits.min_ppv.or(limits.min_npv).is_some();
        total.has_both_classes()
            || matches!(
                self.objective,
                Objective::MaxTruePositives
                    | Objective::MinFalsePositives
                    | Objective::HighestCut
                    | Objective::LowestCut
            ) && !is_predictive
                && (total.tp > zero && limits.min_specificity.is_none()
                    || total.fp > zero && limits.min_sensitivity.is_none())
    }

    /// The choice among any rows of a table, in order, that has these class totals.
    pub fn choose<K: Key, C: Count>(
        self,
        table: View<K, C>,
        total: ClassCounts<C>,
        cpu: Cpu,
    ) -> Result<Best<C>> {
        let rows = self.find_best_rows(table.counts, total, cpu)?;
        let at = rows.first().map(|&row| table.counts.get(row));
        Ok(Best {
            ties: (rows.into_iter().map(|row| table.threshold(row))).collect(),
            at: at.unwrap_or_default(),
            total,
        })
    }

    /// The rows that tie for best, in order; none if the rule has no answer.
    pub fn find_best<C: Count>(
        self,
        cuts: CountColumns<C>,
        total: ClassCounts<C>,
    ) -> Result<Vec<usize>> {
        self.find_best_rows(cuts.into(), total, Cpu::SCALAR)
    }

    fn find_best_rows<C: Count>(
        self,
        counts: Counts<C>,
        total: ClassCounts<C>,
        cpu: Cpu,
    ) -> Result<Vec<usize>> {
        let mut ties = Vec::new();
        let (len, mut best_counts, mut pushed) = (counts.len(), None, Ok(()));
        if len == 0 || !self.applies_to(total) {
            return Ok(ties);
        }
        if let Objective::HighestCut | Objective::LowestCut = self.objective {
            let is_lowest = matches!(self.objective, Objective::LowestCut);
            let boundary = counts.partition_point(|cut| self.allows(cut, total) == is_lowest);
            let row = boundary.checked_sub(is_lowest.into());
            return Ok(row.into_iter().filter(|&row| row < len).collect());
        }
        // The ranges of rows that the bounds leave open.
        let mut open = Vec::new();
        if len > 256 {
            let step = len.isqrt();
            let edge = |span: usize| counts.get((len - 1).min(span * step));
            let edges: Vec<_> = (0..=len.div_ceil(step)).map(edge).collect();
            for spans in self
                .find_open_spans(&edges, total)
                .chunk_by(|a, b| a + 1 == *b)
            {
                open.push(spans[0] * step..len.min((spans[spans.len() - 1] + 1) * step));
            }
        }
        let all = (len <= 256).then_some(0..len);
        let open = open.into_iter().chain(all);
        // Integer counts compare exactly, so their ties are gathered while the best is found.
        // Weights take two passes: one finds the best, the next what is within rounding of it.
        for is_last_pass in [false, true].into_iter().skip(C::IS_INTEGER.into()) {
            for rows in open.clone() {
                counts
                    .slice(rows.clone())
                    .for_each_block(cpu, &mut |first, cuts| {
                        for (row, cut) in (rows.start + first..).zip(cuts.iter()) {
                            let tolerance = if is_last_pass {
                                ROUNDING_TOLERANCE
                            } else {
                                0.0
                            };
                            let order = best_counts.map(|l| self.compare(cut, l, total, tolerance));
                            if order == Some(Ordering::Less) || !self.allows(cut, total) {
                                continue;
                            }
                            if order != Some(Ordering::Equal) && (C::IS_INTEGER || !is_last_pass) {
                                best_counts = Some(cut);
                                ties.clear();
                            }
                            if is_last_pass && pushed.is_ok() {
                                pushed = try_push(&mut ties, row);
                            }
                        }
                    });
            }
        }
        pushed.map(|()| ties)
    }

    /// The indices of the cuts that tie for best. They may be in any order, and of different
    /// models.
    pub fn find_best_among<C: Count>(
        self,
        cuts: &[ClassCounts<C>],
        total: ClassCounts<C>,
    ) -> Vec<usize> {
        let best_counts = self.find_best_counts(cuts, total);
        let ties = |&index: &usize| self.is_tied(cuts[index], best_counts, total);
        (0..cuts.len()).filter(ties).collect()
    }

    /// Whether any of some cuts is allowed, and is as good as every allowed one of some others.
    pub(crate) fn could_win<C: Count>(
        self,
        cuts: &[ClassCounts<C>],
        others: &[ClassCounts<C>],
        total: ClassCounts<C>,
    ) -> bool {
        let best_counts = self.find_best_counts(others, total);
        cuts.iter()
            .any(|&cut| self.is_tied(cut, best_counts, total))
    }

    /// Given some rows of a table, each `i` for which an optimum could lie from row `i` to the
    /// next.
    pub fn find_open_spans<C: Count>(
        self,
        edges: &[ClassCounts<C>],
        total: ClassCounts<C>,
    ) -> Vec<usize> {
        let (best_counts, zero) = (self.find_best_counts(edges, total), C::default());
        let is_open = |&span: &usize| {
            let (from, to) = (edges[span], edges[span + 1]);
            let ideal = ClassCounts { tp: to.tp, ..from };
            let reaches = |cut| {
                best_counts.is_none_or(|best_counts| {
                    self.compare(cut, best_counts, total, ROUNDING_TOLERANCE)
                        .is_ge()
                })
            };
            let could_win = match self.objective {
                Objective::EqualErrors => {
                    let crosses = compute_imbalance(from, total) <= 0.0
                        && compute_imbalance(to, total) >= 0.0;
                    crosses || reaches(from) || reaches(to)
                }
                Objective::HighestCut | Objective::LowestCut => {
                    self.allows(from, total) != self.allows(to, total)
                }
                _ if total.tp == zero || total.fp == zero => reaches(from) || reaches(to),
                _ => reaches(ideal),
            };
            could_win && self.limits.are_satisfied(ideal, from, total, true)
        };
        (0..edges.len().saturating_sub(1)).filter(is_open).collect()
    }

    fn find_best_counts<C: Count>(
        self,
        cuts: &[ClassCounts<C>],
        total: ClassCounts<C>,
    ) -> Option<ClassCounts<C>> {
        let allowed = cuts.iter().copied().filter(|&cut| self.allows(cut, total));
        allowed.max_by(|&a, &b| self.compare(a, b, total, 0.0))
    }

    fn is_tied<C: Count>(
        self,
        cut: ClassCounts<C>,
        best_counts: Option<ClassCounts<C>>,
        total: ClassCounts<C>,
    ) -> bool {
        let reaches = |best_counts| {
            self.compare(cut, best_counts, total, ROUNDING_TOLERANCE)
                .is_ge()
        };
        self.allows(cut, total) && best_counts.is_none_or(reaches)
    }

    #[inline(always)]
    fn allows<C: Count>(&self, cut: ClassCounts<C>, total: ClassCounts<C>) -> bool {
        self.limits.are_satisfied(cut, cut, total, false)
    }

    /// `Greater` if `a` is the better cut, limits aside.
    #[inline(always)]
    fn compare<C: Count>(
        &self,
        a: ClassCounts<C>,
        b: ClassCounts<C>,
        total: ClassCounts<C>,
        tolerance: f64,
    ) -> Ordering {
        let order = |x: C, y: C| x.partial_cmp(&y).unwrap_or(Ordering::Equal);
        let (compare_tp, compare_fp, zero) =
            (|| order(a.tp, b.tp), || order(b.fp, a.fp), C::default());
        match self.objective {
            Objective::Cost(ratio) | Objective::RateCost(ratio) | Objective::FBeta(ratio)
                if C::IS_INTEGER =>
            {
                self.compare_exactly(ratio, a.cast(), b.cast(), total.cast())
            }
            Objective::Cost(ratio) | Objective::RateCost(ratio) | Objective::FBeta(ratio) => {
                self.compare_weights(ratio, a.cast(), b.cast(), total.cast(), tolerance)
            }
            Objective::Any | Objective::HighestCut | Objective::LowestCut => Ordering::Equal,
            Objective::MaxTruePositives if total.tp == zero => compare_fp().reverse(),
            Objective::MinFalsePositives if total.fp == zero => compare_tp().reverse(),
            Objective::MaxTruePositives => compare_tp().then(compare_fp()),
            Objective::MinFalsePositives => compare_fp().then(compare_tp()),
            Objective::EqualErrors if C::IS_INTEGER => {
                let get_difference =
                    |cut: ClassCounts<C>| compute_exact_imbalance(cut.cast(), total.cast()).abs();
                get_difference(b).cmp(&get_difference(a))
            }
            Objective::EqualErrors => {
                match compute_imbalance(b, total).abs() - compute_imbalance(a, total).abs() {
                    gain if gain.abs() <= tolerance => Ordering::Equal,
                    gain => gain.total_cmp(&0.0),
                }
            }
        }
    }

    /// Weighs a change in true positives against one in false positives. For the F-score,
    /// cross-multiplying the two fractions gives the weights.
    #[inline(always)]
    fn compare_exactly(
        &self,
        ratio: CostRatio,
        a: ClassCounts<i64>,
        b: ClassCounts<i64>,
        total: ClassCounts<i64>,
    ) -> Ordering {
        let multiply = |cost: u64, count: i64| u128::from(cost) * u128::from(count as u64);
        let (fn_cost, fp_cost) = ratio.exact;
        let (per_tp, per_fp) = match self.objective {
            Objective::Cost(_) => (fn_cost.into(), fp_cost.into()),
            Objective::RateCost(_) => (multiply(fn_cost, total.fp), multiply(fp_cost, total.tp)),
            _ => (
                multiply(fn_cost, total.tp) + multiply(fp_cost, b.fp),
                multiply(fp_cost, b.tp),
            ),
        };
        if (per_tp | per_fp) >> 63 == 0 {
            let get_value = |per: u128, change: i64| i128::from(per as i64) * i128::from(change);
            return get_value(per_tp, a.tp - b.tp).cmp(&get_value(per_fp, a.fp - b.fp));
        }
        let (compare_tp, compare_fp) = (a.tp.cmp(&b.tp), b.fp.cmp(&a.fp));
        let tp_value = multiply_wide(per_tp, a.tp.abs_diff(b.tp));
        let fp_value = multiply_wide(per_fp, a.fp.abs_diff(b.fp));
        match tp_value.cmp(&fp_value) {
            Ordering::Greater => compare_tp,
            Ordering::Less => compare_fp,
            Ordering::Equal if compare_tp == compare_fp && tp_value != (0, 0) => compare_tp,
            Ordering::Equal => Ordering::Equal,
        }
    }

    /// The same for weights, where a trade that only rounding decides is a tie.
    #[inline(always)]
    fn compare_weights(
        &self,
        ratio: CostRatio,
        a: ClassCounts<f64>,
        b: ClassCounts<f64>,
        total: ClassCounts<f64>,
        tolerance: f64,
    ) -> Ordering {
        let (fn_cost, fp_cost) = ratio.float;
        // The changes are taken as fractions of `scale`, so that weights of any size stay in range.
        let total_weight = total.tp + total.fp;
        let (per_tp, per_fp) = match self.objective {
            Objective::Cost(_) | Objective::RateCost(_) => (fn_cost, fp_cost),
            _ => (
                fn_cost * (total.tp / total_weight) + fp_cost * (b.fp / total_weight),
                fp_cost * (b.tp / total_weight),
            ),
        };
        let scale = match self.objective {
            Objective::RateCost(_) => (total.tp, total.fp),
            _ => (total_weight, total_weight),
        };
        let get_value = |tp: f64, fp: f64| per_tp * (tp / scale.0) + per_fp * (fp / scale.1);
        let gain = get_value(a.tp - b.tp, b.fp - a.fp);
        let is_tradeoff = (a.tp > b.tp && a.fp > b.fp) || (a.tp < b.tp && a.fp < b.fp);
        if is_tradeoff && gain.abs() <= tolerance * get_value(a.tp.max(b.tp), a.fp.max(b.fp)) {
            return Ordering::Equal;
        }
        gain.partial_cmp(&0.0).unwrap_or(Ordering::Equal)
    }
}

/// A number with the sign of the false-positive rate less the false-negative rate; for weights,
/// that difference.
pub(super) fn compute_imbalance<C: Count>(cut: ClassCounts<C>, total: ClassCounts<C>) -> f64 {
    if C::IS_INTEGER {
        return compute_exact_imbalance(cut.cast(), total.cast()) as f64;
    }
    let table = Confusion::from_counts(cut, total);
    Rate::Fpr.compute(table) - Rate::Fnr.compute(table)
}

/// That difference times both class totals.
fn compute_exact_imbalance(cut: ClassCounts<i64>, total: ClassCounts<i64>) -> i128 {
    i128::from(cut.fp) * i128::from(total.tp) - i128::from(total.tp - cut.tp) * i128::from(total.fp)
}

/// The product as its high 128 and low 64 bits.
#[inline(always)]
fn multiply_wide(a: u128, b: u64) -> (u128, u64) {
    let (low, carry) = (a as u64).carrying_mul(b, 0);
    ((a >> 64) * u128::from(b) + u128::from(carry), low)
}
