"""The part of the sweep of all folds but one that a rule needs, without sorting them again."""

import numpy as np
from numpy.typing import ArrayLike

from seuil import _core
from seuil._errors import NoThresholdError
from seuil._inputs.scalars import round_thresholds
from seuil._sweep.count_table import get_scores, get_table
from seuil._sweep.rule_compilation import compile_selection
from seuil._sweep.rules import Rule
from seuil._sweep.sweep import Sweep
from seuil._typing import Array
from seuil._utils.records import get_record

# The number of parts into which each round divides a span that could hold the optimum.
_SUBDIVISION_COUNT = 16


def subtract_fold(
    pooled: Sweep, fold: Sweep, rule: Rule, candidates: ArrayLike | None
) -> Sweep | None:
    """Some rows of the unweighted sweep of `pooled` without `fold`: the ends, each optimum and
    the row below it. None if no cut meets the rule, since that error needs every row."""

    def count_at(rows: Array) -> _core.Table:
        thresholds = get_scores(pooled)[rows]
        held_out = get_table(fold).at_rows(get_table(fold).locate(thresholds.astype(np.float64)))
        return _core.Table(thresholds, pooled.tp[rows] - held_out.tp, pooled.fp[rows] - held_out.fp)

    totals = pooled.positives - fold.positives, pooled.negatives - fold.negatives
    try:
        compiled = compile_selection(rule, totals)
    except NoThresholdError:
        return None
    if not all(totals):
        return None
    rows, step = np.array([0, len(pooled) - 1]), len(pooled) - 1
    if candidates is not None:
        candidate_values = round_thresholds(
            candidates, get_record(pooled).dtype, "candidates"
        ).ravel()
        return Sweep(
            count_at(np.union1d(rows, get_table(pooled).locate(candidate_values))),
            get_record(pooled).dtype,
        )
    table, spans = count_at(rows), np.array([0])
    while step > 1 and len(spans):
        width, step = step, -(-step // _SUBDIVISION_COUNT)
        interior_rows = rows[spans, None] + np.arange(step, width, step)
        rows = np.sort(
            np.append(rows, interior_rows[interior_rows < rows[spans + 1, None]]), kind="stable"
        )
        table = count_at(rows)
        spans = np.array(table.find_open_spans(compiled), np.intp)
        # The threshold lies in the gap below the optimum, so the next cut is needed as well.
        flagged_counts = table.column(True) + table.column(False)
        next_spans = flagged_counts.searchsorted(flagged_counts[spans + 1], "right") - 1
        spans = np.flatnonzero(np.bincount(np.append(spans, next_spans))[: len(rows) - 1])
    if table.best(compiled, totals) is None:
        return None
    # Drop the scores that occur only in `fold`, since they are not cuts of the other folds.
    flagged_counts = table.column(True) + table.column(False)
    return Sweep(count_at(rows[np.diff(flagged_counts, prepend=-1) > 0]), get_record(pooled).dtype)
