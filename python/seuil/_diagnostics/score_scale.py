"""The check that the test scores are on the scale for which the threshold was chosen."""

import math

import numpy as np

from seuil._diagnostics.check import Check, CheckResult
from seuil._diagnostics.evidence import (
    EffectiveProportion,
    estimate_on_validation,
    estimate_proportion,
    get_held_out_policy,
)
from seuil._diagnostics.rank_shift import compute_survival_functions
from seuil._evaluation.model_result import ModelResult
from seuil._evaluation.policy_record import ThresholdSelection, count_non_probabilities
from seuil._evaluation.predictions import are_decisions
from seuil._evaluation.terminology import format_threshold
from seuil._sweep.sweep import Sweep
from seuil._utils.formatting import format_amount, format_percent
from seuil._utils.records import get_record

_SIGNIFICANCE_LEVEL = 0.001

# A fixed threshold that misclassifies every patient of a class this large is on the wrong scale.
_MIN_MISCLASSIFIED = 10

_REMEDY = "Check that both come from the same output of the same model, in the same units."


def _detect_scale_change(model: ModelResult) -> CheckResult:
    """The two tables' scores do not lie in the same range."""
    policy = get_held_out_policy(model)
    low, high = (
        float(get_record(model).samples.scores.min()),
        float(get_record(model).samples.scores.max()),
    )
    span = f"from {format_amount(low)} to {format_amount(high)}"
    outlying = (
        f"The threshold of {model.name}, {format_threshold(model.threshold)}, lies outside all of "
        f"its test scores, which run {span}, so it predicts all "
        f"{'positive' if get_record(model).predicted[0] else 'negative'}. Check that the threshold "
        "was meant for scores in these units."
    )
    if policy is None:
        # Without a validation table, only a threshold that is clearly out of range can be detected.
        if _is_out_of_range(model, low, high):
            return [outlying]
        return _detect_percentages(model, low, high)
    if model.name in policy.decisions:
        if are_decisions(get_record(model).samples.scores):
            return []
        return [
            f"{model.name} holds only 0 and 1 on validation, so it was taken for a decision, but "
            f"on test it has other values, {span}. {_REMEDY}"
        ]
    if (
        are_decisions(get_record(model).samples.scores)
        # A classifier's policy applies its rule even to validation scores of only 0 and 1.
        and policy.validation[model.name].threshold not in (0, 1, math.inf)
        and len(get_record(model).samples) >= 2 * _MIN_MISCLASSIFIED
    ):
        return [
            f"{model.name} holds only 0 and 1 on test, but other scores on validation, so its "
            f"threshold plays no part. {_REMEDY}"
        ]
    outside = (
        get_record(policy).summaries[model.name].outside_0_to_1,
        count_non_probabilities(get_record(model).samples.scores),
    )
    before, after = (
        EffectiveProportion(count / cases.analysed, cases.patients or cases.analysed)
        for count, cases in zip(
            outside, (policy.cases, get_record(model).dataset.cases), strict=True
        )
    )
    max_fraction = max(before.value, after.value)
    is_significant = (
        before.test_difference(after) < _SIGNIFICANCE_LEVEL / get_record(model).settings.model_count
    )
    if is_significant and min(outside) == 0 and max_fraction >= 0.25:
        inside, other = ("validation", "test") if outside[1] else ("test", "validation")
        return [
            f"The scores of {model.name} all lie from 0 to 1 on {inside}, but "
            f"{format_percent(max_fraction)} of those on {other} do not, so the threshold means "
            f"something else there. {_REMEDY}"
        ]
    if model.validation_curve is not None and _is_displaced(model, model.validation_curve, policy):
        a, b = _find_central_ranges(model.validation_curve, model.test_curve)
        return [
            f"Most scores of {model.name} lie from {format_amount(a[0])} to {format_amount(a[1])} "
            f"on validation, but from {format_amount(b[0])} to {format_amount(b[1])} on test, so "
            f"the threshold means something else there. {_REMEDY}"
        ]
    if not low < model.threshold <= high and _misclassifies_whole_class(model):
        return [outlying]
    return []


def _is_out_of_range(model: ModelResult, low: float, high: float) -> bool:
    """Whether a fixed threshold lies outside the scores, and not just because they are few."""
    if math.isinf(model.threshold) or model.is_decision:
        return False
    if 0 <= low < high <= 1 and not 0 <= model.threshold <= 1:
        return True
    cases, predicted = get_record(model).dataset.cases, get_record(model).predicted
    if predicted.all():
        return cases.negative_patients >= _MIN_MISCLASSIFIED
    return not predicted.any() and cases.positive_patients >= _MIN_MISCLASSIFIED


def _detect_percentages(model: ModelResult, low: float, high: float) -> CheckResult:
    """A threshold for probabilities, on scores that span 0 to 100."""
    if not (0 < model.threshold < 1 and low >= 0 and 50 <= high <= 100):
        return None
    if (
        get_record(model).dataset.cases.negative_patients < _MIN_MISCLASSIFIED
        or model.test.specificity > 0.25
    ):
        return None
    return [
        f"The threshold of {model.name} is {format_threshold(model.threshold)}, but its test "
        f"scores run from {format_amount(low)} to {format_amount(high)}, so it flags "
        f"{format_percent(model.test.alarm_rate)} of cases. If the scores are percentages and the "
        "threshold is not, divide them by 100."
    ]


def _misclassifies_whole_class(model: ModelResult) -> bool:
    """Whether the class that test gets all wrong was mostly right on validation."""
    rate = "sensitivity" if model.test.tp + model.test.fp == 0 else "specificity"
    before, after = estimate_on_validation(model, rate), estimate_proportion(model, rate)
    if before is None or not (before.is_known and after.is_known) or before.value < 0.5:
        return False
    return (
        before.test_difference(after) < _SIGNIFICANCE_LEVEL / get_record(model).settings.model_count
    )


def _find_central_ranges(before: Sweep, after: Sweep) -> list[tuple[float, float]]:
    """For each sweep, from the lower quartile of one class to the upper one of the other, whatever
    their sizes. A class that `before` lacks is left out."""
    quartiles = [
        [
            float(curve.thresholds[counts.searchsorted(quantile * counts[-1])])
            for counts, total in ((curve.tp, before.positives), (curve.fp, before.negatives))
            for quantile in (0.25, 0.75)
            if total
        ]
        for curve in (before, after)
    ]
    return [(min(values), max(values)) for values in quartiles]


def _is_displaced(model: ModelResult, before: Sweep, policy: ThresholdSelection) -> bool:
    """The middle ranges are apart or differ threefold, and Kolmogorov and Smirnov's test agrees."""
    after, cases = model.test_curve, get_record(model).dataset.cases
    if not (after.positives and after.negatives):
        return False
    (a_low, a_high), (b_low, b_high) = _find_central_ranges(before, after)
    narrow, wide = sorted([a_high / 2 - a_low / 2, b_high / 2 - b_low / 2])
    if a_high >= b_low and b_high >= a_low and (wide / 3 < narrow or not narrow):
        return False
    for rate, m, n in (
        ("sensitivity", policy.cases.positive_patients, cases.positive_patients),
        ("specificity", policy.cases.negative_patients, cases.negative_patients),
    ):
        if not m:
            continue
        a, b = compute_survival_functions(before, after, rate)
        distance = np.abs(a - b).max()
        p_value = 2 * math.exp(-2 * distance**2 * m * n / (m + n))
        if p_value < _SIGNIFICANCE_LEVEL / (2 * get_record(model).settings.model_count):
            return True
    return False


SCALE = Check("scale", "Different scales", "a change of scale", _detect_scale_change)
