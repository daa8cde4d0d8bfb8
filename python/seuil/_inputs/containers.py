"""Reading one column from any container. Containers are duck-typed, so their libraries are never
imported."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from seuil._core import columns as kernel
from seuil._errors import make_missing_value_error
from seuil._inputs.alignment import has_type_attribute, is_pandas, is_xarray, unwrap_narwhals
from seuil._inputs.dtypes import NARROW_DTYPES, promote_dtypes
from seuil._inputs.tensors import is_tensor, read_tensor, view_bfloat16_bits
from seuil._inputs.time_zones import to_zoned_datetimes
from seuil._typing import Array

type NumericColumn = Array | kernel.Column

#: The dtypes that the kernel reads in place.
NATIVE_DTYPES = frozenset(map(np.dtype, "?efd" + np.typecodes["AllInteger"]))
SELECT_POSITIVE_ADVICE = (
    "For the probabilities of two classes, pass {name}[:, 1]; for their logits, "
    "{name}[:, 1] - {name}[:, 0]."
)
# Polars' types that go through NumPy. Before 1.33 it exports some of them wrongly to Arrow.
_POLARS_BY_NUMPY = {"Date", "Datetime", "Duration", "Null", "List", "Array"}


@dataclass(frozen=True, slots=True)
class DictionaryEncodedColumn:
    """A column of indices into an array of distinct values, some of which may be unused."""

    codes: NumericColumn
    values: Array
    #: Whether the codes are a uint32 array that uses every value, in order of appearance.
    is_dense: bool = False


def read_column(value: Any, name: str) -> NumericColumn | DictionaryEncodedColumn:
    """Returns `value` as a one-dimensional column. Nulls and masked values raise; NaN does not."""
    if is_native(value):
        return value  # type: ignore[no-any-return]
    value = unwrap_narwhals(value)
    if is_xarray(value):
        # Its Arrow export is a table with the coordinates, and NumPy's would drop a time zone.
        value = value.data
    if is_pandas(value) and value.ndim == 1:
        if is_native(value := _read_pandas(value, name)):
            return value  # type: ignore[no-any-return]
    elif has_type_attribute(value, "to_physical") and hasattr(value, "dtype"):
        value = _read_polars(value, name)
    if isinstance(value, DictionaryEncodedColumn):
        return value
    if hasattr(value, "__arrow_c_stream__") or hasattr(value, "__arrow_c_array__"):
        if len(getattr(value, "shape", ())) < 2:
            if (imported := _read_arrow(value, name)) is not None:
                return imported
        elif hasattr(value, "columns"):
            _check_shape(value.shape, name)
            return read_column(value.iloc[:, 0] if is_pandas(value) else next(iter(value)), name)
    if (bits := view_bfloat16_bits(value, name)) is not None:
        _check_shape(bits.shape, name, value)
        return kernel.bfloat16(bits.reshape(-1))
    values = read_array(value, name)
    _check_shape(values.shape, name, value)
    return values[:, 0] if values.ndim == 2 else values


def import_stream(value: Any, name: str) -> Any:
    """Converts an Arrow stream, which may be readable only once, to an array. Returns any other
    `value` unchanged."""
    is_stream = not hasattr(value, "__len__") and hasattr(value, "__arrow_c_stream__")
    return to_array(read_column(value, name)) if is_stream else value


def read_array(value: Any, name: str) -> Array:
    """Returns `value` as an ndarray of any shape, in native byte order."""
    if isinstance(value, np.ndarray):
        # Only a subclass can be masked, and `np.ma` is slow to import.
        if type(value) is not np.ndarray and np.ma.is_masked(value):
            rows = np.flatnonzero(np.ma.getmaskarray(value).any(axis=tuple(range(1, value.ndim))))
            raise make_missing_value_error(name, int(rows[0]), len(rows), "masked")
        values = np.asarray(value)
    elif is_tensor(value):
        values = read_tensor(value, name)
    elif isinstance(value, list | tuple):
        values = _read_sequence(value, name)
    else:
        values = np.asarray(value)
    if values.dtype in NATIVE_DTYPES:
        return values
    if values.dtype.type.__module__ == "ml_dtypes":
        wider = np.dtype(np.int8 if "int" in values.dtype.name else np.float32)
        return values.astype(wider).view(NARROW_DTYPES.get(values.dtype.name, wider))
    return values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))


def take_rows(numbers: NumericColumn, rows: Array | list[int]) -> Array:
    """Returns the values at the indices `rows`."""
    if isinstance(numbers, np.ndarray):
        # Indexing would copy the kernel's unsigned indices to convert them.
        is_unsigned = isinstance(rows, np.ndarray) and rows.dtype == np.uintp
        return numbers[np.asarray(rows).view(np.intp) if is_unsigned else np.asarray(rows, np.intp)]
    values = kernel.identities(numbers, np.ascontiguousarray(rows, dtype=np.uintp))
    return (values.view(np.float64) if numbers.dtype.kind == "f" else values).astype(numbers.dtype)


def to_array(column: NumericColumn | DictionaryEncodedColumn) -> Array:
    """The whole column as one array, copied if it is not one already."""
    if isinstance(column, DictionaryEncodedColumn):
        return column.values[to_array(column.codes)]
    return column if isinstance(column, np.ndarray) else take_rows(column, np.arange(len(column)))


def is_native(value: object) -> bool:
    """Whether the kernel reads `value` without conversion."""
    return type(value) is np.ndarray and value.ndim == 1 and value.dtype in NATIVE_DTYPES


def raise_if_missing(missing_mask: Array, name: str) -> None:
    if missing_mask.any():
        raise make_missing_value_error(
            name, int(missing_mask.argmax()), int(np.count_nonzero(missing_mask))
        )


def is_missing(item: Any) -> bool:
    """Whether an object is None, NaN, NaT, masked or pandas' NA."""
    if item is None or type(item).__name__ in ("NAType", "MaskedConstant"):
        return True
    differs = item != item
    return isinstance(differs, bool | np.bool_) and bool(differs)


def _check_shape(shape: tuple[int, ...], name: str, value: object = None) -> None:
    if not shape and hasattr(value, "__arrow_c_stream__"):
        raise TypeError(
            f"{name} is an Arrow stream, but not of one column of numbers, booleans or text. "
            "Select one such column first."
        )
    if not shape:
        raise TypeError(
            f"{name} must be a list, an array or a column, not {type(value).__name__}. "
            "Collect its values in a list first."
        )
    if shape[1:] not in ((), (1,)):
        alternatives = (
            "pool its values with .ravel(), or evaluate each column with seuil.sweep_columns."
        )
        remedy = f"Pass one column, {alternatives}"
        if name.startswith(("by", "cluster")):
            remedy = "Pass each key as a column of its own."
        elif name == "sample_weight":
            remedy = "Pass one weight for each row. To leave out single cells, use `where`."
        elif shape[1:] == (2,):
            remedy = f"{SELECT_POSITIVE_ADVICE.format(name=name)} Otherwise, {alternatives}"
        raise ValueError(f"{name} must have one value per row, but has shape {shape}. {remedy}")


def _read_pandas(series: Any, name: str) -> Any:
    if isinstance(series.dtype, np.dtype):
        return series.to_numpy()
    values = series.array
    if "pyarrow" in getattr(series.dtype, "storage", ""):
        return values.__arrow_array__()
    dtype = getattr(series.dtype, "numpy_dtype", None)
    if dtype is not None and dtype.kind in "biuf":
        # A nullable column without nulls gives a view, which avoids copying its mask.
        with suppress(ValueError):
            view = values.to_numpy(dtype=dtype)
            if np.may_share_memory(view[:1], values[:1].to_numpy(dtype)):
                return view
    raise_if_missing(np.asarray(values.isna()), name)
    if hasattr(values, "categories"):
        return DictionaryEncodedColumn(values.codes, read_array(values.categories.to_numpy(), name))
    if getattr(series.dtype, "tz", None) is not None:
        factors = kernel.factorize(values.asi8)
        uniques = values.take(factors.first_rows.astype(np.intp)).to_numpy(dtype=object)
        return DictionaryEncodedColumn(factors.codes, uniques, is_dense=True)
    return values.to_numpy(dtype=dtype)


def _read_polars(series: Any, name: str) -> Any:
    """Returns `series` unchanged if it can be read through Arrow, and otherwise its values."""
    type_name = series.dtype.base_type().__name__
    if type_name == "Object":
        # Exporting an Object column can abort the process.
        raise TypeError(
            f"{name} is a Polars Object column. Give it a dtype, or pass {name}.to_list()."
        )
    if series.null_count():
        raise make_missing_value_error(name, series.is_null().arg_true()[0], series.null_count())
    if type_name in ("Int128", "UInt128"):
        narrowed = series.cast(int, strict=False)
        return np.array(series.to_list(), dtype=object) if narrowed.null_count() else narrowed
    if type_name in ("Categorical", "Enum"):
        factors = kernel.factorize(_get_numbers(kernel.from_arrow(series.to_physical())))
        uniques = series.gather(factors.first_rows.astype(np.int64)).to_list()
        return DictionaryEncodedColumn(
            factors.codes, np.array(uniques, dtype=object), is_dense=True
        )
    if type_name == "Datetime" and series.dtype.time_zone:
        timestamps = _get_numbers(kernel.from_arrow(series.to_physical()))
        return _encode_zoned_times(timestamps, series.dtype.time_unit, series.dtype.time_zone, name)
    if type_name in ("Time", "Decimal"):
        return np.array(series.to_list(), dtype=object)
    if type_name == "Struct":
        return series.struct.unnest()
    return series.to_numpy() if type_name in _POLARS_BY_NUMPY else series


def _read_arrow(source: object, name: str) -> NumericColumn | DictionaryEncodedColumn | None:
    """Imports an Arrow column. Returns None for a type that its library must convert."""
    try:
        column = kernel.from_arrow(source)
    except ValueError as error:
        # An exception crosses the stream interface only as the text of its traceback.
        if re.search(r"(^|: )KeyboardInterrupt\b(?!.*\n.*\w)", str(error), re.MULTILINE):
            raise KeyboardInterrupt from None
        raise ValueError(
            f"{name} could not be read as Arrow data: {error}. Fix that, or pass a NumPy array."
        ) from error
    if column.null_count:
        raise make_missing_value_error(name, column.first_null, column.null_count)
    return None if column.numbers is None else _decode_arrow_column(column, name)


def _decode_arrow_column(
    column: kernel.ArrowColumn, name: str
) -> NumericColumn | DictionaryEncodedColumn:
    numbers = _get_numbers(column)
    if (strings := column.strings) is not None:
        return DictionaryEncodedColumn(numbers, np.array(strings, dtype=object), is_dense=True)
    if column.zone is not None:
        return _encode_zoned_times(numbers, column.unit, column.zone, name)
    if column.dictionary is None:
        return numbers
    entries = _decode_arrow_column(column.dictionary, name)
    if not isinstance(entries, DictionaryEncodedColumn):
        factors = kernel.factorize(entries)
        entries = DictionaryEncodedColumn(
            factors.codes, take_rows(entries, factors.first_rows), is_dense=True
        )
    if entries.is_dense and len(entries.values) == len(entries.codes):
        return DictionaryEncodedColumn(numbers, entries.values)
    return DictionaryEncodedColumn(take_rows(entries.codes, to_array(numbers)), entries.values)


def _get_numbers(column: kernel.ArrowColumn) -> NumericColumn:
    return cast("NumericColumn", column.numbers)


def _encode_zoned_times(
    timestamps: NumericColumn, unit: str, zone: str, name: str
) -> DictionaryEncodedColumn:
    factors = kernel.factorize(timestamps)
    uniques = to_zoned_datetimes(take_rows(timestamps, factors.first_rows), unit, zone, name)
    return DictionaryEncodedColumn(factors.codes, uniques, is_dense=True)


def _read_sequence(items: list[Any] | tuple[Any, ...], name: str) -> Array:
    if items and isinstance(items[0], str):
        return np.fromiter(items, dtype=object, count=len(items))
    if type(items) is list and (homogeneous := kernel.from_list(items)) is not None:
        return homogeneous
    dtype = None
    if items and is_tensor(items[0]):
        items = [read_array(item, name) for item in items]
        if all(item.dtype.kind == "f" for item in items):
            dtype = promote_dtypes(item.dtype for item in items)
    try:
        values = np.asarray(items, dtype=dtype)
    except ValueError as error:
        raise ValueError(
            f"{name} holds items of different lengths. If they are batches, join them with "
            "np.concatenate, or use seuil.Accumulator."
        ) from error
    # NumPy would turn NaN among strings into "nan", and round a large integer among floats.
    is_lossy = values.dtype == np.float64 and bool((np.abs(values) >= 2.0**53).any())
    return np.array(items, dtype=object) if is_lossy or values.dtype.kind in "US" else values


def count_dimensions(value: Any) -> int:
    """The dimensions of an array, a tensor or nested lists."""
    if isinstance(value, list | tuple):
        return 1 + count_dimensions(value[0]) if value else 1
    # PyTorch's nested tensors raise when asked for their shape.
    if has_type_attribute(value, "to_physical") or not hasattr(value, "ndim"):
        return len(getattr(value, "shape", ()))
    return int(value.ndim)
