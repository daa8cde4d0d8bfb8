//! The calls behind calibration.

use pyo3::prelude::*;
use seuil_core::stats::{self as core, Line, LossTerm};

use crate::arrays::{Object, borrow_slice, into_array};
use crate::stats::{Array, Cohort, results};

results! {
    Scored { logits: Array, squared_error: f64, log_loss: f64, expected: f64 }
    LogisticFit { intercept: f64, slope: f64, inverse: [f64; 2] }
    BinResiduals { bins: Array, residuals: Array, signed: Array, squares: Vec<f64>, expected: Vec<f64> }
}

#[pyfunction]
pub fn compute_loss_influences<'py>(
    py: Python<'py>,
    cohort: Cohort,
    probabilities: Object,
    term: [f64; 5],
    total_weight: f64,
) -> PyResult<Object<'py>> {
    let [squared_error, log_loss, label, probability, constant] = term;
    let term = LossTerm {
        squared_error,
        log_loss,
        label,
        probability,
        constant,
    };
    let probabilities = borrow_slice(&probabilities)?;
    into_array(
        py,
        cohort.run_kernel(|c, t| {
            core::compute_loss_influences(c, probabilities, term, total_weight, t)
        })?,
    )
}

#[pyfunction]
pub fn compute_bin_residuals(
    py: Python,
    cohort: Cohort,
    probabilities: Object,
    edges: Object,
    gaps: Object,
    total_weight: f64,
) -> PyResult<BinResiduals> {
    let (probabilities, edges, gaps) = (
        borrow_slice(&probabilities)?,
        borrow_slice(&edges)?,
        borrow_slice(&gaps)?,
    );
    let result = cohort.run_kernel(|c, _| {
        core::compute_bin_residuals(c, probabilities, edges, gaps, total_weight)
    })?;
    Ok(BinResiduals {
        bins: into_array(py, result.bins)?.unbind(),
        residuals: into_array(py, result.residuals)?.unbind(),
        signed: into_array(py, result.signed)?.unbind(),
        squares: result.squares,
        expected: result.expected,
    })
}

#[pyfunction]
pub fn score_probabilities(py: Python, cohort: Cohort, probabilities: Object) -> PyResult<Scored> {
    let probabilities = borrow_slice(&probabilities)?;
    let (logits, losses) =
        cohort.run_kernel(|c, t| core::score_probabilities(c, probabilities, t))?;
    Ok(Scored {
        logits: into_array(py, logits)?.unbind(),
        squared_error: losses.squared,
        log_loss: losses.log,
        expected: losses.expected,
    })
}

#[pyfunction]
#[pyo3(signature = (cohort, logits, intercept, slope, *, is_slope_free))]
pub fn fit_logistic(
    cohort: Cohort,
    logits: Object,
    intercept: f64,
    slope: f64,
    is_slope_free: bool,
) -> PyResult<Option<LogisticFit>> {
    let (logits, start) = (borrow_slice(&logits)?, Line { intercept, slope });
    let fit = cohort.run_kernel(|c, t| core::fit_logistic(c, logits, start, is_slope_free, t))?;
    Ok(fit.map(|fit| LogisticFit {
        intercept: fit.line.intercept,
        slope: fit.line.slope,
        inverse: fit.inverse,
    }))
}

#[pyfunction]
pub fn compute_logistic_influences<'py>(
    py: Python<'py>,
    cohort: Cohort,
    logits: Object,
    intercept: f64,
    slope: f64,
    inverse: [f64; 2],
) -> PyResult<Object<'py>> {
    let (logits, line) = (borrow_slice(&logits)?, Line { intercept, slope });
    into_array(
        py,
        cohort.run_kernel(|c, t| core::compute_logistic_influences(c, logits, line, inverse, t))?,
    )
}

#[pyfunction]
pub fn compute_spline_covariance(
    cohort: Cohort,
    scores: Object,
    lowest: Object,
    risks: Object,
    leverages: Object,
    influences: Object,
) -> PyResult<Vec<Vec<f64>>> {
    let scores = borrow_slice(&scores)?;
    let fit = core::CellFit {
        lowest: borrow_slice(&lowest)?,
        risks: borrow_slice(&risks)?,
        leverages: borrow_slice(&leverages)?,
        influences: borrow_slice(&influences)?,
    };
    cohort.run_kernel(|cohort, _| core::compute_spline_covariance(cohort, scores, fit))
}
