//! Selecting the rows of some bins, and only counting those of the others.

use std::ops::Range;

use super::bins::BinMapper;
use crate::error::Result;
use crate::input::reader::Block;
use crate::runtime::buffer::Buffer;
use crate::runtime::cpu::{Cpu, for_each_in_stages, vectorized};
use crate::sort_key::Key;
use crate::tuning::BLOCK_LEN;

/// A counter takes one byte, so that many fit in cache. At this value further rows are selected.
const SATURATED: u8 = 254;
/// The counter value of a bin whose rows are all selected.
const MARKED: u8 = 255;
/// Rows past the last marked bin rotate through this many spare counters, since consecutive
/// increments of one counter wait for each other.
const SPARE_COUNTERS: u32 = 64;
/// Which spare counter each row of a block uses.
static SPARE_OFFSETS: [u32; BLOCK_LEN] = {
    let (mut offsets, mut row) = ([0; BLOCK_LEN], 0);
    while row < BLOCK_LEN {
        offsets[row] = row as u32 % SPARE_COUNTERS;
        row += 1;
    }
    offsets
};

pub(crate) struct BinFilter {
    counters: Buffer<u8>,
    /// The number of bins up to the last that is marked.
    bin_count: u32,
    /// The rows in later bins than that.
    pub trailing_rows: i64,
    bins: [u32; BLOCK_LEN],
    counter_indices: [u32; BLOCK_LEN],
}

impl BinFilter {
    /// A filter that selects every row in `marked_bins`.
    pub fn new(marked_bins: &[u32]) -> Result<Self> {
        let bin_count = marked_bins.iter().max().map_or(0, |last| last + 1);
        let mut counters = Buffer::zeroed((bin_count + SPARE_COUNTERS) as usize)?;
        let all = &mut counters[..];
        for &bin in marked_bins {
            all[bin as usize] = MARKED;
        }
        Ok(Self {
            counters,
            bin_count,
            trailing_rows: 0,
            bins: [0; BLOCK_LEN],
            counter_indices: [0; BLOCK_LEN],
        })
    }

    /// Either counts each row and sets its flag to 0, or sets its flag to 1.
    pub fn count_or_select<K: Key>(
        &mut self,
        cpu: Cpu,
        mapper: BinMapper<K>,
        block: &Block<K, ()>,
        flags: &mut [u8],
    ) {
        let (bins, end) = (mapper.map_block(cpu, block, &mut self.bins), self.bin_count);
        let indices = &mut self.counter_indices[..bins.len()];
        let trailing_rows = vectorized!(cpu, {
            let (end, mut count) = (end, 0);
            for (index, (&bin, spare)) in indices.iter_mut().zip(bins.iter().zip(&SPARE_OFFSETS)) {
                count += u32::from(bin >= end);
                *index = if bin < end { bin } else { end + spare };
            }
            count
        });
        self.trailing_rows += i64::from(trailing_rows);
        let counters = &mut self.counters[..];
        // A block is too short to saturate the spare counters.
        counters[end as usize..].fill(0);
        // SAFETY: each index was just confined to `bin_count` and the spare counters.
        let increment = |(row, index): (usize, u32)| unsafe {
            let counter = counters.get_unchecked_mut(index as usize);
            (
                row,
                std::mem::replace(counter, *counter + u8::from(*counter < SATURATED)),
            )
        };
        let flags = &mut flags[..indices.len()];
        let store = |(row, previous): (usize, u8)| flags[row] = previous;
        for_each_in_stages(indices.len(), |row| (row, indices[row]), increment, store);
        vectorized!(cpu, {
            for flag in flags.iter_mut() {
                *flag = u8::from(*flag >= SATURATED);
            }
        });
    }

    /// The rows that were counted in a range of bins, up to the last that is marked.
    pub fn sum_counted(&self, cpu: Cpu, bins: Range<usize>) -> i64 {
        let end = self.bin_count as usize;
        let counters = self.counters[bins.start.min(end)..bins.end.min(end)].iter();
        let counts = counters.map(|&count| if count == MARKED { 0 } else { u32::from(count) });
        vectorized!(cpu, counts.sum::<u32>()).into()
    }
}
