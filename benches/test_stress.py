"""Stress tests. Each case runs in a separate process."""

import multiprocessing
import os
import resource
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import seuil
from harness import read_memory, run_in_subprocess, time_call
from numpy_baseline import make_workload, numpy_confusion

pytestmark = pytest.mark.large
RULE = seuil.Cost(fn=10, fp=1)


def make_large_input(parts=30):
    y, score = np.empty((parts, 10**7), bool), np.empty((parts, 10**7))
    for part in range(parts):
        y[part], score[part] = make_workload("typical", 10**7, np.float64, seed=part)
    return y.ravel(), score.ravel()


def measure_huge_call():
    y, score = make_large_input()
    before = read_memory("VmRSS")
    # On a virtual machine, the first access to memory that was not used recently is slow.
    first = time_call(seuil.sweep, y, score)[1]
    curve, second = time_call(seuil.sweep, y, score)
    peak = (read_memory("VmHWM") - before) / len(y)
    choice = curve.best(RULE)
    counts = choice.tp, choice.tp + choice.fp, choice.positives
    assert counts == numpy_confusion(y, score, choice.threshold)
    return f"300M float64 rows: {first:.1f} s, then {second:.1f} s, peak {peak:.1f} bytes a row"


def measure_eight_threads():
    inputs = [make_workload("typical", 10**7, np.float64, seed) for seed in range(8)]
    expected, sequential_seconds = time_call(lambda: [seuil.sweep(*pair) for pair in inputs])
    with ThreadPoolExecutor(8) as pool:
        actual, parallel_seconds = time_call(
            lambda: list(pool.map(lambda pair: seuil.sweep(*pair), inputs))
        )
    assert actual == expected
    return (
        f"eight sweeps of 10M rows: {parallel_seconds:.2f} s on eight threads, "
        f"{sequential_seconds:.2f} s in turn"
    )


def measure_concurrent_writes():
    y, score = make_workload("logits", 10**6, np.float64)
    stop, outcomes = threading.Event(), Counter()

    def mutate_scores():
        while not stop.is_set():
            np.negative(score, out=score)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(mutate_scores)
        for job in [seuil.sweep, seuil.roc_auc, partial(seuil.best_threshold, rule=RULE)] * 1000:
            try:
                job(y, score)
                outcomes["returned"] += 1
            except RuntimeError as error:
                outcomes[str(error)[:17]] += 1
        stop.set()
    assert set(outcomes) <= {"returned", "the input changed"}
    raised, returned = outcomes["the input changed"], outcomes["returned"]
    return (
        f"3,000 calls while a thread writes to the scores: {raised:,} raised, {returned:,} returned"
    )


def compute_auc_for_seed(seed):
    return seuil.sweep(*make_workload("typical", 10**6, np.float64, seed)).roc_auc()


def measure_process_pools():
    expected, seconds = [*map(compute_auc_for_seed, range(64))], {}
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(4) as pool:
            actual, seconds[method] = time_call(pool.map, compute_auc_for_seed, range(64))
        assert actual == expected
    return "64 sweeps of 1M rows in four processes: " + ", ".join(
        f"{method} {duration:.1f} s" for method, duration in seconds.items()
    )


def measure_memory_caps():
    y, score = make_workload("typical", 10**7, np.float64)
    limits, failed_limits, expected = (
        resource.getrlimit(resource.RLIMIT_AS),
        [],
        seuil.roc_auc(y, score),
    )
    for headroom_mb in range(2, 400, 2):
        resource.setrlimit(
            resource.RLIMIT_AS, (read_memory("VmSize") + headroom_mb * 10**6, limits[1])
        )
        try:
            assert seuil.sweep(y, score).roc_auc() == expected
        except MemoryError:
            failed_limits.append(headroom_mb)
        resource.setrlimit(resource.RLIMIT_AS, limits)
    return (
        f"10M rows under 199 caps of 2 to 398 MB spare: MemoryError under {len(failed_limits)}, "
        f"up to {max(failed_limits)} MB; the right answer under the rest"
    )


def measure_interrupt_latency():
    y, score = make_large_input(10)
    subset = y[: 10**7], score[: 10**7]
    jobs = {
        "bootstrap of 10M rows": partial(seuil.bootstrap, *subset, "roc_auc", n_resamples=10**5),
        "sweep of 100M rows": partial(seuil.sweep, y, score),
    }

    def measure_latency(job, delay):
        threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()
        start = time.perf_counter()
        try:
            while True:
                job()
        except KeyboardInterrupt:
            return time.perf_counter() - start - delay

    return "longest wait after Ctrl-C: " + ", ".join(
        f"{name} {max(measure_latency(job, delay) for delay in (0.02, 0.3, 0.9, 2)):.2f} s"
        for name, job in jobs.items()
    )


def measure_memory_leak():
    y, score = make_workload("typical", 10_000, np.float64)
    score_with_nan = np.append(score[1:], np.nan)

    def run_rounds(round_count):
        for _ in range(round_count):
            seuil.sweep(y, score).cost(fn=10, fp=1)
            seuil.best_threshold(y, score, RULE)
            seuil.confusion_at(y, score, [0.3, 0.5])
            with pytest.raises(ValueError, match="NaN"):
                seuil.roc_auc(y, score_with_nan)
        return read_memory("VmRSS")

    before = run_rounds(1000)
    growth_kb = (run_rounds(100_000) - before) // 1024
    return f"100,000 rounds of four calls, one rejected: {growth_kb} kB more"


CASES = [
    measure_huge_call,
    measure_eight_threads,
    measure_concurrent_writes,
    measure_process_pools,
    measure_memory_caps,
]


@pytest.mark.parametrize("case", [*CASES, measure_interrupt_latency, measure_memory_leak])
def test_stress(figures, case):
    figures.append(run_in_subprocess(case))
