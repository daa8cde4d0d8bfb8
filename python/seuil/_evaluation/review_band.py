"""The three zones of a policy with two thresholds, on the test rows."""

from dataclasses import dataclass, replace

import numpy as np

from seuil._evaluation.limit_checks import LimitCheck, check_limit
from seuil._evaluation.model_metrics import Figures
from seuil._evaluation.predictions import Predictions
from seuil._intervals.estimate import Estimate
from seuil._sweep.rule_queries import get_limits
from seuil._typing import Array, BoolArray
from seuil._utils.extras import set_public_module
from seuil._utils.records import InternalRecord, Record

ZONE_NAMES = ("negative", "review", "positive")


@set_public_module
@dataclass(frozen=True)
class Zone(Record):
    """The rows that get one action.

    Attributes
    ----------
    positives, negatives
        Their numbers, or their weights.
    fraction
        Of all rows.
    prevalence
        The fraction of them that is positive.
    likelihood_ratio
        The factor by which falling in this zone multiplies the odds.
    """

    positives: float
    negatives: float
    fraction: Estimate
    prevalence: Estimate
    likelihood_ratio: Estimate


@set_public_module
@dataclass(frozen=True, eq=False)
class ReviewBandResult(Record):
    """How two thresholds divide the test rows.

    Attributes
    ----------
    lower_threshold, upper_threshold
        A row is under review from the first up to, and not at, the second.
    negative, review, positive
        The three zones.
    upper
        The estimates at the upper threshold.
    limits
        Each limit of the upper rule, with its status on test.
    """

    lower_threshold: float
    upper_threshold: float
    negative: Zone
    review: Zone
    positive: Zone
    upper: Figures
    limits: list[LimitCheck]

    @property
    def zones(self) -> dict[str, Zone]:
        """The zones by name, from the lowest scores."""
        return {name: getattr(self, name) for name in ZONE_NAMES}

    @property
    def counts(self) -> Array:
        """The positives and the negatives of each zone, as three rows."""
        return np.array([[zone.positives, zone.negatives] for zone in self.zones.values()])


@dataclass(frozen=True, eq=False)
class UpperThreshold(InternalRecord, tag="upper threshold"):
    threshold: float
    #: Whether each test row is predicted positive.
    predicted: BoolArray


def measure_band(
    lower: Predictions,
    lower_threshold: float,
    upper: UpperThreshold,
    validation_weight: float | None,
) -> ReviewBandResult:
    def measure_zone(is_inside: BoolArray) -> Zone:
        figures = Figures(Predictions(lower.statistics, is_inside, None, settings))
        return Zone(
            figures.test.tp, figures.test.fp, figures.alarm_rate, figures.ppv, figures.lr_positive
        )

    settings = replace(lower.settings, rule=lower.settings.upper_rule, upper_rule=None)
    negative, review, positive = map(
        measure_zone, (~lower.predicted, lower.predicted & ~upper.predicted, upper.predicted)
    )
    figures = Figures(Predictions(lower.statistics, upper.predicted, None, settings))
    limits = [check_limit(figures, limit, validation_weight) for limit in get_limits(settings.rule)]
    return ReviewBandResult(
        lower_threshold, upper.threshold, negative, review, positive, figures, limits
    )
