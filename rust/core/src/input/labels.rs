//! A column of labels, with the two values that it may hold.

use super::column::{Column, INVALID_LABEL, split_into_blocks};
use super::element::Number;
use crate::runtime::cpu::{Cpu, vectorized};
use crate::tuning::BLOCK_LEN;

/// A column of labels, and the two values that it may hold.
#[derive(Clone)]
pub struct Labels<'a> {
    /// The values.
    pub column: Column<'a>,
    /// Each allowed value, and whether it is the positive class.
    pub classes: [(Number, bool); 2],
}

impl<'a> Labels<'a> {
    /// Labels that are 0 or 1, false or true.
    pub fn binary(column: Column<'a>) -> Self {
        let classes = [false, true].map(|is_positive| {
            let (integer, float) = (is_positive.into(), is_positive.into());
            (Number { integer, float }, is_positive)
        });
        Self { column, classes }
    }

    /// The first row of each of a column's first two distinct values, with that value. Rows for
    /// which `mask`, a column of the same length, is false are skipped.
    pub fn find_first_two(
        column: Column<'a>,
        mask: Option<Column<'a>>,
        cpu: Cpu,
    ) -> Vec<(usize, Number)> {
        let (mask, mut values) = (mask.map(Self::binary), Vec::new());
        let mut known = Self::binary(column);
        let (mut labels, mut flags) = ([INVALID_LABEL; BLOCK_LEN], [1; BLOCK_LEN]);
        for block in split_into_blocks(0..known.column.len()) {
            let (labels, flags) = (&mut labels[..block.len()], &mut flags[..block.len()]);
            if !values.is_empty() {
                known.read(cpu, block.start, labels);
                if vectorized!(cpu, are_binary(labels)) {
                    continue;
                }
            }
            if let Some(mask) = &mask {
                mask.read(cpu, block.start, flags);
            }
            let is_new = |(&label, &flag): (&u8, &u8)| label == INVALID_LABEL && flag == 1;
            let mut start = 0;
            while let Some(step) = labels[start..].iter().zip(&flags[start..]).position(is_new) {
                let (row, mut identity) = (block.start + start + step, [0]);
                known.column.read_identities(cpu, row, &mut identity);
                let (integer, float) = (identity[0], f64::from_bits(identity[0] as u64));
                values.push((row, Number { integer, float }));
                if values.len() == 2 {
                    return values;
                }
                known.classes = [(values[0].1, false); 2];
                known.read(cpu, block.start, labels);
                start += step + 1;
            }
        }
        values
    }

    /// Decodes the labels from row `start` as 0, 1 or [`INVALID_LABEL`].
    pub(super) fn read(&self, cpu: Cpu, start: usize, out: &mut [u8]) {
        self.column.read_labels(cpu, self.classes, start, out);
    }
}

/// Whether every decoded label is 0 or 1.
#[inline(always)]
pub(super) fn are_binary(labels: &[u8]) -> bool {
    labels.iter().fold(0, |bits, label| bits | label) <= 1
}
