"""The rows that a metric has seen, in a form that can be sent to a process or checkpointed."""

import io
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from seuil._migrations import restore_from_arrays
from seuil._streaming.accumulator import Accumulator
from seuil._sweep.sweeps import Sweeps
from seuil._typing import Array
from seuil._utils.records import InternalRecord
from seuil.torch._batches import Batch, compute_softmax

_UNAMBIGUOUS, _IF_SCORES, _IF_LOGITS = "settled", "if_scores", "if_logits"
# The maximum rounding error in the sum of a row of bfloat16 probabilities.
_SUM_TOLERANCE = 2.0**-7
# Fewer rows of logits could all sum to 1 by chance.
_MIN_PROBABILITY_ROWS = 16


@dataclass
class MetricState(InternalRecord, tag="metric state"):
    """Accumulators, keyed by the interpretation of the scores to which they apply.

    Multiclass scores are logits if any of them, in any batch or process, lies outside 0 to 1. A
    batch that could be either is counted both ways, so that batching never changes the result.
    """

    columns: int | None
    has_logits: bool = False
    parts: dict[str, Accumulator[Any]] = field(default_factory=dict)
    #: None in a state of release 0.2.0.
    task: str | None = None
    # No field, and so not stored: a lower count only has more rows counted both ways.
    _probability_rows = 0

    def add(self, batch: Batch, *, is_multiclass: bool) -> None:
        scores = batch.scores
        if not scores.size:
            return
        if not is_multiclass:
            self._add_as(_UNAMBIGUOUS, batch)
        elif self.has_logits or scores.min() < 0 or scores.max() > 1:
            self._add_as(_UNAMBIGUOUS, batch._replace(scores=compute_softmax(scores)))
            self.has_logits = True
        elif self._are_probabilities(scores):
            self._add_as(_UNAMBIGUOUS, batch)
        else:
            self._add_as(_IF_SCORES, batch)
            self._add_as(_IF_LOGITS, batch._replace(scores=compute_softmax(scores)))

    def merge(self, other: MetricState) -> None:
        if other.columns != self.columns or other.task not in (None, self.task):
            raise ValueError(
                "this state belongs to a metric with another task or number of labels."
            )
        for interpretation, part in other.parts.items():
            self._get_accumulator(interpretation).merge(part)
        self.has_logits |= other.has_logits

    def to_sweeps(self) -> Sweeps:
        """A sweep for each column, or just one for a binary task."""
        pooled = self._get_accumulator(_UNAMBIGUOUS)
        ambiguous = self.parts.get(_IF_LOGITS if self.has_logits else _IF_SCORES)
        if ambiguous is not None:
            pooled = Accumulator(columns=self.columns).merge(pooled, ambiguous)
        sweeps: Any = pooled.result()
        return Sweeps({0: sweeps}) if self.columns is None else sweeps

    def to_bytes(self) -> bytearray:
        """An .npz file of plain arrays."""
        arrays: dict[str, Any] = {"columns": self.columns or 0, "has_logits": self.has_logits}
        arrays["task"] = self.task or ""
        for interpretation, part in self.parts.items():
            arrays |= {
                f"{interpretation}.{name}": values
                for name, values in part.__getstate__()["arrays"].items()
            }
        file = io.BytesIO()
        np.savez(file, **arrays)
        return bytearray(file.getbuffer())

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        parts: dict[str, dict[str, Any]] = {}
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            state = cls(int(arrays["columns"]) or None, bool(arrays["has_logits"]))
            state.task = str(arrays.get("task", "")) or None
            for key in arrays:
                interpretation, _, name = key.partition(".")
                if name:
                    parts.setdefault(interpretation, {})[name] = arrays[key]
        state.parts = {
            interpretation: restore_from_arrays(Accumulator, part)
            for interpretation, part in parts.items()
        }
        return state

    def _are_probabilities(self, scores: Array) -> bool:
        """Whether these rows each sum to 1, and enough rows have to rule out chance."""
        if not (np.abs(scores.sum(axis=1, dtype=np.float64) - 1) <= _SUM_TOLERANCE).all():
            return False
        self._probability_rows += len(scores)
        return self._probability_rows >= _MIN_PROBABILITY_ROWS

    def _add_as(self, interpretation: str, batch: Batch) -> None:
        self._get_accumulator(interpretation).update(
            batch.labels, batch.scores, batch.weights, where=batch.where
        )

    def _get_accumulator(self, interpretation: str) -> Accumulator[Any]:
        if interpretation not in self.parts:
            self.parts[interpretation] = Accumulator(columns=self.columns)
        return self.parts[interpretation]
