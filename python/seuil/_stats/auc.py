"""The AUC's interval, and the paired comparison of two AUCs."""

import math
from dataclasses import InitVar, dataclass, field
from typing import Literal

import numpy as np

from seuil._inputs.input_columns import ColumnNames, InputColumns
from seuil._inputs.scalars import validate_option
from seuil._intervals import methods
from seuil._intervals.estimate import Estimate, HasMethodName, validate_confidence_level
from seuil._intervals.statistic import Bounds, Scale, Statistic, make_unbounded, make_wald
from seuil._stats.areas import make_auc, make_paired_auc_difference
from seuil._stats.sample_statistics import SampleStatistics
from seuil._utils.extras import set_public_module
from seuil._utils.formatting import format_decimal, format_p_value
from seuil._utils.text_table import Displayed, TextTable

type AucMethod = Literal["logit", "wald"] | None
# A standard error below this is the rounding of weights.
_MIN_STANDARD_ERROR = 1e-14


@set_public_module
@dataclass(frozen=True, repr=False)
class AucEstimate(Estimate):
    """An `Estimate` of the AUC, from `auc_interval`.

    Attributes
    ----------
    standard_error : float
        DeLong's, or Obuchowski's with patients.

    Examples
    --------
    >>> import seuil
    >>> round(seuil.auc_interval([0, 1, 0, 1] * 25, range(100)).standard_error, 3)
    0.058
    """

    standard_error: float


@set_public_module
@dataclass(frozen=True, repr=False)
class AucComparison(HasMethodName, Displayed):
    """A paired comparison of two AUCs, from `compare_auc`.

    Attributes
    ----------
    auc_a, auc_b : float
    difference, low, high : float
        `auc_a - auc_b`, and its interval.
    standard_error, z : float
        The standard error of the difference, and the difference in such errors. It is DeLong's;
        with patients or weights it is the jackknife's by default, and Obuchowski's with "wald".
    p_value : float
        Of the two-sided test that agrees with the interval.
    method : str
        The name of the interval's method.

    Examples
    --------
    >>> import seuil
    >>> seuil.compare_auc([0, 0, 1, 1], [1, 2, 3, 4], [1, 3, 2, 4]).difference
    0.25
    """

    auc_a: float
    auc_b: float
    difference: float
    low: float
    high: float
    standard_error: float
    z: float
    p_value: float
    method: InitVar[str] = field(default="", kw_only=True)

    def _tabulate(self) -> list[TextTable]:
        row = [
            format_decimal(self.auc_a),
            format_decimal(self.auc_b),
            repr(Estimate(self.difference, self.low, self.high)),
            format_p_value(self.p_value),
        ]
        method = f": {self.method}" * bool(self.method)
        return [
            TextTable(
                f"Paired comparison of AUCs{method}",
                ("AUC a", "AUC b", "a - b", "p"),
                [row],
                has_row_labels=False,
            )
        ]


@set_public_module
def auc_interval(
    y_true: object,
    y_score: object,
    *,
    cluster: object = None,
    method: Literal["logit", "wald"] | None = None,
    confidence_level: float = 0.95,
    sample_weight: object = None,
    pos_label: object = None,
    where: object = None,
) -> AucEstimate:
    """The AUC with its confidence interval.

    Parameters
    ----------
    y_true, y_score : array-like
        Labels and scores, as for `sweep`.
    cluster : array-like, optional
        Each row's patient, if patients have several rows.
    method : {"logit", "wald"}, optional
        DeLong's textbook interval, on the logit scale or symmetric as in pROC. The default also
        holds with few cases, an AUC near 1 and unequal patients, where these two fall short.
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
    AucEstimate
        `value`, `low`, `high` and `standard_error`; NaN without both classes.

    Examples
    --------
    >>> import seuil
    >>> y, score = [0, 0, 1, 0, 1, 1] * 20, range(120)
    >>> seuil.auc_interval(y, score, method="logit")
    0.519 (0.416 to 0.621)
    """
    validate_option(method, "method", (None, "logit", "wald"))
    coverage = validate_confidence_level(confidence_level)
    statistics = SampleStatistics(
        InputColumns(
            y_true, y_score, sample_weight, pos_label, clusters=cluster, where=where
        ).validate()
    )
    return estimate_auc(statistics, coverage, method)


@set_public_module
def compare_auc(
    y_true: object,
    score_a: object,
    score_b: object,
    *,
    cluster: object = None,
    method: Literal["wald"] | None = None,
    confidence_level: float = 0.95,
    sample_weight: object = None,
    pos_label: object = None,
    where: object = None,
) -> AucComparison:
    """The difference between the AUCs of two models that scored the same rows.

    Parameters
    ----------
    y_true : array-like
        The labels.
    score_a, score_b : array-like
        Each model's scores.
    cluster : array-like, optional
        Each row's patient, if patients have several rows.
    method : {"wald"}, optional
        DeLong's symmetric interval, as in pROC. The default uses Student's t, and also holds
        with few cases and AUCs near 1.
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
    AucComparison
        The difference with its interval and p-value.

    Examples
    --------
    >>> import seuil
    >>> y = [0, 0, 1, 0, 1, 1] * 20
    >>> result = seuil.compare_auc(y, [1, 2, 3, 4, 5, 6] * 20, range(120))
    >>> round(result.difference, 3), result.p_value < 0.001
    (0.369, True)
    """
    validate_option(method, "method", (None, "wald"))
    coverage = validate_confidence_level(confidence_level)
    rows = InputColumns(
        y_true,
        score_a,
        sample_weight,
        pos_label,
        ColumnNames(score="score_a"),
        clusters=cluster,
        where=where,
    )
    a, b = (
        SampleStatistics(rows.validate()),
        SampleStatistics(rows.validate_other_scores(score_b, "score_b")),
    )
    return compare_aucs(a, b, coverage, method)


def estimate_auc(
    statistics: SampleStatistics, confidence_level: float, method: AucMethod = None
) -> AucEstimate:
    if math.isnan(statistics.auc):
        return AucEstimate(math.nan, math.nan, math.nan, math.nan)
    statistic = make_auc(statistics) if method is None else _make_textbook_auc(statistics, method)
    estimate, standard_error = (
        statistic.estimate(confidence_level),
        math.sqrt(statistics.auc_variances.delong),
    )
    return AucEstimate(
        statistics.auc, estimate.low, estimate.high, standard_error, method=estimate.method
    )


def compare_aucs(
    a: SampleStatistics, b: SampleStatistics, confidence_level: float, method: AucMethod = None
) -> AucComparison:
    """Either textbook `method` gives the symmetric interval."""
    value = a.auc - b.auc
    if math.isnan(value):
        return AucComparison(a.auc, b.auc, *[math.nan] * 6)
    variances = a.compute_variances(a.influences, b.influences)
    standard_error = math.sqrt(variances.delong)
    if method is None and not math.isnan(standard_error):
        standard_error = math.sqrt(variances.jackknife)
    statistic = make_unbounded(value)
    if method is None and (standard_error > _MIN_STANDARD_ERROR or not _have_same_ranks(a, b)):
        statistic = make_paired_auc_difference(a, b, variances)
    elif standard_error > _MIN_STANDARD_ERROR:
        statistic = _make_textbook(a, value, variances.delong, "linear", (-1, 1))
    difference = statistic.estimate_difference(confidence_level)
    z, p_value = (
        value / standard_error if standard_error > _MIN_STANDARD_ERROR else math.nan,
        difference.p_value,
    )
    if abs(value) <= _MIN_STANDARD_ERROR and not standard_error > _MIN_STANDARD_ERROR:
        z, p_value = 0.0, 1.0
    low, high = difference.low, difference.high
    return AucComparison(
        a.auc, b.auc, value, low, high, standard_error, z, p_value, method=difference.method
    )


def _make_textbook_auc(statistics: SampleStatistics, method: AucMethod) -> Statistic:
    auc, curve, variance = statistics.auc, statistics.curve, statistics.auc_variances.delong
    # Read off the counts, since a weighted area can miss 1 by rounding.
    is_perfect = curve.fp[curve.tp.searchsorted(curve.positives)] == 0
    if is_perfect or auc == 0:

        def compute_bounds(tail_probability: float) -> Bounds:
            pair_count = _count_independent_pairs(statistics)
            bound = tail_probability ** (1 / pair_count) if pair_count else 0.0
            return (bound, 1.0) if is_perfect else (0.0, 1 - bound)

        return make_unbounded(auc).widen(methods.ZERO_COUNT, compute_bounds)
    if not variance > _MIN_STANDARD_ERROR**2 or auc == 1:
        return make_unbounded(auc)
    return _make_textbook(
        statistics, auc, variance, "linear" if method == "wald" else "logit", (0, 1)
    )


def _make_textbook(
    statistics: SampleStatistics, value: float, variance: float, scale: Scale, limits: Bounds
) -> Statistic:
    """Normal for independent rows, and with Student's t for clusters."""
    name, degrees_of_freedom = methods.TEXTBOOK_DELONG, math.inf
    if statistics.samples.clusters is not None:
        positive, negative, _ = statistics.sizes
        name = methods.TEXTBOOK_OBUCHOWSKI
        degrees_of_freedom = max(min(positive.cluster_count, negative.cluster_count) - 1, 1)
    return make_wald(name, value, variance, degrees_of_freedom, scale, limits)


def _have_same_ranks(a: SampleStatistics, b: SampleStatistics) -> bool:
    """Whether they put all rows in one order. Two binary scores may do so by chance."""
    return len(a.curve) > 3 and np.array_equal(a.ranked.ranks, b.ranked.ranks)


def _count_independent_pairs(statistics: SampleStatistics) -> int:
    """Returns the number of positive-negative pairs that can be formed without using a cluster
    twice."""
    clusters = statistics.samples.clusters
    total_count = len(statistics.samples) if clusters is None else clusters.count
    return min(
        statistics.sizes.positive.cluster_count,
        statistics.sizes.negative.cluster_count,
        total_count // 2,
    )
