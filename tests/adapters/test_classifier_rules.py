"""Rule-specific behaviour of `ThresholdClassifier`."""

import numpy as np
import pandas as pd
import pytest
import seuil
import sklearn
from seuil.sklearn import ThresholdClassifier, average_precision_score, roc_auc_score
from sklearn import metrics
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold, ShuffleSplit, cross_validate
from sklearn.tree import DecisionTreeClassifier


def make_rows(size, seed=0, scale=1):
    rng = np.random.default_rng(seed)
    y = rng.random(size) < 0.4
    return scale * (rng.standard_normal((size, 3)) + y[:, None]), y * 1


X, Y = make_rows(600)


@pytest.mark.parametrize("cv", [5, 0.3])
def test_confidence_constraint_holds_for_final_estimator(cv):
    new_x, new_y = make_rows(50_000, 999, 0.02)
    rule = seuil.MinSpecificity(0.9, confidence=0.95)
    model = ThresholdClassifier(LogisticRegression(), rule, cv, random_state=0)
    fits = (model.fit(*make_rows(2000, seed, 0.02)) for seed in range(100))
    assert sum(1 - fit.predict(new_x[new_y == 0]).mean() >= 0.9 for fit in fits) >= 90


@pytest.mark.parametrize(
    "cv",
    [
        RepeatedStratifiedKFold(n_splits=3, n_repeats=10, random_state=0),
        ShuffleSplit(7, test_size=0.3, random_state=0),
    ],
)
def test_max_alarms_applies_to_full_dataset(cv):
    model = ThresholdClassifier(LogisticRegression(), seuil.MaxAlarms(60), cv, random_state=0)
    assert 45 <= model.fit(X, Y).predict(X).sum() <= 75
    assert model.policy_.rule == seuil.MaxAlarms(60)


def test_fractional_cv_holds_out_rows_from_final_estimator():
    model = ThresholdClassifier(LogisticRegression(), seuil.MaxAlarms(60), 0.25, random_state=0)
    choice = model.fit(X, Y).policy_.validation["score"]
    assert choice.positives + choice.negatives == 150
    assert 13 <= choice.tp + choice.fp <= 15
    assert choice.threshold in model.estimator_.predict_proba(X)[:, 1]


def test_costs_are_aligned_or_read_from_x():
    frame = pd.DataFrame(X, columns=["a", "b", "weight"]).assign(weight=np.abs(X[:, 2]))
    rules = [seuil.Cost(fn=cost, fp=1) for cost in ("weight", frame.weight, frame.weight[::-1])]
    named, aligned, reordered = (ThresholdClassifier(LogisticRegression(), r) for r in rules)
    assert named.fit(frame, Y).threshold_ == aligned.fit(frame, Y).threshold_
    with pytest.raises(ValueError, match="different orders"):
        reordered.fit(frame, Y)
    with pytest.raises(TypeError, match="no named columns"):
        named.fit(X, Y)


def test_text_labels_need_pos_label_unless_the_rule_is_symmetric():
    labels = np.array(["ok", "fraud"])[Y]
    for rule in (
        seuil.Cost(fn=5, fp=1),
        seuil.FBeta(),
        seuil.MaxAlarms(9),
        lambda c: c.f1,
        lambda c: np.where(c.sensitivity >= 0.999, c.specificity, 0),
        lambda c: np.where(c.fpr <= 0.01, c.sensitivity, 0),
    ):
        with pytest.raises(ValueError, match="pos_label"):
            ThresholdClassifier(LogisticRegression(), rule).fit(X, labels)
        ThresholdClassifier(LogisticRegression(), rule, pos_label="fraud").fit(X, labels)
    for rule in (seuil.Youden(), seuil.Cost(fn=2, fp=2), lambda c: c.mcc):
        assert ThresholdClassifier(LogisticRegression(), rule).fit(X, labels).score(X, labels) > 0.7


def test_routed_weights_are_passed_to_fit_and_score():
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = LogisticRegression().set_fit_request(sample_weight=True)
        model, params = ThresholdClassifier(estimator, seuil.Youden()), {"sample_weight": 1 + Y}
        assert cross_validate(model, X, Y, params=params)["test_score"].min() > 0.7


@pytest.mark.parametrize("average", [None, "macro", "micro", "samples"])
def test_multilabel_matrix_of_minus_1_and_1_matches_sklearn(average):
    labels = np.column_stack([2 * Y - 1, 1 - 2 * Y, np.sign(X[:, 0]).astype(int)])
    for function in (roc_auc_score, average_precision_score):
        expected = getattr(metrics, function.__name__)(labels, X, average=average)
        assert function(labels, X, average=average) == pytest.approx(expected)


def test_prefit_rejects_unused_parameters_and_other_classes():
    model = ThresholdClassifier(LogisticRegression().fit(X, Y + 1), seuil.Youden(), cv="prefit")
    with pytest.raises(TypeError, match="'group' would be ignored"):
        model.fit(X, Y + 1, group=np.arange(600))
    with pytest.raises(ValueError, match=r"classes \[1, 2\], but y has \[0, 1\]"):
        model.fit(X, Y)


def test_weights_reach_the_members_of_an_ensemble():
    weights, ensemble = 1.0 + 5 * Y, VotingClassifier([("a", LogisticRegression())], voting="soft")
    model = ThresholdClassifier(ensemble, seuil.Youden()).fit(X, Y, sample_weight=weights)
    expected = LogisticRegression().fit(X, Y, sample_weight=weights)
    np.testing.assert_allclose(model.estimator_.estimators_[0].coef_, expected.coef_)


def test_declined_weights_do_not_count_in_the_choice():
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = LogisticRegression().set_fit_request(sample_weight=True)
        model = ThresholdClassifier(estimator, seuil.Youden()).set_fit_request(sample_weight=False)
        model.fit(X, Y, sample_weight=1.0 + Y)
    assert model.policy_.validation["score"].positives == Y.sum()


def test_float16_weights_do_not_overflow():
    model = ThresholdClassifier(LogisticRegression(), seuil.MaxAlarms(20_000))
    half, double = (
        model.fit(X, Y, sample_weight=np.full(600, 200, dtype)).threshold_ for dtype in ("f2", "f8")
    )
    assert half == double


def test_scores_of_only_0_and_1_reach_the_policy_unchanged():
    tree = DecisionTreeClassifier(random_state=0)
    model = ThresholdClassifier(tree, seuil.MinSensitivity(0.99)).fit(X, Y)
    assert model.policy_.validation["score"].threshold == 0
    assert model.predict(X).all()
    model, (new_x, new_y) = ThresholdClassifier(tree, seuil.Youden()).fit(X, Y), make_rows(600, 1)
    test = {"label": new_y, "score": model.estimator_.predict_proba(new_x)[:, 1]}
    assert "scale" not in {finding.kind for finding in seuil.measure(model.policy_, test).findings}
