"""Modified copies of a sample, whose calibration metrics bound those of the population."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from seuil._inputs.samples import ValidatedSamples
from seuil._intervals.proportion import BinomialProportion
from seuil._stats.logistic_regression import InteriorCuts
from seuil._stats.sample_statistics import SampleStatistics

#: Takes a sample and a tail probability.
type Perturbation = Callable[[SampleStatistics, float], Iterator[ValidatedSamples]]

#: A misranked case scores further from its own class than this fraction of the other class does.
_MISRANKED_QUANTILE = 0.85


def add_misranked_cases(
    statistics: SampleStatistics, tail_probability: float
) -> Iterator[ValidatedSamples]:
    """For each class, yields the rows with as many more clusters as a sample could have missed,
    whose score is well inside the other class."""
    rows, interior = statistics.samples, InteriorCuts.from_sweep(statistics.curve)
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    for label, other_class in ((True, interior.fp), (False, interior.tp)):
        is_ranked_higher = label == (statistics.auc >= 0.5)
        fraction = _MISRANKED_QUANTILE if is_ranked_higher else 1 - _MISRANKED_QUANTILE
        score = interior.get_class_quantile(other_class, fraction) if len(interior.scores) else 0.5
        yield ValidatedSamples(
            np.append(rows.positive, label),
            np.append(rows.scores, np.array(score, rows.scores.dtype)),
            np.append(weights, -math.log(tail_probability) * statistics.missing_weights[not label]),
            rows.dtype,
        )


def vary_prevalence(
    statistics: SampleStatistics, tail_probability: float
) -> Iterator[ValidatedSamples]:
    """Yields the rows with the minority class reweighted to each bound of its fraction. An absent
    class takes the scores of the other one."""
    rows, (positive, negative, _) = statistics.samples, statistics.sizes
    label = positive.effective < negative.effective
    minority, majority = (positive, negative) if label else (negative, positive)
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    cluster_weight = minority.cluster_weight or majority.cluster_weight
    proportion = BinomialProportion(
        minority.weight / cluster_weight, (minority.weight + majority.weight) / cluster_weight
    )
    if not minority.cluster_count:
        labels = np.append(rows.positive, ~rows.positive)
        rows, weights = (
            replace(rows, positive=labels, scores=np.tile(rows.scores, 2)),
            np.tile(weights, 2),
        )
    is_minority = rows.positive == label
    fractions = weights / np.where(is_minority, minority.weight or majority.weight, majority.weight)
    for bound in proportion.compute_bounds(tail_probability):
        scaled = fractions * np.where(is_minority, bound, 1 - bound)
        yield replace(rows, weights=scaled, clusters=None).take(scaled > 0)
