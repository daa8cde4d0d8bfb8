//! An array of counters that are incremented by index.

use crate::error::Result;
use crate::runtime::buffer::Buffer;
use crate::runtime::cpu::{Cpu, for_each_in_stages, vectorized};
use crate::sort_key::find_min_max;

/// Consecutive increments of one counter wait for each other. So where there are few counters, and
/// one may take most of the rows, each has this many copies that the rows use in rotation.
const COPIES: u32 = 4;
const MAX_COPIED_COUNTERS: usize = 5 << 10;

pub(crate) struct Counters {
    counts: Buffer<u32>,
    has_copies: bool,
}

impl Counters {
    /// `len` counters for about `row_count` increments.
    pub fn new(len: usize, row_count: usize) -> Result<Self> {
        let has_copies = len <= MAX_COPIED_COUNTERS.min(row_count / 4);
        let counts = Buffer::zeroed(if has_copies {
            len * COPIES as usize
        } else {
            len
        })?;
        Ok(Self { counts, has_copies })
    }

    /// Increments the counter at each index, and may overwrite `indices`. `None` if an index is out
    /// of range.
    #[inline(never)]
    pub fn increment(&mut self, cpu: Cpu, indices: &mut [u32]) -> Option<()> {
        let (has_copies, counts) = (self.has_copies, &mut self.counts[..]);
        let max_index = vectorized!(cpu, {
            if has_copies {
                for (row, index) in (0..).zip(indices.iter_mut()) {
                    *index = index.wrapping_mul(COPIES) | (row % COPIES);
                }
            }
            find_min_max(indices).1
        });
        counts.get(max_index as usize)?;
        // SAFETY: the greatest index was just checked.
        let increment = |index: u32| unsafe { *counts.get_unchecked_mut(index as usize) += 1 };
        for_each_in_stages(indices.len(), |row| indices[row], increment, drop);
        Some(())
    }

    /// The value of each counter.
    pub fn into_totals(self) -> Result<Buffer<u32>> {
        if !self.has_copies {
            return Ok(self.counts);
        }
        let (copies, _) = self.counts.as_chunks::<{ COPIES as usize }>();
        Buffer::collect(copies.iter().map(|copies| copies.iter().sum()))
    }
}
