"""The check for miscalibration."""

import numpy as np

from seuil._diagnostics.check import Check, CheckResult
from seuil._diagnostics.evidence import (
    CLASS_RATES,
    EffectiveProportion,
    estimate_proportion,
    get_class_size,
)
from seuil._evaluation.model_result import ModelResult
from seuil._stats.calibration import Calibration
from seuil._utils.formatting import format_count, format_decimal, format_percent
from seuil._utils.records import get_record

# The significance level of this check, over all models.
_SIGNIFICANCE_LEVEL = 0.016

_REMEDY = "Recalibrate the scores before reading them as risks; their order is unaffected."


def _detect_miscalibration(model: ModelResult) -> CheckResult:
    """Scores of exactly 0 or 1 are wrong, or the intercept, the slope or one bin is far off."""
    fit = model.calibration
    if fit is None or not (model.test.positives and model.test.negatives):
        return None
    # The intercept gets half of the significance level, the slope a quarter, and the bins the rest.
    significance_level = _SIGNIFICANCE_LEVEL / (4 * get_record(model).settings.model_count)
    problem = _describe_false_certainty(model, significance_level) or _describe_line_error(
        model, fit, significance_level
    )
    problem = problem or _describe_bin_error(model, fit, significance_level)
    remedy = "Do not read these scores as risks." if fit.slope <= 0 else _REMEDY
    return [f"{model.name} {problem}. {remedy}"] if problem else []


def _describe_false_certainty(model: ModelResult, significance_level: float) -> str | None:
    curve = model.test_curve
    at_one, inside = (
        curve.at(1.0),
        curve.at(float(np.finfo(get_record(curve).dtype).smallest_subnormal)),
    )
    for score, wrong, correct in ((1, at_one.fp, at_one.tp), (0, inside.fn, inside.tn)):
        if not wrong:
            continue
        error_rate = EffectiveProportion(
            wrong / (wrong + correct), (wrong + correct) * _compute_effective_fraction(model)
        )
        # Scores that were rounded to one decimal are certain at a risk of up to 5%.
        allowed = 0.05 if len(curve) <= 12 else 0.005
        if (
            error_rate.value >= max(2 * allowed, 0.02)
            and error_rate.test_against(allowed) < significance_level / 10
        ):
            return (
                f"scores {format_count(wrong + correct)} cases exactly {score}, and "
                f"{format_percent(error_rate.value)} of those are wrong"
            )
    return None


def _describe_line_error(
    model: ModelResult, fit: Calibration, significance_level: float
) -> str | None:
    if abs(fit.intercept) >= 0.25 and (
        problem := _describe_intercept_error(model, fit, 2 * significance_level)
    ):
        return problem
    is_large_deviation = fit.slope <= 0.8 or fit.slope >= 1.25
    if (
        is_large_deviation
        and get_record(fit).make_statistic("slope").compute_p_value(1.0, 1 - significance_level)
        < significance_level
    ):
        description = (
            "too cautious" if fit.slope > 1 else "too extreme" if fit.slope > 0 else "backwards"
        )
        return (
            f"gives risks that are {description}: its calibration slope is "
            f"{format_decimal(fit.slope)}, not 1"
        )
    return None


def _describe_intercept_error(
    model: ModelResult, fit: Calibration, significance_level: float
) -> str | None:
    """Like the intercept, this leaves out scores of exactly 0 or 1."""
    rows = get_record(model).samples
    is_inside = (rows.scores > 0) & (rows.scores < 1)
    scores = rows.scores[is_inside].astype(np.float64)
    weights = None if rows.weights is None else rows.weights[is_inside]
    predicted = float(np.average(scores, weights=weights))
    observed = float(np.average(rows.positive[is_inside], weights=weights))
    if get_record(model).statistics.sizes.is_iid:
        # True risks state their own variance, which makes a sharper test than an estimated one.
        size = len(scores) * predicted * (1 - predicted) / float(np.mean(scores * (1 - scores)))
        p_value = EffectiveProportion(observed, size).test_against(predicted)
    else:
        p_value = (
            get_record(fit).make_statistic("intercept").compute_p_value(0.0, 1 - significance_level)
        )
    if not p_value < significance_level:
        return None
    subject, determiner = ("scores other than 0 and 1", "those ") if fit.certain else ("scores", "")
    return (
        f"{'understates' if fit.intercept > 0 else 'overstates'} the risk: its {subject} average "
        f"{format_percent(predicted)}, and {format_percent(observed)} of {determiner}cases "
        f"{get_record(model).settings.class_names.are_positive} (calibration intercept "
        f"{format_decimal(fit.intercept)})"
    )


def _describe_bin_error(
    model: ModelResult, fit: Calibration, significance_level: float
) -> str | None:
    bins = zip(fit.predicted.tolist(), fit.observed.tolist(), fit.counts.tolist(), strict=True)
    effective_fraction = _compute_effective_fraction(model)
    for predicted, observed, rows in sorted(bins, key=lambda row: -abs(row[0] - row[1])):
        p_value = EffectiveProportion(observed, rows * effective_fraction).test_against(
            min(max(predicted, 0.005), 0.995)
        )
        if abs(observed - predicted) >= 0.1 and p_value < significance_level / len(fit.counts):
            return (
                f"misstates some risks: where its scores average {format_percent(predicted)}, "
                f"{format_percent(observed)} of cases "
                f"{get_record(model).settings.class_names.are_positive}"
            )
    return None


def _compute_effective_fraction(model: ModelResult) -> float:
    """Returns the effective sample size per row, or per unit of weight."""
    total: float = model.test.positives + model.test.negatives
    # A few heavy rows of one class hardly move the prevalence, but each of them fills a bin.
    sizes = [get_class_size(model, rate) for rate in CLASS_RATES]
    kish = 1 / sum((size.weight / total) ** 2 / size.effective for size in sizes)
    return min(estimate_proportion(model, "prevalence").size, kish) / total


MISCALIBRATED = Check("miscalibrated", "Miscalibrated", "miscalibration", _detect_miscalibration)
