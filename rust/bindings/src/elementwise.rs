//! The calls with one result for each row. Their operands are Python numbers or columns.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};
use seuil_core::{self as core, Buffer, Operand, Tuning, with_types};

use crate::arrays::{Object, borrow_slice, into_array};
use crate::column::borrow_column;
use crate::runtime::run_kernel;

/// Returns an array, or a float if every operand is a number.
fn run_elementwise<'py, const N: usize>(
    values: [&Object<'py>; N],
    kernel: impl FnOnce(&[Operand; N], &Tuning) -> core::Result<Buffer<f64>> + Send,
) -> PyResult<Object<'py>> {
    let (py, mut operands) = (values[0].py(), [const { Operand::Scalar(0.0) }; N]);
    for (operand, value) in operands.iter_mut().zip(values) {
        *operand = match value.is_instance_of::<PyFloat>() || value.is_instance_of::<PyInt>() {
            true => Operand::Scalar(value.extract()?),
            false => Operand::Column(borrow_column(value)?),
        };
    }
    let len = operands.iter().find_map(Operand::get_len);
    let results = run_kernel(py, len.unwrap_or(1), |t| kernel(&operands, t))?;
    match len {
        Some(_) => into_array(py, results),
        None => results[0].into_bound_py_any(py),
    }
}

#[pyfunction]
pub fn compute_predictive_values<'py>(
    likelihood: Object<'py>,
    other_likelihood: Object<'py>,
    prevalence: Object<'py>,
    is_positive: bool,
) -> PyResult<Object<'py>> {
    run_elementwise(
        [&likelihood, &other_likelihood, &prevalence],
        |operands, t| core::compute_predictive_values(operands, is_positive, t),
    )
}

#[pyfunction]
pub fn compute_net_benefits<'py>(
    tp: Object<'py>,
    fp: Object<'py>,
    total: Object<'py>,
    risk: Object<'py>,
) -> PyResult<Object<'py>> {
    run_elementwise([&tp, &fp, &total, &risk], core::compute_net_benefits)
}

#[pyfunction]
pub fn interpolate<'py>(
    scores: Object<'py>,
    knots: Object,
    values: Object,
) -> PyResult<Object<'py>> {
    let (knots, values) = (borrow_slice(&knots)?, borrow_slice(&values)?);
    run_elementwise([&scores], |scores, t| {
        core::stats::interpolate(scores, knots, values, t)
    })
}

#[pyfunction]
pub fn apply_logistic_map(
    scores: Object,
    intercept: f64,
    slope: f64,
    ends: [f64; 2],
    bounds: [f64; 2],
) -> PyResult<Object> {
    let line = core::stats::Line { intercept, slope };
    run_elementwise([&scores], |scores, t| {
        core::stats::apply_logistic_map(scores, line, ends, bounds, t)
    })
}

#[pyfunction]
#[pyo3(signature = (values, low, high, allows_nan = false))]
pub fn are_within(values: Object, low: f64, high: f64, allows_nan: bool) -> PyResult<bool> {
    let (py, values) = (values.py(), borrow_column(&values)?);
    run_kernel(py, values.len(), |t| {
        core::are_within(&values, [low, high], allows_nan, t)
    })
}

#[pyfunction]
#[pyo3(signature = (scores, lower, upper = None))]
pub fn count_reached_thresholds(
    scores: Object,
    lower: f64,
    upper: Option<f64>,
) -> PyResult<Object> {
    let (py, scores) = (scores.py(), borrow_column(&scores)?);
    let counts = with_types!(scores.element().is_f32(), |K| {
        run_kernel(py, scores.len(), |t| match upper {
            Some(upper) => core::count_reached_thresholds::<K, _>(&scores, [lower, upper], t),
            None => core::count_reached_thresholds::<K, _>(&scores, [lower], t),
        })?
    });
    into_array(py, counts)
}
