"""A process group for a CLI, led by a guard that kills it if the harness dies.

A group alone would outlive a killed harness, and a parent-death signal misses grandchildren.
"""

import errno
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

START_SECONDS = 30.0
EMPTY_SECONDS = 1.0

_PROGRAM = str(Path(__file__).with_name("guard_program.py"))
_NEEDED_BY_PYTHON = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME")


class Guard:
    """Use `guarded`. It is reaped last, so the group's id cannot pass to another process."""

    def __init__(self) -> None:
        self._line, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-S", "-P", _PROGRAM],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={name: os.environ[name] for name in _NEEDED_BY_PYTHON if name in os.environ},
                process_group=0,
            )
        self.group = self._process.pid
        self.spent = False
        if not self._answers(START_SECONDS):
            self.end()
            raise OSError(errno.ECHILD, "its guard process did not start")

    @property
    def ready(self) -> bool:
        """It is running, so that the next CLI would not go unguarded."""
        self._line.setblocking(False)
        try:
            self._line.recv(1)  # only its death can end the silence
        except OSError as error:
            return isinstance(error, BlockingIOError) and not self.spent
        return False

    def terminate(self) -> None:
        self._signal(signal.SIGTERM)

    def kill(self) -> None:
        """All else in the group. A guard that does not see to it at once is killed with it."""
        with suppress(OSError):
            self._line.send(b".")
        if not self._answers(EMPTY_SECONDS):
            self.spent = True
            self._signal(signal.SIGKILL)

    def end(self) -> None:
        self._signal(signal.SIGKILL)
        self._process.kill()  # in case it was stopped outside its group
        self._process.wait()
        self._line.close()

    def _answers(self, seconds: float) -> bool:
        self._line.settimeout(seconds)
        try:
            return bool(self._line.recv(1))
        except OSError:
            return False

    def _signal(self, number: int) -> None:
        # macOS refuses a signal to a group that holds only zombies.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.group, number)


_spare: ContextVar[list[Guard] | None] = ContextVar("spare", default=None)


@contextmanager
def reusing_guards() -> Iterator[None]:
    """Within the block a guard serves call after call, to save starting one. None outlives it."""
    spare: list[Guard] = []
    token = _spare.set(spare)
    try:
        yield
    finally:
        _spare.reset(token)
        for guard in spare:
            guard.end()


@contextmanager
def guarded() -> Iterator[Guard]:
    """A guard that is alone in its group. The caller leaves it so, with `kill`."""
    spare = _spare.get()
    while spare and not spare[-1].ready:
        spare.pop().end()
    guard = spare.pop() if spare else Guard()
    try:
        yield guard
    finally:
        if spare is None:
            guard.end()
        else:
            spare.append(guard)
