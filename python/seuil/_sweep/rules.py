"""The built-in rules, as dataclasses. Each compiles to a kernel rule, unless that depends on the
rows."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import reduce
from typing import Any, ClassVar, NoReturn

import numpy as np

from seuil import _core
from seuil._inputs.scalars import (
    validate_float,
    validate_non_negative,
    validate_positive,
    validate_proportion,
)
from seuil._sweep.cost_ratio import find_simplest_ratio, make_kernel_ratio
from seuil._utils.extras import set_public_module
from seuil._utils.records import InternalRecord, Record, get_record

_UNSAVED_COSTS = "<a cost for each row>"


@set_public_module
@dataclass(frozen=True, repr=False)
class Rule(Record):
    """The base of the built-in rules. Of cuts that tie, the highest threshold wins.

    For a custom rule, pass a function that takes a `Confusion` of arrays and scores each cut.
    """

    #: The compiled rule, or None if compiling needs the class totals or the rows.
    _record: _core.Rule | None = field(init=False, compare=False, default=None)

    def within(self, *limits: Rule) -> Within:
        """The same rule, among the cuts that meet some limits.

        Parameters
        ----------
        *limits
            Any of `MinSensitivity`, `MinSpecificity`, `MinPPV`, `MinNPV`, `MaxAlarmRate` and
            `MaxAlarms`.

        Returns
        -------
        Within

        Examples
        --------
        >>> rule = seuil.Cost(fn=10, fp=1).within(seuil.MaxAlarms(2))
        >>> seuil.best_threshold([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9], rule).threshold
        0.9
        """

        return Within(self, limits)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_record", self._compile())

    def _compile(self) -> _core.Rule | None:
        """Validates the arguments, and returns the kernel rule if they determine it."""
        return None

    def _export_fields(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_record"}

    def _import_fields(self, values: dict[str, Any]) -> None:
        vars(self).update(values)
        self.__post_init__()

    def __repr__(self) -> str:
        keyword_only = {item.name for item in fields(self) if item.kw_only}
        formatted = [
            f"{n}={v!r}" if n in keyword_only else f"{v!r}" for n, v in get_arguments(self).items()
        ]
        return f"{type(self).__name__}({', '.join(formatted)})"


#: A built-in rule, or a function that scores every cut at once; the highest score wins.
type AnyRule = Rule | Callable[[Any], Any]


@dataclass(frozen=True, repr=False, eq=False)
class UnsavedCosts(InternalRecord, tag="unsaved costs"):
    """Replaces an array of costs in the rule of a loaded policy, whose file holds no rows."""

    def __len__(self) -> NoReturn:
        raise TypeError(
            "this rule had an array of costs, which a policy's file does not hold. Make the rule "
            "again with the array, or with a column's name, as in seuil.Cost(fn='amount', fp=1)."
        )

    def __repr__(self) -> str:
        return _UNSAVED_COSTS


class _Placeholder(str):
    """Replaces an array of costs wherever a rule is printed or saved."""

    def __repr__(self) -> str:
        return str(self)


@set_public_module
@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Cost(Rule):
    """The least total cost of the false negatives and the false positives.

    Parameters
    ----------
    fn, fp
        The cost of a false negative, and of a false positive. Either can be a cost for each row:
        an array for `best_threshold`, or a column's name where there is a table.
    prevalence
        Choose for the least expected cost where this fraction of people is positive.

    Examples
    --------
    >>> y, score = [0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9]
    >>> seuil.best_threshold(y, score, seuil.Cost(fn=10, fp=1)).threshold
    0.4
    >>> seuil.best_threshold(y, score, seuil.Cost(fn=[9, 2, 9, 9], fp=5)).cost()
    2.0
    """

    fn: Any
    fp: Any
    prevalence: float | None = None

    def _compile(self) -> _core.Rule | None:
        fn_cost, fp_cost = (
            1.0 if is_cost_column(cost) else validate_non_negative(cost, name)
            for cost, name in ((self.fn, "fn"), (self.fp, "fp"))
        )
        if not fn_cost and not fp_cost:
            raise ValueError("fn and fp are both 0, so every cut would tie. Give one a cost.")
        for name in ("fn", "fp"):
            if isinstance(cost := getattr(self, name), str) and cost == _UNSAVED_COSTS:
                object.__setattr__(self, name, UnsavedCosts())
        fn_term, fp_term = find_simplest_ratio(fn_cost, fp_cost)
        if self.prevalence is None:
            rule = _core.Rule.cost(make_kernel_ratio(fn_term, fp_term))
        else:
            prevalence = validate_proportion(self.prevalence, "prevalence", strict=True)
            positives, total = find_simplest_ratio(prevalence, 1.0)
            rule = _core.Rule.rate_cost(
                make_kernel_ratio(fn_term * positives, fp_term * (total - positives))
            )
        return None if _has_cost_column(self) else rule

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Cost) or type(other) is not type(self):
            return NotImplemented
        if not (_has_cost_column(self) or _has_cost_column(other)):
            return get_arguments(self) == get_arguments(other)
        is_equal = (np.array_equal(getattr(self, n), getattr(other, n)) for n in ("fn", "fp"))
        return self.prevalence == other.prevalence and all(is_equal)

    def __hash__(self) -> int:
        return hash(tuple(get_arguments(self).values()))


@set_public_module
@dataclass(frozen=True, repr=False)
class Youden(Rule):
    """The greatest sensitivity + specificity."""

    def _compile(self) -> _core.Rule:
        return _core.Rule.rate_cost(make_kernel_ratio(1, 1))


@set_public_module
@dataclass(frozen=True, repr=False)
class EqualErrorRate(Rule):
    """The cut at which the false-negative rate and the false-positive rate are closest."""

    def _compile(self) -> _core.Rule:
        return _core.Rule.equal_errors()


@set_public_module
@dataclass(frozen=True, repr=False)
class FBeta(Rule):
    """The greatest F-score.

    Parameters
    ----------
    beta
        How many times as much sensitivity matters as PPV. With 1 it is the F1 or Dice score.
    """

    beta: float = 1.0

    def _compile(self) -> _core.Rule:
        beta = validate_positive(self.beta, "beta")
        square = min(max(beta * beta, 1e-300), 1e300)
        return _core.Rule.f_beta(make_kernel_ratio(*find_simplest_ratio(square, 1.0)))


def _has_cost_column(rule: Cost) -> bool:
    return is_cost_column(rule.fn) or is_cost_column(rule.fp)


def is_cost_column(cost: object) -> bool:
    """Whether a cost is a column or a column's name, and not one number."""
    return hasattr(cost, "__len__") and getattr(cost, "ndim", 1) > 0


@dataclass(frozen=True, repr=False)
class Limit(Rule):
    """A lower or an upper bound on one metric."""

    target: float
    metric: ClassVar[str]
    _make_kernel_rule: ClassVar[staticmethod[[float], _core.Rule]]
    is_lower_bound: ClassVar[bool] = True

    def _compile(self) -> _core.Rule | None:
        return self._make_kernel_rule(validate_proportion(self.target, "target"))


@dataclass(frozen=True, repr=False)
class GuaranteeableLimit(Limit):
    """A lower bound, which `confidence` makes a guarantee for new cases."""

    confidence: float | None = field(default=None, kw_only=True)

    def _compile(self) -> _core.Rule | None:
        if self.confidence is None:
            return super()._compile()
        validate_proportion(self.target, "with confidence, target", strict=True)
        validate_proportion(self.confidence, "confidence", strict=True)
        return None


@dataclass(frozen=True, repr=False)
class ClassRateLimit(GuaranteeableLimit):
    """A bound on one class's rate. Its guarantee depends only on the size of that class."""


@dataclass(frozen=True, repr=False)
class PredictiveLimit(GuaranteeableLimit):
    """A bound on a predictive value. Its guarantee depends on the whole sweep."""


@set_public_module
@dataclass(frozen=True, repr=False)
class MinSensitivity(ClassRateLimit):
    """The best specificity with `sensitivity >= target`, then the best sensitivity.

    Parameters
    ----------
    target
        The lower bound, from 0 to 1.
    confidence
        Choose instead the highest threshold at which the sensitivity for new patients reaches the
        target with this probability. The positives must be independent.
    """

    metric = "sensitivity"
    _make_kernel_rule = staticmethod(_core.Rule.min_sensitivity)


@set_public_module
@dataclass(frozen=True, repr=False)
class MinSpecificity(ClassRateLimit):
    """The best sensitivity with `specificity >= target`, then the best specificity.

    Parameters
    ----------
    target
        The lower bound, from 0 to 1.
    confidence
        Choose instead the lowest threshold at which the specificity for new patients reaches the
        target with this probability. The negatives must be independent.
    """

    metric = "specificity"
    _make_kernel_rule = staticmethod(_core.Rule.min_specificity)


@set_public_module
@dataclass(frozen=True, repr=False)
class MinPPV(PredictiveLimit):
    """The best sensitivity with `ppv >= target`, then the best PPV.

    Parameters
    ----------
    target
        The lower bound, from 0 to 1.
    confidence
        The probability with which the bound must hold on new rows. It needs independent,
        unweighted rows.
    """

    metric = "ppv"
    _make_kernel_rule = staticmethod(_core.Rule.min_ppv)


@set_public_module
@dataclass(frozen=True, repr=False)
class MinNPV(PredictiveLimit):
    """The best specificity with `npv >= target`, then the best NPV.

    Parameters
    ----------
    target
        The lower bound, from 0 to 1.
    confidence
        The probability with which the bound must hold on new rows. It needs independent,
        unweighted rows.
    """

    metric = "npv"
    _make_kernel_rule = staticmethod(_core.Rule.min_npv)


@set_public_module
@dataclass(frozen=True, repr=False)
class MaxAlarmRate(Limit):
    """The best sensitivity with `alarm_rate <= target`, then the fewest alarms.

    Parameters
    ----------
    target
        The maximum fraction of rows to flag, from 0 to 1.
    """

    metric = "alarm_rate"
    _make_kernel_rule = staticmethod(_core.Rule.max_alarm_rate)
    is_lower_bound = False


@set_public_module
@dataclass(frozen=True, repr=False)
class MaxAlarms(Limit):
    """The best sensitivity with at most `target` alarms, then the fewest alarms.

    Parameters
    ----------
    target
        The maximum number of rows to flag, or their maximum weight.
    """

    metric = "number of alarms"
    is_lower_bound = False

    def _compile(self) -> _core.Rule:
        return _core.Rule.max_alarms(validate_non_negative(self.target, "target"))


@set_public_module
@dataclass(frozen=True, repr=False)
class Within(Rule):
    """A rule among the cuts that meet some limits, as `rule.within(*limits)` makes it.

    Parameters
    ----------
    rule
        The objective.
    limits
        What every cut considered must meet.
    """

    rule: Rule
    limits: tuple[Rule, ...]

    def _compile(self) -> _core.Rule | None:
        if not self.limits or not all(isinstance(limit, Limit) for limit in self.limits):
            raise TypeError(
                "within takes one or more of MinSensitivity, MinSpecificity, MinPPV, MinNPV, "
                f"MaxAlarmRate and MaxAlarms, not {self.limits!r}."
            )

        check_is_built_in(self.rule)
        object.__setattr__(self, "limits", tuple(self.limits))
        if isinstance(self.rule, Within):
            object.__setattr__(self, "limits", self.rule.limits + self.limits)
            object.__setattr__(self, "rule", self.rule.rule)
        parts = [*filter(None, map(get_record, (self.rule, *self.limits)))]
        return reduce(_core.Rule.within, parts) if len(parts) > len(self.limits) else None

    def __repr__(self) -> str:
        return f"{self.rule!r}.within({', '.join(map(repr, self.limits))})"


def check_is_built_in(rule: Rule) -> None:
    if get_record(rule) is None and not isinstance(rule, Cost | GuaranteeableLimit | Within):
        raise TypeError(
            f"{type(rule).__name__} is not one of seuil's rules, and seuil.Rule cannot be "
            "extended. Pass a function of the counts, such as `lambda counts: counts.mcc`; the "
            "highest value wins."
        )


def get_arguments(rule: Rule) -> dict[str, object]:
    """Returns the arguments that are not None, as JSON values."""

    def normalize_argument(value: object, name: str) -> object:
        if is_cost_column(value):
            return value if isinstance(value, str) else _Placeholder(_UNSAVED_COSTS)
        return value if type(value) is int else validate_float(value, name)

    values = {item.name: getattr(rule, item.name) for item in fields(rule) if item.init}
    return {n: normalize_argument(value, n) for n, value in values.items() if value is not None}
