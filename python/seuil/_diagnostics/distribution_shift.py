"""Checks that the rates and the prevalence on validation carry over to test."""

from seuil._diagnostics.check import Check, CheckResult
from seuil._diagnostics.evidence import (
    CLASS_RATES,
    EffectiveProportion,
    estimate_on_validation,
    estimate_proportion,
    get_class_size,
    get_held_out_policy,
    is_large_difference,
    use_default_intervals,
)
from seuil._diagnostics.rank_shift import (
    BORDERLINE_P_VALUE,
    MannWhitneyStatistic,
    compute_rank_shift,
)
from seuil._evaluation.limit_checks import check_limit
from seuil._evaluation.model_metrics import Figures
from seuil._evaluation.model_result import ModelResult
from seuil._evaluation.terminology import RATE_LABELS
from seuil._sweep.rule_queries import get_limits, is_guarantee
from seuil._sweep.rules import Limit
from seuil._utils.formatting import format_estimate, format_exact_percent, format_percent
from seuil._utils.records import get_record

# The significance level of each test, over all models.
_SHIFT_SIGNIFICANCE = 0.012
_RANK_SIGNIFICANCE = 0.004
_LIMIT_SIGNIFICANCE = 0.02
_PREVALENCE_SIGNIFICANCE = 0.005


def _detect_rate_shift(model: ModelResult) -> CheckResult:
    """Sensitivity or specificity moves by 5 points, or its errors double or halve."""

    changes, is_tested = [], False
    for rate in CLASS_RATES:
        before, after = estimate_on_validation(model, rate), estimate_proportion(model, rate)
        if before is None or not (before.is_known and after.is_known):
            continue
        is_tested = True
        p_value = before.test_difference(after)
        if p_value >= BORDERLINE_P_VALUE or not is_large_difference(
            before.value, after.value, points=0.05, times=2
        ):
            continue
        is_significant = p_value < _SHIFT_SIGNIFICANCE / (
            2 * get_record(model).settings.model_count
        )
        if is_significant or _has_rank_shift(model, rate, after.value - before.value):
            verb = "falls" if after.value < before.value else "rises"
            changes.append(
                f"{rate} {verb} from {format_percent(before.value)} on validation to "
                f"{format_estimate(getattr(model, rate), format_percent)} on test"
            )
    if not changes:
        return [] if is_tested else None
    remedy = "" if model.is_decision else ", and choose the threshold on cases like those to come"
    return [
        f"For {model.name}, {', and '.join(changes)}. Find out how the two tables differ{remedy}."
    ]


def _detect_violated_limits(model: ModelResult) -> CheckResult:
    """A rate on test is beyond chance on the wrong side of one of the rule's limits."""
    operating_points: list[Figures] = [model]
    if get_record(model).settings.upper_rule is not None and model.review_band is not None:
        operating_points.append(model.review_band.upper)
    # A number of alarms belongs to the table that it was set for.
    testable = [
        (figures, limit)
        for figures in operating_points
        for limit in get_limits(get_record(figures).settings.rule)
        if limit.metric in RATE_LABELS and estimate_proportion(figures, limit.metric).is_known
    ]
    if not testable:
        return None
    significance_level = (
        2 * _LIMIT_SIGNIFICANCE / (get_record(model).settings.model_count * len(testable))
    )
    remedy = "Do not rely on that target" + ("" if model.is_decision else " at this threshold")
    return [
        f"The {RATE_LABELS[limit.metric]} of {model.name}"
        f"{' at the upper threshold' * (figures is not model)} on test is "
        f"{format_estimate(getattr(figures, limit.metric), format_percent)}, "
        f"{'below the floor' if limit.is_lower_bound else 'above the limit'} of "
        f"{format_exact_percent(limit.target)}. {remedy}."
        for figures, limit in testable
        if _is_violated(model, figures, limit, significance_level)
    ]


def _is_violated(
    model: ModelResult, figures: Figures, limit: Limit, significance_level: float
) -> bool:
    """`figures` are the model's own, or those at its upper threshold."""
    observed, target = estimate_proportion(figures, limit.metric), float(limit.target)
    shortfall = target - observed.value if limit.is_lower_bound else observed.value - target
    p_value = observed.test_against(target)
    is_violated = check_limit(use_default_intervals(figures), limit, None).status == "violated"
    if shortfall <= 0 or (
        p_value >= max(significance_level, BORDERLINE_P_VALUE) and not is_violated
    ):
        return False
    has_rank_shift = _has_rank_shift(model, limit.metric, -shortfall)
    # A cut that just meets its floor on validation misses it a little half of the time. That is
    # worth saying when the miss is large, or more than the size of validation explains.
    before = (
        None
        if has_rank_shift or is_guarantee(limit)
        else estimate_on_validation(
            model, limit.metric, None if figures is model else figures.test.alarm_rate
        )
    )
    is_explained = (
        before is not None
        and EffectiveProportion(target, before.size).test_difference(observed) >= significance_level
    )
    if is_violated and not is_explained:
        return True
    if p_value >= significance_level and not has_rank_shift:
        return False
    points, times = (0.07, 2.5) if is_explained else (0.02, 1.5)
    errors = 1 - target if limit.is_lower_bound else target
    return shortfall >= points or errors + shortfall > times * errors


def _has_rank_shift(model: ModelResult, rate: str, change: float) -> bool:
    """Whether the scores of the rate's class have moved so as to change it this way."""
    policy, curve = get_held_out_policy(model), model.validation_curve
    if policy is None or curve is None or rate not in CLASS_RATES:
        return False
    before = estimate_on_validation(model, rate)
    assert before is not None
    # A rate's effective size can exceed the number of patients, but that of the ranks need not.
    cases = policy.cases
    patient_count = cases.positive_patients if rate == "sensitivity" else cases.negative_patients
    sizes = min(before.size, patient_count), get_class_size(model, rate).effective
    rank_statistic = MannWhitneyStatistic.from_sizes(
        compute_rank_shift(curve, model.test_curve, rate), *sizes
    )
    return (
        rank_statistic.explains_rate_change(rate, change)
        and rank_statistic.p_value < _RANK_SIGNIFICANCE / get_record(model).settings.model_count
    )


def _detect_prevalence_shift(model: ModelResult) -> CheckResult:
    """The odds of being positive differ twofold between the tables, under a cost."""
    rule, policy = get_record(model).settings.costs, get_held_out_policy(model)
    if rule is None or policy is None or rule.prevalence is not None:
        return None
    before = EffectiveProportion(
        policy.validation[model.name].prevalence, get_record(policy).effective_cases
    )
    after = estimate_proportion(model, "prevalence")
    if not (before.is_known and after.is_known):
        return None
    a, b = before.value * (1 - after.value), after.value * (1 - before.value)
    if max(a, b) < 2 * min(a, b) or before.test_difference(after) >= _PREVALENCE_SIGNIFICANCE:
        return []
    return [
        f"The least cost was sought at a prevalence of {format_percent(before.value)}, but on test "
        f"the prevalence is {format_percent(after.value)}, and the best threshold moves with it. "
        "Choose again with the prevalence that you expect in use, as in Cost(..., "
        "prevalence=0.01)."
    ]


SHIFT = Check(
    "shift",
    "Shift from validation",
    "a change in sensitivity or specificity since validation",
    _detect_rate_shift,
)
# Each limit has its own row with its status, so the summary does not list this check.
FLOOR_MISSED = Check("floor_missed", "Limit violated", "", _detect_violated_limits)
PREVALENCE = Check(
    "prevalence", "Different prevalence", "a change in prevalence", _detect_prevalence_shift
)
