//! Scanning a sorted bucket of unweighted rows for its cuts: one for each distinct score.

use fearless_simd::prelude::*;
use fearless_simd::{mask16x8, u16x8};

use super::block_encoding::{Offset, add_offset, make_offset};
use crate::count::ClassCounts;
use crate::runtime::cpu::{Cpu, vectorized, with_simd};
use crate::sort_key::{Key, count_positives};

/// The keys scanned at a time: whole steps, and few enough for one byte to count.
pub(crate) const RUN_LEN: usize = 240;
/// The keys of one step of the vector loop, which is the most lanes that a vector of keys has.
const STEP_LEN: usize = 16;

/// For each byte of eight labels, the offset after each of those rows.
static PREFIX_OFFSETS: [[Offset; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut index = 0;
    while index < 256 * 8 {
        let (labels, row) = (index / 8, index % 8);
        let positives = (labels & ((2 << row) - 1) as usize).count_ones() as usize;
        table[labels][row] = make_offset(positives, row + 1);
        index += 1;
    }
    table
};

/// The cuts of one run of keys.
pub(crate) struct Cuts<'a, K> {
    /// A packed key with each cut's score.
    pub keys: &'a [K],
    pub offsets: &'a [Offset],
    /// The counts before the run, which the offsets are added to.
    pub base: ClassCounts<i64>,
}

/// Turns a bucket into cuts, one run of keys at a time.
#[repr(C, align(64))]
pub(crate) struct CumulativeCountScanner<K> {
    /// Long enough that a vector can be stored at any `u8` index with no bounds check.
    keys: [K; 256 + STEP_LEN],
    offsets: [Offset; 256 + STEP_LEN],
    /// The counts of all rows up to the last one scanned.
    counts: ClassCounts<i64>,
    position: usize,
}

impl<K: Key> Default for CumulativeCountScanner<K> {
    fn default() -> Self {
        Self {
            keys: [K::default(); _],
            offsets: [0; _],
            counts: ClassCounts::default(),
            position: 0,
        }
    }
}

impl<K: Key> CumulativeCountScanner<K> {
    /// Begins a bucket that has the counts `above` before it.
    pub fn start_bucket(&mut self, above: ClassCounts<i64>) {
        (self.counts, self.position) = (above, 0);
    }

    /// The counts of all rows up to the last one scanned.
    pub fn counts(&self) -> ClassCounts<i64> {
        self.counts
    }

    /// The cuts of the bucket's next run, or `None` at its end. The caller may overwrite as many of
    /// the bucket's first keys as it has been given cuts.
    pub fn scan_next(&mut self, cpu: Cpu, bucket: &[K]) -> Option<Cuts<'_, K>> {
        let rest = &bucket[self.position..];
        let (&first, len) = (rest.first()?, rest.len().min(RUN_LEN));
        let (cut_count, offset) = match rest.get(len) {
            Some(next) if next.is_tied_with(first) => (
                0,
                make_offset(vectorized!(cpu, count_positives(&rest[..len])), len),
            ),
            _ => with_simd!(cpu, |simd| vectorized!(
                simd,
                self.scan_run(simd, rest, len)
            )),
        };
        let base = self.counts;
        self.counts = add_offset(base, offset);
        self.position += len;
        let (keys, offsets) = (&self.keys[..cut_count], &self.offsets[..cut_count]);
        Some(Cuts {
            keys,
            offsets,
            base,
        })
    }

    /// Scans the first `len` keys, and returns the number of cuts and the offset after the last
    /// key.
    #[inline(always)]
    fn scan_run<S: Simd>(&mut self, simd: S, keys: &[K], len: usize) -> (usize, Offset) {
        let (lanes, label_bit) = (K::Native::<S>::LEN, K::from(true));
        let (mut cut_count, mut offset) = (0u8, 0);
        // Each key is compared with the next, so the bucket's last key is left to the scalar loop.
        let vector_len = len.min(keys.len() - 1) / STEP_LEN * STEP_LEN;
        let steps = keys[..vector_len].as_chunks::<STEP_LEN>().0;
        for (step, next) in steps.iter().zip(keys[1..].as_chunks::<STEP_LEN>().0) {
            let (mut labels, mut ends, mut key_count) = (0, 0, cut_count);
            for lane in (0..STEP_LEN).step_by(lanes) {
                let vector = K::Native::from_slice(simd, &step[lane..][..lanes]);
                let next = K::Native::from_slice(simd, &next[lane..][..lanes]);
                let is_end = (vector | label_bit).simd_ne(next | label_bit);
                let output = &mut self.keys[usize::from(key_count)..][..lanes];
                vector.compress(is_end).store_slice(output);
                key_count += is_end.to_bitmask().count_ones() as u8;
                ends |= is_end.to_bitmask() << lane;
                labels |= (vector & label_bit).simd_eq(label_bit).to_bitmask() << lane;
            }
            for lane in (0..STEP_LEN).step_by(8) {
                let prefix = &PREFIX_OFFSETS[usize::from((labels >> lane) as u8)];
                let ends = (ends >> lane) & 0xff;
                let offsets = u16x8::from_slice(simd, prefix) + offset;
                let output = &mut self.offsets[usize::from(cut_count)..][..8];
                offsets
                    .compress(mask16x8::from_bitmask(simd, ends))
                    .store_slice(output);
                cut_count += ends.count_ones() as u8;
                offset += prefix[7];
            }
        }
        for (index, &key) in (vector_len..).zip(&keys[vector_len..len]) {
            offset += make_offset(key.label().into(), 1);
            self.keys[usize::from(cut_count)] = key;
            self.offsets[usize::from(cut_count)] = offset;
            cut_count += u8::from(
                keys.get(index + 1)
                    .is_none_or(|next| !next.is_tied_with(key)),
            );
        }
        (cut_count.into(), offset)
    }
}
