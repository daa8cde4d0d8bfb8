"""Rows pair by position, unless pandas or xarray indexes show that they are misaligned."""

import numpy as np
import pandas as pd
import pytest
import seuil
import seuil.sklearn
import xarray as xr
from entry_points import ENTRY_POINTS

Y, S = [0, 0, 1, 1, 1], [0.1, 0.2, 0.6, 0.7, 0.9]
CALLS = {
    **ENTRY_POINTS,
    "sweep_columns": lambda y, s: seuil.sweep_columns(y, {"a": s})["a"],
    "auc_interval": lambda y, s: seuil.auc_interval(y, s).value,
    "roc_auc_score": seuil.sklearn.roc_auc_score,
}
INDEXED_CONTAINERS = {
    "pandas": lambda values, index: pd.Series(values, index=index),
    "xarray": lambda values, index: xr.DataArray(values, coords={"case": list(index)}),
}
DAYS = pd.date_range("2024-01-01", periods=7)
MISALIGNED_INDEXES = {
    "reversed, one replaced": (range(10, 15), [15, 13, 12, 11, 10]),
    "one replaced": (range(10, 15), [10, 11, 12, 13, 15]),
    "reversed": (range(5), range(4, -1, -1)),
    "shifted days": (DAYS[:5], DAYS[2:]),
    "text": (list("abcde"), list("fdcba")),
    "repeats": ([1, 1, 2, 2, 3], [2, 2, 1, 1, 4]),
}
ACCEPTED_INDEXES = {
    "the same": ([7, 3, 9, 1, 4], [7, 3, 9, 1, 4]),
    "shuffled beside new": ([7, 3, 9, 1, 4], range(5)),
    "shuffled beside new folds": ([7, 3, 9, 1, 2], [0, 1, 2, 0, 1]),
    "disjoint": (range(10, 15), range(20, 25)),
    "of other types": (DAYS[:5], list("abcde")),
    "with the same gap": ([1.0, np.nan, 3, 4, 5], [1.0, np.nan, 3, 4, 5]),
}


@pytest.mark.parametrize("entry", CALLS)
@pytest.mark.parametrize(
    ("first", "second"), [("pandas",) * 2, ("xarray",) * 2, (*INDEXED_CONTAINERS,)]
)
def test_only_misaligned_indexes_raise(entry, first, second):
    def call_entry_point(indexes):
        return CALLS[entry](
            INDEXED_CONTAINERS[first](Y, indexes[0]), INDEXED_CONTAINERS[second](S, indexes[1])
        )

    for indexes in MISALIGNED_INDEXES.values():
        with pytest.raises(ValueError, match=r"Pair them by index with .* or by position"):
            call_entry_point(indexes)
    for indexes in ACCEPTED_INDEXES.values():
        assert call_entry_point(indexes) == call_entry_point(indexes[::-1]) == CALLS[entry](Y, S)


@pytest.mark.parametrize("entry", CALLS)
def test_multiindex_raises_only_when_reordered(entry):
    multiindex = pd.MultiIndex.from_arrays([list("aabbc"), range(5)])
    for index in (None, [4, 3, 2, 1, 0], list("aabbc"), multiindex):
        y, score = pd.Series(Y, index=index), pd.Series(S, index=multiindex)
        assert CALLS[entry](y, score) == CALLS[entry](Y, S)
    with pytest.raises(ValueError, match=r"different orders, from row 0 \(4 rows differ"):
        CALLS[entry](y, score[::-1])


def test_indexes_of_weights_clusters_and_keys_are_checked():
    y, misaligned = pd.Series(Y, index=range(10, 15)), pd.Series(Y, index=[15, 13, 12, 11, 10])
    for call in (
        lambda: seuil.sweep(y, S, misaligned),
        lambda: seuil.sweep_groups(y, S, misaligned),
        lambda: seuil.sweep_groups(Y, S, [y, misaligned]),
        lambda: seuil.sweep_groups(y, S, {"a": np.zeros(5), "b": misaligned}),
        lambda: seuil.auc_interval(y, np.array(S), cluster=misaligned),
        lambda: seuil.compare_auc(Y, y, misaligned),
    ):
        with pytest.raises(ValueError, match="share only part of their pandas index"):
            call()


def test_images_stacked_in_different_orders_raise():
    image = xr.DataArray([[0, 1], [0, 1]], dims=["row", "column"])
    transposed = image.stack(pixel=["column", "row"])
    with pytest.raises(ValueError, match="different orders"):
        seuil.roc_auc(image.stack(pixel=["row", "column"]), transposed)


def test_misaligned_xarray_matrices_raise():
    y = xr.DataArray([[0, 1], [1, 0]], dims=["case", "finding"], coords={"finding": ["a", "b"]})
    assert seuil.sklearn.roc_auc_score(y, y * 0.5) == 1
    with pytest.raises(ValueError, match="transpose"):
        seuil.sweep_columns(y, y.T)
    with pytest.raises(ValueError, match="transpose"):
        seuil.Accumulator(columns=2).update(y, y.T)
    with pytest.raises(ValueError, match="transpose"):
        seuil.roc_auc(y.expand_dims("image"), y.T.expand_dims("image"))
    with pytest.raises(ValueError, match="different orders"):
        seuil.sweep_columns(y + 1, y[:, ::-1], pos_label=2)
    with pytest.raises(ValueError, match="transpose"):
        seuil.sklearn.roc_auc_score(y, y.T)
    with pytest.raises(ValueError, match="coordinates in different orders"):
        seuil.sklearn.roc_auc_score(y, y[:, ::-1])
