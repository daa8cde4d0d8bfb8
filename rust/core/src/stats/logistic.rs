//! A logistic regression of the label on the logit of a probability.
//!
//! A score of exactly 0 or 1 has an infinite logit, and is excluded in the regression.

use std::ops::Range;

use super::cohort::{Cohort, add, split_rows};
use super::elementary::exp;
use crate::error::Result;
use crate::input::column::split_into_blocks;
use crate::runtime::buffer::Buffer;
use crate::runtime::cpu::vectorized;
use crate::runtime::parallel;
use crate::tuning::BLOCK_LEN;
use crate::tuning::Tuning;

const MIN_WARM_START_ROWS: usize = 1 << 13;
/// A prime, so that the subsample does not follow a period of the rows.
const SUBSAMPLE_STEP: usize = 17;

/// A straight line on the logit scale.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    /// Its value at a logit of 0.
    pub intercept: f64,
    /// Its rise for each unit of logit.
    pub slope: f64,
}

/// The derivatives of the log-likelihood at a line, in intercept and then slope.
#[derive(Clone, Copy, Debug)]
pub struct Moments {
    /// The first derivatives.
    pub gradient: [f64; 2],
    /// Minus the second derivatives.
    pub information: [[f64; 2]; 2],
}

/// Gives `visit` each block's logits, weighted residuals and weighted variances under a line.
/// All three are 0 for a row that is excluded, and after the last row.
#[inline(always)]
fn fit_blocks(
    cohort: Cohort,
    logits: &[f64],
    Line { intercept, slope }: Line,
    rows: Range<usize>,
    mut visit: impl FnMut(Range<usize>, [&[f64; BLOCK_LEN]; 3]),
) {
    for block in split_into_blocks(rows) {
        let [
            mut xs,
            mut residuals,
            mut variances,
            mut weights,
            mut labels,
        ] = [[0.0; BLOCK_LEN]; 5];
        xs[..block.len()].copy_from_slice(&logits[block.clone()]);
        cohort.load_block(block.clone(), &mut labels, &mut weights);
        for index in 0..BLOCK_LEN {
            let is_included = xs[index].abs() < f64::INFINITY;
            let x = if is_included { xs[index] } else { 0.0 };
            let weight = weights[index] * f64::from(is_included);
            let odds_against = exp(-(intercept + slope * x));
            let p = 1.0 / (1.0 + odds_against);
            let q = odds_against * p;
            xs[index] = x;
            residuals[index] = weight * (labels[index] * q - (1.0 - labels[index]) * p);
            variances[index] = weight * p * q;
        }
        visit(block, [&xs, &residuals, &variances]);
    }
}

/// One pass of Newton's method.
pub fn compute_logistic_moments(
    cohort: Cohort,
    logits: &[f64],
    line: Line,
    tuning: &Tuning,
) -> Result<Moments> {
    const LANES: usize = 8;
    cohort.check_len(logits)?;
    let threads = tuning.count_sort_threads(cohort.row_count());
    let sums = parallel::map(threads, split_rows(cohort.row_count(), tuning), |rows| {
        let mut sums = [[0.0; LANES]; 5];
        vectorized!(tuning.cpu, {
            fit_blocks(
                cohort,
                logits,
                line,
                rows,
                #[inline(always)]
                |_, [xs, residuals, variances]| {
                    for start in (0..BLOCK_LEN).step_by(LANES) {
                        for lane in 0..LANES {
                            let (x, r, v) = (
                                xs[start + lane],
                                residuals[start + lane],
                                variances[start + lane],
                            );
                            for (sum, term) in sums.iter_mut().zip([r, r * x, v, v * x, v * x * x])
                            {
                                sum[lane] += term;
                            }
                        }
                    }
                },
            )
        });
        Ok(sums.map(|lanes| lanes.iter().sum()))
    })?;
    let [r, rx, v, vx, vxx] = sums.into_iter().fold([0.0; 5], add);
    Ok(Moments {
        gradient: [r, rx],
        information: [[v, vx], [vx, vxx]],
    })
}

/// Each row's influence on one fitted coefficient, given its row of the inverse information.
pub fn compute_logistic_influences(
    cohort: Cohort,
    logits: &[f64],
    line: Line,
    inverse: [f64; 2],
    tuning: &Tuning,
) -> Result<Buffer<f64>> {
    cohort.check_len(logits)?;
    let mut influences = Buffer::allocate_reused(cohort.row_count())?;
    parallel::fill(
        tuning.count_sort_threads(cohort.row_count()),
        &mut influences,
        |rows, out| {
            let first = rows.start;
            vectorized!(tuning.cpu, {
                fit_blocks(
                    cohort,
                    logits,
                    line,
                    rows,
                    #[inline(always)]
                    |block, [xs, residuals, _]| {
                        let out = &mut out[block.start - first..block.end - first];
                        for (output, (x, residual)) in out.iter_mut().zip(xs.iter().zip(residuals))
                        {
                            *output = residual * (inverse[0] + inverse[1] * x);
                        }
                    },
                )
            });
            Ok(())
        },
    )?;
    Ok(influences)
}

/// A maximum-likelihood line.
#[derive(Clone, Copy, Debug)]
pub struct LogisticFit {
    /// The coefficients.
    pub line: Line,
    /// The row of the inverse information for the slope, or for the intercept if the slope is
    /// fixed.
    pub inverse: [f64; 2],
}

/// Damped Newton's method from `line`. None if the information is singular or the iterations do
/// not converge.
pub fn fit_logistic(
    cohort: Cohort,
    logits: &[f64],
    mut line: Line,
    is_slope_free: bool,
    tuning: &Tuning,
) -> Result<Option<LogisticFit>> {
    const MAX_ITERATIONS: usize = 200;
    let is_positive = |value: f64| value > 0.0;
    if logits.len() >= MIN_WARM_START_ROWS {
        line = fit_subsample(cohort, logits, line, is_slope_free, tuning)?.unwrap_or(line);
    }
    let mut moments = compute_logistic_moments(cohort, logits, line, tuning)?;
    let mut damping = 1.0;
    for _ in 0..MAX_ITERATIONS {
        let ([g0, g1], [[h00, h01], [_, h11]]) = (moments.gradient, moments.information);
        // The mean of the logits, and their squares about it. A determinant could overflow.
        let mean = h01 / h00;
        let squares = h11 - mean * h01;
        if !is_positive(h00) || (is_slope_free && !is_positive(squares)) {
            return Ok(None);
        }
        let (step, inverse) = if is_slope_free {
            let slope_step = (g1 - mean * g0) / squares;
            (
                [g0 / h00 - mean * slope_step, slope_step],
                [-mean / squares, 1.0 / squares],
            )
        } else {
            ([g0 / h00, 0.0], [1.0 / h00, 0.0])
        };
        let add_step = |[intercept, slope]: [f64; 2]| Line {
            intercept: line.intercept + intercept,
            slope: line.slope + slope,
        };
        let is_small = |step: f64, value: f64| step.abs() <= 1e-8 * (1.0 + value.abs());
        if is_small(step[0], line.intercept) && is_small(step[1], line.slope) {
            let line = add_step(step);
            return Ok(Some(LogisticFit { line, inverse }));
        }
        // Far from the optimum the information is nearly 0, and a full step would be very large.
        let max_step = 10.0 * (1.0 + line.intercept.abs().max(line.slope.abs()));
        let scale = damping * (max_step / step[0].abs().max(step[1].abs())).min(1.0);
        let step = step.map(|component| component * scale);
        let next = compute_logistic_moments(cohort, logits, add_step(step), tuning)?;
        let derivative = |[a, b]: [f64; 2]| a * step[0] + b * step[1];
        if derivative(next.gradient) < -0.5 * derivative(moments.gradient) {
            damping /= 2.0;
        } else {
            (line, moments, damping) = (add_step(step), next, 1.0);
        }
    }
    Ok(None)
}

/// The line of every `SUBSAMPLE_STEP`th row. Starting from it saves half the passes over all rows.
/// None unless it is so precise that it must be near their line.
fn fit_subsample(
    cohort: Cohort,
    logits: &[f64],
    start: Line,
    is_slope_free: bool,
    tuning: &Tuning,
) -> Result<Option<Line>> {
    fn take_subsample<T: Copy>(column: &[T]) -> Vec<T> {
        column.iter().step_by(SUBSAMPLE_STEP).copied().collect()
    }
    let (labels, weights) = (
        take_subsample(cohort.labels),
        cohort.weights.map(take_subsample),
    );
    let subsample = Cohort::new(&labels, weights.as_deref(), None)?;
    let fit = fit_logistic(
        subsample,
        &take_subsample(logits),
        start,
        is_slope_free,
        tuning,
    )?;
    let mean_weight = subsample.sum_class_weights().iter().sum::<f64>() / labels.len() as f64;
    let is_precise =
        |fit: &LogisticFit| fit.inverse[usize::from(is_slope_free)] * mean_weight < 0.1;
    Ok(fit.filter(is_precise).map(|fit| fit.line))
}
