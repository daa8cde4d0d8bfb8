"""Matching the group keys of several batches, shards or files."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from itertools import accumulate, chain
from numbers import Integral

import numpy as np

from seuil import _core
from seuil._inputs.factorization import (
    Factorization,
    factorize_columns,
    make_compound_keys,
    split_keys,
)
from seuil._inputs.time_zones import to_datetime64
from seuil._typing import Array, IndexArray

_TYPES_BY_KIND = {
    "b": "boolean",
    **dict.fromkeys("iu", "integer"),
    **dict.fromkeys("UT", "text"),
    "S": "bytes",
    "M": "date or time",
    "m": "duration",
}
_KINDS_BY_CLASS = (
    (bool | np.bool_, "b"),
    (timedelta | np.timedelta64, "m"),
    (Integral, "i"),
    (str, "U"),
    (bytes, "S"),
    (date | np.datetime64, "M"),
)


def describe_key_types(keys: Array) -> str:
    """Returns the type of each key column, in terms that do not depend on its container. Returns
    "" if there are no keys."""
    if keys.dtype.names is None or not len(keys):
        return _describe_column(keys) if len(keys) else ""
    return ", ".join(f"{name!r} ({_describe_column(keys[name])})" for name in keys.dtype.names)


def merge_key_types(earlier: str, later: str) -> str:
    """Returns the type of both sets of keys. Raises `TypeError` if they disagree."""
    if earlier and later and earlier != later:
        raise TypeError(
            f"the keys are {earlier} in some rows and {later} in others, so they would not match. "
            "Give `by` the same columns, in the same order and of the same types, throughout."
        )
    return earlier or later


def concatenate_keys(parts: Sequence[Array]) -> Array:
    """Concatenates keys whose types agree, without changing any value."""
    parts = [keys for keys in parts if len(keys)] or parts[-1:]
    if len({keys.dtype for keys in parts}) == 1:
        return np.concatenate(parts)
    if (names := parts[0].dtype.names) is not None:
        return make_compound_keys({n: concatenate_keys([p[n] for p in parts]) for n in names})
    kinds = {keys.dtype.kind for keys in parts}
    if time_kinds := kinds & {"M", "m"}:
        return _concatenate_times(parts, time_kinds.pop())
    # NumPy would promote int64 with uint64 to float64.
    is_exact = len(kinds) == 1 or (kinds == {"i", "u"} and np.result_type(*parts).kind == "i")
    return np.concatenate(parts, dtype=None if is_exact else object)


def merge_factorizations(parts: Sequence[Factorization]) -> Factorization:
    """Returns the factorization of the rows of all `parts`. Those of the first keep their codes."""
    distinct = factorize_keys(concatenate_keys([part.values for part in parts]))
    offsets = accumulate((len(part.values) for part in parts), initial=0)
    pairs = list(zip((part.codes for part in parts), offsets, strict=False))
    return Factorization(_core.columns.remap_codes(pairs, distinct.codes), distinct.values)


def factorize_keys(keys: Array) -> Factorization:
    """Factorizes keys that have been validated, and may be compound."""
    factors = factorize_columns(split_keys(keys, "by"))
    return Factorization(factors.codes, keys[factors.first_rows])


def argsort_keys(keys: Array) -> IndexArray:
    """Returns the indices that sort distinct keys."""
    return Factorization(np.empty(0, np.uint32), keys).argsort()


def _describe_column(column: Array) -> str:
    if column.dtype != object:
        return _TYPES_BY_KIND.get(column.dtype.kind) or column.dtype.name
    if isinstance(column[0], datetime) and column[0].tzinfo is not None:
        return "time with a zone"
    return " or ".join(sorted(set(map(_describe_class, set(map(type, column))))))


def _describe_class(key_class: type) -> str:
    for base, kind in _KINDS_BY_CLASS:
        if issubclass(key_class, base):
            return _TYPES_BY_KIND[kind]
    return "float64" if key_class is float else key_class.__name__


def _concatenate_times(parts: Sequence[Array], kind: str) -> Array:
    """Uses the finest unit that holds every key: nanoseconds end in the year 2262."""
    parts = [to_datetime64(keys, kind) for keys in parts]
    for dtype in (np.result_type(*parts), *(keys.dtype for keys in parts)):
        with suppress(OverflowError):
            converted = [keys.astype(dtype) for keys in parts]
            if all((c.astype(p.dtype) == p).all() for c, p in zip(converted, parts, strict=True)):
                return np.concatenate(converted)
    return np.fromiter(chain(*parts), object)
