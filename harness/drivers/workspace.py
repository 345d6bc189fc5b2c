"""Where an agent works, what else it may read, and how its folder is removed whatever happens."""

import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import anyio.to_thread

from harness.conversation import ToolResult
from harness.drivers import leftovers, macos, room
from harness.drivers.masking import Label, own_identity
from harness.drivers.skills import Skill, skills_among
from harness.errors import RefusedError

_SYSTEM = ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64")
_LONGEST_PLACE = 48  # a sandbox makes sockets below it, whose paths have about 100 bytes at most

# Without one, `git commit` fails and prints the machine's name.
_GIT_IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "agent"), ("EMAIL", "agent@invalid"))
}

# Each CLI sets variables that would make tests behave otherwise than for the grader. Most of them
# name a proxy that refuses everything: a test could not reach a server of its own through it, and
# Codex would end any command that so much as looks for an update. The audit still tries that proxy.
_AS_FOR_THE_GRADER = (
    'proxy="$HTTP_PROXY"',
    "unset BASH_ENV ZDOTDIR NO_COLOR TERM COLORTERM NODE_EXTRA_CA_CERTS"
    " $(awk 'BEGIN { for (name in ENVIRON) if (tolower(name) ~ /proxy/) print name }')",
    'export HARNESS_SANDBOX_EXIT="$proxy"; unset proxy',
    "unset LANGUAGE LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_MONETARY LC_NUMERIC LC_TIME",
    "export LANG=C.UTF-8",
)

# The end of its input with no line means that the harness died, and its CLI is being killed.
_REMOVER = 'read -r _ || { sleep 1; "$@"; }; rm -rf "$0" || { chmod -R u+rwx "$0"; rm -rf "$0"; }'


class Guidance(NamedTuple):
    """An instruction file or a skill in a workspace."""

    text: bytes
    by_arm: bool


class Ended(NamedTuple):
    """How a command ended."""

    exit_code: int | None
    """None if it was stopped."""
    output: str


RunAsAgent = Callable[["Workspace", str, float], Awaitable[Ended]]
"""Runs a command in a workspace, in a CLI's own sandbox, within so many seconds."""


@dataclass(frozen=True)
class Workspace:
    """With one, a CLI works as an agent: with its own tools, inside its own sandbox."""

    scratch: Path
    """From `scratch_folder`. It holds `folder`, and beside it whatever the call needs."""
    max_turns: int
    hidden: tuple[Path, ...] = ()
    """The study and the user's home. All else outside is hidden too, but these get more guards."""
    toolchains: Mapping[str, Path] = field(default_factory=dict)
    path: str = os.defpath
    """Where programs are looked for, by the CLI too. No agent may write to these folders."""
    withheld: tuple[Path, ...] = ()
    """Folders that it may not read, although they lie in a toolchain or in the system."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """For its commands alone. In the CLI's own environment they could run the agent's code."""
    servers: Mapping[str, Path] = field(default_factory=dict)
    """For each MCP server, the script for sh that starts it."""
    guidance: Mapping[str, Guidance] = field(default_factory=dict)
    whole_guidance: Mapping[str, Guidance] | None = None
    """In an ablation, the files of which `guidance` is a variant."""
    early_stop: frozenset[str] | None = None
    """For a trial that asks only which skills load: the agent is ended, with no fault, once all of
    these have loaded or its turns are used up."""
    is_public: Callable[[str], bool] = lambda _: False
    """Whether the frozen task has a word, which therefore needs no masking."""
    is_full: Callable[[], bool] = lambda: False
    is_out_of_room: Callable[[], bool] = lambda: False
    """Whether the disk has filled up, which unlike a full workspace is not the agent's fault."""
    run: Callable[[str, float], Awaitable[ToolResult]] | None = None
    """For a rehearsal with no CLI: runs a command in a sandbox, within so many seconds."""
    try_tests: Callable[[RunAsAgent], Awaitable[str | None]] | None = None
    """For the audit: runs the project's tests, and says why if they fail only for an agent."""

    @property
    def folder(self) -> Path:
        return self.scratch / "work"

    @property
    def home(self) -> Path:
        return self.scratch / "home"

    @property
    def commands_home(self) -> Path:
        """Its commands keep their caches here, apart from the CLI's own `home`."""
        return self.scratch / "user"

    @property
    def startup(self) -> Path:
        """The folder of the script that `write_startup` makes, which its commands may only read."""
        return self.scratch / "startup"

    @property
    def temporary(self) -> Path:
        return self.scratch / "tmp"

    @property
    def readable(self) -> list[Path]:
        return [
            *system_folders(),
            *self.toolchains.values(),
            *leftovers.readable_mark(self.scratch),
        ]

    @property
    def skills(self) -> tuple[Skill, ...]:
        return skills_among({path: each.text for path, each in self.guidance.items()})

    @property
    def audited_guidance(self) -> Mapping[str, Guidance]:
        """One audit of the whole files serves for every variant of them."""
        return self.whole_guidance or self.guidance

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """A relative entry in PATH would let the agent choose programs that the CLI itself runs."""
        entries = f"{self.path}:{inherited.get('PATH', '')}".split(":")
        path = ":".join(dict.fromkeys(filter(os.path.isabs, entries)))
        own = {"PATH": path, "TMPDIR": str(self.temporary), "SHELL": "/bin/bash"}
        return {**inherited, **own, **_GIT_IDENTITY}

    def write_startup(self) -> None:
        """Write what a shell reads before each command, when it is already inside the sandbox."""
        own = {"HOME": str(self.commands_home), "HARNESS_WORKSPACE": str(self.folder)}
        lines = list(_AS_FOR_THE_GRADER)
        for name, value in {**self.variables, **own}.items():
            rest = ':"$PATH"' if name == "PATH" else ""  # a CLI adds programs of its own
            lines.append(f"export {name}={shlex.quote(value)}{rest}")
        (self.startup / ".zshenv").write_bytes(os.fsencode("\n".join(lines) + "\n"))

    def refuse_exposure(self, *private: Path) -> None:
        for path in (self.scratch, *self.hidden, *private):
            for folder in self.readable:
                if path.resolve().is_relative_to(folder.resolve()):
                    raise RefusedError(
                        f"An agent may read {folder}, and so could read {path}, which is private. "
                        "Move that out of the folder."
                    )

    def private_texts(self, more: Mapping[str, Label]) -> dict[str, Label]:
        """Return all that its agent's work must be masked for: local paths, names, and `more`."""
        known = (*system_folders(), self.scratch, *self.toolchains.values())
        labels = {
            text: label
            for text, label in {**more, **own_identity()}.items()
            if not any(map(Path(text).is_relative_to, known))
        }
        names = dict.fromkeys(self.hidden, "hidden")
        names |= {path: name for name, path in self.toolchains.items()}
        names |= {self.scratch: "scratch", self.folder: "workspace"}
        labels |= {str(path): Label.of_path(name) for path, name in names.items()}
        labels[re.sub(r"[^a-zA-Z0-9]", "-", str(self.folder))] = Label("-workspace", "-workspace")
        return labels


def system_folders() -> list[Path]:
    if macos.IS_HOST:
        return macos.system_folders()
    return [Path(name) for name in _SYSTEM if os.path.isdir(name)]


def make_parts(scratch: Path) -> None:
    for name in ("work", "home", "user", "startup", "tmp", leftovers.MARK):
        (scratch / name).mkdir(parents=True)


@contextmanager
def scratch(parent: Path | None = None) -> Iterator[Path]:
    """A new folder, which outlives neither the block nor the harness."""
    folder = Path(tempfile.mkdtemp(prefix="", dir=parent)).resolve()
    with subprocess.Popen(
        ["/bin/sh", "-c", _REMOVER, folder, *leftovers.command(folder)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={"PATH": os.defpath},
        start_new_session=True,
    ) as remover:
        try:
            yield folder
        finally:
            remover.communicate(b"\n")


def _place_outside(avoided: Collection[Path]) -> Path | None:
    others = [macos.place_for_workspaces()] if macos.IS_HOST else [Path("/tmp"), Path("/var/tmp")]
    chosen = [Path(os.environ["TMPDIR"])] if os.environ.get("TMPDIR") else []
    for place in map(Path.resolve, (*chosen, *others)):
        if len(bytes(place)) <= _LONGEST_PLACE and not any(map(place.is_relative_to, avoided)):
            return place
    return None


@asynccontextmanager
async def scratch_folder(hidden: Collection[Path]) -> AsyncIterator[Path]:
    """A `scratch` folder outside all that is `hidden`, as a deny rule has no exceptions."""
    parent = _place_outside([*hidden, *macos.shared_temporary_folders()])
    advice = "Set TMPDIR to a folder that you can write to, outside your home and the study."
    if parent is None:
        raise RefusedError(f"There is no place for an agent's workspace. {advice}")
    stack = ExitStack()
    try:
        room.refuse_if_cramped(parent)
        room.refuse_if_cramped(Path(tempfile.gettempdir()))  # for the diff and the tests
        folder = stack.enter_context(scratch(parent))
    except OSError as error:
        raise RefusedError(f"{parent}: {error.strerror}. {advice}") from None
    try:
        make_parts(folder)
        yield folder
    finally:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(stack.close)
