"""Whether the test rows meet each limit of a rule."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from operator import ge, gt, le, lt
from typing import Literal

from seuil._evaluation.model_metrics import Figures
from seuil._intervals.estimate import Estimate
from seuil._sweep.rules import Limit, MaxAlarms
from seuil._sweep.selection import compute_limited_metric
from seuil._utils.extras import set_public_module
from seuil._utils.records import Record

OPERATORS: dict[str, Callable[[float, float], bool]] = {">=": ge, "<=": le, ">": gt, "<": lt}

type Status = Literal["met", "violated", "inconclusive"]


@set_public_module
@dataclass(frozen=True)
class LimitCheck(Record):
    """One limit of the rule on the test rows, as in `model.limits`.

    Attributes
    ----------
    metric : str
        The rate that is limited, or "alarms" for their number.
    operator : {">=", "<="}
    target : float
        After `choose`, the target of `MaxAlarms` is a fraction of the validation rows, and its
        metric "alarm_rate".
    estimate : Estimate
        The metric on test.
    status : {"met", "violated", "inconclusive"}
        Whether all of the interval satisfies the limit, none of it, or only a part.
    """

    metric: str
    operator: Literal[">=", "<="]
    target: float
    estimate: Estimate
    status: Status

    def __str__(self) -> str:
        return f"{self.metric} {self.operator} {self.target:.10g}: {self.status}"


def check_limit(figures: Figures, limit: Limit, validation_weight: float | None) -> LimitCheck:
    """`validation_weight` is that of the rows that chose the threshold, if they are other rows."""
    metric, target = limit.metric, float(limit.target)
    if not isinstance(limit, MaxAlarms):
        estimate: Estimate = getattr(figures, metric)
    elif validation_weight is None:
        metric, estimate = (
            "alarms",
            Estimate(*[float(compute_limited_metric(limit, figures.test))] * 3),
        )
    else:
        metric, estimate, target = "alarm_rate", figures.alarm_rate, target / validation_weight
    operator: Literal[">=", "<="] = ">=" if limit.is_lower_bound else "<="
    return LimitCheck(metric, operator, target, estimate, get_status(estimate, operator, target))


def get_status(estimate: Estimate, operator: str, target: float) -> Status:
    """Whether the whole interval satisfies the comparison, none of it, or a part."""
    bounds = estimate.low, estimate.high
    if any(map(math.isnan, (estimate.value, *bounds))):
        return "inconclusive"
    satisfied = [OPERATORS[operator](bound, target) for bound in bounds]
    return "met" if all(satisfied) else "inconclusive" if any(satisfied) else "violated"
