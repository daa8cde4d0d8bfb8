"""Times seuil through pytest-benchmark, alternating with its baselines on the same data."""

import functools
import multiprocessing
import re
import shutil
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import numpy_baseline
import pytest

DTYPES = (np.float32, np.float64)
#: Up to this many rows, each round has new data, so the branch predictor cannot learn it.
MAX_FRESH_ROWS = 300_000
MIN_ROUNDS, MAX_ROUNDS = 5, 100
#: A baseline slower than this runs only twice, the first time on memory that is not yet mapped.
SLOW_BASELINE_SECONDS = 1


@dataclass
class BenchmarkCase:
    """`data()` returns the arguments of every function. `baselines` maps a name to a function and
    a target, the minimum for its time over seuil's. Cases with the same `row` are one line of the
    performance page; by default, those that differ only in dtype are."""

    name: str
    data: Callable
    seuil: Callable
    baselines: dict = field(default_factory=dict)
    marks: tuple = ()
    row: str | None = None


@functools.lru_cache(maxsize=2)
def make_workload(shape, rows, dtype):
    return numpy_baseline.make_workload(shape, rows, dtype)


def format_size(rows):
    return f"{rows // 10**6}M" if rows >= 10**6 else f"{rows:,}"


def describe_data(shape, rows, dtype):
    """The name of a data set, and the function that makes it."""
    data = functools.partial(make_workload, shape, rows, dtype)
    data.make_batch = functools.partial(make_batch, shape, rows, dtype)
    return f"{shape} {format_size(rows)} {dtype.__name__}", data


def make_batch(shape, rows, dtype, round_index):
    """The data sets of one round, each with both classes. Their number depends only on `rows`,
    so that the times of different runs are comparable."""
    if rows > MAX_FRESH_ROWS:
        return [make_workload(shape, rows, dtype)]
    batch, seed = [], 10**6 * round_index
    while len(batch) < min(max(30_000 // rows, 1), 30):
        y, score = numpy_baseline.make_workload(shape, rows, dtype, seed := seed + 1)
        if y.any():
            batch.append((y, score))
    return batch


def time_call(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def call_on_batch(function, batch):
    for arguments in batch:
        function(*arguments)


def compare_times(benchmark, function, baselines, get_batch, seconds=0.7):
    """The minimum seconds per call of `function`, and of each of `baselines` by name.

    `benchmark` times `function` on `get_batch(round_index)`, for about `seconds` in all. The
    fixture takes one function per test, so the baselines run in its setup and teardown in turn:
    whichever runs first has cold caches.
    """
    times = {name: [] for name in baselines}

    def run_baselines(batch):
        for name, baseline in baselines.items():
            if len(times[name]) < 2 or min(times[name]) < SLOW_BASELINE_SECONDS:
                times[name].append(time_call(call_on_batch, baseline, batch)[1])

    def set_up():
        round_index = next(round_indices)
        batch = get_batch(round_index)
        if round_index % 2:
            run_baselines(batch)
        return (batch, round_index), {}

    def tear_down(batch, round_index):
        if not round_index % 2:
            run_baselines(batch)

    def warm_up(batch):
        call_on_batch(function, batch)
        run_baselines(batch)

    batch = get_batch(0)
    round_seconds = time_call(warm_up, batch)[1]
    round_count = int(np.clip(seconds / round_seconds, MIN_ROUNDS, MAX_ROUNDS))
    round_indices = iter(range(1, round_count + 1))
    benchmark.pedantic(
        lambda batch, _: call_on_batch(function, batch),
        setup=set_up,
        teardown=tear_down,
        rounds=round_count,
    )
    minimum = benchmark.stats["min"]
    benchmark.extra_info["calls_per_round"] = len(batch)
    benchmark.extra_info["speedups"] = {name: min(t) / minimum for name, t in times.items()}
    return minimum / len(batch), {name: min(t) / len(batch) for name, t in times.items()}


def read_memory(field):
    """Bytes, from /proc: VmRSS is in use, VmHWM is its peak, VmSize is mapped."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024


def measure_memory_growth(function, *arguments):
    """Return the result of the call, and its peak memory increase in bytes."""
    Path("/proc/self/clear_refs").write_text("5")
    before = read_memory("VmRSS")
    return function(*arguments), read_memory("VmHWM") - before


def run_in_subprocess(function, *arguments):
    """Calls a function in a new process, which isolates its memory and its resource limits."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def run_proc(code, columns, directory):
    """The numbers that R prints for `code`, with pROC loaded and `columns` in the matrix `m`."""
    if not shutil.which("Rscript") or subprocess.call(["Rscript", "-e", "library(pROC)"]):
        pytest.skip("needs R with pROC")
    matrix = np.array(columns, float)
    matrix.tofile(directory / "rows")
    setup = f'm <- matrix(readBin("rows", "double", {matrix.size}), ncol = {len(columns)})'
    command = ["Rscript", "-e", f"library(pROC); {setup}; {code}"]
    return [float(word) for word in subprocess.check_output(command, cwd=directory).split()]


def make_test(cases):
    """A test function that benchmarks each case."""

    @pytest.mark.parametrize("case", [pytest.param(c, id=c.name, marks=c.marks) for c in cases])
    def test(benchmark, record, case):
        get_batch = getattr(case.data, "make_batch", None)
        if get_batch is None:
            batch = [case.data()]
            get_batch = lambda _: batch  # noqa: E731
        functions = {name: function for name, (function, _) in case.baselines.items()}
        seconds, times = compare_times(benchmark, case.seuil, functions, get_batch)
        baselines = {name: (times[name], target) for name, (_, target) in case.baselines.items()}
        record(case.row or re.sub(r" float(32|64)$", "", case.name), seconds, baselines)

    return test
