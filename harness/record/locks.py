"""Locks between processes. They are held on folders, and end with the process that holds them."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.errors import RefusedError


def try_lock(folder: str | Path) -> int | None:
    """A handle that holds the folder alone until it is closed, or None if another holds it."""
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(handle)
        return None
    return handle


def is_held(folder: str | Path) -> bool:
    if (handle := try_lock(folder)) is not None:
        os.close(handle)
    return handle is None


@contextmanager
def shared(root: Path) -> Iterator[None]:
    """For those who add to the record. It waits for a report or an amendment to finish."""
    handle = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(handle, fcntl.LOCK_SH)
        yield
    finally:
        os.close(handle)


@contextmanager
def alone(root: Path) -> Iterator[None]:
    """For those who need the record to stand still."""
    handle = try_lock(root)
    if handle is None:
        raise RefusedError("another harness command is at work on this study; wait for it to end")
    try:
        yield
    finally:
        os.close(handle)
