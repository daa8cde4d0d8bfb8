"""A saved sweep loads unchanged or raises a descriptive error."""

import io
import os
import subprocess
import sys
import zipfile
from datetime import date
from pathlib import Path

import numpy as np
import pytest
import seuil
from fixtures.make_version3_files import make_groups, make_sweep
from hypothesis import given
from hypothesis import strategies as st
from seuil._sweep.storage import compute_checksum
from strategies import RADIOGRAPHS, B, samples

FIXTURES = Path(__file__).parents[1] / "fixtures"
VERSION_1_PATH = FIXTURES / "version1_sweep.npz"
VERSION_3_PATH, GROUPS_PATH = FIXTURES / "version3_sweep.npz", FIXTURES / "version3_groups.npz"
posix_only = pytest.mark.skipif(os.name != "posix", reason="uses resource limits and links")


@given(samples(dtypes=(np.float16, np.float32, np.float64)))
def test_save_and_load_round_trip(tmp_path, sample):
    accumulator = seuil.Accumulator(seuil.grid(0.1))
    accumulator.update(*sample)
    for curve in (seuil.sweep(*sample), accumulator.result()):
        curve.save(tmp_path / "shard")
        loaded = seuil.load(tmp_path / "shard")
        assert loaded == curve
        assert (loaded.thresholds.dtype, loaded.tp.dtype) == (
            curve.thresholds.dtype,
            curve.tp.dtype,
        )
        assert not loaded.tp.flags.writeable
        with np.load(tmp_path / "shard", allow_pickle=False) as archive:
            np.testing.assert_array_equal(archive["thresholds"], curve.thresholds)
    assert os.listdir(tmp_path) == ["shard"]


def test_version_1_files_load():
    assert seuil.load(VERSION_1_PATH) == seuil.sweep(*RADIOGRAPHS)
    binned = seuil.load(FIXTURES / "version1_binned.npz")
    assert binned.thresholds.dtype == np.float32
    assert binned.at([0.7, 0.3]) == seuil.Confusion(
        tp=[1, 2.5], fn=[1.5, 0], fp=[0, 1], tn=[1.5, 0.5]
    )


def test_version_3_files_load():
    assert seuil.load(VERSION_3_PATH) == make_sweep()
    actual, expected = seuil.load(GROUPS_PATH), make_groups()
    assert actual == expected
    assert repr(list(actual)) == repr(list(expected))
    assert [c.thresholds.dtype for c in actual.values()] == [
        c.thresholds.dtype for c in expected.values()
    ]
    days = seuil.load(FIXTURES / "version3_days.npz")
    assert days.table("positives")["day"].dtype == "M8[D]"
    assert days.roc_auc() == {(date(2024, 3, 1), "fr"): 1.0, (date(2024, 3, 2), "é"): 0.0}


def test_unweighted_file_takes_two_bytes_for_each_cut_beside_its_threshold(tmp_path):
    scores = np.append(np.arange(100_000, dtype=np.float32), np.zeros(70_000, np.float32))
    seuil.sweep(scores % 3 == 0, scores).save(tmp_path / "f")
    assert (tmp_path / "f").stat().st_size < 6.1 * 100_000


@pytest.mark.parametrize(
    ("path", "name", "change", "message"),
    [
        (VERSION_3_PATH, "steps", lambda a: a[:-1], "differ in length"),
        (VERSION_3_PATH, "steps", lambda a: a * 0, "has no rows"),
        (VERSION_3_PATH, "steps", lambda a: a | 1, r"thresholds\[0\] == inf"),
        (VERSION_3_PATH, "steps", lambda a: a.astype(int), "wrong type"),
        (VERSION_3_PATH, "large_steps", lambda a: a[:0], "damaged"),
        (VERSION_3_PATH, "large_steps", lambda a: -a, "damaged"),
        (VERSION_3_PATH, "large_steps", lambda a: a | 2**63 - 1, "damaged"),
        (VERSION_3_PATH, "thresholds", lambda a: np.append(a[:-1], a[-2]), "do not descend"),
        (GROUPS_PATH, "order", lambda a: a + 1, "a key has no sweep"),
        (GROUPS_PATH, "order", lambda a: a * 0, "two keys have one sweep"),
        (GROUPS_PATH, "order", lambda a: a[1:], "keys and sweeps differ"),
        (GROUPS_PATH, "keys.0", lambda _: np.zeros(len(make_groups())), "a key is repeated"),
        (GROUPS_PATH, "keys.0", lambda _: np.array(b'[{"eval": ["1"]}]'), "damaged"),
        (GROUPS_PATH, "block_count", lambda a: a + 2**60, "damaged"),
        (GROUPS_PATH, "1.tp", lambda a: -a, "counts decrease"),
    ],
)
def test_invalid_version_3_files_raise(tmp_path, path, name, change, message):
    with np.load(path) as original:
        np.savez(tmp_path / "f.npz", **{**original, name: change(original[name])})
    with pytest.raises(ValueError, match=message):
        seuil.load(tmp_path / "f.npz")


def test_key_that_cannot_be_saved_raises_before_writing(tmp_path):
    with pytest.raises(TypeError, match="frozenset, which cannot be saved"):
        seuil.Sweeps({frozenset(): make_sweep()}).save(tmp_path / "f")
    assert not os.listdir(tmp_path)


def write_modified_archive(path, checksum=True, **changes):
    with np.load(VERSION_1_PATH) as original:
        arrays = {**original, **changes}
    if checksum:
        converted = {name: np.asarray(value) for name, value in arrays.items()}
        arrays["checksum"] = compute_checksum({**converted, "version": np.array(1)})
    np.savez_compressed(path, **arrays)
    return path


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 4}, "format version 4.*Upgrade seuil"),
        ({"version": 0}, "version 0"),
        ({"format": "other"}, "not a saved sweep"),
        ({"tp": [0, 1, 2, 3, 3, 4, 4, 6, 6], "checksum": False}, "checksum"),
        ({"tp": [0, 1, 2, 3, 3, 4, 4, 5]}, "differ in length"),
        ({"tp": [1, 1, 2, 3, 3, 4, 4, 5, 5]}, r"thresholds\[0\] == inf"),
        ({"tp": [0, 2, 1, 3, 3, 4, 4, 5, 5]}, "counts decrease"),
        ({"tp": [0, 1, 1, 3, 3, 4, 4, 5, 5]}, "has no rows"),
        ({"tp": [0, 1, 2, 3, 3, 4, 4, 5, 2**63 - 1]}, "overflow"),
        ({"tp": np.arange(9.0)}, "wrong type"),
        ({"thresholds": [np.inf, 9, 8, np.nan, 6, 5, 4, 3, 2]}, "do not descend"),
        ({"thresholds": [np.inf, 9, 8, 7, 6, 5, 4, 3, -np.inf]}, "last threshold"),
        ({"tp": np.array([print] * 9), "checksum": False}, "damaged"),
    ],
)
def test_modified_files_raise(tmp_path, changes, message):
    assert seuil.load(write_modified_archive(tmp_path / "same.npz")) == seuil.load(VERSION_1_PATH)
    with pytest.raises(ValueError, match=message):
        seuil.load(write_modified_archive(tmp_path / "other.npz", **changes))


def test_oversized_array_header_raises(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<i8", "fortran_order": False, "shape": (2**50,)}
    )
    with (
        zipfile.ZipFile(VERSION_1_PATH) as source,
        zipfile.ZipFile(tmp_path / "huge.npz", "w") as destination,
    ):
        for name in source.namelist():
            destination.writestr(name, header.getvalue() if name == "tp.npy" else source.read(name))
    with pytest.raises(ValueError, match="tp claims a size"):
        seuil.load(tmp_path / "huge.npz")


@pytest.mark.parametrize(
    "path", [VERSION_1_PATH, VERSION_3_PATH, GROUPS_PATH], ids=lambda p: p.stem
)
@given(st.data())
def test_corrupted_file_raises_or_loads_unchanged(tmp_path, path, data):
    content = bytearray(path.read_bytes())
    offsets = st.integers(0, len(content) - 1)
    for offset, byte in data.draw(st.lists(st.tuples(offsets, st.integers(0, 255)), max_size=4)):
        content[offset] = byte
    (tmp_path / "f.npz").write_bytes(content[: data.draw(st.none() | offsets)])
    try:
        actual = seuil.load(tmp_path / "f.npz")
    except ValueError as error:
        actual = "is damaged" in str(error)
    assert actual is True or actual == seuil.load(path)


@posix_only
@pytest.mark.parametrize("action", ["SIG_IGN", "SIG_DFL"], ids=["disk full", "killed"])
def test_failed_save_preserves_existing_file(tmp_path, action):
    path = tmp_path / "shard.npz"
    seuil.sweep(*B).save(path)
    code = f"""
import resource, signal, sys, numpy as np, seuil
signal.signal(signal.SIGXFSZ, signal.{action})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
seuil.sweep(np.ones(50_000), np.arange(50_000)).save(sys.argv[1])
"""
    process = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True)
    assert seuil.load(path) == seuil.sweep(*B)
    if action == "SIG_IGN":
        assert "File too large" in process.stderr
        assert os.listdir(tmp_path) == ["shard.npz"]
    else:
        assert process.returncode < 0


@posix_only
def test_save_preserves_symlinks_and_permissions(tmp_path):
    (tmp_path / "real").touch(mode=0o600)
    (tmp_path / "link").symlink_to("real")
    seuil.sweep(*B).save(tmp_path / "link")
    assert seuil.load(tmp_path / "real") == seuil.sweep(*B)
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600
    with pytest.raises(FileNotFoundError, match=r"absent/shard\.npz"):
        seuil.sweep(*B).save(tmp_path / "absent" / "shard.npz")
