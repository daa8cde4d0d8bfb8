//! Dropping the rows of a table that add nothing to its curves, areas or optima.

use crate::count::{ClassCounts, Count};
use crate::error::Result;
use crate::runtime::buffer::{Buffer, try_push};
use crate::runtime::cpu::Cpu;
use crate::sort_key::Key;
use crate::table::{Table, View};

/// Which rows to keep, besides the first two and the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowFilter {
    /// Those where the step to the next row differs from the step from the previous one.
    SlopeChanges,
    /// Those whose true positives differ from a neighbour's.
    TruePositiveChanges,
}

/// The table without the other rows.
pub fn drop_intermediate<K: Key, C: Count>(
    table: View<K, C>,
    filter: RowFilter,
    cpu: Cpu,
) -> Result<Table<K, C>> {
    let len = table.thresholds.len();
    let mut thresholds = Buffer::allocate_reused(len)?;
    let (mut tp, mut fp) = (Buffer::allocate_reused(len)?, Buffer::allocate_reused(len)?);
    let (mut last, mut previous, mut cut) =
        (0, ClassCounts::<C>::default(), ClassCounts::<C>::default());
    // Each row is written at once, and overwritten if the next one shows that it does not matter.
    table.counts.for_each_block(cpu, &mut |first, cuts| {
        let (thresholds, tp, fp) = (&mut thresholds[..], &mut tp[..], &mut fp[..]);
        let (mut index, mut a, mut b) = (last, previous, cut);
        for (row, c) in (first..).zip(cuts.iter()) {
            let is_needed = match filter {
                RowFilter::SlopeChanges => {
                    (b.tp - a.tp != c.tp - b.tp) | (b.fp - a.fp != c.fp - b.fp)
                }
                RowFilter::TruePositiveChanges => a.tp != c.tp,
            };
            index += usize::from((row > 0) & (is_needed | (row <= 2)));
            (thresholds[index], tp[index], fp[index]) = (table.thresholds[row], c.tp, c.fp);
            (a, b) = (b, c);
        }
        (last, previous, cut) = (index, a, b);
    });
    let len = last + 1;
    Table::new(
        thresholds.truncated(len)?,
        tp.truncated(len)?,
        fp.truncated(len)?,
    )
}

/// The rows at the corners of the ROC curve's upper convex hull, from the first row to the last.
pub fn compute_hull<K: Key, C: Count>(table: View<K, C>, cpu: Cpu) -> Result<Table<K, C>> {
    let total = table.counts.total();
    // Whether the slope falls at `b`. Weights are taken as fractions, so that no product overflows.
    let is_corner = |a: ClassCounts<C>, b: ClassCounts<C>, c: ClassCounts<C>| {
        let (first, second) = (b - a, c - b);
        if C::IS_INTEGER {
            let product = |x: C, y: C| i128::from(x.to_i64()) * i128::from(y.to_i64());
            return product(first.tp, second.fp) > product(second.tp, first.fp);
        }
        let product =
            |x: C, y: C| x.to_f64() / total.tp.to_f64() * (y.to_f64() / total.fp.to_f64());
        product(first.tp, second.fp) > product(second.tp, first.fp) * (1.0 + 1e-12)
    };
    let mut corners: Vec<(usize, ClassCounts<C>)> = Vec::new();
    let mut add = |row: usize, cut: ClassCounts<C>| {
        while let [.., (_, a), (_, b)] = corners[..]
            && !is_corner(a, b, cut)
        {
            corners.pop();
        }
        try_push(&mut corners, (row, cut))
    };
    let (mut added, mut previous, mut cut) = (
        Ok(()),
        ClassCounts::<C>::default(),
        ClassCounts::<C>::default(),
    );
    table.counts.for_each_block(cpu, &mut |first, cuts| {
        for (row, next) in (first..).zip(cuts.iter()) {
            // Only a row that gains positives, before one that gains negatives, can be a corner.
            if (row == 1) | ((cut.tp != previous.tp) & (next.fp != cut.fp)) && added.is_ok() {
                added = add(row - 1, cut);
            }
            if next != cut {
                previous = cut;
            }
            cut = next;
        }
    });
    added?;
    add(table.thresholds.len() - 1, total)?;
    let thresholds = Buffer::collect(corners.iter().map(|&(row, _)| table.thresholds[row]))?;
    let tp = Buffer::collect(corners.iter().map(|(_, cut)| cut.tp))?;
    let fp = Buffer::collect(corners.iter().map(|(_, cut)| cut.fp))?;
    Table::new(thresholds, tp, fp)
}
