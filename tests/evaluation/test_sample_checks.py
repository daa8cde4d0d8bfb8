"""Duplicate rows, shared patients, missing labels, and retention of row-level data."""

import json

import numpy as np
import pandas as pd
import pytest
import seuil
from strategies import B

RULE = seuil.Youden()


def make_table(size, seed=0, decimals=17):
    rng = np.random.default_rng(seed)
    y = rng.random(size) < 0.3
    score = (1 / (1 + np.exp(1 - 2 * y - rng.standard_normal(size)))).round(decimals)
    ids = np.arange(size) + seed * size
    return pd.DataFrame({"label": y * 1, "score": score, "id": ids, "patient": ids // 3})


def round_trip_policy(policy):
    return seuil.Policy.from_dict(json.loads(json.dumps(policy.to_dict())))


def test_patient_identifiers_are_normalized_for_clustering():
    table = make_table(60)
    normalized = table.assign(patient=[f"P{n}" for n in table.patient])
    table["patient"] = [form.format(n) for n in range(20) for form in ("P{}", "p{}", "P{} ")]
    results = [seuil.measure(0.5, t, patient="patient") for t in (table, normalized)]
    assert results[0].cases.patients == 20
    assert results[0].models["score"].auc == results[1].models["score"].auc
    intervals = [
        seuil.auc_interval(t.label, t.score, cluster=t.patient) for t in (table, normalized)
    ]
    assert intervals[0] == intervals[1]
    assert len(seuil.sweep_groups(table.label, table.score, table.patient)) == 60


@pytest.mark.parametrize("decimals", [17, 2, 1])
def test_duplicate_rows_raise(decimals):
    table = make_table(300, decimals=decimals)
    joined = table.loc[np.repeat(table.index, 1 + (table.id % 4 == 0))]
    with pytest.raises(ValueError, match="more than once with the same label and scores"):
        seuil.measure(0.5, joined, id="id", patient="patient")
    stacked = pd.concat([table] * 3, ignore_index=True)
    for repeated in (stacked, table.loc[table.index.repeat(3)]):
        with pytest.raises(ValueError, match="holds every row 3 times"):
            seuil.measure(0.5, repeated)
    with pytest.raises(ValueError, match="holds every row 3 times"):
        seuil.choose(stacked, rule=RULE, patient="patient")


def test_valid_repeated_rows_are_accepted():
    table = make_table(300, decimals=1)
    seuil.measure(0.5, table.assign(study=table.patient), id="study", patient="patient")
    two_views = make_table(300).loc[np.arange(300).repeat(2)]
    seuil.measure(0.5, two_views, patient="id")
    seuil.measure(0.5, two_views, patient="id", id="id")
    seuil.measure(0.5, {"label": B[0] * 100, "score": B[1] * 100})
    assert (
        seuil.measure(
            0.5, {k: np.repeat(v, 50) for k, v in zip(("label", "score"), B, strict=True)}
        ).cases.given
        == 200
    )


def test_loaded_policy_raises_on_its_validation_table():
    validation, test = make_table(210), make_table(210, 1)
    policy = round_trip_policy(seuil.choose(validation, rule=RULE, patient="patient"))
    for copy in (validation, validation.sample(frac=1, random_state=0).astype({"score": "f4"})):
        with pytest.raises(ValueError, match="are the same table"):
            seuil.measure(policy, copy)
    summary = repr(seuil.measure(policy, test, validation=validation))
    assert "No patient is in two" in " ".join(summary.split())
    overlapping = pd.concat([test, validation[:3]])
    for thresholds in (policy, 0.5):
        with pytest.raises(ValueError, match="patient 0 is in both"):
            seuil.measure(thresholds, overlapping, validation=validation, patient="patient")
    with pytest.raises(ValueError, match="not the table that chose"):
        seuil.measure(policy, test, validation=validation[:150])


def test_equal_counts_of_a_perfect_model_are_not_treated_as_leakage():
    y = np.arange(400) % 2
    tables = [{"label": y, "score": y + make_table(400, seed).score / 4} for seed in (0, 1)]
    result = seuil.measure(round_trip_policy(seuil.choose(tables[0], rule=RULE)), tables[1])
    assert result.models["score"].auc.value == 1


def test_shared_patients_can_be_allowed():
    january = make_table(300)
    february = make_table(300, 1).assign(patient=january.patient)
    with pytest.raises(ValueError, match="allow_shared_patients=True"):
        seuil.evaluate(january, february, rule=RULE, patient="patient")
    options = {"rule": RULE, "patient": "patient", "allow_shared_patients": True}
    months = pd.concat([january.assign(fold=1), february.assign(fold=2)], ignore_index=True)
    for result in (
        seuil.evaluate(january, february, **options),
        seuil.cross_evaluate(months, **options),
    ):
        assert "have 100 values of patient in common" in " ".join(repr(result).split())
        assert result.to_dict()["shared_patients"] == 100
        assert "shared_patients" in result.table()["figure"]
    with pytest.raises(ValueError, match="same table"):
        seuil.evaluate(january, january.copy(), **options)


def test_score_dependent_missing_labels_raise_unless_weighted():
    table = make_table(20_000)
    label_probability = np.where(table.score >= 0.6, 1, 0.05)
    is_labelled = np.random.default_rng(5).random(len(table)) < label_probability
    verified = table.assign(label=table.label.where(is_labelled), weight=1 / label_probability)
    with pytest.raises(ValueError, match=r"sample_weight .* about 1 and (1[89]|2[01])"):
        seuil.measure(0.6, verified, missing="exclude")
    with pytest.raises(ValueError, match="about 1 and infinite"):
        seuil.choose(
            table.assign(label=table.label.where(label_probability == 1)),
            rule=RULE,
            missing="exclude",
        )
    expected = seuil.confusion_at(table.label, table.score, 0.6).sensitivity
    for rows in (verified, verified.dropna()):
        result = seuil.measure(0.6, rows, missing="exclude", sample_weight="weight")
        assert result.models["score"].sensitivity.value == pytest.approx(expected, abs=0.06)
    at_random = table.assign(label=table.label.where(table.id % 20 == 0))
    assert seuil.measure(0.6, at_random, missing="exclude").cases.excluded == 19_000


def test_counts_of_clustered_rows_give_no_interval():
    model = seuil.measure(0.5, make_table(90), patient="patient", by="label").models["score"]
    for counts in (model.test, model.groups["label"][0].test, model.test_curve.at(0.3)):
        with pytest.raises(ValueError, match=r"model\.specificity"):
            counts.interval("specificity")
    model = seuil.measure(0.5, make_table(90), patient="id").models["score"]
    assert model.test.interval("specificity") == model.specificity


def test_serialized_policy_omits_small_sites():
    table = make_table(300).assign(site="Large")
    table.loc[table.index[table.label == 1][:10], "site"] = "Hospice"
    table.loc[299, ["site", "score"]] = "Clinic", np.nan
    policy = seuil.choose(table, rule=RULE, site="site", missing="exclude")
    text = json.dumps(policy.to_dict()).lower()
    assert ("large" in text, "hospice" in text, "clinic" in text) == (True, False, False)
    assert round_trip_policy(policy) == policy


def test_json_lists_only_the_worst_errors():
    result = seuil.measure(0.5, make_table(2000))
    false_negatives = result.models["score"].missed
    record = result.to_dict()["models"]["score"]["missed"]
    assert (record["count"], record["row"]) == (
        len(false_negatives),
        false_negatives.rows[:6].tolist(),
    )
    assert len(result.to_dict(max_errors=None)["models"]["score"]["missed"]["id"]) == len(
        false_negatives
    )


def test_loaded_array_cost_rule_raises_type_error():
    table = make_table(50)
    rule = round_trip_policy(seuil.choose(table, rule=seuil.Cost(fn=np.arange(50), fp=1))).rule
    assert repr(rule) == "Cost(fn=<a cost for each row>, fp=1)"
    with pytest.raises(TypeError, match="had an array of costs"):
        seuil.choose(table, rule=rule)


def test_repeated_cross_validation_raises_with_specific_message():
    table = pd.concat([make_table(40), make_table(40, 1).assign(id=range(40))]).assign(
        fold=np.arange(80) % 4
    )
    with pytest.raises(ValueError, match="evaluate each repeat by itself"):
        seuil.cross_evaluate(table, rule=RULE, id="id")
