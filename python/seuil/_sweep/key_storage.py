"""Group keys as plain arrays. A column of objects is JSON text, with a tag on each value that
JSON lacks."""

import json
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np

from seuil._inputs.factorization import DEFAULT_KEY_NAME, make_compound_keys, split_keys
from seuil._inputs.time_zones import disambiguate_time
from seuil._typing import Array
from seuil._utils.npz import ArrayReader
from seuil._utils.versioned_json import require, to_hashable

_PLAIN_KINDS = "biufmMSU"


def _parse_datetime(text: str, zone: str | None) -> datetime:
    value = datetime.fromisoformat(text)
    return value if zone is None else disambiguate_time(value.astimezone(ZoneInfo(zone)))


def _format_datetime(value: datetime) -> list[object]:
    if getattr(value, "nanosecond", 0):
        raise TypeError(f"the key {value!r} cannot be saved. Truncate it to microseconds.")
    return [value.isoformat(), getattr(value.tzinfo, "key", None)]


#: By tag: the type, the function that gives a value's arguments, and the one that takes them.
_CODECS: dict[str, tuple[type, Callable[[Any], list[object]], Callable[..., object]]] = {
    "datetime": (datetime, _format_datetime, _parse_datetime),
    "date": (date, lambda value: [value.isoformat()], date.fromisoformat),
    "time": (time, lambda value: [value.isoformat()], time.fromisoformat),
    "timedelta": (timedelta, lambda v: [v.days, v.seconds, v.microseconds], timedelta),
    "datetime64": (np.datetime64, lambda value: [str(value)], np.datetime64),
    "bytes": (bytes, lambda value: [value.hex()], bytes.fromhex),
    "decimal": (Decimal, lambda value: [str(value)], Decimal),
    "uuid": (UUID, lambda value: [str(value)], UUID),
}


def encode_keys(keys: Array, name: str = DEFAULT_KEY_NAME) -> dict[str, Array]:
    """Returns the arrays for `keys`. `name` is that of a single key column."""
    columns = split_keys(keys, name)
    arrays = {"key_names": np.array(json.dumps(list(columns)))}
    for index, column in enumerate(columns.values()):
        if column.dtype.kind not in _PLAIN_KINDS:
            text = json.dumps(column.tolist(), default=_encode_value, separators=(",", ":"))
            column = np.array(text.encode())
        arrays[f"keys.{index}"] = column
    return arrays


def decode_keys(read: ArrayReader) -> tuple[Array, str]:
    """The inverse of `encode_keys`."""
    names = json.loads(read("key_names").item())
    columns = {name: _decode_column(read(f"keys.{index}")) for index, name in enumerate(names)}
    require(len({column.shape for column in columns.values()}) == 1, "the keys differ in length")
    if len(names) == 1:
        return columns[names[0]], str(names[0])
    return make_compound_keys(columns), DEFAULT_KEY_NAME


def _encode_value(value: object) -> object:
    for tag, (value_type, get_arguments, _) in _CODECS.items():
        if isinstance(value, value_type):
            return {tag: get_arguments(value)}
    if isinstance(value, np.generic) and value.dtype.kind in "biuf":
        return value.item()
    raise TypeError(
        f"the key {value!r} is a {type(value).__name__}, which cannot be saved. Convert the keys "
        "to numbers, text or times, or pickle the result."
    )


def _decode_value(tagged: dict[str, list[object]]) -> object:
    ((tag, arguments),) = tagged.items()
    return _CODECS[tag][2](*arguments)


def _decode_column(column: Array) -> Array:
    require(column.dtype.kind in _PLAIN_KINDS and column.ndim < 2, "the keys have the wrong type")
    if column.ndim:
        return column.astype(column.dtype.newbyteorder("="), copy=False)
    values = json.loads(column.item(), object_hook=_decode_value)
    if list in set(map(type, values)):
        values = list(map(to_hashable, values))
    return np.fromiter(values, object, len(values))
