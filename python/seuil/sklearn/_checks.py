"""The errors and warnings that scikit-learn's ranking metrics share."""

import warnings

import numpy as np

from seuil._inputs.alignment import check_aligned
from seuil._inputs.input_columns import InputColumns
from seuil._inputs.labels import LabelColumn


def read_labels(y_true: object, y_score: object, sample_weight: object) -> LabelColumn:
    labels = LabelColumn(y_true, "y_true")
    if not len(labels.first_labels):
        raise ValueError("y_true is empty. Pass at least one row.")
    if (
        labels.first_labels.dtype.kind == "f"
        and (np.abs(np.modf(labels.first_labels)[0]) > 0).any()
    ):
        raise ValueError("y_true is continuous. The labels come first, and the scores second.")
    if type(y_true) is not np.ndarray:
        check_aligned({"y_true": y_true, "y_score": y_score, "sample_weight": sample_weight})
    return labels


def check_nonzero_weights(rows: InputColumns) -> None:
    if rows.is_weighted and not any(rows.count_classes()):
        raise ValueError("sample_weight is all zeros. Give at least one row a non-zero weight.")


def warn_undefined(message: str) -> None:
    """Warns in scikit-learn's category if it is installed, so that existing filters still apply."""
    try:
        from sklearn.exceptions import UndefinedMetricWarning as Category
    except ImportError:
        Category = UserWarning
    warnings.warn(message, Category, stacklevel=3)
