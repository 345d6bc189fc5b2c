"""`harness tasks setup`: running the study's `setup`, and keeping only the dependencies.

The command runs as its user, with the network, in a copy of one task. That copy may come from a
later commit than other tasks do, and so hold their answers. All of it is therefore removed
afterwards, with whatever was installed or built from it.
"""

import fcntl
import os
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import Literal, NamedTuple

from harness.drivers.workspace import scratch
from harness.errors import InputError
from harness.kinds.agent import Agent, git
from harness.kinds.agent.sandbox import Sandbox
from harness.kinds.agent.tasks import Task
from harness.kinds.agent.toolchains import expanded
from harness.kinds.agent.toolchains.finding import toolchains_with
from harness.kinds.agent.toolchains.installations import (
    HOME,
    PROJECT,
    Installation,
    dependency_files,
    files_to_install_from,
    forget,
    installations_folder,
    key_of,
    record,
    recorded,
)
from harness.kinds.agent.toolchains.known import Known, helpers_named_in, known_toolchains
from harness.kinds.agent.trees import Tree, walk, write_tree
from harness.study.providers import ClientFiles

_WARMING_SECONDS = 3600
_STANDARD_ERROR = 2
_TAG = "999.0.0"
"""Build tools take the version from a tag. This one is new enough for any package that needs it."""
_CACHES_IN_NODE_MODULES = (".cache", ".vite", ".vite-temp")
_SHIPPED_BY_MISTAKE = ("test", "tests", "docs", "examples", "scripts", "benchmarks")
"""A package that installs a folder of such a name is not the project, although that has one too."""


class Outcome(NamedTuple):
    """What became of one set of dependencies."""

    tasks: list[str]
    state: Literal["installed", "reused", "borrowed", "failed"]
    """`borrowed` means that it failed, and that its tasks use the most similar set that did not."""
    problem: str | None = None


class _CommandFailedError(Exception):
    pass


@dataclass(frozen=True)
class Installer:
    agent: Agent
    root: Path
    clients: ClientFiles
    tell: Callable[[str], None]
    """Gets a line on each step. What the commands print goes straight to standard error."""

    @property
    def _known(self) -> Mapping[str, Known]:
        return known_toolchains(self.agent.toolchains)

    @property
    def scripts(self) -> list[str]:
        """Return all that is run with the network, in order."""
        return [*helpers_named_in(f"{self.agent.setup} {self.agent.test}"), self.agent.setup]

    def install(self, tasks: Iterable[Task], *, again: bool = False) -> list[Outcome]:
        """Install each set of dependencies that the tasks have, unless it is there already."""
        examples, names = dict[str, Task](), dict[str, list[str]]()
        for task in tasks:
            examples.setdefault(key := key_of(self.agent, task), task)
            if task.id not in names.setdefault(key, []):
                names[key].append(task.id)
        outcomes = {}
        for number, (key, task) in enumerate(examples.items(), 1):
            with _locked(key):
                if not again and (found := recorded(key)) and found.key == key:
                    outcomes[key] = Outcome(names[key], "reused")
                    continue
                self.tell(f"Installing set {number:,} of {len(examples):,}, for {task.id}.")
                try:
                    self._install(key, task)
                    outcomes[key] = Outcome(names[key], "installed")
                except _CommandFailedError as error:
                    _remove(installations_folder() / key)
                    outcomes[key] = Outcome(names[key], "failed", str(error))
        sound = {key: examples[key] for key in outcomes if outcomes[key].state != "failed"}
        for key in outcomes.keys() - sound.keys() if sound else ():
            record(key, Installation(self._most_alike(examples[key], sound)))
            outcomes[key] = outcomes[key]._replace(state="borrowed")
        return list(outcomes.values())

    def _most_alike(self, task: Task, others: Mapping[str, Task]) -> str:
        def lines(each: Task) -> set[bytes]:
            return set(b"\n".join(dependency_files(self.agent, each).values()).splitlines())

        own = lines(task)
        return min(others, key=lambda key: len(own ^ lines(others[key])))

    def _install(self, key: str, task: Task) -> None:
        for name in (name for known in self._known.values() for name in known.needs):
            if not shutil.which(name):
                raise InputError(f"the project needs {name}, which is not on PATH; install it")
        folder, files = installations_folder() / key, files_to_install_from(self.agent, task)
        forget(key)
        _remove(folder)
        for name in ("bin", HOME):
            (folder / name).mkdir(parents=True)
        _check_out(files, project := folder / PROJECT)
        environ = self._environment(folder)
        for script in self.scripts:
            _run(script, project, environ)
        for settings in folder.glob("*/pyvenv.cfg"):
            _pin_interpreter(settings)
        programs = {
            name: _located(known.locate, project, environ)
            for name, known in self._known.items()
            if known.locate
        }
        _uninstall_from_python(folder, files)
        names = [name for known in self._known.values() for name in known.keep]
        installation = Installation(key, programs, _keep_only(names, project, files))
        self._warm(installation, task, files)
        record(key, installation)

    def _environment(self, folder: Path) -> dict[str, str]:
        """The user's own variables are kept, since they may name a registry, or a proxy."""
        environ = os.environ | {
            "HARNESS_INSTALLED": str(folder),
            "HARNESS_WORKSPACE": str(folder / PROJECT),
        }
        path = [expanded(entry, environ) for known in self._known.values() for entry in known.path]
        environ["PATH"] = os.pathsep.join([*path, f"{folder}/bin", *os.get_exec_path()])
        for known in self._known.values():
            variables = known.env | known.online
            environ |= {name: expanded(value, environ) for name, value in variables.items()}
        return environ

    def _warm(self, installation: Installation, task: Task, files: Tree) -> None:
        """Build the dependencies where the tests will run, so that the same paths are cached."""
        toolchains = toolchains_with(installation, self.agent, task, self.root, self.clients)
        sandbox = Sandbox(self.root.resolve(), replace(toolchains, home=None))
        for name, known in self._known.items():
            if known.warm:
                self.tell(f"Warming the build cache of {name}.")
                with scratch() as work:
                    write_tree(files, work)
                    script, home = f"set -e\n{known.warm}", installation.folder / HOME
                    ran = sandbox.run(script, work, _WARMING_SECONDS, home=home)
                if ran.exit_code != 0:
                    self.tell(f"{ran.output}That failed, so each run of the tests will be slower.")


@contextmanager
def _locked(key: str) -> Iterator[None]:
    """Wait for any other command that is making the same installation."""
    try:
        installations_folder().mkdir(parents=True, exist_ok=True)
        file = (installations_folder() / f"{key}.lock").open("w")
    except OSError as error:
        raise InputError(
            f"{error.filename}: {error.strerror}; set XDG_CACHE_HOME to a folder of your own"
        ) from None
    with file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _check_out(files: Tree, project: Path) -> None:
    """Without a repository of its own, an install script could set hooks in one further up."""
    write_tree(files, project)
    git.init(project)
    git.commit_working_files(project, files)
    git.git(project, "tag", _TAG)


def _run(script: str, project: Path, environ: Mapping[str, str], capture: bool = False) -> str:
    done = subprocess.run(
        ["/bin/sh", "-ec", script],
        cwd=project,
        env=environ,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE if capture else _STANDARD_ERROR,
    )
    if done.returncode:
        raise _CommandFailedError(f"`{script.strip()}` exited with {done.returncode}")
    return os.fsdecode(done.stdout or b"")


def _located(script: str, project: Path, environ: Mapping[str, str]) -> list[str]:
    programs = _run(script, project, environ, capture=True).splitlines()
    for program in programs:
        if not os.path.exists(program):
            raise _CommandFailedError(f"there is no {program} after the setup")
    return programs


def _pin_interpreter(settings: Path) -> None:
    """Lead a virtual environment straight to its Python, as not every sandbox shows a link."""
    programs = settings.with_name("bin")
    real = (programs / "python").resolve()
    if real.is_relative_to(programs):  # it has a copy of its own
        return
    for link in list(programs.iterdir()):
        if link.resolve() == real:
            link.unlink()
            link.symlink_to(real)
    others = [line for line in settings.read_text().splitlines() if not line.startswith("home ")]
    settings.write_text("\n".join([f"home = {real.parent}", *others, ""]))


def _uninstall_from_python(folder: Path, files: Tree) -> None:
    """Remove the project's code, whether the setup installed it or another package needed it.

    Its name, version and entry points stay, since many packages look those up as they start.
    """
    own = {path.removeprefix("src/") for path in files if path.endswith("/__init__.py")}
    own -= {f"{name}/__init__.py" for name in _SHIPPED_BY_MISTAKE}
    sites = list(map(str, folder.glob("*/lib/python*/site-packages")))
    for package in list(metadata.distributions(path=sites)):
        installed = package.files or []
        is_from_a_folder = '"dir_info"' in (package.read_text("direct_url.json") or "")
        if not is_from_a_folder and own.isdisjoint(map(str, installed)):
            continue
        for file in installed:
            path, top = Path(file.locate()), file.parts[0]
            if file.name == "METADATA":  # below its headers is the README of a later commit
                headers = path.read_bytes().partition(b"\n\n")[0]
                path.unlink()  # it may be a hard link into the package manager's own cache
                path.write_bytes(headers + b"\n")
            elif top != ".." and not top.endswith(".dist-info"):
                path.unlink(missing_ok=True)
        for name in {file.parts[0] for file in installed} - {".."}:
            package_folder = Path(str(package.locate_file(name)))
            if package_folder.is_dir() and not _holds_source(package_folder):
                _remove(package_folder)


def _holds_source(folder: Path) -> bool:
    """Other packages may share a folder with the project. Compiled copies of its code do not."""
    return any(not Path(folder, path).is_dir() for path, _ in walk(folder))


def _keep_only(names: list[str], project: Path, files: Tree) -> list[str]:
    """Empty the project's folder but for new files and folders of these names, and list those."""
    kept: list[str] = []

    def is_kept(path: str) -> bool:
        if path.rpartition("/")[2] in names and path not in files:
            kept.append(path)
            return True
        return False

    for _ in walk(project, is_kept):
        pass
    whole = project.rename(project.with_name("checkout"))
    project.mkdir()
    for path in kept:
        (project / path).parent.mkdir(parents=True, exist_ok=True)
        (whole / path).rename(project / path)
        for cache in _CACHES_IN_NODE_MODULES:
            _remove(project / path / cache)
    _remove(whole)
    return sorted(kept)


def _remove(folder: Path) -> None:
    """Go makes its modules read-only."""
    if folder.is_dir():
        for inner, _, _ in os.walk(folder):
            os.chmod(inner, 0o700)
        shutil.rmtree(folder)
