"""The functions with one result for each row: predictions, predictive values and recalibration."""

import math
from fractions import Fraction

import numpy as np
import pytest
import seuil
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from seuil import reference

pytestmark = pytest.mark.usefixtures("cpu_backend")

#: On both sides of a vector chunk and of a block.
LENGTHS = [0, 1, 31, 32, 33, 512, 545, 1500]
BAND = seuil.choose(
    {"label": [0, 0, 1, 0, 1, 1], "score": [0.1, 0.2, 0.4, 0.6, 0.8, 0.9]},
    rule=seuil.ReviewBand(lower=seuil.MinSensitivity(1), upper=seuil.MinSpecificity(1)),
)
PROPORTIONS = st.integers(0, 64).map(lambda numerator: numerator / 64)


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_predictions_equal_numpy_comparisons(length, dtype):
    lower, upper = BAND.thresholds["score"], BAND.upper_thresholds["score"]
    scores = np.random.default_rng(length).random(2 * length).round(1).astype(dtype)[::2]
    assert BAND.predict(scores).tolist() == (scores >= lower).tolist()
    expected = np.select([scores >= upper, scores >= lower], ["positive", "review"], "negative")
    assert BAND.predict_action(scores).tolist() == expected.tolist()


@pytest.mark.parametrize("row", [0, 31, 32, 511, 1499])
@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
def test_predict_reports_the_row_of_a_non_finite_score(row, value):
    scores = np.zeros(1500, np.float32)
    scores[row] = value
    with pytest.raises(seuil.InputError, match=f"scores has the score .* at row {row} "):
        BAND.predict(scores)


@given(st.lists(st.tuples(PROPORTIONS, PROPORTIONS, PROPORTIONS), min_size=1))
def test_predictive_values_equal_bayes_rule(rows):
    def divide(term, other_term):
        return (
            float(Fraction(term) / Fraction(term + other_term)) if term + other_term else math.nan
        )

    columns = np.array(rows).T
    expected = [divide(tpr * p, (1 - tnr) * (1 - p)) for tpr, tnr, p in rows]
    np.testing.assert_array_equal(seuil.ppv(*columns), expected)
    np.testing.assert_array_equal([seuil.ppv(*row) for row in rows], expected)
    expected = [divide(tnr * (1 - p), (1 - tpr) * p) for tpr, tnr, p in rows]
    np.testing.assert_array_equal(seuil.npv(*columns), expected)


@pytest.mark.parametrize("length", LENGTHS)
def test_operands_broadcast(length):
    prevalences, sensitivities = np.linspace(0.1, 0.9, length), np.array([[0.5], [0.75]])
    expected = sensitivities * prevalences / (sensitivities * prevalences + (1 - prevalences) / 4)
    np.testing.assert_allclose(seuil.ppv(sensitivities, 0.75, prevalences), expected, rtol=1e-15)
    np.testing.assert_allclose(seuil.ppv([0.5], 0.75, prevalences), expected[0], rtol=1e-15)
    assert type(seuil.ppv(np.array(0.5), np.float32(0.75), 1)) is float


@pytest.mark.parametrize("row", [0, 511, 1499])
def test_a_prevalence_outside_0_to_1_raises_in_any_row(row):
    prevalences = np.full(1500, math.nan)
    prevalences[row] = 1.5
    with pytest.raises(ValueError, match=r"prevalence must be from 0 to 1, not 1\.5"):
        seuil.ppv(0.9, 0.9, prevalences)


@given(st.lists(st.tuples(st.booleans(), PROPORTIONS), min_size=1), st.lists(PROPORTIONS))
def test_net_benefits_equal_the_reference(rows, risks):
    curve = seuil.sweep(*zip(*rows, strict=True))
    expected = [reference.net_benefit(curve.at(risk), risk) for risk in risks]
    np.testing.assert_allclose(curve.net_benefit(risks), expected, rtol=1e-13, atol=1e-15)
    np.testing.assert_array_equal([*map(curve.net_benefit, risks)], curve.net_benefit(risks))


def test_logistic_map_is_accurate_and_non_decreasing_between_adjacent_floats():
    mapping = seuil.recalibrate([0, 0, 0, 1, 0, 1, 1, 1], [0.1] * 4 + [0.6] * 4)
    centers = expit(np.arange(-400, 100) * math.log(2) / 2)
    scores = np.sort((centers.view(np.int64)[:, None] + np.arange(-4, 5)).view(np.float64), None)
    expected = expit(mapping.intercept + mapping.slope * logit(scores))
    np.testing.assert_allclose(mapping(scores), expected, rtol=1e-13)
    assert (np.diff(mapping(scores)) >= 0).all()
