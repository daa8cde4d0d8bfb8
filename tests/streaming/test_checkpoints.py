"""Label consistency of shards, pickle compatibility, and accumulator copies during an update."""

import contextlib
import enum
import itertools
import os
import pickle
import pickletools
import subprocess
import sys
import tracemalloc
import zipfile
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import seuil
from fixtures import make_pickles
from strategies import RADIOGRAPHS, B, assert_same_sweep

FIXTURES = Path(__file__).parents[1] / "fixtures"
Status = enum.Enum("Status", ["ILL", "WELL"])


def save_and_load(curve, directory):
    curve.save(directory / "shard.npz")
    return seuil.load(directory / "shard.npz")


def make_binned_sweep(y, score, pos_label=None):
    accumulator = seuil.Accumulator([0.5], pos_label=pos_label)
    accumulator.update(y, score)
    return accumulator.result()


SWEEP_FACTORIES = {
    "sweep": seuil.sweep,
    "binned": make_binned_sweep,
    "group": lambda y, s, **k: seuil.sweep_groups(y, s, [0] * len(s), **k)[0],
    "column": lambda y, s, **k: seuil.sweep_columns(y, {"m": s}, **k)["m"],
}


@pytest.mark.parametrize("make_sweep", SWEEP_FACTORIES.values(), ids=SWEEP_FACTORIES)
@pytest.mark.parametrize(
    "round_trip", [lambda c, _: c, save_and_load, lambda c, _: pickle.loads(pickle.dumps(c))]
)
@pytest.mark.parametrize(
    ("a", "b"),
    [("a", "b"), (0, 1), (False, True), (b"a", b"b"), (date(2020, 1, 1), date.max), tuple(Status)],
)
def test_merging_shards_with_different_pos_label_raises(tmp_path, make_sweep, round_trip, a, b):
    first, second = (
        round_trip(make_sweep([a, b], [0.1, 0.9], pos_label=p), tmp_path) for p in (a, b)
    )
    assert seuil.merge([second, make_sweep([a], [0.2], pos_label=b)]).negatives == 2
    with pytest.raises(ValueError, match="one pos_label"):
        seuil.merge([seuil.merge([first, first]), second])


def test_merging_shard_with_misspelled_label_raises(tmp_path):
    shards = [seuil.sweep(y, [0.1, 0.9], pos_label="ill") for y in (["Ill"] * 2, ["ok", "ill"])]
    with pytest.raises(ValueError, match="third label, 'ok'"):
        seuil.merge([save_and_load(shard, tmp_path) for shard in shards])


def test_shards_with_equal_labels_of_different_types_or_no_labels_merge():
    shards = [
        seuil.sweep(np.array(B[0], dtype), B[1], pos_label=dtype(1)) for dtype in (bool, np.float32)
    ]
    assert seuil.merge([*shards, seuil.sweep(*B)]).positives == 6
    text_labeled = seuil.sweep(["ok", "ill"], [0.1, 0.9], pos_label="ill")
    version_1 = seuil.load(FIXTURES / "version1_sweep.npz")
    assert (
        seuil.merge(
            [version_1, seuil.sweep([], []), seuil.from_counts([1], [1], [1]), text_labeled]
        ).positives
        == 7
    )


def test_version_2_file_loads():
    actual = seuil.load(FIXTURES / "version2_sweep.npz")
    assert actual == seuil.sweep(*RADIOGRAPHS)
    with pytest.raises(ValueError, match="positive label is 'ill'"):
        seuil.merge([actual, seuil.sweep(*B)])


@pytest.mark.parametrize("version", [1, 2])
def test_pickles_of_every_version_load(version):
    loaded = pickle.loads((FIXTURES / f"version{version}.pickle").read_bytes())
    for name, expected in make_pickles.make_objects().items():
        actual = loaded.pop(name)
        if isinstance(expected, seuil.Accumulator):
            for accumulator in (actual, expected):
                accumulator.update(["ill" if name == "accumulator" else 1], np.float32([0.5]))
            if name == "accumulator":
                with pytest.raises(seuil.InputError, match="third label"):
                    actual.update(["Well"], [0.5])
            actual, expected = actual.result(), expected.result()
        assert actual == expected, name
        assert (actual.thresholds.dtype, actual.tp.dtype) == (
            expected.thresholds.dtype,
            expected.tp.dtype,
        )
    assert not loaded


def test_version_1_result_pickles_load():
    loaded = pickle.loads((FIXTURES / "version1_results.pickle").read_bytes())
    expected = make_pickles.make_results()
    for results in (loaded, expected):
        accumulator = results["float32 labels"]
        accumulator.update(np.float32([0.2]), [0.5])
        results["float32 labels"] = accumulator.result()
    assert loaded == expected
    assert repr(loaded) == repr(expected)


def test_pickles_reference_no_private_module():
    operations = pickletools.genops(pickle.dumps(make_pickles.make_objects()))
    assert [text for _, text, _ in operations if str(text).startswith("seuil._")] == []


def test_archive_member_with_unbounded_compression_ratio_is_rejected(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("format.npy", bytes(1000))
    with pytest.raises(ValueError, match="method that NumPy does not use"):
        seuil.load(tmp_path / "a.npz")


def test_integer_threshold_count_raises():
    with pytest.raises(TypeError, match=r"seuil\.grid\(1 / 200\)"):
        seuil.Accumulator(thresholds=200)
    assert len(seuil.Accumulator([200]).result()) == len(seuil.Accumulator(0.5).result()) == 3


@pytest.mark.parametrize("thresholds", [None, [0.5]])
def test_rounding_error_does_not_grow_with_update_count(thresholds):
    accumulator, update_count = seuil.Accumulator(thresholds), 20_000
    y, score, weights = np.array([True, False]), np.array([0.9, 0.1]), np.array([0.1, 0.7])
    for _ in range(update_count):
        accumulator.update(y, score, weights)
        actual = accumulator.result()
    # Sequential summation would have an error of 4e-13 here, which grows with `update_count`.
    assert (actual.positives, actual.negatives) == pytest.approx(
        update_count * weights, rel=5e-14, abs=0
    )


def test_small_accumulator_allocates_under_20_kb():
    tracemalloc.start()
    accumulator = seuil.Accumulator()
    accumulator.update(*RADIOGRAPHS)
    allocated_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert allocated_bytes < 20_000
    assert_same_sweep(accumulator.result(), seuil.sweep(*RADIOGRAPHS))


@pytest.mark.parametrize("handler", ["checkpoint", "update", "interrupt"])
@pytest.mark.parametrize("columns", [None, 1])
def test_accumulator_is_consistent_after_signal_at_any_line(monkeypatch, handler, columns):
    """A signal handler runs between bytecodes, on the thread that holds the lock."""
    monkeypatch.setattr("seuil._streaming.accumulator.BUFFER_ROWS", 1 if columns else 12)
    y, score = np.array([[True], [False]] * 2), np.arange(4.0)[:, None]

    def get_positive_count(accumulator):
        return (accumulator.result()[0] if columns else accumulator.result()).positives

    def handle_signal():
        nonlocal added_positives
        if handler == "interrupt":
            raise KeyboardInterrupt
        if handler == "checkpoint":
            assert get_positive_count(
                pickle.loads(pickle.dumps(accumulator))
            ) - added_positives in (0, 2)
            return
        with contextlib.suppress(RuntimeError):
            accumulator.update(y, score)
            added_positives += 2

    def trace_event(frame, event, _):
        if "_streaming" not in frame.f_code.co_filename:
            return None
        # An interrupt arrives only as a function starts or a call returns.
        if handler != "interrupt" or event == "call":
            events.append(event)
            if len(events) == signal_event_number:
                handle_signal()
        return trace_event

    # The last batch covers each buffer state: unallocated, resized, spare capacity and full.
    for prior_batch_count in range(5):
        for signal_event_number in itertools.count(1):
            accumulator, events, added_positives = (
                seuil.Accumulator(columns=columns),
                [],
                2 * prior_batch_count,
            )
            for _ in range(prior_batch_count):
                accumulator.update(y, score)
            try:
                sys.settrace(trace_event)
                accumulator.update(y, score)
                added_positives += 2
                accumulator.result()
            except KeyboardInterrupt:
                pass
            finally:
                sys.settrace(None)
            assert events
            accumulator.update(y, score)
            assert get_positive_count(accumulator) == added_positives + 2
            if len(events) < signal_event_number:
                break


def test_reordered_columns_between_batches_raise():
    y, frame = [0, 1], pd.DataFrame({"a": [0.1, 0.9], "b": [0.8, 0.2]})
    accumulator, other = seuil.Accumulator(columns=2), seuil.Accumulator(columns=2)
    accumulator.update(y, frame)
    accumulator.update(y, frame.to_numpy())
    accumulator = pickle.loads(pickle.dumps(accumulator))
    other.update(y, frame[["b", "a"]])
    with pytest.raises(ValueError, match="'b' has index 1 in some batches and 0"):
        accumulator.update(y, frame[["b", "a"]])
    with pytest.raises(ValueError, match="same order"):
        accumulator.merge(other)
    with pytest.raises(ValueError, match="where and y_score have different column names"):
        accumulator.update(y, frame, where=frame[["b", "a"]] > 0.15)
    assert accumulator.result().roc_auc() == {0: 1, 1: 0}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
def test_fork_during_concurrent_update_leaves_consistent_state():
    code = """
import os, threading, numpy as np, seuil
accumulator, done = seuil.Accumulator(), threading.Event()
y, score = np.ones(200_000, bool), np.arange(200_000.0)
def update_until_done():
    while not done.is_set():
        accumulator.update(y, score)
thread = threading.Thread(target=update_until_done)
thread.start()
statuses = []
for _ in range(10):
    if not (child := os.fork()):
        accumulator.update(y, score)
        os._exit(accumulator.result().positives % 200_000 != 0)
    statuses.append(os.waitpid(child, 0)[1])
done.set()
assert not any(statuses)
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", code], check=True, timeout=100)


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_memory_error_in_result_loses_no_rows():
    code = """
import resource, numpy as np, seuil
rng = np.random.default_rng(0)
y, score = rng.random((12, 200_000)) < 0.3, rng.normal(size=(12, 200_000))
expected, failures = seuil.sweep(y.ravel(), score.ravel()), 0
limits = resource.getrlimit(resource.RLIMIT_AS)
for headroom_mib in (0, 8, 16, 24):
    accumulator = seuil.Accumulator()
    for batch in zip(y, score):
        accumulator.update(*batch)
    used_bytes = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used_bytes + headroom_mib * 2**20, limits[1]))
    try:
        accumulator.result()
    except MemoryError:
        failures += 1
    resource.setrlimit(resource.RLIMIT_AS, limits)
    assert accumulator.result() == expected
assert failures
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=100)


class AccumulatorSubclass(seuil.Accumulator):
    def __init__(self, name):
        super().__init__(pos_label=name)


def test_subclass_with_custom_constructor_pickles():
    accumulator = pickle.loads(pickle.dumps(AccumulatorSubclass("ill")))
    accumulator.update(["ill", "ok"], [0.9, 0.1])
    assert (type(accumulator), accumulator.result().roc_auc()) == (AccumulatorSubclass, 1)


def test_unaligned_out_of_band_pickle_buffers_load():
    def round_trip_unaligned(result):
        buffers = []
        payload = pickle.dumps(result, 5, buffer_callback=buffers.append)
        return pickle.loads(payload, buffers=[memoryview(b"." + bytes(b))[1:] for b in buffers])

    curve, groups = seuil.sweep(*B), seuil.sweep_groups(*B, [1, 1, 2, 2])
    assert round_trip_unaligned(curve) == curve
    assert round_trip_unaligned(groups).roc_auc() == groups.roc_auc()
    assert round_trip_unaligned(curve.at([0.1, 0.5])).ppv.tolist() == [0.5, 0.5]
