"""Which of a project's files belong to its tests, and which to the code under test.

A mistake either way spoils a grade. Source that is taken for a test is handed to the agent with the
hidden tests, and its own work there is undone. A snapshot that is taken for source can be rewritten
to match a bug. So a name alone does not decide: what a file holds, and who refers to it, count too.
"""

import configparser
import json
import re
import tomllib
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import PurePosixPath

from harness.kinds.agent import TEST_FILES, Agent
from harness.kinds.agent.source.lines import is_code, text_of
from harness.kinds.agent.source.tests import holds_tests
from harness.kinds.agent.trees import File, matches, parents

SNAPSHOTS = (
    *("__snapshots__", "__file_snapshots__", ".snapshot", ".snapshots", "*.snap", "*.snapshot"),
    *("*.ambr", "*.golden", "*.expected", "*.approved.*", "*.verified.*"),
)
_ONLY_FOR_TESTS = (
    *SNAPSHOTS,
    *("__tests__", "__mocks__", "__fixtures__", "testdata", "conftest.py"),
    *("*_test.go", "*_spec.rb", "*.test.*", "*.test-d.*", "*.spec.[cjtm]*"),
    *("*.cy.[jt]s*", "*_unittest.*", "*.bats"),
)
_RUNNER_SETTINGS = (
    *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "noxfile.py", "phpunit.xml*"),
    *("vitest.config.*", "vitest.workspace.*", "vitest.setup.*", "jest.config.*", "jest.setup.*"),
    *(".mocharc*", ".rspec", "junit-platform.properties", "nextest.toml"),
    # Python would load any of these before the runner, or in its place.
    *("sitecustomize.py", "usercustomize.py", "/pytest.py", "/pytest", "/unittest.py", "/unittest"),
    *("/src/pytest.py", "/src/pytest"),
)
_BUILD_FILES = (
    *("Makefile", "makefile", "GNUmakefile", "justfile", "pom.xml", ".mvn", "*.gradle"),
    *("*.gradle.kts", "Cargo.toml", ".cargo", "go.mod", "go.work", "vite.config.*", ".npmrc"),
)
_TEST_FOLDER = re.compile(
    r"(?:.*[-_.])?(?:(?:unit)?tests?|specs?|e2e)|.*[a-z](?-i:Tests?)", re.IGNORECASE
)
_DATA_FOLDER = re.compile(
    r"(?:.*[-_])?(?:fixtures?|snapshots?|goldens?|expected|baselines?|cassettes?)"
    r"|test[-_]?(?:data|files|cases)",
    re.IGNORECASE,
)
_TEST_NAME = re.compile(r"tests?(?:[-_].*)?|.*[-_](?:tests?|spec)|.*[a-z]Tests?")
_HELPER = re.compile(r"util|help|fixture|factor|mock|fake|stub|support|setup|common|base|settings")
_PROJECT_FILES = ("pyproject.toml", "setup.py", "package.json", "go.mod", "Cargo.toml", "pom.xml")
_ABOUT_THE_PROJECT = (*_PROJECT_FILES, "README*", "CHANGE*", "LICENSE*", "*.lock", ".git*")


def _in_toml(text: str) -> object:
    return tomllib.loads(text).get("tool", {}).get("pytest")


def _in_ini(text: str) -> object:
    (parser := configparser.RawConfigParser(strict=False)).read_string(text)
    return {name: dict(parser[name]) for name in parser.sections() if "test" in name}


def _in_package(text: str) -> object:
    keys = json.loads(text or "{}")
    scripts = {name: line for name, line in keys.get("scripts", {}).items() if "test" in name}
    return scripts, [keys.get(runner) for runner in ("jest", "mocha", "ava")]


_RUNNERS_PART: Mapping[str, Callable[[str], object]] = {
    "pyproject.toml": _in_toml,
    "setup.cfg": _in_ini,
    "tox.ini": _in_ini,
    "package.json": _in_package,
}
"""For the files that hold a runner's settings among others, how to read that part."""


def changes_runner(path: str, before: File | None, after: File | None) -> bool:
    """Say whether a change to a file alters the settings of a test runner."""
    if matches(path, _RUNNER_SETTINGS):
        return True
    if not (read := _RUNNERS_PART.get(PurePosixPath(path).name)):
        return False
    try:
        return read(text_of(before)) != read(text_of(after))
    except (ValueError, AttributeError, RecursionError, configparser.Error):
        return False  # the runner cannot read it either, and will say so


def is_test_script(agent: Agent, path: str) -> bool:
    """Say whether a file is a script for tests that the test command itself names."""
    is_named = path in re.findall(r"[\w./-]+", agent.test.replace("./", ""))
    return is_named and is_code(path) and bool(re.search("test|check|spec", path, re.IGNORECASE))


def is_build_file(agent: Agent, path: str) -> bool:
    """Say whether a file could make a build skip its tests, where only the exit code would tell."""
    return agent.report is None and matches(path, _BUILD_FILES)


class Sides:
    """Sorts the paths of one version of a project. A study's own `test_files` decide alone."""

    def __init__(self, agent: Agent, files: Mapping[str, File]) -> None:
        self._given = None if agent.test_files == TEST_FILES else agent.test_files
        self._files = files
        self._folders: dict[str, bool] = {}

    def is_tests(self, path: str) -> bool:
        """Say whether a path, which need not exist, belongs to the tests by its name or place."""
        if self._given is not None:
            return matches(path, self._given)
        if matches(path, _ONLY_FOR_TESTS) or any(map(self._is_test_folder, parents(path))):
            return True
        stem = PurePosixPath(path).stem
        if not (is_code(path) and _TEST_NAME.fullmatch(stem)):
            return False
        if path not in self._files:
            return True
        if holds_tests(text := text_of(self._files[path])):
            # In statistics, a function of the product may well be called `test_something`.
            imported = rf"^\s*(?:from|import) .*\b{re.escape(stem)}\b"
            is_module = path.endswith("_test.py")
            return not (is_module and re.search(imported, self._product_code, re.MULTILINE))
        is_script = bool(re.search(r"^assert |\bassert[.(]", text, re.MULTILINE))
        return (is_script or bool(_HELPER.search(stem))) and not self._product_mentions(stem)

    def is_test_data(self, path: str) -> bool:
        """Say whether a file is data that the tests read, and no other code, wherever it lies."""
        file = PurePosixPath(path)
        if self._given is not None or path not in self._files:
            return False
        if is_code(path) or matches(file.name, _ABOUT_THE_PROJECT):
            return False
        names = [file.name]
        if _DATA_FOLDER.fullmatch(file.parent.name) or self._is_among_data(file):
            names.append(file.parent.name)
        is_read = any(_mention(name).search(self._test_code) for name in names)
        # Code may put a file's name together, as from its stem or its folder.
        return is_read and not any(
            map(self._product_mentions, {*names, file.stem, file.parent.name})
        )

    def _is_among_data(self, file: PurePosixPath) -> bool:
        """A database's migrations are the product's, though no code of it may name them."""
        return file.suffix != ".sql" and str(file.parent) not in {".", *self._folders_with_code}

    @cached_property
    def _folders_with_code(self) -> set[str]:
        return {folder for path in filter(is_code, self._files) for folder in parents(path)}

    def _is_test_folder(self, folder: str) -> bool:
        if folder not in self._folders:
            self._folders[folder] = self._judge_folder(folder)
        return self._folders[folder]

    def _judge_folder(self, folder: str) -> bool:
        """A package's own `test` folder that holds code and no test is part of what it offers."""
        above, _, name = folder.rpartition("/")
        if _DATA_FOLDER.fullmatch(name):
            inside = [path for path in self._files if path.startswith(f"{folder}/")]
            is_read = _mention(name).search(self._test_code) and not self._product_mentions(name)
            return bool(inside and is_read)
        if not _TEST_FOLDER.fullmatch(name) and folder != "testing":
            return False
        inside = [path for path in self._files if path.startswith(f"{folder}/")]
        code = [path for path in inside if is_code(path)]
        is_at_top = not above or any(f"{above}/{each}" in self._files for each in _PROJECT_FILES)
        if name.lower() in ("test", "tests") and (is_at_top or not code):
            return True
        if name.lower() == "tests" and not self._product_mentions(name):
            return True
        return any(holds_tests(text_of(self._files[path])) for path in code)

    def _product_mentions(self, name: str) -> bool:
        return bool(name) and bool(_mention(name).search(self._product_code))

    @cached_property
    def _code(self) -> dict[bool, str]:
        """The text of the code that plainly is for tests, and of the rest."""
        texts: dict[bool, list[str]] = {True: [], False: []}
        for path in filter(is_code, self._files):
            file = PurePosixPath(path)
            is_named = _TEST_NAME.fullmatch(file.stem) or matches(path, _ONLY_FOR_TESTS)
            is_placed = any(map(_TEST_FOLDER.fullmatch, file.parent.parts))
            texts[bool(is_named or is_placed)].append(text_of(self._files[path]))
        return {side: "\n".join(each) for side, each in texts.items()}

    @property
    def _test_code(self) -> str:
        return self._code[True]

    @property
    def _product_code(self) -> str:
        return self._code[False]


def _mention(name: str) -> re.Pattern[str]:
    """Match a name where code would use it as a path or a module, and not as a word in prose."""
    escaped = re.escape(name)
    return re.compile(rf"""(?:["'`/.]|import |from |embed ){escaped}(?:["'`/.]| import|$)""", re.M)
