"""Grouped metrics from expressions, batches, files and engines."""

import os
import sys
from functools import lru_cache, partial

import duckdb
import numpy as np
import numpy_baseline
import polars as pl
import polars_ds
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import seuil
from harness import (
    BenchmarkCase,
    format_size,
    make_test,
    make_workload,
    measure_memory_growth,
    run_in_subprocess,
    time_call,
)
from sklearn import metrics

pytestmark = pytest.mark.filterwarnings("ignore")
POSITIVES, ROWS = pl.col("label").sum().cast(pl.Float64), pl.len().cast(pl.Float64)
RANK_SUM = (pl.col("score").rank() * pl.col("label")).sum()
RANK_AUC = (RANK_SUM - POSITIVES * (POSITIVES + 1) / 2) / POSITIVES / (ROWS - POSITIVES)
POLARS_DS_AUC = polars_ds.query_roc_auc("label", "score")
DUCKDB_AUC = """
    SELECT key, (sum(rank) FILTER (label) - sum(label::INT) * (sum(label::INT) + 1) / 2)
        / sum(label::INT) / sum((NOT label)::INT) AS auc
    FROM (
        SELECT key, label, rank() OVER (PARTITION BY key ORDER BY score)
            + (count(*) OVER (PARTITION BY key, score) - 1) / 2 AS rank
        FROM rows
    ) GROUP BY key ORDER BY key
"""


@lru_cache(maxsize=1)
def make_frame(row_count, group_count):
    y, score = make_workload("typical", row_count, np.float32)
    keys = np.random.default_rng(1).integers(group_count, size=row_count)
    return (pl.DataFrame({"key": keys, "label": y, "score": score}),)


def make_arrays(row_count, group_count):
    frame = make_frame(row_count, group_count)[0]
    return [frame[name].to_numpy() for name in ("label", "score", "key")]


def aggregate(expression, frame):
    return frame.group_by("key").agg(expression)


def sweep_once(y, score, keys):
    return seuil.sweep_groups(y, score, keys).table("roc_auc")


def accumulate_batches(y, score, keys):
    accumulator = seuil.Accumulator()
    for start in range(0, len(y), 10_000):
        rows = slice(start, start + 10_000)
        accumulator.update(y[rows], score[rows], by=keys[rows])
    return accumulator.result().table("roc_auc")


def sweep_windows(y, score, keys):
    return seuil.sweep_groups(y, score, keys).merge_windows("day", size=7).table("roc_auc")


def aggregate_windows(y, score, keys):
    frame = pl.DataFrame({"key": keys, "label": y, "score": score}).sort("key")
    return frame.group_by_dynamic("key", every="1i", period="7i", offset="-6i").agg(POLARS_DS_AUC)


def generate_cases():
    for row_count in (2 * 10**6, 20 * 10**6):
        for group_count in (100, 1000, 10_000, 100_000):
            baselines = {"Polars' ranks": (partial(aggregate, RANK_AUC), 2)}
            baselines["polars-ds"] = partial(aggregate, POLARS_DS_AUC), 10
            yield BenchmarkCase(
                f"Polars expression, {format_size(row_count)} rows in {group_count:,} groups",
                partial(make_frame, row_count, group_count),
                partial(aggregate, seuil.polars.roc_auc("label", "score")),
                baselines,
            )
    for group_count in (12, 1000, 100_000):
        yield BenchmarkCase(
            f"batches of 10,000, 10M rows in {group_count:,} groups",
            partial(make_arrays, 10**7, group_count),
            accumulate_batches,
            {"one `sweep_groups`": (sweep_once, 1 / 3)},
        )
    yield BenchmarkCase(
        "7-day windows over 365 days, 10M rows",
        partial(make_arrays, 10**7, 365),
        sweep_windows,
        {"one `sweep_groups`": (sweep_once, 1 / 7), "polars-ds": (aggregate_windows, 10)},
    )


test_groups = make_test(list(generate_cases()))


def write_parts(directory, row_count, group_count, dtype):
    for part in range(row_count // (2 * 10**6)):
        y, score = numpy_baseline.make_workload("typical", 2 * 10**6, dtype, seed=part)
        keys = np.random.default_rng(part).integers(group_count, size=len(y), dtype=np.int32)
        table = pa.table({"key": keys, "label": y, "score": score})
        pq.write_table(table, directory / f"{part}.parquet", use_dictionary=["key"])


def stream_parquet(directory):
    source = pl.scan_parquet(directory / "*.parquet")
    return seuil.sweep_batches(source, "label", "score", by="key")


def time_streaming(directory):
    (groups, seconds), growth = measure_memory_growth(time_call, stream_parquet, directory)
    table, table_seconds = time_call(groups.table, "roc_auc")
    cut_count = sum(map(len, groups.values()))
    del groups
    seconds = min(seconds, time_call(stream_parquet, directory)[1])
    return table["roc_auc"], seconds + table_seconds, growth / cut_count


def query_polars(directory):
    return (
        aggregate(RANK_AUC.alias("auc"), pl.scan_parquet(directory / "*.parquet"))
        .sort("key")
        .collect()["auc"]
    )


def query_duckdb(directory):
    connection = duckdb.connect(config={"temp_directory": str(directory / "spill")})
    connection.read_parquet(str(directory / "*.parquet")).create_view("rows")
    return connection.sql(DUCKDB_AUC).fetchnumpy()["auc"]


@pytest.mark.large
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_streamed_parquet(record, figures, tmp_path, dtype):
    write_parts(tmp_path, 10**8, 1000, dtype)
    aucs, seconds, bytes_per_cut = run_in_subprocess(time_streaming, tmp_path)
    baselines = {}
    for name, query in (("Polars' ranks", query_polars), ("DuckDB's ranks", query_duckdb)):
        expected, baseline_seconds = run_in_subprocess(time_call, query, tmp_path)
        np.testing.assert_allclose(aucs, expected, rtol=1e-6)
        baselines[name] = baseline_seconds, 4
    record("AUC of 1,000 groups, streamed from 100M rows of Parquet", seconds, baselines)
    figures.append(
        f"Peak bytes a distinct {dtype.__name__} score, streamed by group: {bytes_per_cut:.1f}."
    )


def make_auc_function():
    """A closure, so that an engine pickles it by value."""

    def compute_auc(rows):
        import pandas as pd

        return pd.DataFrame({"auc": [metrics.roc_auc_score(rows["label"], rows["score"])]})

    return compute_auc


def time_twice(*functions):
    """Alternates the functions, and returns the minimum time of each."""
    return np.min([[time_call(function)[1] for function in functions] for _ in range(2)], axis=0)


def time_dask(directory):
    import dask.dataframe as dd
    from dask.distributed import Client

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=2, threads_per_worker=1, **options):
        frame = dd.read_parquet(directory)
        grouped = frame.groupby("key")[["label", "score"]]
        return time_twice(
            lambda: seuil.dask.summarize_groups(frame, "label", "score", by="key").compute(),
            lambda: grouped.apply(make_auc_function(), meta={"auc": float}).compute(),
        )


def time_spark(directory):
    from pyspark.sql import SparkSession

    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    settings = {
        "spark.driver.memory": "8g",
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
    }
    with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as spark:
        frame = spark.read.parquet(str(directory))
        return time_twice(
            lambda: seuil.spark.summarize_groups(frame, "label", "score", by="key").collect(),
            lambda: frame.groupBy("key").applyInPandas(make_auc_function(), "auc double").collect(),
        )


@pytest.mark.large
@pytest.mark.parametrize("group_count", [12, 10_000])
@pytest.mark.parametrize(
    ("engine", "time_engine"), [("Dask", time_dask), ("Spark", time_spark)], ids=["dask", "spark"]
)
def test_engines(record, tmp_path, engine, time_engine, group_count):
    write_parts(tmp_path, 20 * 10**6, group_count, np.float64)
    seconds, baseline_seconds = run_in_subprocess(time_engine, tmp_path)
    baselines = {"its grouped apply with scikit-learn": (baseline_seconds, 2)}
    record(f"AUC of {group_count:,} groups on {engine}, 20M rows", seconds, baselines)
