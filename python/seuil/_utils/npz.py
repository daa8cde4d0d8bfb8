"""Reading and writing .npz files of plain arrays."""

import math
import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from seuil._typing import Array, FilePath
from seuil._utils.atomic_write import open_atomic
from seuil._utils.records import NewerVersionError

if TYPE_CHECKING:
    from zipfile import ZipFile

_STORED, _DEFLATED = 0, 8
# Deflate never shrinks anything by more than this.
_MAX_COMPRESSION_RATIO = 1032

#: Returns the array of a name, or raises `KeyError`.
type ArrayReader = Callable[[str], Array]


def write_npz(path: FilePath, arrays: Mapping[str, Array]) -> None:
    """Writes little-endian arrays. A failure leaves an existing file intact."""
    converted = {
        n: a.astype(a.dtype.newbyteorder("<"), copy=False) if a.dtype.byteorder != "|" else a
        for n, a in arrays.items()
    }
    with open_atomic(path) as file:
        np.savez(file, allow_pickle=False, **converted)


def read_npz[T](path: FilePath, parse: Callable[[ArrayReader], T]) -> T:
    """Returns `parse` of the file. The CRC-32 of each array is verified when it is read."""
    import zipfile

    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        if file.peek(1).startswith(b"{"):
            raise ValueError(
                f"{os.fspath(path)} is JSON, and is not a saved sweep. For a policy, use "
                "seuil.Policy.load."
            )
        try:
            with zipfile.ZipFile(file) as archive:
                return parse(lambda name: _read_member(archive, name, size))
        except MemoryError, NewerVersionError:
            raise
        # Damage can surface in zipfile, zlib, struct or NumPy's parser, as almost any exception.
        except Exception as error:
            raise ValueError(
                f"{os.fspath(path)} is damaged, or is not a saved sweep: {error}. Restore it from "
                "a copy, or sweep and save the rows again."
            ) from error


def _read_member(archive: ZipFile, name: str, file_size: int) -> Array:
    """One array, after checking that the file is large enough to hold what its header claims."""
    info = archive.getinfo(f"{name}.npy")
    # Other methods decompress without bound, whatever size the member declares.
    if info.compress_type not in (_STORED, _DEFLATED):
        raise ValueError(f"{name} is compressed by a method that NumPy does not use")
    with archive.open(info) as member:
        if np.lib.format.read_magic(member) != (1, 0):
            raise ValueError(f"{name} has an unexpected header")
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        declared_size = member.tell() + math.prod(shape) * dtype.itemsize
        if (
            not declared_size
            == info.file_size
            <= file_size * (_MAX_COMPRESSION_RATIO if info.compress_type else 1)
        ):
            raise ValueError(f"{name} claims a size that the file does not have")
    with archive.open(info) as member:
        return np.lib.format.read_array(member, allow_pickle=False)
