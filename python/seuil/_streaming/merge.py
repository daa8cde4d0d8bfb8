"""The sweep of pooled rows, from the sweeps of their parts."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, cast

import numpy as np

from seuil import _core
from seuil._inputs.dtypes import promote_dtypes
from seuil._inputs.label_pair import LabelPair
from seuil._streaming.binned import BinnedSweep
from seuil._sweep.confusion import get_totals
from seuil._sweep.count_table import get_table
from seuil._sweep.group_merging import merge_records
from seuil._sweep.sweep import SearchableTable, Sweep, sweep
from seuil._sweep.sweeps import Sweeps
from seuil._utils.extras import set_public_module
from seuil._utils.records import get_record, wrap_record


@set_public_module
def merge[C: (Sweep, BinnedSweep, Sweeps)](sweeps: Iterable[C]) -> C:
    """The sweep of all the shards' rows together, exactly, in time linear in their cuts.

    Narrower scores are widened, and if any shard has weights the others' rows weigh 1.

    Parameters
    ----------
    sweeps
        `Sweep` objects; binned sweeps with the same thresholds; or `Sweeps`, which merge by key.

    Returns
    -------
    Sweep, BinnedSweep or Sweeps

    Raises
    ------
    ValueError
        If the shards had different positive labels, or three labels between them.
    TypeError
        If the keys of several `Sweeps` differ in type.

    Examples
    --------
    >>> seuil.merge([seuil.sweep([0, 1], [0.1, 0.4]), seuil.sweep([0, 1], [0.6, 0.9])]).roc_auc()
    0.75
    """
    if isinstance(sweeps, SearchableTable):
        raise TypeError("merge takes a list of sweeps: merge([a, b]).")
    shards: list[Any] = list(sweeps)
    if shards and all(isinstance(shard, Sweeps) for shard in shards):
        result: Any = wrap_record(Sweeps, merge_records([*map(get_record, shards)]))
    else:
        result = _merge_tables(shards)
    return cast("C", result)


def _merge_tables(shards: list[SearchableTable]) -> SearchableTable:
    if not any(all(isinstance(s, kind) for s in shards) for kind in (Sweep, BinnedSweep)):
        type_names = " and ".join(sorted({type(shard).__name__ for shard in shards}))
        remedy = "For an Accumulator, pass its result(); to pool all of a mapping, its values()."
        if any(isinstance(shard, dict) for shard in shards):
            remedy = "To merge dicts of sweeps by key, wrap each in seuil.Sweeps."
        raise TypeError(
            f"merge takes only Sweep, only BinnedSweep or only Sweeps objects, not {type_names}. "
            f"{remedy}"
        )
    # An empty shard often comes from an empty list, which says nothing about scores or labels.
    shards = [shard for shard in shards if any(get_totals(shard))] or shards[:1]
    if len(shards) < 2:
        return shards[0] if shards else sweep([], [])
    if isinstance(shards[0], BinnedSweep):
        _check_thresholds(shards)
    labels = reduce(LabelPair.merge, (get_record(shard).labels for shard in shards))
    table = _core.Table.merge([get_table(shard) for shard in shards])
    return type(shards[0])(
        table, promote_dtypes(get_record(shard).dtype for shard in shards), labels
    )


def _check_thresholds(shards: Sequence[SearchableTable]) -> None:
    if not all(np.array_equal(shard.thresholds, shards[0].thresholds) for shard in shards):
        raise ValueError(
            "binned sweeps merge only if they have the same thresholds, rounded to the same dtype "
            "of scores. Accumulate every shard with the same `thresholds`."
        )
