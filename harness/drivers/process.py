"""A CLI process whose whole group ends with its scope, or with the harness if that is killed."""

import os
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import IO

import anyio

from harness.drivers.guard import guarded

TERM_SECONDS = 1.0
_REAP_SECONDS = 0.05
_CHUNK = 1 << 16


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
    def exit_code(self) -> int | None:
        return self._process.poll()

    @property
    def gone(self) -> bool:
        """It has exited, and nothing that it started still holds its standard error."""
        return self._hung_up and self.exit_code is not None

    @property
    def idle(self) -> bool:
        """It is running, and all that it wrote has been read."""
        return self.exit_code is None and not self._unread()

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
