"""An accumulator's contents, and their stored form."""

from typing import NamedTuple

import numpy as np

from seuil import _core
from seuil._inputs.dtypes import DTYPES_BY_NAME, get_dtype_name, promote_dtypes
from seuil._inputs.factorization import Factorization
from seuil._inputs.label_pair import UNKNOWN_LABELS, LabelPair
from seuil._inputs.scalars import round_thresholds
from seuil._streaming.batch_buffer import BatchBuffer
from seuil._streaming.key_index import KeyIndex, join_key_types
from seuil._streaming.matrix_batch import merge_column_names
from seuil._sweep.count_table import get_scores
from seuil._sweep.group_merging import Pools
from seuil._sweep.storage import StoredTable, align_arrays, expand_table, make_table
from seuil._sweep.sweep import Sweep
from seuil._sweep.sweep_block import SweepBlock, make_empty_tables
from seuil._typing import Array, Dtype
from seuil._utils.records import get_record

_MAX_WEIGHT = 1e308
_FORMAT = "seuil.accumulator"


class AccumulatorState(NamedTuple):
    """An accumulator's contents. It is replaced atomically, so no partial update is visible."""

    merge_queue: _core.MergeQueue
    buffer: BatchBuffer | None = None
    labels: LabelPair = UNKNOWN_LABELS
    dtype: Dtype | None = None
    weight: float = 0.0
    #: The names of the columns, if a batch had any.
    names: tuple[str, ...] = ()
    #: The precision of each column, unless `dtype` is that of all.
    precisions: tuple[str, ...] = ()
    #: None unless the rows are grouped.
    groups: KeyIndex | None = None

    def merge(self, other: AccumulatorState, dtype: Dtype | None) -> AccumulatorState:
        """Returns the state with the rows of `other`, which has no buffer. `dtype` is that of
        both."""
        groups, other_queue = self.groups, other.merge_queue
        if other.groups is not None or other.dtype is not None:
            other_keys = None if other.groups is None else other.groups.keys
            groups = join_key_types(groups, other_keys, has_rows=self.dtype is not None)
        if groups is not None and other.groups is not None and len(keys := other.groups.keys):
            groups, codes = groups.add_keys(
                [Factorization(np.arange(len(keys), dtype=np.uint32), keys)]
            )
            pools = Pools.from_codes(np.arange(len(keys)), codes, len(groups.keys))
            tables = other_queue.merge_all()
            assert tables is not None
            other_queue = _core.MergeQueue().plus(_core.Tables.merge_parts([tables], *pools))
        return AccumulatorState(
            self.merge_queue.joined(other_queue),
            self.buffer,
            self.labels.merge(other.labels),
            dtype,
            validate_total_weight(self.weight + other.weight),
            merge_column_names(self.names, other.names),
            join_precisions(self, other.dtype, other.precisions),
            groups,
        )


def make_empty_result(thresholds: Array, column_count: int, dtype: Dtype) -> _core.Tables:
    """The tables of no rows. `thresholds` are those of a binned accumulator, or else empty."""
    if not len(thresholds):
        return make_empty_tables(column_count, dtype)
    counts = np.zeros(len(thresholds), np.int64)
    return _core.Tables(thresholds, counts, counts, [])


def promote_batch_dtypes(thresholds: Array, old: Dtype | None, new: Dtype | None) -> Dtype | None:
    """Returns the common dtype of two sets of scores. Raises if they round `thresholds`
    differently."""
    if old is None or new is None or old is new:
        return new if old is None else old
    old_thresholds, new_thresholds = (
        round_thresholds(thresholds, d, "thresholds") for d in (old, new)
    )
    if not np.array_equal(old_thresholds, new_thresholds):
        raise ValueError(
            f"these scores are {get_dtype_name(new)} and earlier ones were {get_dtype_name(old)}, "
            "which round the thresholds differently. Convert every batch to one dtype."
        )
    return promote_dtypes([old, new])


def join_precisions(
    state: AccumulatorState, dtype: Dtype | None, precisions: tuple[str, ...]
) -> tuple[str, ...]:
    """Each column's precision after adding rows of this `dtype`, or of these `precisions`."""
    if not (column_count := len(state.precisions or precisions)):
        return ()
    column_dtypes = [
        [DTYPES_BY_NAME[name] for name in names] or [shared] * column_count
        for shared, names in ((state.dtype, state.precisions), (dtype, precisions))
        if shared is not None
    ]
    joined = tuple(
        get_dtype_name(promote_dtypes(pair)) for pair in zip(*column_dtypes, strict=True)
    )
    widest = promote_dtypes(shared for shared in (state.dtype, dtype) if shared is not None)
    return () if set(joined) == {get_dtype_name(widest)} else joined


def cast_sweep(curve: Sweep, dtype_name: str) -> Sweep:
    dtype = DTYPES_BY_NAME[dtype_name]
    return Sweep(
        make_table(get_scores(curve), curve.tp, curve.fp, dtype), dtype, get_record(curve).labels
    )


def widen_tables(tables: _core.Tables, dtype: Dtype) -> _core.Tables:
    """Widens the thresholds, if the only wider scores were in rows that were left out."""
    table = tables.end_to_end
    if table.thresholds.itemsize >= dtype.itemsize:
        return tables
    starts = tables.lengths().cumsum()[:-1].tolist()
    wide = table.thresholds.astype(np.float64)
    return _core.Tables(wide, table.column(True), table.column(False), starts)


def validate_total_weight(weight: float) -> float:
    if not weight < _MAX_WEIGHT:
        raise ValueError(
            "the weights add up to more than float64 holds: divide the weights by a constant."
        )
    return weight


def encode_state(state: AccumulatorState, block: SweepBlock) -> dict[str, Array]:
    """Returns the arrays that a pickle holds. `block` has all the rows of `state`."""
    stored = StoredTable(_FORMAT, *expand_table(block.tables.end_to_end), block.dtype, block.labels)
    return {
        **stored.to_arrays(),
        "lengths": block.tables.lengths().astype("<i8"),
        "empty": np.array(state.dtype is None),
        "names": np.array(state.names, str),
        "precisions": np.array(state.precisions, str),
        **({} if state.groups is None else {"keys": state.groups.keys}),
    }


def decode_state(arrays: dict[str, Array]) -> AccumulatorState:
    """The inverse of `encode_state`."""
    groups = KeyIndex.from_keys(arrays["keys"]) if "keys" in arrays else None
    stored = StoredTable.from_arrays(arrays)
    if arrays["empty"]:
        return AccumulatorState(_core.MergeQueue(), groups=groups)
    thresholds, tp, fp = align_arrays(*stored[1:4])
    ends = arrays["lengths"].cumsum()
    merge_queue = _core.MergeQueue().plus(_core.Tables(thresholds, tp, fp, ends[:-1].tolist()))
    weight = float(tp[ends - 1].sum(dtype=float) + fp[ends - 1].sum(dtype=float))
    names, precisions = (tuple(map(str, arrays.get(key, ()))) for key in ("names", "precisions"))
    return AccumulatorState(
        merge_queue, None, stored.labels, stored.dtype, weight, names, precisions, groups
    )
