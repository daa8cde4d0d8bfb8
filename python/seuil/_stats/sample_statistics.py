"""The ranks, class sizes and variances that all statistics of one model share."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seuil import _core
from seuil._core import Area, stats
from seuil._inputs.samples import ValidatedSamples
from seuil._intervals.auc_bounds import count_misordered
from seuil._intervals.jackknife import combine_squares, limit_degrees_of_freedom, scale_squares
from seuil._sweep.count_table import get_table
from seuil._sweep.sweep import Sweep, sweep_samples
from seuil._typing import Array
from seuil._utils.records import InternalRecord

# One-sided, at 1%.
_INFORMATIVE_Z = 2.33
# Kish's numbers of clusters in a class.
_MIN_CLUSTERS = 10
_MANY_CLUSTERS = 200


class RankedSamples(NamedTuple):
    """The unweighted sweep, and the index in it of each row's score."""

    curve: Sweep
    ranks: NDArray[np.uint32]


class ClassSize(NamedTuple):
    """The size of one class, by several measures."""

    #: Its rows, or their weight.
    weight: float
    #: The clusters who have a row in it.
    cluster_count: int
    #: Kish's effective number of them, which is lower the more their weights differ.
    effective: float
    #: The mean weight of a row, when rows are picked in proportion to their weight.
    row_weight: float
    #: The least weight of a row.
    min_weight: float = math.nan
    #: `row_weight` or, if greater, that of the other class in this class's units. Where few rows
    #: are sampled, and so weigh much, the minority class may be absent from the sample.
    heavy_weight: float = math.nan

    @property
    def cluster_weight(self) -> float:
        """The mean weight of a cluster, when clusters are picked in proportion to their weight."""
        return self.weight / self.effective if self.cluster_count else 0.0

    @property
    def min_effective(self) -> float:
        """`effective`, had the class as heavy rows as the other one."""
        return self.effective * self.row_weight / self.heavy_weight if self.cluster_count else 0.0


class ClassSizes(NamedTuple):
    """The sizes of both classes."""

    positive: ClassSize
    negative: ClassSize
    #: Whether each row is its own cluster and all weights are equal.
    is_iid: bool

    @property
    def effective(self) -> float:
        """The effective number of clusters in the minority class."""
        return min(self.positive.effective, self.negative.effective)

    @property
    def min_effective(self) -> float:
        return min(self.positive.min_effective, self.negative.min_effective)

    @property
    def degrees_of_freedom(self) -> float:
        return max(self.effective - 1, 1.0)

    def limit_degrees_of_freedom(self, degrees_of_freedom: float, minimum: float = 5) -> float:
        """Satterthwaite's estimate, from `minimum` to the effective number of clusters less 2."""
        sizes = self.positive.effective, self.negative.effective
        return float(limit_degrees_of_freedom(degrees_of_freedom, minimum, sizes))


@dataclass(frozen=True, eq=False)
class SampleStatistics(InternalRecord, tag="statistics"):
    """The intermediate results that one model's statistics share. Each is computed on first
    access."""

    samples: ValidatedSamples

    @cached_property
    def ranked(self) -> RankedSamples:
        ranked = _core.Rows(self.samples.positive, None, self.samples.scores).rank()
        return RankedSamples(Sweep(ranked.table, self.samples.dtype), ranked.ranks)

    @cached_property
    def curve(self) -> Sweep:
        return sweep_samples(self.samples) if self.samples.is_weighted else self.ranked.curve

    @cached_property
    def sizes(self) -> ClassSizes:
        positive, negative = stats.compute_class_sizes(self.samples)
        if math.isinf(positive.weight + negative.weight):
            # Counting raises the standard error message for weights that overflow.
            self.samples.count_classes()
        weights = self.samples.weights
        has_equal_weights = (
            weights is None or not len(weights) or bool(weights.min() == weights.max())
        )
        is_iid = has_equal_weights and self.samples.clusters is None
        return ClassSizes(
            _make_class_size(positive, negative), _make_class_size(negative, positive), is_iid
        )

    @cached_property
    def auc(self) -> float:
        return self.curve.roc_auc()

    @property
    def influences(self) -> Array:
        """Each row's influence on the AUC."""
        return self._auc_variance.influences

    @cached_property
    def auc_variances(self) -> Variances:
        return self.scale_sums(self._auc_variance.sums)

    @cached_property
    def _auc_variance(self) -> stats.AreaVariance:
        return self.compute_area_variance(Area.ROC)

    def compute_area_variance(self, area: Area) -> stats.AreaVariance:
        return stats.compute_area_variance(
            self.samples, self.ranked.ranks, get_table(self.curve), area
        )

    @property
    def may_lack_misranked_cases(self) -> bool:
        """Whether the rows give evidence that their variance is too small: they are sparse, or
        the heavier clusters are ranked worse."""
        return self.is_sparse or any(self._informative_weights)

    @cached_property
    def missing_weights(self) -> list[float]:
        """For each class, the weight of a misranked case that the sample may lack. It is a row's
        unless `may_lack_misranked_cases`: then a cluster's, and the heaviest one's if those are
        ranked worse."""
        return [
            max(size.weight / size.min_effective, max_weight)
            if size.cluster_count and (max_weight or self.is_sparse)
            else size.heavy_weight
            for size, max_weight in zip(self.sizes[:2], self._informative_weights, strict=True)
        ]

    @property
    def min_class_sizes(self) -> list[float]:
        """The effective size of each class, had each cluster the weight of one that the sample may
        lack. Both classes must be present."""
        classes = zip(self.sizes[:2], self.missing_weights, strict=True)
        return [min(size.min_effective, size.weight / weight) for size, weight in classes]

    @property
    def is_sparse(self) -> bool:
        """Whether a few clusters hold the weight, or the classes are nearly separated."""
        is_dominated = not self.sizes.is_iid and self.sizes.effective < _MIN_CLUSTERS
        return is_dominated or self.count_misordered() < 1

    def count_misordered(self) -> float:
        """How many clusters at the wrong end of the scores would misorder as many pairs."""
        return float(count_misordered(self.auc, self.sizes.min_effective))

    @cached_property
    def _informative_weights(self) -> list[float]:
        """The greatest weight of a cluster in each class, if within the classes a cluster's log
        weight correlates with its rank towards the other class. Otherwise 0, as it is for a
        class that is large enough to show its heavy clusters."""
        if self.sizes.is_iid or self.sizes.effective >= _MANY_CLUSTERS or math.isnan(self.auc):
            return [0.0, 0.0]
        is_positive, weights, clusters = (
            self.samples.positive,
            self.samples.weights,
            self.samples.clusters,
        )
        total, count, max_weights = 0.0, 0, []
        for size, rows in zip(self.sizes[:2], (is_positive, ~is_positive), strict=True):
            errors = -self.influences[rows]
            sizes = np.ones(len(errors)) if weights is None else weights[rows]
            if clusters is not None:
                errors, sizes = (np.bincount(clusters.codes[rows], a) for a in (errors, sizes))
                errors, sizes = errors[sizes > 0], sizes[sizes > 0]
            max_weights.append(float(sizes.max()) * (size.effective < _MANY_CLUSTERS))
            fractions = np.maximum(sizes / sizes.sum(), 1e-100)
            x, y = np.log(fractions), errors / fractions
            if (deviations := float(x.std() * y.std())) > 1e-9:
                total += float((x - x.mean()) @ y) / deviations
                count += len(x)
        return max_weights if total > _INFORMATIVE_Z * math.sqrt(count) else [0.0, 0.0]

    def compute_variances(self, influences: Array, minus: Array | None = None) -> Variances:
        """Returns the variances of a statistic with these `influences`, or `influences - minus`.

        A row's influence is its term in the statistic's linear expansion, so the influences sum to
        0.
        """
        return self.scale_sums(stats.sum_squared_influences(self.samples, influences, minus))

    def scale_sums(self, sums: stats.InfluenceSums) -> Variances:
        """Applies each estimator's finite-sample factors to the kernel's sums of squares."""
        positive, negative, _ = self.sizes
        clusters = self.samples.clusters
        total_count = len(self.samples) if clusters is None else clusters.count
        plain, jackknife = ((s.positive, s.negative, s.cross) for s in (sums.plain, sums.jackknife))
        delong = math.nan
        if min(positive.cluster_count, negative.cluster_count) > 1:
            counts = positive.cluster_count, negative.cluster_count, total_count
            delong = combine_squares(plain, *(count / (count - 1) for count in counts))
        sizes = positive.effective, negative.effective
        return Variances(
            delong, *scale_squares(jackknife, sums.fourth_powers, sizes, total_count or 1)
        )


class Variances(NamedTuple):
    """Two estimates of a variance, which agree when each row is a cluster and all weigh alike."""

    #: DeLong's, with Obuchowski's term for clusters; NaN without two clusters in each class.
    delong: float
    #: The jackknife's, which does not fall short when a few clusters hold much of the weight.
    jackknife: float
    #: Satterthwaite's, for either variance; 0 if there is no variance.
    degrees_of_freedom: float = math.nan


def _make_class_size(size: stats.ClassSize, other: stats.ClassSize) -> ClassSize:
    if not size.units:
        return ClassSize(0.0, 0, 0.0, 0.0, 0.0, 0.0)
    # The ratio of the least weights cancels weights by class, as in a case-control study.
    heavy = (
        other.typical_weight * min(size.min_weight / other.min_weight, 1.0) if other.units else 0.0
    )
    effective = 1 / size.concentration
    return ClassSize(
        size.weight,
        size.units,
        effective,
        size.typical_weight,
        size.min_weight,
        max(heavy, size.typical_weight),
    )
