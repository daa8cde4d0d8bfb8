"""The three main jobs against tuned NumPy, on every shape at every size."""

import numpy as np
import numpy_baseline
import pytest
import seuil
from harness import DTYPES, BenchmarkCase, compare_times, format_size, make_batch, make_test

RULE = seuil.Cost(fn=10, fp=1)


def sweep_with_numpy(y, _, magnitude):
    return numpy_baseline.numpy_sweep(y, magnitude)


#: Each job's heading on the performance page, its function, and NumPy's.
JOBS = {
    "sweep": (
        "`sweep` and `cost`",
        lambda y, score, _: seuil.sweep(y, score).cost(fn=10, fp=1),
        sweep_with_numpy,
    ),
    "best_threshold": (
        "`best_threshold`",
        lambda y, score, _: seuil.best_threshold(y, score, RULE),
        sweep_with_numpy,
    ),
    "roc_auc": (
        "`roc_auc`",
        lambda y, score, _: seuil.roc_auc(y, score),
        lambda y, score, _: numpy_baseline.numpy_auc(y, score),
    ),
}
#: Both sides of each size at which `tuning.rs` changes strategy, or another thread starts.
CUTOFF_SIZES = [(1 << bits) + step for bits in (11, 13, 16, 17, 19) for step in (-1, 1)]
QUICK_SHAPES = ("typical", "rare", "floor", "votes", "zipf", "clusters")
QUICK_SIZES = (1_000, 10_000, 100_000, 1_000_000)


def parametrize_grid(shapes, sizes):
    """The job varies fastest, so that the three jobs use one cached data set."""
    cases = [
        pytest.param(
            *(shape, dtype, rows, job),
            marks=[pytest.mark.quick] if shape in QUICK_SHAPES and rows in QUICK_SIZES else [],
        )
        for shape in shapes
        for dtype in DTYPES
        for rows in sizes
        for job in JOBS
    ]
    return pytest.mark.parametrize(("shape", "dtype", "rows", "job"), cases)


def measure_speedup(benchmark, shape, dtype, rows, job):
    def get_batch(round_index):
        # NumPy's sweep needs scores >= 0, so it gets their absolute values.
        batch = make_batch(shape, rows, dtype, round_index)
        return [(y, score, np.abs(score) if shape == "logits" else score) for y, score in batch]

    _, function, baseline = JOBS[job]
    duration = 0.01 + 2e-7 * min(rows, 10**6)
    seconds, times = compare_times(benchmark, function, {"NumPy": baseline}, get_batch, duration)
    return times["NumPy"] / seconds


@parametrize_grid(numpy_baseline.SHAPES + numpy_baseline.ADVERSARIAL_SHAPES, numpy_baseline.SIZES)
def test_shapes(benchmark, section, shape, dtype, rows, job):
    speedup = measure_speedup(benchmark, shape, dtype, rows, job)
    section.ratios[JOBS[job][0]][shape, dtype.__name__, rows] = speedup


@parametrize_grid(("typical", "rare", "floor", "votes"), CUTOFF_SIZES)
def test_cutoffs(benchmark, section, shape, dtype, rows, job):
    speedup = measure_speedup(benchmark, shape, dtype, rows, job)
    section.cutoff_ratios[f"{JOBS[job][0]} on {shape}, {rows:,} {dtype.__name__}"] = speedup


def make_rare_data(prevalence, rows, dtype):
    return lambda: numpy_baseline.make_workload("rare", rows, dtype, prevalence=prevalence)


test_few_positives = make_test(
    [
        BenchmarkCase(
            f"{area}, {prevalence:.2%} positive, {format_size(rows)} {dtype.__name__}",
            make_rare_data(prevalence, rows, dtype),
            getattr(seuil, area),
            {"NumPy": (numpy, target)},
            row=f"`{area}`, {format_size(rows)} rows, 0.01% to 2% positive",
        )
        for area, numpy in (
            ("roc_auc", numpy_baseline.numpy_auc),
            ("average_precision", numpy_baseline.numpy_average_precision),
        )
        for rows, target in ((70_000, 2), (10**7, 3))
        for prevalence in (0.0001, 0.001, 0.005, 0.02)
        for dtype in DTYPES
    ]
)
