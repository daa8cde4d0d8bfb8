//! The calls behind the bootstrap.

use numpy::PyArray1;
use pyo3::prelude::*;
use seuil_core::{ClassCounts, stats as core};

use crate::arrays::{Object, borrow_counts, borrow_slice};
use crate::rules::{PyArea, PyRule};
use crate::runtime::run_kernel;
use crate::stats::{Array, Cohort, results};

results! {
    Counts { tp: Array, fp: Array, positives: Array, negatives: Array }
    Choices { cuts: Array, left_out: Py<Counts> }
}

fn column<T: numpy::Element>(py: Python, values: impl Iterator<Item = T>) -> Array {
    PyArray1::from_iter(py, values).into_any().unbind()
}

impl Counts {
    fn of(py: Python, all: impl Iterator<Item = core::ResampleCounts> + Clone) -> Self {
        Self {
            tp: column(py, all.clone().map(|counts| counts.flagged.tp)),
            fp: column(py, all.clone().map(|counts| counts.flagged.fp)),
            positives: column(py, all.clone().map(|counts| counts.total.tp)),
            negatives: column(py, all.map(|counts| counts.total.fp)),
        }
    }
}

#[pyclass(frozen, module = "seuil._core.stats")]
pub struct Resampler(core::Resampler);

#[pymethods]
impl Resampler {
    #[new]
    #[pyo3(signature = (cohort, ranks, tp, fp, *, stratified))]
    fn new(
        cohort: Cohort,
        ranks: Object,
        tp: Object,
        fp: Object,
        stratified: bool,
    ) -> PyResult<Self> {
        let (ranks, cuts) = (borrow_slice(&ranks)?, borrow_counts(&tp, &fp)?);
        cohort
            .run_kernel(|cohort, _| core::Resampler::new(cohort, ranks, cuts, stratified))
            .map(Self)
    }

    fn areas(
        &self,
        py: Python,
        tp: Object,
        fp: Object,
        area: PyArea,
        seeds: Object,
    ) -> PyResult<Array> {
        let (cuts, seeds) = (borrow_counts(&tp, &fp)?, borrow_slice(&seeds)?);
        let areas = run_kernel(py, usize::MAX, |t| {
            self.0.resample_areas(cuts, area.0, seeds, t)
        })?;
        Ok(column(py, areas.into_iter()))
    }

    fn partial_areas(
        &self,
        py: Python,
        tp: Object,
        fp: Object,
        max_fpr: f64,
        seeds: Object,
    ) -> PyResult<Array> {
        let (cuts, seeds) = (borrow_counts(&tp, &fp)?, borrow_slice(&seeds)?);
        let areas = run_kernel(py, usize::MAX, |t| {
            self.0.resample_partial_areas(cuts, max_fpr, seeds, t)
        })?;
        Ok(column(py, areas.into_iter()))
    }

    fn counts(&self, py: Python, tp: i64, fp: i64, seeds: Object) -> PyResult<Counts> {
        let seeds = borrow_slice(&seeds)?;
        let counts = run_kernel(py, usize::MAX, |t| {
            self.0.resample_counts(ClassCounts { tp, fp }, seeds, t)
        })?;
        Ok(Counts::of(py, counts.iter().copied()))
    }

    fn choices(
        &self,
        py: Python,
        tp: Object,
        fp: Object,
        rule: PyRule,
        seeds: Object,
    ) -> PyResult<Choices> {
        let (cuts, seeds) = (borrow_counts(&tp, &fp)?, borrow_slice(&seeds)?);
        let choices = run_kernel(py, usize::MAX, |t| {
            self.0.resample_choices(cuts, rule.0, seeds, t)
        })?;
        let number = |chosen: &core::ResampleSelection| chosen.cut.map_or(-1, |cut| cut as i64);
        Ok(Choices {
            cuts: column(py, choices.iter().map(number)),
            left_out: Py::new(
                py,
                Counts::of(py, choices.iter().map(|chosen| chosen.left_out)),
            )?,
        })
    }
}
