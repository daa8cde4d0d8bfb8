"""Columns that must hold numbers: scores, weights and costs."""

from numbers import Integral, Number
from typing import Any

import numpy as np

from seuil._core import columns
from seuil._errors import InputError
from seuil._inputs.containers import (
    NATIVE_DTYPES,
    DictionaryEncodedColumn,
    NumericColumn,
    is_native,
    raise_if_missing,
    read_column,
    take_rows,
    to_array,
)
from seuil._inputs.missing_values import find_missing_items
from seuil._typing import Array

SPARK_VECTOR_ADVICE = (
    "A Spark vector has a number for each class. Take the positive one's with "
    "pyspark.ml.functions.vector_to_array({name!r})[1]."
)
_ROUNDING_REMEDY = (
    "Convert the column with .astype(float) if rounding is acceptable, or pass ranks."
)


def read_numeric_column(value: Any, name: str, *, exact: bool = False) -> NumericColumn:
    """Reads a column of numbers. With `exact`, values that float64 would round or merge raise."""
    if is_native(value):
        return value  # type: ignore[no-any-return]
    values = read_column(value, name)
    if isinstance(values, DictionaryEncodedColumn):
        values = to_array(values)
    if isinstance(values, columns.Column) or values.dtype in NATIVE_DTYPES:
        return values
    if values.dtype.kind == "O":
        _check_objects(values, name)
    elif values.dtype.kind != "f":
        raise TypeError(
            f"{name} must hold real numbers, but its dtype is {values.dtype}. Convert it with "
            ".astype(float), and check that the labels come first and the scores second."
        )
    try:
        with np.errstate(over="ignore", under="ignore"):
            converted = values.astype(np.float64)
    except OverflowError:
        raise ValueError(f"{name} holds an integer too large for a float. Pass ranks.") from None
    if exact:
        _check_exact(values, converted, name)
    return converted


def _check_objects(values: Array, name: str) -> None:
    types = set(map(type, values))
    invalid_types = {
        t for t in types if not issubclass(t, Number | np.bool_) or issubclass(t, complex)
    }
    if invalid_types:
        raise_if_missing(find_missing_items(values), name)
        rows = [row for row, item in enumerate(values) if type(item) in invalid_types]
        raise TypeError(
            f"{name} must hold real numbers, but has {values[rows[0]]!r} at row {rows[0]} "
            f"({len(rows):,} such in all). {_suggest_remedy(values[rows[0]], name)}"
        )


def _suggest_remedy(item: object, name: str) -> str:
    is_struct = isinstance(item, dict) and item.keys() == {"type", "size", "indices", "values"}
    if is_struct or type(item).__name__ in ("DenseVector", "SparseVector"):
        return SPARK_VECTOR_ADVICE.format(name=name)
    if isinstance(item, list | tuple | dict) or getattr(item, "ndim", 0) > 0:
        return "Pass one number for each row: of class probabilities, the positive class's."
    return "Convert them to floats, and check that the labels come first and the scores second."


def _check_exact(values: Array, converted: Array, name: str) -> None:
    """Rejects integers that were rounded, and other numbers that rounding made equal."""
    if values.dtype.kind == "O":
        large_rows = np.flatnonzero(np.abs(converted) >= 2.0**53).tolist()
        integer_rows = [row for row in large_rows if isinstance(values[row], Integral)]
        if rows := [row for row in integer_rows if int(values[row]) != float(converted[row])]:
            raise _make_inexact_error(name, format_value(values[rows[0]]), rows[0], len(rows))
    if (values != converted).any():
        order = np.argsort(converted, kind="stable")
        a, b = order[:-1], order[1:]
        colliding_rows = np.sort(b[(converted[a] == converted[b]) & (values[a] != values[b])])
        if len(colliding_rows):
            raise _make_inexact_error(
                name,
                format_value(values[colliding_rows[0]]),
                int(colliding_rows[0]),
                len(colliding_rows),
            )


def make_score_error(scores: NumericColumn, name: str, row: int, count: int) -> InputError:
    """Returns the error for a score that the kernel rejected."""
    value = format_value(take_rows(scores, [row])[0])
    if scores.dtype.kind != "f":
        return _make_inexact_error(name, value, row, count)
    remedy = "Scores must be finite: repair them, or drop those rows from every argument."
    return InputError(name, f"the score {value}", row, count, remedy)


def make_weight_error(weights: NumericColumn, name: str, row: int, count: int) -> InputError:
    """Returns the error for a weight that the kernel rejected."""
    remedy = "Weights must be finite and not negative; 0 leaves a row out."
    return InputError(
        name, f"the weight {format_value(take_rows(weights, [row])[0])}", row, count, remedy
    )


def _make_inexact_error(name: str, value: str, row: int, count: int) -> InputError:
    problem = f"the score {value}, which float64 would merge with its neighbours,"
    return InputError(name, problem, row, count, _ROUNDING_REMEDY)


def format_value(value: object) -> str:
    return str(value).replace("nan", "NaN")
