"""Every entry point rejects invalid input with an error that names the argument."""

import pickle
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import seuil
from entry_points import ALL_ENTRY_POINTS, SPECIAL_ENTRY_POINTS
from strategies import B, make_large_sample

Y, S = B
SCORES_WITH_NULL = [0.1, 0.4, None, 0.9]
SCORES_WITH_NAN = [0.1, 0.4, np.nan, 0.9]
NULL_MESSAGE = r"has a missing \(null\) value at row 2 \(1 bad row"
SPARK_VECTOR = {"type": 1, "size": None, "indices": None, "values": [0.1, 0.9]}
INVALID_VALUES = [
    (
        {"y_score": SCORES_WITH_NAN},
        r"y_score has the score NaN at row 2 \(1 bad row in all\). Scores must be finite",
    ),
    ({"y_score": np.float16([0, np.inf, 1, -np.inf])}, r"the score inf at row 1 \(2 bad rows"),
    ({"y_score": pd.Series(SCORES_WITH_NAN)}, "NaN at row 2"),
    ({"y_score": pl.Series(SCORES_WITH_NAN)}, "NaN at row 2"),
    ({"y_score": SCORES_WITH_NULL}, NULL_MESSAGE),
    ({"y_score": pd.Series(SCORES_WITH_NULL, dtype="Float64")}, NULL_MESSAGE),
    ({"y_score": pd.Series(SCORES_WITH_NULL, dtype="float32[pyarrow]")}, NULL_MESSAGE),
    ({"y_score": pd.Series(SCORES_WITH_NULL, dtype="category")}, NULL_MESSAGE),
    ({"y_score": pl.Series(SCORES_WITH_NULL)}, NULL_MESSAGE),
    (
        {
            "y_score": pa.chunked_array(
                [SCORES_WITH_NULL[:1], pa.array([None, *SCORES_WITH_NULL[1:]])[1:]]
            )
        },
        NULL_MESSAGE,
    ),
    ({"y_score": np.ma.masked_equal(S, 0.6)}, "y_score has a masked value at row 2"),
    ({"y_score": [0, 2**53, 2**53 + 1, 1]}, "9007199254740993, which float64 would merge.* row 2"),
    (
        {"y_score": [0.5, 2**53, 2**53 + 1, 1]},
        "9007199254740993, which float64 would merge.* row 2",
    ),
    ({"y_score": np.uint64([0, 1, 2**64 - 1, 1])}, "would merge.* row 2"),
    ({"y_score": [1, Decimal("0.1"), Decimal("0.10000000000000000001"), 2]}, "would merge.* row 2"),
    ({"y_score": [0, 1, 10**400, 1]}, "too large"),
    ({"y_score": np.ones((4, 2))}, r"y_score\[:, 1\]"),
    ({"y_score": np.ones((4, 3))}, r"\.ravel\(\).*sweep_columns"),
    ({"y_score": pd.DataFrame(np.ones((4, 2)))}, r"shape \(4, 2\)"),
    ({"y_score": [[0.1], [0.2, 0.3]]}, "different lengths"),
    ({"sample_weight": [1, -1, 1, 2]}, r"sample_weight has the weight -1 at row 1 \(1 bad row"),
    ({"sample_weight": SCORES_WITH_NAN}, "sample_weight has the weight NaN at row 2"),
    ({"sample_weight": [1, 1, np.inf, 1]}, "the weight inf at row 2"),
    ({"sample_weight": [1e308] * 4}, "divide the weights"),
    ({"sample_weight": [1, 1]}, "sample_weight and y_score must have the same length, got 2 and 4"),
    ({"sample_weight": [1, 1, 0, 1], "y_score": SCORES_WITH_NAN}, "NaN at row 2"),
    ({"y_true": [0, 1, 2, 1]}, "y_true has a third label, 2, at row 2"),
    ({"y_true": [0, 1, 2, 1], "pos_label": 1}, "a third label, 2, at row 2"),
    ({"y_true": [0, 1, 2, 1], "pos_label": 2}, "a third label, 0, at row 0"),
    ({"y_true": list("abcb"), "pos_label": "b"}, "a third label, 'c', at row 2"),
    ({"y_true": [0, 1, -100, 1]}, r"^(?!.*==).*row 2.*where=\(y_true != -100\)"),
    ({"y_true": [255, 0, 255, 1], "pos_label": 1}, r"^(?!.*==).*label, 255,.*y_true != 255"),
    ({"y_true": [1, 1, -100, 1]}, "^(?!.*pos_label).*-100 marks rows to ignore"),
    ({"y_true": [0.2, 0.8, 0.1, 1]}, "labels come first"),
    ({"y_true": [1, 2, 1, 2]}, r"the label 2, which is not 0 or 1, at row 1 \(2 bad.*pos_label"),
    ({"y_true": [-1, 1, -1, 1]}, "pos_label"),
    ({"y_true": [256, 1, 256, 1]}, "pos_label"),
    ({"y_true": ["healthy", "cancer"] * 2}, "'healthy', 'cancer': say which is positive"),
    ({"y_true": ["healthy", "cancer"] * 2, "pos_label": "Cancer"}, "pos_label is 'Cancer', but"),
    ({"y_true": ["1"] * 4, "pos_label": 1}, "pos_label is 1, but y_true holds '1'"),
    ({"pos_label": 2}, "pos_label is 2"),
    ({"y_true": [0, 1, np.nan, 1]}, NULL_MESSAGE),
    ({"y_true": [1, 1, np.nan, 1], "pos_label": 1}, NULL_MESSAGE),
    ({"y_true": [0, 1, None, 1]}, NULL_MESSAGE),
    ({"y_true": ["a", "a", np.nan, "a"], "pos_label": "a"}, NULL_MESSAGE),
    ({"y_true": pd.Series([False, True, None, True], dtype="boolean")}, NULL_MESSAGE),
    ({"y_true": pd.Series(["a", "b", None, "b"]), "pos_label": "b"}, NULL_MESSAGE),
    (
        {"y_true": pl.Series(["a", "b", None, "b"], dtype=pl.Categorical), "pos_label": "b"},
        NULL_MESSAGE,
    ),
    ({"y_true": [0, 1, 0, 1, 1]}, "y_true and y_score must have the same length, got 5 and 4"),
    (
        {"y_true": pd.Series(Y), "y_score": pd.Series(S)[::-1]},
        "same pandas index in different orders",
    ),
    ({"y_true": pd.Series(Y), "sample_weight": pd.Series(S)[::-1]}, "different orders"),
]
INVALID_TYPES = [
    ({"y_score": ["0.1", "0.4", "0.6", "0.9"]}, "y_score must hold real numbers"),
    ({"y_score": np.array(S, complex)}, "y_score must hold real numbers"),
    ({"y_score": 0.5}, "y_score must be a list"),
    ({"y_score": {0.1, 0.4, 0.6, 0.9}}, "y_score must be a list"),
    ({"y_score": pa.array([SPARK_VECTOR] * 4)}, r"vector_to_array\(.y_score.\)\[1\]"),
    ({"y_score": pd.Series([[0.1, 0.9]] * 4)}, "the positive class"),
    ({"pos_label": [1]}, "pos_label must be one label"),
]


def normalize_argument_name(text):
    return re.sub(r"score_a|y_scores\[\\?'a\\?'\]", "y_score", text)


@pytest.mark.parametrize("entry", ALL_ENTRY_POINTS)
@pytest.mark.parametrize(
    ("error_type", "overrides", "message"),
    [(ValueError, *case) for case in INVALID_VALUES]
    + [(TypeError, *case) for case in INVALID_TYPES],
)
def test_invalid_rows_raise(entry, error_type, overrides, message):
    with pytest.raises(error_type) as exc_info:
        ALL_ENTRY_POINTS[entry](**{"y_true": Y, "y_score": S, **overrides})
    assert re.search(message, normalize_argument_name(str(exc_info.value)))


@pytest.mark.parametrize("entry", ALL_ENTRY_POINTS)
def test_error_reports_first_invalid_row_of_large_input(entry):
    y, score = make_large_sample("smooth", 400_000)
    score[[399_999, 250_001]] = np.nan
    with pytest.raises(seuil.InputError) as exc_info:
        ALL_ENTRY_POINTS[entry](y, score)
    error = pickle.loads(pickle.dumps(exc_info.value))
    assert (normalize_argument_name(error.argument), error.row, error.count) == (
        "y_score",
        250_001,
        2,
    )


@pytest.mark.parametrize("entry", SPECIAL_ENTRY_POINTS)
@pytest.mark.parametrize("container", [np.array, pd.Series, pl.Series, pa.array])
def test_special_entry_points_accept_containers_and_mask(entry, container):
    y, score, mask = map(container, ([*Y, 7], [*S, np.nan], [True] * 4 + [False]))
    assert SPECIAL_ENTRY_POINTS[entry](y, score, where=mask) == SPECIAL_ENTRY_POINTS[entry](Y, S)


@pytest.mark.parametrize(
    "by",
    [
        ["a", "b", None, "a"],
        [1.0, 2.0, np.nan, 1.0],
        np.array(["2020", "2021", "NaT", "2020"], "M8[Y]"),
        pd.Series(["a", "b", None, "a"], dtype="category"),
        pd.Series(["a", "b", pd.NA, "a"], dtype=object),
        pl.Series([1, 2, None, 1]),
        pa.DictionaryArray.from_arrays([0, 0, 1, 0], ["a", None]),
    ],
)
def test_null_group_key_raises(by):
    with pytest.raises(ValueError, match="by " + NULL_MESSAGE):
        seuil.sweep_groups(Y, S, by)


CURVE = seuil.sweep(*B)


@pytest.mark.parametrize(
    ("call", "error_type", "message"),
    [
        (lambda: CURVE.at(np.nan), ValueError, "threshold holds NaN"),
        (lambda: seuil.confusion_at(*B, np.nan), ValueError, "threshold holds NaN"),
        (lambda: CURVE.at("0.5"), TypeError, "threshold must be a number"),
        (lambda: CURVE.at(None), TypeError, "threshold must be a number"),
        (lambda: CURVE.best(seuil.Youden), TypeError, "rule must be a rule"),
        (lambda: CURVE.best("youden"), TypeError, "rule must be a rule"),
        (lambda: CURVE.best(seuil.Youden(), []), ValueError, "candidates is empty"),
        (lambda: CURVE.cost(fn=-1, fp=1), ValueError, "fn must be finite and 0 or more"),
        (lambda: CURVE.roc_auc(max_fpr=0), ValueError, "max_fpr"),
        (lambda: CURVE.ppv_at(5), ValueError, "prevalence must be from 0 to 1"),
        (lambda: CURVE.f_beta(0), ValueError, "beta"),
        (lambda: seuil.Cost(fn=0, fp=0), ValueError, "both 0"),
        (lambda: seuil.Cost(fn=np.nan, fp=1), ValueError, "fn must be finite"),
        (lambda: seuil.Cost(fn=None, fp=1), TypeError, "fn must be a number"),
        (lambda: seuil.Cost(fn=10**400, fp=1), ValueError, "fn is too large"),
        (lambda: seuil.Cost(10, 1), TypeError, "positional"),
        (lambda: seuil.Cost(fn=1, fp=1, prevalence=1), ValueError, "strictly between"),
        (lambda: seuil.MinSensitivity(95), ValueError, "Write 95% as 0.95"),
        (lambda: seuil.Confusion(4, 1, 1, 2), TypeError, "positional"),
        (
            lambda: seuil.Confusion(tp=-1, fn=1, fp=1, tn=2),
            ValueError,
            "tp must be finite and not negative",
        ),
        (lambda: seuil.grid(0.3), ValueError, "divide 1 evenly"),
        (lambda: seuil.grid(1e-12), ValueError, "at least"),
        (lambda: seuil.sweep_groups(*B, [1, 2]), ValueError, "by and .* same length, got 2"),
    ],
)
def test_invalid_arguments_raise(call, error_type, message):
    with pytest.raises(error_type, match=message):
        call()


def test_invalid_thread_limit_raises(monkeypatch):
    monkeypatch.setenv("SEUIL_NUM_THREADS", "many")
    with pytest.raises(ValueError, match="SEUIL_NUM_THREADS"):
        seuil.sweep(*make_large_sample("smooth", 10_000))
