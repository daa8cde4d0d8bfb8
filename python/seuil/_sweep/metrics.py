"""Single metrics that skip building the table. Each equals the result from the rows' `Sweep`."""

from numpy.typing import ArrayLike

from seuil import _core
from seuil._inputs.input_columns import InputColumns
from seuil._inputs.samples import ValidatedSamples
from seuil._inputs.scalars import round_threshold, round_thresholds
from seuil._sweep.confusion import Choice, Confusion, get_cut, make_confusion, wrap_counts
from seuil._sweep.policy_rules import get_cost_rule, has_row_costs
from seuil._sweep.row_costs import read_row_costs, select_by_row_costs
from seuil._sweep.rule_compilation import validate_rule
from seuil._sweep.rules import AnyRule, Rule
from seuil._sweep.selection import make_choice, select_candidate, validate_candidates
from seuil._sweep.sweep import sweep_input
from seuil._typing import FloatArray
from seuil._utils.extras import set_public_module
from seuil._utils.records import get_record


@set_public_module
def confusion_at(
    y_true: object,
    y_score: object,
    threshold: ArrayLike,
    sample_weight: object = None,
    pos_label: object = None,
    *,
    where: object = None,
) -> Confusion:
    """The counts when `score >= threshold` is flagged: one pass, no sort and constant memory.

    Parameters
    ----------
    y_true, y_score
        Each row's label, and its finite score; a higher score means positive. Arrays of one shape
        with three or more dimensions, such as images, are pooled.
    threshold
        One threshold, or an array of them. Each is first rounded to the dtype of the scores.
    sample_weight
        Each row's weight. A row of weight 0 is left out.
    pos_label
        The positive label, unless the labels are booleans or 0 and 1.
    where
        A boolean mask of the rows to include. Excluded rows are not validated.

    Returns
    -------
    Confusion
        Of numbers for one threshold, and of arrays for several.

    Examples
    --------
    >>> counts = seuil.confusion_at([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9], 0.5)
    >>> counts.tp, counts.fp, counts.sensitivity
    (1, 1, 0.5)
    """
    rows = InputColumns(y_true, y_score, sample_weight, pos_label, where=where)
    if type(threshold) is float:
        counts = rows.run(_core.Rows.confusion_at, round_threshold(threshold, rows.dtype))
        return make_confusion(*get_cut(counts))
    return count_at_thresholds(rows, round_thresholds(threshold, rows.dtype, "threshold"))


def count_samples_at(samples: ValidatedSamples, threshold: float) -> Confusion:
    counts = samples.to_kernel_rows().confusion_at(round_threshold(threshold, samples.dtype))
    return make_confusion(*get_cut(counts))


def count_at_thresholds(rows: InputColumns, thresholds: FloatArray) -> Confusion:
    return wrap_counts(rows.run(_core.Rows.confusion, thresholds.ravel()), thresholds.shape)


@set_public_module
def best_threshold(
    y_true: object,
    y_score: object,
    rule: AnyRule,
    sample_weight: object = None,
    pos_label: object = None,
    *,
    candidates: ArrayLike | None = None,
    where: object = None,
) -> Choice:
    """The cut that a rule prefers, exactly as `sweep(...).best(rule)` finds it.

    For a built-in rule and no weights, only the rows near the optimum are sorted.

    Parameters
    ----------
    y_true, y_score
        Each row's label, and its finite score; a higher score means positive. Arrays of one shape
        with three or more dimensions, such as images, are pooled.
    rule
        Such as `seuil.Cost(fn=10, fp=1)`, or a function that scores a `Confusion` of arrays.
    sample_weight, pos_label
        Each row's weight; and the positive label, unless the labels are 0 and 1.
    candidates
        The only thresholds to consider.
    where
        A boolean mask of the rows to include. Excluded rows are not validated.

    Returns
    -------
    Choice
        The threshold, its ties and its counts.

    Raises
    ------
    NoThresholdError
        If the rule needs a class that is absent, or no cut meets its limits.

    Examples
    --------
    >>> seuil.best_threshold([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9], seuil.Cost(fn=10, fp=1)).threshold
    0.4
    """
    validate_rule(rule)
    rows = InputColumns(y_true, y_score, sample_weight, pos_label, where=where)
    if isinstance(rule, Rule):
        if (compiled := get_record(rule)) is not None and candidates is None:
            if (best := rows.run(_core.Rows.best, compiled)) is not None:
                return make_choice(best, rows.dtype, rule)
        elif (cost_rule := get_cost_rule(rule)) is not None and has_row_costs(cost_rule):
            return select_by_row_costs(
                rows.validate(), rule, read_row_costs(rows, cost_rule), candidates
            )
    if candidates is not None and not rows.is_weighted:
        requested = validate_candidates(candidates, rows.dtype)
        return select_candidate(
            rule, requested, rows.run(_core.Rows.confusion, requested), rows.dtype
        )
    return sweep_input(rows).best(rule, candidates)


@set_public_module
def roc_auc(
    y_true: object,
    y_score: object,
    sample_weight: object = None,
    pos_label: object = None,
    *,
    where: object = None,
) -> float:
    """The area under the ROC curve: the probability that a positive outscores a negative.

    Parameters
    ----------
    y_true, y_score
        Each row's label, and its finite score; a higher score means positive. Arrays of one shape
        with three or more dimensions, such as images, are pooled.
    sample_weight
        Each row's weight. A row of weight 0 is left out.
    pos_label
        The positive label, unless the labels are booleans or 0 and 1.
    where
        A boolean mask of the rows to include. Excluded rows are not validated.

    Returns
    -------
    float
        NaN without both classes. Tied scores count half.

    Examples
    --------
    >>> seuil.roc_auc([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9])
    0.75
    """
    return InputColumns(y_true, y_score, sample_weight, pos_label, where=where).compute_area(
        _core.Area.ROC
    )


@set_public_module
def average_precision(
    y_true: object,
    y_score: object,
    sample_weight: object = None,
    pos_label: object = None,
    *,
    where: object = None,
) -> float:
    """The mean PPV over the gains in sensitivity, not interpolated.

    Parameters
    ----------
    y_true, y_score
        Each row's label, and its finite score; a higher score means positive. Arrays of one shape
        with three or more dimensions, such as images, are pooled.
    sample_weight
        Each row's weight. A row of weight 0 is left out.
    pos_label
        The positive label, unless the labels are booleans or 0 and 1.
    where
        A boolean mask of the rows to include. Excluded rows are not validated.

    Returns
    -------
    float
        NaN without positives.

    Examples
    --------
    >>> round(seuil.average_precision([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9]), 3)
    0.833
    """
    return InputColumns(y_true, y_score, sample_weight, pos_label, where=where).compute_area(
        _core.Area.PRECISION
    )
