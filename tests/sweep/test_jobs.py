"""Evaluation job features: excluded rows, images, aggregates, many groups and many labels."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import seuil
from entry_points import ENTRY_POINTS
from hypothesis import given
from hypothesis import strategies as st
from seuil import reference
from strategies import (
    EXACT_WEIGHTS,
    SHAPES,
    B,
    assert_same_sweep,
    get_result_or_error,
    make_large_sample,
    rules,
    samples,
)

parametrize_entry_points = pytest.mark.parametrize("entry", ENTRY_POINTS.values(), ids=ENTRY_POINTS)


def masks(sample):
    size = len(sample.y)
    return st.lists(st.booleans(), min_size=size, max_size=size).map(lambda m: np.array(m, bool))


def assert_equal_or_both_nan(actual, expected):
    assert actual == expected or repr(actual) == repr(expected) == "nan"


def list_cuts(curve):
    return list(zip(curve.thresholds.tolist(), curve.tp.tolist(), curve.fp.tolist(), strict=True))


@given(samples(weights=EXACT_WEIGHTS), st.data())
def test_where_equals_removing_rows(cpu_backend, sample, data):
    mask = data.draw(masks(sample))
    corrupted = [None if c is None else np.where(mask, c, -np.inf).astype(float) for c in sample]
    selected = [c and reference.kept(c, mask) for c in sample.to_lists()]
    expected = [(cut.threshold, cut.tp, cut.fp) for cut in reference.sweep(*selected)]
    assert list_cuts(seuil.sweep(*corrupted, where=mask)) == expected


@parametrize_entry_points
@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize("ignored", [255, None, "void"])
def test_excluded_rows_are_not_validated(entry, container, ignored):
    negative_label, positive_label = ("well", "ill") if ignored == "void" else (3, 7)
    y = [ignored, negative_label, positive_label, ignored, negative_label, positive_label]
    score = [None if ignored is None else np.nan, 0.1, 0.4, 0.5, 0.6, 0.9]
    where = container([label != ignored for label in y])
    actual = entry(container(y), container(score), pos_label=positive_label, where=where)
    assert_equal_or_both_nan(actual, entry(*B))


@parametrize_entry_points
@pytest.mark.parametrize(
    ("y", "score", "message"),
    [
        ([9, 0, 1, 0, 2], [0.1] * 5, r"third label, 2, at row 4 \(1 bad"),
        ([None, 0, 1, None, 1], [0.1] * 5, r"missing \(null\) value at row 3 \(1 bad"),
        ([9, 0, 1, 0, 1], [np.nan, 0.1, np.nan, 0.1, 0.1], r"NaN at row 2 \(1 bad"),
        ([None, 0, 1, 0, 1], [None, 0.1, 0.1, 0.1, np.inf], r"inf at row 4 \(1 bad"),
    ],
)
def test_error_row_index_counts_excluded_rows(entry, y, score, message):
    with pytest.raises(seuil.InputError, match=message):
        entry(y, score, where=np.arange(5) > 0)


@parametrize_entry_points
def test_invalid_mask_raises(entry):
    with pytest.raises(TypeError, match="where must hold booleans"):
        entry(*B, where=[0, 1, 1, 1])
    with pytest.raises(ValueError, match="must have the same length"):
        entry(*B, where=[True])
    with pytest.raises(ValueError, match="different orders"):
        entry(pd.Series(B[0]), B[1], where=pd.Series([True, True, True, False])[::-1])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("prevalence", [0.002, 0.3])
def test_where_equals_removing_rows_on_large_input(shape, prevalence):
    _, score = make_large_sample(shape, 300_000, np.float32)
    y, mask = np.random.default_rng(1).random((2, len(score))) < [[prevalence], [0.7]]
    labels, expected = np.where(mask, y, -100), seuil.sweep(y[mask], score[mask])
    assert seuil.sweep(labels, score, where=mask) == expected
    assert seuil.roc_auc(labels, score, where=mask) == expected.roc_auc()
    assert seuil.average_precision(labels, score, where=mask) == expected.average_precision()
    rule = seuil.FBeta(1)
    assert seuil.best_threshold(labels, score, rule, where=mask) == expected.best(rule)


@pytest.mark.parametrize("name", sorted(set(ENTRY_POINTS) - {"sweep_groups", "summarize_groups"}))
def test_image_pixels_are_pooled(name):
    rng, entry = np.random.default_rng(0), ENTRY_POINTS[name]
    labels = rng.choice(np.uint8([0, 128, 255]), (3, 4, 5))
    score_maps, weights = (
        np.asfortranarray(rng.random(labels.shape)),
        np.array([1, 2, 0.5])[:, None, None],
    )
    mask = labels != 128
    expected = entry(labels[mask] == 255, score_maps[mask], sample_weight=(weights * mask)[mask])
    assert_equal_or_both_nan(
        entry(labels, score_maps, sample_weight=weights, pos_label=255, where=mask), expected
    )
    with pytest.raises(ValueError, match="one score for each label"):
        entry(labels, score_maps[:, None], pos_label=255)
    with pytest.raises(ValueError, match=r"ravel\(\).*sweep_columns|sweep_columns.*ravel\(\)"):
        entry(labels[0] > 0, score_maps[0])


@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(0, 9), st.sampled_from([0, 1, 7, 0.5]))))
def test_from_counts_matches_reference(tuning_profile, rows):
    columns = [[row[index] for row in rows] for index in range(3)]
    curve = seuil.from_counts(*columns)
    assert list_cuts(curve) == [(c.threshold, c.tp, c.fp) for c in reference.from_counts(*columns)]
    assert (curve.tp.dtype == np.int64) == (0.5 not in columns[2])


def test_from_counts_rejects_invalid_counts():
    with pytest.raises(seuil.InputError, match="negatives has the count -1 at row 1"):
        seuil.from_counts([1, 2], [1, 1], [1, -1])
    with pytest.raises(ValueError, match=r"2\*\*53 rows"):
        seuil.from_counts([1, 2], [2**53, 1], [1, 1])


def compute_metric(curve, name, threshold):
    if name in ("roc_auc", "average_precision", "eer"):
        return getattr(curve, name)()
    if name in ("positives", "negatives", "prevalence"):
        return getattr(curve, name)
    if threshold is None:
        return np.nan
    return threshold if name == "threshold" else getattr(curve.at(threshold), name)


METRIC_NAMES = [
    "positives",
    "prevalence",
    "roc_auc",
    "average_precision",
    "eer",
    "threshold",
    "fn",
    "f1",
]


@given(samples(weights=EXACT_WEIGHTS), rules, st.booleans(), st.data())
def test_table_matches_each_sweep(tuning_profile, sample, rule_pair, is_rebuilt, data):
    by = data.draw(st.lists(st.integers(5, 8), min_size=len(sample.y), max_size=len(sample.y)))
    groups = seuil.sweep_groups(*sample[:2], np.array(by, int), sample.weight)
    groups = pickle.loads(pickle.dumps(seuil.Sweeps(groups) if is_rebuilt else groups))
    for key, curve in groups.items():
        assert_same_sweep(curve, seuil.sweep(*sample.select_rows(np.equal(by, key))))
    choices = {key: get_result_or_error(curve.best, rule_pair[0]) for key, curve in groups.items()}
    choices = {key: choice for key, choice in choices.items() if not isinstance(choice, str)}
    assert groups.best(rule_pair[0], errors="omit") == choices
    best_thresholds = {key: choice.threshold for key, choice in choices.items()}
    for options, thresholds in (
        ({"rule": rule_pair[0]}, best_thresholds),
        ({"threshold": choices}, best_thresholds),
        ({"threshold": 0.5}, dict.fromkeys(groups, 0.5)),
    ):
        table = groups.table(*METRIC_NAMES, **options)
        assert (list(table), table["group"].tolist()) == (["group", *METRIC_NAMES], list(groups))
        for name in METRIC_NAMES:
            expected = [
                compute_metric(curve, name, thresholds.get(key)) for key, curve in groups.items()
            ]
            np.testing.assert_array_equal(table[name], expected)


def test_composite_key_table_converts_to_dataframes():
    frame = pl.DataFrame({"day": [2, 2, 1, 1], "segment": ["b", "b", "a", "a"]})
    groups = seuil.sweep_groups(*B, by=frame)
    assert list(groups) == [(1, "a"), (2, "b")]
    table = groups.table("fp", "cost", rule=seuil.Cost(fn=1, fp=1).within(seuil.MaxAlarms(0)))
    assert pl.DataFrame(table).rows() == [(1, "a", 0, 1.0), (2, "b", 0, 1.0)]
    assert (
        list(pd.DataFrame(table)) == pa.table(table).column_names == [*frame.columns, "fp", "cost"]
    )


def test_null_key_is_accepted_in_excluded_row():
    groups = seuil.sweep_groups(*B, ["a", "a", None, "z"], where=[True, True, False, False])
    assert groups.roc_auc() == {"a": 1}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda groups: groups.table("auc"), "not a metric"),
        (lambda groups: groups.table("ppv"), "threshold= or rule="),
        (lambda groups: groups.table("cost", threshold=0.5), "rule=seuil.Cost"),
        (lambda groups: groups.table("tp", threshold=0.5, rule=seuil.Youden()), "not both"),
        (lambda groups: groups.table("tp", threshold=np.nan), "holds NaN"),
        (lambda groups: groups.at({1: 0.5}), "no threshold for 2"),
    ],
)
def test_invalid_group_queries_raise(call, message):
    with pytest.raises(ValueError, match=message):
        call(seuil.sweep_groups(*B, [1, 1, 2, 2]))


def make_matrices(row_count, column_count, dtype=np.float32):
    rng = np.random.default_rng(0)
    labels = rng.choice([-1, 0, 0, 1], (row_count, column_count))
    return (
        labels,
        (labels + rng.standard_normal(labels.shape)).round(2).astype(dtype),
        rng.random(row_count),
    )


@pytest.mark.parametrize("shape", [(0, 2), (30, 1), (700, 70), (70_000, 3)])
@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, pd.DataFrame])
@pytest.mark.parametrize("weighted", [False, True])
def test_masked_columns_match_sweep_of_each_column(shape, convert, weighted):
    labels, scores, weights = make_matrices(*shape)
    weights = weights if weighted else None
    actual = seuil.sweep_columns(
        convert(labels), convert(scores), weights, where=convert(labels >= 0)
    )
    assert list(actual) == list(range(shape[1]))
    cuts = {key: key / 50 for key in actual}
    for key, counts in actual.at(cuts).items():
        expected = seuil.sweep(labels[:, key], scores[:, key], weights, where=labels[:, key] >= 0)
        assert_same_sweep(actual[key], expected)
        assert counts == actual[key].at(cuts[key])


@pytest.mark.parametrize("buffer_rows", [4, 1 << 20])
@pytest.mark.parametrize("weighted", [False, True])
def test_column_accumulator_matches_sweep_columns(
    tuning_profile, monkeypatch, buffer_rows, weighted
):
    monkeypatch.setattr("seuil._streaming.accumulator.BUFFER_ROWS", buffer_rows)
    labels, scores, weights = make_matrices(300, 5)
    weights = weights if weighted else None
    first, second = (seuil.Accumulator(columns=5) for _ in range(2))
    assert [len(curve) for curve in first.result().values()] == [1] * 5
    first.update(labels > 0, scores)
    first.reset()
    for rows in np.array_split(np.arange(300), 40):
        batch_weights = weights if weights is None else weights[rows]
        (first if rows[0] < 200 else second).update(
            labels[rows], scores[rows], batch_weights, where=labels[rows] >= 0
        )
    with pytest.raises(seuil.InputError, match=r"y_true\[:, 0\] has a third label, -1, at row"):
        first.update(labels, scores)
    with pytest.raises(ValueError, match="matrix of 5 columns"):
        first.update(labels[:, :2] > 0, scores[:, :2])
    actual = first.merge(pickle.loads(pickle.dumps(second))).result()
    for key, expected in seuil.sweep_columns(labels, scores, weights, where=labels >= 0).items():
        assert_same_sweep(actual[key], expected)
