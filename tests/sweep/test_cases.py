"""Examples with known expected values."""

import math
import pickle

import numpy as np
import pytest
import seuil
from pytest import approx  # noqa: PT013
from strategies import RADIOGRAPHS, B

CURVE = seuil.sweep(*RADIOGRAPHS)


@pytest.mark.parametrize(
    ("threshold", "counts", "rates", "costs"),
    [
        (0.7, (2, 3, 0, 3), (2 / 5, 1, 1, 5 / 8), (30, 3)),
        (0.5, (4, 1, 1, 2), (4 / 5, 2 / 3, 4 / 5, 3 / 4), (11, 2)),
        (0.3, (5, 0, 2, 1), (1, 1 / 3, 5 / 7, 3 / 4), (2, 2)),
        (0.0, (5, 0, 3, 0), (1, 0, 5 / 8, 0.625), (3, 3)),
    ],
)
def test_counts_rates_and_costs_match_radiograph_example(threshold, counts, rates, costs):
    point = CURVE.at(threshold)
    assert point == seuil.Confusion(**dict(zip(("tp", "fn", "fp", "tn"), counts, strict=True)))
    assert (point.sensitivity, point.specificity, point.ppv, point.accuracy) == rates
    assert (point.cost(fn=10, fp=1), point.cost(fn=1, fp=1)) == costs
    assert type(point.tp) is int


@pytest.mark.parametrize(
    ("fn_cost", "candidates", "ties"),
    [
        (10, [0.7, 0.5, 0.3], [0.3]),
        (1, [0.3, 0.7, 0.5], [0.5, 0.3]),
        (10, None, [0.35]),
        (1, None, [0.65, 0.55, 0.35]),
        (10, seuil.grid(0.01), [k / 100 for k in range(35, 10, -1)]),
    ],
)
def test_cost_optimum_matches_radiograph_example(fn_cost, candidates, ties):
    choice = CURVE.best(seuil.Cost(fn=fn_cost, fp=1), candidates)
    assert (choice.threshold, choice.ties.tolist(), choice.cost(fn=fn_cost, fp=1)) == (
        ties[0],
        ties,
        2,
    )


@pytest.mark.parametrize(
    ("y", "score", "weight", "row_count", "auc", "precision"),
    [
        (*RADIOGRAPHS, None, 9, 0.8, 158 / 175),
        (*B, None, 5, 0.75, 5 / 6),
        ([1, 0], [0.0, -0.0], None, 2, 0.5, 0.5),
        ([0, 1], [0.3, 0.1 + 0.2], None, 3, 1, 1),
        ([1, 0, 1, 0], [0.8, 0.8, 0.5, 0.2], None, 4, 0.625, 7 / 12),
        ([0, 1, 0, 1], [40, 42, 41, 43], None, 5, 1, 1),
        ([1, 1, 0, 0], [0.1, 0.2, 0.7, 0.8], None, 5, 0, 5 / 12),
        ([1, 0, 0, 0], [0.5] * 4, None, 2, 0.5, 0.25),
        ([0, 1, 0], [0.9, 0.6, 0.2], [0, 1, 1], 3, 1, 1),
        ([0, 0], [0.1, 0.2], None, 3, math.nan, math.nan),
        ([1, 1], [0.1, 0.2], None, 3, math.nan, 1),
        ([], [], None, 1, math.nan, math.nan),
    ],
)
def test_roc_auc_and_average_precision_match_known_values(
    y, score, weight, row_count, auc, precision
):
    curve = seuil.sweep(y, score, weight)
    assert len(curve) == row_count
    assert (curve.roc_auc(), curve.average_precision()) == approx((auc, precision), nan_ok=True)


def test_predictive_values_at_given_prevalence_match_known_values():
    assert seuil.ppv(0.9, 0.9, [0.01, 390 / 624]) == approx([9 / 108, 0.9375])
    assert seuil.npv(0.9, 0.9, 0.01) == approx(891 / 892)
    assert seuil.Confusion(tp=390, fn=0, fp=234, tn=0).accuracy == 0.625


def test_weights_are_summed_in_double_precision():
    assert seuil.sweep([1, 1], [0.1, 0.2], np.float32([2**24, 1])).positives == 16777217


def test_single_class_has_counts_but_best_raises():
    curve = seuil.sweep([0, 0], [0.1, 0.2])
    assert curve.fp.tolist() == [0, 1, 2]
    assert np.isnan(curve.sensitivity).all()
    with pytest.raises(ValueError, match="0 positives and 2 negatives"):
        curve.best(seuil.Cost(fn=1, fp=1))


def test_ppv_is_nan_without_predicted_positives():
    point = seuil.sweep(*B).at(0.95)
    assert (point.tp, point.fp, math.isnan(point.ppv)) == (0, 0, True)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_threshold_is_rounded_to_score_dtype(dtype):
    score = np.array([0.7, 0.1], dtype)
    curve = seuil.sweep([1, 1], score)
    assert curve.thresholds.dtype == dtype
    for threshold in (0.7, 0.1, np.float64(0.7), 1e300, -1e300):
        with np.errstate(over="ignore"):
            flagged = np.count_nonzero(score >= float(threshold))
        assert curve.at(threshold).tp == seuil.confusion_at([1, 1], score, threshold).tp == flagged
    assert curve.at(0.7).tp == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_printed_threshold_reproduces_its_counts(dtype):
    curve = seuil.sweep([0, 1], np.array([0.12345671, 0.12345674], dtype))
    from_choice = repr(curve.best(seuil.Youden())).split()[1].rstrip(",")
    from_table = repr(curve).splitlines()[3].split()[0]
    for printed in (from_choice, from_table):
        assert curve.at(float(printed)) == seuil.Confusion(tp=1, fn=0, fp=0, tn=1)


def test_best_threshold_is_an_observed_score():
    assert (
        seuil.best_threshold([0, 0, 1, 1], [0.001, 0.002, 0.003, 0.9], seuil.Youden()).threshold
        == 0.003
    )
    assert seuil.best_threshold(
        [0, 1, 0, 1], [1, 2, 3, 4], seuil.Cost(fn=1, fp=1)
    ).ties.tolist() == [4, 2]


@pytest.mark.parametrize(
    ("fn_cost", "fp_cost", "threshold"), [(1e300, 1e-300, 0.35), (1e-300, 1e300, 0.65)]
)
def test_smaller_cost_breaks_ties_at_extreme_cost_ratios(fn_cost, fp_cost, threshold):
    assert CURVE.best(seuil.Cost(fn=fn_cost, fp=fp_cost)).ties.tolist() == [threshold]


def test_infeasible_constraint_error_reports_best_value():
    with pytest.raises(ValueError, match=r"MinPPV\(0.9\): the best reachable ppv is 0.5\b"):
        seuil.best_threshold([1, 0], [0.1, 0.9], seuil.MinPPV(0.9))


def test_callable_rule_selects_threshold_and_choice_pickles():
    choice = CURVE.best(lambda counts: counts.mcc)
    assert choice.threshold == CURVE.thresholds[np.nanargmax(CURVE.mcc)] == 0.65
    restored = pickle.loads(pickle.dumps(choice))
    assert (restored, repr(restored)) == (choice, repr(choice))
    with pytest.raises(ValueError, match="one number for each"):
        CURVE.best(lambda counts: 1.0)


def test_grid_is_exact():
    assert seuil.grid(0.01).tolist() == [k / 100 for k in range(101)]


def test_result_columns_are_read_only():
    for column in (*CURVE.to_dict().values(), CURVE.at([0.5]).tp, CURVE.best(seuil.Youden()).ties):
        with pytest.raises(ValueError, match="read-only"):
            column[0] = 1
    with pytest.raises(AttributeError):
        CURVE.at(0.5).tp = 3


def test_repr_truncates_rows_and_escapes_text():
    assert len(repr(seuil.sweep(np.arange(999) % 2, np.arange(999))).splitlines()) == 13
    groups = seuil.sweep_groups(*B, ["<script>\x1b[2J"] * 4)
    assert "<script>" not in groups._repr_html_()
    assert "\x1b" not in repr(groups)
    assert "<td>0.65</td>" in CURVE._repr_html_()


def test_extreme_beta_and_class_weights_select_expected_threshold():
    assert CURVE.best(seuil.FBeta(1e-200)).threshold == 0.65
    weights = np.where(RADIOGRAPHS[0], 1e-200, 1e200)
    assert seuil.best_threshold(*RADIOGRAPHS, seuil.Youden(), weights).threshold == 0.65
