"""Inputs that need conversion, elementwise calls, and methods of an existing sweep."""

import tempfile
from functools import cache, lru_cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import seuil
from harness import DTYPES, BenchmarkCase, describe_data, make_test, make_workload
from numpy_baseline import numpy_sweep

RULE = seuil.Cost(fn=10, fp=1)
SMALL_SAMPLE = {"label": [0, 1, 0, 1], "score": [0.1, 0.3, 0.6, 0.8]}
POLICY = seuil.choose(
    SMALL_SAMPLE, rule=seuil.ReviewBand(lower=seuil.MinSensitivity(1), upper=seuil.MinPPV(1))
)
ACTIONS = np.array(["negative", "review", "positive"])
get_directory = cache(tempfile.TemporaryDirectory)


def make_text_labels(y, score, dtype):
    return np.array(["no", "yes"])[y * 1].astype(dtype), score


def select_scores(_, score):
    return (score,)


def numpy_bootstrap(y, score):
    """Resamples the four cells, which is equivalent to resampling the rows."""
    fractions = np.bincount(2 * y + (score >= 0.5), minlength=4) / len(y)
    _, fp, fn, tp = np.random.default_rng(0).multinomial(len(y), fractions, 2000).T
    return np.percentile(2 * tp / (2 * tp + fp + fn), [2.5, 97.5])


TEXT = partial(seuil.sweep, pos_label="yes"), lambda y, score: numpy_sweep(y == "yes", score)
#: How to make each input, then seuil's job and NumPy's.
INPUTS = {
    "sweep of lists": (
        lambda y, score: (y.tolist(), score.tolist()),
        seuil.sweep,
        lambda *lists: numpy_sweep(*map(np.array, lists)),
    ),
    "sweep of text labels": (partial(make_text_labels, dtype=str), *TEXT),
    "sweep of text labels as objects": (partial(make_text_labels, dtype=object), *TEXT),
    "weighted confusion_at": (
        lambda y, score: (y, score, np.random.default_rng(1).random(len(y))),
        lambda y, score, w: seuil.confusion_at(y, score, 0.5, w),
        lambda y, score, w: (w @ ((flagged := score >= 0.5) & y), w @ flagged, w @ y, w.sum()),
    ),
    "predict": (select_scores, POLICY.predict, lambda score: score >= 0.2),
    "predict_action": (
        select_scores,
        POLICY.predict_action,
        lambda score: ACTIONS[(score >= 0.2).astype(np.intp) + (score >= 0.7)],
    ),
    "ppv at each prevalence": (
        select_scores,
        partial(seuil.ppv, 0.9, 0.8),
        lambda prevalence: (true := 0.9 * prevalence) / (true + 0.2 * (1 - prevalence)),
    ),
    "applying a logistic recalibration": (
        select_scores,
        seuil.recalibrate(*SMALL_SAMPLE.values()),
        lambda score: 1 / (1 + np.exp(-0.1 - 1.2 * np.log(score / (1 - score)))),
    ),
    "2,000 bootstrap F1 scores at a threshold": (
        lambda y, score: (y, score),
        partial(seuil.bootstrap, statistic="f1", threshold=0.5, rng=0),
        numpy_bootstrap,
    ),
}


@lru_cache(maxsize=1)
def make_converted_input(job, rows):
    return INPUTS[job][0](*make_workload("typical", rows, np.float64))


@lru_cache(maxsize=1)
def save_sweep(rows, dtype=np.float64):
    curve = seuil.sweep(*make_workload("typical", rows, dtype))
    path = Path(get_directory().name, "a.npz")
    curve.save(path)
    numpy_save(curve, path)
    return curve, path


def numpy_save(curve, path):
    np.savez(path.with_stem("b"), curve.thresholds, curve.tp, curve.fp)


def numpy_mcc(curve, _):
    tp, fp, positives, negatives = curve.tp * 1.0, curve.fp * 1.0, curve.positives, curve.negatives
    alarms = tp + fp
    spread = np.sqrt(alarms * (positives + negatives - alarms))
    return ((tp * negatives - fp * positives)[1:-1] / spread[1:-1]).argmax()


def numpy_ppv(curve, _):
    true = curve.tp[1:] * (0.01 / curve.positives)
    return true / (true + curve.fp[1:] * (0.99 / curve.negatives))


METHODS = {
    "best cost": (
        lambda curve, _: curve.best(RULE),
        lambda curve, _: (curve.fp - 10 * curve.tp).argmin(),
    ),
    "best MCC, as a function": (lambda curve, _: curve.best(lambda c: c.mcc), numpy_mcc),
    "ppv_at": (lambda curve, _: curve.ppv_at(0.01), numpy_ppv),
}


STORAGE = {
    "save": (lambda curve, path: curve.save(path), numpy_save),
    "load": (lambda _, path: seuil.load(path), lambda _, path: dict(np.load(path.with_stem("b")))),
}


def generate_storage_cases():
    for rows, dtype, (job, (function, numpy)) in product(
        (1000, 4 * 10**6), DTYPES, STORAGE.items()
    ):
        name = describe_data("typical", rows, dtype)[0]
        yield BenchmarkCase(
            f"{job}, {name}", partial(save_sweep, rows, dtype), function, {"NumPy": (numpy, 1)}
        )


def test_file_size(figures):
    for dtype in DTYPES:
        curve, path = save_sweep(4 * 10**6, dtype)
        sizes = [file.stat().st_size / len(curve) for file in (path, path.with_stem("b"))]
        figures.append(
            f"A saved {dtype.__name__} cut takes {sizes[0]:.1f} bytes, and NumPy's {sizes[1]:.0f}."
        )


def generate_cases(rows):
    name = describe_data("typical", rows, np.float64)[0]
    for job, (_, function, numpy) in INPUTS.items():
        yield BenchmarkCase(
            f"{job}, {name}",
            partial(make_converted_input, job, rows),
            function,
            {"NumPy": (numpy, 2)},
        )
    for job, (function, numpy) in METHODS.items():
        yield BenchmarkCase(
            f"{job}, {name}", partial(save_sweep, rows), function, {"NumPy": (numpy, 2)}
        )


test_table = make_test([case for rows in (1000, 10**6) for case in generate_cases(rows)])
test_storage = make_test(list(generate_storage_cases()))
