//! Numbering the distinct values of a column, for groups, patients and text labels.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;

use foldhash::fast::RandomState;

use super::column::Column;
use super::column::split_into_blocks;
use crate::error::{Error, Result};
use crate::runtime::buffer::{Buffer, try_push};
use crate::runtime::cpu::vectorized;
use crate::runtime::parallel;
use crate::tuning::BLOCK_LEN;
use crate::tuning::Tuning;

/// The rows of each key that are read at once. Few, since single rows are read the same way.
const DIGIT_BLOCK_LEN: usize = 128;

/// Up to this many possible values for each row, clearing a slot for each is faster than hashing.
const MAX_SLOTS_PER_ROW: u64 = 4;
/// The same for a span whose slots fit in the cache.
const MAX_CACHED_SLOTS_PER_ROW: u64 = 64;
const MAX_CACHED_SLOTS: u64 = 1 << 20;

/// A code for each row, from 0 in order of first appearance.
pub struct Factors {
    /// Each row's code.
    pub codes: Buffer<u32>,
    /// The first row with each code.
    pub first_rows: Vec<usize>,
}

impl Factors {
    fn new(len: usize) -> Result<Self> {
        u32::try_from(len).map_err(|_| Error::TooManyRows)?;
        Ok(Self {
            codes: Buffer::allocate_reused(len)?,
            first_rows: Vec::new(),
        })
    }

    /// Numbers `len` values of any hashable type, on this thread.
    pub fn from_values<V: Hash + Eq>(len: usize, values: impl Iterator<Item = V>) -> Result<Self> {
        let mut factors = Self::new(len)?;
        factors.first_rows = assign_codes(&mut factors.codes, values)?;
        Ok(factors)
    }

    /// Gives one code to those that `classes`, which has a row for each code, finds equal.
    pub fn merge_codes(mut self, classes: &Self) -> Self {
        if classes.first_rows.len() < self.first_rows.len() {
            let merged = &classes.codes[..];
            self.codes
                .iter_mut()
                .for_each(|code| *code = merged[*code as usize]);
            self.first_rows = classes
                .first_rows
                .iter()
                .map(|&code| self.first_rows[code])
                .collect();
        }
        self
    }

    /// Numbers `len` values on several threads; `values` yields at least those of some rows.
    pub fn from_parts<V: Hash + Eq, I: Iterator<Item = V>>(
        len: usize,
        values: impl Fn(Range<usize>) -> I + Sync,
        tuning: &Tuning,
    ) -> Result<Self> {
        let factorize_part = |rows, codes: &mut [u32]| assign_codes(codes, values(rows));
        let factorize_first_rows = |first_rows: &[usize], codes: &mut [u32]| {
            assign_codes(
                codes,
                first_rows
                    .iter()
                    .filter_map(|&row| values(row..row + 1).next()),
            )
        };
        Self::factorize_in_parts(
            len,
            tuning.count_sort_threads(len),
            factorize_part,
            factorize_first_rows,
        )
    }

    /// Numbers a column of numbers, with no hashing where they are close together.
    pub fn from_column(column: &Column, tuning: &Tuning) -> Result<Self> {
        let fill = |start, out: &mut [i64]| column.read_identities(tuning.cpu, start, out);
        Self::from_integers(column.len(), find_span(column, tuning)?, fill, tuning)
    }

    /// Numbers the combinations of values that one or more columns of numbers hold.
    pub fn from_columns(columns: &[Column], tuning: &Tuning) -> Result<Self> {
        let (first, others) = columns.split_first().ok_or(Error::LengthMismatch)?;
        if others.iter().any(|other| other.len() != first.len()) {
            return Err(Error::LengthMismatch);
        }
        if others.is_empty() || first.is_empty() {
            return Self::from_column(first, tuning);
        }
        // Each column is one digit of a number, in a base as large as its span.
        let mut digits = Vec::new();
        let mut combinations = 1u128;
        for column in columns {
            let (low, high) = find_span(column, tuning)?;
            let base = u128::from(high.abs_diff(low)) + 1;
            combinations = combinations.saturating_mul(base);
            digits.push((column, low, base as i64));
        }
        if combinations > 1 << 64 {
            // Codes have 32 bits, so those of two halves always fit.
            let (left, right) = columns.split_at(columns.len() / 2);
            let left = Self::from_columns(left, tuning)?.codes;
            let right = Self::from_columns(right, tuning)?.codes;
            return Self::from_columns(&[left[..].into(), right[..].into()], tuning);
        }
        let fill = |start, out: &mut [i64]| {
            let mut values = [0; DIGIT_BLOCK_LEN];
            for (index, numbers) in out.chunks_mut(DIGIT_BLOCK_LEN).enumerate() {
                let values = &mut values[..numbers.len()];
                numbers.fill(0);
                for &(column, low, base) in &digits {
                    column.read_identities(tuning.cpu, start + index * DIGIT_BLOCK_LEN, values);
                    vectorized!(tuning.cpu, append_digits(numbers, values, low, base));
                }
            }
        };
        // Numbers past the largest `i64` wrap around, and stay distinct.
        let span = i64::try_from(combinations - 1).map_or((i64::MIN, i64::MAX), |high| (0, high));
        Self::from_integers(first.len(), span, fill, tuning)
    }

    /// Numbers `len` integers from `low` to `high`, which `fill` writes from a given row on.
    fn from_integers(
        len: usize,
        (low, high): (i64, i64),
        fill: impl Fn(usize, &mut [i64]) + Sync,
        tuning: &Tuning,
    ) -> Result<Self> {
        let read = |block: Range<usize>| {
            let mut values = [0; BLOCK_LEN];
            fill(block.start, &mut values[..block.len()]);
            (block, values)
        };
        let threads = tuning.count_sort_threads(len);
        let read_value = |&row: &usize| {
            let mut value = [0];
            fill(row, &mut value);
            value[0]
        };
        let factorize_first_rows =
            |rows: &[usize], codes: &mut [u32]| assign_codes(codes, rows.iter().map(read_value));
        let factorize_part = |rows: Range<usize>, codes: &mut [u32]| {
            let start = rows.start;
            let slots_per_row = match high.abs_diff(low) < MAX_CACHED_SLOTS {
                true => MAX_CACHED_SLOTS_PER_ROW,
                false => MAX_SLOTS_PER_ROW,
            };
            if high.abs_diff(low) / slots_per_row > rows.len() as u64 {
                let values = split_into_blocks(rows).map(read);
                return assign_codes(codes, values.flat_map(|(b, v)| v.into_iter().take(b.len())));
            }
            // One more than the code of each value, or 0 until it has been seen.
            let mut seen = Buffer::<u32>::zeroed(high.abs_diff(low) as usize + 1)?;
            let (seen, mut first_rows) = (&mut seen[..], Vec::new());
            for (block, values) in split_into_blocks(rows).map(read) {
                for (row, value) in (block.start - start..block.end - start).zip(&values) {
                    let code = seen.get_mut(value.wrapping_sub(low) as usize);
                    let code = code.ok_or(Error::InputChanged)?;
                    if *code == 0 {
                        try_push(&mut first_rows, row)?;
                        *code = first_rows.len() as u32;
                    }
                    codes[row] = *code - 1;
                }
            }
            Ok(first_rows)
        };
        // Joining the parts takes hashing, which pays only if each value is in many rows.
        let is_repetitive =
            high.abs_diff(low) < len as u64 / 256 || high.abs_diff(low) > len as u64;
        Self::factorize_in_parts(
            len,
            if is_repetitive { threads } else { 1 },
            factorize_part,
            factorize_first_rows,
        )
    }

    /// Numbers each part of the rows by itself, then numbers the parts' first rows to join them.
    /// Both functions return the positions at which a new code appears.
    fn factorize_in_parts(
        len: usize,
        threads: usize,
        factorize_part: impl Fn(Range<usize>, &mut [u32]) -> Result<Vec<usize>> + Sync,
        factorize_first_rows: impl Fn(&[usize], &mut [u32]) -> Result<Vec<usize>>,
    ) -> Result<Self> {
        let mut factors = Self::new(len)?;
        let mut rest = &mut factors.codes[..];
        let parts = parallel::split_range(len, threads)
            .map(|r| (parallel::take_prefix(&mut rest, r.len()), r));
        let mut parts = parallel::map(threads, parts, |(codes, rows)| {
            let mut first_rows = factorize_part(rows.clone(), codes)?;
            first_rows.iter_mut().for_each(|row| *row += rows.start);
            Ok((codes, first_rows))
        })?;
        if let [(_, first_rows)] = &mut parts[..] {
            factors.first_rows = std::mem::take(first_rows);
            return Ok(factors);
        }
        let mut candidates = Vec::new();
        for (_, first_rows) in &parts {
            candidates.try_reserve(first_rows.len())?;
            candidates.extend(first_rows);
        }
        let mut global_codes = Buffer::zeroed(candidates.len())?;
        let mut first_rows = factorize_first_rows(&candidates, &mut global_codes)?;
        first_rows
            .iter_mut()
            .for_each(|index| *index = candidates[*index]);
        let mut rest = &mut global_codes[..];
        let parts = parts.into_iter();
        let tasks = parts
            .map(|(codes, local_rows)| (codes, parallel::take_prefix(&mut rest, local_rows.len())));
        // The first part's codes are already global, so the threads divide the other parts.
        let tasks = tasks.skip(1).flat_map(|(codes, global_codes)| {
            let global_codes = &*global_codes;
            let chunks = codes.chunks_mut(codes.len().div_ceil(threads));
            chunks.map(move |codes| (codes, global_codes))
        });
        parallel::map(threads, tasks, |(codes, global_codes)| {
            codes
                .iter_mut()
                .for_each(|code| *code = global_codes[*code as usize]);
            Ok(())
        })?;
        factors.first_rows = first_rows;
        Ok(factors)
    }
}

/// The codes of several parts, end to end and converted by `mapping`. Each part comes with the
/// index in `mapping` of its code 0.
pub fn remap_codes(
    parts: &[(&[u32], usize)],
    mapping: &[u32],
    tuning: &Tuning,
) -> Result<Buffer<u32>> {
    let len = parts.iter().map(|(codes, _)| codes.len()).sum();
    let mut result = Buffer::allocate_reused(len)?;
    let mut rest = &mut result[..];
    let tasks = parts
        .iter()
        .map(|&(codes, first)| (codes, first, parallel::take_prefix(&mut rest, codes.len())));
    parallel::map(
        tuning.count_scan_threads(len),
        tasks,
        |(codes, first, out)| {
            for (output, &code) in out.iter_mut().zip(codes) {
                *output = *mapping
                    .get(first + code as usize)
                    .ok_or(Error::LengthMismatch)?;
            }
            Ok(())
        },
    )?;
    Ok(result)
}

/// Each integer's distance from the least one, that least one, and the number of integers from it
/// to the greatest. `None` if there are no rows, or that number exceeds `max_span`.
pub fn compute_offsets(
    column: &Column,
    max_span: u32,
    tuning: &Tuning,
) -> Result<Option<(Buffer<u32>, i64, u32)>> {
    let (low, high) = find_span(column, tuning)?;
    if high.abs_diff(low) >= max_span.into() {
        return Ok(None);
    }
    let mut offsets = Buffer::allocate_reused(column.len())?;
    parallel::fill(
        tuning.count_sort_threads(column.len()),
        &mut offsets,
        |rows, out| {
            let mut values = [0; BLOCK_LEN];
            for (block, out) in split_into_blocks(rows).zip(out.chunks_mut(BLOCK_LEN)) {
                column.read_identities(tuning.cpu, block.start, &mut values[..block.len()]);
                vectorized!(tuning.cpu, {
                    let low = { low };
                    for (offset, value) in out.iter_mut().zip(&values) {
                        *offset = value.wrapping_sub(low) as u32;
                    }
                });
            }
            Ok(())
        },
    )?;
    Ok(Some((offsets, low, high.abs_diff(low) as u32 + 1)))
}

/// The least and the greatest of a column's values, as `read_identities` gives them.
fn find_span(column: &Column, tuning: &Tuning) -> Result<(i64, i64)> {
    let widen = |(low, high): (i64, i64), (a, b): (i64, i64)| (low.min(a), high.max(b));
    let empty_span = (i64::MAX, i64::MIN);
    let threads = tuning.count_sort_threads(column.len());
    let spans = parallel::map(
        threads,
        parallel::split_range(column.len(), threads),
        |rows| {
            let mut values = [0; BLOCK_LEN];
            Ok(split_into_blocks(rows).fold(empty_span, |span, block| {
                let values = &mut values[..block.len()];
                column.read_identities(tuning.cpu, block.start, values);
                let values = values.iter().map(|&value| (value, value));
                vectorized!(tuning.cpu, values.fold(span, widen))
            }))
        },
    )?;
    Ok(spans.into_iter().fold(empty_span, widen))
}

/// Gives each number one more digit in this base: a value's distance from `low`.
#[inline(always)]
fn append_digits(numbers: &mut [i64], values: &[i64], low: i64, base: i64) {
    for (number, value) in numbers.iter_mut().zip(values) {
        *number = number
            .wrapping_mul(base)
            .wrapping_add(value.wrapping_sub(low));
    }
}

/// Writes the code of each value, and returns the position of the first with each code.
fn assign_codes<V: Hash + Eq>(
    codes: &mut [u32],
    values: impl Iterator<Item = V>,
) -> Result<Vec<usize>> {
    let (mut seen, mut first_rows) = (HashMap::<V, u32, RandomState>::default(), Vec::new());
    for (row, (code, value)) in codes.iter_mut().zip(values).enumerate() {
        *code = match seen.get(&value) {
            Some(&code) => code,
            None => {
                let code = seen.len() as u32;
                seen.try_reserve(1)?;
                seen.insert(value, code);
                try_push(&mut first_rows, row)?;
                code
            }
        };
    }
    Ok(first_rows)
}
