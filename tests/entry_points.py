"""Every function that takes labels, scores and weights, wrapped in a common signature.

Each wrapper returns a value that supports `==`.
"""

import numpy as np
import seuil
from seuil._utils.versioned_json import to_json_value


def _make_single_key(y_score):
    return np.zeros(len(y_score) if hasattr(y_score, "__len__") else 4, int)


def _sweep_single_group(y_true, y_score, **options):
    return seuil.sweep_groups(y_true, y_score, _make_single_key(y_score), **options)[0]


def _summarize_single_group(y_true, y_score, **options):
    keys = _make_single_key(y_score)
    table = seuil.summarize_groups(
        y_true, y_score, keys, metrics=["tp", "fp", "fn", "tn"], threshold=0.5, **options
    )
    return {name: column.tolist() for name, column in table.items()}


def _accumulate(y_true, y_score, thresholds=None, **options):
    accumulator = seuil.Accumulator(thresholds)
    accumulator.update(y_true, y_score, **options)
    return accumulator.result()


def _sweep_single_column(y_true, y_score, **options):
    return seuil.sweep_columns(y_true, {"a": y_score}, **options)["a"]


def _wrap_as_json(function, **fixed_options):
    """Wrap `function` to return JSON values, in which NaN equals NaN."""
    return lambda y_true, y_score, **options: to_json_value(
        function(y_true, y_score, **fixed_options, **options)
    )


def _compare_auc_with_itself(y_true, y_score, **options):
    return seuil.compare_auc(y_true, y_score, y_score, **options)


ENTRY_POINTS = {
    "Accumulator": _accumulate,
    "binned Accumulator": lambda *a, **k: _accumulate(*a, thresholds=seuil.grid(0.125), **k),
    "sweep": seuil.sweep,
    "confusion_at": lambda *a, **k: seuil.confusion_at(*a, threshold=0.5, **k),
    "confusion_at_many": lambda *a, **k: seuil.confusion_at(*a, threshold=seuil.grid(0.125), **k),
    "best_threshold": lambda *a, **k: seuil.best_threshold(*a, rule=seuil.Youden(), **k),
    "roc_auc": seuil.roc_auc,
    "average_precision": seuil.average_precision,
    "sweep_groups": _sweep_single_group,
    "summarize_groups": _summarize_single_group,
    "auc_interval": _wrap_as_json(seuil.auc_interval),
    "bootstrap": _wrap_as_json(seuil.bootstrap, statistic="roc_auc", n_resamples=20, rng=0),
    "recalibrate": _wrap_as_json(seuil.recalibrate, method="isotonic"),
    "sensitivity_at": _wrap_as_json(seuil.sensitivity_at, specificity=0.5),
    "specificity_at": _wrap_as_json(seuil.specificity_at, sensitivity=0.5),
}
#: Entry points that accept only probabilities, or whose score parameter is not `y_score`.
SPECIAL_ENTRY_POINTS = {
    "calibration": _wrap_as_json(seuil.calibration),
    "compare_auc": _wrap_as_json(_compare_auc_with_itself),
    "sweep_columns": _sweep_single_column,
}
ALL_ENTRY_POINTS = ENTRY_POINTS | SPECIAL_ENTRY_POINTS


def _make_table(y, score, weights):
    table = {"label": y, "score": score} | ({} if weights is None else {"weight": weights})
    return table, {"sample_weight": None if weights is None else "weight"}


def _choose_with_policy(y, score, rule, weights):
    table, options = _make_table(y, score, weights)
    return seuil.choose(table, rule=rule, **options).thresholds["score"]


def _choose_with_classifier(y, score, rule, weights):
    from seuil.sklearn import ThresholdClassifier
    from sklearn.linear_model import LogisticRegression

    identity = LogisticRegression()
    identity.classes_, identity.coef_, identity.intercept_ = (
        np.array([False, True]),
        np.ones((1, 1)),
        np.zeros(1),
    )
    model = ThresholdClassifier(identity, rule, "prefit", response_method="decision_function")
    return model.fit(score[:, None], y, sample_weight=weights).threshold_


#: Every threshold selection API, as a function of labels, scores, a rule and weights.
CHOOSERS = {
    "best_threshold": lambda y, s, rule, w: seuil.best_threshold(y, s, rule, w).threshold,
    "Sweep.best": lambda y, s, rule, w: seuil.sweep(y, s, w).best(rule).threshold,
    "Sweeps.best": lambda y, s, rule, w: (
        seuil.sweep_columns(y, s[:, None], w).best(rule)[0].threshold
    ),
    "choose": _choose_with_policy,
    "ThresholdClassifier": _choose_with_classifier,
}
