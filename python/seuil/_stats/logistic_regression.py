"""Logistic regression of the label on the logit of a probability."""

import math
from typing import NamedTuple

from seuil._core import stats
from seuil._stats.sample_statistics import SampleStatistics
from seuil._sweep.count_table import get_scores
from seuil._sweep.sweep import Sweep
from seuil._typing import Array


class InteriorCuts(NamedTuple):
    """The cuts of a sweep of probabilities that lie between the scores of exactly 1 and 0."""

    #: The scores, falling. The counts have one more entry: those above the first score.
    scores: Array
    tp: Array
    fp: Array

    @classmethod
    def from_sweep(cls, curve: Sweep) -> InteriorCuts:
        scores = get_scores(curve)
        first = int(len(curve) > 1 and scores[1] == 1)
        end = max(len(curve) - 1 - int(scores[-1] == 0), first) + 1
        return cls(scores[first + 1 : end], curve.tp[first:end], curve.fp[first:end])

    @property
    def positives(self) -> float:
        return self.tp.item(-1) - self.tp.item(0)  # type: ignore[no-any-return]

    @property
    def negatives(self) -> float:
        return self.fp.item(-1) - self.fp.item(0)  # type: ignore[no-any-return]

    def is_separated(self, upper: Array, lower: Array) -> bool:
        """Whether no row of one column of counts lies below a row of the other."""
        return bool(upper.searchsorted(upper[-1]) <= lower.searchsorted(lower[0], "right"))

    def get_class_quantile(self, counts: Array, fraction: float) -> float:
        """The score that this fraction of a class reaches, given the class's column of counts."""
        requested = counts.dtype.type(counts[0] + fraction * (counts[-1] - counts[0]))
        row = counts.searchsorted(requested, "right")
        return self.scores.item(min(max(row - 1, 0), len(self.scores) - 1))  # type: ignore[no-any-return]


def fit_intercept(
    statistics: SampleStatistics, logits: Array, interior: InteriorCuts
) -> stats.LogisticFit | None:
    """With the slope held at 1."""
    if not (interior.positives and interior.negatives):
        return None
    return stats.fit_logistic(statistics.samples, logits, 0.0, 1.0, is_slope_free=False)


def fit_line(
    statistics: SampleStatistics, logits: Array, interior: InteriorCuts
) -> stats.LogisticFit | None:
    """None if one class outscores the other throughout, ties apart: no finite slope fits."""
    _, tp, fp = interior
    if not (interior.positives and interior.negatives):
        return None
    if interior.is_separated(tp, fp) or interior.is_separated(fp, tp):
        return None
    start = math.log(interior.positives / interior.negatives)
    return stats.fit_logistic(statistics.samples, logits, start, 0.0, is_slope_free=True)
