//! With few positives, the areas depend on the order of few rows.
//!
//! A handful of positives are each compared with every row. Otherwise narrow bins are laid over the
//! scores of the positives. Negatives in a bin that holds no positive are only counted, and the
//! other rows are swept.

use std::ops::Range;

use super::filtered_sweep::{FilterTask, sweep_selected_rows};
use crate::count::ClassCounts;
use crate::error::{Error, Result};
use crate::input::column::split_into_blocks;
use crate::input::rows::Rows;
use crate::metrics::area::Area;
use crate::partition::bin_filter::BinFilter;
use crate::partition::bins::BinMapper;
use crate::runtime::buffer::{Buffer, try_push};
use crate::runtime::cpu::{Cpu, vectorized};
use crate::runtime::filter::{find_flagged, retain_flagged};
use crate::runtime::parallel;
use crate::sort_key::{Key, get_bit_width};
use crate::table::count_columns::CountColumns;
use crate::tuning::{BLOCK_LEN, Tuning};

/// With more than `2^MAX_BITS` bins a sign, cache misses cost more than the sorting that they save.
const MAX_BITS: usize = 21;
/// Every row is compared with each positive if their keys take up to this many bytes.
const MAX_COMPARED_BYTES: usize = 96;
/// Up to this many positives of a block have their scores read one by one.
const MAX_GATHERED_POSITIVES: usize = 4;

/// Counts at the only cuts that shape an area: the first, the last, and those just before and just
/// after each increase in true positives.
type Corners = Vec<ClassCounts<i64>>;

/// The unweighted area, unless there are too many positives.
pub(super) fn try_compute_sparse_area<K: Key>(
    rows: &Rows,
    area: Area,
    tuning: &Tuning,
) -> Result<Option<f64>> {
    let (cpu, threads) = (tuning.cpu, tuning.count_scan_threads(rows.len()));
    let max_compared = (MAX_COMPARED_BYTES / size_of::<K>()).min(tuning.max_sparse_positives / 2);
    let mut max_positives = rows.len() / tuning.min_rows_per_sparse_positive;
    max_positives = max_positives.min(tuning.max_sparse_positives);
    if rows.len() <= tuning.max_unsampled_rows {
        max_positives = max_compared.min(max_positives / 2);
    }
    if max_positives < 4.min(max_compared) {
        return Ok(None);
    }
    let ranges = parallel::split_range(rows.len(), threads);
    let parts = parallel::map(threads, ranges, |range| {
        collect_positives::<K>(rows, cpu, range, max_positives)
    })?;
    let parts: Option<Vec<_>> = parts.into_iter().collect();
    let corners = match parts.map(|parts| parts.concat()) {
        Some(keys) if keys.len() > max_positives => None,
        Some(keys) if keys.len() <= max_compared => Some(count_by_comparing(rows, keys, tuning)?),
        Some(keys) => count_by_binning(rows, &keys, tuning)?,
        None => None,
    };
    let Some(corners) = corners else {
        return Ok(None);
    };
    if !corners.is_sorted_by(|a, b| a.tp <= b.tp && a.fp <= b.fp) {
        return Err(Error::InputChanged);
    }
    let tp = Buffer::collect(corners.iter().map(|counts| counts.tp))?;
    let fp = Buffer::collect(corners.iter().map(|counts| counts.fp))?;
    area.compute(CountColumns::new(&tp, &fp)?, tuning).map(Some)
}

fn count_by_comparing<K: Key>(rows: &Rows, mut keys: Vec<K>, tuning: &Tuning) -> Result<Corners> {
    keys.sort_unstable();
    let (cpu, threads) = (tuning.cpu, tuning.count_scan_threads(rows.len()));
    let parts = parallel::map(
        threads,
        parallel::split_range(rows.len(), threads),
        |range| {
            // The rows above each positive and those at or above it; and then all rows.
            let (mut flagged, mut row_count) = (vec![[0; 2]; keys.len()], 0);
            rows.scan::<K, ()>(cpu, range, |block| {
                row_count += block.keys.len() as i64;
                for (&positive, flagged) in keys.iter().zip(&mut flagged) {
                    let [above, at_or_above] = vectorized!(cpu, {
                        let (positive, [mut above, mut at_or_above]) =
                            (positive, [K::default(); 2]);
                        for &key in block.keys {
                            above += K::from(key < positive);
                            at_or_above += K::from(key <= positive);
                        }
                        [above, at_or_above]
                    });
                    flagged[0] += above.widen() as i64;
                    flagged[1] += at_or_above.widen() as i64;
                }
                Ok(())
            })?;
            Ok((flagged, row_count))
        },
    )?;
    let (mut corners, mut tp) = (Vec::with_capacity(2 * keys.len() + 2), 0);
    let mut push_corner = |tp: usize, flagged: i64| {
        let (tp, fp) = (tp as i64, flagged - tp as i64);
        corners.push(ClassCounts { tp, fp });
    };
    push_corner(0, 0);
    for tie in keys.chunk_by(K::eq) {
        let sum_flagged = |side: usize| parts.iter().map(|part| part.0[tp][side]).sum();
        push_corner(tp, sum_flagged(0));
        push_corner(tp + tie.len(), sum_flagged(1));
        tp += tie.len();
    }
    push_corner(tp, parts.iter().map(|part| part.1).sum());
    Ok(corners)
}

/// `None` if most rows share a bin with a positive.
fn count_by_binning<K: Key>(rows: &Rows, keys: &[K], tuning: &Tuning) -> Result<Option<Corners>> {
    let (cpu, threads) = (tuning.cpu, tuning.count_sort_threads(rows.len()));
    let bin_count = (64 * keys.len()).clamp(rows.len() / 64, rows.len() / 4);
    let mapper = BinMapper::from_keys(keys, get_bit_width(bin_count as u64).min(MAX_BITS));
    let marked_bins = Buffer::collect(keys.iter().map(|&key| mapper.get_bin(key)))?;
    let mut tasks = parallel::map(
        threads,
        parallel::split_range(rows.len(), threads),
        |rows| {
            Ok(FilterTask {
                max_selected: rows.len() / 4 * 3,
                state: BinFilter::new(&marked_bins)?,
                rows,
            })
        },
    )?;
    let table = sweep_selected_rows::<K, _>(rows, &mut tasks, tuning, |filter, block, flags| {
        filter.count_or_select(cpu, mapper, block, flags);
    })?;
    let Some(table) = table else {
        return Ok(None);
    };
    // The rows that were only counted, in the bins before `end`, which never falls.
    let (mut start, mut unselected) = (0, ClassCounts::default());
    let mut count_unselected_before = |end: usize| {
        for task in &tasks {
            unselected.fp += task.state.sum_counted(cpu, start..end);
        }
        start = end;
        unselected
    };
    let (view, mut previous) = (table.as_view(), ClassCounts::default());
    if view.counts.total().tp != keys.len() as i64 {
        return Err(Error::InputChanged);
    }
    let mut corners = vec![previous];
    corners.try_reserve_exact(2 * keys.len() + 1)?;
    view.counts.for_each_block(cpu, &mut |first, columns| {
        for (&threshold, counts) in view.thresholds[first..].iter().zip(columns.iter()) {
            if counts.tp != previous.tp {
                let above =
                    count_unselected_before(mapper.get_bin(K::from_score(threshold)) as usize);
                corners.extend([previous + above, counts + above]);
            }
            previous = counts;
        }
    });
    let mut total = previous + count_unselected_before(usize::MAX);
    total.fp += tasks
        .iter()
        .map(|task| task.state.trailing_rows)
        .sum::<i64>();
    corners.push(total);
    Ok(Some(corners))
}

/// The keys of the positives, unless there are more than `max_count`. Nothing is validated.
fn collect_positives<K: Key>(
    rows: &Rows,
    cpu: Cpu,
    range: Range<usize>,
    max_count: usize,
) -> Result<Option<Vec<K>>> {
    let (mut labels, mut indices) = ([0; BLOCK_LEN], [0; BLOCK_LEN]);
    let (mut keys, mut positives) = ([K::default(); BLOCK_LEN], Vec::new());
    for block in split_into_blocks(range) {
        rows.read_positives(cpu, block.start, &mut labels[..block.len()]);
        labels[block.len()..].fill(0);
        let count = vectorized!(
            cpu,
            labels.iter().map(|&label| u16::from(label)).sum::<u16>()
        );
        let count = usize::from(count);
        if positives.len() + count > max_count {
            return Ok(None);
        }
        if count > MAX_GATHERED_POSITIVES {
            rows.scores
                .read_keys(cpu, block.start, &mut keys[..block.len()]);
            retain_flagged(cpu, &labels, &mut keys[..block.len()]);
            positives.try_reserve(count)?;
            positives.extend(&keys[..count]);
        } else if count > 0 {
            for &index in find_flagged(cpu, &labels, &mut indices) {
                rows.scores
                    .read_keys(cpu, block.start + usize::from(index), &mut keys[..1]);
                try_push(&mut positives, keys[0])?;
            }
        }
    }
    Ok(Some(positives))
}
