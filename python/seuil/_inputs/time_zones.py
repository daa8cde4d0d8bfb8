"""Times as Python objects, which NumPy needs for those with a zone."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo

import numpy as np
from numpy.typing import NDArray

from seuil._typing import Array

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def to_zoned_datetimes(
    timestamps: NDArray[np.int64], unit: str, zone: str, name: str
) -> NDArray[np.object_]:
    """Converts distinct `timestamps`, in `unit` since 1970, to distinct times in `zone`."""
    microseconds = [timestamp * _NANOSECONDS[unit] // 1000 for timestamp in timestamps.tolist()]
    if len(set(microseconds)) < len(microseconds):
        raise ValueError(
            f"{name} holds times less than a microsecond apart, which Python's datetime would "
            "merge. Truncate them, or pass them as integers."
        )
    try:
        time_zone = _parse_time_zone(zone)
        times = [
            (_EPOCH + timedelta(microseconds=timestamp)).astimezone(time_zone)
            for timestamp in microseconds
        ]
    except (KeyError, OverflowError) as error:
        raise ValueError(
            f"{name} holds times that Python's datetime cannot ({error}). Pass them as integers."
        ) from error
    return np.array([*map(disambiguate_time, times)], dtype=object)


def normalize_times(values: Array) -> Array:
    """Converts a column of date and time objects so that they are equal exactly where they are the
    same instant. Returns any other column unchanged."""
    if values.dtype != object or not len(values) or not isinstance(values[0], date | np.datetime64):
        return values
    if getattr(values[0], "tzinfo", None) is not None:
        times = (disambiguate_time(v) if getattr(v, "tzinfo", None) else v for v in values)
        return np.fromiter(times, object, len(values))
    # A date never equals a datetime. A missing value or a zone is left for the caller's checks.
    is_mixed = len(set(map(type, values))) > 1 and all(
        isinstance(v, date | np.datetime64) and not getattr(v, "tzinfo", None) for v in values
    )
    return to_datetime64(values) if is_mixed else values


def to_datetime64(values: Array, kind: str = "M") -> Array:
    """Converts objects to times, or to durations for the `kind` "m". It keeps the nanoseconds of
    pandas' objects, which `astype` drops."""
    if values.dtype != object:
        return values
    items = [v.to_numpy() if hasattr(v, "to_numpy") else v for v in values]
    microseconds = np.array(items, f"{kind}8[us]")
    # Nanoseconds end in the year 2262, and NumPy wraps a later time around without an error.
    with suppress(OverflowError):
        finest = np.array(items, f"{kind}8")
        if np.array_equal(finest.astype(microseconds.dtype), microseconds, equal_nan=True):
            return finest
    if any(isinstance(v, np.generic) and v != t for v, t in zip(items, microseconds, strict=True)):
        raise ValueError(
            "the keys have both nanoseconds and years beyond 1678 to 2262. Truncate them to "
            "microseconds."
        )
    return microseconds


def disambiguate_time(time: datetime) -> datetime:
    """Replaces the zone by its UTC offset in the hour that repeats when clocks go back. Within
    one zone, Python compares the two occurrences of such a time as equal."""
    offset = time.utcoffset()
    if offset is None or offset == time.replace(fold=1 - time.fold).utcoffset():
        return time
    return time.astimezone(timezone(offset))


def _parse_time_zone(zone: str) -> tzinfo | None:
    from zoneinfo import ZoneInfo

    if zone == "UTC":
        return UTC
    return datetime.strptime(zone, "%z").tzinfo if zone[0] in "+-" else ZoneInfo(zone)
