//! Applying a fitted map from scores to probabilities.

use super::elementary::{exp, ln, select_max, select_min};
use super::logistic::Line;
use crate::error::{Error, Result};
use crate::kernels::elementwise::{Operand, map_operands};
use crate::runtime::buffer::Buffer;
use crate::tuning::Tuning;

/// The function that runs straight between `values` at rising `knots`, and level beyond them.
pub fn interpolate(
    scores: &[Operand; 1],
    knots: &[f64],
    values: &[f64],
    tuning: &Tuning,
) -> Result<Buffer<f64>> {
    if knots.is_empty() || knots.len() != values.len() {
        return Err(Error::LengthMismatch);
    }
    map_operands(scores, tuning, Tuning::count_sort_threads, |[score]| {
        let next = knots.partition_point(|&knot| knot <= score);
        let (from, to) = (next.saturating_sub(1), next.min(knots.len() - 1));
        if values[from] == values[to] {
            return values[from];
        }
        // Knots of opposite signs can be further apart than the largest float.
        let scale = if (knots[to] - knots[from]).is_finite() {
            1.0
        } else {
            0.5
        };
        let start = knots[from] * scale;
        let fraction = (score * scale - start) / (knots[to] * scale - start);
        (values[from] + fraction * (values[to] - values[from])).clamp(0.0, 1.0)
    })
}

/// Probabilities moved along a line on the logit scale, and then clamped to `bounds`. `ends` are
/// what 0 and 1 become.
pub fn apply_logistic_map(
    scores: &[Operand; 1],
    line: Line,
    ends: [f64; 2],
    bounds: [f64; 2],
    tuning: &Tuning,
) -> Result<Buffer<f64>> {
    map_operands(
        scores,
        tuning,
        Tuning::count_sort_threads,
        #[inline(always)]
        move |[score]| {
            let logit = line.intercept + line.slope * ln(score / (1.0 - score));
            let probability = match score {
                0.0 => ends[0],
                1.0 => ends[1],
                _ => 1.0 / (1.0 + exp(-logit)),
            };
            select_min(select_max(probability, bounds[0]), bounds[1])
        },
    )
}
