"""The size that a study needs for a requirement to be met, or for an interval's width."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from seuil._inputs.scalars import validate_option, validate_proportion
from seuil._intervals.auc_bounds import compute_independent_auc_bounds
from seuil._intervals.estimate import get_tail_probability, validate_confidence_level
from seuil._intervals.proportion import BinomialProportion
from seuil._intervals.statistic import Bounds, compute_logit_bounds
from seuil._typing import Array
from seuil._utils.extras import set_public_module
from seuil._utils.records import Record

_MAX_CLASS_SIZE = 10**9
_DEFAULT_POWER = 0.8
_SCAN_BLOCK = 256


@set_public_module
@dataclass(frozen=True)
class SampleSize(Record):
    """The independent cases that a study needs.

    Attributes
    ----------
    positives, negatives
        The cases of each class, at the stated prevalence.
    total
        Their sum.
    """

    positives: int
    negatives: int
    total: int


@set_public_module
def compute_sample_size(
    metric: Literal["sensitivity", "specificity", "auc"],
    *,
    expected: float,
    prevalence: float,
    minimum: float | None = None,
    width: float | None = None,
    power: float | None = None,
    confidence_level: float = 0.95,
) -> SampleSize:
    """The least size from which on the default interval reaches a goal, for independent cases.

    Parameters
    ----------
    metric
        "sensitivity", "specificity" or "auc". The AUC's size assumes normal scores of equal
        variance, on some scale.
    expected
        The metric's true value.
    prevalence
        The fraction of the cases that is positive.
    minimum
        The goal that the requirement `metric >= minimum` is met.
    width
        In place of `minimum`, the goal that the whole interval is at most this wide.
    power
        The probability of reaching the goal: 0.8 by default for `minimum`. For `width`, by default
        the interval is taken at `expected`.
    confidence_level
        Of the interval.

    Returns
    -------
    SampleSize

    Examples
    --------
    >>> seuil.compute_sample_size("sensitivity", expected=0.92, minimum=0.85, prevalence=0.1)
    SampleSize(positives=184, negatives=1656, total=1840)
    """
    validate_option(metric, "metric", ("sensitivity", "specificity", "auc"))
    if (minimum is None) == (width is None):
        raise ValueError("give either minimum or width.")
    expected = validate_proportion(expected, "expected", strict=True)
    prevalence = validate_proportion(prevalence, "prevalence", strict=True)
    tail_probability = get_tail_probability(validate_confidence_level(confidence_level))
    default_power = 0.5 if minimum is None else _DEFAULT_POWER
    power = validate_proportion(default_power if power is None else power, "power", strict=True)
    goal = validate_proportion(
        width if minimum is None else minimum,
        "width" if minimum is None else "minimum",
        strict=True,
    )
    if minimum is not None and goal >= expected:
        raise ValueError(
            f"minimum must be below expected, but they are {goal} and {expected}. No sample size "
            "can meet it."
        )
    is_positive_counted = metric == "sensitivity" or (metric == "auc" and prevalence <= 0.5)
    fraction = prevalence if is_positive_counted else 1 - prevalence
    design = _Design(metric == "auc", expected, 1 / fraction - 1, power, tail_probability)
    if minimum is None:
        size = _find_least_size(lambda n: design.compute_width(n) <= goal)
    elif metric == "auc":
        size = _find_least_size(
            lambda n: design.compute_bounds(n, design.get_quantile(n))[0] >= goal
        )
    else:
        size = _find_proportion_size(design, goal)
    total = math.ceil(round(size / fraction, 6))
    return SampleSize(
        *((size, total - size) if is_positive_counted else (total - size, size)), total
    )


class _Design(NamedTuple):
    """Each method takes the size of one class."""

    is_auc: bool
    expected: float
    #: The size of the other class, over that of this one.
    class_ratio: float
    power: float
    tail_probability: float

    def get_quantile(self, size: int, direction: int = -1) -> float:
        """The estimate that is exceeded with probability `power`, or its mirror image."""
        from scipy.special import ndtri

        variance = self.expected * (1 - self.expected) / size
        if self.is_auc:
            variance = sum(self._sum_changes(size, self.expected)[:2, 0])
        margin = float(ndtri(self.power)) * math.sqrt(variance)
        return float(compute_logit_bounds(self.expected, margin, (0, 1))[direction > 0])

    def compute_bounds(self, size: int, estimate: float) -> Bounds:
        if not self.is_auc:
            return BinomialProportion(estimate * size, size).compute_bounds(self.tail_probability)
        sizes = np.array([[size], [size * self.class_ratio]])
        sums = self._sum_changes(size, estimate)
        low, high = compute_independent_auc_bounds(
            np.array([estimate]), list(sizes), sums, self.tail_probability
        )
        return low.item(), high.item()

    def compute_width(self, size: int) -> float:
        """An interval is wider the nearer its estimate is to a half."""
        is_high = self.expected > 0.5
        quantile = self.get_quantile(size, -1 if is_high else 1)
        low, high = self.compute_bounds(size, max(quantile, 0.5) if is_high else min(quantile, 0.5))
        return max(float(high - low), self._compute_auc_width(size) if self.is_auc else 0)

    def _compute_auc_width(self, size: int) -> float:
        """The width at the `power` quantile of DeLong's variance estimate, which is taken as
        chi-square after Satterthwaite. Each row moves that estimate through its own placement, and
        through the placements of the other class."""
        from scipy.special import chdtri, ndtr, ndtri

        noise, shift = np.linspace(-8, 8, 1601), math.sqrt(2) * ndtri(self.expected)
        weights = np.exp(-(noise**2) / 2)
        weights /= weights.sum()
        deviations = ndtr(noise + shift) - self.expected
        second_moment = weights @ deviations**2
        direct_influence = deviations**2 - second_moment
        indirect_influence = -2 * (
            np.interp(-noise - shift, noise, (weights * deviations).cumsum()) + second_moment
        )
        sizes = size, size * self.class_ratio
        spread = sum(
            weights @ (direct_influence / a + indirect_influence / b) ** 2 / a
            for a, b in (sizes, sizes[::-1])
        )
        variance = second_moment / sizes[0] + second_moment / sizes[1]
        # The two effects cancel near an AUC of 0.5, which leaves a term of the next order.
        degrees_of_freedom = 2 / (spread / variance**2 + 4 / (sizes[0] * sizes[1]))
        ratio = chdtri(degrees_of_freedom, 1 - self.power) / degrees_of_freedom
        low, high = self.compute_bounds(size, self.expected)
        return float((high - low) * math.sqrt(ratio))

    def _sum_changes(self, size: int, auc: float) -> Array:
        """The expectation of `Tables.sum_auc_changes` under binormal scores, by quadrature."""
        from scipy import special

        nodes, weights = special.roots_hermitenorm(64)
        deviations = special.ndtr(nodes + math.sqrt(2) * special.ndtri(auc)) - auc
        second, fourth = (np.average(deviations**power, weights=weights) for power in (2, 4))
        sizes = np.array([size, size * self.class_ratio])
        return np.append(second / np.maximum(sizes - 1, 1), np.sum(fourth / sizes**3))[:, None]


def _find_least_size(meets_goal: Callable[[int], bool]) -> int:
    size = bisect_left(range(_MAX_CLASS_SIZE), True, 2, key=meets_goal)
    if size == _MAX_CLASS_SIZE:
        raise ValueError(f"this goal needs over {_MAX_CLASS_SIZE:,} cases of one class. Relax it.")
    return size


def _find_proportion_size(design: _Design, minimum: float) -> int:
    """The exact power rises in a sawtooth. So this finds a size that has the power even with two
    successes fewer, and searches down from it for the last size that lacks it."""
    from scipy.special import betainc

    def has_power(sizes: Array, slack: int) -> Array:
        # Bisection for the fewest successes that meet the requirement.
        low, high = np.zeros(len(sizes)), sizes + 1.0
        while (low < high).any():
            middle = np.minimum((low + high) // 2, sizes)
            is_met = (
                BinomialProportion(middle, sizes).compute_bounds(design.tail_probability)[0]
                >= minimum
            )
            low, high = np.where(is_met, low, middle + 1), np.where(is_met, middle, high)
        needed = low + slack
        probability = betainc(needed, np.maximum(sizes - needed + 1, 1), design.expected)
        return np.asarray((needed <= sizes) & (probability >= design.power))

    end = _find_least_size(lambda size: bool(has_power(np.array([float(size)]), 2)[0]))
    while True:
        sizes = np.arange(max(end - _SCAN_BLOCK - end // 1000, 1), end + 1, dtype=float)
        if len(failing := sizes[~has_power(sizes, 0)]) or sizes[0] == 1:
            return int(failing.max(initial=0)) + 1
        end = int(sizes[0])
