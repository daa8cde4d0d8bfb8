"""The 2x2 table at one threshold, or at several."""

from typing import Any, Literal, NoReturn, Protocol

import numpy as np
from numpy.typing import ArrayLike

from seuil import _core
from seuil._inputs.scalars import apply_elementwise, read_proportions, validate_float
from seuil._intervals.confusion_intervals import COUNT_NAMES, ConfusionIntervals
from seuil._intervals.estimate import Estimate
from seuil._intervals.prevalence import compute_counts_per_1000
from seuil._sweep.policy_rules import get_cost_rule, has_row_costs
from seuil._sweep.rates import Rates
from seuil._sweep.rule_queries import UnsavedFunction, describe_rule
from seuil._sweep.rules import AnyRule, Cost, Rule
from seuil._typing import Array, ClassTotals
from seuil._utils.extras import set_public_module
from seuil._utils.formatting import format_count, format_decimal
from seuil._utils.records import InternalRecord, get_record, wrap_record
from seuil._utils.text_table import Displayed, Row, TextTable, abridge_rows

#: The rates that every summary of counts gives.
BASIC_RATES = ("sensitivity", "specificity", "ppv", "npv")


class HasTotals(Protocol):
    @property
    def positives(self) -> float: ...

    @property
    def negatives(self) -> float: ...


#: tp, fp, positives and negatives: numbers, or arrays.
type Cut = tuple[Any, Any, Any, Any]


@set_public_module
class Confusion(Rates[Any], Displayed):
    """Four counts and their rates: numbers for one threshold, read-only arrays for several.

    Parameters
    ----------
    tp, fn, fp, tn
        True positives, false negatives, false positives and true negatives. Arrays broadcast.

    Examples
    --------
    >>> seuil.Confusion(tp=4, fn=1, fp=1, tn=2).sensitivity
    0.8
    """

    __slots__ = ("_record",)
    # tp, fp, fn, tn, positives, negatives. The totals are kept, so that weighted rates round here
    # as they do in the sweep.
    _record: tuple[Any, ...]

    def __init__(self, *, tp: ArrayLike, fn: ArrayLike, fp: ArrayLike, tn: ArrayLike) -> None:
        arrays = [
            _validate_counts(v, name) for v, name in zip((tp, fn, fp, tn), COUNT_NAMES, strict=True)
        ]
        dtype = np.result_type(*arrays)
        try:
            a, b, c, d = (array.astype(dtype) for array in np.broadcast_arrays(*arrays))
        except ValueError:
            shapes = ", ".join(str(array.shape) for array in arrays)
            raise ValueError(f"tp, fn, fp and tn must have one shape, not {shapes}.") from None
        self._record = tuple(map(_freeze, (a, c, b, d, a + b, c + d)))

    @property
    def tp(self) -> Any:
        """True positives: positives that are flagged."""
        return self._record[0]

    @property
    def fp(self) -> Any:
        """False positives: negatives that are flagged."""
        return self._record[1]

    @property
    def fn(self) -> Any:
        """False negatives: positives that are not flagged."""
        return self._record[2]

    @property
    def tn(self) -> Any:
        """True negatives: negatives that are not flagged."""
        return self._record[3]

    @property
    def positives(self) -> Any:
        """TP + FN."""
        return self._record[4]

    @property
    def negatives(self) -> Any:
        """FP + TN."""
        return self._record[5]

    def net_benefit(self, risk: ArrayLike) -> Any:
        """The net benefit of these decisions at a threshold probability.

        Parameters
        ----------
        risk
            That probability, from 0 to 1. An array broadcasts against the counts.

        Returns
        -------
        float or ndarray
            (TP - FP * odds) / all rows, where the odds are `risk / (1 - risk)`. NaN at 1.
        """
        fraction = read_proportions(risk, "the risk threshold")
        operands = self.tp, self.fp, self.positives + self.negatives, fraction
        return apply_elementwise(_core.compute_net_benefits, operands)

    def interval(
        self,
        name: str,
        method: Literal["wilson", "exact", "log"] | None = None,
        *,
        prevalence: float | None = None,
        confidence_level: float = 0.95,
    ) -> Estimate:
        """A rate with its confidence interval, for rows that are independent and unweighted.

        Parameters
        ----------
        name
            A proportion such as "sensitivity", or "lr_positive" or "lr_negative".
        method
            By default a proportion has Wilson's interval, with Brown, Cai and DasGupta's
            modification near 0 and 1; a ratio has the log method if every cell has 20 cases,
            and MOVER otherwise. "wilson", "exact" and "log" are the textbook intervals.
        prevalence
            For "ppv" and "npv", the fraction of people who are positive. The interval is then that
            of the likelihood ratio, carried through Bayes' rule; with "log" it is Mercaldo's.
        confidence_level
            The coverage, from 0 to 1.

        Returns
        -------
        Estimate

        Examples
        --------
        >>> seuil.Confusion(tp=4, fn=1, fp=1, tn=2).interval("sensitivity", "wilson")
        0.800 (0.376 to 0.964)
        """
        self._check_interval(method)
        return ConfusionIntervals(self, confidence_level).interval(name, method, prevalence)

    def to_dict(self) -> dict[str, Any]:
        """The four counts by name."""
        return {name: getattr(self, name) for name in COUNT_NAMES}

    def _check_interval(self, method: str | None) -> None:
        if np.asarray(self.tp).dtype.kind == "f":
            raise ValueError(
                "these counts are weighted, and an interval from counts alone does not hold for "
                "weights. For sampling weights, use seuil.measure or seuil.bootstrap with "
                "sample_weight. If each weight counts identical rows, use seuil.from_counts, or "
                "build seuil.Confusion from integer counts."
            )

    def _compute_rate(self, rate: _core.Rate) -> Any:
        if not isinstance(self.tp, np.ndarray):
            return rate.of(*self._record)
        if isinstance(self.positives, np.ndarray):
            cells = [cell.astype(np.float64).ravel() for cell in self._record]
            return rate.compute_each(cells).reshape(self.tp.shape)
        totals = self.positives, self.negatives
        return rate.compute_at_cuts(self.tp.ravel(), self.fp.ravel(), totals).reshape(self.tp.shape)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Confusion):
            return NotImplemented
        return all(map(np.array_equal, self._record[:4], get_record(other)[:4], strict=True))

    def __hash__(self) -> int:
        return hash(self._record[:4])

    def _export_fields(self) -> dict[str, Any]:
        return {"cells": self._record}

    def _import_fields(self, values: dict[str, Any]) -> None:
        # A pickle's buffers can be at any address, and the kernel needs them aligned.
        self._record = tuple(
            _freeze(np.require(cell, requirements="A")) for cell in values["cells"]
        )

    def _get_title(self) -> str:
        return "Confusion"

    def _tabulate(self) -> list[TextTable]:
        columns = [np.ravel(getattr(self, name)) for name in (*COUNT_NAMES, *BASIC_RATES)]

        def format_row(index: int) -> Row:
            counts = [format_count(column[index]) for column in columns[:4]]
            return counts + [format_decimal(column[index]) for column in columns[4:]]

        rows = abridge_rows(len(columns[0]), format_row)
        return [
            TextTable(self._get_title(), (*COUNT_NAMES, *BASIC_RATES), rows, has_row_labels=False)
        ]


class ClusteredConfusion(Confusion, InternalRecord, tag="clustered confusion"):
    """Counts of clustered rows, for which an interval from the counts alone is invalid."""

    __slots__ = ()

    def _check_interval(self, method: str | None) -> None:
        raise ValueError(
            "some patients have several of these rows, so an interval from the counts alone would "
            "be too narrow. Use the result's own estimates, such as model.specificity, or "
            "seuil.bootstrap with cluster."
        )


@set_public_module
class Choice(Confusion):
    """The `Confusion` at the threshold that a rule chose.

    Attributes
    ----------
    threshold
        The exact score from which rows are flagged.
    ties
        Every threshold that does as well.
    rule
        The rule that chose.
    """

    __slots__ = ("_cost", "_rule", "_ties")
    #: The total cost, if the rule has a cost for each row.
    _cost: float | None
    _rule: AnyRule
    _ties: Array

    def __init__(
        self,
        cut: Cut | None = None,
        ties: Array | None = None,
        rule: AnyRule | None = None,
        row_cost: float | None = None,
        /,
        **_: NoReturn,
    ) -> None:
        if type(cut) is not tuple or ties is None or rule is None:
            raise TypeError("a Choice comes from Sweep.best or seuil.best_threshold.")
        ties.setflags(write=False)
        self._record, self._ties, self._rule, self._cost = _make_cells(*cut), ties, rule, row_cost

    def cost(self, *, fn: float | None = None, fp: float | None = None) -> Any:
        """The total cost of the errors at this threshold.

        Parameters
        ----------
        fn, fp
            The cost of each false negative and false positive. Omit both for the cost under `rule`,
            which for a `Cost` with a prevalence is that of 1,000 cases there.

        Returns
        -------
        float
        """
        if fn is not None and fp is not None:
            return super().cost(fn=fn, fp=fp)
        costs = get_cost_rule(self._rule)
        if costs is None or fn is not None or fp is not None:
            raise TypeError("cost needs both fn and fp, unless a seuil.Cost made the choice.")
        return compute_total_cost(self, costs) if self._cost is None else self._cost

    def _check_interval(self, method: str | None) -> None:
        super()._check_interval(method)
        if method is None:
            raise ValueError(
                "this threshold was chosen on these rows, which biases its rates, so an interval "
                "from them does not hold for new cases. Use seuil.measure on other rows, or "
                "seuil.cross_evaluate. For the textbook interval all the same, name a method, as "
                "in interval('sensitivity', 'wilson')."
            )

    def to_dict(self) -> dict[str, Any]:
        """The threshold and the four counts by name."""
        return {"threshold": self.threshold, **super().to_dict()}

    @property
    def threshold(self) -> float:
        """Flag a row when `score >= threshold`; `inf` flags no row. Exact for any score dtype."""
        return float(self._ties[0])

    @property
    def ties(self) -> Array:
        """Every threshold that does as well, descending, from the chosen one."""
        return self._ties

    @property
    def rule(self) -> AnyRule:
        """The rule that chose."""
        return self._rule

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Choice) and not np.array_equal(self.ties, other.ties):
            return False
        return super().__eq__(other)

    __hash__ = Confusion.__hash__

    def _export_fields(self) -> dict[str, Any]:
        # A lambda cannot be pickled, so a function is stored as its description.
        rule = (
            self._rule
            if isinstance(self._rule, Rule)
            else UnsavedFunction(describe_rule(self._rule))
        )
        return {"cells": self._record, "ties": self._ties, "rule": rule, "cost": self._cost}

    def _import_fields(self, values: dict[str, Any]) -> None:
        super()._import_fields(values)
        self._ties, self._rule, self._cost = _freeze(values["ties"]), values["rule"], values["cost"]

    def _get_title(self) -> str:
        tie_count = len(self.ties) - 1
        tie_text = f", tied with {tie_count:,} lower" if tie_count else ""
        return f"Threshold {self.threshold!r}, chosen by {describe_rule(self.rule)}{tie_text}"


def make_confusion(
    tp: Any, fp: Any, positives: Any, negatives: Any, *, result_type: type[Confusion] = Confusion
) -> Confusion:
    """Returns the `Confusion` of Python numbers or arrays that need no validation."""
    return wrap_record(result_type, _make_cells(tp, fp, positives, negatives))


def wrap_counts(
    counts: _core.ThresholdCounts, shape: tuple[int, ...], result_type: type[Confusion] = Confusion
) -> Confusion:
    """Returns the `Confusion` of the kernel's counts at thresholds of this `shape`."""
    tp, fp = counts.tp.reshape(shape), counts.fp.reshape(shape)
    return make_confusion(tp, fp, counts.positives, counts.negatives, result_type=result_type)


def get_cut(counts: Confusion | _core.ThresholdCounts) -> Cut:
    return counts.tp, counts.fp, counts.positives, counts.negatives


def get_totals(counts: HasTotals) -> ClassTotals:
    return counts.positives, counts.negatives


def replace_rule(choice: Choice, rule: AnyRule) -> Choice:
    """Returns the same cut as selected by `rule`, which must have the same costs."""
    return Choice(
        get_cut(choice), choice.ties, rule, choice.cost() if has_row_costs(rule) else None
    )


def compute_total_cost(counts: Confusion, rule: Cost) -> Any:
    """Returns the total cost or, if `rule` has a prevalence, the cost of 1,000 cases there."""
    if rule.prevalence is None:
        return counts.cost(fn=rule.fn, fp=rule.fp)
    _, fn, fp = compute_counts_per_1000(counts, validate_float(rule.prevalence, "prevalence"))
    return validate_float(rule.fn, "fn") * fn + validate_float(rule.fp, "fp") * fp


def _make_cells(tp: Any, fp: Any, positives: Any, negatives: Any) -> tuple[Any, ...]:
    cells = tp, fp, positives - tp, negatives - fp, positives, negatives
    return cells if type(tp) is int or type(tp) is float else tuple(map(_freeze, cells))


def _validate_counts(value: ArrayLike, name: str) -> Array:
    array = np.asarray(value)
    if array.dtype.kind not in "iuf":
        raise TypeError(f"{name} must be a count or an array of counts, not {value!r}.")
    if not ((array >= 0) & (array < (np.inf if array.dtype.kind == "f" else 2**61))).all():
        raise ValueError(f"{name} must be finite and not negative, but is {value!r}.")
    return array.astype(np.float64 if array.dtype.kind == "f" else np.int64)


def _freeze(value: Any) -> Any:
    """A Python number, or an array made read-only."""
    if type(value) is int or type(value) is float:
        return value
    if not value.ndim:
        return value.item()
    value.setflags(write=False)
    return value
