//! The calls that read the user's rows.

use numpy::{IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::prelude::*;
use seuil_core::{self as core, AnyTable, Buffer, ClassCounts, Key, Labels, Number, with_types};

use crate::arrays::{Object, borrow_slice, has_dtype, into_read_only_array};
use crate::column::borrow_column;
use crate::error::to_python;
use crate::results::{Best, ThresholdCounts};
use crate::rules::{PyArea, PyRule};
use crate::runtime::run_kernel;
use crate::table::Table;
use crate::tables::Tables;

/// Two label values, each as an integer and as a float, and whether it is the positive one.
type Classes = [(i64, f64, bool); 2];

fn borrow_rows<'a>(
    labels: &'a Object,
    classes: Option<Classes>,
    scores: &'a Object,
    weights: Option<&'a Object>,
    mask: Option<&'a Object>,
) -> PyResult<core::Rows<'a>> {
    let mut labels = Labels::binary(borrow_column(labels)?);
    if let Some(classes) = classes {
        labels.classes = classes.map(|(integer, float, class)| (Number { integer, float }, class));
    }
    let weights = weights.map(borrow_column).transpose()?;
    let rows = core::Rows::new(labels, borrow_column(scores)?, weights);
    match mask.map(borrow_column).transpose()? {
        Some(mask) => rows.and_then(|rows| rows.with_mask(mask)),
        None => rows,
    }
    .map_err(to_python)
}

#[pyclass(frozen, module = "seuil._core")]
pub struct Rows {
    #[pyo3(get)]
    labels: Py<PyAny>,
    classes: Option<Classes>,
    #[pyo3(get)]
    scores: Py<PyAny>,
    #[pyo3(get)]
    weights: Option<Py<PyAny>>,
    #[pyo3(get)]
    mask: Option<Py<PyAny>>,
}

impl Rows {
    fn borrow<'a>(&'a self, py: Python<'a>) -> PyResult<core::Rows<'a>> {
        let [weights, mask] = [&self.weights, &self.mask].map(|c| c.as_ref().map(|c| c.bind(py)));
        borrow_rows(
            self.labels.bind(py),
            self.classes,
            self.scores.bind(py),
            weights,
            mask,
        )
    }
}

fn sweep(py: Python, rows: &core::Rows) -> PyResult<AnyTable> {
    with_types!(rows.is_f32(), rows.is_weighted(), |K, P| {
        run_kernel(py, rows.len(), |t| core::sweep::<K, P>(rows, t)).map(AnyTable::from)
    })
}

#[pyclass(frozen, get_all, module = "seuil._core")]
pub struct Ranked {
    table: Py<Table>,
    ranks: Py<PyAny>,
}

#[pyclass(frozen, get_all, module = "seuil._core")]
pub struct PartitionSketch {
    fingerprint: u64,
    sample: Py<PyAny>,
}

#[pymethods]
impl Rows {
    #[new]
    #[pyo3(signature = (labels, classes, scores, weights = None, mask = None))]
    fn new(
        labels: Py<PyAny>,
        classes: Option<Classes>,
        scores: Py<PyAny>,
        weights: Option<Py<PyAny>>,
        mask: Option<Py<PyAny>>,
    ) -> Self {
        Self {
            labels,
            classes,
            scores,
            weights,
            mask,
        }
    }

    fn sweep(&self, py: Python) -> PyResult<Table> {
        sweep(py, &self.borrow(py)?).map(Table::from)
    }

    fn sweep_groups(&self, py: Python, codes: Object, count: usize) -> PyResult<Tables> {
        let rows = self.borrow(py)?.with_groups(borrow_slice(&codes)?, count);
        sweep(py, &rows.map_err(to_python)?).map(Tables::from)
    }

    #[staticmethod]
    fn sweep_each(py: Python, columns: Vec<Py<Self>>) -> PyResult<Option<Tables>> {
        let columns = columns.iter().map(|rows| rows.get().borrow(py));
        sweep_each(py, &columns.collect::<PyResult<Vec<_>>>()?)
    }

    fn rank(&self, py: Python) -> PyResult<Ranked> {
        let rows = self.borrow(py)?;
        with_types!(rows.is_f32(), |K| {
            let (table, ranks) = run_kernel(py, rows.len(), |t| core::rank_rows::<K>(&rows, t))?;
            Ok(Ranked {
                table: Py::new(py, Table::from(AnyTable::from(table)))?,
                ranks: into_read_only_array(py, ranks)?.unbind(),
            })
        })
    }

    fn area(&self, py: Python, kind: PyArea) -> PyResult<f64> {
        let rows = self.borrow(py)?;
        with_types!(rows.is_f32(), |K| {
            run_kernel(py, rows.len(), |t| {
                core::compute_area::<K>(&rows, kind.0, t)
            })
        })
    }

    fn best(&self, py: Python, rule: PyRule) -> PyResult<Option<Best>> {
        let rows = self.borrow(py)?;
        if rows.is_weighted() {
            return Table::from(sweep(py, &rows)?).best(py, rule, None);
        }
        with_types!(rows.is_f32(), |K| {
            let best = run_kernel(py, rows.len(), |t| {
                core::select_threshold::<K>(&rows, rule.0, t)
            })?;
            Best::of::<K, _>(py, best)
        })
    }

    fn confusion(&self, py: Python, thresholds: Object) -> PyResult<ThresholdCounts> {
        let (rows, thresholds) = (self.borrow(py)?, borrow_slice(&thresholds)?);
        let len = thresholds.len();
        with_types!(rows.is_f32(), rows.is_weighted(), |K, P| {
            let (columns, total) = run_kernel(py, rows.len() + len, |t| {
                let [tp, fp] = core::count_at_thresholds::<K, P>(&rows, thresholds, t)?;
                let total = ClassCounts {
                    tp: tp[len],
                    fp: fp[len],
                };
                Ok(([tp.truncated(len)?, fp.truncated(len)?], total))
            })?;
            ThresholdCounts::at_many(py, columns, total)
        })
    }

    fn confusion_at(&self, py: Python, threshold: f64) -> PyResult<ThresholdCounts> {
        let rows = self.borrow(py)?;
        with_types!(rows.is_f32(), rows.is_weighted(), |K, P| {
            let [tp, fp] = run_kernel(py, rows.len(), |t| {
                core::count_at_thresholds::<K, P>(&rows, &[threshold], t)
            })?;
            let [cut, total] = [0, 1].map(|row| ClassCounts {
                tp: tp[row],
                fp: fp[row],
            });
            ThresholdCounts::at_one(py, cut, total)
        })
    }

    fn count_groups_at<'py>(
        &self,
        codes: Object<'py>,
        count: usize,
        threshold: f64,
    ) -> PyResult<Object<'py>> {
        let py = codes.py();
        let rows = self.borrow(py)?.with_groups(borrow_slice(&codes)?, count);
        let rows = rows.map_err(to_python)?;
        let cells = with_types!(rows.is_f32(), |K| {
            run_kernel(py, rows.len(), |t| {
                core::count_groups_at_threshold::<K>(&rows, threshold, t)
            })?
        });
        into_read_only_array(py, cells.flattened())
    }

    fn decode(&self, py: Python) -> PyResult<Self> {
        let rows = self.borrow(py)?;
        with_types!(rows.is_f32(), |K| {
            let (labels, scores, weights) = run_kernel(py, rows.len(), |t| {
                let mut labels = Buffer::allocate_reused(rows.len())?;
                let mut scores = Buffer::allocate_reused(rows.len())?;
                let mut weights =
                    Buffer::allocate_reused(rows.len() * usize::from(rows.is_weighted()))?;
                let len = decode::<K>(&rows, &mut labels, &mut scores, &mut weights, t)?;
                let weights = rows.is_weighted().then(|| weights.truncated(len));
                Ok((
                    labels.truncated(len)?,
                    scores.truncated(len)?,
                    weights.transpose()?,
                ))
            })?;
            let weights = weights
                .map(|weights| into_read_only_array(py, weights))
                .transpose()?;
            Ok(Self {
                labels: into_read_only_array(py, labels)?
                    .call_method1("view", ("?",))?
                    .unbind(),
                classes: None,
                scores: into_read_only_array(py, scores)?.unbind(),
                weights: weights.map(Bound::unbind),
                mask: None,
            })
        })
    }

    fn decode_into<'py>(
        &self,
        labels: Bound<'py, PyArray1<u8>>,
        scores: Object<'py>,
        weights: Bound<'py, PyArray1<f64>>,
        start: usize,
    ) -> PyResult<usize> {
        fn from<T>(items: &mut [T], start: usize) -> &mut [T] {
            items.get_mut(start..).unwrap_or_default()
        }
        let py = labels.py();
        let rows = self.borrow(py)?;
        let (mut labels, mut weights) = (labels.try_readwrite()?, weights.try_readwrite()?);
        let labels = from(labels.as_slice_mut()?, start);
        let weights = from(weights.as_slice_mut()?, start);
        with_types!(has_dtype::<f32>(&scores), |K| {
            let mut scores = scores
                .cast::<PyArray1<<K as Key>::Score>>()?
                .try_readwrite()?;
            let scores = from(scores.as_slice_mut()?, start);
            run_kernel(py, rows.len(), |t| {
                decode::<K>(&rows, labels, scores, weights, t)
            })
        })
    }

    fn sketch_partition(&self, py: Python, size: usize) -> PyResult<PartitionSketch> {
        let rows = self.borrow(py)?;
        let sketch = with_types!(rows.is_f32(), rows.is_weighted(), |K, P| {
            run_kernel(py, rows.len(), |t| {
                core::sketch_partition::<K, P>(&rows, size, t)
            })?
        });
        Ok(PartitionSketch {
            fingerprint: sketch.fingerprint,
            sample: sketch.sample.into_pyarray(py).into_any().unbind(),
        })
    }
}

fn decode<K: Key>(
    rows: &core::Rows,
    labels: &mut [u8],
    scores: &mut [K::Score],
    weights: &mut [f64],
    tuning: &core::Tuning,
) -> core::Result<usize> {
    match rows.is_weighted() {
        true => core::decode_rows::<K, f64>(rows, labels, scores, weights, tuning),
        false => core::decode_rows::<K, ()>(rows, labels, scores, &mut [], tuning),
    }
}

#[pyfunction]
pub fn sweep_columns<'py>(
    py: Python<'py>,
    labels: Vec<Object<'py>>,
    scores: Vec<Object<'py>>,
    weights: Option<Object<'py>>,
    masks: Vec<Object<'py>>,
) -> PyResult<Option<Tables>> {
    let mut masks = masks.iter().cycle();
    let pairs = labels.iter().cycle().zip(&scores);
    let columns = pairs.map(|(y, s)| borrow_rows(y, None, s, weights.as_ref(), masks.next()));
    sweep_each(py, &columns.collect::<PyResult<Vec<_>>>()?)
}

/// `None` if some row is invalid.
fn sweep_each(py: Python, columns: &[core::Rows]) -> PyResult<Option<Tables>> {
    let is_weighted = columns.iter().any(core::Rows::is_weighted);
    let is_f32 = columns.iter().all(core::Rows::is_f32);
    let size = columns.iter().map(core::Rows::len).sum();
    with_types!(is_f32, is_weighted, |K, P| {
        run_kernel(py, size, |t| {
            match core::sweep_columns::<K, P>(columns, t) {
                Err(core::Error::InputChanged) => Ok(None),
                table => table.map(|table| Some(AnyTable::from(table).into())),
            }
        })
    })
}
