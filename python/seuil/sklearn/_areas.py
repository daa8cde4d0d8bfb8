"""scikit-learn's two areas, and its ways of averaging them."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from seuil._core import Area
from seuil._errors import InputError
from seuil._inputs.alignment import check_aligned, check_length
from seuil._inputs.containers import SELECT_POSITIVE_ADVICE, read_array, read_column
from seuil._inputs.factorization import factorize
from seuil._inputs.input_columns import InputColumns
from seuil._inputs.matrices import iter_columns
from seuil._inputs.scalars import validate_option
from seuil._sweep.grouping import sweep_columns
from seuil._sweep.sweep import sweep_input, validate_max_fpr
from seuil._typing import Array
from seuil.sklearn._checks import check_nonzero_weights, read_labels, warn_undefined

_SELECT_POSITIVE = SELECT_POSITIVE_ADVICE.format(name="y_score")
_AVERAGES = (None, "micro", "macro", "weighted", "samples")


def roc_auc_score(
    y_true: object,
    y_score: object,
    *,
    average: str | None = "macro",
    sample_weight: object = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: Any = None,
) -> Any:
    """The area under the ROC curve, for binary, multilabel or multiclass input.

    Parameters
    ----------
    y_true
        Each row's label, or a matrix of 0 and 1 with a column for each label.
    y_score
        Each row's score, or a matrix with a column for each label or each class in sorted order.
    average
        How to combine several columns: "macro", "weighted", "micro", "samples", or None.
    sample_weight
        Each row's weight, 0 or more.
    max_fpr
        The false-positive rate at which to stop. The partial area is rescaled to run from 0.5 to 1.
    multi_class
        With several classes, "ovr" sets each against the rest, and "ovo" against each other one.
    labels
        The classes of `y_score`'s columns, sorted, if `y_true` may lack some.

    Returns
    -------
    float or ndarray
        With `average=None`, an item for each column.

    Examples
    --------
    >>> roc_auc_score([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9])
    0.75
    """
    validate_option(average, "average", _AVERAGES)
    validate_option(multi_class, "multi_class", ("raise", "ovr", "ovo"))
    max_fpr = None if max_fpr is None or validate_max_fpr(max_fpr) == 1 else max_fpr

    def compute_area(rows: InputColumns) -> float:
        value = sweep_input(rows).roc_auc(max_fpr) if max_fpr else rows.compute_area(Area.ROC)
        if math.isnan(value):
            if len(rows.labels.first_labels) > 1:
                check_nonzero_weights(rows)
            warn_undefined("Only one class is present in y_true, so the ROC AUC is NaN.")
        return value

    y_true, y_score = _to_array_if_list(y_true, "y_true"), _to_array_if_list(y_score, "y_score")
    if not _is_matrix(y_true) and not _is_matrix(y_score):
        label_column = read_labels(y_true, y_score, sample_weight)
        # With one class the area is NaN, whichever label is positive.
        return compute_area(
            InputColumns(label_column, y_score, sample_weight, max(label_column.first_labels))
        )
    if not _is_matrix(y_true):
        if multi_class == "raise" or max_fpr or average == "samples":
            raise ValueError(
                f"y_score has several columns. {_SELECT_POSITIVE} For more classes, pass "
                "multi_class='ovr' or 'ovo', without max_fpr or average='samples'."
            )
        y_true = _to_indicators(y_true, y_score, labels)
        if not np.allclose(read_array(y_score, "y_score") @ np.ones(y_true.shape[1]), 1):
            raise ValueError("With multi_class, each row of y_score must add up to 1.")
        if multi_class == "ovo":
            return _compute_one_vs_one(
                y_true, read_array(y_score, "y_score"), average, sample_weight
            )
    metric = _AreaMetric(compute_area, None if max_fpr else "roc_auc")
    return _compute_average(metric, y_true, y_score, average, sample_weight)


def average_precision_score(
    y_true: object,
    y_score: object,
    *,
    average: str | None = "macro",
    pos_label: Any = 1,
    sample_weight: object = None,
) -> Any:
    """The average precision, for binary, multilabel or multiclass input.

    Parameters
    ----------
    y_true
        Each row's label, or a matrix of 0 and 1 with a column for each label.
    y_score
        Each row's score, or a matrix with a column for each label or each class in sorted order.
    average
        How to combine several columns: "macro", "weighted", "micro", "samples", or None.
    pos_label
        The label that means positive, for binary input.
    sample_weight
        Each row's weight, 0 or more.

    Returns
    -------
    float or ndarray
        With `average=None`, an item for each column.

    Examples
    --------
    >>> round(average_precision_score([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9]), 3)
    0.833
    """
    validate_option(average, "average", _AVERAGES)

    def compute_area(rows: InputColumns) -> float:
        value = rows.compute_area(Area.PRECISION)
        if math.isnan(value):
            check_nonzero_weights(rows)
            warnings.warn("No positive class found in y_true, so the score is 0.", stacklevel=3)
            return 0.0
        return value

    y_true, y_score = _to_array_if_list(y_true, "y_true"), _to_array_if_list(y_score, "y_score")
    if not _is_matrix(y_true) and not _is_matrix(y_score):
        label_column = read_labels(y_true, y_score, sample_weight)
        return compute_area(InputColumns(label_column, y_score, sample_weight, pos_label))
    if pos_label != 1:
        raise ValueError("pos_label must be 1 for multilabel or multiclass input. Leave it out.")
    if not _is_matrix(y_true):
        y_true = _to_indicators(y_true, y_score, None)
    return _compute_average(
        _AreaMetric(compute_area, "average_precision"), y_true, y_score, average, sample_weight
    )


def _to_array_if_list(value: object, name: str) -> object:
    return read_array(value, name) if isinstance(value, list | tuple) else value


def _is_matrix(value: object) -> bool:
    shape: tuple[int, ...] = getattr(value, "shape", ())
    return len(shape) == 2 and shape[1] > 1


def _to_indicators(y_true: object, y_score: Any, labels: Any) -> Array:
    """A column of booleans for each class, in sorted order."""
    check_aligned({"y_true": y_true, "y_score": y_score})
    keys = factorize(read_column(y_true, "y_true"), "y_true")
    classes = sorted(keys.to_list()) if labels is None else np.asarray(labels).tolist()
    if classes != sorted(set(classes)) or not set(keys.to_list()) <= set(classes):
        raise ValueError("labels must be sorted and distinct, and include every class in y_true.")
    if len(classes) != y_score.shape[1] or len(classes) < 3:
        raise ValueError(
            f"y_score has {y_score.shape[1]} columns for {len(classes)} classes. "
            f"{_SELECT_POSITIVE} For more classes, pass one column for each."
        )
    codes = {name: code for code, name in enumerate(keys.to_list())}
    return np.array([keys.codes == codes.get(name, len(codes)) for name in classes]).T


def _compute_one_vs_one(
    indicators: Array, scores: Array, average: str | None, weights: object
) -> float:
    """Hand and Till's mean, over each ordered pair of classes, of the AUC on their rows alone."""
    if average is None:
        raise NotImplementedError("multi_class='ovo' needs average='macro' or 'weighted'.")
    if average == "micro" or weights is not None:
        raise ValueError("multi_class='ovo' takes neither average='micro' nor sample_weight.")
    check_length("y_true", len(indicators), "y_score", len(scores))
    # For each class that has rows, their scores, with each column contiguous.
    blocks = {
        index: np.ascontiguousarray(scores[is_member].T)
        for index, is_member in enumerate(indicators.T)
        if is_member.any()
    }
    areas, sizes = [], []
    for positive_class, negative_class in permutations(blocks, 2):
        pooled = np.concatenate(
            [blocks[positive_class][positive_class], blocks[negative_class][positive_class]]
        )
        is_positive = np.zeros(len(pooled), bool)
        is_positive[: blocks[positive_class].shape[1]] = True
        areas.append(InputColumns(is_positive, pooled).compute_area(Area.ROC))
        sizes.append(len(pooled))
    if not areas:
        warn_undefined("Only one class is present in y_true, so the ROC AUC is NaN.")
        return math.nan
    return float(np.average(areas, weights=sizes if average == "weighted" else None))


class _AreaMetric(NamedTuple):
    """One kind of area."""

    #: The area of one column, with scikit-learn's warning and value where it is undefined.
    compute: Callable[[InputColumns], float]
    #: Its name in `Sweeps.table`, if it has one.
    table_name: str | None


def _compute_average(
    metric: _AreaMetric, y_true: object, y_score: object, average: str | None, weights: Any
) -> float | Array:
    check_aligned({"y_true": y_true, "y_score": y_score, "sample_weight": weights})
    labels, scores = read_array(y_true, "y_true"), read_array(y_score, "y_score")
    if labels.shape != scores.shape or not labels.size:
        raise ValueError(
            f"y_true has shape {labels.shape} and y_score {scores.shape}. Pass one score for "
            "each label, in at least one row."
        )
    labels = _binarize(labels, is_roc=metric.table_name != "average_precision")
    if average in (None, "macro"):
        areas = _compute_by_column(metric, labels, scores, weights)
        return areas if average is None else float(areas.mean())
    # This checks every column, so that a message gives the row in the caller's matrix.
    area_weights = np.array(
        [rows.count_classes()[0] for rows in _iter_input_columns(labels, scores, weights)]
    )
    if average == "weighted":
        areas = _compute_by_column(metric, labels, scores, weights)
    elif average == "micro":
        cell_weights = None if weights is None else np.repeat(weights, labels.shape[1])
        return metric.compute(InputColumns(labels.ravel(), scores.ravel(), cell_weights))
    else:
        areas = _compute_by_column(metric, labels.T, scores.T, None)
        area_weights = np.ones(len(areas)) if weights is None else np.ravel(weights)
    return (
        float(np.average(areas[area_weights > 0], weights=area_weights[area_weights > 0]))
        if area_weights.any()
        else 0.0
    )


def _binarize(labels: Array, *, is_roc: bool) -> Array:
    """A multilabel matrix of two integers, such as -1 and 1, as booleans. The positive label is
    the greater for the ROC curve, and 1 for precision."""
    if labels.dtype.kind not in "iuf" or {low := labels.min(), high := labels.max()} <= {0, 1}:
        return labels
    is_pair = low % 1 == high % 1 == 0 and ((labels == low) | (labels == high)).all()
    return (
        np.asarray(labels == (high if is_roc else 1))
        if is_pair and (is_roc or 1 in (low, high))
        else labels
    )


def _compute_by_column(metric: _AreaMetric, labels: Array, scores: Array, weights: object) -> Array:
    if metric.table_name is not None:
        # Bad rows are left to the path below, whose message uses this module's argument names.
        with suppress(InputError):
            areas = sweep_columns(labels, scores, weights).table(metric.table_name)[
                metric.table_name
            ]
            for index in np.flatnonzero(np.isnan(areas)):
                areas[index] = metric.compute(
                    InputColumns(labels[:, index], scores[:, index], weights)
                )
            return areas
    return np.array([metric.compute(rows) for rows in _iter_input_columns(labels, scores, weights)])


def _iter_input_columns(labels: Array, scores: Array, weights: object) -> Iterator[InputColumns]:
    return (rows for _, rows in iter_columns(labels, scores, weights, None, "y_score"))
