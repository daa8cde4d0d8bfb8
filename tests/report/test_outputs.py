"""The content of the text summary, the JSON, the long table and the HTML report."""

import html
import json
import pickle
import re

import numpy as np
import pytest
import seuil
from cohort import make_cohort
from pytest import approx  # noqa: PT013
from seuil._intervals import methods
from seuil._report.citations import get_description
from seuil._utils.formatting import format_decimal, format_estimate

VALIDATION, TEST = make_cohort(400, seed=1), make_cohort(400, seed=2)
for rows in (VALIDATION, TEST):
    rows |= {"customer": rows["patient"], "fold": rows["patient"] % 3}
    rows["amount"] = np.random.default_rng(0).lognormal(3, 1, len(rows["label"]))
MODELS = ["robust", "shortcut"]


def evaluate(rule, **options):
    return seuil.evaluate(VALIDATION, TEST, scores=MODELS, rule=rule, patient="customer", **options)


def get_text(result):
    return " ".join(repr(result).split())


def read_report(result, directory):
    result.to_html(directory / "report.html")
    content = (directory / "report.html").read_text("utf-8").partition("<body>")[2]
    return " ".join(
        html.unescape(re.sub(r"<script>.*|<[^>]*>", " ", content, flags=re.DOTALL)).split()
    )


def find_rows(result, figure):
    table = result.table()
    rows = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    return [row for row in rows if row["figure"] == figure]


def make_decisions(tp, fn, fp, tn):
    return {
        "label": np.repeat([1, 1, 0, 0], [tp, fn, fp, tn]),
        "score": np.repeat([1, 0, 1, 0], [tp, fn, fp, tn]),
    }


@pytest.mark.parametrize(
    ("rule", "counts", "status", "is_finding"),
    [
        (seuil.MinSensitivity(0.9), (32, 8, 10, 90), "violated", True),
        (seuil.MinSensitivity(0.9), (34, 6, 10, 90), "inconclusive", False),
        (seuil.MinSensitivity(0.9), (390, 10, 10, 90), "met", False),
        (seuil.MaxAlarmRate(0.04), (4000, 1000, 6000, 189_000), "violated", True),
        (seuil.MaxAlarms(50), (32, 8, 10, 90), "met", False),
        (seuil.MinPPV(0.5), (0, 40, 0, 90), "inconclusive", False),
    ],
)
def test_every_output_gives_the_status_of_a_limit(rule, counts, status, is_finding, tmp_path):
    result = seuil.measure(1, make_decisions(*counts), rule=rule)
    (check,) = result.models["score"].limits
    assert (check.status, check.target) == (status, rule.target)
    assert result.to_dict()["models"]["score"]["limits"][0]["status"] == status
    assert [s for s in result.table()["status"] if s] == [status]
    for text in (get_text(result), read_report(result, tmp_path)):
        assert re.search(rf"Limit: [^:]* {status}", text)
        assert "missed target" not in text
    assert ("floor_missed" in [finding.kind for finding in result.findings]) == is_finding


def test_a_policy_states_the_limit_that_a_decision_violates():
    policy = seuil.choose(make_decisions(60, 40, 5, 95), rule=seuil.MinSensitivity(0.95))
    assert "MinSensitivity(0.95) violated" in get_text(policy)


def test_a_chosen_number_of_alarms_is_checked_as_a_rate():
    (check,) = evaluate(seuil.MaxAlarms(100)).models["robust"].limits
    assert (check.metric, check.target) == ("alarm_rate", 100 / len(VALIDATION["label"]))


@pytest.mark.parametrize(
    ("rule", "objective", "label", "compute"),
    [
        (seuil.FBeta(1), "f1", "F1 score", lambda c: c.f1),
        (seuil.FBeta(2).within(seuil.MinPPV(0.3)), "f_beta", "F2 score", lambda c: c.f_beta(2)),
        (seuil.Youden(), "youden", "Youden's index", lambda c: c.youden),
        (seuil.Cost(fn=3, fp=1), "cost", "Cost", lambda c: c.cost(fn=3, fp=1)),
        (seuil.MinSensitivity(0.8), "specificity", "Specificity", lambda c: c.specificity),
        (
            seuil.EqualErrorRate(),
            "sensitivity_minus_specificity",
            "minus specificity",
            lambda c: c.sensitivity - c.specificity,
        ),
    ],
)
def test_every_output_gives_the_objective_average_precision_and_the_alarm_rate(
    rule, objective, label, compute
):
    result = evaluate(rule)
    model, text, record = result.models["robust"], get_text(result), result.to_dict()
    expected = {
        objective: compute(model.test),
        "average_precision": seuil.average_precision(TEST["label"], TEST["robust"]),
        "alarm_rate": model.test.alarm_rate,
    }
    assert result.objective == record["objective"] == objective
    assert all(part in text for part in (f"{label} (objective)", "Average precision", "Alarm rate"))
    for name, value in expected.items():
        estimate, row = getattr(model, name), find_rows(result, name)[0]
        assert estimate.low < float(estimate) == approx(value)
        assert row["method"] == record["models"]["robust"][name]["method"] == estimate.method != ""
        assert result.to_metrics()[f"robust/{name}_high"] == estimate.high


def test_a_proportion_has_its_counts():
    result = seuil.measure(1, make_decisions(378, 12, 30, 70))
    (row,), record = (
        find_rows(result, "sensitivity"),
        result.to_dict()["models"]["score"]["sensitivity"],
    )
    assert "96.9% (378/390; 94.7% to 98.2%)" in get_text(result)
    assert row["numerator"] == record["numerator"] == 378
    assert row["denominator"] == record["denominator"] == 390


@pytest.mark.parametrize("prevalence", [None, 0.01])
@pytest.mark.parametrize("fn", [10, "amount"])
def test_models_are_compared_by_cost(fn, prevalence):
    result = evaluate(seuil.Cost(fn=fn, fp=5, prevalence=prevalence))
    (pair,), (a, b) = result.comparisons, result.models.values()
    assert pair.cost.low < pair.cost.value == approx(a.cost.value - b.cost.value)
    assert find_rows(result, "cost.difference")[0]["high"] == pair.cost.high
    assert re.search(r"Cost[^:]* difference robust minus shortcut", get_text(result))
    assert "trade" not in get_text(result)


def test_inapplicable_sections_are_omitted(tmp_path):
    result = evaluate(seuil.Youden())
    assert result.comparisons[0].cost is None
    for text in (get_text(result), read_report(result, tmp_path)):
        assert not re.search("Holm|[Cc]ost|Exploratory|Limit", text)


def test_outputs_use_standard_terms_and_user_column_names(tmp_path):
    rule = seuil.Cost(fn=10, fp=1).within(seuil.MinSensitivity(0.7, confidence=0.9))
    result = evaluate(rule, site="hospital", prevalence=[0.01], outcome="fraud")
    for text in (get_text(result), get_text(result.policy), read_report(result, tmp_path)):
        assert "True positives" in text
        assert "by customer" in text
        assert not re.search(
            "(?i)patient|false alarm|cleared|everyone|nobody|would act|missed", text
        )
    assert "rows are treated as independent" in get_text(seuil.measure(0.3, TEST, scores="robust"))


def test_citations_match_the_reference_list():
    record = evaluate(seuil.Cost(fn="amount", fp=5), site="hospital").to_dict()
    cited = set(re.findall(r"[(;] ?(\w+)[^(;]*?, (\d{4})", record["methods"]))
    assert cited == {(r.split()[0], re.search(r"(\d{4});", r)[1]) for r in record["references"]}
    assert {("Obuchowski", "1997"), ("Fay", "1997"), ("Tango", "1998")} <= cited


def test_every_method_of_an_evaluation_has_a_description():
    others = {methods.BOOTSTRAP, methods.PERCENTILE, methods.TEST_INVERSION, methods.SEPARATOR}
    names = {value for name, value in vars(methods).items() if name.isupper()} - others
    assert all(get_description(name)[0] for name in names)


def test_textbook_methods_are_used_on_request():
    options = {"scores": MODELS, "proportion_method": "exact", "auc_method": "wald"}
    result = seuil.measure(0.3, TEST, **options)
    model = result.models["robust"]
    assert model.sensitivity == model.test.interval("sensitivity", "exact")
    assert model.auc == seuil.auc_interval(TEST["label"], TEST["robust"], method="wald")
    assert result.comparisons[0].auc == seuil.compare_auc(
        TEST["label"], *map(TEST.get, MODELS), method="wald"
    )
    assert "Clopper-Pearson (sensitivity" in get_text(result)
    assert result.findings == seuil.measure(0.3, TEST, scores=MODELS).findings
    cross_validated = seuil.cross_evaluate(TEST, rule=seuil.Youden(), patient="patient", **options)
    assert cross_validated.models["robust"].ppv.method == "Korn-Graubard"
    with pytest.raises(
        ValueError, match=r"proportion_method must be one of \(None, 'wilson', 'exact'\)"
    ):
        evaluate(seuil.Youden(), proportion_method="wald")


def test_an_estimate_formats_as_its_value_and_keeps_its_method():
    auc = pickle.loads(pickle.dumps(seuil.auc_interval(TEST["label"], TEST["robust"])))
    assert (float(auc), f"{auc:.3f}", f"{auc}") == (auc.value, f"{auc.value:.3f}", repr(auc))
    assert auc.method == "logit DeLong-Satterthwaite"


def test_extreme_bound_is_formatted_as_an_inequality():
    assert (
        format_estimate(seuil.Estimate(0.714, 0.01, 0.999999994), format_decimal)
        == "0.714 (0.010 to >0.9999)"
    )
    assert (
        format_estimate(seuil.Estimate(0.5, 1e-9, 1.0), format_decimal)
        == "0.500 (<0.0001 to 1.000)"
    )


def test_metric_keys_are_distinct_and_safe_for_a_tracker():
    table = TEST | {
        "../a b": TEST["robust"],
        "../a+b": TEST["shortcut"],
        "g": np.where(TEST["fold"], "..", "é"),
    }
    result = seuil.measure(0.3, table, scores=["../a b", "../a+b"], by="g", prevalence=[0.01])
    metrics, columns = result.to_metrics(), result.table()
    assert all(re.fullmatch(r"[\w.-]+(/[\w.-]+)*", key, re.ASCII) for key in metrics)
    assert not any(part in (".", "..") for key in metrics for part in key.split("/"))
    assert len(metrics) == np.isfinite([columns[name] for name in ("value", "low", "high")]).sum()
    assert json.loads(json.dumps(metrics, allow_nan=False)) == metrics


def test_cross_validation_is_presented_as_the_performance_of_the_procedure():
    text = get_text(seuil.cross_evaluate(TEST, scores="robust", rule=seuil.Youden()))
    assert "performance of the selection procedure robust True positives" in text


def test_fixed_threshold_is_reported_as_user_supplied():
    assert "supplied by the user" in get_text(seuil.measure(0.3, TEST, scores="robust"))


def test_the_interval_across_sites_covers_the_population_of_sites():
    rng, site, covered = np.random.default_rng(0), np.arange(2400) % 8, []
    for _ in range(300):
        label = rng.random(2400) < 0.3
        score = rng.normal(1.8 * label + rng.normal(0, 0.3, 8)[site])
        result = seuil.measure(0.9, {"label": label, "score": score, "site": site}, site="site")
        specificity = result.models["score"].across_sites["specificity"]
        # The normal probability below 0.9, with a variance of 1.09.
        covered.append(specificity.low < 0.8057 < specificity.high)
    assert 0.92 <= np.mean(covered) <= 0.98
    assert "at 95%, for these sites" in get_text(result)
