"""The default intervals against R, against brute force, and against their own p-values."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
import seuil
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from scipy.optimize import brentq
from scipy.special import expit, logit
from scipy.stats import binom, norm, t
from seuil._core import Area
from seuil._inputs.input_columns import InputColumns
from seuil._stats.operating_point import OperatingPoint
from seuil._stats.paired import PairedPredictions
from seuil._stats.sample_statistics import SampleStatistics
from strategies import samples

FIXTURES = Path(__file__).parents[1] / "fixtures"
FROM_R = json.loads((FIXTURES / "intervals_from_r.json").read_text())
Y, A, B = np.loadtxt(FIXTURES / "synthetic.csv", delimiter=",", skiprows=1, unpack=True)
PATIENT = np.arange(len(Y)) % 70


def rank_rows(weight=None, patient=None):
    return SampleStatistics(InputColumns(Y, A, weight, clusters=patient).validate())


def make_discordant_table(only_a, only_b, positives):
    rows = np.arange(positives + 10)
    both = (rows >= only_a + only_b) & (rows < positives)
    return {
        "label": rows < positives,
        "a": both | (rows < only_a),
        "b": both | ((rows >= only_a) & (rows < only_a + only_b)),
    }


@pytest.mark.parametrize(("successes", "trials", "low", "high"), FROM_R["wilson"])
def test_the_modified_wilson_interval_equals_desctools(successes, trials, low, high):
    for tp in (successes, [successes]):
        counts = seuil.Confusion(tp=tp, fn=trials - successes, fp=0, tn=0)
        actual = counts.interval("sensitivity")
        assert np.ravel([actual.low, actual.high]) == approx([low, high])
        assert actual.method == "modified Wilson"


@pytest.mark.parametrize("trials", [10, 17, 34, 50, 61, 75, 100, 200])
def test_proportion_interval_minimum_coverage(trials):
    successes = np.arange(trials + 1)
    actual = seuil.Confusion(tp=successes, fn=trials - successes, fp=0, tn=0).interval(
        "sensitivity"
    )
    # Coverage is minimal just outside a bound.
    rates = actual.low[1:, None] - 1e-9
    is_covered = (actual.low <= rates) & (rates <= actual.high)
    # Up to 50 trials the published method leaves 3 events unmodified; its minimum is 91.6%.
    min_coverage = (binom.pmf(successes, trials, rates) * is_covered).sum(axis=1).min()
    assert min_coverage > (0.915 if trials <= 50 else 0.92)


@pytest.mark.parametrize("row", FROM_R["tango"])
def test_a_paired_difference_equals_tangos_interval_and_mcnemars_test(row):
    table = make_discordant_table(*row[:3])
    (pair,) = seuil.measure({"a": 1, "b": 1}, table).comparisons
    # scoreci.mp stops its search at 1e-7 or so.
    assert [pair.sensitivity.low, pair.sensitivity.high] == approx(row[3:5], abs=1e-5)
    assert pair.sensitivity.p_value == pair.positives.p_value == approx(row[5])
    assert [pair.positives.only_a_correct, pair.positives.only_b_correct] == row[:2]


def test_a_difference_of_groups_equals_newcombes_interval():
    flagged = np.concatenate([np.arange(70) < 56, np.arange(80) < 48, [False]])
    table = {"label": np.arange(151) < 150, "score": flagged, "g": np.arange(151) >= 70}
    difference = seuil.measure(1, table, by="g").models["score"].group_differences["g"][False]
    assert [difference.sensitivity.low, difference.sensitivity.high] == approx(FROM_R["newcombe"])


def test_clustered_errors_equal_survey_and_sandwich():
    point = OperatingPoint(rank_rows(patient=PATIENT), A >= 0.4, 0.95)
    # Kish's effective number of patients replaces their count in the factor (k - 1) / k.
    variance = point.make_proportion("sensitivity").variance
    assert math.sqrt(variance) == approx(FROM_R["jackknife"], rel=0.005)
    slope_se = seuil.calibration(Y, A, cluster=PATIENT).slope_se
    assert slope_se == approx(FROM_R["sandwich"], rel=0.03)


@pytest.mark.parametrize("weight", [None, B])
def test_clustered_variances_equal_the_cluster_jackknife(weight):
    statistics = rank_rows(weight, PATIENT)
    point, paired = (
        OperatingPoint(statistics, A >= 0.4, 0.95),
        PairedPredictions(statistics, A >= 0.4, B >= 0.5),
    )

    def measure_all(where):
        a, b = (seuil.sweep(Y, score, weight, where=where) for score in (A, B))
        first, second = a.at(0.4), b.at(0.5)
        differences = [first.sensitivity - second.sensitivity, first.ppv - second.ppv]
        return np.array([first.sensitivity, first.ppv, *differences, a.roc_auc()])

    changes = np.array([measure_all(patient != PATIENT) for patient in range(70)]) - measure_all(
        None
    )
    actual = [
        point.make_proportion("sensitivity").variance,
        point.make_proportion("ppv").variance,
        paired.compare_sensitivity().variance,
        paired.compare_ppv().variance,
        statistics.auc_variances.jackknife,
    ]
    assert actual == approx((changes**2).sum(axis=0) * 69 / 70, rel=0.03)


def test_the_influences_on_average_precision_are_its_derivatives():
    statistics = SampleStatistics(InputColumns(Y, A.round(2), B).validate())
    value = statistics.curve.average_precision()
    actual = statistics.compute_area_variance(Area.PRECISION).influences
    perturbed = [
        seuil.average_precision(Y, A.round(2), B * (1 + 1e-6 * row)) for row in np.eye(len(Y))
    ]
    assert actual == approx((np.array(perturbed) - value) / 1e-6, abs=1e-8)


def test_the_auc_has_a_logit_interval_with_satterthwaites_t():
    is_positive = Y == 1
    wins = (A[is_positive, None] > A[~is_positive]) + (A[is_positive, None] == A[~is_positive]) / 2
    auc = wins.mean()
    changes = np.concatenate(
        [(wins.mean(axis) - auc) / (wins.shape[1 - axis] - 1) for axis in (0, 1)]
    )
    squares = changes @ changes
    degrees_of_freedom = 2 * squares**2 / ((changes**4).sum() - squares**2 / len(Y))
    actual = seuil.auc_interval(Y, A)
    margin = t.ppf(0.975, degrees_of_freedom) * actual.standard_error / (auc * (1 - auc))
    assert [actual.low, actual.high] == approx(expit(logit(auc) + np.array([-margin, margin])))
    assert actual.method == "logit DeLong-Satterthwaite"


def test_small_sample_auc_has_newcombes_score_bound():
    actual = seuil.auc_interval([0, 0, 0, 1, 0, 0, 1, 0, 1, 1], [1, 1, 1, 1, 1, 1, 1, 1, 1, 1])

    def compute_excess(auc):
        variance = auc * (1 - auc) * (1 + 4 * ((1 - auc) / (2 - auc) + auc / (1 + auc))) / 24
        return 0.5 - auc - norm.ppf(0.975) * math.sqrt(variance)

    assert actual.low == approx(brentq(compute_excess, 0, 0.5))


def test_near_perfect_separation_has_a_distribution_free_bound():
    score = np.arange(300.0)
    score[199] = 201.5
    assert seuil.auc_interval(np.arange(300) >= 200, score).low == approx(0.025 ** (1 / 100))


def test_rate_interval_widens_if_its_class_has_no_high_weight_rows():
    label = np.arange(540) < 160
    weight, score = np.where(np.arange(540) >= 510, 50.0, 1.0), np.arange(540) < 510
    table = {"label": label, "score": score, "weight": weight}
    actual = seuil.measure(1, table, sample_weight="weight").models["score"].sensitivity
    assert (actual.value, actual.low) == approx((1, 160 / (160 + 50 * norm.ppf(0.975) ** 2)))


def test_band_lower_bound_has_no_outlier_with_few_repeated_patients():
    rng = np.random.default_rng(0)
    patient = np.append(np.arange(1035), np.arange(7))
    label = rng.random(1035)[patient] < 0.6
    score = rng.normal(2.5 * label)
    band = seuil.sensitivity_at(label, score, specificity=seuil.grid(0.01)[:30], cluster=patient)
    assert band.low.min() > 0.97


@given(
    samples(weights=(None, st.sampled_from([0.1, 3]))),
    st.booleans(),
    st.sampled_from([0.5, 0.8, 0.95, 0.999]),
    st.sampled_from([None, "wald"]),
    st.integers(0, 2**32),
)
def test_p_value_is_significant_iff_interval_excludes_zero(
    sample, is_clustered, confidence_level, auc_method, seed
):
    rng = np.random.default_rng(seed)
    rows = rng.integers(max(len(sample.y), 1), size=rng.integers(4, 200)) if len(sample.y) else []
    label = np.append(sample.y[rows], [True, False])
    table = {
        "label": label,
        "a": label * rng.random() * 3 + rng.normal(size=len(label)),
        "b": label + rng.normal(size=len(label)),
        "weight": np.ones(len(label))
        if sample.weight is None
        else np.append(sample.weight[rows], [1, 1]),
        "patient": np.arange(len(label)) // 3,
        "group": rng.integers(2, size=len(label)),
    }
    table["amount"] = table["weight"] * 7
    result = seuil.measure(
        {"a": 0.5, "b": 0.2},
        table,
        rule=seuil.Cost(fn=5 if seed % 2 else "amount", fp=1),
        by="group",
        patient="patient" if is_clustered else None,
        sample_weight=None if sample.weight is None else "weight",
        confidence_level=confidence_level,
        auc_method=auc_method,
    )
    (pair,) = result.comparisons
    differences = [
        pair.auc,
        pair.sensitivity,
        pair.specificity,
        pair.ppv,
        pair.net_benefit,
        pair.cost,
    ]
    for group in result.models["a"].group_differences["group"].values():
        differences += [group.sensitivity, group.specificity, group.auc]
    for difference in differences:
        assert (difference.p_value < 1 - confidence_level) == (
            difference.low > 0 or difference.high < 0
        )
    assert (pair.positives.p_value, pair.negatives.p_value) == (
        pair.sensitivity.p_value,
        pair.specificity.p_value,
    )


@pytest.mark.parametrize("cluster", [None, PATIENT])
def test_auc_difference_bound_is_zero_at_level_one_minus_p_value(cluster):
    other = A + (B - 0.5) / 8
    p_value = seuil.compare_auc(Y, A, other, cluster=cluster).p_value
    boundary = seuil.compare_auc(Y, A, other, cluster=cluster, confidence_level=1 - p_value)
    assert min(abs(boundary.low), abs(boundary.high)) < 1e-9


def test_brier_interval_matches_cluster_bootstrap_on_real_data(real_data):
    columns, _ = real_data("chexnet_pneumonia")
    result = seuil.calibration(columns["label"], columns["p_pneumonia"], cluster=columns["patient"])
    actual = result.interval("brier")
    assert [actual.low, actual.high] == approx([0.0096, 0.0129], abs=0.0003)


@pytest.mark.parametrize(
    "name", ["sensitivity", "specificity", "ppv", "alarm_rate", "auc", "average_precision"]
)
def test_width_ratio_is_below_1_2_with_informative_cluster_size_on_real_data(real_data, name):
    columns, _ = real_data("chexnet_pneumonia")
    actual = getattr(
        seuil.measure({"p_pneumonia": 0.05}, columns, patient="patient").models["p_pneumonia"], name
    )
    options = {} if name in ("auc", "average_precision") else {"threshold": 0.05}
    rows = columns["label"], columns["p_pneumonia"]
    expected = seuil.bootstrap(
        *rows,
        {"auc": "roc_auc"}.get(name, name),
        cluster=columns["patient"],
        rng=0,
        method="percentile",
        **options,
    )
    assert (actual.high - actual.low) / (expected.high - expected.low) < 1.2
