//! Score bounds for a multinomial mean, of which Wilson's and Tango's are special cases.
//!
//! Under the constraint that the mean of some values of the cells is higher than observed, the
//! maximum-likelihood fractions are proportional to `count / (maximum - value + offset)`. The mean
//! and Pearson's statistic both rise as the offset falls to 0.

/// An empty cell holds this fraction, so that the fit can move rows into it.
const EMPTY_FRACTION: f64 = 1e-40;
/// The natural logarithms of the offsets between which the bisection searches.
const LOG_OFFSETS: (f64, f64) = (-140.0, 40.0);
const BISECTION_STEPS: usize = 56;

/// The fractions of the cells at the upper score bound for the mean of `values`: the constrained
/// maximum-likelihood fit against which `counts` have a Pearson statistic of `critical_value`.
pub fn fit_score_bound(counts: &[f64], values: &[f64], critical_value: f64) -> Vec<f64> {
    let total: f64 = counts.iter().sum();
    let maximum = values.iter().copied().fold(f64::MIN, f64::max);
    let gaps = values.iter().map(|value| maximum - value);
    let range = gaps.clone().fold(f64::MIN_POSITIVE, f64::max);
    let observed = counts
        .iter()
        .map(|count| (count / total).max(EMPTY_FRACTION));
    let cells: Vec<(f64, f64)> = observed.zip(gaps.map(|gap| gap / range)).collect();
    let fit = |log_offset: f64| {
        let offset = log_offset.exp();
        let terms = cells
            .iter()
            .map(move |(observed, gap)| observed / (gap + offset));
        let sum: f64 = terms.clone().sum();
        terms.map(move |term| term / sum)
    };
    let (mut outside, mut inside) = LOG_OFFSETS;
    for _ in 0..BISECTION_STEPS {
        let middle = outside.midpoint(inside);
        let terms = fit(middle)
            .zip(&cells)
            .map(|(fitted, (observed, _))| (observed - fitted).powi(2) / fitted);
        if total * terms.sum::<f64>() <= critical_value {
            inside = middle;
        } else {
            outside = middle;
        }
    }
    fit(inside).collect()
}
