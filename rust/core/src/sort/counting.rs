//! A counting sort for keys that take few possible values between their least and their greatest,
//! such as tightly clustered scores, or those that were computed in half precision.

use fearless_simd::prelude::*;

use crate::runtime::cpu::{for_each_in_stages, vectorized};
use crate::sort_key::{Key, find_min_max};

/// The keys whose counter indices are computed at a time.
const BLOCK_LEN: usize = 256;

/// The values `first + (step << shift) + label`, for each `step` below `len / 2` and each label.
#[derive(Clone, Copy)]
pub(super) struct ValueGrid<K> {
    first: K,
    shift: usize,
    len: usize,
}

impl<K: Key> ValueGrid<K> {
    /// The coarsest grid that holds all of `keys`, if it has at most `max_len` values.
    #[inline(always)]
    fn from_keys(keys: &[K], max_len: usize) -> Option<Self> {
        let ((min, max), score_bits) = (find_min_max(keys), !K::from(true));
        let varying_bits = keys
            .iter()
            .fold(K::default(), |bits, &key| bits | (key ^ min));
        let shift =
            ((varying_bits & score_bits).widen().trailing_zeros() as usize).min(K::BITS - 1);
        let last_step = ((max >> shift) - (min >> shift)).widen();
        (last_step < max_len as u64 / 2).then(|| Self {
            first: min & score_bits,
            shift,
            len: 2 * (last_step as usize + 1),
        })
    }

    /// The grid of `keys`, if it has no more values than there are keys and `max_len`. Their
    /// `sample` rejects most runs without a pass over the keys.
    pub fn find<S: Simd>(simd: S, keys: &[K], sample: &[K], max_len: usize) -> Option<Self> {
        let max_len = max_len.min(keys.len());
        vectorized!(simd, {
            Self::from_keys(sample, max_len)?;
            Self::from_keys(keys, max_len)
        })
    }

    /// Counts the keys with each value into `counters`, which must be at least as long as the grid.
    pub fn count_keys<S: Simd>(self, simd: S, keys: &[K], counters: &mut [u32]) {
        vectorized!(simd, {
            let (grid, counters, mut indices) = (self, &mut counters[..self.len], [0; BLOCK_LEN]);
            counters.fill(0);
            for block in keys.chunks(BLOCK_LEN) {
                for (index, &key) in indices.iter_mut().zip(block) {
                    let step = ((key - grid.first) >> grid.shift).widen() as u32;
                    *index = 2 * step + u32::from(key.label());
                }
                let increment = |index: u32| counters[index as usize] += 1;
                for_each_in_stages(block.len(), |row| indices[row], increment, drop);
            }
        });
    }

    /// Writes each value as many times as it was counted, which must fill `destination`.
    pub fn write_keys<S: Simd>(self, simd: S, counters: &[u32], destination: &mut [K]) {
        vectorized!(simd, {
            let (mut rest, lanes) = (destination, K::Native::<S>::LEN);
            for (index, &count) in (0..).zip(&counters[..self.len]) {
                let key =
                    self.first + (K::truncate(index / 2) << self.shift) + K::truncate(index % 2);
                // A store of fixed length spares a branch on the count. Later values overwrite the
                // surplus.
                match rest.get_mut(..2 * lanes) {
                    Some(surplus) if count as usize <= surplus.len() => surplus.fill(key),
                    _ => rest[..count as usize].fill(key),
                }
                rest = &mut rest[count as usize..];
            }
        });
    }
}
