//! The counts at given thresholds, in one pass and with no sort of the rows.

use std::ops::Range;

use bytemuck::cast_slice_mut;

use crate::count::{ClassCounts, CompensatedSum, Count};
use crate::error::{Error, Result};
use crate::input::payload::Payload;
use crate::input::rows::Rows;
use crate::partition::bins::BinMapper;
use crate::runtime::buffer::Buffer;
use crate::runtime::cpu::{Cpu, vectorized};
use crate::runtime::parallel;
use crate::sort::Sorter;
use crate::sort_key::{Key, get_bit_width};
use crate::tuning::BLOCK_LEN;
use crate::tuning::Tuning;

/// Up to this many thresholds, comparing every row with each beats looking the row up.
const MAX_LINEAR_THRESHOLDS: usize = 4;
/// With more bins than this, cache misses cost more than longer searches do.
const MAX_BITS: usize = 18;
/// Weights are summed in at most this many parts, whatever the thread count.
const MAX_WEIGHTED_PARTS: usize = 32;

/// The positives and the negatives flagged at each threshold, in the order given, followed by the
/// class totals. Thresholds are rounded to the scores' type, and must not be NaN.
pub fn count_at_thresholds<K: Key, P: Payload>(
    rows: &Rows,
    thresholds: &[f64],
    tuning: &Tuning,
) -> Result<[Buffer<P::Count>; 2]> {
    let (cpu, len) = (tuning.cpu, thresholds.len());
    let mut keys = Buffer::<K>::zeroed(len)?;
    let mut order = Buffer::<u64>::zeroed(len)?;
    for (index, &threshold) in thresholds.iter().enumerate() {
        (keys[index], order[index]) = (K::from_score(K::round(threshold)), index as u64);
    }
    if keys.iter().rev().is_sorted() {
        keys.reverse();
        order.reverse();
    } else if !keys.is_sorted() {
        Sorter::default().sort_with_payloads(cpu, &mut keys, &mut order)?;
    }
    let threshold_index = (len > MAX_LINEAR_THRESHOLDS)
        .then(|| ThresholdIndex::new(&keys, rows.len()))
        .transpose()?;
    let threads = tuning.count_scan_threads(rows.len());
    let parts = match P::Count::IS_INTEGER {
        true => threads,
        false => rows.len() / tuning.rows_per_thread,
    };
    // Each part has its own bins, which must not outweigh its rows.
    let parts = parts
        .min(rows.len() / (len + 1))
        .clamp(1, MAX_WEIGHTED_PARTS);
    let binned = parallel::map(threads, parallel::split_range(rows.len(), parts), |range| {
        // Bin `i` has the negatives and positives first flagged at the `i`th highest threshold.
        let mut bins = Buffer::zeroed(len + 1)?;
        match &threshold_index {
            Some(threshold_index) => threshold_index.bin_rows::<P>(cpu, rows, range, &mut bins)?,
            None if P::Count::IS_INTEGER => {
                bin_by_comparing(cpu, rows, range, &keys, cast_slice_mut(&mut bins))?
            }
            None => bin_weights_by_comparing(cpu, rows, range, &keys, cast_slice_mut(&mut bins))?,
        }
        Ok(bins)
    });
    let binned = rows.diagnose_invalid_rows(cpu, binned)?;
    let (mut tp, mut fp) = (Buffer::zeroed(len + 1)?, Buffer::zeroed(len + 1)?);
    let mut flagged = [CompensatedSum::default(); 2];
    for (bin, index) in order
        .iter()
        .map(|&position| position as usize)
        .chain([len])
        .enumerate()
    {
        for bins in &binned {
            flagged[0].add(bins[bin][0].get());
            flagged[1].add(bins[bin][1].get());
        }
        [fp[index], tp[index]] = flagged.map(CompensatedSum::get);
    }
    let [fp_total, tp_total] = flagged.map(CompensatedSum::get);
    ClassCounts::default().checked_add(ClassCounts {
        tp: tp_total,
        fp: fp_total,
    })?;
    Ok([tp, fp])
}

/// For each group of unweighted rows, its true negatives, false negatives, false positives and true
/// positives at one threshold, which is rounded to the scores' type and must not be NaN.
pub fn count_groups_at_threshold<K: Key>(
    rows: &Rows,
    threshold: f64,
    tuning: &Tuning,
) -> Result<Buffer<[i64; 4]>> {
    u32::try_from(4 * rows.group_count).map_err(|_| Error::TooManyRows)?;
    let (cpu, threshold) = (tuning.cpu, K::from_score(K::round(threshold)));
    // Each thread has its own counters, which must not outweigh its rows.
    let threads = tuning.count_sort_threads(rows.len());
    let threads = threads.min(rows.len() / (4 * rows.group_count + 1)).max(1);
    let parts = parallel::map(
        threads,
        parallel::split_range(rows.len(), threads),
        |range| {
            let mut buffer = Buffer::<u32>::zeroed(4 * rows.group_count)?;
            let (counters, mut cells) = (&mut buffer[..], [0u32; BLOCK_LEN]);
            rows.scan::<K, ()>(cpu, range, |block| {
                vectorized!(cpu, {
                    let rows = block.keys.iter().zip(block.labels).zip(block.groups);
                    for (cell, ((&key, &label), &group)) in cells.iter_mut().zip(rows) {
                        *cell = group << 2 | u32::from(key <= threshold) << 1 | u32::from(label);
                    }
                });
                for &cell in &cells[..block.groups.len()] {
                    *counters.get_mut(cell as usize).ok_or(Error::InputChanged)? += 1;
                }
                Ok(())
            })?;
            Ok(buffer)
        },
    );
    let mut totals = Buffer::<[i64; 4]>::zeroed(rows.group_count)?;
    for counters in rows.diagnose_invalid_rows(cpu, parts)? {
        for (total, &count) in totals.as_flattened_mut().iter_mut().zip(&counters[..]) {
            *total += i64::from(count);
        }
    }
    Ok(totals)
}

/// Bins unweighted rows by comparing them with each of a few sorted thresholds.
fn bin_by_comparing<K: Key>(
    cpu: Cpu,
    rows: &Rows,
    range: Range<usize>,
    thresholds: &[K],
    bins: &mut [[CompensatedSum<i64>; 2]],
) -> Result<()> {
    if let [threshold] = thresholds
        && !rows.is_masked()
    {
        let len = range.len() as u64;
        let [flagged, tp, positives] = rows.count_flagged::<K>(cpu, range, threshold.to_score())?;
        let (fp, missed) = (flagged - tp, positives - tp);
        for (bin, counts) in bins
            .iter_mut()
            .zip([[fp, tp], [len - flagged - missed, missed]])
        {
            bin[0].add(counts[0] as i64);
            bin[1].add(counts[1] as i64);
        }
        return Ok(());
    }
    rows.scan::<K, ()>(cpu, range, |block| {
        let mut before = (0, 0);
        for (index, bin) in bins.iter_mut().enumerate() {
            let (flagged, tp) = vectorized!(cpu, {
                let Some(&threshold) = thresholds.get(index) else {
                    let positives = block.labels.iter().map(|&label| u16::from(label));
                    return (block.keys.len() as u16, positives.sum());
                };
                // Counters as wide as the keys need no narrowing of the comparisons.
                let (mut flagged, mut tp) = (K::default(), K::default());
                for (&key, &label) in block.keys.iter().zip(block.labels) {
                    let is_flagged = K::from(key <= threshold);
                    flagged += is_flagged;
                    tp += is_flagged & K::truncate(label.into());
                }
                (flagged.widen() as u16, tp.widen() as u16)
            });
            bin[0].add(i64::from((flagged - tp) - before.0));
            bin[1].add(i64::from(tp - before.1));
            before = (flagged - tp, tp);
        }
        Ok(())
    })
}

/// Bins weighted rows by comparing them with each of a few sorted thresholds.
fn bin_weights_by_comparing<K: Key>(
    cpu: Cpu,
    rows: &Rows,
    range: Range<usize>,
    thresholds: &[K],
    bins: &mut [[CompensatedSum<f64>; 2]],
) -> Result<()> {
    let mut terms = [[0.0; BLOCK_LEN]; 2];
    rows.scan::<K, f64>(cpu, range, |block| {
        // No finite score has the lowest key or the highest.
        let mut above = K::default();
        for (bin, &lowest) in bins.iter_mut().zip(thresholds.iter().chain([&!above])) {
            vectorized!(cpu, {
                let (above, lowest, [negatives, positives]) = (above, lowest, &mut terms);
                let rows = block.keys.iter().zip(block.labels).zip(block.payloads);
                let slots = negatives.iter_mut().zip(positives);
                for (((&key, &label), &weight), (negative, positive)) in rows.zip(slots) {
                    let bin_weight = if (above < key) & (key <= lowest) {
                        weight
                    } else {
                        0.0
                    };
                    *positive = if label == 0 { 0.0 } else { bin_weight };
                    *negative = bin_weight - *positive;
                }
                for (sum, terms) in bin.iter_mut().zip(&mut terms) {
                    terms[block.keys.len()..].fill(0.0);
                    sum.add(sum_pairwise(terms));
                }
            });
            above = lowest;
        }
        Ok(())
    })
}

/// Sums in an order that vectorizes, rounds little, and is the same on every CPU.
#[inline(always)]
fn sum_pairwise(terms: &mut [f64; BLOCK_LEN]) -> f64 {
    for step in (0..BLOCK_LEN.ilog2()).rev() {
        let (low, high) = terms.split_at_mut(1 << step);
        low.iter_mut().zip(high).for_each(|(a, b)| *a += *b);
    }
    terms[0]
}

/// Finds how many sorted thresholds lie above a score: a look-up, then a short search.
struct ThresholdIndex<K> {
    mapper: BinMapper<K>,
    /// For each bin, the thresholds in earlier bins.
    bin_starts: Buffer<u32>,
    /// The thresholds, padded so that no search runs off the end.
    padded: Buffer<K>,
    /// The steps that searching the fullest bin takes.
    steps: usize,
}

impl<K: Key> ThresholdIndex<K> {
    fn new(thresholds: &[K], rows: usize) -> Result<Self> {
        let len = thresholds.len();
        u32::try_from(2 * len).map_err(|_| Error::TooManyRows)?;
        // Enough bins to separate evenly spaced thresholds, unless there are few rows to justify
        // them.
        let bits = (get_bit_width(len as u64) + 5).min(get_bit_width(rows as u64 / 16));
        let mapper = BinMapper::from_keys(thresholds, bits.min(MAX_BITS));
        let mut bin_starts = Buffer::<u32>::zeroed(mapper.bin_count())?;
        for &key in thresholds {
            bin_starts[mapper.get_bin(key) as usize] += 1;
        }
        let (mut sum, mut max_bin_len) = (0, 0);
        for start in bin_starts.iter_mut() {
            max_bin_len = max_bin_len.max(*start);
            sum += std::mem::replace(start, sum);
        }
        let steps = get_bit_width(max_bin_len.into());
        let mut padded = Buffer::zeroed(len + (1 << steps))?;
        padded[..len].copy_from_slice(thresholds);
        padded[len..].fill(!K::default());
        Ok(Self {
            mapper,
            bin_starts,
            padded,
            steps,
        })
    }

    fn bin_rows<P: Payload>(
        &self,
        cpu: Cpu,
        rows: &Rows,
        range: Range<usize>,
        bins: &mut [[CompensatedSum<P::Count>; 2]],
    ) -> Result<()> {
        let (bin_starts, padded) = (&self.bin_starts[..], &self.padded[..]);
        let mut indices = [0; BLOCK_LEN];
        rows.scan::<K, P>(cpu, range, |block| {
            let indices = self.mapper.map_block(cpu, &block, &mut indices);
            for index in indices.iter_mut() {
                *index = bin_starts[*index as usize];
            }
            for half in (1..self.steps).rev().map(|step| 1 << step) {
                for (index, &key) in indices.iter_mut().zip(block.keys) {
                    *index += half * u32::from(padded[(*index + half - 1) as usize] < key);
                }
            }
            let rows = block.keys.iter().zip(block.labels).zip(block.payloads);
            for (&index, ((&key, &label), payload)) in indices.iter().zip(rows) {
                let bin = index as usize + usize::from(padded[index as usize] < key);
                bins[bin][usize::from(label & 1)].add(payload.weight());
            }
            Ok(())
        })
    }
}
