//! The second pass: the histogram's bins are joined into buckets, and the rows scattered to them.

use super::buckets::{Bucket, iter_ranges};
use super::histogram::Histogram;
use crate::error::{Error, Result};
use crate::input::payload::Payload;
use crate::input::rows::Rows;
use crate::runtime::buffer::{Buffer, try_push};
use crate::runtime::cpu::{prefetch, vectorized};
use crate::runtime::parallel;
use crate::sort_key::{Key, find_min_max};
use crate::tuning::{BLOCK_LEN, Tuning};

/// The buckets of a histogram.
pub(super) struct BucketLayout {
    pub buckets: Vec<Bucket>,
    /// Each bucket's first bin, followed by the number of bins.
    first_bins: Vec<usize>,
}

impl BucketLayout {
    /// Joins adjacent bins into buckets of up to `max_len` rows, or of one bin that has more.
    pub fn new<K: Key>(histogram: &Histogram<K>, max_len: usize) -> Result<Self> {
        let (mut buckets, mut first_bins) = (Vec::<Bucket>::new(), Vec::new());
        let (per_sign, bin_count) = (histogram.mapper.bins_per_sign(), histogram.totals.len());
        let group_count = bin_count / histogram.mapper.bin_count();
        buckets.try_reserve(group_count)?;
        first_bins.try_reserve(group_count + 1)?;
        for (half, start) in (0..bin_count).step_by(per_sign).enumerate() {
            let is_negative = half % 2 == 1;
            for (bin, counts) in histogram.iter_counts(start..start + per_sign).enumerate() {
                let bucket = Bucket {
                    starts_group: bin == 0 && !is_negative,
                    is_negative,
                    is_tie: false,
                    counts,
                };
                if bucket.capacity() == 0 {
                    continue;
                }
                match buckets.last_mut().filter(|_| !bucket.starts_group) {
                    Some(last) if last.len() == 0 => {
                        (last.is_negative, last.counts) = (is_negative, counts);
                    }
                    Some(last)
                        if last.is_negative == is_negative
                            && last.len() + bucket.len() <= max_len =>
                    {
                        last.counts = last.counts + counts;
                    }
                    _ => {
                        try_push(&mut buckets, bucket)?;
                        try_push(&mut first_bins, start + bin)?;
                    }
                }
            }
        }
        try_push(&mut first_bins, bin_count)?;
        Ok(Self {
            buckets,
            first_bins,
        })
    }

    /// Writes each row's packed key and its payload to its bucket, in row order.
    ///
    /// # Panics
    /// Unless both buffers have the capacity of the buckets, which were made from `histogram`.
    pub fn scatter<K: Key, P: Payload>(
        &self,
        rows: &Rows,
        histogram: &Histogram<K>,
        (keys, payloads): (&mut [K], &mut [P]),
        tuning: &Tuning,
    ) -> Result<()> {
        // Each part of the rows gets its own write range in each bucket: `[next index, end]`.
        let write_ranges = histogram.parts.iter();
        let write_ranges = write_ranges.map(|_| Buffer::zeroed(self.buckets.len()));
        let mut write_ranges = write_ranges.collect::<Result<Vec<Buffer<[usize; 2]>>>>()?;
        let mut bucket_of_bin = Buffer::<u32>::zeroed(histogram.totals.len())?;
        for (index, (_, range)) in iter_ranges(&self.buckets).enumerate() {
            let (bins, mut end) = (
                self.first_bins[index]..self.first_bins[index + 1],
                range.start,
            );
            bucket_of_bin[bins.clone()].fill(index as u32);
            for (part, write_ranges) in histogram.parts.iter().zip(&mut write_ranges) {
                write_ranges[index] = [end, end + part.count_rows(bins.clone())];
                end = write_ranges[index][1];
            }
            assert!(end == range.end && end <= keys.len().min(payloads.len()));
        }
        let buffers = ScatterBuffers(keys.as_mut_ptr(), payloads.as_mut_ptr());
        let (cpu, threads) = (tuning.cpu, tuning.count_sort_threads(rows.len()));
        let tasks = histogram.parts.iter().zip(write_ranges);
        parallel::map(threads, tasks, |(part, mut write_ranges)| {
            let (mut bins, mut packed) = ([0; BLOCK_LEN], [K::default(); BLOCK_LEN]);
            rows.scan::<K, P>(cpu, part.rows.clone(), |block| {
                let bins = histogram.mapper.map_block(cpu, &block, &mut bins);
                let max_bin = vectorized!(cpu, {
                    block.pack_into(&mut packed);
                    find_min_max(bins).1
                });
                bucket_of_bin
                    .get(max_bin as usize)
                    .ok_or(Error::InputChanged)?;
                let rows = (&packed[..bins.len()], block.payloads);
                // SAFETY: the write ranges lie inside both buffers, as asserted above, and belong
                // to this task alone. The bins were just checked, and `bucket_of_bin` holds only
                // indices of buckets.
                unsafe { buffers.append(rows, bins, &bucket_of_bin, &mut write_ranges) }
                    .ok_or(Error::InputChanged)
            })?;
            let are_full = write_ranges.iter().all(|[next, end]| next == end);
            are_full.then_some(()).ok_or(Error::InputChanged)
        })
        .map(drop)
    }
}

/// The key and payload buffers, shared by threads that write to disjoint ranges of them.
struct ScatterBuffers<K, P>(*mut K, *mut P);

// SAFETY: `append` is the only access, and its callers keep their write ranges disjoint.
unsafe impl<K: Send, P: Send> Sync for ScatterBuffers<K, P> {}

impl<K: Copy, P: Copy> ScatterBuffers<K, P> {
    /// Appends each row to its bucket's write range. `None` if one is full, which only input that
    /// changed since the histogram can cause.
    ///
    /// # Safety
    /// Each write range must lie inside both buffers, and no other thread may use it. Each bin must
    /// index `bucket_of_bin`, whose items must index `write_ranges`.
    #[inline(never)]
    unsafe fn append(
        &self,
        (keys, payloads): (&[K], &[P]),
        bins: &[u32],
        bucket_of_bin: &[u32],
        write_ranges: &mut [[usize; 2]],
    ) -> Option<()> {
        let Self(key_buffer, payload_buffer) = *self;
        // Each step is taken for several rows before the next. Loads then rarely follow a store
        // whose address is still unknown, which would stall them. A volatile read keeps the
        // compiler from moving the first step into the second.
        macro_rules! append_rows {
            ($keys:expr, $payloads:expr, $bins:expr, $len:expr) => {
                let (mut buckets, mut indices) = ([0; $len], [0; $len]);
                // SAFETY: the caller guarantees both look-ups, and each index is checked to be
                // inside its write range.
                unsafe {
                    for row in 0..$len {
                        let bucket = bucket_of_bin.get_unchecked($bins[row] as usize);
                        buckets[row] = std::ptr::read_volatile(bucket);
                    }
                    for row in 0..$len {
                        let [next, end] = write_ranges.get_unchecked_mut(buckets[row] as usize);
                        indices[row] = (*next < *end).then_some(*next)?;
                        *next += 1;
                    }
                    for row in 0..$len {
                        let (key, payload) = (
                            key_buffer.add(indices[row]),
                            payload_buffer.add(indices[row]),
                        );
                        key.write($keys[row]);
                        payload.write($payloads[row]);
                        // The hardware prefetcher cannot follow this many streams. About four
                        // requests for each cache line make it likely that one is made.
                        if (row * size_of::<K>()).is_multiple_of(16) {
                            prefetch(key.wrapping_byte_add(128));
                        }
                        if size_of::<P>() > 0 && (row * size_of::<P>()).is_multiple_of(16) {
                            prefetch(payload.wrapping_byte_add(64));
                        }
                    }
                }
            };
        }
        let (bins, payloads, grouped_len) = (
            &bins[..keys.len()],
            &payloads[..keys.len()],
            keys.len() / 8 * 8,
        );
        for (group, (keys, bins)) in keys
            .as_chunks::<8>()
            .0
            .iter()
            .zip(bins.as_chunks::<8>().0)
            .enumerate()
        {
            append_rows!(keys, payloads[8 * group..][..8], bins, 8);
        }
        for row in grouped_len..keys.len() {
            append_rows!(keys[row..], payloads[row..], bins[row..], 1);
        }
        Some(())
    }
}
