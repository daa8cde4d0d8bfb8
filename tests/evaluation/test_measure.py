"""Measuring: other columns, missing values, weights, costs, folds and the long table."""

import csv
import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import seuil
from cohort import make_cohort
from pytest import approx  # noqa: PT013
from seuil._evaluation.policy_record import replace_columns

COST = seuil.Cost(fn=10, fp=1)
VALIDATION, TEST = make_cohort(400, seed=1), make_cohort(400, seed=2)
COLUMN_OPTIONS = {
    "scores": ["shortcut", "robust"],
    "id": "image",
    "patient": "patient",
    "site": "hospital",
}
POLICY = seuil.choose(VALIDATION, rule=COST, **COLUMN_OPTIONS)
RESULT = seuil.measure(POLICY, TEST, by="sex", prevalence=0.01)


def normalize_whitespace(text):
    return " ".join(text.split())


def test_evaluate_equals_choose_then_measure():
    result = seuil.evaluate(
        VALIDATION, TEST, rule=COST, by="sex", prevalence=0.01, **COLUMN_OPTIONS
    )
    assert result.to_dict() == RESULT.to_dict()


def test_measure_accepts_renamed_columns_and_a_subset_of_models():
    renamed = {"truth": TEST["label"], "p": TEST["robust"], "q": TEST["shortcut"]}
    options = {"label": "truth", "id": None, "patient": None, "site": None}
    for scores in ({"robust": "p"}, ["q", "p"]):
        result = seuil.measure(POLICY, renamed, scores=scores, **options)
        assert result.models["robust"].test == RESULT.models["robust"].test
    assert "did best" not in normalize_whitespace(
        repr(seuil.measure(POLICY, TEST, scores="shortcut"))
    )


@pytest.mark.parametrize(
    ("policy", "options", "message"),
    [
        (POLICY, {"scores": "cnn"}, "no model 'cnn'"),
        (POLICY, {"rule": seuil.Youden()}, "pass policy.thresholds"),
        (POLICY, {"missing": "drop"}, "'refuse', 'exclude'"),
        (replace_columns(POLICY, site="ward"), {}, "pass site=None"),
        ({"robust": math.nan}, {}, "holds NaN"),
        ({}, {}, "scores must name"),
        ({"robust": 0.3}, {"scores": ["robust", "shortcut"]}, "no threshold for 'shortcut'"),
        ({"robust": 0.3}, {"id": "patient"}, "name that column with patient="),
    ],
)
def test_invalid_input_raises(policy, options, message):
    with pytest.raises(ValueError, match=message):
        seuil.measure(policy, TEST, **options)


@pytest.mark.parametrize(
    ("policy", "options", "message"),
    [
        (POLICY, {"sample_weight": np.ones(3)}, "sample_weight must be the name of one column"),
        ("policy.json", {}, "seuil.Policy.load"),
        ({"robust": 0.3}, {"outcome": 3}, "outcome must name"),
    ],
)
def test_invalid_argument_type_raises_type_error(policy, options, message):
    with pytest.raises(TypeError, match=message):
        seuil.measure(policy, TEST, **options)


def test_result_is_unaffected_by_later_input_mutation():
    test = {name: column.copy() for name, column in TEST.items()}
    result = seuil.measure(POLICY, test, by="sex", prevalence=0.01)
    for column in test.values():
        column[:] = column[::-1]
    assert result.to_dict() == RESULT.to_dict()


def test_result_with_callable_rule_pickles():
    result = seuil.evaluate(VALIDATION, TEST, rule=lambda counts: counts.mcc, **COLUMN_OPTIONS)
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


def test_group_names_are_normalized():
    spellings = ["North", "NORTH", " north", "Caf\u00e9", "Cafe\u0301", "CAF\u00c9"]
    table = {"label": [0, 1] * 3, "score": range(6), "site": spellings, "gene": ["AA", "Aa"] * 3}
    table["arm"] = ["a b", "a\u00a0b", "a  b"] * 2
    groups = seuil.measure(3, table, site="site", by=["gene", "arm"]).models["score"].groups
    assert [list(column_groups) for column_groups in groups.values()] == [
        ["Caf\u00e9", "North"],
        ["AA", "Aa"],
        ["a b"],
    ]


def test_groups_with_equal_string_forms_stay_distinct():
    table = {"label": [0, 1] * 2, "score": [1, 2, 3, 4], "g": np.array([1, 1, "1", "1"], object)}
    result = seuil.measure(2, table, by="g")
    groups = result.to_dict()["models"]["score"]["groups"]["g"]
    assert {name: group["test"]["fp"] for name, group in groups.items()} == {"1 (int)": 0, "1": 1}
    assert set(result.table()["group"]) == {None, "1 (int)", "1"}


WITH_MISSING = {
    "label": ["ill", None, "well", "ill", "well", "ill", "well"],
    "a": [0.9, 0.5, None, 0.2, 0.6, math.nan, 0.1],
    "b": [0.8, 0.5, None, 0.7, 0.1, 0.3, 0.2],
    "site": ["N", "N", "S", None, "S", "S", "N"],
    "id": ["p", "q", "r", None, None, "u", "v"],
}


def _to_masked_arrays(table):
    return {
        name: np.ma.array(
            [column[0] if v is None else v for v in column], mask=[v is None for v in column]
        )
        for name, column in table.items()
    }


@pytest.mark.parametrize(
    "container",
    [
        dict,
        pd.DataFrame,
        lambda table: pd.DataFrame(table).convert_dtypes(),
        lambda table: pd.DataFrame(table).astype({"label": "category", "site": "category"}),
        lambda table: pd.DataFrame(table).convert_dtypes(dtype_backend="pyarrow"),
        pl.DataFrame,
        pa.table,
        _to_masked_arrays,
    ],
)
def test_excluded_rows_are_dropped_for_all_models_and_counted(container):
    table, options = container(WITH_MISSING), {"pos_label": "ill", "site": "site", "id": "id"}
    with pytest.raises(seuil.InputError, match="missing='exclude'"):
        seuil.measure(0.5, table, scores=["a", "b"], **options)
    result = seuil.measure(0.5, table, scores=["a", "b"], missing="exclude", **options)
    cases = result.cases
    assert (cases.given, cases.excluded, cases.analysed) == (7, 3, 4)
    assert cases.excluded_by_column == {"label": 1, "a": 2, "b": 1}
    assert cases.excluded_by_site == {"N": 1, "S": 2}
    assert result.models["b"].test.to_dict() == {"tp": 2, "fn": 0, "fp": 0, "tn": 2}
    assert result.models["a"].missed.rows.tolist() == [3]
    assert list(result.models["a"].groups["site"]) == ["N", "S", None]
    assert "1 in label, 2 in a and 1 in b; 1 at N and 2 at S" in normalize_whitespace(repr(result))
    assert result.to_dict()["cases"]["excluded_by_site"] == {"N": 1, "S": 2}
    assert pd.DataFrame(result.table()).query("figure == 'cases.excluded'").value.sum() == 10


def test_error_reports_original_row_index_after_exclusion():
    table = {"label": [None, 0, 1], "score": [0.1, 0.2, math.inf]}
    with pytest.raises(seuil.InputError, match="score inf at row 2"):
        seuil.measure(0.5, table, missing="exclude")


def test_weighted_evaluation_equals_standalone_functions_and_is_scale_invariant():
    rng = np.random.default_rng(0)
    validation, test = ({**t, "w": rng.integers(0, 4, len(t["label"]))} for t in (VALIDATION, TEST))
    result = seuil.evaluate(validation, test, rule=COST, sample_weight="w", **COLUMN_OPTIONS)
    model, columns = result.models["robust"], (test["label"], test["robust"])
    exact = seuil.best_threshold(validation["label"], validation["robust"], COST, validation["w"])
    costs = {
        name: candidate.validation.cost(fn=10, fp=1) for name, candidate in result.models.items()
    }
    assert (model.validation, result.best_model) == (exact, min(costs, key=costs.get))
    assert model.test == seuil.confusion_at(*columns, model.threshold, test["w"])
    assert model.auc == seuil.auc_interval(
        *columns, cluster=test["patient"], sample_weight=test["w"]
    )
    assert result.cases.weightless == (test["w"] == 0).sum()
    assert test["w"][model.false_alarms.rows].sum() == model.test.fp
    assert test["image"][model.missed.rows].tolist() == model.missed.ids.tolist()
    scaled = [{**table, "w": table["w"] * 1e-3} for table in (validation, test)]
    other = seuil.evaluate(*scaled, rule=COST, sample_weight="w", **COLUMN_OPTIONS)
    assert other.models["robust"].sensitivity.low == approx(model.sensitivity.low)
    assert [f.kind for f in other.findings] == [f.kind for f in result.findings]


def test_cost_at_stated_prevalence_is_per_1000_rows():
    rule = seuil.Cost(fn=10, fp=1, prevalence=0.01)
    result = seuil.evaluate(VALIDATION, TEST, rule=rule, scores="robust")
    model = result.models["robust"]
    assert model.cost.value == approx(100 * model.test.fnr + 990 * model.test.fpr)
    assert (model.flag_everyone_cost, model.flag_nobody_cost) == (990, 100)
    assert result.to_dict()["models"]["robust"]["flag_everyone"]["cost"] == 990
    assert "Cost per 1,000 at 1%" in repr(result)


def test_summary_uses_neutral_terms_unless_outcome_is_set():
    assert not {"ill", "healthy", "illness"} & set(repr(RESULT).replace(",", " ").split())
    assert "have sepsis" in normalize_whitespace(
        repr(seuil.measure(POLICY, TEST, outcome="sepsis"))
    )


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_table_converts_to_each_dataframe_library(frame):
    assert frame(RESULT.table()).shape == (len(RESULT.table()["figure"]), 11)


def test_table_has_one_row_per_metric():
    table = pd.DataFrame(RESULT.table()).fillna({"by": "", "group": ""})
    assert list(table) == [
        "model",
        "by",
        "group",
        "figure",
        "value",
        "low",
        "high",
        "method",
        "numerator",
        "denominator",
        "status",
    ]
    table = table.set_index(["model", "by", "group", "figure"])
    assert table.index.is_unique
    model = RESULT.models["robust"]
    for key, estimate in {
        ("", "", "auc"): model.auc,
        ("sex", "F", "sensitivity"): model.groups["sex"]["F"].sensitivity,
        ("", "", "at_prevalence[0.01].ppv"): model.at_prevalence[0.01].ppv,
        ("", "", "calibration.slope"): model.calibration.interval("slope"),
    }.items():
        assert table.loc[("robust", *key)].tolist()[:3] == [
            estimate.value,
            estimate.low,
            estimate.high,
        ]


def test_csv_output_escapes_spreadsheet_formulas(tmp_path):
    names = ["=1+1", "@x", " +1", "-1", "-1+1", 'a,"b"\n', "\ud800"]
    table = {"label": [0] * 7, "score": range(7), "g": names}
    seuil.measure(3, table, by="g").to_csv(tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        groups = {row["group"] for row in csv.DictReader(file)}
    assert groups == {"", "'=1+1", "'@x", "' +1", "-1", "'-1+1", 'a,"b"\n', "\\ud800"}


def test_paired_and_group_differences():
    pair, (a, b) = RESULT.comparisons[0], RESULT.models.values()
    for name in ("sensitivity", "specificity", "ppv"):
        difference = getattr(pair, name)
        assert difference.value == approx(getattr(a, name).value - getattr(b, name).value)
        assert difference.low < difference.value < difference.high
    assert pair.net_benefit.value == approx(a.test.net_benefit(1 / 11) - b.test.net_benefit(1 / 11))
    ((name, difference),) = b.group_differences["sex"].items()
    group, largest = b.groups["sex"][name], b.groups["sex"][difference.reference]
    assert difference.auc.value == approx(group.auc.value - largest.auc.value)


def test_holm_controls_familywise_error_and_lower_threshold_sets_is_trade():
    rng, label, unadjusted, adjusted = np.random.default_rng(0), np.arange(300) < 100, [], []
    for _ in range(200):
        table = {model: 1.5 * label + rng.standard_normal(300) for model in range(5)}
        result = seuil.measure({0: 0.2, 1: 1.2, 2: 1, 3: 1, 4: 1}, {"label": label, **table})
        unadjusted.append(min(pair.auc.p_value for pair in result.comparisons))
        adjusted.append(min(pair.holm.auc for pair in result.comparisons))
    assert adjusted == approx(np.minimum(10 * np.array(unadjusted), 1))
    assert np.mean(np.array(adjusted) < 0.05) < 0.07 < 0.2 < np.mean(np.array(unadjusted) < 0.05)
    assert result.comparisons[0].is_trade
    assert "Holm's p" in repr(result)


WITH_FOLDS = {**VALIDATION, "fold": VALIDATION["patient"] % 4}


def test_each_fold_uses_the_threshold_chosen_on_other_folds():
    result, frame = (
        seuil.cross_evaluate(WITH_FOLDS, fold="fold", rule=COST, **COLUMN_OPTIONS),
        pd.DataFrame(WITH_FOLDS),
    )
    parts = {
        fold: seuil.evaluate(
            frame[frame.fold != fold], fold_rows, rule=COST, **COLUMN_OPTIONS
        ).models["robust"]
        for fold, fold_rows in frame.groupby("fold")
    }
    model = result.models["robust"]
    assert model.fold_thresholds == {fold: part.threshold for fold, part in parts.items()}
    assert model.test.fp == sum(part.test.fp for part in parts.values()) == len(model.false_alarms)
    assert model.test.fn == sum(part.test.fn for part in parts.values())
    assert result.policy == POLICY
    assert not {"scale", "prevalence"} & set(result.checked)
    assert "Each of the 4 folds" in normalize_whitespace(repr(result))


@pytest.mark.parametrize(
    ("fold", "message"),
    [
        (np.arange(len(WITH_FOLDS["fold"])) % 3, "is in both fold 0 and the other folds"),
        (WITH_FOLDS["fold"] * 0, "from 2 to 200 folds, but holds 1"),
        (WITH_FOLDS["patient"], "from 2 to 200 folds, but holds 400"),
        (WITH_FOLDS["label"], "on the folds other than False, .* needs both classes"),
    ],
)
def test_invalid_folds_raise(fold, message):
    with pytest.raises(ValueError, match=message):
        seuil.cross_evaluate({**WITH_FOLDS, "fold": fold}, fold="fold", rule=COST, **COLUMN_OPTIONS)


def test_empty_patient_identifier_raises():
    test = {"label": [0, 1, 0, 1], "score": [0.1, 0.6, 0.4, 0.9], "patient": ["a", "", "b", ""]}
    with pytest.raises(ValueError, match=r"has an empty text at row 1 \(2 bad rows"):
        seuil.measure(0.3, test, patient="patient")


def test_interval_across_sites_is_unbounded_if_one_site_has_the_denominator():
    rng, site = np.random.default_rng(0), np.arange(1000) % 5
    y = (site == 0) & (rng.random(1000) < 0.3)
    table = {"label": y, "score": rng.normal(y), "site": site}
    estimates = seuil.measure(0.5, table, site="site").models["score"].across_sites
    assert {(estimates[name].low, estimates[name].high) for name in ("sensitivity", "auc")} == {
        (0, 1)
    }
    assert 0.6 < estimates["specificity"].low < estimates["specificity"].high < 0.8


def test_values_in_place_of_a_column_name_raise():
    import polars as pl

    for table in (pd.DataFrame(TEST), pl.DataFrame(TEST)):
        for options in (
            {"label": table["label"]},
            {"scores": table["robust"]},
            {"scores": pl.col("robust")},
        ):
            with pytest.raises(TypeError, match="must be the name of one column"):
                seuil.choose(table, rule=seuil.Youden(), **{"scores": "robust"} | options)
