//! The first pass: how many rows of each class fall in each bin of each group.

use std::ops::Range;

use super::bins::BinMapper;
use super::counters::Counters;
use crate::count::{ClassCounts, Count};
use crate::error::{Error, Result};
use crate::input::labels::Labels;
use crate::input::payload::Payload;
use crate::input::rows::Rows;
use crate::runtime::buffer::Buffer;
use crate::runtime::cpu::vectorized;
use crate::runtime::parallel::{self, take_prefix};
use crate::sort_key::Key;
use crate::tuning::{BLOCK_LEN, Tuning};

/// The counts of one range of rows: negatives then positives for each bin.
pub(crate) struct PartialHistogram {
    pub rows: Range<usize>,
    counts: Buffer<u32>,
}

impl PartialHistogram {
    /// The number of rows in a range of bins.
    pub fn count_rows(&self, bins: Range<usize>) -> usize {
        let counts = &self.counts[2 * bins.start..2 * bins.end];
        counts.iter().sum::<u32>() as usize
    }
}

/// Counts by bin, numbered as [`BinMapper::map_block`] does.
pub(crate) struct Histogram<K> {
    pub mapper: BinMapper<K>,
    pub parts: Vec<PartialHistogram>,
    /// The counts of all parts together.
    pub totals: Buffer<[i64; 2]>,
    /// The labels as bytes, if the input stores them in eight bytes each; otherwise empty.
    labels: Buffer<u8>,
}

impl<K: Key> Histogram<K> {
    /// Counts `rows` in bins of about `rows_per_bin` rows.
    pub fn new<P: Payload>(rows: &Rows, rows_per_bin: usize, tuning: &Tuning) -> Result<Self> {
        let (cpu, rows_per_group) = (tuning.cpu, rows.len() / rows.group_count.max(1));
        let mapper = BinMapper::from_sample(&rows.scores, rows_per_group / rows_per_bin, cpu);
        let bin_count = rows.group_count * mapper.bin_count();
        u32::try_from(2 * bin_count).map_err(|_| Error::TooManyRows)?;
        // Each part has its own counters, which must not take more memory than its rows.
        let threads = tuning.count_sort_threads(rows.len());
        let threads = threads.min(2 + rows.len() / bin_count.max(1));
        let copies_labels = rows.has_wide_labels() && P::Count::IS_INTEGER;
        let mut labels = Buffer::allocate_reused(if copies_labels { rows.len() } else { 0 })?;
        let mut rest = &mut labels[..];
        let tasks = parallel::split_range(rows.len(), threads).map(|range| {
            let label_count = if copies_labels { range.len() } else { 0 };
            (take_prefix(&mut rest, label_count), range)
        });
        let parts = parallel::map(threads, tasks, |(mut labels, range)| {
            let mut counters = Counters::new(2 * bin_count, range.len())?;
            let mut indices = [0; BLOCK_LEN];
            rows.scan::<K, P>(cpu, range.clone(), |block| {
                if copies_labels {
                    take_prefix(&mut labels, block.labels.len()).copy_from_slice(block.labels);
                }
                let indices = mapper.map_block(cpu, &block, &mut indices);
                vectorized!(cpu, {
                    for (index, &label) in indices.iter_mut().zip(block.labels) {
                        *index = index.wrapping_mul(2) | u32::from(label);
                    }
                });
                counters.increment(cpu, indices).ok_or(Error::InputChanged)
            })?;
            Ok(PartialHistogram {
                rows: range,
                counts: counters.into_totals()?,
            })
        })?;
        let mut totals = Buffer::<[i64; 2]>::zeroed(bin_count)?;
        for part in &parts {
            for (total, &count) in totals.as_flattened_mut().iter_mut().zip(&*part.counts) {
                *total += i64::from(count);
            }
        }
        Ok(Self {
            mapper,
            parts,
            totals,
            labels,
        })
    }

    /// The same rows, in the form that is fastest to read again.
    pub fn prepare_second_pass<'a>(&'a self, rows: &Rows<'a>) -> Rows<'a> {
        let mut rows = rows.clone();
        if !self.labels.is_empty() {
            rows.labels = Labels::binary(self.labels[..].into());
        }
        rows
    }

    /// The class counts of each of a range of bins.
    pub fn iter_counts(&self, bins: Range<usize>) -> impl Iterator<Item = ClassCounts<i64>> {
        let totals = self.totals[bins].iter();
        totals.map(|&[fp, tp]| ClassCounts { tp, fp })
    }
}
