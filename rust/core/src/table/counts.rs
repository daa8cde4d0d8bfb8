//! Borrowed counts at descending thresholds, as plain columns or block-encoded.

use std::ops::Range;

use super::block_encoding::EncodedSlice;
use super::count_columns::CountColumns;
use crate::count::{ClassCounts, Count, MAX_EXACT_COUNT};
use crate::error::Result;
use crate::runtime::buffer::Buffer;
use crate::runtime::cpu::Cpu;
use crate::runtime::parallel;
use crate::tuning::BLOCK_LEN;
use crate::tuning::Tuning;

/// Counts in either form. Functions of a table read them a block at a time.
#[derive(Clone, Copy)]
pub struct Counts<'a, C>(pub(super) Encoding<'a, C>);

#[derive(Clone, Copy)]
pub(super) enum Encoding<'a, C> {
    Plain(CountColumns<'a, C>),
    /// Integer counts, which are read as `f64` only if that is exact.
    BlockEncoded(EncodedSlice<'a>),
}

impl<'a, C> From<CountColumns<'a, C>> for Counts<'a, C> {
    fn from(columns: CountColumns<'a, C>) -> Self {
        Self(Encoding::Plain(columns))
    }
}

impl<'a, C: Count> Counts<'a, C> {
    /// The number of rows.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(self) -> usize {
        match self.0 {
            Encoding::Plain(columns) => columns.len(),
            Encoding::BlockEncoded(encoded) => encoded.len(),
        }
    }

    /// One row.
    #[inline]
    pub fn get(self, row: usize) -> ClassCounts<C> {
        match self.0 {
            Encoding::Plain(columns) => columns.get(row),
            Encoding::BlockEncoded(encoded) => encoded.get(row).cast(),
        }
    }

    /// Some rows.
    pub fn slice(self, rows: Range<usize>) -> Self {
        Self(match self.0 {
            Encoding::Plain(columns) => Encoding::Plain(columns.slice(rows)),
            Encoding::BlockEncoded(encoded) => Encoding::BlockEncoded(encoded.slice(rows)),
        })
    }

    /// The class totals of a whole table: its last row.
    pub fn total(self) -> ClassCounts<C> {
        let last = self.len().checked_sub(1);
        last.map_or_else(ClassCounts::default, |row| self.get(row))
    }

    /// The columns, if they are held as such.
    pub fn as_columns(self) -> Option<CountColumns<'a, C>> {
        match self.0 {
            Encoding::Plain(columns) => Some(columns),
            Encoding::BlockEncoded(_) => None,
        }
    }

    /// The rows of a short encoded table, for which decoding by block would take most of the time.
    #[inline(always)]
    pub(crate) fn iter_short(self) -> Option<impl Iterator<Item = ClassCounts<C>> + Clone> {
        match self.0 {
            Encoding::BlockEncoded(encoded) if encoded.len() <= 64 => {
                Some(encoded.iter_single_run()?.map(ClassCounts::cast))
            }
            _ => None,
        }
    }

    /// The same counts as `f64`, if they are encoded and that is exact. Decoding straight to `f64`
    /// is faster than converting decoded integers.
    pub(crate) fn try_as_f64(self) -> Option<Counts<'a, f64>> {
        let total = self.total().cast::<f64>();
        match self.0 {
            Encoding::BlockEncoded(encoded) if total.tp.max(total.fp) < MAX_EXACT_COUNT => {
                Some(Counts(Encoding::BlockEncoded(encoded)))
            }
            _ => None,
        }
    }

    /// Passes all the rows to `visit` in order, some at a time, with the index of the first.
    pub(crate) fn for_each_block(self, cpu: Cpu, visit: &mut dyn FnMut(usize, CountColumns<C>)) {
        match self.0 {
            Encoding::Plain(columns) if columns.len() == 0 => (),
            Encoding::Plain(columns) => visit(0, columns),
            // Clearing a whole block would take longer than reading a short table does.
            Encoding::BlockEncoded(encoded) if encoded.len() <= 32 => {
                encoded.for_each_block::<C, 32>(cpu, visit)
            }
            Encoding::BlockEncoded(encoded) => encoded.for_each_block::<C, BLOCK_LEN>(cpu, visit),
        }
    }

    /// The number of leading rows for which `predicate` is true, if it is false for all the others.
    pub fn partition_point(self, predicate: impl Fn(ClassCounts<C>) -> bool) -> usize {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            match predicate(self.get(middle)) {
                true => low = middle + 1,
                false => high = middle,
            }
        }
        low
    }

    /// A new column with an item for each row. `fill` gets some rows, and the output for them.
    pub(crate) fn map<T: bytemuck::Pod + Send>(
        self,
        tuning: &Tuning,
        fill: impl Fn(CountColumns<C>, &mut [T]) + Sync,
    ) -> Result<Buffer<T>> {
        let mut out = Buffer::allocate_reused(self.len())?;
        parallel::fill(
            tuning.count_scan_threads(self.len()),
            &mut out,
            |rows, out| {
                let mut visit =
                    |row, columns: CountColumns<C>| fill(columns, &mut out[row..][..columns.len()]);
                self.slice(rows).for_each_block(tuning.cpu, &mut visit);
                Ok(())
            },
        )?;
        Ok(out)
    }

    /// The counts of one class, as a new column.
    pub fn decode_column(self, is_positive: bool, tuning: &Tuning) -> Result<Buffer<C>> {
        let Encoding::BlockEncoded(encoded) = self.0 else {
            return self.map(tuning, |columns, out| {
                out.copy_from_slice(columns.column(is_positive));
            });
        };
        let mut out = Buffer::<i64>::allocate_reused(self.len())?;
        parallel::fill(
            tuning.count_scan_threads(self.len()),
            &mut out,
            |rows, out| {
                encoded
                    .slice(rows)
                    .decode_column(tuning.cpu, is_positive, out);
                Ok(())
            },
        )?;
        Ok(out.cast())
    }
}
