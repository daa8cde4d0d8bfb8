"""`MinPPV` and `MinNPV` with a confidence, which restrict a rule to the cuts that pass a test."""

import math
from dataclasses import replace
from functools import reduce

import numpy as np

from seuil import _core
from seuil._errors import NoThresholdError
from seuil._inputs.scalars import validate_float
from seuil._intervals.learn_then_test import RankTests
from seuil._intervals.tolerance_limits import compute_min_cases
from seuil._sweep.confusion import get_cut, make_confusion
from seuil._sweep.rule_compilation import check_unweighted, make_single_class_error
from seuil._sweep.rule_queries import get_predictive_guarantees, map_limits
from seuil._sweep.rules import MinPPV, PredictiveLimit, Rule
from seuil._typing import ClassTotals, IndexArray


def apply_predictive_guarantees(
    rule: Rule, table: _core.Table, totals: ClassTotals
) -> tuple[Rule, _core.Table]:
    """Returns `rule` without these guarantees, and the rows of `table` that have them all."""
    if not (guarantees := get_predictive_guarantees(rule)):
        return rule, table
    if not all(totals):
        raise make_single_class_error(totals)
    rows = reduce(np.intersect1d, (_find_passing_rows(g, table, totals) for g in guarantees))
    if not len(rows):
        raise NoThresholdError(f"no threshold meets every limit of {rule!r}. Relax one of them.")
    counts = table.at_rows(rows)
    plain = map_limits(
        rule,
        lambda part: replace(part, confidence=None) if isinstance(part, PredictiveLimit) else part,
    )
    return plain, _core.Table(table.thresholds[rows], counts.tp, counts.fp)


def _find_passing_rows(
    rule: PredictiveLimit, table: _core.Table, totals: ClassTotals
) -> IndexArray:
    check_unweighted(rule, totals)
    levels = validate_float(rule.target, "target"), validate_float(rule.confidence, "confidence")
    row_count, is_ppv = int(sum(totals)), isinstance(rule, MinPPV)
    tests = RankTests.from_row_count(row_count, *levels)
    if is_ppv:
        rows = table.locate_ranks(tests.ranks).clip(max=len(table) - 1)
    else:
        rows = (table.locate_ranks(row_count - tests.ranks + 1) - 1).clip(min=0)
    counts = make_confusion(*get_cut(table.at_rows(rows))[:2], *totals)
    successes, failures = (counts.tp, counts.fp) if is_ppv else (counts.tn, counts.fn)
    trials = np.maximum(successes + failures, 1)
    if (passes := tests.find_passing(successes, trials)).any():
        return np.unique(rows[passes])
    needed = (
        f"at least {compute_min_cases(levels[0], 1 - tests.level):,} rows predicted "
        f"{'positive' if is_ppv else 'negative'}"
    )
    if (growth := tests.estimate_growth(successes, trials)) is None:
        problem = f"no cut with so many exceeds the target among these {row_count:,} rows"
    else:
        problem = (
            f"at the best observed value about {math.ceil(growth * row_count):,} rows in all, "
            f"where there are {row_count:,}"
        )
    raise NoThresholdError(
        f"{rule!r} needs {needed}, and {problem}. Add rows, or lower the target or the confidence."
    )
