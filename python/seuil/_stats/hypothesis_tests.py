"""McNemar's test and Holm's adjustment."""

import math
from dataclasses import dataclass

from seuil._utils.extras import set_public_module
from seuil._utils.records import Record


@set_public_module
@dataclass(frozen=True)
class McNemar(Record):
    """McNemar's test of two models' decisions, on the positives or on the negatives.

    Attributes
    ----------
    only_a_correct, only_b_correct : int
        The rows that only one of the models gets right.
    p_value : float
        That of the difference in sensitivity or specificity. For independent rows it is
        McNemar's chi-square test, whose inversion is Tango's interval.
    """

    only_a_correct: int
    only_b_correct: int
    p_value: float


def adjust_holm(p_values: list[float]) -> list[float]:
    """Holm's step-down adjustment. NaN stays NaN, and does not count as a test."""
    tested = sorted((p, index) for index, p in enumerate(p_values) if not math.isnan(p))
    adjusted = [math.nan] * len(p_values)
    running_max = 0.0
    for rank, (p, index) in enumerate(tested):
        running_max = max(running_max, min((len(tested) - rank) * p, 1.0))
        adjusted[index] = running_max
    return adjusted
