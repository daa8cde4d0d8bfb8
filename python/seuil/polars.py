"""Polars expressions for `select`, `group_by(...).agg` and `over`, eager or lazy.

Polars collects each group's rows into a list, and the kernel sweeps all the lists in one call.

Examples
--------
>>> import polars as pl
>>> frame = pl.DataFrame({"day": [1, 1, 2, 2], "y": [0, 1, 1, 0], "p": [0.1, 0.4, 0.6, 0.9]})
>>> frame.group_by("day").agg(seuil.polars.roc_auc("y", "p")).sort("day").rows()
[(1, 1.0), (2, 0.0)]
"""

from collections.abc import Sequence

import numpy as np

from seuil import _core
from seuil._errors import InputError
from seuil._inputs.input_columns import ColumnNames, InputColumns
from seuil._inputs.scalars import read_threshold
from seuil._intervals.confusion_intervals import COUNT_NAMES
from seuil._sweep.confusion import BASIC_RATES
from seuil._sweep.group_table import TableRequest, count_groups, make_count_table, make_group_table
from seuil._sweep.policy_rules import get_cost_rule
from seuil._sweep.rule_compilation import validate_rule
from seuil._sweep.rules import AnyRule
from seuil._sweep.sweep_block import SweepBlock
from seuil._sweep.sweeps_record import SweepsRecord
from seuil._typing import Array
from seuil._utils.extras import require_extra
from seuil._utils.formatting import format_count_with_noun, join_with_and

with require_extra("polars"):
    import polars as pl

__all__ = ["average_precision", "best_threshold", "confusion_at", "roc_auc"]

#: The name of a column, or an expression with one value for each row.
type Column = str | pl.Expr

_ROLES = ("label", "score", "sample_weight", "where")


def roc_auc(
    label: Column,
    score: Column,
    sample_weight: Column | None = None,
    pos_label: object = None,
    *,
    where: Column | None = None,
) -> pl.Expr:
    """The area under the ROC curve of each group.

    Parameters
    ----------
    label, score
        The names of the columns of labels and of scores, or expressions.
    sample_weight
        A column of weights.
    pos_label
        The label that means positive, unless the labels are 0 and 1.
    where
        A boolean column. Rows where it is false are left out, and not checked.

    Returns
    -------
    Expr
        A float, which is NaN without both classes.
    """
    request = TableRequest(["roc_auc"], None, None, None)
    return _aggregate(request, (label, score, sample_weight, where), pos_label).alias("roc_auc")


def average_precision(
    label: Column,
    score: Column,
    sample_weight: Column | None = None,
    pos_label: object = None,
    *,
    where: Column | None = None,
) -> pl.Expr:
    """The average precision of each group.

    Parameters
    ----------
    label, score
        The names of the columns of labels and of scores, or expressions.
    sample_weight
        A column of weights.
    pos_label
        The label that means positive, unless the labels are 0 and 1.
    where
        A boolean column. Rows where it is false are left out, and not checked.

    Returns
    -------
    Expr
        A float, which is NaN without positives.
    """
    request = TableRequest(["average_precision"], None, None, None)
    return _aggregate(request, (label, score, sample_weight, where), pos_label).alias(
        "average_precision"
    )


def best_threshold(
    label: Column,
    score: Column,
    rule: AnyRule,
    sample_weight: Column | None = None,
    pos_label: object = None,
    *,
    where: Column | None = None,
) -> pl.Expr:
    """The threshold that a rule chooses in each group.

    Parameters
    ----------
    label, score
        The names of the columns of labels and of scores, or expressions.
    rule
        Any rule but a `Cost` with a cost for each row. A function is called for each group.
    sample_weight
        A column of weights.
    pos_label
        The label that means positive, unless the labels are 0 and 1.
    where
        A boolean column. Rows where it is false are left out, and not checked.

    Returns
    -------
    Expr
        A struct of `threshold`, the fields of `confusion_at` and, under a `Cost`, `cost`. Where
        the rule has no answer, the counts are null and the others NaN.
    """
    validate_rule(rule)
    costs = ["cost"] * (get_cost_rule(rule) is not None)
    request = TableRequest(["threshold", *COUNT_NAMES, *BASIC_RATES, *costs], None, rule, None)
    return _aggregate(request, (label, score, sample_weight, where), pos_label).alias(
        "best_threshold"
    )


def confusion_at(
    label: Column,
    score: Column,
    threshold: float,
    sample_weight: Column | None = None,
    pos_label: object = None,
    *,
    where: Column | None = None,
) -> pl.Expr:
    """The counts and the main rates of each group at one threshold.

    Parameters
    ----------
    label, score
        The names of the columns of labels and of scores, or expressions.
    threshold
        A row is flagged when `score >= threshold`.
    sample_weight
        A column of weights.
    pos_label
        The label that means positive, unless the labels are 0 and 1.
    where
        A boolean column. Rows where it is false are left out, and not checked.

    Returns
    -------
    Expr
        A struct of `tp`, `fn`, `fp`, `tn`, `sensitivity`, `specificity`, `ppv` and `npv`.
    """
    request = TableRequest(
        [*COUNT_NAMES, *BASIC_RATES], read_threshold(threshold, "threshold"), None, None
    )
    return _aggregate(request, (label, score, sample_weight, where), pos_label).alias(
        "confusion_at"
    )


def _aggregate(
    request: TableRequest, columns: Sequence[Column | None], pos_label: object
) -> pl.Expr:
    """`columns` are the label, the score, the weight and the mask."""
    expressions = {
        role: _to_expression(column, role)
        for role, column in zip(_ROLES, columns, strict=True)
        if column is not None or role in _ROLES[:2]
    }
    count_type = pl.Float64 if "sample_weight" in expressions else pl.Int64
    schema = {name: count_type if name in COUNT_NAMES else pl.Float64 for name in request.metrics}
    names = {
        role: f"{role} column {e.meta.output_name(raise_if_undetermined=False)!r}"
        for role, e in expressions.items()
    }

    def compute_metrics(lists: Sequence[pl.Series]) -> pl.Series:
        try:
            by_role = dict(zip(expressions, lists, strict=True))
            table = _summarize_lists(by_role, names, pos_label, request)
        except InputError as error:
            # Polars rebuilds an exception from its text, and has reordered the rows.
            rows = format_count_with_noun(error.count, "bad row")
            raise ValueError(
                f"{error.argument} has {error.problem} ({rows}). {error.remedy}"
            ) from None
        # A non-strict cast turns the NaN counts of a group without an answer into null.
        fields = [pl.Series(n, table[n]).cast(dtype, strict=False) for n, dtype in schema.items()]
        return fields[0] if len(fields) == 1 else pl.DataFrame(fields).to_struct()

    return pl.map_batches(
        [expression.implode() for expression in expressions.values()],
        compute_metrics,
        return_dtype=pl.Float64 if len(schema) == 1 else pl.Struct(schema),
        is_elementwise=True,
    )


def _to_expression(column: object, role: str) -> pl.Expr:
    if isinstance(column, str):
        return pl.selectors.by_name(column).as_expr()
    if not isinstance(column, pl.Expr):
        raise TypeError(
            f"{role} must be the name of a column or an expression, not {type(column).__name__}."
        )
    return column


def _summarize_lists(
    lists: dict[str, pl.Series], names: dict[str, str], pos_label: object, request: TableRequest
) -> dict[str, Array]:
    """Returns the metrics of each row of `lists`, in order."""
    lengths, *others = (series.list.len().to_numpy() for series in lists.values())
    if not all(np.array_equal(lengths, other) for other in others):
        raise ValueError(
            f"{join_with_and(list(lists))} differ in length. Each needs a value for every row, "
            "which a literal lacks. To filter the rows, pass `where`."
        )
    indices = np.arange(len(lengths), dtype=np.uint32)
    if not len(lengths):
        return make_group_table(SweepsRecord.from_blocks([], indices), request)
    labels, scores, weights, where = (
        lists[role].explode(empty_as_null=False) if role in lists else None for role in _ROLES
    )
    rows = InputColumns(
        labels,
        scores,
        weights,
        pos_label,
        ColumnNames(*(names.get(role, role) for role in _ROLES[:3])),
        where=where,
    )
    if len(lengths) == 1:
        tables = _core.Tables.of_one(rows.run(_core.Rows.sweep))
    else:
        codes = rows.select_kernel_rows(indices.repeat(lengths))
        if request.needs_only_counts and not rows.is_weighted:
            return make_count_table({}, count_groups(rows, codes, len(lengths), request), request)
        tables = rows.run(_core.Rows.sweep_groups, codes, len(lengths))
    block = SweepBlock(tables, rows.dtype, rows.label_pair)
    return make_group_table(SweepsRecord.from_blocks([block], indices), request)
