//! How ratios of counts vary between independent units: clusters, or else rows.
//!
//! Every variance here is the jackknife's. Leaving a unit out moves a ratio by the unit's residual
//! over what remains of the denominator, so no ratio is computed twice.

use super::cluster_patterns::{CELLS, Pattern, count_patterns};
use super::cohort::{Cohort, compute_jackknife_change};
use crate::error::{Error, Result};
use crate::runtime::buffer::Buffer;

/// A ratio of two sums, given by what a row of each cell adds to them.
#[derive(Clone, Copy, Debug)]
pub struct CellRatio {
    /// The numerator's coefficients.
    pub numerator: [f64; CELLS],
    /// The denominator's.
    pub denominator: [f64; CELLS],
}

/// The cell of each row of a cohort: its label, and the predictions of one model or of two.
#[derive(Clone, Copy)]
pub struct CellRows<'a> {
    cohort: Cohort<'a>,
    first: &'a [bool],
    second: Option<&'a [bool]>,
}

impl<'a> CellRows<'a> {
    /// Columns of one length.
    pub fn new(cohort: Cohort<'a>, first: &'a [bool], second: Option<&'a [bool]>) -> Result<Self> {
        cohort.check_len(first)?;
        second.map_or(Ok(()), |second| cohort.check_len(second))?;
        Ok(Self {
            cohort,
            first,
            second,
        })
    }

    #[inline(always)]
    fn get_cell(self, row: usize) -> usize {
        usize::from(!self.cohort.labels[row])
            + 2 * usize::from(self.first[row])
            + 4 * usize::from(self.second.is_some_and(|second| second[row]))
    }
}

/// What all ratios of the same rows share.
#[derive(Clone, Debug)]
pub struct CellSums {
    /// The weight in each cell.
    pub cells: [f64; CELLS],
    /// The least weight of a row in each cell; 0 if it has none.
    pub min_weights: [f64; CELLS],
    /// The mean weight of a row in each cell, when rows are picked in proportion to their weight.
    pub typical_weights: [f64; CELLS],
    patterns: Option<Vec<Pattern>>,
}

/// Some ratios of the same rows.
#[derive(Clone, Debug)]
pub struct RatioCovariance {
    /// The covariance of each two ratios.
    pub covariance: Vec<Vec<f64>>,
    /// For each ratio, the sum of the fourth powers of its changes.
    pub fourth_powers: Vec<f64>,
    /// For each ratio, Kish's effective number of units in its denominator.
    pub effective_units: Vec<f64>,
}

#[inline(always)]
fn dot(a: &[f64; CELLS], b: &[f64; CELLS]) -> f64 {
    let half: [f64; 4] =
        std::array::from_fn(|index| a[index] * b[index] + a[index + 4] * b[index + 4]);
    (half[0] + half[2]) + (half[1] + half[3])
}

/// The weights in each cell.
pub fn sum_cells(rows: CellRows) -> Result<CellSums> {
    let (cohort, cell) = (rows.cohort, |row| rows.get_cell(row));
    let patterns = match (cohort.clusters, cohort.weights) {
        (Some((codes, count)), None) => count_patterns(codes, count, cell)?,
        _ => None,
    };
    let mut totals = [0.0; CELLS];
    if let Some(patterns) = &patterns {
        totals = std::array::from_fn(|cell| {
            patterns
                .iter()
                .map(|(table, count)| table[cell] * count)
                .sum()
        });
    } else if let Some(weights) = cohort.weights {
        for (row, weight) in weights.iter().enumerate() {
            totals[cell(row)] += weight;
        }
    } else {
        // Each cell's count is one byte of a word, which 255 rows cannot overflow.
        for start in (0..cohort.row_count()).step_by(255) {
            let rows = start..cohort.row_count().min(start + 255);
            let word: u64 = rows.map(|row| 1 << (8 * cell(row))).sum();
            for (total, count) in totals.iter_mut().zip(word.to_le_bytes()) {
                *total += f64::from(count);
            }
        }
    }
    let mut typical_weights =
        totals.map(|total| f64::from(total > 0.0 && cohort.weights.is_none()));
    let mut min_weights = cohort.weights.map_or(typical_weights, |_| totals);
    for (row, &weight) in cohort.weights.unwrap_or_default().iter().enumerate() {
        let cell = cell(row);
        typical_weights[cell] += weight * (weight / totals[cell]);
        min_weights[cell] = min_weights[cell].min(weight);
    }
    Ok(CellSums {
        cells: totals,
        min_weights,
        typical_weights,
        patterns,
    })
}

/// The covariance of `ratios`. `sums` are those of `rows`.
pub fn compute_ratio_covariance(
    rows: CellRows,
    sums: &CellSums,
    ratios: &[CellRatio],
) -> Result<RatioCovariance> {
    let (cohort, cell, totals) = (rows.cohort, |row| rows.get_cell(row), sums.cells);
    // Scaled so that a unit's table gives its residual, and its fraction of the denominator.
    let scaled = ratios.iter().map(|ratio| {
        let denominator = dot(&ratio.denominator, &totals);
        let value = dot(&ratio.numerator, &totals) / denominator;
        CellRatio {
            numerator: std::array::from_fn(|index| {
                (ratio.numerator[index] - value * ratio.denominator[index]) / denominator
            }),
            denominator: ratio
                .denominator
                .map(|coefficient| coefficient / denominator),
        }
    });
    let (scaled, count): (Vec<_>, _) = (scaled.collect(), ratios.len());
    let mut covariance = vec![vec![0.0; count]; count];
    let (mut squares, mut changes) = (vec![0.0; count], vec![0.0; count]);
    let mut fourth_powers = vec![0.0; count];
    let mut include = |table: &[f64; CELLS], repeat_count: f64| {
        for (index, ratio) in scaled.iter().enumerate() {
            let fraction = dot(&ratio.denominator, table);
            squares[index] += repeat_count * fraction * fraction;
            changes[index] = compute_jackknife_change(dot(&ratio.numerator, table), fraction);
            fourth_powers[index] += repeat_count * changes[index].powi(4);
        }
        for (sums, a) in covariance.iter_mut().zip(&changes) {
            for (sum, b) in sums.iter_mut().zip(&changes) {
                *sum += repeat_count * a * b;
            }
        }
    };
    let make_table =
        |cell: usize, weight: f64| std::array::from_fn(|index| weight * f64::from(index == cell));
    if let Some(patterns) = &sums.patterns {
        for (table, count) in patterns {
            include(table, *count);
        }
    } else if let Some((codes, count)) = cohort.clusters {
        let mut tables = Buffer::<[f64; CELLS]>::zeroed(count)?;
        let tables = &mut tables[..];
        for (row, &code) in codes.iter().enumerate() {
            tables[code as usize][cell(row)] += cohort.weight(row);
        }
        tables.iter().for_each(|table| include(table, 1.0));
    } else if let Some(weights) = cohort.weights {
        for (row, &weight) in weights.iter().enumerate() {
            include(&make_table(cell(row), weight), 1.0);
        }
    } else {
        for (cell, &rows) in totals.iter().enumerate() {
            include(&make_table(cell, 1.0), rows);
        }
    }
    Ok(RatioCovariance {
        covariance,
        fourth_powers,
        effective_units: squares.iter().map(|square| 1.0 / square).collect(),
    })
}

/// What the flagged rows of a class are counted as a fraction of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denominator {
    /// Their class, for sensitivity and the false-positive rate.
    Class,
    /// All rows, for net benefit.
    AllRows,
}

/// At each of several cuts, the variances of the fractions of true and of false positives.
pub struct Variances {
    /// Of the true positives' fraction.
    pub positive: Buffer<f64>,
    /// Of the false positives' fraction.
    pub negative: Buffer<f64>,
    /// Their covariance.
    pub cross: Buffer<f64>,
}

/// The variances at every cut in `cuts`, from one pass over the rows. `cuts` rise, and each flags
/// the rows whose rank is no greater.
pub fn compute_variances_at(
    cohort: Cohort,
    ranks: &[u32],
    cuts: &[u32],
    denominator: Denominator,
) -> Result<Variances> {
    cohort.check_len(ranks)?;
    if !cuts.is_sorted() {
        return Err(Error::LengthMismatch);
    }
    let class = |row: usize| usize::from(!cohort.labels[row]);
    let unit = |row: usize| {
        cohort
            .clusters
            .map_or(row, |(codes, _)| codes[row] as usize)
    };
    let mut totals = cohort.sum_class_weights();
    if denominator == Denominator::AllRows {
        totals = [totals[0] + totals[1]; 2];
    }
    let fraction = |row: usize| cohort.weight(row) / totals[class(row)];

    // A unit holds its flagged fraction of each class, then its fraction of each denominator.
    let count = cohort
        .clusters
        .map_or(cohort.row_count(), |(_, count)| count);
    let mut units = Buffer::<[f64; 4]>::zeroed(count)?;
    let units = &mut units[..];
    for row in 0..cohort.row_count() {
        units[unit(row)][2 + class(row)] += fraction(row);
        if denominator == Denominator::AllRows {
            units[unit(row)][3 - class(row)] += fraction(row);
        }
    }
    // The sums over units of the product of each two of their four terms.
    let mut products = [[0.0; 4]; 4];
    let include = |products: &mut [[f64; 4]; 4], unit: [f64; 4], sign: f64| {
        let terms: [f64; 4] =
            std::array::from_fn(|index| compute_jackknife_change(unit[index], unit[2 + index % 2]));
        for (sums, a) in products.iter_mut().zip(terms) {
            for (sum, b) in sums.iter_mut().zip(terms) {
                *sum += sign * a * b;
            }
        }
    };
    for &unit in &*units {
        include(&mut products, unit, 1.0);
    }

    // The rows that each cut is the first to flag, as linked lists of row numbers from 1.
    let mut heads = Buffer::<u32>::zeroed(cuts.len() + 1)?;
    let mut links = Buffer::<u32>::zeroed(ranks.len())?;
    for (row, &rank) in ranks.iter().enumerate() {
        let head = &mut heads[cuts.partition_point(|&cut| cut < rank)];
        links[row] = std::mem::replace(head, row as u32 + 1);
    }
    let mut variances = Variances {
        positive: Buffer::zeroed(cuts.len())?,
        negative: Buffer::zeroed(cuts.len())?,
        cross: Buffer::zeroed(cuts.len())?,
    };
    let mut rates = [0.0; 2];
    for cut in 0..cuts.len() {
        let mut next = heads[cut] as usize;
        while let Some(row) = next.checked_sub(1) {
            let unit = &mut units[unit(row)];
            include(&mut products, *unit, -1.0);
            unit[class(row)] += fraction(row);
            include(&mut products, *unit, 1.0);
            rates[class(row)] += fraction(row);
            next = links[row] as usize;
        }
        let covariance = |a: usize, b: usize| {
            products[a][b] - rates[b] * products[a][2 + b] - rates[a] * products[2 + a][b]
                + rates[a] * rates[b] * products[2 + a][2 + b]
        };
        variances.positive[cut] = covariance(0, 0).max(0.0);
        variances.negative[cut] = covariance(1, 1).max(0.0);
        variances.cross[cut] = covariance(0, 1);
    }
    Ok(variances)
}
