"""Matching the keys of a `Sweeps` with those that a caller gives."""

from collections.abc import Hashable, Mapping, Sequence
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np

from seuil._inputs.alignment import is_pandas
from seuil._inputs.scalars import validate_floats
from seuil._inputs.time_zones import disambiguate_time
from seuil._sweep.confusion import Choice
from seuil._typing import Array


def normalize_key(key: Any) -> Hashable:
    """Returns `key` with times in one canonical type, whether from Python, NumPy or pandas."""
    if isinstance(key, str | int | float):
        return key
    if isinstance(key, tuple):
        return tuple(map(normalize_key, key))
    if isinstance(key, date | timedelta) and getattr(key, "tzinfo", None) is None:
        if hasattr(key, "to_numpy"):
            return normalize_key(key.to_numpy())
        return np.datetime64(key) if isinstance(key, date) else np.timedelta64(key)
    return disambiguate_time(key) if isinstance(key, datetime) else key


def to_threshold_mapping(threshold: Any, keys: Sequence[Any]) -> Mapping[Any, Any] | None:
    """A mapping, or a pandas Series that is indexed by key, as a mapping; otherwise None."""
    if not (is_pandas(threshold) and threshold.ndim == 1):
        return threshold if isinstance(threshold, Mapping) else None
    index = threshold.index
    # Unnamed integers are row numbers, unless they are the keys.
    if index.dtype.kind in "iu" and index.name is None and not set(keys) <= set(index):
        return None
    if not index.is_unique:
        raise ValueError("the index of threshold repeats a key. Give each key one threshold.")
    return dict(threshold.items())


def get_thresholds(thresholds: Mapping[Any, float | Choice], keys: Sequence[Any]) -> Array:
    """Each key's threshold, or NaN if it has none."""
    by_key = {normalize_key(key): value for key, value in thresholds.items()}
    normalized = [*map(normalize_key, keys)]
    if unmatched := [key for key in normalized if key not in by_key]:
        _check_key_types(
            unmatched, by_key.keys() - normalized, is_disjoint=len(unmatched) == len(keys)
        )
    values = [by_key.get(key, np.nan) for key in normalized]
    numbers = [value.threshold if isinstance(value, Choice) else value for value in values]
    key_thresholds = validate_floats(numbers, "threshold")
    if key_thresholds.ndim != 1:
        raise TypeError("a mapping of thresholds must give each key one number or one Choice.")
    return key_thresholds


def _check_key_types(
    unmatched: list[Hashable], unused: set[Hashable], *, is_disjoint: bool
) -> None:
    """Rejects keys that fail to match because of their type."""
    by_text = {str(key): key for key in unused}
    pairs = [(key, by_text[str(key)]) for key in unmatched if str(key) in by_text]
    if (
        is_disjoint
        and unused
        and not {*map(_get_type_name, unmatched)} & {*map(_get_type_name, unused)}
    ):
        pairs.append((unmatched[0], min(unused, key=str)))
    if pairs:
        key, other = pairs[0]
        raise TypeError(
            f"the sweeps have keys of type {_get_type_name(key)}, such as {key!r}, but threshold "
            f"has keys of type {_get_type_name(other)}, such as {other!r}. Convert the keys of "
            "threshold."
        )


def _get_type_name(key: object) -> str:
    if isinstance(key, tuple):
        return f"({', '.join(map(_get_type_name, key))})"
    is_numpy_scalar = isinstance(key, np.generic) and key.dtype.kind not in "mM"
    return type(key.item() if is_numpy_scalar else key).__name__  # type: ignore[attr-defined]
