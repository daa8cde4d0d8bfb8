//! How a call runs: its threads, its instruction set, and whether it keeps the GIL.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use seuil_core::{Cpu, Tuning};

use crate::error::to_python;

/// Work on fewer rows than this takes less time than reacquiring the GIL can.
const MIN_ROWS_TO_RELEASE_GIL: usize = 1 << 12;
/// No kernel starts a thread for fewer rows, so the system calls that count cores are skipped.
const MIN_ROWS_FOR_THREADS: usize = 1 << 15;

static TINY: AtomicBool = AtomicBool::new(false);
/// How many of the fastest instruction sets to skip.
static SKIPPED: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// Whether this thread is one of several that each run kernels, and so starts no others.
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

fn get_supported(py: Python) -> &'static [Cpu] {
    static CPUS: PyOnceLock<Vec<Cpu>> = PyOnceLock::new();
    CPUS.get_or_init(py, Cpu::detect_supported)
}

#[pyfunction]
pub fn cpus(py: Python) -> Vec<&'static str> {
    get_supported(py).iter().map(|cpu| cpu.name()).collect()
}

#[pyfunction]
#[pyo3(signature = (*, cpu = None, tiny = false))]
pub fn tune(py: Python, cpu: Option<&str>, tiny: bool) -> PyResult<()> {
    let is_requested = |supported: &Cpu| cpu.is_none_or(|name| name == supported.name());
    let skipped = get_supported(py).iter().rev().position(is_requested);
    let unknown = || PyValueError::new_err(format!("cpu must be one of {:?}", cpus(py)));
    SKIPPED.store(skipped.ok_or_else(unknown)?, Relaxed);
    TINY.store(tiny, Relaxed);
    Ok(())
}

/// The limit that the user has set, if any. Where there is a GIL it is held, which excludes a
/// concurrent `putenv`.
fn get_thread_limit() -> PyResult<Option<usize>> {
    let count = |text: &str| text.trim().parse().ok().filter(|&limit| limit > 0);
    let Some(text) = std::env::var_os("SEUIL_NUM_THREADS").filter(|text| !text.is_empty()) else {
        // OpenMP's variable lists a count for each level of nesting. It is shared with other
        // libraries, which ignore a value that they cannot read, so we do too.
        let shared = std::env::var("OMP_NUM_THREADS").ok();
        return Ok(shared.and_then(|text| count(text.split(',').next()?)));
    };
    text.to_str().and_then(count).map(Some).ok_or_else(|| {
        PyValueError::new_err(format!(
            "SEUIL_NUM_THREADS is {text:?}. Set it to a whole number from 1 up, or unset it."
        ))
    })
}

/// How many cores this thread may run on, or 0 where that is not known.
fn get_affinity() -> usize {
    #[cfg(target_os = "linux")]
    // SAFETY: all zeros is an empty set, and the system writes no more than the size it is given.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        if libc::sched_getaffinity(0, size_of_val(&set), &mut set) == 0 {
            return libc::CPU_COUNT(&set) as usize;
        }
    }
    0
}

/// The cores that this thread can use now. Finding a container's quota takes several files, so
/// it is looked up again only when the affinity has changed.
fn get_cores() -> usize {
    thread_local! {
        /// An affinity, and the cores that were found with it.
        static KNOWN: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
    }
    let allowed = get_affinity();
    let known = KNOWN.get().filter(|&(then, _)| then == allowed);
    let count = || std::thread::available_parallelism().map_or(1, usize::from);
    let cores = known.map_or_else(count, |(_, cores)| cores);
    KNOWN.set(Some((allowed, cores)));
    cores
}

#[pyfunction]
pub fn count_threads() -> PyResult<usize> {
    let limit = get_thread_limit()?.unwrap_or(usize::MAX);
    Ok(if IS_WORKER.get() {
        1
    } else {
        limit.min(get_cores())
    })
}

#[pyfunction]
pub fn limit_this_thread() {
    IS_WORKER.set(true);
}

/// Runs a kernel of about `rows` rows, without the GIL unless it is small.
pub fn run_kernel<R: Send>(
    py: Python,
    rows: usize,
    job: impl FnOnce(&Tuning) -> seuil_core::Result<R> + Send,
) -> PyResult<R> {
    let cpus = get_supported(py);
    let cpu = cpus[cpus.len() - 1 - SKIPPED.load(Relaxed)];
    let tuning = if TINY.load(Relaxed) {
        Tuning::tiny(get_thread_limit()?.unwrap_or(2), cpu)
    } else if rows < MIN_ROWS_TO_RELEASE_GIL {
        return job(&Tuning::new(1, cpu)).map_err(to_python);
    } else if rows < MIN_ROWS_FOR_THREADS {
        // An invalid limit is reported at this size too.
        get_thread_limit()?;
        Tuning::new(1, cpu)
    } else {
        Tuning::new(count_threads()?, cpu)
    };
    py.detach(|| job(&tuning)).map_err(to_python)
}
