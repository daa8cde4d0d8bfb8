"""The interval of a total cost, when each row's error has a cost of its own."""

from dataclasses import replace

import numpy as np

from seuil._core import stats
from seuil._intervals import methods
from seuil._intervals.arithmetic import divide
from seuil._intervals.estimate import compute_critical_value
from seuil._intervals.prevalence import compute_class_sizes_per_1000
from seuil._intervals.proportion import compute_t_factor
from seuil._intervals.statistic import Bounds, Statistic, make_unbounded, make_wald
from seuil._stats.sample_statistics import SampleStatistics
from seuil._typing import Array, BoolArray, FloatArray

#: With so few clusters, the gamma interval adds the greatest cost rather than a typical one.
_FEW_CLUSTERS = 20


def make_row_cost(
    statistics: SampleStatistics,
    costs: FloatArray,
    prevalence: float | None,
    predicted: BoolArray,
    baseline: BoolArray | None = None,
) -> Statistic:
    """The total for the class sizes seen, or for 1,000 cases at a prevalence; less that of the
    decisions `baseline`, if given.

    `costs` holds what each validated row would cost if it were decided wrongly, whatever its
    weight.
    """
    is_positive, weights = statistics.samples.positive, statistics.samples.weights
    sizes, scales = statistics.sizes[:2], [1.0, 1.0]
    if prevalence is not None:
        if not all(size.weight for size in sizes):
            return make_unbounded()
        scales = [
            n / size.weight
            for n, size in zip(compute_class_sizes_per_1000(prevalence), sizes, strict=True)
        ]
    weights = np.ones(len(is_positive)) if weights is None else weights
    weighted_costs = costs * weights * np.where(is_positive, *scales)
    # In units of the largest cost, so that no square overflows.
    unit = float(weighted_costs.max(initial=0))
    if not unit:
        return make_unbounded(0.0)
    weighted_costs /= unit
    incurred: Array = weighted_costs * (predicted != is_positive)
    if baseline is not None:
        incurred -= weighted_costs * (baseline != is_positive)
    classes = zip(sizes, (is_positive, ~is_positive), strict=True)
    means = [float(incurred @ rows) / (size.weight or 1) for size, rows in classes]
    variance = statistics.compute_variances(
        incurred - weights * np.where(is_positive, *means)
    ).jackknife
    value, degrees_of_freedom = float(incurred.sum()), statistics.sizes.degrees_of_freedom
    # Correctly classified rows also show how much an error can cost.
    cost_sizes = stats.compute_class_sizes(replace(statistics.samples, weights=weighted_costs))
    costs_by_class = zip(cost_sizes, sizes, statistics.missing_weights, strict=True)
    missing = max(
        cost_size.weight / size.weight * weight
        for cost_size, size, weight in costs_by_class
        if cost_size.weight
    )

    def compute_zero_count_bounds(tail_probability: float) -> Bounds:
        margin = compute_critical_value(tail_probability, degrees_of_freedom) ** 2 * missing
        return value if baseline is None else value - margin, value + margin

    if baseline is None:
        increment = (
            max(s.typical_weight for s in cost_sizes if s.weight)
            if statistics.sizes.effective > _FEW_CLUSTERS
            else 1.0
        )
        statistic = _make_gamma(value, variance, degrees_of_freedom, increment)
    else:
        statistic = make_wald(methods.JACKKNIFE, value, variance, degrees_of_freedom)
    return statistic.widen(methods.ZERO_COUNT, compute_zero_count_bounds).multiply(unit)


def _make_gamma(
    value: float, variance: float, degrees_of_freedom: float, increment: float
) -> Statistic:
    """Fay and Feuer's interval for a weighted sum of events, whose upper bound adds `increment`."""
    from scipy.special import gammainccinv, gammaincinv

    def compute_bounds(tail_probability: float) -> Bounds:
        factor, upper_mean = (
            compute_t_factor(tail_probability, degrees_of_freedom),
            value + increment,
        )
        lower_scale, upper_scale = (
            divide(variance / factor, value),
            (variance + increment**2) / factor / upper_mean,
        )
        low = (
            gammaincinv(value / lower_scale, tail_probability) * lower_scale
            if value and variance
            else 0.0
        )
        return float(low), float(
            gammainccinv(upper_mean / upper_scale, tail_probability) * upper_scale
        )

    return Statistic(value, variance, degrees_of_freedom, {methods.GAMMA: compute_bounds})
