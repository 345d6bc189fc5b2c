"""A time limit for a check. One that never ended would cost every answer under way."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from harness.study.code import StudyCodeError


class _Alarm(BaseException):
    """Not an Exception, which a check might catch and turn into a grade."""


@contextmanager
def time_limit(seconds: float, check: str) -> Iterator[None]:
    """Raises StudyCodeError when the time is up.

    Only a signal stops a regular expression, so there is no limit outside the main thread, or in
    a program that has set an alarm of its own.
    """
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getitimer(signal.ITIMER_REAL)[0]:
        yield
        return
    before = signal.signal(signal.SIGALRM, _ring)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    except _Alarm:
        raise StudyCodeError(
            f"the check {check} did not finish within {seconds:g} seconds; mend it, or raise "
            "limits.timeout_seconds"
        ) from None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before or signal.SIG_DFL)


def _ring(*_: object) -> None:
    raise _Alarm
