"""The three metrics."""

import math
from abc import abstractmethod
from typing import Any, Literal, get_args

import numpy as np

from seuil._inputs.scalars import validate_option
from seuil._streaming.merge import merge
from seuil._sweep.policy_rules import has_row_costs
from seuil._sweep.rule_compilation import validate_rule
from seuil._sweep.rules import AnyRule
from seuil._sweep.sweep import validate_max_fpr
from seuil._sweep.sweeps import Sweeps
from seuil._typing import Array
from seuil.torch._base import SweepMetric
from seuil.torch._batches import Task

type Average = Literal["macro", "weighted", "micro", "none"]


class _Area(SweepMetric):
    higher_is_better = True
    plot_lower_bound = 0.0
    plot_upper_bound = 1.0

    def __init__(
        self,
        task: Task = "binary",
        *,
        num_classes: int | None = None,
        num_labels: int | None = None,
        average: Average | None = "macro",
        ignore_index: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(task, num_classes, num_labels, ignore_index, **options)
        validate_option(average, "average", (None, *get_args(Average.__value__)))
        self.average = average

    @abstractmethod
    def _compute_areas(self, sweeps: Sweeps) -> dict[Any, float]:
        """The area of each column."""

    def _compute_value(self, sweeps: Sweeps) -> float | Array:
        if self.average == "micro":
            sweeps = Sweeps({0: merge(sweeps.values())})
        areas = np.array(list(self._compute_areas(sweeps).values()))
        if self.average in (None, "none") or len(areas) == 1:
            return areas
        is_defined = ~np.isnan(areas)
        if not is_defined.any():
            return math.nan
        if self.average == "macro":
            return float(areas[is_defined].mean())
        positives = sweeps.table("positives")["positives"]
        return float(np.average(areas[is_defined], weights=positives[is_defined]))


class AUROC(_Area):  # numpydoc ignore=PR02
    """The exact area under the ROC curve; NaN for a column that lacks a class.

    Parameters
    ----------
    task
        "binary", "multilabel" or "multiclass". Each class is set against all the others.
    max_fpr
        Take the area only up to this false-positive rate, rescaled to run from 0.5 to 1.
    num_classes, num_labels
        The number of columns, for a multiclass and a multilabel task.
    average
        How to combine the columns: "macro" is their mean, "weighted" weighs each by its positives,
        "micro" pools their rows, and "none" or None gives each. A mean leaves out any that is NaN.
    ignore_index
        A value of `target` that marks a row, or one label of a row, to leave out.
    **options
        Those of `torchmetrics.Metric`, such as `sync_on_compute`.

    Examples
    --------
    >>> import seuil, torch
    >>> metric = AUROC(task="binary")
    >>> metric.update(torch.tensor([-2.0, -0.5, 0.5, 2.0]), torch.tensor([0, 1, 0, 1]))
    >>> metric.compute()
    tensor(0.7500, dtype=torch.float64)
    """

    max_fpr: float | None = None

    def __init__(
        self, task: Task = "binary", *, max_fpr: float | None = None, **options: Any
    ) -> None:
        super().__init__(task, **options)
        self.max_fpr = None if max_fpr is None else validate_max_fpr(max_fpr)

    def _compute_areas(self, sweeps: Sweeps) -> dict[Any, float]:
        return sweeps.roc_auc(self.max_fpr)


class AveragePrecision(_Area):  # numpydoc ignore=PR02
    """The exact average precision; NaN for a column that has no positives.

    Parameters
    ----------
    task
        "binary", "multilabel" or "multiclass". Each class is set against all the others.
    num_classes, num_labels
        The number of columns, for a multiclass and a multilabel task.
    average
        How to combine the columns: "macro" is their mean, "weighted" weighs each by its positives,
        "micro" pools their rows, and "none" or None gives each. A mean leaves out any that is NaN.
    ignore_index
        A value of `target` that marks a row, or one label of a row, to leave out.
    **options
        Those of `torchmetrics.Metric`, such as `sync_on_compute`.

    Examples
    --------
    >>> import seuil, torch
    >>> metric = AveragePrecision(task="binary")
    >>> metric.update(torch.tensor([-2.0, -0.5, 0.5, 2.0]), torch.tensor([0, 1, 0, 1]))
    >>> metric.compute()
    tensor(0.8333, dtype=torch.float64)
    """

    def _compute_areas(self, sweeps: Sweeps) -> dict[Any, float]:
        return sweeps.average_precision()


class BestThreshold(SweepMetric):
    """The threshold that a rule chooses for each column; NaN where the rule has no answer.

    It is a score as given, so binary and multilabel logits give a logit. For a multiclass task it
    is a probability. Flag a row when `score >= threshold`.

    Parameters
    ----------
    rule
        Any rule that `seuil.best_threshold` takes, except one with a cost for each row.
    task
        "binary", "multilabel" or "multiclass". Each class is set against all the others.
    num_classes, num_labels
        The number of columns, for a multiclass and a multilabel task.
    ignore_index
        A value of `target` that marks a row, or one label of a row, to leave out.
    **options
        Those of `torchmetrics.Metric`, such as `sync_on_compute`.

    Examples
    --------
    >>> import seuil, torch
    >>> metric = BestThreshold(seuil.MinSensitivity(0.9), task="binary")
    >>> metric.update(torch.tensor([-2.0, -0.5, 0.5, 2.0]), torch.tensor([0, 1, 0, 1]))
    >>> metric.compute()
    tensor(-0.5000, dtype=torch.float64)
    """

    def __init__(
        self,
        rule: AnyRule,
        task: Task = "binary",
        *,
        num_classes: int | None = None,
        num_labels: int | None = None,
        ignore_index: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(task, num_classes, num_labels, ignore_index, **options)
        validate_rule(rule)
        if has_row_costs(rule):
            raise TypeError(
                f"{rule!r} has a cost for each row, but rows come in batches. Pass each row's cost "
                "of an error as sample_weight, with Cost(fn=1, fp=1)."
            )
        self.rule = rule

    def _compute_value(self, sweeps: Sweeps) -> Array:
        choices = sweeps.best(self.rule, errors="omit")
        return np.array([choices[key].threshold if key in choices else math.nan for key in sweeps])
