"""Validating a rule, and compiling it for rows with known class totals."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from types import FunctionType
from typing import Any

from seuil import _core
from seuil._errors import NoThresholdError
from seuil._inputs.scalars import validate_float
from seuil._intervals.tolerance_limits import compute_max_errors, compute_min_cases
from seuil._sweep.policy_rules import ReviewBand, get_lower_rule
from seuil._sweep.rule_queries import is_guarantee, map_limits
from seuil._sweep.rules import (
    AnyRule,
    ClassRateLimit,
    Cost,
    MaxAlarms,
    MinSensitivity,
    Rule,
    Within,
    check_is_built_in,
)
from seuil._typing import ClassTotals
from seuil._utils.messages import Message, Parameter
from seuil._utils.records import get_record


def compile_rule(rule: Rule, totals: ClassTotals) -> _core.Rule:
    """Returns the kernel rule. A guarantee becomes the bound that rows with `totals` must meet."""
    if (compiled := get_record(rule)) is not None:
        return compiled
    if isinstance(rule, Within):
        return add_limits(compile_rule(rule.rule, totals), rule, totals)
    if isinstance(rule, ClassRateLimit):
        return compile_rule(type(rule)(_compute_required_rate(rule, totals)), totals)
    raise TypeError(
        f"{rule!r} has a cost for each row, and only counts are known here. Use "
        "seuil.best_threshold with arrays of costs, or seuil.choose with their columns."
    )


def compile_selection(rule: Rule, totals: ClassTotals) -> _core.Rule:
    """As `compile_rule`, except that a guarantee by itself selects the last cut that has it."""
    if not is_guarantee(rule):
        return compile_rule(rule, totals)
    is_sensitivity = isinstance(rule, MinSensitivity)
    boundary = _core.Rule.highest_cut() if is_sensitivity else _core.Rule.lowest_cut()
    return boundary.within(compile_rule(rule, totals))


def add_limits(compiled: _core.Rule, rule: Within, totals: ClassTotals) -> _core.Rule:
    return reduce(_core.Rule.within, (compile_rule(p, totals) for p in rule.limits), compiled)


def check_required_classes(rule: Rule, totals: ClassTotals) -> None:
    if not all(totals) and not compile_rule(rule, totals).applies_to(totals):
        raise make_single_class_error(totals)


def make_single_class_error(totals: ClassTotals) -> NoThresholdError:
    return NoThresholdError(
        Message(
            t"choosing a threshold needs both classes, but there are {totals[0]} positives and "
            t"{totals[1]} negatives. Check the labels and {Parameter('pos_label')}, or merge with "
            t"other shards."
        )
    )


def check_unweighted(rule: Rule, totals: ClassTotals) -> None:
    if not isinstance(totals[0], int):
        weight = Parameter("sample_weight")
        raise ValueError(Message(t"{rule!r} does not hold for weighted rows. Drop {weight}."))


def _compute_required_rate(rule: ClassRateLimit, totals: ClassTotals) -> float:
    class_index = 0 if isinstance(rule, MinSensitivity) else 1
    if not (case_count := totals[class_index]):
        raise make_single_class_error(totals)
    check_unweighted(rule, totals)
    levels = validate_float(rule.target, "target"), validate_float(rule.confidence, "confidence")
    if (max_errors := compute_max_errors(int(case_count), *levels)) < 0:
        raise NoThresholdError(
            f"{rule!r} needs at least {compute_min_cases(*levels):,} independent "
            f"{('positives', 'negatives')[class_index]}, but there are {case_count:,}. Add cases, "
            "or lower the target or the confidence."
        )
    return (case_count - max_errors) / case_count


def validate_rule(rule: object) -> None:
    if isinstance(rule, Rule):
        check_is_built_in(rule)
    elif isinstance(rule, ReviewBand):
        raise TypeError(
            "a ReviewBand has two thresholds. Use seuil.choose, or pass its lower or upper rule."
        )
    elif isinstance(rule, type) or not callable(rule):
        raise TypeError(
            "rule must be a rule, such as seuil.Cost(fn=10, fp=1) or seuil.Youden(), or a "
            f"function of the counts, not {rule!r}."
        )
    elif not accepts_one_argument(rule):
        raise TypeError(
            f"a rule is called with one argument, the counts at every cut, but {rule!r} needs "
            "others. A metric of labels and scores cannot choose a threshold: pass a rule such as "
            "seuil.Youden(), or a function such as `lambda counts: counts.mcc`."
        )


def validate_policy_rule(rule: object) -> None:
    validate_rule(get_lower_rule(rule))


def accepts_one_argument(function: Callable[..., object]) -> bool:
    # Reading a signature takes as long as a whole call on a small table.
    if type(function) is FunctionType:
        code = function.__code__
        if code.co_argcount == 1 and not code.co_kwonlyargcount:
            return True
    import inspect

    try:
        inspect.signature(function).bind(None)
    except ValueError:
        # Some built-in functions publish no signature.
        return True
    except TypeError:
        return False
    return True


def scale_max_alarms(rule: AnyRule, factor: float) -> AnyRule:
    """Returns `rule` with each `MaxAlarms` target multiplied by `factor`, a ratio of row counts."""

    def scale_limit(part: Rule) -> Rule:
        return MaxAlarms(float(part.target) * factor) if isinstance(part, MaxAlarms) else part

    return map_limits(rule, scale_limit) if isinstance(rule, Rule) else rule


def replace_costs(rule: AnyRule, **costs: Any) -> AnyRule:
    """The same rule with other values for `fn` or `fp`, if any are given."""
    if isinstance(rule, Within):
        return Within(replace(rule.rule, **costs), rule.limits)
    return replace(rule, **costs) if isinstance(rule, Cost) else rule
