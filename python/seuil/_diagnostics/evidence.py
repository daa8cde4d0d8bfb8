"""The tests and effect sizes that several checks share."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from seuil._evaluation.model_metrics import Figures
from seuil._evaluation.model_result import ModelResult
from seuil._evaluation.policy_record import ThresholdSelection
from seuil._evaluation.predictions import Predictions, compute_test_size
from seuil._intervals.estimate import compute_two_sided_p
from seuil._stats.sample_statistics import ClassSize
from seuil._utils.records import get_record

CLASS_RATES = ("sensitivity", "specificity")


class EffectiveProportion(NamedTuple):
    """A proportion with its effective sample size."""

    value: float
    size: float

    @property
    def is_known(self) -> bool:
        return self.size >= 1 and not math.isnan(self.value)

    def test_against(self, expected: float) -> float:
        """Returns the p-value of the two-sided likelihood ratio test of the value `expected`."""
        return compute_two_sided_p(math.sqrt(self.compute_deviance(expected)))

    def test_difference(self, other: EffectiveProportion) -> float:
        """Returns the p-value of the two-sided likelihood ratio test of equal proportions."""
        pooled = (self.value * self.size + other.value * other.size) / (self.size + other.size)
        return compute_two_sided_p(
            math.sqrt(self.compute_deviance(pooled) + other.compute_deviance(pooled))
        )

    def compute_deviance(self, expected: float) -> float:
        terms = ((self.value, expected), (1 - self.value, 1 - expected))
        logs = (a * math.log(a / max(b, 1e-300)) for a, b in terms if a > 1e-15)
        return max(2 * self.size * sum(logs), 0.0)


def estimate_proportion(figures: Figures, rate: str) -> EffectiveProportion:
    size = compute_test_size(get_record(figures).operating_point, rate)
    return EffectiveProportion(getattr(figures.test, rate), size)


def get_class_size(figures: Figures, rate: str) -> ClassSize:
    """Returns the size of the class that `rate`, one of `CLASS_RATES`, is measured on."""
    sizes = get_record(figures).statistics.sizes
    return sizes.positive if rate == "sensitivity" else sizes.negative


def is_large_difference(a: float, b: float, *, points: float, times: float) -> bool:
    """Returns whether two rates differ by `points`, or their error rates by the factor `times`."""
    return abs(a - b) >= points or 1 - min(a, b) > times * (1 - max(a, b))


def use_default_intervals(figures: Figures) -> Figures:
    """Returns the estimates with default 95% intervals, so that no finding depends on options."""
    record = get_record(figures)
    defaults: dict[str, Any] = {
        "confidence_level": 0.95,
        "proportion_method": None,
        "auc_method": None,
    }
    if all(getattr(record.settings, name) == value for name, value in defaults.items()):
        return figures
    settings = replace(record.settings, **defaults)
    return Figures(Predictions(record.statistics, record.predicted, record.row_costs, settings))


def get_held_out_policy(model: ModelResult) -> ThresholdSelection | None:
    """Returns the policy, if it was chosen on other rows than those measured."""
    return get_record(model).policy if model.fold_thresholds is None else None


def estimate_on_validation(
    model: ModelResult, rate: str, alarm_rate: float | None = None
) -> EffectiveProportion | None:
    """`alarm_rate` gives the size of a predictive value at another threshold than the policy's."""
    if (policy := get_held_out_policy(model)) is None:
        return None
    record, counts = get_record(policy), policy.validation[model.name]
    alarm_rate = counts.alarm_rate if alarm_rate is None else alarm_rate
    size = {
        "sensitivity": record.summaries[model.name].effective_positives,
        "specificity": record.summaries[model.name].effective_negatives,
        "ppv": record.effective_cases * alarm_rate,
        "npv": record.effective_cases * (1 - alarm_rate),
        "alarm_rate": record.effective_cases,
    }[rate]
    return EffectiveProportion(getattr(counts, rate), size)
