"""Selecting the best cut of a table under a rule."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from seuil import _core
from seuil._errors import NoThresholdError
from seuil._inputs.scalars import round_thresholds
from seuil._sweep.confusion import Choice, Confusion, get_cut, get_totals, make_confusion
from seuil._sweep.predictive_guarantees import apply_predictive_guarantees
from seuil._sweep.rule_compilation import (
    check_required_classes,
    compile_rule,
    compile_selection,
    make_single_class_error,
    validate_rule,
)
from seuil._sweep.rule_queries import get_limits, is_guarantee
from seuil._sweep.rules import AnyRule, Limit, MaxAlarms, Rule
from seuil._typing import Array, ClassTotals, Dtype
from seuil._utils.records import get_record


def select_cut(
    rule: AnyRule, table: _core.Table, dtype: Dtype, totals: ClassTotals | None = None
) -> Choice:
    """Returns the best row of `table`. If that is a part of a sweep, `totals` are the sweep's."""
    validate_rule(rule)
    compiled = get_record(rule) if isinstance(rule, Rule) else None
    if compiled is not None and (best := table.best(compiled, totals)) is not None:
        return make_choice(best, dtype, rule)
    totals = totals or get_totals(table)
    if isinstance(rule, Rule):
        plain_rule, table = apply_predictive_guarantees(rule, table, totals)
        check_required_classes(plain_rule, totals)
        if (best := table.best(compile_selection(plain_rule, totals), totals)) is not None:
            return make_choice(best, dtype, rule)
    elif not all(totals):
        raise make_single_class_error(totals)
    counts = make_confusion(table.column(True), table.column(False), *totals)
    if isinstance(rule, Rule):
        raise make_infeasible_error(rule, counts)
    rows = find_maximum_indices(rule(counts), len(table))
    cut = counts.tp.item(rows[0]), counts.fp.item(rows[0]), *totals
    return Choice(cut, table.thresholds[rows].astype(dtype.type), rule)


def validate_candidates(candidates: ArrayLike, dtype: Dtype, name: str = "candidates") -> Array:
    """The distinct candidates as the scores' dtype holds them, descending."""
    thresholds = np.unique(round_thresholds(candidates, dtype, name))
    if not len(thresholds):
        raise ValueError(f"{name} is empty. Pass some thresholds, or None for every cut.")
    return thresholds[::-1].copy()


def select_candidate(
    rule: AnyRule, candidates: Array, counts: _core.ThresholdCounts, dtype: Dtype
) -> Choice:
    """The best of some descending thresholds, from the counts at each."""
    table = _core.Table(candidates, counts.tp, counts.fp)
    return select_cut(rule, table, dtype, (counts.positives, counts.negatives))


def find_maximum_indices(objective_values: ArrayLike, cut_count: int) -> Array:
    objective_values = np.asarray(objective_values)
    if objective_values.shape != (cut_count,) or objective_values.dtype.kind not in "biuf":
        raise ValueError(
            f"the rule must return one number for each of the {cut_count:,} cuts, as `lambda "
            f"counts: counts.mcc` does, not {objective_values.dtype} of shape "
            f"{objective_values.shape}."
        )
    rows = np.flatnonzero(objective_values == np.fmax.reduce(objective_values))
    if not len(rows):
        raise NoThresholdError(
            "the rule returned NaN for every cut, so there is nothing to choose."
        )
    return rows


def make_choice(best: _core.Best, dtype: Dtype, rule: AnyRule) -> Choice:
    return Choice(get_cut(best.counts), best.ties.astype(dtype.type, copy=False), rule)


def compute_limited_metric(limit: Limit, counts: Confusion) -> Any:
    return counts.tp + counts.fp if isinstance(limit, MaxAlarms) else getattr(counts, limit.metric)


def meets_limits(counts: Confusion, rule: object) -> bool:
    """Tests one cut as the kernel does when it selects. A guarantee is tested by its target."""
    tp, fp, totals = np.array([counts.tp]), np.array([counts.fp]), get_totals(counts)
    limits = (type(p)(p.target) if is_guarantee(p) else p for p in get_limits(rule))
    return all(compile_rule(limit, totals).find_best_among(tp, fp, totals) for limit in limits)


def make_infeasible_error(rule: Rule, counts: Confusion) -> NoThresholdError:
    """Returns the error for a rule whose limits no cut of `counts` meets."""
    if not isinstance(rule, Limit):
        return NoThresholdError(f"no threshold meets every limit of {rule!r}. Relax one of them.")
    values = compute_limited_metric(rule, counts)
    if is_guarantee(rule):
        problem = " among the candidates. Offer a wider range."
    elif np.isnan(values).all():
        prediction, side = ("positive", "higher") if rule.metric == "npv" else ("negative", "lower")
        problem = f": every one predicts all {prediction}. Offer {side} candidates."
    else:
        best = float(np.nanmax(values) if rule.is_lower_bound else np.nanmin(values))
        problem = f": the best reachable {rule.metric} is {best!r}. Relax the target."
    return NoThresholdError(f"no threshold meets {rule!r}{problem}")
