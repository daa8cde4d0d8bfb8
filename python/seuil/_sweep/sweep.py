"""The counts at every cut."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from seuil import _core
from seuil._errors import InputError
from seuil._inputs.alignment import check_aligned, check_length
from seuil._inputs.containers import to_array
from seuil._inputs.dtypes import get_score_dtype
from seuil._inputs.input_columns import ColumnNames, InputColumns
from seuil._inputs.numeric_columns import format_value, read_numeric_column
from seuil._inputs.samples import ValidatedSamples
from seuil._inputs.scalars import (
    round_threshold,
    round_thresholds,
    validate_positive,
    validate_proportion,
)
from seuil._sweep.confusion import Choice, Confusion, get_cut, make_confusion
from seuil._sweep.count_table import CountTable, get_table, has_probabilities
from seuil._sweep.rules import AnyRule
from seuil._sweep.selection import select_candidate, select_cut, validate_candidates
from seuil._sweep.storage import SWEEP_FORMAT, encode_tables, make_header
from seuil._typing import Array, FilePath, FloatArray, IndexArray
from seuil._utils.extras import set_public_module
from seuil._utils.npz import write_npz
from seuil._utils.records import get_record


class SearchableTable(CountTable):
    """A table that can be searched by threshold, selected from and saved."""

    __slots__ = ()
    #: Whether the counts at any threshold are known, so that `_locate` rejects none.
    _HAS_EVERY_CUT = False

    def at(self, threshold: ArrayLike) -> Confusion:
        """The counts when `score >= threshold` is flagged.

        Parameters
        ----------
        threshold
            One threshold, or an array of them. Each is first rounded to the dtype of the scores.

        Returns
        -------
        Confusion
        """
        table, dtype, _, result_type = self._record
        if type(threshold) is float and self._HAS_EVERY_CUT:
            cut = get_cut(table.at(round_threshold(threshold, dtype)))
            return make_confusion(*cut, result_type=result_type)
        requested = round_thresholds(threshold, dtype, "threshold")
        return self._get_rows(self._locate(requested.ravel()).reshape(requested.shape))

    def best(self, rule: AnyRule, candidates: ArrayLike | None = None) -> Choice:
        """The cut that a rule prefers.

        Parameters
        ----------
        rule
            Such as `seuil.Cost(fn=10, fp=1)`. Or a function that takes a `Confusion` of arrays and
            scores each cut, as `lambda counts: counts.mcc` does; the highest wins; NaN is ignored.
        candidates
            The only thresholds to consider.

        Returns
        -------
        Choice

        Raises
        ------
        NoThresholdError
            If the rule needs a class that is absent, or no cut meets its limits.
        """
        if candidates is None:
            return select_cut(rule, self._record.table, self._record.dtype)
        requested = validate_candidates(candidates, self._record.dtype)
        return select_candidate(
            rule, requested, self._record.table.at_rows(self._locate(requested)), self._record.dtype
        )

    def net_benefit(self, threshold: ArrayLike) -> Any:
        """The net benefit of acting on probabilities from a risk threshold up.

        Parameters
        ----------
        threshold
            One risk from 0 to 1, or an array of them.

        Returns
        -------
        float or ndarray
            (TP - FP * odds) / all rows, where the odds are `threshold / (1 - threshold)`. NaN at 1.
        """
        if not has_probabilities(self):
            raise ValueError("net benefit needs probabilities, but some scores lie outside 0 to 1.")
        return self.at(threshold).net_benefit(threshold)

    def save(self, path: FilePath) -> None:
        """Writes an .npz file for `seuil.load`. If that fails, an existing file is left intact.

        Parameters
        ----------
        path
            The file to write.
        """
        table, dtype, labels, _ = self._record
        arrays = encode_tables(_core.Tables.of_one(table), dtype, labels)
        write_npz(path, make_header(self._FORMAT) | arrays)

    def _locate(self, requested: FloatArray) -> IndexArray:
        return self._record.table.locate(requested)


@set_public_module
class Hull(CountTable):
    """The corners of the ROC curve's convex hull: the cuts that are best at some cost ratio.

    It has a sweep's rates, and runs from flagging no row to flagging every row.

    Attributes
    ----------
    thresholds, tp, fp, fn, tn
        A read-only column each.
    """

    __slots__ = ()
    _FORMAT = "seuil.hull"


@set_public_module
class Sweep(SearchableTable):
    """The confusion counts at every cut of some scores, and every rate as an array.

    Row 0 has the threshold `inf` and flags no row. One row follows for each distinct score.

    Attributes
    ----------
    thresholds
        Descending, in the float dtype of the scores.
    tp, fp, fn, tn
        The counts at each: int64, or float64 with weights.
    positives, negatives
        The class totals.
    """

    __slots__ = ()
    _FORMAT = SWEEP_FORMAT
    _HAS_EVERY_CUT = True

    def roc_auc(self, max_fpr: float | None = None) -> float:
        """The area under the ROC curve.

        Parameters
        ----------
        max_fpr
            Take the area only up to this false-positive rate, rescaled as in scikit-learn so that
            random scores give 0.5 and perfect separation gives 1.

        Returns
        -------
        float
            NaN without both classes.
        """
        if max_fpr is None:
            return self._record.table.area(_core.Area.ROC)
        return self._record.table.compute_partial_roc_auc(validate_max_fpr(max_fpr))

    def average_precision(self) -> float:
        """The mean PPV over the gains in sensitivity, not interpolated; NaN without positives."""
        return self._record.table.area(_core.Area.PRECISION)

    def eer(self) -> float:
        """The equal error rate, interpolated along the ROC curve; NaN without both classes."""
        return self._record.table.compute_equal_error_rate()

    def hull(self) -> Hull:
        """The counts and rates at the cuts that are best at some cost ratio."""
        return Hull(self._record.table.hull(), self._record.dtype)


@set_public_module
def sweep(
    y_true: object,
    y_score: object,
    sample_weight: object = None,
    pos_label: object = None,
    *,
    where: object = None,
) -> Sweep:
    """The exact confusion counts at every threshold; a row is flagged when `score >= threshold`.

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
    Sweep

    Examples
    --------
    >>> seuil.sweep([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9]).cost(fn=10, fp=1).tolist()
    [20.0, 10.0, 11.0, 1.0, 2.0]
    """
    return sweep_input(InputColumns(y_true, y_score, sample_weight, pos_label, where=where))


@set_public_module
def from_counts(scores: Any, positives: Any, negatives: Any) -> Sweep:
    """The sweep of rows that have been aggregated by score, as SQL's GROUP BY gives them.

    Parameters
    ----------
    scores
        Finite numbers in any order. A score may come more than once.
    positives, negatives
        The rows of each class with that score. Unless all are integers, they are weights.

    Returns
    -------
    Sweep

    Examples
    --------
    >>> seuil.from_counts([0.2, 0.7], positives=[1, 3], negatives=[5, 1]).at(0.5).sensitivity
    0.75
    """
    check_aligned({"scores": scores, "positives": positives, "negatives": negatives})
    score = read_numeric_column(scores, "scores", exact=True)
    counts = {}
    for name, column in (("positives", positives), ("negatives", negatives)):
        counts[name] = read_numeric_column(column, name)
        check_length(name, len(counts[name]), "scores", len(score))
    try:
        table = _core.Table.from_counts(score, *counts.values())
    except _core.BadRows:
        for name, column in counts.items():
            _check_counts(to_array(score), to_array(column), name)
        raise
    return Sweep(table, get_score_dtype(scores, score.dtype))


def _check_counts(scores: Array, counts: Array, name: str) -> None:
    """Raises `InputError` for an invalid score or count, with its argument name and row."""
    try:
        InputColumns(
            np.ones(len(scores), bool), scores, counts, names=ColumnNames("", "scores", name)
        ).count_classes()
    except InputError as error:
        if error.argument != name:
            raise error from None
        problem = f"the count {format_value(counts[error.row])}"
        remedy = "Counts must be finite and not negative."
        raise InputError(name, problem, error.row, error.count, remedy) from None


def sweep_input(rows: InputColumns) -> Sweep:
    return Sweep(rows.run(_core.Rows.sweep), rows.dtype, rows.label_pair)


def sweep_samples(samples: ValidatedSamples) -> Sweep:
    return Sweep(samples.to_kernel_rows().sweep(), samples.dtype)


def drop_intermediate_cuts(curve: Sweep, *, keep_slope_changes: bool) -> Sweep:
    """Keeps the cuts where the ROC curve's slope changes, or else those where tp does."""
    return Sweep(
        get_table(curve).drop_intermediate(keep_slope_changes=keep_slope_changes),
        get_record(curve).dtype,
    )


def validate_max_fpr(max_fpr: float) -> float:
    return validate_positive(validate_proportion(max_fpr, "max_fpr"), "max_fpr")
