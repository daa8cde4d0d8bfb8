"""A batch in torchmetrics' layout, as rows for an accumulator."""

from typing import Any, Literal, NamedTuple

import numpy as np

from seuil._errors import InputError
from seuil._inputs.containers import read_array
from seuil._inputs.numeric_columns import make_score_error
from seuil._typing import Array
from seuil._utils.extras import require_extra

with require_extra("torch"):
    import torch

type Task = Literal["binary", "multilabel", "multiclass"]


class Batch(NamedTuple):
    """Vectors for a binary task; otherwise all but the weights have a column for each label."""

    labels: Array
    scores: Array
    weights: Array | None
    where: Array | None


def read_batch(
    task: Task,
    column_count: int,
    ignore_index: int | None,
    preds: object,
    target: object,
    weights: Any,
) -> Batch:
    scores, labels = read_array(preds, "preds"), read_array(target, "target")
    if task == "binary":
        scores, labels = _drop_channel_axis(scores), _drop_channel_axis(labels)
        row_shape = scores.shape
    else:
        if scores.shape[1:2] != (column_count,):
            raise ValueError(f"preds must have shape (N, {column_count}, ...), not {scores.shape}.")
        row_shape = scores.shape[:1] + scores.shape[2:]
    expected = row_shape if task == "multiclass" else scores.shape
    if labels.shape != expected:
        raise ValueError(f"target must have shape {expected} to match preds, not {labels.shape}.")
    scores = scores.ravel() if task == "binary" else _flatten_to_rows(scores)
    labels = _flatten_to_rows(labels) if task == "multilabel" else labels.ravel()
    weights = None if weights is None else _read_row_weights(weights, row_shape)
    batch = Batch(labels, scores, weights, None if ignore_index is None else labels != ignore_index)
    return _encode_one_vs_rest(batch) if task == "multiclass" else batch


def rename_error(error: InputError) -> InputError:
    """Returns an accumulator's error in terms of the arguments of `update`."""
    argument, remedy = error.argument.replace("y_score", "preds"), error.remedy
    if argument.startswith("y_true"):
        argument = argument.replace("y_true", "target")
        remedy = (
            "Targets must be 0 or 1, and come after preds. If a value marks rows to ignore, pass "
            "it as ignore_index."
        )
    return InputError(argument, error.problem, error.row, error.count, remedy)


def compute_softmax(scores: Array) -> Array:
    """In float64, since a narrower type would tie scores that differ."""
    probabilities: Array = torch.from_numpy(scores.astype(np.float64)).softmax(1).numpy()
    return probabilities


def _drop_channel_axis(values: Array) -> Array:
    """A model with one output gives shape (N, 1, ...), which its target may or may not have."""
    if values.ndim < 2:
        return values.reshape(-1)
    return values[:, 0] if values.shape[1] == 1 else values


def _flatten_to_rows(values: Array) -> Array:
    """Shape (N, columns, ...) as a matrix with a row for each pixel or token."""
    return values if values.ndim == 2 else np.moveaxis(values, 1, -1).reshape(-1, values.shape[1])


def _read_row_weights(sample_weight: object, shape: tuple[int, ...]) -> Array:
    weights = read_array(sample_weight, "sample_weight")
    if weights.shape != shape:
        weights = _drop_channel_axis(weights)
    if weights.shape == shape[:1]:
        weights = np.repeat(weights, np.prod(shape[1:], dtype=np.intp))
    elif weights.shape != shape:
        allowed_shapes = " or ".join(map(str, dict.fromkeys([shape[:1], shape])))
        raise ValueError(f"sample_weight must have shape {allowed_shapes}, not {weights.shape}.")
    return weights.ravel()


def _encode_one_vs_rest(batch: Batch) -> Batch:
    classes, scores, weights, where = batch
    indicators = classes[:, None] == np.arange(scores.shape[1])
    is_invalid = ~indicators.any(axis=1) if where is None else where & ~indicators.any(axis=1)
    if is_invalid.any():
        row, last_class = int(is_invalid.argmax()), scores.shape[1] - 1
        remedy = (
            f"Classes run from 0 to {last_class}. If it marks rows to ignore, pass ignore_index."
        )
        raise InputError("target", f"the class {classes[row]}", row, int(is_invalid.sum()), remedy)
    # The softmax is defined if the greatest logit of each row is finite.
    if not np.isfinite(scores).all():
        maxima = scores.max(axis=1)
        if len(rows := np.flatnonzero(~np.isfinite(maxima) & (True if where is None else where))):
            raise make_score_error(maxima, "preds", int(rows[0]), len(rows))
    if where is None or where.all():
        return Batch(indicators, scores, weights, None)
    # Ignored rows must not affect whether the scores are treated as logits.
    weights = None if weights is None else weights[where]
    return Batch(indicators[where], scores[where], weights, None)
