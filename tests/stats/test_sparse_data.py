"""Intervals on samples with few events, few discordant rows or separated classes."""

import math

import numpy as np
import pytest
import seuil
from scipy.special import ndtri

RUNS = 400
# Two standard errors of this many runs below 95%.
MIN_COVERAGE = 0.928


def compute_coverage(estimates, truth):
    return np.mean([estimate.low <= truth <= estimate.high for estimate in estimates])


def test_identical_binary_scores_do_not_prove_equal_aucs():
    label, score = [1] * 50 + [0] * 50, [1] * 40 + [0] * 10 + [1] * 10 + [0] * 40
    comparison = seuil.compare_auc(label, score, score)
    margin = (1 - 0.025 ** (1 / 50)) / 2
    assert (comparison.low, comparison.high) == pytest.approx((-margin, margin))
    assert comparison.p_value == 1
    assert comparison.method in repr(comparison)
    result = seuil.measure({"a": 0.5, "b": 0.5}, {"label": label, "a": score, "b": score})
    assert not result.check_requirements(["auc >= 0"], model="a", baseline="b").passed


@pytest.mark.parametrize("size", [50, 100, 300])
def test_auc_difference_covers_when_2_percent_of_positives_are_discordant(size):
    rng, label = np.random.default_rng(size), np.arange(2 * size) < size

    def compare_models():
        draws = rng.random(2 * size)
        a, b = (draws < np.where(label, sensitivity, 0.2) for sensitivity in (0.8, 0.78))
        return seuil.compare_auc(label, a, b)

    assert compute_coverage([compare_models() for _ in range(RUNS)], 0.01) >= MIN_COVERAGE


@pytest.mark.parametrize("mean_risk", [0.01, 0.02, 0.05, 0.99])
def test_calibration_metrics_cover_with_few_events(mean_risk):
    rng = np.random.default_rng(0)

    def draw_rows(count):
        risk = rng.uniform(0.25, 1.75, count) * min(mean_risk, 1 - mean_risk)
        risk = risk if mean_risk < 0.5 else 1 - risk
        return rng.random(count) < risk, risk

    population = seuil.calibration(*draw_rows(1_000_000))
    samples = [seuil.calibration(*draw_rows(100)) for _ in range(RUNS)]
    for name in ("observed_expected", "log_loss", "brier"):
        estimates = [sample.interval(name) for sample in samples]
        assert compute_coverage(estimates, getattr(population, name)) >= MIN_COVERAGE, name


@pytest.mark.parametrize("positives", [0, 1, 100])
def test_observed_expected_with_few_events_contains_the_interval_of_the_prevalence(positives):
    estimate = seuil.calibration(np.arange(100) < positives, [0.02] * 100).interval(
        "observed_expected"
    )
    prevalence = seuil.Confusion(tp=positives, fn=0, fp=0, tn=100 - positives).interval(
        "prevalence"
    )
    assert (estimate.low, estimate.high) == pytest.approx(
        (prevalence.low / 0.02, prevalence.high / 0.02)
    )


def test_constant_weights_do_not_change_calibration_standard_errors():
    rng = np.random.default_rng(0)
    risk = rng.beta(2, 4, 300)
    label = rng.random(300) < risk
    plain, weighted = (seuil.calibration(label, risk, sample_weight=w) for w in (None, [3] * 300))
    assert (weighted.slope_se, weighted.intercept_se) == pytest.approx(
        (plain.slope_se, plain.intercept_se)
    )


@pytest.mark.parametrize(
    "rule", [seuil.Youden(), seuil.FBeta(1), seuil.Cost(fn=5, fp=1), seuil.Cost(fn=1, fp=5)]
)
def test_threshold_bounds_of_separated_classes_are_near_the_gap(rule):
    estimate = seuil.bootstrap(np.arange(2000) >= 1000, np.arange(2000), rule, n_resamples=1)
    assert 950 < estimate.low < 1000 <= estimate.high < 1050


def test_threshold_bounds_exclude_cuts_that_cannot_meet_a_limit():
    rng = np.random.default_rng(0)
    risk = rng.beta(2, 4, 300)
    label, limit = rng.random(300) < risk, seuil.MinPPV(0.5)
    alone, within = (
        seuil.bootstrap(label, risk, rule, n_resamples=1)
        for rule in (limit, seuil.Youden().within(limit))
    )
    assert within.low == pytest.approx(alone.low, abs=0.01)


@pytest.mark.parametrize(("auc", "power"), [(0.6, 0.9), (0.8, 0.8)])
def test_auc_sample_size_reaches_a_width_with_the_stated_power(auc, power):
    size = seuil.compute_sample_size("auc", expected=auc, width=0.1, prevalence=0.3, power=power)
    label = np.tile(np.arange(size.total) < size.positives, 2000)
    score = np.random.default_rng(0).normal(label * math.sqrt(2) * ndtri(auc))
    studies = seuil.sweep_groups(label, score, np.arange(len(label)) // size.total)
    table = studies.table("roc_auc", confidence_level=0.95)
    simulated = np.mean(table["roc_auc_high"] - table["roc_auc_low"] <= 0.1)
    assert simulated == pytest.approx(power, abs=0.03)


def test_validation_with_one_class_gives_no_false_scale_finding():
    rng, label = np.random.default_rng(0), np.arange(600) < 300
    validation = {"label": [0] * 300, "score": rng.beta(2, 8, 300)}
    score = np.where(label, rng.beta(5, 3, 600), rng.beta(2, 8, 600))
    for factor, is_found in ((1, False), (0.01, True)):
        test = {"label": label, "score": score * factor}
        result = seuil.evaluate(validation, test, rule=seuil.MinSpecificity(0.9))
        assert ("scale" in {finding.kind for finding in result.findings}) == is_found
        assert "inf " not in repr(result.findings)


@pytest.mark.parametrize(
    ("statistic", "options", "message"),
    [
        (seuil.Youden, {}, "the class Youden. Pass an instance"),
        (seuil.roc_auc, {}, "For an area, pass 'roc_auc'"),
        (lambda counts: (counts.ppv, counts.npv), {"threshold": 2}, "one number for each table"),
        ("roc_auc", {"rng": -1}, "rng must be a seed"),
    ],
)
def test_bootstrap_names_the_invalid_argument(statistic, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        seuil.bootstrap([0, 1, 0, 1], [1, 2, 3, 4], statistic, **options)


def test_logistic_recalibration_of_constant_scores_names_the_cause():
    with pytest.raises(ValueError, match="two distinct scores strictly between 0 and 1"):
        seuil.recalibrate([0, 1] * 10, [0.5] * 20)


def test_an_estimate_of_arrays_formats_each_value():
    assert f"{seuil.Estimate(*np.array([[0.5, 0.25]] * 3)):.0%}" == "[50% 25%]"
