"""Recalibration: fitting, applying and serialization."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import seuil
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from sklearn.isotonic import IsotonicRegression

FIXTURES = Path(__file__).parents[1] / "fixtures"
FROM_R = json.loads((FIXTURES / "paper_from_r.json").read_text())
Y, A, B = np.loadtxt(FIXTURES / "synthetic.csv", delimiter=",", skiprows=1, unpack=True)
METHODS = ("logistic", "isotonic")


def test_the_fits_equal_r():
    assert seuil.recalibrate(Y, A)([0.05, 0.5, 0.9]) == approx(FROM_R["logistic"])
    assert seuil.recalibrate(Y, B, method="isotonic")(np.sort(B)[::23]) == approx(
        FROM_R["isotonic"]
    )


@given(
    st.lists(st.tuples(st.booleans(), st.integers(-6, 6), st.sampled_from([0.3, 1, 7]))),
    st.booleans(),
    st.sampled_from([np.float16, np.float32, np.float64, np.int32]),
)
def test_isotonic_equals_scikit_learn(rows, weighted, dtype):
    y, score, weight = map(np.array, zip(*rows, (True, 0, 1.0), (False, 1, 1.0), strict=True))
    weight, new_scores = weight if weighted else None, np.linspace(-7, 7, 57)
    actual = seuil.recalibrate(y, score.astype(dtype), method="isotonic", sample_weight=weight)
    expected = IsotonicRegression(out_of_bounds="clip").fit(score * 1.0, y * 1.0, weight)
    assert actual(new_scores) == approx(expected.predict(new_scores))


def test_the_recalibrated_rows_are_calibrated(cpu_backend):
    result = seuil.calibration(Y, seuil.recalibrate(Y, A, sample_weight=B)(A), sample_weight=B)
    assert [result.intercept, result.slope] == approx([0, 1], abs=1e-7)


def test_scores_of_0_and_1_use_the_isotonic_fit():
    recalibration = seuil.recalibrate([*Y, 1, 0, 0, 1], [*A, 1, 1, 1, 1])
    assert [recalibration(0), recalibration(1), recalibration(0.5)] == [
        0,
        6 / 7,
        approx(FROM_R["logistic"][1]),
    ]


def test_isotonic_spans_the_whole_range_of_floats():
    recalibration = seuil.recalibrate([0, 1], [-1.7e308, 1.7e308], method="isotonic")
    assert recalibration(np.array([[[0.0, 1.7e308]]])).tolist() == [[[0.5, 1]]]


@pytest.mark.parametrize("method", METHODS)
def test_save_load_and_pickle_round_trip(method, tmp_path):
    recalibration = seuil.recalibrate(Y, A, method=method)
    recalibration.save(tmp_path / "fix.json")
    assert (
        seuil.Recalibration.load(tmp_path / "fix.json")
        == pickle.loads(pickle.dumps(recalibration))
        == recalibration
    )
    released = seuil.Recalibration.load(FIXTURES / f"version1_{method}.json")
    assert released(B) == approx(recalibration(B))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "Upgrade seuil"),
        ({"format": "seuil.policy"}, "its format"),
        ({"method": "spline"}, "no known method"),
        ({"slope": None}, "slope must be a number"),
        ({"slope": float("inf")}, "not finite"),
        ({"scores": [1, 0]}, "not increasing"),
        ({"scores": None}, "no list of scores"),
        ({"probabilities": [0, 2]}, "outside 0 to 1"),
        ({"probabilities": [0]}, "differ in length"),
    ],
)
def test_corrupt_file_raises(change, message, tmp_path):
    (tmp_path / "fix.json").write_text(json.dumps(seuil.recalibrate(Y, A).to_dict() | change))
    with pytest.raises(ValueError, match=message):
        seuil.Recalibration.load(tmp_path / "fix.json")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: seuil.Recalibration.load(FIXTURES / "version1_sweep.npz"), "not a saved recal"),
        (lambda: seuil.recalibrate(Y, A, method="platt"), "'logistic', 'isotonic'"),
        (lambda: seuil.recalibrate([1, 1], [0.2, 0.4]), "both classes"),
        (lambda: seuil.recalibrate([0, 1], [0.2, 0.4]), "do not overlap"),
        (lambda: seuil.recalibrate(Y, 100 * A), "percentages"),
        (lambda: seuil.recalibrate(Y, A)(np.full((3, 2), 0.5)), r"\[:, 1\]"),
        (lambda: seuil.recalibrate(Y, A)([0.5, 70]), "not a probability, at row 1"),
        (lambda: seuil.recalibrate(Y, A, method="isotonic")([1, np.nan]), "NaN at row 1"),
    ],
)
def test_invalid_input_raises(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_stored_version_2_file_loads():
    path = Path(__file__).parents[1] / "fixtures" / "version2_logistic.json"
    y, score = [0, 0, 1, 0, 1, 1, 0, 1], [0, 0.2, 0.3, 0.5, 0.6, 0.8, 0.9, 1]
    assert seuil.Recalibration.load(path)(score) == pytest.approx(
        seuil.recalibrate(y, score)(score)
    )
