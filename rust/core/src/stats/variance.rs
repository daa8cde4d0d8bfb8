//! Sums from which variances follow, whether rows are independent or come in clusters.

use super::cohort::{Cohort, compute_jackknife_change, split_by_cluster, split_rows};
use crate::error::Result;
use crate::input::column::split_into_blocks;
use crate::runtime::buffer::Buffer;
use crate::runtime::cpu::vectorized;
use crate::runtime::parallel;
use crate::tuning::BLOCK_LEN;
use crate::tuning::Tuning;

/// Sums over independent units, which are clusters or else rows, of each unit's terms.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Squares {
    /// The square of its positives' term.
    pub positive: f64,
    /// The square of its negatives' term.
    pub negative: f64,
    /// The product of the two.
    pub cross: f64,
}

impl Squares {
    #[inline(always)]
    fn add(&mut self, [positive, negative]: [f64; 2]) {
        self.positive += positive * positive;
        self.negative += negative * negative;
        self.cross += positive * negative;
    }

    fn merge(&mut self, other: Self) {
        self.positive += other.positive;
        self.negative += other.negative;
        self.cross += other.cross;
    }
}

/// How much a statistic's influences vary between units.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct InfluenceSums {
    /// Of the influences as they are, for DeLong's and Obuchowski's variances.
    pub plain: Squares,
    /// Of the changes from leaving each unit out, which are larger for a unit that holds much of
    /// its class.
    pub jackknife: Squares,
    /// The sum of the fourth powers of those changes, for the variance's degrees of freedom.
    pub fourth_powers: f64,
}

/// The sums of squares of `influences`, or of their differences from `minus`.
pub fn sum_squared_influences(
    cohort: Cohort,
    influences: &[f64],
    minus: Option<&[f64]>,
    tuning: &Tuning,
) -> Result<InfluenceSums> {
    cohort.check_len(influences)?;
    minus.map_or(Ok(()), |minus| cohort.check_len(minus))?;
    let influence = |row: usize| influences[row] - minus.map_or(0.0, |minus| minus[row]);
    let by_class = |row: usize, term: f64| {
        let positive = f64::from(cohort.labels[row]);
        [term * positive, term * (1.0 - positive)]
    };
    let totals = cohort
        .sum_class_weights()
        .map(|total| total.max(f64::MIN_POSITIVE));
    let (mut sums, scales) = (InfluenceSums::default(), totals.map(f64::recip));
    let include = |sums: &mut InfluenceSums, terms: [f64; 2], weights: [f64; 2]| {
        sums.plain.add(terms);
        let change =
            |class: usize| compute_jackknife_change(terms[class], weights[class] * scales[class]);
        let changes = [change(0), change(1)];
        sums.jackknife.add(changes);
        sums.fourth_powers += (changes[0] + changes[1]).powi(4);
    };
    if let Some((codes, count)) = cohort.clusters {
        let threads = tuning.count_sort_threads(codes.len());
        let parts = parallel::map(
            threads,
            split_by_cluster(codes, count, tuning),
            |(rows, clusters)| {
                let mut units = Buffer::<[[f64; 2]; 2]>::zeroed(clusters.len())?;
                let units = &mut units[..];
                for row in rows {
                    let [terms, weights] = &mut units[codes[row] as usize - clusters.start];
                    let class = usize::from(!cohort.labels[row]);
                    terms[class] += influence(row);
                    weights[class] += cohort.weight(row);
                }
                let mut sums = InfluenceSums::default();
                for &[terms, weights] in &*units {
                    include(&mut sums, terms, weights);
                }
                Ok(sums)
            },
        )?;
        for part in parts {
            sums.plain.merge(part.plain);
            sums.jackknife.merge(part.jackknife);
            sums.fourth_powers += part.fourth_powers;
        }
    } else if let Some(weights) = cohort.weights {
        for (row, &weight) in weights.iter().enumerate() {
            include(&mut sums, by_class(row, influence(row)), [weight; 2]);
        }
    } else {
        // Every row has the same fraction of its class, so the changes are multiples of the terms.
        let scales = totals.map(|total| compute_jackknife_change(1.0, 1.0 / total));
        let [positive, negative, fourth_powers] =
            sum_row_powers(cohort.labels, influences, minus, scales, tuning)?;
        (sums.plain.positive, sums.plain.negative) = (positive, negative);
        sums.jackknife.positive = positive * scales[0].powi(2);
        sums.jackknife.negative = negative * scales[1].powi(2);
        sums.fourth_powers = fourth_powers;
    }
    Ok(sums)
}

/// For independent rows: the squares of each class, then the fourth powers after
/// scaling by class. The sums are kept in several lanes so that they vectorize.
fn sum_row_powers(
    labels: &[bool],
    influences: &[f64],
    minus: Option<&[f64]>,
    scales: [f64; 2],
    tuning: &Tuning,
) -> Result<[f64; 3]> {
    const LANES: usize = 8;
    let threads = tuning.count_scan_threads(labels.len());
    let sums = parallel::map(threads, split_rows(labels.len(), tuning), |rows| {
        let mut sums = [[0.0; LANES]; 3];
        // Without `minus`, the influences are read twice and the second reading counts for nothing.
        let (others, factor) = minus.map_or((influences, 0.0), |minus| (minus, 1.0));
        vectorized!(tuning.cpu, {
            for block in split_into_blocks(rows) {
                let mut powers = [[0.0; BLOCK_LEN]; 3];
                let terms = influences[block.clone()].iter().zip(&others[block.clone()]);
                for (index, ((influence, other), &label)) in
                    terms.zip(&labels[block]).enumerate().take(BLOCK_LEN)
                {
                    let term = influence - factor * other;
                    let change = term * if label { scales[0] } else { scales[1] };
                    powers[0][index] = if label { term * term } else { 0.0 };
                    powers[1][index] = if label { 0.0 } else { term * term };
                    powers[2][index] = (change * change) * (change * change);
                }
                for (sums, powers) in sums.iter_mut().zip(&powers) {
                    for lanes in powers.as_chunks::<LANES>().0 {
                        *sums = std::array::from_fn(|lane| sums[lane] + lanes[lane]);
                    }
                }
            }
        });
        Ok(sums.map(|lanes| lanes.iter().sum::<f64>()))
    })?;
    Ok(std::array::from_fn(|index| {
        sums.iter().map(|sum| sum[index]).sum()
    }))
}

/// How a class's weight is divided between units and between rows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ClassSize {
    /// The whole weight.
    pub weight: f64,
    /// The units that hold some of it.
    pub units: usize,
    /// The sum of the squares of the units' fractions: one over Kish's effective number of units.
    pub concentration: f64,
    /// The least weight of a row.
    pub min_weight: f64,
    /// The mean weight of a row, when rows are picked in proportion to their weight.
    pub typical_weight: f64,
}

/// The sizes of the positives, then of the negatives.
pub fn compute_class_sizes(cohort: Cohort, tuning: &Tuning) -> Result<[ClassSize; 2]> {
    let totals = cohort.sum_class_weights();
    let mut sizes = totals.map(|weight| ClassSize {
        weight,
        units: weight as usize,
        concentration: 1.0 / weight,
        min_weight: 1.0,
        typical_weight: 1.0,
    });
    if let Some(weights) = cohort.weights {
        sizes = totals.map(|weight| ClassSize {
            weight,
            min_weight: f64::INFINITY,
            ..ClassSize::default()
        });
        for (&label, &weight) in cohort.labels.iter().zip(weights) {
            let size = &mut sizes[usize::from(!label)];
            size.units += 1;
            size.concentration += (weight / size.weight).powi(2);
            size.min_weight = size.min_weight.min(weight);
        }
        for size in &mut sizes {
            size.typical_weight = size.concentration * size.weight;
        }
    }
    if let Some((codes, count)) = cohort.clusters {
        let threads = tuning.count_sort_threads(codes.len());
        let parts = parallel::map(
            threads,
            split_by_cluster(codes, count, tuning),
            |(rows, clusters)| {
                let mut units = Buffer::<[f64; 2]>::zeroed(clusters.len())?;
                let units = &mut units[..];
                for row in rows {
                    let class = usize::from(!cohort.labels[row]);
                    units[codes[row] as usize - clusters.start][class] += cohort.weight(row);
                }
                Ok([0, 1].map(|class| {
                    let fractions = units.iter().map(|unit| unit[class] / totals[class]);
                    fractions.fold((0, 0.0), |(count, squares), fraction| {
                        (
                            count + usize::from(fraction > 0.0),
                            squares + fraction * fraction,
                        )
                    })
                }))
            },
        )?;
        for (class, size) in sizes.iter_mut().enumerate() {
            size.units = parts.iter().map(|part| part[class].0).sum();
            size.concentration = parts.iter().map(|part| part[class].1).sum();
        }
    }
    Ok(sizes)
}
