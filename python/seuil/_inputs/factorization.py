"""Factorizing key columns: groups, clusters, sites and text labels."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any, TypeGuard, cast

import numpy as np
from numpy.typing import NDArray

from seuil._core import columns as kernel
from seuil._inputs.alignment import check_length
from seuil._inputs.containers import (
    NATIVE_DTYPES,
    DictionaryEncodedColumn,
    NumericColumn,
    raise_if_missing,
    read_array,
    read_column,
    take_rows,
)
from seuil._inputs.missing_values import find_missing_items
from seuil._inputs.tables import is_table, split_columns
from seuil._inputs.time_zones import normalize_times
from seuil._typing import Array, IndexArray
from seuil._utils.records import InternalRecord

#: The name in a result of a single key column.
DEFAULT_KEY_NAME = "group"


@dataclass(frozen=True)
class Factorization(InternalRecord, tag="factorization"):
    """Each row's index into `values`, which are unique, all used, and in order of appearance.

    With several key columns, `values` is a structured array with a field for each.
    """

    codes: NDArray[np.uint32]
    values: Array

    def argsort(self) -> IndexArray:
        """Returns the codes sorted by value, or unsorted if the values are not comparable."""
        if self.values.dtype.names is None:
            return _argsort_uniques(self.values)
        return np.lexsort(
            [_rank_objects(values) for values in reversed(self.to_columns().values())]
        )

    def to_list(self) -> list[Any]:
        """The values as Python objects, which are tuples if there are several key columns."""
        if self.values.dtype.names is None:
            return _to_objects(self.values)
        return list(zip(*map(_to_objects, self.to_columns().values()), strict=True))

    def to_columns(self, name: str = DEFAULT_KEY_NAME) -> dict[str, Array]:
        """The values as the columns of a table: one called `name`, or one for each key column."""
        return split_keys(self.values, name)

    def take(self, rows: Array | slice) -> Factorization:
        """Returns the factorization of some rows."""
        subset = factorize(self.codes[rows], "")
        return Factorization(subset.codes, self.values[subset.values])


def read_factorization(value: object, name: str, row_count: int) -> Factorization:
    """Factorizes a column, a table or a list of columns that has `row_count` rows and no missing
    value."""
    key_columns = _split_key_columns(value, name, row_count)
    columns = {
        column_name: read_column(values, column_name)
        for values, column_name in key_columns.values()
    }
    for column_name, key_column in columns.items():
        length = len(
            key_column.codes if isinstance(key_column, DictionaryEncodedColumn) else key_column
        )
        check_length(column_name, length, "the scores", row_count)
    if len(columns) == 1:
        return factorize(key_column, column_name)
    return _factorize_jointly(list(key_columns), columns)


def factorize(column: NumericColumn | DictionaryEncodedColumn, name: str) -> Factorization:
    if isinstance(column, DictionaryEncodedColumn) and column.is_dense:
        factorization = Factorization(cast("Array", column.codes), column.values)
    else:
        factors = _factorize_column(
            column.codes if isinstance(column, DictionaryEncodedColumn) else column, name
        )
        factorization = Factorization(factors.codes, _take_values(column, factors.first_rows))
    _check_no_missing(factorization, name)
    return factorization


def is_nested_list(value: object) -> TypeGuard[Sequence[Sized]]:
    """Whether `value` is a list of key columns, or a list with the keys of each row."""
    return isinstance(value, list | tuple) and bool(value) and _is_sized(value[0])


def _split_key_columns(value: Any, name: str, row_count: int) -> dict[str, tuple[Any, str]]:
    """Each key column by its name in a result, with what to call it in a message."""
    if is_nested_list(value):
        # A list of `row_count` items holds one key a row, unless its items are themselves columns.
        if len(value) != row_count or (
            len(value[0]) == row_count and not isinstance(value[0], tuple)
        ):
            return _name_listed_columns(value, name)
        value = read_array(value, name)
    elif type(getattr(value, "dtype", None)).__name__ == "Struct":
        value = value.struct.unnest()
    elif str(getattr(value, "type", "")).startswith("struct<"):
        value = dict(zip((field.name for field in value.type), value.flatten(), strict=True))
    shape: tuple[int, ...] = getattr(value, "shape", ())
    if shape[1:] == (1,) or not (is_table(value) or len(shape) == 2):
        return {DEFAULT_KEY_NAME: (value, name)}
    columns = split_columns(value, name)
    if not columns:
        raise ValueError(f"{name} has no columns. Pass one or more columns of keys.")
    column_names = [key if isinstance(key, str) else None for key in columns]
    return dict(zip(_choose_column_names(column_names), columns.values(), strict=True))


def _is_sized(value: object) -> bool:
    is_scalar = isinstance(value, str | bytes | frozenset) or getattr(value, "ndim", 1) == 0
    return hasattr(value, "__len__") and not is_scalar


def _name_listed_columns(columns: Any, name: str) -> dict[str, tuple[Any, str]]:
    names = _choose_column_names([getattr(values, "name", None) for values in columns])
    return {names[index]: (values, f"{name}[{index}]") for index, values in enumerate(columns)}


def _choose_column_names(column_names: list[Any]) -> list[str]:
    """Returns `column_names` if they are distinct, non-empty text, and else numbered names."""
    if all(isinstance(name, str) and name for name in column_names) and len(
        set(column_names)
    ) == len(column_names):
        return column_names
    return [f"group_{index}" for index in range(len(column_names))]


def factorize_columns(
    columns: Mapping[str, NumericColumn | DictionaryEncodedColumn],
) -> kernel.Factors:
    """Numbers the distinct rows of some columns, whose keys name them in an error."""
    parts = [_encode_objects(column, name) for name, column in columns.items()]
    return kernel.factorize_jointly([*map(_get_comparable, parts)])


def split_keys(values: Array, name: str = DEFAULT_KEY_NAME) -> dict[str, Array]:
    """Returns the fields of compound keys, or else `values` as the column `name`."""
    if values.dtype.names is None:
        return {name: values}
    return {field: values[field].copy() for field in values.dtype.names}


def make_compound_keys(columns: Mapping[str, Array]) -> Array:
    """Returns a structured array with a field for each of several key columns."""
    dtypes = [(n, object if c.dtype.kind == "T" else c.dtype) for n, c in columns.items()]
    values = np.empty(len(next(iter(columns.values()))), dtypes)
    for name, column in columns.items():
        values[name] = column
    return values


def _factorize_jointly(
    names: list[str], columns: dict[str, NumericColumn | DictionaryEncodedColumn]
) -> Factorization:
    factors = factorize_columns(columns)
    fields = [_take_values(column, factors.first_rows) for column in columns.values()]
    for column_name, field in zip(columns, fields, strict=True):
        _check_no_missing(Factorization(factors.codes, field), column_name)
    return Factorization(factors.codes, make_compound_keys(dict(zip(names, fields, strict=True))))


def _encode_objects(
    column: NumericColumn | DictionaryEncodedColumn, name: str
) -> NumericColumn | DictionaryEncodedColumn:
    """Dictionary-encodes a column of text or objects."""
    if (
        not isinstance(column, np.ndarray)
        or column.dtype in NATIVE_DTYPES
        or column.dtype.kind in "mM"
    ):
        return column
    factors = _factorize_column(column, name)
    return DictionaryEncodedColumn(
        factors.codes, take_rows(column, factors.first_rows), is_dense=True
    )


def _get_comparable(column: NumericColumn | DictionaryEncodedColumn) -> NumericColumn:
    """Numbers that are equal where the values are."""
    if isinstance(column, DictionaryEncodedColumn):
        return column.codes
    return column.view(np.int64) if isinstance(column, np.ndarray) and _is_time(column) else column


def _is_time(values: Array) -> bool:
    return values.dtype.kind in "mM"


def _take_values(column: NumericColumn | DictionaryEncodedColumn, rows: NDArray[np.uintp]) -> Array:
    return (
        column.values[take_rows(column.codes, rows)]
        if isinstance(column, DictionaryEncodedColumn)
        else take_rows(column, rows)
    )


def _check_no_missing(keys: Factorization, name: str) -> None:
    if (is_missing := find_missing_items(keys.values)).any():
        raise_if_missing(is_missing[keys.codes], name)


def _factorize_column(column: NumericColumn, name: str) -> kernel.Factors:
    column = column if isinstance(column, kernel.Column) else normalize_times(column)
    if isinstance(column, kernel.Column) or column.dtype in NATIVE_DTYPES or _is_time(column):
        return kernel.factorize(_get_comparable(column))
    if column.dtype.kind in "US" and column.itemsize:
        # A copy, since the kernel borrows these bytes while other threads run.
        return kernel.factorize_bytes(column.copy().view(np.uint8), column.itemsize)
    try:
        return kernel.factorize_objects(np.require(column, dtype=object, requirements="A"))
    except TypeError as error:
        if any(item is np.ma.masked for item in column):
            raise_if_missing(find_missing_items(column), name)
        raise TypeError(f"{name} must hold numbers or text, one per row ({error}).") from None


def _argsort_uniques(values: Array) -> IndexArray:
    """Returns the indices that sort distinct `values`."""
    if values.dtype.kind in "iu" and len(values) > 1000:
        minimum = values.min()
        if (span := int(values.max()) - int(minimum)) < 4 * len(values):
            # The range is below `4 * len(values)`, so use a counting sort with index
            # `value - minimum`.
            indices = np.full(span + 1, -1)
            indices[np.subtract(values, minimum, dtype=np.intp, casting="unsafe")] = np.arange(
                len(values)
            )
            return np.asarray(indices[indices >= 0])
    try:
        return np.argsort(normalize_times(values))
    except TypeError:
        return np.arange(len(values))


def _rank_objects(values: Array) -> Array:
    """The values, or their ranks if they are text or objects, which are slow to compare."""
    if values.dtype in NATIVE_DTYPES or _is_time(values):
        return values
    factorization = factorize(values, "by")
    return np.argsort(_argsort_uniques(factorization.values))[factorization.codes]


def _to_objects(values: Array) -> list[Any]:
    # `tolist` would turn nanosecond times into integers.
    if _is_time(values) and np.datetime_data(values.dtype)[0] == "ns":
        return list(values)
    if len(values) and getattr(values[0], "tzinfo", None) is not None:
        # Both occurrences of a repeated local time would be one key of a dict.
        distinct = normalize_times(values)
        values = distinct if len(set(distinct)) > len(set(values)) else values
    return list(values.tolist())
