//! The sizes at which the algorithms change strategy.

use crate::runtime::cpu::Cpu;

/// The rows decoded at a time, so that a block stays in the L1 cache.
pub(crate) const BLOCK_LEN: usize = 512;

/// How to run a kernel. No field changes an unweighted result, and `threads` and `cpu` change no
/// result at all.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// The most threads to use.
    pub threads: usize,
    /// The instruction set to use.
    pub cpu: Cpu,
    /// The fewest rows to partition and sort that justify starting a thread.
    pub rows_per_thread: usize,
    /// The fewest bytes of keys to sort that justify a thread that has been started in advance.
    pub key_bytes_per_thread: usize,
    /// Inputs up to this size are partitioned with no histogram.
    pub max_direct_rows: usize,
    /// The rows that a histogram bin should hold on average.
    pub rows_per_bin: usize,
    /// The rows that a bucket should hold, to be sorted in cache.
    pub rows_per_bucket: usize,
    /// Up to this many distinct scores are counted in a hash table, with no sort of the rows.
    pub max_hashed_scores: usize,
    /// The fewest rows for each distinct score at which that is faster.
    pub min_rows_per_hashed_score: usize,
    /// Inputs up to this size are not sampled for ties or searched for sparse positives.
    pub max_unsampled_rows: usize,
    /// Up to this many positives, an area sorts only the rows near them.
    pub max_sparse_positives: usize,
    /// The fewest rows for each positive at which that is faster.
    pub min_rows_per_sparse_positive: usize,
    /// Above this size, threshold selection bounds the objective before it sorts any row.
    pub max_unbounded_rows: usize,
    /// The fewest rows that a bin should hold on average for those bounds.
    pub min_rows_per_bound_bin: usize,
    /// With more groups than this, the rows are first partitioned by ranges of groups.
    pub max_unpartitioned_groups: usize,
    /// A merge queue with more cuts than this is merged in stages, to limit peak memory.
    pub max_unstaged_cuts: usize,
}

impl Tuning {
    /// The sizes that measure fastest.
    pub fn new(threads: usize, cpu: Cpu) -> Self {
        Self {
            threads,
            cpu,
            rows_per_thread: 1 << 15,
            key_bytes_per_thread: 1 << 18,
            max_direct_rows: 1 << 17,
            rows_per_bin: 1024,
            rows_per_bucket: 3 << 13,
            max_hashed_scores: 1 << 13,
            min_rows_per_hashed_score: 16,
            max_unsampled_rows: 2048,
            max_sparse_positives: 5 << 15,
            min_rows_per_sparse_positive: 40,
            max_unbounded_rows: 1 << 13,
            min_rows_per_bound_bin: 64,
            max_unpartitioned_groups: 1 << 13,
            max_unstaged_cuts: 1 << 21,
        }
    }

    /// Sizes so small that a dozen rows reach the bucketed and threaded code. For tests.
    pub fn tiny(threads: usize, cpu: Cpu) -> Self {
        Self {
            threads,
            cpu,
            rows_per_thread: 1,
            key_bytes_per_thread: 1,
            max_direct_rows: 0,
            rows_per_bin: 1,
            rows_per_bucket: 3,
            max_hashed_scores: 3,
            min_rows_per_hashed_score: 1,
            max_unsampled_rows: 0,
            max_sparse_positives: 6,
            min_rows_per_sparse_positive: 1,
            max_unbounded_rows: 0,
            min_rows_per_bound_bin: 1,
            max_unpartitioned_groups: 3,
            max_unstaged_cuts: 8,
        }
    }

    /// The same sizes for work that is one task among others, and so starts no threads.
    pub fn single_threaded(&self) -> Self {
        Self {
            threads: 1,
            ..*self
        }
    }

    /// The threads worth starting to partition and sort `row_count` rows.
    pub(crate) fn count_sort_threads(&self, row_count: usize) -> usize {
        (row_count / self.rows_per_thread).clamp(1, self.threads)
    }

    /// The threads worth starting for one light pass over `row_count` rows.
    pub(crate) fn count_scan_threads(&self, row_count: usize) -> usize {
        self.count_sort_threads(row_count / 8)
    }

    /// The threads worth using for buckets that hold `key_count` keys of type `K` in all.
    pub(crate) fn count_bucket_threads<K>(&self, key_count: usize) -> usize {
        (key_count * size_of::<K>() / self.key_bytes_per_thread).clamp(1, self.threads)
    }
}
