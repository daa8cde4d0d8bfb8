"""The tables of a multilabel evaluation. Each function takes the results by label."""

from collections.abc import Iterator, Mapping
from itertools import starmap

from seuil._diagnostics.registry import DiagnosedEvaluation
from seuil._evaluation.label_averages import compute_averages
from seuil._evaluation.terminology import format_threshold, get_metric_label
from seuil._report.cells import format_number, make_estimate_cell, make_proportion_cell
from seuil._report.long_table import Entry, LongRow, encode_csv, iter_long_rows, make_rows
from seuil._utils.formatting import format_decimal, format_percent
from seuil._utils.parallel import map_on_threads
from seuil._utils.text_table import Row, TextTable

LABEL_COLUMNS = ("label", *LongRow._fields)
_RATES = ("sensitivity", "specificity", "ppv")
_AREAS = ("auc", "average_precision")


def iter_label_rows(results: Mapping[str, DiagnosedEvaluation]) -> Iterator[tuple[str, LongRow]]:
    """The long table of each label, and then the averages of each label's best model."""
    row_count = max(result.cases.analysed for result in results.values())
    tables = map_on_threads(lambda r: list(iter_long_rows(r)), results.values(), row_count)
    for label, rows in zip(results, tables, strict=True):
        yield from ((label, row) for row in rows)
    for name, metrics in compute_averages([result.best for result in results.values()]).items():
        yield from (
            (name, row) for row in make_rows(None, None, None, starmap(Entry, metrics.items()))
        )


def encode_label_csv(results: Mapping[str, DiagnosedEvaluation]) -> bytes:
    return encode_csv(LABEL_COLUMNS, ((label, *row) for label, row in iter_label_rows(results)))


def tabulate_labels(results: Mapping[str, DiagnosedEvaluation]) -> TextTable:
    """The best model of each label."""
    rows: list[Row] = []
    for label, result in results.items():
        model = result.best
        rows.append(
            [
                label,
                format_threshold(model.threshold, is_decision=model.is_decision),
                *(make_proportion_cell(model.test, n, getattr(model, n)) for n in _RATES),
                *(make_estimate_cell(getattr(model, n), format_decimal) for n in _AREAS),
                ", ".join(dict.fromkeys(finding.kind for finding in result.diagnostics.findings)),
            ]
        )
    for name, metrics in compute_averages([result.best for result in results.values()]).items():
        rates = (format_number(metrics[rate], format_percent) for rate in _RATES)
        areas = (format_number(metrics[area], format_decimal) for area in _AREAS)
        rows.append([f"{name.capitalize()} average", "", *rates, *areas, ""])
    header = [
        "Label",
        "Threshold",
        *(get_metric_label(n, None) for n in _RATES + _AREAS),
        "Findings",
    ]
    note = (
        "Each interval and finding is for one label, with no adjustment for the number of labels."
    )
    return TextTable("Performance on the test data", header, rows, note).drop_blank_columns()
