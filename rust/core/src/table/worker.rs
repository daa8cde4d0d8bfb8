//! Turning one bucket of packed keys into rows of a table, while it is in cache.

use std::ops::Range;

use super::builder::SegmentWriter;
use super::scanner::CumulativeCountScanner;
use crate::count::{ClassCounts, Count};
use crate::error::Result;
use crate::runtime::cpu::Cpu;
use crate::sort::Sorter;
use crate::sort_key::Key;

/// The scratch space that one thread needs for that.
#[derive(Default)]
pub(crate) struct Worker<K: Key> {
    pub sorter: Sorter,
    pub scanner: CumulativeCountScanner<K>,
}

impl<K: Key> Worker<K> {
    /// Sorts the packed keys in `range` of a segment and writes their cuts. Any weights are in the
    /// same range of `out.tp`. Returns the counts after them, given those `above`.
    pub fn write_bucket<C: Count>(
        &mut self,
        cpu: Cpu,
        out: &mut SegmentWriter<K, C>,
        range: Range<usize>,
        is_negative: bool,
        above: ClassCounts<C>,
    ) -> Result<ClassCounts<C>> {
        if C::IS_INTEGER {
            self.sorter.sort_packed(cpu, &mut out.keys[range.clone()])?;
            let counts = self.write_sorted(cpu, out, range, is_negative, above.cast())?;
            return Ok(counts.cast());
        }
        // Summed from 0 and then offset, so that the weights round as they do in a plain sweep.
        let first = out.metadata.len;
        let weight = self.write_weighted(cpu, out, range, is_negative)?;
        out.add_weight_above(cpu, first..out.metadata.len, above);
        above.checked_add(weight)
    }

    /// [`Self::write_bucket`] for unweighted keys that are already in order of score.
    pub fn write_sorted<C: Count>(
        &mut self,
        cpu: Cpu,
        out: &mut SegmentWriter<K, C>,
        range: Range<usize>,
        is_negative: bool,
        above: ClassCounts<i64>,
    ) -> Result<ClassCounts<i64>> {
        self.scanner.start_bucket(above);
        while let Some(cuts) = self.scanner.scan_next(cpu, &out.keys[range.clone()]) {
            out.push_cuts(cpu, cuts, is_negative)?;
        }
        Ok(self.scanner.counts())
    }

    /// [`Self::write_bucket`] for weighted keys with nothing above them.
    pub fn write_weighted<C: Count>(
        &mut self,
        cpu: Cpu,
        out: &mut SegmentWriter<K, C>,
        range: Range<usize>,
        is_negative: bool,
    ) -> Result<ClassCounts<C>> {
        let (keys, weights) = (&mut out.keys[range.clone()], &mut out.tp[range.clone()]);
        self.sorter.sort_with_payloads(cpu, keys, weights)?;
        Ok(
            out.accumulate_weights(cpu, range, is_negative, |key, items| {
                ClassCounts::from_label(key.label(), items.tp)
            }),
        )
    }
}
