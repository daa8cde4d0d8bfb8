//! Three-way quicksort. A run that fits a network is sorted by it, a run of few possible values by
//! counting, and a run that fits the cache by a distribution sort. A tie costs nothing more
//! once it has been a pivot.

use fearless_simd::prelude::*;

use super::counting::ValueGrid;
use super::three_way::{MAX_LEN, Source, partition};
use super::{bitonic, distribution};
use crate::sort_key::{Key, get_bit_width};

/// The keys sampled to choose between those: about one for each network, within these limits.
const MIN_SAMPLE_LEN: usize = 64;
const MAX_SAMPLE_LEN: usize = 256;

/// The length of the scratch space that sorting `len` keys takes.
pub(super) fn get_scratch_len<S: Simd, K: Key>(_: S, len: usize) -> usize {
    match len <= bitonic::get_capacity::<S, K>() {
        true => 0,
        false => len + distribution::get_bins_len::<S, K>(len),
    }
}

/// Sorts `keys`, with `scratch` as long as [`get_scratch_len`] says.
pub(super) fn sort<S: Simd, K: Key>(simd: S, keys: &mut [K], scratch: &mut [K]) {
    let (scratch, bins) = scratch.split_at_mut(keys.len().min(scratch.len()));
    let max_depth = get_max_depth(keys.len());
    sort_run(simd, Source::Destination, (keys, scratch), bins, max_depth);
}

fn get_max_depth(len: usize) -> usize {
    2 * get_bit_width(len as u64)
}

/// Sorts as many keys as `destination` holds into it. `bins` is the scratch space of the counting
/// and distribution sorts, which are not used if it is empty.
pub(super) fn sort_run<S: Simd, K: Key>(
    simd: S,
    source: Source,
    (destination, scratch): (&mut [K], &mut [K]),
    bins: &mut [K],
    max_depth: usize,
) {
    let (len, is_in_scratch) = (destination.len(), source == Source::Scratch);
    if len <= bitonic::get_capacity::<S, K>() {
        return bitonic::sort(simd, is_in_scratch.then_some(scratch), destination);
    }
    if max_depth == 0 || len > MAX_LEN {
        // The depth limit keeps the time at O(n log n) whatever the pivots.
        if is_in_scratch {
            destination.copy_from_slice(&scratch[..len]);
        }
        return destination.sort_unstable();
    }
    let keys = if is_in_scratch {
        &scratch[..len]
    } else {
        &*destination
    };
    let pivot = if distribution::accepts_len::<S, K>(len, bins) {
        let sample = &mut [K::default(); MAX_SAMPLE_LEN];
        let sample_len = (len / bitonic::get_capacity::<S, K>()).next_power_of_two();
        let sample = &mut sample[..sample_len.clamp(MIN_SAMPLE_LEN, MAX_SAMPLE_LEN)];
        sample_evenly(keys, sample);
        sort_run(
            simd,
            Source::Destination,
            (sample, bins),
            &mut [],
            max_depth,
        );
        let (median, counters) = (sample[sample.len() / 2], bytemuck::cast_slice_mut(bins));
        // A large tie would make its counter wait, whereas a partition removes it at once.
        if !median.is_tied_with(sample[sample.len() * 5 / 8])
            && let Some(grid) = ValueGrid::find(simd, keys, sample, counters.len())
        {
            grid.count_keys(simd, keys, counters);
            return grid.write_keys(simd, counters, destination);
        }
        if let Some(map) = distribution::fit_map::<S, K>(sample, len) {
            // Halving the limit also bounds the stack, of which this takes more than a partition.
            let sort_bin = |source, buffers: (&mut [K], &mut [K]), bins: &mut [K]| {
                sort_run(simd, source, buffers, bins, max_depth / 2);
            };
            return distribution::sort(simd, source, (destination, scratch), bins, &map, sort_bin);
        }
        median
    } else {
        // Tukey's ninther. Sorting a sample would take longer than a short partition does.
        let get_median = |a: K, b: K, c: K| a.min(b).max(a.max(b).min(c));
        let get_key = |ninth: usize| keys[ninth * (len / 9)];
        let get_inner = |i: usize| get_median(get_key(i), get_key(i + 3), get_key(i + 6));
        get_median(get_inner(0), get_inner(1), get_inner(2))
    };
    let (low_len, high_len) = partition(simd, source, destination, scratch, pivot);
    let highs = (&mut destination[len - high_len..], &mut *scratch);
    sort_run(simd, Source::Scratch, highs, bins, max_depth - 1);
    let lows = (&mut destination[..low_len], scratch);
    sort_run(simd, Source::Destination, lows, bins, max_depth - 1);
}

/// Fills `sample` with evenly spaced keys.
#[inline(always)]
pub(super) fn sample_evenly<K: Key>(keys: &[K], sample: &mut [K]) {
    let stride = keys.len() / sample.len();
    for (index, key) in sample.iter_mut().enumerate() {
        *key = keys[stride * index + stride / 2];
    }
}
