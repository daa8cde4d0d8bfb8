"""Checks of a model's discrimination and usefulness on the test table."""

import math

from seuil._diagnostics.check import Check, CheckResult
from seuil._diagnostics.evidence import EffectiveProportion, use_default_intervals
from seuil._evaluation.model_result import ModelResult
from seuil._evaluation.terminology import format_threshold
from seuil._sweep.policy_rules import has_row_costs
from seuil._sweep.rules import Cost, FBeta, Within, Youden
from seuil._sweep.selection import meets_limits
from seuil._utils.formatting import (
    format_amount,
    format_decimal,
    format_estimate,
    format_exact_percent,
    format_percent,
)
from seuil._utils.records import get_record


def _detect_reversed_scores(model: ModelResult) -> CheckResult:
    """The AUC is at most 0.45, and its whole interval is below a half."""
    auc, class_names = use_default_intervals(model).auc, get_record(model).settings.class_names
    if auc.value <= 0.45 and auc.high < 0.5:
        evidence = f"its AUC is {format_estimate(model.auc, format_decimal)}"
    elif _is_reversed_on_validation(model):
        assert model.validation_curve is not None
        evidence = f"its AUC is {format_decimal(model.validation_curve.roc_auc())} on validation"
    else:
        return None if math.isnan(auc.high) else []
    return [
        f"{model.name} scores {class_names.negatives} higher than {class_names.positives}: "
        f"{evidence}. Check pos_label, and which class the score is for."
    ]


def _is_reversed_on_validation(model: ModelResult) -> bool:
    """An AUC varies no more than a proportion of the minority class does."""
    if (policy := get_record(model).policy) is None or model.validation_curve is None:
        return False
    summary = get_record(policy).summaries[model.name]
    size = min(summary.effective_positives, summary.effective_negatives)
    auc = EffectiveProportion(model.validation_curve.roc_auc(), size)
    return auc.value <= 0.45 and auc.test_against(0.5) < 0.05


def _detect_better_baseline(model: ModelResult) -> CheckResult:
    """Flagging every row or none does at least a tenth better by the rule's own measure."""
    rule, test = get_record(model).settings.rule, model.test
    if get_record(model).policy is not None and math.isinf(model.threshold):
        return [
            f"The rule found no threshold of {model.name} that does better than predicting "
            f"{format_threshold(model.threshold)}, so its scores play no part. Use "
            "a better model, or check that the rule is what you mean."
        ]
    if not (test.positives and test.negatives):
        return None
    figures = use_default_intervals(model)
    if (costs := get_record(model).settings.costs) is not None:
        return _detect_cheaper_baseline(model, costs)
    if isinstance(rule, Within):
        return None
    if isinstance(rule, FBeta):
        model_score, other = (counts.f_beta(rule.beta) for counts in (test, model.flag_everyone))
        is_significant = 1 - figures.npv.high > model_score / (1 + float(rule.beta) ** 2)
        if is_significant and other >= 1.1 * model_score:
            scores = f"{format_decimal(other)} against {format_decimal(model_score)} on test"
            return [
                _describe_baseline(
                    model, "positive", f"has a higher F-score than {model.name}: {scores}"
                )
            ]
        return []
    if isinstance(rule, Youden):
        if figures.lr_positive.high < 1 and test.youden <= -0.1:
            total = (
                f"sensitivity and specificity add up to only {format_percent(1 + test.youden)} on "
                "test"
            )
            return [
                _describe_baseline(
                    model, "negative", f"does better than {model.name}, whose {total}"
                )
            ]
        return []
    return None


def _detect_cheaper_baseline(model: ModelResult, rule: Cost) -> list[str]:
    """Predicting positive costs less when a case's probability is above the break-even one."""
    prevalence = None if rule.prevalence is None else float(rule.prevalence)
    condition = (
        "on test"
        if prevalence is None
        else f"per 1,000 cases at a prevalence of {format_exact_percent(prevalence)}"
    )
    if has_row_costs(rule):
        operating_point, break_even, prevalence = (
            get_record(use_default_intervals(model)).cost_point,
            0.5,
            None,
        )
    else:
        operating_point, break_even = (
            get_record(use_default_intervals(model)).operating_point,
            float(rule.fp) / (float(rule.fp) + float(rule.fn)),
        )
    ppv, npv = (operating_point.interval(name, prevalence=prevalence) for name in ("ppv", "npv"))
    for prediction, counts, cost, is_significant in (
        ("negative", model.flag_nobody, model.flag_nobody_cost, ppv.high < break_even),
        ("positive", model.flag_everyone, model.flag_everyone_cost, 1 - npv.high > break_even),
    ):
        if cost is None or model.cost is None:
            continue
        is_large = model.cost.value >= 1.1 * cost
        if is_significant and is_large and meets_limits(counts, get_record(model).settings.rule):
            costs = f"{format_amount(cost)} against {format_amount(model.cost.value)} {condition}"
            return [_describe_baseline(model, prediction, f"costs less than {model.name}: {costs}")]
    return []


def _describe_baseline(model: ModelResult, prediction: str, description: str) -> str:
    remedy = "it" if model.is_decision else "this threshold"
    return f"Predicting all {prediction} {description}. Do not use {remedy} on cases like these."


def _detect_site_shortcut(model: ModelResult) -> CheckResult:
    check = model.site_check
    if check is None or (math.isnan(check.p_value) and not check.shortcut):
        return None
    statement = f"For {model.name}, {check.statement[0].lower()}{check.statement[1:]}"
    return [statement] if check.shortcut else []


REVERSED = Check("reversed", "Reversed scores", "reversed scores", _detect_reversed_scores)
BASELINE = Check(
    "baseline",
    "Worse than no model",
    "doing worse than predicting all positive or all negative",
    _detect_better_baseline,
)
SHORTCUT = Check("shortcut", "Site shortcut or case mix", "a site shortcut", _detect_site_shortcut)
