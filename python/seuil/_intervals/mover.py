"""Intervals for a sum, a difference or a ratio of two metrics, from the bounds of each.

This is Zou and Donner's method of variance estimates recovery (MOVER): the distance from a metric
to its bound stands for its standard error on that side, so skewed intervals stay skewed.
"""

import math

from seuil._intervals.arithmetic import Number, divide, safe_sqrt, select_where
from seuil._intervals.estimate import Estimate
from seuil._intervals.methods import MOVER
from seuil._intervals.statistic import Bounds, Statistic


def combine_margins(a: Number, b: Number, correlation: Number = 0.0) -> Number:
    """Returns the margin of error of a sum of two terms with margins `a` and `b`."""
    return safe_sqrt(a * a + b * b + 2 * correlation * a * b)


def clamp_interval(value: Number, low: Number, high: Number, method: str) -> Estimate:
    """Returns an estimate whose bounds contain `value`, even if they were rounded differently."""
    low, high = select_where(value < low, value, low), select_where(value > high, value, high)
    return Estimate(value, low, high, method=method)


def scale_estimate(estimate: Estimate, factor: float) -> Estimate:
    """Multiplies by `factor`. A factor of 0 gives 0, even for a NaN estimate."""
    if not factor:
        return Estimate(0.0, 0.0, 0.0)
    low, high = sorted((estimate.low * factor, estimate.high * factor))
    return Estimate(estimate.value * factor, low, high)


def add_estimates(a: Estimate, b: Estimate, correlation: float = 0.0) -> Estimate:
    value = a.value + b.value
    lower_margin = combine_margins(a.value - a.low, b.value - b.low, correlation)
    upper_margin = combine_margins(a.high - a.value, b.high - b.value, correlation)
    low, high = max(value - lower_margin, a.low + b.low), min(value + upper_margin, a.high + b.high)
    return Estimate(value, low, high, method=MOVER)


def subtract_estimates(a: Estimate, b: Estimate, correlation: float = 0.0) -> Estimate:
    return add_estimates(a, scale_estimate(b, -1.0), -correlation)


def divide_estimates(
    numerator: Estimate, denominator: Estimate, correlation: float = 0.0
) -> Estimate:
    """Divides two non-negative estimates. Either may be 0."""
    low = _compute_ratio_lower_bound(numerator, denominator, correlation)
    high = divide(1.0, _compute_ratio_lower_bound(denominator, numerator, correlation))
    return clamp_interval(divide(numerator.value, denominator.value), low, high, MOVER)


def _compute_ratio_lower_bound(
    numerator: Estimate, denominator: Estimate, correlation: float
) -> Number:
    """Returns the `r` at which the lower bound of `numerator - r * denominator` is 0: a root of
    a quadratic."""
    numerator_margin, denominator_margin = (
        numerator.value - numerator.low,
        denominator.high - denominator.value,
    )
    joint_margin = combine_margins(
        numerator.value * denominator_margin, denominator.value * numerator_margin, -correlation
    )
    discriminant = (
        joint_margin * joint_margin
        - (1 - correlation**2) * (numerator_margin * denominator_margin) ** 2
    )
    linear = (
        numerator.value * denominator.value - correlation * numerator_margin * denominator_margin
    )
    # The tiny term turns 0 / 0, which arises when the numerator is 0, into 0.
    return (
        numerator.low
        * (numerator.value + numerator_margin)
        / (linear + safe_sqrt(discriminant) + 1e-300)
    )


def make_difference(a: Statistic, b: Statistic, correlation: float = 0.0) -> Statistic:
    """`a - b`. The correlation is 0 for different clusters, such as two subgroups."""

    def compute_bounds(tail_probability: float) -> Bounds:
        first, second = (Estimate(s.value, *s.compute_bounds(tail_probability)) for s in (a, b))
        difference = subtract_estimates(first, second, correlation)
        return difference.low, difference.high

    variance = a.variance + b.variance - 2 * correlation * safe_sqrt(a.variance * b.variance)
    return Statistic(a.value - b.value, variance, math.inf, {MOVER: compute_bounds})
