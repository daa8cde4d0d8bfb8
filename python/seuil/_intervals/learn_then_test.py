"""Cuts whose predictive value holds for new cases: Learn then Test, with exact binomial tests.

Given the scores, the first k rows are a sample of the cases beyond the next score, so their
successes are binomial. The tests run from small k to large by the fallback procedure: some ranks
each get an equal part of the error rate, and a rejection passes its level on to the next test.
"""

import math
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from seuil._intervals.tolerance_limits import compute_min_cases
from seuil._typing import Array, BoolArray, IndexArray

#: The ratio of one tested rank to the one before.
_RANK_RATIO = 1.01
#: Every so many tested ranks, one gets a part of the error rate.
_TESTS_PER_START = 24


class RankTests(NamedTuple):
    """The plan of tests for `row_count` rows. It does not depend on their labels."""

    target: float
    #: Non-decreasing numbers of rows, counted from the end with the highest predictive value.
    ranks: IndexArray
    #: The significance level of each start.
    level: float

    @classmethod
    def from_row_count(cls, row_count: int, target: float, confidence: float) -> Self:
        first = min(compute_min_cases(target, confidence), row_count)
        step_count = math.ceil(math.log(row_count / first, _RANK_RATIO))
        ranks = np.minimum(np.ceil(first * _RANK_RATIO ** np.arange(step_count + 1)), row_count)
        return cls(target, ranks.astype(np.intp), (1 - confidence) / len(ranks[::_TESTS_PER_START]))

    def find_passing(self, successes: Array, trials: Array) -> BoolArray:
        """Whether each test shows a rate above `target`. The counts are those at the first cut
        that has each of `ranks`."""
        from scipy import special

        distinct_trials, first_tests, cuts = np.unique(
            trials, return_index=True, return_inverse=True
        )
        p_values = special.bdtrc(successes[first_tests] - 1, distinct_trials, self.target)
        starts, start_counts = np.unique_counts(cuts[::_TESTS_PER_START])
        passes, level = np.zeros(len(p_values), bool), 0.0
        for (start, end), count in zip(pairwise([*starts, len(passes)]), start_counts, strict=True):
            level += count * self.level
            passes[start:end] = np.logical_and.accumulate(p_values[start:end] <= level)
            level *= passes[end - 1]
        return np.asarray(passes[cuts])

    def estimate_growth(self, successes: Array, trials: Array) -> float | None:
        """The factor on the row count at which the best observed rate would pass half of the
        time. None if no rate exceeds `target`."""
        rates = successes / trials
        if not (is_above := rates > self.target).any():
            return None
        from scipy.special import rel_entr

        divergences = rel_entr(rates, self.target) + rel_entr(1 - rates, 1 - self.target)
        return max(-math.log(self.level) / float((trials * divergences)[is_above].max()), 1.1)
