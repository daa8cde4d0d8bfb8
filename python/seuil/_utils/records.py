"""The internal state of public objects, and the form in which objects are pickled.

A public object keeps its internal state in one typed attribute, `_record`, which other modules read
through `get_record`. A pickle holds a version and plain fields. It refers to a public class by its
name in `seuil`, and to an internal one by a tag, so internal classes can be renamed or moved.
Renaming a pickled field needs a migration.
"""

import importlib
from collections.abc import Callable
from dataclasses import fields
from typing import Any, Protocol, Self, cast

from seuil._utils.extras import set_public_module

PICKLE_VERSION = 1
#: Importing these registers every tag. A pickle may be opened before any of them is in use.
_RECORD_MODULES = ("seuil._workflow.evaluation", "seuil._migrations.states", "seuil.torch")
#: The functions that convert a state that has no version. `_migrations` registers itself here.
LEGACY_MIGRATIONS: list[Callable[[type, Any], dict[str, Any]]] = []
_RECORD_TYPES: dict[str, type[InternalRecord]] = {}


class HasRecord[R](Protocol):
    @property
    def _record(self) -> R: ...


def get_record[R](owner: HasRecord[R]) -> R:
    """Returns the internal state of a public object."""
    return owner._record  # noqa: SLF001


def wrap_record[T](public_type: type[T], record: object) -> T:
    """Returns an instance of `public_type` with this internal state, without calling `__init__`."""
    owner = public_type.__new__(public_type)
    object.__setattr__(owner, "_record", record)
    return owner


class Record:
    """Pickles its attributes, with a version."""

    __slots__ = ()

    def __getstate__(self) -> dict[str, Any]:
        return {"record_version": PICKLE_VERSION, **self._export_fields()}

    def __setstate__(self, state: Any) -> None:
        if not (isinstance(state, dict) and "record_version" in state):
            for migrate_state in LEGACY_MIGRATIONS:
                state = migrate_state(type(self), state)
        elif state["record_version"] > PICKLE_VERSION:
            raise NewerVersionError("this pickle", state["record_version"], PICKLE_VERSION)
        self._import_fields(
            {name: value for name, value in state.items() if name != "record_version"}
        )

    def _export_fields(self) -> dict[str, Any]:
        return {"record_state" if n == "_record" else n: v for n, v in vars(self).items()}

    def _import_fields(self, values: dict[str, Any]) -> None:
        vars(self).update({"_record" if n == "record_state" else n: v for n, v in values.items()})


class InternalRecord(Record):
    """An internal dataclass, which is pickled as its tag and its fields, without its caches."""

    __slots__ = ()

    def __init_subclass__(cls, tag: str) -> None:
        _RECORD_TYPES[tag] = cls

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        record = cls.__new__(cls)
        record.__setstate__(state)
        return record

    def __reduce__(self) -> tuple[Any, ...]:
        return _load_record, (get_tag(type(self)), self.__getstate__())

    def _export_fields(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(cast("Any", self))}


class NewerVersionError(ValueError):
    """Stored data needs a later release."""

    def __init__(self, subject: str, version: int, max_version: int) -> None:
        super().__init__(
            f"{subject} has format version {version}, and this seuil reads up to {max_version}. "
            "Upgrade seuil."
        )


def get_tag(record_type: type) -> str | None:
    return next((tag for tag, other in _RECORD_TYPES.items() if other is record_type), None)


def get_record_type(tag: str) -> type[InternalRecord]:
    for module in _RECORD_MODULES:
        if tag not in _RECORD_TYPES:
            importlib.import_module(module)
    return _RECORD_TYPES[tag]


@set_public_module
def _load_record(tag: str, state: dict[str, Any]) -> InternalRecord:
    """Pickles call this by name."""
    return get_record_type(tag).from_state(state)
