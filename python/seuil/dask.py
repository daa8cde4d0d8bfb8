"""Exact thresholds and areas from a Dask dataframe. Dask does all scheduling and retrying."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from seuil._distributed.api import DistributedApi
from seuil._distributed.map_reduce import BATCH_ROWS, PartitionResult
from seuil._inputs.frame_columns import Batch, FrameColumns
from seuil._typing import Array
from seuil._utils.extras import require_extra

with require_extra("dask"):
    import dask
    import dask.dataframe
    import pandas as pd
    import pyarrow as pa

__all__ = [
    "average_precision",
    "best_threshold",
    "confusion_at",
    "roc_auc",
    "summarize_groups",
    "sweep",
]
_FAN_IN = 8
_dask: Any = dask


class _DaskBackend:
    def __init__(self, frame: Any, columns: FrameColumns) -> None:
        if not isinstance(frame, dask.dataframe.DataFrame):
            raise TypeError(
                f"frame must be a Dask dataframe, not {type(frame).__name__}. For data in memory, "
                "use the function of the same name in seuil itself."
            )
        columns.check_present(list(frame.columns), "frame")
        self._frame: Any = frame[columns.list_unique()]
        self._columns = columns

    def gather(
        self,
        work: Callable[[Batch], PartitionResult],
        fold: Callable[[Iterable[PartitionResult]], PartitionResult] | None,
    ) -> list[PartitionResult]:
        partitions = enumerate(self._frame.to_delayed())
        parts = [
            _dask.delayed(_map_partition)(p, work, self._columns, index) for index, p in partitions
        ]
        while fold and len(parts) > 1:
            groups = (parts[start : start + _FAN_IN] for start in range(0, len(parts), _FAN_IN))
            parts = [_dask.delayed(_reduce_partitions)(fold, *group) for group in groups]
        return _collect_results(parts)

    def exchange(
        self,
        split: Callable[[Batch], Iterable[tuple[int, bytes]]],
        key_count: int,
        work: Callable[[int, Iterator[bytes]], PartitionResult],
    ) -> list[PartitionResult]:
        messages = self._frame.map_partitions(
            _split_partition, split, self._columns, meta=_make_message_frame([])
        )
        shuffled = messages.shuffle("key", npartitions=key_count, ignore_index=True)
        return _collect_results(
            [_dask.delayed(_receive_messages)(p, work) for p in shuffled.to_delayed()]
        )

    def count_rows(self) -> int:
        return len(self._frame)

    def make_frame(self, columns: dict[str, Array]) -> Any:
        table = pd.DataFrame(columns)
        dtypes = {name: self._frame.dtypes[name] for name in self._columns.keys}
        # The categories that Dask reports may be a placeholder.
        table = table.astype({n: "category" if d == "category" else d for n, d in dtypes.items()})
        with dask.config.set({"dataframe.convert-string": False}):
            return _dask.dataframe.from_pandas(table, chunksize=BATCH_ROWS)


def _iter_batches(partition: Any, columns: FrameColumns, location: str) -> Iterator[Batch]:
    for start in range(0, len(partition), BATCH_ROWS):
        batch_location = f"{location} counting from its row {start}" if start else location
        yield columns.select(partition.iloc[start : start + BATCH_ROWS].__getitem__, batch_location)


def _map_partition(
    partition: Any, work: Callable[[Batch], PartitionResult], columns: FrameColumns, index: int
) -> list[PartitionResult]:
    return [*map(work, _iter_batches(partition, columns, f"partition {index}"))]


def _reduce_partitions(
    fold: Callable[[Iterable[PartitionResult]], PartitionResult], *groups: list[PartitionResult]
) -> list[PartitionResult]:
    return [fold(part for parts in groups for part in parts)]


def _make_message_frame(pairs: list[tuple[int, bytes]]) -> Any:
    keys = pd.array([key for key, _ in pairs], dtype="int32")
    bodies = pa.array([body for _, body in pairs], pa.large_binary())
    return pd.DataFrame({"key": keys, "body": pd.arrays.ArrowExtensionArray(bodies)})


def _split_partition(
    partition: Any, split: Callable[[Batch], Iterable[tuple[int, bytes]]], columns: FrameColumns
) -> Any:
    return _make_message_frame(
        [
            pair
            for batch in _iter_batches(partition, columns, "a partition")
            for pair in split(batch)
        ]
    )


def _receive_messages(
    messages: Any, work: Callable[[int, Iterator[bytes]], PartitionResult]
) -> list[PartitionResult]:
    return [work(int(key), iter(group["body"])) for key, group in messages.groupby("key")]


def _collect_results(tasks: list[Any]) -> list[PartitionResult]:
    return [part for parts in _dask.compute(*tasks) for part in parts]


_api = DistributedApi(_DaskBackend)
sweep = _api.sweep
confusion_at = _api.confusion_at
best_threshold = _api.best_threshold
roc_auc = _api.roc_auc
average_precision = _api.average_precision
summarize_groups = _api.summarize_groups
