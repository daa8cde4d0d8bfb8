//! Writing a table on several threads, before it is known how many rows each will write.
//!
//! Each task writes to a disjoint output segment whose capacity is its maximum row count. Tied
//! scores leave a gap at the end of a segment, which [`TableBuilder::finish`] closes.

use std::ops::Range;

use bytemuck::cast_slice_mut;

use super::block_encoding::{BlockBase, BlockEncoded, Offset, try_get_offset};
use super::scanner::Cuts;
use super::{PartStart, Storage, Table};
use crate::count::{ClassCounts, ClassSums, Count};
use crate::error::Result;
use crate::runtime::buffer::{Buffer, try_push};
use crate::runtime::cpu::{Cpu, vectorized};
use crate::runtime::parallel::{self, take_prefix};
use crate::sort_key::Key;
use crate::tuning::Tuning;

/// The columns of an unfinished table. Integer counts use `offsets`, and weights `tp` and `fp`.
pub(crate) struct TableBuilder<K, C> {
    /// Packed keys at first, which the thresholds overwrite.
    keys: Buffer<K>,
    offsets: Buffer<Offset>,
    /// With weights: those of the keys at first, which the counts overwrite.
    tp: Buffer<C>,
    fp: Buffer<C>,
}

/// One task's segment of a table.
pub(crate) struct SegmentWriter<'b, K, C> {
    pub keys: &'b mut [K],
    offsets: &'b mut [Offset],
    pub tp: &'b mut [C],
    pub fp: &'b mut [C],
    pub metadata: SegmentMetadata,
}

/// What a task wrote, with rows numbered from the start of its segment.
#[derive(Default)]
pub(crate) struct SegmentMetadata {
    capacity: usize,
    pub len: usize,
    block_bases: Vec<BlockBase>,
    part_starts: Vec<PartStart>,
}

impl<K: Key, C: Count> TableBuilder<K, C> {
    pub fn with_capacity(capacity: usize) -> Result<Self> {
        let weights = Buffer::allocate_reused(if C::IS_INTEGER { 0 } else { capacity })?;
        Self::from_buffers(Buffer::allocate_reused(capacity)?, weights)
    }

    /// A builder that takes over the memory of some keys, and of their weights if they have any.
    pub fn from_buffers(keys: Buffer<K>, weights: Buffer<C>) -> Result<Self> {
        Ok(Self {
            offsets: Buffer::allocate_reused(if C::IS_INTEGER { keys.len() } else { 0 })?,
            fp: Buffer::allocate_reused(weights.len())?,
            tp: weights,
            keys,
        })
    }

    /// [`Buffer::prefault_pages`] for the columns that [`Self::from_buffers`] allocated.
    pub fn prefault_counts(&mut self, threads: usize) -> Result<()> {
        self.offsets.prefault_pages(threads)?;
        self.fp.prefault_pages(threads)
    }

    /// The whole capacity, for [`SegmentWriter::take_segment`] to divide.
    pub fn as_writer(&mut self) -> SegmentWriter<'_, K, C> {
        SegmentWriter {
            keys: &mut self.keys,
            offsets: &mut self.offsets,
            tp: &mut self.tp,
            fp: &mut self.fp,
            metadata: SegmentMetadata::default(),
        }
    }

    /// The table, from the metadata of each segment in order.
    pub fn finish(
        mut self,
        segments: Vec<SegmentMetadata>,
        tuning: &Tuning,
    ) -> Result<Table<K, C>> {
        let len = segments.iter().map(|segment| segment.len).sum();
        if segments.iter().rev().skip(1).any(|s| s.len < s.capacity) {
            let columns: [(&mut [u8], usize); 4] = [
                (cast_slice_mut(&mut self.keys), size_of::<K>()),
                (cast_slice_mut(&mut self.offsets), size_of::<Offset>()),
                (cast_slice_mut(&mut self.tp), size_of::<C>()),
                (cast_slice_mut(&mut self.fp), size_of::<C>()),
            ];
            let used = columns.into_iter().filter(|(bytes, _)| !bytes.is_empty());
            parallel::map(tuning.count_scan_threads(len), used, |(bytes, size)| {
                let sizes = segments.iter().map(|s| (s.capacity * size, s.len * size));
                parallel::close_gaps(bytes, sizes);
                Ok(())
            })?;
        }
        let (mut block_bases, mut part_starts, mut row) = (Vec::new(), Vec::new(), 0);
        block_bases.try_reserve_exact(segments.iter().map(|s| s.block_bases.len()).sum())?;
        part_starts.try_reserve_exact(segments.iter().map(|s| s.part_starts.len()).sum())?;
        for segment in segments {
            part_starts.extend(segment.part_starts.iter().map(|start| PartStart {
                row: row + start.row,
                block_base: block_bases.len() + start.block_base,
            }));
            block_bases.extend(segment.block_bases.iter().map(|base| BlockBase {
                row: row + base.row,
                ..*base
            }));
            row += segment.len;
        }
        part_starts.drain(..part_starts.len().min(1));
        let storage = if C::IS_INTEGER {
            let offsets = self.offsets.truncated(len)?;
            Storage::BlockEncoded(BlockEncoded {
                block_bases,
                offsets,
            })
        } else {
            let (tp, fp) = (self.tp.truncated(len)?, self.fp.truncated(len)?);
            Storage::Plain { tp, fp }
        };
        Ok(Table {
            thresholds: self.keys.truncated(len)?.cast(),
            storage,
            later_parts: part_starts,
        })
    }
}

impl<K: Key, C: Count> SegmentWriter<'_, K, C> {
    /// Splits off the first `capacity` rows, as a segment of their own.
    pub fn take_segment(&mut self, capacity: usize) -> Self {
        let (encoded_len, plain_len) = if C::IS_INTEGER {
            (capacity, 0)
        } else {
            (0, capacity)
        };
        Self {
            keys: take_prefix(&mut self.keys, capacity),
            offsets: take_prefix(&mut self.offsets, encoded_len),
            tp: take_prefix(&mut self.tp, plain_len),
            fp: take_prefix(&mut self.fp, plain_len),
            metadata: SegmentMetadata {
                capacity,
                ..SegmentMetadata::default()
            },
        }
    }

    /// Adds the weight `above` some rows to their weights, which were summed from 0.
    pub fn add_weight_above(&mut self, cpu: Cpu, rows: Range<usize>, above: ClassCounts<C>) {
        if above == ClassCounts::default() {
            return;
        }
        let (tp, fp) = (&mut self.tp[rows.clone()], &mut self.fp[rows]);
        vectorized!(cpu, {
            for (tp, fp) in tp.iter_mut().zip(fp) {
                (*tp, *fp) = (above.tp + *tp, above.fp + *fp);
            }
        });
    }

    /// Begins a part, with the row whose threshold is infinite.
    pub fn start_part(&mut self) -> Result<()> {
        let (row, block_base) = (self.metadata.len, self.metadata.block_bases.len());
        try_push(
            &mut self.metadata.part_starts,
            PartStart { row, block_base },
        )?;
        if C::IS_INTEGER {
            let counts = ClassCounts::default();
            try_push(&mut self.metadata.block_bases, BlockBase { row, counts })?;
        }
        self.push(K::round(f64::INFINITY), ClassCounts::default())
    }

    /// Adds one row.
    #[inline(always)]
    pub fn push(&mut self, threshold: K::Score, counts: ClassCounts<C>) -> Result<()> {
        let (row, bases) = (self.metadata.len, &mut self.metadata.block_bases);
        self.keys[row] = bytemuck::cast(threshold);
        self.metadata.len += 1;
        if !C::IS_INTEGER {
            (self.tp[row], self.fp[row]) = (counts.tp, counts.fp);
            return Ok(());
        }
        let counts = counts.cast();
        let offset = bases
            .last()
            .and_then(|base| try_get_offset(base.counts, counts));
        self.offsets[row] = offset.unwrap_or(0);
        offset.map_or_else(|| try_push(bases, BlockBase { row, counts }), |_| Ok(()))
    }

    /// Adds the cuts of one run of unweighted keys, whose scores all have one sign.
    #[inline]
    pub fn push_cuts(&mut self, cpu: Cpu, cuts: Cuts<K>, is_negative: bool) -> Result<()> {
        let (row, bases) = (self.metadata.len, &mut self.metadata.block_bases);
        if cuts.keys.is_empty() {
            return Ok(());
        }
        if bases.last().is_none_or(|last| last.counts != cuts.base) {
            let counts = cuts.base;
            try_push(bases, BlockBase { row, counts })?;
        }
        self.metadata.len += cuts.keys.len();
        let rows = row..self.metadata.len;
        let outputs = self.keys[rows.clone()]
            .iter_mut()
            .zip(&mut self.offsets[rows]);
        let pairs = outputs.zip(cuts.keys.iter().zip(cuts.offsets));
        vectorized!(cpu, {
            let is_negative = { is_negative };
            for ((threshold, output_offset), (key, &offset)) in pairs {
                *threshold = key.unpack_score_bits(is_negative);
                *output_offset = offset;
            }
        });
        Ok(())
    }

    /// Adds the cuts of the sorted packed keys in `range`, with their weights summed from 0, and
    /// returns the sum. `get_weights` gives a row's weight in each class from its key and its items
    /// of `tp` and `fp`.
    #[inline(always)]
    pub fn accumulate_weights(
        &mut self,
        cpu: Cpu,
        range: Range<usize>,
        is_negative: bool,
        get_weights: impl Fn(K, ClassCounts<C>) -> ClassCounts<C>,
    ) -> ClassCounts<C> {
        let (first, end) = (self.metadata.len, range.end);
        let (keys, tp, fp) = (&mut *self.keys, &mut *self.tp, &mut *self.fp);
        // The loop owns everything that it changes, so that those values stay in registers.
        let (len, total) = vectorized!(cpu, {
            let (mut row, mut sums) = (first, ClassSums::<C>::default());
            let (keys, tp, fp) = (&mut keys[..end], &mut tp[..end], &mut fp[..end]);
            for index in range {
                let key = keys[index];
                sums.add(get_weights(
                    key,
                    ClassCounts {
                        tp: tp[index],
                        fp: fp[index],
                    },
                ));
                let is_last = keys
                    .get(index + 1)
                    .is_none_or(|next| !next.is_tied_with(key));
                let counts = sums.get();
                (keys[row], tp[row], fp[row]) = (key, counts.tp, counts.fp);
                row += usize::from(is_last);
            }
            let is_negative = { is_negative };
            for key in &mut keys[first..row] {
                *key = key.unpack_score_bits(is_negative);
            }
            (row, sums.get())
        });
        self.metadata.len = len;
        total
    }
}
