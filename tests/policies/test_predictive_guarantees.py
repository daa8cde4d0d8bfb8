"""`MinPPV` and `MinNPV` with a confidence."""

import numpy as np
import pytest
import seuil
from hypothesis import given
from hypothesis import strategies as st
from seuil import reference

RULE = seuil.MinPPV(0.8, confidence=0.9)


def make_table(row_count, seed=0):
    rng = np.random.default_rng(seed)
    score = rng.random(row_count)
    return {"label": rng.random(row_count) < score, "score": score}


@given(
    st.integers(0, 10**6),
    st.integers(2, 90),
    st.sampled_from([3, 20, 10**6]),
    st.sampled_from(["ppv", "npv"]),
    st.sampled_from([0.3, 0.55, 0.7]),
    st.sampled_from([0.61, 0.93]),
)
def test_choice_matches_reference(seed, row_count, levels, rate, target, confidence):
    y, score = make_table(row_count, seed).values()
    y[:2], score = (True, False), np.floor(score * levels)
    cuts = reference.guaranteed_predictive(
        reference.sweep(y.tolist(), score.tolist()), rate, target, confidence
    )
    expected = reference.best(cuts, getattr(reference, f"min_{rate}")(target))
    rule = getattr(seuil, f"Min{rate.upper()}")(target, confidence=confidence)
    if expected:
        assert seuil.sweep(y, score).best(rule).threshold == expected[0].threshold
    else:
        with pytest.raises(seuil.NoThresholdError):
            seuil.sweep(y, score).best(rule)


def test_every_interface_chooses_the_same_cut():
    table = make_table(5000)
    y, score = table.values()
    expected = seuil.sweep(y, score).best(RULE)
    assert expected.threshold > seuil.best_threshold(y, score, seuil.MinPPV(0.8)).threshold
    assert seuil.best_threshold(y, score, RULE).threshold == expected.threshold
    assert seuil.choose(table, rule=RULE).validation["score"].threshold == expected.threshold
    groups = seuil.sweep_groups(y, score, np.zeros(5000, int))
    assert (
        groups.best(RULE)[0].threshold
        == groups.table("threshold", rule=RULE)["threshold"][0]
        == expected.threshold
    )
    for cost in (100, np.full(5000, 100.0)):
        limited = seuil.best_threshold(y, score, seuil.Cost(fn=cost, fp=1).within(RULE))
        assert limited.threshold == expected.threshold


def test_guarantee_holds_on_the_population():
    """The scores are uniform and calibrated, so the PPV at a threshold t is (1 + t) / 2."""
    thresholds = [
        seuil.choose(make_table(1500, seed), rule=RULE).thresholds["score"] for seed in range(300)
    ]
    assert np.mean(np.array(thresholds) >= 0.6) >= 0.9
    assert np.median(thresholds) < 0.72


def test_unsupported_guarantee_says_how_many_rows_it_needs():
    with pytest.raises(seuil.NoThresholdError, match=r"needs at least \d+ rows predicted positive"):
        seuil.choose(make_table(100), rule=seuil.MinPPV(0.97, confidence=0.99))


def test_dependent_or_weighted_rows_are_rejected():
    table = make_table(2000) | {
        "patient": np.arange(2000) // 2,
        "weight": np.arange(2000) % 3 + 0.5,
    }
    with pytest.raises(ValueError, match="one row for each patient"):
        seuil.choose(table, rule=RULE, patient="patient")
    with pytest.raises(ValueError, match="weighted rows"):
        seuil.choose(table, rule=RULE, sample_weight="weight")


def test_policy_file_has_version_2_only_if_it_needs_it():
    record = seuil.choose(make_table(2000), rule=RULE).to_dict()
    assert (record["format_version"], seuil.Policy.from_dict(record).rule) == (2, RULE)
    assert seuil.choose(make_table(2000), rule=seuil.MinPPV(0.8)).to_dict()["format_version"] == 1
