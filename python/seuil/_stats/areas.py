"""The default intervals of the areas under a curve, and of their differences."""

import math
from functools import partial

from seuil._core import Area
from seuil._intervals import methods
from seuil._intervals.auc_bounds import MIN_AREA_DEGREES_OF_FREEDOM, AucBounds
from seuil._intervals.jackknife import MIN_SQUARES
from seuil._intervals.mover import make_difference
from seuil._intervals.proportion import BinomialProportion
from seuil._intervals.statistic import Bounds, Statistic, make_unbounded, make_wald
from seuil._stats.sample_statistics import SampleStatistics, Variances

#: With fewer degrees of freedom in either AUC, Wald's interval alone does not cover a difference.
_MIN_DIFFERENCE_DEGREES_OF_FREEDOM = 5
#: About as many clusters as a sample can miss at the 95% level.
_ZERO_COUNT = 4


def make_auc(
    statistics: SampleStatistics, variance: float | None = None, max_fpr: float = 1.0
) -> Statistic:
    """The logit interval of the ROC area. `variance` is that of a bootstrap, if there was one."""
    value = statistics.auc if max_fpr == 1 else statistics.curve.roc_auc(max_fpr)
    if math.isnan(value):
        return make_unbounded()
    variances, sizes = statistics.auc_variances, statistics.sizes[:2]
    bounds = AucBounds(
        value,
        variances.jackknife if variance is None else variance,
        variances.degrees_of_freedom,
        [size.effective for size in sizes],
        statistics.min_class_sizes,
        statistics.is_sparse,
        max_fpr,
    )
    method = _get_variance_method(statistics) if variance is None else methods.BOOTSTRAP
    statistic = Statistic(
        value, bounds.variance, bounds.degrees_of_freedom, {f"logit {method}": bounds.compute_logit}
    )
    if bounds.needs_newcombe:
        statistic = statistic.widen(methods.NEWCOMBE, bounds.compute_newcombe)
    return statistic.widen(methods.ZERO_COUNT, bounds.compute_zero_count)


def make_average_precision(
    statistics: SampleStatistics, variance: float | None = None
) -> Statistic:
    """The logit interval of average precision. `variance` is as for `make_auc`."""
    curve, (positive, negative, _) = statistics.curve, statistics.sizes
    value = curve.average_precision()
    if not (positive.cluster_count and negative.cluster_count):
        return make_unbounded(value)
    variances = statistics.scale_sums(statistics.compute_area_variance(Area.PRECISION).sums)
    is_sparse = statistics.may_lack_misranked_cases or statistics.count_misordered() < _ZERO_COUNT

    def compute_zero_count_bounds(tail_probability: float) -> Bounds:
        """That of perfect separation, but for as many positives at the bottom, or negatives at
        the top, as the sample could have missed. With few errors, as a factor on `value`."""
        sizes = zip(statistics.missing_weights, (positive, negative), strict=True)
        low_positives, high_negatives = (
            1 - tail_probability ** (weight / size.weight) for weight, size in sizes
        )
        odds = high_negatives * negative.weight / positive.weight + 1e-300
        bound = min(1 - low_positives * (1 - curve.prevalence), 1 - odds * math.log1p(1 / odds))
        return max(bound, 0.0) * (value if is_sparse else 1), 0.0

    statistic = make_wald(
        methods.JACKKNIFE if variance is None else methods.BOOTSTRAP,
        value,
        variances.jackknife if variance is None else variance,
        statistics.sizes.limit_degrees_of_freedom(variances.degrees_of_freedom),
        "logit",
        (0.0, 1.0),
    )
    if variances.degrees_of_freedom < MIN_AREA_DEGREES_OF_FREEDOM:
        binomial = BinomialProportion(min(value, 1.0) * positive.effective, positive.effective)
        statistic = statistic.widen(
            methods.WILSON, partial(binomial.compute_bounds, method="wilson")
        )
    return statistic.widen(methods.ZERO_COUNT, compute_zero_count_bounds)


def make_paired_auc_difference(
    a: SampleStatistics, b: SampleStatistics, variances: Variances
) -> Statistic:
    """`variances` are those of the difference."""
    degrees_of_freedom = a.sizes.limit_degrees_of_freedom(variances.degrees_of_freedom)
    statistic = make_wald(
        _get_variance_method(a),
        a.auc - b.auc,
        variances.jackknife,
        degrees_of_freedom,
        limits=(-1, 1),
    )
    first, second = a.auc_variances.jackknife, b.auc_variances.jackknife
    correlation = 0.0
    if min(first, second, variances.jackknife) > MIN_SQUARES:
        covariance = (first + second - variances.jackknife) / 2
        correlation = min(max(covariance / math.sqrt(first * second), -1.0), 1.0)
    statistic = _widen_difference(statistic, a, b, correlation)
    if variances.degrees_of_freedom >= _MIN_DIFFERENCE_DEGREES_OF_FREEDOM:
        return statistic

    def compute_zero_count_bounds(tail_probability: float) -> Bounds:
        """The models differ on few clusters, so the sample may lack others. A cluster on which two
        binary scores disagree changes half of its pairs."""
        margin = (1 - tail_probability ** (1 / min(a.min_class_sizes))) / 2
        return max(statistic.value - margin, -1), min(statistic.value + margin, 1)

    return statistic.widen(methods.ZERO_COUNT, compute_zero_count_bounds)


def make_unpaired_auc_difference(a: SampleStatistics, b: SampleStatistics) -> Statistic:
    """For different clusters, with Welch's degrees of freedom."""
    first, second = make_auc(a), make_auc(b)
    if math.isnan(first.value - second.value):
        return make_unbounded()
    variance = first.variance + second.variance
    welch_denominator = sum(s.variance**2 / s.degrees_of_freedom for s in (first, second))
    degrees_of_freedom = variance**2 / welch_denominator if welch_denominator else 1.0
    statistic = make_wald(
        _get_variance_method(a), a.auc - b.auc, variance, degrees_of_freedom, limits=(-1, 1)
    )
    return _widen_difference(statistic, a, b, 0.0)


def _widen_difference(
    statistic: Statistic, a: SampleStatistics, b: SampleStatistics, correlation: float
) -> Statistic:
    if all(
        statistics.auc_variances.degrees_of_freedom >= _MIN_DIFFERENCE_DEGREES_OF_FREEDOM
        and statistics.count_misordered() >= 1
        for statistics in (a, b)
    ):
        return statistic
    mover = make_difference(make_auc(a), make_auc(b), correlation)
    return statistic.widen(methods.MOVER, mover.compute_bounds)


def _get_variance_method(statistics: SampleStatistics) -> str:
    return methods.DELONG if statistics.sizes.is_iid else methods.OBUCHOWSKI
