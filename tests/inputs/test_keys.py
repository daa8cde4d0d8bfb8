"""Group keys: composite keys, time-zone-aware datetimes and Arrow dictionaries."""

import tracemalloc
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import seuil
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from seuil._inputs.factorization import read_factorization
from strategies import B

PARIS = ZoneInfo("Europe/Paris")
TIMEZONE_CONTAINERS = {
    "pandas": lambda array: array.to_pandas(),
    "pandas categorical": lambda array: array.to_pandas().astype("category"),
    "pandas arrow": lambda array: pd.Series(pd.arrays.ArrowExtensionArray(array)),
    "xarray": lambda array: xr.DataArray(pd.Index(array.to_pandas())),
    "polars": pl.Series,
    "arrow": lambda array: array,
    "arrow dictionary": lambda array: array.dictionary_encode(),
}


@pytest.mark.parametrize("container_name", TIMEZONE_CONTAINERS)
@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_datetime_keys_preserve_time_zone(container_name, unit):
    days = [datetime(2024, month, 1, tzinfo=PARIS) for month in (7, 1)]
    by = TIMEZONE_CONTAINERS[container_name](
        pa.array(np.repeat(days, 2), pa.timestamp(unit, "Europe/Paris"))
    )
    groups = seuil.sweep_groups([0, 1, 1, 0], B[1], by).roc_auc()
    assert groups == {days[0]: 1, days[1]: 0}
    assert list(map(str, groups)) == ["2024-01-01 00:00:00+01:00", "2024-07-01 00:00:00+02:00"]
    assert {str(key.tzinfo) for key in groups} == {"Europe/Paris"}


@pytest.mark.parametrize("container_name", TIMEZONE_CONTAINERS)
def test_repeated_dst_hour_forms_two_groups(container_name):
    hours = [datetime(2024, 10, 27, hour, tzinfo=UTC) for hour in (0, 0, 1, 1)]
    by = TIMEZONE_CONTAINERS[container_name](pa.array(hours, pa.timestamp("us", "Europe/Paris")))
    groups = seuil.sweep_groups([0, 1, 1, 0], B[1], by).roc_auc()
    assert {str(key)[11:]: auc for key, auc in groups.items()} == {
        "02:00:00+02:00": 1,
        "02:00:00+01:00": 0,
    }


def test_utc_offset_is_preserved_and_nanosecond_keys_raise():
    (key,) = seuil.sweep_groups(*B, pa.array([0] * 4, pa.timestamp("s", "-03:30")))
    assert (key.timestamp(), key.utcoffset()) == (0, -timedelta(hours=3.5))
    with pytest.raises(ValueError, match="less than a microsecond apart"):
        seuil.sweep_groups(*B, pa.array([0, 0, 1, 1], pa.timestamp("ns", "UTC")))


@pytest.mark.parametrize("values", [["a", "b", "a", "c"], [1.5, 2.5, 1.5, 3.5]])
def test_differing_duplicate_and_empty_dictionaries_are_factorized(values):
    make_chunk = pa.DictionaryArray.from_arrays
    dictionary = pa.array(values)
    chunks = [
        make_chunk([0, 2], dictionary),
        make_chunk([3], pa.array(values)),
        make_chunk(pa.array([], pa.int64()), dictionary[:0]),
        make_chunk([0, 0, 2], dictionary[1:])[1:],
        make_chunk([1], dictionary),
    ]
    for by in (pa.chunked_array(chunks), pa.chunked_array(chunks[:2]), chunks[2]):
        factorization = read_factorization(by, "by", len(by))
        assert factorization.values[factorization.codes].tolist() == by.to_pylist()
        assert factorization.to_list() == list(dict.fromkeys(by.to_pylist()))


def test_shared_dictionary_is_read_once():
    encoded = pa.array(np.arange(20_000).astype(str)).dictionary_encode()

    def measure_peak_memory(by):
        tracemalloc.start()
        read_factorization(by, "by", len(by))
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    assert measure_peak_memory(
        pa.chunked_array([encoded[offset : offset + 500] for offset in range(0, 20_000, 500)])
    ) < (1.5 * measure_peak_memory(encoded))


def test_arrow_error_message_is_preserved():
    def generate_batches():
        raise OSError("the bucket has gone")
        yield

    reader = pa.RecordBatchReader.from_batches(pa.schema({"a": pa.int8()}), generate_batches())
    with pytest.raises(ValueError, match=r"y_score could not be read .*the bucket has gone"):
        seuil.sweep(B[0], reader)


KEY_COLUMNS = {"day": [2, 1, 2, 1, 1, 1], "site": list("ababbc")}
KEY_CONTAINERS = {
    "dict": dict,
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "arrow struct": lambda table: pa.table(table).to_struct_array(),
    "records": lambda table: pd.DataFrame(table).to_records(index=False),
    "series": lambda table: [pd.Series(values, name=name) for name, values in table.items()],
    "lists": lambda table: list(table.values()),
    "arrays": lambda table: tuple(map(np.array, table.values())),
    "rows": lambda table: list(zip(*table.values(), strict=True)),
}


@pytest.mark.parametrize("container_name", KEY_CONTAINERS)
def test_multiple_key_columns_form_tuple_keys(tuning_profile, container_name):
    by = KEY_CONTAINERS[container_name](KEY_COLUMNS)
    groups = seuil.sweep_groups([0, 1, 1, 0, 0, 1], range(6), by)
    assert list(groups) == [(1, "b"), (1, "c"), (2, "a")]
    assert groups[1, "b"] == seuil.sweep([1, 0, 0], [1, 3, 4])
    names = (
        ["group_0", "group_1"]
        if container_name in ("lists", "arrays", "rows")
        else list(KEY_COLUMNS)
    )
    assert list(read_factorization(by, "by", 6).to_columns()) == names


def test_single_key_column_forms_scalar_keys():
    days = KEY_COLUMNS["day"]
    for by in (pd.DataFrame({"day": days}), {"day": days}, [days], [[day] for day in days]):
        assert read_factorization(by, "by", 6).to_list() == [2, 1]


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ({"a": [1] * 4, "b": ["x", "y", None, "x"]}, r"by\['b'\] has a missing .* row 2"),
        ([[1] * 4, [1, np.nan, 2, np.nan]], r"by\[1\] has a missing .* row 1 \(2 bad"),
        ([[1] * 4, [1, 2]], r"by\[1\] and .* same length, got 2"),
        ({}, "by has no columns"),
    ],
)
def test_invalid_keys_raise(by, message):
    with pytest.raises(ValueError, match=message):
        seuil.sweep_groups(*B, by)


KEY_POOLS = [
    np.array([-1, 0, 1], np.int8),
    np.array([-(2**63), 0, 2**63 - 1]),
    np.array([0, 2**63, 2**64 - 1], np.uint64),
    np.array([0, 2**32 - 1, 5]),
    np.array([-0.0, 0.0, 1e300]),
    np.array(["2024-01-01", "1960-01-01", "2200-01-01"], "M8[us]"),
    np.array(["", "a", "b"]),
    np.array(["", "a", "b"], np.dtypes.StringDType()),
    np.array([True, False, True]),
]


@given(st.lists(st.sampled_from(KEY_POOLS), min_size=2, max_size=5), st.integers(0, 400))
def test_composite_keys_equal_row_tuples(tuning_profile, pools, row_count):
    rng = np.random.default_rng(row_count)
    columns = [pool[rng.integers(3, size=row_count)] for pool in pools]
    tuples = list(zip(*(column.tolist() for column in columns), strict=True))
    factorization = read_factorization(columns, "by", row_count)
    keys = factorization.to_list()
    assert keys == list(dict.fromkeys(tuples))
    assert [keys[code] for code in factorization.codes] == tuples
    assert [keys[code] for code in factorization.argsort()] == sorted(keys)


@pytest.mark.usefixtures("tuning_profile")
@pytest.mark.parametrize("width", [1, 3, 4, 7, 8, 9, 16, 17, 32, 33])
def test_fixed_width_keys_differ_in_any_byte(width):
    keys = np.array(
        [b"a" * index + b"b" + b"a" * (width - index - 1) for index in range(width)] * 2
    )
    groups = seuil.sweep_groups([1] * len(keys), [0.5] * len(keys), keys)
    assert {key: curve.positives for key, curve in groups.items()} == dict.fromkeys(
        keys.tolist(), 2
    )


@pytest.mark.usefixtures("tuning_profile")
def test_equal_objects_at_different_addresses_are_one_key():
    objects = np.array(["north", "south", "".join(["nor", "th"]), "east"], object)
    keys = objects[np.arange(2000) % 4]
    groups = seuil.sweep_groups([1] * 2000, [0.5] * 2000, keys).table("positives")
    assert dict(zip(*groups.values(), strict=True)) == {"east": 500, "north": 1000, "south": 500}


@pytest.mark.usefixtures("tuning_profile")
@pytest.mark.parametrize(("dtype", "minimum"), [("i1", -128), ("i4", 7), ("i8", 2**63 - 41)])
def test_counts_by_dense_integer_keys_equal_those_of_the_sweeps(dtype, minimum):
    rng = np.random.default_rng(0)
    label, score, offsets = (
        rng.random(1500) < 0.3,
        rng.random(1500),
        2 * rng.integers(21, size=1500),
    )
    keys, where = (minimum + offsets).astype(dtype), offsets != 4
    actual = seuil.summarize_groups(
        label, score, keys, metrics=["tp", "tn"], threshold=0.4, where=where
    )
    expected = seuil.sweep_groups(label, score, keys, where=where).table("tp", "tn", threshold=0.4)
    for name, column in expected.items():
        np.testing.assert_array_equal(actual[name], column, strict=True)
