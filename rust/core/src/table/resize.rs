//! Shrinking and extending a table in place, for a merge that holds few rows twice.

use super::block_encoding::{BlockBase, BlockEncoded};
use super::{PartStart, Storage, Table};
use crate::count::{ClassCounts, Count};
use crate::error::{Error, Result};
use crate::sort_key::Key;
use crate::tuning::Tuning;

impl<K: Key, C: Count> Table<K, C> {
    /// Keeps the first rows, and releases the memory of the others.
    pub(super) fn shrink(&mut self, len: usize) {
        self.later_parts
            .truncate(self.later_parts.partition_point(|start| start.row < len));
        self.thresholds.shrink(len);
        match &mut self.storage {
            Storage::Plain { tp, fp } => {
                tp.shrink(len);
                fp.shrink(len);
            }
            Storage::BlockEncoded(BlockEncoded {
                block_bases,
                offsets,
            }) => {
                offsets.shrink(len);
                block_bases
                    .truncate(block_bases.partition_point(|block_base| block_base.row < len));
            }
        }
    }

    /// Adds the rows of `later` to a block-encoded table: as parts of their own if `starts_part`,
    /// and otherwise as the lower scores of its only part.
    pub(super) fn append(
        &mut self,
        later: &Self,
        starts_part: bool,
        tuning: &Tuning,
    ) -> Result<()> {
        let (above, skipped) = match starts_part {
            true => (ClassCounts::default(), 0),
            false => (self.as_view().counts.total().cast(), 1),
        };
        let len = self.thresholds.len();
        let (Storage::BlockEncoded(encoded), Storage::BlockEncoded(later_encoded)) =
            (&mut self.storage, &later.storage)
        else {
            return Err(Error::LengthMismatch);
        };
        let (bases, threads) = (
            &later_encoded.block_bases,
            tuning.count_scan_threads(later.thresholds.len()),
        );
        encoded.block_bases.try_reserve_exact(bases.len())?;
        self.later_parts.try_reserve_exact(later.part_count())?;
        encoded
            .offsets
            .extend(&later_encoded.offsets[skipped..], threads)?;
        if let Err(error) = self
            .thresholds
            .extend(&later.thresholds[skipped..], threads)
        {
            encoded.offsets.shrink(len);
            return Err(error);
        }
        if starts_part {
            let starts =
                std::iter::once(PartStart::default()).chain(later.later_parts.iter().copied());
            self.later_parts.extend(starts.map(|start| PartStart {
                row: len + start.row,
                block_base: encoded.block_bases.len() + start.block_base,
            }));
        }
        // A block base that only a skipped row uses is left out with it.
        let first_base = bases.partition_point(|block_base| block_base.row <= skipped) - 1;
        let moved = bases[first_base..].iter().map(|block_base| BlockBase {
            row: len + block_base.row.saturating_sub(skipped),
            counts: block_base.counts + above,
        });
        encoded
            .block_bases
            .extend(moved.filter(|block_base| block_base.row < encoded.offsets.len()));
        Ok(())
    }
}
