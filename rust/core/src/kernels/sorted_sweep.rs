//! The general sweep: partition the rows, then sort each bucket and write its cuts.

use std::ops::Range;

use crate::count::{ClassCounts, Count};
use crate::error::Result;
use crate::input::payload::Payload;
use crate::input::rows::Rows;
use crate::partition::buckets::{
    BATCHES_PER_THREAD, Batch, Bucket, iter_ranges, split_into_batches,
};
use crate::partition::partitioner::Partition;
use crate::runtime::buffer::{Buffer, try_push};
use crate::runtime::parallel;
use crate::sort_key::Key;
use crate::table::Table;
use crate::table::builder::{SegmentMetadata, SegmentWriter, TableBuilder};
use crate::table::worker::Worker;
use crate::tuning::Tuning;

pub(super) fn sweep_by_sorting<K: Key, P: Payload>(
    rows: &Rows,
    tuning: &Tuning,
) -> Result<Table<K, P::Count>> {
    let cpu = tuning.cpu;
    let partition = rows.diagnose_invalid_rows(cpu, Partition::<K, P>::new(rows, tuning))?;
    let (buckets, threads) = (&partition.buckets, partition.count_threads(tuning));
    let weights = match P::Count::IS_INTEGER {
        true => Buffer::default(),
        false => partition.payloads.cast(),
    };
    let mut builder = TableBuilder::from_buffers(partition.keys, weights)?;
    builder.prefault_counts(threads)?;
    let mut writer = builder.as_writer();
    // Each batch can leave a gap to close, and with weights there is three times as much to move.
    let per_thread = if P::Count::IS_INTEGER {
        BATCHES_PER_THREAD
    } else {
        1
    };
    let batches = split_into_batches(buckets, threads, per_thread);
    let tasks = batches.map(|batch| (writer.take_segment(batch.capacity), batch));
    let segments = if P::Count::IS_INTEGER {
        parallel::map_with(threads, tasks, |worker, (out, batch)| {
            write_unweighted_batch(worker, out, batch, tuning)
        })?
    } else {
        let tasks = tasks.map(|(out, batch)| (out, batch, ()));
        write_weighted_batches(threads, tasks, tuning, |worker, out, (), bucket, range| {
            worker.write_weighted(cpu, out, range, bucket.is_negative)
        })?
    };
    builder.finish(segments, tuning)
}

fn write_unweighted_batch<K: Key, C: Count>(
    worker: &mut Worker<K>,
    mut out: SegmentWriter<K, C>,
    batch: Batch,
    tuning: &Tuning,
) -> Result<SegmentMetadata> {
    let (cpu, mut above) = (tuning.cpu, batch.above);
    for (bucket, range) in iter_ranges(batch.buckets) {
        if bucket.starts_group {
            out.start_part()?;
            above = ClassCounts::default();
        }
        if !bucket.is_tie {
            worker
                .sorter
                .sort_packed(cpu, &mut out.keys[range.clone()])?;
        }
        above = worker.write_sorted(cpu, &mut out, range, bucket.is_negative, above)?;
    }
    Ok(out.metadata)
}

/// Writes each bucket with `write_bucket`, which sums its weights from 0 and returns their total.
/// The weight above each bucket is known only after that, and is added in a second pass. Each
/// task's third item is passed on to `write_bucket`.
pub(super) fn write_weighted_batches<'a, K: Key, C: Count, T: Send>(
    threads: usize,
    tasks: impl Iterator<Item = (SegmentWriter<'a, K, C>, Batch<'a>, T)>,
    tuning: &Tuning,
    write_bucket: impl Fn(
        &mut Worker<K>,
        &mut SegmentWriter<K, C>,
        &mut T,
        &Bucket,
        Range<usize>,
    ) -> Result<ClassCounts<C>>
    + Sync,
) -> Result<Vec<SegmentMetadata>> {
    let mut batches = parallel::map_with(threads, tasks, |worker, (mut out, batch, mut state)| {
        let mut weights = Vec::new();
        for (bucket, range) in iter_ranges(batch.buckets) {
            if bucket.starts_group {
                out.start_part()?;
            }
            let first = out.metadata.len;
            let weight = write_bucket(worker, &mut out, &mut state, bucket, range)?;
            try_push(&mut weights, (first..out.metadata.len, weight))?;
        }
        Ok((out, batch.buckets, weights))
    })?;
    let mut above = ClassCounts::default();
    for (_, buckets, weights) in &mut batches {
        for (bucket, (_, weight)) in buckets.iter().zip(weights) {
            if bucket.starts_group {
                above = ClassCounts::default();
            }
            // `weight` becomes the weight above this bucket. The next starts from the same rounded
            // sum that this one's last row gets, so counts never fall.
            (*weight, above) = (above, above.checked_add(*weight)?);
        }
    }
    parallel::map(threads, batches, |(mut out, _, weights)| {
        for (rows, above) in weights {
            out.add_weight_above(tuning.cpu, rows, above);
        }
        Ok(out.metadata)
    })
}
