"""A buffer of validated small batches, which are swept together."""

from typing import NamedTuple, Self

import numpy as np

from seuil import _core
from seuil._inputs.dtypes import DTYPES_BY_NAME, get_kernel_dtype
from seuil._inputs.factorization import Factorization
from seuil._inputs.group_keys import merge_factorizations
from seuil._inputs.input_columns import InputColumns
from seuil._inputs.matrices import ScoreMatrix
from seuil._typing import Array

_GROWTH_FACTOR = 8
_MAX_KEY_PARTS = 2048


class BatchSchema(NamedTuple):
    """The properties that batches in one buffer must share."""

    precision: str
    is_weighted: bool
    is_masked: bool = False


class BatchBuffer(NamedTuple):
    """The first `row_count` rows of some arrays. A batch is appended after them, so an older
    buffer on the same arrays is unchanged."""

    schema: BatchSchema
    labels: Array
    scores: Array
    weights: Array
    mask: Array
    row_count: int = 0
    #: The keys of the rows, if they are grouped, in several parts.
    keys: tuple[Factorization, ...] = ()

    @classmethod
    def allocate(cls, schema: BatchSchema, capacity: int, column_count: int | None) -> Self:
        shape = (capacity,) if column_count is None else (capacity, column_count)
        scores = np.zeros(shape, get_kernel_dtype(DTYPES_BY_NAME[schema.precision]))
        weights = np.zeros(capacity * schema.is_weighted)
        mask = np.zeros(shape if schema.is_masked else 0, bool)
        return cls(schema, np.zeros(shape, np.uint8), scores, weights, mask)

    def has_capacity(self, schema: BatchSchema, extra_rows: int) -> bool:
        return self.schema == schema and self.row_count + extra_rows <= len(self.scores)

    def reserve_capacity(self, extra_rows: int, max_rows: int) -> BatchBuffer:
        """Returns a buffer with the same rows and capacity for `extra_rows` more."""
        if self.row_count + extra_rows <= len(self.scores):
            return self
        capacity = max(
            self.row_count + extra_rows, min(_GROWTH_FACTOR * len(self.scores), max_rows)
        )
        column_count = self.scores.shape[1] if self.scores.ndim == 2 else None
        larger = BatchBuffer.allocate(self.schema, capacity, column_count)
        for destination, source in zip(larger[1:5], self[1:5], strict=True):
            destination[: self.row_count] = source[: self.row_count]
        return larger._replace(row_count=self.row_count, keys=self.keys)

    def append(self, batch: InputColumns | ScoreMatrix) -> BatchBuffer:
        schema, labels, scores, weights, mask, start, keys = self
        if isinstance(batch, InputColumns):
            end = start + batch.run(_core.Rows.decode_into, labels, scores, weights, start)
            if batch.keys is not None:
                keys = (merge_factorizations(keys),) if len(keys) == _MAX_KEY_PARTS else keys
                keys += (batch.get_included_keys(),)
            return BatchBuffer(schema, labels, scores, weights, mask, end, keys)
        end = start + len(batch.scores)
        labels[start:end] = batch.broadcast(batch.labels == 1)
        scores[start:end] = batch.scores
        if batch.weights is not None:
            weights[start:end] = batch.weights
        if batch.mask is not None:
            mask[start:end] = batch.broadcast(batch.mask)
        return BatchBuffer(schema, labels, scores, weights, mask, end)

    def to_matrix(self) -> ScoreMatrix:
        """Returns views of the rows so far. They are one-dimensional for a single column."""
        schema, rows = self.schema, slice(self.row_count)
        weights = self.weights[rows] if schema.is_weighted else None
        mask = self.mask[rows] if schema.is_masked else None
        dtype = DTYPES_BY_NAME[schema.precision]
        return ScoreMatrix(self.labels[rows].view(bool), self.scores[rows], weights, mask, dtype)
