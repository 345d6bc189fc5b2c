"""Further folders that the agent and the tests may read, such as a virtual environment.

A study gives each a name, and a variable on each machine says where it is. So no local path enters
the record, and a study can be run again elsewhere.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from harness.errors import InputError
from harness.study.providers import ClientFiles

_SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")


class Toolchains(NamedTuple):
    folders: Mapping[str, Path] = {}
    """By name. A virtual environment brings its interpreter's folder with it."""

    @property
    def readable(self) -> list[Path]:
        return list(dict.fromkeys(self.folders.values()))

    @property
    def path(self) -> str:
        """The value of PATH inside a sandbox."""
        own = (folder / name for folder in self.readable for name in ("bin", ".bin"))
        return os.pathsep.join([*(str(each) for each in own if each.is_dir()), *_SYSTEM_PATH])

    def link_into(self, work: Path) -> None:
        """Node looks for packages nowhere but in and above the folder of the code."""
        for folder in (folder for folder in self.readable if folder.name == "node_modules"):
            if not os.path.lexists(work / folder.name):
                (work / folder.name).symlink_to(folder)

    def masked(self, text: str) -> str:
        """For the record: each folder's name in place of its path."""
        for name, folder in sorted(self.folders.items(), key=lambda item: -len(str(item[1]))):
            text = text.replace(str(folder), f"<{name}>")
        return text


def variable(name: str) -> str:
    return f"HARNESS_TOOLCHAIN_{name.upper()}"


def find_toolchains(names: Iterable[str], root: Path, clients: ClientFiles) -> Toolchains:
    """Raises InputError if one is not set, or would expose the study at `root`, or a login."""
    folders = {}
    for name in names:
        if not (given := os.environ.get(variable(name))):
            raise InputError(
                f"the study needs the toolchain {name}; set {variable(name)} to its folder"
            )
        folders[name] = Path(given).expanduser().resolve()
        if not folders[name].is_dir():
            raise InputError(f"{variable(name)}: {given} is no folder")
        if interpreter := _interpreter_of(folders[name]):
            folders[f"{name}_python"] = interpreter
    for name, folder in folders.items():
        _check_exposure(name, folder, root.resolve(), clients)
    return Toolchains(folders)


def _interpreter_of(folder: Path) -> Path | None:
    """Where a virtual environment's Python is installed, unless that is a system folder."""
    if not (folder / "pyvenv.cfg").is_file():
        return None
    prefix = (folder / "bin/python").resolve().parent.parent
    return None if prefix.is_relative_to("/usr") or prefix in (folder, Path("/")) else prefix


def _check_exposure(name: str, folder: Path, root: Path, clients: ClientFiles) -> None:
    home = Path.home().resolve()
    private = {"the study": root, "your home": home}
    private |= {f"~/{each}": (home / each).resolve() for each in (*clients.logins, ".ssh")}
    for each in clients.login_variables:
        if os.environ.get(each):
            private[each] = Path(os.environ[each]).resolve()
    for what, path in private.items():
        if path.is_relative_to(folder):
            raise InputError(
                f"the toolchain {name} is {folder}, which holds {what}; name a narrower folder"
            )
    if folder.is_relative_to(root):
        raise InputError(
            f"the toolchain {name} is inside the study, which agents may not read; move it"
        )
