//! The layout of partitioned rows: buckets, and the batches of them that make one task.

use std::ops::Range;

use crate::count::ClassCounts;
use crate::runtime::cpu::{Cpu, vectorized};
use crate::sort_key::{Key, count_positives};

/// Enough batches for the threads to finish at about the same time.
pub(crate) const BATCHES_PER_THREAD: usize = 16;

/// The rows of one group, of one sign, in one range of scores.
#[derive(Clone, Copy, Default)]
pub(crate) struct Bucket {
    /// Whether this is its group's first bucket. One spare index then precedes its rows, so that
    /// the group's table, with its extra first row, can be written over them.
    pub starts_group: bool,
    pub is_negative: bool,
    /// Whether all its rows are known to have one score, so that they need no sorting.
    pub is_tie: bool,
    pub counts: ClassCounts<i64>,
}

impl Bucket {
    /// The same bucket, with the class counts of these packed keys.
    pub fn with_keys<K: Key>(self, cpu: Cpu, keys: &[K]) -> Self {
        let tp = vectorized!(cpu, count_positives(keys)) as i64;
        let fp = keys.len() as i64 - tp;
        let counts = ClassCounts { tp, fp };
        Self { counts, ..self }
    }

    pub fn len(&self) -> usize {
        (self.counts.tp + self.counts.fp) as usize
    }

    /// The indices that it takes, the spare one included.
    pub fn capacity(&self) -> usize {
        usize::from(self.starts_group) + self.len()
    }
}

/// Each of some consecutive buckets, with the indices of its rows.
pub(crate) fn iter_ranges(buckets: &[Bucket]) -> impl Iterator<Item = (&Bucket, Range<usize>)> {
    buckets.iter().scan(0, |end, bucket| {
        *end += bucket.capacity();
        Some((bucket, *end - bucket.len()..*end))
    })
}

/// Consecutive buckets: the work of one task.
pub(crate) struct Batch<'p> {
    pub buckets: &'p [Bucket],
    /// The sum of their capacities.
    pub capacity: usize,
    /// The rows of the first bucket's group that come before it.
    pub above: ClassCounts<i64>,
}

/// The buckets in order, in batches of which `per_thread` make up one thread's part.
pub(crate) fn split_into_batches(
    mut buckets: &[Bucket],
    threads: usize,
    per_thread: usize,
) -> impl Iterator<Item = Batch<'_>> {
    let batch_count = if threads == 1 {
        1
    } else {
        per_thread * threads
    };
    let total: usize = buckets.iter().map(Bucket::capacity).sum();
    let later_target = total.div_ceil(batch_count);
    // The first batch is most of one thread's part, since no gap precedes its output, and so that
    // is never moved.
    let mut target = later_target.max(total / threads / 8 * 7);
    let mut counts = ClassCounts::default();
    std::iter::from_fn(move || {
        let (above, mut capacity, mut len) = (counts, 0, 0);
        while let Some(bucket) = buckets.get(len)
            && (len == 0 || capacity + bucket.len() / 2 <= target)
        {
            if bucket.starts_group {
                counts = ClassCounts::default();
            }
            counts = counts + bucket.counts;
            capacity += bucket.capacity();
            len += 1;
        }
        target = later_target;
        let buckets = buckets.split_off(..len)?;
        (len > 0).then_some(Batch {
            buckets,
            capacity,
            above,
        })
    })
}
