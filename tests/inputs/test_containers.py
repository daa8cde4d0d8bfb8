"""The same values give the same result for every container, dtype and memory layout."""

import array
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import seuil
from entry_points import ENTRY_POINTS
from strategies import B

_rng = np.random.default_rng(0)
Y = _rng.random(1500) < 0.4
# Eighths are exact in every float type.
S = (_rng.integers(-3, 8, len(Y)) + 2 * Y) / 8
W = _rng.integers(0, 4, len(Y))
TEXT_LABELS = np.where(Y, "cancer", "healthy")


def make_unaligned(values):
    return np.frombuffer(b"x" + values.tobytes(), values.dtype, offset=1)


def make_chunked_array(values):
    sliced_array = pa.array(np.concatenate([values[:3], values]))[3:]
    return pa.chunked_array(
        [sliced_array[:5], sliced_array[5:5], sliced_array[5:1100], sliced_array[1100:]]
    )


class DLPackTensor:
    """A tensor that implements only the DLPack protocol and `__len__`."""

    def __init__(self, values, device=1):
        self.values, self.device_type = values, device

    def __len__(self):
        return len(self.values)

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.device_type, 0


CONTAINERS = {
    "list": np.ndarray.tolist,
    "objects": lambda v: v.astype(object),
    "reversed": lambda v: v[::-1].copy()[::-1],
    "second of two": lambda v: np.column_stack([v, v])[:, 1],
    "third of three": lambda v: np.column_stack([v, v, v])[:, 2],
    "one column": lambda v: v[:, None],
    "unaligned": make_unaligned,
    "swapped": lambda v: v.astype(v.dtype.newbyteorder()),
    "unmasked": np.ma.masked_array,
    "pandas": pd.Series,
    "pandas index": pd.Index,
    "pandas array": pd.array,
    "pandas nullable": lambda v: pd.Series(pd.array(v)),
    "pandas arrow": lambda v: pd.Series(pd.arrays.ArrowExtensionArray(make_chunked_array(v))),
    "pandas categorical": lambda v: pd.Series(v, dtype="category"),
    "pandas frame": lambda v: pd.DataFrame({"a": v}),
    "polars": pl.Series,
    "polars chunked": lambda v: pl.concat([pl.Series(v[:7]), pl.Series(v)[7:]], rechunk=False),
    "polars frame": lambda v: pl.DataFrame({"a": v}),
    "arrow": pa.array,
    "arrow chunked": make_chunked_array,
    "arrow table": lambda v: pa.table({"a": v}),
    "arrow dictionary": lambda v: pa.chunked_array(
        [c.dictionary_encode() for c in make_chunked_array(v).chunks]
    ),
}


@pytest.mark.parametrize("entry", ENTRY_POINTS)
@pytest.mark.parametrize("container_name", [*CONTAINERS, "dlpack"])
def test_result_is_independent_of_container(entry, container_name):
    call, wrap = ENTRY_POINTS[entry], CONTAINERS.get(container_name, DLPackTensor)
    assert call(wrap(Y), wrap(S), sample_weight=wrap(W)) == call(Y, S, sample_weight=W)
    assert call(wrap(Y + 1), wrap(S), pos_label=2) == call(Y, S)


@pytest.mark.parametrize(
    "container_name", [*CONTAINERS, "polars categorical", "polars enum", "strings"]
)
def test_text_labels_and_group_keys_are_independent_of_container(tuning_profile, container_name):
    wrap = {
        **CONTAINERS,
        "polars categorical": lambda v: pl.Series(v, dtype=pl.Categorical),
        "polars enum": lambda v: pl.Series(v, dtype=pl.Enum(["unused", "healthy", "cancer"])),
        "strings": lambda v: v.astype(np.dtypes.StringDType()),
    }[container_name]
    assert seuil.sweep(wrap(TEXT_LABELS), S, pos_label="cancer") == seuil.sweep(Y, S)
    groups = seuil.sweep_groups(W > 1, S, wrap(TEXT_LABELS))
    assert list(groups) == ["cancer", "healthy"]
    assert groups["cancer"] == seuil.sweep(W[Y] > 1, S[Y])


@pytest.mark.parametrize(
    "dtype",
    ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "g", ">i4", ">f4"],
)
def test_numeric_dtypes_match_float64(cpu_backend, dtype):
    y, score, weight = (column.astype(dtype) for column in (Y, W[::-1], W))
    curve = seuil.sweep(y, score, weight)
    assert curve == seuil.sweep(Y, score.astype(float), weight.astype(float))
    expected_dtype = np.dtype(dtype).newbyteorder("=") if dtype[-2:] in ("f2", "f4") else np.float64
    assert curve.thresholds.dtype == expected_dtype


def test_every_finite_float16_is_a_threshold(cpu_backend):
    score = np.arange(2**16, dtype=np.uint16).view(np.float16)
    score = score[np.isfinite(score)]
    curve = seuil.sweep(np.ones(len(score)), score)
    np.testing.assert_array_equal(curve.thresholds[1:], np.unique(score)[::-1])


@pytest.mark.parametrize(
    ("y", "pos_label"),
    [
        ([1, 2, 1, 2], 2),
        ([-1, 1, -1, 1], 1),
        ([True, False, True, False], False),
        ([2**63, 2**63 + 1] * 2, 2**63 + 1),
        (np.float32([0.1, 0.7] * 2), 0.7),
        ([b"no", b"yes"] * 2, b"yes"),
        (np.uint8([0, 7, 0, 255]).view(bool), None),
        (array.array("b", B[0]), None),
    ],
)
def test_pos_label_selects_positive_class(y, pos_label):
    assert seuil.roc_auc(y, B[1], pos_label=pos_label) == 0.75


def test_shard_without_positive_label_is_accepted():
    assert seuil.sweep(["healthy"] * 2, [0.1, 0.2], pos_label="cancer").negatives == 2


def test_large_integers_exact_in_float64_are_accepted():
    assert seuil.sweep([0, 1], [-(2**63), 2**60]).thresholds.tolist() == [np.inf, 2**60, -(2**63)]


@pytest.mark.parametrize(
    "scores",
    [
        [False, True, True],
        [0, 1, 2],
        [0.0, 1.5, 1e300],
        [0, 0.5, 2],
        [0.25, 1, True],
        [True, 0.5, 2],
        [False, 3, 2],
        [1, 2**63, 2**64],
        [0.5, np.float32(0.25), np.float64(0.75)],
    ],
)
def test_homogeneous_and_mixed_lists_match_float64_array(scores):
    assert seuil.sweep([0, True, 1.0], scores) == seuil.sweep([0, 1, 1], np.array(scores, float))


def test_unrelated_pandas_indexes_pair_by_position():
    assert seuil.roc_auc(pd.Series(B[0], index=[9, 5, 7, 2]), pd.Series(B[1])) == 0.75


def test_memory_mapped_scores_match_in_memory_scores(tmp_path):
    np.save(tmp_path / "s.npy", S)
    assert seuil.sweep(Y, np.load(tmp_path / "s.npy", mmap_mode="r")) == seuil.sweep(Y, S)


@pytest.mark.parametrize(
    "make_frame", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch, dict]
)
def test_sweep_columns_accepts_score_tables(make_frame):
    actual = seuil.sweep_columns(Y, make_frame({"up": S, "down": -S}))
    assert dict(actual) == {"up": seuil.sweep(Y, S), "down": seuil.sweep(Y, -S)}


class DeviceTensor(DLPackTensor):
    """Exports its values only if asked for a copy on the host, as a GPU array does."""

    def __dlpack__(self, *, dl_device=None, **options):
        if dl_device != (1, 0):
            raise BufferError("the values are on the device")
        return super().__dlpack__(**options)


class CupyLikeArray(DLPackTensor):
    def __dlpack__(self, **options):
        raise BufferError("the values are on the device")

    def get(self):
        return self.values.copy()


@pytest.mark.parametrize("tensor_type", [DeviceTensor, CupyLikeArray])
@pytest.mark.parametrize("entry", ENTRY_POINTS)
def test_array_on_a_device_is_copied_to_the_host(tensor_type, entry):
    y, scores = (tensor_type(values, device=2) for values in (Y, S))
    np.testing.assert_equal(ENTRY_POINTS[entry](y, scores), ENTRY_POINTS[entry](Y, S))


def test_import_loads_no_third_party_module_except_numpy():
    code = """
import sys, numpy
before, ordinary = set(sys.modules), sys.stdlib_module_names | {"numpy"}
import seuil
seuil.sweep([0, 1], [0.1, 0.2]).best(seuil.Youden())
print(*{m.partition(".")[0] for m in set(sys.modules) - before} - ordinary)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["seuil"]
