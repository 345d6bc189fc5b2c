"""From a study's names for its toolchains to the folders that they are on this machine."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from harness.errors import InputError
from harness.kinds.agent import Agent
from harness.kinds.agent.tasks import Task
from harness.kinds.agent.toolchains import SYSTEM_PATH, Toolchains, expanded
from harness.kinds.agent.toolchains.answers import folders_to_withhold
from harness.kinds.agent.toolchains.installations import (
    HOME,
    PROJECT,
    Installation,
    key_of,
    recorded,
)
from harness.kinds.agent.toolchains.known import known_names, known_toolchains
from harness.kinds.agent.toolchains.programs import folders_of
from harness.study.providers import ClientFiles

INSTALLED = "installed"
"""The name of an installation's folder in the record."""
_NODE_MODULES = "node_modules"


class NotHereError(InputError):
    """This machine has not been given a toolchain that the study needs."""


def variable(name: str) -> str:
    return f"HARNESS_TOOLCHAIN_{name.upper()}"


def uses_setup(agent: Agent) -> bool:
    """Say whether `setup` is needed. It is not if a variable names each of the toolchains."""
    given = [os.environ.get(variable(name)) for name in agent.toolchains]
    return bool(agent.setup) and not (given and all(given))


def find_toolchains(agent: Agent, task: Task, root: Path, clients: ClientFiles) -> Toolchains:
    """Raise InputError if one is missing, or would expose the study at `root`, or a login."""
    installation = None
    if uses_setup(agent) and not (installation := recorded(key_of(agent, task))):
        raise NotHereError(
            f"the dependencies of the task {task.id} are not installed; run `harness tasks setup`"
        )
    return toolchains_with(installation, agent, task, root, clients)


def toolchains_with(
    installation: Installation | None, agent: Agent, task: Task, root: Path, clients: ClientFiles
) -> Toolchains:
    found = _installed(installation, agent) if installation else Toolchains()
    for name in reversed(agent.toolchains):  # each goes before the last on PATH
        if given := os.environ.get(variable(name)):
            found = _with_folder(found, name, given, task)
        elif not (installation and name in known_names()):
            raise NotHereError(
                f"the study needs the toolchain {name}; set {variable(name)} to its folder"
            )
    for name, folder in found.folders.items():
        _check_exposure(name, folder.resolve(), root.resolve(), clients)
    variables = {**found.variables, **agent.env}
    return replace(found, variables=variables, withheld=folders_to_withhold(task, found))


def _installed(installation: Installation, agent: Agent) -> Toolchains:
    folder, known = installation.folder, known_toolchains(agent.toolchains).values()
    own = {"HARNESS_INSTALLED": str(folder)}
    folders, programs = {INSTALLED: folder}, []
    for name, paths in installation.programs.items():
        programs += (located := list(map(Path, paths)))
        folders |= _needed_by(located, name, folder)
    path = [expanded(entry, own) for each in known for entry in each.path]
    path += [f"{folder}/bin", *(str(program.parent) for program in programs)]
    variables = {name: value for each in known for name, value in (each.env | each.offline).items()}
    return Toolchains(
        folders=folders,
        path=tuple(entry for entry in dict.fromkeys(path) if entry not in SYSTEM_PATH),
        variables=own | variables,
        copied={name: folder / PROJECT / name for name in installation.kept},
        home=folder / HOME,
        packages={INSTALLED: folder},
        programs=tuple(programs),
    )


def _with_folder(found: Toolchains, name: str, given: str, task: Task) -> Toolchains:
    """Add a toolchain that a variable names. A virtual environment brings its interpreter."""
    folder = Path(given).expanduser().resolve()
    if not folder.is_dir():
        raise NotHereError(f"{variable(name)}: {given} is no folder")
    programs = [folder / "bin/python"] if (folder / "pyvenv.cfg").is_file() else []
    path = [str(folder / each) for each in ("bin", ".bin") if (folder / each).is_dir()]
    copied: Mapping[str, Path] = {}
    if folder.name == _NODE_MODULES:
        path, copied = [f"$HARNESS_WORKSPACE/{_NODE_MODULES}/.bin"], _node_modules(folder, task)
    return replace(
        found,
        folders={**found.folders, name: folder, **_needed_by(programs, f"{name}_python", folder)},
        path=(*path, *found.path),
        copied={**found.copied, **copied},
        packages={**found.packages, name: folder},
        programs=(*found.programs, *programs),
    )


def _node_modules(outermost: Path, task: Task) -> dict[str, Path]:
    """In a workspace of npm or pnpm, each package may have a node_modules of its own."""
    manifests = (Path(path) for path in task.workspace if path.endswith("/package.json"))
    names = [_NODE_MODULES, *(str(each.with_name(_NODE_MODULES)) for each in manifests)]
    return {name: outermost.parent / name for name in names if (outermost.parent / name).is_dir()}


def _needed_by(programs: Iterable[Path], name: str, readable: Path) -> dict[str, Path]:
    """Name the folders that these programs need, apart from those inside `readable`."""
    needed = dict.fromkeys(folder for program in programs for folder in folders_of(program))
    outside = [folder for folder in needed if not folder.is_relative_to(readable)]
    return {f"{name}_{n}" if n > 1 else name: folder for n, folder in enumerate(outside, 1)}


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
