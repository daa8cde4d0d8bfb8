"""Computing an area from a distributed table by merging each range of scores on one worker."""

import operator
import pickle
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from seuil import _core
from seuil._core import Area
from seuil._distributed.map_reduce import (
    LOST_DATA_ADVICE,
    MapReduceRunner,
    MapReduceTask,
    PartitionResult,
)
from seuil._inputs.frame_columns import Batch
from seuil._sweep.count_table import get_table
from seuil._sweep.storage import expand_table
from seuil._sweep.sweep import sweep_input
from seuil._sweep.sweep_block import SweepBlock
from seuil._typing import Array, ClassTotals
from seuil._utils.records import get_record


def sum_areas_by_range(
    runner: MapReduceRunner, edges: Array, kind: Area, totals: ClassTotals
) -> list[_core.AreaSum]:
    """Returns the area's partial sum over each range of scores. Descending `edges` separate the
    ranges."""
    task = runner.make_task(sweep_input, operator.iadd)
    work, range_count = partial(_sum_range_area, kind, totals), len(edges) + 1
    parts = list(runner.backend.exchange(partial(_split_by_range, task, edges), range_count, work))
    if sorted(part.value[0] for part in parts) != list(range(range_count)):
        raise RuntimeError(
            f"{len(parts):,} of {range_count:,} ranges of scores came back. {LOST_DATA_ADVICE}"
        )
    for part in parts:
        runner.check_same_rows(part)
    return [part.value[1] for part in parts]


def _split_by_range(task: MapReduceTask, edges: Array, batch: Batch) -> Iterator[tuple[int, bytes]]:
    """Sends each range its cuts, the counts above them, and the batch's row count and fingerprint,
    so that each range can verify that it received every batch.

    A batch that fails validation in this pass sends nothing, which that check detects.
    """
    part = task(batch)
    if part.value is not None:
        scores, tp, fp = expand_table(get_table(part.value))
        bounds = [0, *get_table(part.value).locate(edges.copy()).tolist(), len(scores) - 1]
        for key, (first, last) in enumerate(pairwise(bounds)):
            rows = slice(first, last + 1)
            # The first row belongs to the range above, and becomes that of infinity.
            thresholds = np.concatenate([scores[:1], scores[rows][1:]])
            tables = _core.Tables(thresholds, tp[rows] - tp[first], fp[rows] - fp[first], [])
            block = SweepBlock(tables, get_record(part.value).dtype, part.labels)
            yield (
                key,
                pickle.dumps(
                    (part.rows, part.fingerprint, block, tp[first], fp[first]), protocol=5
                ),
            )


def _sum_range_area(
    kind: Area, totals: ClassTotals, key: int, messages: Iterator[bytes]
) -> PartitionResult:
    merge_queue, tp_above, fp_above, row_count, fingerprint = _core.MergeQueue(), 0, 0, 0, 0
    for message in map(pickle.loads, messages):
        batch_rows, batch_fingerprint, block, tp_first, fp_first = message
        row_count, fingerprint = row_count + batch_rows, (fingerprint + batch_fingerprint) % 2**64
        merge_queue = merge_queue.plus(block.tables)
        merge_queue.compact_if_needed()
        tp_above, fp_above = tp_above + tp_first, fp_above + fp_first
    tables = merge_queue.merge_all()
    assert tables is not None
    merged = tables.end_to_end
    table = _core.Table(
        merged.thresholds, merged.column(True) + tp_above, merged.column(False) + fp_above
    )
    return PartitionResult((key, table.sum_area(kind, totals)), row_count, fingerprint)
