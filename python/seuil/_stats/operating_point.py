"""Every interval at a fixed threshold, for rows with clusters and sampling weights."""

import math
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np

from seuil._core import stats
from seuil._intervals import methods
from seuil._intervals.confusion_intervals import (
    FALSE_POSITIVES,
    MIN_COUNT_FOR_LOG_METHOD,
    PROPORTIONS,
    TRUE_POSITIVES,
    ConfusionIntervals,
    RateDefinition,
)
from seuil._intervals.estimate import Estimate
from seuil._intervals.jackknife import MIN_SQUARES, compute_concentration
from seuil._intervals.mover import make_difference, subtract_estimates
from seuil._intervals.proportion import (
    BinomialProportion,
    ProportionMethod,
    compute_zero_count_bounds,
    make_effective_proportion,
)
from seuil._intervals.statistic import Bounds, Statistic, make_unbounded
from seuil._stats.cells import CellStatistics, scale_jackknife
from seuil._stats.sample_statistics import SampleStatistics
from seuil._sweep.confusion import Confusion, make_confusion
from seuil._typing import Array, BoolArray

type Metric = Callable[[Confusion], Any]
#: The first four cells: those in which no second model flags the row.
_CELLS = ("fn", "tn", "tp", "fp")
_ERRORS = PROPORTIONS["fnr"], PROPORTIONS["fpr"]
#: Nearly every caller needs these, so they are computed in one pass.
_COMMON_RATES = (*_ERRORS, *(PROPORTIONS[name] for name in ("ppv", "npv", "alarm_rate")))
#: In a difference, a smaller group contributes its exact bounds.
_MIN_FOR_WILSON = 5


class OperatingPoint(ConfusionIntervals):
    """A model's decisions: `counts`, and each interval on request."""

    def __init__(
        self, statistics: SampleStatistics, predicted: BoolArray, confidence_level: float
    ) -> None:
        self.cells = CellStatistics(statistics, predicted)
        self._is_iid = statistics.sizes.is_iid
        #: Each proportion's variance, Kish's number of clusters, and its concentration.
        self._variances: dict[RateDefinition, tuple[float, float, float]] = {}
        fn, tn, tp, fp = map(
            float if statistics.samples.is_weighted else int, self.cells.weights.tolist()
        )
        super().__init__(make_confusion(tp, fp, tp + fn, fp + tn), confidence_level)
        self._weights = {"tp": tp, "fn": fn, "fp": fp, "tn": tn}
        # Equal weights are equivalent to no weights.
        self._row_weight = (
            (tp + fn + fp + tn) / len(statistics.samples) if len(statistics.samples) else 1.0
        )

    def make_proportion(self, name: str, method: ProportionMethod = None) -> Statistic:
        return self._make_proportion(PROPORTIONS[name], method)

    def estimate_rate_difference(self, second: str) -> Estimate:
        """The sensitivity less `second`, which is "specificity" or "fpr"."""
        sign = 1 if second == "specificity" else -1
        return subtract_estimates(
            self.interval("sensitivity"), self.interval(second), sign * self._error_correlation
        )

    def compare_group(self, other: OperatingPoint, name: str) -> Statistic:
        """A proportion less that of other clusters: Newcombe's hybrid of two score intervals."""
        proportions = []
        for operating_point in (self, other):
            method: ProportionMethod = (
                "exact" if operating_point.make_proportion(name).size < _MIN_FOR_WILSON else None
            )
            proportions.append(operating_point.make_proportion(name, method))
        return make_difference(proportions[0], proportions[1])

    def estimate_function(self, metric: Metric) -> Estimate:
        """The score interval of a smooth function of the counts."""
        compute_bounds, _ = self.cells.make_score_bounds(lambda c: evaluate_cells(metric, c))
        statistic = make_unbounded(metric(self.counts)).widen(methods.SCORE, compute_bounds)
        return statistic.estimate(self.confidence_level)

    def _count_proportion(self, proportion: RateDefinition) -> BinomialProportion:
        successes, failures = (
            round(self._sum_cells(cells) / self._row_weight) for cells in proportion
        )
        return BinomialProportion(successes, successes + failures)

    def _estimate_proportion(
        self, proportion: RateDefinition, method: ProportionMethod
    ) -> Estimate:
        if self._is_iid:
            return super()._estimate_proportion(proportion, method)
        return self._make_proportion(proportion, method).estimate(self.confidence_level)

    def _make_proportion(self, proportion: RateDefinition, method: ProportionMethod) -> Statistic:
        if self._is_iid:
            return self._count_proportion(proportion).to_statistic(method)
        successes, failures = map(self._sum_cells, proportion)
        total = successes + failures
        if not total:
            return make_unbounded()
        # This computes the variances of all the common rates in one pass.
        self._get_error_correlation()
        if proportion not in self._variances:
            self._compute_variances((proportion,))

        def compute_bounds(tail_probability: float) -> Bounds:
            missing = dict(zip(_CELLS, self.cells.missing_weights.tolist(), strict=True))
            upper, lower = (max(missing[cell] for cell in cells) / total for cells in proportion)
            return compute_zero_count_bounds(successes / total, lower, upper, tail_probability)

        statistic = make_effective_proportion(
            successes / total, *self._variances[proportion], method
        )
        return statistic.widen(methods.ZERO_COUNT, compute_bounds)

    def _sum_cells(self, cells: tuple[str, ...]) -> float:
        return sum([self._weights[cell] for cell in cells])

    @cached_property
    def _error_correlation(self) -> float:
        return 0.0 if self._is_iid else self._compute_variances(_COMMON_RATES)

    def _get_error_correlation(self) -> float:
        return self._error_correlation

    def _compute_benefit_correlation(self) -> float:
        if self._is_iid:
            return super()._compute_benefit_correlation()
        return self._compute_variances((TRUE_POSITIVES, FALSE_POSITIVES))

    def _is_log_method_valid(self) -> Any:
        min_count = min(self._weights.values()) / self._row_weight
        return self._is_iid and bool(min_count > MIN_COUNT_FOR_LOG_METHOD - 0.5)

    def _compute_variances(self, proportions: tuple[RateDefinition, ...]) -> float:
        """Stores the variances, and returns the correlation of the first two proportions."""
        sums = self.cells.compute_covariance([*map(_make_cell_ratio, proportions)])
        covariance = sums.covariance
        rows = zip(proportions, sums.effective_units, strict=True)
        for index, (proportion, kish_size) in enumerate(rows):
            opposite = RateDefinition(proportion.failure_cells, proportion.success_cells)
            variance = scale_jackknife(covariance[index][index], kish_size)
            concentration = compute_concentration(
                covariance[index][index], sums.fourth_powers[index]
            )
            self._variances[proportion] = self._variances[opposite] = (
                variance,
                kish_size,
                concentration,
            )
        return compute_capped_correlation(covariance) if len(proportions) > 1 else math.nan


def evaluate_cells(metric: Metric, cells: Array) -> Array:
    """`metric` of each column of four cells."""
    fn, tn, tp, fp = cells
    return evaluate_counts(metric, make_confusion(tp, fp, tp + fn, fp + tn))


def evaluate_counts(metric: Metric, counts: Confusion) -> Array:
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.broadcast_to(metric(counts), len(counts.tp)).astype(float)


def compute_capped_correlation(covariance: list[list[float]]) -> float:
    """Between the first two metrics. It is capped, so that a few clusters with opposite errors
    cannot cancel an interval away."""
    first, second = covariance[0][0], covariance[1][1]
    if not (first > MIN_SQUARES and second > MIN_SQUARES):
        return 0.0
    return min(max(covariance[0][1] / math.sqrt(first * second), -0.9), 0.9)


@cache
def _make_cell_ratio(proportion: RateDefinition) -> stats.CellRatio:
    numerator = [float(cell in proportion.success_cells) for cell in _CELLS]
    denominator = [
        float(cell in proportion.success_cells + proportion.failure_cells) for cell in _CELLS
    ]
    return stats.CellRatio(numerator * 2, denominator * 2)
