"""Selecting each model's operating point under a rule, and then the best model."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from seuil._errors import NoThresholdError
from seuil._evaluation.dataset import Dataset
from seuil._evaluation.predictions import DECISION_THRESHOLD
from seuil._evaluation.threshold_rounding import round_threshold_in_gap
from seuil._inputs.samples import ValidatedSamples, apply_threshold
from seuil._inputs.scalars import round_thresholds, validate_float, validate_floats
from seuil._sweep.confusion import Choice, get_cut, make_confusion, replace_rule
from seuil._sweep.policy_rules import (
    PolicyRule,
    ReviewBand,
    get_cost_rule,
    get_lower_rule,
    get_objective_rule,
    has_row_costs,
)
from seuil._sweep.row_costs import compute_cost_weights, select_by_row_costs
from seuil._sweep.rule_compilation import compile_rule
from seuil._sweep.rule_queries import get_limits, map_limits
from seuil._sweep.rules import (
    AnyRule,
    ClassRateLimit,
    EqualErrorRate,
    GuaranteeableLimit,
    MinSensitivity,
    Rule,
    Youden,
)
from seuil._sweep.selection import find_maximum_indices, meets_limits
from seuil._sweep.sweep import Sweep, sweep_samples
from seuil._typing import Array
from seuil._utils.messages import Message
from seuil._utils.records import get_record

# Sums of weights or costs are equal if their ratio is below this.
_SUM_TOLERANCE = 1 + 1e-12


def select_operating_points(
    dataset: Dataset,
    curves: dict[Hashable, Sweep],
    decisions: tuple[Hashable, ...],
    rule: AnyRule,
    candidates: ArrayLike | None,
    data_name: str = "validation",
) -> dict[Hashable, Choice]:
    """Each model's cut, at an exact score or at a candidate."""
    model_count = len(curves) - len(decisions)
    choices = {}
    for name, curve in curves.items():
        samples = dataset.models[name]
        try:
            if name in decisions:
                choices[name] = _measure_decision(samples, curve, rule, dataset.costs)
            else:
                choices[name] = _select_for_model(
                    samples, curve, rule, dataset.costs, candidates, model_count
                )
        except NoThresholdError as error:
            raise NoThresholdError(Message(t"for {name!r} on {data_name}, {error}")) from None
    return choices


def select_bands(
    dataset: Dataset,
    curves: dict[Hashable, Sweep],
    decisions: tuple[Hashable, ...],
    rule: PolicyRule,
    candidates: ArrayLike | None,
    data_name: str = "validation",
) -> tuple[dict[Hashable, Choice], dict[Hashable, Choice] | None]:
    """Each model's cut under `rule` and, for a `ReviewBand`, its upper cut."""
    lower = select_operating_points(
        dataset, curves, decisions, get_lower_rule(rule), candidates, data_name
    )
    if not isinstance(rule, ReviewBand):
        return lower, None
    upper = select_operating_points(
        replace(dataset, costs=None), curves, decisions, rule.upper, candidates, data_name
    )
    for name in curves:
        if upper[name].threshold < lower[name].threshold:
            # The cuts cross, so the band is empty, and its one threshold must satisfy both rules.
            try:
                choice = _select_for_model(
                    dataset.models[name],
                    curves[name],
                    _combine_rules(rule),
                    dataset.costs,
                    candidates,
                    len(curves) - len(decisions),
                )
            except NoThresholdError:
                raise NoThresholdError(
                    f"for {name!r} on {data_name}, the upper rule of {rule!r} chooses a lower "
                    "threshold than the lower rule, and no threshold satisfies both. Swap the "
                    "rules, or relax one."
                ) from None
            lower[name], upper[name] = (replace_rule(choice, r) for r in (rule.lower, rule.upper))
    return lower, upper


def _combine_rules(band: ReviewBand) -> Rule:
    """Returns the lower rule within the limits of the upper one."""
    limits = get_limits(band.upper)
    return band.lower.within(*limits) if limits else band.lower


def select_thresholds(
    choices: dict[Hashable, Choice],
    curves: dict[Hashable, Sweep],
    decisions: tuple[Hashable, ...],
    candidates: ArrayLike | None,
) -> dict[Hashable, float]:
    """The thresholds to use on new cases."""
    return {
        name: _select_decision_threshold(candidates)
        if name in decisions
        else select_threshold(choice, curves[name], candidates)
        for name, choice in choices.items()
    }


def select_threshold(choice: Choice, curve: Sweep, candidates: ArrayLike | None) -> float:
    """Returns a threshold for new cases that makes the cut of `choice` on `curve`."""
    if candidates is None:
        return round_threshold_in_gap(curve, choice.threshold)
    values = validate_floats(candidates, "candidates")
    rounded = round_thresholds(values, get_record(curve).dtype, "candidates")
    return float(values[rounded == choice.threshold].max())


def _select_decision_threshold(candidates: ArrayLike | None) -> float:
    """Returns a threshold that leaves a decision unchanged: a candidate, if one does."""
    values = validate_floats(() if candidates is None else candidates, "candidates")
    return max(
        values[(values > 0) & (values <= DECISION_THRESHOLD)].tolist(), default=DECISION_THRESHOLD
    )


def select_best_models(
    choices: dict[Hashable, Choice], curves: dict[Hashable, Sweep], rule: AnyRule
) -> list[Hashable]:
    """The models that the rule prefers at their thresholds, from the highest AUC."""
    if len(choices) == 1:
        return list(choices)
    # Only decisions can miss a limit. If they all do, the AUC decides.
    names = [name for name, choice in choices.items() if meets_limits(choice, rule)]
    tied = _find_best_indices([choices[name] for name in names], rule) if names else []
    best = [names[index] for index in sorted(tied)] or list(choices)
    if len(best) == 1:
        return best
    aucs = dict(zip(best, _merge_close([curves[name].roc_auc() for name in best]), strict=True))
    return sorted(best, key=lambda name: -aucs[name])


def _merge_close(values: list[float]) -> list[float]:
    """Gives one value to those that differ only because two models sum weights in other orders."""
    return [min(other for other in values if value <= other * _SUM_TOLERANCE) for value in values]


def _find_best_indices(choices: list[Choice], rule: AnyRule) -> list[int]:
    """The positions of the best of some choices, all of which meet the rule's limits."""
    rule = get_objective_rule(rule)
    tps, fps = [choice.tp for choice in choices], [choice.fp for choice in choices]
    if isinstance(tps[0], float):
        tps, fps = _merge_close(tps), _merge_close(fps)
    tp, fp = np.array([tps, fps])
    totals = max(c.positives for c in choices), max(c.negatives for c in choices)
    if has_row_costs(rule):
        costs_by_model = _merge_close([choice.cost() for choice in choices])
        return [index for index, cost in enumerate(costs_by_model) if cost == min(costs_by_model)]
    if isinstance(rule, GuaranteeableLimit):
        rule = replace(rule, target=0.0, confidence=None)
    elif isinstance(rule, EqualErrorRate):
        # The best model has the lowest error rates, however equal those of another are.
        rule = Youden()
    if isinstance(rule, Rule):
        return compile_rule(rule, totals).without_limits().find_best_among(tp, fp, totals)
    objective_values = rule(make_confusion(tp, fp, *totals))
    return (
        []
        if np.isnan(objective_values).all()
        else list(find_maximum_indices(objective_values, len(tp)).tolist())
    )


def _measure_decision(
    samples: ValidatedSamples, curve: Sweep, rule: AnyRule, costs: Array | None
) -> Choice:
    cost = None
    if costs is not None:
        is_wrong = apply_threshold(samples, DECISION_THRESHOLD) != samples.positive
        cost = float(compute_cost_weights(samples, costs, get_cost_rule(rule))[is_wrong].sum())
    return Choice(get_cut(curve.at(DECISION_THRESHOLD)), np.array([DECISION_THRESHOLD]), rule, cost)


def _select_for_model(
    samples: ValidatedSamples,
    curve: Sweep,
    rule: AnyRule,
    costs: Array | None,
    candidates: ArrayLike | None,
    model_count: int,
) -> Choice:
    if isinstance(rule, ClassRateLimit) and rule.confidence:
        return _select_guaranteed(samples, curve, rule, candidates, model_count)

    def resolve_guarantee(part: Rule) -> Rule:
        if not (isinstance(part, GuaranteeableLimit) and part.confidence):
            return part
        if isinstance(part, ClassRateLimit):
            choice = _select_guaranteed(samples, curve, part, None, model_count)
            return type(part)(getattr(choice, part.metric))
        if samples.clusters is not None:
            raise ValueError(
                f"{part!r} holds for independent rows, and some patients have several. Keep one "
                "row for each patient, chosen at random."
            )
        return _divide_risk(part, model_count)

    resolved = map_limits(rule, resolve_guarantee) if isinstance(rule, Rule) else rule
    if costs is not None and isinstance(resolved, Rule):
        return replace_rule(select_by_row_costs(samples, resolved, costs, candidates), rule)
    return replace_rule(curve.best(resolved, candidates), rule)


def _divide_risk[G: GuaranteeableLimit](rule: G, model_count: int) -> G:
    """Applies a Bonferroni adjustment over the models, since the best one is selected
    afterwards."""
    risk = 1 - validate_float(rule.confidence, "confidence")
    return replace(rule, confidence=1 - risk / model_count) if model_count > 1 else rule


def _select_guaranteed(
    samples: ValidatedSamples,
    curve: Sweep,
    rule: ClassRateLimit,
    candidates: ArrayLike | None,
    model_count: int,
) -> Choice:
    independent = curve
    if samples.clusters is not None and not samples.is_weighted:
        independent = sweep_samples(
            _take_worst_per_cluster(samples, isinstance(rule, MinSensitivity))
        )
    try:
        choice = independent.best(_divide_risk(rule, model_count), candidates)
    except NoThresholdError as error:
        note = f" The risk of {rule!r} is divided among {model_count} models." * (model_count > 1)
        raise NoThresholdError(Message(t"{error}{note}")) from None
    return Choice(get_cut(curve.at(choice.threshold)), choice.ties, rule)


def _take_worst_per_cluster(samples: ValidatedSamples, positive: bool) -> ValidatedSamples:
    """A guarantee needs independent cases, so in its class each patient gives one score."""
    assert samples.clusters is not None
    is_in_class, sign = samples.positive == positive, 1 if positive else -1
    worst = np.full(samples.clusters.count, np.inf, samples.scores.dtype)
    np.minimum.at(worst, samples.clusters.codes[is_in_class], sign * samples.scores[is_in_class])
    worst = sign * worst[worst < np.inf]
    labels = np.concatenate([np.full(len(worst), positive), samples.positive[~is_in_class]])
    return ValidatedSamples(
        labels, np.concatenate([worst, samples.scores[~is_in_class]]), None, samples.dtype
    )
