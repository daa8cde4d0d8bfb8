"""Merging, streaming, and the engines."""

import os
import resource
import subprocess
import sys
import threading
import time
from functools import lru_cache, partial

import numpy as np
import numpy_baseline
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import seuil
from harness import (
    DTYPES,
    BenchmarkCase,
    describe_data,
    format_size,
    make_test,
    make_workload,
    read_memory,
    run_in_subprocess,
    time_call,
)
from sklearn import metrics

pytestmark = pytest.mark.filterwarnings("ignore")
RULE = seuil.Cost(fn=10, fp=1)
#: The timeout of a Spark baseline, in seconds.
TIMEOUT_SECONDS = 600


@lru_cache(maxsize=1)
def make_shards(dtype):
    y, score = make_workload("typical", 10**7, dtype)
    return [*map(seuil.sweep, np.split(y, 16), np.split(score, 16), strict=False)], y, score


def read_metrics(curve):
    return curve.roc_auc(), curve.best(seuil.FBeta(1))


def stream_batches(batch, y, score):
    accumulator = seuil.Accumulator()
    for start in range(0, len(y), batch):
        accumulator.update(y[start : start + batch], score[start : start + batch])
    return read_metrics(accumulator.result())


def accumulate_batches(y, score):
    accumulator = seuil.Accumulator()
    for start in range(0, len(y), 256):
        accumulator.update(y[start : start + 256], score[start : start + 256])
    return accumulator.result().roc_auc()


def collect_batches(y, score):
    labels, scores = [], []
    for start in range(0, len(y), 256):
        labels.append(y[start : start + 256])
        scores.append(score[start : start + 256])
    return metrics.roc_auc_score(np.concatenate(labels), np.concatenate(scores))


def generate_cases():
    for dtype in DTYPES:
        pooled = {"pooled sweep": (lambda _, y, score: seuil.sweep(y, score), 1 / 1.5)}
        yield BenchmarkCase(
            f"merge of 16 shards, 10M {dtype.__name__}",
            partial(make_shards, dtype),
            lambda curves, *_: seuil.merge(curves),
            pooled,
        )
    for rows, batch, marks in [
        (10**7, 10**4, ()),
        (10**7, 10**6, ()),
        (10**8, 10**6, (pytest.mark.large,)),
    ]:
        for dtype in DTYPES:
            name, data = describe_data("typical", rows, dtype)
            baselines = {"one sweep": (lambda y, score: read_metrics(seuil.sweep(y, score)), 1 / 2)}
            name = f"AUC and best F1 from batches of {format_size(batch)}, {name}"
            yield BenchmarkCase(name, data, partial(stream_batches, batch), baselines, marks)
    name, data = describe_data("typical", 10**7, np.float32)
    yield BenchmarkCase(
        f"batches of 256, {name}",
        data,
        accumulate_batches,
        {"list and scikit-learn": (collect_batches, 3)},
    )


test_scale = make_test(list(generate_cases()))


@pytest.mark.large
def test_a_billion_rows(figures):
    code = """
import time, numpy as np, seuil, numpy_baseline
accumulator, seconds = seuil.Accumulator(seuil.grid(0.001)), 0
batches = [
    numpy_baseline.make_workload("typical", 10**6, np.float32, seed) for seed in range(20)
]
for step in range(1000):
    start = time.perf_counter()
    accumulator.update(*batches[step % 20])
    seconds += time.perf_counter() - start
peak = next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(accumulator.result().positives + accumulator.result().negatives, seconds, peak)
"""
    output = subprocess.check_output([sys.executable, "-c", code], cwd=os.path.dirname(__file__))
    rows, seconds, peak = map(float, output.split())
    assert rows == 10**9
    figures.append(
        f"1 billion rows at 1,001 cuts: {rows / seconds / 1e6:.0f}M rows a second, "
        f"whole process {peak / 1024:.0f} MB"
    )


def stream_500m_scores():
    resource.setrlimit(resource.RLIMIT_AS, (8 * 10**9, 8 * 10**9))
    accumulator, seconds, rng = seuil.Accumulator(), 0, np.random.default_rng(0)
    for _ in range(500):
        score = rng.random(10**6)
        seconds += time_call(accumulator.update, rng.random(10**6) < score, score)[1]
    curve, merge_seconds = time_call(accumulator.result)
    assert len(curve) > 499_999_000
    assert curve.roc_auc() == pytest.approx(5 / 6, abs=1e-4)
    return seconds + merge_seconds + time_call(read_metrics, curve)[1], read_memory("VmHWM")


@pytest.mark.large
def test_half_a_billion_distinct_scores(figures):
    seconds, peak = run_in_subprocess(stream_500m_scores)
    figures.append(
        f"500M distinct float64 scores, streamed under a cap of 8 GB on address space: "
        f"{seconds:.1f} s, and a peak of {peak / 1e9:.1f} GB for the whole process."
    )


def write_parts(directory, rows):
    """Parquet files of two million rows, and the sweep of them all."""
    accumulator = seuil.Accumulator()
    for part in range(rows // (2 * 10**6)):
        y, score = numpy_baseline.make_workload("typical", 2 * 10**6, np.float64, seed=part)
        table = pa.table({"label": y.astype(np.int32), "score": score})
        pq.write_table(table, directory / f"{part}.parquet", use_dictionary=["label"])
        accumulator.update(y, score)
    curve = accumulator.result()
    return curve.roc_auc(), curve.best(RULE)


@pytest.mark.large
def test_dask(figures, tmp_path):
    import dask.dataframe as dd
    from dask.distributed import Client

    auc, choice = write_parts(tmp_path, 2 * 10**8)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": "1GB"}
    with Client(n_workers=2, threads_per_worker=1, **options) as client:
        workers, frame = set(client.nthreads()), dd.read_parquet(tmp_path)
        actual_choice, threshold_seconds = time_call(
            seuil.dask.best_threshold, frame, "label", "score", RULE
        )
        actual_auc, auc_seconds = time_call(seuil.dask.roc_auc, frame, "label", "score")
        assert (actual_choice, actual_auc) == (choice, auc)
        assert set(client.nthreads()) == workers, "a worker ran out of memory"
        peak = max(client.run(read_memory, "VmHWM").values()) / 1e6
    figures.append(
        f"Dask, 200M rows on two 1 GB workers: optimum {threshold_seconds:.0f} s, "
        f"AUC {auc_seconds:.0f} s, peak {peak:.0f} MB a worker"
    )


def run_on_spark(directory, millions):
    from py4j.protocol import Py4JJavaError
    from pyspark.ml.evaluation import BinaryClassificationEvaluator
    from pyspark.sql import SparkSession

    auc, _ = write_parts(directory, millions * 10**6)
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    settings = {
        "spark.driver.memory": "12g",
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
    }
    with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as spark:
        frame = spark.read.parquet(str(directory))
        actual, seconds = time_call(seuil.spark.roc_auc, frame, "label", "score")
        assert actual == auc
        times, errors = {"seuil": (seconds, None)}, {}
        for name, bins, target in (("MLlib binned", 1000, None), ("MLlib exact", 0, 3)):
            evaluator = BinaryClassificationEvaluator(rawPredictionCol="score", numBins=bins)
            start = time.perf_counter()
            (timer := threading.Timer(TIMEOUT_SECONDS, spark.sparkContext.cancelAllJobs)).start()
            try:
                mllib_auc, seconds = time_call(evaluator.evaluate, frame)
                times[name], errors[name] = (seconds, target), mllib_auc - auc
            except Py4JJavaError:
                if time.perf_counter() - start < TIMEOUT_SECONDS:
                    raise
                times[f"{name}, stopped unfinished, over"] = TIMEOUT_SECONDS, target
            finally:
                timer.cancel()
    return times, errors


@pytest.mark.large
@pytest.mark.parametrize("millions", [10, 100])
def test_spark(record, figures, tmp_path, millions):
    case = f"exact AUC on Spark, {millions}M Parquet rows"
    # Java holds its heap until the process that started it ends.
    times, errors = run_in_subprocess(run_on_spark, tmp_path, millions)
    record(case, times.pop("seuil")[0], times)
    figures.extend(f"{case}: {name} is off by {error:.1e}" for name, error in errors.items())
