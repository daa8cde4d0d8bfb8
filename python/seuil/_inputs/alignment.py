"""Checking that arguments correspond row by row: their lengths, and their pandas or xarray
indexes."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import combinations
from typing import Any

import numpy as np


def has_type_attribute(value: Any, name: str) -> bool:
    """Whether the type of `value` has an attribute. A missing one is slow to look up on pandas
    and Polars objects, and on Polars types, so the answer is cached."""
    return _has_attribute(value.__class__, name)


_has_attribute = lru_cache(maxsize=256)(hasattr)


def is_pandas(value: object) -> bool:
    return has_type_attribute(value, "iloc") and hasattr(value, "index")


def unwrap_narwhals(value: Any) -> Any:
    """The frame or series inside a Narwhals one; any other value as it is."""
    return value.to_native() if type(value).__module__.startswith("narwhals") else value


def is_xarray(value: object) -> bool:
    return has_type_attribute(value, "indexes") and isinstance(getattr(value, "dims", None), tuple)


def check_aligned(arguments: Mapping[str, Any]) -> None:
    """Rejects arguments that would pair up differently by index than by position."""
    for (first_name, first), (name, value) in combinations(_iter_indexed(arguments), 2):
        if is_xarray(first) and is_xarray(value):
            _check_dimensions(first_name, first.dims, name, value.dims)
        for first_index, index in zip(
            _get_axis_indexes(first), _get_axis_indexes(value), strict=False
        ):
            if first_index is not None and index is not None:
                _check_index_pair(first_name, first_index, name, index, is_pandas(value))


def _iter_indexed(arguments: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The arguments that have an index, and such columns in a list or a dict of columns."""
    for name, value in arguments.items():
        if value is None or type(value) is np.ndarray:
            continue
        if is_pandas(value := unwrap_narwhals(value)) or is_xarray(value):
            yield name, value
        elif isinstance(value, dict):
            indexed = _iter_indexed({f"{name}[{key!r}]": item for key, item in value.items()})
            yield from _skip_repeated_indexes(indexed)
        elif isinstance(value, list | tuple) and value and getattr(value[0], "shape", ()):
            indexed = _iter_indexed({f"{name}[{key}]": item for key, item in enumerate(value)})
            yield from _skip_repeated_indexes(indexed)


def _skip_repeated_indexes(columns: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """Skips columns whose index equals the first column's, so that a wide table gives few pairs."""
    first = None
    for name, value in columns:
        index = _get_axis_indexes(value)[0] if value.ndim else None
        if first is None:
            first = index
        elif index is None or index.equals(first):
            continue
        yield name, value


def _get_axis_indexes(value: Any) -> list[Any]:
    """The pandas index of each axis that is paired by position, or None where it has none."""
    return [value.index] if is_pandas(value) else [value.indexes.get(dim) for dim in value.dims]


def _check_dimensions(first_name: str, first: tuple[Any, ...], name: str, dims: Any) -> None:
    if any(dim in first and first.index(dim) != axis for axis, dim in enumerate(dims)):
        raise ValueError(
            f"{first_name} has the dimensions {first} and {name} has {dims}. Put them in the "
            f"same order, as with {name}.transpose(*{first_name}.dims, ...)."
        )


def _check_index_pair(first_name: str, first: Any, name: str, index: Any, is_series: bool) -> None:
    if index is first or len(index) != len(first) or index.nlevels != first.nlevels:
        return
    if index.nlevels > 1 and len(set(index.names) & set(first.names)) == index.nlevels:
        index = index.reorder_levels([index.names.index(level_name) for level_name in first.names])
    if index.equals(first):
        return
    is_shared = index.isin(first)
    is_reordered = is_shared.all() and first.isin(index).all()
    # A shuffled `y_test` shares some numbers with a new Series of predictions, by accident.
    if not is_reordered and (
        not is_shared.any() or _is_default_index(index) or _is_default_index(first)
    ):
        return
    rows = np.flatnonzero(_find_differences(first, index))
    if not len(rows):
        return
    kind = "pandas index" if is_series else "coordinates"
    if is_reordered:
        problem = f"have the same {kind} in different orders"
        by_index = f"reindex({first_name}.index)" if is_series else f"reindex_like({first_name})"
        remedy = f"{name}.{by_index}"
    else:
        problem = f"share only part of their {kind}"
        align = f"{first_name}.align(" if is_series else f"xarray.align({first_name}, "
        remedy = f"{align}{name}, join='inner')"
    raise ValueError(
        f"{first_name} and {name} {problem}, from row {rows[0]} ({len(rows):,} rows differ). "
        f"Pair them by index with {remedy}, or by position with .to_numpy()."
    )


def _find_differences(first: Any, second: Any) -> Any:
    """Where two indexes differ. Missing labels compare equal here, unlike with `==`."""
    labels = [index.to_flat_index().astype(object) for index in (first, second)]
    codes, _ = labels[0].append(labels[1]).factorize()
    return codes[: len(first)] != codes[len(first) :]


def _is_default_index(index: Any) -> bool:
    """Whether this only counts rows from 0, perhaps several times, as after `pd.concat`."""
    if index.dtype.kind not in "iu" or index.hasnans:
        return False
    labels = index.to_numpy(np.int64)
    return bool(labels[0] == 0 and ((labels[1:] == 0) | (np.diff(labels) == 1)).all())


def check_length(name: str, length: int, other_name: str, other_length: int) -> None:
    if length != other_length:
        raise ValueError(
            f"{name} and {other_name} must have the same length, got {length:,} and "
            f"{other_length:,} rows. Pass columns of the same table, with the same filter applied."
        )
