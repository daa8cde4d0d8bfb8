"""Operating points, differences, bands and calibration metrics, against R and invariants."""

import json
import math
import pickle
from dataclasses import astuple, fields
from pathlib import Path

import numpy as np
import pytest
import seuil
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from scipy.special import expit
from seuil._inputs.input_columns import InputColumns
from seuil._inputs.samples import apply_threshold
from seuil._intervals.mover import make_difference
from seuil._intervals.proportion import BinomialProportion
from seuil._stats.areas import make_average_precision
from seuil._stats.bands import estimate_net_benefit_band
from seuil._stats.calibration import CALIBRATION_METRICS
from seuil._stats.operating_point import OperatingPoint
from seuil._stats.paired import PairedPredictions
from seuil._stats.row_costs import make_row_cost
from seuil._stats.sample_statistics import SampleStatistics
from strategies import samples

FIXTURES = Path(__file__).parents[1] / "fixtures"
FROM_R = json.loads((FIXTURES / "paper_from_r.json").read_text())
Y, A, B = np.loadtxt(FIXTURES / "synthetic.csv", delimiter=",", skiprows=1, unpack=True)
PATIENT = np.arange(len(Y)) % 70
TARGETS = [0.5, 0.8, 0.9]
DESIGNS = [(None, None), (None, PATIENT), (B, None), (B, PATIENT)]


def make_statistics(y=Y, score=A, weight=None, patient=None):
    return SampleStatistics(InputColumns(y, score, weight, clusters=patient).validate())


def test_operating_points_equal_proc():
    band = seuil.sensitivity_at(Y, A, specificity=TARGETS)
    assert band.value == approx(FROM_R["sensitivity_at"])
    assert seuil.specificity_at(Y, A, sensitivity=TARGETS).value == approx(FROM_R["specificity_at"])
    # pROC's bounds are bootstrap percentiles, so they match only approximately.
    assert band.low == approx(FROM_R["band_low"], abs=0.05)
    assert band.high == approx(FROM_R["band_high"], abs=0.05)
    scalar = seuil.sensitivity_at(Y, A, specificity=0.8)
    assert astuple(scalar) == (band.value[1], band.low[1], band.high[1])
    assert type(scalar.low) is float


def test_lower_bound_is_zero_if_threshold_may_exceed_every_negative():
    y, score = np.arange(100) >= 50, np.arange(100)
    assert astuple(seuil.sensitivity_at(y, score, specificity=0.99)) == (1, 0, 1)
    assert seuil.sensitivity_at(y, score, specificity=0.8).low > 0.9


def test_exact_interval_equals_r_for_small_counts():
    actual = seuil.Confusion(tp=[9, 90], fn=[1, 40], fp=0, tn=0).interval("sensitivity", "exact")
    assert [actual.low[0], actual.high[0]] == approx(FROM_R["few_cases"])


def test_vectorized_intervals_equal_scalar_intervals():
    thresholds = [2, 0.9, 0.5, 0.2, 0]
    for name, prevalence in (("npv", None), ("lr_positive", None), ("ppv", 0.1), ("npv", 0.1)):
        vectorized = seuil.confusion_at(Y, A, thresholds).interval(name, prevalence=prevalence)
        scalar = [
            seuil.confusion_at(Y, A, c).interval(name, prevalence=prevalence) for c in thresholds
        ]
        np.testing.assert_allclose(astuple(vectorized), np.transpose([*map(astuple, scalar)]))


def test_paired_differences_equal_the_jackknife_in_r():
    paired = PairedPredictions(make_statistics(patient=PATIENT), A >= 0.4, B >= 0.5)
    actual = [
        paired.compare_sensitivity(),
        paired.compare_specificity(),
        paired.compare_ppv(),
        paired.compare_net_benefit(0.2),
    ]
    assert [difference.value for difference in actual] == approx(FROM_R["paired"])
    assert [math.sqrt(difference.variance) for difference in actual] == approx(
        FROM_R["paired_se"], rel=0.02
    )


def test_paired_difference_has_nonzero_width_without_discordant_pairs():
    actual = (
        PairedPredictions(make_statistics(), A >= 0.4, A >= 0.4)
        .compare_sensitivity()
        .estimate_difference(0.95)
    )
    bound = 3.8415 / (Y.sum() + 3.8415)
    assert astuple(actual) == approx((0, -bound, bound, 1), rel=1e-4)


@pytest.mark.parametrize("counts", [(8, 10, 3, 10), (0, 12, 9, 30), (400, 500, 370, 500)])
def test_group_difference_bound_is_zero_at_level_one_minus_p_value(counts):
    statistic = make_difference(
        BinomialProportion(*counts[:2]).to_statistic(),
        BinomialProportion(*counts[2:]).to_statistic(),
    )
    boundary = statistic.estimate(1 - statistic.estimate_difference(0.95).p_value)
    assert min(abs(boundary.low), abs(boundary.high)) < 1e-9


@pytest.mark.parametrize(("weight", "patient"), DESIGNS)
def test_operating_point_agrees_with_counts_and_decision_curve(weight, patient):
    statistics = make_statistics(weight=weight, patient=patient)
    point, counts = (
        OperatingPoint(statistics, apply_threshold(statistics.samples, 0.4), 0.95),
        seuil.confusion_at(Y, A, 0.4, weight),
    )
    for name in ("sensitivity", "fnr", "npv", "accuracy", "prevalence", "lr_negative"):
        estimate = point.interval(name)
        assert estimate.low < estimate.value == approx(getattr(counts, name))
        if weight is None and patient is None:
            assert astuple(estimate) == approx(astuple(counts.interval(name)))
    assert point.cost(10, 1, 0.01).value == approx(100 * counts.fnr + 990 * counts.fpr)
    band = estimate_net_benefit_band(statistics, np.array([0.4, 1, 0.1]), 0.95)
    assert band.value[[0, 2]] == approx(statistics.curve.net_benefit([0.4, 0.1]))
    assert [band.low[0], band.high[0]] == approx(astuple(point.net_benefit(0.4))[1:], abs=0.005)
    assert math.isnan(band.value[1])


def compute_all_intervals(y, score, weight=None, patient=None):
    options = {"sample_weight": weight, "cluster": patient}
    statistics = make_statistics(y, score, weight, patient)
    point, calibrated = (
        OperatingPoint(statistics, apply_threshold(statistics.samples, 0.4), 0.95),
        seuil.calibration(y, score, **options),
    )
    paired = PairedPredictions(
        statistics,
        apply_threshold(statistics.samples, 0.4),
        apply_threshold(statistics.samples, 0.6),
    )
    smooth = calibrated.smooth
    return [
        *map(point.interval, ("sensitivity", "ppv", "accuracy", "lr_positive", "lr_negative")),
        point.interval("npv", prevalence=0.1),
        point.cost(10, 1, 0.1),
        point.net_benefit(0.3),
        paired.compare_specificity().estimate(0.95),
        paired.compare_ppv().estimate(0.95),
        point.estimate_function(lambda counts: counts.f1),
        make_average_precision(statistics).estimate(0.95),
        seuil.auc_interval(y, score, **options),
        seuil.sensitivity_at(y, score, specificity=[0, 0.8, 1], **options),
        seuil.specificity_at(y, score, sensitivity=0.8, **options),
        estimate_net_benefit_band(statistics, np.array([0, 0.3]), 0.95),
        *map(calibrated.interval, CALIBRATION_METRICS),
        seuil.Estimate(smooth.observed, smooth.low, smooth.high),
    ]


@pytest.mark.parametrize(("weight", "patient"), DESIGNS)
@pytest.mark.parametrize("scale", [1e-100, 3, 1e100])
def test_intervals_are_invariant_to_weight_scale(weight, patient, scale):
    scaled = scale * (np.ones(len(Y)) if weight is None else weight)
    pairs = zip(
        compute_all_intervals(Y, A, weight, patient),
        compute_all_intervals(Y, A, scaled, patient),
        strict=True,
    )
    for a, b in pairs:
        np.testing.assert_allclose([a.low, a.high], [b.low, b.high], rtol=1e-5, atol=1e-9)


def test_auc_interval_is_invariant_to_case_control_weights():
    weighted = seuil.auc_interval(Y, A, sample_weight=np.where(Y, 1, 500))
    assert astuple(weighted) == approx(astuple(seuil.auc_interval(Y, A)))


@given(samples(weights=(None, st.sampled_from([0, 0.1, 3, 1e9]))), st.booleans())
def test_degenerate_rows_give_ordered_or_nan_bounds(sample, clustered):
    y, score, weight = sample
    patient = np.arange(len(y)) // 3 if clustered else None
    for estimate in compute_all_intervals(y, expit(score.astype(float)), weight, patient):
        value, low, high = np.array(astuple(estimate)[:3])
        assert np.array_equal(np.isnan(low), np.isnan(high))
        tolerance = 1e-9 * np.abs(np.nan_to_num(value, posinf=0))
        assert not np.any((low > value + tolerance) | (high < value - tolerance))


@pytest.mark.parametrize("statistic", ["alarm_rate", "prevalence"])
@pytest.mark.parametrize("cluster", [None, np.arange(len(Y)) // 2])
def test_bootstrap_resamples_prevalence_with_binomial_variance(statistic, cluster):
    result = seuil.bootstrap(Y, A, statistic, threshold=0.4, cluster=cluster, rng=0)
    binomial = math.sqrt(result.value * (1 - result.value) / len(Y))
    assert result.distribution.std() == approx(binomial, rel=0.12)


def test_percentile_method_uses_order_statistics_and_fixed_prevalence():
    result = seuil.bootstrap(Y, A, "roc_auc", n_resamples=999, rng=0, method="percentile")
    assert [result.low, result.high] == np.sort(result.distribution)[[24, -25]].tolist()
    fixed = seuil.bootstrap(Y, A, "prevalence", threshold=0.4, rng=0, method="percentile")
    assert set(fixed.distribution) == {Y.mean()}


def test_calibration_equals_rms_and_glm():
    result = seuil.calibration(Y, A)
    for name in ("brier", "scaled_brier", "observed_expected"):
        assert [getattr(result, name)] == approx(FROM_R[name])
    for name in ("intercept", "slope"):
        estimate, (low, high) = result.interval(name), FROM_R[f"{name}_interval"]
        assert [estimate.low, estimate.high] == approx([low, high], rel=1e-5)
    smooth = result.smooth
    rows = smooth.predicted.searchsorted(FROM_R["points"])
    assert smooth.knots == approx(FROM_R["knots"])
    assert smooth.observed[rows] == approx(FROM_R["smooth"], rel=1e-4)
    logits, margin = (
        np.log(1 / (1 / np.array(FROM_R["smooth"]) - 1)),
        1.96 * np.array(FROM_R["smooth_se"]),
    )
    assert smooth.low[rows] == approx(expit(logits - margin), rel=1e-3)
    assert smooth.high[rows] == approx(expit(logits + margin), rel=1e-3)
    gaps = np.abs(result.observed - result.predicted)
    assert result.ece == approx(np.average(gaps, weights=result.counts))


def test_smooth_curve_recovers_nonlinear_miscalibration():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 1.5, 200_000)
    risk = lambda logits: expit(logits + 0.15 * logits**2 - 1)  # noqa: E731
    smooth = seuil.calibration(rng.random(len(logits)) < risk(logits), expit(logits)).smooth
    truth = risk(np.log(smooth.predicted / (1 - smooth.predicted)))
    assert smooth.observed == approx(truth, abs=0.01)
    assert (smooth.high - smooth.low).max() < 0.03


def test_separated_classes_bound_the_slope_on_one_side():
    y, score = np.arange(60) >= 30, np.linspace(0.01, 0.99, 60)
    increasing, decreasing = (
        seuil.calibration(labels, score).interval("slope") for labels in (y, ~y)
    )
    assert (increasing.high, decreasing.low) == (math.inf, -math.inf)
    # The slope after adding 3.7 positives, the most that a sample can omit, at a low score.
    weights = np.append(np.ones(60), -math.log(0.025))
    expected = seuil.calibration([*y, True], [*score, score[4]], sample_weight=weights).slope
    assert [increasing.low, -decreasing.high] == approx([expected] * 2, rel=0.02)


def test_large_tie_at_either_end_has_a_separate_bin():
    y, score = np.arange(1000) < 45, np.repeat([0, 0.9], [950, 50])
    result, mirrored = seuil.calibration(y, score), seuil.calibration(~y, 1 - score)
    assert [*result.predicted, *result.observed] == approx([0, 0.9, 45 / 950, 0])
    assert [*mirrored.predicted, *mirrored.observed] == approx([0.1, 1, 1, 1 - 45 / 950])


@given(st.lists(st.integers(0, 9), min_size=1, max_size=40), st.integers(1, 12))
def test_mirrored_scores_give_the_mirrored_bins(steps, bins):
    # No two gaps between these scores are equal.
    score, y = 2.0 ** np.array(steps) / 1024, np.arange(len(steps)) % 2
    result, mirrored = (
        seuil.calibration(y, score, bins=bins),
        seuil.calibration(1 - y, 1 - score, bins=bins),
    )
    assert len(result.counts) <= bins
    assert result.counts.tolist() == mirrored.counts[::-1].tolist()


def test_calibration_pickles_and_has_no_per_row_fields():
    result = seuil.calibration(Y, A, cluster=PATIENT)
    assert pickle.loads(pickle.dumps(result)).interval("slope") == result.interval("slope")
    assert max(np.size(getattr(result, field.name)) for field in fields(result)) == 10


@pytest.mark.parametrize(
    ("scores", "remedy"),
    [
        ([0.2, 1.00001], r"numpy.clip\(y_score, 0, 1\)"),
        ([-1e-9, 0.7], r"numpy.clip\(y_score, 0, 1\)"),
        ([12, 90], "y_score / 100"),
        ([-2.5, 3], r"expit\(y_score\)"),
        ([-2.5, -0.1], r"numpy.exp\(y_score\)"),
        ([-40, 55], "too large for a sigmoid"),
        ([3, 4000], "Only probabilities"),
    ],
)
def test_non_probability_error_suggests_the_matching_transform(scores, remedy):
    with pytest.raises(ValueError, match=remedy) as exception_info:
        seuil.calibration([0, 1], scores)
    assert ("expit" in str(exception_info.value)) == ("expit" in remedy or max(scores) < 0)


@pytest.mark.parametrize(
    "call",
    [
        lambda: seuil.auc_interval(Y, A, B),
        lambda: seuil.compare_auc(Y, A, B, B),
        lambda: seuil.bootstrap(Y, A, "roc_auc", 50),
        lambda: seuil.calibration(Y, A, B),
        lambda: seuil.sensitivity_at(Y, A, 0.9),
    ],
)
def test_options_are_keyword_only(call):
    with pytest.raises(TypeError, match="positional"):
        call()


@pytest.mark.parametrize(("weight", "patient"), DESIGNS)
def test_per_row_cost_agrees_with_per_class_cost(weight, patient):
    statistics = make_statistics(weight=weight, patient=patient)
    point = OperatingPoint(statistics, apply_threshold(statistics.samples, 0.4), 0.95)
    for prevalence in (None, 0.01):
        actual = make_row_cost(statistics, np.where(Y, 10.0, 1.0), prevalence, A >= 0.4).estimate(
            0.95
        )
        expected = point.cost(10, 1, prevalence)
        assert actual.value == approx(expected.value)
        assert [actual.low, actual.high] == approx(
            [expected.low, expected.high], abs=0.2 * expected.value
        )


@pytest.mark.parametrize(
    "call",
    [
        lambda y, s, **o: astuple(seuil.auc_interval(y, s, **o)),
        lambda y, s, **o: astuple(seuil.compare_auc(y, s, np.round(s, 1), **o)),
        lambda y, s, **o: seuil.bootstrap(y, s, "average_precision", rng=0, **o).low,
        lambda y, s, **o: seuil.calibration(y, s, **o).interval("slope"),
        lambda y, s, **o: seuil.sensitivity_at(y, s, specificity=0.8, **o),
        lambda y, s, **o: seuil.specificity_at(y, s, sensitivity=0.8, **o),
        lambda y, s, cluster, **o: seuil.recalibrate(y, s, **o),
    ],
)
def test_masked_rows_are_not_validated_and_images_are_flattened(call):
    mask = np.arange(len(Y)) % 5 > 0
    expected = call(Y[mask], A[mask], cluster=PATIENT[mask])
    columns = np.where(mask, Y, -100), np.where(mask, A, np.nan), PATIENT, mask
    for shape in (300, (3, 10, 10)):
        y, score, cluster, where = (column.reshape(shape) for column in columns)
        assert call(y, score, cluster=cluster, where=where) == expected


def test_invalid_probability_error_reports_the_unfiltered_row_index():
    with pytest.raises(
        ValueError, match=r"score 1.5, which is not a probability, at row 2 \(1 bad"
    ):
        seuil.calibration([0, 0, 1], [7, 0.2, 1.5], where=[False, True, True])


def test_bootstrap_raises_for_unsupported_rules():
    with pytest.raises(ValueError, match="has a cost for each row"):
        seuil.bootstrap(Y, A, seuil.Cost(fn=B, fp=1))
    with pytest.raises(ValueError, match="Leave out confidence"):
        seuil.bootstrap(Y, A, seuil.Youden().within(seuil.MinSensitivity(0.8, confidence=0.9)))


def test_max_alarms_interval_equals_equivalent_max_alarm_rate_interval():
    rules = seuil.MaxAlarms(75), seuil.MaxAlarmRate(0.25)
    count, rate = (seuil.bootstrap(Y, B, rule, rng=0) for rule in rules)
    assert count.low == rate.low < rate.value < rate.high == count.high


def test_weight_sum_overflow_raises():
    with pytest.raises(ValueError, match="ivide the weights"):
        seuil.sensitivity_at(Y, A, specificity=0.5, sample_weight=np.full(len(Y), 1e308))
