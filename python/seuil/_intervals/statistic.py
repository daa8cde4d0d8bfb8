"""A statistic with the methods that bound it, and the test that agrees with those bounds."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, Self

from seuil._intervals import methods
from seuil._intervals.arithmetic import (
    Number,
    compute_log,
    expit,
    get_maximum,
    get_minimum,
    select_where,
)
from seuil._intervals.estimate import (
    Difference,
    Estimate,
    compute_critical_value,
    compute_two_sided_p,
    get_tail_probability,
)

type Bounds = tuple[Number, Number]
#: Takes the probability of a miss on each side.
type BoundsFunction = Callable[[float], Bounds]
type Scale = Literal["linear", "log", "logit"]
# In standard errors. Beyond it a tail probability underflows.
_MAX_Z = 37.0


@dataclass(frozen=True, slots=True)
class Statistic:
    """One number from a sample. Its interval is the union of those of its methods."""

    value: float
    variance: float
    degrees_of_freedom: float
    #: By name. The first is the main method; the others can only widen its interval.
    methods: dict[str, BoundsFunction]
    #: For a proportion, the number of independent rows that would estimate it as precisely.
    size: float = math.nan

    def widen(self, method: str, compute_bounds: BoundsFunction) -> Statistic:
        def compute_union(tail_probability: float) -> Bounds:
            earlier, added = (
                self.methods[method](tail_probability),
                compute_bounds(tail_probability),
            )
            return min(earlier[0], added[0]), max(earlier[1], added[1])

        widened = {
            **self.methods,
            method: compute_union if method in self.methods else compute_bounds,
        }
        return Statistic(self.value, self.variance, self.degrees_of_freedom, widened, self.size)

    def multiply(self, factor: float) -> Self:
        """The statistic in other units. `factor` is positive."""

        def scale_bounds(compute: BoundsFunction) -> BoundsFunction:
            def compute_bounds(tail_probability: float) -> Bounds:
                low, high = compute(tail_probability)
                return low * factor, high * factor

            return compute_bounds

        scaled = {name: scale_bounds(compute) for name, compute in self.methods.items()}
        variance = self.variance * factor * factor
        return replace(self, value=self.value * factor, variance=variance, methods=scaled)

    def compute_bounds(self, tail_probability: float) -> Bounds:
        if not (self.methods and math.isfinite(self.value)):
            return math.nan, math.nan
        lows, highs = zip(
            *[compute(tail_probability) for compute in self.methods.values()], strict=True
        )
        return min(self.value, *lows), max(self.value, *highs)

    def estimate(self, confidence_level: float) -> Estimate:
        return self._estimate_at(get_tail_probability(confidence_level))

    def estimate_difference(self, confidence_level: float) -> Difference:
        estimate, p_value = (
            self.estimate(confidence_level),
            self.compute_p_value(0.0, confidence_level),
        )
        return Difference(self.value, estimate.low, estimate.high, p_value, method=estimate.method)

    def compute_p_value(self, null: float, confidence_level: float) -> float:
        """One minus the level at which the interval reaches `null`. The search starts at
        `confidence_level`, so that rounding cannot put the result on the wrong side of the
        interval at that level."""
        from scipy.optimize import brentq

        def compute_margin(tail_probability: float) -> float:
            low, high = self.compute_bounds(tail_probability)
            return float(low - null if self.value > null else null - high)

        # `brentq` evaluates the ends of the bracket again.
        @cache
        def compute_margin_at(z: float) -> float:
            return compute_margin(compute_two_sided_p(z) / 2)

        alpha, margin = 1 - confidence_level, compute_margin(get_tail_probability(confidence_level))
        if self.value == null or math.isnan(margin):
            return 1.0 if self.value == null else math.nan
        z = compute_critical_value(get_tail_probability(confidence_level))
        bracket = (z, _MAX_Z) if margin > 0 else (0.0, z)
        if not compute_margin_at(bracket[0]) > 0:
            z = bracket[0]
        elif not compute_margin_at(bracket[1]) < 0:
            z = bracket[1]
        else:
            z = brentq(compute_margin_at, *bracket, xtol=1e-11)
        p_value = compute_two_sided_p(z)
        return (
            min(p_value, alpha * (1 - 1e-12)) if margin > 0 else max(p_value, alpha * (1 + 1e-12))
        )

    def _estimate_at(self, tail_probability: float) -> Estimate:
        if not (self.methods and math.isfinite(self.value)):
            return Estimate(self.value, math.nan, math.nan)
        bounds = {name: compute(tail_probability) for name, compute in self.methods.items()}
        low = min(self.value, *(pair[0] for pair in bounds.values()))
        high = max(self.value, *(pair[1] for pair in bounds.values()))
        main, *others = bounds
        used = [
            name
            for name in others
            if bounds[name][0] == low < bounds[main][0] or bounds[name][1] == high > bounds[main][1]
        ]
        return Estimate(self.value, low, high, method=methods.SEPARATOR.join([main, *used]))


def make_unbounded(value: float = math.nan) -> Statistic:
    """A statistic that is undefined, or has no interval."""
    return Statistic(value, math.nan, math.inf, {}, 0.0)


def make_wald(
    method: str,
    value: float,
    variance: float,
    degrees_of_freedom: float,
    scale: Scale = "linear",
    limits: Bounds = (-math.inf, math.inf),
) -> Statistic:
    """Wald's interval with Student's t. The log and logit scales are relative to `limits`."""
    minimum, maximum = limits

    def compute_bounds(tail_probability: float) -> Bounds:
        margin = compute_critical_value(tail_probability, degrees_of_freedom) * math.sqrt(variance)
        if scale == "logit":
            return compute_logit_bounds(value, margin, limits)
        if scale == "linear" or not minimum < value < maximum:
            return max(value - margin, minimum), min(value + margin, maximum)
        origin = minimum if math.isfinite(minimum) else maximum
        factor = math.exp(min(margin / abs(value - origin), 700))
        low, high = sorted(origin + (value - origin) * f for f in (1 / factor, factor))
        return max(low, minimum), min(high, maximum)

    name = method if scale == "linear" else f"{scale} {method}"
    return Statistic(value, variance, degrees_of_freedom, {name: compute_bounds})


def compute_logit_bounds(value: Number, margin: Number, limits: Bounds) -> Bounds:
    """Wald's bounds on the logit scale. For a value at one of `limits`, they are linear."""
    minimum, maximum = limits
    is_inside = (minimum < value) & (value < maximum)
    inner = select_where(is_inside, value, (minimum + maximum) / 2)
    logit = compute_log((inner - minimum) / (maximum - inner))
    logit_margin = margin / ((inner - minimum) / (maximum - minimum) * (maximum - inner))
    low, high = (minimum + (maximum - minimum) * expit(logit + s * logit_margin) for s in (-1, 1))
    return (
        select_where(is_inside, low, get_maximum(value - margin, minimum)),
        select_where(is_inside, high, get_minimum(value + margin, maximum)),
    )
