"""The bounds that make up the default interval of an AUC, for numbers or for arrays."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from seuil._intervals.arithmetic import Number, get_maximum, get_minimum, safe_sqrt
from seuil._intervals.estimate import compute_critical_values
from seuil._intervals.jackknife import limit_degrees_of_freedom, scale_squares
from seuil._intervals.proportion import BinomialProportion
from seuil._intervals.statistic import Bounds, compute_logit_bounds
from seuil._typing import Array

#: With fewer degrees of freedom, an area's variance rests on too few clusters for Wald's interval
#: alone.
MIN_AREA_DEGREES_OF_FREEDOM = 10


class AucBounds(NamedTuple):
    """An AUC with what its bounds depend on. Each method takes a tail probability."""

    value: Number
    variance: Number
    #: Satterthwaite's, before any limit.
    estimated_degrees_of_freedom: Number
    #: The effective numbers of positive and of negative clusters.
    class_sizes: Sequence[Number]
    #: The same, had each cluster the weight of one that the sample may lack.
    min_class_sizes: Sequence[Number]
    is_sparse: Any
    max_fpr: float = 1.0

    @property
    def minimum(self) -> float:
        """The standardised partial area is a rescaled mean sensitivity, which is 0 at this."""
        return (1 - self.max_fpr) / (2 - self.max_fpr)

    @property
    def degrees_of_freedom(self) -> Number:
        return limit_degrees_of_freedom(
            self.estimated_degrees_of_freedom, MIN_AREA_DEGREES_OF_FREEDOM, self.class_sizes
        )

    @property
    def needs_newcombe(self) -> Any:
        return (self.estimated_degrees_of_freedom < MIN_AREA_DEGREES_OF_FREEDOM) | self.is_sparse

    def compute_logit(self, tail_probability: float) -> Bounds:
        critical_value = compute_critical_values(tail_probability, self.degrees_of_freedom)
        margin = critical_value * safe_sqrt(self.variance)
        return compute_logit_bounds(self.value, margin, (self.minimum, 1.0))

    def compute_newcombe(self, tail_probability: float) -> Bounds:
        fraction = (self.value - self.minimum) / (1 - self.minimum)
        fraction = get_minimum(get_maximum(fraction, 0.0), 1.0)
        sizes = self.class_sizes[0], get_maximum(self.class_sizes[1] * self.max_fpr, 1.0)
        return self._scale_bounds(
            *(
                _compute_newcombe_bound(f, *sizes, tail_probability)
                for f in (fraction, 1 - fraction)
            )
        )

    def compute_zero_count(self, tail_probability: float) -> Bounds:
        """So many independent pairs are all ordered with a probability of at most AUC ** pairs."""
        pair_count = get_minimum(self.min_class_sizes[0], self.min_class_sizes[1] * self.max_fpr)
        bound = tail_probability ** (1 / pair_count)
        return self._scale_bounds(bound, bound)

    def _scale_bounds(self, low: Number, low_of_complement: Number) -> Bounds:
        scale = 1 - self.minimum
        return self.minimum + scale * low, 1 - scale * low_of_complement


def count_misordered(auc: Number, min_class_size: Number) -> Number:
    """How many clusters at the wrong end of the scores would misorder as many pairs."""
    return get_minimum(auc, 1 - auc) * min_class_size


def compute_independent_auc_bounds(
    aucs: Array, class_sizes: Sequence[Array], sums: Array, tail_probability: float
) -> Bounds:
    """The default bounds of many AUCs of independent, unweighted rows of both classes. `sums` has
    the three rows of `Tables.sum_auc_changes`."""
    sizes = [size.astype(np.float64) for size in class_sizes]
    variance, degrees_of_freedom = scale_squares((*sums[:2], 0.0), sums[2], sizes, sum(sizes))
    is_sparse = count_misordered(aucs, np.minimum(*sizes)) < 1
    bounds = AucBounds(aucs, variance, degrees_of_freedom, sizes, sizes, is_sparse)
    lows, highs = zip(
        (aucs, aucs),
        bounds.compute_logit(tail_probability),
        bounds.compute_zero_count(tail_probability),
        np.where(bounds.needs_newcombe, bounds.compute_newcombe(tail_probability), aucs),
        strict=True,
    )
    return np.min(lows, axis=0), np.max(highs, axis=0)


def _compute_newcombe_bound(
    auc: Number, positives: Number, negatives: Number, tail_probability: float
) -> Number:
    """The lower score bound, on Hanley and McNeil's variance with both sizes set to their mean.
    It is Wilson's bound for a size that varies slowly with the bound, so iteration converges."""
    bound = auc
    for _ in range(20):
        shape = (1 - bound) / (2 - bound) + bound / (1 + bound)
        size = positives * negatives / (1 + ((positives + negatives) / 2 - 1) * shape)
        previous = bound
        bound = BinomialProportion(auc * size, size).compute_bounds(tail_probability, "wilson")[0]
        change = abs(bound - previous)
        if (change.max() if isinstance(change, np.ndarray) else change) < 1e-13:
            break
    return bound
