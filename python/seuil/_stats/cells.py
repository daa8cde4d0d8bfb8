"""Statistics of the cells into which labels and decisions divide the rows.

A cell's index is 1 for a negative, plus 2 if the first model flags it, plus 4 if the second does.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from seuil._core import stats
from seuil._intervals import methods
from seuil._intervals.estimate import compute_critical_value
from seuil._intervals.jackknife import compute_concentration
from seuil._intervals.proportion import limit_design_degrees_of_freedom
from seuil._intervals.statistic import Bounds, BoundsFunction, Statistic
from seuil._stats.sample_statistics import SampleStatistics
from seuil._typing import Array, BoolArray

# The gradient of a smooth function converges within this many constrained fits.
_FIT_STEPS = 3
#: With fewer effective events, all rows of a cluster are taken as perfectly correlated.
_MIN_EVENTS = 3
#: The first column moves every cell off 0, and each other column also steps in one cell.
_STEPS = 1e-3 + np.eye(4, 5, 1)


class _DesignEffect(NamedTuple):
    variance: float
    #: The variance, over that of Kish's numbers of independent clusters.
    effect: float
    kish_size: float
    excess_concentration: float


class CellStatistics:
    """The weight in each cell, under the decisions of one model or of two."""

    def __init__(self, statistics: SampleStatistics, *predicted: BoolArray) -> None:
        self._statistics, self._predictions, self._sizes = statistics, predicted, statistics.sizes
        self._cell_sums = stats.sum_cells(statistics.samples, *predicted)
        self.weights = np.array(self._cell_sums.cells[: 4 * len(predicted)])

    def compute_covariance(self, ratios: Sequence[stats.CellRatio]) -> stats.RatioCovariance:
        return stats.compute_ratio_covariance(
            self._statistics.samples, self._cell_sums, ratios, *self._predictions
        )

    @cached_property
    def missing_weights(self) -> Array:
        """For each cell, the weight of a case that the sample may lack.

        It is the greatest of the cell's typical row; that of the other class with the same
        decisions, in this class's units; and the lightest row across a threshold.
        """
        typical, classes = self._cell_sums.typical_weights, self._sizes[:2]
        weights = []
        for cell in range(len(self.weights)):
            size, other = classes[cell % 2], classes[1 - cell % 2]
            if not size.cluster_count:
                weights.append(other.row_weight)
                continue
            scale = min(size.min_weight / (other.min_weight or math.inf), 1.0)
            adjacent = self._cell_sums.min_weights[cell % 2 :: 2]
            is_error = cell != (len(self.weights) - 2, 1)[cell % 2]
            factor = (
                self._statistics.missing_weights[cell % 2] / size.heavy_weight if is_error else 1
            )
            weights.append(max(typical[cell], typical[cell ^ 1] * scale, *adjacent) * factor)
        return np.array(weights)

    def make_linear(
        self,
        method: str,
        value: float,
        gradient: Array,
        is_used: Array,
        is_event: Array,
        limit: float,
    ) -> Statistic:
        """The score interval of a statistic that changes by `gradient` per unit of weight in each
        cell. It depends on the cells `is_used`, varies through those of `is_event`, and lies from
        `-limit` to `limit`."""
        design = self._estimate_design(gradient, is_used, is_event)
        degrees_of_freedom = max(design.kish_size - 1, 1.0)
        counts = (self.weights / self._cluster_weights)[is_used]
        values = (gradient * self._cluster_weights)[is_used] * counts.sum()
        effective, sides = (counts / design.effect).tolist(), ((-values).tolist(), values.tolist())

        def compute_bounds(tail_probability: float) -> Bounds:
            critical = compute_critical_value(tail_probability, degrees_of_freedom) ** 2
            lower_margin, upper_margin = (
                math.sumprod(stats.fit_score_bound(effective, v, critical), v) for v in sides
            )
            return max(value - lower_margin, -limit), min(value + upper_margin, limit)

        def compute_zero_count_bounds(tail_probability: float) -> Bounds:
            count = compute_critical_value(tail_probability) ** 2
            changes = [g * count * w / (1 + count * w / total) for g, w in missing]
            return max(value + min(changes), -limit), min(value + max(changes), limit)

        statistic = Statistic(value, design.variance, degrees_of_freedom, {method: compute_bounds})
        if self._sizes.is_iid:
            return statistic
        total = float(self.weights[is_used].sum())
        missing = np.array([gradient, self.missing_weights]).T[is_used].tolist()
        return statistic.widen(methods.ZERO_COUNT, compute_zero_count_bounds)

    def make_score_bounds(self, metric: Callable[[Array], Array]) -> tuple[BoundsFunction, float]:
        """The score bounds of any smooth function of columns of four cells, and the least
        effective count among the cells on which it depends."""
        units = self._cluster_weights

        def differentiate(cells: Array) -> Array:
            steps = 1e-6 * (cells + units)
            values = metric(cells[:, None] + steps[:, None] * _STEPS)
            if not np.isfinite(values).all():
                return np.zeros(4)
            return np.asarray((values[1:] - values[0]) / steps)

        gradient = differentiate(self.weights + units / 2)
        is_used = gradient != 0
        if not self.weights[is_used].any():
            return lambda _: (math.inf, -math.inf), math.inf
        centred = gradient - is_used * (gradient @ self.weights) / self.weights[is_used].sum()
        counts = self.weights / units
        design = self._estimate_design(
            centred, is_used, is_used & (counts == counts[is_used].min())
        )
        degrees_of_freedom = limit_design_degrees_of_freedom(
            design.kish_size, design.excess_concentration
        )
        effective, scales = (
            (counts[is_used] / design.effect).tolist(),
            units[is_used] * counts[is_used].sum(),
        )

        def fit_cells(critical: float, sign: int) -> Array:
            cells = self.weights.copy()
            for step in range(_FIT_STEPS):
                values = sign * (differentiate(cells) if step else gradient)[is_used] * scales
                cells[is_used] = (
                    stats.fit_score_bound(effective, values.tolist(), critical) * scales
                )
            return cells

        def compute_bounds(tail_probability: float) -> Bounds:
            tables = [
                fit_cells(compute_critical_value(tail_probability, degrees_of_freedom) ** 2, sign)
                for sign in (-1, 1)
            ]
            if not self._sizes.is_iid:
                tables += [
                    *(
                        self.weights
                        + np.diag(self.missing_weights)
                        * compute_critical_value(tail_probability) ** 2
                    )
                ]
            values = [v for v in metric(np.array(tables).T).tolist() if not math.isnan(v)]
            return min(values, default=math.inf), max(values, default=-math.inf)

        return compute_bounds, min(effective)

    @cached_property
    def _cluster_weights(self) -> Array:
        positive, negative = (size.cluster_weight for size in self._sizes[:2])
        return np.array([positive or negative, negative or positive] * (len(self.weights) // 2))

    def _estimate_design(self, gradient: Array, is_used: Array, is_event: Array) -> _DesignEffect:
        counts, influences = self.weights / self._cluster_weights, gradient * self._cluster_weights
        # In units of the greatest influence, so that no power overflows.
        unit = float(np.abs(influences).max()) or 1.0
        independent = float(counts @ (influences / unit) ** 2)
        if self._sizes.is_iid:
            return _DesignEffect(independent * unit * unit, 1.0, math.inf, 0.0)
        numerator = gradient * self.weights[is_used].sum() / unit
        covariance = self.compute_covariance(
            [stats.CellRatio(*(np.resize(a, 8).tolist() for a in (numerator, is_used * 1.0)))]
        )
        squares, (kish_size,) = covariance.covariance[0][0], covariance.effective_units
        variance = scale_jackknife(squares, kish_size)
        effect = variance / independent if min(variance, independent) > 1e-20 else 1.0
        expected = effect * compute_concentration(
            independent, float(counts @ (influences / unit) ** 4)
        )
        if counts[is_event].sum() / effect < _MIN_EVENTS:
            effect = max(effect, 1.0)
        excess = compute_concentration(squares, covariance.fourth_powers[0]) - expected
        return _DesignEffect(variance * unit * unit, effect, kish_size, excess)


def scale_jackknife(squares: float, kish_size: float) -> float:
    """The variance, from the summed squares of the changes on leaving out each cluster."""
    return squares * max(1 - 1 / kish_size, 0.0) if kish_size else math.nan
