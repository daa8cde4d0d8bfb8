"""The reader of several score columns.

`iter_columns` reads any input, one column at a time, and raises the errors. `read_matrix` is a fast
path for plain arrays with no Python work per column; callers fall back to `iter_columns` on None.
"""

from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from seuil import _core
from seuil._errors import InputError
from seuil._inputs.alignment import check_aligned
from seuil._inputs.containers import (
    NATIVE_DTYPES,
    count_dimensions,
    import_stream,
    is_native,
    read_array,
)
from seuil._inputs.dtypes import get_kernel_dtype, get_score_dtype, promote_dtypes
from seuil._inputs.input_columns import ColumnNames, InputColumns
from seuil._inputs.label_pair import BINARY_LABELS, UNKNOWN_LABELS, LabelPair
from seuil._inputs.masks import strip_excluded_mask, validate_booleans
from seuil._inputs.tables import is_table, split_columns
from seuil._typing import Array, Dtype


class ScoreMatrix(NamedTuple):
    """Arrays with a row for each case. `labels` and `mask` have one column or one per score
    column."""

    #: Booleans, or 0 and 1.
    labels: Array
    scores: Array
    weights: Array | None
    mask: Array | None
    dtype: Dtype
    label_pair: LabelPair = BINARY_LABELS

    def sweep(self) -> _core.Tables | None:
        """Returns each column's table, or None if a row is invalid."""
        labels, scores, masks = (
            [] if values is None else list(np.atleast_2d(values.T))
            for values in (self.labels, self.scores, self.mask)
        )
        return _core.sweep_columns(labels, scores, self.weights, masks)

    def broadcast(self, values: Array) -> Array:
        """Returns one column, or a matrix, in the shape of the scores."""
        return values if values.ndim == 2 else np.broadcast_to(values[:, None], self.scores.shape)

    def sum_weights(self) -> float:
        """Returns the total weight of all cells. Raises `ValueError` if a row is invalid."""
        labels, weights, mask = (
            None if values is None else self.broadcast(values).reshape(-1)
            for values in (self.labels, self.weights, self.mask)
        )
        return sum(
            InputColumns(labels, self.scores.reshape(-1), weights, where=mask).count_classes()
        )


def read_matrix(
    y_true: object, y_scores: object, sample_weight: object, pos_label: object, where: object
) -> ScoreMatrix | None:
    """Returns None unless the arguments are plain arrays of matching shapes. Scores, weights and
    labels of 0 and 1 are not yet validated."""
    arguments = [v for v in (y_true, y_scores, sample_weight, where) if v is not None]
    is_plain = all(
        hasattr(v, "__dlpack__") and not (hasattr(v, "mask") or is_table(v)) for v in arguments
    )
    if not is_plain or count_dimensions(y_scores) != 2:
        return None
    scores, labels = read_array(y_scores, "y_scores"), read_array(y_true, "y_true")
    mask = None if where is None else validate_booleans(read_array(where, "where"))
    weights = None if sample_weight is None else read_array(sample_weight, "sample_weight")
    shapes = scores.shape, scores.shape[:1]
    if not (
        scores.dtype in NATIVE_DTYPES
        and labels.shape in shapes
        and (mask is None or mask.shape in shapes)
        and (weights is None or (is_native(weights) and weights.shape == shapes[1]))
    ):
        return None
    matrix = ScoreMatrix(labels, scores, weights, mask, get_score_dtype(y_scores, scores.dtype))
    if pos_label is None and labels.dtype in NATIVE_DTYPES:
        return matrix
    # Read the labels of all columns as one column.
    flat_labels = labels.reshape(-1)
    flat_mask = None if mask is None or mask.shape != labels.shape else mask.reshape(-1)
    positive = np.zeros(len(flat_labels), bool)
    try:
        rows = InputColumns(
            flat_labels, np.zeros(len(flat_labels), np.float32), None, pos_label, where=flat_mask
        )
        positive[rows.included_rows] = rows.validate().positive
    except ValueError, TypeError:
        return None
    return matrix._replace(labels=positive.reshape(labels.shape), label_pair=rows.label_pair)


def stack_columns(columns: list[InputColumns], row_count: int, *, has_mask: bool) -> ScoreMatrix:
    """Validates `columns`, which must have one pair of labels, and copies them to a matrix."""
    shape, dtype = (row_count, len(columns)), promote_dtypes(rows.dtype for rows in columns)
    labels, mask = np.zeros((2, *shape), bool)
    scores, weights = np.zeros(shape, get_kernel_dtype(dtype)), np.zeros(row_count)
    for index, rows in enumerate(columns):
        samples, cells = rows.validate(), (rows.included_rows, index)
        labels[cells], scores[cells], mask[cells] = samples.positive, samples.scores, True
        weights[cells[0]] = 1 if samples.weights is None else samples.weights
    return ScoreMatrix(
        labels,
        scores,
        weights if columns[0].is_weighted else None,
        mask if has_mask else None,
        dtype,
        reduce(merge_labels, columns, UNKNOWN_LABELS),
    )


def merge_labels(earlier: LabelPair, rows: InputColumns) -> LabelPair:
    """Returns the labels of earlier rows and of `rows`. A third label raises `InputError`."""
    pair = rows.label_pair
    is_conflict = pair is not earlier and earlier.has_third_label(pair)
    if is_conflict and len(invalid_rows := np.flatnonzero(~rows.validate().positive)):
        problem, row = (
            f"a third label, {pair.negative!r},",
            rows.get_input_index(int(invalid_rows[0])),
        )
        raise InputError(rows.names.label, problem, row, len(invalid_rows), earlier.format_remedy())
    return earlier.merge(pair)


def iter_columns(
    y_true: object,
    y_scores: object,
    sample_weight: object,
    pos_label: object,
    name: str,
    where: object = None,
) -> Iterator[tuple[Any, InputColumns]]:
    """Yields the key and the input columns of each score column. `name` is that of `y_scores` in
    errors."""
    arguments = {"y_true": y_true, name: y_scores, "sample_weight": sample_weight, "where": where}
    check_aligned({key: value for key, value in arguments.items() if not is_table(value)})
    y_true, y_scores = (strip_excluded_mask(value, where) for value in (y_true, y_scores))
    sample_weight = import_stream(sample_weight, "sample_weight")
    scores = split_columns(y_scores, name)
    labels = _pair_with_scores(y_true, "y_true", scores, name, by_name=is_table(y_scores))
    masks = _pair_with_scores(where, "where", scores, name, by_name=is_table(y_scores))
    for key, (label, label_name), (mask, _) in zip(scores, labels, masks, strict=True):
        score, score_name = scores[key]
        names = ColumnNames(label_name, score_name)
        yield key, InputColumns(label, score, sample_weight, pos_label, names, where=mask)


def _pair_with_scores(
    value: Any, value_name: str, scores: dict[Any, tuple[Any, str]], name: str, *, by_name: bool
) -> list[tuple[Any, str]]:
    """Returns a label or mask column for each score column, with its name in an error message."""
    value = (
        read_array(value, value_name)
        if isinstance(value, list | tuple)
        else import_stream(value, value_name)
    )
    if not is_table(value) and count_dimensions(value) != 2:
        return [(value, value_name)] * len(scores)
    columns = split_columns(value, value_name)
    if len(columns) == 1:
        return list(columns.values()) * len(scores)
    if len(columns) != len(scores):
        raise ValueError(
            f"{value_name} has {len(columns)} columns and {name} has {len(scores)}. Pass one "
            "column for all, or one for each column of scores."
        )
    if not (by_name and is_table(value)):
        return list(columns.values())
    if unpaired := [key for key in scores if key not in columns]:
        raise ValueError(
            f"{name} has the column {unpaired[0]!r} and {value_name} does not. Give both tables "
            "the same column names, or pass either as an array to pair them by position."
        )
    return [columns[key] for key in scores]
