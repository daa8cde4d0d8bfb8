//! Borrowed `tp` and `fp` columns.

use std::ops::Range;

use crate::count::{ClassCounts, Count};
use crate::error::{Error, Result};

/// Plain columns of counts.
#[derive(Clone, Copy)]
pub struct CountColumns<'a, C> {
    pub(crate) tp: &'a [C],
    pub(crate) fp: &'a [C],
}

impl<'a, C: Count> CountColumns<'a, C> {
    /// Two columns of one length.
    pub fn new(tp: &'a [C], fp: &'a [C]) -> Result<Self> {
        (tp.len() == fp.len())
            .then_some(Self { tp, fp })
            .ok_or(Error::LengthMismatch)
    }

    /// The number of rows.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(self) -> usize {
        self.tp.len()
    }

    /// One row.
    #[inline(always)]
    pub fn get(self, row: usize) -> ClassCounts<C> {
        ClassCounts {
            tp: self.tp[row],
            fp: self.fp[row],
        }
    }

    /// Some rows.
    #[inline(always)]
    pub fn slice(self, rows: Range<usize>) -> Self {
        Self {
            tp: &self.tp[rows.clone()],
            fp: &self.fp[rows],
        }
    }

    /// The column of one class.
    pub fn column(self, is_positive: bool) -> &'a [C] {
        if is_positive { self.tp } else { self.fp }
    }

    #[inline(always)]
    pub(crate) fn iter(self) -> impl Iterator<Item = ClassCounts<C>> + Clone {
        self.tp
            .iter()
            .zip(self.fp)
            .map(|(&tp, &fp)| ClassCounts { tp, fp })
    }

    pub(crate) fn last(self) -> Option<ClassCounts<C>> {
        Some(self.get(self.len().checked_sub(1)?))
    }

    /// The class totals of a whole table: its last row.
    pub fn total(self) -> ClassCounts<C> {
        self.last().unwrap_or_default()
    }
}
