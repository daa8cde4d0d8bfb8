//! Dividing work between threads.

use std::ops::Range;
use std::sync::Mutex;

use super::thread_pool::run_on_threads;
use crate::error::Result;

/// Runs `work` on each task and returns the results in task order.
pub(crate) fn map<T: Send, R: Send>(
    threads: usize,
    tasks: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    map_with(threads, tasks, |(): &mut (), task| work(task))
}

/// Like [`map`], with scratch space that each thread keeps from one task to the next.
pub(crate) fn map_with<S: Default, T: Send, R: Send>(
    threads: usize,
    tasks: impl IntoIterator<Item = T>,
    work: impl Fn(&mut S, T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if threads <= 1 {
        let mut scratch = S::default();
        return tasks
            .into_iter()
            .map(|task| work(&mut scratch, task))
            .collect();
    }
    let mut slots: Vec<_> = tasks.into_iter().map(|task| (Some(task), None)).collect();
    let threads = threads.min(slots.len());
    let queue = Mutex::new(slots.iter_mut());
    run_on_threads(threads, &|| {
        let mut scratch = S::default();
        let next = || queue.lock().ok()?.next();
        while let Some((task, result)) = next() {
            *result = task.take().map(|task| work(&mut scratch, task));
        }
    });
    slots.into_iter().filter_map(|(_, result)| result).collect()
}

/// Starts the workers that a later call with `threads` threads will use, so that their start-up
/// overlaps the serial work before it.
pub(crate) fn start_workers(threads: usize) {
    run_on_threads(threads, &|| ());
}

/// `0..len` in at most `count` consecutive ranges. Past `2^30` rows a range there are more, so that
/// the rows of each can be counted in 32 bits.
pub(crate) fn split_range(len: usize, count: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let step = len.div_ceil(count).clamp(1, 1 << 30);
    (0..len)
        .step_by(step)
        .map(move |start| start..len.min(start + step))
}

/// Removes the first `len` items from `slice` and returns them.
///
/// # Panics
/// If `slice` is shorter than `len`.
pub(crate) fn take_prefix<'a, T>(slice: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    let prefix = slice.split_off_mut(..len);
    prefix.expect("the tasks' lengths add up to at most the buffer's")
}

/// Fills `out` on several threads. `work` gets a range of indices and that part of `out`.
pub(crate) fn fill<T: Send>(
    threads: usize,
    mut out: &mut [T],
    work: impl Fn(Range<usize>, &mut [T]) -> Result<()> + Sync,
) -> Result<()> {
    let ranges = split_range(out.len(), threads);
    let tasks = ranges.map(|range| (range.clone(), take_prefix(&mut out, range.len())));
    map(threads, tasks, |(range, part)| work(range, part)).map(drop)
}

/// Makes the output of several tasks contiguous, given the capacity and the length of each.
pub(crate) fn close_gaps<T: Copy>(items: &mut [T], sizes: impl Iterator<Item = (usize, usize)>) {
    let (mut source, mut destination) = (0, 0);
    for (capacity, len) in sizes {
        if source != destination {
            items.copy_within(source..source + len, destination);
        }
        (source, destination) = (source + capacity, destination + len);
    }
}
