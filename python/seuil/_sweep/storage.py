"""The arrays of a saved or pickled table, which `docs/scale.md` describes."""

import zlib
from typing import Literal, NamedTuple

import numpy as np

from seuil import _core
from seuil._inputs.dtypes import DTYPES_BY_NAME, get_dtype_name, get_kernel_dtype
from seuil._inputs.label_pair import UNKNOWN_LABELS, LabelPair
from seuil._typing import Array, Dtype, IndexArray
from seuil._utils.npz import ArrayReader
from seuil._utils.records import NewerVersionError
from seuil._utils.versioned_json import require

#: The version of a file. Up to version 2, and in a sweep's pickle, the counts are plain columns.
FILE_VERSION = 3
_PLAIN_VERSION = 2
SWEEP_FORMAT, BINNED_FORMAT, SWEEPS_FORMAT = "seuil.sweep", "seuil.binned", "seuil.sweeps"
_START_PROBLEM = "expected thresholds[0] == inf and tp[0] == fp[0] == 0"
_COLUMNS = ("thresholds", "tp", "fp")
#: The arrays of text in each version.
_TEXT_MEMBERS = {1: ("format",), 2: ("format", "precision", "labels")}


class StoredTable(NamedTuple):
    """A table as plain columns."""

    kind: str
    thresholds: Array
    tp: Array
    fp: Array
    dtype: Dtype
    labels: LabelPair

    def to_arrays(self) -> dict[str, Array]:
        columns = self.thresholds, self.tp, self.fp
        return {
            "format": np.array(self.kind),
            "version": np.array(_PLAIN_VERSION, "<i8"),
            "precision": np.array(get_dtype_name(self.dtype)),
            "labels": np.array(self.labels.to_json()),
            **{name: _to_byte_order(c, "<") for name, c in zip(_COLUMNS, columns, strict=True)},
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> StoredTable:
        version = arrays["version"].item()
        if version > _PLAIN_VERSION:
            raise NewerVersionError("this pickle", version, _PLAIN_VERSION)
        thresholds, tp, fp = (_to_byte_order(arrays[name], "=") for name in _COLUMNS)
        dtype, labels = thresholds.dtype, UNKNOWN_LABELS
        if version > 1:
            dtype = DTYPES_BY_NAME[arrays["precision"].item()]
            labels = LabelPair.from_json(arrays["labels"].item())
        return cls(arrays["format"].item(), thresholds, tp, fp, dtype, labels)


def make_header(kind: str) -> dict[str, Array]:
    return {"format": np.array(kind), "version": np.array(FILE_VERSION, np.int64)}


def encode_tables(tables: _core.Tables, dtype: Dtype, labels: LabelPair) -> dict[str, Array]:
    """Returns the arrays of version 3 for one table, or for several end to end."""
    table = tables.end_to_end
    arrays = {
        "precision": np.array(get_dtype_name(dtype)),
        "labels": np.array(labels.to_json()),
        "weighted": np.array(tables.is_weighted),
        "thresholds": table.thresholds.astype(dtype.type, copy=False),
    }
    if (steps := tables.to_steps()) is None:
        return arrays | {"tp": table.column(True), "fp": table.column(False)}
    return arrays | {"steps": steps[0].reshape(-1, 2), "large_steps": steps[1]}


def decode_tables(
    read: ArrayReader, *, is_binned: bool = False
) -> tuple[_core.Tables, Dtype, LabelPair]:
    """The inverse of `encode_tables`. Raises `ValueError` unless the tables are valid."""

    def read_column(name: str, dtype: Dtype | type[np.generic]) -> Array:
        column = _to_byte_order(read(name), "=")
        require(column.dtype == dtype, f"{name} has the wrong type")
        return np.require(column, requirements=["C", "A"])

    dtype = DTYPES_BY_NAME[read("precision").item()]
    labels = LabelPair.from_json(read("labels").item())
    thresholds = read_column("thresholds", dtype).astype(get_kernel_dtype(dtype), copy=False)
    starts = _find_starts(thresholds, is_binned)
    if read("weighted").item():
        tp, fp = (read_column(name, np.float64) for name in ("tp", "fp"))
        _check_counts(tp, fp, starts, len(thresholds))
        return _core.Tables(thresholds, tp, fp, starts[1:].tolist()), dtype, labels
    steps, large_steps = read_column("steps", np.uint8), read_column("large_steps", np.int64)
    require(steps.shape == (len(thresholds), 2), "the columns differ in length")
    require(not steps[starts].any(), _START_PROBLEM)
    nonempty_count = np.count_nonzero(steps.view(np.uint16))
    require(is_binned or nonempty_count == len(steps) - len(starts), "a threshold has no rows")
    return _core.Tables.from_steps(thresholds, steps.ravel(), large_steps), dtype, labels


def compute_checksum(arrays: dict[str, Array]) -> int:
    texts = [arrays[name].item() for name in _TEXT_MEMBERS[arrays["version"].item()]]
    checksum = zlib.crc32(
        "".join([*texts, *(arrays[name].dtype.str for name in _COLUMNS)]).encode()
    )
    for name in _COLUMNS:
        checksum = zlib.crc32(arrays[name].data, checksum)
    return checksum


def _to_byte_order(column: Array, order: Literal["<", "="]) -> Array:
    return column.astype(column.dtype.newbyteorder(order), copy=False)


def read_plain_file(read: ArrayReader, kind: str, version: int) -> StoredTable:
    """Reads a file of version 1 or 2."""
    arrays = {name: read(name) for name in ("version", *_TEXT_MEMBERS[version], *_COLUMNS)}
    thresholds, tp, fp = (arrays[name] for name in _COLUMNS)
    require(thresholds.dtype.str in ("<f2", "<f4", "<f8"), "the thresholds are not floats")
    require(tp.dtype.str == fp.dtype.str in ("<i8", "<f8"), "the counts have the wrong type")
    starts = _find_starts(thresholds, kind == BINNED_FORMAT)
    require(len(starts) == 1, "the thresholds do not descend")
    _check_counts(tp, fp, starts, len(thresholds))
    if tp.dtype.kind == "i" and kind == SWEEP_FORMAT:
        require(((tp[1:] > tp[:-1]) | (fp[1:] > fp[:-1])).all(), "a threshold has no rows")
    require(read("checksum").item() == compute_checksum(arrays), "the checksum does not match")
    stored = StoredTable.from_arrays(arrays)
    require(stored.dtype == stored.thresholds.dtype, "the thresholds lack their stated precision")
    return stored


def _find_starts(thresholds: Array, is_binned: bool) -> IndexArray:
    """Returns the first row of each table, after checking the order of the thresholds."""
    require(thresholds.ndim == 1 and len(thresholds), "the thresholds are not one column")
    starts = np.flatnonzero(np.append(True, ~(thresholds[1:] < thresholds[:-1])))
    require(thresholds[0] == np.inf, _START_PROBLEM)
    require((thresholds[starts] == np.inf).all(), "the thresholds do not descend")
    require(((thresholds[starts - 1] == -np.inf) == is_binned).all(), "the last threshold is wrong")
    return starts


def _check_counts(tp: Array, fp: Array, starts: IndexArray, length: int) -> None:
    require(tp.shape == fp.shape == (length,), "the columns differ in length")
    for column in (tp, fp):
        require(not column[starts].any(), _START_PROBLEM)
        is_valid = column[1:] >= column[:-1]
        is_valid[starts[1:] - 1] = True
        require(is_valid.all(), "the counts decrease")
    limit = np.iinfo(np.int64).max if tp.dtype.kind == "i" else np.finfo(np.float64).max
    require((tp[starts - 1] <= limit - fp[starts - 1]).all(), "the counts overflow")


def make_table(thresholds: Array, tp: Array, fp: Array, dtype: Dtype) -> _core.Table:
    """Copies valid columns to a kernel table for scores of `dtype`."""
    return _core.Table(
        *align_arrays(thresholds.astype(get_kernel_dtype(dtype), copy=False), tp, fp)
    )


def align_arrays(thresholds: Array, tp: Array, fp: Array) -> tuple[Array, Array, Array]:
    """The kernel needs aligned, contiguous arrays, and a pickle's buffers can be at any address."""
    thresholds, tp, fp = (np.require(c, requirements=["C", "A"]) for c in (thresholds, tp, fp))
    return thresholds, tp, fp


def expand_table(table: _core.Table) -> tuple[Array, Array, Array]:
    """Returns the thresholds, tp and fp as arrays."""
    return table.thresholds, table.column(True), table.column(False)
