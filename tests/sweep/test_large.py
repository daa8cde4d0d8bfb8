"""Inputs that exceed the kernel's default size thresholds, compared with NumPy."""

import math

import numpy as np
import pytest
import seuil
from seuil import _core
from strategies import SHAPES, get_result_or_error, make_large_sample

RULES = [
    seuil.Cost(fn=10, fp=1),
    seuil.Youden(),
    seuil.FBeta(2),
    seuil.MinSensitivity(0.95),
    seuil.MinSpecificity(0.999),
    seuil.MinPPV(0.8),
    seuil.MaxAlarmRate(0.05),
]


@pytest.fixture(params=_core.cpus())
def cpu(request):
    _core.tune(cpu=request.param)
    yield
    _core.tune()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", SHAPES)
def test_all_operations_match_numpy_and_sweep(cpu, shape, dtype):
    y, score = make_large_sample(shape, 300_000, dtype)
    curve = seuil.sweep(y, score)
    distinct, rank = np.unique(-score, return_inverse=True)
    np.testing.assert_array_equal(curve.thresholds[1:], -distinct)
    np.testing.assert_array_equal(curve.tp[1:], np.bincount(rank, y).cumsum())
    np.testing.assert_array_equal(curve.fp[1:], np.bincount(rank, ~y).cumsum())
    assert seuil.roc_auc(y, score) == curve.roc_auc()
    assert curve.roc_auc() == pytest.approx(np.trapezoid(curve.sensitivity, curve.fpr))
    assert seuil.average_precision(y, score) == curve.average_precision()
    assert curve.best(RULES[0]).threshold == curve.thresholds[curve.cost(fn=10, fp=1).argmin()]
    for rule in RULES:
        assert get_result_or_error(seuil.best_threshold, y, score, rule) == get_result_or_error(
            curve.best, rule
        )
    for thresholds in (0.5, seuil.grid(0.001), score[:5000]):
        assert seuil.confusion_at(y, score, thresholds) == curve.at(thresholds)
    assert seuil.sweep(y, score, np.ones(len(y))) == curve


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_areas_match_sweep_with_rare_tied_and_adjacent_positives(cpu, dtype):
    _, score = make_large_sample("signed", 300_000, dtype)
    float_info = np.finfo(dtype)
    edge_values = [
        0.0,
        -0.0,
        float_info.smallest_subnormal,
        -float_info.smallest_subnormal,
        float_info.max,
    ]
    positive_scores = np.array([*edge_values, float_info.min, *score[:200], *score[:20]], dtype)
    adjacent_scores = [
        np.nextafter(positive_scores, dtype(direction))
        for direction in (float_info.min, float_info.max)
    ]
    score = np.concatenate([score, *adjacent_scores, positive_scores, positive_scores])
    y = np.arange(len(score)) >= len(score) - len(positive_scores)
    curve = seuil.sweep(y, score)
    assert seuil.roc_auc(y, score) == curve.roc_auc()
    assert seuil.average_precision(y, score) == curve.average_precision()


@pytest.mark.parametrize("shape", ["signed", "ties"])
def test_weighted_results_are_accurate_and_independent_of_thread_count(shape, monkeypatch):
    y, score = make_large_sample(shape, 600_000)
    weight = np.random.default_rng(1).choice([0.0, 0.1, 1e-9, 7.3], len(y))
    results = []
    for thread_count in ("1", "2"):
        monkeypatch.setenv("SEUIL_NUM_THREADS", thread_count)
        curve, point = seuil.sweep(y, score, weight), seuil.confusion_at(y, score, 0.5, weight)
        results.append((curve, point, curve.roc_auc(), curve.average_precision()))
    assert results[0] == results[1]
    exact = math.fsum(weight[y & (score >= 0.5)])
    assert curve.at(0.5).tp == pytest.approx(exact, rel=1e-14)
    assert point.tp == pytest.approx(exact, rel=1e-14)


@pytest.mark.parametrize("group_count", [3, 5000])
@pytest.mark.parametrize("make_key", [int, str, lambda key: key * 2**40])
def test_many_groups_match_individual_sweeps(group_count, make_key):
    y, score = make_large_sample("signed", 200_000)
    codes = np.random.default_rng(2).integers(group_count, size=len(y))
    groups = seuil.sweep_groups(
        y, score, np.array([make_key(key) for key in range(group_count)])[codes]
    )
    assert len(groups) == group_count
    for code in (0, 1, group_count - 1):
        assert groups[make_key(code)] == seuil.sweep(y[codes == code], score[codes == code])


def test_flat_cost_curve_reports_every_tie():
    y, score = np.arange(200_000) % 2 == 1, np.arange(200_000.0)
    choice = seuil.best_threshold(y, score, seuil.Cost(fn=1, fp=1))
    np.testing.assert_array_equal(choice.ties, score[::-2])
