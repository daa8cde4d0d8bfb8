//! The table of a sweep, and everything that is a function of it.

pub(crate) mod block_encoding;
pub(crate) mod builder;
pub(crate) mod count_columns;
pub(crate) mod counts;
pub(crate) mod dynamic;
pub(crate) mod merge;
pub(crate) mod merge_queue;
mod resize;
pub(crate) mod scanner;
pub(crate) mod steps;
pub(crate) mod worker;

use std::ops::Range;

use block_encoding::{BlockEncoded, EncodedSlice};
use count_columns::CountColumns;
use counts::{Counts, Encoding};

use crate::count::{ClassCounts, Count};
use crate::error::{Error, Result};
use crate::runtime::buffer::Buffer;
use crate::runtime::parallel;
use crate::sort_key::Key;
use crate::tuning::Tuning;

/// Infinity and then the distinct scores, descending, with the counts at or above each.
///
/// The tables of several groups or columns are held as the parts of one, end to end.
pub struct Table<K: Key, C> {
    pub(crate) thresholds: Buffer<K::Score>,
    pub(crate) storage: Storage<C>,
    /// Where each part after the first starts.
    pub(crate) later_parts: Vec<PartStart>,
}

pub(crate) enum Storage<C> {
    Plain {
        tp: Buffer<C>,
        fp: Buffer<C>,
    },
    /// Only ever of integer counts.
    BlockEncoded(BlockEncoded),
}

/// The first row of a part and, if the counts are block-encoded, its first block base.
#[derive(Clone, Copy, Default)]
pub(crate) struct PartStart {
    pub row: usize,
    pub block_base: usize,
}

impl<K: Key, C: Count> Table<K, C> {
    /// A table of one part, from plain columns of one length.
    pub fn new(thresholds: Buffer<K::Score>, tp: Buffer<C>, fp: Buffer<C>) -> Result<Self> {
        if thresholds.is_empty() || [tp.len(), fp.len()] != [thresholds.len(); 2] {
            return Err(Error::LengthMismatch);
        }
        Ok(Self {
            thresholds,
            storage: Storage::Plain { tp, fp },
            later_parts: Vec::new(),
        })
    }

    /// The same plain table, divided before each of these ascending rows.
    pub fn split_parts(mut self, rows: &[usize]) -> Result<Self> {
        let is_inside = |row: &usize| (1..self.thresholds.len()).contains(row);
        let is_plain = matches!(self.storage, Storage::Plain { .. });
        if !(is_plain && rows.is_sorted_by(|a, b| a < b) && rows.iter().all(is_inside)) {
            return Err(Error::LengthMismatch);
        }
        self.later_parts = rows
            .iter()
            .map(|&row| PartStart { row, block_base: 0 })
            .collect();
        Ok(self)
    }

    /// The number of parts.
    pub fn part_count(&self) -> usize {
        self.later_parts.len() + 1
    }

    /// The rows of all parts.
    pub fn as_view(&self) -> View<'_, K, C> {
        self.get_view(PartStart::default(), None)
    }

    /// The rows of one part.
    pub fn get_part(&self, part: usize) -> View<'_, K, C> {
        let start = part.checked_sub(1).map(|part| self.later_parts[part]);
        self.get_view(start.unwrap_or_default(), self.later_parts.get(part))
    }

    fn get_view(&self, start: PartStart, end: Option<&PartStart>) -> View<'_, K, C> {
        let rows = start.row..end.map_or(self.thresholds.len(), |end| end.row);
        let encoding = match &self.storage {
            Storage::Plain { tp, fp } => {
                Encoding::Plain(CountColumns { tp, fp }.slice(rows.clone()))
            }
            Storage::BlockEncoded(BlockEncoded {
                block_bases,
                offsets,
            }) => Encoding::BlockEncoded(EncodedSlice {
                block_bases: &block_bases
                    [start.block_base..end.map_or(block_bases.len(), |end| end.block_base)],
                offsets: &offsets[rows.clone()],
                first: start.row,
            }),
        };
        View {
            thresholds: &self.thresholds[rows],
            counts: Counts(encoding),
        }
    }

    /// Fills `out` with the same number of items for each part. `compute` gets the part's index,
    /// its rows, its slice of `out`, and the threads that are left to it.
    pub fn for_each_part<T: Send>(
        &self,
        out: &mut [T],
        tuning: &Tuning,
        compute: impl Fn(usize, View<K, C>, &mut [T], &Tuning) -> Result<()> + Sync,
    ) -> Result<()> {
        let width = out.len() / self.part_count();
        let threads = tuning.count_scan_threads(self.thresholds.len() + 32 * out.len());
        let (threads, task_tuning) = match self.part_count() < 2 * threads {
            true => (1, *tuning),
            false => (threads, tuning.single_threaded()),
        };
        let mut rest = out;
        let tasks = parallel::split_range(self.part_count(), 8 * threads)
            .map(|parts| (parallel::take_prefix(&mut rest, parts.len() * width), parts));
        parallel::map(threads, tasks, |(mut out, mut parts)| {
            parts.try_for_each(|part| {
                let out = parallel::take_prefix(&mut out, width);
                compute(part, self.get_part(part), out, &task_tuning)
            })
        })
        .map(drop)
    }

    /// Adds to every row the counts of rows that lie above the whole table.
    pub(crate) fn add_offset(&mut self, above: ClassCounts<C>) {
        match &mut self.storage {
            Storage::Plain { tp, fp } => {
                tp.iter_mut().for_each(|tp| *tp = *tp + above.tp);
                fp.iter_mut().for_each(|fp| *fp = *fp + above.fp);
            }
            Storage::BlockEncoded(encoded) => {
                for block_base in &mut encoded.block_bases {
                    block_base.counts = block_base.counts + above.cast();
                }
            }
        }
    }
}

/// Borrowed rows of a table.
#[derive(Clone, Copy)]
pub struct View<'a, K: Key, C> {
    /// The thresholds.
    pub thresholds: &'a [K::Score],
    /// The counts at each.
    pub counts: Counts<'a, C>,
}

impl<K: Key, C: Count> View<'_, K, C> {
    /// The row that flags the same scores as `threshold`, once that is rounded to their type.
    pub fn locate(self, threshold: f64) -> usize {
        let threshold = K::round(threshold);
        let flagged = self.thresholds.partition_point(|&score| score >= threshold);
        flagged.saturating_sub(1)
    }

    /// The threshold of one row.
    pub fn threshold(self, row: usize) -> f64 {
        self.thresholds[row].into()
    }

    /// Some rows.
    pub fn slice(self, rows: Range<usize>) -> Self {
        Self {
            thresholds: &self.thresholds[rows.clone()],
            counts: self.counts.slice(rows),
        }
    }

    /// A plain table of its own, with thresholds and counts that may be of wider types.
    pub fn to_table<W: Key, D: Count>(self, tuning: &Tuning) -> Result<Table<W, D>> {
        let column = |is_positive| {
            self.counts.map(tuning, |columns, out: &mut [D]| {
                let counts = out.iter_mut().zip(columns.column(is_positive));
                counts.for_each(|(to, &from)| *to = D::from_count(from));
            })
        };
        let mut thresholds = Buffer::allocate_reused(self.thresholds.len())?;
        for (to, &from) in thresholds.iter_mut().zip(self.thresholds) {
            *to = W::round(from.into());
        }
        Table::new(thresholds, column(true)?, column(false)?)
    }
}
