//! The unweighted table, together with the table row of each input row.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::error::{Error, Result};
use crate::input::rows::Rows;
use crate::partition::buckets::{BATCHES_PER_THREAD, iter_ranges, split_into_batches};
use crate::partition::partitioner::Partition;
use crate::runtime::buffer::Buffer;
use crate::runtime::cpu::vectorized;
use crate::runtime::parallel::{self, take_prefix};
use crate::sort::Sorter;
use crate::sort_key::Key;
use crate::table::Table;
use crate::table::builder::TableBuilder;
use crate::table::worker::Worker;
use crate::tuning::Tuning;

/// The unweighted table of rows in one group, and for each row the table row that holds its score.
pub fn rank_rows<K: Key>(rows: &Rows, tuning: &Tuning) -> Result<(Table<K, i64>, Buffer<u32>)> {
    u32::try_from(rows.len() + 1).map_err(|_| Error::TooManyRows)?;
    let (cpu, threads) = (tuning.cpu, tuning.count_sort_threads(rows.len()));
    let mut partition = rows.diagnose_invalid_rows(cpu, Partition::<K, u32>::new(rows, tuning))?;
    let get_batches = || split_into_batches(&partition.buckets, threads, BATCHES_PER_THREAD);

    // Sorting comes first, since a row's rank depends on the number of cuts in earlier buckets.
    let (mut keys, mut indices) = (&mut partition.keys[..], &mut partition.payloads[..]);
    let tasks = get_batches().map(|batch| {
        let keys = take_prefix(&mut keys, batch.capacity);
        (keys, take_prefix(&mut indices, batch.capacity), batch)
    });
    let cut_counts = parallel::map_with(threads, tasks, |sorter: &mut Sorter, task| {
        let ((keys, indices, batch), mut cut_count) = (task, 0);
        for (bucket, range) in iter_ranges(batch.buckets) {
            let keys = &mut keys[range.clone()];
            sorter.sort_with_payloads(cpu, keys, &mut indices[range])?;
            let changes = keys.array_windows().filter(|[a, b]| !a.is_tied_with(*b));
            cut_count += vectorized!(cpu, changes.count());
            cut_count += usize::from(bucket.starts_group) + usize::from(!keys.is_empty());
        }
        Ok(cut_count)
    })?;

    let mut ranks = Buffer::<u32>::zeroed(rows.len())?;
    // SAFETY: `AtomicU32` has the layout of `u32`, and the buffer is not otherwise used meanwhile.
    let shared_ranks = unsafe { &*(std::ptr::from_mut(&mut ranks[..]) as *const [AtomicU32]) };
    let mut builder = TableBuilder::from_buffers(partition.keys, Buffer::default())?;
    let (mut writer, mut indices, mut end) = (builder.as_writer(), &mut partition.payloads[..], 0);
    let tasks = get_batches().zip(cut_counts).map(|(batch, cut_count)| {
        end += cut_count;
        let indices = take_prefix(&mut indices, batch.capacity);
        (
            writer.take_segment(batch.capacity),
            indices,
            batch,
            end - cut_count,
        )
    });
    let segments = parallel::map_with(threads, tasks, |worker: &mut Worker<K>, task| {
        let (mut out, indices, batch, first_rank) = task;
        let mut above = batch.above;
        for (bucket, range) in iter_ranges(batch.buckets) {
            if bucket.starts_group {
                out.start_part()?;
            }
            let (keys, mut rank) = (&out.keys[range.clone()], first_rank + out.metadata.len);
            for (index, &row) in indices[range.clone()].iter().enumerate() {
                shared_ranks[row as usize].store(rank as u32, Ordering::Relaxed);
                let next = keys.get(index + 1);
                rank += usize::from(next.is_none_or(|next| !next.is_tied_with(keys[index])));
            }
            above = worker.write_sorted(cpu, &mut out, range, bucket.is_negative, above)?;
        }
        Ok(out.metadata)
    })?;
    Ok((builder.finish(segments, tuning)?, ranks))
}
