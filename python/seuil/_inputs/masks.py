"""The `where` mask, and flattening images into rows."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, cast

import numpy as np

from seuil._core.columns import Column
from seuil._errors import InputError
from seuil._inputs.alignment import check_aligned
from seuil._inputs.containers import (
    DictionaryEncodedColumn,
    NumericColumn,
    read_array,
    read_column,
    to_array,
)
from seuil._typing import Array, BoolArray


def flatten_images(arguments: Mapping[str, Any]) -> list[Array | None]:
    """Flattens each argument that is not None. The first two must have one shape, to which the
    others may broadcast if they have as many dimensions."""
    check_aligned(arguments)
    where = arguments.get("where")
    for name, value in arguments.items():
        if isinstance(value, Mapping):
            raise TypeError(
                f"{name} must be one array for images. For several, flatten every argument."
            )
    arrays = {
        n: None if v is None else read_array(strip_excluded_mask(v, where), n)
        for n, v in arguments.items()
    }
    (label_name, labels), (name, scores) = list(arrays.items())[:2]
    if labels is None or scores is None:
        raise TypeError(f"{label_name} must be an array of labels, not None.")
    if labels.shape != scores.shape:
        raise ValueError(
            f"{label_name} has shape {labels.shape} and {name} has {scores.shape}. Images "
            "and volumes need one score for each label: drop or index any axis of channels."
        )
    return [
        None if v is None else broadcast_to_scores(v, scores.shape, n).reshape(-1)
        for n, v in arrays.items()
    ]


def strip_excluded_mask(value: Any, where: object) -> Any:
    """Returns the data of a masked array if `where` excludes every masked value, and otherwise
    `value`."""
    is_masked = isinstance(value, np.ndarray) and hasattr(value, "mask")
    # `filter_rows` handles a single column.
    if where is None or not is_masked or value.ndim < 2:
        return value
    mask = validate_booleans(read_array(where, "where"))
    mask = mask[:, None] if (mask.ndim, value.ndim) == (1, 2) else mask
    has_included_masked_value = (
        np.ma.getmaskarray(value) & broadcast_to_scores(mask, value.shape, "where")
    ).any()
    return value if has_included_masked_value else np.ma.getdata(value)


def broadcast_to_scores(values: Array, shape: tuple[int, ...], name: str) -> Array:
    """The values in the shape of the scores, repeated along any axis of length 1."""
    has_same_rank = values.ndim == len(shape)
    if not (
        has_same_rank
        and all(length in (1, size) for length, size in zip(values.shape, shape, strict=True))
    ):
        raise ValueError(
            f"{name} has shape {values.shape} and the scores {shape}. Give it the same shape, or "
            "a length of 1 on the axes along which it is the same."
        )
    return values if values.shape == shape else np.broadcast_to(values, shape)


def read_mask(where: object) -> NumericColumn:
    """A column of booleans."""
    values = where if isinstance(where, Column) else read_column(where, "where")
    return validate_booleans(
        to_array(values) if isinstance(values, DictionaryEncodedColumn) else values
    )


def validate_booleans[N: NumericColumn](mask: N) -> N:
    if mask.dtype.kind == "b":
        return mask
    # An empty list has no type of its own, and a Python list in a table holds objects.
    if isinstance(mask, np.ndarray) and all(isinstance(v, bool | np.bool_) for v in mask.flat):
        return cast("N", mask.astype(bool))
    raise TypeError(
        f"where must hold booleans, but its dtype is {mask.dtype}. Pass a condition, such as "
        "y_true != -100 or valid == 1."
    )


@contextmanager
def remap_error_rows(mask: BoolArray | None) -> Iterator[None]:
    """Converts the row of an `InputError` from an index among the rows of `mask` to an index
    among all rows."""
    try:
        yield
    except InputError as error:
        if mask is None:
            raise
        row = int(np.flatnonzero(mask)[error.row])
        raise InputError(error.argument, error.problem, row, error.count, error.remedy) from None
