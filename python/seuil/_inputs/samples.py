"""Validated copies of one model's rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from seuil import _core
from seuil._inputs.scalars import round_threshold
from seuil._typing import Array, BoolArray, ClassTotals, Dtype, FloatArray
from seuil._utils.records import InternalRecord


@dataclass(frozen=True, eq=False)
class ClusterIndex(InternalRecord, tag="clusters"):
    """Each row's cluster, numbered from 0, and the number of clusters."""

    codes: NDArray[np.uint32]
    count: int


@dataclass(frozen=True, eq=False)
class ValidatedSamples(InternalRecord, tag="samples"):
    """Owned arrays of valid rows. Rows of weight 0 and rows that `where` excludes are absent."""

    positive: BoolArray
    #: As float32 or float64.
    scores: Array
    weights: FloatArray | None
    #: The dtype of the scores in the input, to which thresholds are rounded.
    dtype: Dtype
    #: None unless some cluster has several rows.
    clusters: ClusterIndex | None = None

    @property
    def is_weighted(self) -> bool:
        return self.weights is not None

    def __len__(self) -> int:
        return len(self.scores)

    def to_kernel_rows(self) -> _core.Rows:
        return _core.Rows(self.positive, None, self.scores, self.weights)

    def count_classes(self) -> ClassTotals:
        counts = self.to_kernel_rows().confusion_at(0.0)
        return counts.positives, counts.negatives

    def take(self, rows: Array) -> ValidatedSamples:
        """Returns some rows, by index or by mask."""
        weights = None if self.weights is None else self.weights[rows]
        clusters = self.clusters and index_clusters(self.clusters.codes[rows])
        return ValidatedSamples(
            self.positive[rows], self.scores[rows], weights, self.dtype, clusters
        )


def apply_threshold(samples: ValidatedSamples, threshold: float) -> BoolArray:
    """Returns whether each row is predicted positive."""
    flags = _core.count_reached_thresholds(
        samples.scores, round_threshold(threshold, samples.dtype)
    )
    return flags.view(bool)


def index_clusters(codes: Array) -> ClusterIndex | None:
    """Renumbers `codes` from 0. Returns None if no cluster has several rows."""
    factors = _core.columns.factorize(codes)
    return make_cluster_index(factors.codes, len(factors.first_rows))


def make_cluster_index(codes: NDArray[np.uint32], count: int) -> ClusterIndex | None:
    """`codes` use every integer below `count`. Returns None if no cluster has several rows."""
    return ClusterIndex(codes, count) if count < len(codes) else None
