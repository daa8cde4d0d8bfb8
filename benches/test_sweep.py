"""The main job: the counts and the cost of every cut."""

import os
import sys
from functools import cache, partial
from unittest import mock

import numpy as np
import numpy_baseline
import polars as pl
import polars_ds
import pytest
import rapidstats
import seuil
from harness import (
    DTYPES,
    BenchmarkCase,
    describe_data,
    make_test,
    make_workload,
    measure_memory_growth,
    run_in_subprocess,
)
from seuil import _core
from sklearn import metrics

pytestmark = pytest.mark.filterwarnings("ignore")
QUICK = (pytest.mark.quick,)
#: The targets for the sweep, and for the sweep with its columns.
TARGETS = {np.float32: (4.5, 3.3), np.float64: (5, 4)}
if _core.cpus()[-1] == "avx512":
    TARGETS = {dtype: (5.5, target) for dtype, (_, target) in TARGETS.items()}


def run_sweep(y, score, weight=None):
    return seuil.sweep(y, score, weight).cost(fn=10, fp=1)


def sweep_and_read_columns(y, score):
    curve = seuil.sweep(y, score)
    return curve.thresholds, curve.tp, curve.fp, curve.cost(fn=10, fp=1)


def run_sklearn(y, score, weight=None):
    return metrics.confusion_matrix_at_thresholds(y, score, sample_weight=weight)


def run_rapidstats(y, score, weight=None):
    return rapidstats.metrics.confusion_matrix_at_thresholds(
        y, score, metrics=["fn", "fp"], sample_weight=weight
    )


def run_polars_ds(y, score):
    return pl.DataFrame({"y": y, "s": score}).select(polars_ds.query_tpr_fpr("y", "s"))


def run_on_one_thread(*arguments):
    with mock.patch.dict(os.environ, SEUIL_NUM_THREADS="1"):
        return run_sweep(*arguments)


def run_on_backend(cpu, *arguments):
    _core.tune(cpu=cpu)
    run_sweep(*arguments)
    _core.tune()


@cache
def make_weights():
    return np.random.default_rng(1).random(10**7)


def generate_cases(dtype):
    numpy = numpy_baseline.numpy_sweep
    sweep_target, columns_target = TARGETS[dtype]
    libraries = {"scikit-learn": run_sklearn, "rapidstats": run_rapidstats}
    for rows in (10**6, 10**7):
        name, data = describe_data("typical", rows, dtype)
        yield BenchmarkCase(
            f"sweep, {name}", data, run_sweep, {"NumPy": (numpy, sweep_target)}, QUICK
        )
        yield BenchmarkCase(
            f"sweep, also reading its columns, {name}",
            data,
            sweep_and_read_columns,
            {"NumPy": (numpy, columns_target)},
            QUICK,
        )
    baselines = {name: (f, 10) for name, f in {**libraries, "polars-ds": run_polars_ds}.items()}
    sort = {"np.sort alone": (lambda y, score: np.sort(score), None)}
    yield BenchmarkCase(f"sweep against libraries, {name}", data, run_sweep, sort | baselines)
    zipf_name, zipf_data = describe_data("zipf", 10**7, dtype)
    yield BenchmarkCase(f"sweep, {zipf_name}", zipf_data, run_sweep, {"NumPy": (numpy, 3)})
    yield BenchmarkCase(
        f"sweep on one thread, {name}", data, run_on_one_thread, {"NumPy": (numpy, None)}
    )
    for cpu in _core.cpus()[:-1]:
        yield BenchmarkCase(
            f"sweep as {cpu}, {name}",
            data,
            partial(run_on_backend, cpu),
            {"NumPy as it is": (numpy, None)},
        )
    baselines = {name: (function, 8) for name, function in libraries.items()}
    yield BenchmarkCase(
        f"weighted sweep, {name}", lambda data=data: (*data(), make_weights()), run_sweep, baselines
    )
    name, data = describe_data("typical", 10**8, dtype)

    def sweep_in_ten_parts(y, score):
        for start in range(0, 10**8, 10**7):
            run_sweep(y[start : start + 10**7], score[start : start + 10**7])

    yield BenchmarkCase(
        f"sweep, {name}",
        data,
        run_sweep,
        {"10 x 10M": (sweep_in_ten_parts, 1 / 1.3)},
        (pytest.mark.large,),
    )


test_sweep = make_test([case for dtype in DTYPES for case in generate_cases(dtype)])


def read_metrics(curve):
    return curve.best(seuil.Cost(fn=10, fp=1)), curve.roc_auc()


def stream_batches(y, score):
    accumulator = seuil.Accumulator()
    for start in range(0, len(y), 100_000):
        accumulator.update(y[start : start + 100_000], score[start : start + 100_000])
    return accumulator.result()


MEMORY = {
    "a sweep, then `best` and `roc_auc`": lambda y, score, _: read_metrics(seuil.sweep(y, score)),
    "the same, streamed": lambda y, score, _: read_metrics(stream_batches(y, score)),
    "the same with weights": lambda y, score, w: read_metrics(seuil.sweep(y, score, w)),
    "a sweep, then `tp` and `fp`": lambda y, score, _: [(c := seuil.sweep(y, score)).tp, c.fp],
}


def measure_bytes_per_row(job):
    return (
        measure_memory_growth(
            MEMORY[job], *make_workload("typical", 10**7, np.float64), make_weights()
        )[1]
        / 1e7
    )


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("job", MEMORY)
def test_memory(figures, job):
    byte_count = run_in_subprocess(measure_bytes_per_row, job)
    figures.append(f"Peak bytes a float64 row of 10M for {job}: {byte_count:.1f}.")
