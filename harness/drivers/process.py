"""A CLI process, from its start to its end, within the limits on time and size.

Its whole group ends with its scope, or with the harness if that is killed.
"""

import math
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import IO

import anyio

from harness.clock import awake
from harness.guard import guarded
from harness.record.status import Reason, Status
from harness.study.providers import Limits

INTERRUPT_SECONDS = 10.0
TERM_SECONDS = 1.0
_REAP_SECONDS = 0.05
_CHUNK = 1 << 16
GRACE_SECONDS = 3.0
_LONGEST_PAUSE = 0.25


class Child:
    """Use `spawn`.

    Standard output is an unnamed file, because a CLI that exits with a full pipe can lose the
    rest. Standard error is a pipe, whose end tells of the exit with no thread and no delay.
    """

    def __init__(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: Path,
        stdout: IO[bytes],
        files: ExitStack,
    ) -> None:
        self._stdout = stdout
        self._guard = files.enter_context(guarded())
        self._process = subprocess.Popen(
            argv,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=self._stdout,
            stderr=subprocess.PIPE,
            cwd=cwd,
            env=env,
            process_group=self._guard.group,
        )
        assert self._process.stdin and self._process.stderr
        self._stdin = files.enter_context(self._process.stdin)
        self._stderr = files.enter_context(self._process.stderr)
        for pipe in (self._stdin, self._stderr):
            os.set_blocking(pipe.fileno(), False)
        self._unsent, self._last = memoryview(b""), False
        self._position = 0
        self._pause = 0.0005
        self._hung_up = False
        self._ended = False

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()

    @property
    def gone(self) -> bool:
        """It has exited, and nothing that it started still holds its standard error."""
        return self._hung_up and self.exit_code is not None

    def _unread(self) -> int:
        return os.fstat(self._stdout.fileno()).st_size - self._position

    def send(self, data: bytes, *, last: bool) -> None:
        """Start feeding standard input, to be closed afterwards if `last`. `wait` carries on."""
        self._unsent, self._last = memoryview(data), last
        self._feed()

    def _feed(self) -> None:
        try:
            while self._unsent:
                self._unsent = self._unsent[os.write(self._stdin.fileno(), self._unsent) :]
        except BlockingIOError:
            return
        except BrokenPipeError:  # a CLI that has stopped reading will say why in its output
            self._unsent = memoryview(b"")
        if self._last:
            self._stdin.close()

    def read_stdout(self, most: int) -> bytes:
        """What is new since the last read."""
        size = min(most, self._unread())
        data = os.pread(self._stdout.fileno(), size, self._position) if size > 0 else b""
        self._position += len(data)
        return data

    async def wait(self, seconds: float) -> bytes:
        """Pause until there may be news, and give what has come on standard error."""
        self._feed()
        if self._hung_up:  # the exit is normally a moment away
            if self.exit_code is None:
                self._pause = min(2 * self._pause, seconds)
                await anyio.sleep(self._pause)
            return b""
        with anyio.move_on_after(seconds):
            if self._unsent:
                await anyio.wait_writable(self._stdin.fileno())
            else:
                await anyio.wait_readable(self._stderr.fileno())
        try:
            data = os.read(self._stderr.fileno(), _CHUNK)
        except BlockingIOError:
            return b""
        self._hung_up = not data
        return data

    async def interrupt(self) -> None:
        """Ask it to stop, as Ctrl-C would, and give it time for its last words."""
        self._process.send_signal(signal.SIGINT)
        with anyio.move_on_after(INTERRUPT_SECONDS):
            await self._until(lambda: self.exit_code is not None)

    async def end(self) -> None:
        """TERM, then KILL, then reap. Cancellation does not interrupt it."""
        if self._ended:
            return
        self._ended = True
        with anyio.CancelScope(shield=True):
            if not self.gone:
                self._guard.terminate()
                with anyio.move_on_after(TERM_SECONDS):
                    await self._until(lambda: self.gone)
            self._guard.kill()
            self._process.kill()  # in case it left the group; does nothing once it is reaped
            await self._until(lambda: self.exit_code is not None)

    async def _until(self, done: Callable[[], bool]) -> None:
        while not done():
            await self.wait(_REAP_SECONDS)


def _unnamed_file(folder: Path) -> IO[bytes]:
    """In memory where the system can, which costs less and leaves no raw output on a disk."""
    if sys.platform == "linux":
        with suppress(AttributeError, OSError):  # not in every build of Python, or every sandbox
            return open(os.memfd_create("stdout"), "r+b", buffering=0)
    return tempfile.TemporaryFile(dir=folder, buffering=0)


@asynccontextmanager
async def spawn(argv: Sequence[str], env: Mapping[str, str], cwd: Path) -> AsyncIterator[Child]:
    """Start `argv`, or raise OSError. Nothing in its group outlives the block."""
    with _unnamed_file(cwd.parent) as stdout, ExitStack() as files:
        child = Child(argv, env, cwd, stdout, files)
        try:
            yield child
        finally:
            await child.end()


class Progress(Enum):
    """What the output so far calls for."""

    WORKING = auto()
    AWAITS_PROMPT = auto()
    """The turn is over, and the process stays for the next."""
    SHOULD_EXIT = auto()
    MUST_END = auto()


Observer = Callable[[bytes], Progress]
"""Given each new piece of standard output, and an empty one at each look in between."""


@dataclass
class Output:
    stdout: bytearray = field(default_factory=bytearray)
    stderr: bytearray = field(default_factory=bytearray)
    exit_code: int | None = None
    """None if it is still running, or if the harness ended it."""
    fault: Reason | None = None
    forced: bool = False
    """It, or something that it started, was still running after the grace."""
    stays: bool = False
    """It awaits the next prompt."""

    def extend(self, later: "Output") -> None:
        """Add the output of a process that went on with this one's work, and take its ending."""
        self.stdout += later.stdout
        self.stderr += later.stderr
        self.exit_code, self.fault, self.forced = later.exit_code, later.fault, later.forced


async def follow(
    child: Child,
    stdin: bytes,
    observe: Observer,
    limits: Limits,
    *,
    last: bool,
    pause: float = 0.1,
    interrupt: bool = False,
) -> Output:
    """Send `stdin`, closing it if `last`, and watch. Only a process awaiting a prompt is left.

    An exit is seen at once. Output is looked at every `pause` seconds, less often in a long turn.
    With `interrupt`, a process that must be ended is first asked to stop.
    """
    output = Output()
    child.send(stdin, last=last)
    output.stays = await _watch(child, observe, limits, output, pause)
    output.exit_code = child.exit_code
    if not output.stays:
        if interrupt and not output.forced:
            await child.interrupt()
        await child.end()
        observe(_read(child, limits, output))
        output.fault = output.fault or _excess(limits, output)
    return output


async def _watch(
    child: Child, observe: Observer, limits: Limits, output: Output, pause: float
) -> bool:
    """Whether the process is to stay."""
    now = began = awake()
    deadline, grace = began + limits.timeout_seconds, math.inf
    while True:
        pause = max(pause, min((now - began) / 10, _LONGEST_PAUSE))
        output.stderr += await child.wait(min(pause, deadline - now))
        if child.gone:
            return False
        progress = observe(_read(child, limits, output))
        output.fault = _excess(limits, output)
        if output.fault or progress is Progress.MUST_END:
            return False
        if progress is Progress.AWAITS_PROMPT:
            return True
        now = awake()
        if progress is Progress.SHOULD_EXIT or child.exit_code is not None:
            grace = min(grace, now + GRACE_SECONDS)
        if now >= min(grace, deadline):
            output.forced = grace < math.inf
            if not output.forced:
                detail = f"no completion within {limits.timeout_seconds:g} seconds"
                output.fault = Reason(Status.TIMEOUT, detail)
            return False


def _read(child: Child, limits: Limits, output: Output) -> bytes:
    data = child.read_stdout(limits.max_stdout_bytes + 1 - len(output.stdout))
    output.stdout += data
    return data


def _excess(limits: Limits, output: Output) -> Reason | None:
    for name, data, most in (
        ("stdout", output.stdout, limits.max_stdout_bytes),
        ("stderr", output.stderr, limits.max_stderr_bytes),
    ):
        if len(data) > most:
            return Reason(Status.OUTPUT_LIMIT, f"{name} passed max_{name}_bytes ({most:,})")
    return None
