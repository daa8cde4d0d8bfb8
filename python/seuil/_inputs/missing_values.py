"""Finding missing values in any container, and filtering its rows."""

from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np

from seuil._inputs.alignment import check_length, is_pandas, unwrap_narwhals
from seuil._inputs.containers import count_dimensions, is_missing, read_array
from seuil._typing import Array, BoolArray


def find_missing_values(column: Any, name: str) -> BoolArray:
    """Whether each row is null, masked, None or NaN."""
    if is_pandas(column):
        is_null = np.asarray(column.isna())
    elif hasattr(column, "is_null"):
        is_null = np.asarray(column.is_null())
    elif isinstance(column, np.ma.MaskedArray):
        is_null = np.ma.getmaskarray(column)
    else:
        return find_missing_items(read_array(column, name))
    is_null = np.array(is_null.any(axis=tuple(range(1, is_null.ndim))))
    # Arrow, Polars and masked arrays can hold NaN besides their nulls.
    type_name = str(column.type if hasattr(column, "type") else column.dtype).lower()
    if "float" in type_name or "double" in type_name:
        is_null[~is_null] = find_missing_items(
            np.asarray(filter_rows(column, ~is_null, name), float)
        )
    return is_null


def find_missing_items(values: Array) -> BoolArray:
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.dtype.kind in "OT":
        items = values.tolist()
        if set(map(type, items)) <= {str, int}:
            return np.zeros(len(items), bool)
        return np.array([is_missing(item) for item in items], bool)
    return np.asarray(values != values)


def filter_rows(value: Any, mask: BoolArray, name: str) -> Any:
    """The rows of any container for which the mask is true, in a container like it."""
    if (value := unwrap_narwhals(value)) is None:
        return None
    if isinstance(value, Mapping):
        return {key: filter_rows(item, mask, f"{name}[{key!r}]") for key, item in value.items()}
    if isinstance(value, list | tuple) and len(value) != len(mask) and count_dimensions(value) > 1:
        return [filter_rows(item, mask, f"{name}[{key}]") for key, item in enumerate(value)]
    if not hasattr(value, "__len__") or getattr(value, "ndim", 1) == 0:
        return value
    check_length(name, len(value), "where", len(mask))
    if isinstance(value, list | tuple):
        return list(compress(value, mask))
    if isinstance(value, np.ndarray):
        return value[mask]
    if is_pandas(value):
        return value.iloc[mask]
    if hasattr(value, "filter"):
        return _make_filterable(value).filter(mask)
    return read_array(value, name)[mask]


def _make_filterable(value: Any) -> Any:
    """A pyarrow column in a layout that pyarrow can filter; any other value as it is."""
    if str(getattr(value, "type", "")).startswith("run_end_encoded"):
        import pyarrow.compute

        value = pyarrow.compute.run_end_decode(value)
    layout = str(getattr(value, "type", ""))
    is_view = layout in ("string_view", "binary_view")
    return value.cast(f"large_{layout.removesuffix('_view')}") if is_view else value
