"""What an agent and a task's tests need besides the task: programs, packages and warm caches.

A study only names its toolchains, so no local path enters the record. On each machine a name is
the folder in a variable such as HARNESS_TOOLCHAIN_VENV, or else a part of what
`harness tasks setup` installed (`finding`). Tasks come from different commits, so each set of lock
files among them has an installation of its own (`installations`, `installing`).

A sandbox may read a toolchain, and never write to it. What a run must be able to write to, such as
`node_modules` or a build cache, is copied for that run alone. The content is fingerprinted
(`fingerprints`), and is searched for the project's own code (`answers`).
"""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from string import Template

from harness.drivers import macos
from harness.drivers.workspace import Workspace
from harness.errors import InputError
from harness.kinds.agent.trees import Size, size_of

SYSTEM_PATH = (*(macos.system_path() if macos.IS_HOST else ["/usr/local/bin"]), "/usr/bin", "/bin")


@dataclass(frozen=True)
class Toolchains:
    """The toolchains of one task, on this machine."""

    folders: Mapping[str, Path] = field(default_factory=dict)
    """All that a sandbox may read, each under the name that stands for it in the record."""
    path: tuple[str, ...] = ()
    """What goes before the system's folders on PATH. An entry may hold `$HARNESS_WORKSPACE`."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """A value may hold `$HARNESS_WORKSPACE`, `$HOME`, `$PATH` and `$HARNESS_INSTALLED`."""
    copied: Mapping[str, Path] = field(default_factory=dict)
    """What is copied into each workspace, by its path there."""
    home: Path | None = None
    """A folder of warm caches, which is copied to make the home of each run."""
    packages: Mapping[str, Path] = field(default_factory=dict)
    """Those of `folders` that were made for this project, and do not merely hold a language."""
    programs: tuple[Path, ...] = ()
    """The compilers and interpreters, which lie outside `packages`."""
    withheld: tuple[Path, ...] = ()
    """Folders inside the readable ones that no sandbox shows, since they hold the task's answer."""

    @property
    def readable(self) -> list[Path]:
        return list(dict.fromkeys(self.folders.values()))

    @property
    def unwritable_path(self) -> str:
        """A PATH on which no agent can put a program, and which a CLI may therefore have itself."""
        return os.pathsep.join([*filter(os.path.isabs, self.path), *SYSTEM_PATH])

    def workspace(self, scratch: Path, max_turns: int, hidden: tuple[Path, ...]) -> Workspace:
        """Return a workspace whose agent may read these toolchains, but for what is withheld."""
        return Workspace(
            scratch, max_turns, hidden, self.folders, self.unwritable_path, self.withheld
        )

    def environment(self, work: Path, home: Path) -> dict[str, str]:
        """Return the variables of a command that runs in the workspace `work`."""
        given = {"HARNESS_WORKSPACE": str(work), "HOME": str(home)}
        path = [expanded(entry, given) for entry in self.path]
        given["PATH"] = os.pathsep.join([*path, *SYSTEM_PATH])
        known = {**self.variables, **given}
        return given | {name: expanded(value, known) for name, value in self.variables.items()}

    def furnish(self, work: Path, home: Path) -> None:
        """Copy in the packages that a workspace lacks, and the warm caches."""
        for name, source in self.copied.items():
            folder = (work / name).parent
            # An agent may have put a link in a folder's place.
            is_inside = folder.is_dir() and folder.resolve().is_relative_to(work.resolve())
            if is_inside and not os.path.lexists(work / name):
                _copy(str(source), work / name)
        if self.home:
            _copy(f"{self.home}/.", home)

    @cached_property
    def furnished_size(self) -> Size:
        """How much `furnish` copies, which does not count against a workspace's limits."""
        return size_of(*self.copied.values(), *filter(None, [self.home]))

    def masked(self, text: str) -> str:
        """Put each folder's name in place of its path, for the record."""
        for name, folder in sorted(self.folders.items(), key=lambda item: -len(str(item[1]))):
            text = text.replace(str(folder), f"<{name}>")
        return text


def expanded(value: str, variables: Mapping[str, str]) -> str:
    """Fill in each `$NAME` that `variables` has, and leave any other as it is."""
    return Template(value).safe_substitute(variables)


def _copy(source: str, target: Path) -> None:
    """Times are kept, since build tools go by them. `cp` takes half the time of `shutil`."""
    done = subprocess.run(["/bin/cp", "-RPp", source, target], capture_output=True)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition(": ")[2]
        raise InputError(f"a toolchain cannot be copied to the temporary folder: {cause}")
