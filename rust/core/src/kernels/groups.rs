//! The tables of very many groups.
//!
//! Scattering each row straight to its group would miss the cache several times a row. So the rows
//! are first scattered to a few hundred partitions of adjacent groups, each then swept in cache.

use std::ops::Range;

use crate::count::{ClassCounts, Count};
use crate::error::{Error, Result};
use crate::input::column::Column;
use crate::input::labels::Labels;
use crate::input::payload::Payload;
use crate::input::rows::Rows;
use crate::partition::buckets::iter_ranges;
use crate::partition::partitioner::Partition;
use crate::runtime::buffer::Buffer;
use crate::runtime::cpu::{prefetch, vectorized};
use crate::runtime::mmap_cache::check_available_memory;
use crate::runtime::parallel::{self, take_prefix};
use crate::sort_key::Key;
use crate::table::Table;
use crate::table::builder::{SegmentWriter, TableBuilder};
use crate::table::worker::Worker;
use crate::tuning::Tuning;

const MAX_PARTITIONS: usize = 256;

/// A row's key, and then its group packed with its label.
type Record<K> = [K; 2];

/// The table of grouped rows, with a part for each group.
pub(super) fn sweep_many_groups<K: Key, P: Payload>(
    rows: &Rows,
    codes: &[u32],
    tuning: &Tuning,
) -> Result<Table<K, P::Count>> {
    u32::try_from(4 * rows.group_count).map_err(|_| Error::TooManyRows)?;
    let shift = rows
        .group_count
        .div_ceil(MAX_PARTITIONS)
        .next_power_of_two()
        .ilog2();
    let partition_count = rows.group_count.div_ceil(1 << shift);
    let scattered = match codes.is_sorted() {
        true => None,
        false => Some(ScatteredRows::<K, P>::new(
            rows,
            shift,
            partition_count,
            tuning,
        )?),
    };
    let get_start = |partition: usize| match &scattered {
        Some(scattered) => scattered.starts[partition],
        None => codes.partition_point(|&code| (code as usize) < partition << shift),
    };
    let mut builder = TableBuilder::with_capacity(get_start(partition_count) + rows.group_count)?;
    let mut writer = builder.as_writer();
    let tasks = (0..partition_count).map(|partition| {
        let range = get_start(partition)..get_start(partition + 1);
        let groups = partition << shift..rows.group_count.min((partition + 1) << shift);
        (
            writer.take_segment(range.len() + groups.len()),
            range,
            groups,
        )
    });
    let (threads, task_tuning) = (
        tuning.count_sort_threads(rows.len()),
        &tuning.single_threaded(),
    );
    let segments = parallel::map_with(threads, tasks, |scratch: &mut Scratch<K>, task| {
        // A partition's buffers are small enough to come from the heap, which leaves no headroom.
        check_available_memory(0)?;
        let (mut out, range, groups) = task;
        let (len, first_group) = (range.len(), groups.start as u32);
        let local_codes = scratch.codes.reserve_scratch(len)?;
        let local_rows = match &scattered {
            None => {
                for (local_code, code) in local_codes.iter_mut().zip(&codes[range.clone()]) {
                    *local_code = code - first_group;
                }
                rows.slice(range)
            }
            Some(scattered) => {
                let scores = scratch.scores.reserve_scratch(len)?;
                let labels = scratch.labels.reserve_scratch(len)?;
                let outputs = scores
                    .iter_mut()
                    .zip(labels.iter_mut())
                    .zip(local_codes.iter_mut());
                let records = outputs.zip(&scattered.records[range.clone()]);
                vectorized!(tuning.cpu, {
                    for (((score, label), code), &[key, packed_group]) in records {
                        *score = bytemuck::cast(key.to_score());
                        *label = packed_group.label();
                        *code = (packed_group >> 1).widen() as u32 - first_group;
                    }
                });
                let labels = Labels::binary(labels[..].into());
                Rows::new(
                    labels,
                    Column::from_scores(scores),
                    scattered.get_weights(range),
                )?
            }
        };
        let local_rows = local_rows.with_groups(local_codes, groups.len())?;
        write_partition::<K, P>(&mut scratch.worker, &local_rows, &mut out, task_tuning)?;
        Ok(out.metadata)
    })?;
    builder.finish(segments, tuning)
}

#[derive(Default)]
struct Scratch<K: Key> {
    worker: Worker<K>,
    codes: Buffer<u32>,
    labels: Buffer<u8>,
    scores: Buffer<K>,
}

/// Sweeps the rows of one partition on this thread.
fn write_partition<K: Key, P: Payload>(
    worker: &mut Worker<K>,
    rows: &Rows,
    out: &mut SegmentWriter<K, P::Count>,
    tuning: &Tuning,
) -> Result<()> {
    let partition = Partition::<K, P>::new(rows, tuning)?;
    let (len, mut above) = (partition.keys.len(), ClassCounts::default());
    out.keys[..len].copy_from_slice(&partition.keys);
    if !P::Count::IS_INTEGER {
        out.tp[..len].copy_from_slice(bytemuck::cast_slice(&partition.payloads));
    }
    for (bucket, range) in iter_ranges(&partition.buckets) {
        if bucket.starts_group {
            out.start_part()?;
            above = ClassCounts::default();
        }
        above = worker.write_bucket(tuning.cpu, out, range, bucket.is_negative, above)?;
    }
    Ok(())
}

/// The rows that count, in order of partition and otherwise in input order.
struct ScatteredRows<K, P> {
    records: Buffer<Record<K>>,
    payloads: Buffer<P>,
    /// Where each partition starts, and then the number of rows.
    starts: Vec<usize>,
}

impl<K: Key, P: Payload> ScatteredRows<K, P> {
    fn new(rows: &Rows, shift: u32, partition_count: usize, tuning: &Tuning) -> Result<Self> {
        let (cpu, threads) = (tuning.cpu, tuning.count_sort_threads(rows.len()));
        let ranges = parallel::split_range(rows.len(), threads);
        let sizes = parallel::map(threads, ranges.clone(), |range| {
            let mut sizes = [0; MAX_PARTITIONS];
            rows.scan::<K, P>(cpu, range, |block| {
                for code in block.groups {
                    sizes[(code >> shift) as usize % MAX_PARTITIONS] += 1;
                }
                Ok(())
            })?;
            Ok(sizes)
        })?;
        let len = sizes.iter().flatten().sum();
        let (mut records, mut payloads) =
            (Buffer::allocate_reused(len)?, Buffer::allocate_reused(len)?);
        records.prefault_pages(threads)?;
        // Each task's output in each partition.
        let mut outputs: Vec<_> = sizes.iter().map(|_| Vec::new()).collect();
        let (mut records_rest, mut payloads_rest) = (&mut records[..], &mut payloads[..]);
        let mut starts = vec![0];
        for partition in 0..partition_count {
            for (outputs, sizes) in outputs.iter_mut().zip(&sizes) {
                let records = take_prefix(&mut records_rest, sizes[partition]).iter_mut();
                let payloads = take_prefix(&mut payloads_rest, sizes[partition]).iter_mut();
                outputs.push((records, payloads));
            }
            starts.push(len - records_rest.len());
        }
        parallel::map(threads, ranges.zip(outputs), |(range, mut outputs)| {
            rows.scan::<K, P>(cpu, range, |block| {
                let rows = block.keys.iter().zip(block.labels).zip(block.payloads);
                for (((&key, &label), &payload), &code) in rows.zip(block.groups) {
                    let output = outputs.get_mut((code >> shift) as usize);
                    let (records, payloads) = output.ok_or(Error::InputChanged)?;
                    let record: &mut Record<K> = records.next().ok_or(Error::InputChanged)?;
                    *record = [key, K::truncate(code.into()).pack(label)];
                    prefetch(std::ptr::from_ref(record).wrapping_byte_add(64));
                    if !P::Count::IS_INTEGER {
                        *payloads.next().ok_or(Error::InputChanged)? = payload;
                    }
                }
                Ok(())
            })?;
            let are_full = outputs.iter().all(|(records, _)| records.len() == 0);
            are_full.then_some(()).ok_or(Error::InputChanged)
        })?;
        Ok(Self {
            records,
            payloads,
            starts,
        })
    }

    fn get_weights(&self, range: Range<usize>) -> Option<Column<'_>> {
        let payloads = &self.payloads[range];
        (!P::Count::IS_INTEGER).then(|| bytemuck::cast_slice::<P, f64>(payloads).into())
    }
}
