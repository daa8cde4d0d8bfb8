"""The names of the classes and the metrics, and descriptions of rules and thresholds."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from seuil._evaluation.cases import Cases
from seuil._sweep.policy_rules import PolicyRule, ReviewBand, get_objective_rule
from seuil._sweep.rule_queries import describe_rule, is_guarantee
from seuil._sweep.rules import (
    Cost,
    EqualErrorRate,
    FBeta,
    Limit,
    MaxAlarms,
    MinNPV,
    MinSensitivity,
    Within,
    Youden,
    is_cost_column,
)
from seuil._utils.formatting import (
    format_count,
    format_count_with_noun,
    format_exact_percent,
    join_with_and,
)
from seuil._utils.records import InternalRecord
from seuil._utils.versioned_json import MISSING_GROUP

#: The rates that a rule can limit, as sentences name them.
RATE_LABELS = {
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "alarm_rate": "alarm rate",
}
_LABELS = {
    "tp": "True positives",
    "fn": "False negatives",
    "fp": "False positives",
    "tn": "True negatives",
    "ppv": "PPV",
    "npv": "NPV",
    "lr_positive": "LR+",
    "lr_negative": "LR-",
    "auc": "AUC",
    "f1": "F1 score",
    "youden": "Youden's index",
    "observed_expected": "Observed / expected",
    "ece": "ECE",
    "brier": "Brier score",
    "scaled_brier": "Scaled Brier score",
}


@dataclass(frozen=True)
class ClassNames(InternalRecord, tag="class names"):
    """Phrases that name the condition if the user did, and are neutral otherwise."""

    outcome: str | None
    #: The name of the `patient` column, which sentences use in place of "patient".
    cluster: Hashable = None

    def describe_size(self, cases: Cases) -> str:
        size = format_count_with_noun(cases.analysed, "case")
        if cases.patients is None:
            return size
        return (
            f"{size} ({format_count_with_noun(cases.patients, 'cluster')} by "
            f"{self.cluster or 'patient'})"
        )

    @property
    def positives(self) -> str:
        return f"cases with {self.outcome}" if self.outcome else "positive cases"

    @property
    def negatives(self) -> str:
        return f"cases without {self.outcome}" if self.outcome else "negative cases"

    @property
    def are_positive(self) -> str:
        """What follows a fraction of cases."""
        return f"have {self.outcome}" if self.outcome else "are positive"

    def describe_objective(self, rule: PolicyRule) -> str:
        """Returns the objective of `rule`, to follow "chosen for"."""
        match rule:
            case ReviewBand():
                lower, upper = map(self.describe_objective, (rule.lower, rule.upper))
                return f"{lower}, and the upper threshold for {upper}"
            case Within():
                phrases = [
                    describe_limit(limit) for limit in rule.limits if isinstance(limit, Limit)
                ]
                return (
                    f"{self.describe_objective(rule.rule)}, among thresholds with "
                    f"{join_with_and(phrases)}"
                )
            case Limit() if is_guarantee(rule):
                return describe_limit(rule)
            case MinSensitivity() | MinNPV():
                return f"the best specificity with {describe_limit(rule)}"
            case Limit():
                return f"the best sensitivity with {describe_limit(rule)}"
            case Cost(fn=fn, fp=fp, prevalence=prevalence):
                condition = (
                    f", where {format_exact_percent(prevalence)} of cases {self.are_positive}"
                    if prevalence
                    else ""
                )
                costs = (
                    f"a false negative costs {_describe_cost(fn)} and a false positive "
                    f"{_describe_cost(fp)}"
                )
                return f"the least cost when {costs}{condition}"
            case Youden():
                return "the greatest sum of sensitivity and specificity"
            case EqualErrorRate():
                return "the most nearly equal sensitivity and specificity"
            case FBeta(beta):
                return f"the greatest F{float(beta):g} score"
        return f"the highest value of {describe_rule(rule)}"


def describe_limit(limit: Limit) -> str:
    if isinstance(limit, MaxAlarms):
        return f"at most {format_count(limit.target)} alarms"
    name, confidence = RATE_LABELS[limit.metric], getattr(limit, "confidence", None)
    article = "an" if name in ("NPV", "alarm rate") else "a"
    bound = f"at {'least' if limit.is_lower_bound else 'most'} {format_exact_percent(limit.target)}"
    guarantee = (
        f" on new cases, with {format_exact_percent(confidence)} confidence" if confidence else ""
    )
    return f"{article} {name} of {bound}{guarantee}"


def _describe_cost(cost: Any) -> str:
    if isinstance(cost, str):
        return f"the row's {cost}"
    return "what each row states" if is_cost_column(cost) else f"{float(cost):g}"


def format_threshold(threshold: float, *, is_decision: bool = False) -> str:
    """A threshold in a table, with every digit that it needs."""
    if is_decision:
        return "as given"
    if math.isinf(threshold):
        return "all negative" if threshold > 0 else "all positive"
    return repr(threshold).removesuffix(".0")


def describe_decision(
    model: Hashable, threshold: float, upper_threshold: float | None, *, is_decision: bool
) -> str:
    """Returns the instruction for a new case."""
    if is_decision:
        return f"Flag a case when {model} flags it."
    score = model if "score" in str(model).lower() else f"{model} score"
    if upper_threshold is not None and upper_threshold > threshold:
        lower, upper = (repr(t).removesuffix(".0") for t in (threshold, upper_threshold))
        return (
            f"A case is negative when its {score} is below {lower}, positive from {upper} up, and "
            "under review in between. The main metrics count a case under review as flagged."
        )
    if math.isinf(threshold):
        return f"Predict {format_threshold(threshold)}, whatever the {score}."
    return f"Flag a case when its {score} is {format_threshold(threshold)} or more."


def get_metric_label(name: str, rule: object) -> str:
    """The heading of an attribute of `Figures`."""
    match name, get_objective_rule(rule):
        case "f_beta", FBeta(beta):
            return f"F{float(beta):g} score"
        case "cost", Cost(prevalence=prevalence) if prevalence is not None:
            return f"Cost per 1,000 at {format_exact_percent(prevalence)}"
    return _LABELS.get(name) or name.replace("_", " ").capitalize()


def describe_exclusions(cases: Cases) -> str:
    """Lists the excluded rows by column and by site."""
    columns = [f"{n:,} in {name}" for name, n in cases.excluded_by_column.items()]
    sites = [
        f"{n:,} with no site" if name in (None, MISSING_GROUP) else f"{n:,} at {name}"
        for name, n in cases.excluded_by_site.items()
    ]
    return "; ".join(join_with_and(part) for part in (columns, sites) if part)
