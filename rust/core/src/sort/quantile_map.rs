//! A monotonic, piecewise linear map from keys to bins, fitted to the quantiles of a sample so that
//! the bins fill evenly. It uses integers only, so no rounding can reverse two keys.

use fearless_simd::prelude::*;

use crate::sort_key::{Key, get_bit_width};

/// The leading bits of a key's offset in the sampled range, which decide its bin.
const OFFSET_BITS: usize = 20;
/// The fraction bits of a bin index.
const FRACTION_BITS: usize = 22;
/// The most bins whose indices fit a `u32` beside those.
pub(super) const MAX_BINS: usize = 1 << (31 - FRACTION_BITS);
/// Where the segments meet, in parts of [`WHOLE`]. The density changes fastest in the tails.
const QUANTILES: [usize; 9] = [0, 1, 4, 10, 16, 22, 28, 31, WHOLE];
const WHOLE: usize = 32;

pub(super) struct QuantileMap<K> {
    shift: usize,
    /// The least and the greatest sampled key, shifted. Keys outside go to the end bins.
    range: (K, K),
    /// The offset at which each segment starts, and the change of slope there. Unused ones are 0.
    knots: [(u32, u32); QUANTILES.len() - 1],
    is_linear: bool,
    bin_count: usize,
}

impl<K: Key> QuantileMap<K> {
    /// The map for a sorted `sample`, which it overwrites. `count_bins` gets the number of sampled
    /// keys that the map can tell apart, and returns up to [`MAX_BINS`], or `None` for no map.
    pub fn fit(sample: &mut [K], count_bins: impl FnOnce(usize) -> Option<usize>) -> Option<Self> {
        let (min, max) = (sample[0], sample[sample.len() - 1]);
        // At least the label is shifted out, so that differences have a sign bit.
        let shift = get_bit_width((max - min).widen())
            .saturating_sub(OFFSET_BITS)
            .max(1);
        let (range, mut distinct_len) = ((min >> shift, max >> shift), 0);
        for index in 0..sample.len() {
            let offset = (sample[index] >> shift) - range.0;
            distinct_len += usize::from(index == 0 || offset != sample[distinct_len - 1]);
            sample[distinct_len - 1] = offset;
        }
        let bin_count = count_bins(distinct_len)?;
        assert!((1..=MAX_BINS).contains(&bin_count));
        let get_offset =
            |quantile: usize| sample[(distinct_len - 1) * quantile / WHOLE].widen() as u32;
        let get_width = |low: usize, high: usize| get_offset(high) - get_offset(low);
        // One segment is faster, and has less sampling error, if no quarter is much too dense.
        let is_linear = (0..WHOLE)
            .step_by(WHOLE / 4)
            .all(|low| get_width(low, low + WHOLE / 4) > get_width(0, WHOLE) / 6);
        let quantiles = if is_linear {
            &[0, WHOLE][..]
        } else {
            &QUANTILES
        };
        let (mut knots, mut previous_slope) = ([(0, 0); _], 0);
        for (knot, &[low, high]) in knots.iter_mut().zip(quantiles.array_windows()) {
            let rise = ((bin_count << FRACTION_BITS) / WHOLE * (high - low)) as u32;
            let slope = rise / get_width(low, high).max(1);
            *knot = (get_offset(low), slope.wrapping_sub(previous_slope));
            previous_slope = slope;
        }
        Some(Self {
            shift,
            range,
            knots,
            is_linear,
            bin_count,
        })
    }

    pub fn bin_count(&self) -> usize {
        self.bin_count
    }

    /// Writes the bin of each key to the front of `bins`. No item of `bins` is then past the last.
    #[inline(always)]
    pub fn map_keys<S: Simd, const N: usize>(&self, simd: S, keys: &[K], bins: &mut [u32; N]) {
        self.write_offsets(simd, keys, bins);
        let (knots, last_bin) = (self.knots, self.bin_count as u32 - 1);
        if self.is_linear {
            for bin in bins {
                *bin = (bin.wrapping_mul(knots[0].1) >> FRACTION_BITS).min(last_bin);
            }
            return;
        }
        // The sum of `(max(offset, start) - start) * slope`. Its terms may wrap, but it does not.
        let terms = knots.map(|(start, slope)| start.wrapping_mul(slope));
        let base = terms.into_iter().fold(0, u32::wrapping_sub);
        for bin in bins {
            let mut sum = base;
            for (start, slope) in knots {
                sum = sum.wrapping_add((*bin).max(start).wrapping_mul(slope));
            }
            *bin = (sum >> FRACTION_BITS).min(last_bin);
        }
    }

    /// Writes the offset of each key in the range, or that of the nearest end.
    #[inline(always)]
    fn write_offsets<S: Simd>(&self, simd: S, keys: &[K], offsets: &mut [u32]) {
        let (shift, (first, last), lanes) = (self.shift, self.range, S::u32s::LEN);
        let mut written_len = 0;
        if K::BITS == 64 {
            // AVX2 clamps the two halves of a difference faster than it does a 64-bit lane.
            let (zeros, max_offset) = (S::i32s::splat(simd, 0), (last - first).widen() as u32);
            let chunks = bytemuck::cast_slice::<K, u64>(keys).chunks_exact(lanes);
            for (keys, offsets) in chunks.zip(offsets.chunks_exact_mut(lanes)) {
                let (a, b) = keys.split_at(lanes / 2);
                let a = (S::u64s::from_slice(simd, a) >> shift as u32) - first.widen();
                let b = (S::u64s::from_slice(simd, b) >> shift as u32) - first.widen();
                let high_bits = (a >> 32).narrow(b >> 32).cast_signed();
                let above_mask = high_bits
                    .simd_gt(zeros)
                    .select(!zeros, zeros)
                    .cast_unsigned();
                let below_mask = (high_bits >> 31).cast_unsigned();
                ((a.narrow(b) | above_mask).min(max_offset) & !below_mask).store_slice(offsets);
            }
            written_len = keys.len() / lanes * lanes;
        }
        for (offset, &key) in offsets[written_len..].iter_mut().zip(&keys[written_len..]) {
            *offset = ((key >> shift).max(first).min(last) - first).widen() as u32;
        }
    }
}
