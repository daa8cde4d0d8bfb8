"""One model's predictions on some rows, with the settings under which they are measured."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

from seuil._evaluation.dataset import Subgroup
from seuil._evaluation.leakage import DatasetFingerprint
from seuil._evaluation.terminology import ClassNames
from seuil._inputs.samples import ValidatedSamples
from seuil._intervals.proportion import ProportionMethod, compute_t_factor
from seuil._stats.auc import AucMethod
from seuil._stats.operating_point import OperatingPoint
from seuil._stats.sample_statistics import SampleStatistics
from seuil._sweep.policy_rules import get_cost_rule, get_objective_rule
from seuil._sweep.row_costs import compute_cost_weights
from seuil._sweep.rules import (
    Cost,
    EqualErrorRate,
    FBeta,
    Limit,
    MinNPV,
    MinSensitivity,
    Rule,
    Youden,
)
from seuil._typing import Array, BoolArray
from seuil._utils.records import InternalRecord

#: The threshold that leaves a column of 0 and 1 unchanged.
DECISION_THRESHOLD = 1.0

#: The estimates that every `Figures` has at its threshold.
_RATES = ("sensitivity", "specificity", "ppv", "npv", "alarm_rate", "lr_positive", "lr_negative")

# Approximately the tail probability of the tests behind the findings.
_TEST_TAIL_PROBABILITY = 0.002


def get_objective_metric(rule: object) -> str | None:
    """The attribute of `Figures` that a built-in rule optimises."""
    match get_objective_rule(rule):
        case Cost():
            return "cost"
        case FBeta(beta):
            return "f1" if beta == 1 else "f_beta"
        case Youden():
            return "youden"
        case EqualErrorRate():
            return "sensitivity_minus_specificity"
        case MinSensitivity() | MinNPV():
            return "specificity"
        case Limit():
            return "sensitivity"
    return None


@dataclass(frozen=True)
class Settings(InternalRecord, tag="settings"):
    """What every estimate of an evaluation shares."""

    confidence_level: float
    #: None for a function, which says nothing about what to measure.
    rule: Rule | None
    prevalences: tuple[float, ...]
    class_names: ClassNames
    site: Hashable
    #: The number of models, among which a check's significance level is divided.
    model_count: int
    #: The number of test patients who are also among the validation rows, if that was allowed.
    shared_patients: int = 0
    #: The validation rows, if the test rows were checked against them.
    validation_fingerprint: DatasetFingerprint | None = None
    proportion_method: ProportionMethod = None
    auc_method: AucMethod = None
    #: That of a `ReviewBand`, whose lower rule is `rule`.
    upper_rule: Rule | None = None

    @property
    def costs(self) -> Cost | None:
        return get_cost_rule(self.rule)

    @property
    def outcome(self) -> str | None:
        return self.class_names.outcome

    @property
    def objective(self) -> str | None:
        return get_objective_metric(self.rule)

    @property
    def metrics(self) -> list[str]:
        """The attributes of `Figures` that every output gives."""
        return list(
            dict.fromkeys([*_RATES, *filter(None, [self.objective]), "auc", "average_precision"])
        )


@dataclass(frozen=True, eq=False)
class Predictions(InternalRecord, tag="predictions"):
    """The record behind `Figures`."""

    statistics: SampleStatistics
    #: Whether each row is predicted positive.
    predicted: BoolArray
    #: The cost of misclassifying each row, if the rule reads that from columns.
    row_costs: Array | None
    settings: Settings

    @property
    def samples(self) -> ValidatedSamples:
        return self.statistics.samples

    @cached_property
    def operating_point(self) -> OperatingPoint:
        return OperatingPoint(self.statistics, self.predicted, self.settings.confidence_level)

    @cached_property
    def cost_point(self) -> OperatingPoint:
        """The rows weighted by their own costs, so that each cell is a sum of costs."""
        assert self.row_costs is not None
        weights = compute_cost_weights(self.samples, self.row_costs, self.settings.costs)
        samples = replace(self.samples, weights=weights).take(has_cost := weights > 0)
        return OperatingPoint(
            SampleStatistics(samples), self.predicted[has_cost], self.settings.confidence_level
        )

    def take(self, group: Subgroup) -> Predictions:
        rows, samples = group
        row_costs = None if self.row_costs is None else self.row_costs[rows]
        statistics = SampleStatistics(
            replace(samples, scores=self.samples.scores[rows], dtype=self.samples.dtype)
        )
        return Predictions(statistics, self.predicted[rows], row_costs, self.settings)


def compute_test_size(operating_point: OperatingPoint, rate: str) -> float:
    """Returns a proportion's effective sample size, for use in a test."""
    statistic = operating_point.make_proportion(rate)
    # A variance from few clusters is itself uncertain, which matters more far in the tail.
    return float(
        statistic.size * compute_t_factor(_TEST_TAIL_PROBABILITY, statistic.degrees_of_freedom)
    )


def are_decisions(scores: Array) -> bool:
    """Whether the scores are only 0 and 1."""
    return not len(scores) or (scores[0] in (0, 1) and bool(((scores == 0) | (scores == 1)).all()))
