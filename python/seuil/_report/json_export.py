"""An evaluation as JSON."""

from typing import Any

from seuil import _core
from seuil._diagnostics.registry import DiagnosedEvaluation
from seuil._evaluation.model_metrics import Figures
from seuil._evaluation.model_result import ModelResult
from seuil._evaluation.policy_json import encode_rule
from seuil._evaluation.review_band import ReviewBandResult
from seuil._intervals.confusion_intervals import PROPORTIONS, count_proportion
from seuil._report.methods_section import describe_methods
from seuil._report.narrative import format_leakage_warning
from seuil._stats.calibration import CALIBRATION_METRICS, Calibration
from seuil._sweep.confusion import Confusion
from seuil._utils.records import get_record
from seuil._utils.versioned_json import encode_threshold, to_json_value


def encode_evaluation(result: DiagnosedEvaluation, max_errors: int | None) -> dict[str, Any]:
    policy, candidates = result.policy, result.candidates
    paragraph, references = describe_methods(result)
    fields = {
        "findings": result.diagnostics.findings,
        "doubt": format_leakage_warning(result) or None,
        "checked": result.diagnostics.checked,
        "version": _core.VERSION,
        "rule": None if result.rule is None else encode_rule(result.rule),
        "objective": result.settings.objective,
        "outcome": result.settings.outcome,
        "best_model": result.best_model,
        "models": {name: _encode_model(model, max_errors) for name, model in result.models.items()},
        "comparisons": result.comparisons,
        "cases": result.cases,
        "validation_cases": None if policy is None else policy.cases,
        "confidence_level": result.settings.confidence_level,
        "patients": result.patients,
        "shared_patients": result.settings.shared_patients,
        "patients_checked": result.are_patients_checked,
        "site": result.settings.site,
        "candidates": None if candidates is None else [*map(encode_threshold, candidates)],
        "methods": paragraph,
        "references": references,
    }
    return dict(to_json_value(fields))


def _encode_model(model: ModelResult, max_errors: int | None) -> dict[str, Any]:
    folds, choice = model.fold_thresholds, model.validation
    validation = None if choice is None else choice.to_dict()
    if (
        choice is not None
        and validation is not None
        and get_record(model).settings.costs is not None
    ):
        validation["cost"] = choice.cost()
    return {
        "name": model.name,
        "threshold": encode_threshold(model.threshold),
        "is_decision": model.is_decision,
        "fold_thresholds": folds and {fold: encode_threshold(t) for fold, t in folds.items()},
        **_encode_figures(model),
        "limits": model.limits,
        "review_band": model.review_band and _encode_band(model.review_band),
        "across_sites": model.across_sites,
        "validation": validation,
        "ties": None if choice is None else choice.ties,
        "flag_everyone": _encode_baseline(model.flag_everyone, model.flag_everyone_cost),
        "flag_nobody": _encode_baseline(model.flag_nobody, model.flag_nobody_cost),
        **{
            name: {"count": len(rows), "row": worst.rows, "id": worst.ids, "score": worst.scores}
            for name, rows in (("missed", model.missed), ("false_alarms", model.false_alarms))
            for worst in [rows[:max_errors]]
        },
        "groups": {
            column: {name: _encode_figures(figures) for name, figures in groups.items()}
            for column, groups in model.groups.items()
        },
        "group_differences": model.group_differences,
        "site_check": model.site_check,
        "calibration": model.calibration and _encode_calibration(model.calibration),
        "why_no_calibration": model.why_no_calibration,
        "net_benefit": model.net_benefit,
    }


def _encode_band(band: ReviewBandResult) -> dict[str, Any]:
    thresholds = {
        name: encode_threshold(getattr(band, name))
        for name in ("lower_threshold", "upper_threshold")
    }
    return {**vars(band), **thresholds, "upper": _encode_figures(band.upper)}


def _encode_calibration(fit: Calibration) -> dict[str, Any]:
    return {
        **to_json_value(fit),
        "intervals": {name: fit.interval(name) for name in CALIBRATION_METRICS},
    }


def _encode_figures(figures: Figures) -> dict[str, Any]:
    names = ("test", *get_record(figures).settings.metrics, "cost", "at_prevalence")
    record = {name: getattr(figures, name) for name in names}
    for name in record.keys() & PROPORTIONS.keys():
        numerator, denominator = count_proportion(figures.test, PROPORTIONS[name])
        record[name] = to_json_value(record[name]) | {
            "numerator": numerator,
            "denominator": denominator,
        }
    return record


def _encode_baseline(counts: Confusion, cost: float | None) -> dict[str, Any]:
    return counts.to_dict() if cost is None else {**counts.to_dict(), "cost": cost}
