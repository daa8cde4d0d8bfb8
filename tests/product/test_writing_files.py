"""Replacing a file preserves the metadata that writing with `open` would preserve."""

import errno
import os
import stat
import struct
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
import seuil
from seuil._utils import atomic_write
from strategies import B

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's permissions")
CURVE = seuil.sweep(*B)
IS_ROOT = sys.platform == "linux" and os.geteuid() == 0
needs_root = pytest.mark.skipif(not IS_ROOT, reason="only root can make another user's file")
USER, OTHER_USER, SHARED_GROUP = 60001, 60002, 60003


@pytest.fixture
def path():
    """Yield the path of an existing file in a world-writable directory."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        # Saving imports modules, which another user may not be allowed to read.
        CURVE.save(Path(directory, "curve.npz"))
        Path(directory, "curve.npz").write_bytes(b"old")
        yield Path(directory, "curve.npz")
        assert os.listdir(directory) == ["curve.npz"]


@contextmanager
def drop_privileges():
    """If running as root, temporarily set the effective user and group IDs to `USER`."""
    if not IS_ROOT:
        yield
        return
    group, groups = os.getegid(), os.getgroups()
    try:
        os.setgroups([SHARED_GROUP])
        os.setegid(USER)
        os.seteuid(USER)
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)
        os.setgroups(groups)


def get_ownership_and_mode(path):
    status = path.stat()
    return status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)


def test_read_only_file_raises(path):
    path.chmod(0o444)
    with drop_privileges(), pytest.raises(PermissionError, match=r"curve\.npz"):
        CURVE.save(path)
    assert path.read_bytes() == b"old"


@needs_root
def test_save_as_root_preserves_owner_and_group(path):
    os.chown(path, OTHER_USER, SHARED_GROUP)
    path.chmod(0o640)
    CURVE.save(path)
    assert get_ownership_and_mode(path) == (OTHER_USER, SHARED_GROUP, 0o640)


@needs_root
@pytest.mark.parametrize("old_content", [b"old", b"old" * 10**6], ids=["shorter", "longer"])
@pytest.mark.parametrize(
    ("owner", "group"), [(USER, SHARED_GROUP), (USER, OTHER_USER), (OTHER_USER, SHARED_GROUP)]
)
def test_save_as_unprivileged_user_preserves_owner_and_group(path, owner, group, old_content):
    path.write_bytes(old_content)
    os.chown(path, owner, group)
    path.chmod(0o660)
    with drop_privileges():
        CURVE.save(path)
    assert get_ownership_and_mode(path) == (owner, group, 0o660)
    assert seuil.load(path) == CURVE


@needs_root
def test_full_disk_leaves_other_users_file_unchanged(path, monkeypatch):
    os.chown(path, OTHER_USER, SHARED_GROUP)
    path.chmod(0o660)

    def raise_enospc(descriptor):
        if os.fstat(descriptor).st_uid == OTHER_USER:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(atomic_write.os, "fsync", raise_enospc)
    with drop_privileges(), pytest.raises(OSError, match="No space"):
        CURVE.save(path)
    assert path.read_bytes() == b"old"


def test_save_preserves_posix_acl(path):
    # Linux's format: version 2, then a tag, permissions and an id for each entry.
    entries = [(1, 6, -1), (2, 4, OTHER_USER), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    packed = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(path, "system.posix_acl_access", packed)
    except OSError:
        pytest.skip("this file system has no access lists")
    CURVE.save(path)
    assert os.getxattr(path, "system.posix_acl_access") == packed
