"""The rule of a policy, which may be a `ReviewBand`, and the objective and costs inside it."""

from dataclasses import dataclass
from typing import Any

from seuil._sweep.rules import AnyRule, Cost, Rule, Within, check_is_built_in, is_cost_column
from seuil._utils.extras import set_public_module
from seuil._utils.records import Record


@set_public_module
@dataclass(frozen=True, kw_only=True)
class ReviewBand(Record):
    """Two rules for `choose`, which divide cases into negative, review and positive.

    Parameters
    ----------
    lower
        Chooses the threshold below which a case is negative. Every other metric is at this one.
    upper
        Chooses the threshold from which a case is positive.
    """

    lower: Rule
    upper: Rule

    def __post_init__(self) -> None:
        for name, rule in vars(self).items():
            if not isinstance(rule, Rule):
                raise TypeError(
                    f"{name} must be a built-in rule, such as seuil.MinPPV(0.9), not {rule!r}."
                )
            check_is_built_in(rule)
        if has_row_costs(self.upper):
            raise TypeError(
                "only the lower rule may have a cost for each row. Give upper two numbers."
            )


#: The rule of a policy.
type PolicyRule = AnyRule | ReviewBand


def get_lower_rule[R](rule: R | ReviewBand) -> R | Rule:
    return rule.lower if isinstance(rule, ReviewBand) else rule


def get_objective_rule[R](rule: R | ReviewBand) -> R | Rule:
    lower = get_lower_rule(rule)
    return lower.rule if isinstance(lower, Within) else lower


def get_cost_rule(rule: object) -> Cost | None:
    """Returns the `Cost` that `rule` minimizes, with or without limits."""
    objective = get_objective_rule(rule)
    return objective if isinstance(objective, Cost) else None


def get_cost_columns(rule: object) -> dict[str, Any]:
    """Returns those of `fn` and `fp` that are a column or a column's name."""
    cost = get_cost_rule(rule)
    values = {} if cost is None else {"fn": cost.fn, "fp": cost.fp}
    return {name: value for name, value in values.items() if is_cost_column(value)}


def has_row_costs(rule: object) -> bool:
    return bool(get_cost_columns(rule))
