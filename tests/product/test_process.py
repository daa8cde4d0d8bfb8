"""Forks, threads and memory limits. Cases that could crash or hang run in a subprocess."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import seuil
from entry_points import ENTRY_POINTS
from strategies import make_large_sample

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses fork and /proc")
PRELUDE = """
import os, numpy as np, seuil
rng = np.random.default_rng(0)
y, score = rng.random(2_000_000) < 0.2, rng.random(2_000_000)
"""


def run_script(code):
    command = [sys.executable, "-c", PRELUDE + code]
    return subprocess.run(
        command, check=True, timeout=120, text=True, stdout=subprocess.PIPE
    ).stdout


@linux_only
def test_forked_child_can_sweep():
    code = """
curve = seuil.sweep(y, score)
if not os.fork():
    os._exit(seuil.sweep(y, score) != curve)
print(os.wait()[1])
"""
    assert run_script(code) == "0\n"


@linux_only
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_sweep_runs_in_process_pools(method):
    code = f"""
import multiprocessing
curve = seuil.sweep(y, score)
with multiprocessing.get_context("{method}").Pool(2) as pool:
    print(pool.starmap(seuil.sweep, [(y, score)] * 2) == [curve] * 2)
"""
    assert run_script(code) == "True\n"


@linux_only
def test_allocation_failure_raises_memory_error_without_abort():
    code = """
import resource
by, outcomes = rng.integers(500_000, size=len(y)), set()
groups = seuil.sweep_groups(score < 1 - 1e-5, -score, by % 2)
operations = [
    lambda: seuil.sweep(y, score).cost(fn=10, fp=1),
    lambda: seuil.sweep(y, score, score),
    lambda: seuil.best_threshold(y, score, seuil.Youden()),
    lambda: seuil.sweep_groups(y, score, by).roc_auc(),
    lambda: groups.best(seuil.Cost(fn=0, fp=1)),
]
hard = resource.getrlimit(resource.RLIMIT_AS)[1]
for headroom_mib in range(1, 100, 7):
    for operation in operations:
        used_bytes = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used_bytes + (headroom_mib << 20), hard))
        try:
            operation()
            outcomes.add("done")
        except MemoryError:
            outcomes.add("MemoryError")
        resource.setrlimit(resource.RLIMIT_AS, (hard, hard))
print(*sorted(outcomes))
"""
    assert run_script(code) == "MemoryError done\n"


def test_concurrent_sweeps_match_serial_sweeps():
    inputs = [make_large_sample("signed", 200_000, seed=seed) for seed in range(8)]
    with ThreadPoolExecutor(8) as pool:
        actual = list(pool.map(lambda pair: seuil.sweep(*pair), inputs * 3))
    assert actual == [seuil.sweep(*pair) for pair in inputs] * 3


@pytest.mark.parametrize("entry", ENTRY_POINTS)
def test_concurrent_input_mutation_affects_only_that_call(entry):
    y, score = make_large_sample("signed", 300_000)
    expected, stop = ENTRY_POINTS[entry](y, score), threading.Event()
    mutated_scores = score.copy()

    def negate_scores():
        while not stop.is_set():
            np.negative(mutated_scores, out=mutated_scores)

    writer = threading.Thread(target=negate_scores)
    writer.start()
    messages = set()
    try:
        for _ in range(10):
            try:
                ENTRY_POINTS[entry](y, mutated_scores)
            except RuntimeError as error:
                messages.add(str(error)[:17])
    finally:
        stop.set()
        writer.join()
    assert messages <= {"the input changed"}
    assert ENTRY_POINTS[entry](y, score) == expected
