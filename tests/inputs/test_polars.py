"""Each Polars dtype. Imports no other dataframe library, so it runs with any Polars version."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import polars as pl
import pytest
import seuil
from entry_points import ENTRY_POINTS

Y, S = [0, 1, 0, 1], [1, 4, 6, 9]
PARIS = ZoneInfo("Europe/Paris")
KEYS = [
    (["a", "b"], pl.Categorical),
    (["a", "b"], pl.Enum(["unused", "b", "a"])),
    ([1, 2], pl.Int128),
    ([2**100, 2**100 + 1], pl.Int128),
    ([date(2024, 1, 1), date(2024, 1, 2)], pl.Date),
    ([datetime(2024, 1, 1), datetime(2024, 1, 2)], pl.Datetime),
    ([datetime(2024, m, 1, tzinfo=PARIS) for m in (1, 7)], pl.Datetime("ns", "Europe/Paris")),
    ([time(1), time(2)], pl.Time),
    ([timedelta(1), timedelta(2)], pl.Duration),
    ([Decimal("1.5"), Decimal("2.5")], pl.Decimal(5, 1)),
    ([b"a", b"a\0"], pl.Binary),
]


@pytest.mark.parametrize(("pair", "dtype"), KEYS, ids=str)
def test_dtype_is_accepted_for_keys_and_labels(pair, dtype):
    values = pl.Series([pair[1], *pair, *pair], dtype=dtype)
    series = pl.concat([values[1:2], values[2:]], rechunk=False)
    groups = seuil.sweep_groups([0, 1, 1, 0], S, series).roc_auc()
    assert list(map(str, groups)) == list(map(str, pair))
    assert groups == {pair[0]: 1, pair[1]: 0}
    assert seuil.roc_auc(series, S, pos_label=pair[1]) == 0.75
    assert not seuil.sweep_groups([], [], series[:0])
    with pytest.raises(ValueError, match=r"by has a missing \(null\) value at row 2"):
        seuil.sweep_groups(Y, S, pl.Series([*pair, None, None], dtype=dtype))


@pytest.mark.parametrize("entry", ENTRY_POINTS)
def test_int128_is_accepted_when_exact_in_float64(entry):
    y, score = pl.Series(Y, dtype=pl.Int128), pl.Series(S, dtype=pl.Int128)
    assert ENTRY_POINTS[entry](y, score, sample_weight=score) == ENTRY_POINTS[entry](
        Y, S, sample_weight=S
    )
    with pytest.raises(ValueError, match=r"float64 would merge.* row 1"):
        ENTRY_POINTS[entry](y, pl.Series([0, 2**100 + 1, 2, 3], dtype=pl.Int128))


@pytest.mark.parametrize("entry", ENTRY_POINTS)
@pytest.mark.parametrize(
    ("make_column", "message"),
    [
        (lambda: pl.Series(S, dtype=pl.Object), "Polars Object column"),
        (lambda: pl.Series(S, dtype=pl.Object).to_frame(), "Polars Object column"),
        (lambda: pl.Series([None] * 4), "missing"),
        (lambda: pl.Series([[0.1, 0.9]] * 4), "the positive class"),
        (lambda: pl.Series([{"no": 0.1, "yes": 0.9}] * 4), "one value per row"),
    ],
)
def test_unsupported_columns_raise(entry, make_column, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ENTRY_POINTS[entry](Y, make_column())


def test_struct_column_forms_tuple_keys():
    by = pl.Series([{"day": 1, "site": "a"}] * 2 + [{"day": 1, "site": "b"}] * 2)
    assert list(seuil.sweep_groups(Y, S, by)) == [(1, "a"), (1, "b")]
