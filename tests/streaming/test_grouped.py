"""Grouped sweeps from batches, shards and files equal `sweep_groups` of the pooled rows."""

import pickle
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import seuil
from hypothesis import given
from hypothesis import strategies as st
from seuil import _core
from seuil._streaming import accumulator as accumulator_module
from seuil._streaming import batch_buffer

PARIS = ZoneInfo("Europe/Paris")
#: Clocks in Paris went back at this instant, so the hours around it have one local time.
CLOCK_CHANGE = datetime(2024, 10, 27, 1, tzinfo=UTC)
TEXTS = np.array(["", "a", "bb", "é", "=1", "a b", "Z"])
#: Each converts codes to a column of keys.
KEY_TYPES = {
    "integer": lambda codes: codes * 10**12 - 5,
    "float": lambda codes: codes / 3,
    "boolean": lambda codes: codes % 2 == 0,
    "text": lambda codes: TEXTS[codes],
    "objects": lambda codes: TEXTS[codes].tolist(),
    "arrow text": lambda codes: pa.array(TEXTS[codes].tolist(), pa.string()),
    "categorical": lambda codes: pd.Categorical(TEXTS[codes]),
    "date": lambda codes: np.datetime64("2024-02-27") + codes.astype("m8[D]"),
    "date objects": lambda codes: [date(2024, 1, 1 + code) for code in codes.tolist()],
    "nanoseconds": lambda codes: codes.astype("M8[ns]"),
    "zoned": lambda codes: pl.Series(
        [CLOCK_CHANGE + timedelta(hours=code - 3) for code in codes.tolist()],
        dtype=pl.Datetime("us", "UTC"),
    ).dt.convert_time_zone("Europe/Paris"),
    "compound": lambda codes: {
        "day": np.datetime64("2024-02-27") + (codes // 2).astype("m8[D]"),
        "site": TEXTS[codes % 3].tolist(),
    },
}


@st.composite
def grouped_rows(draw, min_size=0):
    """Labels, scores, key codes, and weights whose sums are exact."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    size, dtype = draw(st.integers(min_size, 60)), draw(st.sampled_from(["f2", "f4", "f8"]))
    scores = rng.normal(size=size).round(draw(st.sampled_from([0, 1, 9]))).astype(dtype)
    weights = rng.integers(4, size=size) / 4 if draw(st.booleans()) else None
    return rng.random(size) < 0.4, scores, rng.integers(draw(st.integers(1, 7)), size=size), weights


def assert_same_groups(actual, expected):
    assert list(actual) == list(expected)
    assert [*map(type, actual)] == [*map(type, expected)]
    assert actual == expected
    for key in expected:
        assert actual[key].thresholds.dtype == expected[key].thresholds.dtype
    if len(expected):
        tables = [g.table("roc_auc", "tp", threshold=0.1) for g in (actual, expected)]
        assert list(tables[0]) == list(tables[1])
        for name in ("roc_auc", "tp"):
            np.testing.assert_array_equal(tables[0][name], tables[1][name])


@pytest.mark.parametrize("key_type", KEY_TYPES)
@given(grouped_rows(), st.data())
def test_any_split_merged_saved_and_loaded_equals_the_pooled_rows(
    tmp_path, monkeypatch, key_type, rows, data
):
    monkeypatch.setattr(accumulator_module, "BUFFER_ROWS", data.draw(st.sampled_from([8, 1000])))
    (y, scores, codes, weights), make_keys = rows, KEY_TYPES[key_type]
    mask = None if data.draw(st.booleans()) else np.arange(len(y)) % 3 > 0
    order = np.array(data.draw(st.permutations(range(len(y)))), int)
    bounds = sorted(data.draw(st.lists(st.integers(0, len(y)), max_size=8)))
    accumulators, shards = [seuil.Accumulator() for _ in range(3)], []
    for start, end in pairwise([0, *bounds, len(y)]):
        batch = order[start:end]
        w, where = (None if column is None else column[batch] for column in (weights, mask))
        keys, index = make_keys(codes[batch]), data.draw(st.integers(0, 2))
        accumulators[index].update(y[batch], scores[batch], w, by=keys, where=where)
        if data.draw(st.booleans()):
            accumulators[index] = pickle.loads(pickle.dumps(accumulators[index]))
        seuil.sweep_groups(y[batch], scores[batch], keys, w, where=where).save(tmp_path / "shard")
        shards.append(seuil.load(tmp_path / "shard"))
    expected = seuil.sweep_groups(y, scores, make_keys(codes), weights, where=mask)
    assert_same_groups(accumulators[0].merge(*accumulators[1:]).result(), expected)
    seuil.merge(shards).save(tmp_path / "all")
    assert_same_groups(seuil.load(tmp_path / "all"), expected)
    assert_same_groups(pickle.loads(pickle.dumps(expected)), expected)


@pytest.mark.parametrize("group_count", [3, 1000, 40_000])
def test_many_batches_with_late_keys_equal_the_pooled_rows(monkeypatch, group_count):
    monkeypatch.setattr(accumulator_module, "BUFFER_ROWS", 30_000)
    monkeypatch.setattr(batch_buffer, "_MAX_KEY_PARTS", 100)
    rng, accumulator = np.random.default_rng(0), seuil.Accumulator()
    y, scores = rng.random(3_000_000) < 0.3, rng.random(3_000_000)
    keys = -(rng.random(len(y)) * np.linspace(0, group_count, len(y))).astype(int)
    for start, end in pairwise([*range(0, 20_000, 50), *range(20_000, len(y) + 1, 10_000)]):
        accumulator.update(y[start:end], scores[start:end], by=keys[start:end])
    actual, expected = (
        g.table("roc_auc", "tp", "fp", threshold=0.5)
        for g in (accumulator.result(), seuil.sweep_groups(y, scores, keys))
    )
    np.testing.assert_equal(actual, expected)


def test_an_accumulator_copies_its_keys():
    accumulator, keys = seuil.Accumulator(), np.array([1, 2])
    accumulator.update([0, 1], [0.1, 0.2], by=keys)
    keys[:] = 9
    assert list(accumulator.result()) == [1, 2]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (np.int8([1, 2]), np.uint64([2, 2**63 + 1]), [1, 2, 2**63 + 1]),
        (np.array(["a", "b"]), pl.Series(["b", "long"]), ["a", "b", "long"]),
        (
            [date(2024, 1, 1), date(2024, 1, 2)],
            np.array(["2024-01-02", "2024-01-03"], "M8[D]"),
            [date(2024, 1, n) for n in (1, 2, 3)],
        ),
        (
            np.array(["2024-01-01", "9999-12-31"], "M8[D]"),
            np.array(["2024-01-01", "2024-01-02"], "M8[ns]"),
            [date(2024, 1, 1), date(2024, 1, 2), date(9999, 12, 31)],
        ),
    ],
)
def test_keys_of_one_type_match_across_containers(first, second, expected):
    accumulator = seuil.Accumulator()
    for keys in (first, second):
        accumulator.update([0, 1], [0.1, 0.2], by=keys)
    merged = seuil.merge(seuil.sweep_groups([0, 1], [0.1, 0.2], keys) for keys in (first, second))
    assert list(accumulator.result()) == list(merged) == expected


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ([1, 2], ["1", "2"], "integer in some rows and text in others"),
        ([1, 2], [1.0, 2.0], "integer in some rows and float64"),
        ([1, 2], {"a": [1, 2], "b": [1, 2]}, r"'a' \(integer\)"),
        ({"a": [1, 2], "b": [1, 2]}, {"b": [1, 2], "a": [1, 2]}, "same order"),
        ([datetime(2024, 1, 1)] * 2, [datetime(2024, 1, 1, tzinfo=UTC)] * 2, "with a zone"),
    ],
)
def test_keys_of_different_types_raise(first, second, message):
    shards = [seuil.sweep_groups([0, 1], [0.1, 0.2], keys) for keys in (first, second)]
    with pytest.raises(TypeError, match=message):
        seuil.merge(shards)
    accumulator, other = seuil.Accumulator(), seuil.Accumulator()
    accumulator.update([0, 1], [0.1, 0.2], by=first)
    other.update([0, 1], [0.1, 0.2], by=second)
    for add in (
        lambda: accumulator.update([0, 1], [0.1, 0.2], by=second),
        lambda: accumulator.merge(other),
    ):
        with pytest.raises(TypeError, match=message):
            add()
    assert accumulator.result() == shards[0]


@pytest.mark.parametrize("buffer_rows", [2, 1000])
@pytest.mark.parametrize(
    ("y", "scores", "by", "message"),
    [
        ([0, 1], [0.1, np.nan], ["new", "a"], "NaN"),
        ([0, 2], [0.1, 0.2], ["new", "a"], "label"),
        ([0, 1], [0.1, 0.2], ["new", None], "missing"),
        ([0, 1], [0.1, 0.2], ["new"], "same length"),
        ([0, 1], [0.1, 0.2], None, "Pass `by` with every batch"),
    ],
)
def test_a_rejected_batch_changes_nothing(monkeypatch, buffer_rows, y, scores, by, message):
    monkeypatch.setattr(accumulator_module, "BUFFER_ROWS", buffer_rows)
    accumulator = seuil.Accumulator()
    accumulator.update([0, 1], [0.3, 0.4], by=["a", "a"])
    with pytest.raises(ValueError, match=message):
        accumulator.update(y, scores, by=by)
    accumulator.update([1], [0.5], by=["b"])
    assert accumulator.result() == seuil.sweep_groups([0, 1, 1], [0.3, 0.4, 0.5], ["a", "a", "b"])


def test_a_rejected_first_batch_leaves_the_accumulator_ungrouped():
    accumulator = seuil.Accumulator()
    with pytest.raises(ValueError, match="NaN"):
        accumulator.update([0], [np.nan], by=[1])
    accumulator.update([0, 1], [0.1, 0.2])
    assert accumulator.result() == seuil.sweep([0, 1], [0.1, 0.2])
    with pytest.raises(ValueError, match="every batch"):
        accumulator.update([0], [0.1], by=[1])


@pytest.mark.parametrize("options", [{"thresholds": [0.5]}, {"columns": 1}])
def test_by_needs_an_exact_single_column_accumulator(options):
    with pytest.raises(ValueError, match="without thresholds and columns"):
        seuil.Accumulator(**options).update([0], [0.1], by=[1])


def test_columns_merge_by_key_and_keep_their_precision():
    y, scores = [0, 1, 1], {"a": np.float32([0.1, 0.7, 0.2]), "b": np.array([0.1, 0.7, 0.2])}
    merged = seuil.merge([seuil.sweep_columns(y, scores)] * 2)
    assert_same_groups(
        merged, seuil.sweep_columns(y * 2, {n: np.tile(c, 2) for n, c in scores.items()})
    )


def test_shards_with_different_labels_or_key_names_raise():
    shards = [seuil.sweep_groups(["a", "b"], [0.1, 0.2], [1, 1], pos_label=p) for p in "ab"]
    with pytest.raises(ValueError, match="positive label"):
        seuil.merge(shards)
    table = {"y": [0], "p": [0.1], "day": [1], "site": [1]}
    with pytest.raises(TypeError, match="different columns"):
        seuil.merge(seuil.sweep_batches(table, "y", "p", by=by) for by in ("day", "site"))


@given(grouped_rows(min_size=1))
def test_merge_by_equals_grouping_by_fewer_keys(rows):
    y, scores, codes, weights = rows
    keys = {"a": codes % 2, "b": TEXTS[codes % 3], "c": codes // 3}
    groups = seuil.sweep_groups(y, scores, keys, weights)
    assert groups.merge_by("b") == seuil.sweep_groups(y, scores, keys["b"], weights)
    assert next(iter(groups.merge_by("b").table())) == "b"
    assert_same_groups(
        groups.merge_by("c", "a"),
        seuil.sweep_groups(y, scores, {n: keys[n] for n in "ca"}, weights),
    )


START = datetime(2024, 3, 28)
#: For each kind of key: the key of a day, and the size of a window of that many days.
WINDOW_KEYS = {
    "integer": (lambda days: days + np.iinfo(np.int64).min, int),
    "unsigned": (lambda days: days.astype(np.uint64) + np.uint64(2**64 - 50), int),
    "date": (lambda days: np.datetime64(START, "D") + days.astype("m8[D]"), int),
    "date and timedelta": (
        lambda days: [START.date() + timedelta(d) for d in days.tolist()],
        timedelta,
    ),
    "midnights": (
        lambda days: pd.to_datetime(days, unit="D").to_series().reset_index(drop=True),
        int,
    ),
    "months": (lambda days: days.astype("M8[M]"), int),
    "minutes": (lambda days: days.astype("M8[m]").astype("M8[ns]"), lambda n: timedelta(minutes=n)),
    "local days": (
        lambda days: [(START + timedelta(d)).replace(tzinfo=PARIS) for d in days.tolist()],
        timedelta,
    ),
}


@pytest.mark.parametrize("kind", WINDOW_KEYS)
@given(grouped_rows(min_size=1), st.integers(1, 9), st.booleans())
def test_each_window_equals_the_sweep_of_its_rows(kind, rows, size, has_sites):
    (y, scores, codes, _), (make_keys, make_size) = rows, WINDOW_KEYS[kind]
    days, sites = codes * 3 // 2, np.arange(len(y)) % 2 * has_sites
    by = {"site": sites, "day": make_keys(days)} if has_sites else make_keys(days)
    groups = seuil.sweep_groups(y, scores, by)
    windows = groups.merge_windows("day", size=make_size(size))
    assert list(windows) == list(groups)
    for (site, day), curve in zip(
        sorted(set(zip(sites, days, strict=True))), windows.values(), strict=True
    ):
        is_inside = (sites == site) & (day - size < days) & (days <= day)
        assert curve == seuil.sweep(y[is_inside], scores[is_inside])


@pytest.mark.parametrize(
    ("by", "size", "error", "message"),
    [
        (["2024-01-01"], 7, TypeError, "are text"),
        ([1], timedelta(1), TypeError, "integer size"),
        ([1], 0, ValueError, "size must be from 1"),
        ([1], 1.5, TypeError, "must be an integer"),
        ([date(2024, 1, 1)], timedelta(0), ValueError, "above 0"),
        ([date(2024, 1, 2)], np.timedelta64(1, "M"), TypeError, "length varies"),
        ([datetime(2024, 1, 1, 8)], 7, TypeError, "Pass a timedelta"),
        ({"a": [1], "b": [1]}, 7, ValueError, r"no key column 'day'.*\['a', 'b'\]"),
    ],
)
def test_invalid_windows_raise(by, size, error, message):
    with pytest.raises(error, match=message):
        seuil.sweep_groups([0], [0.1], by).merge_windows("day", size)


@given(grouped_rows(min_size=1), st.sampled_from([0.8, 0.95]))
def test_table_intervals_equal_those_of_each_group(rows, level):
    y, scores, codes, _ = rows
    scores = scores + y * (codes % 3) * scores.dtype.type(2)
    groups, rule = seuil.sweep_groups(y, scores, codes), seuil.Cost(fn=10, fp=1)
    table = groups.table(
        "cost", "recall", "roc_auc", "prevalence", threshold=0.3, rule=rule, confidence_level=level
    )
    assert list(table)[:5] == ["group", "cost", "recall", "recall_low", "recall_high"]
    for index, (key, counts) in enumerate(groups.at(0.3).items()):
        assert table["cost"][index] == counts.cost(fn=10, fp=1)
        estimates = {
            name: counts.interval(name, confidence_level=level) for name in ("recall", "prevalence")
        }
        estimates["roc_auc"] = seuil.auc_interval(
            y, scores, where=codes == key, confidence_level=level
        )
        for name, estimate in estimates.items():
            actual = [table[name + suffix][index] for suffix in ("", "_low", "_high")]
            np.testing.assert_allclose(
                actual, [estimate.value, estimate.low, estimate.high], atol=1e-9
            )


def test_auc_interval_of_large_groups_equals_auc_interval():
    rng = np.random.default_rng(0)
    y, keys = rng.random(5000) < 0.2, rng.integers(3, size=5000)
    scores = (rng.normal(size=5000) + y * (1 + keys)).round(1)
    table = seuil.sweep_groups(y, scores, keys).table("roc_auc", confidence_level=0.95)
    for key in range(3):
        expected = seuil.auc_interval(y, scores, where=keys == key)
        assert (table["roc_auc_low"][key], table["roc_auc_high"][key]) == pytest.approx(
            (expected.low, expected.high)
        )


def test_table_rejects_intervals_that_would_not_hold():
    arguments = [0, 1], [0.1, 0.2], [1, 1]
    with pytest.raises(ValueError, match="weighted"):
        seuil.sweep_groups(*arguments, [1, 2]).table("roc_auc", confidence_level=0.95)
    with pytest.raises(ValueError, match="chosen on the same rows"):
        seuil.sweep_groups(*arguments).table("ppv", rule=seuil.Youden(), confidence_level=0.95)


def test_merge_parts_rejects_an_index_out_of_range():
    tables = seuil.sweep_groups([0], [0.1], [1])._record.blocks[0].tables
    for sources, end in (([1], 1), ([0], 2), ([-1], 1)):
        with pytest.raises(IndexError):
            _core.Tables.merge_parts([tables], np.array(sources), np.array([0]), np.array([end]))
