"""The recipes run and print the documented output. Opt in with `make test-torch`."""

import contextlib
import doctest
import os
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

pytestmark = pytest.mark.torch
PAGE = Path(__file__).parents[2] / "docs" / "recipes.md"


@pytest.fixture(scope="module")
def recipe_namespace(tmp_path_factory):
    """Execute the code blocks of `PAGE` and return the resulting namespace."""
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    for library in ("duckdb", "lightgbm", "mlflow", "xgboost"):
        pytest.importorskip(library)
    namespace, runner = {}, doctest.DocTestRunner()
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", PAGE.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    with contextlib.chdir(tmp_path_factory.mktemp("recipes")):
        for language, code in blocks:
            if language == "python":
                exec(code, namespace)
            elif language == "pycon":
                example = doctest.DocTestParser().get_doctest(
                    code, namespace, PAGE.name, str(PAGE), 0
                )
                runner.run(example, clear_globs=False)
                namespace = example.globs
    assert not runner.failures
    return namespace


def test_boosters_stop_early(recipe_namespace):
    assert 0 < recipe_namespace["model"].best_iteration < 190
    assert 0 < recipe_namespace["booster"].best_iteration < 190


def test_ks_statistic_matches_scipy(recipe_namespace):
    y, score = recipe_namespace["y"], recipe_namespace["score"]
    expected = stats.ks_2samp(score[y], score[~y], method="asymp").statistic
    assert np.abs(recipe_namespace["curve"].youden).max() == pytest.approx(expected)


def test_dice_and_iou_match_sklearn(recipe_namespace):
    masks, best = recipe_namespace["masks"], recipe_namespace["best"]
    is_labeled = masks != 255
    flagged = recipe_namespace["maps"][is_labeled] >= best.threshold
    assert best.f1 == pytest.approx(metrics.f1_score(masks[is_labeled], flagged))
    assert best.iou == pytest.approx(metrics.jaccard_score(masks[is_labeled], flagged))
