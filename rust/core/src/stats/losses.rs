//! The errors of probabilities, in total and for each row.

use std::ops::Range;

use super::cohort::{Cohort, add, split_rows};
use super::elementary::{ln, ln_complement};
use crate::error::{Error, Result};
use crate::input::column::split_into_blocks;
use crate::runtime::buffer::Buffer;
use crate::runtime::cpu::vectorized;
use crate::runtime::parallel;
use crate::tuning::{BLOCK_LEN, Tuning};

type Block = [f64; BLOCK_LEN];

/// Weighted sums of the errors of some probabilities.
#[derive(Clone, Copy, Debug)]
pub struct Losses {
    /// Of the squared errors.
    pub squared: f64,
    /// Of the log losses.
    pub log: f64,
    /// Of the probabilities themselves: the positives that they lead one to expect.
    pub expected: f64,
}

/// A linear function of a row's errors, label and probability, by its coefficients.
#[derive(Clone, Copy, Debug)]
pub struct LossTerm {
    /// Of the squared error.
    pub squared_error: f64,
    /// Of the log loss, which must be finite unless this is 0.
    pub log_loss: f64,
    /// Of the label, as 0 or 1.
    pub label: f64,
    /// Of the probability.
    pub probability: f64,
    /// Added to every row.
    pub constant: f64,
}

/// Each row's error within its bin of probabilities.
pub struct BinResiduals {
    /// Each row's bin.
    pub bins: Buffer<u32>,
    /// Each row's label minus its probability and its bin's gap, times its fraction of the weight.
    pub residuals: Buffer<f64>,
    /// Those times the sign of the bin's gap.
    pub signed: Buffer<f64>,
    /// For each bin, the sum of the squared residuals.
    pub squares: Vec<f64>,
    /// For each bin, the expectation of that sum if the probabilities are true.
    pub expected: Vec<f64>,
}

/// The labels, weights and probabilities of some rows. After the last row the weights are 0.
#[inline(always)]
fn load_block(cohort: Cohort, probabilities: &[f64], rows: Range<usize>) -> [Block; 3] {
    let mut blocks = [[0.0; BLOCK_LEN]; 3];
    let [labels, weights, values] = &mut blocks;
    cohort.load_block(rows.clone(), labels, weights);
    values[..rows.len()].copy_from_slice(&probabilities[rows]);
    blocks
}

/// The logit of each probability, and the losses of them all.
pub fn score_probabilities(
    cohort: Cohort,
    probabilities: &[f64],
    tuning: &Tuning,
) -> Result<(Buffer<f64>, Losses)> {
    const LANES: usize = 8;
    cohort.check_len(probabilities)?;
    let mut logits = Buffer::allocate_reused(cohort.row_count())?;
    let mut rest = &mut logits[..];
    let tasks = split_rows(cohort.row_count(), tuning)
        .map(|rows| (parallel::take_prefix(&mut rest, rows.len()), rows));
    let threads = tuning.count_sort_threads(cohort.row_count());
    let sums = parallel::map(threads, tasks, |(mut logits, rows)| {
        let mut sums = [[0.0; LANES]; 3];
        vectorized!(tuning.cpu, {
            for block in split_into_blocks(rows) {
                let [labels, weights, mut values] =
                    load_block(cohort, probabilities, block.clone());
                let mut errors = [[0.0; BLOCK_LEN]; 3];
                for index in 0..BLOCK_LEN {
                    let (label, weight, p) = (labels[index], weights[index], values[index]);
                    let (log, log_complement) = (ln(p), ln_complement(p));
                    values[index] = log - log_complement;
                    errors[0][index] = weight * (label - p) * (label - p);
                    errors[1][index] = -weight * if label > 0.0 { log } else { log_complement };
                    errors[2][index] = weight * p;
                }
                parallel::take_prefix(&mut logits, block.len())
                    .copy_from_slice(&values[..block.len()]);
                for (sums, errors) in sums.iter_mut().zip(&errors) {
                    for &lanes in errors.as_chunks::<LANES>().0 {
                        *sums = add(*sums, lanes);
                    }
                }
            }
        });
        Ok(sums.map(|lanes| lanes.iter().sum()))
    })?;
    let [squared, log, expected] = sums.into_iter().fold([0.0; 3], add);
    let losses = Losses {
        squared,
        log,
        expected,
    };
    Ok((logits, losses))
}

/// Each row's `term`, times its fraction of `total_weight`.
pub fn compute_loss_influences(
    cohort: Cohort,
    probabilities: &[f64],
    term: LossTerm,
    total_weight: f64,
    tuning: &Tuning,
) -> Result<Buffer<f64>> {
    cohort.check_len(probabilities)?;
    let mut influences = Buffer::allocate_reused(cohort.row_count())?;
    let threads = tuning.count_sort_threads(cohort.row_count());
    parallel::fill(threads, &mut influences, |rows, mut out| {
        vectorized!(tuning.cpu, {
            for block in split_into_blocks(rows) {
                let [labels, weights, values] = load_block(cohort, probabilities, block.clone());
                let out = parallel::take_prefix(&mut out, block.len());
                let mut terms = [0.0; BLOCK_LEN];
                if term.log_loss != 0.0 {
                    for index in 0..BLOCK_LEN {
                        terms[index] =
                            -term.log_loss * ln((1.0 - labels[index] - values[index]).abs());
                    }
                }
                for index in 0..BLOCK_LEN {
                    let (label, p) = (labels[index], values[index]);
                    let value = term.squared_error * (label - p) * (label - p)
                        + (term.label * label + term.probability * p)
                        + term.constant;
                    terms[index] = (terms[index] + value) * (weights[index] / total_weight);
                }
                out.copy_from_slice(&terms[..block.len()]);
            }
        });
        Ok(())
    })?;
    Ok(influences)
}

/// `edges` are the ascending lower ends of all bins but the first, and `gaps` are the bins'
/// observed minus predicted rates.
pub fn compute_bin_residuals(
    cohort: Cohort,
    probabilities: &[f64],
    edges: &[f64],
    gaps: &[f64],
    total_weight: f64,
) -> Result<BinResiduals> {
    cohort.check_len(probabilities)?;
    if gaps.len() != edges.len() + 1 {
        return Err(Error::LengthMismatch);
    }
    let mut result = BinResiduals {
        bins: Buffer::allocate_reused(cohort.row_count())?,
        residuals: Buffer::allocate_reused(cohort.row_count())?,
        signed: Buffer::allocate_reused(cohort.row_count())?,
        squares: vec![0.0; gaps.len()],
        expected: vec![0.0; gaps.len()],
    };
    let signs: Vec<f64> = gaps
        .iter()
        .map(|&gap| f64::from(gap > 0.0) - f64::from(gap < 0.0))
        .collect();
    let outputs = result
        .bins
        .iter_mut()
        .zip(result.residuals.iter_mut().zip(result.signed.iter_mut()));
    for (row, (&p, (bin, (residual, signed)))) in probabilities.iter().zip(outputs).enumerate() {
        let index = edges.partition_point(|&edge| edge <= p);
        let fraction = cohort.weight(row) / total_weight;
        *residual = (f64::from(cohort.labels[row]) - p - gaps[index]) * fraction;
        (*bin, *signed) = (index as u32, *residual * signs[index]);
        result.squares[index] += *residual * *residual;
        result.expected[index] += p * (1.0 - p) * fraction * fraction;
    }
    Ok(result)
}
