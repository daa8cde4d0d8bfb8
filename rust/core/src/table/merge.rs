//! The table of the pooled rows of several tables.
//!
//! Sampled scores divide the tables into key ranges of bounded size, each merged in cache, so the
//! time is linear in the rows of the tables however many tables there are.

use std::ops::Range;

use super::builder::{SegmentWriter, TableBuilder};
use super::count_columns::CountColumns;
use super::worker::Worker;
use super::{Table, View};
use crate::count::{ClassCounts, ClassSums, Count};
use crate::error::{Error, Result};
use crate::runtime::buffer::{Buffer, try_push};
use crate::runtime::cpu::{Cpu, vectorized};
use crate::runtime::parallel;
use crate::sort::Sorter;
use crate::sort_key::Key;
use crate::tuning::Tuning;

/// The scores sampled for each key range, and the fewest rows of each table worth a key range.
const OVERSAMPLING: usize = 32;
/// Up to this many rows a cut, it is faster to sort a key for each row than keys with counts.
const MAX_ROWS_PER_CUT: usize = 4;

/// [`merge_tables`] of the tables that `get_views` yields for each of `part_count` parts.
pub(super) fn merge_by_part<'a, K: Key, C: Count, I: Iterator<Item = View<'a, K, C>>>(
    part_count: usize,
    get_views: impl Fn(usize) -> I,
    tuning: &Tuning,
) -> Result<Table<K, C>> {
    if part_count == 0 {
        return Err(Error::LengthMismatch);
    }
    let (mut views, mut bounds) = (Vec::new(), vec![0]);
    for part in 0..part_count {
        for view in get_views(part).filter(|view| view.thresholds.len() > 1) {
            try_push(&mut views, view)?;
        }
        try_push(&mut bounds, views.len())?;
    }
    let parts = bounds
        .array_windows()
        .map(|&[start, end]| &views[start..end]);
    merge_tables(parts, tuning)
}

/// Merges each list of tables into one part of a new table. A first row stands for no score, and
/// its counts are taken from those of the others.
pub fn merge_tables<'p, 'a: 'p, K: Key, C: Count>(
    parts: impl IntoIterator<Item = &'p [View<'a, K, C>]>,
    tuning: &Tuning,
) -> Result<Table<K, C>> {
    let (mut key_ranges, mut len) = (Vec::new(), 0);
    for tables in parts {
        let mut totals = tables.iter().map(|table| table.counts.total());
        totals.try_fold(ClassCounts::default(), ClassCounts::checked_add)?;
        len += 1 + tables.iter().map(|t| t.counts.len() - 1).sum::<usize>();
        for (index, end) in find_range_ends(tables, tuning)?.into_iter().enumerate() {
            let starts_part = index == 0;
            try_push(
                &mut key_ranges,
                KeyRange {
                    tables,
                    starts_part,
                    end,
                },
            )?;
        }
    }
    let threads = tuning.count_sort_threads(len);
    let mut builder = TableBuilder::with_capacity(len)?;
    let (mut writer, mut next_rows) = (builder.as_writer(), Vec::new());
    let tasks = parallel::split_range(key_ranges.len(), threads).map(|range| {
        let (first_rows, key_ranges) = (next_rows.clone(), &key_ranges[range]);
        let mut len = 0;
        for part in key_ranges.chunk_by(|_, next| !next.starts_part) {
            let end = part[part.len() - 1].end;
            let spans = KeyRange { end, ..part[0] }.advance(&mut next_rows);
            len += usize::from(part[0].starts_part) + spans.iter().map(Range::len).sum::<usize>();
        }
        (key_ranges, first_rows, writer.take_segment(len))
    });
    let segments = parallel::map(threads, tasks, |(key_ranges, mut next_rows, mut out)| {
        let mut merger = Merger::default();
        for key_range in key_ranges {
            if key_range.starts_part {
                out.start_part()?;
            }
            let spans = key_range.advance(&mut next_rows);
            merger.merge(tuning.cpu, key_range, &spans, &mut out)?;
        }
        Ok(out.metadata)
    })?;
    builder.finish(segments, tuning)
}

/// The rows of some tables after the previous key range, up to a key. They all have one sign.
#[derive(Clone, Copy)]
struct KeyRange<'p, 'a, K: Key, C> {
    tables: &'p [View<'a, K, C>],
    /// Whether this is the first key range of these tables.
    starts_part: bool,
    end: K,
}

impl<K: Key, C: Count> KeyRange<'_, '_, K, C> {
    /// Moves each table's next row past this key range, and returns the rows passed.
    fn advance(self, next_rows: &mut Vec<usize>) -> Vec<Range<usize>> {
        if self.starts_part {
            *next_rows = vec![1; self.tables.len()];
        }
        let span = |(table, next): (&View<K, C>, &mut usize)| {
            let (start, rest) = (*next, &table.thresholds[*next..]);
            let is_inside = |&score: &K::Score| K::from_score(score) <= self.end;
            // Galloping keeps the search among rows that are about to be read anyway.
            let mut bound = 1;
            while rest.get(bound).is_some_and(is_inside) {
                bound *= 2;
            }
            let known = bound / 2;
            *next += known + rest[known..bound.min(rest.len())].partition_point(is_inside);
            start..*next
        };
        self.tables.iter().zip(next_rows).map(span).collect()
    }
}

/// The last key of each key range; the last takes all that is left.
pub(super) fn find_range_ends<K: Key, C>(tables: &[View<K, C>], tuning: &Tuning) -> Result<Vec<K>> {
    let step = (tuning.rows_per_bucket / OVERSAMPLING)
        .max(tables.len())
        .max(1);
    let (mut sample, mut skip) = (Vec::new(), 0);
    for scores in tables.iter().map(|table| &table.thresholds[1..]) {
        sample.try_reserve(scores.len() / step + 1)?;
        sample.extend(
            scores
                .iter()
                .skip(skip)
                .step_by(step)
                .map(|&s| K::from_score(s)),
        );
        skip = (skip + step - scores.len() % step) % step;
    }
    let samples_per_range = OVERSAMPLING.min(tuning.rows_per_bucket);
    if sample.len() > samples_per_range {
        Sorter::default().sort_keys(tuning.cpu, &mut sample)?;
    }
    let ends = sample
        .into_iter()
        .skip(samples_per_range)
        .step_by(samples_per_range);
    let mut ends: Vec<_> = ends.chain([!K::default()]).collect();
    ends.insert(ends.partition_point(|key| !key.is_negative()), K::MIDDLE);
    Ok(ends)
}

#[derive(Default)]
struct Merger<K: Key, C> {
    worker: Worker<K>,
    keys: Buffer<K>,
    steps: Buffer<[C; 2]>,
}

/// Rows of one table, after a first one that holds the counts before them.
type Span<'a, K, C> = View<'a, K, C>;

impl<K: Key, C: Count> Merger<K, C> {
    fn merge(
        &mut self,
        cpu: Cpu,
        key_range: &KeyRange<K, C>,
        spans: &[Range<usize>],
        out: &mut SegmentWriter<K, C>,
    ) -> Result<()> {
        let cuts: usize = spans.iter().map(Range::len).sum();
        if cuts == 0 {
            return Ok(());
        }
        if let ([table], [span]) = (key_range.tables, spans) {
            return copy_rows(cpu, *table, span.clone(), out);
        }
        let (mut above, mut below) = (ClassSums::default(), ClassSums::default());
        let mut views = Vec::new();
        for (table, span) in key_range.tables.iter().zip(spans) {
            let origin = table.counts.get(0);
            above.add(table.counts.get(span.start - 1) - origin);
            below.add(table.counts.get(span.end - 1) - origin);
            views.extend((!span.is_empty()).then(|| table.slice(span.start - 1..span.end)));
        }
        let difference = below.get() - above.get();
        let rows = (difference.tp + difference.fp).to_i64() as usize;
        if C::IS_INTEGER
            && rows <= MAX_ROWS_PER_CUT * cuts
            && self.expand_keys(cpu, &views, rows)?
        {
            let (keys, Worker { sorter, scanner }) = (&mut self.keys[..rows], &mut self.worker);
            sorter.sort_packed(cpu, keys)?;
            scanner.start_bucket(above.get().cast());
            while let Some(cuts) = scanner.scan_next(cpu, keys) {
                out.push_cuts(cpu, cuts, key_range.end.is_negative())?;
            }
            return Ok(());
        }
        self.sort_steps(cpu, &views, cuts)?;
        let (keys, mut sums, below) = (&self.keys[..cuts], above, below.get());
        for (index, (&key, &[tp, fp])) in keys.iter().zip(&*self.steps).enumerate() {
            sums.add(ClassCounts { tp, fp });
            if keys.get(index + 1) != Some(&key) {
                // Rounded weights must not overtake the counts that the next key range starts from.
                out.push(key.to_score(), sums.get().min_each(below))?;
            }
        }
        Ok(())
    }

    /// Fills `keys` with a packed key for each of the `rows` rows that the spans count. Returns
    /// false if a cut has no rows, as in a table of fixed thresholds, since it would be lost.
    fn expand_keys(&mut self, cpu: Cpu, spans: &[Span<K, C>], rows: usize) -> Result<bool> {
        let (keys, mut len, mut has_rows_in_every_cut) =
            (self.keys.reserve_scratch(rows + 1)?, 0, true);
        for_each_step(cpu, spans, &mut |scores, from, to| {
            let count_rows = |step: ClassCounts<C>| (step.tp + step.fp).to_i64() as usize;
            let steps = to.iter().zip(from.iter()).map(|(to, from)| to - from);
            let cuts = scores
                .iter()
                .map(|&score| K::from_score(score))
                .zip(steps.clone());
            has_rows_in_every_cut &= vectorized!(
                cpu,
                steps
                    .clone()
                    .fold(true, |all, step| all & (count_rows(step) > 0))
            );
            if !has_rows_in_every_cut {
                return;
            }
            let slots = keys[len..].iter_mut().zip(cuts);
            vectorized!(cpu, {
                for (slot, (key, step)) in slots {
                    *slot = key.pack(u8::from(step.tp > C::default()));
                }
            });
            len += scores.len();
            // The further rows of ties go after those, since all are about to be sorted.
            for start in (0..scores.len()).step_by(8) {
                let end = scores.len().min(start + 8);
                if count_rows(to.get(end - 1) - from.get(start)) == end - start {
                    continue;
                }
                for (cut, &score) in (start..).zip(&scores[start..end]) {
                    let (key, step) = (K::from_score(score), to.get(cut) - from.get(cut));
                    let positives = step.tp.to_i64() as usize;
                    // One is written in any case, since a branch would often be mispredicted.
                    keys[len] = key.pack(u8::from(positives > 1));
                    for row in 2..count_rows(step) {
                        keys[len + row - 1] = key.pack(u8::from(positives > row));
                    }
                    len += count_rows(step) - 1;
                }
            }
        });
        Ok(has_rows_in_every_cut)
    }

    /// Fills `keys` and `steps` with the spans' `cuts` keys and what each adds, sorted.
    fn sort_steps(&mut self, cpu: Cpu, spans: &[Span<K, C>], cuts: usize) -> Result<()> {
        let (keys, steps) = (
            self.keys.reserve_scratch(cuts)?,
            self.steps.reserve_scratch(cuts)?,
        );
        let (mut keys_rest, mut steps_rest) = (&mut *keys, &mut *steps);
        for_each_step(cpu, spans, &mut |scores, from, to| {
            let keys = parallel::take_prefix(&mut keys_rest, scores.len());
            let steps = parallel::take_prefix(&mut steps_rest, scores.len());
            vectorized!(cpu, {
                for (key, &score) in keys.iter_mut().zip(scores) {
                    *key = K::from_score(score);
                }
                for (step, (from, to)) in steps.iter_mut().zip(from.iter().zip(to.iter())) {
                    *step = [to.tp - from.tp, to.fp - from.fp];
                }
            });
        });
        self.worker.sorter.sort_with_payloads(cpu, keys, steps)
    }
}

/// Copies some rows of the only table of a part, so that its weights are not rounded again.
fn copy_rows<K: Key, C: Count>(
    cpu: Cpu,
    table: View<K, C>,
    rows: Range<usize>,
    out: &mut SegmentWriter<K, C>,
) -> Result<()> {
    let (origin, span, mut result) = (table.counts.get(0), table.slice(rows), Ok(()));
    span.counts.for_each_block(cpu, &mut |first, cuts| {
        let mut rows = span.thresholds[first..].iter().zip(cuts.iter());
        if result.is_ok() {
            result = rows.try_for_each(|(&score, counts)| out.push(score, counts - origin));
        }
    });
    result
}

/// Takes some thresholds, the counts just above each, and the counts at each.
type StepVisitor<'v, K, C> = dyn FnMut(&[<K as Key>::Score], CountColumns<C>, CountColumns<C>) + 'v;

/// Passes all the rows of the spans to `visit`, some at a time.
fn for_each_step<K: Key, C: Count>(cpu: Cpu, spans: &[Span<K, C>], visit: &mut StepVisitor<K, C>) {
    for span in spans {
        let mut before = ClassCounts::default();
        span.counts.for_each_block(cpu, &mut |first, cuts| {
            let (scores, last) = (&span.thresholds[first..][..cuts.len()], cuts.len() - 1);
            if first > 0 {
                let (tp, fp) = (&[before.tp], &[before.fp]);
                visit(&scores[..1], CountColumns { tp, fp }, cuts.slice(0..1));
            }
            if last > 0 {
                visit(&scores[1..], cuts.slice(0..last), cuts.slice(1..last + 1));
            }
            before = cuts.total();
        });
    }
}
