//! `seuil._core`: borrows arrays, releases the GIL, calls `seuil_core` and converts the result.
//! Each function is described in the stubs under `python/seuil/_core`.

mod arrays;
mod arrow;
mod calibration;
mod column;
mod columns;
mod elementwise;
mod error;
mod factors;
mod identifiers;
mod lists;
mod merge_queue;
mod resampler;
mod results;
mod rows;
mod rules;
mod runtime;
mod stats;
mod table;
mod tables;

#[pyo3::pymodule]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::columns::module as columns;
    #[pymodule_export]
    use crate::elementwise::{
        apply_logistic_map, are_within, compute_net_benefits, compute_predictive_values,
        count_reached_thresholds, interpolate,
    };
    #[pymodule_export]
    use crate::error::BadRows;
    #[pymodule_export]
    use crate::merge_queue::MergeQueue;
    #[pymodule_export]
    use crate::results::{AreaSum, Best, ThresholdCounts};
    #[pymodule_export]
    use crate::rows::{PartitionSketch, Ranked, Rows, sweep_columns};
    #[pymodule_export]
    use crate::rules::{PyArea, PyRate, PyRatio, PyRule};
    #[pymodule_export]
    use crate::runtime::{count_threads, cpus, limit_this_thread, tune};
    #[pymodule_export]
    use crate::stats::module as stats;
    #[pymodule_export]
    use crate::table::Table;
    #[pymodule_export]
    use crate::tables::{Bests, Tables};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Lets Python import the submodules by name.
    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        let modules = module.py().import("sys")?.getattr("modules")?;
        for name in ["columns", "stats"] {
            modules.set_item(format!("seuil._core.{name}"), module.getattr(name)?)?;
        }
        Ok(())
    }
}
