//! The one pass over the rows that a smooth calibration curve needs with clusters or weights.

use super::cohort::Cohort;
use crate::error::{Error, Result};
use crate::runtime::buffer::Buffer;

/// The most coefficients that a curve can have.
const MAX_COEFFICIENTS: usize = 13;
/// A unit that decides nearly all of a fit is counted as deciding this much, to keep it finite.
const MAX_LEVERAGE: f64 = 0.9;

/// A regression fitted to cells of adjacent scores, ascending.
#[derive(Clone, Copy)]
pub struct CellFit<'a> {
    /// The lowest score of each cell. Lower scores, and scores of 1, are excluded.
    pub lowest: &'a [f64],
    /// The fitted probability.
    pub risks: &'a [f64],
    /// The leverage of a unit of weight.
    pub leverages: &'a [f64],
    /// For each cell in turn, how far a unit of residual moves each coefficient.
    pub influences: &'a [f64],
}

/// The covariance of the coefficients: the sum over units of the products of their influences,
/// each enlarged by the unit's leverage, as leaving it out would.
pub fn compute_spline_covariance(
    cohort: Cohort,
    scores: &[f64],
    fit: CellFit,
) -> Result<Vec<Vec<f64>>> {
    cohort.check_len(scores)?;
    let cells = fit.lowest.len();
    let width = fit.influences.len() / cells.max(1);
    let lengths = [fit.risks.len(), fit.leverages.len()];
    if lengths != [cells; 2]
        || fit.influences.len() != cells * width
        || !(1..=MAX_COEFFICIENTS).contains(&width)
    {
        return Err(Error::LengthMismatch);
    }
    let mut influences = vec![[0.0; MAX_COEFFICIENTS]; cells];
    for (padded, values) in influences.iter_mut().zip(fit.influences.chunks(width)) {
        padded[..width].copy_from_slice(values);
    }
    // A row's influence on each coefficient, and then its leverage.
    let terms = |row: usize| -> [f64; MAX_COEFFICIENTS + 1] {
        let above = fit.lowest.partition_point(|&lowest| lowest <= scores[row]);
        let weight = cohort.weight(row) * f64::from(above > 0 && scores[row] < 1.0);
        let cell = above.saturating_sub(1);
        let residual = weight * (f64::from(cohort.labels[row]) - fit.risks[cell]);
        let leverage = weight * fit.leverages[cell];
        std::array::from_fn(|index| {
            influences[cell]
                .get(index)
                .map_or(leverage, |influence| influence * residual)
        })
    };
    let mut sums = [[0.0; MAX_COEFFICIENTS + 1]; MAX_COEFFICIENTS];
    let mut include = |unit: [f64; MAX_COEFFICIENTS + 1]| {
        let scale = (1.0 - unit[MAX_COEFFICIENTS].min(MAX_LEVERAGE)).powi(-2);
        for (sums, a) in sums.iter_mut().zip(unit) {
            for (sum, b) in sums.iter_mut().zip(unit) {
                *sum += a * scale * b;
            }
        }
    };
    if let Some((codes, count)) = cohort.clusters {
        let mut units = Buffer::<[f64; MAX_COEFFICIENTS + 1]>::zeroed(count)?;
        let units = &mut units[..];
        for (row, &code) in codes.iter().enumerate() {
            for (sum, term) in units[code as usize].iter_mut().zip(terms(row)) {
                *sum += term;
            }
        }
        units.iter().copied().for_each(include);
    } else {
        (0..cohort.row_count()).for_each(|row| include(terms(row)));
    }
    Ok(sums[..width]
        .iter()
        .map(|row| row[..width].to_vec())
        .collect())
}
