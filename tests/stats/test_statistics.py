"""Intervals, hypothesis tests, the bootstrap and calibration, called directly."""

import itertools
import json
import math
import pickle
import signal
import subprocess
import sys
import time
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest
import seuil
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from scipy.special import expit
from scipy.stats import chi2
from strategies import REAL_FILES, B, make_large_sample, samples

FIXTURES = Path(__file__).parents[1] / "fixtures"
FROM_R = json.loads((FIXTURES / "from_r.json").read_text())
Y, A, OTHER = np.loadtxt(FIXTURES / "synthetic.csv", delimiter=",", skiprows=1, unpack=True)


def get_value_and_bounds(estimate):
    return [estimate.value, estimate.low, estimate.high]


def approx_relative(expected, tolerance=1e-9):
    return approx(expected, rel=tolerance, abs=0)


def test_delong_equals_proc():
    result, paired = (
        seuil.auc_interval(Y, A, method="wald"),
        seuil.compare_auc(Y, A, OTHER, method="wald"),
    )
    assert [*get_value_and_bounds(result), result.standard_error] == approx_relative(FROM_R["auc"])
    assert get_value_and_bounds(
        seuil.auc_interval(Y, A, method="wald", confidence_level=0.9)
    ) == approx_relative(FROM_R["auc_90"])
    assert [paired.z, paired.p_value, paired.low, paired.high] == approx_relative(FROM_R["paired"])
    assert [seuil.sweep(Y, A).roc_auc(0.2)] == approx_relative(FROM_R["partial_auc"])


@pytest.mark.parametrize("key", [k for k in FROM_R if k.endswith(("wilson", "exact", "log"))])
def test_intervals_equal_epir(key):
    name, _, method = key.rpartition("_")
    assert get_value_and_bounds(
        seuil.confusion_at(Y, A, 0.4).interval(name, method)
    ) == approx_relative(FROM_R[key])
    assert seuil.confusion_at(Y, A, [0.9, 0.4]).interval(name, method).low[1] == approx_relative(
        FROM_R[key][1]
    )


def get_fit_parameters(calibration):
    return [
        calibration.intercept,
        calibration.intercept_se,
        calibration.slope,
        calibration.slope_se,
        calibration.intercept_with_free_slope,
    ]


def test_calibration_equals_glm(cpu_backend):
    result = seuil.calibration(Y, A)
    assert get_fit_parameters(result) == approx_relative(FROM_R["calibration"], 1e-6)
    assert result.counts.sum() == len(Y)
    assert result.observed @ result.counts == approx(Y.sum())
    assert result.predicted @ result.counts == approx(A.sum())
    assert (np.diff(result.predicted) > 0).all()


@pytest.mark.parametrize("name", REAL_FILES)
def test_statistics_match_reference_values_on_real_data(real_data, name):
    columns, expected = real_data(name)
    y = columns["label"] == 1
    for model, reference in expected["scores"].items():
        score, at = columns[model], reference["at_threshold"]
        parts = [(reference["auc"], np.ones(len(y), bool))] + [
            (group["auc"], columns[by] == key)
            for by, groups in reference["by_group"].items()
            for key, group in groups.items()
        ]
        for auc, rows in parts:
            result = seuil.auc_interval(y[rows], score[rows], method="wald")
            assert get_value_and_bounds(result) == approx_relative([auc["value"], *auc["ci95"]])
            assert result.standard_error**2 == approx_relative(auc["delong_variance"])
        curve = seuil.sweep(y, score)
        point = curve.at(at["threshold"])
        for rate, (method, key) in itertools.product(
            ("sensitivity", "specificity"), (("wilson", "wilson95"), ("exact", "clopper_pearson95"))
        ):
            assert get_value_and_bounds(point.interval(rate, method)) == approx_relative(
                [at[rate]["value"], *at[rate][key]]
            )
        for rate in ("lr_positive", "lr_negative"):
            assert get_value_and_bounds(point.interval(rate, "log")) == approx_relative(
                [at[rate]["value"], *at[rate]["ci95"]]
            )
        for row in reference["net_benefit"]:
            assert curve.net_benefit(row["threshold"]) == approx_relative(row["model"])
            assert curve.at(0).net_benefit(row["threshold"]) == approx_relative(row["treat_all"])
        result, fit = seuil.calibration(y, score), reference["calibration"]
        assert [result.brier, result.log_loss] == approx_relative(
            [reference["brier"], reference["log_loss"]["value"]]
        )
        keys = ("intercept", "intercept_se", "slope", "slope_se", "intercept_with_free_slope")
        assert get_fit_parameters(result) == approx([fit[key] for key in keys], abs=1e-6)
    for pair in expected["pairs"]:
        a, b, reference, tests = (
            columns[pair["a"]],
            columns[pair["b"]],
            pair["delong"],
            pair["mcnemar"],
        )
        result = seuil.compare_auc(y, a, b, method="wald")
        assert [result.z, result.p_value, result.low, result.high] == approx_relative(
            [reference["z"], reference["p"], *reference["difference_ci95"]]
        )
        variances = [expected["scores"][pair[side]]["auc"]["delong_variance"] for side in "ab"]
        assert (sum(variances) - result.standard_error**2) / 2 == approx_relative(
            reference["covariance"]
        )
        thresholds = {"a": tests["threshold_a"], "b": tests["threshold_b"]}
        (actual,) = seuil.measure(thresholds, {"label": y, "a": a, "b": b}).comparisons
        for key in ("positives", "negatives"):
            only_a, only_b, _ = tests[key].values()
            p_value = chi2.sf((only_a - only_b) ** 2 / max(only_a + only_b, 1), 1)
            assert astuple(getattr(actual, key)) == approx(
                (only_a, only_b, p_value), rel=1e-7, abs=1e-290
            )


def test_known_answers():
    repeated = seuil.auc_interval(B[0] * 35_000, B[1] * 35_000, method="wald")
    assert [repeated.low, repeated.high] == approx([0.747381, 0.752619], abs=5e-7)
    mercaldo = seuil.Confusion(tp=351, fn=39, fp=23, tn=211).interval("ppv", prevalence=0.01)
    assert get_value_and_bounds(mercaldo) == approx([0.08466, 0.05896, 0.12013], abs=5e-6)
    same = seuil.compare_auc(Y, A, A)
    assert (same.difference, same.p_value, math.isnan(same.low)) == (0, 1, True)


@pytest.mark.parametrize(("cases", "k"), [(59, 1), (93, 2), (200, 5), (390, 13), (1000, 39)])
def test_guaranteed_threshold_is_the_kth_lowest_positive_score(cases, k):
    y, score = np.arange(cases + 5) >= 5, np.arange(-4.0, cases + 1)
    assert (
        seuil.best_threshold(y, score, seuil.MinSensitivity(0.95, confidence=0.95)).threshold == k
    )
    mirrored = seuil.best_threshold(~y, -score, seuil.MinSpecificity(0.95, confidence=0.95))
    assert mirrored.fp == k - 1


def test_guarantee_raises_for_too_few_positives_or_weights():
    rule = seuil.MinSensitivity(0.95, confidence=0.95)
    with pytest.raises(ValueError, match="at least 59 independent positives, but there are 58"):
        seuil.best_threshold(np.arange(60) >= 2, np.arange(60), rule)
    with pytest.raises(ValueError, match="does not hold for weighted"):
        seuil.best_threshold(Y, A, rule, np.ones(len(Y)))


def test_clustered_variance_equals_obuchowskis_formula(tuning_profile):
    patient, y = np.arange(len(Y)) % 70, Y == 1
    wins = (A[y, None] > A[~y]) + (A[y, None] == A[~y]) / 2
    sums = [
        np.bincount(patient[rows], wins.mean(axis) - wins.mean(), 70) / rows.sum()
        for rows, axis in ((y, 1), (~y, 0))
    ]
    with_positive, with_negative = len(set(patient[y])), len(set(patient[~y]))
    variance = (
        sums[0] @ sums[0] * with_positive / (with_positive - 1)
        + sums[1] @ sums[1] * with_negative / (with_negative - 1)
        + 2 * sums[0] @ sums[1] * 70 / 69
    )
    assert seuil.auc_interval(Y, A, cluster=patient).standard_error ** 2 == approx_relative(
        variance
    )


def test_results_are_invariant_to_within_cluster_copies_and_weight_scale():
    patient, copies = np.arange(len(Y)), np.arange(len(Y)).repeat(3)
    unclustered = seuil.auc_interval(Y, A)
    assert seuil.auc_interval(Y, A, cluster=patient) == unclustered
    assert seuil.auc_interval(
        Y[copies], A[copies], cluster=copies
    ).standard_error == approx_relative(unclustered.standard_error)
    assert get_value_and_bounds(
        seuil.auc_interval(Y, A, sample_weight=np.full(len(Y), 50))
    ) == approx_relative(get_value_and_bounds(unclustered))
    mask = patient % 3 > 0
    dropped = seuil.auc_interval(Y, A, cluster=patient // 4, sample_weight=mask)
    assert get_value_and_bounds(dropped) == approx_relative(
        get_value_and_bounds(seuil.auc_interval(Y[mask], A[mask], cluster=patient[mask] // 4))
    )
    # Equal weights would give the model's own standard errors.
    sandwich = seuil.calibration(Y, A, sample_weight=9 + 1e-9 * mask)
    assert get_fit_parameters(
        seuil.calibration(Y[copies], A[copies], cluster=copies)
    ) == approx_relative(get_fit_parameters(sandwich), 1e-6)
    assert sandwich.slope_se == approx(FROM_R["calibration"][3], rel=0.15)


def assert_valid_bounds(estimate, minimum=0.0, maximum=1.0, *, has_bounds):
    """Assert valid bounds. `has_bounds` is None where a textbook method may return NaN bounds."""
    assert math.isnan(estimate.low) == math.isnan(estimate.high)
    assert has_bounds in (None, not math.isnan(estimate.low))
    assert math.isnan(estimate.low) or minimum <= estimate.low < estimate.high <= maximum


@given(st.lists(st.sampled_from([0, 1, 2, 50, 10**9]), min_size=4, max_size=4))
def test_empty_cells_give_valid_or_nan_bounds(cells):
    point = seuil.Confusion(**dict(zip(("tp", "fn", "fp", "tn"), cells, strict=True)))
    methods = None, "wilson", "exact"
    for name, method in itertools.product(("sensitivity", "npv", "accuracy"), methods):
        result = point.interval(name, method)
        assert_valid_bounds(result, has_bounds=not math.isnan(getattr(point, name)))
        assert not result.value < result.low
        assert not result.value > result.high
    has_both = bool(point.positives and point.negatives)
    for method in (None, "log"):
        for name in ("lr_positive", "lr_negative"):
            assert_valid_bounds(point.interval(name, method), maximum=math.inf, has_bounds=has_both)
        for name in ("ppv", "npv"):
            assert_valid_bounds(point.interval(name, method, prevalence=0.1), has_bounds=has_both)


@given(samples(weights=(None, st.sampled_from([0, 0.1, 3]))), st.booleans())
def test_degenerate_rows_give_valid_or_nan_bounds(sample, clustered):
    y, score, weight = sample
    options = {"cluster": np.arange(len(y)) // 3 if clustered else None, "sample_weight": weight}
    has_both = not math.isnan(seuil.roc_auc(*sample))
    assert_valid_bounds(seuil.auc_interval(y, score, **options), has_bounds=has_both)
    for method in ("logit", "wald"):
        assert_valid_bounds(seuil.auc_interval(y, score, method=method, **options), has_bounds=None)
    compared = seuil.compare_auc(y, score, np.zeros(len(y)), **options)
    assert_valid_bounds(compared, minimum=-1, has_bounds=has_both)
    if has_both:
        result = seuil.bootstrap(y, score, "roc_auc", n_resamples=50, rng=0, **options)
        assert_valid_bounds(result, has_bounds=True)
        assert np.isfinite(result.distribution).all()
        brier = seuil.calibration(y, expit(score.astype(float)), **options).interval("brier")
        assert_valid_bounds(brier, has_bounds=True)


def test_perfect_separation_has_a_valid_bound():
    result = seuil.auc_interval([0] * 30 + [1] * 10, range(40), method="logit")
    assert get_value_and_bounds(result) == approx([1, 0.025**0.1, 1])
    assert math.isnan(seuil.calibration([0, 0, 1, 1], [0.1, 0.5, 0.5, 0.9]).slope)


def test_scores_of_0_and_1_are_not_clipped():
    right = seuil.calibration([*Y, 1, 0], [*A, 1, 0])
    wrong = seuil.calibration([*Y, 0, 0], [*A, 1, 0])
    assert (
        get_fit_parameters(right)
        == get_fit_parameters(wrong)
        == approx_relative(FROM_R["calibration"], 1e-6)
    )
    assert right.log_loss * 302 == approx(seuil.calibration(Y, A).log_loss * 300)
    assert (wrong.log_loss, wrong.certain, wrong.certain_and_wrong) == (math.inf, 2, 1)


def test_calibration_fit_converges_for_extreme_miscalibration():
    logit = np.log(A / (1 - A))
    result = seuil.calibration(Y, expit(40 * logit - 300))
    assert result.slope == approx_relative(FROM_R["calibration"][2] / 40, 1e-6)
    assert expit(40 * logit - 300 + result.intercept).sum() == approx(Y.sum())


@pytest.mark.parametrize(
    "options", [{}, {"cluster": np.arange(len(Y)) % 70}, {"sample_weight": OTHER}]
)
def test_bootstrap_agrees_with_delong_and_is_independent_of_thread_count(options, monkeypatch):
    result = seuil.bootstrap(Y, A, "roc_auc", n_resamples=4000, rng=1, **options)
    assert result.distribution.std() == approx(
        seuil.auc_interval(Y, A, **options).standard_error, rel=0.08
    )
    assert result.distribution.mean() == approx(result.value, abs=0.003)
    monkeypatch.setenv("SEUIL_NUM_THREADS", "1")
    single_threaded = seuil.bootstrap(
        Y, A, "roc_auc", n_resamples=4000, rng=np.random.default_rng(1), **options
    )
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(single_threaded)).distribution, result.distribution
    )


@pytest.mark.parametrize("cluster", [None, np.arange(len(Y)) // 2])
def test_the_bootstrap_of_a_cost_and_of_a_rule(cluster):
    rule = seuil.Cost(fn=10, fp=1)
    cost = seuil.bootstrap(
        Y, A, lambda c: c.cost(fn=10, fp=1), cluster=cluster, rng=0, threshold=0.4
    )
    assert cost.distribution.mean() == approx(
        seuil.confusion_at(Y, A, 0.4).cost(fn=10, fp=1), rel=0.02
    )
    result = seuil.bootstrap(Y, A, rule, cluster=cluster, rng=0)
    choice, out_of_bag = seuil.best_threshold(Y, A, rule), result.out_of_bag
    assert result.low <= result.value == choice.threshold <= result.high
    assert set(result.distribution) <= set(A[Y == 1])
    assert out_of_bag.positives.mean() == approx(Y.sum() / math.e, rel=0.03)
    # A threshold costs more on out-of-bag rows than on the rows that selected it.
    assert out_of_bag.cost(fn=10, fp=1).mean() * math.e > choice.cost(fn=10, fp=1)


def test_one_positive_is_in_every_resample():
    result = seuil.bootstrap([0] * 9 + [1], [1, 2, 3, 4, 5, 6, 7, 8, 9, 5.5], "roc_auc", rng=0)
    assert np.isfinite(result.distribution).all()
    assert result.low < 0.05 < 0.95 < result.high


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_sigint_interrupts_a_long_bootstrap():
    code = """
import signal, numpy as np, seuil
signal.signal(signal.SIGINT, signal.default_int_handler)
print(flush=True)
seuil.bootstrap(np.arange(10**6) % 2, np.arange(10**6), "roc_auc", n_resamples=10**7)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as child:
        try:
            child.stdout.readline()
            time.sleep(0.5)
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: seuil.confusion_at(Y, A, 0.5, A).interval("sensitivity"), "weighted"),
        (lambda: seuil.confusion_at(Y, A, 0.5).interval("mcc"), "seuil.bootstrap"),
        (lambda: seuil.confusion_at(Y, A, 0.5).interval("ppv", "wald"), "method must be"),
        (lambda: seuil.confusion_at(Y, A, 0.5).interval("fpr", prevalence=0.1), "only ppv and npv"),
        (lambda: seuil.auc_interval(Y, A, confidence_level=95), "Write 95% as 0.95"),
        (lambda: seuil.auc_interval(*B, cluster=[1, None, 2, 2]), "cluster has a missing"),
        (lambda: seuil.compare_auc(*B, [1, 2, np.nan, 3]), "score_b has the score NaN at row 2"),
        (lambda: seuil.bootstrap(Y, A, "sensitivity"), "threshold="),
        (lambda: seuil.bootstrap(Y, A, "auc"), "statistic must be"),
        (lambda: seuil.bootstrap(Y, A, "roc_auc", n_resamples=10**9), "n_resamples must be from 1"),
        (lambda: seuil.bootstrap([0, 0], [1, 2], "roc_auc"), "both classes"),
        (lambda: seuil.calibration([0, 1], [0.5, 1.5]), "not a probability, at row 1"),
        (
            lambda: seuil.sweep(*make_large_sample("signed", 9)).net_benefit(0.1),
            "needs probabilities",
        ),
    ],
)
def test_invalid_input_raises(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_bootstrap_converts_float32_threshold_like_confusion_at():
    y, score, threshold = [1] * 100 + [0, 0], [0.1] * 60 + [0.0, 0.9] * 21, np.float32(0.1)
    result = seuil.bootstrap(y, score, "sensitivity", threshold=threshold, rng=0)
    assert (
        result.low
        < result.value
        == seuil.confusion_at(y, score, threshold).sensitivity
        < result.high
    )
