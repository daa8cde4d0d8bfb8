//! The floors and ceilings that a cut must meet.

use super::rate::{Confusion, Rate};
use crate::count::{ClassCounts, Count};

/// Weighted counts are rounded. So a gain and a loss that agree this closely, relative to the
/// counts that they are differences of, are a tie. A rate this close to a limit meets it, with or
/// without weights, since a limit such as `1 - 0.18` is rounded too.
pub(super) const ROUNDING_TOLERANCE: f64 = 1e-14;

/// What a cut must meet to be considered at all.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs)]
pub struct Limits {
    pub min_sensitivity: Option<f64>,
    pub min_specificity: Option<f64>,
    pub min_ppv: Option<f64>,
    pub min_npv: Option<f64>,
    pub max_alarm_rate: Option<f64>,
    pub max_alarms: Option<f64>,
}

impl Limits {
    /// The stricter of each limit.
    pub fn intersect(self, other: Self) -> Self {
        let floor = |a: Option<f64>, b| a.into_iter().chain(b).reduce(f64::max);
        let ceiling = |a: Option<f64>, b| a.into_iter().chain(b).reduce(f64::min);
        Self {
            min_sensitivity: floor(self.min_sensitivity, other.min_sensitivity),
            min_specificity: floor(self.min_specificity, other.min_specificity),
            min_ppv: floor(self.min_ppv, other.min_ppv),
            min_npv: floor(self.min_npv, other.min_npv),
            max_alarm_rate: ceiling(self.max_alarm_rate, other.max_alarm_rate),
            max_alarms: ceiling(self.max_alarms, other.max_alarms),
        }
    }

    /// Whether `high` reaches the floors and `low` keeps under the ceilings. They are the same cut,
    /// or the best that a span could offer for each. A rate that is undefined gives `undefined`.
    #[inline(always)]
    pub(super) fn are_satisfied<C: Count>(
        &self,
        high: ClassCounts<C>,
        low: ClassCounts<C>,
        total: ClassCounts<C>,
        undefined: bool,
    ) -> bool {
        let reaches = |floor: Option<f64>, rate: Rate| {
            floor.is_none_or(|floor| {
                let rate = rate.compute(Confusion::from_counts(high, total));
                // A class with no errors has a rate of exactly 1, even with weights.
                let tolerance = if floor < 1.0 { ROUNDING_TOLERANCE } else { 0.0 };
                rate >= floor - tolerance || undefined && rate.is_nan()
            })
        };
        let is_under = |ceiling: Option<f64>, value: f64| {
            ceiling.is_none_or(|ceiling| value <= ceiling * (1.0 + ROUNDING_TOLERANCE))
        };
        reaches(self.min_sensitivity, Rate::Sensitivity)
            && reaches(self.min_specificity, Rate::Specificity)
            && reaches(self.min_ppv, Rate::Ppv)
            && reaches(self.min_npv, Rate::Npv)
            && is_under(self.max_alarms, (low.tp + low.fp).to_f64())
            && (self.max_alarm_rate.is_none()
                || is_under(
                    self.max_alarm_rate,
                    Rate::AlarmRate.compute(Confusion::from_counts(low, total)),
                ))
    }
}
