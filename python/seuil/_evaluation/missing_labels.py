"""Whether leaving out the rows without a label would bias the rates: verification bias.

If whether a row has a label depends only on its score, weighting each range of scores by the
inverse of its fraction of labelled rows removes the bias. Here that correction only measures it.
"""

import math

import numpy as np

from seuil._sweep.sweep import Sweep
from seuil._typing import Array
from seuil._utils.formatting import format_percent
from seuil._utils.messages import Message, Parameter

# Labels that are missing at random are rejected less often than this.
_SIGNIFICANCE_LEVEL = 1e-4
# The change in sensitivity, specificity or the alarm rate, at any threshold, that matters.
_MAX_BIAS = 0.05
_QUANTILES = np.linspace(0, 1, 21)


def check_missing_labels(
    curve: Sweep,
    availability: Sweep,
    name: str,
    *,
    model_count: int = 1,
    rows_per_patient: float = 1,
) -> None:
    """Rejects a dependence on the score that is beyond chance and large enough to matter.

    `curve` has the labelled rows as they will be analysed. `availability` has every row with a
    score, unweighted, and its positives are the rows with a label.
    """
    labelled, unlabelled = availability.positives, availability.negatives
    if not (labelled and unlabelled and len(curve) > 1):
        return
    distances = np.abs(availability.youden)
    size = labelled * unlabelled / (labelled + unlabelled) / rows_per_patient
    # The large-sample tail of the two-sample Kolmogorov-Smirnov test.
    if 2 * math.exp(-2 * size * distances.max() ** 2) >= _SIGNIFICANCE_LEVEL / model_count:
        return
    columns = availability.tp, availability.fp
    rows = np.unique([column.searchsorted(_QUANTILES * column[-1]) for column in columns])
    counts = curve.at(availability.thresholds[rows])
    positives, negatives = np.diff(counts.tp), np.diff(counts.fp)
    labelled_rows, unlabelled_rows = (np.diff(column[rows]) for column in columns)
    all_rows = labelled_rows + unlabelled_rows
    # Any weights describe how all the rows were sampled, or already make up for missing labels.
    bias = min(
        _measure_bias(positives, negatives, all_rows, analysed)
        for analysed in (labelled_rows, positives + negatives)
    )
    if bias < _MAX_BIAS:
        return
    threshold = availability.thresholds[distances.argmax()]
    cut = availability.at(float(threshold))
    weights = " and ".join(f"{1 / p:.3g}" if p else "infinite" for p in (cut.ppv, 1 - cut.npv))
    raise ValueError(
        Message(
            t"{format_percent(cut.ppv)} of the rows with {name} >= {threshold!s} have a label, but "
            t"{format_percent(1 - cut.npv)} of the others, so leaving out the rest would bias a "
            t"rate by about {100 * bias:.0f} points. Drop the rows without a label, and pass as "
            t"{Parameter('sample_weight')} 1 over each row's probability of being labelled: about "
            t"{weights} for these two ranges. Where no row has a label, label a random sample."
        )
    )


def _measure_bias(positives: Array, negatives: Array, all_rows: Array, analysed: Array) -> float:
    """The greatest change in a rate from scaling the `analysed` rows of each range to all."""
    scales = np.divide(all_rows, analysed, out=np.zeros(len(analysed)), where=analysed > 0)
    both = positives + negatives
    pairs = (
        (positives, positives * scales),
        (negatives, negatives * scales),
        (both, np.where(analysed > 0, both * scales, all_rows * both.sum() / analysed.sum())),
    )
    return max(
        float(np.abs(before.cumsum() / before.sum() - after.cumsum() / after.sum()).max())
        for before, after in pairs
        if before.any()
    )
