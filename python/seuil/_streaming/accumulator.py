"""A sweep built up from batches."""

from collections.abc import Callable, Sequence
from itertools import starmap
from typing import Any, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from seuil import _core
from seuil._inputs.dtypes import (
    FLOAT64,
    get_dtype_name,
)
from seuil._inputs.factorization import Factorization, is_nested_list
from seuil._inputs.group_keys import describe_key_types
from seuil._inputs.input_columns import InputColumns, read_grouped_rows
from seuil._inputs.labels import is_same_label
from seuil._inputs.matrices import ScoreMatrix, merge_labels
from seuil._inputs.scalars import round_thresholds, validate_integer
from seuil._migrations import LegacyConstructors
from seuil._streaming.accumulator_state import (
    AccumulatorState,
    cast_sweep,
    decode_state,
    encode_state,
    join_precisions,
    make_empty_result,
    promote_batch_dtypes,
    validate_total_weight,
    widen_tables,
)
from seuil._streaming.batch_buffer import BatchBuffer, BatchSchema
from seuil._streaming.binned import BinnedSweep, make_binned_sweep, validate_fixed_thresholds
from seuil._streaming.key_index import KeyIndex, check_key_layout, join_key_types
from seuil._streaming.locks import create_lock
from seuil._streaming.matrix_batch import MatrixBatch, merge_column_names
from seuil._sweep.sweep import Sweep
from seuil._sweep.sweep_block import SweepBlock
from seuil._sweep.sweeps import Sweeps, make_sorted_sweeps, make_sweeps
from seuil._typing import Dtype
from seuil._utils.extras import set_public_module
from seuil._utils.records import Record

#: Small batches are buffered up to this many scores, or more as the table grows.
BUFFER_ROWS = 1 << 20
_MAX_BUFFER_FACTOR = 16
_MAX_COLUMNS = 10**6
#: Sweeping and merging take time for every group, so a buffer holds this many rows for each.
_ROWS_PER_GROUP = 1024


@set_public_module
class Accumulator[R: (Sweep, BinnedSweep, Sweeps)](Record, LegacyConstructors):
    """Counts rows that arrive in batches.

    A batch is copied, and one that is rejected changes nothing. Threads may share an accumulator,
    and it can be pickled at any moment, also from a signal handler.

    Parameters
    ----------
    thresholds
        Count only at these, in constant memory; `seuil.grid` makes even ones. By default the
        result is exact, and memory grows with the distinct scores.
    pos_label
        The positive label, unless the labels are 0 and 1.
    columns
        Take matrices with this many columns of scores, as `sweep_columns` does.

    Examples
    --------
    >>> accumulator = seuil.Accumulator()
    >>> accumulator.update([0, 1], [0.1, 0.4])
    >>> accumulator.update([0, 1], [0.6, 0.9])
    >>> accumulator.result().roc_auc()
    0.75
    """

    @overload
    def __init__(
        self: Accumulator[Sweep],
        thresholds: None = None,
        *,
        pos_label: object = None,
        columns: None = None,
    ) -> None: ...
    @overload
    def __init__(
        self: Accumulator[BinnedSweep], thresholds: ArrayLike, *, pos_label: object = None
    ) -> None: ...
    @overload
    def __init__(self: Accumulator[Sweeps], *, pos_label: object = None, columns: int) -> None: ...
    def __init__(
        self,
        thresholds: ArrayLike | None = None,
        *,
        pos_label: object = None,
        columns: int | None = None,
    ) -> None:
        self._initialize(thresholds, pos_label, columns)

    def _initialize(
        self, thresholds: ArrayLike | None, pos_label: object, columns: int | None
    ) -> None:
        """Also called by unpickling, since a subclass's `__init__` may take other arguments."""
        if thresholds is not None and columns is not None:
            raise ValueError("pass thresholds or columns, not both: several columns are exact.")
        self._pos_label = pos_label
        self._columns = (
            None if columns is None else validate_integer(columns, "columns", 1, _MAX_COLUMNS)
        )
        self._thresholds = (
            np.empty(0) if thresholds is None else validate_fixed_thresholds(thresholds)
        )
        self._lock = create_lock()
        self._is_updating = False
        self._state = AccumulatorState(_core.MergeQueue())

    def update(
        self,
        y_true: object,
        y_score: object,
        sample_weight: object = None,
        pos_label: object = None,
        *,
        by: object = None,
        where: object = None,
    ) -> None:
        """Adds a batch, which is checked as `seuil.sweep` checks it.

        Parameters
        ----------
        y_true, y_score
            Labels and scores. With `columns`, a matrix of scores, and one column of labels or a
            matrix of them.
        sample_weight, pos_label
            Each row's weight; and the positive label, if the accumulator was not given it.
        by
            Each row's key, as for `sweep_groups`, in every batch or in none. The result is then a
            `Sweeps`. A key may first appear in any batch. In a nested list, a tuple is one row's
            keys, and anything else is a column.
        where
            A boolean mask of the rows, or of the cells of a matrix, to include.
        """
        if pos_label is None:
            pos_label = self._pos_label
        elif self._pos_label is not None and not is_same_label(pos_label, self._pos_label):
            raise ValueError(
                f"pos_label is {pos_label!r}, but the accumulator's is {self._pos_label!r}. Use "
                "one pos_label."
            )
        if is_nested_list(by):
            check_key_layout(by, y_score)
        if by is not None and (self._columns is not None or len(self._thresholds)):
            raise ValueError(
                "by needs an accumulator without thresholds and columns. Use Accumulator()."
            )
        if self._columns is None:
            rows = read_grouped_rows(y_true, y_score, by, sample_weight, pos_label, where)
            if (
                where is not None
                and rows.keys is not None
                and " or " in describe_key_types(rows.keys.values)
            ):
                # The keys of another type may all be in excluded rows.
                rows.drop_excluded_rows()
            if len(rows) or by is not None:
                self._update_state(self._add_rows, rows)
        elif not (type(y_true) is type(y_score) is list and not y_true and not y_score):
            batch = MatrixBatch(y_true, y_score, sample_weight, pos_label, where, self._columns)
            if len(batch.matrix.scores):
                self._update_state(self._add_matrix, batch)

    def merge(self, *others: Accumulator[R]) -> Self:
        """Adds the rows of other accumulators, which stay as they are.

        Parameters
        ----------
        *others
            Accumulators with the same thresholds, columns and labels.

        Returns
        -------
        Accumulator
            This one.
        """
        if not all(isinstance(other, Accumulator) for other in others):
            raise TypeError("merge takes accumulators. For sweeps, use seuil.merge.")
        self._update_state(self._add_states, [self._take_snapshot(other) for other in others])
        return self

    def reset(self) -> None:
        """Discards every row, and keeps the settings."""
        self._update_state(lambda: AccumulatorState(_core.MergeQueue()))

    def result(self) -> R:
        """The `Sweep`, `BinnedSweep` or `Sweeps` of the rows so far. More batches may follow."""
        state = self._flush()
        block = self._merge_all(state)
        table = block.tables.end_to_end
        result: Any
        if self._columns is not None:
            result = make_sweeps(block, np.arange(self._columns))
            if state.precisions:
                curves = zip(result.values(), state.precisions, strict=True)
                result = Sweeps(dict(enumerate(starmap(cast_sweep, curves))))
        elif state.groups is not None:
            result = make_sorted_sweeps(block, state.groups.keys, may_be_empty=True)
        elif len(self._thresholds):
            counts = table.column(True), table.column(False)
            result = make_binned_sweep(self._thresholds, *counts, block.dtype, block.labels)
        else:
            result = Sweep(table, block.dtype, block.labels)
        return result  # type: ignore[no-any-return]

    def _update_state(self, compute_state: Callable[..., AccumulatorState], *args: object) -> None:
        """Replaces the state. Until then, a signal handler sees the rows as they were."""
        with self._lock:
            if self._is_updating:
                raise RuntimeError(
                    "a signal handler cannot change an accumulator in the middle of another call. "
                    "It can pickle it or take its result."
                )
            try:
                self._is_updating = True
                self._state = compute_state(*args)
            finally:
                self._is_updating = False

    def _flush(self) -> AccumulatorState:
        """Sweeps the buffer, and returns the state. Unlike an update, this may interrupt any
        other call."""
        with self._lock:
            was_updating = self._is_updating
            try:
                self._is_updating = True
                state = self._state = self._sweep_buffer(self._state)
            finally:
                self._is_updating = was_updating
        return state

    def _add_rows(self, rows: InputColumns) -> AccumulatorState:
        state, keys = self._state, None if rows.keys is None else rows.keys.values
        groups = join_key_types(state.groups, keys, has_rows=state.dtype is not None)
        if not len(rows):
            return state._replace(groups=groups)
        weight = sum(rows.count_classes()) if rows.is_weighted else 0.0
        metadata = (
            merge_labels(state.labels, rows),
            promote_batch_dtypes(self._thresholds, state.dtype, rows.dtype),
            validate_total_weight(state.weight + weight),
        )
        schema = BatchSchema(get_dtype_name(rows.dtype), rows.is_weighted)
        state = self._append(rows, schema, len(rows), groups)
        return AccumulatorState(state.merge_queue, state.buffer, *metadata, groups=state.groups)

    def _add_matrix(self, batch: MatrixBatch) -> AccumulatorState:
        state, matrix = self._state, batch.matrix
        metadata = (
            batch.merge_labels(state.labels),
            promote_batch_dtypes(self._thresholds, state.dtype, matrix.dtype),
            validate_total_weight(state.weight + batch.weight),
            merge_column_names(state.names, batch.names),
            join_precisions(state, matrix.dtype, batch.precisions),
        )
        schema = BatchSchema(
            get_dtype_name(matrix.dtype), matrix.weights is not None, matrix.mask is not None
        )
        state = self._append(matrix, schema, len(matrix.scores), None)
        return AccumulatorState(state.merge_queue, state.buffer, *metadata)

    def _append(
        self,
        batch: InputColumns | ScoreMatrix,
        schema: BatchSchema,
        row_count: int,
        groups: KeyIndex | None,
    ) -> AccumulatorState:
        """Returns the merge queue, the buffer and the groups after adding a batch of `row_count`
        rows. `groups` are those to start from if no key has been seen."""
        state = self._state
        if not (state.buffer and state.buffer.has_capacity(schema, row_count)):
            # Store the state at once, since the batch may overwrite the rows that were just swept.
            state = self._state = self._reserve_capacity(state, schema, row_count)
            state.merge_queue.compact_if_needed()
        groups = state.groups if state.groups and state.groups.types else groups
        if state.buffer and state.buffer.has_capacity(schema, row_count):
            return AccumulatorState(state.merge_queue, state.buffer.append(batch), groups=groups)
        assert isinstance(batch, InputColumns)
        keys = () if batch.keys is None else (batch.keys,)
        return self._sweep_batch(state._replace(groups=groups), batch, batch.dtype, keys)

    def _add_states(self, others: list[AccumulatorState]) -> AccumulatorState:
        state = self._state
        state.merge_queue.compact_if_needed()
        for other in others:
            state = state.merge(
                other, promote_batch_dtypes(self._thresholds, state.dtype, other.dtype)
            )
        return state

    def _reserve_capacity(
        self, state: AccumulatorState, schema: BatchSchema, row_count: int
    ) -> AccumulatorState:
        """Returns `state` with buffer capacity for `row_count` more rows. Returns it unchanged for
        a single-column batch of at least half the buffer limit, which is swept directly."""
        max_rows = self._get_max_buffer_rows(state)
        if self._columns is None and row_count >= max_rows // 2:
            return state
        buffer = state.buffer
        if buffer is None or buffer.schema != schema:
            state = self._sweep_buffer(state)
            buffer = BatchBuffer.allocate(schema, row_count, self._columns)
        elif buffer.row_count + row_count > max_rows:
            state = self._sweep_buffer(state)
            buffer = buffer._replace(row_count=0, keys=())
        return state._replace(buffer=buffer.reserve_capacity(row_count, max_rows))

    def _get_max_buffer_rows(self, state: AccumulatorState) -> int:
        if self._columns is not None:
            return max(_MAX_BUFFER_FACTOR * BUFFER_ROWS // self._columns, 1)
        if len(self._thresholds):
            return BUFFER_ROWS // 8
        group_counts = [len(state.groups.keys)] if state.groups else []
        group_counts += [len(keys.values) for keys in state.buffer.keys[:1]] if state.buffer else []
        min_rows = _ROWS_PER_GROUP * max(group_counts, default=0)
        return min(
            max(BUFFER_ROWS, len(state.merge_queue) // 8, min_rows),
            _MAX_BUFFER_FACTOR * BUFFER_ROWS,
        )

    def _sweep_buffer(self, state: AccumulatorState) -> AccumulatorState:
        """Returns `state` with its buffered rows moved to the merge queue."""
        buffer = state.buffer
        if buffer is None or not buffer.row_count:
            return state._replace(buffer=None)
        matrix, state = buffer.to_matrix(), state._replace(buffer=None)
        if self._columns is None:
            return self._sweep_batch(state, InputColumns(*matrix[:3]), matrix.dtype, buffer.keys)
        if (tables := matrix.sweep()) is None:
            raise RuntimeError("a batch changed while it was copied. Reset the accumulator.")
        return state._replace(merge_queue=state.merge_queue.plus(tables))

    def _sweep_batch(
        self,
        state: AccumulatorState,
        rows: InputColumns,
        dtype: Dtype,
        keys: Sequence[Factorization],
    ) -> AccumulatorState:
        """Returns `state` with the table of `rows` in its merge queue."""
        groups = state.groups
        if groups is not None:
            groups, codes = groups.add_keys(keys)
            tables = rows.run(_core.Rows.sweep_groups, codes, len(groups.keys))
        elif len(self._thresholds):
            requested = round_thresholds(self._thresholds, dtype, "thresholds")
            counts = rows.run(_core.Rows.confusion, requested)
            tables = _core.Tables(self._thresholds, counts.tp, counts.fp, [])
        else:
            tables = _core.Tables.of_one(rows.run(_core.Rows.sweep))
        return state._replace(merge_queue=state.merge_queue.plus(tables), groups=groups)

    def _take_snapshot(self, other: Accumulator[R]) -> AccumulatorState:
        """Returns the state of `other`, with a merge queue that no accumulator uses."""
        has_same_thresholds = np.array_equal(self._thresholds, other._thresholds)
        if not has_same_thresholds or self._columns != other._columns:
            raise ValueError(
                "accumulators merge only if they have the same thresholds and columns."
            )
        with other._lock:
            state = other._flush()
            return state._replace(merge_queue=state.merge_queue.joined(_core.MergeQueue()))

    def _merge_all(self, state: AccumulatorState) -> SweepBlock:
        dtype = FLOAT64 if state.dtype is None else state.dtype
        with self._lock:
            tables = state.merge_queue.merge_all() or make_empty_result(
                self._thresholds, self._columns or 1, dtype
            )
        return SweepBlock(widen_tables(tables, dtype), dtype, state.labels)

    def _export_fields(self) -> dict[str, Any]:
        state = self._flush()
        arrays = encode_state(state, self._merge_all(state)) | {
            "columns": np.array(self._columns or 0, "<i8"),
            "binned": np.array(len(self._thresholds) > 0),
        }
        return {"arrays": arrays, "pos_label": self._pos_label}

    def _import_fields(self, values: dict[str, Any]) -> None:
        arrays = values["arrays"]
        thresholds = arrays["thresholds"] if arrays["binned"] else None
        self._initialize(thresholds, values["pos_label"], int(arrays["columns"]) or None)
        self._state = decode_state(arrays)

    def __repr__(self) -> str:
        if len(self._thresholds):
            return f"<Accumulator at {len(self._thresholds) - 2:,} thresholds>"
        return f"<Accumulator, exact{f', {self._columns:,} columns' if self._columns else ''}>"
