"""Everything that exists only to open what earlier releases pickled.

Importing this package registers the module paths that those pickles name, so `import seuil` imports
it. `states` converts the old attributes of an object to its current record.
"""

import sys
from types import ModuleType
from typing import Any, Self

from seuil._utils.records import LEGACY_MIGRATIONS

_OLD_MODULES = {
    "_counting": "confusion groups rules sweep sweeps",
    "_evaluation": "findings findings.review measures mistakes model overlap result sites splits "
    "stored validation words",
    "_inputs": "keys pair rows",
    "_intervals": "point share",
    "_scale": "accumulator binned labels",
    "_stats": "delong logistic mcnemar operating probabilities ranking smooth",
    "torch": "_tally",
}


def restore_from_arrays[T](
    result_type: type[T], arrays: dict[str, Any], pos_label: object = None
) -> T:
    """Returns the sweep or accumulator whose record holds these `arrays`."""
    result: Any = result_type.__new__(result_type)
    result.__setstate__({"record_version": 1, "arrays": arrays, "pos_label": pos_label})
    return result  # type: ignore[no-any-return]


class LegacyConstructors:
    """The methods that pickles of sweeps and accumulators call by name."""

    __slots__ = ()

    @classmethod
    def _from_arrays(cls, arrays: dict[str, Any], pos_label: object = None) -> Self:
        """Release 0.2.0."""
        return restore_from_arrays(cls, arrays, pos_label)

    @classmethod
    def _adopt(cls, columns: tuple[Any, Any, Any], dtype: Any) -> Self:
        """Release 0.1.0."""
        from seuil._migrations.states import make_arrays

        return restore_from_arrays(cls, make_arrays(*columns, dtype))


def _migrate_state(record_type: type, state: object) -> dict[str, Any]:
    from seuil._migrations.states import migrate_state

    return migrate_state(record_type, state)


def _import_old_name(name: str) -> object:
    if name.startswith("__"):
        raise AttributeError(name)
    from seuil._migrations.states import find_old_class

    return find_old_class(name)


LEGACY_MIGRATIONS.append(_migrate_state)
_alias = ModuleType("seuil._migrations.alias")
vars(_alias)["__getattr__"] = _import_old_name
sys.modules.update(
    dict.fromkeys(
        [
            "seuil._counting",
            "seuil._scale",
            *(f"seuil.{p}.{m}" for p, names in _OLD_MODULES.items() for m in names.split()),
        ],
        _alias,
    )
)
