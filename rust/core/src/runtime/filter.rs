//! Selecting the items of a slice by a parallel slice of flags.

use bytemuck::{Pod, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x64};

use super::cpu::{Cpu, vectorized, with_simd};

/// The flags that are tested at a time, which is the most lanes of any vector used for items.
const CHUNK_LEN: usize = 16;

/// Moves the items whose flag is not 0 to the front, in order, and returns their number. Items of
/// size 0 give 0.
///
/// # Panics
/// If there are fewer flags than items, or the items are not integers or floats of 1, 4 or 8 bytes.
pub(crate) fn retain_flagged<T: Pod>(cpu: Cpu, flags: &[u8], items: &mut [T]) -> usize {
    dispatch::<T, false>(cpu, flags, items, &mut [])
}

/// [`retain_flagged`], which also moves the other items to the front of `rejected`, in order.
///
/// # Panics
/// As [`retain_flagged`], and if `rejected` is shorter than `items`.
pub(crate) fn partition_flagged<T: Pod>(
    cpu: Cpu,
    flags: &[u8],
    items: &mut [T],
    rejected: &mut [T],
) -> usize {
    dispatch::<T, true>(cpu, flags, items, rejected)
}

#[inline(always)]
fn dispatch<T: Pod, const KEEPS_REJECTED: bool>(
    cpu: Cpu,
    flags: &[u8],
    items: &mut [T],
    rejected: &mut [T],
) -> usize {
    #[inline(always)]
    fn by_size<S: Simd, T: Pod, const KEEPS_REJECTED: bool>(
        simd: S,
        flags: &[u8],
        items: &mut [T],
        rejected: &mut [T],
    ) -> usize {
        macro_rules! compress_as {
            ($vector:ty) => {{
                let (items, rejected) = (cast_slice_mut(items), cast_slice_mut(rejected));
                compress::<S, $vector, KEEPS_REJECTED>(simd, flags, items, rejected)
            }};
        }
        match size_of::<T>() {
            0 => 0,
            1 => compress_as!(u8x16<S>),
            4 => compress_as!(S::u32s),
            8 => compress_as!(S::u64s),
            size => unreachable!("no vector has lanes of {size} bytes"),
        }
    }
    with_simd!(cpu, |simd| by_size::<_, T, KEEPS_REJECTED>(
        simd, flags, items, rejected
    ))
}

fn compress<S: Simd, V: SimdBase<S>, const KEEPS_REJECTED: bool>(
    simd: S,
    flags: &[u8],
    items: &mut [V::Element],
    rejected: &mut [V::Element],
) -> usize {
    vectorized!(simd, {
        let (items, rejected, mut len) = (items, rejected, 0);
        let (chunks, remainder) = flags[..items.len()].as_chunks::<CHUNK_LEN>();
        for (start, chunk) in (0..).step_by(CHUNK_LEN).zip(chunks) {
            let bits = u8x16::from_slice(simd, chunk).simd_ne(0).to_bitmask();
            for lane in (0..CHUNK_LEN).step_by(V::LEN) {
                let (index, mask) = (start + lane, V::Mask::from_bitmask(simd, bits >> lane));
                let vector = V::from_slice(simd, &items[index..][..V::LEN]);
                vector
                    .compress(mask)
                    .store_slice(&mut items[len..][..V::LEN]);
                if KEEPS_REJECTED {
                    vector
                        .compress(!mask)
                        .store_slice(&mut rejected[index - len..][..V::LEN]);
                }
                len += mask.to_bitmask().count_ones() as usize;
            }
        }
        for (index, &flag) in (chunks.len() * CHUNK_LEN..).zip(remainder) {
            items[len] = items[index];
            if KEEPS_REJECTED {
                rejected[index - len] = items[index];
            }
            len += usize::from(flag != 0);
        }
        len
    })
}

/// The indices of the flags that are not 0, written to `indices`. `N` is a multiple of 64. For few
/// such flags, gathering by index is faster than [`retain_flagged`].
pub(crate) fn find_flagged<'a, const N: usize>(
    cpu: Cpu,
    flags: &[u8; N],
    indices: &'a mut [u16; N],
) -> &'a [u16] {
    let count = with_simd!(cpu, |simd| vectorized!(simd, {
        let mut count = 0;
        for (start, chunk) in (0..).step_by(64).zip(flags.as_chunks::<64>().0) {
            let mut bits = u8x64::from_slice(simd, chunk).simd_ne(0).to_bitmask();
            // Four at a time, surplus ignored: a branch for each would often be mispredicted.
            while bits != 0 {
                for _ in 0..4 {
                    indices[count.min(N - 1)] = start + bits.trailing_zeros() as u16;
                    count += usize::from(bits != 0);
                    bits &= bits.wrapping_sub(1);
                }
            }
        }
        count
    }));
    &indices[..count]
}
