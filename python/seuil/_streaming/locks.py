"""Reentrant locks that are safe in signal handlers and across a fork."""

import os
import threading
import weakref

_REGISTRY_LOCK = threading.RLock()
_LOCKS: weakref.WeakSet[threading.RLock] = weakref.WeakSet()
_HELD_LOCKS: list[threading.RLock] = []


def create_lock() -> threading.RLock:
    """Returns a reentrant lock. A fork waits for it, so a child never sees a partial update."""
    # Not wrapped in a class: Ctrl-C in an `__exit__` written in Python would leave it held.
    lock = threading.RLock()
    with _REGISTRY_LOCK:
        _LOCKS.add(lock)
    return lock


def _acquire_all() -> None:
    _REGISTRY_LOCK.acquire()
    for lock in list(_LOCKS):
        lock.acquire()
        _HELD_LOCKS.append(lock)


def _release_all() -> None:
    while _HELD_LOCKS:
        _HELD_LOCKS.pop().release()
    _REGISTRY_LOCK.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_acquire_all, after_in_parent=_release_all, after_in_child=_release_all
    )
