"""Intervals along a curve: the ROC curve and the decision curve."""

import math
from dataclasses import replace
from functools import partial
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from seuil._core import stats
from seuil._inputs.input_columns import InputColumns
from seuil._inputs.scalars import round_thresholds, validate_proportions
from seuil._intervals import methods
from seuil._intervals.confusion_intervals import (
    compute_multinomial_correlation,
    estimate_net_benefit,
)
from seuil._intervals.estimate import (
    Estimate,
    compute_critical_value,
    get_tail_probability,
    validate_confidence_level,
)
from seuil._intervals.proportion import (
    BinomialProportion,
    compute_effective_size,
    compute_t_factor,
    compute_zero_count_bounds,
    make_effective_proportion,
)
from seuil._intervals.statistic import Statistic
from seuil._stats.cells import scale_jackknife
from seuil._stats.operating_point import compute_capped_correlation
from seuil._stats.sample_statistics import SampleStatistics
from seuil._sweep.count_table import get_scores, get_table
from seuil._sweep.rates import grid
from seuil._typing import Array, FloatArray, IndexArray
from seuil._utils.extras import set_public_module

#: The number of directions in which the joint region of the cut and the sensitivity is searched.
_ANGLE_COUNT = 7


@set_public_module
def sensitivity_at(
    y_true: object,
    y_score: object,
    *,
    specificity: ArrayLike,
    cluster: object = None,
    confidence_level: float = 0.95,
    sample_weight: object = None,
    pos_label: object = None,
    where: object = None,
) -> Estimate:
    """The sensitivity at a given specificity, with an interval that allows for finding the cut.

    The value is read off the ROC curve, which runs straight across tied scores, as in pROC.

    Parameters
    ----------
    y_true, y_score : array-like
        Labels and scores, as for `sweep`.
    specificity : float or array-like
        From 0 to 1. An array gives a pointwise band for the ROC curve.
    cluster : array-like, optional
        Each row's patient, if patients have several rows.
    confidence_level : float, default 0.95
        The nominal coverage of the interval, from 0 to 1.
    sample_weight : array-like, optional
        Sampling weights: the number of population units that each row represents.
    pos_label : optional
        The positive label, unless the labels are 0 and 1 or booleans.
    where : array-like, optional
        A boolean mask of the rows to include. Excluded rows are not validated.

    Returns
    -------
    Estimate
        In the shape of `specificity`; NaN without both classes.

    Examples
    --------
    >>> import seuil
    >>> y, score = [0] * 200 + [1] * 100, [*range(200), *range(150, 250)]
    >>> round(seuil.sensitivity_at(y, score, specificity=0.9).value, 3)
    0.7
    """
    targets = validate_proportions(specificity, "specificity")
    coverage = validate_confidence_level(confidence_level)
    statistics = SampleStatistics(
        InputColumns(
            y_true, y_score, sample_weight, pos_label, clusters=cluster, where=where
        ).validate()
    )
    return estimate_roc_band(statistics, targets, coverage)


@set_public_module
def specificity_at(
    y_true: object,
    y_score: object,
    *,
    sensitivity: ArrayLike,
    cluster: object = None,
    confidence_level: float = 0.95,
    sample_weight: object = None,
    pos_label: object = None,
    where: object = None,
) -> Estimate:
    """The specificity at a given sensitivity, with an interval that allows for finding the cut.

    The value is read off the ROC curve, which runs straight across tied scores, as in pROC.

    Parameters
    ----------
    y_true, y_score : array-like
        Labels and scores, as for `sweep`.
    sensitivity : float or array-like
        From 0 to 1. An array gives a pointwise band for the ROC curve.
    cluster : array-like, optional
        Each row's patient, if patients have several rows.
    confidence_level : float, default 0.95
        The nominal coverage of the interval, from 0 to 1.
    sample_weight : array-like, optional
        Sampling weights: the number of population units that each row represents.
    pos_label : optional
        The positive label, unless the labels are 0 and 1 or booleans.
    where : array-like, optional
        A boolean mask of the rows to include. Excluded rows are not validated.

    Returns
    -------
    Estimate
        In the shape of `sensitivity`; NaN without both classes.

    Examples
    --------
    >>> import seuil
    >>> y, score = [0] * 200 + [1] * 100, [*range(200), *range(150, 250)]
    >>> round(seuil.specificity_at(y, score, sensitivity=0.9).value, 3)
    0.8
    """
    targets = validate_proportions(sensitivity, "sensitivity")
    coverage = validate_confidence_level(confidence_level)
    rows = InputColumns(
        y_true, y_score, sample_weight, pos_label, clusters=cluster, where=where
    ).validate()
    # Exchanging the classes and negating the scores exchanges the two rates.
    mirrored = replace(rows, positive=~rows.positive, scores=-rows.scores)
    return estimate_roc_band(SampleStatistics(mirrored), targets, coverage)


class _Covariance(NamedTuple):
    """Of the fractions of true and of false positives at one cut."""

    positive: float
    negative: float
    correlation: float


def estimate_roc_band(
    statistics: SampleStatistics, specificities: FloatArray, confidence_level: float
) -> Estimate:
    """The sensitivity at each specificity.

    Two errors are combined: that of the sensitivity at the cut, and how far the curve rises or
    falls over the cuts that could be the one with this specificity.
    """
    positive, negative, is_iid = statistics.sizes
    if not (positive.cluster_count and negative.cluster_count):
        return _stack_estimates(
            [Estimate(math.nan, math.nan, math.nan)] * specificities.size, specificities
        )
    curve, tail_probability = statistics.curve, get_tail_probability(confidence_level)
    targets = 1 - specificities.ravel()
    values, rows = _interpolate_roc(statistics, targets)
    covariances = _compute_covariances(statistics, get_scores(curve)[rows], by_class=True)
    rates = [
        _make_proportion(value, covariance.positive, positive.weight, statistics, 0)
        for value, covariance in zip(values.tolist(), covariances, strict=True)
    ]
    effective_sizes = np.full(len(targets), float(negative.cluster_count))
    if not is_iid:
        observed_rates = curve.fp[rows] / negative.weight
        variances = (scale_jackknife(c.negative, negative.effective) for c in covariances)
        sizes = map(
            compute_effective_size,
            observed_rates.tolist(),
            variances,
            repeat(negative.min_effective),
        )
        effective_sizes = np.fromiter(sizes, float) * compute_t_factor(
            tail_probability, max(negative.effective - 1, 1)
        )
    min_rates, max_rates = _bound_false_positive_rate(targets, effective_sizes, tail_probability)
    if not is_iid:
        missing = (
            compute_critical_value(tail_probability) ** 2
            * statistics.missing_weights[1]
            / negative.weight
        )
        min_rates = np.minimum(min_rates, targets - missing * (1 - targets))
        max_rates = np.maximum(max_rates, np.minimum(targets * (1 + missing), 1))
    low, high = np.array([rate.compute_bounds(tail_probability) for rate in rates]).reshape(-1, 2).T

    # The joint region is an ellipse. Excess predictions in both classes cause errors that cancel,
    # so the correlation is negated.
    max_angles = np.arccos([-covariance.correlation for covariance in covariances])
    angles = np.linspace(0, 1, _ANGLE_COUNT)[:, None] * max_angles
    cut_factors, rate_factors = np.cos(angles), np.cos(max_angles - angles)
    lower_rates, upper_rates = (
        targets + cut_factors * (rate - targets) for rate in (min_rates, max_rates)
    )
    lows = _interpolate_roc(statistics, np.clip(lower_rates, 0, 1))[0] + rate_factors * (
        low - values
    )
    highs = _interpolate_roc(statistics, np.clip(upper_rates, 0, 1))[0] + rate_factors * (
        high - values
    )
    # Where the cut may lie above every negative, nothing shows that it flags any positive.
    low = np.where(min_rates < 0, 0.0, np.clip(lows.min(axis=0), 0, low))
    high = np.clip(highs.max(axis=0), high, 1)
    return _stack_estimates(
        [*map(Estimate, values, low, high, strict=True)], specificities, methods.TEST_INVERSION
    )


def estimate_net_benefit_band(
    statistics: SampleStatistics, risks: FloatArray, confidence_level: float
) -> Estimate:
    """The decision curve of probabilities: the net benefit of acting from each risk up."""
    curve, (positive, negative, is_iid) = statistics.curve, statistics.sizes
    total, flat = positive.weight + negative.weight, risks.ravel()
    if not total:
        return _stack_estimates([Estimate(math.nan, math.nan, math.nan)] * risks.size, risks)
    points = curve.at(flat)
    cuts = round_thresholds(flat, statistics.samples.dtype, "risk")
    covariances = _compute_covariances(statistics, cuts, by_class=False)
    result = []
    for risk, tp, fp, covariance in zip(
        flat.tolist(), points.tp.tolist(), points.fp.tolist(), covariances, strict=True
    ):
        true = _make_proportion(tp / total, covariance.positive, total, statistics, 0)
        false = _make_proportion(fp / total, covariance.negative, total, statistics, 1)
        cell_correlation = (
            compute_multinomial_correlation(tp / total, fp / total)
            if is_iid
            else covariance.correlation
        )
        result.append(
            estimate_net_benefit(
                true.estimate(confidence_level),
                false.estimate(confidence_level),
                cell_correlation,
                risk,
            )
        )
    return _stack_estimates(result, risks, methods.MOVER)


def make_default_risks(prevalence: float) -> FloatArray:
    """Returns the threshold probabilities of a decision curve: up to five times `prevalence`."""
    return grid(0.005)[1:] * min(5 * (prevalence or 0.01), 0.99)


def _interpolate_roc(statistics: SampleStatistics, rates: Array) -> tuple[Array, IndexArray]:
    """The top of the ROC curve at each false-positive rate, and the last cut within that rate."""
    curve = statistics.curve
    tp, fp, fp_targets = curve.tp, curve.fp, rates * curve.negatives
    # 1 - 0.9 falls just short of 0.1, but was meant to reach it.
    within = (fp_targets + 1e-13 * curve.negatives).astype(fp.dtype)
    rows = fp.searchsorted(within, "right") - 1
    after = np.minimum(rows + 1, len(fp) - 1)
    fp_step = np.where(after > rows, fp[after] - fp[rows], 1)
    heights = tp[rows] + (tp[after] - tp[rows]) * np.clip((fp_targets - fp[rows]) / fp_step, 0, 1)
    return np.minimum(heights / curve.positives, 1.0), rows


def _bound_false_positive_rate(
    rates: Array, effective_sizes: Array, tail_probability: float
) -> tuple[Array, Array]:
    """The least and the greatest fraction of the negatives likely to be flagged, at a cut that
    flags each rate of them in the population. The least is -1 if that is likely to be none."""
    from scipy import special

    def compute_lower_bound(rate: Array) -> Array:
        # Half a row each way turns the binomial's steps into a line through their middles.
        result = (special.bdtrik(tail_probability, effective_sizes, rate) + 0.5) / effective_sizes
        is_unbounded = (1 - rate) ** effective_sizes > 2 * tail_probability
        return np.asarray(np.where(is_unbounded, -1.0, np.minimum(result, rate)))

    inner = np.clip(rates, 1e-300, 1 - 1e-16)
    return np.where(rates == 1, 1.0, compute_lower_bound(inner)), 1 - np.maximum(
        compute_lower_bound(1 - inner), 0
    )


def _compute_covariances(
    statistics: SampleStatistics, thresholds: Array, *, by_class: bool
) -> list[_Covariance]:
    if statistics.sizes.is_iid:
        return [_Covariance(math.nan, math.nan, 0.0)] * len(thresholds)
    curve, ranks = statistics.ranked
    cuts, indices = np.unique(
        get_table(curve).locate(thresholds.astype(float)), return_inverse=True
    )
    result = stats.compute_variances_at(
        statistics.samples, ranks, cuts.astype(np.uint32), by_class=by_class
    )
    columns = (
        column[indices].tolist() for column in (result.positive, result.negative, result.cross)
    )
    return [
        _Covariance(
            positive, negative, compute_capped_correlation([[positive, cross], [cross, negative]])
        )
        for positive, negative, cross in zip(*columns, strict=True)
    ]


def _make_proportion(
    value: float, squares: float, total: float, statistics: SampleStatistics, class_index: int
) -> Statistic:
    """The flagged rows of a class, as a fraction of `total`."""
    size = statistics.sizes[:2][class_index]
    row_count = total / (size.row_weight or total)
    if statistics.sizes.is_iid:
        return BinomialProportion(value * round(row_count), round(row_count)).to_statistic()
    kish_size = max(size.effective * total / size.weight if size.weight else 0.0, 1.0)
    statistic = make_effective_proportion(value, scale_jackknife(squares, kish_size), kish_size)
    # A misranked positive lowers the flagged fraction, and a misranked negative raises it.
    misranked, other = statistics.missing_weights[class_index] / total, size.heavy_weight / total
    weights = (other, misranked) if class_index else (misranked, other)
    return statistic.widen(methods.ZERO_COUNT, partial(compute_zero_count_bounds, value, *weights))


def _stack_estimates(estimates: list[Estimate], template: Array, method: str = "") -> Estimate:
    columns = [
        [getattr(estimate, name) for estimate in estimates] for name in ("value", "low", "high")
    ]
    if not template.ndim:
        return Estimate(*(float(column[0]) for column in columns), method=method)
    arrays = (np.array(column, float).reshape(template.shape) for column in columns)
    return Estimate(*arrays, method=method)
