"""Constraints, per-row costs, and rules on edge-case input."""

import math
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import seuil
from hypothesis import given
from hypothesis import strategies as st
from seuil import reference
from strategies import (
    EXACT_WEIGHTS,
    B,
    apply_constraints,
    constraints,
    get_result_or_error,
    make_large_sample,
    rules,
    samples,
)

COST = seuil.Cost(fn=10, fp=1)


def assert_choice(actual, expected):
    if not expected:
        assert "no threshold meets" in actual
    else:
        assert actual.ties.tolist() == [cut.threshold for cut in expected]
        assert (actual.tp, actual.fp) == (expected[0].tp, expected[0].fp)


@given(samples(weights=(None,), both_classes=True), rules, st.sampled_from([0.1, 0.3, 1 / 3, 7e-9]))
def test_choice_is_invariant_to_weight_scale(tuning_profile, sample, rule_pair, weight):
    if "MaxAlarms" not in repr(rule_pair[0]):
        weighted = get_result_or_error(
            seuil.best_threshold, *sample[:2], rule_pair[0], [weight] * len(sample.y)
        )
        expected = reference.best(reference.sweep(*sample.to_lists()), rule_pair[1])
        assert getattr(weighted, "ties", np.empty(0)).tolist() == [c.threshold for c in expected]


def test_min_sensitivity_tolerates_weight_rounding_error():
    y, score = [1] * 10 + [0] * 9, [2, *range(12, 21), *range(3, 12)]
    assert seuil.best_threshold(y, score, seuil.MinSensitivity(0.9), [0.3] * 19).threshold == 12


@pytest.mark.parametrize("size", [10, 100_000])
def test_constraint_requires_only_the_class_of_its_metric(size):
    score, all_positive = np.random.default_rng(0).permutation(size), np.ones(size, bool)
    for choose in (seuil.best_threshold, lambda y, s, rule: seuil.sweep(y, s).best(rule)):
        for rule in (seuil.MinSpecificity(0.8), seuil.MaxAlarmRate(0.2), seuil.MaxAlarms(size / 5)):
            assert choose(~all_positive, score, rule).ties.tolist() == [0.8 * size]
        assert choose(all_positive, score, seuil.MinSensitivity(0.8)).ties.tolist() == [0.2 * size]
        for rule in (COST, seuil.MinSensitivity(0.8), seuil.MinPPV(0), seuil.EqualErrorRate()):
            with pytest.raises(seuil.NoThresholdError, match="needs both classes"):
                choose(~all_positive, score, rule)


@given(samples(weights=(None,), both_classes=True), st.sampled_from([0.5, 0.7]), st.booleans())
def test_confidence_constraints_match_reference(sample, target, is_sensitivity):
    rule_class = seuil.MinSensitivity if is_sensitivity else seuil.MinSpecificity
    rule, cuts = rule_class(target, confidence=0.8), reference.sweep(*sample.to_lists())
    expected = reference.guaranteed(cuts, rule.metric, target, 0.8)
    actual, constrained = (
        get_result_or_error(seuil.best_threshold, *sample[:2], r) for r in (rule, COST.within(rule))
    )
    if expected is None:
        assert "needs at least" in actual
        assert "needs at least" in constrained
    else:
        assert actual.threshold == expected.threshold
        constraint = getattr(reference, f"min_{rule.metric}")(
            reference.rates(expected)[rule.metric]
        )
        assert_choice(
            constrained,
            reference.best(cuts, reference.within(reference.cost(fn=10, fp=1), constraint)),
        )


@given(
    samples(weights=EXACT_WEIGHTS, both_classes=True), st.lists(constraints, max_size=2), st.data()
)
def test_per_row_costs_match_reference(tuning_profile, sample, constraint_pairs, data):
    size = len(sample.y)
    row_costs = st.lists(st.sampled_from([0, 0.5, 1, 4]), min_size=size, max_size=size)
    fn, fp = data.draw(row_costs), data.draw(row_costs | st.just(2))
    weights = np.ones(size) if sample.weight is None else sample.weight
    y, score, _ = sample.to_lists()
    definition = reference.cost_by_row(y, score, fn=fn * weights, fp=fp * weights)
    rule_pair = seuil.Cost(fn=fn, fp=fp), definition
    rule, definition = (
        apply_constraints(rule_pair, constraint_pairs) if constraint_pairs else rule_pair
    )
    candidates = data.draw(st.none() | st.lists(st.sampled_from(score), min_size=1))
    cuts = reference.sweep(*sample.to_lists())
    if candidates is not None:
        cuts = [reference.confusion_at(y, score, t, weights.tolist()) for t in set(candidates)]
    expected = reference.best(cuts, definition)
    actual = get_result_or_error(
        seuil.best_threshold, *sample[:2], rule, sample.weight, candidates=candidates
    )
    assert_choice(actual, expected)
    if expected:
        assert (
            actual.cost() == pickle.loads(pickle.dumps(actual)).cost() == -rule_pair[1](expected[0])
        )


@pytest.mark.parametrize("prevalence", [None, 0.02])
def test_constant_per_row_costs_equal_scalar_cost(prevalence):
    y, score = make_large_sample("smooth", 100_000, np.float32)
    scalar_rule, per_row_rule = (
        seuil.Cost(fn=fn, fp=1, prevalence=prevalence) for fn in (10, np.full(len(y), 10))
    )
    first, second = (seuil.best_threshold(y, score, rule) for rule in (scalar_rule, per_row_rule))
    assert first == second
    assert second.cost() == pytest.approx(first.cost(), rel=1e-12)


def test_choice_cost_defaults_to_rule_costs():
    assert seuil.best_threshold(*B, COST).cost() == 1
    assert seuil.best_threshold(*B, COST.within(seuil.MaxAlarms(1))).cost() == 10
    assert seuil.best_threshold(*B, COST).cost(fn=1, fp=7) == 7
    assert seuil.best_threshold(*B, seuil.Cost(fn=10, fp=1, prevalence=0.01)).cost() == 50
    assert seuil.best_threshold(*B, COST).to_dict()["threshold"] == 0.4


def test_where_applies_to_per_row_costs():
    rule = seuil.Cost(fn=[None, np.nan, 2, 9, 9], fp=5)
    y, score, where = [-1, *B[0]], [0.5, *B[1]], np.arange(5) > 0
    assert seuil.best_threshold(y, score, rule, where=where).cost() == 2
    with pytest.raises(seuil.InputError, match=r"fn has the cost -1\.0 at row 4"):
        seuil.best_threshold(y, score, seuil.Cost(fn=[1, 1, 1, 1, -1], fp=5), where=where)


def test_rules_compare_by_value_and_repr_omits_per_row_costs():
    rule = seuil.Cost(fn=np.array([3.0, 4.0]), fp=1)
    assert repr(rule) == "Cost(fn=<a cost for each row>, fp=1)"
    assert len({rule, seuil.Cost(fn=[3, 4], fp=1), seuil.Cost(fn=[3, 5], fp=1), COST}) == 3
    constrained = COST.within(seuil.MaxAlarms(3)).within(seuil.MinNPV(0.9))
    assert repr(constrained) == "Cost(fn=10, fp=1).within(MaxAlarms(3), MinNPV(0.9))"
    assert pickle.loads(pickle.dumps(constrained)) == constrained


class CustomRule(seuil.Rule):
    pass


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: seuil.best_threshold(*B, CustomRule()), TypeError, "Pass a function"),
        (lambda: seuil.sweep(*B).best(seuil.Rule()), TypeError, "Pass a function"),
        (lambda: CustomRule().within(seuil.MaxAlarms(1)), TypeError, "Pass a function"),
        (lambda: COST.within(), TypeError, "one or more of"),
        (lambda: COST.within(seuil.Youden()), TypeError, "one or more of"),
        (lambda: seuil.MaxAlarms(-1), ValueError, "0 or more"),
        (lambda: seuil.best_threshold(*B, seuil.Youden()).cost(), TypeError, "both fn and fp"),
        (lambda: seuil.sweep(*B).best(seuil.Cost(fn=[1] * 4, fp=1)), TypeError, "best_threshold"),
        (lambda: seuil.best_threshold(*B, seuil.Cost(fn="10", fp=1)), TypeError, "column's name"),
        (
            lambda: seuil.best_threshold(*B, seuil.Cost(fn=[1], fp=1)),
            ValueError,
            "fn and .* same length, got 1",
        ),
        (
            lambda: seuil.best_threshold(
                pd.Series(B[0]), B[1], seuil.Cost(fn=pd.Series(B[1])[::-1], fp=1)
            ),
            ValueError,
            "different orders",
        ),
    ],
)
def test_invalid_rule_usage_raises(call, error, message):
    with pytest.raises(error, match=message):
        call()


@given(samples(weights=EXACT_WEIGHTS))
def test_hull_and_equal_error_rate_match_reference(cpu_backend, sample):
    curve, cuts = seuil.sweep(*sample), reference.sweep(*sample.to_lists())
    hull = pickle.loads(pickle.dumps(curve.hull()))
    actual = list(zip(hull.thresholds.tolist(), hull.tp, hull.fp, strict=True))
    assert actual == [(cut.threshold, cut.tp, cut.fp) for cut in reference.hull(cuts)]
    assert curve.eer() == pytest.approx(reference.eer(cuts), abs=1e-15, nan_ok=True)


@given(samples(both_classes=True), st.sampled_from([0.05, 0.3, 1.0]))
def test_partial_auc_matches_reference(tuning_profile, sample, max_fpr):
    expected = reference.partial_roc_auc(reference.sweep(*sample.to_lists()), max_fpr)
    assert seuil.sweep(*sample).roc_auc(max_fpr) == pytest.approx(expected, abs=1e-11)


@given(samples(weights=EXACT_WEIGHTS), st.sampled_from([0.0, 0.25, 0.9, 1.0]))
def test_net_benefit_matches_reference(sample, threshold_probability):
    cut = reference.confusion_at(*sample.to_lists()[:2], 0.5, sample.to_lists()[2])
    expected = reference.net_benefit(cut, Fraction(threshold_probability))
    actual = seuil.confusion_at(*sample[:2], 0.5, sample.weight).net_benefit(threshold_probability)
    assert actual == pytest.approx(expected, abs=1e-13, nan_ok=True)


def test_net_benefit_is_finite_below_threshold_1():
    benefit = seuil.sweep(*B).net_benefit(seuil.grid(0.01))
    assert np.isfinite(benefit[:-1]).all()
    assert math.isnan(benefit[-1])


@given(samples(weights=(None,), both_classes=True))
def test_delong_variance_matches_reference(sample):
    y, score = [*sample.y, True, False], [*sample.score.tolist(), 0.25, 0.75]
    standard_error = seuil.auc_interval(y, score, method="wald").standard_error
    assert standard_error**2 == pytest.approx(reference.delong_variance(y, score), abs=1e-14)
