"""A scikit-learn classifier that predicts at the threshold which a rule chooses."""

import warnings
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from seuil._evaluation.columns import Columns
from seuil._evaluation.dataset import load_dataset
from seuil._evaluation.policy_record import replace_cache, replace_columns
from seuil._inputs.alignment import check_aligned
from seuil._inputs.factorization import read_factorization
from seuil._inputs.identifiers import read_clusters
from seuil._inputs.scalars import validate_option
from seuil._inputs.tables import InputTable
from seuil._migrations.states import migrate_classifier
from seuil._sweep.confusion import replace_rule
from seuil._sweep.rule_compilation import replace_costs, scale_max_alarms, validate_rule
from seuil._sweep.rule_queries import has_guarantee
from seuil._sweep.rules import AnyRule
from seuil._typing import Array, FloatArray
from seuil._utils.extras import require_extra
from seuil._workflow.policy import Policy
from seuil._workflow.selection import fit_policy
from seuil.sklearn._fit_inputs import (
    accepts_weights,
    check_prefit,
    find_class_index,
    read_numbers,
    read_weights,
    sum_weights,
    to_key_column,
    validate_binary_labels,
)
from seuil.sklearn._folds import Fold, fit_and_hold_out, is_fraction, make_folds
from seuil.sklearn._margins import compute_margins
from seuil.sklearn._rule_inputs import check_implied_positive, read_costs

with require_extra("sklearn"):
    from sklearn import get_config
    from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
    from sklearn.utils import get_tags, indexable
    from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
    from sklearn.utils.parallel import Parallel, delayed
    from sklearn.utils.validation import check_is_fitted

_RESPONSE_METHODS = ("predict_proba", "decision_function")
_SMALLEST_NORMAL = float(np.finfo(np.float64).tiny)


class ThresholdClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """A binary classifier that predicts at the threshold which `rule` chooses.

    `fit` scores each row with a model that has not seen it, gives those scores to `seuil.choose`,
    and then fits the estimator on all the rows. Every cut is considered, with no grid. A rule with
    a `confidence` holds only for the model that gave the scores, so then `fit` uses the first split
    of `cv` alone, and keeps the estimator that it fitted there. It does the same if `cv` is a
    fraction.

    It has no `predict_proba`, since scikit-learn expects the more probable class to be the
    predicted one. The probabilities are `estimator_.predict_proba(X)`.

    Parameters
    ----------
    estimator
        A classifier with `predict_proba` or `decision_function`.
    rule
        Any rule that `seuil.choose` takes, except a `ReviewBand`.
    cv
        A number of stratified folds, a splitter, a list of splits, or the fraction of the rows to
        hold out at random. With "prefit", `estimator` is fitted already, and `fit` must be given
        rows that it was not trained on.
    pos_label
        The class to flag. It is required unless the labels are 0 and 1, -1 and 1 or booleans, or
        the rule treats both classes alike; it is then the later one in sorted order.
    candidates
        The only thresholds to consider.
    response_method
        "predict_proba" or "decision_function"; "auto" takes the first that the estimator has.
    n_jobs
        How many folds to fit at once.
    random_state
        The seed of the split when `cv` is a fraction.

    Attributes
    ----------
    threshold_ : float
        A row is flagged when its score for `pos_label` is at least this.
    policy_ : Policy
        The choice, for `seuil.measure` on a table with the columns `label` and `score`, and
        `patient` and `weight` if `fit` had groups and weights. A pickle of the classifier keeps
        nothing about the rows that chose it.
    estimator_
        The fitted estimator.
    classes_ : ndarray
        The two labels, sorted.

    Examples
    --------
    >>> import seuil
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = make_classification(300, random_state=0)
    >>> model = ThresholdClassifier(LogisticRegression(), seuil.MinSensitivity(0.95)).fit(X, y)
    >>> model.policy_.validation["score"].sensitivity >= 0.95
    True
    >>> model.predict(X[:3]).shape
    (3,)
    """

    __module__ = "seuil.sklearn"
    # Metadata routing requests these by default, as scikit-learn's group splitters do.
    __metadata_request__fit: ClassVar = {"groups": True, "sample_weight": True}
    __metadata_request__score: ClassVar = {"sample_weight": True}

    def __init__(
        self,
        estimator: Any,
        rule: AnyRule,
        cv: Any = 5,
        *,
        pos_label: object = None,
        candidates: ArrayLike | None = None,
        response_method: Literal["auto", "predict_proba", "decision_function"] = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.rule = rule
        self.cv = cv
        self.pos_label = pos_label
        self.candidates = candidates
        self.response_method = response_method
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: object = None, groups: Any = None, **params: Any
    ) -> Self:
        """Chooses the threshold and, unless `cv="prefit"`, fits the estimator.

        Parameters
        ----------
        X, y
            The features and the labels.
        sample_weight
            Each row's weight, in the choice and in the estimator's `fit`.
        groups
            Each row's patient or other group. Folds never split one, and a rule with a
            `confidence` counts each once.
        **params
            Passed to the estimator's `fit`.

        Returns
        -------
        ThresholdClassifier
            This classifier.
        """
        validate_rule(self.rule)
        costs = read_costs(self.rule, X)
        check_aligned({"X": X, "y": y, "sample_weight": sample_weight, "groups": groups, **costs})
        y = validate_binary_labels(y)
        x, _ = indexable(X, y)
        classes = np.unique(y)
        if self.pos_label is None:
            check_implied_positive(self.rule, classes)
        positive_index = find_class_index(
            classes, classes[1] if self.pos_label is None else self.pos_label
        )
        table = {"label": y} | {name: read_numbers(v, name, len(y)) for name, v in costs.items()}
        if sample_weight is not None:
            sample_weight = read_weights(sample_weight, len(y))
            if self._uses_weights():
                table["weight"] = sample_weight
        if groups is not None:
            table["patient"] = to_key_column(read_clusters(groups, "groups", len(y)))
        total_weight = sum_weights(table)
        if isinstance(self.cv, str) and self.cv == "prefit":
            check_prefit(fitted := self.estimator, classes, params)
            table["score"] = self._compute_scores(fitted, x, classes[positive_index])
        else:
            params = self._route_fit_params(params, sample_weight, groups)
            table, fitted = self._score_held_out_rows(table, x, y, classes[positive_index], params)
        # The rule is stated for all the rows, of which some may be held out often or never.
        rule = scale_max_alarms(self.rule, sum_weights(table) / total_weight)
        policy = self._choose_policy(
            table, replace_costs(rule, **{n: n for n in costs}), classes, positive_index
        )
        policy.validation["score"] = replace_rule(policy.validation["score"], self.rule)
        self.policy_ = replace_columns(policy, patient=None) if groups is None else policy
        self.threshold_ = self.policy_.thresholds["score"]
        self.estimator_ = fitted
        self.classes_: Array = classes
        self._positive = positive_index
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(fitted, name):
                setattr(self, name, getattr(fitted, name))
            else:
                self.__dict__.pop(name, None)
        return self

    def predict(self, X: Any) -> Array:
        """Each row's class.

        Parameters
        ----------
        X
            The features.

        Returns
        -------
        ndarray
            `pos_label` where its score is at least `threshold_`, and the other class elsewhere.
        """
        scores = self._score_new_rows(X)
        is_second_class = self.policy_.predict(scores) == bool(self._positive)
        return np.asarray(self.classes_[is_second_class.astype(np.intp)])

    def decision_function(self, X: Any) -> FloatArray:
        """How far each row is from the threshold, in log-odds if the scores are probabilities.

        Parameters
        ----------
        X
            The features.

        Returns
        -------
        ndarray
            Above 0 where `classes_[1]` is predicted. It ranks the rows as the estimator does.
        """
        scores = self._score_new_rows(X)
        is_flagged = self.policy_.predict(scores)
        is_probability = self._get_response_method(self.estimator_) == "predict_proba"
        margins = compute_margins(scores.astype(np.float64), self.threshold_, is_probability)
        margins = np.where(
            is_flagged,
            np.maximum(margins, _SMALLEST_NORMAL),
            np.minimum(margins, -_SMALLEST_NORMAL),
        )
        return margins if self._positive else -margins

    def get_metadata_routing(self) -> Any:
        """What `fit` takes and passes on, for scikit-learn's metadata routing.

        Returns
        -------
        MetadataRouter
        """
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        method_mapping = MethodMapping().add(caller="fit", callee="fit")
        return router.add(estimator=self.estimator, method_mapping=method_mapping)

    def _route_fit_params(
        self, params: dict[str, Any], sample_weight: object, groups: object
    ) -> dict[str, Any]:
        if get_config()["enable_metadata_routing"]:
            metadata = {"sample_weight": sample_weight, "groups": groups}
            values = {name: value for name, value in metadata.items() if value is not None}
            return dict(process_routing(self, "fit", **values, **params)["estimator"]["fit"])
        if sample_weight is None or any(name.endswith("__sample_weight") for name in params):
            return params
        if accepts_weights(self.estimator):
            return {**params, "sample_weight": sample_weight}
        warnings.warn(
            f"{type(self.estimator).__name__} takes no sample_weight without metadata routing, so "
            "the weights count only in choosing the threshold. Enable routing or, for a Pipeline, "
            "also pass step__sample_weight.",
            stacklevel=3,
        )
        return params

    def _uses_weights(self) -> bool:
        """Whether the choice is weighted: unless `set_fit_request` has declined the weights."""
        if not get_config()["enable_metadata_routing"]:
            return True
        return super().get_metadata_routing().fit.requests["sample_weight"] is not False

    def _score_held_out_rows(
        self, table: dict[str, Array], x: Any, y: Array, pos_label: object, params: dict[str, Any]
    ) -> tuple[dict[str, Array], Any]:
        """The rows that some fold holds out, in input order, with their scores; and the
        estimator to keep."""

        def score_fold(fold: Fold) -> Array:
            fitted, held_out = fit_and_hold_out(self.estimator, x, y, fold, params)
            return self._compute_scores(fitted, held_out, pos_label)

        groups = (
            read_factorization(table["patient"], "groups", len(y)) if "patient" in table else None
        )
        folds = make_folds(self.cv, x, y, groups, self.random_state)
        if is_fraction(self.cv) or has_guarantee(self.rule):
            fitted, held_out = fit_and_hold_out(self.estimator, x, y, folds[0], params)
            rows, scores = folds[0].test, self._compute_scores(fitted, held_out, pos_label)
        else:
            scores = np.concatenate(Parallel(self.n_jobs)(map(delayed(score_fold), folds)))
            rows = np.concatenate([fold.test for fold in folds])
            fitted = clone(self.estimator).fit(x, y, **params)
        order = np.argsort(rows, kind="stable")
        rows = rows[order]
        held_out_table = {name: values[rows] for name, values in table.items()}
        if (rows[1:] == rows[:-1]).any():
            # A row that is held out several times is one cluster. The offset avoids real ids.
            held_out_table.setdefault("patient", rows - 2**62)
        return {**held_out_table, "score": scores[order]}, fitted

    def _choose_policy(
        self, table: dict[str, Array], rule: AnyRule, classes: Array, positive_index: int
    ) -> Policy:
        has_default_labels = positive_index == 1 and classes.tolist() == [0, 1]
        columns = Columns(
            "label",
            ("score",),
            pos_label=None if has_default_labels else classes.tolist()[positive_index],
            patient="patient" if "patient" in table else None,
            sample_weight="weight" if "weight" in table else None,
        )
        dataset = load_dataset(InputTable(table, "validation"), columns, rule, "refuse")
        return fit_policy(dataset, columns, rule, self.candidates, None, detects_decisions=False)

    def _score_new_rows(self, x: object) -> Array:
        check_is_fitted(self, "policy_")
        return self._compute_scores(self.estimator_, x, self.classes_[self._positive])

    def _compute_scores(self, fitted: Any, x: object, pos_label: object) -> Array:
        """Returns the scores of `fitted` for `x`, oriented so that higher means `pos_label`."""
        if not hasattr(fitted, "classes_"):
            raise TypeError(
                f"estimator must be a classifier, but {type(fitted).__name__} has no classes_."
            )
        if len(fitted.classes_) != 2:
            raise ValueError(f"the estimator has {len(fitted.classes_)} classes, and needs two.")
        index = find_class_index(fitted.classes_, pos_label)
        scores = np.asarray(getattr(fitted, self._get_response_method(fitted))(x))
        scores = scores if scores.dtype.kind == "f" else scores.astype(np.float64)
        if scores.shape[1:] == (2,):
            return scores[:, index]
        return scores.ravel() if index else -scores.ravel()

    def _get_response_method(self, fitted: object) -> str:
        validate_option(self.response_method, "response_method", ("auto", *_RESPONSE_METHODS))
        names = _RESPONSE_METHODS if self.response_method == "auto" else (self.response_method,)
        for name in names:
            if hasattr(fitted, name):
                return name
        raise TypeError(f"the estimator needs {' or '.join(names)}, to give scores.")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = replace(get_tags(self.estimator).input_tags)
        tags.classifier_tags.multi_class = False
        # A rule may trade accuracy for cost, as with `Cost(fn=100, fp=1)`.
        tags.classifier_tags.poor_score = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(migrate_classifier(state))

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "policy_" in state:
            state["policy_"] = replace_cache(state["policy_"], None)
        return state
