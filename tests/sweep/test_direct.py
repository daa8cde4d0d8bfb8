"""Functions that do not build the threshold table return the same results as `Sweep`."""

import pickle

import numpy as np
import pandas as pd
import pytest
import seuil
from hypothesis import given
from hypothesis import strategies as st
from strategies import (
    EXACT_WEIGHTS,
    B,
    assert_counts,
    assert_same_sweep,
    get_result_or_error,
    rules,
    samples,
)


@given(samples(), st.data())
def test_confusion_at_matches_sweep(cpu_backend, sample, data):
    threshold_values = st.floats(allow_nan=False) | st.sampled_from([0.0, *sample.score.tolist()])
    threshold = data.draw(threshold_values | st.lists(threshold_values, max_size=20))
    actual = seuil.confusion_at(sample.y, sample.score, threshold, sample.weight)
    assert_counts(actual, seuil.sweep(*sample).at(threshold))
    assert np.all(actual.fn >= 0)
    assert np.all(actual.tn >= 0)


@given(samples(), rules, st.none() | st.just([0.0, 0.5, -1.0]))
def test_best_threshold_matches_sweep(cpu_backend, sample, rule_pair, candidates):
    y, score, weight = sample
    actual = get_result_or_error(
        seuil.best_threshold, y, score, rule_pair[0], weight, candidates=candidates
    )
    assert actual == get_result_or_error(seuil.sweep(*sample).best, rule_pair[0], candidates)


@given(samples())
def test_areas_match_sweep_exactly(cpu_backend, sample):
    curve = seuil.sweep(*sample)
    np.testing.assert_equal(seuil.roc_auc(*sample), curve.roc_auc())
    np.testing.assert_equal(seuil.average_precision(*sample), curve.average_precision())


KEYS = [[3, -1, 7], [2**62, -(2**62), 5], ["b", "a", "nan"], [0.5, -0.0, 2.0], [True, False]]


@given(samples(weights=EXACT_WEIGHTS), st.sampled_from(KEYS), rules, st.data())
def test_sweep_groups_matches_sweep_of_each_group(tuning_profile, sample, keys, rule_pair, data):
    size, rule = len(sample.y), rule_pair[0]
    by = np.array(data.draw(st.lists(st.sampled_from(keys), min_size=size, max_size=size)))
    groups = seuil.sweep_groups(sample.y, sample.score, by, sample.weight)
    expected_curves = {
        key: seuil.sweep(*sample.select_rows(by == key)) for key in sorted(set(by.tolist()))
    }
    expected_curves = {key: curve for key, curve in expected_curves.items() if len(curve) > 1}
    assert list(groups.items()) == list(expected_curves.items())
    assert dict(pickle.loads(pickle.dumps(groups))) == expected_curves
    for name in ("roc_auc", "average_precision"):
        np.testing.assert_equal(
            getattr(groups, name)(), {k: getattr(c, name)() for k, c in expected_curves.items()}
        )
    for threshold in (0.5, [0.0, 1.0, 0.3]):
        assert groups.at(threshold) == {
            key: curve.at(threshold) for key, curve in expected_curves.items()
        }
    outcomes = {
        key: get_result_or_error(curve.best, rule) for key, curve in expected_curves.items()
    }
    choices = {key: result for key, result in outcomes.items() if not isinstance(result, str)}
    assert groups.best(rule, errors="omit") == choices
    assert (get_result_or_error(groups.best, rule) == choices) == (
        len(choices) == len(expected_curves)
    )


@given(samples())
def test_sweep_columns_matches_sweep_of_each_column(sample):
    y, score, weight = sample
    matrix, labels = np.column_stack([score, -score]), np.column_stack([y, ~y])
    with_shared_labels, with_column_labels = (
        seuil.sweep_columns(y, matrix, weight),
        seuil.sweep_columns(labels, matrix, weight),
    )
    assert list(with_shared_labels) == list(with_column_labels) == [0, 1]
    assert_same_sweep(with_shared_labels[1], seuil.sweep(y, -score, weight))
    assert_same_sweep(with_column_labels[1], seuil.sweep(~y, -score, weight))
    np.testing.assert_equal(with_column_labels.roc_auc()[0], seuil.roc_auc(*sample))


def test_weighted_mixed_sign_columns_match_sweep_exactly():
    rng = np.random.default_rng(0)
    for _ in range(50):
        y, score = rng.random(20) < 0.5, rng.normal(size=20)
        weight = rng.random(20) * 10.0 ** rng.integers(-3, 3, 20)
        actual = seuil.sweep_columns(y, np.column_stack([score, score]), weight)
        assert actual[0] == seuil.sweep(y, score, weight)


def test_tables_are_paired_by_column_name_and_preserve_dtypes():
    labels = pd.DataFrame({"mass": [1, 0, 1, 0], "edema": B[0]})
    scores = {"edema": np.float32(B[1]), "mass": B[1]}
    actual = seuil.sweep_columns(labels, scores)
    assert actual.roc_auc() == {"edema": 0.75, "mass": 0.25}
    assert actual["edema"].thresholds.dtype == np.float32
    assert actual.best(seuil.Youden())["edema"].threshold == np.float32(0.9)
    with pytest.raises(ValueError, match="'cyst' and y_true does not"):
        seuil.sweep_columns(labels, {"edema": B[1], "cyst": B[1]})


def test_error_identifies_invalid_column():
    with pytest.raises(ValueError, match=r"y_scores\[:, 1\] has the score NaN at row 0"):
        seuil.sweep_columns([0, 1], [[0.1, np.nan], [0.2, 0.3]])
    with pytest.raises(ValueError, match=r"y_scores has a masked value at row 1"):
        seuil.sweep_columns([0, 1], np.ma.masked_equal([[0.1, 0.2], [0.2, 0.3]], 0.3))


def test_error_identifies_single_class_group():
    groups = seuil.sweep_groups(*B, ["a", "a", "b", "c"])
    with pytest.raises(ValueError, match=r"for 'b', choosing a threshold needs both classes"):
        groups.best(seuil.Youden())
    assert list(groups.best(lambda counts: counts.f1, errors="omit")) == ["a"]
