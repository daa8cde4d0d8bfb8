"""Properties of a sweep, checked against the pure-Python reference."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
import seuil
from hypothesis import given
from hypothesis import strategies as st
from seuil import reference
from seuil._sweep.rates import RATE_NAMES, Rates
from strategies import (
    EXACT_WEIGHTS,
    INTEGER_WEIGHTS,
    assert_counts,
    assert_same_sweep,
    rules,
    samples,
)


def make_count_columns(cuts):
    names = ("tp", "fp", "fn", "tn")
    return SimpleNamespace(**{name: [float(getattr(c, name)) for c in cuts] for name in names})


@given(samples())
def test_kernel_equals_reference(cpu_backend, sample):
    curve, cuts = seuil.sweep(*sample), reference.sweep(*sample.to_lists())
    assert curve.thresholds.tolist() == [cut.threshold for cut in cuts]
    assert curve.thresholds.dtype == sample.score.dtype
    assert curve.tp.dtype == (np.int64 if sample.weight is None else np.float64)
    assert_counts(curve, make_count_columns(cuts))


@given(samples())
def test_counts_sum_to_class_totals_and_are_monotonic(tuning_profile, sample):
    curve = seuil.sweep(*sample)
    np.testing.assert_allclose(curve.tp + curve.fn, curve.positives, rtol=1e-15)
    np.testing.assert_allclose(curve.fp + curve.tn, curve.negatives, rtol=1e-15)
    assert curve.tp[0] == curve.fp[0] == curve.fn[-1] == curve.tn[-1] == 0
    assert min(curve.fn.min(), curve.tn.min()) >= 0
    assert (curve.thresholds[1:] < curve.thresholds[:-1]).all()
    assert not (np.diff(curve.sensitivity) < 0).any()
    assert not (np.diff(curve.specificity) > 0).any()


@given(samples(weights=EXACT_WEIGHTS))
def test_every_rate_equals_its_definition(cpu_backend, sample):
    curve = seuil.sweep(*sample)
    expected = [reference.rates(cut) for cut in reference.sweep(*sample.to_lists())]
    for name in RATE_NAMES:
        expected_column = [rates[name] for rates in expected]
        column = np.broadcast_to(getattr(curve, name), len(curve))
        np.testing.assert_allclose(column, expected_column, rtol=1e-14, atol=1e-15, err_msg=name)
        np.testing.assert_array_equal(getattr(curve.at(curve.thresholds), name), column)
        np.testing.assert_array_equal(getattr(curve.at(-np.inf), name), column[-1])


def test_rate_names_lists_every_rate_property():
    assert {name for name, item in vars(Rates).items() if isinstance(item, property)} == set(
        RATE_NAMES
    )


@given(samples(weights=EXACT_WEIGHTS), st.floats(0, 1e6), st.floats(0, 1e6), st.floats(0.01, 100))
def test_cost_and_f_beta_match_formulas(sample, fn_cost, fp_cost, beta):
    curve = seuil.sweep(*sample)
    np.testing.assert_array_equal(
        curve.cost(fn=fn_cost, fp=fp_cost), fn_cost * curve.fn + fp_cost * curve.fp
    )
    with np.errstate(invalid="ignore"):
        expected = (
            (1 + beta**2) * curve.tp / ((1 + beta**2) * curve.tp + beta**2 * curve.fn + curve.fp)
        )
    np.testing.assert_allclose(curve.f_beta(beta), expected, rtol=1e-14)


@given(samples(weights=EXACT_WEIGHTS, both_classes=True), st.floats(0.001, 0.999))
def test_predictive_values_follow_bayes_rule(sample, prevalence):
    curve = seuil.sweep(*sample)
    sens, spec = curve.sensitivity, curve.specificity
    for p, ppv, npv in (
        (curve.prevalence, curve.ppv, curve.npv),
        (prevalence, curve.ppv_at(prevalence), curve.npv_at(prevalence)),
        (prevalence, curve.ppv_at([[0.5], [prevalence]])[1], curve.npv_at([prevalence])),
        (prevalence, seuil.ppv(sens, spec, prevalence), seuil.npv(sens, spec, prevalence)),
    ):
        with np.errstate(invalid="ignore"):
            np.testing.assert_allclose(ppv, sens * p / (sens * p + (1 - spec) * (1 - p)))
            np.testing.assert_allclose(npv, spec * (1 - p) / (spec * (1 - p) + (1 - sens) * p))


@given(samples())
def test_areas_equal_reference(cpu_backend, sample):
    curve = seuil.sweep(*sample)
    for name in ("roc_auc", "average_precision"):
        expected = getattr(reference, name)(*sample.to_lists())
        assert getattr(curve, name)() == pytest.approx(expected, abs=1e-13, nan_ok=True)


@given(samples(), st.randoms(use_true_random=False))
def test_sweep_is_invariant_to_row_order(tuning_profile, sample, random):
    order = np.array(random.sample(range(len(sample.y)), len(sample.y)), dtype=int)
    assert_same_sweep(seuil.sweep(*sample.select_rows(order)), seuil.sweep(*sample))


@given(samples(), st.integers(-50, 50), st.sampled_from([1e-3, 1, 1e200]))
def test_counts_are_invariant_to_increasing_score_transform(tuning_profile, sample, shift, scale):
    mapped = (np.unique(sample.score, return_inverse=True)[1] + shift) ** 3 * scale
    assert_counts(seuil.sweep(sample.y, mapped, sample.weight), seuil.sweep(*sample))


@given(samples(weights=(INTEGER_WEIGHTS,)))
def test_integer_weights_equal_row_repetition(tuning_profile, sample):
    repeats = sample.weight.astype(int)
    assert seuil.sweep(*sample) == seuil.sweep(
        sample.y.repeat(repeats), sample.score.repeat(repeats)
    )


@given(samples(weights=EXACT_WEIGHTS, both_classes=True), rules, st.data())
def test_each_rule_equals_brute_force(tuning_profile, sample, rule_pair, data):
    rule, definition = rule_pair
    y, score, weight = sample.to_lists()
    pool = st.sampled_from([*score, -np.inf, 0.25, 0.5, np.inf])
    candidates = data.draw(st.none() | st.lists(pool, min_size=1))
    cuts = reference.sweep(y, score, weight)
    if candidates:
        cuts = [reference.confusion_at(y, score, t, weight) for t in set(candidates)]
    expected = reference.best(cuts, definition)
    if not expected:
        with pytest.raises(seuil.NoThresholdError, match="no threshold meets"):
            seuil.sweep(*sample).best(rule, candidates)
        return
    choice = seuil.sweep(*sample).best(rule, candidates)
    assert choice.ties.tolist() == [cut.threshold for cut in expected]
    assert (choice.threshold, choice.rule) == (expected[0].threshold, rule)
    weight = np.ones(len(y)) if weight is None else sample.weight
    for scores in (sample.score, sample.score.astype(float)):
        flagged = scores >= choice.threshold
        assert weight[flagged & sample.y].sum() == choice.tp == expected[0].tp
        assert weight[flagged & ~sample.y].sum() == choice.fp == expected[0].fp


@given(
    samples(weights=EXACT_WEIGHTS, both_classes=True), st.integers(1, 9), st.floats(1e-200, 1e200)
)
def test_choice_is_invariant_to_cost_scale(sample, fn_cost, scale):
    curve = seuil.sweep(*sample)
    scaled = seuil.Cost(fn=fn_cost * scale, fp=2 * scale)
    assert curve.best(scaled) == curve.best(seuil.Cost(fn=fn_cost, fp=2))


@given(samples(weights=(None,), both_classes=True), st.sampled_from([0.1, 1 / 3, 1e-250, 1e250]))
def test_constant_weights_preserve_ties(tuning_profile, sample, weight):
    unweighted = seuil.sweep(*sample)
    weighted = seuil.sweep(sample.y, sample.score, np.full(len(sample.y), weight))
    for rule in (seuil.Cost(fn=1, fp=1), seuil.Cost(fn=0.3, fp=0.1), seuil.Youden(), seuil.FBeta()):
        np.testing.assert_array_equal(weighted.best(rule).ties, unweighted.best(rule).ties)
    np.testing.assert_allclose(weighted.mcc, unweighted.mcc, atol=1e-14)
    assert weighted.roc_auc() == pytest.approx(unweighted.roc_auc())


@given(samples())
def test_pickle_round_trips_and_inputs_are_unmodified(sample):
    before = [None if column is None else column.tobytes() for column in sample]
    curve = seuil.sweep(*sample)
    restored = pickle.loads(pickle.dumps(curve))
    assert restored == curve
    assert repr(restored) == repr(curve)
    assert not any(column.flags.writeable for column in restored.to_dict().values())
    assert before == [None if column is None else column.tobytes() for column in sample]
