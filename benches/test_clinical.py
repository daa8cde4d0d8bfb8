"""Intervals, the protocol and the plots."""

import io
from functools import cache, partial

import numpy as np
import pytest
import rapidstats
import seuil
from cohort import make_cohort
from harness import BenchmarkCase, compare_times, describe_data, make_test, make_workload, run_proc
from matplotlib.figure import Figure
from sklearn import calibration, metrics

pytestmark = pytest.mark.filterwarnings("ignore")
MODELS = ["robust", "shortcut", "both"]


@cache
def make_splits(rows):
    tables = [make_cohort(rows // 2 + 5000, seed) for seed in (1, 2)]
    return [
        {
            name: column[:rows]
            for name, column in {**t, "both": (t["robust"] + t["shortcut"]) / 2}.items()
        }
        for t in tables
    ]


def evaluate(validation, test):
    options = {"patient": "patient", "site": "hospital", "prevalence": 0.01}
    return seuil.evaluate(validation, test, scores=MODELS, rule=seuil.Cost(fn=10, fp=1), **options)


def read_main_metrics(*tables):
    """Metrics are computed lazily, so this reads each model's main ones."""
    result = evaluate(*tables)
    names = ("sensitivity", "specificity", "ppv", "npv", "cost", "auc")
    return [getattr(model, name) for model in result.models.values() for name in names]


def compute_six_aucs(*tables):
    return [
        metrics.roc_auc_score(table["label"], table[name]) for table in tables for name in MODELS
    ]


def sklearn_calibration(y, score):
    """Computes a subset of `seuil.calibration`: no intercept and no slope."""
    curve = calibration.calibration_curve(y, score, n_bins=10, strategy="quantile")
    return curve, metrics.brier_score_loss(y, score), metrics.log_loss(y, score)


def generate_cases():
    name, data = describe_data("typical", 10**5, np.float64)
    baseline = rapidstats.Bootstrap(iterations=1000, seed=0).roc_auc
    resample = partial(seuil.bootstrap, statistic="roc_auc", n_resamples=1000, rng=0)
    yield BenchmarkCase(
        f"1,000 bootstrap AUCs, {name}", data, resample, {"rapidstats": (baseline, 60)}
    )
    name, data = describe_data("typical", 1000, np.float64)
    yield BenchmarkCase(
        f"1,000 bootstrap AUCs, {name}", data, resample, {"rapidstats": (baseline, 2)}
    )
    for rows in (1000, 10**6):
        name = f"evaluate, 3 models on {rows:,} + {rows:,} rows"
        data, baselines = (
            partial(make_splits, rows),
            {"six `roc_auc_score` calls": (compute_six_aucs, 2)},
        )
        yield BenchmarkCase(name, data, read_main_metrics, baselines)
        yield BenchmarkCase(
            f"{name}, and its summary", data, lambda *t: str(evaluate(*t)), baselines
        )
    for rows in (1000, 10**6, 10**7):
        name, data = describe_data("typical", rows, np.float64)
        yield BenchmarkCase(
            f"calibration, {name}",
            data,
            seuil.calibration,
            {"scikit-learn": (sklearn_calibration, 2)},
        )
        yield BenchmarkCase(
            f"auc_interval, {name}",
            data,
            seuil.auc_interval,
            {"roc_auc_score alone": (metrics.roc_auc_score, 2)},
        )


test_clinical = make_test(list(generate_cases()))


def test_paired_delong(benchmark, record, tmp_path):
    table = make_splits(10**6)[0]
    columns = table["label"], table["robust"], table["shortcut"]
    code = """curve <- function(k) roc(m[, 1], m[, k], direction = "<", quiet = TRUE)
    times <- replicate(2, system.time(z <<- roc.test(curve(2), curve(3))$statistic)[["elapsed"]])
    cat(min(times), z)"""
    seconds, z = run_proc(code, columns, tmp_path)
    assert seuil.compare_auc(*columns).z == pytest.approx(z, rel=1e-6)
    seuil_seconds, _ = compare_times(benchmark, seuil.compare_auc, {}, lambda _: [columns])
    record("paired DeLong test, 1M", seuil_seconds, {"pROC": (seconds, 50)})


PLOTS = ["cost", "roc", "precision_recall", "sensitivity_specificity", "scores", "decision_curve"]


@cache
def sweep_for_plots():
    return (seuil.sweep(*make_workload("typical", 10**7, np.float64)),)


def draw_plot(name, curve):
    options = {"fn": 10, "fp": 1} if name == "cost" else {}
    axes = getattr(seuil.plot, name)(curve, ax=Figure().subplots(), **options)
    axes.figure.savefig(image := io.BytesIO())
    assert image.tell()


test_plots = make_test(
    [
        BenchmarkCase(
            name, sweep_for_plots, partial(draw_plot, name), row="a plot of 10M cuts, saved as PNG"
        )
        for name in PLOTS
    ]
)
