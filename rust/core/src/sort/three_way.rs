//! The vectorized three-way partition of quicksort.

use std::slice::{from_raw_parts, from_raw_parts_mut};

use fearless_simd::prelude::*;

use super::bitonic::mask_first;
use crate::runtime::cpu::vectorized;
use crate::sort_key::Key;

/// The most keys that [`partition`] takes, since it counts them in lanes of 32 bits.
pub(crate) const MAX_LEN: usize = u32::MAX as usize;

/// Which of a run's two buffers holds its unsorted keys.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Destination,
    Scratch,
}

/// Moves the keys below `pivot` to the front of `destination` and those above it to the front of
/// `scratch`, and returns how many there are of each. Keys that differ from `pivot` at most in the
/// label bit are counted, and written to their sorted position in `destination`.
///
/// # Panics
/// If `destination` is shorter than a vector, or longer than `scratch` or [`MAX_LEN`].
pub(super) fn partition<S: Simd, K: Key>(
    simd: S,
    source: Source,
    destination: &mut [K],
    scratch: &mut [K],
    pivot: K,
) -> (usize, usize) {
    let (len, lanes, one) = (destination.len(), K::Native::<S>::LEN, K::from(true));
    assert!(lanes <= len && len <= scratch.len().min(MAX_LEN));
    let (even, odd) = (pivot & !one, pivot | one);
    vectorized!(simd, {
        let (destination, scratch) = (destination, scratch);
        let (lows, highs) = (destination.as_mut_ptr(), scratch.as_mut_ptr());
        let keys = if source == Source::Scratch {
            highs
        } else {
            lows
        };
        // Hiding the bounds keeps the compiler from restoring the slower unsigned comparisons.
        let [low, high] = std::hint::black_box([even ^ !K::MIDDLE, odd ^ !K::MIDDLE]);
        let low = K::Native::splat(simd, low).cast_signed();
        let high = K::Native::splat(simd, high).cast_signed();
        let (mut low_len, mut high_len) = (0, 0);
        let zeros = K::Native::splat(simd, K::default()).cast_signed();
        let mut odd_lens = zeros;
        macro_rules! load {
            ($start:expr) => {
                // SAFETY: `$start` is at most `len - lanes`, and the slice is dropped at once.
                K::Native::from_slice(simd, unsafe { from_raw_parts(keys.add($start), lanes) })
            };
        }
        macro_rules! store {
            ($vector:expr) => {
                let vector: K::Native<S> = $vector;
                let signed = (vector ^ !K::MIDDLE).cast_signed();
                let (is_low, is_high) = (signed.simd_lt(low), signed.simd_gt(high));
                let low_keys = vector.cast_signed().compress(is_low).cast_unsigned();
                let high_keys = vector.cast_signed().compress(is_high).cast_unsigned();
                // SAFETY: `low_len` and `high_len` count keys of earlier vectors only, so they are
                // at most `len - lanes`. Each slice is dropped at once.
                unsafe {
                    low_keys.store_slice(from_raw_parts_mut(lows.add(low_len), lanes));
                    high_keys.store_slice(from_raw_parts_mut(highs.add(high_len), lanes));
                }
                low_len += is_low.to_bitmask().count_ones() as usize;
                high_len += is_high.to_bitmask().count_ones() as usize;
                odd_lens -= signed.simd_eq(high).select(!zeros, zeros);
            };
        }
        // The first vector holds the remainder, padded with a key that goes to neither side. Its
        // store could overwrite keys of the second, so that is loaded first.
        let remainder = len % lanes;
        let is_present = mask_first::<S, K::Native<S>>(simd, remainder);
        let first = is_present.select(load!(0), K::Native::splat(simd, even));
        let second = load!(remainder);
        store!(first);
        store!(second);
        for index in 1..len / lanes {
            store!(load!(remainder + index * lanes));
        }
        let odd_start = len - high_len - odd_lens.cast_unsigned().reduce_sum().widen() as usize;
        destination[low_len..odd_start].fill(even);
        destination[odd_start..len - high_len].fill(odd);
        (low_len, high_len)
    })
}
