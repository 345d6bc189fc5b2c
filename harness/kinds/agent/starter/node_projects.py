"""Completing the recipe for a JavaScript project, from the scripts in each `package.json`.

A `test` script often lints and measures coverage too. Only its part that starts a known runner is
taken, with the arguments that choose the tests.
"""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from harness.kinds.agent.starter.recipes import NodeRunner, Recipe, shipped_recipes
from harness.kinds.agent.trees import Tree, matches

_NOT_PACKAGES = ("example", "examples", "fixtures", "__fixtures__", "templates", "playground")
_NOT_FOR_GRADING = re.compile(
    r" --(coverage\S*|watch\S*|ui|bail(=\S+| \d+)?|experimental-test-coverage"
    r"|(test-)?reporters?(-destination)?[= ]\S+)(?=\s|$)"
)
_OTHER_SCRIPT = re.compile(r"(?:npm|pnpm|yarn) (?:run(?:-script)? )?([\w:-]+)")


class _Suite(NamedTuple):
    command: str
    runner: NodeRunner


def completed(recipe: Recipe, files: Tree) -> Recipe | None:
    """Return None if no package of the project uses a known runner."""
    manager = next(each for each in shipped_recipes().node_managers if each.lock in files)
    root = _manifest(files, "package.json")
    if suite := _suite_in_scripts(root):
        suites = {"": suite}
    elif not (suites := dict(_member_suites(files, root))):
        if not (suite := _suite_of_dependency(root)):
            return None
        suites = {"": suite}
    lines = [f"{manager.run} {name}" for name in _preparation(root, is_workspace="" not in suites)]
    if "" in suites:
        lines.append(suites[""].command)
    else:
        lines.append("status=0")
        for folder, (command, _) in suites.items():
            place = f'cd {shlex.quote(folder)} && PATH="$PWD/node_modules/.bin:$PATH"'
            lines.append(f"({place} {command}) || status=1")
        lines.append("test $status = 0")
    if _is_workspace(files, root):
        recipe = replace(recipe, report=f"**/{recipe.report}")
    env = {name: value for each in suites.values() for name, value in each.runner.env.items()}
    return replace(recipe, setup=manager.setup, test="\n".join(lines), env=env)


def _manifest(files: Tree, path: str) -> Mapping[str, Any]:
    try:
        manifest = json.loads(files[path].data)
    except ValueError:  # the package manager will say what is wrong with it
        return {}
    return manifest if isinstance(manifest, dict) else {}


def _table(manifest: Mapping[str, Any], key: str) -> dict[str, str]:
    table = manifest.get(key)
    return {name: str(value) for name, value in table.items()} if isinstance(table, dict) else {}


def _steps(scripts: dict[str, str], name: str) -> Iterator[str]:
    """Yield the commands of a script, with those of each other script in place of its call."""
    others = {key: script for key, script in scripts.items() if key != name}
    for step in map(str.strip, re.split(r"&&|;", scripts.get(name, ""))):
        called = _OTHER_SCRIPT.fullmatch(step)
        if called and called[1] in others:
            yield from _steps(others, called[1])
        else:
            yield step


def _suite_in_scripts(manifest: Mapping[str, Any]) -> _Suite | None:
    for step in _steps(_table(manifest, "scripts"), "test"):
        for runner in shipped_recipes().node_runners:
            if re.search(runner.start, step):
                plain = _NOT_FOR_GRADING.sub("", step)
                return _Suite(re.sub(runner.start, runner.reporting, plain, count=1), runner)
    return None


def _suite_of_dependency(manifest: Mapping[str, Any]) -> _Suite | None:
    installed = _table(manifest, "devDependencies") | _table(manifest, "dependencies")
    for runner in shipped_recipes().node_runners:
        if runner.name in installed:
            return _Suite(re.sub(runner.start, runner.reporting, runner.name), runner)
    return None


def _is_workspace(files: Tree, root: Mapping[str, Any]) -> bool:
    return "workspaces" in root or "pnpm-workspace.yaml" in files


def _member_suites(files: Tree, root: Mapping[str, Any]) -> Iterator[tuple[str, _Suite]]:
    if _is_workspace(files, root):
        for path in sorted(files):
            is_member = path.endswith("/package.json") and not matches(path, _NOT_PACKAGES)
            if is_member and (suite := _suite_in_scripts(_manifest(files, path))):
                yield posixpath.dirname(path), suite


def _preparation(root: Mapping[str, Any], *, is_workspace: bool) -> list[str]:
    """Name the script that must run before the tests. Packages import each other as built."""
    scripts = _table(root, "scripts")
    if "pretest" in scripts:
        return ["pretest"]
    builds_first = "build" in _OTHER_SCRIPT.findall(scripts.get("test", ""))
    return ["build"] if "build" in scripts and (is_workspace or builds_first) else []
