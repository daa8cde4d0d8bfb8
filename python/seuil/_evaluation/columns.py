"""The role of each column of a table."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Literal, cast

import numpy as np

from seuil._inputs.scalars import validate_option
from seuil._utils.extras import set_public_module
from seuil._utils.records import Record

#: One column's name, or several.
type ColumnKeys = Hashable | Iterable[Hashable]
type MissingPolicy = Literal["refuse", "exclude"]
_COLUMN_TYPES = ("Expr", "Series")


@set_public_module
@dataclass(frozen=True)
class Columns(Record):
    """The names of the columns that a policy was chosen on, as in `policy.columns`.

    Attributes
    ----------
    label, scores
        The label column, and the score column of each model.
    pos_label
        The label that means positive, or None for 1 and True.
    id, patient, site, sample_weight
        Each a column, or None if there was none.
    """

    label: Hashable
    scores: tuple[Hashable, ...]
    pos_label: object = None
    id: Hashable = None
    patient: Hashable = None
    site: Hashable = None
    sample_weight: Hashable = None

    def __post_init__(self) -> None:
        for role in ("label", "id", "patient", "site", "sample_weight"):
            validate_column_name(getattr(self, role), role)
        if not self.scores or len(set(self.scores)) < len(self.scores) or self.label in self.scores:
            raise ValueError(
                f"scores must name distinct columns other than the label, not {list(self.scores)}."
            )


def validate_column_name(name: object, role: str) -> None:
    if (
        getattr(name, "ndim", 0) > 0
        or type(name).__hash__ is None
        or type(name).__name__ in _COLUMN_TYPES
    ):
        raise _make_values_error(name, role)


def _make_values_error(value: object, role: str) -> TypeError:
    return TypeError(
        f"{role} must be the name of one column, not {type(value).__name__}. Put the values in "
        "the table, and pass that column's name."
    )


def to_column_tuple(value: ColumnKeys, role: str) -> tuple[Hashable, ...]:
    """One name, several or None, as a tuple."""
    if value is None:
        return ()
    is_several = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    names = tuple(cast("Iterable[Hashable]", value if is_several else [value]))
    if len(names) > 1 and all(isinstance(name, float | np.floating) for name in names):
        raise _make_values_error(value, role)
    for name in names:
        validate_column_name(name, role)
    return names


def validate_missing(missing: MissingPolicy) -> MissingPolicy:
    validate_option(missing, "missing", ("refuse", "exclude"))
    return missing


def validate_outcome(outcome: object) -> str | None:
    if outcome is not None and not (isinstance(outcome, str) and outcome.strip()):
        raise TypeError(f"outcome must name the condition, such as 'pneumonia', not {outcome!r}.")
    return outcome
