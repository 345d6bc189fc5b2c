"""A limit on processor time, which unlike a clock's gives the same result on a busy machine."""

import signal
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class _Stop(BaseException):
    """No `except Exception` in a library can mistake this for a result."""


def within_cpu_time(seconds: float, function: Callable[..., T], *arguments: object) -> T:
    """Raises TimeoutError. It uses a signal, so only the main thread may call it."""
    before = signal.signal(signal.SIGVTALRM, _stop)
    try:
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
            return function(*arguments)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    except _Stop:
        raise TimeoutError from None
    finally:
        signal.signal(signal.SIGVTALRM, before or signal.SIG_DFL)


def _stop(*_: object) -> None:
    raise _Stop
