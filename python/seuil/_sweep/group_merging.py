"""Merging sweeps by key: between shards, over key columns, and in sliding windows."""

from collections.abc import Sequence
from datetime import timedelta
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from seuil import _core
from seuil._inputs.dtypes import promote_dtypes
from seuil._inputs.factorization import DEFAULT_KEY_NAME, factorize_columns, make_compound_keys
from seuil._inputs.group_keys import (
    concatenate_keys,
    describe_key_types,
    factorize_keys,
    merge_key_types,
)
from seuil._inputs.label_pair import LabelPair
from seuil._sweep.sweep_block import SweepBlock, make_empty_tables
from seuil._sweep.sweeps_record import SweepsRecord
from seuil._sweep.windows import make_window_axis
from seuil._typing import Array, IndexArray


class Pools(NamedTuple):
    """The inputs of each result: table `i` pools `sources[starts[i]:ends[i]]`."""

    #: Indices among the tables of all blocks.
    sources: IndexArray
    starts: IndexArray
    ends: IndexArray

    @classmethod
    def from_codes(cls, sources: IndexArray, codes: Array, count: int) -> Self:
        """Each of `sources` goes to the result whose index is its code."""
        sizes = np.bincount(codes, minlength=count)
        ends = sizes.cumsum()
        return cls(sources[np.argsort(codes, kind="stable")], ends - sizes, ends)

    @classmethod
    def from_sources(cls, sources: IndexArray) -> Self:
        """Each of `sources` is a result by itself."""
        return cls(sources, np.arange(len(sources)), np.arange(1, len(sources) + 1))


def merge_blocks(blocks: Sequence[SweepBlock], pools: Pools) -> SweepBlock:
    """Merges in one kernel call. The result has the widest dtype of the `blocks` that have rows."""
    nonempty = [block for block in blocks if not block.is_empty] or blocks
    labels = reduce(LabelPair.merge, (block.labels for block in nonempty))
    dtype = promote_dtypes(block.dtype for block in nonempty)
    tables = [make_empty_tables(len(b.tables), dtype) if b.is_empty else b.tables for b in blocks]
    return SweepBlock(_core.Tables.merge_parts(tables, *pools), dtype, labels)


def merge_records(records: Sequence[SweepsRecord]) -> SweepsRecord:
    """Merges several `Sweeps` by key."""
    records = [record for record in records if len(record.order)] or records[:1]
    if len(records) == 1:
        return records[0]
    reduce(merge_key_types, (describe_key_types(record.keys.values) for record in records))
    names = {record.key_name for record in records} - {DEFAULT_KEY_NAME}
    if len(names) > 1:
        raise TypeError(f"the sweeps are grouped by different columns: {sorted(names)}.")
    offsets = np.cumsum([0, *(record.block_bounds[-1] for record in records)])
    joined = SweepsRecord.from_blocks(
        [block for record in records for block in record.blocks],
        concatenate_keys([record.keys.values for record in records]),
        np.concatenate([r.order + offset for r, offset in zip(records, offsets, strict=False)]),
        min(names, default=DEFAULT_KEY_NAME),
    )
    return _merge_equal_keys(joined, is_uniform=all(map(_is_uniform, records)))


def merge_by_columns(record: SweepsRecord, names: Sequence[str]) -> SweepsRecord:
    if not names:
        raise TypeError(
            "name the key columns to keep. To pool all, use seuil.merge(groups.values())."
        )
    columns = {name: _get_key_column(record, name) for name in names}
    is_single = len(columns) == 1
    keys = columns[names[0]] if is_single else make_compound_keys(columns)
    key_name = names[0] if is_single else DEFAULT_KEY_NAME
    reduced = SweepsRecord.from_blocks(record.blocks, keys, record.order, key_name)
    return _merge_equal_keys(reduced, is_uniform=_is_uniform(record))


def merge_windows(
    record: SweepsRecord, name: str, size: int | timedelta | np.timedelta64
) -> SweepsRecord:
    # A single key column has no name of its own, so any name refers to it.
    is_unnamed = list(record.key_columns) == [DEFAULT_KEY_NAME] and isinstance(name, str)
    column = _get_key_column(record, DEFAULT_KEY_NAME if is_unnamed else name)
    if not len(column):
        return record
    positions, clock, span = make_window_axis(column, size, name)
    distinct, first_keys, ranks = np.unique(positions, return_index=True, return_inverse=True)
    # As unsigned offsets from the minimum, no subtraction overflows.
    offsets = (clock - clock.min()).astype(np.uint64)
    window_starts = offsets - np.minimum(offsets, min(span - 1, 2**64 - 1))
    first_ranks = np.maximum.accumulate(offsets[first_keys]).searchsorted(window_starts)
    others = {other: values for other, values in record.key_columns.items() if other != name}
    series = np.zeros(len(column), np.intp)
    if len(record.key_columns) > 1:
        series = factorize_columns(others).codes.astype(np.intp) * len(distinct)
    order = np.argsort(series + ranks)
    ordered = (series + ranks)[order]
    starts = ordered.searchsorted(series + first_ranks)
    pools = Pools(record.order[order], starts, ordered.searchsorted(series + ranks, "right"))
    return _merge_pools(record, pools, record.keys.values, is_uniform=_is_uniform(record))


def take_groups(record: SweepsRecord, rows: IndexArray) -> SweepsRecord:
    """Returns copies of the sweeps at some positions among the keys."""
    pools = Pools.from_sources(record.order[rows])
    return _merge_pools(record, pools, record.keys.values[rows], is_uniform=_is_uniform(record))


def _get_key_column(record: SweepsRecord, name: str) -> Array:
    columns = record.key_columns
    if not isinstance(name, str) or name not in columns:
        raise ValueError(f"there is no key column {name!r}. The key columns are {list(columns)}.")
    return columns[name]


def _is_uniform(record: SweepsRecord) -> bool:
    """Whether all keys have one dtype and label pair. Those of `sweep_columns` need not."""
    return len({block.schema for block in record.blocks}) < 2


def _merge_equal_keys(record: SweepsRecord, *, is_uniform: bool) -> SweepsRecord:
    """Pools the tables of each key that `record` repeats, and sorts the keys."""
    keys = factorize_keys(record.keys.values)
    order = keys.argsort()
    sources, starts, ends = Pools.from_codes(record.order, keys.codes, len(order))
    pools = Pools(sources, starts[order], ends[order])
    return _merge_pools(record, pools, keys.values[order], is_uniform=is_uniform)


def _merge_pools(
    record: SweepsRecord, pools: Pools, keys: Array, *, is_uniform: bool
) -> SweepsRecord:
    if is_uniform:
        blocks = [merge_blocks(record.blocks, pools)] if len(keys) else []
    else:
        blocks = []
        for start, end in zip(pools.starts, pools.ends, strict=True):
            curves = map(record.get_sweep, pools.sources[start:end].tolist())
            inputs = [*map(SweepBlock.from_sweep, curves)]
            pool = Pools.from_codes(np.arange(len(inputs)), np.zeros(len(inputs), np.intp), 1)
            blocks.append(merge_blocks(inputs, pool))
    return SweepsRecord.from_blocks(blocks, keys, None, record.key_name)
