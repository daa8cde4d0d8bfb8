"""The protocol: choose on validation, measure on test."""

import json
import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import seuil
from cohort import make_cohort
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from strategies import RADIOGRAPHS, get_result_or_error, rules, samples

VALIDATION, TEST = make_cohort(900, seed=1), make_cohort(900, seed=2)
COST = seuil.Cost(fn=10, fp=1)
OPTIONS = {
    "scores": ["shortcut", "robust"],
    "rule": COST,
    "id": "image",
    "patient": "patient",
    "site": "hospital",
    "by": "sex",
    "prevalence": [0.01],
}


def evaluate(validation=VALIDATION, test=TEST, **changes):
    return seuil.evaluate(validation, test, **{**OPTIONS, **changes})


RESULT = evaluate()


def test_metrics_equal_the_standalone_functions():
    y, model = TEST["label"], RESULT.models["robust"]
    assert RESULT.best_model == "robust"
    assert model.validation == seuil.best_threshold(VALIDATION["label"], VALIDATION["robust"], COST)
    assert model.test == seuil.confusion_at(y, TEST["robust"], model.threshold)
    assert model.auc == seuil.auc_interval(y, TEST["robust"], cluster=TEST["patient"])
    assert model.cost.value == model.test.cost(fn=10, fp=1)
    assert (model.flag_everyone.tp, model.flag_nobody.tn) == (y.sum(), (~y).sum())
    assert model.calibration.slope == seuil.calibration(y, TEST["robust"]).slope
    assert model.net_benefit.model[9] == model.test_curve.net_benefit(0.1)
    at = model.at_prevalence[0.01]
    assert at.found_per_1000 / at.alarms_per_1000 == approx(at.ppv.value) == model.test.ppv_at(0.01)
    assert RESULT.comparisons[0].auc == seuil.compare_auc(
        y, TEST["shortcut"], TEST["robust"], cluster=TEST["patient"]
    )
    other, tests = RESULT.models["shortcut"].test, RESULT.comparisons[0]
    assert (
        tests.positives.only_a_correct - tests.positives.only_b_correct == other.tp - model.test.tp
    )
    assert (
        tests.negatives.only_a_correct - tests.negatives.only_b_correct == other.tn - model.test.tn
    )
    for column in ("sex", "hospital"):
        assert list(model.groups[column]) == sorted(set(TEST[column]))
        for name, group_metrics in model.groups[column].items():
            rows = TEST[column] == name
            assert group_metrics.test == seuil.confusion_at(
                y[rows], TEST["robust"][rows], model.threshold
            )
            assert group_metrics.auc == seuil.auc_interval(
                y[rows], TEST["robust"][rows], cluster=TEST["patient"][rows]
            )


def test_clustering_by_patient_widens_every_interval():
    clustered, unclustered = RESULT.models["robust"], evaluate(patient=None).models["robust"]
    assert unclustered.sensitivity == unclustered.test.interval("sensitivity")
    for name in (
        "sensitivity",
        "specificity",
        "ppv",
        "npv",
        "lr_positive",
        "lr_negative",
        "cost",
        "auc",
    ):
        wide, narrow = getattr(clustered, name), getattr(unclustered, name)
        assert wide.low < narrow.low < wide.value == narrow.value < narrow.high < wide.high


def test_errors_are_sorted_by_descending_severity():
    model, frame = RESULT.models["robust"], pd.DataFrame(TEST)
    false_negatives = frame[frame.label & (frame.robust < model.threshold)].sort_values("robust")
    false_positives = frame[~frame.label & (frame.robust >= model.threshold)].sort_values(
        "robust", ascending=False
    )
    for actual, expected in (
        (model.missed, false_negatives),
        (model.false_alarms, false_positives),
    ):
        assert actual.ids.tolist() == actual["image"].tolist() == expected.image.tolist()
        assert actual.rows.tolist() == expected.index.tolist()
        assert [row["hospital"] for row in actual[:3]] == expected.hospital[:3].tolist()


def test_threshold_and_error_rows_of_the_radiograph_example():
    test = dict(zip(("label", "score"), RADIOGRAPHS, strict=True))
    model = seuil.evaluate({"label": [0, 1], "score": [0.3, 0.7]}, test, rule=COST).models["score"]
    assert (model.threshold, model.missed.rows.tolist(), model.false_alarms.rows.tolist()) == (
        0.5,
        [4],
        [5],
    )


def test_site_check_detects_only_the_shortcut_model():
    robust, shortcut = (RESULT.models[name].site_check for name in ("robust", "shortcut"))
    assert (robust.shortcut, shortcut.shortcut) == (False, True)
    assert "either a shortcut" in shortcut.statement
    assert "case mix" in shortcut.statement
    sites = seuil.sweep_groups(TEST["label"], TEST["shortcut"], TEST["hospital"]).values()
    within = np.average(
        [c.roc_auc() for c in sites], weights=[c.positives * c.negatives for c in sites]
    )
    assert shortcut.within_site_auc == approx(within)
    site_prevalences = pd.DataFrame(VALIDATION).groupby("hospital").label.mean()
    assert shortcut.site_auc.value == seuil.roc_auc(
        TEST["label"], site_prevalences[TEST["hospital"]].to_numpy()
    )


@pytest.mark.parametrize("template", ["{}.0", "00{}"])
def test_numeric_strings_match_numeric_patients_and_sites(template):
    def format_numbers(numbers):
        return [template.format(number) for number in numbers]

    validation, test = (
        {**t, "hospital": np.unique(t["hospital"], return_inverse=True)[1]}
        for t in (VALIDATION, TEST)
    )
    result = evaluate(validation, {**test, "hospital": format_numbers(test["hospital"])})
    assert (
        result.models["robust"].site_check.site_auc == RESULT.models["robust"].site_check.site_auc
    )
    assert (
        "No test site is in validation" in evaluate(test=test).models["robust"].site_check.statement
    )
    with pytest.raises(ValueError, match="is in both"):
        evaluate(
            {**VALIDATION, "patient": VALIDATION["patient"].astype(str)},
            {**TEST, "patient": format_numbers(TEST["patient"] - 10**8)},
        )


def test_single_class_sites_give_nan_for_undefined_rates():
    model = evaluate(test={**TEST, "hospital": TEST["label"] * 1}).models["robust"]
    assert "no site has both classes" in model.site_check.statement
    assert math.isnan(model.groups["hospital"][0].sensitivity.value)
    assert model.groups["hospital"][0].specificity.value == model.specificity.value


@given(samples(weights=(None,), both_classes=True), rules, st.data())
def test_test_labels_never_influence_a_choice(sample, pair, data):
    validation = {
        "label": sample.y,
        "a": sample.score,
        "b": sample.score[::-1],
        "site": sample.y * 0,
    }
    choices = []
    for _ in range(2):
        labels = data.draw(st.lists(st.booleans(), min_size=31, max_size=31))
        test = {
            "label": labels,
            "a": np.arange(31) / 30,
            "b": np.arange(31) % 4,
            "site": np.arange(31) % 3,
        }
        result = get_result_or_error(
            seuil.evaluate, validation, test, scores=["a", "b"], rule=pair[0], site="site"
        )
        if isinstance(result, str):
            choices.append(result)
            continue
        choices.append((result.best_model, [model.validation for model in result.models.values()]))
        assert (
            json.loads(json.dumps(result.to_dict(), allow_nan=False))["best_model"]
            == result.best_model
        )
        assert "Performance on the test data" in repr(result)
    assert choices[0] == choices[1]


@pytest.mark.parametrize(
    "rule",
    [
        seuil.Youden(),
        seuil.MinSensitivity(0.9),
        seuil.MinSpecificity(0.7, confidence=0.9),
        lambda c: c.mcc,
    ],
)
def test_best_model_is_the_same_under_each_rule(rule):
    assert evaluate(rule=rule, patient=None).best_model == "robust"


def test_sensitivity_guarantee_uses_each_patients_minimum_score():
    rule, frame = seuil.MinSensitivity(0.9, confidence=0.95), pd.DataFrame(VALIDATION)
    min_scores = frame.groupby("patient").agg({"label": "first", "robust": "min"})
    model = evaluate(rule=rule, scores="robust").models["robust"]
    exact = seuil.best_threshold(min_scores.label, min_scores.robust, rule).threshold
    assert model.validation.threshold == exact
    assert model.validation == seuil.confusion_at(frame.label, frame.robust, model.threshold)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_result_is_independent_of_dataframe_library(table):
    assert evaluate(table(VALIDATION), table(TEST)).to_dict() == RESULT.to_dict()


def test_to_dict_repr_and_pickle_are_consistent():
    record = json.loads(json.dumps(RESULT.to_dict(), allow_nan=False))
    assert record["version"] == seuil.__version__
    assert record["rule"] == {"description": "Cost(fn=10, fp=1)", "name": "Cost", "fn": 10, "fp": 1}
    assert record["models"]["robust"]["threshold"] == RESULT.models["robust"].threshold
    assert repr(RESULT.models["robust"].threshold) in repr(RESULT)
    assert pickle.loads(pickle.dumps(RESULT)).to_dict() == record


def reverse_rows(table):
    return {name: column[::-1] for name, column in table.items()}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"test": VALIDATION}, "the same table"),
        ({"test": dict(VALIDATION), "patient": None}, "the same table"),
        ({"test": reverse_rows(VALIDATION), "patient": None}, "the same table"),
        (
            {"test": {**TEST, "patient": TEST["patient"] - 10**8 + 899}},
            r"patient 100000899 is in both .*\(1 in all",
        ),
        ({"test": {**TEST, "patient": (TEST["patient"] - 10**8).astype(str)}}, "is in both"),
        ({"test": {**TEST, "label": TEST["label"] * 2 - 1}, "pos_label": 1}, "Spell them the same"),
        (
            {"test": {**TEST, "robust": TEST["robust"] * np.nan}},
            r"test\['robust'\] has the score NaN at row 0",
        ),
        ({"test": {**TEST, "sex": TEST["sex"][1:]}}, r"test\['sex'\] and .* same length"),
        ({"test": {name: column[:0] for name, column in TEST.items()}}, "test has no rows"),
        ({"test": make_cohort(1500, seed=2), "by": "image"}, "at most 2,000"),
        ({"scores": ["robust", "cnn"]}, "validation has no column 'cnn'. Its columns are 'image'"),
        ({"scores": ["robust", "robust"]}, "distinct"),
        ({"prevalence": 5}, "Write 95% as 0.95"),
        (
            {"rule": seuil.MinSensitivity(0.999, confidence=0.95)},
            "for 'shortcut' on validation, .* 3,688 .* divided among 2 models",
        ),
    ],
)
def test_invalid_input_raises(arguments, message):
    with pytest.raises(ValueError, match=message):
        evaluate(**arguments)


def test_lazy_frame_raises_type_error():
    with pytest.raises(TypeError, match="Collect a lazy table"):
        evaluate(test=pl.DataFrame(TEST).lazy())


def test_transferred_thresholds_match_reference_values_on_real_data(real_data):
    validation, _ = real_data("pneumoniamnist_local_val")
    test, expected = real_data("pneumoniamnist_local_test")
    for costs, rule in (("10:1", COST), ("1:1", seuil.Cost(fn=1, fp=1))):
        result = seuil.evaluate(validation, test, scores=["logreg", "mlp"], rule=rule, id="id")
        for name, model in result.models.items():
            exact = seuil.measure({name: model.validation.threshold}, test).models[name]
            actual = {"threshold": exact.threshold, **exact.test.to_dict()}
            assert actual == expected["scores"][name]["transfer"][costs][0]
