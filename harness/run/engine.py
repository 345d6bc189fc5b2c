"""The event loop around attempts: signals, the executor, and a machine that stays awake."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import TypeVar

import anyio
from anyio.from_thread import start_blocking_portal

from harness.guard import reusing_guards
from harness.record.attempt import Attempt
from harness.record.record import Record
from harness.run.attempt import Attempter
from harness.run.call import Work
from harness.run.grading import Grader
from harness.run.local import Local
from harness.run.options import Observer, Options, SweepResult
from harness.run.sweep import Sweep

T = TypeVar("T")


def attempt_each(record: Record, work: Sequence[Work], options: Options) -> list[Attempt]:
    """In turn. Ctrl-C ends the call, records it as interrupted, and raises KeyboardInterrupt."""

    async def main() -> list[Attempt] | None:
        async with _attempter(record, options) as attempter:
            with anyio.CancelScope() as scope, _on_signal(lambda _: scope.cancel()):
                return [(await attempter.attempt(each)).attempt for each in work]
        return None

    if (attempts := _run(main)) is None:
        raise KeyboardInterrupt
    return attempts


def sweep_all(
    record: Record,
    due: Sequence[Work],
    options: Options,
    observer: Observer,
    earlier: Sequence[Attempt],
) -> SweepResult:
    """The first Ctrl-C lets running calls finish. A second, or SIGTERM or SIGHUP, ends them."""

    async def main() -> SweepResult:
        async with _attempter(record, options) as attempter:
            sweep = Sweep(record, due, attempter, options, observer)

            def interrupt(number: int) -> None:
                at_once = sweep.result.interrupted or number != signal.SIGINT
                sweep.stop()
                if at_once:
                    scope.cancel()
                observer.stopping(at_once)

            with anyio.CancelScope() as scope, _on_signal(interrupt):
                await sweep.run(earlier)
            return sweep.result

    with _awake():
        return _run(main)


@asynccontextmanager
async def _attempter(record: Record, options: Options) -> AsyncIterator[Attempter]:
    """Wherever the calls are made, answers are saved and graded here."""
    frozen = record.frozen
    with reusing_guards(), Local(frozen, options.jobs) as local:
        grader = Grader(frozen, local.workers)
        if not options.scheduler:
            yield Attempter(record, local, grader, options.keep_raw)
            return
        from harness.run.cluster import connect

        async with connect(options.scheduler, frozen, options.jobs) as cluster:
            yield Attempter(record, cluster, grader, options.keep_raw)


def _run(main: Callable[[], Awaitable[T]]) -> T:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        # A notebook, whose own loop holds this thread. Its Ctrl-C arrives here, and ends the calls.
        with start_blocking_portal() as portal:
            return portal.call(main)
    return anyio.run(main)


@contextmanager
def _on_signal(handler: Callable[[int], None]) -> Iterator[None]:
    loop, numbers = asyncio.get_running_loop(), []
    if threading.current_thread() is threading.main_thread():
        numbers = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # nohup means to survive it
            numbers.append(signal.SIGHUP)
    for number in numbers:
        loop.add_signal_handler(number, handler, number)
    try:
        yield
    finally:
        for number in numbers:
            loop.remove_signal_handler(number)


@contextmanager
def _awake() -> Iterator[None]:
    """A Mac that sleeps mid-call loses the call."""
    if not (sys.platform == "darwin" and shutil.which("caffeinate")):
        yield
        return
    command = ["caffeinate", "-i", "-w", str(os.getpid())]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            yield
        finally:
            process.terminate()
