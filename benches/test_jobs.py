"""Masked rows, groups, multilabel columns, and per-row costs."""

from functools import lru_cache, partial

import numpy as np
import numpy_baseline
import polars as pl
import pytest
import seuil
from harness import (
    BenchmarkCase,
    format_size,
    make_test,
    make_workload,
    measure_memory_growth,
    run_in_subprocess,
)

pytestmark = pytest.mark.filterwarnings("ignore")
SIZES = (1000, 50_000, 10**6, 10**7)
BEST_F1 = partial(seuil.best_threshold, rule=seuil.FBeta(1))


@lru_cache(maxsize=1)
def make_rows_with_extra(rows, dtype=np.float32):
    """Rows, and a uniform number for each."""
    return *make_workload("typical", rows, dtype), np.random.default_rng(1).random(rows)


def make_masked_rows(rows):
    y, score, uniform = make_rows_with_extra(rows)
    return y, score, uniform < 0.7


def generate_where_cases():
    for name, job in {"sweep": seuil.sweep, "roc_auc": seuil.roc_auc, "best": BEST_F1}.items():
        yield BenchmarkCase(
            f"{name} with where= keeping 70% of 10M rows",
            partial(make_masked_rows, 10**7),
            lambda y, score, mask, job=job: job(y, score, where=mask),
            {
                "the same without": (lambda y, score, _, job=job: job(y, score), 1 / 1.3),
                "indexing first": (lambda y, s, mask, job=job: job(y[mask], s[mask]), 2),
            },
        )


@lru_cache(maxsize=1)
def make_grouped_rows(rows, groups, kind):
    y, score = make_workload("typical", rows, np.float32)
    keys = np.random.default_rng(1).permutation(rows) % groups
    keys = pl.Series(np.sort(keys) if kind == "sorted" else keys)
    return (
        pl.DataFrame({"y": y, "s": score, "g": keys.cast(pl.String) if kind == "text" else keys}),
    )


def compute_group_aucs(frame):
    return seuil.sweep_groups(frame["y"], frame["s"], frame["g"])


def polars_auc(frame):
    positives = pl.col("y").sum().cast(pl.Float64)
    wins = pl.col("s").rank().filter("y").sum() - positives * (positives + 1) / 2
    return frame.group_by("g").agg(wins / positives / (pl.len() - positives))


def generate_group_cases():
    for rows, groups, kind, target in [
        (1000, 10, "shuffled", 2),
        (50_000, 500, "shuffled", 2),
        (10**6, 100, "shuffled", 2),
        (10**7, 1000, "shuffled", 5),
        (10**7, 100_000, "text", 2),
        (10**7, 10**6, "shuffled", 12),
        (10**7, 10**6, "sorted", 12),
    ]:
        yield BenchmarkCase(
            f"AUC of {format_size(groups)} groups with {kind} keys, "
            f"{format_size(rows)} rows, into a frame",
            partial(make_grouped_rows, rows, groups, kind),
            lambda frame: pl.DataFrame(compute_group_aucs(frame).table("roc_auc")),
            {"Polars": (polars_auc, target)},
        )
    yield BenchmarkCase(
        "counts at one threshold for 100,000 groups, 10M rows, into a frame",
        lambda: [column.to_numpy() for column in make_grouped_rows(10**7, 100_000, "shuffled")[0]],
        lambda *columns: pl.DataFrame(
            seuil.summarize_groups(*columns, metrics=["tn", "fp", "fn", "tp"], threshold=0.5)
        ),
        {
            "NumPy, with no sort": (
                partial(numpy_baseline.numpy_group_counts, threshold=0.5),
                2,
            )
        },
    )


@lru_cache(maxsize=1)
def make_matrices(rows, columns, shape="typical", prevalence=0.01):
    y, score = numpy_baseline.make_workload(
        shape, rows * columns, np.float32, prevalence=prevalence
    )
    return y.reshape(rows, columns), score.reshape(rows, columns)


def compute_column_aucs(y, score):
    return seuil.sweep_columns(y, score).roc_auc()


def generate_column_cases():
    for rows, columns in [(20_000, 527), (10**6, 100), (1000, 5000)]:
        for shape in ("typical", "rare"):
            yield BenchmarkCase(
                f"AUC of {columns:,} columns, {format_size(rows)} rows, {shape}",
                partial(make_matrices, rows, columns, shape),
                compute_column_aucs,
                {"NumPy": (numpy_baseline.numpy_column_aucs, 3)},
                row=f"AUC of {columns:,} columns of {format_size(rows)} rows, 20% / 1% positive",
            )
    yield BenchmarkCase(
        "AUC of 300 columns of 30,000 rows, 2% positive",
        partial(make_matrices, 30_000, 300, "rare", 0.02),
        compute_column_aucs,
        {"NumPy": (numpy_baseline.numpy_column_aucs, 3)},
        (pytest.mark.quick,),
    )


def numpy_least_cost(y, score, amount):
    order = np.argsort(score)[::-1]
    ordered = score[order]
    gains = np.cumsum(np.where(y, amount, -5.0)[order])
    last = np.append(np.flatnonzero(ordered[1:] != ordered[:-1]), len(y) - 1)
    return ordered[last[gains[last].argmax()]]


def make_rows_with_amounts(rows):
    y, score, uniform = make_rows_with_extra(rows, np.float64)
    return y, score, 100 * uniform


def make_aggregated_rows(rows):
    y, score, uniform = make_rows_with_extra(rows, np.float64)
    return score, (9 * uniform * y).astype(int), (9 * uniform).astype(int) + 1


def numpy_from_counts(score, positives, negatives):
    order = np.argsort(score)[::-1]
    ordered = score[order]
    last = np.append(np.flatnonzero(ordered[1:] != ordered[:-1]), len(score) - 1)
    return ordered[last], positives[order].cumsum()[last], negatives[order].cumsum()[last]


def numpy_within(y, score):
    thresholds, tp, fp, cost = numpy_baseline.numpy_sweep(y, score)
    return thresholds[cost[: (tp + fp).searchsorted(0.1 * len(y), "right")].argmin()]


def generate_rule_cases():
    constrained_rule = seuil.Cost(fn=10, fp=1).within(seuil.MaxAlarmRate(0.1))
    for rows in SIZES:
        yield BenchmarkCase(
            f"the least cost with a cost for each of {format_size(rows)} rows",
            partial(make_rows_with_amounts, rows),
            lambda y, score, amount: seuil.best_threshold(y, score, seuil.Cost(fn=amount, fp=5)),
            {"NumPy": (numpy_least_cost, 4 if rows == 10**7 else 2)},
        )
        yield BenchmarkCase(
            f"within, {format_size(rows)} rows",
            partial(make_workload, "typical", rows, np.float64),
            partial(seuil.best_threshold, rule=constrained_rule),
            {"NumPy": (numpy_within, 2)},
            row="the least cost `within` an alarm rate, 1,000 to 10M rows",
        )
        yield BenchmarkCase(
            f"`from_counts`, {format_size(rows)} rows",
            partial(make_aggregated_rows, rows),
            seuil.from_counts,
            {"NumPy": (numpy_from_counts, 2)},
            (pytest.mark.quick,) if rows < 10**7 else (),
        )


test_jobs = make_test(
    [
        *generate_where_cases(),
        *generate_group_cases(),
        *generate_column_cases(),
        *generate_rule_cases(),
    ]
)


def measure_bytes_per_cell(rows, columns):
    return measure_memory_growth(compute_column_aucs, *make_matrices(rows, columns))[1] / (
        rows * columns
    )


def test_memory_of_columns(figures):
    sizes = [(20_000, 527), (10**6, 100), (1000, 5000)]
    byte_counts = ", ".join(
        f"{run_in_subprocess(measure_bytes_per_cell, *shape):.1f}" for shape in sizes
    )
    figures.append(f"Peak bytes a float32 cell, for 527, 100 and 5,000 columns: {byte_counts}.")
