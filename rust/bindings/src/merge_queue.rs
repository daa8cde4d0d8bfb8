//! Tables waiting to be merged. The rows that a queue stands for never change; only its form does.

use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use seuil_core as core;

use crate::runtime::run_kernel;
use crate::tables::Tables;

#[pyclass(frozen, module = "seuil._core")]
#[derive(Default)]
pub struct MergeQueue(Mutex<core::MergeQueue>);

impl MergeQueue {
    fn lock(&self) -> MutexGuard<'_, core::MergeQueue> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl MergeQueue {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn __len__(&self) -> usize {
        self.lock().len()
    }

    fn plus(&self, tables: Tables) -> Self {
        let mut merge_queue = self.lock().clone();
        merge_queue.push(tables.0);
        Self(merge_queue.into())
    }

    fn joined(&self, other: &Self) -> Self {
        let mut merge_queue = self.lock().clone();
        merge_queue.extend(&other.lock());
        Self(merge_queue.into())
    }

    fn compact_if_needed(&self, py: Python) -> PyResult<()> {
        run_kernel(py, self.__len__(), |t| self.lock().compact_if_needed(t))
    }

    fn merge_all(&self, py: Python) -> PyResult<Option<Tables>> {
        Ok(run_kernel(py, self.__len__(), |t| self.lock().merge_all(t))?.map(Tables))
    }
}
