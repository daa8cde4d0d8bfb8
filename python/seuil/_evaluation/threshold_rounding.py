"""A threshold with few digits, in the gap between two validation scores."""

import math
from collections.abc import Iterator
from decimal import Context, Decimal, localcontext

import numpy as np

from seuil._inputs.scalars import round_thresholds
from seuil._sweep.count_table import get_table
from seuil._sweep.sweep import Sweep
from seuil._utils.records import get_record

# Enough digits to add and halve any two floats without rounding.
_EXACT = Context(prec=700)


def round_threshold_in_gap(curve: Sweep, score: float) -> float:
    """A threshold that flags the same rows of `curve` as `score`, which is one of its cuts.

    It is the shortest decimal in the middle half of the gap below `score`. That is a margin for
    a score to be rounded on its way through a file, and does better on new cases than the edge.
    """
    if score == math.inf:
        return score
    cuts = curve.thresholds
    row = int(get_table(curve).locate(np.array([score]))[0])
    if row == len(cuts) - 1:
        return -math.inf
    score_below, score_above = cuts[row + 1], cuts[row]
    # A float32 score that is written as text and read as float64 moves a little.
    low = max(float(score_below), float(str(score_below)))
    high = min(float(score_above), float(str(score_above)))
    # Scores of only 0 and 1 are probabilities, so new ones may lie between them.
    is_integer_gap = low % 1 == high % 1 == 0 and (low, high, len(cuts)) != (0, 1, 3)
    has_integer_scores = is_integer_gap and bool((cuts[1:] == np.floor(cuts[1:])).all())
    for threshold in _iter_decimals(low, high):
        is_inside = low < threshold <= high and (threshold % 1 == 0 or not has_integer_scores)
        if is_inside and round_thresholds(threshold, get_record(curve).dtype, "threshold") > float(
            score_below
        ):
            return threshold
    # The scores are consecutive integers, or too close to have a float between them.
    return high


def _iter_decimals(low: float, high: float) -> Iterator[float]:
    """Decimals in the middle half of a gap: the shortest first, then the nearest to its centre."""
    with localcontext(_EXACT):
        lower, upper = Decimal(repr(low)), Decimal(repr(high))
        centre = (lower + upper) / 2
        radius = (upper - lower) / 4
        decimals = []
        # The middle half holds at most one multiple of the first step, and several of the last.
        for exponent in range(radius.adjusted() + 2, radius.adjusted() - 2, -1):
            above = centre.scaleb(-exponent).to_integral_value("ROUND_CEILING")
            multiples = [above.scaleb(exponent), (above - 1).scaleb(exponent)]
            multiples.sort(key=lambda multiple: abs(multiple - centre))
            decimals += [multiple for multiple in multiples if abs(multiple - centre) <= radius]
    # Adding 0 turns -0.0 into 0.0.
    return (float(multiple) + 0.0 for multiple in decimals)
