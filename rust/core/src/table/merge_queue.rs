//! Tables waiting to be merged, as they are when rows arrive in batches.
//!
//! Merging costs about as much as sweeping, so it is deferred until it would free much memory. A
//! large merge releases its inputs as it goes. Whatever fails, the queue keeps all its rows.

use std::sync::Arc;

use super::dynamic::AnyTable;
use super::merge::{find_range_ends, merge_by_part, merge_tables};
use super::{Table, View};
use crate::count::{ClassCounts, Count};
use crate::error::{Error, Result};
use crate::runtime::mmap_cache::release_cached_mappings;
use crate::sort_key::Key;
use crate::tuning::Tuning;
use crate::{with_table, with_types};

/// Merging is worth it once the queue holds each score this many times over.
const MIN_DUPLICATION: f64 = 3.0;
/// The scores that are looked up in every table to estimate that.
const PROBE_COUNT: usize = 64;
/// Beyond this many tables the shorter half are merged, so that tiny batches cost little.
const MAX_TABLES: usize = 256;
/// The stages of a large merge. One stage's rows are in memory twice.
const STAGE_COUNT: usize = 8;
/// Each merge rounds weights again. A table that has been merged this many more times than the
/// others is left alone until they catch up, which bounds the error for any number of batches.
const ROUNDINGS_PER_TIER: usize = 256;

#[derive(Clone)]
struct Entry {
    table: Arc<AnyTable>,
    /// The table's first rows, which are all that belong to the queue while a merge is under way.
    len: usize,
    /// The most times that any of its weights has been rounded by a merge.
    roundings: usize,
    /// The queue's index of the table's first part. It is 0 except while a merge is under way.
    first_part: usize,
}

impl Entry {
    fn new(table: impl Into<Arc<AnyTable>>, roundings: usize) -> Self {
        let table = table.into();
        Self {
            len: table.len(),
            table,
            roundings,
            first_part: 0,
        }
    }

    fn is_partial(&self) -> bool {
        self.len < self.table.len() || self.first_part > 0
    }

    /// One more than the queue's index of the table's last part.
    fn get_end_part(&self) -> usize {
        self.first_part + self.table.part_count()
    }

    /// The number of its rows that lie in the queue's parts before `part`.
    fn count_rows_before(&self, part: usize) -> usize {
        let Some(index) = part.checked_sub(self.first_part + 1) else {
            return 0;
        };
        let start = with_table!(&*self.table, |table| table.later_parts.get(index).copied());
        start.map_or(self.len, |start| start.row.min(self.len))
    }

    /// Its rows in one of the queue's parts, if it has any and its table is of this kind.
    fn get_view<K: Key, C: Count>(&self, part: usize) -> Option<View<'_, K, C>> {
        let len = self.count_rows_before(part + 1) - self.count_rows_before(part);
        let table = self.table.downcast_ref::<K, C>().filter(|_| len > 0)?;
        Some(table.get_part(part - self.first_part).slice(0..len))
    }
}

/// Some tables, which stand for their rows pooled part by part.
#[derive(Clone, Default)]
pub struct MergeQueue {
    entries: Vec<Entry>,
    /// The queue's length at which to ask next whether merging is worth it.
    next_check: usize,
}

impl MergeQueue {
    /// The rows of all the tables.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.entries.iter().map(|entry| entry.len).sum()
    }

    /// Adds a table.
    pub fn push(&mut self, table: Arc<AnyTable>) {
        self.entries.push(Entry::new(table, 0));
    }

    /// Adds the tables of another queue.
    pub fn extend(&mut self, other: &Self) {
        self.entries.extend_from_slice(&other.entries);
        // Otherwise a caller that copies the queue for each batch would be checked each time.
        self.next_check = self.next_check.max(other.next_check);
    }

    /// Merges whatever is worth merging by now.
    pub fn compact_if_needed(&mut self, tuning: &Tuning) -> Result<()> {
        if self.len() >= self.next_check {
            if self.estimate_duplication() >= MIN_DUPLICATION {
                self.compact_all(tuning)?;
            }
            self.next_check = self.len() + self.len() / 4;
        }
        if self.entries.len() > MAX_TABLES {
            self.entries.sort_by_key(|entry| entry.len);
            self.merge_first(self.entries.len() / 2, tuning)?;
        }
        Ok(())
    }

    /// The table of all the rows, or `None` if no table was added.
    pub fn merge_all(&mut self, tuning: &Tuning) -> Result<Option<Arc<AnyTable>>> {
        self.compact_all(tuning)?;
        Ok(match &self.entries[..] {
            [] => None,
            [only] if !only.is_partial() => Some(only.table.clone()),
            several => Some(merge_entries(several, tuning)?.into()),
        })
    }

    /// Leaves one table, or with weights one for each tier of [`ROUNDINGS_PER_TIER`].
    fn compact_all(&mut self, tuning: &Tuning) -> Result<()> {
        let is_partial = self.entries.iter().any(Entry::is_partial);
        // Narrow scores take little enough memory to be held twice for longer.
        let is_f32 = self.entries.iter().all(|entry| entry.table.is_f32());
        let max_unstaged_len = tuning.max_unstaged_cuts * if is_f32 { 8 } else { 1 };
        let can_stage =
            |entry: &Entry| !entry.table.is_weighted() && entry.table.is_f32() == is_f32;
        if (is_partial || self.entries.len() > 1 && self.len() > max_unstaged_len)
            && self.entries.iter().all(can_stage)
        {
            return with_types!(is_f32, |K| self.merge_in_stages::<K>(tuning));
        }
        let tier = |entry: &Entry| entry.roundings / ROUNDINGS_PER_TIER;
        let mut level = 0;
        while self.entries.iter().any(|entry| tier(entry) >= level) {
            self.entries.sort_by_key(|entry| tier(entry) != level);
            let count = self.entries.partition_point(|entry| tier(entry) == level);
            if count > 1 {
                self.merge_first(count, tuning)?;
            }
            level += 1;
        }
        self.next_check = self.len() + self.len() / 4;
        Ok(())
    }

    fn merge_first(&mut self, count: usize, tuning: &Tuning) -> Result<()> {
        let table = merge_entries(&self.entries[..count], tuning)?;
        let max_roundings = self.entries.drain(..count).map(|e| e.roundings).max();
        let roundings = max_roundings.unwrap_or(0) + usize::from(table.is_weighted());
        self.entries.push(Entry::new(table, roundings));
        Ok(())
    }

    /// Merges the last rows of all tables, releases their memory, and goes on towards the first.
    /// Then it joins the results, releasing each in turn.
    fn merge_in_stages<K: Key>(&mut self, tuning: &Tuning) -> Result<()>
    where
        AnyTable: From<Table<K, i64>>,
    {
        let input_count = self.entries.len();
        let part_count = self
            .entries
            .iter()
            .map(Entry::get_end_part)
            .max()
            .unwrap_or(1);
        match part_count {
            1 => self.stage_score_ranges::<K>(tuning)?,
            _ => self.stage_part_ranges::<K>(part_count, tuning)?,
        }
        self.entries.drain(..input_count);
        while let [.., later, earlier] = &mut self.entries[..] {
            let later_table = later.table.downcast_ref().ok_or(Error::LengthMismatch)?;
            let table = Arc::get_mut(&mut earlier.table).and_then(AnyTable::downcast_mut::<K, i64>);
            let table = table.ok_or(Error::LengthMismatch)?;
            table.append(later_table, later.first_part > 0, tuning)?;
            earlier.len = earlier.table.len();
            self.entries.swap_remove(self.entries.len() - 2);
            release_cached_mappings();
        }
        self.next_check = self.len() + self.len() / 4;
        Ok(())
    }

    /// Adds an entry for each range of the scores of a single part, from the lowest.
    fn stage_score_ranges<K: Key>(&mut self, tuning: &Tuning) -> Result<()>
    where
        AnyTable: From<Table<K, i64>>,
    {
        fn get_views<K: Key>(entries: &[Entry]) -> Vec<View<'_, K, i64>> {
            entries
                .iter()
                .filter_map(|entry| entry.get_view(0))
                .collect()
        }
        let input_count = self.entries.len();
        let views = get_views::<K>(&self.entries);
        let mut totals = views.iter().map(|view| view.counts.total());
        totals.try_fold(ClassCounts::default(), ClassCounts::checked_add)?;
        let ends = find_range_ends(&views, tuning)?;
        for stage in (0..STAGE_COUNT).rev() {
            let (mut tails, mut lens) = (Vec::new(), Vec::new());
            let is_remaining = |&score: &K::Score| {
                stage > 0 && K::from_score(score) <= ends[ends.len() * stage / STAGE_COUNT]
            };
            for view in get_views::<K>(&self.entries[..input_count]) {
                let len = 1 + view.thresholds[1..].partition_point(is_remaining);
                tails.push(view.slice(len - 1..view.thresholds.len()));
                lens.push(len);
            }
            let merged = AnyTable::from(merge_tables([&tails[..]], tuning)?);
            self.finish_stage(Entry::new(merged, 0), &lens);
        }
        Ok(())
    }

    /// Adds an entry for each range of parts, from the last. The ranges have about as many rows.
    fn stage_part_ranges<K: Key>(&mut self, part_count: usize, tuning: &Tuning) -> Result<()>
    where
        AnyTable: From<Table<K, i64>>,
    {
        let (input_count, len, mut end_part) = (self.entries.len(), self.len(), part_count);
        while end_part > 0 {
            let inputs = &self.entries[..input_count];
            let count_rows = |part| {
                inputs
                    .iter()
                    .map(move |entry| entry.count_rows_before(part))
            };
            let remaining = count_rows(end_part)
                .sum::<usize>()
                .saturating_sub(len / STAGE_COUNT);
            let (mut first_part, mut high) = (0, end_part - 1);
            while first_part < high {
                let middle = first_part.midpoint(high);
                match count_rows(middle).sum::<usize>() < remaining {
                    true => first_part = middle + 1,
                    false => high = middle,
                }
            }
            let get_views = |index| {
                let part = first_part + index;
                inputs
                    .iter()
                    .filter_map(move |entry| entry.get_view::<K, i64>(part))
            };
            let merged = AnyTable::from(merge_by_part(end_part - first_part, get_views, tuning)?);
            let lens: Vec<_> = count_rows(first_part).collect();
            self.finish_stage(
                Entry {
                    first_part,
                    ..Entry::new(merged, 0)
                },
                &lens,
            );
            end_part = first_part;
        }
        Ok(())
    }

    /// Adds a stage's result. The first entries keep `lens` rows, and release the others unless
    /// their table is shared.
    fn finish_stage(&mut self, merged: Entry, lens: &[usize]) {
        self.entries.push(merged);
        for (entry, &len) in self.entries.iter_mut().zip(lens) {
            entry.len = len;
            if let Some(table) = Arc::get_mut(&mut entry.table) {
                with_table!(table, |table| table.shrink(len.max(1)));
            }
        }
        release_cached_mappings();
    }

    /// About how many tables hold each distinct score.
    fn estimate_duplication(&self) -> f64 {
        if self.entries.len() < 2 {
            return 1.0;
        }
        let (mut unique_fraction, len) = (0.0, self.len());
        let (mut entries, mut start) = (self.entries.iter().peekable(), 0);
        for index in (0..PROBE_COUNT).map(|probe| (2 * probe + 1) * len / (2 * PROBE_COUNT)) {
            while let Some(passed) = entries.next_if(|entry| start + entry.len <= index) {
                start += passed.len;
            }
            let Some(entry) = entries.peek() else { break };
            let row = index - start;
            let (part, score): (_, f64) = with_table!(&*entry.table, |table| {
                let part = table.later_parts.partition_point(|start| start.row <= row);
                (entry.first_part + part, table.as_view().threshold(row))
            });
            let contains_score = |other: &&Entry| {
                with_table!(&*other.table, |table| {
                    let view = get_view_like(table, other, part);
                    view.is_some_and(|view| view.threshold(view.locate(score)) == score)
                })
            };
            unique_fraction +=
                1.0 / self.entries.iter().filter(contains_score).count().max(1) as f64;
        }
        PROBE_COUNT as f64 / unique_fraction
    }
}

/// [`Entry::get_view`], where the first argument is the entry's table and gives the kind.
fn get_view_like<'a, K: Key, C: Count>(
    _: &Table<K, C>,
    entry: &'a Entry,
    part: usize,
) -> Option<View<'a, K, C>> {
    entry.get_view(part)
}

/// Merges entries at once, first copying any that a failed merge left in part.
fn merge_entries(entries: &[Entry], tuning: &Tuning) -> Result<AnyTable> {
    let mut tables = Vec::new();
    for entry in entries {
        tables.push(match entry.is_partial() {
            false => entry.table.clone(),
            true => Arc::new(with_table!(&*entry.table, |table| {
                let get_views = |part| get_view_like(table, entry, part).into_iter();
                merge_by_part(entry.get_end_part(), get_views, tuning)?.into()
            })),
        });
    }
    AnyTable::merge(&tables.iter().map(|t| &**t).collect::<Vec<_>>(), tuning)
}
