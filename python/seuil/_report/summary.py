"""The tables that a terminal or a notebook prints for an evaluation or a policy."""

from collections.abc import Hashable
from dataclasses import replace

from seuil._diagnostics.registry import DiagnosedEvaluation
from seuil._evaluation.policy_record import ThresholdSelection
from seuil._evaluation.predictions import get_objective_metric
from seuil._evaluation.terminology import (
    ClassNames,
    describe_decision,
    describe_exclusions,
    format_threshold,
    get_metric_label,
)
from seuil._intervals.confusion_intervals import COUNT_NAMES, PROPORTIONS
from seuil._report.band_tables import tabulate_review_bands
from seuil._report.cells import make_proportion_cell
from seuil._report.comparison_tables import tabulate_differences
from seuil._report.methods_section import list_methods
from seuil._report.narrative import (
    describe_checks,
    describe_intervals,
    describe_measurement,
    describe_origin,
    describe_overlap_check,
    describe_selection,
    explain_no_calibration,
    format_decision,
    format_leakage_warning,
)
from seuil._report.tables import (
    tabulate_across_sites,
    tabulate_calibration,
    tabulate_folds,
    tabulate_groups,
    tabulate_performance,
    tabulate_prevalences,
    tabulate_site_checks,
    tabulate_validation,
)
from seuil._sweep.policy_rules import get_objective_rule
from seuil._sweep.rule_queries import get_limits
from seuil._sweep.rules import Cost, FBeta, Youden
from seuil._sweep.selection import meets_limits
from seuil._utils.formatting import format_amount, format_count, format_decimal
from seuil._utils.text_table import TextTable, abridge_rows


def tabulate_evaluation(result: DiagnosedEvaluation) -> list[TextTable]:
    opening = [format_leakage_warning(result)]
    opening += [
        f"Finding ({finding.kind}): {finding.statement}" for finding in result.diagnostics.findings
    ]
    opening.append(describe_checks(result))
    opening.append(
        " ".join(
            describe(result)
            for describe in (format_decision, describe_origin, describe_measurement)
        )
    )
    main_tables = [
        tabulate_performance(result),
        tabulate_differences(result),
        *tabulate_review_bands(result),
        tabulate_validation(result),
        tabulate_folds(result),
        tabulate_prevalences("Model", result.models),
        tabulate_calibration(result, ("intercept", "slope", "observed_expected", "brier")),
        tabulate_site_checks(result),
        tabulate_across_sites(result),
    ]
    groups = [tabulate_groups(result.best, column) for column in result.best.groups]
    closing = [
        explain_no_calibration(result),
        f"{describe_intervals(result)} {list_methods([*main_tables, *groups])}",
        describe_overlap_check(result),
    ]
    return [
        *map(TextTable, filter(None, opening)),
        *filter(None, main_tables),
        *(replace(t, rows=abridge_rows(len(t.rows), t.rows.__getitem__)) for t in groups),
        *map(TextTable, filter(None, closing)),
    ]


def tabulate_policy(policy: ThresholdSelection) -> list[TextTable]:
    best, cases = policy.best_model, policy.cases
    opening = [
        describe_decision(
            best,
            policy.thresholds[best],
            (policy.upper_thresholds or {}).get(best),
            is_decision=best in policy.decisions,
        ),
        *describe_selection(
            policy, ClassNames(policy.outcome, policy.columns.patient), "validation data"
        ),
    ]
    columns = {name: _summarize_validation(policy, name) for name in policy.validation}
    rows = [[label, *(column[label] for column in columns.values())] for label in columns[best]]
    title = "On the validation data, which is optimistic: measure the policy on new cases"
    excluded = f"{cases.excluded:,} of {cases.given:,} rows ({describe_exclusions(cases)})"
    return [
        *[TextTable(f"Excluded for a missing value: {excluded}.")] * bool(cases.excluded),
        TextTable(" ".join(opening)),
        TextTable(title, ["", *map(str, columns)], rows),
    ]


def _summarize_validation(policy: ThresholdSelection, model: Hashable) -> dict[str, str]:
    counts, rule, limits = (
        policy.validation[model],
        get_objective_rule(policy.rule),
        get_limits(policy.rule),
    )
    cells = {name: format_count(getattr(counts, name)) for name in COUNT_NAMES}
    rates = ("sensitivity", "specificity", *(limit.metric for limit in limits), "alarm_rate")
    cells |= {
        name: str(make_proportion_cell(counts, name)) for name in rates if name in PROPORTIONS
    }
    if isinstance(rule, Cost):
        cells["cost"] = format_amount(counts.cost())
    elif isinstance(rule, FBeta | Youden):
        value = counts.f_beta(rule.beta) if isinstance(rule, FBeta) else counts.youden
        cells[str(get_objective_metric(rule))] = format_decimal(value)
    upper = policy.upper_thresholds
    return {
        "Threshold": format_threshold(
            policy.thresholds[model], is_decision=model in policy.decisions
        ),
        **({"Upper threshold": format_threshold(upper[model])} if upper else {}),
        **{get_metric_label(name, rule): text for name, text in cells.items()},
        **{repr(limit): "met" if meets_limits(counts, limit) else "violated" for limit in limits},
    }
