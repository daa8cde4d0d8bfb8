"""Bootstrap intervals, from one sort of the rows."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import attrgetter
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from seuil._core import Area, stats
from seuil._inputs.input_columns import InputColumns
from seuil._inputs.samples import apply_threshold
from seuil._inputs.scalars import (
    validate_floats,
    validate_integer,
    validate_option,
)
from seuil._intervals import methods
from seuil._intervals.estimate import (
    Estimate,
    compute_critical_value,
    compute_two_sided_p,
    get_tail_probability,
    validate_confidence_level,
)
from seuil._intervals.statistic import Bounds, Statistic
from seuil._stats.areas import make_auc, make_average_precision
from seuil._stats.cells import CellStatistics
from seuil._stats.operating_point import Metric, evaluate_cells, evaluate_counts
from seuil._stats.sample_statistics import SampleStatistics
from seuil._stats.threshold_bounds import compute_threshold_bounds
from seuil._sweep.confusion import Confusion, get_totals, make_confusion
from seuil._sweep.count_table import get_scores
from seuil._sweep.metrics import count_samples_at
from seuil._sweep.policy_rules import get_objective_rule, has_row_costs
from seuil._sweep.rates import RATE_NAMES
from seuil._sweep.rule_compilation import accepts_one_argument, compile_rule, validate_rule
from seuil._sweep.rules import EqualErrorRate, Rule
from seuil._sweep.sweep import drop_intermediate_cuts, validate_max_fpr
from seuil._typing import Array
from seuil._utils.extras import set_public_module
from seuil._utils.formatting import format_decimal, format_estimate
from seuil._utils.records import get_record

MAX_RESAMPLES = 10**7
# The kernel returns after about this many rows, so that Python can notice Ctrl-C.
_BATCH_ROWS = 30_000_000
# With fewer effective rows in a cell, the resamples are too discrete and skewed for percentiles.
_MIN_CELL_COUNT = 20
_NO_BOUNDS = math.nan, math.nan


@set_public_module
@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap(Estimate):
    """An `Estimate` from `bootstrap`.

    Attributes
    ----------
    distribution : ndarray
        The statistic of each resample, which for a rule is its threshold.
    out_of_bag : Confusion or None
        For a rule: each resample's threshold applied to the rows that it did not draw.

    Examples
    --------
    >>> import seuil
    >>> seuil.bootstrap([0, 1, 0, 1] * 25, range(100), "roc_auc", rng=0).distribution.shape
    (2000,)
    """

    distribution: Array
    out_of_bag: Confusion | None = None

    def __repr__(self) -> str:
        if self.out_of_bag is None:
            return super().__repr__()
        pooled = Confusion(
            **{name: counts.sum() for name, counts in self.out_of_bag.to_dict().items()}
        )
        return (
            f"threshold {format_estimate(self, repr)}; out of bag, sensitivity "
            f"{format_decimal(pooled.sensitivity)} and specificity "
            f"{format_decimal(pooled.specificity)}"
        )


@set_public_module
def bootstrap(
    y_true: object,
    y_score: object,
    statistic: str | Rule | Callable[[Confusion], Any],
    *,
    n_resamples: int = 2000,
    cluster: object = None,
    rng: Any = None,
    threshold: float | None = None,
    max_fpr: float | None = None,
    method: Literal["percentile"] | None = None,
    confidence_level: float = 0.95,
    sample_weight: object = None,
    pos_label: object = None,
    where: object = None,
) -> Bootstrap:
    """A confidence interval for almost any metric, from resampling rows or whole patients.

    Parameters
    ----------
    y_true, y_score : array-like
        Labels and scores, as for `sweep`.
    statistic : str, rule or callable
        `"roc_auc"` or `"average_precision"`. Or, with `threshold`, a rate's name or a function
        such as `lambda c: c.cost(fn=10, fp=1)`, which is given a `Confusion` of arrays whose counts
        may be fractional. Or a rule, for the threshold that it would choose in the population.
    n_resamples : int, default 2000
        With fewer than 39 at the default level, an area or a rate gets no bounds.
    cluster : array-like, optional
        Each row's patient, if patients have several rows.
    rng : int or numpy.random.Generator, optional
        A seed or a generator, as in SciPy.
    threshold : float, optional
        Where a rate or a function is measured.
    max_fpr : float, optional
        With `"roc_auc"`, for the partial area.
    method : {"percentile"}, optional
        The plain percentiles of resamples drawn within each class, as in pROC. The default leaves
        the number of positives to chance, and also holds with few cases.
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
    Bootstrap
        `value`, `low`, `high` and the resamples' `distribution`. A threshold's bound is infinite
        if predicting all positive or all negative may be best.

    Examples
    --------
    >>> import seuil
    >>> y, score = [0, 0, 1, 0, 1, 1] * 20, range(120)
    >>> estimate = seuil.bootstrap(y, score, "f1", threshold=40, rng=0)
    >>> round(estimate.value, 3), estimate.low < 0.5 < estimate.high
    (0.586, True)
    """
    validate_option(method, "method", (None, "percentile"))
    tail_probability = get_tail_probability(validate_confidence_level(confidence_level))
    count = validate_integer(n_resamples, "n_resamples", 1, MAX_RESAMPLES)
    max_fpr = None if max_fpr is None else validate_max_fpr(max_fpr)
    _validate_statistic(statistic, threshold, max_fpr)
    try:
        generator = np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"rng must be a seed of 0 or more, or a Generator, not {rng!r}."
        ) from None
    statistics = SampleStatistics(
        InputColumns(
            y_true, y_score, sample_weight, pos_label, clusters=cluster, where=where
        ).validate()
    )
    if not all(size.weight for size in statistics.sizes[:2]):
        raise ValueError("the bootstrap needs both classes. Check the labels and pos_label.")
    run = _BootstrapRun(statistics, count, generator, tail_probability, method is not None)
    if isinstance(statistic, Rule):
        return run.estimate_threshold(statistic)
    if threshold is None:
        return run.estimate_area(Area.ROC if statistic == "roc_auc" else Area.PRECISION, max_fpr)
    cut = validate_floats(threshold, "threshold")
    if cut.ndim:
        raise TypeError("threshold must be one number. Call bootstrap once for each.")
    metric = attrgetter(statistic) if isinstance(statistic, str) else statistic
    return run.estimate_metric(metric, float(cut))


@dataclass
class _BootstrapRun:
    statistics: SampleStatistics
    resample_count: int
    rng: np.random.Generator
    tail_probability: float
    is_textbook: bool

    def estimate_area(self, area: Area, max_fpr: float | None) -> Bootstrap:
        curve, thinned = (
            self.statistics.curve,
            drop_intermediate_cuts(self.statistics.ranked.curve, keep_slope_changes=False),
        )
        value = curve.roc_auc(max_fpr) if area == Area.ROC else curve.average_precision()
        if max_fpr is None:
            parts = [
                self._resampler.areas(thinned.tp, thinned.fp, area, s) for s in self._iter_seeds()
            ]
        else:
            parts = [
                self._resampler.partial_areas(thinned.tp, thinned.fp, max_fpr, s)
                for s in self._iter_seeds()
            ]
        distribution = np.concatenate(parts)
        if self.is_textbook or not self._has_enough_resamples():
            return self._summarize_percentiles(value, distribution)
        sizes = self.statistics.sizes
        variance = float(distribution.var()) * sizes.effective / sizes.degrees_of_freedom
        if area == Area.PRECISION:
            statistic = make_average_precision(self.statistics, variance)
        else:
            statistic = make_auc(self.statistics, variance, max_fpr or 1.0)
        return self._summarize(statistic, distribution)

    def estimate_metric(self, metric: Metric, threshold: float) -> Bootstrap:
        value = metric(count_samples_at(self.statistics.samples, threshold))
        if np.ndim(value):
            raise TypeError(
                f"statistic must return one number for each table, not {value!r}. Call bootstrap "
                "once for each metric."
            )
        distribution = evaluate_counts(metric, self._resample_counts(threshold))
        if self.is_textbook or not self._has_enough_resamples():
            return self._summarize_percentiles(value, distribution)
        sizes, defined = self.statistics.sizes, np.sort(distribution[~np.isnan(distribution)])
        if math.isnan(value) or not len(defined):
            return Bootstrap(value, *_NO_BOUNDS, distribution)
        # Hesterberg's expansion, since the resamples of a few clusters vary too little.
        z = compute_critical_value(self.tail_probability, sizes.degrees_of_freedom) * math.sqrt(
            max(sizes.effective / sizes.degrees_of_freedom, 1)
        )
        tail_count = max(_count_tail_resamples(len(defined), compute_two_sided_p(z) / 2), 0)
        low, high = min(defined.item(tail_count), value), max(defined.item(-1 - tail_count), value)
        method = methods.PERCENTILE
        cells = CellStatistics(self.statistics, apply_threshold(self.statistics.samples, threshold))
        compute_bounds, min_count = cells.make_score_bounds(partial(evaluate_cells, metric))
        if min_count < _MIN_CELL_COUNT or not sizes.is_iid:
            score_low, score_high = compute_bounds(self.tail_probability)
            low, high = min(low, score_low), max(high, score_high)
            method += methods.SEPARATOR + methods.SCORE
        if not low < high:
            return Bootstrap(value, *_NO_BOUNDS, distribution)
        return Bootstrap(value, low, high, distribution, method=method)

    def estimate_threshold(self, rule: Rule) -> Bootstrap:
        choice = self.statistics.curve.best(rule)
        compiled = compile_rule(rule, get_totals(choice))
        thinned = self.statistics.ranked.curve
        if not isinstance(get_objective_rule(rule), EqualErrorRate):
            # Every other rule can only select a cut at which tp increases.
            thinned = drop_intermediate_cuts(thinned, keep_slope_changes=False)
        parts = [
            self._resampler.choices(thinned.tp, thinned.fp, compiled, s) for s in self._iter_seeds()
        ]
        cuts = np.concatenate([part.cuts for part in parts])
        distribution = np.where(cuts < 0, np.nan, get_scores(thinned)[cuts].astype(float))
        if self.is_textbook:
            low, high = self._compute_percentiles(distribution)
        else:
            low, high = compute_threshold_bounds(
                self.statistics, rule, choice, self.tail_probability
            )
        out_of_bag = self._concatenate_counts([part.left_out for part in parts])
        method = methods.PERCENTILE if self.is_textbook else methods.TEST_INVERSION
        return Bootstrap(choice.threshold, low, high, distribution, out_of_bag, method=method)

    @cached_property
    def _resampler(self) -> stats.Resampler:
        curve, ranks = self.statistics.ranked
        cohort = self.statistics.samples
        return stats.Resampler(cohort, ranks, curve.tp, curve.fp, stratified=self.is_textbook)

    def _iter_seeds(self) -> Iterator[NDArray[np.uint64]]:
        """One for each resample, in batches."""
        seeds = self.rng.integers(2**64, size=self.resample_count, dtype=np.uint64)
        step = max(_BATCH_ROWS // (len(self.statistics.samples) + 1000), 2)
        return (seeds[start : start + step] for start in range(0, self.resample_count, step))

    def _resample_counts(self, threshold: float) -> Confusion:
        counts, rng = (
            count_samples_at(replace(self.statistics.samples, weights=None), threshold),
            self.rng,
        )
        if self.statistics.samples.clusters is not None or self.statistics.samples.is_weighted:
            parts = [
                self._resampler.counts(counts.tp, counts.fp, seeds) for seeds in self._iter_seeds()
            ]
            return self._concatenate_counts(parts)
        # Resampling i.i.d. rows reduces to binomial draws.
        positives, rows = counts.positives, counts.positives + counts.negatives
        if not self.is_textbook:
            positives = np.zeros(self.resample_count, np.int64)
            while (lacks_class := positives % rows == 0).any():
                positives[lacks_class] = rng.binomial(rows, counts.prevalence, lacks_class.sum())
        tp = rng.binomial(positives, counts.sensitivity, self.resample_count)
        fp = rng.binomial(rows - positives, counts.fpr, self.resample_count)
        return make_confusion(tp, fp, positives, rows - positives)

    def _concatenate_counts(self, parts: list[stats.Counts]) -> Confusion:
        dtype = np.float64 if self.statistics.samples.is_weighted else np.int64
        names = "tp", "fp", "positives", "negatives"
        columns = (np.concatenate([getattr(part, name) for part in parts]) for name in names)
        return make_confusion(*(column.astype(dtype) for column in columns))

    def _has_enough_resamples(self) -> bool:
        """Whether there are so many resamples that some are expected in each tail."""
        return _count_tail_resamples(self.resample_count, self.tail_probability) >= 0

    def _compute_percentiles(self, distribution: Array) -> Bounds:
        """The percentiles, or NaN if the resamples are too few or show no spread."""
        defined = np.sort(distribution[~np.isnan(distribution)])
        tail_count = _count_tail_resamples(len(defined), self.tail_probability)
        positive, negative, _ = self.statistics.sizes
        if (
            tail_count < 0
            or min(positive.cluster_count, negative.cluster_count) < 2
            or len(defined) < (1 - self.tail_probability) * self.resample_count
            or defined[tail_count] == defined[-1 - tail_count]
        ):
            return _NO_BOUNDS
        return float(defined[tail_count]), float(defined[-1 - tail_count])

    def _summarize_percentiles(self, value: float, distribution: Array) -> Bootstrap:
        low, high = self._compute_percentiles(distribution)
        return Bootstrap(value, low, high, distribution, method=methods.PERCENTILE)

    def _summarize(self, statistic: Statistic, distribution: Array) -> Bootstrap:
        estimate = statistic.estimate(1 - 2 * self.tail_probability)
        return Bootstrap(
            estimate.value, estimate.low, estimate.high, distribution, method=estimate.method
        )


def _count_tail_resamples(count: int, tail_probability: float) -> int:
    """Returns the number of resamples beyond a bound, or -1 if `count` is too small to determine
    it."""
    return int(tail_probability * (count + 1) + 1e-9) - 1


def _validate_statistic(statistic: object, threshold: float | None, max_fpr: float | None) -> None:
    if max_fpr is not None and statistic != "roc_auc":
        raise ValueError(f"max_fpr applies only to 'roc_auc', not to {statistic!r}. Leave it out.")
    if isinstance(statistic, Rule) or statistic in ("roc_auc", "average_precision"):
        if threshold is not None:
            raise ValueError(f"{statistic!r} takes no threshold. Leave it out.")
        if isinstance(statistic, Rule) and get_record(statistic) is None:
            validate_rule(statistic)
            if has_row_costs(statistic):
                raise ValueError(
                    f"{statistic!r} has a cost for each row, which bootstrap does not take. "
                    "Without limits or a prevalence, the same choice comes from Cost(fn=1, fp=1) "
                    "with each row's cost of error as its sample_weight."
                )
            raise ValueError(f"{statistic!r} already allows for sampling. Leave out confidence.")
    elif statistic not in RATE_NAMES and not callable(statistic):
        raise ValueError(
            "statistic must be 'roc_auc', 'average_precision', a rule, or one of "
            f"{', '.join(RATE_NAMES)}; not {statistic!r}."
        )
    elif isinstance(statistic, type):
        raise TypeError(f"statistic is the class {statistic.__name__}. Pass an instance of a rule.")
    elif callable(statistic) and not accepts_one_argument(statistic):
        raise TypeError(
            f"statistic is called with one argument, the counts, but {statistic!r} needs others. "
            "For an area, pass 'roc_auc' or 'average_precision'."
        )
    elif threshold is None:
        raise ValueError(f"{statistic!r} is measured at a threshold. Pass threshold=.")
