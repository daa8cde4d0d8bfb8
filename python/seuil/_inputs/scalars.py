"""Validating the arguments that are not columns."""

import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from seuil import _core
from seuil._inputs.containers import read_array
from seuil._inputs.dtypes import FLOAT64, get_min_positive, round_to_dtype
from seuil._typing import Dtype, FloatArray


def validate_float(value: object, name: str) -> float:
    if type(value) is not float and type(value) is not int:
        value = _unwrap_scalar(value, name)
        # A Decimal is a Number but not a Real.
        is_real = isinstance(value, numbers.Number) and not np.iscomplexobj(value)  # type: ignore[arg-type]
        if isinstance(value, bool) or not is_real:
            raise TypeError(f"{name} must be a number, not {value!r}.")
        if isinstance(value, np.floating):
            # Read np.float32(0.1) as the decimal 0.1.
            return float(str(value))
    try:
        return float(value)  # type: ignore[arg-type]
    except OverflowError:
        raise ValueError(f"{name} is too large for a float.") from None


def validate_non_negative(value: object, name: str) -> float:
    number = validate_float(value, name)
    if not 0 <= number < math.inf:
        raise ValueError(f"{name} must be finite and 0 or more, not {value!r}.")
    return number


def validate_positive(value: object, name: str) -> float:
    number = validate_float(value, name)
    if not 0 < number < math.inf:
        raise ValueError(f"{name} must be finite and above 0, not {value!r}.")
    return number


def validate_proportion(value: object, name: str, *, strict: bool = False) -> float:
    """A number from 0 to 1, or strictly between them."""
    number = validate_float(value, name)
    if not (0 < number < 1 if strict else 0 <= number <= 1):
        valid_range = "strictly between 0 and 1" if strict else "from 0 to 1"
        raise ValueError(f"{name} must be {valid_range}, not {value!r}. Write 95% as 0.95.")
    return number


def validate_integer(value: object, name: str, minimum: int, maximum: int) -> int:
    value = _unwrap_scalar(value, name)
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"{name} must be an integer, not {value!r}.")
    if not minimum <= value <= maximum:
        raise ValueError(f"{name} must be from {minimum:,} to {maximum:,}, not {value!r}.")
    return int(value)


def validate_floats(values: ArrayLike, name: str, *, copy: bool | None = True) -> FloatArray:
    """A number or an array of numbers, as a float64 array. `copy` is as in `np.array`."""
    if type(values) is np.ndarray and values.dtype is FLOAT64:
        return np.array(values, order="C", copy=copy)
    is_scalar_or_masked = type(values) is float or type(values) is int or hasattr(values, "mask")
    array = np.asarray(values) if is_scalar_or_masked else read_array(values, name)
    if array.dtype.kind == "O":
        array = np.reshape([validate_float(item, name) for item in array.flat], array.shape)
    if array.dtype.kind not in "biuf" or (hasattr(values, "mask") and np.ma.is_masked(values)):
        raise TypeError(f"{name} must be a number or an array of numbers, not {values!r}.")
    return np.array(array, dtype=np.float64, order="C", copy=copy)


def validate_proportions(values: ArrayLike, name: str) -> FloatArray:
    """A number or an array of numbers from 0 to 1, as a new float64 array."""
    return np.array(read_proportions(values, name))


def read_proportions(values: ArrayLike, name: str, *, allow_nan: bool = False) -> Any:
    """The same as a float, or as an array that may be `values` itself."""
    if type(values) is float and 0 <= values <= 1:
        return values
    array = validate_floats(values, name, copy=None)
    if not _core.are_within(array.ravel(), 0, 1, allow_nan):
        is_invalid = (array < 0) | (array > 1) | (np.isnan(array) & (not allow_nan))
        validate_proportion(float(array[is_invalid][0]), name)
    return array


def apply_elementwise(kernel: Callable[..., Any], operands: tuple[Any, ...], *options: Any) -> Any:
    """Calls an elementwise function of the kernel on numbers and arrays, which broadcast. Returns
    a float unless some array has a dimension."""
    shapes = {operand.shape for operand in operands if type(operand) not in (float, int)}
    if not shapes or (len(shapes) == 1 and len(min(shapes)) == 1):
        return kernel(*operands, *options)
    shape = np.broadcast_shapes(*map(np.shape, operands))
    columns = (np.broadcast_to(o, shape).reshape(-1) if np.ndim(o) else float(o) for o in operands)
    results = kernel(*columns, *options)
    return results.reshape(shape) if shape else results


def read_threshold(value: object, name: str) -> float:
    """Validates one threshold. `validate_float` would read np.float32(0.7) as 0.7, which is a
    different float64 threshold."""
    validate_float(value, name)
    return round_threshold(float(value), FLOAT64, name)  # type: ignore[arg-type]


def round_threshold(value: ArrayLike, dtype: Dtype, name: str = "threshold") -> float:
    """`round_thresholds` of one threshold. The common cases skip making an array."""
    if type(value) is float and not dtype.metadata:
        if dtype.itemsize == 8 and not math.isnan(value):
            return value
        if dtype.itemsize == 4 and 1e-37 < abs(value) < 1e38:
            return float(np.float32(value))
    return float(round_thresholds(value, dtype, name))


def round_thresholds(values: ArrayLike, dtype: Dtype, name: str) -> FloatArray:
    """Thresholds rounded to the scores' dtype, as NumPy rounds a Python float in `scores >= t`.

    A positive threshold never underflows to 0, which would flag the scores that are 0.
    """
    array = validate_floats(values, name)
    if not _core.are_within(array.ravel(), -math.inf, math.inf):
        raise ValueError(
            f"{name} holds NaN. Use inf to predict all negative, and -inf for all positive."
        )
    if dtype.itemsize < 8:
        np.maximum(array, get_min_positive(dtype), out=array, where=array > 0)
        array[...] = round_to_dtype(array, dtype)
    return array


def _unwrap_scalar(value: object, name: str) -> object:
    """The number in an array or a tensor of no dimensions; anything else as it is."""
    return read_array(value, name)[()] if getattr(value, "ndim", None) == 0 else value


def validate_option(value: object, name: str, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {choices}, not {value!r}.")
