"""Intervals for a proportion: of independent rows, or of an effective number of them."""

import math
from typing import Literal

import numpy as np

from seuil._intervals import methods
from seuil._intervals.arithmetic import Number, divide, safe_sqrt
from seuil._intervals.estimate import Estimate, compute_critical_value, get_tail_probability
from seuil._intervals.jackknife import MIN_SQUARES
from seuil._intervals.statistic import Bounds, Statistic

type ProportionMethod = Literal["wilson", "exact"] | None
_NAMES = {None: methods.MODIFIED_WILSON, "wilson": methods.WILSON, "exact": methods.CLOPPER_PEARSON}
#: A design effect that rests on fewer effective events than this is not trusted.
_MIN_EVENTS = 5


class BinomialProportion:
    """Successes among independent trials. The counts may be fractional, and may be arrays."""

    __slots__ = ("successes", "trials", "value")

    def __init__(self, successes: Number, trials: Number) -> None:
        self.successes, self.trials = successes, trials
        self.value = divide(successes, trials)

    def estimate(self, confidence_level: float, method: ProportionMethod = None) -> Estimate:
        bounds = self.compute_bounds(get_tail_probability(confidence_level), method)
        return Estimate(self.value, *bounds, method=_NAMES[method])

    def to_statistic(self, method: ProportionMethod = None) -> Statistic:
        variance = divide(self.value * (1 - self.value), self.trials)
        bounds = {
            _NAMES[method]: lambda tail_probability: self.compute_bounds(tail_probability, method)
        }
        return Statistic(self.value, variance, math.inf, bounds, self.trials)

    def compute_bounds(self, tail_probability: float, method: ProportionMethod = None) -> Bounds:
        if method == "exact":
            return self._compute_exact_bounds(tail_probability)
        p, shrinkage = (
            self.value,
            divide(compute_critical_value(tail_probability) ** 2, self.trials),
        )
        # Each bound is written as a quotient, which is exact at 0 and 1 and never leaves the range.
        margin = shrinkage / 2 + safe_sqrt(shrinkage * (p * (1 - p) + shrinkage / 4)) + 1e-300
        low, high = p * p / (p + margin), 1 - (1 - p) ** 2 / (1 - p + margin)
        if method == "wilson":
            return low, high
        failures = self.trials - self.successes
        return self._apply_poisson_bound(
            low, self.successes, tail_probability
        ), 1 - self._apply_poisson_bound(1 - high, failures, tail_probability)

    def _apply_poisson_bound(self, low: Number, events: Number, tail_probability: float) -> Number:
        """Brown, Cai and DasGupta's Poisson bound for up to 2 events, or 3 in over 50 trials."""
        is_rare = (events > 0) & (events < 2.5 + (self.trials > 50))
        if is_rare is False:
            return low
        from scipy.special import gammaincinv

        if not isinstance(low, np.ndarray):
            return (
                min(low, float(gammaincinv(events, 2 * tail_probability)) / self.trials)
                if is_rare
                else low
            )
        events, trials = (np.broadcast_to(a, low.shape)[is_rare] for a in (events, self.trials))
        low[is_rare] = np.minimum(low[is_rare], gammaincinv(events, 2 * tail_probability) / trials)
        return low

    def _compute_exact_bounds(self, tail_probability: float) -> Bounds:
        from scipy import special

        successes, failures = self.successes, self.trials - self.successes
        low = np.where(
            successes == 0,
            self.value,
            special.betaincinv(successes, failures + 1, tail_probability),
        )
        high = np.where(
            failures == 0,
            self.value,
            special.betainccinv(successes + 1, failures, tail_probability),
        )
        return (low, high) if low.ndim else (float(low), float(high))


def compute_effective_size(value: float, variance: float, kish_size: float) -> float:
    """The number of independent rows that would give a proportion this variance. With too few
    events to estimate it, at most `kish_size`, which takes all rows of a cluster as identical."""
    binomial_variance = value * (1 - value)
    if not (binomial_variance > 1e-14 and variance > MIN_SQUARES):
        return kish_size
    size = binomial_variance / variance
    return size if size * min(value, 1 - value) >= _MIN_EVENTS else min(size, kish_size)


def limit_design_degrees_of_freedom(kish_size: float, excess_concentration: float) -> float:
    """Satterthwaite's degrees of freedom of a design effect, from 5 to `kish_size - 1`.

    A concentration is the sum of the clusters' influences to the fourth power, over the squared
    variance. A score interval already allows for the part that independent rows would have.
    """
    estimate = max(2 / excess_concentration, 5) if excess_concentration > 0 else math.inf
    return min(max(kish_size - 1, 1), estimate)


def make_effective_proportion(
    value: float,
    variance: float,
    kish_size: float,
    concentration: float = 0.0,
    method: ProportionMethod = None,
) -> Statistic:
    """A proportion of clustered or weighted rows, with Korn and Graubard's adjustment for t."""
    size, binomial = compute_effective_size(value, variance, kish_size), value * (1 - value)
    excess = concentration - divide((1 - 3 * binomial) * variance, binomial**2)
    degrees_of_freedom = limit_design_degrees_of_freedom(kish_size, excess)

    def compute_bounds(tail_probability: float) -> Bounds:
        trials = size * compute_t_factor(tail_probability, degrees_of_freedom)
        return BinomialProportion(value * trials, trials).compute_bounds(tail_probability, method)

    name = methods.KORN_GRAUBARD if method == "exact" else methods.EFFECTIVE_WILSON
    return Statistic(value, variance, degrees_of_freedom, {name: compute_bounds}, size)


def compute_t_factor(tail_probability: float, degrees_of_freedom: float) -> float:
    """The factor on a sample size that makes a normal interval as wide as one with Student's t."""
    t = compute_critical_value(tail_probability, degrees_of_freedom)
    return max((compute_critical_value(tail_probability) / t) ** 2, 1e-100) if t > 1e-9 else 1.0


def compute_zero_count_bounds(
    value: Number, lower_weight: Number, upper_weight: Number, tail_probability: float
) -> Bounds:
    """Wilson's bounds for a kind of row that the sample lacks: of failures that weigh
    `lower_weight` each and of successes that weigh `upper_weight`, as fractions of the total."""
    count = compute_critical_value(tail_probability) ** 2
    return value / (1 + count * lower_weight), 1 - (1 - value) / (1 + count * upper_weight)
