"""Ending the processes that an agent or a test run leaves behind, and no others.

A CLI gives each command a process group of its own, and a command may leave even that. On Linux a
sandbox's PID namespace ends them all, but macOS has none. A name, a working folder or an open file
is no proof of where a process came from: the user may have opened a shell in the workspace. So a
process is ended only if it bears a mark that is inherited, and is unique to one scratch folder.

On macOS the mark is the sandbox itself. Only that one may read the hidden folder `MARK` while it
may not read the scratch folder around it. On Linux the mark is the value of a resource limit that
the kernel no longer enforces, which also catches what an MCP server has started.
"""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from harness.canonical import sha256
from harness.drivers import macos

if TYPE_CHECKING:
    import psutil

MARK = ".mark"
_RLIMIT_LOCKS = 10
_PROGRAM = (
    "import pathlib, sys; sys.path.insert(0, sys.argv[1]); "
    f"from {__name__} import end_leftovers; end_leftovers(pathlib.Path(sys.argv[2]))"
)
_MOST_ROUNDS, _ROUND_SECONDS = 100, 0.02


def readable_mark(scratch: Path) -> list[Path]:
    """Return what a sandbox must be allowed to read, for its processes to be known."""
    return [scratch / MARK] if macos.IS_HOST else []


def mark(pid: int, scratch: Path) -> None:
    """Mark a process that has just been started, and so all that it will start."""
    if macos.IS_HOST:
        return
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(pid)
        process.rlimit(_RLIMIT_LOCKS, _limits(scratch))
        for child in process.children(recursive=True):  # a launcher may have been quicker
            child.rlimit(_RLIMIT_LOCKS, _limits(scratch))


def end_leftovers(scratch: Path) -> None:
    """Kill every marked process. One may start another meanwhile, so look until none is left."""
    if macos.IS_HOST and not (scratch / MARK).is_dir():  # no sandbox was told of this folder
        return
    import psutil

    for _ in range(_MOST_ROUNDS):
        found = False
        for pid in psutil.pids():
            with suppress(psutil.Error):
                # psutil sends no signal if the id has passed to another process since this line.
                process = psutil.Process(pid)
                if _is_marked(process, scratch) and process.status() != psutil.STATUS_ZOMBIE:
                    process.kill()
                    found = True
        if not found:
            return
        time.sleep(_ROUND_SECONDS)


def command(scratch: Path) -> list[str]:
    """Return a command that calls `end_leftovers`, for when the harness itself has died."""
    package = str(Path(__file__).parents[2])
    return [sys.executable, "-P", "-B", "-c", _PROGRAM, package, str(scratch)]


def _is_marked(process: "psutil.Process", scratch: Path) -> bool:
    if not macos.IS_HOST:
        return bool(process.rlimit(_RLIMIT_LOCKS) == _limits(scratch))
    # In the other order, a stranger that entered a sandbox between the two would seem marked.
    return (
        process.uids().real == os.getuid()
        and macos.may_read(process.pid, scratch) is False
        and macos.may_read(process.pid, scratch / MARK) is True
    )


def _limits(scratch: Path) -> tuple[int, int]:
    number = (1 << 60) + int(sha256(bytes(scratch))[:15], 16)
    return number, number
