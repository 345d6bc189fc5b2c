"""Completing the recipe for a Python project: what installs its tests' needs, and where it lies."""

import configparser
import posixpath
import re
import shlex
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from msgspec.structs import replace

from harness.kinds.agent.starter.recipes import Recipe
from harness.kinds.agent.trees import Tree, matches

_FOR_TESTS = ("test", "tests", "testing")
_FOR_DEVELOPERS = ("dev", "develop", "development")
_NOT_THE_PROJECT = ("test", "tests", "doc", "docs", "examples", ".*")
_NEW_VENV = 'python3 -m venv "$VIRTUAL_ENV"'


def completed(recipe: Recipe, files: Tree) -> Recipe:
    settings = _pyproject(files)
    if "uv.lock" in files:
        setup = _with_uv(files, settings)
    elif "poetry.lock" in files or "poetry" in settings.get("tool", {}):
        setup = _with_poetry(files, settings)
    else:
        setup = _with_pip(files, settings)
    # The project is not installed, so Python must be told where its packages are.
    roots = [posixpath.join("$HARNESS_WORKSPACE", root).rstrip("/") for root in _roots(files)]
    return replace(recipe, setup="\n".join(setup), env={"PYTHONPATH": ":".join(roots)})


def _text(files: Tree, path: str) -> str:
    return files[path].data.decode("utf-8-sig", "replace") if path in files else ""


def _pyproject(files: Tree) -> dict[str, Any]:
    try:
        return tomllib.loads(_text(files, "pyproject.toml"))
    except tomllib.TOMLDecodeError:  # the package manager will say what is wrong with it
        return {}


def _needed(names: Iterable[str]) -> list[str]:
    """Choose the sets of packages that are meant for tests, or else those for developers."""
    known = list(names)
    for_tests = [name for name in known if name in _FOR_TESTS]
    return for_tests or [name for name in known if name in _FOR_DEVELOPERS]


def _extras(files: Tree, settings: dict[str, Any]) -> list[str]:
    names = list(settings.get("project", {}).get("optional-dependencies", {}))
    with suppress(configparser.Error):
        parser = configparser.ConfigParser()
        parser.read_string(_text(files, "setup.cfg"))
        names += parser.options("options.extras_require")
    listed = _text(files, "setup.py").partition("extras_require")[2]
    names += re.findall(r"""["'](\w+)["']\s*:\s*[\[\w]""", listed)
    return _needed(dict.fromkeys(names))


def _groups(settings: dict[str, Any]) -> list[str]:
    return [f"--group {name}" for name in _needed(settings.get("dependency-groups", {}))]


def _with_uv(files: Tree, settings: dict[str, Any]) -> list[str]:
    words = ["uv sync --frozen", *_groups(settings)]
    words += (f"--extra {name}" for name in _extras(files, settings))
    if "workspace" in settings.get("tool", {}).get("uv", {}):
        words.append("--all-packages")
    has_pytest = 'name = "pytest"' in _text(files, "uv.lock")
    return [" ".join(words)] if has_pytest else [" ".join(words), "uv pip install pytest"]


def _with_poetry(files: Tree, settings: dict[str, Any]) -> list[str]:
    groups = settings.get("tool", {}).get("poetry", {}).get("group", {})
    words = ["poetry install --no-interaction", *(f"--with {name}" for name in _needed(groups))]
    words += (f"--extras {name}" for name in _extras(files, settings))
    return [_NEW_VENV, " ".join(words), "pip install pytest"]


def _with_pip(files: Tree, settings: dict[str, Any]) -> list[str]:
    lines, groups = [_NEW_VENV], _groups(settings)
    if groups:
        lines.append("pip install 'pip>=25.1'")
    words = ["pip install pytest", *groups]
    words += (f"-r {shlex.quote(path)}" for path in _requirements(files))
    extras, project = _extras(files, settings), settings.get("project", {})
    if "build-system" in settings or "setup.py" in files:
        words.append("-e " + shlex.quote(f".[{','.join(extras)}]" if extras else "."))
    else:  # an application, which may not build as a package
        optional = project.get("optional-dependencies", {})
        listed = [each for name in extras for each in optional.get(name, ())]
        words += map(shlex.quote, (*project.get("dependencies", ()), *listed))
    return [*lines, " ".join(words)]


def _requirements(files: Tree) -> list[str]:
    """List the main file of requirements, and those for the tests."""
    by_purpose: dict[str, list[str]] = {}
    for path in files:
        if path.endswith(".txt") and "requirements" in path and path.count("/") <= 1:
            purpose = path.removesuffix(".txt").replace("requirements", "").strip("-_./")
            by_purpose.setdefault(purpose, []).append(path)
    chosen = ("", "base", *_needed(by_purpose))
    return [path for purpose in chosen for path in by_purpose.get(purpose, ())]


def _roots(files: Tree) -> list[str]:
    """List the folders from which the project, and each member of its workspace, is imported."""
    manifests = (path for path in files if posixpath.basename(path) == "pyproject.toml")
    members = [posixpath.dirname(path) for path in manifests if not matches(path, _NOT_THE_PROJECT)]
    return [_root(files, folder) for folder in dict.fromkeys(["", *members])]


def _root(files: Tree, folder: str) -> str:
    """A `src` holds the project's modules. A `lib` or a `python` counts only if it has packages."""
    for name, sign in (("src", "*.py"), ("lib", "*/__init__.py"), ("python", "*/__init__.py")):
        source = posixpath.join(folder, name)
        has_source = any(fnmatchcase(path, f"{source}/{sign}") for path in files)
        if has_source and f"{source}/__init__.py" not in files:
            return source
    return folder
