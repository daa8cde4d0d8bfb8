"""The ROC band, recalibration and the smooth calibration curve."""

from functools import partial

import numpy as np
import seuil
from harness import BenchmarkCase, compare_times, describe_data, make_test, make_workload, run_proc
from scipy.special import logit
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression


def fit_isotonic(y, score):
    return seuil.recalibrate(y, score, method="isotonic")(score)


def sklearn_isotonic(y, score):
    return IsotonicRegression().fit_transform(score, y)


def sklearn_logistic(y, score):
    return LogisticRegression(alpha=0).fit(logit(score)[:, None], y)


def fit_smooth_curve(y, score):
    return seuil.calibration(y, score).smooth


def generate_cases():
    fit = partial(seuil.recalibrate, method="isotonic")
    name, data = describe_data("typical", 10**7, np.float64)
    baseline = (lambda y, score: IsotonicRegression().fit(score, y)), 10
    yield BenchmarkCase(f"isotonic fit, {name}", data, fit, {"scikit-learn": baseline})
    yield BenchmarkCase(
        f"isotonic fit and map, {name}",
        data,
        fit_isotonic,
        {"scikit-learn": (sklearn_isotonic, 10)},
    )
    name, data = describe_data("typical", 10**6, np.float64)
    yield BenchmarkCase(
        f"logistic fit, {name}", data, seuil.recalibrate, {"scikit-learn": (sklearn_logistic, 2)}
    )
    yield BenchmarkCase(
        f"smooth calibration curve, {name}",
        data,
        fit_smooth_curve,
        {"calibration alone": (seuil.calibration, 1 / 3)},
    )


test_paper = make_test(list(generate_cases()))


def test_roc_band(benchmark, record, tmp_path):
    y, score = make_workload("typical", 10**5, np.float64)
    # pROC's default is 2,000 resamples. A tenth of them keeps the run short, and favours pROC.
    code = """curve <- function() roc(m[, 1], m[, 2], direction = "<", quiet = TRUE)
    targets <- seq(0, 1, length.out = 100)
    cat(system.time(ci.se(curve(), targets, boot.n = 200, progress = "none"))[["elapsed"]])"""
    [seconds] = run_proc(code, (y, score), tmp_path)
    band = partial(seuil.sensitivity_at, specificity=np.linspace(0, 1, 100))
    seuil_seconds, _ = compare_times(benchmark, band, {}, lambda _: [(y, score)])
    record(
        "100-point ROC band, 100,000", seuil_seconds, {"pROC with 200 resamples": (seconds, 100)}
    )
