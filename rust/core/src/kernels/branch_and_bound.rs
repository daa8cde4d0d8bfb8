//! Selecting the best threshold without sorting every row.
//!
//! The histogram gives the exact counts at the edges of its bins, and so bounds what any cut inside
//! a bin can achieve. Only the bins that could hold an optimum are swept.

use std::ops::Range;

use super::filtered_sweep::{FilterTask, sweep_selected_rows};
use super::low_cardinality::{Plan, count_or_plan_sort};
use super::sorted_sweep::sweep_by_sorting;
use crate::count::ClassCounts;
use crate::error::{Error, Result};
use crate::input::rows::Rows;
use crate::metrics::rule::{Best, Rule};
use crate::partition::histogram::Histogram;
use crate::runtime::buffer::Buffer;
use crate::runtime::cpu::vectorized;
use crate::sort_key::Key;
use crate::table::Table;
use crate::table::merge::merge_tables;
use crate::tuning::{BLOCK_LEN, Tuning};

/// What `rule` chooses from the unweighted table of the rows.
pub fn select_threshold<K: Key>(rows: &Rows, rule: Rule, tuning: &Tuning) -> Result<Best<i64>> {
    let choose = |table: Table<K, i64>| {
        let view = table.as_view();
        rule.choose(view, view.counts.total(), tuning.cpu)
    };
    let tuning = &match count_or_plan_sort(rows, tuning)? {
        Plan::Counted(table) => return choose(table),
        Plan::Sort(tuning) => tuning,
    };
    if rows.len() > tuning.max_unbounded_rows {
        let best = try_select_by_bounds::<K>(rows, rule, tuning);
        if let Some(best) = rows.diagnose_invalid_rows(tuning.cpu, best)? {
            return Ok(best);
        }
    }
    choose(sweep_by_sorting::<K, ()>(rows, tuning)?)
}

/// The choice, unless the bounds exclude too few rows or the rule has no answer.
fn try_select_by_bounds<K: Key>(
    rows: &Rows,
    rule: Rule,
    tuning: &Tuning,
) -> Result<Option<Best<i64>>> {
    // Narrower bins bound more tightly, but past a few thousand they are slower to count.
    let rows_per_bin = (rows.len() >> 12).min(tuning.rows_per_bin / 4);
    let rows_per_bin = rows_per_bin.max(tuning.min_rows_per_bound_bin);
    let histogram = Histogram::<K>::new::<()>(rows, rows_per_bin, tuning)?;
    // The counts at the edges of the bins that hold rows.
    let mut total = ClassCounts::default();
    let (mut bins, mut edges) = (Vec::new(), vec![total]);
    for (bin, counts) in histogram.iter_counts(0..histogram.totals.len()).enumerate() {
        if counts != ClassCounts::default() {
            total = total + counts;
            bins.push(bin);
            edges.push(total);
        }
    }
    if !rule.applies_to(total) {
        return Ok(None);
    }
    let mut open_spans = rule.find_open_spans(&edges, total);
    // No cut lies inside the bin of the score 0, which can be a large tie far from the optimum.
    open_spans.retain(|&span| {
        let ends = [edges[span], edges[span + 1]];
        Some(bins[span]) != histogram.mapper.get_zero_bin() || rule.could_win(&ends, &edges, total)
    });
    let (Some(&first), Some(&last)) = (open_spans.first(), open_spans.last()) else {
        return Ok(None);
    };
    let open_bins = bins[first]..bins[last] + 1;
    let Some(mut table) = sweep_bins(rows, &histogram, open_bins, tuning)? else {
        return Ok(None);
    };
    table.add_offset(edges[first]);
    if table.as_view().counts.total() != edges[last + 1] {
        return Err(Error::InputChanged);
    }
    // The first row has the counts of a higher score, whose bin would be open if it could win.
    let best = rule.choose(table.as_view(), total, tuning.cpu)?;
    // Under a limit, the open bins may turn out to hold no cut that meets it.
    Ok((!best.ties.is_empty()).then_some(best))
}

/// The table of the rows in a range of bins, unless those are most of the rows.
fn sweep_bins<K: Key>(
    rows: &Rows,
    histogram: &Histogram<K>,
    bins: Range<usize>,
    tuning: &Tuning,
) -> Result<Option<Table<K, i64>>> {
    // The histogram already has the counts of the score 0, so its rows are not read again.
    let zero_bin = histogram
        .mapper
        .get_zero_bin()
        .filter(|bin| bins.contains(bin));
    let zero_bins = zero_bin.map_or(0..0, |bin| bin..bin + 1);
    let tasks = histogram.parts.iter().map(|part| FilterTask {
        rows: part.rows.clone(),
        max_selected: part.count_rows(bins.clone()) - part.count_rows(zero_bins.clone()),
        state: [0; BLOCK_LEN],
    });
    let mut tasks: Vec<_> = tasks.filter(|task| task.max_selected > 0).collect();
    if tasks.iter().map(|task| task.max_selected).sum::<usize>() > rows.len() / 4 * 3 {
        return Ok(None);
    }
    let (cpu, start, width) = (tuning.cpu, bins.start as u32, bins.len() as u32);
    let skipped_bin = zero_bin.map_or(u32::MAX, |bin| bin as u32);
    let rows = histogram.prepare_second_pass(rows);
    let table = sweep_selected_rows::<K, _>(&rows, &mut tasks, tuning, |bins, block, flags| {
        let bins = histogram.mapper.map_block(cpu, block, bins);
        vectorized!(cpu, {
            let (start, width, skipped_bin) = (start, width, skipped_bin);
            for (flag, &bin) in flags.iter_mut().zip(&*bins) {
                *flag = u8::from((bin.wrapping_sub(start) < width) & (bin != skipped_bin));
            }
        });
    })?;
    let table = table.ok_or(Error::InputChanged)?;
    let mut zero_counts = histogram.iter_counts(zero_bins);
    let Some(ClassCounts { tp, fp }) = zero_counts.find(|counts| counts.tp + counts.fp > 0) else {
        return Ok(Some(table));
    };
    let thresholds = Buffer::collect([f64::INFINITY, 0.0].into_iter().map(K::round))?;
    let [tp, fp] = [tp, fp].map(|count| Buffer::collect([0, count].into_iter()));
    let zeros = Table::new(thresholds, tp?, fp?)?;
    merge_tables([&[table.as_view(), zeros.as_view()][..]], tuning).map(Some)
}
