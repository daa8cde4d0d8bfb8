"""Pickles and checkpoints written by release 0.2.0 load without data loss."""

import io
import lzma
import pickle
from pathlib import Path

import numpy as np
import pytest
import seuil
from fixtures import make_release_fixtures as release

DIRECTORY = Path(__file__).parents[1] / "fixtures" / "release_0_2_0"


def read_fixture(name):
    return lzma.decompress((DIRECTORY / f"{name}.xz").read_bytes())


RESULTS = pickle.loads(read_fixture("results.pickle"))


def load_result(name):
    return pickle.loads(RESULTS[name][0])


#: Pickles that hold rows from which intervals are computed on first use, by the present methods.
LAZY_RESULTS = {
    "calibration",
    "unread evaluation",
    "weighted evaluation",
    "fixed threshold",
    "cross evaluation",
}
INFERENCE_ATTRIBUTES = {"low", "high", "p_value", "holm", "statement", "findings"}


def assert_contains(actual, expected, path):
    """A later release may add attributes. Sums of floats may round differently on another CPU."""
    if isinstance(expected, dict):
        for key, item in expected.items():
            assert key in actual, f"{path} lacks {key}"
            if key not in INFERENCE_ATTRIBUTES or path.split(".")[0] not in LAZY_RESULTS:
                assert_contains(actual[key], item, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_contains(*pair, f"{path}[{index}]")
    elif actual != expected:
        assert actual == pytest.approx(expected, rel=1e-7, nan_ok=True), path


@pytest.mark.parametrize("name", RESULTS)
def test_public_attributes_keep_their_values(name):
    result = load_result(name)
    assert repr(result)
    assert_contains(release.collect_attributes(result), RESULTS[name][1], name)


def test_policy_predicts_and_detects_overlap():
    policy, test = load_result("policy"), release.make_table(2)
    expected = test["honest"] >= policy.thresholds["honest"]
    np.testing.assert_array_equal(policy.predict(test["honest"], "honest"), expected)
    actual = seuil.measure(policy, test, prevalence=[0.01], by="sex")
    assert actual.to_dict() == load_result("unread evaluation").to_dict()
    with pytest.raises(ValueError, match="validation"):
        seuil.measure(policy, release.make_table(1))


def test_evaluation_writes_a_report(tmp_path):
    load_result("read evaluation").to_html(tmp_path / "report.html")
    assert "pneumonia" in (tmp_path / "report.html").read_text("utf-8")


def test_accumulators_preserve_their_rows():
    binned, columns = load_result("accumulators")
    assert binned.result() == load_result("binned sweep")
    assert list(columns.result().values()) == list(load_result("columns").values())


def test_recalibrations_map_scores():
    table = release.make_table(1)
    for stored in load_result("recalibrations"):
        expected = seuil.recalibrate(table["label"], table["honest"], method=stored.method)
        np.testing.assert_allclose(stored([0.1, 0.5]), expected([0.1, 0.5]))


# scikit-learn warns about every estimator that another of its versions pickled.
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_fitted_classifier_predicts():
    record = pickle.loads(read_fixture("classifier.pickle"))
    classifier = pickle.loads(record["pickle"])
    assert classifier.threshold_ == record["threshold"]
    assert classifier.predict(release.make_features()[0]).tolist() == record["predictions"]


@pytest.mark.torch
def test_torch_checkpoint_restores_every_metric():
    torch = pytest.importorskip("torch")
    checkpoint = torch.load(io.BytesIO(read_fixture("checkpoint.pt")), weights_only=False)
    restored = release.make_torch_metrics()
    restored.load_state_dict(checkpoint["state_dict"])
    for metrics in (restored, pickle.loads(checkpoint["pickle"])):
        values = {name: metric.compute() for name, metric in metrics.items()}
        torch.testing.assert_close(values, checkpoint["values"], rtol=0, atol=0)
