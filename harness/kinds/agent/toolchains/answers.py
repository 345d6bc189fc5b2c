"""Finding a task's answer among what an agent may read: another copy of the project's own code.

An earlier release of the project is harmless, and its own test runner may depend on one. So a copy
counts if it has what the solution adds, if its version is later, or if Python would import it.

The Python behind a virtual environment often has the project installed for some other program's
sake. The environment does without those packages, so their folder is hidden and the task is kept.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from harness.drivers import macos
from harness.kinds.agent.tasks import Task
from harness.kinds.agent.toolchains import Toolchains
from harness.kinds.agent.toolchains.fingerprints import files_in
from harness.kinds.agent.trees import parents

_SYSTEM_PREFIXES = (Path("/usr"), Path("/usr/local"))
_SITES = ("lib/python*/*-packages", "python*/*-packages", "venv/lib/python*/*-packages")
_SHARES_PACKAGES = re.compile(rb"(?im)^include-system-site-packages *= *true")
_SHORTEST_TELLING_LINE = 8
_NOT_MODULES = ("test", "tests", "doc", "docs", "examples", "setup.py", "conftest.py")


class _Change(NamedTuple):
    """A file as the solution leaves it."""

    path: str
    lines: set[bytes]
    added: set[bytes]

    def is_in(self, file: Path) -> bool:
        """Say whether a file is a version of this one that has half or more of the added lines."""
        try:
            found = _lines(file.read_bytes())
        except OSError:
            return False
        return all(2 * len(part & found) >= len(part) > 0 for part in (self.lines, self.added))


def exposed_answer(task: Task, toolchains: Toolchains) -> str | None:
    """Say where an agent could read the task's solution, if anywhere. No local path is named."""
    changes = list(_changes(task))
    for search in (_in_packages, _in_python, _in_node):
        if copy := next(search(task, changes, toolchains), None):
            return (
                f"an agent could read the answer in {toolchains.masked(str(copy))}, which is a "
                "copy of the project's own code; uninstall it"
            )
    return None


def folders_to_withhold(task: Task, toolchains: Toolchains) -> tuple[Path, ...]:
    """Return the folders of packages that hold the task's answer, and that no test needs."""
    if macos.IS_HOST:  # where a right to read a folder outranks a rule against part of it
        return ()
    unused = {site.resolve() for each in toolchains.programs for site in _sites_passed_over(each)}
    copies = _python_copies(task, list(_changes(task)), toolchains) if unused else ()
    return tuple(dict.fromkeys(site for site, _ in copies if site.resolve() in unused))


def _sites_passed_over(program: Path) -> Iterator[Path]:
    """For the Python of an isolated virtual environment, yield its interpreter's own packages."""
    settings = program.parent.with_name("pyvenv.cfg")
    if settings.is_file() and not _SHARES_PACKAGES.search(settings.read_bytes()):
        interpreter = program.resolve().parent.parent
        if interpreter != settings.parent.resolve():
            yield from _sites(interpreter)


def _sites(prefix: Path) -> Iterator[Path]:
    return (site for pattern in _SITES for site in prefix.glob(pattern))


def _changes(task: Task) -> Iterator[_Change]:
    for path, file in task.solution.items():
        before = task.workspace.get(path)
        if file != before:
            lines = _lines(file.data)
            yield _Change(path, lines, lines - _lines(before.data if before else b""))


def _lines(data: bytes) -> set[bytes]:
    stripped = (line.strip() for line in data.splitlines())
    return {line for line in stripped if len(line) >= _SHORTEST_TELLING_LINE}


def _in_packages(task: Task, changes: list[_Change], toolchains: Toolchains) -> Iterator[Path]:
    """In any language, a copy of the source keeps the name of each file."""
    for folder in toolchains.packages.values():
        names = {PurePosixPath(change.path).name for change in changes if _is_code(change.path)}
        for path, _ in files_in(folder, toolchains.home):
            if (name := path.rpartition("/")[2]) in names:
                alike = (each for each in changes if PurePosixPath(each.path).name == name)
                if any(change.is_in(folder / path) for change in alike):
                    yield folder / path


def _is_code(path: str) -> bool:
    """Settings and licences are much the same in many packages."""
    name = PurePosixPath(path)
    is_data = name.suffix in ("", ".json", ".toml", ".yaml", ".yml", ".md", ".txt", ".mod", ".sum")
    return not (is_data or name.name.startswith(".") or ".config." in name.name)


def _in_python(task: Task, changes: list[_Change], toolchains: Toolchains) -> Iterator[Path]:
    for site, module in _python_copies(task, changes, toolchains):
        if site not in toolchains.withheld:
            yield site / module


def _python_copies(
    task: Task, changes: list[_Change], toolchains: Toolchains
) -> Iterator[tuple[Path, str]]:
    """Yield each folder of packages that has a changed module, with the module's path in it.

    The system's own packages cannot be uninstalled, so there an earlier release is let be.
    """
    modules = {module: each for each in changes if (module := _module(task, each.path))}
    for prefix in (*toolchains.readable, *_SYSTEM_PREFIXES):
        is_own = prefix in toolchains.packages.values()
        for site in _sites(prefix):
            for module, change in modules.items():
                if (site / module).is_file() and (is_own or change.is_in(site / module)):
                    yield site, module


def _module(task: Task, path: str) -> str | None:
    """Return the path at which a Python file of the project would be installed."""
    if not path.endswith(".py") or path.partition("/")[0] in _NOT_MODULES:
        return None
    packages = [each for each in parents(path) if f"{each}/__init__.py" in task.workspace]
    if not packages:
        return path.removeprefix("src/")
    return str(PurePosixPath(path).relative_to(PurePosixPath(packages[-1]).parent))


def _in_node(task: Task, changes: list[_Change], toolchains: Toolchains) -> Iterator[Path]:
    """A published package is often built and minified, so only its version tells."""
    own: dict[str, tuple[int, ...]] = {}
    for path, file in task.workspace.items():
        folder = path.removesuffix("package.json")
        is_changed = any(change.path.startswith(folder) for change in changes)
        if PurePosixPath(path).name == "package.json" and is_changed:
            own |= _release(file.data)
    prefixes = (*toolchains.readable, *_SYSTEM_PREFIXES)
    places = (*toolchains.copied.values(), *(each / "lib/node_modules" for each in prefixes))
    for place in places if own else ():
        for pattern in ("*/package.json", "@*/*/package.json", *map(_below_another, own)):
            for manifest in place.glob(pattern):
                for name, version in _release(manifest.read_bytes()).items():
                    if name in own and version > own[name] and _is_a_copy(manifest, place):
                        yield manifest.parent


def _below_another(name: str) -> str:
    return f".pnpm/*/node_modules/{name}/package.json"


def _is_a_copy(manifest: Path, place: Path) -> bool:
    """A workspace's own packages are only linked, and such a link leads into each agent's files."""
    return manifest.resolve().is_relative_to(place.resolve())


def _release(manifest: bytes) -> dict[str, tuple[int, ...]]:
    """Return a package's version by its name, or nothing if it is never published."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        package = json.loads(manifest)
        if not package.get("private"):
            numbers = re.findall(r"\d+", package["version"])[:3]
            return {str(package["name"]): tuple(map(int, numbers))}
    return {}
