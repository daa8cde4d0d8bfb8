"""A flexible calibration curve: logistic regression on a restricted cubic spline of the logit.

The rows are first pooled into bins of neighbouring scores, so the fit takes the same time for any
number of rows. With few distinct scores each has its own bin, and the fit is the exact one.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from seuil._core import stats
from seuil._intervals.arithmetic import safe_sqrt
from seuil._intervals.estimate import compute_critical_value, get_tail_probability
from seuil._intervals.proportion import BinomialProportion, compute_zero_count_bounds
from seuil._stats.calibration_statistics import CalibrationStatistics
from seuil._stats.logistic_regression import InteriorCuts
from seuil._stats.sample_statistics import ClassSizes
from seuil._typing import Array
from seuil._utils.extras import set_public_module
from seuil._utils.records import Record

_MAX_BINS = 1024
#: The quantiles at which the curve is given.
_CURVE_QUANTILES = np.linspace(0.02, 0.98, 101)
#: A knot is added to the first three at each of these effective sizes of the minority class.
_EXTRA_KNOT_SIZES = (30, 100, 500, 2500)
#: The outer knots' quantiles, as Harrell places them for three to seven knots.
_OUTER_KNOTS = (0.1, 0.05, 0.05, 0.05, 0.025)
#: The standard deviation, in logits, of the second spline's departure from the first at a knot.
_PRIOR_DEVIATION = 2.0
#: The fall in deviance, for each further coefficient, that shows nonlinearity.
_GAIN_PER_KNOT = 1.6
#: How many clusters on each side of a score give the bounds that need no spline.
_LOCAL_CLUSTER_COUNT = 30
_MAX_ITERATIONS = 100
#: Keeps the fit finite where one class is absent, and is too small to matter elsewhere.
_RIDGE = 1e-6


@set_public_module
@dataclass(frozen=True, eq=False)
class SmoothCurve(Record):
    """The fraction of positives at each predicted probability, from `Calibration.smooth`.

    Attributes
    ----------
    predicted : ndarray
        Up to 101 of the scores, ascending. Scores of exactly 0 or 1 are left out.
    observed, low, high : ndarray
        The fitted share of positives at each, and its pointwise confidence band.
    knots : ndarray
        The spline's knots, as probabilities. With none, the fit is a straight line.

    Examples
    --------
    >>> import seuil
    >>> result = seuil.calibration([0, 0, 0, 1, 0, 1, 1, 1] * 50, ([0.1] * 4 + [0.7] * 4) * 50)
    >>> result.smooth.predicted.tolist(), result.smooth.observed.round(2).tolist()
    ([0.1, 0.7], [0.25, 0.75])
    """

    predicted: Array
    observed: Array
    low: Array
    high: Array
    knots: Array


class _Bins(NamedTuple):
    """Runs of neighbouring scores, ascending."""

    lowest: Array
    middle: Array
    #: The weight of each class, in units of the mean row.
    positive_weights: Array
    negative_weights: Array
    row_weight: float

    def find_quantiles(self, fractions: Array) -> Array:
        """Scores at these quantiles, when both classes count equally."""
        cumulative = np.cumsum(
            self.positive_weights / self.positive_weights.sum()
            + self.negative_weights / self.negative_weights.sum()
        )
        rows = cumulative.searchsorted(fractions * cumulative[-1])
        return np.unique(self.middle[np.minimum(rows, len(cumulative) - 1)])

    def compute_loss(self, logits: Array) -> float:
        """The negative log-likelihood."""
        return float(
            (self.positive_weights + self.negative_weights) @ np.logaddexp(0, logits)
            - self.positive_weights @ logits
        )

    def place_knots(self, fractions: Array) -> Array:
        """At these quantiles, or at every score if they are few. Fewer than three give a line."""
        knots = (
            self.middle if len(self.middle) <= len(fractions) else self.find_quantiles(fractions)
        )
        return knots if len(knots) > 2 else knots[:0]


class _SplineFit(NamedTuple):
    design: Array
    coefficients: Array
    #: The inverse of the information.
    inverse: Array
    #: Each bin's fitted log odds.
    logits: Array


def fit_smooth_curve(source: CalibrationStatistics, confidence_level: float) -> SmoothCurve:
    from scipy.special import expit

    interior, sizes = source.interior, source.statistics.sizes
    if not (interior.positives and interior.negatives):
        return SmoothCurve(*[np.zeros(0)] * 5)
    bins = _bin_scores(interior, source.total / len(source.statistics.samples))
    predicted = bins.find_quantiles(_CURVE_QUANTILES)
    extra = sum(sizes.effective >= size for size in _EXTRA_KNOT_SIZES)
    knots = bins.place_knots(np.linspace(_OUTER_KNOTS[extra], 1 - _OUTER_KNOTS[extra], 3 + extra))
    design, grid_design = (_make_spline_basis(scores, knots) for scores in (bins.middle, predicted))
    fit = _fit_spline(design, bins, np.zeros(len(design)), np.zeros((0, design.shape[1])))
    logits = grid_design @ fit.coefficients
    low, high, _ = _compute_band(source, bins, fit, grid_design, logits, confidence_level)

    # The true curve may vary more than this spline. If the rows show nonlinearity, the band also
    # holds that of a spline with more knots, which is fitted to the departures from this one.
    # Its knots are closest in the tails, where the scores lie far apart.
    extra_knots = bins.place_knots(np.sin(np.linspace(0.12, np.pi / 2 - 0.12, 5 + 2 * extra)) ** 2)
    if len(extra_knots) > len(knots):
        line = _fit_spline(design[:, :2], bins, np.zeros(len(design)), np.zeros((0, 2)))
        design, grid_design, at_knots = (
            _make_spline_basis(x, extra_knots) for x in (bins.middle, predicted, extra_knots)
        )
        fit = _fit_spline(design, bins, fit.logits, at_knots / _PRIOR_DEVIATION)
        lower, higher, dispersion = _compute_band(
            source,
            bins,
            fit,
            grid_design,
            logits + grid_design @ fit.coefficients,
            confidence_level,
        )
        gain = 2 * (bins.compute_loss(line.logits) - bins.compute_loss(fit.logits)) / dispersion
        if gain > _GAIN_PER_KNOT * (len(extra_knots) - 2):
            low, high = np.minimum(low, lower), np.maximum(high, higher)

    # Where one class is absent a logit has no finite error, though the rows do bound the risk.
    min_risk, max_risk = _compute_local_bounds(bins, predicted, sizes, confidence_level)
    observed = np.asarray(expit(logits))
    low = np.minimum(np.maximum(low, min_risk), observed)
    high = np.maximum(np.minimum(high, max_risk), observed)
    if source.statistics.may_lack_misranked_cases:
        # A score stands for the rows from it to the nearer end, and as many on its other side.
        rows, indices = (
            np.append(0, np.cumsum(bins.positive_weights + bins.negative_weights)),
            bins.middle.searchsorted(predicted),
        )
        local_weight = (
            np.maximum(2 * np.minimum(rows[indices + 1], rows[-1] - rows[indices]), 1e-9)
            * bins.row_weight
        )
        upper, lower = (weight / local_weight for weight in source.statistics.missing_weights)
        min_risk, max_risk = compute_zero_count_bounds(
            observed, lower, upper, get_tail_probability(confidence_level)
        )
        low, high = np.minimum(low, min_risk), np.maximum(high, max_risk)
    return SmoothCurve(predicted, observed, low, high, knots)


def _compute_local_bounds(
    bins: _Bins, predicted: Array, sizes: ClassSizes, confidence_level: float
) -> tuple[Array, Array]:
    """The risk at a score is at most that of the next rows on its riskier side, and at least that
    of the next rows on the other. These are exact bounds for those rows, at a stricter level."""
    positives, negatives = (
        np.append(0, np.cumsum(counts)) for counts in (bins.positive_weights, bins.negative_weights)
    )
    cluster_weight = max(size.weight / size.min_effective for size in sizes[:2]) / bins.row_weight
    rows, indices = (positives + negatives) / cluster_weight, bins.middle.searchsorted(predicted)
    end = np.minimum(rows.searchsorted(rows[indices] + _LOCAL_CLUSTER_COUNT - 1e-6), len(rows) - 1)
    start = np.maximum(rows.searchsorted(rows[indices + 1] - _LOCAL_CLUSTER_COUNT + 1e-6) - 1, 0)
    sides = []
    for first, last in ((start, indices + 1), (indices, end)):
        successes, failures = (
            (counts[last] - counts[first]) / cluster_weight for counts in (positives, negatives)
        )
        sides.append(
            BinomialProportion(successes, successes + failures).compute_bounds(
                get_tail_probability(confidence_level) / 5, "exact"
            )
        )
    is_rising = bins.positive_weights @ negatives[1:] >= bins.negative_weights @ positives[1:]
    lower_side, upper_side = sides if is_rising else sides[::-1]
    return np.nan_to_num(lower_side[0]), np.nan_to_num(upper_side[1], nan=1.0)


def _compute_band(
    source: CalibrationStatistics,
    bins: _Bins,
    fit: _SplineFit,
    grid_design: Array,
    logits: Array,
    confidence_level: float,
) -> tuple[Array, Array, float]:
    """Wald's band, and the factor by which the sandwich variance exceeds the model's on average."""
    from scipy.special import expit

    sizes, covariance = source.statistics.sizes, _compute_sandwich_covariance(source, bins, fit)
    dispersion = max(
        float(np.trace(np.linalg.pinv(fit.inverse) @ covariance)) / len(covariance), 1.0
    )
    variance, degrees_of_freedom = (
        ((grid_design @ fit.inverse) * grid_design).sum(axis=1),
        math.inf,
    )
    if not sizes.is_iid:
        # Where a class is scarce the sandwich variance falls short.
        variance = np.maximum(
            variance * dispersion, ((grid_design @ covariance) * grid_design).sum(axis=1)
        )
        degrees_of_freedom = sizes.degrees_of_freedom
    margin = compute_critical_value(
        get_tail_probability(confidence_level), degrees_of_freedom
    ) * safe_sqrt(variance)
    return expit(logits - margin), expit(logits + margin), dispersion


def _bin_scores(interior: InteriorCuts, row_weight: float) -> _Bins:
    scores, tp, fp = interior
    edges = np.arange(len(tp))
    if len(scores) > _MAX_BINS:
        # Bins are narrow in both classes, and narrowest in the tails, where scores are far apart.
        fractions = np.sin(np.linspace(0, np.pi / 2, _MAX_BINS // 2)) ** 2
        targets = [(c[0] + fractions * (c[-1] - c[0])).astype(c.dtype) for c in (tp, fp)]
        rows = [tp.searchsorted(targets[0]), fp.searchsorted(targets[1]), [0, len(scores)]]
        edges = np.unique(np.minimum(np.concatenate(rows), len(scores)))
    middle = scores[(edges[:-1] + edges[1:] - 1) // 2].astype(float)
    positives, negatives = (np.diff(counts[edges]) / row_weight for counts in (tp, fp))
    return _Bins(
        scores[edges[1:] - 1][::-1], middle[::-1], positives[::-1], negatives[::-1], row_weight
    )


def _make_spline_basis(scores: Array, knots: Array) -> Array:
    """A constant, a line, and cubic pieces that turn straight beyond the outer knots."""
    from scipy.special import logit

    x, knots = logit(scores), logit(knots)
    columns = [np.ones(len(x)), x]
    if len(knots):
        cubes = np.maximum(x - knots[:, None], 0) ** 3 / (knots[-1] - knots[0]) ** 2
        for knot, cube in zip(knots[:-2], cubes, strict=False):
            beyond = (knots[-1] - knot) / (knots[-1] - knots[-2])
            columns.append(cube - beyond * cubes[-2] + (beyond - 1) * cubes[-1])
    return np.column_stack(columns)


def _fit_spline(design: Array, bins: _Bins, offset: Array, penalty: Array) -> _SplineFit:
    """Newton's method with step halving. Each row of `penalty` gives a combination of the
    coefficients that is taken to be standard normal before the rows are seen."""
    from scipy.special import expit

    rows = bins.positive_weights + bins.negative_weights
    prior = penalty.T @ penalty + _RIDGE * np.eye(design.shape[1])

    def compute_loss(coefficients: Array) -> float:
        loss = bins.compute_loss(offset + design @ coefficients)
        return float(loss + coefficients @ prior @ coefficients / 2)

    coefficients = np.zeros(design.shape[1])
    min_loss = compute_loss(coefficients)
    for _ in range(_MAX_ITERATIONS):
        risk = expit(offset + design @ coefficients)
        gradient = (bins.positive_weights - rows * risk) @ design - prior @ coefficients
        inverse = np.linalg.pinv(
            design.T * (rows * risk * (1 - risk)) @ design + prior, hermitian=True
        )
        step = inverse @ gradient
        if gradient @ step < 1e-9:
            break
        while (new_loss := compute_loss(coefficients + step)) > min_loss and np.abs(
            step
        ).max() > 1e-12:
            step /= 2
        if not new_loss < min_loss:
            break
        coefficients, min_loss = coefficients + step, new_loss
    return _SplineFit(design, coefficients, inverse, offset + design @ coefficients)


def _compute_sandwich_covariance(
    source: CalibrationStatistics, bins: _Bins, fit: _SplineFit
) -> Array:
    """The coefficients' covariance, from each cluster's influence on them."""
    from scipy.special import expit

    risk, influences = expit(fit.logits), fit.design @ fit.inverse
    if source.statistics.sizes.is_iid:
        squares = bins.positive_weights * (1 - risk) ** 2 + bins.negative_weights * risk**2
        return np.asarray(influences.T * squares @ influences)
    leverage = (influences * fit.design).sum(axis=1) * risk * (1 - risk)
    result = stats.compute_spline_covariance(
        source.statistics.samples,
        np.asarray(source.statistics.samples.scores, np.float64),
        bins.lowest.astype(float),
        np.asarray(risk, np.float64),
        leverage / bins.row_weight,
        (influences / bins.row_weight).ravel(),
    )
    return np.array(result)
