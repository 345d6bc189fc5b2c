"""Study code runs in worker processes, where it can do the harness no harm.

A job is a function that takes the study's `Hooks` first. It is sent to a worker by name, and its
result comes back by value. A worker that passes its time limit, or whose caller is cancelled, is
killed with all that it started; so is one whose harness dies. Whatever it prints goes to standard
error, since standard output is for digests, JSON and exact prompts.
"""

import os
import pickle
import selectors
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

from harness.clock import awake
from harness.guard import Guard
from harness.study import worker_program
from harness.study.code import CODE_FILE, Hooks, StudyCode, StudyCodeError

T = TypeVar("T")

_LEAST_SECONDS_TO_LOAD = 20.0
_LOOK_SECONDS = 0.05
# A worker finds the packages that the harness does, even in a notebook that has added to its path.
# It looks for garbage as seldom as a command does.
_START = (
    "import gc, sys; gc.set_threshold(20_000); sys.path[:] = sys.argv[3:]; "
    f"import {worker_program.__name__} as w; w.work(*sys.argv[1:3])"
)
_NO_CODE = StudyCode({}, Path("/"))


class Worker:
    """Takes one job at a time, from any thread. Its process starts with the first that needs it."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._lock = threading.Lock()
        self._process: _Process | None = None
        self._no_hooks = Hooks(_NO_CODE)
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        self.interrupt()
        with self._lock:
            self._end()

    def run(
        self,
        what: str,
        code: StudyCode | None,
        job: Callable[..., T],
        *arguments: object,
        answer: Callable[[Any], object] | None = None,
    ) -> T:
        """Give what the job returns, or raise StudyCodeError, in which `what` names the job.

        `code` is None for a job of the harness's own that might never end. `answer` replies to
        the job's `ask`, and its time is not counted.
        """
        if code and CODE_FILE not in code.modules:
            return job(self._no_hooks, *arguments)
        with self._lock:
            try:
                process = self._loaded(code or _NO_CODE, job)
                result: T = process.run(
                    what, ((code or _NO_CODE).folder, job, arguments), self._seconds, answer
                )
            except BaseException:
                if self._process and self._process.busy:
                    self._end()
                raise
        return result

    def interrupt(self) -> None:
        """Make the job that is under way in another thread fail at once."""
        if process := self._process:
            process.popen.kill()

    def _loaded(self, code: StudyCode, job: Callable[..., object]) -> "_Process":
        """Imports have a limit of their own, so that a job has all of its time."""
        if self._process and self._process.popen.poll() is not None:
            self._end()
        if self._closed:
            raise StudyCodeError(f"{CODE_FILE}: it was stopped with the harness")
        process = self._process = self._process or _Process()
        if (needs := (code.folder, job.__module__)) not in process.loaded:
            seconds = max(self._seconds, _LEAST_SECONDS_TO_LOAD)
            process.run(f"loading {CODE_FILE}", (code, worker_program.load, (job,)), seconds, None)
            process.loaded.add(needs)
        return process

    def _end(self) -> None:
        if self._process:
            self._process.close()
        self._process = None


class Workers(ExitStack):
    """As many workers as are needed at once. None outlives the block."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self._seconds = seconds
        self._idle: list[Worker] = []

    def new(self) -> Worker:
        """One that is never lent to another."""
        return self.enter_context(Worker(self._seconds))

    @contextmanager
    def lent(self) -> Iterator[Worker]:
        worker = self._idle.pop() if self._idle else self.new()
        try:
            yield worker
        finally:
            self._idle.append(worker)


async def off_loop(function: Callable[..., T], *arguments: object) -> T:
    """Wait for a worker in a thread, so that other attempts go on. Cancelling kills the worker."""
    import anyio.to_thread

    # A limiter of its own: with the shared one, forty slow checks would hold up all others.
    return await anyio.to_thread.run_sync(function, *arguments, limiter=anyio.CapacityLimiter(1))


def stop_if_cancelled() -> None:
    """For code that waits under `off_loop`, to call now and then."""
    if threading.current_thread() is not threading.main_thread():
        import anyio.from_thread

        with suppress(RuntimeError):  # no task is waiting on this thread
            anyio.from_thread.check_cancelled()


class _Process(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.loaded: set[tuple[Path, str]] = set()
        self.busy = False
        self._line, theirs = socket.socketpair()
        with ExitStack() as undo, theirs:
            for end in (undo.enter_context(self._line), theirs):
                end.setblocking(True)  # whatever default timeout a notebook has set
            self._replies = undo.enter_context(self._line.makefile("rb"))
            self._selector = undo.enter_context(selectors.DefaultSelector())
            self._selector.register(self._line, selectors.EVENT_READ)
            self._printed = undo.enter_context(tempfile.TemporaryFile(buffering=0))
            self._shown = 0
            scratch = undo.enter_context(tempfile.TemporaryDirectory(prefix="harness-"))
            guard = Guard()
            undo.callback(guard.end)
            paths = map(os.path.abspath, sys.path)
            self.popen = subprocess.Popen(
                [sys.executable, "-u", "-c", _START, str(theirs.fileno()), scratch, *paths],
                stdin=subprocess.DEVNULL,
                stdout=self._printed,
                stderr=self._printed,
                pass_fds=[theirs.fileno()],
                process_group=guard.group,
            )
            undo.callback(self._let_go)
            self.push(undo.pop_all())

    def _let_go(self) -> None:
        """An idle worker is given a moment to exit by itself, and so to flush its files."""
        self._replies.close()
        self._line.close()
        with suppress(subprocess.TimeoutExpired):
            self.popen.wait(0 if self.busy else 1)
        self.popen.kill()
        self.popen.wait()
        self._show_printed()

    def run(
        self, what: str, order: object, seconds: float, answer: Callable[[Any], object] | None
    ) -> Any:
        self.busy, left = True, seconds
        while True:
            began = awake()
            try:
                self._line.sendall(pickle.dumps(order))
                if not self._speaks_by(began + left):
                    raise StudyCodeError(
                        f"{what} did not finish within {seconds:g} seconds; mend it, or raise "
                        "limits.timeout_seconds"
                    )
                kind, value = pickle.load(self._replies)
            except (EOFError, OSError, pickle.UnpicklingError):
                raise StudyCodeError(f"{what} ended the process in which it ran") from None
            if kind != "asks":
                break
            left -= awake() - began
            order = answer(value) if answer else None
        self.busy = False
        if kind == "raised":
            raise value
        return value

    def _speaks_by(self, deadline: float) -> bool:
        while True:
            speaks = bool(self._selector.select(min(_LOOK_SECONDS, deadline - awake())))
            self._show_printed()
            if speaks or awake() >= deadline:
                return speaks
            if self.popen.poll() is not None:  # a child of its own may still hold the line
                raise EOFError
            stop_if_cancelled()

    def _show_printed(self) -> None:
        while data := os.pread(self._printed.fileno(), 1 << 20, self._shown):
            self._shown += len(data)
            with suppress(OSError):  # a closed pipe must not end a sweep
                print(data.decode(errors="replace"), end="", file=sys.stderr, flush=True)
            if self.busy:  # it may never stop printing
                return
