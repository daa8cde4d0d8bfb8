"""Selecting a cut with per-row costs, by a sweep with the costs as weights."""

import numpy as np
from numpy.typing import ArrayLike

from seuil import _core
from seuil._errors import InputError
from seuil._inputs.input_columns import InputColumns
from seuil._inputs.numeric_columns import format_value
from seuil._inputs.samples import ValidatedSamples
from seuil._inputs.scalars import validate_float
from seuil._intervals.prevalence import compute_class_sizes_per_1000
from seuil._sweep.confusion import Choice, get_totals, make_confusion
from seuil._sweep.cost_ratio import make_kernel_ratio
from seuil._sweep.policy_rules import get_cost_rule
from seuil._sweep.predictive_guarantees import apply_predictive_guarantees
from seuil._sweep.rule_compilation import add_limits, make_single_class_error
from seuil._sweep.rules import Cost, Rule, Within, is_cost_column
from seuil._sweep.selection import make_infeasible_error, validate_candidates
from seuil._sweep.storage import expand_table
from seuil._typing import Array, FloatArray

_MIN_ERROR_WEIGHT = _core.Rule.cost(make_kernel_ratio(1, 1))


def read_row_costs(columns: InputColumns, costs: Cost) -> FloatArray:
    """Returns the cost of misclassifying each validated row, before weighting."""
    samples, by_class = columns.validate(), []
    for name, cost in (("fn", costs.fn), ("fp", costs.fp)):
        if isinstance(cost, str):
            raise TypeError(
                f"{name} is {cost!r}, a column's name, and there is no table here. Pass a number "
                "or the column itself, or use seuil.choose."
            )
        values = (
            columns.read_row_values(cost, name)
            if is_cost_column(cost)
            else validate_float(cost, name)
        )
        # NumPy would round a Python float to the dtype of the other column.
        by_class.append(np.asarray(values, np.float64))
    row_costs = np.where(samples.positive, *by_class)
    if len(row_costs) and not 0 <= row_costs.min() <= row_costs.max() < np.inf:
        is_invalid = ~((row_costs >= 0) & (row_costs < np.inf))
        row = int(is_invalid.argmax())
        count = np.count_nonzero(is_invalid & (samples.positive == samples.positive[row]))
        name, problem = (
            "fn" if samples.positive[row] else "fp",
            f"the cost {format_value(row_costs[row])}",
        )
        remedy = "Costs must be finite and not negative."
        raise InputError(name, problem, columns.get_input_index(row), int(count), remedy)
    return row_costs


def compute_cost_weights(samples: ValidatedSamples, costs: Array, rule: Cost | None) -> Array:
    """Returns what misclassifying each row adds to the total cost, or to the cost of 1,000
    cases."""
    weights = costs if samples.weights is None else costs * samples.weights
    if rule is None or rule.prevalence is None:
        return weights
    sizes = compute_class_sizes_per_1000(validate_float(rule.prevalence, "prevalence"))
    scales = (
        size / (total or 1) for size, total in zip(sizes, samples.count_classes(), strict=True)
    )
    return np.asarray(weights * np.where(samples.positive, *scales))


def select_by_row_costs(
    samples: ValidatedSamples, rule: Rule, costs: FloatArray, candidates: ArrayLike | None
) -> Choice:
    """Selects for a `Cost`, with or without limits. `costs` come from `read_row_costs`."""
    totals = samples.count_classes()
    if not all(totals):
        raise make_single_class_error(totals)
    weights = compute_cost_weights(samples, costs, get_cost_rule(rule))
    table = InputColumns(samples.positive, samples.scores, weights).run(_core.Rows.sweep)
    # If one class has no cost, the other still decides.
    cost_totals = table.positives or 1.0, table.negatives or 1.0
    if candidates is None and not isinstance(rule, Within):
        best = table.best(_MIN_ERROR_WEIGHT, cost_totals)
        assert best is not None
        ties = _add_zero_cost_ties(table, best.ties, samples.scores[weights == 0])
    else:
        feasible = _find_feasible_thresholds(samples, rule, candidates)
        feasible_counts = table.at_rows(table.locate(feasible))
        best = _core.Table(feasible, feasible_counts.tp, feasible_counts.fp).best(
            _MIN_ERROR_WEIGHT, cost_totals
        )
        assert best is not None
        ties = best.ties
    counts = samples.to_kernel_rows().confusion_at(float(ties[0]))
    cost = (table.positives - best.counts.tp) + best.counts.fp
    return Choice((counts.tp, counts.fp, *totals), ties.astype(samples.dtype.type), rule, cost)


def _add_zero_cost_ties(table: _core.Table, ties: Array, zero_cost_scores: Array) -> Array:
    """Adds to `ties` the scores of rows that cost 0, and so change no cut's cost."""
    if not len(zero_cost_scores):
        return ties
    zero_cost_scores = zero_cost_scores[zero_cost_scores < ties[0]].astype(np.float64)
    tied_rows = table.locate(ties.astype(np.float64))
    if tied_rows[-1] + 1 < len(table):
        zero_cost_scores = zero_cost_scores[zero_cost_scores > table.thresholds[tied_rows[-1] + 1]]
    return np.union1d(ties, zero_cost_scores[np.isin(table.locate(zero_cost_scores), tied_rows)])[
        ::-1
    ]


def _find_feasible_thresholds(
    samples: ValidatedSamples, rule: Rule, candidates: ArrayLike | None
) -> FloatArray:
    """Returns the candidates, or all thresholds, that meet the limits of `rule`."""
    if candidates is None:
        thresholds, tp, fp = expand_table(table := samples.to_kernel_rows().sweep())
        thresholds, totals = thresholds.astype(np.float64), get_totals(table)
    else:
        thresholds = validate_candidates(candidates, samples.dtype)
        counts = samples.to_kernel_rows().confusion(thresholds)
        tp, fp, totals = counts.tp, counts.fp, get_totals(counts)
    if not isinstance(rule, Within):
        return thresholds
    plain_rule, table = apply_predictive_guarantees(rule, _core.Table(thresholds, tp, fp), totals)
    assert isinstance(plain_rule, Within)
    if (
        feasible := table.best(add_limits(_core.Rule.any_cut(), plain_rule, totals), totals)
    ) is None:
        raise make_infeasible_error(rule, make_confusion(tp, fp, *totals))
    return feasible.ties
