"""What a rule needs from the arguments of `ThresholdClassifier.fit`."""

from typing import Any

import numpy as np

from seuil._inputs.tables import InputTable, is_table
from seuil._sweep.confusion import make_confusion
from seuil._sweep.policy_rules import get_cost_columns
from seuil._sweep.rule_queries import describe_rule
from seuil._sweep.rules import AnyRule, Cost, EqualErrorRate, Rule, Youden
from seuil._typing import Array

#: The class totals of the tables on which a function is tested for symmetry.
_PROBE_TOTALS = 1_000_003, 2_000_029


def read_costs(rule: AnyRule, x: object) -> dict[str, Any]:
    """Those of `fn` and `fp` that have a value for each row, with names looked up in `x`."""
    costs = get_cost_columns(rule)
    for name, cost in costs.items():
        if isinstance(cost, str) and not is_table(x):
            raise TypeError(
                f"{name} is {cost!r}, a column's name, but X is {type(x).__name__}, which has no "
                "named columns. Pass a dataframe, or an array of costs."
            )
    return {name: InputTable(x, "X")[c] if isinstance(c, str) else c for name, c in costs.items()}


def check_implied_positive(rule: AnyRule, classes: Array) -> None:
    """Raises if the positive class is ambiguous and `rule` treats the classes differently."""
    if classes.tolist() not in ([0, 1], [-1, 1]) and not _is_symmetric(rule):
        raise ValueError(
            f"the classes are {classes.tolist()}, and {describe_rule(rule)} treats them "
            "differently. Say which one to flag with pos_label."
        )


def _is_symmetric(rule: AnyRule) -> bool:
    """Whether exchanging the classes leaves the rule's preferences as they are."""
    if isinstance(rule, Cost):
        return bool(np.array_equal(rule.fn, rule.fp)) and rule.prevalence in (None, 0.5)
    if isinstance(rule, Rule):
        return isinstance(rule, Youden | EqualErrorRate)
    # A limit inside a function may be met only near a corner, so the tables are denser there.
    ends = np.geomspace(1e-6, 0.5, 24)
    fractions = np.concatenate([[0, 1], ends, 1 - ends])
    tp, fp = (a.ravel() for a in np.meshgrid(*((fractions * n).astype(int) for n in _PROBE_TOTALS)))
    positives, negatives = _PROBE_TOTALS
    with np.errstate(all="ignore"):
        values = np.asarray(rule(make_confusion(tp, fp, positives, negatives)), float)
        exchanged = rule(make_confusion(negatives - fp, positives - tp, negatives, positives))
    # A constant result is no evidence.
    return len(np.unique(values)) > 1 and bool(np.allclose(values, exchanged, equal_nan=True))
