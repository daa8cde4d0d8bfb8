"""A multilabel policy is a mapping of ordinary ones."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import seuil
from seuil._cli.main import main
from sklearn import metrics

LABELS = {"edema": "p_edema", "mass": "p_mass", "<b>": "p_other"}
RULES = dict(
    zip(LABELS, (seuil.Youden(), seuil.Cost(fn=5, fp=1), seuil.MinSensitivity(0.9)), strict=True)
)
FIXTURE = Path(__file__).parents[1] / "fixtures" / "version1_multilabel_policy.json"


def make_table(seed):
    rng = np.random.default_rng(seed)
    risks = {score: rng.random(400) ** power for power, score in enumerate(LABELS.values(), 1)}
    labels = {
        label: (rng.random(400) < risks[score]).astype(int) for label, score in LABELS.items()
    }
    return pd.DataFrame(labels | risks)


VALIDATION, TEST = make_table(1), make_table(2)
POLICIES = seuil.choose_multilabel(VALIDATION, labels=LABELS, rule=RULES)
RESULTS = seuil.measure(POLICIES, TEST)


def test_each_label_matches_an_ordinary_evaluation_of_its_labelled_rows():
    validation, test = (t.assign(mass=t.mass.mask(t.index % 5 == 0)) for t in (VALIDATION, TEST))
    results = seuil.measure(seuil.choose_multilabel(validation, labels=LABELS, rule=RULES), test)
    for label, score in LABELS.items():
        expected = seuil.evaluate(
            validation, test, label=label, scores=score, rule=RULES[label], missing="exclude"
        )
        assert results[label].to_metrics() == expected.to_metrics()
    assert [finding.kind for finding in results.findings].count("excluded") >= 1
    with pytest.raises(ValueError, match="p_mass"):
        seuil.measure(POLICIES, test.assign(p_mass=test.p_mass.mask(test.index == 1)))


@pytest.mark.parametrize("average", ["macro", "micro"])
def test_averages_match_sklearn(average):
    y, scores = TEST[list(LABELS)].to_numpy(), TEST[list(LABELS.values())].to_numpy()
    predicted = np.column_stack(list(POLICIES.predict(TEST).values()))
    table = pd.DataFrame(RESULTS.table()).query("label == @average").set_index("figure").value
    for name, function, values in [
        ("sensitivity", metrics.recall_score, predicted),
        ("ppv", metrics.precision_score, predicted),
        ("f1", metrics.f1_score, predicted),
        ("auc", metrics.roc_auc_score, scores),
        ("average_precision", metrics.average_precision_score, scores),
    ]:
        assert table[name] == pytest.approx(function(y, values, average=average))


def test_files_and_pickles_round_trip(tmp_path):
    POLICIES.save(tmp_path / "p.json")
    expected = {label: (p.rule, p.thresholds) for label, p in POLICIES.items()}
    loaded = (
        *map(seuil.MultilabelPolicy.load, (tmp_path / "p.json", FIXTURE)),
        pickle.loads(pickle.dumps(POLICIES)),
    )
    for policies in loaded:
        assert {label: (p.rule, p.thresholds) for label, p in policies.items()} == expected
    assert pickle.loads(pickle.dumps(RESULTS)).to_dict() == RESULTS.to_dict()
    with pytest.raises(ValueError, match=r"Open it with seuil\.MultilabelPolicy\.load"):
        seuil.Policy.load(FIXTURE)


def test_report_has_every_label_as_text(tmp_path):
    check = RESULTS.check_requirements("auc > 0.5")
    assert (check.passed, check.table()["group"]) == (True, list(LABELS))
    RESULTS.to_html(tmp_path / "r.html", requirements=check)
    page = (tmp_path / "r.html").read_text()
    assert all(f"<h2>{label}</h2>" in page for label in ("edema", "mass", "&lt;b&gt;"))
    assert "<h2><b>" not in page


def test_errors_name_the_label():
    with pytest.raises(ValueError, match="one rule"):
        seuil.choose_multilabel(VALIDATION, labels=LABELS, rule={"edema": seuil.Youden()})
    with pytest.raises(ValueError, match="for the label 'mass'"):
        seuil.choose_multilabel(VALIDATION.assign(mass=0), labels=LABELS, rule=seuil.Youden())
    with pytest.raises(ValueError, match="for the label 'edema'"):
        seuil.measure(POLICIES, VALIDATION)


def test_commands_match_the_library(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    test = TEST.assign(mass=TEST.mass.mask(TEST.index % 5 == 0))
    VALIDATION.to_csv("v.csv")
    test.to_csv("t.csv")
    expected = seuil.measure(
        seuil.choose_multilabel(VALIDATION, labels=LABELS, rule=seuil.Youden()), test
    ).to_dict()
    rule = "--youden" + "".join(f" --multilabel {label}={score}" for label, score in LABELS.items())
    assert main(f"choose v.csv {rule} --out p.json".split()) == 0
    for command in (
        f"evaluate v.csv t.csv {rule}",
        "measure t.csv --policy p.json --table m.parquet",
    ):
        capsys.readouterr()
        assert main([*command.split(), "--json", "--require", "auc>0.99"]) == 3
        record = json.loads(capsys.readouterr().out)
        assert (record["macro"], record["micro"]) == (expected["macro"], expected["micro"])
    assert set(pd.read_parquet("m.parquet").label) == {*LABELS, "macro", "micro"}
