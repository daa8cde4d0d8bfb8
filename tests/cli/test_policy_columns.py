"""`measure` reads the right columns for a policy, and skips no check without saying so."""

import json
from functools import partial

import pandas as pd
import pytest
import seuil
from cohort import make_cohort
from seuil._cli.main import main

VALIDATION, TEST = (pd.DataFrame(make_cohort(300, seed=seed)) for seed in (1, 2))
MODELS = ["robust", "shortcut"]
POLICY = seuil.choose(VALIDATION, scores=MODELS, rule=seuil.Youden(), patient="patient")
FILES = {"v.csv": VALIDATION.to_csv(), "p.json": json.dumps(POLICY.to_dict())}
SHARED = TEST.assign(patient=TEST.patient - 10**8)


def measure_file(run, table, *flags, **files):
    return run(
        "measure",
        "t.csv",
        "--policy",
        "p.json",
        *flags,
        **FILES | {"t.csv": table.to_csv()} | files,
    )


def test_columns_in_another_letter_case_are_matched_by_name(run):
    actual = measure_file(run, TEST, "--score", "SHORTCUT", "--score", "ROBUST", "--json")
    assert actual["models"] == measure_file(run, TEST, "--json")["models"]
    assert not actual["patients_checked"]


@pytest.mark.parametrize(
    "flags", [("--patient", "PATIENT"), ("--patient", "person"), ("--score", "robust")]
)
def test_shared_patients_are_found_whatever_the_test_columns(run, flags):
    flags = *flags, "--validation", "v.csv"
    assert "is in both" in measure_file(run, SHARED.assign(person=SHARED.patient), *flags)
    result = measure_file(run, TEST.assign(person=TEST.patient), *flags, "--json")
    assert (result["patients_checked"], result["shared_patients"]) == (True, 0)


def test_validation_without_its_patients_does_not_disable_their_check():
    validation = VALIDATION.drop(columns="patient")
    with pytest.raises(ValueError, match="is in both"):
        seuil.measure(POLICY, SHARED, validation=validation)
    with pytest.raises(ValueError, match="shared patients cannot be found"):
        seuil.measure(seuil.Policy.from_dict(POLICY.to_dict()), SHARED, validation=validation)


def test_overlap_is_found_in_a_renamed_column():
    options = {"scores": {"model": "robust"}, "validation": VALIDATION}
    assert "model" in seuil.measure({"model": 0.3}, TEST, **options).models
    with pytest.raises(ValueError, match="same cases"):
        seuil.measure({"model": 0.3}, pd.concat([TEST, VALIDATION[:100]]), **options)


def test_each_label_of_a_policy_keeps_its_settings(run):
    validation, test = (t.assign(other=~t.label, amount=t.patient % 7) for t in (VALIDATION, TEST))

    def make_policy_file(**options):
        first = seuil.choose(validation, scores="robust", rule=seuil.Youden(), outcome="edema")
        second = seuil.choose(validation, label="other", scores="shortcut", **options)
        policies = seuil.MultilabelPolicy({"label": first, "other": second})
        return {"p.json": json.dumps(policies.to_dict())}

    files = make_policy_file(rule=seuil.Cost(fn="amount", fp=1), outcome="mass")
    actual = measure_file(run, test, "--json", **files)
    assert actual == seuil.measure(seuil.MultilabelPolicy.load("p.json"), test).to_dict()
    files = make_policy_file(rule=seuil.Youden(), pos_label=False)
    assert "differ in their pos_label" in measure_file(run, test, **files)


def test_fail_on_a_check_that_cannot_run_fails(run, capsys):
    measure_file(run, TEST)
    arguments = ["measure", "t.csv", "--policy", "p.json", "--fail-on", "groups_differ"]
    assert main(arguments) == 3
    assert "groups_differ could not be checked" in capsys.readouterr().err
    assert main([*arguments, "--by", "sex", "--model", "robust"]) == 0


def test_a_violated_upper_limit_is_a_finding():
    rule = seuil.ReviewBand(lower=seuil.MinSensitivity(0.5), upper=seuil.MinPPV(0.8))
    policy = seuil.choose(VALIDATION, scores="robust", rule=rule)
    rare = TEST[~TEST.label | (TEST.patient % 6 == 0)]
    for table, is_found in ((TEST, False), (rare, True)):
        statements = [
            f.statement for f in seuil.measure(policy, table).findings if f.kind == "floor_missed"
        ]
        assert any("at the upper threshold" in text for text in statements) == is_found


def test_a_review_band_needs_two_fixed_thresholds():
    rule = seuil.ReviewBand(lower=seuil.MinSensitivity(0.9), upper=seuil.MinPPV(0.9))
    with pytest.raises(ValueError, match="a pair of thresholds"):
        seuil.measure({"robust": 0.3}, TEST, rule=rule)


def test_a_policy_file_holds_no_argument_of_a_function_rule():
    def score_cuts(counts, ids):
        return counts.f1

    rule = partial(score_cuts, ids=VALIDATION.image.tolist())
    record = seuil.choose(VALIDATION, scores="robust", rule=rule).to_dict()
    assert record["rule"]["description"] == "the function score_cuts"
    assert "scan-" not in json.dumps(record)


def test_a_missing_label_does_not_admit_missing_sites():
    table = VALIDATION.assign(label=VALIDATION.label.where(VALIDATION.index > 0).astype(float))
    options = {"labels": {"label": "robust"}, "rule": seuil.Youden(), "site": "hospital"}
    policies = seuil.choose_multilabel(table, **options)
    table.loc[5, "hospital"] = None
    for call in (partial(seuil.choose_multilabel, **options), partial(seuil.measure, policies)):
        with pytest.raises(seuil.InputError, match=r"hospital.* at row 5"):
            call(table)
