//! Choosing how to partition rows, and dividing the result evenly between threads.

use super::buckets::Bucket;
use super::histogram::Histogram;
use super::scatter::BucketLayout;
use super::signs::SignPartitioner;
use crate::error::Result;
use crate::input::payload::Payload;
use crate::input::rows::Rows;
use crate::runtime::buffer::Buffer;
use crate::runtime::parallel::{self, take_prefix};
use crate::sort::{SPLIT_LENS, Sorter};
use crate::sort_key::Key;
use crate::tuning::Tuning;

/// Scattering to more buckets than this costs more than sorting larger ones.
const MAX_BUCKETS: usize = 1024;
/// Enough rounds of splitting for 64 threads. The limit bounds the cost of poor pivots.
const MAX_SPLIT_ROUNDS: usize = 8;

/// Packed keys and their payloads, by bucket. With payloads, neither the buckets nor the order
/// inside them depend on the number of threads.
pub(crate) struct Partition<K, P> {
    pub keys: Buffer<K>,
    pub payloads: Buffer<P>,
    pub buckets: Vec<Bucket>,
}

impl<K: Key, P: Payload> Partition<K, P> {
    const HAS_PAYLOADS: bool = size_of::<P>() > 0;

    pub fn new(rows: &Rows, tuning: &Tuning) -> Result<Self> {
        // Quicksort's levels take half as long for narrow keys, whereas a scatter's cost is the
        // same.
        let factor = if K::BITS == 32 && !Self::HAS_PAYLOADS {
            3
        } else {
            1
        };
        let mut partition =
            match rows.len() <= factor * tuning.max_direct_rows && !rows.is_grouped() {
                true => Self::from_signs(rows, tuning),
                false => Self::from_histogram(rows, tuning),
            }?;
        for _ in 0..MAX_SPLIT_ROUNDS {
            if Self::HAS_PAYLOADS || !partition.split_large_buckets(tuning)? {
                break;
            }
        }
        Ok(partition)
    }

    /// The threads worth using to sort the buckets. One thread takes the whole of the largest.
    pub fn count_threads(&self, tuning: &Tuning) -> usize {
        let (total, largest) = self.measure_unsorted();
        tuning.count_bucket_threads::<K>(total.min(3 * (total - largest)))
    }

    /// The rows in all the buckets that need sorting, and in the largest of them.
    fn measure_unsorted(&self) -> (usize, usize) {
        let unsorted = self.buckets.iter().filter(|bucket| !bucket.is_tie);
        unsorted.fold((0, 0), |(total, largest), bucket| {
            (total + bucket.len(), largest.max(bucket.len()))
        })
    }

    /// Two passes, into buckets that fit the cache.
    fn from_histogram(rows: &Rows, tuning: &Tuning) -> Result<Self> {
        let histogram = Histogram::<K>::new::<P>(rows, tuning.rows_per_bin, tuning)?;
        let max_len = tuning.rows_per_bucket.max(rows.len() / MAX_BUCKETS);
        let layout = BucketLayout::new(&histogram, max_len)?;
        let len = layout.buckets.iter().map(Bucket::capacity).sum();
        let (mut keys, mut payloads) =
            (Buffer::allocate_reused(len)?, Buffer::allocate_reused(len)?);
        let threads = tuning.count_sort_threads(rows.len());
        keys.prefault_pages(threads)?;
        payloads.prefault_pages(threads)?;
        let rows = histogram.prepare_second_pass(rows);
        layout.scatter(&rows, &histogram, (&mut keys, &mut payloads), tuning)?;
        Ok(Self {
            keys,
            payloads,
            buckets: layout.buckets,
        })
    }

    /// One pass, into a bucket for each sign.
    fn from_signs(rows: &Rows, tuning: &Tuning) -> Result<Self> {
        if !Self::HAS_PAYLOADS {
            parallel::start_workers(tuning.count_bucket_threads::<K>(rows.len()));
        }
        let (cpu, len) = (tuning.cpu, rows.len() + 1);
        let (mut keys, mut payloads) =
            (Buffer::allocate_reused(len)?, Buffer::allocate_reused(len)?);
        let (all_keys, all_payloads) = (&mut keys[..], &mut payloads[..]);
        let (mut partitioner, mut scratch) = (SignPartitioner::new(1, rows.len()), None);
        rows.scan::<K, P>(cpu, 0..rows.len(), |block| {
            partitioner.push_block(cpu, &block, (all_keys, all_payloads), &mut scratch);
            Ok(())
        })?;
        let [front, back] = partitioner.get_ranges();
        if front.end != back.start {
            // Masked rows and those of weight 0 leave a gap.
            all_keys.copy_within(back.clone(), front.end);
            all_payloads.copy_within(back.clone(), front.end);
        }
        let make_bucket = |is_negative: bool, keys: &[K]| {
            let bucket = Bucket {
                starts_group: !is_negative,
                is_negative,
                ..Bucket::default()
            };
            bucket.with_keys(cpu, keys)
        };
        let buckets = vec![
            make_bucket(false, &all_keys[front.clone()]),
            make_bucket(true, &all_keys[front.end..][..back.len()]),
        ];
        Ok(Self {
            keys,
            payloads,
            buckets,
        })
    }

    /// Splits each bucket that is clearly more than one thread's part of the sorting at its median,
    /// which is a step of quicksort that it needed anyway. Returns whether there was any.
    fn split_large_buckets(&mut self, tuning: &Tuning) -> Result<bool> {
        let (total, largest) = self.measure_unsorted();
        let (cpu, threads) = (tuning.cpu, tuning.count_bucket_threads::<K>(total));
        let max_len = (total / threads + total / threads / 6).max(*SPLIT_LENS.start());
        if largest <= max_len || largest > *SPLIT_LENS.end() {
            return Ok(false);
        }
        let mut rest = &mut self.keys[..];
        let tasks = self
            .buckets
            .iter()
            .enumerate()
            .filter_map(|(index, &bucket)| {
                let keys =
                    &mut take_prefix(&mut rest, bucket.capacity())[bucket.starts_group.into()..];
                (!bucket.is_tie && keys.len() > max_len).then_some((index, bucket, keys))
            });
        let splits = parallel::map(threads, tasks, |(index, bucket, keys)| {
            let [low_len, tie_len, _] = Sorter::default().split_at_median(cpu, keys)?;
            let low = bucket.with_keys(cpu, &keys[..low_len]);
            let mut high = Bucket {
                starts_group: false,
                ..bucket
            };
            let mut tie = high.with_keys(cpu, &keys[low_len..][..tie_len]);
            tie.is_tie = true;
            high.counts = bucket.counts - low.counts - tie.counts;
            Ok((index, [low, tie, high]))
        })?;
        self.buckets.try_reserve(2 * splits.len())?;
        for (index, pieces) in splits.into_iter().rev() {
            self.buckets.splice(index..=index, pieces);
        }
        Ok(true)
    }
}
