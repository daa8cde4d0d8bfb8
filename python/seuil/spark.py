"""Exact thresholds and areas from a Spark dataframe. Spark does all scheduling and retrying.

seuil must be installed on the executors.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

from seuil._distributed.api import DistributedApi
from seuil._distributed.map_reduce import BATCH_ROWS, PartitionResult
from seuil._inputs.frame_columns import Batch, FrameColumns
from seuil._inputs.numeric_columns import SPARK_VECTOR_ADVICE
from seuil._typing import Array
from seuil._utils.extras import require_extra

with require_extra("spark"):
    import pyarrow as pa
    from pyspark import StorageLevel, TaskContext
    from pyspark.sql import DataFrame, functions
    from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_type

__all__ = [
    "average_precision",
    "best_threshold",
    "confusion_at",
    "roc_auc",
    "summarize_groups",
    "sweep",
]
_MESSAGE_SCHEMA = "key int, body binary"
_MESSAGE_LIST_SCHEMA = "array<struct<key: int, body: binary>>"
_MESSAGE_LIST = pa.list_(pa.struct({"key": pa.int32(), "body": pa.binary()}))
_REDUCER_COUNT = 4
# The maximum size of one row that the driver collects.
_CHUNK_BYTES = 1 << 20
SplitFunction = Callable[[Batch], Iterable[tuple[int, bytes]]]


class _SparkBackend:
    def __init__(self, frame: Any, columns: FrameColumns) -> None:
        if not isinstance(frame, DataFrame):
            raise TypeError(
                f"frame must be a Spark dataframe, not {type(frame).__name__}. For data in memory, "
                "use the function of the same name in seuil itself."
            )
        label, score, weight, mask = (_resolve_name(frame, name) for name in columns[:4])
        resolved = FrameColumns(
            label, score, weight, mask, tuple(_resolve_name(frame, n) for n in columns.keys)
        )
        resolved.check_present(frame.columns, "frame")
        for name in resolved.list_unique():
            if type(frame.schema[name].dataType).__name__ == "VectorUDT":
                raise TypeError(f"{name} holds vectors. {SPARK_VECTOR_ADVICE.format(name=name)}")
        for name in resolved.keys:
            if (kind := frame.schema[name].dataType.typeName()) in ("struct", "array", "map"):
                raise TypeError(f"the key {name!r} is of type {kind}. Select its items as columns.")
        # PySpark resolves the names again, without quoting them, so it gets only numbers.
        names = [_resolve_name(frame, name) for name in columns.list_unique()]
        self._frame: Any = frame.select([_get_column(n).alias(str(i)) for i, n in enumerate(names)])
        self._columns = columns

    def gather(
        self,
        work: Callable[[Batch], PartitionResult],
        fold: Callable[[Iterable[PartitionResult]], PartitionResult] | None,
    ) -> list[PartitionResult]:
        parts = self._map_rows(partial(_map_batch, work))
        if fold:
            parts = parts.repartition(_REDUCER_COUNT).mapInArrow(
                partial(_receive_messages, partial(_reduce_messages, fold)), _MESSAGE_SCHEMA
            )
        return _collect_results(parts)

    def exchange(
        self,
        split: SplitFunction,
        key_count: int,
        work: Callable[[int, Iterator[bytes]], PartitionResult],
    ) -> list[PartitionResult]:
        shuffled = self._map_rows(split).repartition(key_count, "key").sortWithinPartitions("key")
        return _collect_results(
            shuffled.mapInArrow(partial(_receive_messages, work), _MESSAGE_SCHEMA)
        )

    def count_rows(self) -> int:
        return int(self._frame.count())

    def make_frame(self, columns: dict[str, Array]) -> Any:
        fields = zip(self._columns.list_unique(), self._frame.schema, strict=True)
        key_types = {name: field.dataType for name, field in fields if name in self._columns.keys}
        types = {name: to_arrow_type(each, timezone="UTC") for name, each in key_types.items()}
        arrays = {name: pa.array(values, types.get(name)) for name, values in columns.items()}
        table = pa.table(arrays)
        # Spark would take a time without a zone for one in the session's zone.
        schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
        return self._frame.sparkSession.createDataFrame(table, schema)

    def _map_rows(self, split: SplitFunction) -> Any:
        """Returns the frame of the messages into which `split` converts the rows.

        Spark passes rows to a scalar function about twice as fast as to `mapInArrow`. Such
        a function returns one value for each row, so all but one of a batch's are null.
        """
        columns = self._columns

        def send_messages(records: Iterator[tuple[pa.Array, ...]]) -> Iterator[pa.Array]:
            for batch, row_count in _iter_batches(columns, iter(records)):
                first = pa.array([list(split(batch))], _MESSAGE_LIST)
                yield pa.concat_arrays([first, pa.nulls(row_count - 1, _MESSAGE_LIST)])

        # The optimizer would otherwise be free to evaluate the function twice.
        function = functions.arrow_udf(send_messages, _MESSAGE_LIST_SCHEMA).asNondeterministic()
        lists = self._frame.select(function(*self._frame.columns).alias("messages"))
        return lists.where(lists.messages.isNotNull()).select(functions.inline("messages"))


def _get_column(name: str) -> Any:
    """Quotes `name`, so that one with a dot or a backtick is still only a name."""
    return functions.col("`" + name.replace("`", "``") + "`")


def _iter_batches(columns: FrameColumns, records: Iterator[Any]) -> Iterator[tuple[Batch, int]]:
    """Joins Spark's small record batches, without copying them, and counts their rows."""
    context = TaskContext.get()
    location = f"partition {context.partitionId() if context else 0}"
    pending, start, end = [], 0, 0
    while True:
        if (record := next(records, None)) is not None:
            pending.append(pa.record_batch(list(record), names=columns.list_unique()))
            end += len(pending[-1])
        if end > start and (record is None or end - start >= BATCH_ROWS):
            batch_location = f"{location} counting from its row {start}" if start else location
            yield columns.select(pa.Table.from_batches(pending).column, batch_location), end - start
            pending, start = [], end
        if record is None:
            return


def _make_message(key: int, body: bytes) -> Any:
    return pa.record_batch(
        {"key": pa.array([key], pa.int32()), "body": pa.array([body], pa.binary())}
    )


def _map_batch(work: Callable[[Batch], PartitionResult], batch: Batch) -> list[tuple[int, bytes]]:
    return [(0, pickle.dumps(work(batch)))]


def _reduce_messages(
    fold: Callable[[Iterable[PartitionResult]], PartitionResult], _: int, bodies: Iterator[bytes]
) -> PartitionResult:
    return fold(map(pickle.loads, bodies))


def _receive_messages(
    work: Callable[[int, Iterator[bytes]], PartitionResult], records: Iterator[Any]
) -> Iterator[Any]:
    pairs = (
        (key.as_py(), body.as_py()) for r in records for key, body in zip(*r.columns, strict=True)
    )
    for key, group in groupby(pairs, itemgetter(0)):
        yield _make_message(key, pickle.dumps(work(key, map(itemgetter(1), group))))


def _split_messages(records: Iterator[Any]) -> Iterator[Any]:
    """Each message in chunks, whose keys count down to 0 at its last."""
    for record in records:
        for body in record["body"].to_pylist():
            starts = range(0, len(body), _CHUNK_BYTES)
            for index, start in enumerate(starts, 1):
                yield _make_message(len(starts) - index, body[start : start + _CHUNK_BYTES])


def _collect_results(messages: Any) -> list[PartitionResult]:
    """PySpark treats a stream that the driver truncated as complete. So the executors count the
    chunks, which are persisted in order to be computed once."""
    chunks = messages.mapInArrow(_split_messages, _MESSAGE_SCHEMA).persist(StorageLevel.DISK_ONLY)
    try:
        expected_count, rows = chunks.count(), chunks.collect()
    finally:
        chunks.unpersist()
    if len(rows) != expected_count:
        raise RuntimeError(
            f"the Spark driver received {len(rows):,} of the {expected_count:,} chunks of the "
            "result, most likely because it ran out of memory. Raise spark.driver.memory, or use "
            "best_threshold, roc_auc or confusion_at, which collect little."
        )
    parts, bodies = [], []
    for row in rows:
        bodies.append(row.body)
        if not row.key:
            parts.append(pickle.loads(b"".join(bodies)))
            bodies.clear()
    return parts


def _resolve_name(frame: Any, name: Any) -> Any:
    """Returns the column to which Spark resolves `name`: by default, case-insensitively."""
    if (
        not isinstance(name, str)
        or frame.sparkSession.conf.get("spark.sql.caseSensitive") == "true"
    ):
        return name
    return next((other for other in frame.columns if other.lower() == name.lower()), name)


_api = DistributedApi(_SparkBackend)
sweep = _api.sweep
confusion_at = _api.confusion_at
best_threshold = _api.best_threshold
roc_auc = _api.roc_auc
average_precision = _api.average_precision
summarize_groups = _api.summarize_groups
