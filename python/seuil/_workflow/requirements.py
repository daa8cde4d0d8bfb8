"""Requirements on the metrics of an evaluation, such as "sensitivity >= 0.9"."""

import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import product
from typing import Any, NamedTuple

from seuil._diagnostics.registry import DiagnosedEvaluation
from seuil._evaluation.columns import validate_column_name
from seuil._evaluation.comparison import Comparison, compare_pair
from seuil._evaluation.limit_checks import Status, get_status
from seuil._evaluation.model_metrics import Figures
from seuil._evaluation.model_result import ModelResult
from seuil._intervals.confusion_intervals import COUNT_NAMES, PROPORTIONS
from seuil._intervals.estimate import Estimate
from seuil._report.cells import make_estimate_cell
from seuil._report.long_table import iter_figures_entries, iter_model_entries, to_columns
from seuil._utils.extras import set_public_module
from seuil._utils.formatting import format_amount
from seuil._utils.messages import Message, Parameter
from seuil._utils.records import Record
from seuil._utils.text_table import Displayed, Row, TextTable
from seuil._utils.versioned_json import MISSING_GROUP, to_json_value

_SYNTAX = re.compile(
    r"\s*(?P<metric>[^\s<>=]+)\s*(?P<operator>[<>]=?)\s*"
    r"(?P<number>[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?)\s*(?P<percent>%?)\s*",
    re.ASCII | re.IGNORECASE,
)
_SYNONYMS = {"recall": "sensitivity", "precision": "ppv", "roc_auc": "auc"}
#: Estimates that every model has, though `table` lists only the rule's objective among them.
_OBJECTIVES = ("f1", "youden", "sensitivity_minus_specificity")
#: The metrics that lie from -1 to 1, by the last part of their names.
_PROPORTIONS = (
    *PROPORTIONS,
    *_OBJECTIVES,
    "auc",
    "average_precision",
    "f_beta",
    "fraction",
    "brier",
    "ece",
    "net_benefit",
)
_DIFFERENCES = ("sensitivity", "specificity", "ppv", "auc", "net_benefit", "cost")
#: Names of counts and thresholds, which are exact and so are their own interval.
_EXACT_SUFFIXES = (*COUNT_NAMES, "threshold", "upper_threshold", "positives", "negatives")


class Requirement(NamedTuple):
    text: str
    metric: str
    operator: str
    target: float
    #: Whether the name ends in `.difference`, and so needs a baseline.
    is_difference: bool


@set_public_module
@dataclass(frozen=True)
class RequirementResult(Record):
    """One requirement, for the whole test table or for one group.

    Attributes
    ----------
    requirement
        As it was given.
    group
        None without `by`.
    estimate
        The metric, or with a baseline the difference.
    status
        "met" if the whole interval satisfies the requirement, "violated" if none of it does, and
        otherwise "inconclusive".
    """

    requirement: str
    group: Any
    estimate: Estimate
    status: Status


@set_public_module
@dataclass(frozen=True, repr=False)
class RequirementCheck(Displayed):
    """The result of `check_requirements`. It is true if it passed.

    Attributes
    ----------
    results
        One for each requirement and group.
    subject
        The model that was checked, and any baseline, in words.
    """

    results: list[RequirementResult]
    subject: str

    @property
    def passed(self) -> bool:
        """Whether every requirement is met, in every group."""
        return all(result.status == "met" for result in self.results)

    def __bool__(self) -> bool:
        return self.passed

    def table(self) -> dict[str, Any]:
        """The columns `requirement`, `group`, `value`, `low`, `high` and `status`."""
        rows = (
            (r.requirement, r.group, r.estimate.value, r.estimate.low, r.estimate.high, r.status)
            for r in self.results
        )
        return to_columns(("requirement", "group", "value", "low", "high", "status"), rows)

    def to_dict(self) -> dict[str, Any]:
        """`passed`, `subject` and `results`, as strict JSON values."""
        return dict(to_json_value({"passed": self.passed, **vars(self)}))

    def _tabulate(self) -> list[TextTable]:
        return list(filter(None, [tabulate_requirements(self)]))


def parse_requirements(requirements: str | Iterable[str]) -> list[Requirement]:
    parsed = []
    for text in [requirements] if isinstance(requirements, str) else requirements:
        if not (match := isinstance(text, str) and _SYNTAX.fullmatch(text)):
            raise ValueError(
                f"the requirement {text!r} is not a metric, one of >= > <= <, and a number, as in "
                "'sensitivity >= 0.9'."
            )
        metric = match["metric"].lower().removesuffix(".difference")
        is_difference = len(metric) < len(match["metric"])
        target = float(Decimal(match["number"]).scaleb(-2 * len(match["percent"])))
        metric = _SYNONYMS.get(metric, metric)
        if metric.rpartition(".")[2] in _PROPORTIONS and abs(target) > 1:
            raise ValueError(
                f"in the requirement {text!r}, {metric} is a proportion, so it is at most 1. For a "
                f"percentage, write {match['number']}%."
            )
        parsed.append(Requirement(text.strip(), metric, match["operator"], target, is_difference))
    if not parsed:
        raise ValueError(
            "there are no requirements. Pass at least one, such as 'sensitivity >= 0.9'."
        )
    return parsed


def check_requirements(
    result: DiagnosedEvaluation,
    requirements: list[Requirement],
    model: Hashable,
    baseline: Hashable,
    by: Hashable,
) -> RequirementCheck:
    for name, value in (("model", model), ("baseline", baseline), ("by", by)):
        validate_column_name(value, name)
    if baseline is None and (differences := [r.text for r in requirements if r.is_difference]):
        raise ValueError(
            Message(
                t"the requirement {differences[0]!r} is on a difference. Name the model to "
                t"subtract with {Parameter('baseline', '=')}."
            )
        )
    model = _get_default_model(result, baseline) if model is None else model
    if model == baseline:
        raise ValueError(
            Message(
                t"{model!r} is both the model and the baseline. Name the other with "
                t"{Parameter('model', '=')}."
            )
        )
    groups = _get_groups(result, model, by)
    baselines = None if baseline is None else _get_groups(result, baseline, by)
    comparisons = {
        key: compare_pair(groups[key], other, (model, baseline))
        for key, other in (baselines or {}).items()
    }
    results = []
    for requirement, (key, figures) in product(requirements, groups.items()):
        entries = _iter_differences(comparisons[key]) if comparisons else _iter_estimates(figures)
        estimate = _find_estimate(entries, requirement)
        status = get_status(estimate, requirement.operator, requirement.target)
        results.append(
            RequirementResult(
                requirement.text,
                MISSING_GROUP if key is None and by is not None else key,
                estimate,
                status,
            )
        )
    return RequirementCheck(
        results, str(model) if baseline is None else f"{model} minus {baseline}"
    )


def tabulate_requirements(check: RequirementCheck | None) -> TextTable | None:
    if check is None:
        return None
    if not isinstance(check, RequirementCheck):
        raise TypeError(
            f"requirements must be the result of check_requirements, not {type(check).__name__}."
        )
    rows: list[Row] = [
        [
            r.requirement,
            "" if r.group is None else str(r.group),
            make_estimate_cell(r.estimate, format_amount),
            r.status,
        ]
        for r in check.results
    ]
    title = f"Requirements for {check.subject}: {'passed' if check.passed else 'not passed'}"
    note = "A requirement is met if its whole interval satisfies it, and violated if none does."
    return TextTable(
        title, ("Requirement", "Group", "Estimate", "Status"), rows, note
    ).drop_blank_columns()


def _get_default_model(result: DiagnosedEvaluation, baseline: Hashable) -> Hashable:
    """Returns the model that was chosen on validation, or else the only one that can be meant."""
    if result.policy is not None and result.policy.best_model in result.models:
        return result.best_model
    others = [name for name in result.models if name != baseline]
    names = [name for name in others if not result.models[name].is_decision] or others
    if len(names) > 1:
        raise ValueError(
            Message(
                t"none of the models {names} was chosen on validation data. Name the one to check "
                t"with {Parameter('model', '=')}."
            )
        )
    return names[0] if names else result.best_model


def _get_groups(result: DiagnosedEvaluation, name: Hashable, by: Hashable) -> dict[Any, Figures]:
    if name not in result.models:
        raise ValueError(f"there is no model {name!r}. The models are {list(result.models)}.")
    if by is None:
        return {None: result.models[name]}
    if by not in (groups := result.models[name].groups):
        raise ValueError(
            f"there are no groups by {by!r}, only by {list(groups)}. Measure with that column as "
            "`by`."
        )
    return groups[by]


def _iter_estimates(figures: Figures) -> Iterator[tuple[str, Estimate]]:
    """Each is computed when it is reached."""
    entries = (
        iter_model_entries(figures)
        if isinstance(figures, ModelResult)
        else iter_figures_entries(figures)
    )
    for name, value, _, status in entries:
        if isinstance(value, Estimate) and status is None:
            yield name, value
        elif value is not None and name.rpartition(".")[2] in _EXACT_SUFFIXES:
            yield name, Estimate(value, value, value)
    yield from ((name, getattr(figures, name)) for name in _OBJECTIVES)


def _iter_differences(pair: Comparison) -> Iterator[tuple[str, Estimate]]:
    auc = Estimate(pair.auc.difference, pair.auc.low, pair.auc.high, method=pair.auc.method)
    differences = ((name, auc if name == "auc" else getattr(pair, name)) for name in _DIFFERENCES)
    return ((name, difference) for name, difference in differences if difference is not None)


def _find_estimate(estimates: Iterable[tuple[str, Estimate]], requirement: Requirement) -> Estimate:
    names: dict[str, None] = {}
    for name, estimate in estimates:
        if name == requirement.metric:
            return estimate
        names[name] = None
    advice = " 'cost' needs a Cost as the rule." * (requirement.metric == "cost")
    raise ValueError(
        f"the requirement {requirement.text!r} names no metric with an interval here.{advice} "
        f"Choose from {', '.join(names)}."
    )
