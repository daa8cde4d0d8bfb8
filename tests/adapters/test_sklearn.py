"""`seuil.sklearn` against scikit-learn itself."""

import inspect
import re
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import seuil.sklearn as seuil_sklearn
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from strategies import B


def capture_call(function, arguments, options):
    """Return the values and warning categories of a call, or None if it raises `ValueError`."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            value = function(*arguments, **options)
        except ValueError:
            return None
    return value if isinstance(value, tuple) else (value,), {w.category for w in caught}


def assert_matches_sklearn(name, *arguments, **options):
    actual = capture_call(getattr(seuil_sklearn, name), arguments, options)
    if np.asarray(arguments[1]).dtype == np.float32 and options.get("sample_weight") is None:
        # scikit-learn rounds unweighted counts to float32, and computes weighted ones in float64.
        options = options | {"sample_weight": np.ones(len(arguments[0]))}
    expected = capture_call(getattr(metrics, name), arguments, options)
    assert (actual is None) == (expected is None)
    if actual is not None:
        assert actual[1] == expected[1]
        for a, b in zip(actual[0], expected[0], strict=True):
            assert np.shape(a) == np.shape(b)
            np.testing.assert_allclose(a, b, rtol=1e-12, atol=1e-12)
            assert not np.ndim(b) or (a.dtype == b.dtype and a.flags.writeable)


def arrays(elements, shape):
    size = int(np.prod(shape))
    return st.lists(elements, min_size=size, max_size=size).map(lambda v: np.reshape(v, shape))


SCORES = st.integers(-4, 4).map(lambda k: k / 4) | st.floats(-9, 9, width=32)
WEIGHTS = st.sampled_from([0, 0.5, 1, 3])
LABEL_PAIRS = [(0, 1), (False, True), (-1, 1), (0.0, 1.0), (1, 2), ("no", "yes")]


def test_counts_of_half_precision_scores_are_exact():
    counts = seuil_sklearn.confusion_matrix_at_thresholds(
        np.ones(70_001), np.ones(70_001, np.float16)
    )
    assert counts[3].tolist() == [70_001]


@pytest.mark.parametrize("name", seuil_sklearn.__all__)
def test_signatures_match_sklearn(name):
    actual, expected = (
        inspect.signature(getattr(m, name)).parameters.values() for m in (seuil_sklearn, metrics)
    )
    assert [(p.name, p.kind, p.default) for p in actual] == [
        (p.name, p.kind, p.default) for p in expected
    ]


@pytest.mark.parametrize("name", seuil_sklearn.__all__)
@given(size=st.integers(1, 16), label_pair=st.sampled_from(LABEL_PAIRS), data=st.data())
def test_binary_metrics_match_sklearn(name, size, label_pair, data):
    y = data.draw(arrays(st.sampled_from(label_pair), size))
    score = data.draw(arrays(SCORES, size)).astype(data.draw(st.sampled_from(["f4", "f8", "i8"])))
    choices = {
        "sample_weight": arrays(WEIGHTS if name != "det_curve" else st.integers(1, 3), size),
        "pos_label": st.sampled_from(label_pair),
        "drop_intermediate": st.booleans(),
        "max_fpr": st.sampled_from([0.1, 0.25, 0.5, 1.0]),
    }
    accepted = inspect.signature(getattr(seuil_sklearn, name)).parameters
    options = data.draw(
        st.fixed_dictionaries({}, optional={k: v for k, v in choices.items() if k in accepted})
    )
    if name == "average_precision_score" and label_pair == ("no", "yes"):
        options.setdefault("pos_label", "yes")
    if "max_fpr" in options and "sample_weight" in options:
        # scikit-learn raises IndexError if weights of 0 remove every negative.
        options["sample_weight"] = options["sample_weight"] + 1
    assert_matches_sklearn(name, y, score, **options)


@pytest.mark.parametrize("name", ["roc_auc_score", "average_precision_score"])
@pytest.mark.parametrize("average", [None, "micro", "macro", "weighted", "samples"])
@given(size=st.integers(2, 8), multiclass=st.booleans(), data=st.data())
def test_multilabel_and_one_vs_rest_match_sklearn(name, average, size, multiclass, data):
    score = data.draw(arrays(st.integers(1, 5), (size, 3)))
    y = data.draw(
        arrays(st.integers(0, 2), size) if multiclass else arrays(st.booleans(), (size, 3))
    )
    options = {
        "average": average,
        "sample_weight": data.draw(st.none() | arrays(st.integers(1, 3), size)),
    }
    if name == "roc_auc_score" and multiclass:
        options |= {"multi_class": "ovr", "labels": data.draw(st.sampled_from([None, [0, 1, 2]]))}
    if not multiclass and average == "weighted" and not y.any():
        y[0, 0] = True
    assert_matches_sklearn(name, y, score / score.sum(axis=1, keepdims=True), **options)


@pytest.mark.parametrize("name", ["roc_auc_score", "average_precision_score"])
@pytest.mark.parametrize("average", [None, "weighted", "samples"])
@pytest.mark.parametrize("prevalence", [0.02, 0.5])
def test_many_labels_with_absent_classes_match_sklearn(name, average, prevalence):
    rng = np.random.default_rng(0)
    y, score = rng.random((40, 40)) < prevalence, rng.random((40, 40)).round(1)
    assert_matches_sklearn(name, y, score, average=average, sample_weight=rng.integers(1, 4, 40))


@pytest.mark.parametrize("average", ["macro", "weighted", "micro"])
@given(size=st.integers(2, 12), labels=st.sampled_from([None, list("abcd")]), data=st.data())
def test_one_vs_one_matches_sklearn(average, size, labels, data):
    score = data.draw(arrays(st.integers(1, 5), (size, 4)))
    y = data.draw(arrays(st.sampled_from("abcd"), size).filter(lambda y: len(set(y)) > 1))
    proba = score / score.sum(axis=1, keepdims=True)
    assert_matches_sklearn(
        "roc_auc_score", y, proba, multi_class="ovo", average=average, labels=labels
    )


def test_sklearn_ranking_test_suite_passes(tmp_path):
    command = [sys.executable, Path(__file__).with_name("ranking_suite.py")]
    process = subprocess.run(command, cwd=tmp_path, text=True, capture_output=True, timeout=300)
    assert process.returncode == 0, process.stdout + process.stderr
    assert int(re.search(r"(\d+) passed", process.stdout)[1]) >= 176


@pytest.mark.parametrize("name", ["roc_curve", "precision_recall_curve", "det_curve"])
@pytest.mark.parametrize("pos_label", [None, "a", "c"])
def test_one_vs_rest_curves_match_sklearn(name, pos_label):
    assert_matches_sklearn(name, list("abcabc"), [1, 5, 4, 3, 2, 6], pos_label=pos_label)


@pytest.mark.parametrize("name", seuil_sklearn.__all__)
@pytest.mark.parametrize("y", [[0, 0], [1, 1], [0, 1], [True, True], [False, True]])
def test_all_zero_weights_match_sklearn(name, y):
    assert_matches_sklearn(name, np.array(y), [0.2, 0.7], sample_weight=[0, 0])


@pytest.mark.parametrize("name", ["roc_auc_score", "average_precision_score"])
def test_make_scorer_matches_sklearn(name):
    x, y = make_classification(random_state=0)
    scorers = (
        metrics.make_scorer(getattr(m, name), response_method="predict_proba")
        for m in (seuil_sklearn, metrics)
    )
    actual, expected = (cross_val_score(LogisticRegression(), x, y, scoring=s) for s in scorers)
    np.testing.assert_allclose(actual, expected)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (B, {"sample_weight": [1, -1, 1, 2]}, "not negative"),
        (B, {"average": "mean"}, "average must be one of"),
        (([0, 1, 2], np.eye(3)), {"multi_class": "ovo", "sample_weight": [1] * 3}, "neither"),
        (([0, 1, 2, 2], np.eye(3)), {"multi_class": "ovo"}, "y_true and .* same length, got 4"),
        (([0, 1, 2], np.ones((3, 3))), {"multi_class": "ovr"}, "add up to 1"),
        ((np.eye(2), [[0, 1], [0, np.nan]]), {}, r"y_score\[:, 1\] has the score NaN at row 1"),
        (([0, 1], np.eye(2)), {}, r"y_score\[:, 1\]"),
        (([0.5, 1.5], [0, 1]), {}, "continuous"),
        (([], []), {}, "empty"),
    ],
)
def test_invalid_input_raises(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        seuil_sklearn.roc_auc_score(*arguments, **options)
