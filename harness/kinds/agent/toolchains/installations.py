"""Where a task's dependencies are kept, once `harness tasks setup` has installed them.

An installation is named by the setup command and the task's lock files. So tasks, studies and
rehearsals that need the same dependencies share one, and a study need not record where it is.

    trial-harness/installed/KEY/             what `setup` installed, at the path that it saw
    trial-harness/installed/KEY/project/     what it made inside the project, such as node_modules
    trial-harness/installed/KEY/home/        warm caches
    trial-harness/installed/KEY.json         written last, so an interrupted setup leaves none
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

import msgspec

from harness.canonical import compact, sha256
from harness.drivers.executable import Cache
from harness.files import temporary_name
from harness.kinds.agent import Agent
from harness.kinds.agent.tasks import Task
from harness.kinds.agent.toolchains.known import helpers_named_in, known_toolchains
from harness.kinds.agent.trees import Tree, matches, overlaid

PROJECT, HOME = "project", "home"
_OWN_VERSION = re.compile(rb"""(?m)^[ \t]*"?version"?[ \t]*[=:].*\n""")


class Installation(msgspec.Struct, frozen=True):
    key: str
    """The name of its folder. A task that borrows another's installation has that one's key."""
    programs: dict[str, list[str]] = {}
    """By toolchain, the paths of its compilers and interpreters."""
    kept: list[str] = []
    """The paths in `project/`."""

    @property
    def folder(self) -> Path:
        return installations_folder() / self.key


def installations_folder() -> Path:
    return Path(Cache.root(os.environ), "trial-harness", "installed").resolve()


def files_to_install_from(agent: Agent, task: Task) -> Tree:
    """Return the task's workspace, with the dependencies that its solution asks for.

    An agent has no network, so it could not otherwise use a package that the commit adds.
    """
    known = known_toolchains(agent.toolchains).values()
    patterns = [pattern for each in known for pattern in (*each.locks, *each.manifests)]
    later = {**task.tests, **task.solution}
    return overlaid(task.workspace, _matching(later, patterns))


def dependency_files(agent: Agent, task: Task) -> dict[str, bytes]:
    """Return the files that decide what is installed: the outermost locks, or else the manifests.

    A manifest's own version is left out, as it changes with each release of the project.
    """
    files, found = files_to_install_from(agent, task), dict[str, bytes]()
    for known in known_toolchains(agent.toolchains).values():
        locks, manifests = _matching(files, known.locks), _matching(files, known.manifests)
        depth = min((path.count("/") for path in (*locks, *manifests)), default=0)
        outermost = {path: file.data for path, file in locks.items() if path.count("/") == depth}
        found |= outermost or {
            path: _OWN_VERSION.sub(b"", file.data, count=1) for path, file in manifests.items()
        }
    return dict(sorted(found.items()))


def _matching(files: Tree, patterns: Iterable[str]) -> Tree:
    return {path: file for path, file in files.items() if matches(path, patterns)}


def key_of(agent: Agent, task: Task) -> str:
    files = {path: sha256(data) for path, data in dependency_files(agent, task).items()}
    known = msgspec.to_builtins(known_toolchains(agent.toolchains))
    helpers = helpers_named_in(f"{agent.setup} {agent.test}")
    return sha256(compact([agent.setup, known, helpers, files]))[:16]


def recorded(key: str) -> Installation | None:
    """Return the installation for a key, unless it or one of its programs is gone."""
    try:
        data = (installations_folder() / f"{key}.json").read_bytes()
        found = msgspec.json.decode(data, type=Installation)
    except (OSError, msgspec.DecodeError):
        return None
    if found.key != key:
        return recorded(found.key)
    programs = (program for each in found.programs.values() for program in each)
    return found if found.folder.is_dir() and all(map(os.path.exists, programs)) else None


def record(key: str, installation: Installation) -> None:
    draft = installations_folder() / temporary_name()
    draft.write_bytes(msgspec.json.encode(installation))
    draft.replace(installations_folder() / f"{key}.json")


def forget(key: str) -> None:
    (installations_folder() / f"{key}.json").unlink(missing_ok=True)
