"""The commands on real predictions, against the values that other tools give."""

import os

import pytest

NAMES = ["chexnet_pneumonia", "pneumoniamnist_local_val", "pneumoniamnist_local_test"]
COUNTS = ("tp", "fp", "fn", "tn")


@pytest.fixture(scope="module")
def get_path(real_data):
    data_directory = os.path.abspath(os.environ["SEUIL_REFERENCE_DATA"])
    return lambda name: os.path.join(data_directory, f"{name}.csv")


def make_cost_flags(ratio):
    fn, fp = ratio.split(":")
    return "--fn-cost", fn, "--fp-cost", fp


@pytest.mark.parametrize("name", NAMES)
def test_sweep_matches_reference_values(run, real_data, get_path, name):
    for score, expected in real_data(name)[1]["scores"].items():
        rules = {make_cost_flags(ratio): best for ratio, best in expected["min_cost"].items()}
        for flags, best in {**rules, ("--youden",): expected["youden"]}.items():
            result = run("sweep", get_path(name), "--score", score, *flags, "--json")
            assert {key: result[key] for key in ("threshold", *COUNTS)} == best["optima"][0]
            assert result["ties"] == [optimum["threshold"] for optimum in best["optima"]]
            assert (result["rows"], result["cost"]) == (expected["n"], best.get("cost"))
        assert result["roc_auc"] == pytest.approx(expected["auc"]["value"], abs=1e-12)
        assert result["average_precision"] == pytest.approx(
            expected["average_precision"], abs=1e-12
        )


@pytest.mark.parametrize("ratio", ["10:1", "1:1"])
def test_evaluate_and_measure_match_reference_values(run, real_data, get_path, ratio):
    validation, test = NAMES[1:]
    for score, expected in real_data(test)[1]["scores"].items():
        flags = "--score", score, "--id", "id", *make_cost_flags(ratio), "--json"
        model = run("evaluate", get_path(validation), get_path(test), *flags)["models"][score]
        best = real_data(validation)[1]["scores"][score]["min_cost"][ratio]["optima"][0]
        assert [model["validation"][key] for key in COUNTS] == [best[key] for key in COUNTS]
        assert model["ties"][0] == best["threshold"]
        assert model["auc"]["value"] == pytest.approx(expected["auc"]["value"], abs=1e-12)
        # The policy's threshold lies in the gap below the score for which the counts are known.
        for point in (expected["transfer"][ratio][0], *expected["confusion"]):
            threshold = "--threshold", repr(point["threshold"])
            counts = run("measure", get_path(test), *threshold, *flags)["models"][score]["test"]
            assert [counts[key] for key in COUNTS] == [point[key] for key in COUNTS]
