"""The thresholds that could be a rule's choice in the population.

Resampling cannot find them all: a resample's threshold is always the score of a positive that was
seen, and it varies less than the threshold does between cohorts. So each cut is tested instead.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from seuil._inputs.samples import apply_threshold
from seuil._intervals.arithmetic import divide
from seuil._intervals.estimate import compute_critical_value
from seuil._intervals.jackknife import MIN_SQUARES
from seuil._intervals.proportion import BinomialProportion, compute_t_factor
from seuil._stats.operating_point import OperatingPoint
from seuil._stats.sample_statistics import SampleStatistics
from seuil._sweep.confusion import Choice, Confusion, get_totals, make_confusion
from seuil._sweep.count_table import get_scores, get_table
from seuil._sweep.policy_rules import get_objective_rule
from seuil._sweep.rule_compilation import compile_rule
from seuil._sweep.rule_queries import get_limits
from seuil._sweep.rules import (
    ClassRateLimit,
    Cost,
    EqualErrorRate,
    FBeta,
    Limit,
    Rule,
    Within,
    Youden,
)
from seuil._sweep.selection import compute_limited_metric
from seuil._sweep.sweep import Sweep
from seuil._typing import Array

#: The quantiles of Banerjee and Wellner's likelihood ratio for a monotone function, over those of
#: a chi-square.
_QUANTILE_RATIO = 0.6
#: That limit needs so many clusters in each class.
_MIN_CLUSTERS = 30
#: The most runs of one class by which a bound is extended.
_MAX_RUNS = 6
#: Where a rate's bounds are computed, to be interpolated. They bend most near 0 and 1.
_RATES = np.sin(np.linspace(0, math.pi / 2, 33)) ** 2
#: How far the rates and the prevalence move towards their bounds: points on a quarter circle.
_PERTURBATIONS = ((1.0, 0.0), (0.71, 0.71), (0.01, 1.0))


class _DesignEffects(NamedTuple):
    """The weight of each class that counts as one independent row."""

    positive: float
    negative: float


def compute_threshold_bounds(
    statistics: SampleStatistics, rule: Rule, choice: Choice, tail_probability: float
) -> tuple[float, float]:
    """The lowest and the highest threshold that the rows do not rule out."""
    curve = statistics.curve
    selected = int(get_table(curve).locate(np.array([choice.threshold]))[0])
    cost_ratios = _get_cost_ratios(statistics, get_objective_rule(rule), choice, tail_probability)
    rows = [selected]
    if cost_ratios:
        is_regular = (
            statistics.sizes.min_effective >= _MIN_CLUSTERS
            and not statistics.may_lack_misranked_cases
        )
        critical = compute_critical_value(tail_probability) ** 2 * (
            _QUANTILE_RATIO if is_regular else 1
        )
        design_effects = _DesignEffects(
            *(size.weight / size.min_effective for size in statistics.sizes[:2])
        )
        first, last = _invert_likelihood_ratio(
            curve, cost_ratios, selected, design_effects, critical
        )
        # A cluster's rows are rarely all between these cuts, so estimate the design effects there.
        for _ in range(0 if statistics.sizes.is_iid else 1 + is_regular):
            ranks = statistics.ranked.ranks
            between = OperatingPoint(
                statistics, (first < ranks) & (ranks <= last), 1 - 2 * tail_probability
            )
            design_effects = _estimate_design_effects(statistics, between, tail_probability)
            first, last = _invert_likelihood_ratio(
                curve, cost_ratios, selected, design_effects, critical
            )
        rows = _extend_to_next_event(curve, first, last, cost_ratios[0], design_effects)
    if not cost_ratios or isinstance(rule, Within):
        tables = _PerturbedTables(statistics, rule, choice.threshold, tail_probability)
        rows += _find_selected_range(rule, tables, selected)
        for limit in get_limits(rule):
            first, last = _find_feasible_range(limit, tables, selected)
            # The population has cuts between these and their neighbours, which may meet it too.
            rows = np.clip(rows, first - 1, last + 1).tolist()
    first, last = min(rows), max(rows)
    # Every threshold down to the next score makes the same cut.
    low = get_scores(curve).item(last + 1) if last + 1 < len(curve) else -math.inf
    return low, get_scores(curve).item(first)


def _extend_to_next_event(
    curve: Sweep, first: int, last: int, cost_ratio: float, design_effects: _DesignEffects
) -> list[int]:
    """Moves one bound along its run of the class that is the more frequent near the optimum, where
    the deviance is too discrete for its limit. It stops after a few runs of the expected length."""
    odds = cost_ratio * design_effects.positive / design_effects.negative
    if odds > 1:
        end = curve.fp[last] + _MAX_RUNS * (odds - 1) * design_effects.negative
        ends = curve.tp.searchsorted(curve.tp[last], "right"), curve.fp.searchsorted(end, "right")
        return [first, int(min(ends)) - 1]
    start = curve.tp[first] - _MAX_RUNS * (divide(1.0, odds) - 1) * design_effects.positive
    return [int(max(curve.fp.searchsorted(curve.fp[first]), curve.tp.searchsorted(start))), last]


def _estimate_design_effects(
    statistics: SampleStatistics, operating_point: OperatingPoint, tail_probability: float
) -> _DesignEffects:
    """Estimates the design effects from how the fraction of each class that is flagged varies
    between clusters."""
    positive, negative, is_iid = statistics.sizes
    if is_iid:
        return _DesignEffects(positive.row_weight, negative.row_weight)
    design_effects = []
    for size, rate in ((positive, "sensitivity"), (negative, "fpr")):
        statistic = operating_point.make_proportion(rate)
        binomial, row_count = statistic.value * (1 - statistic.value), statistic.size
        if (
            min(binomial, statistic.variance) > MIN_SQUARES
            and not statistics.may_lack_misranked_cases
        ):
            row_count = binomial / statistic.variance
        row_count *= compute_t_factor(tail_probability, statistic.degrees_of_freedom)
        # The heavy rows may be the ones that were missed, so assume no less than a heavy row.
        design_effects.append(
            max(size.weight / row_count, statistics.missing_weights[rate == "fpr"])
        )
    return _DesignEffects(*design_effects)


def _get_cost_ratios(
    statistics: SampleStatistics, rule: Rule, choice: Choice, tail_probability: float
) -> list[float]:
    """Returns the cost ratios (false negative / false positive) that `rule` implies. The list is
    empty for a rule that has none."""
    if isinstance(rule, Youden):
        return [choice.negatives / choice.positives]
    if isinstance(rule, FBeta):
        # The F-score is greatest where the risk is that score over 1 + beta ** 2. With few
        # clusters, the score's own error matters.
        operating_point = OperatingPoint(
            statistics,
            apply_threshold(statistics.samples, choice.threshold),
            1 - 2 * tail_probability,
        )
        score = operating_point.estimate_function(lambda counts: counts.f_beta(rule.beta))
        bounds = (
            (score.low, score.high)
            if statistics.sizes.min_effective < _MIN_CLUSTERS
            else [score.value]
        )
        return [divide(1 + rule.beta * rule.beta, bound) - 1 for bound in bounds]
    if not isinstance(rule, Cost):
        return []
    cost_ratio = divide(float(rule.fn), float(rule.fp))
    if rule.prevalence is not None:
        odds = float(rule.prevalence) / (1 - float(rule.prevalence))
        cost_ratio *= odds * choice.negatives / choice.positives
    return [cost_ratio]


def _invert_likelihood_ratio(
    curve: Sweep,
    cost_ratios: list[float],
    selected: int,
    design_effects: _DesignEffects,
    critical: float,
) -> tuple[int, int]:
    """Returns the first and last cuts for which a likelihood ratio test cannot reject that the
    rows between them and `selected` break even."""
    from scipy.special import rel_entr

    positives = np.abs(curve.tp - curve.tp[selected]) / design_effects.positive
    negatives = np.abs(curve.fp - curve.fp[selected]) / design_effects.negative
    is_possible = np.zeros(len(curve), bool)
    for cost_ratio in cost_ratios:
        odds_against = min(
            max(cost_ratio * design_effects.positive / design_effects.negative, 1e-100), 1e100
        )
        expected = (positives + negatives) / (1 + odds_against)
        deviance = 2 * (
            rel_entr(positives, expected) + rel_entr(negatives, expected * odds_against)
        )
        is_possible |= deviance <= critical
    rows = np.flatnonzero(is_possible)
    return int(rows[0]), int(rows[-1])


class _PerturbedTables:
    """Yields the sweep with its two rates and its prevalence moved towards their bounds, in
    every direction. The first table has the most favorable rates."""

    def __init__(
        self, statistics: SampleStatistics, rule: Rule, threshold: float, tail_probability: float
    ) -> None:
        self.curve = curve = statistics.curve
        predicted = apply_threshold(statistics.samples, threshold)
        operating_point = OperatingPoint(statistics, predicted, 1 - 2 * tail_probability)
        design_effects = _estimate_design_effects(statistics, operating_point, tail_probability)
        self._tp = _compute_rate_bounds(curve.tp, design_effects.positive, tail_probability)
        self._fp = _compute_rate_bounds(curve.fp, design_effects.negative, tail_probability)
        ignores_prevalence = isinstance(rule, ClassRateLimit | EqualErrorRate)
        self._perturbations = _PERTURBATIONS[:1] if ignores_prevalence else _PERTURBATIONS
        self._prevalence = operating_point.interval("prevalence")

    def __iter__(self) -> Iterator[Confusion]:
        curve, prevalence = self.curve, self._prevalence
        total_count = curve.positives + curve.negatives
        for rate_step, prevalence_step in self._perturbations:
            tps = [(1 - rate_step) * curve.tp / curve.positives + rate_step * b for b in self._tp]
            fps = [(1 - rate_step) * curve.fp / curve.negatives + rate_step * b for b in self._fp]
            if prevalence_step == 1:
                # The rates barely move, so one direction is enough.
                tps, fps = tps[:1], fps[:1]
            moves = (bound - prevalence.value for bound in (prevalence.low, prevalence.high))
            fractions = {prevalence.value + prevalence_step * move for move in moves}
            for fraction, tp, fp in product(fractions, tps[::-1], fps):
                tp, fp = tp * (total_count * fraction), fp * (total_count * (1 - fraction))
                yield make_confusion(tp, fp, tp.item(-1), fp.item(-1))


def _find_feasible_range(limit: Rule, tables: _PerturbedTables, selected: int) -> tuple[int, int]:
    """The first and last cuts that meet a limit in any of the tables."""
    assert isinstance(limit, Limit)
    sign = 1 if limit.is_lower_bound else -1
    meets = np.any(
        [sign * compute_limited_metric(limit, table) >= sign * limit.target for table in tables],
        axis=0,
    )
    meets[selected] = True
    rows = np.flatnonzero(meets)
    return int(rows[0]), int(rows[-1])


def _find_selected_range(rule: Rule, tables: _PerturbedTables, selected: int) -> list[int]:
    """The first and last cuts that the rule chooses in any of the tables."""
    selections = [
        compile_rule(rule, get_totals(t)).find_best_among(t.tp, t.fp, get_totals(t)) for t in tables
    ]
    rows = [selected, *(best[0] for best in selections if best)]
    if not all(selections):
        # A limit may be out of reach. The choice then lies away from that of the most favorable
        # table, or on either side if that is the selected one.
        favorable = selections[0][0] if selections[0] else selected
        rows += [0] * (favorable >= selected) + [len(tables.curve) - 1] * (favorable <= selected)
    # A limit is crossed somewhere between the chosen cut and a neighbour.
    return [max(min(rows) - 1, 0), max(rows)]


def _compute_rate_bounds(
    counts: Array, design_effect: float, tail_probability: float
) -> tuple[Array, Array]:
    """The bounds of a class's flagged fraction. They rise at every cut, as in a large
    population."""
    total = counts.item(-1)
    effective_size = total / design_effect
    increments = np.linspace(0, 1e-6, len(counts))
    low, high = (
        np.interp(counts / total, _RATES, bound) * (1 - 1e-6) + increments
        for bound in BinomialProportion(_RATES * effective_size, effective_size).compute_bounds(
            tail_probability, "exact"
        )
    )
    high[0] = 0
    low[-1] = high[-1] = 1
    return low, high
