//! The tables of many groups or columns, and the calls that answer for all of them at once.

use std::sync::Arc;

use numpy::{Element, IntoPyArray};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use seuil_core::{self as core, AnyTable, Buffer, Key, with_table, with_types};

use crate::arrays::{Object, borrow_slice, has_dtype, into_array, into_read_only_array};
use crate::error::to_python;
use crate::results::{PyCount, ThresholdCounts};
use crate::rules::{PyArea, PyRule};
use crate::runtime::run_kernel;
use crate::table::{Table, copy_table};

#[pyclass(frozen, from_py_object, module = "seuil._core")]
#[derive(Clone)]
pub struct Tables(pub Arc<AnyTable>);

impl From<AnyTable> for Tables {
    fn from(table: AnyTable) -> Self {
        Self(table.into())
    }
}

#[pyclass(frozen, get_all, module = "seuil._core")]
pub struct Bests {
    ties: Py<PyAny>,
    bounds: Py<PyAny>,
    counts: Py<ThresholdCounts>,
}

/// An array with a number for each part.
macro_rules! each {
    ($tables:expr, $py:expr, |$view:ident, $tuning:pat_param| $number:expr) => {
        with_table!(&*$tables.0, |table| {
            let numbers = run_kernel($py, $tables.0.len(), |t| {
                let mut numbers = Buffer::allocate_reused(table.part_count())?;
                table.for_each_part(&mut numbers, t, |_, $view, out, $tuning| {
                    out[0] = $number;
                    Ok(())
                })?;
                Ok(numbers)
            })?;
            into_array($py, numbers)
        })
    };
}

fn totals<K: Key, C: PyCount>(
    table: &core::Table<K, C>,
    tuning: &core::Tuning,
) -> core::Result<Buffer<[C; 2]>> {
    let mut totals = Buffer::allocate_reused(table.part_count())?;
    table.for_each_part(&mut totals, tuning, |_, view, out, _| {
        let total = view.counts.total();
        out[0] = [total.tp, total.fp];
        Ok(())
    })?;
    Ok(totals)
}

/// What `rule` chooses from one part, among descending `candidates` if there are any.
fn choose<K: Key, C: PyCount>(
    view: core::View<K, C>,
    rule: core::Rule,
    candidates: &[f64],
    cpu: core::Cpu,
) -> core::Result<core::Best<C>> {
    let total = view.counts.total();
    if candidates.is_empty() {
        return rule.choose(view, total, cpu);
    }
    let cuts = candidates
        .iter()
        .map(|&candidate| view.counts.get(view.locate(candidate)));
    let (tp, fp): (Vec<C>, Vec<C>) = cuts.map(|cut| (cut.tp, cut.fp)).unzip();
    let cuts = core::CountColumns::new(&tp, &fp)?;
    let rows = rule.find_best(cuts, total)?;
    Ok(core::Best {
        at: rows.first().map(|&row| cuts.get(row)).unwrap_or_default(),
        ties: rows.into_iter().map(|row| candidates[row]).collect(),
        total,
    })
}

fn best<K: Key<Score: Element>, C: PyCount>(
    py: Python,
    table: &core::Table<K, C>,
    get_rule: impl Fn(usize) -> Option<PyRule> + Sync,
    candidates: &[f64],
) -> PyResult<Bests> {
    let (ties, bounds, cuts, totals) = run_kernel(py, table.as_view().counts.len(), |t| {
        let mut result = Vec::new();
        result.try_reserve_exact(table.part_count())?;
        result.resize_with(table.part_count(), core::Best::default);
        table.for_each_part(&mut result, t, |part, view, out, t| {
            if let Some(rule) = get_rule(part) {
                out[0] = choose(view, rule.0, candidates, t.cpu)?;
            }
            Ok(())
        })?;
        let mut bounds = Buffer::<isize>::zeroed(result.len() + 1)?;
        for (part, best) in result.iter().enumerate() {
            bounds[part + 1] = bounds[part] + best.ties.len() as isize;
        }
        let mut ties = Buffer::allocate_reused(bounds[result.len()] as usize)?;
        for (output, &tie) in ties
            .iter_mut()
            .zip(result.iter().flat_map(|best| &best.ties))
        {
            *output = K::round(tie);
        }
        let cuts = Buffer::collect(result.iter().map(|best| [best.at.tp, best.at.fp]))?;
        Ok((ties, bounds, cuts, totals(table, t)?))
    })?;
    Ok(Bests {
        ties: into_read_only_array(py, ties)?.unbind(),
        bounds: into_read_only_array(py, bounds)?.unbind(),
        counts: Py::new(py, ThresholdCounts::compute_each(py, &cuts, &totals)?)?,
    })
}

#[pymethods]
impl Tables {
    #[new]
    fn new(thresholds: Object, tp: Object, fp: Object, starts: Vec<usize>) -> PyResult<Self> {
        copy_table(&thresholds, &tp, &fp, &starts).map(Self::from)
    }

    #[staticmethod]
    fn of_one(table: Table) -> Self {
        Self(table.0)
    }

    #[staticmethod]
    fn from_steps(
        py: Python,
        thresholds: Object,
        steps: Object,
        large_steps: Object,
    ) -> PyResult<Self> {
        let (steps, large_steps) = (borrow_slice(&steps)?, borrow_slice(&large_steps)?);
        with_types!(has_dtype::<f32>(&thresholds), |K| {
            let thresholds = borrow_slice(&thresholds)?;
            run_kernel(py, steps.len(), |t| {
                core::decode_steps::<K>(thresholds, steps, large_steps, t).map(AnyTable::from)
            })
        })
        .map(Self::from)
    }

    fn to_steps<'py>(&self, py: Python<'py>) -> PyResult<Option<(Object<'py>, Object<'py>)>> {
        let encoded = run_kernel(py, self.0.len(), |t| match &*self.0 {
            AnyTable::F32(table) => core::encode_steps(table, t).map(Some),
            AnyTable::F64(table) => core::encode_steps(table, t).map(Some),
            _ => Ok(None),
        })?;
        encoded
            .map(|(steps, large_steps)| {
                Ok((
                    into_array(py, steps)?,
                    large_steps.into_pyarray(py).into_any(),
                ))
            })
            .transpose()
    }

    #[staticmethod]
    fn merge_parts(
        py: Python,
        tables: Vec<Self>,
        sources: Object,
        starts: Object,
        ends: Object,
    ) -> PyResult<Self> {
        let [sources, starts, ends] = [&sources, &starts, &ends].map(borrow_slice::<isize>);
        let (sources, starts, ends) = (sources?, starts?, ends?);
        let tables: Vec<_> = tables.iter().map(|tables| &*tables.0).collect();
        let mut first_parts = vec![0];
        for table in &tables {
            first_parts.push(first_parts[first_parts.len() - 1] + table.part_count());
        }
        let get_range = |part: usize| starts[part] as usize..ends[part] as usize;
        let is_valid = starts.len() == ends.len()
            && (0..starts.len()).all(|part| sources.get(get_range(part)).is_some())
            && sources
                .iter()
                .all(|&source| (source as usize) < first_parts[tables.len()]);
        if !is_valid {
            return Err(PyIndexError::new_err("part out of range"));
        }
        let locate_source = |&source: &isize| {
            let index = first_parts.partition_point(|&first| first <= source as usize) - 1;
            (index, source as usize - first_parts[index])
        };
        let get_sources = |part| sources[get_range(part)].iter().map(locate_source);
        run_kernel(py, tables.iter().map(|table| table.len()).sum(), |t| {
            AnyTable::merge_parts(&tables, starts.len(), get_sources, t)
        })
        .map(Self::from)
    }

    #[getter]
    fn is_weighted(&self) -> bool {
        self.0.is_weighted()
    }

    fn sum_auc_changes<'py>(&self, aucs: Object<'py>) -> PyResult<Object<'py>> {
        let (py, aucs) = (aucs.py(), borrow_slice::<f64>(&aucs)?);
        if aucs.len() != self.0.part_count() {
            return Err(to_python(core::Error::LengthMismatch));
        }
        let sums = run_kernel(py, self.0.len(), |t| {
            let mut sums = Buffer::allocate_reused(3 * aucs.len())?;
            with_table!(&*self.0, |table| table.for_each_part(
                &mut sums,
                t,
                |part, view, out, t| {
                    out.copy_from_slice(&core::stats::sum_auc_changes(view.counts, aucs[part], t));
                    Ok(())
                }
            ))?;
            Ok(sums)
        })?;
        into_array(py, sums)
    }

    fn __len__(&self) -> usize {
        self.0.part_count()
    }

    #[getter]
    fn end_to_end(&self) -> Table {
        Table(self.0.clone())
    }

    fn part(&self, py: Python, part: usize) -> PyResult<Table> {
        fn copy<K: Key, C: PyCount>(
            view: core::View<K, C>,
            tuning: &core::Tuning,
        ) -> core::Result<core::Table<K, C>> {
            view.to_table(tuning)
        }
        match self.0.part_count() {
            parts if part >= parts => Err(PyIndexError::new_err("part out of range")),
            1 => Ok(self.end_to_end()),
            _ => with_table!(&*self.0, |table| {
                let view = table.get_part(part);
                let part_table = run_kernel(py, view.counts.len(), |t| copy(view, t))?;
                Ok(AnyTable::from(part_table).into())
            }),
        }
    }

    fn lengths<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        each!(self, py, |view, _| view.counts.len() as isize)
    }

    fn areas<'py>(&self, py: Python<'py>, kind: PyArea) -> PyResult<Object<'py>> {
        each!(self, py, |view, t| kind.0.compute(view.counts, t)?)
    }

    fn compute_partial_roc_aucs<'py>(
        &self,
        py: Python<'py>,
        max_fpr: f64,
    ) -> PyResult<Object<'py>> {
        each!(self, py, |view, t| core::compute_partial_roc_auc(
            view.counts,
            max_fpr,
            t
        )?)
    }

    fn compute_equal_error_rates<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        each!(self, py, |view, _| core::compute_equal_error_rate(
            view.counts
        ))
    }

    #[pyo3(signature = (thresholds, *, each))]
    fn at(&self, thresholds: Object, each: bool) -> PyResult<ThresholdCounts> {
        let (py, requested, parts) = (
            thresholds.py(),
            borrow_slice::<f64>(&thresholds)?,
            self.0.part_count(),
        );
        if each && requested.len() % parts != 0 {
            return Err(to_python(core::Error::LengthMismatch));
        }
        let width = if each {
            requested.len() / parts
        } else {
            requested.len()
        };
        with_table!(&*self.0, |table| {
            let size = parts.saturating_mul(width);
            let (cuts, totals) = run_kernel(py, parts.max(size), |t| {
                let mut cuts = Buffer::allocate_reused(size)?;
                table.for_each_part(&mut cuts, t, |part, view, out, _| {
                    let part_thresholds = &requested[if each { part * width } else { 0 }..];
                    for (output, &threshold) in out.iter_mut().zip(part_thresholds) {
                        let cut = view.counts.get(view.locate(threshold));
                        *output = [cut.tp, cut.fp];
                    }
                    Ok(())
                })?;
                Ok((cuts, totals(table, t)?))
            })?;
            ThresholdCounts::compute_each(py, &cuts, &totals)
        })
    }

    fn best(
        &self,
        rules: Vec<Option<PyRule>>,
        indices: Object,
        candidates: Object,
    ) -> PyResult<Bests> {
        let (py, indices, candidates) = (
            indices.py(),
            borrow_slice::<isize>(&indices)?,
            borrow_slice::<f64>(&candidates)?,
        );
        let get_rule = |part: usize| *rules.get(*indices.get(part)? as usize)?;
        with_table!(&*self.0, |table| best(py, table, get_rule, candidates))
    }
}
