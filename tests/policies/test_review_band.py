"""Policies with two thresholds."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import seuil
from cohort import make_cohort
from hypothesis import given
from hypothesis import strategies as st
from seuil import reference
from seuil._cli.main import main
from strategies import INTEGER_WEIGHTS, samples

VALIDATION, TEST = (pd.DataFrame(make_cohort(500, seed=seed)) for seed in (1, 2))
RULE = seuil.ReviewBand(lower=seuil.MinSensitivity(0.99), upper=seuil.MinPPV(0.8, confidence=0.95))
POLICY = seuil.choose(VALIDATION, scores="robust", rule=RULE)
FIXTURE = Path(__file__).parents[1] / "fixtures" / "version2_policy.json"


@given(samples(weights=(None, INTEGER_WEIGHTS), both_classes=True, dtypes=(np.float64,)), st.data())
def test_zone_counts_match_reference(sample, data):
    lower, upper = sorted(data.draw(st.sampled_from(sample.score.tolist())) for _ in range(2))
    table = {
        "label": sample.y,
        "score": sample.score,
        "weight": sample.weight,
        "patient": np.arange(len(sample.y)),
    }
    table = {name: column for name, column in table.items() if column is not None}
    weight_column = None if sample.weight is None else "weight"
    result = seuil.measure(
        {"score": (lower, upper)}, table, sample_weight=weight_column, patient="patient"
    )
    y, score, weight = sample.to_lists()
    assert result.models["score"].review_band.counts.tolist() == reference.zone_counts(
        y, score, lower, upper, weight
    )


def test_band_is_two_ordinary_policies():
    lower, upper = (
        seuil.choose(VALIDATION, scores="robust", rule=r) for r in (RULE.lower, RULE.upper)
    )
    assert (POLICY.thresholds, POLICY.upper_thresholds) == (lower.thresholds, upper.thresholds)
    model, at_lower, at_upper = (
        seuil.measure(p, TEST, patient="patient").models["robust"] for p in (POLICY, lower, upper)
    )
    band = model.review_band
    assert (model.sensitivity, model.limits) == (at_lower.sensitivity, at_lower.limits)
    assert (band.upper.ppv, band.limits) == (at_upper.ppv, at_upper.limits)
    assert (band.positive.prevalence, band.positive.likelihood_ratio) == (
        at_upper.ppv,
        at_upper.lr_positive,
    )
    assert band.negative.prevalence.low == pytest.approx(1 - at_lower.npv.high)
    assert at_lower.review_band is lower.upper_thresholds is None
    actions = pd.crosstab(POLICY.predict_action(TEST.robust), TEST.label)
    assert actions.loc[list(band.zones)].to_numpy()[:, ::-1].tolist() == band.counts.tolist()
    assert set(lower.predict_action(TEST.robust)) == {"negative", "positive"}


def test_band_is_empty_where_one_threshold_satisfies_both_rules():
    rule = seuil.ReviewBand(lower=seuil.MinSensitivity(0.5), upper=seuil.MinSpecificity(0.5))
    policy = seuil.choose(VALIDATION, scores="robust", rule=rule)
    choice = policy.validation["robust"]
    assert policy.thresholds == policy.upper_thresholds
    assert min(choice.sensitivity, choice.specificity) >= 0.5
    assert "Review" in repr(seuil.measure(policy, TEST))


def test_band_round_trips_through_files_and_pickles(tmp_path):
    POLICY.save(tmp_path / "policy.json")
    for loaded in (
        *map(seuil.Policy.load, (tmp_path / "policy.json", FIXTURE)),
        pickle.loads(pickle.dumps(POLICY)),
    ):
        assert loaded.rule == RULE
        # The stored file has another name for the first model.
        assert [*loaded.thresholds.values()] == [*POLICY.thresholds.values()]
        assert [*loaded.upper_thresholds.values()] == [*POLICY.upper_thresholds.values()]
    result = seuil.measure(POLICY, TEST)
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()
    assert (
        result.to_metrics()["robust/review_band.review.positives"]
        == result.models["robust"].review_band.review.positives
    )
    result.to_html(tmp_path / "report.html")
    assert "Review band of robust" in (tmp_path / "report.html").read_text()
    with pytest.raises(ValueError, match="thresholds cross"):
        seuil.Policy.from_dict(POLICY.to_dict() | {"upper_thresholds": {"robust": 0}})


def test_each_fold_gets_the_band_of_the_others():
    table = VALIDATION.assign(fold=VALIDATION.patient % 3)
    rule = seuil.ReviewBand(lower=RULE.lower, upper=seuil.MinSpecificity(0.95))
    expected = sum(
        seuil.measure(
            seuil.choose(table[table.fold != fold], scores="robust", rule=rule),
            table[table.fold == fold],
        )
        .models["robust"]
        .review_band.counts
        for fold in range(3)
    )
    result = seuil.cross_evaluate(table, fold="fold", scores="robust", rule=rule)
    assert result.models["robust"].review_band.counts.tolist() == expected.tolist()


def test_invalid_band_raises():
    with pytest.raises(ValueError, match="lower threshold first"):
        seuil.measure((0.9, 0.1), TEST, scores="robust")
    with pytest.raises(TypeError, match="two thresholds"):
        seuil.best_threshold(TEST.label, TEST.robust, RULE)
    with pytest.raises(TypeError, match="upper must be a built-in rule"):
        seuil.ReviewBand(lower=RULE.lower, upper=0.9)


def test_commands_match_the_library(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    VALIDATION.to_parquet("v.parquet")
    TEST.to_parquet("t.parquet")
    expected = seuil.measure(POLICY, TEST).to_dict()["models"]["robust"]["review_band"]
    rule = "--score robust --min-sensitivity 0.99 --review-band min-ppv=0.8,confidence=0.95"
    assert main(f"choose v.parquet {rule} --out p.json".split()) == 0
    fixed = (
        f"--threshold {POLICY.thresholds['robust']} --review-band "
        f"{POLICY.upper_thresholds['robust']}"
    )
    for command in (
        f"evaluate v.parquet t.parquet {rule}",
        "measure t.parquet --policy p.json",
        f"measure t.parquet --score robust {fixed}",
    ):
        capsys.readouterr()
        assert main([*command.split(), "--json"]) == 0
        assert (
            json.loads(capsys.readouterr().out)["models"]["robust"]["review_band"]["review"]
            == expected["review"]
        )


@pytest.mark.parametrize(
    ("lower", "upper"),
    [
        (seuil.Cost(fn=1, fp=1), seuil.MinPPV(0.4, confidence=0.95)),
        (seuil.MinSensitivity(0.8), seuil.MinSensitivity(0.8, confidence=0.95)),
        (seuil.Youden().within(seuil.MinSpecificity(0.9, confidence=0.95)), seuil.MinPPV(0.5)),
    ],
)
def test_empty_band_keeps_the_objective_and_every_guarantee(lower, upper):
    policy = seuil.choose(
        VALIDATION, scores="robust", rule=seuil.ReviewBand(lower=lower, upper=upper)
    )
    expected = seuil.choose(VALIDATION, scores="robust", rule=lower.within(upper)).thresholds
    assert policy.thresholds == policy.upper_thresholds == expected


def test_swapped_rules_raise():
    rule = seuil.ReviewBand(lower=seuil.MinSpecificity(0.95), upper=seuil.MinSensitivity(0.95))
    with pytest.raises(seuil.NoThresholdError, match="Swap the rules"):
        seuil.choose(VALIDATION, scores="robust", rule=rule)
