"""An accumulator's batch of several score columns."""

from collections.abc import Mapping
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np

from seuil._inputs.alignment import check_aligned
from seuil._inputs.containers import import_stream, read_array
from seuil._inputs.dtypes import get_dtype_name
from seuil._inputs.label_pair import LabelPair
from seuil._inputs.masks import strip_excluded_mask
from seuil._inputs.matrices import iter_columns, merge_labels, read_matrix, stack_columns


class MatrixBatch:
    """A validated batch with several score columns."""

    def __init__(
        self,
        y_true: object,
        y_score: Any,
        weights: object,
        pos_label: object,
        where: object,
        column_count: int,
    ) -> None:
        arguments = {"y_true": y_true, "y_score": y_score, "sample_weight": weights, "where": where}
        check_aligned(arguments)
        self.names = _get_column_names(y_score)
        for name in ("y_true", "where"):
            if (
                self.names
                and len(names := _get_column_names(arguments[name])) > 1
                and names != self.names
            ):
                raise ValueError(
                    f"{name} and y_score have different column names. Put them in the same order "
                    "under the same names, or pass either as an array to pair them by position."
                )
        if not self.names:
            # Without names, all arguments are paired by position, as arrays.
            y_true, y_score, weights, where = (
                value
                if value is None or isinstance(value, Mapping)
                else read_array(strip_excluded_mask(import_stream(value, name), where), name)
                for name, value in arguments.items()
            )
        shape = (None, len(self.names)) if self.names else np.shape(y_score)
        if shape[1:] != (column_count,):
            raise ValueError(
                f"y_score has shape {shape}, and this accumulator takes a matrix of "
                f"{column_count:,} columns. Pass a row for each case."
            )
        #: The dtype name of each column of a table. The matrix has the widest of them.
        self.precisions: tuple[str, ...] = ()
        self._columns = (
            c for _, c in iter_columns(y_true, y_score, weights, pos_label, "y_score", where)
        )
        if (matrix := read_matrix(y_true, y_score, weights, pos_label, where)) is not None:
            # If a row is invalid, reading by column raises an error that names its column.
            with suppress(ValueError):
                self.matrix, self.weight = matrix, matrix.sum_weights()
                return
        columns = list(self._columns)
        self._columns = (rows for rows in columns)
        self.matrix = stack_columns(columns, columns[0].input_row_count, has_mask=where is not None)
        self.weight = self.matrix.sum_weights()
        self.precisions = tuple(get_dtype_name(rows.dtype) for rows in columns if self.names)

    def merge_labels(self, earlier: LabelPair) -> LabelPair:
        """Returns the labels of earlier batches and of this one."""
        if earlier.has_third_label(self.matrix.label_pair):
            return reduce(merge_labels, self._columns, earlier)
        return earlier.merge(self.matrix.label_pair)


def merge_column_names(earlier: tuple[str, ...], later: tuple[str, ...]) -> tuple[str, ...]:
    """Returns the column names to keep. Batches are pooled by position, so a name that moves
    raises."""
    if earlier != later:
        indices = {name: index for index, name in enumerate(earlier)}
        for index, name in enumerate(later):
            if indices.get(name, index) != index:
                raise ValueError(
                    f"the column {name!r} has index {indices[name]} in some batches and {index} in "
                    "others. Put the columns of every batch in the same order."
                )
    return earlier or later


def _get_column_names(value: object) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        return tuple(map(str, value))
    # An Arrow table's `columns` are its values, so `column_names` is tried first.
    return tuple(map(str, getattr(value, "column_names", getattr(value, "columns", ()))))
