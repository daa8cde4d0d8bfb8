"""Opening a saved sweep, of any version."""

import os

from seuil._streaming.binned import BinnedSweep
from seuil._sweep.storage import (
    BINNED_FORMAT,
    FILE_VERSION,
    SWEEP_FORMAT,
    SWEEPS_FORMAT,
    decode_tables,
    make_table,
    read_plain_file,
)
from seuil._sweep.sweep import Sweep
from seuil._sweep.sweeps import Sweeps
from seuil._sweep.sweeps_storage import decode_sweeps
from seuil._typing import FilePath
from seuil._utils.extras import set_public_module
from seuil._utils.npz import ArrayReader, read_npz
from seuil._utils.records import NewerVersionError, wrap_record
from seuil._utils.versioned_json import require


@set_public_module
def load(path: FilePath) -> Sweep | BinnedSweep | Sweeps:
    """Reads a sweep that `save` wrote, in this release or an earlier one.

    Parameters
    ----------
    path
        The .npz file.

    Returns
    -------
    Sweep, BinnedSweep or Sweeps

    Raises
    ------
    ValueError
        If the file is damaged, or needs a later release.

    Examples
    --------
    >>> seuil.sweep([0, 1], [0.1, 0.4]).save("shard.npz")
    >>> seuil.load("shard.npz").roc_auc()
    1.0
    """
    return read_npz(path, lambda read: _parse_file(read, os.fspath(path)))


def _parse_file(read: ArrayReader, path: str) -> Sweep | BinnedSweep | Sweeps:
    kind, version = read("format").item(), read("version").item()
    if isinstance(version, int) and version > FILE_VERSION:
        raise NewerVersionError(path, version, FILE_VERSION)
    if (kind, version) == (SWEEPS_FORMAT, FILE_VERSION):
        return wrap_record(Sweeps, decode_sweeps(read))
    is_known = kind in (SWEEP_FORMAT, BINNED_FORMAT) and version in range(1, FILE_VERSION + 1)
    require(is_known, f"its format is {kind!r}, version {version!r}")
    result_type = BinnedSweep if kind == BINNED_FORMAT else Sweep
    if version < FILE_VERSION:
        _, thresholds, tp, fp, dtype, labels = read_plain_file(read, kind, version)
        return result_type(make_table(thresholds, tp, fp, dtype), dtype, labels)
    tables, dtype, labels = decode_tables(read, is_binned=kind == BINNED_FORMAT)
    require(len(tables) == 1, "the thresholds do not descend")
    return result_type(tables.end_to_end, dtype, labels)
