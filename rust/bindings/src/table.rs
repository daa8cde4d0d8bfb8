//! One table, and the calls that read it.

use std::sync::Arc;

use numpy::Element;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use seuil_core::{
    self as core, AnyTable, Buffer, Count, Key, Payload, RowFilter, with_table, with_types,
};

use crate::arrays::{
    Object, borrow_read_only, borrow_slice, has_dtype, into_array, into_read_only_array,
};
use crate::column::borrow_column;
use crate::error::to_python;
use crate::results::{AreaSum, Best, PyCount, ThresholdCounts, extract_totals};
use crate::rules::{PyArea, PyRate, PyRule};
use crate::runtime::run_kernel;

#[pyclass(frozen, from_py_object, module = "seuil._core")]
#[derive(Clone)]
pub struct Table(pub Arc<AnyTable>);

impl From<AnyTable> for Table {
    fn from(table: AnyTable) -> Self {
        Self(table.into())
    }
}

/// A table of its own, from plain columns.
pub fn copy_table(
    thresholds: &Object,
    tp: &Object,
    fp: &Object,
    starts: &[usize],
) -> PyResult<AnyTable> {
    fn copy<T: Element + bytemuck::Pod>(column: &Object) -> PyResult<Buffer<T>> {
        Buffer::collect(borrow_slice(column)?.iter().copied()).map_err(to_python)
    }
    with_types!(
        has_dtype::<f32>(thresholds),
        has_dtype::<f64>(tp),
        |K, P| {
            let table = core::Table::<K, <P as Payload>::Count>::new(
                copy(thresholds)?,
                copy(tp)?,
                copy(fp)?,
            );
            let table = table.and_then(|table| table.split_parts(starts));
            table.map(AnyTable::from).map_err(to_python)
        }
    )
}

fn best<K: Key<Score: Element>, C: PyCount>(
    py: Python,
    view: core::View<K, C>,
    rule: PyRule,
    totals: Option<Object>,
) -> PyResult<Option<Best>> {
    let total = totals.map_or_else(|| Ok(view.counts.total()), |totals| extract_totals(&totals))?;
    let best = run_kernel(py, view.counts.len() / 8, |t| {
        rule.0.choose(view, total, t.cpu)
    })?;
    Best::of::<K, C>(py, best)
}

#[pymethods]
impl Table {
    #[new]
    fn new(thresholds: Object, tp: Object, fp: Object) -> PyResult<Self> {
        copy_table(&thresholds, &tp, &fp, &[]).map(Self::from)
    }

    #[staticmethod]
    fn from_counts(scores: Object, positives: Object, negatives: Object) -> PyResult<Self> {
        let (py, scores) = (scores.py(), borrow_column(&scores)?);
        let counts = [borrow_column(&positives)?, borrow_column(&negatives)?];
        with_types!(scores.element().is_f32(), |K| {
            run_kernel(py, scores.len(), |t| {
                core::sweep_aggregated::<K>(scores, counts, t)
            })
        })
        .map(Self::from)
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    #[getter]
    fn positives<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        with_table!(&*self.0, |table| table
            .as_view()
            .counts
            .total()
            .tp
            .into_bound_py_any(py))
    }

    #[getter]
    fn negatives<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        with_table!(&*self.0, |table| table
            .as_view()
            .counts
            .total()
            .fp
            .into_bound_py_any(py))
    }

    #[getter]
    fn thresholds<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        // SAFETY: the table owns its thresholds, and nothing changes a table that is shared.
        with_table!(&*self.0, |table| unsafe {
            borrow_read_only(py, table.as_view().thresholds, self.0.clone())
        })
    }

    fn column<'py>(&self, py: Python<'py>, positive: bool) -> PyResult<Object<'py>> {
        with_table!(&*self.0, |table| {
            let counts = table.as_view().counts;
            match counts.as_columns() {
                // SAFETY: as for the thresholds.
                Some(cuts) => unsafe {
                    borrow_read_only(py, cuts.column(positive), self.0.clone())
                },
                None => into_read_only_array(
                    py,
                    run_kernel(py, counts.len(), |t| counts.decode_column(positive, t))?,
                ),
            }
        })
    }

    fn locate<'py>(&self, requested: Object<'py>) -> PyResult<Object<'py>> {
        let (py, requested) = (requested.py(), borrow_slice::<f64>(&requested)?);
        let rows = run_kernel(py, requested.len(), |_| {
            with_table!(&*self.0, |table| {
                Buffer::collect(
                    requested
                        .iter()
                        .map(|&t| table.as_view().locate(t) as isize),
                )
            })
        })?;
        into_array(py, rows)
    }

    fn locate_ranks<'py>(&self, ranks: Object<'py>) -> PyResult<Object<'py>> {
        let rows = borrow_slice::<isize>(&ranks)?.iter().map(|&rank| {
            with_table!(&*self.0, |table| {
                let counts = table.as_view().counts;
                counts.partition_point(|cut| (cut.tp + cut.fp).to_f64() < rank as f64) as isize
            })
        });
        into_array(ranks.py(), Buffer::collect(rows).map_err(to_python)?)
    }

    fn at(&self, py: Python, threshold: f64) -> PyResult<ThresholdCounts> {
        with_table!(&*self.0, |table| {
            let view = table.as_view();
            ThresholdCounts::at_one(
                py,
                view.counts.get(view.locate(threshold)),
                view.counts.total(),
            )
        })
    }

    fn at_rows(&self, rows: Object) -> PyResult<ThresholdCounts> {
        let (py, rows) = (rows.py(), borrow_slice::<isize>(&rows)?);
        if rows.iter().any(|&row| row as usize >= self.0.len()) {
            return Err(PyIndexError::new_err("row out of range"));
        }
        with_table!(&*self.0, |table| {
            let counts = table.as_view().counts;
            let columns = run_kernel(py, rows.len(), |_| {
                let (mut tp, mut fp) = (
                    Buffer::allocate_reused(rows.len())?,
                    Buffer::allocate_reused(rows.len())?,
                );
                for (&row, (tp, fp)) in rows.iter().zip(tp.iter_mut().zip(fp.iter_mut())) {
                    core::ClassCounts { tp: *tp, fp: *fp } = counts.get(row as usize);
                }
                Ok([tp, fp])
            })?;
            ThresholdCounts::at_many(py, columns, counts.total())
        })
    }

    fn rate<'py>(&self, py: Python<'py>, rate: PyRate) -> PyResult<Object<'py>> {
        let rates = run_kernel(py, self.0.len(), |t| {
            with_table!(&*self.0, |table| {
                let counts = table.as_view().counts;
                rate.0.compute_at_cuts(counts, counts.total(), t)
            })
        })?;
        into_array(py, rates)
    }

    fn area(&self, py: Python, kind: PyArea) -> PyResult<f64> {
        run_kernel(py, self.0.len(), |t| {
            with_table!(&*self.0, |table| kind.0.compute(table.as_view().counts, t))
        })
    }

    fn compute_partial_roc_auc(&self, py: Python, max_fpr: f64) -> PyResult<f64> {
        run_kernel(py, self.0.len(), |t| {
            with_table!(&*self.0, |table| core::compute_partial_roc_auc(
                table.as_view().counts,
                max_fpr,
                t
            ))
        })
    }

    fn compute_equal_error_rate(&self) -> f64 {
        with_table!(&*self.0, |table| core::compute_equal_error_rate(
            table.as_view().counts
        ))
    }

    fn sum_area(&self, kind: PyArea, totals: Object) -> PyResult<AreaSum> {
        with_table!(&*self.0, |table| {
            let (counts, total) = (table.as_view().counts, extract_totals(&totals)?);
            run_kernel(totals.py(), counts.len(), |t| {
                kind.0.sum_area(counts, total, t)
            })
            .map(AreaSum)
        })
    }

    #[pyo3(signature = (rule, totals = None))]
    pub fn best(&self, py: Python, rule: PyRule, totals: Option<Object>) -> PyResult<Option<Best>> {
        with_table!(&*self.0, |table| best(py, table.as_view(), rule, totals))
    }

    fn find_open_spans(&self, rule: PyRule) -> Vec<usize> {
        with_table!(&*self.0, |table| {
            let counts = table.as_view().counts;
            let edges: Vec<_> = (0..counts.len()).map(|row| counts.get(row)).collect();
            rule.0.find_open_spans(&edges, counts.total())
        })
    }

    #[pyo3(signature = (*, keep_slope_changes))]
    fn drop_intermediate(&self, py: Python, keep_slope_changes: bool) -> PyResult<Self> {
        let keep = if keep_slope_changes {
            RowFilter::SlopeChanges
        } else {
            RowFilter::TruePositiveChanges
        };
        run_kernel(py, self.0.len(), |t| {
            with_table!(&*self.0, |table| core::drop_intermediate(
                table.as_view(),
                keep,
                t.cpu
            )
            .map(AnyTable::from))
        })
        .map(Self::from)
    }

    fn hull(&self, py: Python) -> PyResult<Self> {
        run_kernel(py, self.0.len(), |t| {
            with_table!(&*self.0, |table| core::compute_hull(table.as_view(), t.cpu)
                .map(AnyTable::from))
        })
        .map(Self::from)
    }

    #[staticmethod]
    fn merge(py: Python, tables: Vec<Self>) -> PyResult<Self> {
        let tables: Vec<_> = tables.iter().map(|table| &*table.0).collect();
        let size = tables.iter().map(|table| table.len()).sum();
        run_kernel(py, size, |t| AnyTable::merge(&tables, t)).map(Self::from)
    }
}
