"""The paired comparison of every two models on the same test rows."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from seuil._evaluation.model_metrics import Figures
from seuil._evaluation.model_result import ModelResult
from seuil._evaluation.predictions import Predictions
from seuil._intervals.estimate import Difference
from seuil._intervals.prevalence import compute_class_sizes_per_1000
from seuil._intervals.statistic import Statistic
from seuil._stats.auc import AucComparison, compare_aucs
from seuil._stats.hypothesis_tests import McNemar, adjust_holm
from seuil._stats.paired import PairedPredictions
from seuil._stats.row_costs import make_row_cost
from seuil._sweep.confusion import get_totals
from seuil._sweep.policy_rules import has_row_costs
from seuil._sweep.rules import Cost
from seuil._utils.extras import set_public_module
from seuil._utils.records import Record, get_record


@set_public_module
@dataclass(frozen=True)
class AdjustedP(Record):
    """P-values with Holm's adjustment for the number of pairs, as in `comparison.holm`.

    Attributes
    ----------
    auc, positives, negatives : float
        Each adjusts the `p_value` of the comparison's attribute of the same name.
    """

    auc: float
    positives: float
    negatives: float


@set_public_module
@dataclass(frozen=True)
class Comparison(Record):
    """Two models on the same test rows, each at its own threshold, as in `result.comparisons`.

    Attributes
    ----------
    a, b
        The models' names.
    auc : AucComparison
        The paired test of their AUCs.
    sensitivity, specificity, ppv, net_benefit : Difference
        The metric of `a` minus that of `b`, with its interval and `p_value`. So `a` is at most 5
        points less sensitive than `b` if `sensitivity.low > -0.05`.
    net_benefit_risk : float
        The threshold probability of `net_benefit`: `fp / (fn + fp)` under a `Cost`
        of two numbers, and otherwise the prevalence.
    positives, negatives : McNemar
        The cases of each class that only one of them gets right. A lower threshold gains on the
        positives and loses on the negatives, so read the two together. The p-values are
        those of `sensitivity` and `specificity`.
    holm : AdjustedP
        The three p-values, adjusted for the number of pairs.
    is_trade : bool
        Whether one model finds more positives and the other raises fewer false alarms.
    cost : Difference or None
        The cost of `a` minus that of `b`, under any `Cost`.
    """

    a: Any
    b: Any
    auc: AucComparison
    sensitivity: Difference
    specificity: Difference
    ppv: Difference
    net_benefit: Difference
    net_benefit_risk: float
    positives: McNemar
    negatives: McNemar
    holm: AdjustedP
    is_trade: bool
    cost: Difference | None = None


def compare_models(models: Sequence[ModelResult]) -> list[Comparison]:
    unadjusted = [compare_pair(a, b, (a.name, b.name)) for a, b in combinations(models, 2)]
    adjusted = [
        adjust_holm([getattr(pair, test).p_value for pair in unadjusted])
        for test in ("auc", "positives", "negatives")
    ]
    return [
        replace(pair, holm=AdjustedP(*p_values))
        for pair, *p_values in zip(unadjusted, *adjusted, strict=True)
    ]


def compare_pair(first: Figures, second: Figures, names: tuple[Hashable, Hashable]) -> Comparison:
    """Compares two models on the same rows, with no adjustment for other pairs."""
    a, b = get_record(first), get_record(second)
    confidence_level, rule, risk = (
        a.settings.confidence_level,
        a.settings.costs,
        first.test.prevalence,
    )
    if rule is not None and not has_row_costs(rule):
        risk = float(rule.fp) / (float(rule.fn) + float(rule.fp))
    auc = compare_aucs(a.statistics, b.statistics, confidence_level, a.settings.auc_method)
    paired = PairedPredictions(a.statistics, a.predicted, b.predicted)
    sensitivity = paired.compare_sensitivity().estimate_difference(confidence_level)
    specificity = paired.compare_specificity().estimate_difference(confidence_level)
    positives = _count_discordant(a, b, sensitivity, positive=True)
    negatives = _count_discordant(a, b, specificity, positive=False)
    return Comparison(
        a=names[0],
        b=names[1],
        auc=auc,
        sensitivity=sensitivity,
        specificity=specificity,
        ppv=paired.compare_ppv().estimate_difference(confidence_level),
        net_benefit=paired.compare_net_benefit(risk).estimate_difference(confidence_level),
        net_benefit_risk=risk,
        positives=positives,
        negatives=negatives,
        holm=AdjustedP(auc.p_value, positives.p_value, negatives.p_value),
        is_trade=bool(sensitivity.value * specificity.value < 0),
        cost=None
        if rule is None
        else _compare_cost(a, b, paired, rule).estimate_difference(confidence_level),
    )


def _compare_cost(
    a: Predictions, b: Predictions, paired: PairedPredictions, rule: Cost
) -> Statistic:
    prevalence = None if rule.prevalence is None else float(rule.prevalence)
    if a.row_costs is not None:
        return make_row_cost(a.statistics, a.row_costs, prevalence, a.predicted, b.predicted)
    positives, negatives = get_totals(a.operating_point.counts)
    if prevalence is not None:
        positives, negatives = compute_class_sizes_per_1000(prevalence)
    return paired.compare_cost(float(rule.fn) * positives, float(rule.fp) * negatives)


def _count_discordant(
    a: Predictions, b: Predictions, difference: Difference, *, positive: bool
) -> McNemar:
    differs = (a.samples.positive == positive) & (a.predicted != b.predicted)
    only_a, only_b = (int(np.count_nonzero(differs & (m.predicted == positive))) for m in (a, b))
    return McNemar(only_a, only_b, difference.p_value)
