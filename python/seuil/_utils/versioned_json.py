"""Strict JSON values, and JSON files that have a format name and a version."""

import dataclasses
import json
import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from seuil._typing import FilePath
from seuil._utils.atomic_write import write_bytes
from seuil._utils.records import NewerVersionError

#: The name of the group of rows that have no value.
MISSING_GROUP = "(missing)"
#: The function that opens each format.
_LOADERS = {
    "seuil policy": "seuil.Policy.load",
    "seuil multilabel policy": "seuil.MultilabelPolicy.load",
    "seuil.recalibration": "seuil.Recalibration.load",
}


class JsonFormat[T](NamedTuple):
    """A kind of JSON file, with the function that reads its fields."""

    #: The value of the key "format".
    name: str
    version_key: str
    max_version: int
    max_bytes: int
    #: What an error calls such a file, and how to make it again.
    description: str
    remedy: str
    parse_fields: Callable[[dict[str, Any]], T]

    def load(self, path: FilePath) -> T:
        return self.parse(self.read_json(path), os.fspath(path))

    def read_json(self, path: FilePath) -> Any:
        with open(path, "rb") as file:
            content = file.read(self.max_bytes + 1)
        with self._explain_errors(os.fspath(path)):
            require(len(content) <= self.max_bytes, f"it is over {self.max_bytes >> 20} MB")
            return json.loads(content)

    def parse(self, record: Any, source: str) -> T:
        """`source` names `record` in an error."""
        name = str(record.get("format")) if isinstance(record, dict) else None
        if name != self.name and name in _LOADERS:
            raise ValueError(f"{source} is not {self.description}. Open it with {_LOADERS[name]}.")
        with self._explain_errors(source):
            require(isinstance(record, dict), "it is not a JSON object")
            require(record.get("format") == self.name, f"its format is not {self.name!r}")
            version = record.get(self.version_key)
            require(type(version) is int and version > 0, f"its version is {version!r}")
            if version <= self.max_version:
                return self.parse_fields(record)
        raise NewerVersionError(source, version, self.max_version)

    @contextmanager
    def _explain_errors(self, source: str) -> Iterator[None]:
        try:
            yield
        except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
            if isinstance(error, json.JSONDecodeError | UnicodeError | RecursionError):
                cause = f"it is not JSON ({cause})"
            raise ValueError(
                f"{source} is damaged, or is not {self.description}: {cause}. Restore it from a "
                f"copy, or {self.remedy}."
            ) from None


def require(condition: object, problem: str) -> None:
    """Raises `ValueError` with `problem` unless stored data satisfies `condition`."""
    if not condition:
        raise ValueError(problem)


def to_json_value(value: Any) -> Any:
    """Converts to dicts, lists, text and finite numbers. NaN and infinity become None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.astype(str).tolist() if value.dtype.kind in "mM" else value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    if isinstance(value, Mapping):
        return dict(zip(make_unique_names(value), map(to_json_value, value.values()), strict=True))
    if hasattr(value, "to_dict"):
        return to_json_value(value.to_dict())
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
        # An interval's method is an attribute but no field.
        names += ["method"] * hasattr(value, "method")
        return {name: to_json_value(getattr(value, name)) for name in names}
    return str(value)


def save_json(record: Mapping[str, Any], path: FilePath) -> None:
    """Writes strict JSON. A failure leaves an existing file intact."""
    write_bytes(path, (json.dumps(record, indent=2, allow_nan=False) + "\n").encode())


def make_unique_names(keys: Iterable[object]) -> list[str]:
    """Returns a unique name for each key. Keys that print alike, such as 1 and "1", show their
    type."""
    key_list = list(keys)
    names = [MISSING_GROUP if key is None else str(key) for key in key_list]
    name_counts = Counter(names)
    used_names = set(names)
    for index, key in enumerate(key_list):
        if name_counts[names[index]] > 1 and not isinstance(key, str):
            name = f"{names[index]} ({type(key).__name__})"
            while name in used_names:
                name += "'"
            used_names.add(name)
            names[index] = name
    return names


def encode_threshold(value: float) -> float | str | None:
    """Encodes `inf` as None and `-inf` as "-inf"."""
    return None if value == math.inf else "-inf" if value == -math.inf else value


def to_hashable(value: Any) -> Any:
    """Converts the lists of a JSON value to the tuples that they were written from."""
    return tuple(map(to_hashable, value)) if isinstance(value, list) else value
