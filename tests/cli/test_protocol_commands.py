"""`seuil choose`, `measure` and `evaluate` return the same results as the library."""

import csv
import shlex

import numpy as np
import pandas as pd
import pytest
import seuil
from cohort import make_cohort
from samples import CLEAN, COSTS, make_text

RULE = seuil.Cost(fn=10.0, fp=1.0)
VALIDATION, TEST = (pd.DataFrame(make_cohort(200, seed=seed)) for seed in (1, 2))
FILES = {"v.csv": VALIDATION.to_csv(), "t.parquet": TEST.to_parquet()}
COLUMNS = shlex.split(
    "--score robust --score shortcut --id image --patient patient --site hospital"
)
OPTIONS = {
    "scores": ["robust", "shortcut"],
    "id": "image",
    "patient": "patient",
    "site": "hospital",
}


def test_evaluate(run, tmp_path):
    flags = [*COSTS, *COLUMNS, "--by", "sex", "--prevalence", "0.01", "--outcome", "pneumonia"]
    expected = seuil.evaluate(
        VALIDATION, TEST, rule=RULE, by="sex", prevalence=0.01, outcome="pneumonia", **OPTIONS
    )
    assert run("evaluate", *FILES, *flags, "--json", **FILES) == expected.to_dict()
    outputs = "--html", "r.html", "--table", "t.pq.parquet"
    assert run("evaluate", *FILES, *flags, *outputs) == f"{expected!r}\n"
    assert "pneumonia" in (tmp_path / "r.html").read_text()
    pd.testing.assert_frame_equal(pd.read_parquet("t.pq.parquet"), pd.DataFrame(expected.table()))
    leaky = {"v.parquet": VALIDATION.to_parquet()}
    assert "error: seuil: v.csv, v.parquet" in run("evaluate", "v.csv", *leaky, *flags, **leaky)


def test_choose_then_measure(run):
    flags = [*COSTS, *COLUMNS, "--outcome", "pneumonia", "--out", "p.json"]
    policy = seuil.choose(VALIDATION, rule=RULE, outcome="pneumonia", **OPTIONS)
    assert run("choose", "v.csv", *flags, "--json", **FILES) == policy.to_dict()
    expected = seuil.measure(seuil.Policy.load("p.json"), TEST)
    assert run("measure", "t.parquet", "--policy", "p.json", "--json") == expected.to_dict()
    reduced_files = {"b.csv": TEST.drop(columns=["hospital", "image"]).to_csv()}
    assert "no column 'hospital'" in run("measure", "b.csv", "--policy", "p.json", **reduced_files)
    result = run("measure", "b.csv", "--policy", "p.json", "--site", "", "--id", "", "--json")
    assert result["models"]["robust"]["auc"] == expected.to_dict()["models"]["robust"]["auc"]


@pytest.mark.parametrize("labels", [("ok", "ill"), (1, 2)])
def test_policy_stores_pos_label(run, labels):
    files = {
        "a.csv": make_text(labels=labels),
        "b.csv": make_text(labels=labels) + f"{labels[0]},0.2\n",
    }
    run("choose", "a.csv", *COSTS, "--pos-label", str(labels[1]), "--out", "p.json", **files)
    expected = seuil.measure(seuil.Policy.load("p.json"), pd.read_csv("b.csv"))
    assert expected.models["score"].test.tp == 5
    assert run("measure", "b.csv", "--policy", "p.json", "--json") == expected.to_dict()


def test_policy_with_integer_column_names_is_applied(run):
    table = pd.DataFrame({0: [0, 1, 0, 1], 1: [0.1, 0.4, 0.6, 0.9]})
    seuil.choose(table * [1, 0.9], label=0, scores=1, rule=RULE).save("p.json")
    result = run("measure", "a.csv", "--policy", "p.json", "--json", **{"a.csv": table.to_csv()})
    assert result["models"]["1"]["auc"]["value"] == 0.75


def test_fixed_thresholds(run):
    flags = ["--score", "robust", "--score", "shortcut", "--threshold", "0.3", "--json"]
    expected = seuil.measure({"robust": 0.3, "shortcut": 0.3}, TEST)
    assert run("measure", "t.parquet", *flags, **FILES) == expected.to_dict()
    expected = seuil.measure({"robust": 0.3, "shortcut": 0.5}, TEST, rule=RULE)
    assert run("measure", "t.parquet", *flags, "--threshold", "0.5", *COSTS) == expected.to_dict()


def test_yes_no_score_column_is_a_decision(run):
    table = TEST.assign(reader=np.where(TEST.shortcut > 0.5, "Yes", "No"), robust=TEST.robust * 100)
    flags = "--score", "robust", "--score", "reader", "--threshold", "30", "--json"
    result = run("measure", "t.csv", *flags, **{"t.csv": table.to_csv()})["models"]["reader"]
    assert result["is_decision"]
    assert result["test"]["tp"] == (TEST.label & (TEST.shortcut > 0.5)).sum()


def test_policy_with_per_row_cost_and_limit_matches_the_library(run):
    validation, test = (table.assign(amount=np.arange(len(table))) for table in (VALIDATION, TEST))
    files = {"v.csv": validation.to_csv(), "t.csv": test.to_csv()}
    rule = seuil.Cost(fn="amount", fp=50.0).within(seuil.MaxAlarmRate(0.3))
    flags = shlex.split("--score robust --fn-cost amount --fp-cost 50 --max-alarm-rate 0.3 --json")
    policy = seuil.choose(validation, scores="robust", rule=rule)
    assert run("choose", "v.csv", *flags, "--out", "p.json", **files) == policy.to_dict()
    expected = seuil.measure(seuil.Policy.load("p.json"), test)
    assert run("measure", "t.csv", "--policy", "p.json", "--json") == expected.to_dict()


def test_fold_flag_matches_cross_evaluate(run):
    table = VALIDATION.assign(fold=pd.factorize(VALIDATION.patient)[0] % 3)
    expected = seuil.cross_evaluate(table, fold="fold", rule=RULE, by="sex", **OPTIONS)
    flags = [*COSTS, *COLUMNS, "--fold", "fold", "--by", "sex", "--json"]
    assert run("evaluate", "a.csv", *flags, **{"a.csv": table.to_csv()}) == expected.to_dict()


def test_weights_and_missing_values(run):
    test = TEST.assign(
        w=np.linspace(1, 3, len(TEST)),
        hospital=TEST.hospital.astype(object),
        label=TEST.label * 1.0,
    )
    test.loc[:4, "robust"], test.loc[3:8, "label"] = np.nan, np.nan
    test.loc[10:40, "hospital"], test.loc[50:80, "hospital"] = None, "NA"
    flags = shlex.split("--score robust --threshold 0.3 --weight w --site hospital --json")
    assert "--missing exclude" in run("measure", "t.csv", *flags, **{"t.csv": test.to_csv()})
    options = {"sample_weight": "w", "site": "hospital", "missing": "exclude"}
    expected = seuil.measure({"robust": 0.3}, test, **options)
    assert run("measure", "t.csv", *flags, "--missing", "exclude") == expected.to_dict()
    assert "NA" in expected.models["robust"].groups["hospital"]


def test_one_labels_file_is_joined_to_validation_and_test(run):
    combined, label_file_columns = pd.concat([TEST, VALIDATION]), ["label", "hospital", "patient"]
    files = {
        "v.csv": VALIDATION.drop(columns=label_file_columns).to_csv(),
        "t.csv": TEST.drop(columns=label_file_columns).to_csv(),
        "l.csv": combined[["image", *label_file_columns]][::-1].to_csv(),
    }
    flags = [*COSTS, *COLUMNS, "--labels", "l.csv", "--json"]
    expected = seuil.evaluate(VALIDATION, TEST, rule=RULE, **OPTIONS)
    assert run("evaluate", "v.csv", *flags, "t.csv", **files) == expected.to_dict()


def test_csv_output_escapes_spreadsheet_formulas(run):
    files = {"a.csv": make_text("label,score,g", "{y},{s},=1+{y}")}
    run("measure", "a.csv", "--threshold", "0.5", "--by", "g", "--table", "out.csv", **files)
    with open("out.csv", encoding="utf-8-sig", newline="") as file:
        assert {row["group"] for row in csv.DictReader(file)} == {"", "'=1+0", "'=1+1"}


def test_library_error_messages_name_cli_flags(run):
    files = {"t.csv": pd.concat([TEST] * 4).to_csv()}
    flags = "--score", "robust", "--threshold", "0.3", "--id", "image"
    assert "--patient" in run("measure", "t.csv", *flags, **files)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("measure a.csv", "--policy --threshold is required"),
        (
            "measure a.csv --policy a.csv",
            "a.csv is damaged, or is not a saved policy: it is not JSON",
        ),
        ("measure a.csv --policy p.json --youden", "has its own rule"),
        ("measure a.csv --threshold 0.1 --threshold 0.2", "once for each --score"),
        ("measure a.csv --threshold 0.1 --table a.csv", "would be overwritten"),
        ("measure a.csv --threshold 0.1 --table b.xlsx", "must end in"),
        ("measure a.csv --threshold 0.1 --table b.csv --html b.csv", "the same file"),
        ("choose a.csv --youden --out b.csv", "must end in .json"),
        ("evaluate a.csv --youden", "one file and --fold"),
        ("choose a.csv --out p.json", "exactly one rule"),
    ],
)
def test_invalid_arguments_fail_without_writing_files(run, tmp_path, arguments, message):
    assert message in run(*arguments.split(), **{"a.csv": CLEAN})
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]
