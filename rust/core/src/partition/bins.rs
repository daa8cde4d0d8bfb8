//! A cheap, order-preserving map from keys to a few thousand bins.

use fearless_simd::prelude::*;

use crate::input::column::Column;
use crate::input::reader::Block;
use crate::runtime::cpu::{Cpu, vectorized, with_simd};
use crate::sort_key::{Key, get_bit_width};
use crate::tuning::BLOCK_LEN;

/// More than `2^MAX_BITS` bins would push the histogram out of the cache.
const MAX_BITS: usize = 14;
const SAMPLE_RUNS: usize = 32;
const SAMPLE_LEN: usize = 512;
/// One in this many sampled keys at each end is left to the end bins, so that outliers do not
/// widen the other bins.
const TRIM_DIVISOR: usize = 200;

/// The keys of about `len` scores, in short runs from all over a column. Nothing is validated.
pub(crate) fn sample_keys<K: Key>(scores: &Column, cpu: Cpu, len: usize) -> Vec<K> {
    let run_count = SAMPLE_RUNS.min(len.div_ceil(8)).max(1);
    let run_len = len.div_ceil(run_count).min(scores.len() / run_count);
    let mut sample = vec![K::default(); run_count * run_len];
    for (index, keys) in sample.chunks_mut(run_len.max(1)).enumerate() {
        let start = (scores.len() - run_len) * index / (run_count - 1).max(1);
        scores.read_keys(cpu, start, keys);
    }
    sample
}

/// Equal steps of the scores' magnitude bits, mirrored around zero, so that no bin holds both
/// signs. Magnitudes outside the chosen range fall in its end bins, and 0 has a bin of its own
/// unless there is only one for each sign.
#[derive(Clone, Copy, Default)]
pub(crate) struct BinMapper<K> {
    shift: usize,
    low: K,
    high: K,
}

impl<K: Key> BinMapper<K> {
    /// Up to about `2^bits` bins a sign from `low` to `high`, with a spare bin at each end.
    fn from_magnitudes(low: K, high: K, bits: usize) -> Self {
        let shift = get_bit_width((high - low).widen()).saturating_sub(bits);
        let (one, two) = (K::truncate(1), K::truncate(2));
        Self {
            shift,
            low: (low >> shift).max(two) - two,
            high: (high >> shift) + one,
        }
    }

    /// Up to about `2^bits` bins a sign that cover all of `keys`.
    pub fn from_keys(keys: &[K], bits: usize) -> Self {
        let magnitudes = keys.iter().map(|key| key.magnitude());
        let magnitudes = magnitudes.filter(|&magnitude| is_binnable(magnitude));
        let (low, high) = (magnitudes.clone().min(), magnitudes.max());
        Self::from_magnitudes(low.unwrap_or_default(), high.unwrap_or_default(), bits)
    }

    /// About `bin_count` bins a sign, fitted to a sample of `scores`. The default has one a sign.
    pub fn from_sample(scores: &Column, bin_count: usize, cpu: Cpu) -> Self {
        let bits = get_bit_width(bin_count as u64).min(MAX_BITS);
        if bits < 2 {
            return Self::default();
        }
        let mut sample = sample_keys::<K>(scores, cpu, SAMPLE_LEN.min(scores.len() / 64).max(8));
        sample.retain_mut(|key| {
            *key = key.magnitude();
            is_binnable(*key)
        });
        if sample.is_empty() {
            return Self::default();
        }
        let (trimmed, last) = (sample.len() / TRIM_DIVISOR, sample.len() - 1);
        let low = *sample.select_nth_unstable(trimmed).1;
        let high = *sample.select_nth_unstable(last - trimmed).1;
        Self::from_magnitudes(low, high, bits)
    }

    /// The number of bins for each sign; those of negative scores come second.
    #[inline(always)]
    pub fn bins_per_sign(self) -> usize {
        (self.high - self.low).widen() as usize + 1
    }

    /// The number of bins.
    #[inline(always)]
    pub fn bin_count(self) -> usize {
        2 * self.bins_per_sign()
    }

    /// The bin that holds the score 0 and no other, if there is one.
    pub fn get_zero_bin(self) -> Option<usize> {
        (self.bins_per_sign() > 1).then(|| self.bins_per_sign() - 1)
    }

    /// The bin of a key. It never falls as the key rises.
    #[inline(always)]
    pub fn get_bin(self, key: K) -> u32 {
        // The magnitude of the score, less one if that is negative. Each of its bits depends only
        // on the same bit of the key and on the sign.
        let magnitude = key
            ^ if key.is_negative() {
                !K::MIDDLE
            } else {
                K::MIDDLE
            };
        let least = self.low + K::from(true);
        let step = (magnitude >> self.shift).max(least).min(self.high) - self.low;
        let step = if key == K::MIDDLE {
            0
        } else {
            step.widen() as u32
        };
        (self.bins_per_sign() as u32).wrapping_add(if key.is_negative() { step } else { !step })
    }

    /// [`Self::get_bin`] for whole vectors of 32-bit lanes, and returns how many keys that covers.
    /// It covers none of 64 bits if their low halves matter, or are not first in memory.
    #[inline(always)]
    fn map_high_bits<S: Simd>(self, simd: S, keys: &[K], out: &mut [u32]) -> usize {
        let (lanes, words_per_key) = (S::u32s::LEN, K::BITS / 32);
        let (Some(shift), true) = (
            self.shift.checked_sub(K::BITS - 32),
            cfg!(target_endian = "little"),
        ) else {
            return 0;
        };
        let splat = |value: u32| S::u32s::splat(simd, value);
        let (low, high) = (self.low.widen() as u32, self.high.widen() as u32);
        let chunks = bytemuck::cast_slice(keys).chunks_exact(words_per_key * lanes);
        for (words, out) in chunks.zip(out.chunks_exact_mut(lanes)) {
            let first = S::u32s::from_slice(simd, &words[..lanes]);
            let (low_bits, high_bits) = match words_per_key {
                1 => (first, first),
                _ => first.deinterleave(S::u32s::from_slice(simd, &words[lanes..])),
            };
            let is_zero =
                high_bits.simd_eq(u32::MIDDLE) & low_bits.simd_eq(K::MIDDLE.widen() as u32);
            let sign_mask = (high_bits.cast_signed() >> 31).cast_unsigned();
            let magnitude = high_bits ^ sign_mask ^ u32::MIDDLE;
            let step = (magnitude >> shift as u32).max(low + 1).min(high) - low;
            let step = is_zero.select(splat(0), step);
            ((step ^ !sign_mask) + self.bins_per_sign() as u32).store_slice(out);
        }
        keys.len() / lanes * lanes
    }

    /// The bin of each row of a block. Each group has its own bins, after those of the one before.
    pub fn map_block<'o, P>(
        self,
        cpu: Cpu,
        block: &Block<K, P>,
        out: &'o mut [u32; BLOCK_LEN],
    ) -> &'o mut [u32] {
        let out = &mut out[..block.keys.len()];
        with_simd!(cpu, |simd| vectorized!(simd, {
            let mapper = { self };
            let mapped = mapper.map_high_bits(simd, block.keys, out);
            for (bin, &key) in out[mapped..].iter_mut().zip(&block.keys[mapped..]) {
                *bin = mapper.get_bin(key);
            }
            for (bin, group) in out.iter_mut().zip(block.groups) {
                *bin = bin.wrapping_add(group.wrapping_mul(mapper.bin_count() as u32));
            }
        }));
        out
    }
}

/// Whether a magnitude is neither zero, which has its own bin, nor that of an invalid score.
fn is_binnable<K: Key>(magnitude: K) -> bool {
    K::default() < magnitude && magnitude < K::INFINITE
}
