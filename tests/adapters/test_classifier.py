"""`ThresholdClassifier` with scikit-learn's estimator checks, splitters and meta-estimators."""

import pickle

import numpy as np
import pytest
import seuil
import sklearn
from seuil.sklearn import ThresholdClassifier
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    RepeatedStratifiedKFold,
    StratifiedGroupKFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

X, Y = make_classification(300, weights=[0.75], flip_y=0.1, random_state=0)
GROUPS = np.random.default_rng(0).integers(40, size=len(Y)).astype(str)
WEIGHTS = np.random.default_rng(1).integers(1, 9, size=len(Y))
RULE = seuil.Cost(fn=5, fp=1)


@pytest.fixture(autouse=True, scope="module")
def _limit_threads():
    """Use one thread: under CPU contention, multithreading makes small fits ten times as slow."""
    with threadpool_limits(1):
        yield


def predict_out_of_fold(estimator=None, method="predict_proba", **options):
    scores = cross_val_predict(estimator or LogisticRegression(), X, Y, method=method, **options)
    return scores[:, 1] if scores.ndim == 2 else scores


def choose_threshold(scores, y=Y, **options):
    table = {"label": y, "score": scores, "weight": WEIGHTS[: len(y)]}
    return seuil.choose(table, rule=RULE, **options).thresholds["score"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("rule", [seuil.Youden(), seuil.Cost(fn=2, fp=2)])
def test_check_estimator_passes(rule):
    results = check_estimator(ThresholdClassifier(LogisticRegression(), rule))
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.filterwarnings("ignore")
def test_check_estimator_fails_only_where_pos_label_is_required():
    model = ThresholdClassifier(LogisticRegression(), seuil.Cost(fn=10, fp=1))
    results = check_estimator(model, on_fail=None)
    errors = [result["exception"] for result in results if result["status"] == "failed"]
    assert len(results) - len(errors) > 40
    # Some checks replace the estimator's error with their own.
    assert all("pos_label" in str(error.__context__ or error) for error in errors)


def test_threshold_is_chosen_out_of_fold_and_estimator_is_refit():
    model = ThresholdClassifier(LogisticRegression(), RULE).fit(X, Y)
    assert model.threshold_ == choose_threshold(predict_out_of_fold())
    proba = LogisticRegression().fit(X, Y).predict_proba(X)[:, 1]
    np.testing.assert_array_equal(model.predict(X), proba >= model.threshold_)


def test_prefit_estimator_is_not_refit():
    fitted = LogisticRegression().fit(X[200:], Y[200:])
    expected = choose_threshold(fitted.predict_proba(X[:200])[:, 1], Y[:200])
    model = ThresholdClassifier(fitted, RULE, cv="prefit").fit(X[:200], Y[:200])
    assert (model.estimator_, model.threshold_) == (fitted, expected)
    frozen = ThresholdClassifier(FrozenEstimator(fitted), RULE, cv="prefit")
    assert sklearn.clone(frozen).fit(X[:200], Y[:200]).threshold_ == expected


def test_weights_apply_to_estimator_and_threshold():
    model = ThresholdClassifier(LogisticRegression(), RULE).fit(X, Y, sample_weight=WEIGHTS)
    scores = predict_out_of_fold(params={"sample_weight": WEIGHTS})
    assert (
        model.threshold_
        == choose_threshold(scores, sample_weight="weight")
        != choose_threshold(predict_out_of_fold())
    )


@pytest.mark.parametrize(("cv", "splitter"), [(4, StratifiedGroupKFold(4)), (GroupKFold(3),) * 2])
def test_grouped_folds_match_cross_val_predict(cv, splitter):
    model = ThresholdClassifier(LogisticRegression(), RULE, cv).fit(X, Y, groups=GROUPS)
    scores = predict_out_of_fold(cv=splitter, groups=GROUPS)
    assert model.policy_.validation["score"] == seuil.best_threshold(Y, scores, RULE)


def test_groups_accepts_multiple_key_columns():
    model = ThresholdClassifier(LogisticRegression(), RULE, 3)
    expected = model.fit(X, Y, groups=GROUPS).threshold_
    assert model.fit(X, Y, groups=[["a site"] * len(Y), GROUPS]).threshold_ == expected


def test_overlapping_folds_raise():
    with pytest.raises(ValueError, match="a group on both sides"):
        ThresholdClassifier(LogisticRegression(), RULE, KFold()).fit(X, Y, groups=GROUPS)
    with pytest.raises(ValueError, match="a row on both sides"):
        ThresholdClassifier(LogisticRegression(), RULE, [(range(200), range(199, 300))]).fit(X, Y)


def test_non_partitioning_folds_count_every_held_out_row():
    def count_held_out_rows(cv):
        counts = ThresholdClassifier(GaussianNB(), RULE, cv).fit(X, Y).policy_.validation["score"]
        return counts.positives + counts.negatives

    assert count_held_out_rows(TimeSeriesSplit(5)) == 250
    assert count_held_out_rows(RepeatedStratifiedKFold(n_repeats=2, random_state=0)) == 600


def test_works_in_pipeline_and_grid_search():
    inner = ThresholdClassifier(LogisticRegression(), RULE)
    pipeline = make_pipeline(StandardScaler(), inner)
    pipeline.fit(X, Y, thresholdclassifier__groups=GROUPS)
    assert set(pipeline.predict(X)) == {0, 1}
    grid = {"thresholdclassifier__rule": [seuil.Youden(), seuil.MinSensitivity(0.99)]}
    search = GridSearchCV(pipeline, grid, scoring="recall", cv=2).fit(X, Y)
    assert search.best_estimator_[-1].rule == seuil.MinSensitivity(0.99)


def test_metadata_routing_passes_groups_to_inner_and_outer_cv():
    inner = ThresholdClassifier(LogisticRegression(), RULE, GroupKFold(3))
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(inner, {"estimator__alpha": [1]}, cv=GroupKFold(2), scoring="roc_auc")
        search.fit(X, Y, groups=GROUPS)
    scores = predict_out_of_fold(cv=GroupKFold(3), groups=GROUPS)
    assert search.best_estimator_.threshold_ == choose_threshold(scores)


@pytest.mark.parametrize("estimator", [LogisticRegression(), LinearSVC()])
def test_pos_label_can_be_first_class(estimator):
    text_labels = np.where(Y, "ill", "well")
    model = ThresholdClassifier(estimator, RULE, pos_label="ill").fit(X, text_labels)
    baseline = ThresholdClassifier(estimator, RULE).fit(X, Y)
    np.testing.assert_array_equal(model.predict(X) == "ill", baseline.predict(X))
    np.testing.assert_array_equal(model.decision_function(X) > 0, model.predict(X) == "well")
    test = {"label": ["ill", "well"] * 2, "score": [9.5, -9.5, -9.25, 9.25]}
    assert seuil.measure(model.policy_, test).models["score"].test.tp == 1


@pytest.mark.parametrize("estimator", [GaussianNB(var_smoothing=0), LinearSVC()])
@pytest.mark.parametrize("candidates", [None, [np.inf], [-np.inf]])
def test_decision_function_preserves_estimator_ranking(estimator, candidates):
    model = ThresholdClassifier(estimator, RULE, candidates=candidates).fit(X, Y)
    scaled_x, inner = X * 4, model.estimator_
    is_bayes = isinstance(inner, GaussianNB)
    scores = inner.predict_proba(scaled_x)[:, 1] if is_bayes else inner.decision_function(scaled_x)
    assert roc_auc_score(Y, model.decision_function(scaled_x)) == roc_auc_score(Y, scores)
    np.testing.assert_array_equal(model.decision_function(scaled_x) > 0, model.predict(scaled_x))


def test_rule_applies_to_probabilities_of_only_0_and_1():
    tree = DecisionTreeClassifier(random_state=0)
    assert ThresholdClassifier(tree, seuil.Youden()).fit(X, Y).threshold_ == 0.5
    assert ThresholdClassifier(tree, seuil.MinSensitivity(0.99)).fit(X, Y).predict(X).all()


def test_measure_accepts_policy_chosen_with_groups_and_weights():
    model = ThresholdClassifier(LogisticRegression(), RULE)
    model.fit(X[:200], Y[:200], WEIGHTS[:200], GROUPS[:200])
    test = {"label": Y[200:], "score": model.estimator_.predict_proba(X[200:])[:, 1]}
    test["weight"] = np.ones(100)
    with pytest.raises(ValueError, match="is in both"):
        seuil.measure(model.policy_, {**test, "patient": GROUPS[200:]})
    counts = seuil.measure(model.policy_, {**test, "patient": range(40, 140)}).models["score"].test
    assert counts.tp + counts.fp == model.predict(X[200:]).sum()


def test_per_row_costs_apply_to_held_out_rows():
    rule = seuil.Cost(fn=WEIGHTS, fp=1)
    model = sklearn.clone(ThresholdClassifier(LogisticRegression(), rule)).fit(X, Y)
    assert model.policy_.validation["score"] == seuil.best_threshold(Y, predict_out_of_fold(), rule)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    choice = model.set_params(cv=TimeSeriesSplit()).fit(X, Y).policy_.validation["score"]
    assert choice.positives + choice.negatives == len(Y) // 6 * 5


def test_precomputed_kernel_matches_linear_kernel():
    model = ThresholdClassifier(SVC(kernel="precomputed"), RULE).fit(X @ X.T, Y)
    scores = predict_out_of_fold(SVC(kernel="linear"), "decision_function")
    assert model.policy_.validation["score"].tp == seuil.best_threshold(Y, scores, RULE).tp


def test_pickle_contains_no_per_row_data():
    model = ThresholdClassifier(LogisticRegression(), RULE).fit(
        *make_classification(5000, random_state=0)
    )
    content = pickle.dumps(model)
    assert len(content) < 5000
    assert pickle.loads(content).policy_ == model.policy_
