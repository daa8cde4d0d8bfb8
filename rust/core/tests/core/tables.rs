//! The functions of a table.

use rand::RngExt;
use seuil_core::*;

use crate::cases::{Row, assert_close, for_cases, get_rows, get_tunings};

fn ratio(fn_cost: u64, fp_cost: u64) -> CostRatio {
    let larger = fn_cost.max(fp_cost) as f64;
    CostRatio {
        exact: (fn_cost, fp_cost),
        float: (fn_cost as f64 / larger, fp_cost as f64 / larger),
    }
}

pub fn make_random_rule(rng: &mut impl RngExt) -> Rule {
    let (fn_cost, fp_cost) = [(1, 1), (10, 1), (2, 3), (0, 1), (1, 0)][rng.random_range(0..5)];
    let objectives = [
        Objective::Cost(ratio(fn_cost, fp_cost)),
        Objective::RateCost(ratio(fn_cost, fp_cost)),
        Objective::FBeta(ratio(fn_cost.max(1), fp_cost.max(1))),
        Objective::MaxTruePositives,
        Objective::MinFalsePositives,
        Objective::EqualErrors,
        Objective::Any,
    ];
    let mut rule = Rule::from(objectives[rng.random_range(0..objectives.len())]);
    for _ in 0..rng.random_range(0..3) {
        let (limit, mut more) = (
            [0.0, 0.25, 0.5, 0.9, 1.0][rng.random_range(0..5)],
            Limits::default(),
        );
        match rng.random_range(0..6) {
            0 => more.min_sensitivity = Some(limit),
            1 => more.min_specificity = Some(limit),
            2 => more.min_ppv = Some(limit),
            3 => more.min_npv = Some(limit),
            4 => more.max_alarm_rate = Some(limit),
            _ => more.max_alarms = Some(100.0 * limit),
        }
        rule.limits = rule.limits.intersect(more);
    }
    rule
}

/// The counts are small, so each merit is exact or one correctly rounded quotient.
fn select_by_brute_force(rule: Rule, table: &[Row]) -> Vec<usize> {
    let ((_, p, n), limits) = (table[table.len() - 1], rule.limits);
    let get_objective = |&(_, tp, fp): &Row| {
        let is_allowed = limits.min_sensitivity.is_none_or(|t| tp / p >= t)
            && limits.min_specificity.is_none_or(|t| (n - fp) / n >= t)
            && limits
                .min_ppv
                .is_none_or(|t| tp / (tp + fp) >= t && p * n > 0.0)
            && limits
                .min_npv
                .is_none_or(|t| (n - fp) / (p + n - tp - fp) >= t && p * n > 0.0)
            && limits
                .max_alarm_rate
                .is_none_or(|t| (tp + fp) / (p + n) <= t)
            && limits.max_alarms.is_none_or(|t| tp + fp <= t);
        let terms = |ratio: CostRatio| (ratio.exact.0 as f64, ratio.exact.1 as f64);
        let get_objective = match rule.objective {
            Objective::MaxTruePositives if p == 0.0 && n > 0.0 => (fp, 0.0),
            Objective::MinFalsePositives if n == 0.0 && p > 0.0 => (-tp, 0.0),
            Objective::MaxTruePositives if p > 0.0 => (tp, -fp),
            Objective::MinFalsePositives if n > 0.0 => (-fp, tp),
            _ if p * n == 0.0 => return None,
            Objective::Cost(r) => (terms(r).0 * tp - terms(r).1 * fp, 0.0),
            Objective::RateCost(r) => (terms(r).0 * tp * n - terms(r).1 * fp * p, 0.0),
            Objective::FBeta(r) => (tp / (terms(r).0 * p + terms(r).1 * (tp + fp)), 0.0),
            Objective::EqualErrors => (-(fp * p - (p - tp) * n).abs(), 0.0),
            _ => (0.0, 0.0),
        };
        is_allowed.then_some(get_objective)
    };
    let top = table
        .iter()
        .filter_map(get_objective)
        .max_by(|a, b| a.partial_cmp(b).unwrap());
    (0..table.len())
        .filter(|&row| top.is_some() && get_objective(&table[row]) == top)
        .collect()
}

fn counts<C>(table: &[Row], convert: impl Fn(f64) -> C) -> (Vec<C>, Vec<C>) {
    table
        .iter()
        .map(|row| (convert(row.1), convert(row.2)))
        .unzip()
}

fn best<C: Count>(rule: Rule, table: &[Row], convert: impl Fn(f64) -> C) -> Vec<usize> {
    let (tp, fp) = counts(table, convert);
    let cuts = CountColumns::new(&tp, &fp).unwrap();
    rule.find_best(cuts, cuts.total()).unwrap()
}

#[test]
fn rules() {
    for_cases!(900, |case, _K| {
        let (rule, table) = (make_random_rule(&mut case.rng), case.table(false));
        let expected = select_by_brute_force(rule, &table);
        let scaled = |scale: f64| {
            let mut rule = rule;
            rule.limits.max_alarms = rule.limits.max_alarms.map(|max_len| max_len * scale);
            rule
        };
        assert_eq!(
            best(rule, &table, |count| count as i64),
            expected,
            "{rule:?}"
        );
        let huge = best(scaled(2f64.powi(45)), &table, |count| (count as i64) << 45);
        assert_eq!(huge, expected, "{rule:?}");
        for weight in [0.25, 0.1, 0.3, 1e20 / 3.0] {
            let actual = best(scaled(weight), &table, |count| count * weight);
            assert_eq!(actual, expected, "{rule:?}");
        }
    });
}

#[test]
fn costs_that_differ_by_one_in_huge_counts_do_not_tie() {
    let big = 1 << 60;
    let (tp, fp) = ([0, big, big + 1], [0, big - 1, big + 2]);
    let cuts = CountColumns::new(&tp, &fp).unwrap();
    assert_eq!(
        Rule::from(Objective::Cost(ratio(u64::MAX, u64::MAX))).find_best(cuts, cuts.total()),
        Ok(vec![1])
    );
    assert_eq!(
        Rule::from(Objective::RateCost(ratio(u64::MAX, u64::MAX))).find_best(cuts, cuts.total()),
        Ok(vec![1])
    );
    // A gain with no loss is never rounding.
    let (tp, fp) = ([0.0, 1.0, 1.0 + 1e-15, 2.0], [0.0, 0.0, 0.0, 9.0]);
    let cuts = CountColumns::new(&tp, &fp).unwrap();
    assert_eq!(
        Rule::from(Objective::Cost(ratio(1, 1))).find_best(cuts, cuts.total()),
        Ok(vec![2])
    );
}

fn check_areas<C: Count>(table: &[Row], convert: impl Fn(f64) -> C, tuning: &Tuning) {
    let ((tp, fp), (_, p, n)) = (counts(table, convert), table[table.len() - 1]);
    let cuts = CountColumns::new(&tp, &fp).unwrap();
    let roc = |limit: f64| {
        let trapezoid = |pair: &[Row]| {
            let (x0, x1) = (pair[0].2 / n, pair[1].2 / n);
            let width = x1.min(limit) - x0;
            let rise = (pair[1].1 - pair[0].1) * width / (x1 - x0);
            if width > 0.0 {
                width * (pair[0].1 + rise / 2.0)
            } else {
                0.0
            }
        };
        table.windows(2).map(trapezoid).sum::<f64>() / p * (n / n.abs())
    };
    assert_close(Area::Roc.compute(cuts, tuning).unwrap(), roc(1.0));
    for limit in [0.1, 0.5, 1.0] {
        let chance = limit * limit / 2.0;
        let expected = 0.5 + 0.5 * (roc(limit) - chance) / (limit - chance);
        assert_close(
            compute_partial_roc_auc(cuts, limit, tuning).unwrap(),
            expected,
        );
    }
    let rectangles = table
        .windows(2)
        .map(|w| (w[1].1 - w[0].1) * w[1].1 / (w[1].1 + w[1].2));
    assert_close(
        Area::Precision.compute(cuts, tuning).unwrap(),
        rectangles.sum::<f64>() / p,
    );
}

#[test]
fn areas() {
    for_cases!(100, |case, _K| {
        check_areas(&case.table(false), |count| count as i64, &case.tuning);
        check_areas(
            &case.table(false),
            |count| (count as i64) << 45,
            &case.tuning,
        );
        check_areas(&case.table(true), |count| count * 1e200, &case.tuning);
    });
}

#[test]
fn rates() {
    let expected = [
        (Rate::Iou, 7.0 / 12.0),
        (Rate::Lift, 161.0 / 90.0),
        (Rate::Kappa, 142.0 / 257.0),
        (Rate::Sensitivity, 7.0 / 10.0),
        (Rate::Specificity, 11.0 / 13.0),
        (Rate::Ppv, 7.0 / 9.0),
        (Rate::Npv, 11.0 / 14.0),
        (Rate::Fpr, 2.0 / 13.0),
        (Rate::Fnr, 3.0 / 10.0),
        (Rate::Accuracy, 18.0 / 23.0),
        (Rate::BalancedAccuracy, 201.0 / 260.0),
        (Rate::FBeta(3.0), 70.0 / 99.0),
        (Rate::Mcc, 71.0 / 16380f64.sqrt()),
        (Rate::Youden, 71.0 / 130.0),
        (Rate::LrPositive, 91.0 / 20.0),
        (Rate::LrNegative, 39.0 / 110.0),
        (Rate::OddsRatio, 77.0 / 6.0),
        (Rate::AlarmRate, 9.0 / 23.0),
        (Rate::Prevalence, 10.0 / 23.0),
        (Rate::PpvAt(0.25), 91.0 / 151.0),
        (Rate::NpvAt(0.25), 110.0 / 123.0),
        (Rate::Cost(10.0, 4.0), 38.0),
    ];
    let cuts =
        CountColumns::new(&[0, 1, 2, 3, 4, 5, 6, 7, 10], &[0, 0, 0, 0, 0, 0, 0, 2, 13]).unwrap();
    for ((rate, value), tuning) in expected
        .into_iter()
        .zip(get_tunings().collect::<Vec<_>>().into_iter().cycle())
    {
        assert_close(
            rate.compute_at_cuts(cuts, cuts.total(), &tuning).unwrap()[7],
            value,
        );
        assert_close(
            rate.compute_each([&[7.0], &[2.0], &[3.0], &[11.0], &[10.0], &[13.0]])
                .unwrap()[0],
            value,
        );
    }
    assert!(
        Rate::Ppv
            .compute_each([&[], &[], &[], &[], &[], &[1.0]])
            .is_err()
    );
    assert!(CountColumns::new(&[0], &[]).is_err());
    let zeros = |len| Buffer::<i64>::zeroed(len).unwrap();
    let table =
        |len, rows| Table::<u64, i64>::new(Buffer::zeroed(len).unwrap(), zeros(rows), zeros(rows));
    assert!(table(1, 2).is_err() && table(0, 0).is_err());
    for starts in [&[0][..], &[3], &[1, 1], &[2, 1]] {
        assert!(table(3, 3).unwrap().split_parts(starts).is_err());
    }
}

#[test]
fn thinning() {
    for_cases!(
        40,
        |case, K| for keep in [RowFilter::SlopeChanges, RowFilter::TruePositiveChanges] {
            let all = case.table(false);
            let step = |row: usize| (all[row].1 - all[row - 1].1, all[row].2 - all[row - 1].2);
            let matters = |&row: &usize| {
                row < 2
                    || row == all.len() - 1
                    || match keep {
                        RowFilter::SlopeChanges => step(row) != step(row + 1),
                        RowFilter::TruePositiveChanges => step(row).0 + step(row + 1).0 > 0.0,
                    }
            };
            let table = sweep::<K, ()>(&case.rows(false), &case.tuning).unwrap();
            let expected: Vec<_> = (0..all.len()).filter(matters).map(|row| all[row]).collect();
            assert_eq!(
                get_rows(&drop_intermediate(table.as_view(), keep, case.tuning.cpu).unwrap()),
                expected
            );
        }
    );
}

#[test]
fn a_cut_that_is_better_on_both_counts_never_ties() {
    let (total, rule) = (
        ClassCounts { tp: 9, fp: 9 },
        Rule::from(Objective::Cost(ratio(1, 1))),
    );
    let cuts = [
        ClassCounts { tp: 4, fp: 5 },
        ClassCounts { tp: 5, fp: 4 },
        ClassCounts { tp: 4, fp: 5 },
    ];
    assert_eq!(rule.find_best_among(&cuts, total), [1]);
    let free_misses = [ClassCounts { tp: 4, fp: 4 }, ClassCounts { tp: 5, fp: 4 }];
    assert_eq!(
        Rule::from(Objective::Cost(ratio(0, 1))).find_best_among(&free_misses, total),
        [0, 1]
    );
}

#[test]
fn weighted_ties_are_judged_at_the_scale_of_the_weights() {
    for scale in [1e-250, 1.0, 1e250] {
        for (gap, expected) in [(4e-15, vec![1, 2]), (1e-12, vec![2])] {
            let table = [
                (0.0, 0.0, 0.0),
                (0.0, 1.0, 0.0),
                (0.0, 2.0, 1.0 - gap),
                (0.0, 2.0, 2.0),
            ];
            for rule in [
                Rule::from(Objective::Cost(ratio(1, 1))),
                Rule::from(Objective::RateCost(ratio(1, 1))),
            ] {
                assert_eq!(best(rule, &table, |count| count * scale), expected);
            }
        }
    }
}

#[test]
fn hulls_and_equal_error_rates() {
    for_cases!(200, |case, K| for weighted in [false, true] {
        let (all, cpu) = (case.table(weighted), case.tuning.cpu);
        let (_, p, n) = all[all.len() - 1];
        // Gift wrapping: from each corner, the last of the steepest steps leads to the next.
        let mut corners = vec![all[0]];
        let mut rest = &all[1..];
        while !rest.is_empty() {
            let (_, tp, fp) = corners[corners.len() - 1];
            let steeper =
                |a: &Row, b: &Row| ((a.1 - tp) * (b.2 - fp)).total_cmp(&((b.1 - tp) * (a.2 - fp)));
            let next = (0..rest.len())
                .max_by(|&a, &b| steeper(&rest[a], &rest[b]))
                .unwrap();
            corners.push(rest[next]);
            rest = &rest[next + 1..];
        }
        let (actual, rate) = with_types!(K::BITS == 32, weighted, |W, P| {
            let table = sweep::<W, P>(&case.rows(weighted), &case.tuning).unwrap();
            let view = table.as_view();
            (
                get_rows(&compute_hull(view, cpu).unwrap()),
                compute_equal_error_rate(view.counts),
            )
        });
        assert_eq!(actual, corners);
        let reach = |row: &Row| row.1 / p + row.2 / n;
        let crossing = all.windows(2).find(|pair| reach(&pair[1]) >= 1.0);
        let expected = crossing.map_or(f64::NAN, |pair| {
            let fraction = (1.0 - reach(&pair[0])) / (reach(&pair[1]) - reach(&pair[0]));
            (pair[0].2 + fraction * (pair[1].2 - pair[0].2)) / n
        });
        assert_close(rate, expected);
    });
}
