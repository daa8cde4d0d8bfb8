//! Integer counts in about two bytes a cut, by frame-of-reference encoding.
//!
//! A block base holds full counts, and each cut after it holds only an offset from them: a byte for
//! each class. A new base comes before either byte would overflow, so there is about one for every
//! 240 input rows. Reading a cut takes an addition, and no running sum.

use std::ops::Range;

use super::count_columns::CountColumns;
use crate::count::{ClassCounts, Count};
use crate::runtime::buffer::Buffer;
use crate::runtime::cpu::{Cpu, vectorized};

/// The positives in the low byte, and the negatives in the high one.
pub(crate) type Offset = u16;

/// The offset of fewer than 256 rows.
#[inline(always)]
pub(crate) const fn make_offset(positives: usize, row_count: usize) -> Offset {
    (positives + ((row_count - positives) << 8)) as Offset
}

/// The counts at an offset from `base`.
#[inline(always)]
pub(crate) fn add_offset(base: ClassCounts<i64>, offset: Offset) -> ClassCounts<i64> {
    ClassCounts {
        tp: base.tp + i64::from(offset & 0xff),
        fp: base.fp + i64::from(offset >> 8),
    }
}

/// The offset of `counts` from a `base` that is no higher, if it fits.
#[inline(always)]
pub(crate) fn try_get_offset(base: ClassCounts<i64>, counts: ClassCounts<i64>) -> Option<Offset> {
    let ClassCounts { tp, fp } = counts - base;
    ((tp | fp) as u64 <= 0xff).then_some((tp + (fp << 8)) as Offset)
}

/// Writes the counts at each offset from `base`.
#[inline(always)]
pub(crate) fn decode_offsets<C: Count>(
    base: ClassCounts<i64>,
    offsets: &[Offset],
    tp: &mut [C],
    fp: &mut [C],
) {
    let base = base.cast::<C>();
    for (&offset, (tp, fp)) in offsets.iter().zip(tp.iter_mut().zip(fp)) {
        let [positives, negatives] = [offset as u8, (offset >> 8) as u8];
        (*tp, *fp) = (base.tp + positives.into(), base.fp + negatives.into());
    }
}

/// The counts that the offsets are added to, from `row` up to the next base's.
#[derive(Clone, Copy)]
pub(crate) struct BlockBase {
    pub row: usize,
    pub counts: ClassCounts<i64>,
}

/// Row 0 has a base, and no two bases have the same row.
pub(crate) struct BlockEncoded {
    pub block_bases: Vec<BlockBase>,
    pub offsets: Buffer<Offset>,
}

/// Consecutive rows of encoded counts.
#[derive(Clone, Copy)]
pub(super) struct EncodedSlice<'a> {
    /// At least the bases that the rows need.
    pub block_bases: &'a [BlockBase],
    pub offsets: &'a [Offset],
    /// The index that the bases give to the first row.
    pub first: usize,
}

impl<'a> EncodedSlice<'a> {
    pub fn len(self) -> usize {
        self.offsets.len()
    }

    /// The bases from that of `row` on.
    #[inline]
    fn find_bases(self, row: usize) -> &'a [BlockBase] {
        let end = self
            .block_bases
            .partition_point(|base| base.row <= self.first + row);
        &self.block_bases[end.saturating_sub(1)..]
    }

    #[inline]
    pub fn get(self, row: usize) -> ClassCounts<i64> {
        add_offset(self.find_bases(row)[0].counts, self.offsets[row])
    }

    /// The counts of every row, if they share one base.
    #[inline(always)]
    pub fn iter_single_run(self) -> Option<impl Iterator<Item = ClassCounts<i64>> + Clone> {
        let &[base] = self.block_bases else {
            return None;
        };
        Some(
            self.offsets
                .iter()
                .map(move |&offset| add_offset(base.counts, offset)),
        )
    }

    pub fn slice(self, rows: Range<usize>) -> Self {
        Self {
            first: self.first + rows.start,
            offsets: &self.offsets[rows],
            ..self
        }
    }

    /// The counts of each base, with its rows.
    #[inline(always)]
    fn iter_runs(self) -> impl Iterator<Item = (ClassCounts<i64>, Range<usize>)> {
        let bases = self.find_bases(0);
        (0..bases.len()).map_while(move |index| {
            let start = bases[index].row.saturating_sub(self.first);
            let next = bases.get(index + 1);
            let end = next.map_or(self.len(), |next| self.len().min(next.row - self.first));
            (start < end).then_some((bases[index].counts, start..end))
        })
    }

    /// Decodes up to `N` rows at a time for `visit`, which also gets the index of the first.
    pub fn for_each_block<C: Count, const N: usize>(
        self,
        cpu: Cpu,
        mut visit: impl FnMut(usize, CountColumns<C>),
    ) {
        #[repr(align(64))]
        struct Aligned<C, const N: usize>([[C; N]; 2]);
        let Aligned([tp, fp]) = &mut Aligned([[C::default(); N]; 2]);
        let mut start = 0;
        for (base, mut rows) in self.iter_runs() {
            while !rows.is_empty() {
                let end = rows.end.min(start + N);
                let (offsets, index) = (&self.offsets[rows.start..end], rows.start - start);
                let (tp_rest, fp_rest) = (&mut tp[index..], &mut fp[index..]);
                vectorized!(cpu, decode_offsets(base, offsets, tp_rest, fp_rest));
                rows.start = end;
                if end == start + N || end == self.len() {
                    let (tp, fp) = (&tp[..end - start], &fp[..end - start]);
                    visit(start, CountColumns { tp, fp });
                    start = end;
                }
            }
        }
    }

    /// Writes the counts of one class.
    pub fn decode_column(self, cpu: Cpu, is_positive: bool, out: &mut [i64]) {
        vectorized!(cpu, {
            for (base, rows) in self.iter_runs() {
                for (count, &offset) in out[rows.clone()].iter_mut().zip(&self.offsets[rows]) {
                    let counts = add_offset(base, offset);
                    *count = if is_positive { counts.tp } else { counts.fp };
                }
            }
        });
    }
}
