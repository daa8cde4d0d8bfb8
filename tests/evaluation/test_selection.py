"""Per-row costs and constrained rules, through `choose`, `measure` and `cross_evaluate`."""

import json

import numpy as np
import pytest
import seuil
from cohort import make_cohort
from pytest import approx  # noqa: PT013
from scipy.special import ndtr


def make_table_with_costs(seed):
    table = make_cohort(400, seed)
    amount = np.random.default_rng(seed).lognormal(2, 1, len(table["label"])).round()
    return {
        **table,
        "amount": amount,
        "reader": table["robust"] > 0.3,
        "fold": table["patient"] % 4,
    }


VALIDATION, TEST = make_table_with_costs(1), make_table_with_costs(2)
MODELS = ["shortcut", "robust", "reader"]
ROW_COST = seuil.Cost(fn="amount", fp=2)


def compute_cost(table, flagged, fn_factor=1.0, fp_factor=1.0):
    y = table["label"]
    return fn_factor * table["amount"][y & ~flagged].sum() + fp_factor * 2 * (~y & flagged).sum()


def test_per_row_cost_selects_and_measures():
    result = seuil.evaluate(
        VALIDATION, TEST, scores=MODELS, rule=ROW_COST, patient="patient", by="sex"
    )
    rule = seuil.Cost(fn=VALIDATION["amount"], fp=2)
    exact = {
        name: seuil.best_threshold(VALIDATION["label"], VALIDATION[name], rule)
        for name in MODELS[:2]
    }
    assert result.best_model == min(exact, key=lambda name: exact[name].cost())
    assert result.models["robust"].validation == exact["robust"]
    assert result.models["reader"].validation.cost() == compute_cost(
        VALIDATION, VALIDATION["reader"]
    )
    for model in result.models.values():
        assert model.cost.value == approx(
            compute_cost(TEST, result.policy.predict(TEST, model.name))
        )
        assert model.cost.low < model.cost.value < model.cost.high
        assert sum(group.cost.value for group in model.groups["sex"].values()) == approx(
            model.cost.value
        )
    assert model.flag_nobody_cost == approx(TEST["amount"][TEST["label"]].sum())


def test_per_row_cost_at_stated_prevalence():
    rule, y = seuil.Cost(fn="amount", fp=2, prevalence=0.1), TEST["label"]
    model = seuil.measure({"robust": 0.2}, TEST, rule=rule).models["robust"]
    assert model.cost.value == approx(
        compute_cost(TEST, TEST["robust"] >= 0.2, 100 / y.sum(), 900 / (~y).sum())
    )
    assert model.flag_everyone_cost == approx(1800)


@pytest.mark.parametrize(("positives", "spread"), [(30, 1.5), (300, 2)])
def test_the_interval_of_skewed_costs_covers(positives, spread):
    rng, label, is_covered = np.random.default_rng(0), np.arange(positives + 500) < positives, []
    truth = positives * np.exp(spread**2 / 2) * ndtr(-1) + 500 * 0.1 * ndtr(-1)
    for _ in range(1000):
        score, amount = (
            2 * label + rng.standard_normal(len(label)),
            rng.lognormal(0, spread, len(label)),
        )
        table = {"label": label, "score": score, "amount": amount}
        cost = seuil.measure(1, table, rule=seuil.Cost(fn="amount", fp=0.1)).models["score"].cost
        is_covered.append(cost.low <= truth <= cost.high)
    assert np.mean(is_covered) >= 0.92


def test_low_false_negative_costs_give_all_negative_baseline_finding():
    result = seuil.evaluate(
        VALIDATION, {**TEST, "amount": TEST["amount"] / 50}, scores="robust", rule=ROW_COST
    )
    assert "Predicting all negative costs less" in result.findings[0].statement


def test_invalid_cost_error_names_column_and_row():
    amount, score = VALIDATION["amount"].copy(), VALIDATION["robust"].copy()
    row = int(np.flatnonzero(VALIDATION["label"])[5])
    amount[row], score[0] = -1, np.nan
    table = {**VALIDATION, "amount": amount, "score": score}
    with pytest.raises(
        seuil.InputError, match=rf"validation\['amount'\] has the cost -1.* row {row} "
    ):
        seuil.choose(table, rule=ROW_COST, missing="exclude")


def test_cost_array_applies_only_to_its_own_table():
    rule = seuil.Cost(fn=VALIDATION["amount"], fp=2)
    policy, named = (seuil.choose(VALIDATION, scores=MODELS, rule=r) for r in (rule, ROW_COST))
    assert policy.thresholds == named.thresholds
    assert len(json.dumps(policy.to_dict())) < 2000
    assert "what each row states" in " ".join(repr(policy).split())
    for array_policy in (policy, seuil.Policy.from_dict(policy.to_dict())):
        with pytest.raises(TypeError, match="Put the costs in a column"):
            seuil.measure(array_policy, TEST)
    with pytest.raises(ValueError, match=r"fn and test must have the same length"):
        seuil.measure({"robust": 0.3}, TEST, rule=rule)


@pytest.mark.parametrize(
    ("rule", "description"),
    [
        (ROW_COST, "a false negative costs the row's amount and a false positive 2"),
        (ROW_COST.within(seuil.MaxAlarms(200)), "among thresholds with at most 200 alarms"),
        (seuil.MinNPV(0.95), "the best specificity with an NPV of at least 95%"),
        (seuil.EqualErrorRate(), "the most nearly equal sensitivity and specificity"),
        (
            seuil.Youden().within(seuil.MinSensitivity(0.8, confidence=0.9), seuil.MinPPV(0.3)),
            "with 90% confidence and a PPV of at least 30%",
        ),
    ],
    ids=repr,
)
def test_rule_is_serialized_described_and_cross_evaluated(rule, description):
    options = {"scores": MODELS, "rule": rule, "patient": "patient"}
    policy = seuil.choose(VALIDATION, **options)
    loaded = seuil.Policy.from_dict(json.loads(json.dumps(policy.to_dict())))
    assert (loaded, loaded.rule) == (policy, rule)
    for result in (seuil.measure(loaded, TEST), seuil.cross_evaluate(VALIDATION, **options)):
        assert description in " ".join(repr(result).split())
        assert json.loads(json.dumps(result.to_dict()))["rule"]["description"] == repr(rule)


def test_guarantee_as_constraint_adjusts_for_patients_and_models():
    guarantee = seuil.MinSensitivity(0.9, confidence=0.95)
    standalone, constrained = (
        seuil.choose(VALIDATION, scores=MODELS, rule=rule, patient="patient")
        for rule in (guarantee, seuil.Cost(fn=0, fp=1).within(guarantee))
    )
    assert (constrained.thresholds, constrained.best_model) == (
        standalone.thresholds,
        standalone.best_model,
    )


def test_violated_limit_gives_floor_missed_finding():
    rule = seuil.Cost(fn=10, fp=1).within(seuil.MaxAlarmRate(0.1))
    (finding,) = seuil.measure({"reader": 1}, TEST, rule=rule).findings
    assert (finding.kind, "above the limit of 10%" in finding.statement) == ("floor_missed", True)


def test_max_alarms_is_divided_among_folds():
    result = seuil.cross_evaluate(VALIDATION, scores="robust", rule=seuil.MaxAlarms(200))
    counts = result.models["robust"].test
    assert counts.tp + counts.fp == approx(200, abs=15)
