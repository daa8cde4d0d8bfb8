"""scikit-learn's four curves."""

import warnings
from collections.abc import Callable
from functools import wraps
from typing import cast

import numpy as np

from seuil._errors import InputError
from seuil._inputs.containers import read_column
from seuil._inputs.factorization import factorize
from seuil._inputs.input_columns import InputColumns
from seuil._inputs.labels import is_same_label
from seuil._sweep.sweep import Sweep, drop_intermediate_cuts, sweep_input
from seuil._typing import Array, Dtype
from seuil.sklearn._checks import check_nonzero_weights, read_labels, warn_undefined


def _allow_positional_options[Function: Callable[..., object]](function: Function) -> Function:
    """Accepts positional `pos_label` and `sample_weight` with a warning, like scikit-learn 1.10."""

    @wraps(function)
    def wrapper(*arguments: object, **options: object) -> object:
        if not 2 < len(arguments) <= 4:
            return function(*arguments, **options)
        positional = dict(zip(("pos_label", "sample_weight"), arguments[2:], strict=False))
        message = f"Pass {' and '.join(positional)} by name, as scikit-learn 1.11 will require."
        warnings.warn(message, FutureWarning, stacklevel=2)
        return function(*arguments[:2], **positional, **options)

    return cast("Function", wrapper)


@_allow_positional_options
def confusion_matrix_at_thresholds(
    y_true: object, y_score: object, *, pos_label: object = None, sample_weight: object = None
) -> tuple[Array, Array, Array, Array, Array]:
    """True negatives, false positives, false negatives, true positives, and the thresholds.

    Parameters
    ----------
    y_true
        Each row's label. Unless the labels are 0 and 1, or -1 and 1, pass `pos_label`.
    y_score
        Each row's score; higher means positive.
    pos_label
        The label that means positive.
    sample_weight
        Each row's weight, 0 or more.

    Returns
    -------
    tns, fps, fns, tps, thresholds : ndarray
        One item for each distinct score, descending.

    Examples
    --------
    >>> confusion_matrix_at_thresholds([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9])[3]
    array([1., 1., 2., 2.])
    """
    curve, dtype = _sweep_labels(y_true, y_score, pos_label, sample_weight)
    tp, fp = curve.tp[1:].astype(np.float64), curve.fp[1:].astype(np.float64)
    return curve.negatives - fp, fp, curve.positives - tp, tp, curve.thresholds[1:].astype(dtype)


def roc_curve(
    y_true: object,
    y_score: object,
    *,
    pos_label: object = None,
    sample_weight: object = None,
    drop_intermediate: bool = True,
) -> tuple[Array, Array, Array]:
    """False-positive rates, true-positive rates, and the thresholds, descending from `inf`.

    Parameters
    ----------
    y_true
        Each row's label. Unless the labels are 0 and 1, or -1 and 1, pass `pos_label`.
    y_score
        Each row's score; higher means positive.
    pos_label
        The label that means positive.
    sample_weight
        Each row's weight, 0 or more.
    drop_intermediate
        Whether to leave out thresholds that do not change the curve's shape.

    Returns
    -------
    fpr, tpr, thresholds : ndarray

    Examples
    --------
    >>> roc_curve([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9])[1]
    array([0. , 0.5, 0.5, 1. , 1. ])
    """
    curve, _ = _sweep_labels(y_true, y_score, pos_label, sample_weight)
    if drop_intermediate:
        curve = drop_intermediate_cuts(curve, keep_slope_changes=True)
    if not curve.negatives:
        warn_undefined("No negative samples in y_true, so the false-positive rate is NaN.")
    if not curve.positives:
        warn_undefined("No positive samples in y_true, so the true-positive rate is NaN.")
    return curve.fpr, curve.sensitivity, curve.thresholds.astype(np.float64)


def precision_recall_curve(
    y_true: object,
    y_score: object,
    *,
    pos_label: object = None,
    sample_weight: object = None,
    drop_intermediate: bool = False,
) -> tuple[Array, Array, Array]:
    """Precisions and recalls, ending with 1 and 0, and the thresholds, ascending.

    Parameters
    ----------
    y_true
        Each row's label. Unless the labels are 0 and 1, or -1 and 1, pass `pos_label`.
    y_score
        Each row's score; higher means positive.
    pos_label
        The label that means positive.
    sample_weight
        Each row's weight, 0 or more.
    drop_intermediate
        Whether to leave out thresholds that do not change the curve's shape.

    Returns
    -------
    precision, recall, thresholds : ndarray
        There is one threshold fewer than there are points.

    Examples
    --------
    >>> precision_recall_curve([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9])[1]
    array([1. , 1. , 0.5, 0.5, 0. ])
    """
    curve, dtype = _sweep_labels(y_true, y_score, pos_label, sample_weight)
    if drop_intermediate:
        curve = drop_intermediate_cuts(curve, keep_slope_changes=False)
    precision, recall = curve.ppv, curve.sensitivity
    if not curve.positives:
        warnings.warn("No positive class found in y_true, so recall is 1.", stacklevel=2)
        recall[:] = 1
    precision[0], recall[0] = 1, 0
    return precision[::-1], recall[::-1], curve.thresholds[1:].astype(dtype)[::-1]


def det_curve(
    y_true: object,
    y_score: object,
    pos_label: object = None,
    sample_weight: object = None,
    drop_intermediate: bool = False,
) -> tuple[Array, Array, Array]:
    """False-positive rates, false-negative rates, and the thresholds, ascending.

    Parameters
    ----------
    y_true
        Each row's label. Unless the labels are 0 and 1, or -1 and 1, pass `pos_label`.
    y_score
        Each row's score; higher means positive.
    pos_label
        The label that means positive.
    sample_weight
        Each row's weight, 0 or more.
    drop_intermediate
        Whether to leave out thresholds that do not change the curve's shape.

    Returns
    -------
    fpr, fnr, thresholds : ndarray

    Examples
    --------
    >>> det_curve([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9])[1]
    array([0. , 0.5, 0.5])
    """
    curve, _ = _sweep_labels(y_true, y_score, pos_label, sample_weight, one_vs_rest=False)
    if not (curve.positives and curve.negatives):
        raise ValueError("Only one class is present in y_true, so there is no DET curve.")
    drops_first_score = drop_intermediate and len(curve) > 2 and not curve.tp[2]
    if drop_intermediate:
        curve = drop_intermediate_cuts(curve, keep_slope_changes=False)
    start, stop = curve.fp.searchsorted(0, "right") - 1, curve.tp.searchsorted(curve.positives) + 1
    columns = curve.fpr[start:stop], curve.fnr[start:stop], curve.thresholds[start:stop]
    # Unlike the other curves, this one can drop its highest score too.
    fpr, fnr, thresholds = (np.delete(c, 1) if drops_first_score else c for c in columns)
    return fpr[::-1], fnr[::-1], thresholds.astype(np.float64)[::-1]


def _sweep_labels(
    y_true: object,
    y_score: object,
    pos_label: object,
    sample_weight: object,
    one_vs_rest: bool = True,
) -> tuple[Sweep, Dtype]:
    """The sweep, and the dtype of the scores."""
    labels = read_labels(y_true, y_score, sample_weight)
    first_labels = set(labels.first_labels.tolist())
    if pos_label is None and any(isinstance(label, bytes) for label in first_labels):
        raise TypeError("y_true holds bytes. Decode them, or say which is positive with pos_label.")
    resolved_pos_label = 1 if pos_label is None and first_labels <= {-1, 1} else pos_label
    try:
        rows = InputColumns(labels, y_score, sample_weight, resolved_pos_label)
        curve = sweep_input(rows)
    except InputError as error:
        if error.argument != "y_true" or pos_label is None or not one_vs_rest:
            raise
        keys = factorize(read_column(y_true, "y_true"), "y_true")
        is_positive = np.array([is_same_label(value, pos_label) for value in keys.values])
        if not is_positive.any():
            raise ValueError(f"pos_label is {pos_label!r}, which y_true does not hold.") from None
        rows = InputColumns(is_positive[keys.codes], y_score, sample_weight)
        curve = sweep_input(rows)
    if len(curve) == 1:
        check_nonzero_weights(rows)
    return curve, np.dtype(rows.input_dtype.type)
