"""`check_requirements`, `compute_sample_size`, and the exit status of the commands."""

import json
import math
import pickle

import numpy as np
import pandas as pd
import pytest
import seuil
from cohort import make_cohort
from scipy import stats
from seuil._cli.main import main

VALIDATION, TEST = (pd.DataFrame(make_cohort(500, seed=seed)) for seed in (1, 2))
OPTIONS = {"scores": ["robust", "shortcut"], "patient": "patient", "site": "hospital"}
RESULT = seuil.evaluate(VALIDATION, TEST, rule=seuil.Cost(fn=10, fp=1), **OPTIONS)
FLAGS = ["--score", "robust", "--score", "shortcut", "--fn-cost", "10", "--fp-cost", "1"]


def get_statuses(requirements, result=RESULT, **options):
    return result.check_requirements(requirements, **options).table()["status"]


def test_status_follows_the_bounds_of_every_interval_in_the_table():
    table = pd.DataFrame(RESULT.table()).query("model == 'robust' and low < high")
    table = table[table.by.isna() & table.status.isna() & np.isfinite(table.high)]
    assert len(table) > 20
    for name, low, high in table[["figure", "low", "high"]].itertuples(index=False):
        texts = [f"{name} {o} {x!r}" for o in (">=", ">", "<=", "<") for x in (low, high)]
        assert get_statuses(texts) == [
            *("met", "inconclusive", "inconclusive", "violated"),
            *("inconclusive", "met", "violated", "inconclusive"),
        ]


def test_groups_and_baselines_use_the_reported_intervals():
    check = RESULT.check_requirements("Recall >= 50 %", model="shortcut", by="hospital")
    groups = RESULT.models["shortcut"].groups["hospital"]
    assert {r.group: r.estimate for r in check.results} == {
        k: g.sensitivity for k, g in groups.items()
    }
    assert list(check.table()) == ["requirement", "group", "value", "low", "high", "status"]
    expected = RESULT.comparisons[0].cost
    for models, bounds in [
        (("robust", "shortcut"), (expected.low, expected.high)),
        (("shortcut", "robust"), (-expected.high, -expected.low)),
    ]:
        check = RESULT.check_requirements("cost < 0", model=models[0], baseline=models[1])
        assert (check.table()["low"][0], check.table()["high"][0]) == pytest.approx(bounds)
        assert check.passed == bool(check) == (bounds[1] < 0)
    assert pickle.loads(pickle.dumps(check)).to_dict() == check.to_dict()


def test_fixed_thresholds_for_several_models_have_no_default_model():
    result = seuil.measure(0.3, TEST, scores=["robust", "shortcut"])
    with pytest.raises(ValueError, match="Name the one to check"):
        result.check_requirements("auc > 0.5")
    check = result.check_requirements("auc.difference > -0.5", baseline="robust")
    assert (check.subject, check.passed) == ("shortcut minus robust", True)
    with pytest.raises(TypeError, match="result of check_requirements"):
        result.to_html("unwritten.html", requirements=["auc > 0.5"])


def test_undefined_metric_is_inconclusive():
    result = seuil.measure(2.0, TEST, scores="robust")
    assert get_statuses(["ppv >= 0", "ppv <= 1"], result) == ["inconclusive"] * 2


@pytest.mark.parametrize(
    ("requirements", "options", "message"),
    [
        ("sensitivty >= 0.9", {}, "Choose from .*sensitivity, specificity"),
        ("sensitivity == 0.9", {}, "is not a metric, one of"),
        ("auc >= __import__('os')", {}, "is not a metric, one of"),
        ("auc >= nan", {}, "is not a metric, one of"),
        ("sensitivity <= 90", {}, "90%"),
        ("calibration.ece <= 5", {}, "5%"),
        ("auc.difference > 0", {}, "Name the model to subtract"),
        ([], {}, "no requirements"),
        ("auc > 0.5", {"model": "cnn"}, "The models are"),
        ("auc > 0", {"baseline": "robust"}, "both the model and the baseline"),
        ("auc > 0.5", {"by": "sex"}, "no groups by 'sex'"),
    ],
)
def test_invalid_requirement_raises(requirements, options, message):
    with pytest.raises(ValueError, match=message):
        RESULT.check_requirements(requirements, **options)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    VALIDATION.to_csv("v.csv")
    TEST.to_csv("t.csv")
    TEST.assign(robust=1 - TEST.robust).to_csv("reversed.csv")
    return tmp_path


def test_failed_requirement_writes_every_output_and_exits_with_3(files, capsys):
    command = ["evaluate", "v.csv", "t.csv", *FLAGS, "--json", "--require", "auc>=0.8"]
    assert main(command) == 0
    assert json.loads(capsys.readouterr().out)["requirements"]["passed"]
    command[2] = "reversed.csv"
    assert main([*command, "--html", "r.html", "--table", "m.csv"]) == 3
    out, err = capsys.readouterr()
    assert json.loads(out)["requirements"]["results"][0]["status"] == "violated"
    assert err == "seuil: not passed: auc>=0.8 is violated.\n"
    assert "auc&gt;=0.8" in (files / "r.html").read_text()
    assert (files / "m.csv").exists()


@pytest.mark.parametrize(
    ("test_file", "flags", "expected"),
    [
        ("reversed.csv", "--fail-on reversed", 3),
        ("reversed.csv", "--fail-on reversed --model shortcut", 0),
        ("t.csv", "--fail-on reversed", 0),
        ("t.csv", "--require auc>-0.05 --model robust --baseline shortcut", 0),
        ("t.csv", "--require auc>0.05 --model shortcut --baseline robust", 3),
        ("t.csv", "--require auc>0.5 --require-by sex", 0),
        ("t.csv", "--require auk>0.5", 1),
        ("t.csv", "--require auc", 2),
        ("t.csv", "--prevalence 5", 2),
        ("t.csv", "--confidence-level 95", 2),
        ("t.csv", "--by sex --by sex", 2),
        ("t.csv", "--fail-on everything", 2),
        ("t.csv", "--baseline robust", 2),
    ],
)
@pytest.mark.usefixtures("files")
def test_exit_status(test_file, flags, expected):
    try:
        status = main(["evaluate", "v.csv", test_file, *FLAGS, *flags.split()])
    except SystemExit as system_exit:
        status = system_exit.code
    assert status == expected


def compute_exact_power(size, expected, minimum):
    successes = np.arange(size + 1)
    counts = seuil.Confusion(
        tp=successes, fn=size - successes, fp=0 * successes, tn=1 + 0 * successes
    )
    return stats.binom.pmf(successes, size, expected)[
        counts.interval("sensitivity").low >= minimum
    ].sum()


@pytest.mark.parametrize(
    ("expected", "minimum", "power"), [(0.92, 0.85, 0.8), (0.7, 0.5, 0.9), (0.99, 0.9, 0.8)]
)
def test_sample_size_is_the_least_from_which_the_power_holds(expected, minimum, power):
    goal = {"expected": expected, "minimum": minimum, "power": power}
    size = seuil.compute_sample_size("sensitivity", prevalence=0.1, **goal)
    assert (size.negatives, size.total) == (9 * size.positives, 10 * size.positives)
    assert (
        seuil.compute_sample_size("specificity", prevalence=0.3, **goal).negatives == size.positives
    )
    powers = [
        compute_exact_power(n, expected, minimum)
        for n in range(size.positives - 1, 2 * size.positives)
    ]
    assert powers[0] < power <= min(powers[1:])


@pytest.mark.parametrize("metric", ["sensitivity", "auc"])
def test_sample_size_gives_the_width(metric):
    size = seuil.compute_sample_size(metric, expected=0.8, width=0.05, prevalence=0.25)
    shift = stats.norm.ppf(0.8) * (math.sqrt(2) if metric == "auc" else 1)
    positives, negatives = (
        stats.norm.ppf((np.arange(n) + 0.5) / n) for n in (size.positives, size.negatives)
    )
    table = {
        "label": np.arange(size.total) < size.positives,
        "score": np.append(positives + shift, negatives),
    }
    estimate = getattr(seuil.measure(0.0, table).models["score"], metric)
    assert estimate.high - estimate.low == pytest.approx(0.05, rel=0.02)


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ({"minimum": 0.95}, "must be below expected"),
        ({"minimum": 0.8, "width": 0.1}, "either minimum or width"),
        ({"minimum": 85}, "minimum"),
        ({"width": 1e-9}, "needs over"),
    ],
)
def test_invalid_goal_raises(goal, message):
    with pytest.raises(ValueError, match=message):
        seuil.compute_sample_size("sensitivity", expected=0.9, prevalence=0.1, **goal)


def test_sample_size_command(capsys):
    flags = "auc --expected 0.9 --minimum 0.8 --prevalence 0.2 --power 0.9 --json"
    assert main(["sample-size", *flags.split()]) == 0
    expected = seuil.compute_sample_size(
        "auc", expected=0.9, minimum=0.8, prevalence=0.2, power=0.9
    )
    assert json.loads(capsys.readouterr().out) == vars(expected)
