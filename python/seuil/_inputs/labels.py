"""Which value of a label column is the positive class."""

from typing import NoReturn

import numpy as np

from seuil._core import columns as kernel
from seuil._errors import InputError, make_missing_value_error
from seuil._inputs.alignment import check_length
from seuil._inputs.containers import (
    NATIVE_DTYPES,
    DictionaryEncodedColumn,
    NumericColumn,
    is_missing,
    read_column,
    take_rows,
)
from seuil._inputs.factorization import factorize
from seuil._typing import Array


class LabelColumn:
    """A label column in a form that the kernel reads. The kernel checks its rows."""

    __slots__ = ("_first_two", "_values", "first_labels", "name", "numbers")

    def __init__(self, value: object, name: str, mask: NumericColumn | None = None) -> None:
        values = read_column(value, name)
        if isinstance(values, np.ndarray) and values.dtype not in NATIVE_DTYPES:
            keys = factorize(values, name)
            values = DictionaryEncodedColumn(keys.codes, keys.values)
        self.name = name
        self.numbers: NumericColumn = (
            values.codes if isinstance(values, DictionaryEncodedColumn) else values
        )
        self._values: Array | None = (
            values.values if isinstance(values, DictionaryEncodedColumn) else None
        )
        if mask is not None:
            check_length(name, len(self.numbers), "where", len(mask))
        self._first_two = kernel.find_first_two(self.numbers, mask)
        stored = take_rows(self.numbers, [first.row for first in self._first_two])
        #: The first two distinct labels where the mask is true, or fewer if there are no more.
        self.first_labels: Array = stored if self._values is None else self._values[stored]

    def resolve_classes(self, pos_label: object) -> list[tuple[int, float, bool]] | None:
        """Returns the two values that the kernel should accept, or None for 0 and 1."""
        if pos_label is not None and (_is_collection(pos_label) or is_missing(pos_label)):
            raise TypeError(f"pos_label must be one label, not {pos_label!r}.")
        if (pos_label is None and self._values is None) or not len(self.first_labels):
            return None
        values = [self.first_labels[index] for index in range(len(self.first_labels))]
        if pos_label is None:
            if not all(is_same_label(value, 0) or is_same_label(value, 1) for value in values):
                self.raise_invalid(None)
            pos_label = 1
        positive = [is_same_label(value, pos_label) for value in values]
        is_text = isinstance(values[0], str)
        if not any(positive) and (len(values) == 2 or is_text != isinstance(pos_label, str)):
            self.raise_invalid(pos_label)
        pair = [(self._first_two[index], positive[index]) for index in (0, -1)]
        return [(first.integer, first.real, is_positive) for first, is_positive in pair]

    def raise_invalid(self, pos_label: object) -> NoReturn:
        """Raises the error for labels that are not a valid pair."""
        keys = factorize(self.numbers, self.name)
        stored = keys.values if self._values is None else self._values[keys.values]
        values, counts = stored.tolist(), np.bincount(keys.codes)
        formatted = ", ".join(map(repr, values[:4])) + (", ..." if len(values) > 4 else "")
        binary_codes = [code for code, value in enumerate(values) if value in (0, 1)]
        if missing_codes := [code for code, value in enumerate(values) if is_missing(value)]:
            row = int((keys.codes == missing_codes[0]).argmax())
            raise make_missing_value_error(self.name, row, int(counts[missing_codes].sum()))
        if len(values) > 2:
            # The intended labels are most likely 0 and 1, `pos_label`, or the most frequent.
            preferred_codes = (
                binary_codes if pos_label is None else _find_label_indices(stored, pos_label)
            )
            most_frequent = np.argsort(-counts, kind="stable")[:3].tolist()
            valid_codes = list(dict.fromkeys(preferred_codes + most_frequent))[:2]
            problem = "a third label, {!r},"
            remedy = f"It holds {formatted}. {_suggest_remedy(self.name, values)}"
            # An ignore label is reported as invalid even if it is the most frequent.
            if (ignore_label := _find_ignore_label(values)) is not None:
                other_codes = [
                    code for code in preferred_codes + most_frequent if values[code] != ignore_label
                ]
                valid_codes = list(dict.fromkeys(other_codes))[:2]
            if stored.dtype.kind == "f" and (stored != np.round(stored)).any():
                remedy = f"It holds {formatted}. The labels come first, and the scores second."
        elif pos_label is None:
            valid_codes, problem = binary_codes, "the label {!r}, which is not 0 or 1,"
            remedy = f"It holds {formatted}: say which is positive with pos_label."
            if -100 in values:
                remedy = f"It holds {formatted}. {_suggest_remedy(self.name, values)}"
        else:
            raise ValueError(
                f"pos_label is {pos_label!r}, but {self.name} holds {formatted}. Pass the label "
                "that means positive, spelled and typed as it is there."
            )
        is_invalid = ~np.isin(keys.codes, valid_codes)
        row = int(is_invalid.argmax())
        problem = problem.format(values[keys.codes[row]])
        raise InputError(self.name, problem, row, int(is_invalid.sum()), remedy)


def _find_ignore_label(values: list[object]) -> float | None:
    """A label that by convention marks rows to ignore, if there is one."""
    numbers = [value for value in values[:1000] if isinstance(value, int | float)]
    minimum = min(numbers, default=0)
    return minimum if minimum < 0 else next((value for value in numbers if value == 255), None)


def _suggest_remedy(name: str, values: list[object]) -> str:
    ignore_label = _find_ignore_label(values)
    if ignore_label is None:
        return (
            f"If all are classes, reduce them to two, as in {name} == label. If one marks rows to "
            "ignore, leave those rows out."
        )
    example = f", as with where=(y_true != {ignore_label!r})" if name == "y_true" else ""
    return (
        f"If {ignore_label!r} marks rows to ignore, leave them out{example}; recoding it would "
        "count them as negatives. If it is a class, recode it."
    )


def _is_collection(value: object) -> bool:
    return isinstance(value, list | tuple | set) or bool(getattr(value, "ndim", 0))


def is_same_label(a: object, b: object) -> bool:
    """Whether two labels are equal, whatever their types."""
    try:
        return bool(a == b)
    except TypeError, ValueError, OverflowError:
        return False


def _find_label_indices(values: Array, label: object) -> list[int]:
    return [index for index, value in enumerate(values[:1000]) if is_same_label(value, label)]
