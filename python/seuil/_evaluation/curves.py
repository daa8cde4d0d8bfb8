"""The statistics that only the report's plots and sliders show."""

from typing import NamedTuple

from seuil._evaluation.evaluation_record import EvaluationRecord
from seuil._evaluation.model_result import ModelResult
from seuil._evaluation.selection import select_threshold
from seuil._intervals.estimate import Estimate
from seuil._intervals.prevalence import compute_counts_per_1000
from seuil._stats.bands import estimate_net_benefit_band, estimate_roc_band, make_default_risks
from seuil._sweep.policy_rules import has_row_costs
from seuil._sweep.rates import grid
from seuil._sweep.rules import Cost
from seuil._typing import FloatArray
from seuil._utils.records import get_record

_COST_RATIOS = (0.1, 0.2, 0.5, 1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 100, 200, 500, 1000)
_PERCENTAGES = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 20, 30, 40, 50, 60, 70, 80, 90)


class Band(NamedTuple):
    x: FloatArray
    estimate: Estimate


class CostOutcome(NamedTuple):
    threshold: float
    #: Sensitivity, specificity and PPV.
    rates: tuple[float, float, float]
    #: False negatives and false positives.
    errors_per_1000: tuple[float, float]


class CostGrid(NamedTuple):
    """The least-cost threshold on validation, at each cost ratio and prevalence."""

    ratios: list[float]
    prevalences: list[float]
    #: The indices of the rule's own ratio and prevalence.
    start: tuple[int, int]
    outcomes: list[list[CostOutcome]]


def compute_roc_band(model: ModelResult) -> Band:
    record, specificities = get_record(model), grid(0.01)
    return Band(
        1 - specificities,
        estimate_roc_band(record.statistics, specificities, record.settings.confidence_level),
    )


def compute_decision_band(model: ModelResult) -> Band:
    record, risks = get_record(model), make_default_risks(model.test_curve.prevalence)[::2]
    return Band(
        risks, estimate_net_benefit_band(record.statistics, risks, record.settings.confidence_level)
    )


def compute_cost_grid(result: EvaluationRecord) -> CostGrid | None:
    """Returns None unless the best model was chosen under a `Cost` of two numbers."""
    rule, curve = result.settings.costs, result.best.validation_curve
    if (
        rule is None
        or has_row_costs(rule)
        or curve is None
        or result.best.is_decision
        or not 0 < curve.prevalence < 1
    ):
        return None
    ratio = float(rule.fn) / float(rule.fp) if rule.fn and rule.fp else 1.0
    prevalence = float(rule.prevalence or curve.prevalence)
    ratios = sorted({*_COST_RATIOS, ratio})
    prevalences = sorted({*(percentage / 100 for percentage in _PERCENTAGES), prevalence})

    def compute_outcome(ratio: float, prevalence: float) -> CostOutcome:
        choice = curve.best(Cost(fn=ratio, fp=1, prevalence=prevalence), result.candidates)
        return CostOutcome(
            select_threshold(choice, curve, result.candidates),
            (choice.sensitivity, choice.specificity, choice.ppv_at(prevalence)),
            compute_counts_per_1000(choice, prevalence)[1:],
        )

    start = ratios.index(ratio), prevalences.index(prevalence)
    return CostGrid(
        ratios, prevalences, start, [[compute_outcome(r, p) for p in prevalences] for r in ratios]
    )
