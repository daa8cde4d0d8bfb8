//! A distribution sort: one pass scatters the keys to bins of fixed capacity, and each bin is then
//! sorted, usually by a single network. A bin that overflows spills its keys and starts again.

use fearless_simd::prelude::*;

use super::bitonic;
use super::quantile_map::{MAX_BINS, QuantileMap};
use super::three_way::Source;
use crate::runtime::cpu::{prefetch, vectorized};
use crate::sort_key::Key;

/// The keys whose bin indices are computed at a time.
const BLOCK_LEN: usize = 256;
/// The keys appended between two tests for overflow. A cache line holds at least this many.
const GROUP_LEN: usize = 8;
/// A bin's cursor has its next index in these low bits, and its length above them.
const INDEX_BITS: usize = 20;

/// With fewer bins than this, partitioning is faster; the more so, the more lanes a vector has.
const fn get_min_bins<S: Simd, K: Key>() -> usize {
    4 * K::Native::<S>::LEN
}

/// The bin count at which most bins come out a little short of a full network.
fn count_bins<S: Simd, K: Key>(len: usize) -> usize {
    len.div_ceil(bitonic::get_capacity::<S, K>() * 13 / 16)
}

/// A power of two.
const fn get_bin_capacity<S: Simd, K: Key>() -> usize {
    2 * bitonic::get_capacity::<S, K>()
}

/// An odd number of cache lines, so that the bins do not compete for the same cache sets. The last
/// line takes the overflow of one group of keys.
const fn get_bin_stride<S: Simd, K: Key>() -> usize {
    get_bin_capacity::<S, K>() + 64 / size_of::<K>()
}

/// The length of `bins` that sorting `len` keys can use.
pub(super) fn get_bins_len<S: Simd, K: Key>(len: usize) -> usize {
    match count_bins::<S, K>(len) {
        count if count < get_min_bins::<S, K>() => 0,
        count => count.min(MAX_BINS) * get_bin_stride::<S, K>(),
    }
}

/// Whether `len` keys are enough to justify a distribution sort, and fit in `bins`.
pub(super) fn accepts_len<S: Simd, K: Key>(len: usize, bins: &[K]) -> bool {
    (get_min_bins::<S, K>()..=bins.len() / get_bin_stride::<S, K>())
        .contains(&count_bins::<S, K>(len))
}

/// The map for `len` keys with this sorted `sample`, which it overwrites. `None` if so many of them
/// are tied or tightly clustered that partitioning is faster, which takes fewer with wider vectors.
pub(super) fn fit_map<S: Simd, K: Key>(sample: &mut [K], len: usize) -> Option<QuantileMap<K>> {
    let sample_len = sample.len();
    let max_repeats = sample_len / if K::Native::<S>::LEN > 4 { 10 } else { 2 };
    QuantileMap::fit(sample, |distinct_len| {
        // A frequent score overflows its bin in any case, so its repeats get no bins.
        (sample_len - distinct_len <= max_repeats)
            .then(|| count_bins::<S, K>(len * distinct_len / sample_len))
    })
}

/// Sorts a run of keys whose length [`accepts_len`]. `sort_run` sorts a run that is in one of two
/// buffers into the first, and may use the bins that it is given.
pub(super) fn sort<S: Simd, K: Key>(
    simd: S,
    source: Source,
    (destination, scratch): (&mut [K], &mut [K]),
    bins: &mut [K],
    map: &QuantileMap<K>,
    sort_run: impl Fn(Source, (&mut [K], &mut [K]), &mut [K]),
) {
    let (len, capacity) = (destination.len(), get_bin_capacity::<S, K>());
    let (keys, spilled_keys) = match source {
        Source::Scratch => (&scratch[..len], &mut *destination),
        Source::Destination => (&*destination, &mut *scratch),
    };
    // Each spill's bin, and its index in `spilled_keys`.
    let (cursors, mut spills) = (&mut [0; MAX_BINS][..map.bin_count()], Vec::new());
    scatter_to_bins(simd, keys, map, bins, cursors, &mut |bin, keys| {
        let start = spills.len() * capacity;
        spilled_keys[start..][..capacity].copy_from_slice(keys);
        spills.push((bin, start));
    });
    if source == Source::Scratch {
        let spilled_len = spills.len() * capacity;
        scratch[..spilled_len].copy_from_slice(&destination[..spilled_len]);
    }
    spills.sort_unstable();
    // A bin that spilled is reassembled in its position, and sorted once `bins` is free.
    let (mut spills, mut unsorted, mut end) = (spills.into_iter().peekable(), Vec::new(), 0);
    let all_bins = bins.chunks_mut(get_bin_stride::<S, K>());
    for (index, (cursor, bin)) in cursors.iter().zip(all_bins).enumerate() {
        let (start, bin_len) = (end, (cursor >> INDEX_BITS) as usize);
        end += bin_len;
        while let Some((_, spill_start)) = spills.next_if(|&(bin, _)| bin == index) {
            destination[end..][..capacity].copy_from_slice(&scratch[spill_start..][..capacity]);
            end += capacity;
        }
        let output = &mut destination[start..][..bin_len];
        if end == start + bin_len {
            sort_run(Source::Scratch, (output, bin), &mut []);
        } else {
            output.copy_from_slice(&bin[..bin_len]);
            unsorted.push(start..end);
        }
    }
    for range in unsorted {
        sort_run(
            Source::Destination,
            (&mut destination[range], scratch),
            bins,
        );
    }
}

/// Appends each key to its bin, and leaves each bin's cursor in `cursors`. Whenever a bin exceeds
/// its capacity, `spill` gets its index and that many of its keys.
#[inline(always)]
fn scatter_to_bins<S: Simd, K: Key>(
    simd: S,
    keys: &[K],
    map: &QuantileMap<K>,
    bins: &mut [K],
    cursors: &mut [u32],
    spill: &mut dyn FnMut(usize, &[K]),
) {
    let bins_len = cursors.len() * get_bin_stride::<S, K>();
    assert!(cursors.len() == map.bin_count() && bins_len <= bins.len().min(1 << INDEX_BITS));
    for (bin, cursor) in cursors.iter_mut().enumerate() {
        *cursor = (bin * get_bin_stride::<S, K>()) as u32;
    }
    vectorized!(simd, {
        let (bins, cursors, mut indices) = (bins, cursors, [0; BLOCK_LEN]);
        // Every cursor of a group is loaded before any key is stored. Loads then rarely follow a
        // store whose address is still unknown, which would stall them.
        macro_rules! append_keys {
            ($keys:expr, $indices:expr, $len:expr) => {
                let (keys, indices): (&[K; $len], [u32; $len]) = ($keys, $indices);
                let (mut positions, mut all_bits) = ([0; $len], 0);
                // SAFETY: `map_keys` gives no index past the last cursor. Before each group no bin
                // exceeds its capacity, so a group's keys stay within its stride, inside `bins`.
                unsafe {
                    for row in 0..$len {
                        let cursor = cursors.get_unchecked_mut(indices[row] as usize);
                        positions[row] = *cursor;
                        *cursor += (1 << INDEX_BITS) + 1;
                    }
                    for row in 0..$len {
                        *bins.get_unchecked_mut(get_index(positions[row])) = keys[row];
                        all_bits |= positions[row];
                    }
                }
                if is_full::<S, K>(all_bits) {
                    spill_full_bins::<S, K, $len>(positions, bins, cursors, spill);
                }
            };
        }
        for block in keys.chunks(BLOCK_LEN) {
            map.map_keys(simd, block, &mut indices);
            for line in (0..BLOCK_LEN).step_by(64 / size_of::<K>()) {
                prefetch(block.as_ptr().wrapping_add(BLOCK_LEN + line));
            }
            let (groups, remainder) = block.as_chunks::<GROUP_LEN>();
            for (keys, &indices) in groups.iter().zip(indices.as_chunks::<GROUP_LEN>().0) {
                append_keys!(keys, indices, GROUP_LEN);
            }
            for (&key, &bin) in remainder.iter().zip(&indices[GROUP_LEN * groups.len()..]) {
                append_keys!(&[key], [bin], 1);
            }
        }
    });
}

/// Spills each bin that is full, among those that were written at these cursor `positions`.
#[cold]
#[inline(always)]
fn spill_full_bins<S: Simd, K: Key, const N: usize>(
    positions: [u32; N],
    bins: &mut [K],
    cursors: &mut [u32],
    spill: &mut dyn FnMut(usize, &[K]),
) {
    let (capacity, stride) = (get_bin_capacity::<S, K>(), get_bin_stride::<S, K>());
    for bin in positions.map(|position| get_index(position) / stride) {
        if is_full::<S, K>(cursors[bin]) {
            cursors[bin] -= capacity as u32 * ((1 << INDEX_BITS) + 1);
            let keys = &mut bins[bin * stride..][..stride];
            spill(bin, &keys[..capacity]);
            keys.copy_within(capacity.., 0);
        }
    }
}

#[inline(always)]
fn get_index(cursor: u32) -> usize {
    cursor as usize % (1 << INDEX_BITS)
}

/// Whether a cursor's length has reached the capacity. It never reaches twice that.
#[inline(always)]
fn is_full<S: Simd, K: Key>(cursor: u32) -> bool {
    (cursor >> INDEX_BITS) as usize & get_bin_capacity::<S, K>() != 0
}
