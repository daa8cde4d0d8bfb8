"""Thresholds by key, choices for many groups, and columns of different precisions."""

import pickle
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
import seuil
from hypothesis import given
from hypothesis import strategies as st
from strategies import B, get_result_or_error, make_large_sample, samples

GROUPS = seuil.sweep_groups(*B, by=[7, 7, 8, 8])


@pytest.mark.parametrize("thresholds", [{"7": 0.4, "8": 0.9}, {7: 0.4, "8": 0.9}, {"a": 0.4}])
def test_threshold_keys_of_wrong_type_raise(thresholds):
    for call in (GROUPS.at, lambda t: GROUPS.table("tp", threshold=t)):
        for threshold_argument in (thresholds, pd.Series(thresholds)):
            with pytest.raises(TypeError, match=r"keys of type int.*keys of type str"):
                call(threshold_argument)


def test_series_maps_thresholds_to_groups_by_key():
    assert [c.tp for c in GROUPS.at(pd.Series({8: 0.95, 7: 0.4})).values()] == [1, 0]
    assert GROUPS.at(pd.Series([0.3, 0.5]))[7].tp.tolist() == [1, 0]
    assert np.isnan(GROUPS.table("tp", threshold={9: 0.5})["tp"]).all()


@pytest.mark.parametrize(
    "keys",
    [
        *(np.array([1, 1, 2, 2], f"M8[{unit}]") for unit in ("D", "s", "us", "ns")),
        np.array([1, 1, 2, 2], "m8[s]"),
        np.float32([0.1, 0.1, 0.7, 0.7]),
        [date(2027, 1, 1)] * 2 + [date(2027, 1, 2)] * 2,
        pd.Series(pd.to_datetime([0, 0, 1, 1], unit="D", utc=True)),
        {"day": np.array([1, 1, 2, 2], "M8[D]"), "site": list("aabb")},
    ],
)
def test_keys_returned_by_table_match_group_keys(keys):
    groups = seuil.sweep_groups(*B, by=keys)
    table = groups.table("threshold", rule=seuil.Youden())
    *names, _ = table
    table_keys = table[names[0]] if len(names) == 1 else zip(*map(table.get, names), strict=True)
    by_key = dict(zip(table_keys, table["threshold"], strict=True))
    for thresholds in (by_key, pd.DataFrame(table).set_index(names)["threshold"]):
        assert groups.table("tp", threshold=thresholds)["tp"].tolist() == [1, 1]
    assert all(key in groups for key in by_key)


@pytest.mark.parametrize("candidates", [None, [0.1, 0.3, 0.31, 0.5, 0.8]])
@pytest.mark.parametrize(
    "rule",
    [
        seuil.Youden(),
        seuil.MinSensitivity(0.7, confidence=0.8),
        seuil.MinSpecificity(0.7, confidence=0.8),
        seuil.Cost(fn=3, fp=1).within(seuil.MinSensitivity(0.6, confidence=0.7)),
    ],
)
def test_kernel_group_choices_match_each_sweep(rule, candidates):
    y, score = make_large_sample("smooth", 3000, np.float32)
    groups = seuil.sweep_groups(y, score.round(2), np.random.default_rng(0).zipf(1.3, 3000) % 300)
    choices = {
        key: get_result_or_error(curve.best, rule, candidates) for key, curve in groups.items()
    }
    expected = {key: choice for key, choice in choices.items() if not isinstance(choice, str)}
    assert 10 < len(expected) < len(groups)
    assert groups.best(rule, candidates, errors="omit") == expected
    assert seuil.Sweeps(dict(groups)).best(rule, candidates, errors="omit") == expected


@pytest.mark.parametrize("labels", [(2, 1), ("no", "yes"), (-1.0, 1.0)])
def test_label_matrix_accepts_pos_label(labels):
    y, score = (column.reshape(-1, 10) for column in make_large_sample("smooth", 500))
    where = score < 0.9
    actual = seuil.sweep_columns(np.array(labels)[y * 1], score, pos_label=labels[1], where=where)
    assert dict(actual) == dict(seuil.sweep_columns(y, score, where=where))


@pytest.mark.parametrize("container", [dict, pd.DataFrame, pl.DataFrame])
def test_accumulator_preserves_dtype_of_each_column(container):
    frame = container({"a": np.float32([0.1, 0.7]), "b": np.float64([0.1, 0.7])})
    first, second = seuil.Accumulator(columns=2), seuil.Accumulator(columns=2)
    first.update([0, 1], frame)
    result = second.merge(pickle.loads(pickle.dumps(first))).result()
    assert list(result.values()) == list(seuil.sweep_columns([0, 1], frame).values())
    assert [counts.tp for counts in result.at(0.7).values()] == [1, 1]
    with pytest.raises(seuil.InputError, match="would merge"):
        first.update([0, 1], container({"a": [2**60, 2**60 + 1], "b": [0.1, 0.7]}))


@given(samples(dtypes=(np.float16, np.float32, np.float64)), st.data())
def test_summarize_groups_equals_the_table_of_the_sweeps(sample, data):
    y, score, weight = sample
    keys, where = (
        np.array(data.draw(st.lists(s, min_size=len(y), max_size=len(y))), t)
        for s, t in ((st.sampled_from("cab"), "U1"), (st.booleans(), bool))
    )
    by = data.draw(st.sampled_from([keys, {"key": keys, "half": np.arange(len(y)) % 2}]))
    where = data.draw(st.sampled_from([None, where]))
    metrics = [
        "positives",
        "prevalence",
        "threshold",
        "tp",
        "fp",
        "fn",
        "tn",
        "ppv",
        "cost",
        *data.draw(st.sampled_from([[], ["roc_auc"]])),
    ]
    options = {
        "threshold": data.draw(st.sampled_from([0, 1e-50, 0.3, np.inf, -np.inf, *score.tolist()])),
        "rule": seuil.Cost(fn=3, fp=1),
        "confidence_level": 0.9 if weight is None else None,
    }
    actual = seuil.summarize_groups(y, score, by, weight, metrics=metrics, where=where, **options)
    expected = seuil.sweep_groups(y, score, by, weight, where=where).table(*metrics, **options)
    assert list(actual) == list(expected)
    np.testing.assert_equal(actual, expected)
