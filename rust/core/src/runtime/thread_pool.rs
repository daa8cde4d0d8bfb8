//! Worker threads that exit after [`IDLE_TIMEOUT`] without a task.
//!
//! Starting a thread for each phase of a kernel would take an eighth of the time of sweeping a
//! million rows, and a persistent pool would hang a forked child. So a worker waits
//! [`IDLE_TIMEOUT`] for more work and then ends, and a caller never waits for a worker that has not
//! begun.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use crate::runtime::mmap_cache::check_available_memory;

const STACK_BYTES: usize = 2 << 20;
const IDLE_TIMEOUT: Duration = Duration::from_micros(300);

type Work<'a> = &'a (dyn Fn() + Sync);

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Stopped,
    Idle,
    Assigned(Work<'static>),
    Running,
    Panicked,
}

#[derive(Default)]
struct WorkerThread {
    state: Mutex<State>,
    finished: Condvar,
}

thread_local! {
    /// This thread's workers, with the process that they were made in.
    static WORKERS: RefCell<(u32, Vec<Arc<WorkerThread>>)> = const { RefCell::new((0, Vec::new())) };
}

/// Calls `work` on this thread, and at the same time on up to `threads - 1` others.
pub(crate) fn run_on_threads(threads: usize, work: Work) {
    if threads <= 1 {
        return work();
    }
    // Taken out while in use, so that a nested call gets workers of its own.
    let (process_id, mut workers) = WORKERS.take();
    if process_id != std::process::id() {
        // After a fork they do not exist, and their locks may be held forever.
        workers.clear();
    }
    workers.resize_with(workers.len().max(threads - 1), Arc::default);
    let guard = ScopeGuard(&workers[..threads - 1]);
    // SAFETY: dropping `guard`, even by a panic, cancels the work or waits for its end, so
    // no worker uses it after this function returns.
    let static_work = unsafe { std::mem::transmute::<Work, Work<'static>>(work) };
    guard.0.iter().for_each(|worker| worker.assign(static_work));
    work();
    drop(guard);
    let has_panicked = |worker: &Arc<WorkerThread>| matches!(*worker.lock(), State::Panicked);
    assert!(
        !workers.iter().any(has_panicked),
        "a worker thread panicked"
    );
    WORKERS.set((std::process::id(), workers));
}

struct ScopeGuard<'a>(&'a [Arc<WorkerThread>]);

impl Drop for ScopeGuard<'_> {
    fn drop(&mut self) {
        self.0.iter().for_each(|worker| worker.cancel_or_join());
    }
}

impl WorkerThread {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The lock, once the state is no longer one to wait in or [`IDLE_TIMEOUT`] has passed. It
    /// polls, since the wait is usually over sooner than a sleeping core would wake.
    fn poll(&self, is_waiting: fn(&State) -> bool) -> MutexGuard<'_, State> {
        let start = Instant::now();
        loop {
            let state = self.lock();
            if !is_waiting(&state) || start.elapsed() > IDLE_TIMEOUT {
                return state;
            }
            drop(state);
            thread::yield_now();
        }
    }

    fn assign(self: &Arc<Self>, work: Work<'static>) {
        let previous = std::mem::replace(&mut *self.lock(), State::Assigned(work));
        if let State::Stopped = previous {
            let worker = Arc::clone(self);
            // If the system refuses a thread, the others do its work. One that got its stack but
            // not its thread-local storage would end the process, so check for available memory
            // first.
            let spawn = || {
                thread::Builder::new()
                    .stack_size(STACK_BYTES)
                    .spawn(move || worker.run_loop())
            };
            if check_available_memory(STACK_BYTES).is_err() || spawn().is_err() {
                *self.lock() = State::Stopped;
            }
        }
    }

    fn cancel_or_join(&self) {
        let is_running = |state: &State| matches!(state, State::Running);
        let waited = self
            .finished
            .wait_while(self.poll(is_running), |state| is_running(state));
        let mut state = waited.unwrap_or_else(PoisonError::into_inner);
        if let State::Assigned(_) = *state {
            *state = State::Idle;
        }
    }

    fn run_loop(&self) {
        loop {
            let mut state = self.poll(|state| matches!(state, State::Idle));
            let State::Assigned(work) = *state else {
                *state = State::Stopped;
                return;
            };
            *state = State::Running;
            drop(state);
            let succeeded = catch_unwind(AssertUnwindSafe(work)).is_ok();
            *self.lock() = if succeeded {
                State::Idle
            } else {
                State::Panicked
            };
            self.finished.notify_one();
            if !succeeded {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn workers_run_whether_they_are_idle_or_have_exited() {
        for pause in [0, 0, 20, 0] {
            let (barrier, completed) = (Barrier::new(3), Mutex::new(0));
            let caller = thread::current().id();
            run_on_threads(3, &|| {
                barrier.wait();
                if thread::current().id() != caller {
                    thread::sleep(IDLE_TIMEOUT * 3);
                }
                *completed.lock().unwrap() += 1;
            });
            assert_eq!(completed.into_inner().unwrap(), 3);
            thread::sleep(Duration::from_millis(pause));
        }
    }

    #[test]
    #[should_panic = "a worker thread panicked"]
    fn worker_panic_reaches_the_caller() {
        let (barrier, caller) = (Barrier::new(2), thread::current().id());
        run_on_threads(2, &|| {
            barrier.wait();
            assert_eq!(thread::current().id(), caller);
        });
    }
}
