//! The table of rows that each hold a score with a count of each class.

use super::sorted_sweep::write_weighted_batches;
use crate::count::{ClassCounts, MAX_EXACT_COUNT};
use crate::error::{Error, Result};
use crate::input::column::{Column, split_into_blocks};
use crate::input::labels::Labels;
use crate::input::payload::is_valid_weight;
use crate::input::rows::Rows;
use crate::partition::buckets::split_into_batches;
use crate::partition::partitioner::Partition;
use crate::runtime::buffer::Buffer;
use crate::runtime::cpu::{Cpu, vectorized};
use crate::runtime::parallel::{self, take_prefix};
use crate::sort_key::Key;
use crate::table::builder::TableBuilder;
use crate::table::dynamic::AnyTable;
use crate::table::{Storage, Table};
use crate::tuning::{BLOCK_LEN, Tuning};

/// The table of `scores` with `[positives, negatives]` rows each. A score with no rows is left out.
/// The counts are integers if all of those are, and otherwise weights. An invalid count gives
/// [`Error::BadRows`] for a weight.
pub fn sweep_aggregated<K: Key>(
    scores: Column,
    counts: [Column; 2],
    tuning: &Tuning,
) -> Result<AnyTable>
where
    AnyTable: From<Table<K, i64>> + From<Table<K, f64>>,
{
    u32::try_from(scores.len()).map_err(|_| Error::TooManyRows)?;
    let no_labels = Buffer::<u8>::zeroed(scores.len())?;
    let labels = Labels::binary(no_labels[..].into());
    let inputs = [
        Rows::new(labels.clone(), scores.clone(), Some(counts[0].clone()))?,
        Rows::new(labels, scores, Some(counts[1].clone()))?,
    ];
    let result = decode_counts(&counts, tuning).and_then(|(counts, are_integers)| {
        let table = build_table::<K>(&inputs[0], &counts, tuning)?;
        match are_integers {
            true => convert_to_integers(table, tuning).map(AnyTable::from),
            false => Ok(table.into()),
        }
    });
    let diagnose = |result, rows: &Rows| rows.diagnose_invalid_rows(tuning.cpu, result);
    inputs.iter().fold(result, diagnose)
}

/// Each row's two counts side by side, and whether they are all integers.
fn decode_counts(columns: &[Column; 2], tuning: &Tuning) -> Result<(Buffer<[f64; 2]>, bool)> {
    let (cpu, len) = (tuning.cpu, columns[0].len());
    let threads = tuning.count_scan_threads(len);
    let mut counts = Buffer::<[f64; 2]>::allocate_reused(len)?;
    let mut rest = &mut counts[..];
    let ranges = parallel::split_range(len, threads);
    let tasks = ranges.map(|range| (take_prefix(&mut rest, range.len()), range));
    let parts = parallel::map(threads, tasks, |(mut out, range)| {
        let ([positives, negatives], mut are_integers) = (&mut [[0.0; BLOCK_LEN]; 2], true);
        for block in split_into_blocks(range) {
            let out = take_prefix(&mut out, block.len());
            columns[0].read_floats(cpu, block.start, &mut positives[..out.len()]);
            columns[1].read_floats(cpu, block.start, &mut negatives[..out.len()]);
            let is_valid = vectorized!(cpu, {
                for (pair, (&tp, &fp)) in out.iter_mut().zip(positives.iter().zip(&*negatives)) {
                    *pair = [tp, fp];
                }
                let counts = out.as_flattened().iter();
                are_integers &= counts.clone().fold(true, |all, &c| all & (c == c.floor()));
                counts.fold(true, |all, &count| all & is_valid_weight(count))
            });
            is_valid.then_some(()).ok_or(Error::InputChanged)?;
        }
        Ok(are_integers)
    })?;
    Ok((counts, parts.iter().all(|&are_integers| are_integers)))
}

/// Sorts the scores of `rows` with their indices, and sums the counts at those indices.
fn build_table<K: Key>(rows: &Rows, counts: &[[f64; 2]], tuning: &Tuning) -> Result<Table<K, f64>> {
    let mut partition = Partition::<K, u32>::new(rows, tuning)?;
    let (cpu, threads) = (tuning.cpu, partition.count_threads(tuning));
    let weights = Buffer::allocate_reused(partition.keys.len())?;
    let mut builder = TableBuilder::from_buffers(partition.keys, weights)?;
    let (mut writer, mut indices) = (builder.as_writer(), &mut partition.payloads[..]);
    let tasks = split_into_batches(&partition.buckets, threads, 1).map(|batch| {
        let indices = take_prefix(&mut indices, batch.capacity);
        (writer.take_segment(batch.capacity), batch, indices)
    });
    let segments = write_weighted_batches(
        threads,
        tasks,
        tuning,
        |worker, out, indices, bucket, range| {
            let (keys, indices) = (&mut out.keys[range.clone()], &mut indices[range.clone()]);
            worker.sorter.sort_with_payloads(cpu, keys, indices)?;
            let (tp, fp) = (&mut out.tp[range.clone()], &mut out.fp[range.clone()]);
            for ((tp, fp), &index) in tp.iter_mut().zip(fp.iter_mut()).zip(&*indices) {
                [*tp, *fp] = counts[index as usize];
            }
            let len = retain_nonempty(cpu, keys, tp, fp);
            let range = range.start..range.start + len;
            Ok(out.accumulate_weights(cpu, range, bucket.is_negative, |_, counts| counts))
        },
    )?;
    builder.finish(segments, tuning)
}

/// Moves the rows that have a count above 0 to the front, and returns their number.
fn retain_nonempty<K: Key>(cpu: Cpu, keys: &mut [K], tp: &mut [f64], fp: &mut [f64]) -> usize {
    let sums = tp.iter().zip(&*fp).map(|(tp, fp)| tp + fp);
    if vectorized!(cpu, sums.fold(true, |all, sum| all & (sum > 0.0))) {
        return keys.len();
    }
    let mut len = 0;
    for row in 0..keys.len() {
        (keys[len], tp[len], fp[len]) = (keys[row], tp[row], fp[row]);
        len += usize::from(tp[row] + fp[row] > 0.0);
    }
    len
}

fn convert_to_integers<K: Key>(table: Table<K, f64>, tuning: &Tuning) -> Result<Table<K, i64>> {
    let ClassCounts { tp, fp } = table.as_view().counts.total();
    let (Storage::Plain { tp, fp }, true) = (table.storage, tp.max(fp) < MAX_EXACT_COUNT) else {
        return Err(Error::InexactCount);
    };
    let mut columns = [tp.cast::<i64>(), fp.cast()];
    let threads = tuning.count_scan_threads(table.thresholds.len());
    parallel::map(threads, &mut columns, |column| {
        vectorized!(tuning.cpu, {
            for count in column.iter_mut() {
                *count = convert_exactly(f64::from_bits(count.cast_unsigned()));
            }
        });
        Ok(())
    })?;
    let [tp, fp] = columns;
    Table::new(table.thresholds, tp, fp)
}

/// `count as i64` for an integer from 0 to [`MAX_EXACT_COUNT`], in operations that AVX2 has.
#[inline(always)]
fn convert_exactly(count: f64) -> i64 {
    // From 2^52 to 2^53, the mantissa of a float is the integer by which it exceeds 2^52.
    const BIAS: f64 = MAX_EXACT_COUNT / 2.0;
    let (biased, high_bit) = if count < BIAS {
        (count + BIAS, 0)
    } else {
        (count, 1 << 52)
    };
    (biased.to_bits() - BIAS.to_bits()).cast_signed() + high_bit
}
