"""The functions that `seuil.dask` and `seuil.spark` both export."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from seuil._core import Area
from seuil._distributed.algorithms import (
    compute_area,
    compute_best_threshold,
    compute_confusion,
    compute_sweep,
)
from seuil._distributed.group_shuffle import summarize_groups
from seuil._distributed.map_reduce import Backend, MapReduceRunner
from seuil._inputs.frame_columns import FrameColumns, to_key_names
from seuil._inputs.input_columns import ColumnNames
from seuil._sweep.confusion import Choice, Confusion
from seuil._sweep.group_table import TableRequest
from seuil._sweep.rules import AnyRule
from seuil._sweep.sweep import Sweep


class DistributedApi:
    """The functions, for one engine."""

    def __init__(self, make_backend: Callable[[Any, FrameColumns], Backend]) -> None:
        self._make_backend = make_backend

    def sweep(
        self,
        frame: object,
        label: str,
        score: str,
        sample_weight: str | None = None,
        pos_label: object = None,
        *,
        where: str | None = None,
    ) -> Sweep:
        """The exact `Sweep`, in one pass. It collects every partition's table on the driver.

        Parameters
        ----------
        frame
            The engine's dataframe.
        label, score
            The names of the columns of labels and of scores.
        sample_weight
            The name of a column of weights.
        pos_label
            The label that means positive, unless the labels are 0 and 1.
        where
            The name of a boolean column. Rows where it is false are left out, and not checked.

        Returns
        -------
        Sweep
            What `seuil.sweep` gives for the same rows.
        """
        runner = self._make_runner(
            frame, FrameColumns(label, score, sample_weight, where), pos_label
        )
        return compute_sweep(runner)

    def confusion_at(
        self,
        frame: object,
        label: str,
        score: str,
        threshold: ArrayLike,
        sample_weight: str | None = None,
        pos_label: object = None,
        *,
        where: str | None = None,
    ) -> Confusion:
        """The counts at one threshold or many, in one pass.

        Parameters
        ----------
        frame
            The engine's dataframe.
        label, score
            The names of the columns of labels and of scores.
        threshold
            A number or an array. A row is flagged when `score >= threshold`.
        sample_weight
            The name of a column of weights.
        pos_label
            The label that means positive, unless the labels are 0 and 1.
        where
            The name of a boolean column. Rows where it is false are left out, and not checked.

        Returns
        -------
        Confusion
            What `seuil.confusion_at` gives for the same rows.
        """
        runner = self._make_runner(
            frame, FrameColumns(label, score, sample_weight, where), pos_label
        )
        return compute_confusion(runner, threshold)

    def best_threshold(
        self,
        frame: object,
        label: str,
        score: str,
        rule: AnyRule,
        sample_weight: str | None = None,
        pos_label: object = None,
        *,
        where: str | None = None,
    ) -> Choice:
        """The exact optimum and its ties, usually in three passes and with no shuffle of the rows.

        The driver holds only the rows near the optimum, unless `rule` is a function.

        Parameters
        ----------
        frame
            The engine's dataframe.
        label, score
            The names of the columns of labels and of scores.
        rule
            Any rule except one with a cost for each row.
        sample_weight
            The name of a column of weights.
        pos_label
            The label that means positive, unless the labels are 0 and 1.
        where
            The name of a boolean column. Rows where it is false are left out, and not checked.

        Returns
        -------
        Choice
            What `seuil.best_threshold` gives for the same rows.
        """
        runner = self._make_runner(
            frame, FrameColumns(label, score, sample_weight, where), pos_label
        )
        return compute_best_threshold(runner, rule)

    def roc_auc(
        self,
        frame: object,
        label: str,
        score: str,
        sample_weight: str | None = None,
        pos_label: object = None,
        *,
        where: str | None = None,
    ) -> float:
        """The exact area under the ROC curve, in two passes and one shuffle.

        Parameters
        ----------
        frame
            The engine's dataframe.
        label, score
            The names of the columns of labels and of scores.
        sample_weight
            The name of a column of weights.
        pos_label
            The label that means positive, unless the labels are 0 and 1.
        where
            The name of a boolean column. Rows where it is false are left out, and not checked.

        Returns
        -------
        float
            What `seuil.roc_auc` gives for the same rows.
        """
        runner = self._make_runner(
            frame, FrameColumns(label, score, sample_weight, where), pos_label
        )
        return compute_area(runner, Area.ROC)

    def average_precision(
        self,
        frame: object,
        label: str,
        score: str,
        sample_weight: str | None = None,
        pos_label: object = None,
        *,
        where: str | None = None,
    ) -> float:
        """The exact average precision, in two passes and one shuffle.

        Parameters
        ----------
        frame
            The engine's dataframe.
        label, score
            The names of the columns of labels and of scores.
        sample_weight
            The name of a column of weights.
        pos_label
            The label that means positive, unless the labels are 0 and 1.
        where
            The name of a boolean column. Rows where it is false are left out, and not checked.

        Returns
        -------
        float
            What `seuil.average_precision` gives for the same rows.
        """
        runner = self._make_runner(
            frame, FrameColumns(label, score, sample_weight, where), pos_label
        )
        return compute_area(runner, Area.PRECISION)

    def summarize_groups(
        self,
        frame: object,
        label: str,
        score: str,
        sample_weight: str | None = None,
        pos_label: object = None,
        *,
        by: str | Sequence[str],
        metrics: Sequence[str] = (),
        threshold: float | Mapping[Any, float | Choice] | None = None,
        rule: AnyRule | None = None,
        confidence_level: float | None = None,
        where: str | None = None,
    ) -> Any:
        """Exact metrics for each group, computed on the workers after one shuffle.

        Parameters
        ----------
        frame
            The engine's dataframe.
        label, score
            The names of the columns of labels and of scores.
        sample_weight
            The name of a column of weights.
        pos_label
            The label that means positive, unless the labels are 0 and 1.
        by
            The name of a column of keys, or several names.
        metrics, threshold, rule, confidence_level
            As for `Sweeps.table`.
        where
            The name of a boolean column. Rows where it is false are left out, and not checked.

        Returns
        -------
        DataFrame
            The engine's own, with the columns of `Sweeps.table` and a row for each key, sorted.
            It is computed at once, and passes through the driver.
        """
        columns = FrameColumns(label, score, sample_weight, where, to_key_names(by))
        if not columns.keys:
            raise TypeError("by must be the name of a column, or a list of names, not None.")
        request = TableRequest(metrics, threshold, rule, confidence_level)
        return summarize_groups(self._make_runner(frame, columns, pos_label), columns.keys, request)

    def _make_runner(
        self, frame: object, columns: FrameColumns, pos_label: object
    ) -> MapReduceRunner:
        names = ColumnNames(
            columns.label,
            columns.score,
            columns.weight or "sample_weight",
            "".join(columns.keys[:1]),
        )
        return MapReduceRunner(self._make_backend(frame, columns), names, pos_label)
