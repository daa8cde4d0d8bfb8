//! A sorting network for up to 16 vectors.
//!
//! With `R` registers, key `i` of the result is in lane `i / R` of register `i % R`. Batcher's
//! odd-even network sorts each lane across the registers, bitonic merges join the lanes, and a
//! transposition restores memory order. Most steps compare whole registers and need no shuffle.

use fearless_simd::prelude::*;

use crate::runtime::cpu::vectorized;
use crate::sort_key::Key;

/// The most lanes that a vector of keys has.
const MAX_LANES: usize = 16;
const MAX_REGISTERS: usize = 16;

/// The most keys that one network sorts.
pub(super) const fn get_capacity<S: Simd, K: Key>() -> usize {
    MAX_REGISTERS * K::Native::<S>::LEN
}

/// Repeats `$body` with the constant `$index` from 0 to below `$count`, which is at most 16. The
/// compiler keeps an array of vectors in registers only if every loop over it is fully unrolled.
macro_rules! unroll {
    ($index:ident < $count:expr, $body:expr) => {
        unroll!(@ $index, $count, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    (@ $index:ident, $count:expr, $body:expr, $($value:literal)*) => {{
        $(if const { $value < $count } {
            let $index: usize = $value;
            $body;
        })*
    }};
}

/// The mask of the first `count` lanes.
#[inline(always)]
pub(super) fn mask_first<S: Simd, V: SimdBase<S>>(simd: S, count: usize) -> V::Mask {
    V::Mask::from_bitmask(simd, (1 << count) - 1)
}

/// Sorts the front of `source` into `destination`, or `destination` in place if there is no source.
///
/// # Panics
/// If `destination` is longer than [`get_capacity`], or than `source`.
#[inline(always)]
pub(super) fn sort<S: Simd, K: Key>(simd: S, source: Option<&[K]>, destination: &mut [K]) {
    let (len, lanes) = (destination.len(), K::Native::<S>::LEN);
    match len.div_ceil(lanes) {
        ..=1 => {
            let mut padded = [!K::default(); 2 * MAX_LANES];
            padded[..len].copy_from_slice(&source.unwrap_or(destination)[..len]);
            sort_in_registers::<S, K, 2>(simd, None, &mut padded[..2 * lanes]);
            destination.copy_from_slice(&padded[..len]);
        }
        2 => sort_in_registers::<S, K, 2>(simd, source, destination),
        3..=4 => sort_in_registers::<S, K, 4>(simd, source, destination),
        5..=8 => sort_in_registers::<S, K, 8>(simd, source, destination),
        _ => sort_in_registers::<S, K, MAX_REGISTERS>(simd, source, destination),
    }
}

/// [`sort`] for more than `R / 2` and at most `R` vectors of keys.
#[inline(never)]
fn sort_in_registers<S: Simd, K: Key, const R: usize>(
    simd: S,
    source: Option<&[K]>,
    destination: &mut [K],
) {
    vectorized!(simd, {
        let destination = { destination };
        let (len, lanes) = (destination.len(), K::Native::<S>::LEN);
        assert!(R / 2 * lanes < len && len <= R * lanes);
        let source = &source.unwrap_or(destination)[..len];
        // Lanes are compared as signed integers, since AVX2 has no unsigned 64-bit comparison.
        let sign_bit = !K::MIDDLE;
        // The first register is padded with the least key and unused ones with the greatest, so
        // that every load and store is a whole vector inside the slice.
        let (used_registers, padding) = (len.div_ceil(lanes), len.wrapping_neg() % lanes);
        let get_start = |r: usize| (r * lanes).saturating_sub(padding).min(len - lanes);
        let zeros = K::Native::splat(simd, K::default());
        let mut registers = [zeros.cast_signed(); R];
        unroll!(r < R, {
            let mut keys = K::Native::from_slice(simd, &source[get_start(r)..][..lanes]);
            if r == 0 {
                keys = mask_first::<S, K::Native<S>>(simd, lanes - padding).select(keys, zeros);
            } else if r >= R / 2 {
                keys |= K::truncate(u64::from(r >= used_registers).wrapping_neg());
            }
            registers[r] = (keys ^ sign_bit).cast_signed();
        });
        sort_vectors(simd, &mut registers);
        // Register 0 is stored first and the others in descending order, so that keys overwrite
        // the padding wherever two stores overlap.
        unroll!(step < R, {
            let r = (R - step) % R;
            let mut keys = registers[r].cast_unsigned() ^ sign_bit;
            if r == 0 {
                keys = keys.compress(!mask_first::<S, K::Native<S>>(simd, padding));
            }
            keys.store_slice(&mut destination[get_start(r)..][..lanes]);
        });
    });
}

#[inline(always)]
fn sort_vectors<S: Simd, V: SimdInt<S>, const R: usize>(simd: S, registers: &mut [V; R]) {
    sort_lanes(registers);
    merge_lanes::<S, V, R, 1>(simd, registers);
    merge_lanes::<S, V, R, 2>(simd, registers);
    merge_lanes::<S, V, R, 4>(simd, registers);
    merge_lanes::<S, V, R, 8>(simd, registers);
    transpose(simd, registers);
}

#[inline(always)]
fn compare_exchange<S: Simd, V: SimdInt<S>>(registers: &mut [V], low: usize, high: usize) {
    let (a, b) = (registers[low], registers[high]);
    (registers[low], registers[high]) = (a.min(b), a.max(b));
}

/// Batcher's odd-even merge sort of each lane across the registers.
#[inline(always)]
fn sort_lanes<S: Simd, V: SimdInt<S>, const R: usize>(registers: &mut [V; R]) {
    macro_rules! steps {
        ($(($run_len:literal, $distance:literal))*) => {$(if const { $run_len < R } {
            unroll!(r < R, {
                let is_lower = (r & $distance == 0) == ($distance == $run_len);
                if is_lower && r % (2 * $run_len) + $distance < 2 * $run_len {
                    compare_exchange(registers, r, r + $distance);
                }
            });
        })*};
    }
    steps!((1, 1)(2, 2)(2, 1)(4, 4)(4, 2)(4, 1)(8, 8)(8, 4)(8, 2)(8, 1));
}

/// Merges pairs of sorted runs that each fill `WIDTH` lanes of every register.
#[inline(always)]
fn merge_lanes<S: Simd, V: SimdInt<S>, const R: usize, const WIDTH: usize>(
    simd: S,
    registers: &mut [V; R],
) {
    if const { WIDTH < V::LEN } {
        unroll!(r < R / 2, {
            // The first step compares each key with its mirror image in the other run. It leaves
            // the second run reversed, which keeps it bitonic.
            let (a, b) = (registers[r], registers[R - 1 - r]);
            let (first, _) = swap_lanes::<S, V, WIDTH>(simd, a, b);
            let second = mirror_lanes::<S, V, WIDTH>(simd, b, a);
            let (mut low, mut high) = (first.min(second), first.max(second));
            macro_rules! steps {
                ($($bit:literal)*) => {$(if const { $bit < WIDTH } {
                    let (x, y) = swap_lanes::<S, V, $bit>(simd, low, high);
                    (low, high) = swap_lanes::<S, V, $bit>(simd, x.min(y), x.max(y));
                })*};
            }
            steps!(4 2 1);
            (registers[r], registers[R - 1 - r]) = swap_lanes::<S, V, WIDTH>(simd, low, high);
        });
        macro_rules! steps {
            ($($distance:literal)*) => {$(if const { $distance < R } {
                unroll!(r < R, if r & $distance == 0 {
                    compare_exchange(registers, r, r + $distance);
                });
            })*};
        }
        steps!(8 4 2 1);
    }
}

/// Moves key `i` from lane `i / R` of register `i % R` to its position in memory order.
#[inline(always)]
fn transpose<S: Simd, V: SimdInt<S>, const R: usize>(simd: S, registers: &mut [V; R]) {
    if const { R >= V::LEN } {
        // Square blocks take half as many shuffles on AVX2 as interleaving does.
        macro_rules! steps {
            ($($bit:literal)*) => {$(if const { $bit < V::LEN } {
                unroll!(r < R, if r & $bit == 0 {
                    let (a, b) = (registers[r], registers[r + $bit]);
                    (registers[r], registers[r + $bit]) = swap_lanes::<S, V, $bit>(simd, a, b);
                });
            })*};
        }
        steps!(1 2 4 8);
        let inputs = *registers;
        unroll!(
            r < R,
            registers[r % V::LEN * (R / V::LEN) + r / V::LEN] = inputs[r]
        );
    } else {
        unroll!(_round < R.ilog2(), {
            let inputs = *registers;
            unroll!(r < R / 2, {
                (registers[2 * r], registers[2 * r + 1]) = inputs[r].interleave(inputs[r + R / 2]);
            });
        });
    }
}

/// Exchanges the lanes of `a` whose index has `BIT` set with the lanes of `b` that have it clear.
#[inline(always)]
fn swap_lanes<S: Simd, V: SimdInt<S>, const BIT: usize>(simd: S, a: V, b: V) -> (V, V) {
    (
        shuffle(simd, a, b, &const { make_indices::<S, V>(0, BIT, 0) }),
        shuffle(simd, a, b, &const { make_indices::<S, V>(BIT, BIT, 0) }),
    )
}

/// The first lanes that [`swap_lanes`] returns for `BIT`, after reversing each block of `2 * BIT`
/// lanes of both vectors.
#[inline(always)]
fn mirror_lanes<S: Simd, V: SimdInt<S>, const BIT: usize>(simd: S, a: V, b: V) -> V {
    shuffle(
        simd,
        a,
        b,
        &const { make_indices::<S, V>(BIT, BIT, BIT - 1) },
    )
}

/// The byte indices of a shuffle of two vectors. A lane whose index has `bit` clear comes from the
/// first vector, and any other from the second. Its source is its own index with that bit replaced
/// by `source_bit`, and with the bits of `flipped_bits` inverted.
const fn make_indices<S: Simd, V: SimdInt<S>>(
    source_bit: usize,
    bit: usize,
    flipped_bits: usize,
) -> [u8; 64] {
    let (size, mut indices, mut byte) = (size_of::<V::Element>(), [0; 64], 0);
    while byte < indices.len() {
        let lane = byte / size;
        let vector_start = if lane & bit == 0 { 0 } else { V::LEN };
        let source = vector_start + (((lane & !bit) + source_bit) ^ flipped_bits);
        indices[byte] = (source * size + byte % size) as u8;
        byte += 1;
    }
    indices
}

/// The indices are constants, from which the compiler picks the CPU's cheapest shuffle.
#[inline(always)]
fn shuffle<S: Simd, V: SimdInt<S>>(simd: S, a: V, b: V, byte_indices: &[u8; 64]) -> V {
    a.concat_swizzle_dyn(
        b,
        V::ByteVector::from_slice(simd, &byte_indices[..V::ByteVector::LEN]),
    )
}
