//! The rates, areas and rules that Python can ask for.

use pyo3::prelude::*;
use seuil_core::{Area, Confusion, CostRatio, Limits, Objective, Rate, Rule};

use crate::arrays::{Object, borrow_counts, borrow_slice, into_array, with_count_type};
use crate::results::{AreaSum, extract_totals};
use crate::runtime::run_kernel;

#[pyclass(
    frozen,
    eq,
    hash,
    from_py_object,
    name = "Area",
    module = "seuil._core"
)]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PyArea(pub Area);

#[pymethods]
impl PyArea {
    #[classattr]
    const ROC: Self = Self(Area::Roc);
    #[classattr]
    const PRECISION: Self = Self(Area::Precision);

    fn combine_sums(&self, area_sums: Vec<AreaSum>, totals: Object) -> PyResult<f64> {
        let area_sums = area_sums.into_iter().map(|area_sum| area_sum.0);
        match extract_totals::<i64>(&totals) {
            Ok(integer_totals) => Ok(self.0.finish(area_sums, integer_totals)),
            Err(_) => Ok(self.0.finish(area_sums, extract_totals::<f64>(&totals)?)),
        }
    }

    /// Pickles as the name of the constant, to be sent to a cluster's workers.
    fn __reduce__(&self) -> &'static str {
        match self.0 {
            Area::Roc => "Area.ROC",
            Area::Precision => "Area.PRECISION",
        }
    }
}

#[pyclass(frozen, from_py_object, name = "Ratio", module = "seuil._core")]
#[derive(Clone, Copy)]
pub struct PyRatio(CostRatio);

#[pymethods]
impl PyRatio {
    #[new]
    fn new(miss: u64, alarm: u64, scaled_miss: f64, scaled_alarm: f64) -> Self {
        Self(CostRatio {
            exact: (miss, alarm),
            float: (scaled_miss, scaled_alarm),
        })
    }
}

#[pyclass(frozen, from_py_object, name = "Rule", module = "seuil._core")]
#[derive(Clone, Copy)]
pub struct PyRule(pub Rule);

#[pymethods]
impl PyRule {
    #[staticmethod]
    fn cost(ratio: PyRatio) -> Self {
        Self(Objective::Cost(ratio.0).into())
    }

    #[staticmethod]
    fn rate_cost(ratio: PyRatio) -> Self {
        Self(Objective::RateCost(ratio.0).into())
    }

    #[staticmethod]
    fn f_beta(ratio: PyRatio) -> Self {
        Self(Objective::FBeta(ratio.0).into())
    }

    #[staticmethod]
    fn any_cut() -> Self {
        Self(Objective::Any.into())
    }

    #[staticmethod]
    fn highest_cut() -> Self {
        Self(Objective::HighestCut.into())
    }

    #[staticmethod]
    fn lowest_cut() -> Self {
        Self(Objective::LowestCut.into())
    }

    #[staticmethod]
    fn equal_errors() -> Self {
        Self(Objective::EqualErrors.into())
    }

    #[staticmethod]
    fn min_sensitivity(target: f64) -> Self {
        Self::limited(Objective::MinFalsePositives, |limits| {
            limits.min_sensitivity = Some(target)
        })
    }

    #[staticmethod]
    fn min_specificity(target: f64) -> Self {
        Self::limited(Objective::MaxTruePositives, |limits| {
            limits.min_specificity = Some(target)
        })
    }

    #[staticmethod]
    fn min_ppv(target: f64) -> Self {
        Self::limited(Objective::MaxTruePositives, |limits| {
            limits.min_ppv = Some(target)
        })
    }

    #[staticmethod]
    fn min_npv(target: f64) -> Self {
        Self::limited(Objective::MinFalsePositives, |limits| {
            limits.min_npv = Some(target)
        })
    }

    #[staticmethod]
    fn max_alarm_rate(target: f64) -> Self {
        Self::limited(Objective::MaxTruePositives, |limits| {
            limits.max_alarm_rate = Some(target)
        })
    }

    #[staticmethod]
    fn max_alarms(target: f64) -> Self {
        Self::limited(Objective::MaxTruePositives, |limits| {
            limits.max_alarms = Some(target)
        })
    }

    fn within(&self, other: Self) -> Self {
        let limits = self.0.limits.intersect(other.0.limits);
        Self(Rule { limits, ..self.0 })
    }

    fn without_limits(&self) -> Self {
        Self(self.0.objective.into())
    }

    fn applies_to(&self, totals: Object) -> PyResult<bool> {
        Ok(self.0.applies_to(extract_totals::<f64>(&totals)?))
    }

    fn find_best_among(&self, tp: Object, fp: Object, totals: Object) -> PyResult<Vec<usize>> {
        with_count_type!(tp, C, {
            let cuts = borrow_counts::<C>(&tp, &fp)?;
            let cuts: Vec<_> = (0..cuts.len()).map(|row| cuts.get(row)).collect();
            Ok(self.0.find_best_among(&cuts, extract_totals(&totals)?))
        })
    }
}

impl PyRule {
    fn limited(objective: Objective, limit: impl Fn(&mut Limits)) -> Self {
        let mut rule = Rule::from(objective);
        limit(&mut rule.limits);
        Self(rule)
    }
}

#[pyclass(frozen, from_py_object, name = "Rate", module = "seuil._core")]
#[derive(Clone, Copy)]
pub struct PyRate(pub Rate);

#[pymethods]
impl PyRate {
    #[classattr]
    const SENSITIVITY: Self = Self(Rate::Sensitivity);
    #[classattr]
    const SPECIFICITY: Self = Self(Rate::Specificity);
    #[classattr]
    const PPV: Self = Self(Rate::Ppv);
    #[classattr]
    const NPV: Self = Self(Rate::Npv);
    #[classattr]
    const FPR: Self = Self(Rate::Fpr);
    #[classattr]
    const FNR: Self = Self(Rate::Fnr);
    #[classattr]
    const ACCURACY: Self = Self(Rate::Accuracy);
    #[classattr]
    const BALANCED_ACCURACY: Self = Self(Rate::BalancedAccuracy);
    #[classattr]
    const F1: Self = Self(Rate::FBeta(1.0));
    #[classattr]
    const MCC: Self = Self(Rate::Mcc);
    #[classattr]
    const YOUDEN: Self = Self(Rate::Youden);
    #[classattr]
    const LR_POSITIVE: Self = Self(Rate::LrPositive);
    #[classattr]
    const LR_NEGATIVE: Self = Self(Rate::LrNegative);
    #[classattr]
    const DIAGNOSTIC_ODDS_RATIO: Self = Self(Rate::OddsRatio);
    #[classattr]
    const ALARM_RATE: Self = Self(Rate::AlarmRate);
    #[classattr]
    const IOU: Self = Self(Rate::Iou);
    #[classattr]
    const LIFT: Self = Self(Rate::Lift);
    #[classattr]
    const KAPPA: Self = Self(Rate::Kappa);
    #[classattr]
    const PREVALENCE: Self = Self(Rate::Prevalence);

    #[staticmethod]
    fn f_beta(beta: f64) -> Self {
        Self(Rate::FBeta(beta))
    }

    #[staticmethod]
    fn cost(miss: f64, alarm: f64) -> Self {
        Self(Rate::Cost(miss, alarm))
    }

    #[staticmethod]
    fn ppv_at(prevalence: f64) -> Self {
        Self(Rate::PpvAt(prevalence))
    }

    #[staticmethod]
    fn npv_at(prevalence: f64) -> Self {
        Self(Rate::NpvAt(prevalence))
    }

    fn compute_at_cuts<'py>(
        &self,
        tp: Object<'py>,
        fp: Object,
        totals: Object,
    ) -> PyResult<Object<'py>> {
        with_count_type!(tp, C, {
            let (py, cuts, total) = (
                tp.py(),
                borrow_counts::<C>(&tp, &fp)?,
                extract_totals(&totals)?,
            );
            into_array(
                py,
                run_kernel(py, cuts.len(), |t| self.0.compute_at_cuts(cuts, total, t))?,
            )
        })
    }

    fn compute_each<'py>(&self, py: Python<'py>, cells: [Object<'py>; 6]) -> PyResult<Object<'py>> {
        let mut columns: [&[f64]; 6] = [&[]; 6];
        for (column, array) in columns.iter_mut().zip(&cells) {
            *column = borrow_slice(array)?;
        }
        into_array(
            py,
            run_kernel(py, columns[0].len(), |_| self.0.compute_each(columns))?,
        )
    }

    fn of(&self, tp: f64, fp: f64, misses: f64, tn: f64, positives: f64, negatives: f64) -> f64 {
        self.0.compute(Confusion::from_cells([
            tp, fp, misses, tn, positives, negatives,
        ]))
    }
}
