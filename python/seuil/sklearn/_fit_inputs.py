"""Validating the arguments of `ThresholdClassifier.fit`."""

from typing import Any

import numpy as np

from seuil._inputs.alignment import check_length
from seuil._inputs.containers import to_array
from seuil._inputs.factorization import Factorization
from seuil._inputs.input_columns import InputColumns
from seuil._inputs.labels import is_same_label
from seuil._inputs.numeric_columns import read_numeric_column
from seuil._typing import Array
from seuil._utils.extras import require_extra
from seuil.sklearn._checks import check_nonzero_weights

with require_extra("sklearn"):
    from sklearn.utils import column_or_1d
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import assert_all_finite, check_is_fitted, has_fit_parameter


def validate_binary_labels(y: object) -> Array:
    if y is None:
        raise ValueError("ThresholdClassifier requires y to be passed, but the target y is None.")
    labels: Array = column_or_1d(y, warn=True)
    assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    class_count = len(np.unique(labels))
    if class_count != 2:
        description = "1 class" if class_count == 1 else f"{class_count} classes"
        raise ValueError(f"Only binary classification is supported. y has {description}; pass two.")
    return labels


def find_class_index(classes: Array, pos_label: object) -> int:
    for index, label in enumerate(classes):
        if is_same_label(label, pos_label):
            return index
    raise ValueError(
        f"pos_label is {pos_label!r}, but the classes are {np.asarray(classes).tolist()}."
    )


def read_numbers(value: object, name: str, row_count: int) -> Array:
    numbers = to_array(read_numeric_column(value, name))
    check_length(name, len(numbers), "y", row_count)
    return numbers


def sum_weights(table: dict[str, Array]) -> float:
    return (
        float(table["weight"].sum(dtype=np.float64)) if "weight" in table else len(table["label"])
    )


def read_weights(values: object, row_count: int) -> Array:
    weights = read_numbers(values, "sample_weight", row_count)
    # This also reports an invalid weight, before any estimator is fitted.
    zeros = np.zeros(row_count, bool)
    check_nonzero_weights(InputColumns(zeros, zeros, weights))
    return weights


def to_key_column(groups: Factorization) -> Array:
    """Each row's key, which is a tuple if there are several key columns."""
    is_joint = groups.values.dtype.names is not None
    values = np.fromiter(groups.to_list(), dtype=object) if is_joint else groups.values
    return values[groups.codes]


def check_prefit(estimator: Any, classes: Array, params: dict[str, Any]) -> None:
    check_is_fitted(estimator)
    if params:
        raise TypeError(
            f"cv='prefit' fits nothing, so {min(params)!r} would be ignored. fit then takes only "
            "sample_weight and groups."
        )
    known = np.asarray(getattr(estimator, "classes_", classes)).tolist()
    if len(known) == 2 and not all(any(is_same_label(c, k) for k in known) for c in classes):
        raise ValueError(
            f"the estimator was fitted on the classes {known}, but y has {classes.tolist()}. "
            "Encode y as in training."
        )


def accepts_weights(estimator: Any) -> bool:
    """Whether `fit` takes `sample_weight` without metadata routing."""
    if has_fit_parameter(estimator, "sample_weight"):
        return True
    from sklearn.ensemble import StackingClassifier, VotingClassifier
    from sklearn.model_selection import GridSearchCV, RandomizedSearchCV

    # These pass their keyword arguments on.
    if isinstance(estimator, GridSearchCV | RandomizedSearchCV):
        return accepts_weights(estimator.estimator)
    if isinstance(estimator, StackingClassifier | VotingClassifier):
        members = [member for _, member in estimator.estimators]
        members.append(getattr(estimator, "final_estimator", None))
        return all(accepts_weights(m) for m in members if m not in (None, "drop"))
    return False
