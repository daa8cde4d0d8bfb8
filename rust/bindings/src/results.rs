//! The named results that several calls share.

use numpy::Element;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use seuil_core::{self as core, Buffer, ClassCounts, Count, Key};

use crate::arrays::into_read_only_array;
use crate::error::to_python;

/// A count as both the kernel and Python hold it.
pub trait PyCount:
    Count + Element + for<'py> IntoPyObject<'py> + for<'py> FromPyObjectOwned<'py>
{
}
impl PyCount for i64 {}
impl PyCount for f64 {}

/// Class totals, from a pair of Python numbers.
pub fn extract_totals<C: PyCount>(totals: &Bound<PyAny>) -> PyResult<ClassCounts<C>> {
    totals.extract().map(|(tp, fp)| ClassCounts { tp, fp })
}

#[pyclass(frozen, get_all, module = "seuil._core")]
pub struct ThresholdCounts {
    tp: Py<PyAny>,
    fp: Py<PyAny>,
    positives: Py<PyAny>,
    negatives: Py<PyAny>,
}

impl ThresholdCounts {
    pub fn at_one<C: PyCount>(
        py: Python,
        cut: ClassCounts<C>,
        total: ClassCounts<C>,
    ) -> PyResult<Self> {
        Ok(Self {
            tp: cut.tp.into_py_any(py)?,
            fp: cut.fp.into_py_any(py)?,
            positives: total.tp.into_py_any(py)?,
            negatives: total.fp.into_py_any(py)?,
        })
    }

    pub fn at_many<C: PyCount>(
        py: Python,
        [tp, fp]: [Buffer<C>; 2],
        total: ClassCounts<C>,
    ) -> PyResult<Self> {
        Ok(Self {
            tp: into_read_only_array(py, tp)?.unbind(),
            fp: into_read_only_array(py, fp)?.unbind(),
            positives: total.tp.into_py_any(py)?,
            negatives: total.fp.into_py_any(py)?,
        })
    }

    /// From the cuts of several tables, and the totals of each.
    pub fn compute_each<C: PyCount>(
        py: Python,
        cuts: &[[C; 2]],
        totals: &[[C; 2]],
    ) -> PyResult<Self> {
        let column = |pairs: &[[C; 2]], class: usize| {
            let column = Buffer::collect(pairs.iter().map(|pair| pair[class]));
            into_read_only_array(py, column.map_err(to_python)?).map(Bound::unbind)
        };
        Ok(Self {
            tp: column(cuts, 0)?,
            fp: column(cuts, 1)?,
            positives: column(totals, 0)?,
            negatives: column(totals, 1)?,
        })
    }
}

#[pyclass(frozen, get_all, module = "seuil._core")]
pub struct Best {
    ties: Py<PyAny>,
    counts: Py<ThresholdCounts>,
}

impl Best {
    /// `None` if the rule has no answer.
    pub fn of<K: Key<Score: Element>, C: PyCount>(
        py: Python,
        best: core::Best<C>,
    ) -> PyResult<Option<Self>> {
        if best.ties.is_empty() {
            return Ok(None);
        }
        let ties = Buffer::collect(best.ties.into_iter().map(K::round)).map_err(to_python)?;
        Ok(Some(Self {
            ties: into_read_only_array(py, ties)?.unbind(),
            counts: Py::new(py, ThresholdCounts::at_one(py, best.at, best.total)?)?,
        }))
    }
}

#[pyclass(frozen, from_py_object, module = "seuil._core")]
#[derive(Clone, Copy)]
pub struct AreaSum(pub core::AreaSum);

#[pymethods]
impl AreaSum {
    #[new]
    fn new(scaled: u128, weighted: f64) -> Self {
        Self(core::AreaSum { scaled, weighted })
    }

    fn __getnewargs__(&self) -> (u128, f64) {
        (self.0.scaled, self.0.weighted)
    }
}
