"""Making a sweep for each group of rows, or for each column of scores."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from seuil import _core
from seuil._inputs.alignment import check_aligned, check_length
from seuil._inputs.containers import count_dimensions, is_native
from seuil._inputs.dtypes import get_dtype_name
from seuil._inputs.factorization import Factorization, split_keys
from seuil._inputs.group_keys import argsort_keys
from seuil._inputs.input_columns import InputColumns, read_grouped_rows
from seuil._inputs.matrices import iter_columns, read_matrix
from seuil._inputs.tables import is_table
from seuil._sweep.confusion import Choice
from seuil._sweep.group_table import TableRequest, count_groups, make_count_table, make_group_table
from seuil._sweep.rules import AnyRule
from seuil._sweep.sweep import sweep_input
from seuil._sweep.sweep_block import SweepBlock
from seuil._sweep.sweeps import Sweeps, make_key_array, make_sorted_sweeps, make_sweeps
from seuil._typing import Array
from seuil._utils.extras import set_public_module
from seuil._utils.records import get_record

# With fewer columns than this, and long ones, it is faster to sweep each on all threads.
_MIN_PARALLEL_COLUMNS = 8
_MIN_PARALLEL_ROWS = 1 << 16


@set_public_module
def sweep_groups(
    y_true: object,
    y_score: object,
    by: Any,
    sample_weight: object = None,
    pos_label: object = None,
    *,
    where: object = None,
) -> Sweeps:
    """A sweep for each group of rows.

    Parameters
    ----------
    y_true, y_score
        Each row's label, and its finite score; a higher score means positive. Arrays of one shape
        with three or more dimensions, such as images, are pooled.
    by
        Each row's key, which may not be missing. A table or a list of columns makes tuples.
    sample_weight
        Each row's weight. A row of weight 0 is left out.
    pos_label
        The positive label, unless the labels are booleans or 0 and 1.
    where
        A boolean mask of the rows to include. Excluded rows are not validated.

    Returns
    -------
    Sweeps
        In order of key.

    Examples
    --------
    >>> seuil.sweep_groups([0, 1, 0, 1], [0.1, 0.4, 0.9, 0.6], ["a", "a", "b", "b"]).roc_auc()
    {'a': 1.0, 'b': 0.0}
    """
    return sweep_grouped_rows(
        _read_required_groups(y_true, y_score, by, sample_weight, pos_label, where)
    )


@set_public_module
def summarize_groups(
    y_true: object,
    y_score: object,
    by: object,
    sample_weight: object = None,
    pos_label: object = None,
    *,
    metrics: Sequence[str] = (),
    threshold: float | Mapping[Any, float | Choice] | None = None,
    rule: AnyRule | None = None,
    confidence_level: float | None = None,
    where: object = None,
) -> dict[str, Array]:
    """`sweep_groups(...).table(...)` in one call. Counts and rates of unweighted rows at one
    threshold then need no sort.

    Parameters
    ----------
    y_true, y_score, by, sample_weight, pos_label
        As for `sweep_groups`.
    metrics, threshold, rule, confidence_level
        As for `Sweeps.table`.
    where
        A boolean mask of the rows to include.

    Returns
    -------
    dict
        The columns of `Sweeps.table`.

    Examples
    --------
    >>> y, score = [0, 1, 0, 1], [0.1, 0.4, 0.9, 0.6]
    >>> seuil.summarize_groups(y, score, [7, 7, 8, 8], metrics=["tp", "fp"], threshold=0.5)
    {'group': array([7, 8]), 'tp': array([0, 1]), 'fp': array([0, 1])}
    """
    request = TableRequest(metrics, threshold, rule, confidence_level)
    is_countable = request.needs_only_counts and sample_weight is None
    if is_countable and count_dimensions(y_score) == 1 and (dense := _read_dense_keys(by)):
        rows = InputColumns(y_true, y_score, None, pos_label, where=where)
        check_length("by", len(dense.codes), "the scores", rows.input_row_count)
        keys, order = dense.values, np.arange(len(dense.values))
        cells = count_groups(rows, rows.select_kernel_rows(dense.codes), len(keys), request)
    else:
        rows = _read_required_groups(y_true, y_score, by, sample_weight, pos_label, where)
        assert rows.keys is not None
        keys = rows.keys.values
        if not (is_countable and len(keys)):
            return make_group_table(get_record(sweep_grouped_rows(rows)), request)
        order = argsort_keys(keys)
        cells = count_groups(rows, rows.keys.codes, len(keys), request)
    order = order[(cells @ np.ones(4, np.int64))[order] > 0]
    return make_count_table(split_keys(keys[order]), cells.take(order, axis=0), request)


def _read_dense_keys(by: Any) -> Factorization | None:
    """For integers in a narrow range, returns codes that need no look-up. The `values` are that
    whole range, so some may be unused."""
    if not (is_native(by) and by.dtype.kind == "i"):
        return None
    if (dense := _core.columns.compute_offsets(by, min(len(by) // 4, 1 << 28))) is None:
        return None
    codes, minimum, span = dense
    return Factorization(codes, (minimum + np.arange(span)).astype(by.dtype))


def _read_required_groups(
    y_true: object, y_score: object, by: object, weights: object, pos_label: object, where: object
) -> InputColumns:
    if by is None:
        raise TypeError("by must be a column of keys, not None. For one group, use seuil.sweep.")
    return read_grouped_rows(y_true, y_score, by, weights, pos_label, where)


def sweep_grouped_rows(rows: InputColumns) -> Sweeps:
    assert rows.keys is not None
    if not len(rows.keys.values):
        return make_sweeps(None, rows.keys.values)
    tables = rows.run(_core.Rows.sweep_groups, rows.keys.codes, len(rows.keys.values))
    block = SweepBlock(tables, rows.dtype, rows.label_pair)
    may_be_empty = rows.is_weighted or rows.kernel_rows.mask is not None
    return make_sorted_sweeps(block, rows.keys.values, may_be_empty=may_be_empty)


@set_public_module
def sweep_columns(
    y_true: object,
    y_scores: object,
    sample_weight: object = None,
    pos_label: object = None,
    *,
    where: object = None,
) -> Sweeps:
    """A sweep for each column of scores: each model, or each label of a multilabel task.

    Parameters
    ----------
    y_true
        One column of labels for all, or a column for each. Two tables are paired by name, and
        anything else by position.
    y_scores
        A matrix with a row for each case, a table, or a dict of columns.
    sample_weight, pos_label
        Each row's weight; and the positive label, unless the labels are 0 and 1.
    where
        A boolean mask of the rows to include: one column for all, or a column for each.

    Returns
    -------
    Sweeps
        By the number or the name of each column.

    Examples
    --------
    >>> seuil.sweep_columns([0, 1, 1], {"a": [0.1, 0.4, 0.9], "b": [0.5, 0.2, 0.7]}).roc_auc()
    {'a': 1.0, 'b': 0.5}
    """
    if not any(map(is_table, (y_true, y_scores, where))):
        check_aligned(
            {"y_true": y_true, "y_scores": y_scores, "sample_weight": sample_weight, "where": where}
        )
        matrix = read_matrix(y_true, y_scores, sample_weight, pos_label, where)
        if matrix and _prefers_single_call(*matrix.scores.shape) and (tables := matrix.sweep()):
            return make_sweeps(
                SweepBlock(tables, matrix.dtype, matrix.label_pair), np.arange(len(tables))
            )
    columns = dict(iter_columns(y_true, y_scores, sample_weight, pos_label, "y_scores", where))
    if (block := _sweep_homogeneous(list(columns.values()))) is not None:
        return make_sweeps(block, make_key_array(list(columns)))
    return Sweeps({key: sweep_input(rows) for key, rows in columns.items()})


def _prefers_single_call(row_count: int, column_count: int) -> bool:
    return column_count >= _MIN_PARALLEL_COLUMNS or (
        column_count > 0 and row_count < _MIN_PARALLEL_ROWS
    )


def _sweep_homogeneous(columns: list[InputColumns]) -> SweepBlock | None:
    """Sweeps columns of one dtype, length and label pair in one call. Returns None for other
    columns, or if a row is invalid."""
    if not columns or not _prefers_single_call(len(columns[0]), len(columns)):
        return None
    first, kernel_rows = columns[0], [rows.kernel_rows for rows in columns]
    if len({(get_dtype_name(rows.dtype), rows.label_pair, len(rows)) for rows in columns}) > 1:
        return None
    tables = _core.Rows.sweep_each(kernel_rows)
    return None if tables is None else SweepBlock(tables, first.dtype, first.label_pair)
