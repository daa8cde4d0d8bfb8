"""Whether predicted probabilities match observed frequencies."""

import math
from dataclasses import InitVar, dataclass
from functools import cached_property

import numpy as np

from seuil._errors import InputError
from seuil._inputs.input_columns import InputColumns
from seuil._inputs.scalars import validate_integer
from seuil._intervals.estimate import Estimate, validate_confidence_level
from seuil._stats.calibration_statistics import CalibrationStatistics
from seuil._stats.ece import make_ece
from seuil._stats.sample_statistics import SampleStatistics
from seuil._stats.smooth_calibration import SmoothCurve, fit_smooth_curve
from seuil._sweep.count_table import get_scores, has_probabilities
from seuil._sweep.sweep import Sweep, sweep_samples
from seuil._typing import Array
from seuil._utils.extras import set_public_module
from seuil._utils.formatting import format_count, format_decimal
from seuil._utils.text_table import Displayed, TextTable

#: The metrics that `Calibration.interval` takes.
CALIBRATION_METRICS = (
    "brier",
    "scaled_brier",
    "log_loss",
    "observed_expected",
    "ece",
    "intercept",
    "slope",
)
#: Above this, the sigmoid of a float32 is exactly 1.
_MAX_FLOAT32_LOGIT = 16
#: A score that is outside 0 to 1 by at most this much is taken for a rounding error.
_ROUNDING_TOLERANCE = 0.01
_ALL = slice(None)


@set_public_module
@dataclass(frozen=True, repr=False, eq=False)
class Calibration(Displayed):
    """How well probabilities match outcomes, from `calibration`.

    It keeps the labels and scores, to compute `smooth` and `interval` when they are asked for.

    Attributes
    ----------
    brier, log_loss : float
        The mean squared error and the mean log loss.
    scaled_brier : float
        The fraction by which `brier` improves on predicting the prevalence for everyone.
    observed_expected : float
        The positives over the sum of the probabilities. Above 1, the risks are too low.
    ece : float
        The expected calibration error: the mean gap between `observed` and `predicted`.
    intercept, intercept_se : float
        Of a logistic regression on the scores' logits with the slope held at 1; 0 is perfect.
    slope, slope_se, intercept_with_free_slope : float
        Of the regression with both free. A slope of 1 is perfect; below 1, the risks are too
        extreme. NaN if the classes do not overlap.
    certain, certain_and_wrong : float
        The rows, or the weight, scored exactly 0 or 1, and those of them that were wrong. Such
        scores are never clipped: they have no logit, so the regressions leave them out, and one
        that is wrong makes `log_loss` infinite.
    predicted, observed, counts : ndarray
        The mean score, share of positives and rows in ascending bins of about equal size.

    Examples
    --------
    >>> import seuil
    >>> result = seuil.calibration([0, 0, 0, 1, 0, 1, 1, 1] * 50, ([0.1] * 4 + [0.7] * 4) * 50)
    >>> result.observed.tolist(), round(result.observed_expected, 3)
    ([0.25, 0.75], 1.25)
    """

    brier: float
    scaled_brier: float
    log_loss: float
    observed_expected: float
    ece: float
    intercept: float
    intercept_se: float
    slope: float
    slope_se: float
    intercept_with_free_slope: float
    certain: float
    certain_and_wrong: float
    predicted: Array
    observed: Array
    counts: Array
    source: InitVar[CalibrationStatistics]

    def __post_init__(self, source: CalibrationStatistics) -> None:
        # Not a field, so that no table or JSON made from the fields holds a row.
        self._record: CalibrationStatistics
        vars(self)["_record"] = source

    @cached_property
    def smooth(self) -> SmoothCurve:
        """A flexible calibration curve, with its pointwise confidence band."""
        return fit_smooth_curve(self._record, self._record.confidence_level)

    def interval(self, name: str, *, confidence_level: float | None = None) -> Estimate:
        """One metric with its confidence interval.

        Parameters
        ----------
        name : str
            `"brier"`, `"scaled_brier"`, `"log_loss"`, `"observed_expected"`, `"ece"`,
            `"intercept"` or `"slope"`.
        confidence_level : float, optional
            By default, the one that `calibration` was given.

        Returns
        -------
        Estimate

        Examples
        --------
        >>> import seuil
        >>> result = seuil.calibration([0, 0, 0, 1, 0, 1, 1, 1] * 50, ([0.1] * 4 + [0.7] * 4) * 50)
        >>> result.interval("observed_expected").low > 1
        True
        """
        if name not in CALIBRATION_METRICS:
            raise ValueError(
                f"there is no interval for {name!r}. Choose from {', '.join(CALIBRATION_METRICS)}."
            )
        coverage = (
            self._record.confidence_level
            if confidence_level is None
            else validate_confidence_level(confidence_level)
        )
        if name == "ece":
            gaps = self.observed - self.predicted
            return make_ece(self._record, self.ece, self.counts, gaps).estimate(coverage)
        return self._record.interval(name, coverage)

    def _tabulate(self) -> list[TextTable]:
        header = (
            "Brier score",
            "scaled",
            "log loss",
            "observed / expected",
            "ECE",
            "intercept",
            "slope",
        )
        cells = [format_decimal(getattr(self, name)) for name in CALIBRATION_METRICS]
        tables = [TextTable("Calibration", header, [cells], has_row_labels=False)]
        if self.certain:
            certain, wrong = map(format_count, (self.certain, self.certain_and_wrong))
            note = (
                f"Scored exactly 0 or 1, and so left out of the fits: {certain} ({wrong} wrongly)."
            )
            tables.append(TextTable(note))
        return tables


@set_public_module
def calibration(
    y_true: object,
    y_score: object,
    *,
    bins: int = 10,
    cluster: object = None,
    confidence_level: float = 0.95,
    sample_weight: object = None,
    pos_label: object = None,
    where: object = None,
) -> Calibration:
    """How well probabilities match outcomes: scores, intercept and slope, and curves.

    Parameters
    ----------
    y_true : array-like
        The labels.
    y_score : array-like
        Probabilities, from 0 to 1.
    bins : int, default 10
        The most bins of the binned curve and of `ece`. Tied scores stay together.
    cluster : array-like, optional
        Each row's patient, if patients have several rows.
    confidence_level : float, default 0.95
        For the result's `smooth` and `interval`.
    sample_weight : array-like, optional
        Sampling weights: the number of population units that each row represents.
    pos_label : optional
        The positive label, unless the labels are 0 and 1 or booleans.
    where : array-like, optional
        A boolean mask of the rows to include. Excluded rows are not validated.

    Returns
    -------
    Calibration

    Examples
    --------
    >>> import seuil
    >>> result = seuil.calibration([0, 0, 0, 1, 0, 1, 1, 1], [0.25] * 4 + [0.75] * 4)
    >>> result.brier, round(result.slope, 3)
    (0.1875, 1.0)
    """
    bins = validate_integer(bins, "bins", 1, 10**6)
    coverage = validate_confidence_level(confidence_level)
    rows = InputColumns(y_true, y_score, sample_weight, pos_label, clusters=cluster, where=where)
    statistics = SampleStatistics(rows.validate())
    curve = sweep_samples(statistics.samples)
    if not has_probabilities(curve):
        raise make_probability_error(statistics.samples.scores, "y_score", rows.included_rows)
    return compute_calibration(statistics, curve, bins, coverage)


def compute_calibration(
    statistics: SampleStatistics, curve: Sweep, bins: int = 10, confidence_level: float = 0.95
) -> Calibration:
    """`curve` is the sweep of `statistics.samples`, whose scores must be probabilities."""
    source = CalibrationStatistics(statistics, curve, confidence_level)
    _, tp, fp = source.interior
    certain_and_wrong = (fp[0] + (curve.positives - tp[-1])).item()
    predicted, observed, counts = _bin_by_quantile(curve, bins)
    gaps = np.abs(observed - predicted)
    intercept_fit, line_fit = source.intercept_fit, source.line_fit
    return Calibration(
        brier=source.brier,
        scaled_brier=source.scaled_brier,
        log_loss=source.log_loss,
        observed_expected=source.observed_expected,
        ece=float(gaps @ (counts / counts.sum())) if len(counts) else math.nan,
        intercept=intercept_fit.intercept if intercept_fit else math.nan,
        intercept_se=source.compute_standard_error(intercept_fit),
        slope=line_fit.slope if line_fit else math.nan,
        slope_se=source.compute_standard_error(line_fit),
        intercept_with_free_slope=line_fit.intercept if line_fit else math.nan,
        certain=certain_and_wrong + (tp[0] + (curve.negatives - fp[-1])).item(),
        certain_and_wrong=certain_and_wrong,
        predicted=predicted,
        observed=observed,
        counts=counts,
        source=source,
    )


def make_probability_error(
    scores: Array, name: str, included_rows: Array | slice = _ALL
) -> InputError:
    """The error for scores outside 0 to 1, with the remedy that fits their range.

    `included_rows` picks the scores from the rows that were given, to name the first bad one.
    """
    invalid_rows = np.flatnonzero((scores < 0) | (scores > 1))
    lowest, highest = float(np.nanmin(scores)), float(np.nanmax(scores))
    if lowest >= -_ROUNDING_TOLERANCE and highest <= 1 + _ROUNDING_TOLERANCE:
        remedy = f"That looks like rounding; if it is, pass numpy.clip({name}, 0, 1)."
    elif lowest >= 0 and highest <= 100:
        remedy = f"If the scores are percentages, pass {name} / 100."
    elif lowest < -_ROUNDING_TOLERANCE and highest > _MAX_FLOAT32_LOGIT:
        remedy = "They are too large for a sigmoid, which would round different scores to 1."
    elif highest <= 0:
        remedy = (
            f"If the scores are logarithms of probabilities, pass numpy.exp({name}); if they are "
            f"logits, scipy.special.expit({name})."
        )
    elif lowest < -_ROUNDING_TOLERANCE:
        remedy = f"If the scores are logits, pass scipy.special.expit({name})."
    else:
        remedy = "Only probabilities can be compared with outcomes."
    remedy += " For scores of any other kind, seuil.recalibrate with method='isotonic' gives some."
    problem = f"the score {scores[invalid_rows[0]]}, which is not a probability,"
    row = (
        invalid_rows[0]
        if isinstance(included_rows, slice)
        else np.flatnonzero(included_rows)[invalid_rows[0]]
    )
    return InputError(name, problem, int(row), len(invalid_rows), remedy)


def _bin_by_quantile(curve: Sweep, bins: int) -> tuple[Array, Array, Array]:
    """Bins of about equal size. Each edge is the nearest cut, so both ends are treated alike."""
    if len(curve) < 2:
        return np.zeros(0), np.zeros(0), np.zeros(0, curve.tp.dtype)
    cumulative_rows, scores = curve.tp + curve.fp, get_scores(curve)
    total, last = cumulative_rows.item(-1), len(curve) - 1
    steps = np.arange(1.0, bins)
    # The row of tied scores in which each edge would fall, and which end of it is nearer.
    rows = np.clip(
        cumulative_rows.searchsorted(
            (steps * (total / bins)).astype(cumulative_rows.dtype), "right"
        ),
        1,
        last,
    )
    past_middle = 2 * steps * total - bins * (
        cumulative_rows[rows - 1] + cumulative_rows[rows]
    ).astype(float)
    # From its very middle, the row joins the neighbour whose score is closer.
    below = np.where(rows < last, scores[rows] - scores[np.minimum(rows + 1, last)], np.inf)
    is_middle = np.abs(past_middle) <= 1e-13 * bins * total
    joins_upper_bin = np.where(is_middle, scores[rows - 1] - scores[rows] < below, past_middle > 0)
    edges = np.unique(np.concatenate([[0, last], rows - 1 + joins_upper_bin]))
    # A weight can be so small that adding it changes no count.
    edges = edges[np.append(True, np.diff(cumulative_rows[edges]) > 0)]
    counts = np.diff(cumulative_rows[edges])
    sums = np.add.reduceat(
        (np.diff(cumulative_rows) * scores[1:].astype(float))[: edges[-1]], edges[:-1]
    )
    return (sums / counts)[::-1], (np.diff(curve.tp[edges]) / counts)[::-1], counts[::-1]
