"""The event loop around attempts: signals, the executor, and a machine that stays awake."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from typing import TypeVar

import anyio

from harness.drivers.pool import Drivers
from harness.guard import reusing_guards
from harness.record.attempt import Attempt
from harness.record.record import Record
from harness.run.attempt import Attempter
from harness.run.call import Executor, Local, Work
from harness.run.start import Observer, Options, SweepResult
from harness.run.sweep import Sweep
from harness.study.frozen import Frozen

T = TypeVar("T")


def attempt_one(record: Record, work: Work, options: Options) -> Attempt:
    """Ctrl-C ends the call, records it as interrupted, and raises KeyboardInterrupt."""

    async def main() -> Attempt | None:
        async with _executor(record.frozen, options) as executor:
            attempter = Attempter(record, executor, options.keep_raw)
            with anyio.CancelScope() as scope, _on_signal(lambda _: scope.cancel()):
                return (await attempter.attempt(work)).attempt
        return None

    if not (attempt := _run(main)):
        raise KeyboardInterrupt
    return attempt


def sweep_all(
    record: Record, due: Sequence[Work], options: Options, observer: Observer
) -> SweepResult:
    """The first Ctrl-C lets running calls finish. A second, or SIGTERM or SIGHUP, ends them."""

    async def main() -> SweepResult:
        async with _executor(record.frozen, options) as executor:
            sweep = Sweep(record, due, executor, options, observer)

            def interrupt(number: int) -> None:
                at_once = sweep.result.interrupted or number != signal.SIGINT
                sweep.stop()
                if at_once:
                    scope.cancel()
                observer.stopping(at_once)

            with anyio.CancelScope() as scope, _on_signal(interrupt):
                await sweep.run()
            return sweep.result

    with _awake():
        return _run(main)


@asynccontextmanager
async def _executor(frozen: Frozen, options: Options) -> AsyncIterator[Executor]:
    if options.scheduler:
        from harness.run.cluster import connect

        async with connect(options.scheduler, frozen, options.jobs) as cluster:
            yield cluster
    else:
        script = None if frozen.mode == "live" else frozen.design.code.one("scripted_model")
        with reusing_guards(), Drivers(frozen, script) as drivers:
            yield Local(frozen, drivers, options.jobs)


def _run(main: Callable[[], Awaitable[T]]) -> T:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # a notebook, whose own loop holds this thread
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(anyio.run, main).result()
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
