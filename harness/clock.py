"""A clock that stands still while the harness does.

Ctrl-Z, SIGSTOP and a paused virtual machine all let the monotonic clock run on, so a time limit
would be held against whatever was waiting. A thread therefore looks at the time several times a
second. A long gap between two looks, which this process did not spend computing, was a pause.
"""

import functools
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, ParamSpec, TypeVar

if TYPE_CHECKING:
    import anyio

P = ParamSpec("P")
T = TypeVar("T")

_MOST_REPEATS = 3
_LOOK_SECONDS = 0.25
SHORTEST_PAUSE_SECONDS = 2.0


class _Clock:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._last = (0.0, 0.0, 0.0)
        self._asleep = 0.0
        self._pauses = 0

    def look(self) -> tuple[float, int]:
        """Return the time awake and the number of pauses."""
        with self._lock:
            now = time.monotonic(), time.time(), time.process_time()
            if self._thread and self._thread.is_alive():
                steady, wall, busy = (new - old for new, old in zip(now, self._last, strict=True))
                # While a laptop sleeps, only the wall clock moves.
                if max(steady, wall) - busy > SHORTEST_PAUSE_SECONDS:
                    self._asleep += max(0, steady - busy)
                    self._pauses += 1
            else:
                self._thread = threading.Thread(target=self._keep_looking, daemon=True)
                self._thread.start()
            self._last = now
            return now[0] - self._asleep, self._pauses

    def _keep_looking(self) -> None:
        while not threading.Event().wait(_LOOK_SECONDS):
            self.look()


_CLOCK = _Clock()


def awake() -> float:
    """Return a time in seconds, as `time.monotonic` does, but without the pauses."""
    return _CLOCK.look()[0]


def pauses() -> int:
    """Return a count that rises each time the harness wakes from a pause."""
    return _CLOCK.look()[1]


def repeated_after_a_pause(function: Callable[P, T]) -> Callable[P, T]:
    """Make a function run again if a pause fell within it.

    A test runner keeps time limits of its own, which a pause would use up.
    """

    @functools.wraps(function)
    def repeating(*args: P.args, **kwargs: P.kwargs) -> T:
        for _ in range(_MOST_REPEATS):
            before, result = pauses(), function(*args, **kwargs)
            if pauses() == before:
                return result
        return function(*args, **kwargs)

    return repeating


@contextmanager
def move_on_after(seconds: float) -> Iterator["anyio.CancelScope"]:
    """Cancel the block after so many seconds awake, as anyio's function of this name would."""
    import asyncio

    import anyio

    deadline, loop = awake() + seconds, asyncio.get_running_loop()

    alarm: asyncio.TimerHandle

    def ring() -> None:
        nonlocal alarm
        if (left := deadline - awake()) > 0:
            alarm = loop.call_later(left, ring)
        else:
            scope.cancel()

    with anyio.CancelScope() as scope:
        alarm = loop.call_later(seconds, ring)
        try:
            yield scope
        finally:
            alarm.cancel()
