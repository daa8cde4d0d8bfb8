//! Functions with one result for each row, and no labels.

use crate::error::{Error, Result};
use crate::input::column::{Column, split_into_blocks};
use crate::input::reader::validate_scores;
use crate::metrics::rate::{compute_net_benefit, compute_posterior};
use crate::runtime::buffer::Buffer;
use crate::runtime::cpu::vectorized;
use crate::runtime::parallel;
use crate::sort_key::Key;
use crate::tuning::{BLOCK_LEN, Tuning};

/// An argument of an elementwise function.
pub enum Operand<'a> {
    /// The same value for every row.
    Scalar(f64),
    /// A value for each row.
    Column(Column<'a>),
}

impl Operand<'_> {
    /// The number of rows, unless this is a scalar.
    pub fn get_len(&self) -> Option<usize> {
        match self {
            Self::Scalar(_) => None,
            Self::Column(column) => Some(column.len()),
        }
    }
}

/// `compute` of each row's values, or one result if all operands are scalars. `count_threads` is a
/// method of [`Tuning`].
#[inline(always)]
pub(crate) fn map_operands<const N: usize>(
    operands: &[Operand; N],
    tuning: &Tuning,
    count_threads: fn(&Tuning, usize) -> usize,
    compute: impl Fn([f64; N]) -> f64 + Copy + Sync,
) -> Result<Buffer<f64>> {
    let mut lens = operands.iter().filter_map(Operand::get_len);
    let len = lens.next().unwrap_or(1);
    if lens.any(|other| other != len) {
        return Err(Error::LengthMismatch);
    }
    let mut results = Buffer::allocate_reused(len)?;
    parallel::fill(count_threads(tuning, len), &mut results, |rows, out| {
        let mut values = [[0.0; BLOCK_LEN]; N];
        for (values, operand) in values.iter_mut().zip(operands) {
            if let &Operand::Scalar(value) = operand {
                values[..BLOCK_LEN.min(len)].fill(value);
            }
        }
        for (block, out) in split_into_blocks(rows).zip(out.chunks_mut(BLOCK_LEN)) {
            for (values, operand) in values.iter_mut().zip(operands) {
                if let Operand::Column(column) = operand {
                    column.read_floats(tuning.cpu, block.start, &mut values[..block.len()]);
                }
            }
            vectorized!(tuning.cpu, {
                let compute = { compute };
                for (row, result) in (0..BLOCK_LEN).zip(out) {
                    *result = compute(std::array::from_fn(|index| values[index][row]));
                }
            });
        }
        Ok(())
    })?;
    Ok(results)
}

/// The probability that a prediction is right. The operands are its likelihood in the predicted
/// class, its likelihood in the other class, and the prevalence.
pub fn compute_predictive_values(
    operands: &[Operand; 3],
    is_positive: bool,
    tuning: &Tuning,
) -> Result<Buffer<f64>> {
    let compute = move |[likelihood, other_likelihood, prevalence]: [f64; 3]| {
        let (prior, other_prior) = match is_positive {
            true => (prevalence, 1.0 - prevalence),
            false => (1.0 - prevalence, prevalence),
        };
        compute_posterior(likelihood, prior, other_likelihood, other_prior)
    };
    map_operands(operands, tuning, Tuning::count_scan_threads, compute)
}

/// The operands are TP, FP, the count of all rows, and the threshold probability.
pub fn compute_net_benefits(operands: &[Operand; 4], tuning: &Tuning) -> Result<Buffer<f64>> {
    let compute = |[tp, fp, total, risk]: [f64; 4]| compute_net_benefit(tp, fp, total, risk);
    map_operands(operands, tuning, Tuning::count_scan_threads, compute)
}

/// Whether every value is from `low` to `high`, or else NaN where `allows_nan` is set.
pub fn are_within(
    column: &Column,
    [low, high]: [f64; 2],
    allows_nan: bool,
    tuning: &Tuning,
) -> Result<bool> {
    let threads = tuning.count_scan_threads(column.len());
    let parts = parallel::split_range(column.len(), threads);
    let parts = parallel::map(threads, parts, |rows| {
        let mut values = [0.0; BLOCK_LEN];
        Ok(split_into_blocks(rows).all(|block| {
            let values = &mut values[..block.len()];
            column.read_floats(tuning.cpu, block.start, values);
            vectorized!(tuning.cpu, {
                let (low, high, mut outside_count) = (low, high, 0u64);
                match allows_nan {
                    true => {
                        for &value in &*values {
                            outside_count += u64::from((value < low) | (value > high));
                        }
                    }
                    false => {
                        for &value in &*values {
                            outside_count += u64::from(!((value >= low) & (value <= high)));
                        }
                    }
                }
                outside_count == 0
            })
        }))
    })?;
    Ok(!parts.contains(&false))
}

/// For each score, how many of `N` thresholds it reaches, once they are rounded to its type.
pub fn count_reached_thresholds<K: Key, const N: usize>(
    scores: &Column,
    thresholds: [f64; N],
    tuning: &Tuning,
) -> Result<Buffer<u8>> {
    let (cpu, thresholds) = (tuning.cpu, thresholds.map(K::round));
    let mut counts = Buffer::allocate_reused(scores.len())?;
    let threads = tuning.count_scan_threads(scores.len());
    let result = parallel::fill(threads, &mut counts, |rows, out| {
        let mut values = [K::round(0.0); BLOCK_LEN];
        for (block, out) in split_into_blocks(rows).zip(out.chunks_mut(BLOCK_LEN)) {
            scores.read_scores::<K>(cpu, block.start, &mut values[..block.len()]);
            let carries = vectorized!(cpu, {
                let (thresholds, mut carries) = ({ thresholds }, K::default());
                let count = |score| thresholds.iter().map(|&t| u8::from(score >= t)).sum();
                // With a constant length, the comparisons of a whole chunk are narrowed together.
                let (chunks, rest) = out.as_chunks_mut::<32>();
                for (chunk, scores) in chunks.iter_mut().zip(values.as_chunks::<32>().0) {
                    *chunk = std::array::from_fn(|index| count(scores[index]));
                }
                for (output, &score) in rest.iter_mut().zip(&values[32 * chunks.len()..]) {
                    *output = count(score);
                }
                for &score in &values[..block.len()] {
                    carries |= K::carry_exponent(score);
                }
                carries
            });
            if carries > K::MIDDLE {
                return Err(Error::InputChanged);
            }
        }
        Ok(())
    });
    if result == Err(Error::InputChanged) {
        validate_scores(scores, None, cpu)?;
    }
    result.map(|()| counts)
}
