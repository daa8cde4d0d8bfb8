"""Real predictions, against values from pROC, ROCR and scikit-learn."""

import math

import pytest
import seuil
from strategies import REAL_FILES


def make_record(point, threshold):
    return {"threshold": None if threshold == math.inf else threshold, **point.to_dict()}


@pytest.mark.parametrize("name", REAL_FILES)
def test_counts_optima_and_areas_match_reference_values(real_data, tuning_profile, name):
    columns, expected = real_data(name)
    y = columns["label"]
    for model, model_expected in expected["scores"].items():
        curve = seuil.sweep(y, columns[model])
        assert (curve.positives, len(curve) - 1) == (
            model_expected["positives"],
            model_expected["distinct_scores"],
        )
        for point in model_expected["confusion"]:
            assert make_record(curve.at(point["threshold"]), point["threshold"]) == point
        for rule, optimum in (
            (seuil.Cost(fn=10, fp=1), model_expected["min_cost"]["10:1"]),
            (seuil.Cost(fn=1, fp=1), model_expected["min_cost"]["1:1"]),
            (seuil.Youden(), model_expected["youden"]),
        ):
            choice = curve.best(rule)
            assert [make_record(curve.at(t), t) for t in choice.ties] == optimum["optima"]
            assert seuil.best_threshold(y, columns[model], rule) == choice
        assert (curve.roc_auc(), curve.roc_auc(0.1), curve.average_precision()) == pytest.approx(
            (
                model_expected["auc"]["value"],
                model_expected["partial_auc"]["mcclish"],
                model_expected["average_precision"],
            ),
            abs=1e-13,
        )
        for by, groups in model_expected["by_group"].items():
            areas = {key: group["auc"]["value"] for key, group in groups.items()}
            actual = seuil.sweep_groups(y, columns[model], columns[by]).roc_auc()
            assert actual == pytest.approx(areas, abs=1e-13)
