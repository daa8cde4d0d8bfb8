"""Every estimate of an evaluation as one long table, for a dataframe or a spreadsheet."""

import csv
import io
import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple, TypedDict, cast

import numpy as np

from seuil._diagnostics.registry import DiagnosedEvaluation
from seuil._evaluation.cases import Cases
from seuil._evaluation.comparison import Comparison
from seuil._evaluation.limit_checks import LimitCheck
from seuil._evaluation.model_metrics import Figures
from seuil._evaluation.model_result import ModelResult
from seuil._intervals.confusion_intervals import COUNT_NAMES, PROPORTIONS, count_proportion
from seuil._intervals.estimate import Estimate
from seuil._stats.calibration import CALIBRATION_METRICS
from seuil._sweep.confusion import Confusion
from seuil._typing import FloatArray
from seuil._utils.formatting import escape_formula
from seuil._utils.records import get_record
from seuil._utils.versioned_json import make_unique_names

_PER_1000 = ("alarms_per_1000", "found_per_1000", "missed_per_1000", "false_alarms_per_1000")
_AREAS = ("auc", "average_precision")
_NUMBERS = ("value", "low", "high", "numerator", "denominator")
# What experiment trackers do not take in a key, or read as a path.
_UNSAFE_IN_KEY = re.compile(r"[^A-Za-z0-9_.-]+|^\.*$")


class Entry(NamedTuple):
    name: str
    value: float | Estimate | None
    #: A proportion's numerator and denominator.
    counts: tuple[float, float] = (math.nan, math.nan)
    status: str | None = None


class LongTable(TypedDict):
    model: list[str | None]
    by: list[str | None]
    group: list[str | None]
    figure: list[str]
    value: FloatArray
    low: FloatArray
    high: FloatArray
    method: list[str | None]
    numerator: FloatArray
    denominator: FloatArray
    status: list[str | None]


class LongRow(NamedTuple):
    model: str | None
    by: str | None
    group: str | None
    figure: str
    value: float
    low: float
    high: float
    method: str | None
    numerator: float
    denominator: float
    status: str | None


def to_columns(names: Sequence[str], rows: Iterable[Sequence[object]]) -> dict[str, Any]:
    columns = zip(names, zip(*rows, strict=True), strict=True)
    return {name: np.array(c, float) if name in _NUMBERS else list(c) for name, c in columns}


def make_long_table(result: DiagnosedEvaluation) -> LongTable:
    return cast(LongTable, to_columns(LongRow._fields, iter_long_rows(result)))


def encode_csv(names: Sequence[str], rows: Iterable[Sequence[str | float | None]]) -> bytes:
    """An undefined number is an empty cell."""
    content = io.StringIO()
    writer = csv.writer(content)
    writer.writerow(names)
    writer.writerows(map(_format_cell, row) for row in rows)
    return content.getvalue().encode()


def flatten_metrics(rows: Iterable[tuple[str | None, LongRow]]) -> dict[str, float]:
    """Each row comes with the first part of its key, if it has one."""
    metrics: dict[str, float] = {}
    keys: set[str] = set()
    for prefix, row in rows:
        parts = (prefix, *row[:3], row.figure.replace("].", ".").removesuffix("]"))
        key = base = "/".join(_UNSAFE_IN_KEY.sub("_", part) for part in parts if part is not None)
        # Names that differ only in the characters that were replaced stay apart.
        for number in count(2):
            if key not in keys:
                break
            key = f"{base}-{number}"
        keys.add(key)
        values = {key: row.value, f"{key}_low": row.low, f"{key}_high": row.high}
        metrics |= {name: value for name, value in values.items() if math.isfinite(value)}
    return metrics


def iter_long_rows(result: DiagnosedEvaluation) -> Iterator[LongRow]:
    names = dict(zip(result.models, make_unique_names(result.models), strict=True))
    for key, model in result.models.items():
        yield from make_rows(names[key], None, None, iter_model_entries(model))
        for name, (column, groups) in zip(
            make_unique_names(model.groups), model.groups.items(), strict=True
        ):
            differences = model.group_differences[column]
            for label, (group, figures) in zip(
                make_unique_names(groups), groups.items(), strict=True
            ):
                yield from make_rows(names[key], name, label, iter_figures_entries(figures))
                compared = _select_entries(
                    differences.get(group),
                    "group_differences",
                    ("sensitivity", "specificity", "auc"),
                )
                yield from make_rows(names[key], name, label, compared)
        folds = model.fold_thresholds or {}
        for fold, threshold in zip(make_unique_names(folds), folds.values(), strict=True):
            yield from make_rows(names[key], "fold", fold, [Entry("fold_thresholds", threshold)])
    for pair in result.comparisons:
        yield from make_rows(
            names[pair.a], "against", names[pair.b], _iter_comparison_entries(pair)
        )
    if shared := result.settings.shared_patients:
        yield from make_rows(None, None, None, [Entry("shared_patients", shared)])
    yield from _iter_exclusion_rows(result.cases, "cases", str(result.settings.site))
    if result.policy is not None and not result.is_cross_validated:
        yield from _iter_exclusion_rows(
            result.policy.cases, "policy.cases", str(result.policy.columns.site)
        )


def _format_cell(cell: str | float | None) -> str | float | None:
    if isinstance(cell, str):
        return escape_formula(cell)
    return None if cell is None or math.isnan(cell) else cell


def make_rows(
    model: str | None, by: str | None, group: str | None, entries: Iterable[Entry]
) -> Iterator[LongRow]:
    # Arrow and Polars reject text that is not valid Unicode.
    model, by, group = (
        t and t.encode(errors="backslashreplace").decode() for t in (model, by, group)
    )
    for name, value, counts, status in entries:
        if value is not None:
            estimate = value if isinstance(value, Estimate) else Estimate(value, math.nan, math.nan)
            numbers = float(estimate.value), float(estimate.low), float(estimate.high)
            yield LongRow(
                model, by, group, name, *numbers, estimate.method or None, *counts, status
            )


def _select_entries(source: object, prefix: str, names: Iterable[str]) -> Iterator[Entry]:
    """Some attributes of a part that may be None."""
    return (Entry(f"{prefix}.{name}", getattr(source, name, None)) for name in names)


def _make_entry(name: str, value: float | Estimate | None, counts: Confusion, metric: str) -> Entry:
    if metric not in PROPORTIONS:
        return Entry(name, value)
    return Entry(name, value, count_proportion(counts, PROPORTIONS[metric]))


def iter_figures_entries(figures: Figures, omitted: Collection[str] = ()) -> Iterator[Entry]:
    yield from (Entry(name, getattr(figures.test, name)) for name in COUNT_NAMES)
    for name in get_record(figures).settings.metrics:
        if name not in omitted:
            yield _make_entry(name, getattr(figures, name), figures.test, name)
    for prevalence, expected in figures.at_prevalence.items():
        yield from _select_entries(
            expected, f"at_prevalence[{prevalence!r}]", ("ppv", "npv", *_PER_1000)
        )


def iter_model_entries(model: ModelResult) -> Iterator[Entry]:
    yield Entry("threshold", model.threshold)
    yield from iter_figures_entries(model)
    yield from _iter_limit_entries(model.limits, model.test)
    if (band := model.review_band) is not None:
        yield Entry("review_band.upper_threshold", band.upper_threshold)
        for name, zone in band.zones.items():
            yield from _select_entries(zone, f"review_band.{name}", vars(zone))
        entries = (
            *iter_figures_entries(band.upper, _AREAS),
            *_iter_limit_entries(band.limits, band.upper.test),
        )
        yield from (entry._replace(name=f"review_band.upper.{entry.name}") for entry in entries)
    yield Entry("flag_everyone_cost", model.flag_everyone_cost)
    yield Entry("flag_nobody_cost", model.flag_nobody_cost)
    if (counts := model.validation) is not None:
        for name in (*COUNT_NAMES, "sensitivity", "specificity"):
            yield _make_entry(f"validation.{name}", getattr(counts, name), counts, name)
    yield from _select_entries(
        model.site_check, "site_check", ("within_site_auc", "site_auc", "p_value")
    )
    for name, estimate in (model.across_sites or {}).items():
        yield _make_entry(f"across_sites.{name}", estimate, model.test, name)
    if (fit := model.calibration) is not None:
        yield from (
            Entry(f"calibration.{name}", fit.interval(name)) for name in CALIBRATION_METRICS
        )


def _iter_limit_entries(limits: list[LimitCheck], counts: Confusion) -> Iterator[Entry]:
    for check in limits:
        name = f"limits[{check.metric} {check.operator} {check.target:.10g}]"
        yield _make_entry(name, check.estimate, counts, check.metric)._replace(status=check.status)


def _iter_comparison_entries(pair: Comparison) -> Iterator[Entry]:
    auc = pair.auc
    yield Entry("auc.difference", Estimate(auc.difference, auc.low, auc.high, method=auc.method))
    for name in ("sensitivity", "specificity", "ppv", "net_benefit", "cost"):
        yield Entry(f"{name}.difference", getattr(pair, name))
    yield from _select_entries(pair.cost, "cost", ["p_value"])
    for name in ("auc", "positives", "negatives"):
        yield Entry(f"{name}.p_value", getattr(pair, name).p_value)
        yield Entry(f"holm.{name}", getattr(pair.holm, name))


def _iter_exclusion_rows(cases: Cases, name: str, site: str) -> Iterator[LongRow]:
    if not cases.excluded:
        return
    figure = f"{name}.excluded"
    yield from make_rows(None, None, None, [Entry(figure, cases.excluded)])
    for by, counts in (("column", cases.excluded_by_column), (site, cases.excluded_by_site)):
        for group, rows in zip(make_unique_names(counts), counts.values(), strict=True):
            yield from make_rows(None, by, group, [Entry(figure, rows)])
