"""How precisely the scores were stored, which decides how a threshold is rounded.

NumPy has no bfloat16 or float8. Such scores are read as float32, which holds them exactly, and
their dtype carries the name of the original format as metadata. `==` ignores metadata, so compare
and store these dtypes by `get_dtype_name`, and combine them with `promote_dtypes`.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from seuil._typing import Array, Dtype, FloatArray


class _FloatFormat(NamedTuple):
    fraction_bits: int
    #: The exponent of the smallest normal number.
    min_exponent: int
    max_value: float


_FORMATS = {
    "bfloat16": _FloatFormat(7, -126, 255 * 2.0**120),
    "float8_e3m4": _FloatFormat(4, -2, 15.5),
    "float8_e4m3": _FloatFormat(3, -6, 240),
    "float8_e4m3fn": _FloatFormat(3, -6, 448),
    "float8_e4m3fnuz": _FloatFormat(3, -7, 240),
    "float8_e4m3b11fnuz": _FloatFormat(3, -10, 30),
    "float8_e5m2": _FloatFormat(2, -14, 57344),
    "float8_e5m2fnuz": _FloatFormat(2, -15, 57344),
    "float6_e2m3fn": _FloatFormat(3, 0, 7.5),
    "float6_e3m2fn": _FloatFormat(2, -2, 28),
    "float4_e2m1fn": _FloatFormat(1, 0, 6),
}
_METADATA_KEY = "seuil_format"
#: The dtype of each format that NumPy lacks, by the name that PyTorch and JAX give it.
NARROW_DTYPES: dict[str, Dtype] = {
    name: np.dtype("f4", metadata={_METADATA_KEY: name}) for name in _FORMATS
}
#: Every dtype that thresholds can have, by `get_dtype_name`.
DTYPES_BY_NAME: dict[str, Dtype] = {
    n: np.dtype(n) for n in ("float16", "float32", "float64")
} | NARROW_DTYPES
# A lookup table, because `dtype.name` is as slow as a whole call on a small input.
_NAMES = {"e": "float16", "f": "float32", "d": "float64"}

FLOAT64 = np.dtype(np.float64)


def get_dtype_name(dtype: Dtype) -> str:
    narrow: str | None = dtype.metadata.get(_METADATA_KEY) if dtype.metadata else None
    return narrow or _NAMES.get(dtype.char) or dtype.name


def get_score_dtype(column: object, read_dtype: Dtype) -> Dtype:
    """The dtype of the thresholds, from the user's column and the dtype that it was read as."""
    if read_dtype.kind != "f":
        return DTYPES_BY_NAME["float64"]
    if read_dtype.itemsize == 4 and type(column) is not np.ndarray:
        # The kernel reads a bfloat16 tensor in place, and calls the column float32.
        return NARROW_DTYPES.get(
            str(getattr(column, "dtype", "")).removeprefix("torch."), read_dtype
        )
    return read_dtype


def promote_dtypes(dtypes: Iterable[Dtype]) -> Dtype:
    """The dtype of scores of these dtypes, pooled."""
    names = set(map(get_dtype_name, dtypes))
    if len(names) == 1:
        return DTYPES_BY_NAME[names.pop()]
    return DTYPES_BY_NAME["float64" if "float64" in names else "float32"]


def get_min_positive(dtype: Dtype) -> float:
    """The smallest score above 0 that the dtype holds."""
    if (narrow := _FORMATS.get(get_dtype_name(dtype))) is not None:
        return 2.0 ** (narrow.min_exponent - narrow.fraction_bits)
    return float(np.finfo(dtype).smallest_subnormal)


def round_to_dtype(values: FloatArray, dtype: Dtype) -> Array:
    """Rounds to `dtype`, with ties to even and overflow to infinity."""
    with np.errstate(over="ignore", under="ignore"):
        # PyTorch and JAX also round to float32 first, and to the narrow format from there.
        rounded: Array = values.astype(dtype.type)
    narrow = _FORMATS.get(get_dtype_name(dtype)) if dtype.metadata else None
    if narrow is None:
        return rounded
    wide = rounded.astype(np.float64)
    exponents = np.maximum(np.frexp(wide)[1] - 1, narrow.min_exponent)
    steps = np.ldexp(1.0, exponents - narrow.fraction_bits)
    nearest = np.rint(wide / steps) * steps
    overflows = np.abs(nearest) > narrow.max_value
    rounded[...] = np.where(overflows, np.copysign(np.inf, nearest), nearest)
    return rounded


def get_kernel_dtype(dtype: Dtype) -> Dtype:
    """Returns the dtype in which the kernel stores scores of the float `dtype`."""
    return FLOAT64 if dtype.itemsize == 8 else np.dtype(np.float32)
