"""Detecting copied rows from their scores alone, in tables without ids."""

from contextlib import suppress

import numpy as np

from seuil import _core
from seuil._evaluation.score_precision import is_precise
from seuil._typing import Array

# An agreement is rejected if independent tables would show it less often than this.
SIGNIFICANCE_LEVEL = 1e-6


# This many shared full-precision scores are rejected, if no such score repeats in any other way.
_MIN_PRECISE_MATCHES = 8


def count_copied_scores(a: Array, b: Array, a_positive: Array, b_positive: Array) -> int:
    """The rows that have a duplicate in the other table, if they are too many; otherwise 0.

    Take the scores that occur exactly twice in all. Whatever the two tables' distributions, chance
    puts the duplicates in different tables at most half of the time. Copying always does.
    """
    pooled = np.concatenate([a, b])
    # Few float64 scores repeat, and counting the distinct ones is faster than sorting. Rounding
    # may have made a score infinite.
    with suppress(_core.BadRows):
        rows = _core.Rows(np.zeros(len(pooled), bool), None, pooled)
        if pooled.itemsize == 8 and len(pooled) - (len(rows.sweep()) - 1) < _MIN_PRECISE_MATCHES:
            return 0
    ordered = np.sort(pooled)
    repeats = np.concatenate([[False], ordered[1:] == ordered[:-1], [False]])
    is_second = repeats[1:-1] & ~repeats[:-2] & ~repeats[2:]
    if np.count_nonzero(is_second) < _MIN_PRECISE_MATCHES:
        return 0
    indices = np.flatnonzero(is_second)
    duplicate_scores = ordered[indices]
    is_split = (
        np.diff(
            np.sort(a).searchsorted([duplicate_scores, np.nextafter(duplicate_scores, np.inf)]),
            axis=0,
        )[0]
        == 1
    )
    if np.count_nonzero(is_split) < _MIN_PRECISE_MATCHES:
        return 0
    positives = np.sort(pooled[np.concatenate([a_positive, b_positive])])
    has_same_label = (
        positives.searchsorted(duplicate_scores, "right") - positives.searchsorted(duplicate_scores)
        != 1
    )
    probabilities = _bound_split_probabilities(a, b, duplicate_scores)
    # Duplicates among coarse or dense scores are mostly chance, so the others are also tested
    # alone.
    gaps = np.minimum(
        np.abs(duplicate_scores / 2 - ordered[indices - 1] / 2),
        np.abs(ordered[(indices + 2) % len(ordered)] / 2 - duplicate_scores / 2),
    )
    is_informative = is_precise(duplicate_scores) & (gaps > np.abs(duplicate_scores) * 2.0**-19)
    copies = is_split & has_same_label
    if _is_beyond_chance(
        is_split, probabilities, has_same_label & is_informative, SIGNIFICANCE_LEVEL
    ):
        copy_count = np.count_nonzero(copies & is_informative)
    elif _is_beyond_chance(is_split, probabilities, has_same_label, SIGNIFICANCE_LEVEL):
        copy_count = np.count_nonzero(copies)
    else:
        copy_count = np.count_nonzero(is_informative)
        if copy_count < _MIN_PRECISE_MATCHES or not copies[is_informative].all():
            return 0
        if is_precise(ordered[1:-1][repeats[1:-2] & repeats[2:-1]]).any():
            return 0
    if _is_shared_grid(duplicate_scores[is_split]) or _is_beyond_chance(
        is_split, probabilities, ~has_same_label, 0.05
    ):
        # Ranks, for one, give both tables the same scores, and copies never differ in label.
        return 0
    is_most = has_same_label[is_split].all() and 2 * np.count_nonzero(is_split) > min(
        len(a), len(b)
    )
    if not is_most and _have_same_ranks(a, b, duplicate_scores[is_split]):
        return 0
    return int(copy_count)


def _bound_split_probabilities(a: Array, b: Array, duplicate_scores: Array) -> Array:
    """A bound on each pair's chance of falling in different tables, from the scores around it."""
    if max(len(a), len(b)) < 4 * min(len(a), len(b)):
        return np.full(len(duplicate_scores), 0.5)
    a, b = np.sort(a), np.sort(b)
    edges = np.unique(np.concatenate([values[:: max(len(values) // 20, 20)] for values in (a, b)]))
    # One row more in each table is a pseudocount for sparse runs.
    in_a, in_b = (np.diff(values.searchsorted(edges), append=len(values)) + 1 for values in (a, b))
    fraction = (in_a / (in_a + in_b))[edges.searchsorted(duplicate_scores, "right") - 1]
    return np.asarray(np.minimum(4 * fraction * (1 - fraction), 0.5))


def _is_beyond_chance(
    is_split: Array, probabilities: Array, mask: Array, significance_level: float
) -> bool:
    from scipy import special

    match_count, pairs = int(np.count_nonzero(is_split & mask)), int(np.count_nonzero(mask))
    return match_count > 0 and bool(
        special.bdtrc(match_count - 1, pairs, probabilities[mask].mean()) < significance_level
    )


def _is_shared_grid(scores: Array) -> bool:
    """Whether sorted scores are mostly evenly spaced."""
    steps = np.diff(scores.astype(np.float64) / 2)
    return bool(np.median(steps) < 1.01 * steps.min())


def _have_same_ranks(a: Array, b: Array, scores: Array) -> bool:
    """Whether these scores are at the same quantiles of both tables, as functions of ranks are."""
    in_a, in_b = ((np.sort(values).searchsorted(scores) + 0.5) / len(values) for values in (a, b))
    return bool(np.abs(in_a - in_b).max() * min(len(a), len(b)) <= 0.5)
