"""Atomic file writes."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from seuil._typing import FilePath

_ACL_ATTRIBUTE = "system.posix_acl_access"
_BLOCK_BYTES = 1 << 20


@contextmanager
def open_atomic(path: FilePath) -> Iterator[IO[bytes]]:
    """Opens a temporary file that replaces `path` once it is complete and synced.

    As with `open`, a read-only file raises, a symlink keeps its target, and the file keeps its
    owner, group, permissions and hard links.
    """
    target = os.path.realpath(path)
    name = f".seuil-{os.urandom(8).hex()}.part"
    temporary_path = os.path.join(os.path.dirname(target), name)
    try:
        old_status = _stat_writable(target, path)
        can_rename = old_status is None or (
            old_status.st_nlink == 1 and os.access(os.path.dirname(target), os.W_OK)
        )
        if not os.access(os.path.dirname(target), os.W_OK) and old_status is not None:
            import tempfile

            temporary_path = os.path.join(tempfile.gettempdir(), name)
        # Keep the temporary file private until it has the old file's permissions.
        mode = 0o666 if old_status is None else 0o600
        with open(
            temporary_path, "x+b", opener=lambda name, flags: os.open(name, flags, mode)
        ) as file:
            can_rename = can_rename and (
                old_status is None or _copy_permissions(target, old_status, temporary_path)
            )
            yield file
            _sync_file(file)
        if not (can_rename and _try_rename(temporary_path, target)):
            with open(temporary_path, "rb") as file:
                _overwrite_file(target, file)
    except OSError as error:
        if error.filename in (temporary_path, target):
            error.filename = os.fspath(path)
        raise
    finally:
        with suppress(OSError):
            os.unlink(temporary_path)


def write_bytes(path: FilePath, content: bytes) -> None:
    """Writes a whole file. A failure leaves an existing one intact."""
    with open_atomic(path) as file:
        file.write(content)


def _try_rename(temporary_path: str, target: str) -> bool:
    """Renames the file. Returns False if `target` is a mount point, such as a bind-mounted file."""
    try:
        os.replace(temporary_path, target)
    except OSError as error:
        if error.errno not in (errno.EBUSY, errno.EXDEV):
            raise
        return False
    return True


def _stat_writable(target: str, path: FilePath) -> os.stat_result | None:
    """The status of a file that this process may write to, or None if there is no file."""
    try:
        status = os.stat(target)
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(status.st_mode):
        raise OSError(f"{os.fspath(path)} is not a regular file. Give the name of a file.")
    # A rename checks only the directory's permissions, so check the file's too.
    os.close(os.open(target, os.O_WRONLY))
    return status


def _copy_permissions(target: str, old_status: os.stat_result, temporary_path: str) -> bool:
    """Copies the owner, group and permissions of `target`. Returns False if that is not
    permitted."""
    new_status = os.stat(temporary_path)
    if (new_status.st_uid, new_status.st_gid) != (old_status.st_uid, old_status.st_gid):
        try:
            os.chown(temporary_path, old_status.st_uid, old_status.st_gid)
        except OSError:
            return False
    if hasattr(os, "listxattr"):
        # Some file systems lack extended attributes, and some attributes need privileges.
        with suppress(OSError):
            os.removexattr(temporary_path, _ACL_ATTRIBUTE)
        with suppress(OSError):
            for name in os.listxattr(target):
                with suppress(OSError):
                    os.setxattr(temporary_path, name, os.getxattr(target, name))
    os.chmod(temporary_path, stat.S_IMODE(old_status.st_mode))
    return True


def _overwrite_file(target: str, source: IO[bytes]) -> None:
    """Copies `source` into `target` in place, for when a rename would fail or lose metadata."""
    with open(target, "r+b", buffering=0) as file:
        old_size = file.seek(0, os.SEEK_END)
        # Write past the old end first, so that a full disk leaves the old contents intact.
        try:
            _copy_range(source, file, old_size, source.seek(0, os.SEEK_END))
        except BaseException:
            file.truncate(old_size)
            raise
        new_size = source.seek(0, os.SEEK_END)
        _copy_range(source, file, 0, min(old_size, new_size))
        file.truncate(new_size)
        _sync_file(file)


def _copy_range(source: IO[bytes], destination: IO[bytes], start: int, end: int) -> None:
    while start < end:
        source.seek(start)
        destination.seek(start)
        start += destination.write(source.read(min(_BLOCK_BYTES, end - start)))
    _sync_file(destination)


def _sync_file(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())
