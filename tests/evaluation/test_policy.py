"""Choosing, applying and serializing a policy."""

import json
import math
import pickle
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import seuil
from cohort import make_cohort
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.special import ndtr

FIXTURES = Path(__file__).parents[1] / "fixtures"
COST = seuil.Cost(fn=10, fp=1)
VALIDATION, TEST = make_cohort(400, seed=1), make_cohort(400, seed=2)
COLUMN_OPTIONS = {
    "scores": ["shortcut", "robust"],
    "id": "image",
    "patient": "patient",
    "site": "hospital",
}
POLICY = seuil.choose(VALIDATION, rule=COST, outcome="pneumonia", **COLUMN_OPTIONS)


def choose_threshold_between(low, high, dtype=np.float64, **options):
    table = {"label": [0, 1], "score": np.array([low, high], dtype)}
    return seuil.choose(table, rule=seuil.Youden(), **options).thresholds["score"]


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (0.1, 0.35, 0.2),
        (0.21, 0.47, 0.3),
        (0.3321, 0.3342, 0.333),
        (-0.2, 0.3, 0.0),
        (0.03, 0.19, 0.1),
        (3, 4, 4),
        (3, 5, 4),
        (12, 30, 20),
        (3, 3.5, 3.3),
        (0.3, 0.1 + 0.2, 0.1 + 0.2),
        (-1.7e308, 1.7e308, 0.0),
        (0, 5e-324, 5e-324),
    ],
)
def test_the_threshold_is_the_shortest_decimal_in_the_middle_of_the_gap(low, high, expected):
    assert choose_threshold_between(low, high) == expected


def test_integer_neighbours_in_fractional_scores_give_fractional_threshold():
    table = {"label": [0, 0, 1], "score": [0.5, 3, 4]}
    assert seuil.choose(table, rule=seuil.Youden()).thresholds["score"] == 3.5


@given(st.data(), st.sampled_from([16, 32, 64]), st.integers(0, 6))
def test_counts_are_invariant_to_float_width_and_text_round_trip(data, width, steps):
    dtype = np.dtype(f"float{width}")
    floats = st.floats(allow_nan=False, allow_infinity=False, width=width)
    low, high = np.sort(np.array([data.draw(floats), data.draw(floats)], dtype))
    assume(low < high and (low, high) != (0, 1))
    if steps:
        near = low
        for _ in range(steps):
            near = np.nextafter(near, high)
        high = near
    threshold, scores = choose_threshold_between(low, high, dtype), np.array([low, high])
    for copy in (scores, scores.astype(float), [float(str(score)) for score in scores]):
        assert seuil.confusion_at([0, 1], copy, threshold).accuracy == 1


@given(st.integers(-(10**6), 10**6), st.integers(1, 10**5))
def test_no_shorter_decimal_is_in_the_middle_half(start, size):
    low, high = Fraction(2 * start + 1, 2000), Fraction(2 * (start + size) + 1, 2000)
    actual = Fraction(repr(choose_threshold_between(float(low), float(high))))
    first, last = (3 * low + high) / 4, (low + 3 * high) / 4
    steps = (Fraction(10) ** power for power in range(5, -6, -1))
    step = next(step for step in steps if math.ceil(first / step) * step <= last)
    assert first <= actual <= last
    assert actual % step == 0


def test_candidate_threshold_is_not_rounded():
    assert choose_threshold_between(0.1, 0.9, np.float32, candidates=[0.7, 0.05]) == 0.7


@pytest.mark.parametrize(
    ("rule", "threshold", "serialized", "sentence"),
    [
        (seuil.Cost(fn=10, fp=1), -math.inf, "-inf", "Predict all positive"),
        (seuil.Cost(fn=1, fp=10), math.inf, None, "Predict all negative"),
    ],
)
def test_all_positive_and_all_negative_thresholds_are_distinguished(
    rule, threshold, serialized, sentence
):
    policy = seuil.choose({"label": [1, 0], "score": [0.2, 0.8]}, rule=rule)
    result = seuil.measure(policy, {"label": [1, 0, 0], "score": [0.1, 0.9, 0.5]})
    assert seuil.Policy.from_dict(policy.to_dict()).thresholds == {"score": threshold}
    assert result.to_dict()["models"]["score"]["threshold"] == serialized
    assert policy.predict([-1e300, 1e300]).tolist() == [threshold < 0] * 2
    assert sentence in repr(result)
    assert "Flag a case" not in repr(result)


def test_summary_reports_tied_models_and_all_negative_candidates():
    table = {"label": [0, 1], "a": [0.1, 0.4], "b": [0.2, 0.3]}
    tied = " ".join(repr(seuil.choose(table, scores=["a", "b"], rule=COST)).split())
    assert "a and b tied" in tied
    assert "did best" not in tied
    idle = seuil.choose(table, scores="a", rule=COST, candidates=[5, 6])
    assert "It predicts all negative there." in " ".join(repr(idle).split())


def test_predict():
    expected = TEST["robust"] >= POLICY.thresholds["robust"]
    assert POLICY.predict(TEST["robust"]).tolist() == expected.tolist()
    assert POLICY.predict(pd.DataFrame(TEST)).tolist() == expected.tolist()
    assert POLICY.predict(TEST, "shortcut").sum() != expected.sum()
    assert POLICY.predict(0.99)
    assert POLICY.predict([]).tolist() == []
    with pytest.raises(seuil.InputError, match="scores has the score NaN at row 1"):
        POLICY.predict([0.5, math.nan])
    with pytest.raises(ValueError, match="no model 'cnn'"):
        POLICY.predict([0.5], "cnn")


def test_decision_column_is_not_thresholded_or_preferred_to_scores():
    label = np.repeat([True, False], 100)
    reader = np.repeat([1, 0, 0, 1], [85, 15, 88, 12])
    rng, rule = np.random.default_rng(0), seuil.MinSensitivity(0.9)
    tables = [{"label": label, "reader": reader, "weak": label + 9 * rng.random(200)} for _ in "ab"]
    result = seuil.evaluate(*tables, scores=["reader", "weak"], rule=rule)
    model = result.models["reader"]
    assert (model.sensitivity.value, model.specificity.value) == (0.85, 0.88)
    assert (model.is_decision, model.calibration, result.best_model) == (True, None, "weak")
    assert seuil.choose(tables[0], scores="reader", rule=rule).best_model == "reader"
    fixed = seuil.measure(5.0, tables[0], scores=["reader", "weak"])
    assert (fixed.models["reader"].test, fixed.best_model) == (model.test, "weak")


def test_a_guarantee_holds_for_the_best_of_ten_equal_models():
    rng, rule, is_target_met = (
        np.random.default_rng(0),
        seuil.MinSensitivity(0.9, confidence=0.95),
        [],
    )
    for _ in range(300):
        label = np.arange(400) < 200
        table = {model: 1.8 * label + rng.standard_normal(400) for model in range(10)}
        policy = seuil.choose({"label": label, **table}, scores=range(10), rule=rule)
        is_target_met.append(ndtr(1.8 - policy.thresholds[policy.best_model]) >= 0.9)
    assert policy.rule == rule
    assert np.mean(is_target_met) >= 0.95


def test_loaded_policy_gives_equal_metrics(tmp_path):
    POLICY.save(tmp_path / "policy.json")
    loaded = seuil.Policy.load(tmp_path / "policy.json")
    assert (loaded, loaded.rule, loaded.columns) == (POLICY, COST, POLICY.columns)
    actual, expected = (seuil.measure(policy, TEST) for policy in (loaded, POLICY))
    pd.testing.assert_frame_equal(pd.DataFrame(actual.table()), pd.DataFrame(expected.table()))
    assert actual.findings == expected.findings
    assert "overlap was not checked" in " ".join(repr(actual).split())
    with pytest.raises(ValueError, match="are the same table"):
        seuil.measure(loaded, VALIDATION)
    assert actual.to_dict()["doubt"] is None


def test_serialized_policy_contains_no_row_data():
    content = json.dumps(POLICY.to_dict())
    for column in ("image", "patient", "robust", "shortcut"):
        assert not any(str(value) in content for value in VALIDATION[column].tolist())
    with_small_site = {**VALIDATION, "hospital": ["Tiny", *VALIDATION["hospital"][1:]]}
    assert (
        "tiny"
        not in json.dumps(
            seuil.choose(with_small_site, rule=COST, **COLUMN_OPTIONS).to_dict()
        ).lower()
    )


def test_pickled_policy_detects_leakage_and_contains_no_identifiers():
    content = pickle.dumps(
        seuil.choose(VALIDATION, rule=lambda counts: counts.mcc, **COLUMN_OPTIONS)
    )
    assert "scan-1".encode("utf-32-le") not in content
    assert b"scan-1" not in content
    with pytest.raises(ValueError, match="is in both"):
        seuil.measure(pickle.loads(content), VALIDATION)


@pytest.mark.parametrize(
    "rule",
    [
        seuil.Cost(fn=0.3, fp=0.1, prevalence=0.01),
        seuil.FBeta(2),
        seuil.Youden(),
        seuil.MinSpecificity(0.8, confidence=0.9),
        seuil.MinPPV(0.5),
        seuil.MaxAlarmRate(0.2),
    ],
    ids=repr,
)
def test_rules_and_integer_column_names_round_trip(rule):
    table = {0: VALIDATION["label"], 1: VALIDATION["robust"], "1": VALIDATION["shortcut"]}
    policy = seuil.choose(table, label=0, scores=[1, "1"], rule=rule)
    loaded = seuil.Policy.from_dict(json.loads(json.dumps(policy.to_dict())))
    assert (loaded.rule, loaded.thresholds) == (rule, policy.thresholds)
    assert (loaded.best_model, list(loaded.thresholds)) == (policy.best_model, [1, "1"])


def test_version_1_policy_loads():
    policy = seuil.Policy.load(FIXTURES / "version1_policy.json")
    assert policy.thresholds == {"honest": 0.08564, "useless": -math.inf, "reader": 1.0}
    assert (policy.best_model, policy.decisions, policy.rule) == ("honest", ("reader",), COST)
    assert (policy.columns.pos_label, policy.outcome) == ("ill", "pneumonia")
    assert policy.cases.excluded_by_column == {"honest": 3}
    test = {**TEST, "honest": TEST["robust"], "label": np.where(TEST["label"], "ill", "well")}
    assert "shift" in seuil.measure(policy, test, scores="honest").checked


def test_version_1_evaluation_pickle_loads():
    result = pickle.loads((FIXTURES / "version1_evaluation.pickle").read_bytes())
    model = result.models["honest"]
    assert model.test == model.test_curve.at(model.threshold)
    assert model.threshold == model.validation.threshold
    assert sum(site.test.tp for site in model.groups["hospital"].values()) == model.test.tp
    assert result.rule == COST
    record = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert record["comparisons"][0]["auc"]["p_value"] == result.comparisons[0].auc.p_value


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:200], "not JSON"),
        (lambda text: "[" * 100_000, "not JSON"),
        (lambda text: "[]", "not a saved policy"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 3'), "Upgrade"),
        (lambda text: text.replace('"thresholds"', '"cuts"'), "damaged.*: it lacks 'thresholds'"),
        (lambda text: text.replace('"-inf"', "NaN"), "a threshold is NaN"),
        (lambda text: text.replace('"Cost"', '"check_rule"'), "no rule 'check_rule'"),
        (lambda text: text.replace('"given": ', '"given": -'), "given must be"),
        (lambda text: text + " " * 2**24, "over 16 MB"),
    ],
)
def test_corrupt_file_raises(tmp_path, change, message):
    (tmp_path / "p.json").write_text(change((FIXTURES / "version1_policy.json").read_text()))
    with pytest.raises(ValueError, match=f"p.json .*{message}"):
        seuil.Policy.load(tmp_path / "p.json")


def test_measure_accepts_a_decision_column_absent_from_the_policy(tmp_path):
    policy = seuil.choose({"label": [0, 1], "cnn": [0.1, 0.5]}, scores="cnn", rule=seuil.Youden())
    test = {"label": [0, 0, 1, 1], "cnn": [0.1, 0.6, 0.4, 0.9], "reader": [0, 0, 0, 1]}
    result = seuil.measure(policy, test, scores=["reader", "cnn"])
    assert (result.best_model, result.models["reader"].validation) == ("cnn", None)
    assert result.comparisons[0].sensitivity.value == -0.5
    assert "as given" in str(result)
    assert result.to_dict()["models"]["reader"]["test"]["tp"] == 1
    result.to_html(tmp_path / "report.html")
    with pytest.raises(ValueError, match="no model 'reader'"):
        seuil.measure(policy, {**test, "reader": [0, 0.2, 0.3, 1]}, scores=["cnn", "reader"])


def test_decision_policy_raises_for_continuous_scores():
    policy = seuil.choose({"label": [0, 1], "score": [0, 1]}, rule=seuil.Youden())
    assert policy.predict([1, 0]).tolist() == [True, False]
    assert policy.predict(np.array(1.0))
    with pytest.raises(ValueError, match="has no threshold"):
        policy.predict([0.9, 0.2])
