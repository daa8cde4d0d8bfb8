//! The table of rows that have few distinct scores, counted in a hash table with no sort of rows.

use std::ops::Range;

use crate::count::Count;
use crate::error::Result;
use crate::input::rows::Rows;
use crate::partition::bins::sample_keys;
use crate::runtime::buffer::Buffer;
use crate::runtime::cpu::{Cpu, vectorized};
use crate::runtime::parallel;
use crate::sort::Sorter;
use crate::sort_key::Key;
use crate::table::Table;
use crate::tuning::{BLOCK_LEN, Tuning};

/// Above this probability that two rows tie, a few scores dominate. Their counters then make a
/// hash table or a histogram wait, whereas quicksort drops each of them in one pass.
const DOMINANT_COLLISION_RATE: f64 = 0.15;
/// How many times as many rows are then sorted with no histogram.
const DOMINANT_DIRECT_FACTOR: usize = 4;
const MAX_SAMPLE_LEN: usize = 2048;
/// A hash table with this many slots for each key has few collisions.
const SLOTS_PER_KEY: usize = 32;
/// A larger hash table than this would leave the cache.
const MAX_SLOTS: usize = 1 << 16;

/// A key, then its negatives in the low half of a count and its positives in the high half. No
/// finite score has the key 0, which marks a free slot.
type Slot = [u64; 2];

/// The outcome of sampling unweighted rows for ties.
pub(super) enum Plan<K: Key, C> {
    /// The rows had so few distinct scores that they were counted, into this table.
    Counted(Table<K, C>),
    /// The rows are to be sorted, which is fastest with this tuning.
    Sort(Tuning),
}

/// Counts the rows if a sample shows that they have few distinct scores.
pub(super) fn count_or_plan_sort<K: Key, C: Count>(
    rows: &Rows,
    tuning: &Tuning,
) -> Result<Plan<K, C>> {
    let mut sort_tuning = *tuning;
    if rows.len() <= tuning.max_unsampled_rows || rows.is_grouped() {
        return Ok(Plan::Sort(sort_tuning));
    }
    let (cpu, sample_len) = (tuning.cpu, (2 * rows.len().isqrt()).min(MAX_SAMPLE_LEN));
    let mut sample = sample_keys::<K>(&rows.scores, cpu, sample_len);
    Sorter::default().sort_keys(cpu, &mut sample)?;
    let (cardinality, collision_rate) = estimate_cardinality(&sample);
    let mut max_cardinality =
        (rows.len() / tuning.min_rows_per_hashed_score).min(tuning.max_hashed_scores);
    if collision_rate > DOMINANT_COLLISION_RATE {
        sort_tuning.max_direct_rows *= DOMINANT_DIRECT_FACTOR;
        if rows.len() <= tuning.max_direct_rows {
            if cardinality <= max_cardinality {
                // A few partitions sort these rows, in less time than a thread takes to start.
                sort_tuning.threads = 1;
            }
            max_cardinality = 0;
            sort_tuning.max_unbounded_rows = tuning.max_direct_rows;
        }
    }
    if cardinality <= max_cardinality
        && let Some(table) = try_count_rows(rows, cardinality, tuning)?
    {
        return Ok(Plan::Counted(table));
    }
    Ok(Plan::Sort(sort_tuning))
}

/// The table of rows with about `cardinality` distinct scores, unless they have many more.
fn try_count_rows<K: Key, C: Count>(
    rows: &Rows,
    cardinality: usize,
    tuning: &Tuning,
) -> Result<Option<Table<K, C>>> {
    let cpu = tuning.cpu;
    let slot_count = (SLOTS_PER_KEY * cardinality).min(rows.len() / 4);
    let slot_count = slot_count.max(8 * cardinality).max(rows.len() / 64);
    let slot_count = slot_count.next_power_of_two().min(MAX_SLOTS);
    let threads = tuning.count_sort_threads(rows.len() / 2);
    let ranges = parallel::split_range(rows.len(), threads);
    let parts = parallel::map(threads, ranges, |range| {
        count_keys::<K>(rows, cpu, range, slot_count)
    });
    let parts: Option<Vec<_>> = rows
        .diagnose_invalid_rows(cpu, parts)?
        .into_iter()
        .collect();
    parts
        .map(|parts| build_table(cpu, &parts.concat()))
        .transpose()
}

/// The number of distinct keys in the population of a sorted sample, and the probability that
/// two of its keys are equal.
///
/// The fraction of the sample that is seen once estimates the probability of all unseen keys. If
/// the keys were equally frequent, that would give their number. The more the sampled frequencies
/// vary, the more keys that probability is spread over, as with frequent values among rare ones.
fn estimate_cardinality<K: Key>(sample: &[K]) -> (usize, f64) {
    let (mut distinct, mut singletons, mut equal_pairs, mut run_len) = (0, 0, 0, 0);
    for (index, key) in sample.iter().enumerate() {
        let is_last = sample.get(index + 1) != Some(key);
        equal_pairs += 2 * run_len;
        distinct += usize::from(is_last);
        singletons += usize::from(is_last & (run_len == 0));
        run_len = (run_len + 1) * usize::from(!is_last);
    }
    let (len, singletons) = (sample.len() as f64, singletons as f64);
    let coverage = 1.0 - singletons / (len + 1.0);
    let collision_rate = equal_pairs as f64 / (len * (len - 1.0)).max(1.0);
    let uniform_estimate = distinct as f64 / coverage;
    let squared_variation = (uniform_estimate * collision_rate - 1.0).max(0.0);
    let unseen = singletons / coverage;
    let correction = unseen * squared_variation * (1.0 + unseen * collision_rate);
    ((uniform_estimate + correction) as usize, collision_rate)
}

/// The table of some used slots, in which a key may occur more than once.
fn build_table<K: Key, C: Count>(cpu: Cpu, slots: &[Slot]) -> Result<Table<K, C>> {
    let pairs = slots.iter().map(|&[key, count]| (K::truncate(key), count));
    let (mut keys, mut counts): (Vec<K>, Vec<u64>) = pairs.unzip();
    Sorter::default().sort_with_payloads(cpu, &mut keys, &mut counts)?;
    let len = 1 + keys.chunk_by(K::eq).count();
    let mut thresholds = Buffer::zeroed(len)?;
    let (mut tp, mut fp) = (Buffer::zeroed(len)?, Buffer::zeroed(len)?);
    thresholds[0] = K::round(f64::INFINITY);
    let (mut row, mut positives, mut negatives) = (1, 0, 0);
    for (index, (key, count)) in keys.iter().zip(counts).enumerate() {
        positives += (count >> 32) as i64;
        negatives += i64::from(count as u32);
        thresholds[row] = key.to_score();
        (tp[row], fp[row]) = (C::from_count(positives), C::from_count(negatives));
        row += usize::from(keys.get(index + 1) != Some(key));
    }
    Table::new(thresholds, tp, fp)
}

/// The slot of each distinct key of some rows. `None` if the table fills up, or if so many keys
/// collide that sorting is faster. `slot_count` is a power of two.
fn count_keys<K: Key>(
    rows: &Rows,
    cpu: Cpu,
    range: Range<usize>,
    slot_count: usize,
) -> Result<Option<Vec<Slot>>> {
    let mut slots = Buffer::<Slot>::zeroed(slot_count)?;
    let (slots, mut used) = (&mut slots[..], Vec::new());
    let (mut hashes, mut increments) = ([0u32; BLOCK_LEN], [0u64; BLOCK_LEN]);
    let mut probe_budget = slot_count;
    let is_complete = rows.scan_while::<K, ()>(cpu, range, |block| {
        vectorized!(cpu, {
            let (rows, shift) = (block.keys.iter().zip(block.labels), 32 - slot_count.ilog2());
            for ((hash, increment), (key, &label)) in
                hashes.iter_mut().zip(&mut increments).zip(rows)
            {
                *hash = hash_key(key.widen()) >> shift;
                *increment = 1 << (32 * u32::from(label & 1));
            }
        });
        probe_budget += BLOCK_LEN;
        let mut row = 0;
        loop {
            row += count_direct_hits(
                slots,
                &hashes[row..],
                &block.keys[row..],
                &increments[row..],
            );
            let Some(key) = block.keys.get(row).map(|key| key.widen()) else {
                return Ok(true);
            };
            let mut index = hashes[row] as usize;
            while ![0, key].contains(&slots[index][0]) && probe_budget > 0 {
                index = (index + 1) & (slot_count - 1);
                probe_budget -= 1;
            }
            if probe_budget == 0 || used.len() > slot_count / 3 {
                return Ok(false);
            }
            if slots[index][0] == 0 {
                used.push(index);
            }
            slots[index] = [key, slots[index][1] + increments[row]];
            row += 1;
        }
    })?;
    Ok(is_complete.then(|| used.iter().map(|&index| slots[index]).collect()))
}

/// Counts rows for as long as each one's key is in the slot of its hash, and returns their number.
#[inline(always)]
fn count_direct_hits<K: Key>(
    slots: &mut [Slot],
    hashes: &[u32],
    keys: &[K],
    increments: &[u64],
) -> usize {
    let mut rows = keys.iter().zip(hashes).zip(increments);
    let first_miss = rows.position(|((key, &hash), increment)| {
        let slot = &mut slots[hash as usize];
        slot[0] != key.widen() || {
            slot[1] += increment;
            false
        }
    });
    first_miss.unwrap_or(keys.len())
}

/// Two rounds, since one multiplication sends some arithmetic progressions to a few slots.
#[inline(always)]
fn hash_key(key: u64) -> u32 {
    let folded = key as u32 ^ ((key >> 32) as u32).wrapping_mul(0x85eb_ca6b);
    let mixed = (folded ^ folded >> 16).wrapping_mul(0x9e37_79b1);
    (mixed ^ mixed >> 15).wrapping_mul(0xc2b2_ae35)
}
