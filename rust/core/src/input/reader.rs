//! Reading rows one block at a time, with every value validated on the way.

use std::ops::Range;

use super::column::{Column, INVALID_LABEL, split_into_blocks};
use super::labels::{Labels, are_binary};
use super::payload::{Payload, is_valid_weight};
use super::rows::Rows;
use crate::count::Count;
use crate::error::{Error, Field, Result};
use crate::runtime::cpu::{Cpu, vectorized};
use crate::runtime::filter::retain_flagged;
use crate::sort_key::Key;
use crate::tuning::BLOCK_LEN;

/// Up to [`BLOCK_LEN`] valid rows. Masked rows and those of weight 0 are not among them.
pub(crate) struct Block<'b, K, P> {
    pub keys: &'b [K],
    pub labels: &'b [u8],
    pub payloads: &'b [P],
    /// Empty unless the rows are grouped.
    pub groups: &'b [u32],
}

impl<K: Key, P> Block<'_, K, P> {
    /// Writes each key, packed with its label.
    #[inline(always)]
    pub fn pack_into(&self, out: &mut [K]) {
        for (packed, (key, &label)) in out.iter_mut().zip(self.keys.iter().zip(self.labels)) {
            *packed = key.pack(label);
        }
    }
}

/// The buffers for one block of rows.
#[repr(C, align(64))]
pub(crate) struct Reader<K, P> {
    keys: [K; BLOCK_LEN],
    payloads: [P; BLOCK_LEN],
    groups: [u32; BLOCK_LEN],
    labels: [u8; BLOCK_LEN],
    flags: [u8; BLOCK_LEN],
}

impl<K: Key, P: Payload> Reader<K, P> {
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            keys: [K::default(); BLOCK_LEN],
            payloads: [P::default(); BLOCK_LEN],
            groups: [0; BLOCK_LEN],
            labels: [0; BLOCK_LEN],
            flags: [0; BLOCK_LEN],
        }
    }

    /// Decodes and validates up to a block of rows. An invalid value gives [`Error::InputChanged`].
    pub fn read(&mut self, rows: &Rows, cpu: Cpu, range: Range<usize>) -> Result<Block<'_, K, P>> {
        let (start, mut len) = (range.start, range.len());
        rows.scores.read_keys(cpu, start, &mut self.keys[..len]);
        rows.labels.read(cpu, start, &mut self.labels[..len]);
        P::read(rows.weights.as_ref(), cpu, start, &mut self.payloads[..len]);
        if let Some(groups) = rows.groups {
            self.groups[..len].copy_from_slice(&groups[range]);
        }
        if let Some(mask) = &rows.mask {
            mask.read(cpu, start, &mut self.flags[..len]);
            len = self.retain_flagged(rows, cpu, len);
        }
        let (is_valid, are_weights_positive) = vectorized!(cpu, {
            let weights = self.payloads[..len].iter().map(|p| p.weight().to_f64());
            let is_valid = are_finite(&self.keys[..len])
                && are_binary(&self.labels[..len])
                && weights
                    .clone()
                    .fold(true, |all, w| all & is_valid_weight(w));
            (is_valid, weights.fold(true, |all, w| all & (w > 0.0)))
        });
        if !is_valid {
            return Err(Error::InputChanged);
        }
        if !are_weights_positive {
            for (flag, payload) in self.flags.iter_mut().zip(&self.payloads[..len]) {
                *flag = u8::from(payload.weight().to_f64() > 0.0);
            }
            len = self.retain_flagged(rows, cpu, len);
        }
        Ok(Block {
            keys: &self.keys[..len],
            labels: &self.labels[..len],
            payloads: &self.payloads[..len],
            groups: &self.groups[..if rows.is_grouped() { len } else { 0 }],
        })
    }

    /// Keeps the flagged rows of the first `len`, and returns their number.
    fn retain_flagged(&mut self, rows: &Rows, cpu: Cpu, len: usize) -> usize {
        if rows.is_grouped() {
            retain_flagged(cpu, &self.flags, &mut self.groups[..len]);
        }
        retain_flagged(cpu, &self.flags, &mut self.payloads[..len]);
        retain_flagged(cpu, &self.flags, &mut self.keys[..len]);
        retain_flagged(cpu, &self.flags, &mut self.labels[..len])
    }
}

/// Whether every key is that of a finite score.
#[inline(always)]
fn are_finite<K: Key>(keys: &[K]) -> bool {
    let are_infinite = keys.iter().map(|key| K::from(!key.is_finite()));
    are_infinite.fold(K::default(), |any, is_infinite| any | is_infinite) == K::default()
}

impl Rows<'_> {
    /// Passes the rows of `range` to `visit` in order. At an invalid value it stops with
    /// [`Error::InputChanged`], which [`Rows::diagnose_invalid_rows`] turns into the real cause.
    #[inline(always)]
    pub(crate) fn scan<K: Key, P: Payload>(
        &self,
        cpu: Cpu,
        range: Range<usize>,
        mut visit: impl FnMut(Block<K, P>) -> Result<()>,
    ) -> Result<()> {
        let visit = |block: Block<K, P>| visit(block).map(|()| true);
        self.scan_while(cpu, range, visit).map(drop)
    }

    /// The same, for as long as `visit` returns true. Returns whether it always did.
    #[inline(always)]
    pub(crate) fn scan_while<K: Key, P: Payload>(
        &self,
        cpu: Cpu,
        range: Range<usize>,
        mut visit: impl FnMut(Block<K, P>) -> Result<bool>,
    ) -> Result<bool> {
        let mut reader = Reader::new();
        for block in split_into_blocks(range) {
            if !visit(reader.read(self, cpu, block)?)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// For unweighted rows without a mask, the number flagged at `threshold`, the positives among
    /// those, and all positives. Comparing floats while they are validated skips making keys, which
    /// is most of the time of [`Rows::scan`].
    pub(crate) fn count_flagged<K: Key>(
        &self,
        cpu: Cpu,
        range: Range<usize>,
        threshold: K::Score,
    ) -> Result<[u64; 3]> {
        #[repr(C, align(64))]
        struct Buffers<S>([S; BLOCK_LEN], [u8; BLOCK_LEN]);
        let Buffers(scores, labels) = &mut Buffers([threshold; BLOCK_LEN], [0; BLOCK_LEN]);
        let mut totals = [0; 3];
        for block in split_into_blocks(range) {
            let (scores, labels) = (&mut scores[..block.len()], &mut labels[..block.len()]);
            self.scores.read_scores::<K>(cpu, block.start, scores);
            self.labels.read(cpu, block.start, labels);
            let counts = vectorized!(cpu, {
                let [mut flagged, mut tp, mut exponents] = [K::default(); 3];
                for (&score, &label) in scores.iter().zip(&*labels) {
                    let is_flagged = K::from(score >= threshold);
                    flagged += is_flagged;
                    tp += is_flagged & K::truncate(label.into());
                    exponents |= K::carry_exponent(score);
                }
                let positives: u16 = labels.iter().map(|&label| u16::from(label)).sum();
                let is_valid = exponents <= K::MIDDLE && are_binary(labels);
                is_valid.then_some([flagged.widen(), tp.widen(), positives.into()])
            });
            let counts = counts.ok_or(Error::InputChanged)?;
            totals = std::array::from_fn(|index| totals[index] + counts[index]);
        }
        Ok(totals)
    }

    /// Writes 1 for each positive that the mask keeps, and 0 for any other row, valid or not.
    pub(crate) fn read_positives(&self, cpu: Cpu, start: usize, out: &mut [u8]) {
        let mut flags = [1; BLOCK_LEN];
        self.labels.read(cpu, start, out);
        if let Some(mask) = &self.mask {
            mask.read(cpu, start, &mut flags[..out.len()]);
        }
        vectorized!(cpu, {
            for (label, flag) in out.iter_mut().zip(&flags) {
                *label &= flag;
            }
        });
    }

    /// Finds the invalid rows behind a failed scan. If there are none, the input did change.
    pub(crate) fn diagnose_invalid_rows<T>(&self, cpu: Cpu, result: Result<T>) -> Result<T> {
        if let Err(Error::InputChanged) = result {
            let mask = self.mask.as_ref();
            let labels = |start, out: &mut [u8]| self.labels.read(cpu, start, out);
            validate_field(self.len(), mask, cpu, Field::Label, labels, |label| {
                label != INVALID_LABEL
            })?;
            validate_scores(&self.scores, mask, cpu)?;
            let weights =
                |start, out: &mut [f64]| f64::read(self.weights.as_ref(), cpu, start, out);
            validate_field(
                self.len(),
                mask,
                cpu,
                Field::Weight,
                weights,
                is_valid_weight,
            )?;
        }
        result
    }
}

/// Gives [`Error::BadRows`] if some scores that `mask` keeps are not finite, or not exact as floats.
pub(crate) fn validate_scores(scores: &Column, mask: Option<&Labels>, cpu: Cpu) -> Result<()> {
    let keys = |start, out: &mut [u64]| scores.read_keys(cpu, start, out);
    validate_field(scores.len(), mask, cpu, Field::Score, keys, Key::is_finite)
}

/// Gives [`Error::BadRows`] if some of `len` rows that `mask` keeps are invalid.
fn validate_field<T: Copy + Default>(
    len: usize,
    mask: Option<&Labels>,
    cpu: Cpu,
    field: Field,
    read: impl Fn(usize, &mut [T]),
    is_valid: impl Fn(T) -> bool,
) -> Result<()> {
    let (mut values, mut flags) = ([T::default(); BLOCK_LEN], [1; BLOCK_LEN]);
    let (mut first, mut count) = (None, 0);
    for block in split_into_blocks(0..len) {
        read(block.start, &mut values[..block.len()]);
        if let Some(mask) = mask {
            mask.read(cpu, block.start, &mut flags[..block.len()]);
        }
        let rows = block.zip(values.iter().zip(flags));
        for (row, _) in rows.filter(|&(_, (&value, flag))| flag != 0 && !is_valid(value)) {
            first.get_or_insert(row);
            count += 1;
        }
    }
    first.map_or(Ok(()), |first| {
        Err(Error::BadRows {
            field,
            first,
            count,
        })
    })
}
