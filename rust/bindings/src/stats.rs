//! The calls behind intervals and tests.

use pyo3::prelude::*;
use seuil_core::stats::{self as core, CELLS, CellRatio, CellRows, Denominator};
use seuil_core::{Area, CountColumns, with_table};

use crate::arrays::{Object, borrow_slice, into_array};
use crate::error::to_python;
use crate::rules::PyArea;
use crate::runtime::run_kernel;
use crate::table::Table;

#[pyo3::pymodule(submodule, name = "stats")]
pub mod module {
    #[pymodule_export]
    use super::{
        AreaVariance, CellSums, ClassSize, InfluenceSums, PyCellRatio, RatioCovariance, Squares,
        Variances, compute_area_variance, compute_class_sizes, compute_ratio_covariance,
        compute_variances_at, fit_score_bound, sum_cells, sum_squared_influences,
    };
    #[pymodule_export]
    use crate::calibration::{
        BinResiduals, LogisticFit, Scored, compute_bin_residuals, compute_logistic_influences,
        compute_loss_influences, compute_spline_covariance, fit_logistic, score_probabilities,
    };
    #[pymodule_export]
    use crate::resampler::{Choices, Counts, Resampler};
}

pub type Array = Py<PyAny>;

/// Declares results whose fields Python reads by name.
macro_rules! results {
    ($($(#[$attribute:meta])* $name:ident { $($field:ident: $kind:ty),* })*) => {$(
        #[pyclass(frozen, get_all, module = "seuil._core.stats")]
        $(#[$attribute])*
        pub struct $name { $($field: $kind),* }
    )*};
}
pub(crate) use results;

results! {
    #[derive(Clone)]
    Squares { positive: f64, negative: f64, cross: f64 }
    #[derive(Clone)]
    InfluenceSums { plain: Squares, jackknife: Squares, fourth_powers: f64 }
    ClassSize { weight: f64, units: usize, concentration: f64, min_weight: f64, typical_weight: f64 }
    RatioCovariance {
        covariance: Vec<Vec<f64>>, fourth_powers: Vec<f64>, effective_units: Vec<f64>
    }
    Variances { positive: Array, negative: Array, cross: Array }
    AreaVariance { influences: Array, sums: InfluenceSums }
}

/// The fields of Python's `ValidatedSamples` that the statistics read.
#[derive(FromPyObject)]
pub struct Cohort<'py> {
    positive: Object<'py>,
    weights: Option<Object<'py>>,
    clusters: Option<ClusterIndex<'py>>,
}

#[derive(FromPyObject)]
struct ClusterIndex<'py> {
    codes: Object<'py>,
    count: usize,
}

impl Cohort<'_> {
    /// Runs a kernel on the cohort.
    pub fn run_kernel<R: Send>(
        &self,
        job: impl FnOnce(core::Cohort, &seuil_core::Tuning) -> seuil_core::Result<R> + Send,
    ) -> PyResult<R> {
        let weights = self.weights.as_ref().map(borrow_slice).transpose()?;
        let clusters = match &self.clusters {
            Some(index) => Some((borrow_slice(&index.codes)?, index.count)),
            None => None,
        };
        let cohort = core::Cohort::new(borrow_slice(&self.positive)?, weights, clusters)
            .map_err(to_python)?;
        run_kernel(self.positive.py(), cohort.row_count(), |tuning| {
            job(cohort, tuning)
        })
    }
}

#[pyfunction]
pub fn compute_area_variance(
    py: Python,
    cohort: Cohort,
    ranks: Object,
    table: Table,
    area: PyArea,
) -> PyResult<AreaVariance> {
    let ranks = borrow_slice(&ranks)?;
    let (influences, sums) = cohort.run_kernel(|cohort, tuning| {
        let influences = with_table!(&*table.0, |table| {
            let counts = table.as_view().counts;
            let value = area.0.compute(counts, tuning)?;
            let decoded;
            let cuts = match counts.as_columns() {
                Some(cuts) => cuts,
                None => {
                    decoded = [
                        counts.decode_column(true, tuning)?,
                        counts.decode_column(false, tuning)?,
                    ];
                    CountColumns::new(&decoded[0], &decoded[1])?
                }
            };
            match area.0 {
                Area::Roc => core::compute_auc_influences(cohort, ranks, cuts, value, tuning),
                Area::Precision => {
                    core::compute_precision_influences(cohort, ranks, cuts, value, tuning)
                }
            }
        })?;
        let sums = core::sum_squared_influences(cohort, &influences, None, tuning)?;
        Ok((influences, sums))
    })?;
    Ok(AreaVariance {
        influences: into_array(py, influences)?.unbind(),
        sums: sums.into(),
    })
}

#[pyfunction]
pub fn fit_score_bound(counts: Vec<f64>, values: Vec<f64>, critical_value: f64) -> Vec<f64> {
    core::fit_score_bound(&counts, &values, critical_value)
}

#[pyfunction]
#[pyo3(signature = (cohort, influences, minus = None))]
pub fn sum_squared_influences(
    cohort: Cohort,
    influences: Object,
    minus: Option<Object>,
) -> PyResult<InfluenceSums> {
    let (influences, minus) = (
        borrow_slice(&influences)?,
        minus.as_ref().map(borrow_slice).transpose()?,
    );
    let sums = cohort.run_kernel(|c, t| core::sum_squared_influences(c, influences, minus, t))?;
    Ok(sums.into())
}

impl From<core::InfluenceSums> for InfluenceSums {
    fn from(sums: core::InfluenceSums) -> Self {
        let [plain, jackknife] = [sums.plain, sums.jackknife].map(|squares| Squares {
            positive: squares.positive,
            negative: squares.negative,
            cross: squares.cross,
        });
        Self {
            plain,
            jackknife,
            fourth_powers: sums.fourth_powers,
        }
    }
}

#[pyfunction]
pub fn compute_class_sizes(cohort: Cohort) -> PyResult<[ClassSize; 2]> {
    let sizes = cohort.run_kernel(core::compute_class_sizes)?;
    Ok(sizes.map(|size| ClassSize {
        weight: size.weight,
        units: size.units,
        concentration: size.concentration,
        min_weight: size.min_weight,
        typical_weight: size.typical_weight,
    }))
}

#[pyclass(
    frozen,
    from_py_object,
    name = "CellRatio",
    module = "seuil._core.stats"
)]
#[derive(Clone, Copy)]
pub struct PyCellRatio(CellRatio);

#[pymethods]
impl PyCellRatio {
    #[new]
    fn new(numerator: [f64; CELLS], denominator: [f64; CELLS]) -> Self {
        Self(CellRatio {
            numerator,
            denominator,
        })
    }
}

#[pyclass(frozen, module = "seuil._core.stats")]
pub struct CellSums(core::CellSums);

#[pymethods]
impl CellSums {
    #[getter]
    fn cells(&self) -> [f64; CELLS] {
        self.0.cells
    }

    #[getter]
    fn min_weights(&self) -> [f64; CELLS] {
        self.0.min_weights
    }

    #[getter]
    fn typical_weights(&self) -> [f64; CELLS] {
        self.0.typical_weights
    }
}

#[pyfunction]
#[pyo3(signature = (cohort, first, second = None))]
pub fn sum_cells(cohort: Cohort, first: Object, second: Option<Object>) -> PyResult<CellSums> {
    let (first, second) = (
        borrow_slice(&first)?,
        second.as_ref().map(borrow_slice).transpose()?,
    );
    let sums =
        cohort.run_kernel(|cohort, _| core::sum_cells(CellRows::new(cohort, first, second)?));
    sums.map(CellSums)
}

#[pyfunction]
#[pyo3(signature = (cohort, sums, ratios, first, second = None))]
pub fn compute_ratio_covariance(
    cohort: Cohort,
    sums: &CellSums,
    ratios: Vec<PyCellRatio>,
    first: Object,
    second: Option<Object>,
) -> PyResult<RatioCovariance> {
    let (first, second) = (
        borrow_slice(&first)?,
        second.as_ref().map(borrow_slice).transpose()?,
    );
    let ratios: Vec<_> = ratios.iter().map(|ratio| ratio.0).collect();
    let result = cohort.run_kernel(|cohort, _| {
        core::compute_ratio_covariance(CellRows::new(cohort, first, second)?, &sums.0, &ratios)
    })?;
    Ok(RatioCovariance {
        covariance: result.covariance,
        fourth_powers: result.fourth_powers,
        effective_units: result.effective_units,
    })
}

#[pyfunction]
#[pyo3(signature = (cohort, ranks, cuts, *, by_class))]
pub fn compute_variances_at(
    py: Python,
    cohort: Cohort,
    ranks: Object,
    cuts: Object,
    by_class: bool,
) -> PyResult<Variances> {
    let (ranks, cuts) = (borrow_slice(&ranks)?, borrow_slice(&cuts)?);
    let denominator = if by_class {
        Denominator::Class
    } else {
        Denominator::AllRows
    };
    let result = cohort
        .run_kernel(|cohort, _| core::compute_variances_at(cohort, ranks, cuts, denominator))?;
    Ok(Variances {
        positive: into_array(py, result.positive)?.unbind(),
        negative: into_array(py, result.negative)?.unbind(),
        cross: into_array(py, result.cross)?.unbind(),
    })
}
