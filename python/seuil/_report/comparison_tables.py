"""The tables that compare every two models."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from operator import attrgetter
from typing import NamedTuple

from seuil._diagnostics.registry import DiagnosedEvaluation
from seuil._evaluation.comparison import Comparison
from seuil._evaluation.terminology import get_metric_label
from seuil._intervals.estimate import Difference
from seuil._report.cells import format_number, format_points, make_estimate_cell
from seuil._utils.formatting import (
    Formatter,
    format_amount,
    format_decimal,
    format_p_value,
    format_percent,
)
from seuil._utils.text_table import Cell, TextTable


class _Metric(NamedTuple):
    label: str
    get_difference: Callable[[Comparison], Difference | None]
    formatter: Formatter
    #: The attribute of `AdjustedP`, if there is one.
    test: str = ""


def tabulate_differences(result: DiagnosedEvaluation) -> TextTable | None:
    """The cost, the AUC and the two rates."""

    def get_auc(pair: Comparison) -> Difference | None:
        if result.models[pair.a].is_decision or result.models[pair.b].is_decision:
            return None
        auc = pair.auc
        return Difference(auc.difference, auc.low, auc.high, auc.p_value, method=auc.method)

    metrics = [
        _Metric(
            f"{get_metric_label('cost', result.rule)} difference", attrgetter("cost"), format_amount
        ),
        _Metric("AUC difference", get_auc, format_decimal, "auc"),
        _Metric(
            "Sensitivity difference, points", attrgetter("sensitivity"), format_points, "positives"
        ),
        _Metric(
            "Specificity difference, points", attrgetter("specificity"), format_points, "negatives"
        ),
    ]
    return _tabulate(result, "Paired differences", metrics)


def tabulate_other_differences(result: DiagnosedEvaluation) -> TextTable | None:
    metrics = [
        _Metric("PPV difference, points", attrgetter("ppv"), format_points),
        _Metric(
            "Net benefit difference, per 100 cases", attrgetter("net_benefit"), _format_per_100
        ),
    ]
    if (table := _tabulate(result, "Further paired differences", metrics)) is None:
        return None
    probability = format_percent(result.comparisons[0].net_benefit_risk)
    return replace(table, note=f"Net benefit is at a threshold probability of {probability}.")


def _tabulate(result: DiagnosedEvaluation, title: str, metrics: list[_Metric]) -> TextTable | None:
    rows, is_adjusted = [], len(result.comparisons) > 1
    for metric, pair in product(metrics, result.comparisons):
        if (difference := metric.get_difference(pair)) is not None:
            cells: list[Cell | str] = [
                f"{pair.a} minus {pair.b}",
                make_estimate_cell(difference, metric.formatter),
                format_number(difference.p_value, format_p_value),
            ]
            adjusted = (
                format_number(getattr(pair.holm, metric.test), format_p_value)
                if metric.test and is_adjusted
                else ""
            )
            rows.append([metric.label, *cells, adjusted])
    header = ("", "Models", "Estimate", "p", "Holm's p")
    return (
        TextTable(title, header, rows, has_metric_rows=True).drop_blank_columns() if rows else None
    )


def _format_per_100(value: float) -> str:
    return f"{100 * value:+.2f}" if abs(value) >= 1e-4 else f"{100 * value:+.1g}" if value else "0"
