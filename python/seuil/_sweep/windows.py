"""The keys and the size of a sliding window, as integers in one unit."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, timezone
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seuil._inputs.group_keys import describe_key_types
from seuil._inputs.scalars import validate_integer
from seuil._inputs.time_zones import to_datetime64
from seuil._typing import Array

#: In these units, an integer size counts the unit. Finer ones are mostly a container's default.
_COUNTED_UNITS = ("Y", "M", "W", "D", "h")
_MAX_CLOCK_CHANGE = np.timedelta64(2, "h")


class WindowAxis(NamedTuple):
    #: Each key's position, which orders the keys.
    positions: NDArray[np.int64]
    #: Each key's position on the clock that `size` is measured on, which may go back an hour.
    clock: NDArray[np.int64]
    size: int


def make_window_axis(keys: Array, size: int | timedelta | np.timedelta64, name: str) -> WindowAxis:
    if not isinstance(size, timedelta | np.timedelta64):
        size = validate_integer(size, "size", 1, 2**63 - 1)
    elif (size := np.timedelta64(size)).astype(np.int64) <= 0:
        raise ValueError(f"size must be above 0, not {size}.")
    key_type = describe_key_types(keys)
    if key_type == "integer" and isinstance(size, int):
        positions = (keys - keys.min() if keys.dtype.kind in "uO" else keys).astype(np.int64)
        return WindowAxis(positions, positions, size)
    if key_type == "time with a zone":
        times = clock = _remove_zones(key.astimezone(UTC) for key in keys)
        # A local day has 23 to 25 hours, so whole days are counted on the local clock.
        if isinstance(size, int) or _is_whole_days(size):
            clock = _remove_zones(keys)
            _check_one_zone(keys, clock - times, name)
    elif key_type == "date or time":
        times = clock = to_datetime64(keys)
    else:
        raise TypeError(
            f"the keys of {name!r} are {key_type}, and size is {size!r}. A window needs integers "
            "with an integer size, or dates or times. Convert the keys."
        )
    if isinstance(size, int):
        return WindowAxis(times.view(np.int64), _count_in_units(clock, name).view(np.int64), size)
    if np.datetime_data(size.dtype)[0] in ("Y", "M"):
        if ((months := clock.astype("M8[M]")) != clock).any():
            raise TypeError(f"size is {size}, whose length varies. Group by month, or pass days.")
        clock = months
    unit, _ = np.datetime_data(dtype := np.result_type(clock.dtype, size.dtype))
    unit_count = int(size / np.timedelta64(1, unit))  # type: ignore[call-overload]
    return WindowAxis(times.view(np.int64), clock.astype(dtype).view(np.int64), unit_count)


def _is_whole_days(size: np.timedelta64) -> bool:
    return np.datetime_data(size.dtype)[0] in ("Y", "M") or bool(
        size.astype("m8[D]").astype(size.dtype) == size
    )


def _remove_zones(times: Iterable[datetime]) -> Array:
    return np.array([time.replace(tzinfo=None) for time in times], "M8[us]")


def _check_one_zone(keys: Array, utc_offsets: Array, name: str) -> None:
    zones = {key.tzinfo for key in keys if not isinstance(key.tzinfo, timezone)}
    fitting_zones = (
        zone for zone in zones if all(k.astimezone(zone).utcoffset() == k.utcoffset() for k in keys)
    )
    # Fixed offsets name no zone, but those of one zone differ little.
    if not (any(fitting_zones) if zones else np.ptp(utc_offsets) <= _MAX_CLOCK_CHANGE):
        raise ValueError(
            f"the keys of {name!r} are in several time zones, so a window of whole days has no "
            "single local clock. Convert them to one zone before sweeping."
        )


def _count_in_units(keys: Array, name: str) -> Array:
    if np.datetime_data(keys.dtype)[0] in _COUNTED_UNITS:
        return keys
    if ((dates := keys.astype("M8[D]")) != keys).any():
        raise TypeError(
            f"the keys of {name!r} are times of day, so an integer size has no unit. Pass a "
            "timedelta."
        )
    return dates
