"""Injected faults produce findings, and fault-free cohorts rarely do."""

import numpy as np
import pytest
import seuil
from scipy.special import expit
from simulate_findings import (
    DEFAULT_DESIGN,
    INJECTED_FAULTS,
    Design,
    compute_detection_rate,
    compute_false_finding_rate,
    make_table,
)


def get_finding_kinds(result):
    return {finding.kind for finding in result.findings}


@pytest.mark.parametrize("name", INJECTED_FAULTS)
def test_injected_fault_is_detected_in_90_percent_of_runs(name):
    assert compute_detection_rate(name, DEFAULT_DESIGN, 20) >= 0.9


@pytest.mark.parametrize("name", ["1,000 + 1,000", "150 + 150", "150 patients, log-normal images"])
def test_false_finding_rate_is_at_most_10_percent(name):
    assert compute_false_finding_rate(name, 210)[0] <= 0.1


@pytest.mark.parametrize(
    ("design", "min_rate", "max_rate"),
    [
        (Design(patients=600, site_odds=2.2, uses_site=True, prevalence=0.4), 0.98, 1),
        (Design(patients=120, sites=8), 0, 0.05),
        (Design(patients=100, sites=3, separation=0.8), 0, 0.05),
        (Design(patients=100, sites=4, site_odds=1, images="1 to 6"), 0, 0.05),
    ],
)
def test_site_check_power_and_type_1_error_rate(design, min_rate, max_rate):
    rng, flagged = np.random.default_rng(0), []
    for _ in range(200):
        result = seuil.measure(
            {"m0": 0.3}, make_table(rng, design, 0), site="site", patient="patient"
        )
        flagged.append(result.models["m0"].site_check.shortcut)
    assert min_rate <= np.mean(flagged) <= max_rate
    assert ("shortcut" in get_finding_kinds(result)) == flagged[-1]


def test_site_score_shift_with_equal_auc_gives_groups_differ():
    test = make_table(np.random.default_rng(0), Design(sites=2, site_shift=-3), 0)
    result = seuil.measure({"m0": 0.3}, test, site="site")
    assert "groups_differ" in get_finding_kinds(result)
    assert "explains little" not in repr(result)


def test_negatives_scored_exactly_1_give_miscalibrated():
    rng = np.random.default_rng(0)
    risk = expit(2 * rng.standard_normal(2000))
    test = {"label": [*(rng.random(2000) < risk), *[0, 1] * 200], "score": [*risk, *[1.0] * 400]}
    (finding,) = seuil.measure(0.5, test).findings
    assert (finding.kind, finding.model) == ("miscalibrated", "score")
    assert "400 cases exactly 1, and 50.0% of those are wrong" in finding.statement


def test_score_above_1_is_reported_and_skips_calibration():
    test = make_table(np.random.default_rng(0), DEFAULT_DESIGN, 0)
    test["m0"][0] = 1.00001
    result = seuil.measure({"m0": 0.3}, test)
    assert "1 test score outside 0 to 1, as far as 1.00001" in " ".join(repr(result).split())
    assert "miscalibrated" not in result.checked


def test_violated_guarantee_and_reversed_scores_give_findings():
    rng = np.random.default_rng(0)
    validation, test = (
        make_table(rng, DEFAULT_DESIGN, 0),
        make_table(rng, Design(positive_shift=-1.1), 0),
    )
    rule = seuil.MinSensitivity(0.95, confidence=0.95)
    assert "floor_missed" in get_finding_kinds(
        seuil.evaluate(validation, test, scores="m0", rule=rule)
    )
    reversed_tables = ({**table, "m0": 1 - table["m0"]} for table in (validation, test))
    result = seuil.evaluate(*reversed_tables, scores="m0", rule=seuil.Cost(fn=1, fp=1))
    assert result.findings[0].kind == "reversed"
    validation["label"] = ~validation["label"]
    result = seuil.evaluate(validation, test, scores="m0", rule=seuil.Cost(fn=100, fp=1))
    assert "on validation. Check pos_label" in result.findings[0].statement
    assert "better than predicting all positive" in result.findings[1].statement


def test_loaded_policy_detects_a_scale_change():
    rng = np.random.default_rng(0)
    for validation_output, test_output in (
        (expit, lambda x: x),
        (np.exp, lambda x: np.exp(x) / 1e5),
    ):
        policy = seuil.choose(
            make_table(rng, Design(output=validation_output), 0), scores="m0", rule=seuil.Youden()
        )
        loaded = seuil.Policy.from_dict(policy.to_dict())
        assert "scale" in get_finding_kinds(
            seuil.measure(loaded, make_table(rng, Design(output=test_output), 0))
        )


def test_summary_starts_with_findings_and_lists_only_executed_checks():
    rng = np.random.default_rng(0)
    fault_free = seuil.measure({"m0": 0.3}, make_table(rng, DEFAULT_DESIGN, 0))
    assert fault_free.checked == ["reversed", "miscalibrated", "few_cases", "excluded"]
    assert repr(fault_free).startswith("No findings. Checked for: reversed scores; miscalibration;")
    test = make_table(rng, Design(models=2), 0)
    partly_checked = seuil.measure({"m0": 0.3, "m1": 30}, {**test, "m1": 100 * test["m1"]})
    assert "miscalibration (but not for m1)" in " ".join(repr(partly_checked).split())
    small = seuil.measure({"m0": 0.3}, make_table(rng, Design(patients=20), 0))
    assert repr(small).startswith("Finding (few_cases): ")
    assert next(iter(small.to_dict())) == "findings"


def test_shift_is_detected_on_real_data(real_data):
    validation, test = (real_data(f"pneumoniamnist_local_{name}")[0] for name in ("val", "test"))
    result = seuil.evaluate(validation, test, scores="mlp", rule=seuil.Cost(fn=10, fp=1))
    assert result.findings[0].kind == "shift"
    assert "specificity falls from 81.5% on validation to 38.5%" in result.findings[0].statement


@pytest.mark.parametrize(
    "name", ["sensitivity falls from 82% to 58%", "one site's scores 0.7 deviations lower"]
)
def test_rank_tests_detect_faults_with_300_patients(name):
    assert compute_detection_rate(name, Design(patients=300), 100) >= 0.9


@pytest.mark.parametrize(
    ("threshold", "factor", "offset", "message"),
    [
        (0.3, 100, 0, "percentages"),
        (0.3, 9, 1, "predicts all positive"),
        (14, 3, 0, "predicts all negative"),
    ],
)
def test_fixed_threshold_in_other_units_gives_scale_finding(threshold, factor, offset, message):
    test = make_table(np.random.default_rng(0), DEFAULT_DESIGN, 0)
    result = seuil.measure({"m0": threshold}, {**test, "m0": factor * test["m0"] + offset})
    assert result.findings[0].kind == "scale"
    assert message in result.findings[0].statement
    assert not seuil.measure({"m0": 30}, {**test, "m0": 100 * test["m0"]}).findings


def test_binary_test_scores_with_continuous_validation_give_scale_finding():
    rng = np.random.default_rng(0)
    validation, test = make_table(rng, DEFAULT_DESIGN, 0), make_table(rng, DEFAULT_DESIGN, 0)
    test["m0"] = test["m0"] > 0.5
    result = seuil.evaluate(validation, test, scores="m0", rule=seuil.Youden())
    assert result.findings[0].kind == "scale"
    assert result.models["m0"].calibration is None


def test_small_effective_sample_size_gives_few_cases():
    test = make_table(np.random.default_rng(0), DEFAULT_DESIGN, 0)
    test["weight"][np.flatnonzero(~test["label"])[:8]] = 1000
    assert "few_cases" in get_finding_kinds(
        seuil.measure({"m0": 0.3}, test, sample_weight="weight")
    )


def test_rescaled_fold_gives_shift_finding():
    rng, false_finding_count = np.random.default_rng(0), 0
    for _ in range(60):
        rows = {**make_table(rng, Design(patients=300), 0), "fold": np.arange(300) % 5}
        false_finding_count += "shift" in get_finding_kinds(
            seuil.cross_evaluate(rows, scores="m0", rule=seuil.Youden())
        )
    assert false_finding_count <= 2
    rows["m0"] = np.where(rows["fold"] == 2, 100, 1) * rows["m0"]
    (finding,) = seuil.cross_evaluate(rows, scores="m0", rule=seuil.Youden()).findings
    assert finding.kind == "shift"
    assert "for fold 2" in finding.statement


def test_rate_of_remaining_groups_is_weighted():
    label, site = np.ones(600, bool), np.repeat(["a", "b", "c"], 200)
    predictions = np.concatenate([np.arange(200) < n for n in (20, 160, 190)])
    test = {"label": label, "score": predictions, "site": site, "w": np.where(site == "b", 9, 1)}
    result = seuil.measure(1, test, site="site", sample_weight="w")
    assert "10.0% for a and 81.5% for the others" in result.findings[0].statement


def test_miscalibration_statement_omits_ranking_claim_for_reversed_scores():
    test = make_table(np.random.default_rng(0), DEFAULT_DESIGN, 0)
    result = seuil.measure({"m0": 0.5}, {**test, "m0": 1 - test["m0"]})
    assert result.findings[-1].statement.endswith("Do not read these scores as risks.")


def test_significant_site_gap_below_0_02_is_reported():
    design = Design(patients=20_000, site_odds=0.7, uses_site=True)
    result = seuil.measure(
        {"m0": 0.3}, make_table(np.random.default_rng(0), design, 0), site="site"
    )
    check = result.models["m0"].site_check
    assert not check.shortcut
    assert check.statement.endswith("That gap is beyond chance, but below 0.02.")
