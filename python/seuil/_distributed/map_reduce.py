"""One pass over a distributed table: each worker's task, and how the results are reduced."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Protocol

from seuil import _core
from seuil._inputs.dtypes import DTYPES_BY_NAME, get_dtype_name
from seuil._inputs.frame_columns import Batch
from seuil._inputs.input_columns import ColumnNames, InputColumns, read_grouped_rows
from seuil._inputs.label_pair import LabelPair
from seuil._typing import Array, Dtype

#: The maximum number of rows that a backend puts in one batch.
BATCH_ROWS = 1 << 22
LOST_DATA_ADVICE = (
    "The engine lost shuffled data, as when a worker dies or its disk is cleaned. Run it again."
)


class Backend(Protocol):
    """The operations of an engine. Their function arguments are pickled for the workers."""

    def gather(
        self,
        work: Callable[[Batch], PartitionResult],
        fold: Callable[[Iterable[PartitionResult]], PartitionResult] | None,
    ) -> Iterable[PartitionResult]:
        """`work` of each batch. With `fold`, the workers first reduce the parts to a few."""

    def exchange(
        self,
        split: Callable[[Batch], Iterable[tuple[int, bytes]]],
        key_count: int,
        work: Callable[[int, Iterator[bytes]], PartitionResult],
    ) -> Iterable[PartitionResult]:
        """`work` of all the messages with each key, from whichever batch `split` made them."""

    def count_rows(self) -> int:
        """The number of rows, by the engine's own count."""

    def make_frame(self, columns: dict[str, Array]) -> Any:
        """The engine's dataframe of `columns`, whose keys take the types of the input's."""


@dataclass(frozen=True)
class PartitionResult:
    """The value for some rows, with what is needed to check that passes and partitions agree."""

    value: Any = None
    rows: int = 0
    fingerprint: int = 0
    labels: LabelPair = field(default_factory=LabelPair)
    dtypes: frozenset[str] = frozenset()
    #: An input error is returned as a value, so that no engine wraps it or retries the task.
    error: Exception | None = None


@dataclass(frozen=True)
class MapReduceTask:
    """Reads a batch and computes its value. `add` combines two values."""

    names: ColumnNames
    pos_label: object
    compute: Callable[[InputColumns], Any]
    add: Callable[[Any, Any], Any]

    def __call__(self, batch: Batch) -> PartitionResult:
        labels, scores, weights, where, keys, location = batch
        names = ColumnNames(*(f"column {name!r}, in {location}," for name in self.names))
        if isinstance(keys, dict):
            # An error appends the name of the key column, in brackets.
            names = names._replace(cluster=f"in {location}, frame")
        try:
            rows = read_grouped_rows(labels, scores, keys, weights, self.pos_label, where, names)
            if not len(rows):
                return PartitionResult()
            fingerprint = rows.run(_core.Rows.sketch_partition, 0).fingerprint
            dtypes = frozenset([get_dtype_name(rows.dtype)])
            return PartitionResult(
                self.compute(rows), len(rows), fingerprint, rows.label_pair, dtypes
            )
        except (ValueError, TypeError) as error:
            return PartitionResult(error=error)

    def fold(self, parts: Iterable[PartitionResult]) -> PartitionResult:
        return reduce(self._reduce_pair, parts, PartitionResult())

    def _reduce_pair(self, a: PartitionResult, b: PartitionResult) -> PartitionResult:
        if a.error or b.error:
            return a if a.error else b
        try:
            value = (
                b.value
                if a.value is None
                else a.value
                if b.value is None
                else self.add(a.value, b.value)
            )
            labels = a.labels.merge(b.labels)
        except (ValueError, TypeError) as error:
            return PartitionResult(error=error)
        fingerprint = (a.fingerprint + b.fingerprint) % 2**64
        return PartitionResult(value, a.rows + b.rows, fingerprint, labels, a.dtypes | b.dtypes)


class MapReduceRunner:
    """Runs the passes of one call, and raises if any sees other rows than the first did."""

    def __init__(self, backend: Backend, names: ColumnNames, pos_label: object) -> None:
        self.backend, self._names, self._pos_label = backend, names, pos_label
        self.first_pass: PartitionResult | None = None

    @property
    def dtype(self) -> Dtype:
        (name,) = (
            self.first_pass.dtypes if self.first_pass and self.first_pass.dtypes else ["float64"]
        )
        return DTYPES_BY_NAME[name]

    def make_task(
        self, compute: Callable[[InputColumns], Any], add: Callable[[Any, Any], Any]
    ) -> MapReduceTask:
        return MapReduceTask(self._names, self._pos_label, compute, add)

    def run(
        self,
        compute: Callable[[InputColumns], Any],
        add: Callable[[Any, Any], Any],
        *,
        reduce_on_workers: bool = True,
    ) -> Any:
        """The sum of `compute` over all batches, or None if there are no rows.

        Set `reduce_on_workers` if a sum is no larger than its terms.
        """
        task = self.make_task(compute, add)
        return self.validate_result(
            task.fold(self.backend.gather(task, task.fold if reduce_on_workers else None))
        )

    def validate_result(self, part: PartitionResult) -> Any:
        if part.error:
            raise part.error
        if len(part.dtypes) > 1:
            dtype_names = " and ".join(sorted(part.dtypes))
            raise ValueError(
                f"the partitions hold scores of {dtype_names}. Cast the column to one dtype."
            )
        self.first_pass = self.first_pass or replace(part, value=None)
        self.check_same_rows(part)
        return part.value

    def check_same_rows(self, part: PartitionResult) -> None:
        assert self.first_pass is not None
        if (part.rows, part.fingerprint) == (self.first_pass.rows, self.first_pass.fingerprint):
            return
        counts = f"{self.first_pass.rows:,} rows and then {part.rows:,}"
        raise RuntimeError(
            f"the data changed between two passes over it, which saw {counts}. Persist the "
            "dataframe, or write it to a file, so that it gives the same rows each time."
            + f" If it does: {LOST_DATA_ADVICE}"
            * (part.rows < self.first_pass.rows)
        )
