"""The tables of an evaluation. One that has nothing to show is None."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from seuil._diagnostics.registry import DiagnosedEvaluation
from seuil._evaluation.limit_checks import LimitCheck
from seuil._evaluation.model_metrics import Figures
from seuil._evaluation.model_result import ModelResult
from seuil._evaluation.terminology import format_threshold, get_metric_label
from seuil._intervals.confusion_intervals import COUNT_NAMES, PROPORTIONS
from seuil._report.cells import (
    format_number,
    format_per_1000,
    format_points,
    make_estimate_cell,
    make_proportion_cell,
)
from seuil._utils.formatting import (
    format_amount,
    format_count,
    format_decimal,
    format_exact_percent,
    format_p_value,
    format_percent,
    join_with_and,
)
from seuil._utils.records import get_record
from seuil._utils.text_table import Cell, Row, TextTable
from seuil._utils.versioned_json import MISSING_GROUP, make_unique_names


def tabulate_performance(result: DiagnosedEvaluation) -> TextTable:
    """Each model on test."""
    models, best = list(result.models.values()), result.best
    rows: list[Row] = [["Threshold", *map(_format_model_threshold, models)]] * (
        not result.is_cross_validated
    )
    rows += list_limits([model.limits for model in models])
    rows += [
        [_get_label(best, name), *(format_count(getattr(m.test, name)) for m in models)]
        for name in COUNT_NAMES
    ]
    for name in get_record(best).settings.metrics:
        label = _get_label(best, name) + " (objective)" * (name == result.settings.objective)
        rows.append([label, *(_format_metric(model, model, name) for model in models)])
    notes = ["Counts are sums of weights."] * result.is_weighted
    if best.limits:
        notes.append(
            "A limit is met if its whole interval satisfies it, and violated if none does."
        )
    if best.flag_everyone_cost is not None and best.flag_nobody_cost is not None:
        positive, negative = map(format_amount, (best.flag_everyone_cost, best.flag_nobody_cost))
        notes.append(f"Predicting all positive costs {positive}, and all negative {negative}.")
    title = (
        "Cross-validated performance of the selection procedure"
        if result.is_cross_validated
        else "Performance on the test data"
    )
    rows = [row for row in rows if any(row[1:])]
    return TextTable(
        title, ["", *make_unique_names(result.models)], rows, " ".join(notes), has_metric_rows=True
    )


def list_limits(limits_by_model: list[list[LimitCheck]]) -> list[Row]:
    """The status of each limit of the rule."""
    rows: list[Row] = []
    for checks in zip(*limits_by_model, strict=True):
        metric, operator, target = checks[0].metric, checks[0].operator, checks[0].target
        formatted = (
            format_count(target)
            if metric == "alarms"
            else format_exact_percent(float(f"{target:.6g}"))
        )
        label = f"Limit: {get_metric_label(metric, None)} {operator} {formatted}"
        rows.append([label, *(check.status for check in checks)])
    return rows


def tabulate_validation(result: DiagnosedEvaluation) -> TextTable | None:
    if result.policy is None or result.is_cross_validated:
        return None
    names = ("sensitivity", "specificity", "prevalence")
    rows: list[Row] = [
        [name, *(make_proportion_cell(model.validation, rate) for rate in names)]
        for name, model in _iter_named(result.models)
        if model.validation is not None
    ]
    header = ["Model", *(_get_label(result.best, name) for name in names)]
    return TextTable("On the validation data", header, rows)


def tabulate_folds(result: DiagnosedEvaluation) -> TextTable | None:
    """The threshold at which each fold was judged."""
    thresholds_by_model = {
        n: m.fold_thresholds for n, m in _iter_named(result.models) if not m.is_decision
    }
    columns = [list(entry.values()) for entry in thresholds_by_model.values() if entry]
    if not columns:
        return None
    names = make_unique_names(result.best.fold_thresholds or ())
    rows: list[Row] = [
        [name, *(format_threshold(entry[index]) for entry in columns)]
        for index, name in enumerate(names)
    ]
    spans = [" to ".join(format_threshold(end(entry)) for end in (min, max)) for entry in columns]
    rows.append(["Range", *spans])
    return TextTable(
        "Each fold's threshold, chosen on the other folds", ["Fold", *thresholds_by_model], rows
    )


def tabulate_case_flow(result: DiagnosedEvaluation) -> TextTable:
    """The cases that were given, excluded and analysed."""
    tables = {"All folds" if result.is_cross_validated else "Test": result.cases}
    if result.policy is not None and not result.is_cross_validated:
        tables = {"Validation": result.policy.cases, **tables}
    cases_by_table, outcome = list(tables.values()), result.settings.outcome
    lines = [("Rows given", [c.given for c in cases_by_table])]
    lines.append(("Excluded for a missing label or score", [c.excluded for c in cases_by_table]))
    for phrase, parts in (
        ("missing in", [c.excluded_by_column for c in cases_by_table]),
        ("at the site", [c.excluded_by_site for c in cases_by_table]),
    ):
        named = [dict(zip(make_unique_names(part), part.values(), strict=True)) for part in parts]
        for name in dict.fromkeys(name for part in named for name in part):
            label = "with no site" if name == MISSING_GROUP else f"{phrase} {name}"
            lines.append((f"of which {label}", [part.get(name, 0) for part in named]))
    if any(c.weightless for c in cases_by_table):
        lines.append(("Left out for a weight of 0", [c.weightless for c in cases_by_table]))
    lines.append(("Cases analysed", [c.analysed for c in cases_by_table]))
    kinds = (f"with {outcome}", f"without {outcome}") if outcome else ("positive", "negative")
    lines.append((f"of which {kinds[0]}", [c.positives for c in cases_by_table]))
    lines.append((f"of which {kinds[1]}", [c.negatives for c in cases_by_table]))
    rows: list[Row] = [[label, *map(format_count, values)] for label, values in lines]
    if any(c.patients for c in cases_by_table):
        rows.append(
            [
                f"Clusters by {result.settings.class_names.cluster or 'patient'}",
                *(format_count(c.patients) if c.patients else "" for c in cases_by_table),
            ]
        )
    return TextTable("Flow of cases", ["", *tables], rows)


def tabulate_prevalences(kind: str, figures: Mapping[Any, Figures]) -> TextTable | None:
    """What to expect of each model, or of each group, at the stated prevalences."""
    rows: list[Row] = [
        [
            name,
            format_exact_percent(prevalence),
            make_estimate_cell(expected.ppv, format_percent),
            make_estimate_cell(expected.npv, format_percent),
            *(
                format_per_1000(n)
                for n in (
                    expected.found_per_1000,
                    expected.missed_per_1000,
                    expected.false_alarms_per_1000,
                )
            ),
        ]
        for name, group in zip(make_unique_names(figures), figures.values(), strict=True)
        for prevalence, expected in group.at_prevalence.items()
    ]
    header = (
        kind,
        "Prevalence",
        "PPV",
        "NPV",
        *(get_metric_label(name, None) for name in COUNT_NAMES[:3]),
    )
    title = "At other prevalences, per 1,000 cases"
    return TextTable(title, header, rows, context="{} at other prevalences") if rows else None


def tabulate_calibration(result: DiagnosedEvaluation, figures: Sequence[str]) -> TextTable | None:
    """Some of the figures that `Calibration.interval` takes."""
    rows: list[Row] = [
        [name, *(make_estimate_cell(fit.interval(figure), format_decimal) for figure in figures)]
        for name, model in _iter_named(result.models)
        if (fit := model.calibration)
    ]
    certain = [
        f"{name} has {format_count(fit.certain)}"
        for name, model in _iter_named(result.models)
        if (fit := model.calibration) and fit.certain
    ]
    note = "The intercept and slope leave out scores of exactly 0 or 1: {}."
    header = ("Model", *(get_metric_label(figure, None) for figure in figures))
    title = "Calibration (ideal: intercept 0, slope 1, observed / expected 1)"
    return (
        TextTable(title, header, rows, note.format(join_with_and(certain)) if certain else "")
        if rows
        else None
    )


def tabulate_site_checks(result: DiagnosedEvaluation) -> TextTable | None:
    rows: list[Row] = [
        [
            name,
            format_number(check.pooled_auc, format_decimal),
            format_number(check.within_site_auc, format_decimal),
            format_number(check.p_value, format_p_value),
            ""
            if math.isnan(check.site_auc.value)
            else make_estimate_cell(check.site_auc, format_decimal),
        ]
        for name, model in _iter_named(result.models)
        if (check := model.site_check)
    ]
    header = ("Model", "Pooled AUC", "Within sites", "p of the difference", "Site alone")
    table = TextTable("AUC pooled and within sites", header, rows)
    return table.drop_blank_columns() if rows else None


def tabulate_across_sites(result: DiagnosedEvaluation) -> TextTable | None:
    """The intervals that are clustered by site."""
    if result.best.across_sites is None:
        return None
    names = list(result.best.across_sites)
    rows = [
        [
            label,
            *(
                ""
                if model.is_decision and name == "auc"
                else make_estimate_cell(value, format_decimal if name == "auc" else format_percent)
                for name, value in (model.across_sites or {}).items()
            ),
        ]
        for label, model in _iter_named(result.models)
    ]
    header = ["Model", *(_get_label(result.best, name) for name in names)]
    note = "These intervals are for a population of sites like these."

    return TextTable(
        f"Clustered by {result.settings.site}", header, rows, note, context="{} across sites"
    ).drop_blank_columns()


def tabulate_groups(model: ModelResult, column: Hashable) -> TextTable:
    """The main estimates of each group."""
    names = ("sensitivity", "specificity", "auc")
    rows = [
        [
            label,
            make_proportion_cell(figures.test, "prevalence"),
            *(_format_metric(model, figures, name) for name in names),
        ]
        for label, figures in _iter_named(model.groups[column])
    ]
    header = (str(column), "Prevalence", *(_get_label(model, name) for name in names))
    return TextTable(f"{model.name} by {column}", header, rows).drop_blank_columns()


def tabulate_group_differences(model: ModelResult, column: Hashable) -> TextTable | None:
    differences = model.group_differences[column]
    names = dict(zip(model.groups[column], make_unique_names(model.groups[column]), strict=True))
    rows = [
        [
            f"{names[name]} minus {names[entry.reference]}",
            make_estimate_cell(entry.sensitivity, format_points),
            make_estimate_cell(entry.specificity, format_points),
            "" if model.is_decision else make_estimate_cell(entry.auc, format_decimal),
        ]
        for name, entry in differences.items()
    ]
    header = (str(column), "Sensitivity, in points", "Specificity, in points", "AUC")
    table = TextTable(f"{model.name}: differences from the largest group", header, rows)
    return table.drop_blank_columns() if rows else None


def tabulate_group_details(model: ModelResult, column: Hashable) -> TextTable:
    """The estimates of each group that `tabulate_groups` leaves out."""
    names = [
        name
        for name in get_record(model).settings.metrics
        if name not in ("sensitivity", "specificity", "auc")
    ]
    rows = [
        [label, *(_format_metric(model, figures, name) for name in names)]
        for label, figures in _iter_named(model.groups[column])
    ]
    header = [str(column), *(_get_label(model, name) for name in names)]
    return TextTable(f"{model.name} by {column}, continued", header, rows).drop_blank_columns()


def _iter_named[F: Figures](items: dict[Any, F]) -> Iterable[tuple[str, F]]:
    return zip(make_unique_names(items), items.values(), strict=True)


def _format_model_threshold(model: ModelResult) -> str:
    return format_threshold(model.threshold, is_decision=model.is_decision)


def _get_label(model: ModelResult, name: str) -> str:
    return get_metric_label(name, get_record(model).settings.rule)


def _format_metric(model: ModelResult, figures: Figures, name: str) -> Cell | str:
    """A decision is one point, whose areas would look poor beside those of any curve."""
    if model.is_decision and name in ("auc", "average_precision"):
        return ""
    if name in PROPORTIONS:
        return make_proportion_cell(figures.test, name, getattr(figures, name))
    return make_estimate_cell(
        getattr(figures, name),
        format_amount if name.startswith(("cost", "lr_")) else format_decimal,
    )
