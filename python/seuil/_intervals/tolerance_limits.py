"""Thresholds that hold for new cases: one-sided tolerance limits from order statistics."""

import bisect
import math
from functools import lru_cache


@lru_cache(maxsize=1 << 12)
def compute_max_errors(case_count: int, target: float, confidence: float) -> int:
    """Returns the maximum number of errors that still guarantees `target`, or -1 if there is none.

    It is the largest `e` with `BinomCDF(e; case_count, 1 - target) <= 1 - confidence`.
    """
    from scipy import special

    def is_too_many(errors: int) -> bool:
        return bool(special.betainc(case_count - errors, errors + 1, target) > 1 - confidence)

    return bisect.bisect_left(range(case_count), True, key=is_too_many) - 1


def compute_min_cases(target: float, confidence: float) -> int:
    """The fewest cases that can give the guarantee."""
    return math.ceil(math.log1p(-confidence) / math.log(target))
