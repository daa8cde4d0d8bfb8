"""Thread limits. Threads are counted in a subprocess."""

import os
import subprocess
import sys

import pytest

HAS_TWO_CORES = sys.platform == "linux" and len(os.sched_getaffinity(0)) > 1
THREAD_COUNT_SCRIPT = """
import os, threading, numpy as np, seuil
rng = np.random.default_rng(0)
y, score = rng.random(500_000) < 0.2, rng.random(500_000)
all_cores = os.sched_getaffinity(0)

def uses_worker_threads(cores=all_cores, **variables):
    for name in ("SEUIL_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.pop(name, None)
    os.environ.update(variables)
    os.sched_setaffinity(0, cores)
    stop, thread_ids = threading.Event(), set()

    def poll_thread_ids():
        while not stop.is_set():
            thread_ids.update(os.listdir("/proc/self/task"))

    initial_ids = set(os.listdir("/proc/self/task"))
    watcher = threading.Thread(target=poll_thread_ids)
    watcher.start()
    for _ in range(15):
        seuil.sweep(y, score)
    stop.set()
    watcher.join()
    return len(thread_ids - initial_ids) > 1

print(*[
    uses_worker_threads({min(all_cores)}),
    uses_worker_threads(),
    uses_worker_threads({min(all_cores)}),
    uses_worker_threads(OMP_NUM_THREADS="1"),
    uses_worker_threads(OMP_NUM_THREADS="1,4"),
    uses_worker_threads(OMP_NUM_THREADS="nonsense"),
    uses_worker_threads(OMP_NUM_THREADS="1", SEUIL_NUM_THREADS="2"),
    uses_worker_threads(OMP_NUM_THREADS="2", SEUIL_NUM_THREADS="1"),
])
"""


@pytest.mark.skipif(not HAS_TWO_CORES, reason="needs Linux and two cores")
def test_thread_limit_tracks_affinity_and_environment_changes():
    actual = subprocess.check_output(
        [sys.executable, "-c", THREAD_COUNT_SCRIPT], text=True, timeout=120
    )
    assert actual == "False True False False False True True False\n"
