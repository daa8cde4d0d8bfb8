"""A second test of a borderline change in a rate, from the ranks of the scores.

A rate uses one bit of each score, so in a small study even a large change in it can be chance. A
shift of the whole distribution in the same direction shows that it is not.
"""

import math
from typing import NamedTuple

import numpy as np

from seuil._intervals.estimate import compute_two_sided_p
from seuil._sweep.sweep import Sweep
from seuil._typing import Array

#: A change in a rate gets the second test if its own p-value is below this.
BORDERLINE_P_VALUE = 0.1
# The shift between two normal distributions that are a third of a standard deviation apart.
_MIN_SHIFT = 0.09
_MAX_CUTS = 500


class MannWhitneyStatistic(NamedTuple):
    """Mann and Whitney's comparison of two sets of scores."""

    #: The probability that a score of the second set is above one of the first, less a half.
    shift: float
    #: The inverse of its variance, if both sets have the same distribution.
    precision: float

    @classmethod
    def from_sizes(cls, shift: float, first: float, second: float) -> MannWhitneyStatistic:
        """From the sets' effective sizes. Ties would only make the variance smaller."""
        return cls(shift, 12 * first * second / (first + second + 1))

    def combine(self, other: MannWhitneyStatistic) -> MannWhitneyStatistic:
        """Van Elteren's test of a shift that two classes share."""
        precision = self.precision + other.precision
        total = self.shift * self.precision + other.shift * other.precision
        return MannWhitneyStatistic(total / precision, precision)

    def explains_rate_change(self, rate: str, change: float) -> bool:
        """Whether the shift is large, and changes this rate in the direction seen."""
        upwards = (change > 0) == (rate == "sensitivity")
        return (self.shift if upwards else -self.shift) >= _MIN_SHIFT

    @property
    def p_value(self) -> float:
        return compute_two_sided_p(self.shift * math.sqrt(self.precision))


def compute_survival_functions(first: Sweep, second: Sweep, rate: str) -> list[Array]:
    """The fraction of the rate's class that each sweep flags, at the same descending cuts."""
    thinned = [curve.thresholds[:: len(curve) // _MAX_CUTS + 1] for curve in (first, second)]
    cuts = np.unique(np.concatenate([*thinned, [-np.inf]]))[::-1]
    name = "sensitivity" if rate == "sensitivity" else "fpr"
    return [getattr(curve.at(cuts), name) for curve in (first, second)]


def compute_rank_shift(first: Sweep, second: Sweep, rate: str) -> float:
    """The `MannWhitneyStatistic.shift` of the class that a rate is about."""
    x, y = compute_survival_functions(first, second, rate)
    return float(np.diff(x) @ (y[1:] + y[:-1])) / 2 - 0.5
