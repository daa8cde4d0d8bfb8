"""Scoring each row with a model that has not seen it."""

from typing import Any, NamedTuple, cast

import numpy as np

from seuil._inputs.factorization import Factorization
from seuil._inputs.scalars import validate_float
from seuil._typing import Array
from seuil._utils.extras import require_extra

with require_extra("sklearn"):
    from sklearn.base import clone
    from sklearn.model_selection import (
        GroupShuffleSplit,
        StratifiedGroupKFold,
        StratifiedShuffleSplit,
        check_cv,
    )
    from sklearn.utils import _safe_indexing, get_tags


class Fold(NamedTuple):
    train: Array
    test: Array


def is_fraction(cv: object) -> bool:
    return isinstance(cv, float | np.floating)


def make_folds(
    cv: object, x: object, y: Array, keys: Factorization | None, random_state: object
) -> list[Fold]:
    """`cv`'s splits, none of which may have a row or a group on both sides."""
    # Numbered in sorted order, so that a splitter makes the folds that it would make by itself.
    groups = None if keys is None else np.argsort(keys.argsort())[keys.codes]
    if is_fraction(cv):
        if not 0 < cast("float", cv) < 1:
            raise ValueError(
                f"cv is {cv!r}. Pass an integer number of folds, or a fraction below 1."
            )
        splitter_type = StratifiedShuffleSplit if groups is None else GroupShuffleSplit
        cv = splitter_type(1, test_size=validate_float(cv, "cv"), random_state=random_state)
    elif groups is not None and (cv is None or isinstance(cv, int | np.integer)):
        cv = StratifiedGroupKFold(5 if cv is None else cv)
    splitter = check_cv(cv, y, classifier=True)
    # A splitter that takes no groups warns when it is given some.
    takes_groups = not hasattr(splitter, "get_metadata_routing") or (
        splitter.get_metadata_routing().consumes("split", ["groups"])
    )
    all_rows = np.arange(len(y))
    splits = splitter.split(x, y, groups if takes_groups else None)
    folds = [Fold(all_rows[train], all_rows[test]) for train, test in splits]
    if not folds:
        raise ValueError("cv gave no splits. A generator can be used only once: pass a list.")
    for fold in folds:
        _check_disjoint(fold, all_rows if groups is None else groups, is_grouped=groups is not None)
        if (y[fold.train] == y[fold.train[:1]]).all():
            raise ValueError("a fold has only one class to train on. Use fewer, stratified folds.")
    return folds


def _check_disjoint(fold: Fold, units: Array, *, is_grouped: bool) -> None:
    is_trained_on = np.zeros(len(units), bool)
    is_trained_on[units[fold.train]] = True
    if is_trained_on[units[fold.test]].any():
        unit, remedy = ("group", "GroupKFold") if is_grouped else ("row", "StratifiedKFold")
        raise ValueError(
            f"cv puts a {unit} on both sides of a split, so the threshold would be chosen on "
            f"the model's training rows. Pass a number of folds, or a splitter like {remedy}."
        )


def fit_and_hold_out(
    estimator: Any, x: Any, y: Array, fold: Fold, params: dict[str, Any]
) -> tuple[Any, Any]:
    """A copy of the estimator fitted on a fold, and the features of the rows that it leaves out."""
    training, held_out = _safe_indexing(x, fold.train), _safe_indexing(x, fold.test)
    if get_tags(estimator).input_tags.pairwise:
        # A precomputed kernel has a column for each training row.
        if np.shape(x) != (len(y), len(y)):
            raise ValueError(f"X must be a square matrix, but has shape {np.shape(x)}.")
        training, held_out = (_safe_indexing(p, fold.train, axis=1) for p in (training, held_out))
    fold_params = {
        name: _safe_indexing(value, fold.train) if _has_rows(value, len(y)) else value
        for name, value in params.items()
    }
    return clone(estimator).fit(training, y[fold.train], **fold_params), held_out


def _has_rows(value: object, row_count: int) -> bool:
    if isinstance(value, list | tuple):
        return len(value) == row_count
    return tuple(getattr(value, "shape", ()))[:1] == (row_count,)
