"""Grouped metrics of a distributed table, by merging each key's sweeps on one worker."""

import operator
import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from seuil._distributed.map_reduce import (
    LOST_DATA_ADVICE,
    MapReduceRunner,
    MapReduceTask,
    PartitionResult,
)
from seuil._inputs.factorization import make_compound_keys, split_keys
from seuil._inputs.frame_columns import Batch
from seuil._inputs.group_keys import (
    argsort_keys,
    concatenate_keys,
    describe_key_types,
    factorize_keys,
    merge_key_types,
)
from seuil._inputs.identifiers import HashArray, combine_hashes, hash_identifiers
from seuil._inputs.input_columns import InputColumns
from seuil._streaming.batches import name_keys
from seuil._sweep.group_merging import Pools, merge_records, take_groups
from seuil._sweep.group_table import TableRequest, make_group_table
from seuil._sweep.grouping import sweep_grouped_rows
from seuil._sweep.sweeps import Sweeps
from seuil._sweep.sweeps_record import SweepsRecord
from seuil._typing import Array
from seuil._utils.records import get_record, wrap_record

#: The target number of rows for each reducer, and the maximum number of reducers.
REDUCER_ROWS = 1 << 22
_MAX_REDUCERS = 8192
_MIN_MERGE_BYTES = 1 << 28


def summarize_groups(
    runner: MapReduceRunner, key_names: Sequence[str], request: TableRequest
) -> Any:
    # This also raises any error in `request` before the engine runs.
    empty_table = make_group_table(get_record(name_keys(None, key_names)), request)
    row_count = runner.backend.count_rows()
    reducer_count = min(-(-row_count // REDUCER_ROWS), _MAX_REDUCERS)
    if not row_count:
        return runner.backend.make_frame(empty_table)
    task = runner.make_task(_sweep_groups, operator.iadd)
    split = partial(_split_by_key, task, reducer_count)
    parts = list(
        runner.backend.exchange(
            split, reducer_count, partial(_reduce_groups, task, key_names, request)
        )
    )
    for part in parts:
        if part.error:
            raise part.error
    if sorted(part.value[0] for part in parts) != list(range(reducer_count)) or any(
        part.rows != row_count for part in parts
    ):
        raise RuntimeError(
            f"the dataframe has {row_count:,} rows, but the reducers saw "
            f"{sorted({part.rows for part in parts})}. Persist it, so that it gives the same rows "
            "each time. If it does: "
            f"{LOST_DATA_ADVICE}"
        )
    for part in parts:
        runner.validate_result(part)
    tables = [part.value[1] for part in parts if part.value[1] is not None]
    return runner.backend.make_frame(
        _concatenate_tables(tables, key_names) if tables else empty_table
    )


def _sweep_groups(rows: InputColumns) -> list[SweepsRecord]:
    return [get_record(sweep_grouped_rows(rows))]


def _split_by_key(
    task: MapReduceTask, reducer_count: int, batch: Batch
) -> Iterator[tuple[int, bytes]]:
    """Every reducer gets a message, so that each can account for all rows."""
    part = replace(task(batch), rows=len(batch.scores))
    values: Iterable[object] = [part.value] * reducer_count
    if part.value and reducer_count > 1:
        (record,) = part.value
        reducers = (_hash_keys(record.keys.values) % np.uint64(reducer_count)).astype(np.intp)
        rows, starts, ends = Pools.from_codes(np.arange(len(reducers)), reducers, reducer_count)
        values = ([take_groups(record, rows[a:b])] for a, b in zip(starts, ends, strict=True))
    for key, value in enumerate(values):
        yield key, pickle.dumps(replace(part, value=value), protocol=5)


def _hash_keys(keys: Array) -> HashArray:
    """The same for equal keys, in any process and for any unit of time."""
    columns = (
        column.astype(f"{column.dtype.kind}8[s]").view(np.int64)
        if column.dtype.kind in "mM"
        else column
        for column in split_keys(keys).values()
    )
    return combine_hashes([*map(hash_identifiers, columns)])


def _reduce_groups(
    task: MapReduceTask,
    key_names: Sequence[str],
    request: TableRequest,
    key: int,
    messages: Iterator[bytes],
) -> PartitionResult:
    def merge_pending(total: PartitionResult) -> PartitionResult:
        return replace(total, value=[merge_records(total.value)]) if total.value else total

    total, merged_bytes, pending_bytes = PartitionResult(), 0, 0
    try:
        for message in messages:
            total = task.fold([total, pickle.loads(message)])
            # Merging whenever the input has doubled keeps the time linear, and frees tied scores.
            if (pending_bytes := pending_bytes + len(message)) > max(
                merged_bytes, _MIN_MERGE_BYTES
            ):
                total, merged_bytes, pending_bytes = (
                    merge_pending(total),
                    merged_bytes + pending_bytes,
                    0,
                )
        total = merge_pending(total)
        if total.error or not (total.value and len(total.value[0].order)):
            return replace(total, value=(key, None))
        record = get_record(name_keys(wrap_record(Sweeps, total.value[0]), key_names))
        return replace(total, value=(key, make_group_table(record, request)))
    except (ValueError, TypeError) as error:
        return PartitionResult(error=error)


def _concatenate_tables(
    tables: list[dict[str, Array]], key_names: Sequence[str]
) -> dict[str, Array]:
    """Returns the rows of all `tables`, sorted by key."""
    for name in key_names:
        reduce(merge_key_types, (describe_key_types(table[name]) for table in tables))
    columns = {
        name: concatenate_keys(parts) if name in key_names else np.concatenate(parts)
        for name in tables[0]
        for parts in [[table[name] for table in tables]]
    }
    keys = make_compound_keys({name: columns[name] for name in key_names})
    if len(factorize_keys(keys).values) < len(keys):
        raise ValueError("the partitions represent a key in different ways. Cast `by` to one type.")
    order = argsort_keys(keys)
    return {name: values[order] for name, values in columns.items()}
