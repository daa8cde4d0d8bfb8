//! The row-level statistics.

use seuil_core::stats::*;
use seuil_core::*;

use crate::cases::{Case, assert_close, for_cases};

fn clusters(case: &Case) -> (Vec<u32>, usize) {
    let count = case.labels.len().div_ceil(3);
    (
        // Sorted codes are summed in several parts, and others in one.
        (0..case.labels.len())
            .map(|row| [row % count, row / 3][count % 2] as u32)
            .collect(),
        count,
    )
}

fn is_small(case: &Case) -> bool {
    case.labels.len() < 300 && case.labels.contains(&true) && case.labels.contains(&false)
}

#[test]
fn influences_and_their_spread() {
    for_cases!(60, |case, K| if is_small(&case) {
        case.weights.iter_mut().for_each(|weight| *weight += 0.5);
        let (labels, weights, (codes, count)) = (&case.labels, &case.weights, clusters(&case));
        let rows = |class: bool| (0..labels.len()).filter(move |&row| labels[row] == class);
        let total = |class| rows(class).map(|row| weights[row]).sum::<f64>();
        let won = |high: usize, low: usize| {
            (f64::from(case.scores[high] > case.scores[low])
                + f64::from(case.scores[high] >= case.scores[low]))
                / 2.0
        };
        let cohort = Cohort::new(labels, Some(weights), Some((&codes, count))).unwrap();
        let ranks = rank_rows::<K>(&case.rows(false), &case.tuning).unwrap().1;
        let table = sweep::<K, f64>(&case.rows(true), &case.tuning).unwrap();
        let actual = compute_auc_influences(
            cohort,
            &ranks,
            table.as_view().counts.as_columns().unwrap(),
            0.25,
            &case.tuning,
        )
        .unwrap();
        for (row, &label) in labels.iter().enumerate() {
            let against = |other| {
                weights[other]
                    * if label {
                        won(row, other)
                    } else {
                        won(other, row)
                    }
            };
            let placement = rows(!label).map(against).sum::<f64>() / total(!label);
            assert_close(
                actual[row],
                (placement - 0.25) * weights[row] / total(label),
            );
        }
        let alone: Vec<u32> = (0..labels.len() as u32).collect();
        let plain = Cohort::new(labels, None, None).unwrap();
        let unclustered = Cohort::new(labels, Some(weights), None).unwrap();
        for (cohort, codes, weighted) in [
            (cohort, &codes, true),
            (unclustered, &alone, true),
            (plain, &alone, false),
        ] {
            let weight = |row: usize| if weighted { weights[row] } else { 1.0 };
            let total = |class| rows(class).map(weight).sum::<f64>();
            let (mut plain, mut left_out, mut squares) = ([0.0; 3], [0.0; 3], [0.0; 2]);
            let mut fourth_powers = 0.0;
            for unit in 0..labels.len() as u32 {
                let is_member = |class| rows(class).filter(|&row| codes[row] == unit);
                let [a, b] = [true, false].map(|class| {
                    is_member(class)
                        .map(|row| actual[row] - weights[row])
                        .sum::<f64>()
                });
                let [p, n] = [true, false]
                    .map(|class| is_member(class).map(weight).sum::<f64>() / total(class));
                let [c, d] = [(a, p), (b, n)].map(|(term, fraction)| {
                    if fraction < 1.0 - 1e-9 {
                        term / (1.0 - fraction)
                    } else {
                        0.0
                    }
                });
                for (sums, x, y) in [(&mut plain, a, b), (&mut left_out, c, d)] {
                    *sums = [sums[0] + x * x, sums[1] + y * y, sums[2] + x * y];
                }
                fourth_powers += (c + d).powi(4);
                squares = [squares[0] + p * p, squares[1] + n * n];
            }
            let sum_squared_influences =
                sum_squared_influences(cohort, &actual, Some(weights), &case.tuning).unwrap();
            for (actual, expected) in [
                (sum_squared_influences.plain, plain),
                (sum_squared_influences.jackknife, left_out),
            ] {
                assert_close(actual.positive, expected[0]);
                assert_close(actual.negative, expected[1]);
                assert_close(actual.cross, expected[2]);
            }
            assert_close(sum_squared_influences.fourth_powers, fourth_powers);
            for (size, expected) in compute_class_sizes(cohort, &case.tuning)
                .unwrap()
                .iter()
                .zip(squares)
            {
                assert_close(size.concentration, expected);
            }
        }
    });
    assert!(Cohort::new(&[true], Some(&[]), None).is_err());
}

#[test]
fn cluster_counts_and_variances_equal_leaving_each_cluster_out() {
    for_cases!(60, |case, K| if is_small(&case) {
        case.weights.iter_mut().for_each(|weight| *weight += 0.5);
        let (labels, weights, (codes, count)) = (&case.labels, &case.weights, clusters(&case));
        let cohort = Cohort::new(labels, Some(weights), Some((&codes, count))).unwrap();
        let (table, ranks) = rank_rows::<K>(&case.rows(false), &case.tuning).unwrap();
        let cuts = [0, table.as_view().counts.len() as u32 / 2];
        let flagged: Vec<bool> = ranks.iter().map(|&rank| rank <= cuts[1]).collect();
        for denominator in [Denominator::Class, Denominator::AllRows] {
            let counts_in =
                |class: bool, label: bool| denominator == Denominator::AllRows || label == class;
            let fraction = |class: bool, without: u32| {
                let rows = (0..labels.len()).filter(|&row| codes[row] != without);
                let weigh = |row: usize| weights[row];
                let top: f64 = rows
                    .clone()
                    .filter(|&row| flagged[row] && labels[row] == class)
                    .map(weigh)
                    .sum();
                top / rows
                    .filter(|&row| counts_in(class, labels[row]))
                    .map(weigh)
                    .sum::<f64>()
            };
            let change = |class, unit| {
                Some(fraction(class, unit) - fraction(class, u32::MAX))
                    .filter(|change| !change.is_nan())
                    .unwrap_or(0.0)
            };
            let products = |a, b| {
                (0..count as u32)
                    .map(|unit| change(a, unit) * change(b, unit))
                    .sum::<f64>()
            };
            let ratios = [true, false].map(|class| CellRatio {
                numerator: std::array::from_fn(|cell| f64::from(cell == 2 + usize::from(!class))),
                denominator: std::array::from_fn(|cell| f64::from(counts_in(class, cell % 2 == 0))),
            });
            let rows = CellRows::new(cohort, &flagged, None).unwrap();
            let tallied = compute_ratio_covariance(rows, &sum_cells(rows).unwrap(), &ratios)
                .unwrap()
                .covariance;
            let swept = compute_variances_at(cohort, &ranks, &cuts, denominator).unwrap();
            for (tallied, swept, expected) in [
                (tallied[0][0], &swept.positive, products(true, true)),
                (tallied[1][1], &swept.negative, products(false, false)),
                (tallied[0][1], &swept.cross, products(true, false)),
            ] {
                assert!((tallied - expected).abs() < 1e-9 && (swept[1] - expected).abs() < 1e-9);
                assert_eq!(swept[0], 0.0);
            }
        }
    });
}

#[test]
fn the_score_bound_of_two_cells_is_wilsons() {
    let (trials, critical) = (20.0, 3.84);
    for successes in (0..=20).map(f64::from) {
        let radius =
            f64::sqrt(critical * (successes * (1.0 - successes / trials) + critical / 4.0));
        let expected = (successes + critical / 2.0 + radius) / (trials + critical);
        let actual = fit_score_bound(&[successes, trials - successes], &[7.0, -2.0], critical);
        assert!((actual[0] - expected).abs() < 1e-9 && (actual[1] + expected - 1.0).abs() < 1e-9);
    }
}

#[test]
fn logistic_passes() {
    for_cases!(20, |case, _K| {
        let (labels, weights, tuning) = (&case.labels, &case.weights, &case.tuning);
        let risks: Vec<f64> = (0..labels.len())
            .map(|row| (row % 9 + 1) as f64 / 10.0)
            .collect();
        let cohort = Cohort::new(labels, Some(weights), None).unwrap();
        let (mut logits, errors) = score_probabilities(cohort, &risks, tuning).unwrap();
        logits
            .iter_mut()
            .step_by(7)
            .for_each(|logit| *logit = f64::INFINITY);
        let line = Line {
            intercept: -0.5,
            slope: 9.0,
        };
        let moments = compute_logistic_moments(cohort, &logits, line, tuning).unwrap();
        let influences =
            compute_logistic_influences(cohort, &logits, line, [2.0, 3.0], tuning).unwrap();
        let mut expected = [0.0; 7];
        for (row, (&risk, &weight)) in risks.iter().zip(weights).enumerate() {
            let (y, x) = (f64::from(labels[row]), (risk / (1.0 - risk)).ln());
            let (p, used) = (1.0 / (1.0 + (0.5 - 9.0 * x).exp()), f64::from(row % 7 != 0));
            let (r, v) = (used * (y - p), used * p * (1.0 - p));
            let loss = -(1.0 - (y - risk).abs()).ln();
            for (sum, term) in
                expected
                    .iter_mut()
                    .zip([(y - risk).powi(2), loss, r, r * x, v, v * x, v * x * x])
            {
                *sum += weight * term;
            }
            assert_close(influences[row], weight * r * (2.0 + 3.0 * x));
        }
        let ([r, rx], [[v, vx], [_, vxx]]) = (moments.gradient, moments.information);
        for (actual, expected) in [errors.squared, errors.log, r, rx, v, vx, vxx]
            .into_iter()
            .zip(expected)
        {
            assert!(
                (actual - expected).abs() < 1e-9,
                "{actual} is not {expected}"
            );
        }
    });
}

/// For each row, `(1 - 1/n)^n`, where `n` units hold the same classes as its own.
fn chances_of_no_draw(case: &Case, codes: Option<&[u32]>) -> Vec<f64> {
    let unit = |row: usize| codes.map_or(row, |codes| codes[row] as usize);
    let mut held = vec![[false; 2]; case.labels.len()];
    for (row, &label) in case.labels.iter().enumerate() {
        held[unit(row)][usize::from(label)] = true;
    }
    let alike = |row| held.iter().filter(|&&h| h == held[unit(row)]).count() as f64;
    let sizes = (0..case.labels.len()).map(alike);
    sizes.map(|n| (1.0 - 1.0 / n).powf(n)).collect()
}

#[test]
fn resamples_are_centred_on_the_sample() {
    let seeds: Vec<u64> = (0..400).collect();
    for_cases!(40, |case, K| if is_small(&case) {
        case.weights.iter_mut().for_each(|weight| *weight += 0.5);
        let (codes, count) = clusters(&case);
        let (table, ranks) = rank_rows::<K>(&case.rows(false), &case.tuning).unwrap();
        let [tp, fp] = crate::cases::columns(table.as_view().counts, &case.tuning);
        let cuts = CountColumns::new(&tp, &fp).unwrap();
        for (weighted, clustered) in [(false, false), (true, false), (false, true), (true, true)] {
            let cohort = Cohort::new(
                &case.labels,
                weighted.then_some(&case.weights[..]),
                clustered.then_some((&codes[..], count)),
            );
            let (cohort, tuning) = (cohort.unwrap(), &case.tuning);
            let (middle, rows) = (cuts.len() / 2, case.table(weighted));
            let columns = |c: &ResampleCounts| [c.flagged.tp, c.flagged.fp, c.total.tp, c.total.fp];
            let free = Resampler::new(cohort, &ranks, cuts, false).unwrap();
            let drawn = free
                .resample_counts(cuts.get(middle), &seeds, tuning)
                .unwrap();
            assert!(drawn.iter().all(|c| c.total.tp > 0.0 && c.total.fp > 0.0));
            if case.labels.len() > 2 && !clustered {
                assert!(drawn.iter().any(|c| c.total.tp != drawn[0].total.tp));
            }
            let resampler = Resampler::new(cohort, &ranks, cuts, true).unwrap();
            let counts = resampler
                .resample_counts(cuts.get(middle), &seeds, tuning)
                .unwrap();
            let counts: Vec<_> = counts.iter().map(columns).collect();
            let last = rows[rows.len() - 1];
            for (index, expected) in [rows[middle].1, rows[middle].2, last.1, last.2]
                .into_iter()
                .enumerate()
            {
                let mean = counts.iter().map(|counts| counts[index]).sum::<f64>() / 400.0;
                assert!(
                    (mean - expected).abs() <= 0.6 * expected.sqrt(),
                    "{mean} is far from {expected}"
                );
            }
            assert!(
                counts
                    .iter()
                    .all(|counts| counts[2] > 0.0 && counts[3] > 0.0)
            );
            let (whole, partial) = (
                resampler
                    .resample_areas(cuts, Area::Roc, &seeds, tuning)
                    .unwrap(),
                resampler
                    .resample_partial_areas(cuts, 1.0, &seeds, tuning)
                    .unwrap(),
            );
            assert_eq!(whole[..], partial[..]);
            // About 1/e of the rows are left out, and a choice flags some of them.
            let choices = resampler
                .resample_choices(
                    cuts,
                    Rule {
                        objective: Objective::MinFalsePositives,
                        limits: Limits {
                            min_sensitivity: Some(0.5),
                            ..Limits::default()
                        },
                    },
                    &seeds,
                    tuning,
                )
                .unwrap();
            assert!(choices.iter().all(|chosen| chosen.cut >= Some(1)));
            let choices: Vec<_> = choices
                .iter()
                .map(|chosen| columns(&chosen.left_out))
                .collect();
            assert!(choices.iter().all(|c| c[0] <= c[2] && c[1] <= c[3]));
            let left_out =
                choices.iter().map(|c| c[2] + c[3]).sum::<f64>() / 400.0 / (last.1 + last.2);
            let weight = |row: usize| if weighted { case.weights[row] } else { 1.0 };
            let chances = chances_of_no_draw(&case, clustered.then_some(&codes));
            let expected: f64 = (0..).zip(chances).map(|(row, p)| weight(row) * p).sum();
            let expected = expected / (last.1 + last.2);
            assert!(
                (left_out - expected).abs() < 0.11 / (count as f64).sqrt(),
                "{left_out} were left out, not {expected}"
            );
        }
    });
}

#[test]
fn unweighted_clusters_have_the_covariance_of_unit_weights() {
    // Many small clusters; too many distinct tables; and one cluster that overflows a byte.
    for (row_count, cluster_count, first_cluster_rows) in
        [(900, 300, 0), (600_000, 12_000, 0), (3000, 300, 2500)]
    {
        let draw = |row: usize, stream: u64| identifier::mix_hash(row as u64 * 4 + stream + 1);
        let column = |stream| (0..row_count).map(move |row| draw(row, stream));
        let [labels, first, second] =
            [0, 1, 2].map(|stream| column(stream).map(|bits| bits % 2 == 0).collect::<Vec<_>>());
        let mut codes: Vec<_> = column(3)
            .map(|bits| (bits % cluster_count) as u32)
            .collect();
        codes[..first_cluster_rows].fill(0);
        let ratio = CellRatio {
            numerator: [0.0, 0.0, 1.0, 0.0, -1.0, 0.0, 0.0, 0.5],
            denominator: [1.0; CELLS],
        };
        let ones = vec![1.0; row_count];
        let [(actual_sums, actual), (expected_sums, expected)] =
            [None, Some(&ones[..])].map(|weights| {
                let clusters = Some((&codes[..], cluster_count as usize));
                let cohort = Cohort::new(&labels, weights, clusters).unwrap();
                let rows = CellRows::new(cohort, &first, Some(&second)).unwrap();
                let sums = sum_cells(rows).unwrap();
                let covariance = compute_ratio_covariance(rows, &sums, &[ratio]).unwrap();
                (sums, covariance)
            });
        assert_eq!(actual_sums.cells, expected_sums.cells);
        for (actual, expected) in [
            (actual.covariance[0][0], expected.covariance[0][0]),
            (actual.fourth_powers[0], expected.fourth_powers[0]),
            (actual.effective_units[0], expected.effective_units[0]),
        ] {
            assert!((actual / expected - 1.0).abs() < 1e-9);
        }
    }
}
