"""Questions about a rule: its description, its limits and its guarantees."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NoReturn, TypeGuard

from seuil._sweep.policy_rules import PolicyRule, ReviewBand, get_lower_rule
from seuil._sweep.rules import GuaranteeableLimit, Limit, PredictiveLimit, Rule, Within
from seuil._utils.records import InternalRecord


@dataclass(frozen=True, repr=False)
class UnsavedFunction(InternalRecord, tag="unsaved function"):
    """Replaces a function rule in a result that was pickled or saved."""

    description: str

    def __call__(self, counts: object) -> NoReturn:
        raise TypeError(f"{self!r} was not pickled with its result. Pass the function itself.")

    def __repr__(self) -> str:
        return self.description


def describe_rule(rule: PolicyRule | None) -> str:
    """A function's `repr` may show the rows that it was given, so only its name is used."""
    if rule is None or isinstance(rule, Rule | ReviewBand | UnsavedFunction):
        return repr(rule)
    function = rule.func if isinstance(rule, partial) else rule
    return f"the function {getattr(function, '__name__', type(function).__name__)}"


def get_limits(rule: object) -> list[Limit]:
    rule = get_lower_rule(rule)
    parts = (rule.rule, *rule.limits) if isinstance(rule, Within) else (rule,)
    return [part for part in parts if isinstance(part, Limit)]


def is_guarantee(rule: object) -> bool:
    return isinstance(rule, GuaranteeableLimit) and rule.confidence is not None


def has_guarantee(rule: object) -> bool:
    upper_limits = get_limits(rule.upper) if isinstance(rule, ReviewBand) else []
    return any(map(is_guarantee, (*get_limits(rule), *upper_limits)))


def get_predictive_guarantees(rule: object) -> list[PredictiveLimit]:
    limits = get_limits(rule)
    return [limit for limit in limits if isinstance(limit, PredictiveLimit) and is_guarantee(limit)]


def is_kernel_rule(rule: object) -> TypeGuard[Rule]:
    """Whether the kernel selects by `rule` from some cuts and the class totals alone."""
    return isinstance(rule, Rule) and not get_predictive_guarantees(rule)


def map_limits(rule: Rule, convert: Callable[[Rule], Rule]) -> Rule:
    """Applies `convert` to `rule` or, in a `Within`, to its objective and each of its limits."""
    if isinstance(rule, Within):
        return Within(convert(rule.rule), tuple(map(convert, rule.limits)))
    return convert(rule)
