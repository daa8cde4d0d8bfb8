"""The rates that `Sweep` and `Confusion` share. The kernel computes them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from seuil._core import Rate
from seuil._inputs.scalars import (
    read_proportions,
    validate_non_negative,
    validate_positive,
    validate_proportion,
)
from seuil._intervals.prevalence import compute_npv, compute_ppv
from seuil._typing import FloatArray
from seuil._utils.extras import set_public_module

MAX_GRID_STEPS = 10**8


class Rates[V]:
    """Functions of the four counts: a number for one cut, an array for many. 0/0 is NaN."""

    __slots__ = ()

    def _compute_rate(self, rate: Rate) -> V:
        raise NotImplementedError

    @property
    def sensitivity(self) -> V:
        """TP / (TP + FN): the fraction of positives that are flagged."""
        return self._compute_rate(Rate.SENSITIVITY)

    @property
    def specificity(self) -> V:
        """TN / (TN + FP): the fraction of negatives that are not flagged."""
        return self._compute_rate(Rate.SPECIFICITY)

    @property
    def ppv(self) -> V:
        """TP / (TP + FP): the fraction of alarms that are true."""
        return self._compute_rate(Rate.PPV)

    recall = sensitivity
    precision = ppv

    @property
    def npv(self) -> V:
        """TN / (TN + FN): the fraction of negative predictions that are true."""
        return self._compute_rate(Rate.NPV)

    @property
    def fpr(self) -> V:
        """FP / (FP + TN)."""
        return self._compute_rate(Rate.FPR)

    @property
    def fnr(self) -> V:
        """FN / (FN + TP)."""
        return self._compute_rate(Rate.FNR)

    @property
    def accuracy(self) -> V:
        """(TP + TN) / all rows."""
        return self._compute_rate(Rate.ACCURACY)

    @property
    def balanced_accuracy(self) -> V:
        """The mean of sensitivity and specificity."""
        return self._compute_rate(Rate.BALANCED_ACCURACY)

    @property
    def f1(self) -> V:
        """2 TP / (2 TP + FN + FP)."""
        return self._compute_rate(Rate.F1)

    @property
    def mcc(self) -> V:
        """Matthews' correlation between labels and decisions."""
        return self._compute_rate(Rate.MCC)

    @property
    def youden(self) -> V:
        """Sensitivity + specificity - 1."""
        return self._compute_rate(Rate.YOUDEN)

    @property
    def lr_positive(self) -> V:
        """Sensitivity / FPR: the factor by which an alarm multiplies the odds."""
        return self._compute_rate(Rate.LR_POSITIVE)

    @property
    def lr_negative(self) -> V:
        """FNR / specificity: the factor by which a negative prediction multiplies the odds."""
        return self._compute_rate(Rate.LR_NEGATIVE)

    @property
    def diagnostic_odds_ratio(self) -> V:
        """(TP * TN) / (FP * FN)."""
        return self._compute_rate(Rate.DIAGNOSTIC_ODDS_RATIO)

    @property
    def alarm_rate(self) -> V:
        """(TP + FP) / all rows."""
        return self._compute_rate(Rate.ALARM_RATE)

    @property
    def iou(self) -> V:
        """TP / (TP + FN + FP): intersection over union, or the Jaccard index."""
        return self._compute_rate(Rate.IOU)

    @property
    def lift(self) -> V:
        """PPV / prevalence: the PPV relative to that of flagging rows at random."""
        return self._compute_rate(Rate.LIFT)

    @property
    def kappa(self) -> V:
        """Cohen's kappa between labels and decisions."""
        return self._compute_rate(Rate.KAPPA)

    @property
    def prevalence(self) -> V:
        """(TP + FN) / all rows; the same at every cut of a sweep."""
        return self._compute_rate(Rate.PREVALENCE)

    def f_beta(self, beta: float) -> V:
        """The F-score.

        Parameters
        ----------
        beta
            How many times as much sensitivity matters as PPV.

        Returns
        -------
        float or ndarray
        """
        return self._compute_rate(Rate.f_beta(validate_positive(beta, "beta")))

    def cost(self, *, fn: float, fp: float) -> V:
        """The total cost of the errors.

        Parameters
        ----------
        fn, fp
            The cost of each false negative, and of each false positive.

        Returns
        -------
        float or ndarray
        """
        return self._compute_rate(
            Rate.cost(validate_non_negative(fn, "fn"), validate_non_negative(fp, "fp"))
        )

    def ppv_at(self, prevalence: ArrayLike) -> V:
        """The PPV at another prevalence.

        Parameters
        ----------
        prevalence
            The fraction of people who are positive. An array broadcasts against the cuts.

        Returns
        -------
        float or ndarray
        """
        if type(prevalence) is float:
            return self._compute_rate(Rate.ppv_at(validate_proportion(prevalence, "prevalence")))
        fraction = read_proportions(prevalence, "prevalence")
        return compute_ppv(self.sensitivity, self.fpr, fraction)  # type: ignore[no-any-return]

    def npv_at(self, prevalence: ArrayLike) -> V:
        """The NPV at another prevalence.

        Parameters
        ----------
        prevalence
            The fraction of people who are positive. An array broadcasts against the cuts.

        Returns
        -------
        float or ndarray
        """
        if type(prevalence) is float:
            return self._compute_rate(Rate.npv_at(validate_proportion(prevalence, "prevalence")))
        fraction = read_proportions(prevalence, "prevalence")
        return compute_npv(self.specificity, self.fnr, fraction)  # type: ignore[no-any-return]


#: The rates that take no argument.
RATE_NAMES = tuple(name for name, member in vars(Rates).items() if isinstance(member, property))


@set_public_module
def ppv(sensitivity: ArrayLike, specificity: ArrayLike, prevalence: ArrayLike) -> Any:
    """The probability that an alarm is true.

    Parameters
    ----------
    sensitivity, specificity, prevalence
        Each from 0 to 1. Arrays broadcast.

    Returns
    -------
    float or ndarray

    Examples
    --------
    >>> round(seuil.ppv(0.9, 0.9, 0.01), 4)
    0.0833
    """
    tpr, tnr, fraction = _validate_rates(sensitivity, specificity, prevalence)
    return compute_ppv(tpr, 1 - tnr, fraction)


@set_public_module
def npv(sensitivity: ArrayLike, specificity: ArrayLike, prevalence: ArrayLike) -> Any:
    """The probability that a negative prediction is true.

    Parameters
    ----------
    sensitivity, specificity, prevalence
        Each from 0 to 1. Arrays broadcast.

    Returns
    -------
    float or ndarray

    Examples
    --------
    >>> round(seuil.npv(0.9, 0.9, 0.01), 4)
    0.9989
    """
    tpr, tnr, fraction = _validate_rates(sensitivity, specificity, prevalence)
    return compute_npv(tnr, 1 - tpr, fraction)


@set_public_module
def grid(step: float) -> FloatArray:
    """Thresholds from 0 to 1, each the float nearest to its decimal, unlike those of `np.arange`.

    Parameters
    ----------
    step
        The distance between them, which must divide 1 evenly.

    Returns
    -------
    ndarray

    Examples
    --------
    >>> seuil.grid(0.25).tolist()
    [0.0, 0.25, 0.5, 0.75, 1.0]
    """
    steps = 1 / validate_positive(step, "step")
    if steps > MAX_GRID_STEPS + 0.5:
        raise ValueError(
            f"step must be at least {1 / MAX_GRID_STEPS}. For every cut, use seuil.sweep."
        )
    if abs(steps - round(steps)) > 1e-12 * steps:
        raise ValueError(f"step must divide 1 evenly, as 0.01 and 0.25 do, but is {step!r}.")
    return np.arange(round(steps) + 1) / round(steps)


def _validate_rates(*rates: ArrayLike) -> list[Any]:
    names = ("sensitivity", "specificity", "prevalence")
    return [read_proportions(v, n, allow_nan=True) for v, n in zip(rates, names, strict=True)]
