"""The sandbox in which tests run: bubblewrap on Linux, and Anthropic's sandbox-runtime on macOS.

A command in it can write to its own folders, can read the system and the study's toolchains, and
has no network. `prove` tries each of these on the machine at hand. Nothing here runs unconfined.
"""

import os
import re
import select
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness.canonical import compact
from harness.clock import awake
from harness.drivers import leftovers, macos, room
from harness.drivers.masking import without_identity
from harness.drivers.workspace import scratch
from harness.errors import InputError
from harness.guard import guarded
from harness.kinds.agent.toolchains import Toolchains
from harness.kinds.agent.trees import is_full
from harness.study.config import FILE
from harness.study.worker import stop_if_cancelled

_SYSTEM = ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64")
_PRIVATE_ON_MACOS = (
    "/Users",
    "/Volumes",
    "/private/tmp",
    "/private/var/tmp",
    "/private/var/folders",
)
_NEEDS = {
    "bwrap": "install bubblewrap, as with `sudo apt install bubblewrap`",
    "srt": "install it with `npm install -g @anthropic-ai/sandbox-runtime`",
}
# It reads one line of its input as it starts, and the other only if the command succeeds. The
# sandbox's own exit code would tell neither: srt exits 0 if its command is terminated.
_TAKE_TOKENS = 'read -r _; /bin/sh -c "$0" < /dev/null && read -r _'
_TERMINATED = 128 + signal.SIGTERM
_REFUSED_PORT = re.compile(r"listen EPERM|bind\b.*(\n.*){0,2}operation not permitted", re.I)
_NO_PORTS = (
    "On macOS a test cannot open a port, since it could then also reach this machine's servers. "
    "Run such tasks on Linux.\n"
)
_KEPT_OUTPUT_BYTES = 4000
_LOOK_SECONDS, _MEASURE_SECONDS, _PROOF_SECONDS = 0.1, 2, 60


class Ran(NamedTuple):
    exit_code: int | None
    """None if it was stopped at a limit."""
    output: str
    """The end of what it printed, with no local path, and no name of the user or the host."""
    limit: str | None = None


@dataclass(frozen=True)
class Sandbox:
    study: Path
    toolchains: Toolchains
    program: str = "srt" if macos.IS_HOST else "bwrap"

    def run(self, command: str, work: Path, seconds: float, home: Path | None = None) -> Ran:
        """Run a shell command in `work`. Under `off_loop`, it ends if the task is cancelled.

        It gets its own copies of the toolchains' packages and caches. Its home goes when it ends,
        unless it is given one. Raises InputError if the sandbox does not start, or if the disk
        fills up, since neither is the command's fault.
        """
        with scratch() as own, guarded() as guard, tempfile.TemporaryFile(buffering=0) as token:
            os.pwrite(token.fileno(), b"\n\n", 0)
            (home := home or own / "home").mkdir(exist_ok=True)
            (own / "tmp").mkdir()
            (own / leftovers.MARK).mkdir()
            self.toolchains.furnish(work, home)
            variables = {"TMPDIR": f"{own}/tmp", "LANG": "C.UTF-8"}
            variables |= self.toolchains.environment(work, home)
            settings = (f"{name}={value}" for name, value in variables.items())
            inner = ["/usr/bin/env", "-i", *settings, "/bin/sh", "-c", _TAKE_TOKENS, command]
            with subprocess.Popen(
                self._confined(inner, work, own, home),
                cwd=work,
                env={"PATH": os.environ.get("PATH", os.defpath), "HOME": str(home)},
                stdin=token,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                process_group=guard.group,
            ) as process:
                try:
                    has_filled = partial(self._is_full, work, own)
                    output, limit = _follow(process, seconds, has_filled, own)
                finally:
                    guard.kill()
                    if self.program == "srt":  # bubblewrap's PID namespace has seen to them
                        leftovers.end_leftovers(own)
            started, succeeded = token.tell() > 0, token.tell() > 1
        text = self.masked(output.decode(errors="replace").replace(str(own), "<scratch>"), work)
        if not started and not limit:
            raise InputError(
                f"{self.program} cannot run a task's tests here: {text[-300:].strip()}\n"
                "On Linux it needs user namespaces, which a container or AppArmor may forbid"
            )
        if self.program == "srt" and _REFUSED_PORT.search(text):
            text += _NO_PORTS
        exit_code = process.returncode or (0 if succeeded else _TERMINATED)
        return Ran(None if limit else exit_code, without_identity(text), limit)

    def _is_full(self, *folders: Path) -> bool:
        return any(is_full(folder, self.toolchains.furnished_size) for folder in folders)

    def masked(self, text: str, work: Path) -> str:
        return self.toolchains.masked(text.replace(str(work), "<workspace>"))

    def _confined(self, inner: list[str], work: Path, own: Path, home: Path) -> list[str]:
        if not (program := shutil.which(self.program)):
            raise InputError(
                f"a task's tests run only in a sandbox, and {self.program} is not on PATH; "
                + _NEEDS[self.program]
            )
        readable = list(map(str, self.toolchains.readable))
        writable = [str(work), str(home), f"{own}/tmp"]
        if self.program == "srt":
            private = Path.home(), self.study, tempfile.gettempdir(), *_PRIVATE_ON_MACOS
            access = {
                "denyRead": [os.path.realpath(path) for path in private],
                "allowRead": [*writable, *readable, f"{own}/{leftovers.MARK}"],
                "allowWrite": writable,
                "denyWrite": ["/tmp/claude", "/private/tmp/claude"],
            }
            network: dict[str, list[str]] = {"allowedDomains": [], "deniedDomains": []}
            (own / "srt.json").write_bytes(compact({"filesystem": access, "network": network}))
            return [program, "--settings", f"{own}/srt.json", "-c", shlex.join(inner)]
        withheld = map(str, self.toolchains.withheld)
        return [
            program,
            *("--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session"),
            *("--proc", "/proc", "--dev", "/dev", "--bind", f"{own}/tmp", "/tmp"),
            *(word for path in _SYSTEM for word in ("--ro-bind-try", path, path)),
            *(word for path in readable for word in ("--ro-bind", path, path)),
            *(word for path in withheld for word in ("--tmpfs", path, "--remount-ro", path)),
            *(word for path in writable for word in ("--bind", path, path)),
            *("--remount-ro", "/", "--chdir", str(work), *inner),
        ]

    def prove(self) -> None:
        """Raise InputError unless a command runs, and is kept from canaries of our own."""
        with (
            scratch() as work,
            scratch() as outside,
            socket.create_server(("127.0.0.1", 0)) as listener,
        ):
            (canary := outside / "canary").write_text("CANARY")
            path, study = shlex.quote(str(canary)), shlex.quote(str(self.study / FILE))
            knock = f"echo > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}"
            script = f"cat {path}; echo >> {path}; test -r {study} && echo STUDY; "
            ran = self.run(f"{script}bash -c 'touch ran; {knock}'", work, _PROOF_SECONDS)
            if not (work / "ran").exists():
                raise InputError(f"the sandbox cannot be tested without bash: {ran.output.strip()}")
            breaches = {
                "read outside its folder": "CANARY" in ran.output,
                "read the study": "STUDY\n" in ran.output,
                "write outside its folder": canary.read_text() != "CANARY",
                "reach the network": bool(select.select([listener], [], [], 0)[0]),
            }
        if found := [what for what, happened in breaches.items() if happened]:
            raise InputError(
                f"{self.program} lets a test {' and '.join(found)}, so none is run. Keep the study "
                "and TMPDIR outside system folders and toolchains, or use another machine"
            )


def _follow(
    process: "subprocess.Popen[bytes]",
    seconds: float,
    has_filled: Callable[[], bool],
    temporary: Path,
) -> tuple[bytes, str | None]:
    """The end of its output, and the limit that it passed, if any."""
    assert process.stdout
    output, pipes = b"", [process.stdout]
    began = measured = awake()
    while True:
        stop_if_cancelled()
        if room.has_run_out(temporary):
            raise room.OutOfRoomError
        ended = process.poll() is not None
        wait = 0 if ended else _LOOK_SECONDS if pipes else _LOOK_SECONDS / 20
        if select.select(pipes, [], [], wait)[0]:
            data = os.read(process.stdout.fileno(), 1 << 16)
            output = (output + data)[-_KEPT_OUTPUT_BYTES:]
            if len(output) == _KEPT_OUTPUT_BYTES:  # or half a path could escape its mask
                output = output.partition(b"\n")[2]
            pipes = pipes if data else []
        elif ended:
            return output, None
        now = awake()
        if now - began > seconds:
            return output, f"did not end within {seconds:g} seconds"
        if now - measured > _MEASURE_SECONDS:
            if has_filled():
                return output, "filled their workspace"
            measured = awake()
