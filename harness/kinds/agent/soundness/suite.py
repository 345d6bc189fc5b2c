"""What a task's own files tell of the tests that a report names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import PurePosixPath

from harness.kinds.agent import Agent
from harness.kinds.agent.reports.result import Result
from harness.kinds.agent.sides import Sides
from harness.kinds.agent.source.lines import edits, is_code, text_of, wording
from harness.kinds.agent.source.tests import DefinedTest, defined_tests
from harness.kinds.agent.tasks import Task

_SEPARATOR = re.compile(r"::| > |[ ./]")
_VARIABLE_PART = re.compile(r"\[.*\]$|\(\w*\)$|(?<=\w)/.*", re.DOTALL)
_UPPER_BOUND = re.compile(r"LessThan|\bbelow\(|\bmost\(|assertLess|<=? *\d")
_COMMENT = re.compile(r"(?://|#).*")


class Suite:
    """The tests of one task: which are the task's own, which are hidden, and which are new."""

    def __init__(self, agent: Agent, task: Task) -> None:
        self._task = task
        files = task.with_hidden_tests(task.solved(task.workspace))
        sides = Sides(agent, files)
        written = task.solution.keys() - task.tests.keys()
        own = {p for p in files if p in task.tests or (sides.is_tests(p) and p not in written)}
        self._texts = {path: text_of(files[path]) for path in sorted(own) if is_code(path)}
        self._others = files.keys() - own
        self._edits = {e.path: e for e in edits(task.workspace, task.tests, task.deleted_tests)}
        self._defined = _by_title(self._texts.items())
        self._in_solution = _by_title((path, text_of(files[path])) for path in written)
        self._homes: dict[str, str | None] = {}

    @cached_property
    def words(self) -> frozenset[str]:
        """Every word of the hidden files, and of the code of the other tests."""
        texts = (*self._texts.values(), *map(text_of, self._task.tests.values()))
        return frozenset(word for text in texts for word in _words(text))

    @cached_property
    def touched(self) -> list[DefinedTest]:
        """The tests that the hidden files add or change."""
        every = (test for tests in self._defined.values() for test in tests)
        return [test for test in every if self._is_touched(test) and not test.is_off]

    def _is_touched(self, test: DefinedTest) -> bool:
        return test.path in self._edits and self._edits[test.path].touches(test.lines)

    def definitions(self, result: Result) -> list[DefinedTest]:
        """Return the task's own tests that a result could be of."""
        found = [test for title in _titles(result) for test in self._defined.get(title, ())]
        if home := self._home(result):
            found = [test for test in found if test.path == home] or [t for t in found if t.group]
        named = [test for test in found if test.group and test.group in _place(result)]
        return named or found

    def is_inline(self, result: Result) -> bool:
        """Say whether a test lies in a file that the agent may rewrite, as a doctest does."""
        if self.definitions(result) or self._home(result):
            return False
        if any(title in self._in_solution for title in _titles(result)):
            return True
        said = re.findall(r"[\w./-]+", f"{_place(result)} {result.title}")
        if not self._others.isdisjoint(said):
            return True
        module = result.title.partition(".")[0]
        return module in result.owner.split(".") and module in self._modules

    @cached_property
    def _modules(self) -> set[str]:
        paths = (path.removesuffix(".py") for path in self._others if path.endswith(".py"))
        return {name for path in paths for name in path.split("/")}

    def is_of_hidden_file(self, result: Result) -> bool:
        """Say whether a result stands for a whole hidden file, as when that cannot be loaded."""
        title = result.title.removeprefix("<workspace>/")
        dotted = (_dotted(path) for path in self._edits)
        return title in self._edits or any(f".{name}".endswith(f".{title}") for name in dotted)

    def is_budget(self, test: DefinedTest) -> bool:
        """Say whether a commit only moved a test's upper bounds, to fit its own size or speed."""
        if not self._task.commit or not (edit := self._edits.get(test.path)):
            return False
        earlier = (each for each in defined_tests(test.path, edit.old) if each.title == test.title)
        now = _code_lines(edit.new, test)
        return any(_differ_in_bounds(_code_lines(edit.old, each), now) for each in earlier)

    def _home(self, result: Result) -> str | None:
        """Return the task's own test file that a result names, if it names one."""
        if (place := _place(result) or result.title) not in self._homes:
            dotted = f".{re.sub(r'[/:() ]+', '.', place)}."
            shared = {path: _shared_end(_dotted(path), path, dotted) for path in self._texts}
            best = max(shared, key=shared.__getitem__, default=None)
            self._homes[place] = best if best and shared[best] else None
        return self._homes[place]


def _words(text: str) -> list[str]:
    return wording(text.replace("_", " ")).split()


def is_spelt_out(title: str, words: Iterable[str]) -> bool:
    """Say whether all of a title's words are among these. A number could be from anywhere."""
    own = _words(title)
    return not any(word[0].isdigit() for word in own) and set(own) <= set(words)


def _by_title(texts: Iterable[tuple[str, str]]) -> dict[str, list[DefinedTest]]:
    found = defaultdict(list)
    for path, text in texts:
        for test in defined_tests(path, text):
            found[test.title].append(test)
    return dict(found)


def _place(result: Result) -> str:
    return " ".join(filter(None, (*result.suites, result.owner)))


def _titles(result: Result) -> Iterator[str]:
    """Yield what its definition might be called: runners put groups before, and values after."""
    for title in dict.fromkeys((result.title, _VARIABLE_PART.sub("", result.title))):
        yield title
        separator = " > " if " > " in title else _SEPARATOR.pattern
        yield from (title[found.end() :] for found in re.finditer(separator, title))
    yield from result.suites[-1:]  # Node reports a test that has subtests as a suite


def _dotted(path: str) -> str:
    return str(PurePosixPath(path).with_suffix("")).replace("/", ".")


def _shared_end(dotted: str, path: str, place: str) -> int:
    """Return the length of the longest end of a file's path that a place names."""
    names = dotted.split(".")
    stem = len(PurePosixPath(path).stem.split("."))
    # A bare stem such as `utils` is too common a word to name a file.
    fewest = stem if re.search("test|spec|check", PurePosixPath(path).stem, re.I) else stem + 1
    ends = (".".join(names[-count:]) for count in range(len(names), fewest - 1, -1))
    return next((len(end) for end in ends if f".{end}." in place), 0)


def _code_lines(text: str, test: DefinedTest) -> list[str]:
    lines = (
        _COMMENT.sub("", line).strip()
        for line in text.split("\n")[test.lines.start : test.lines.stop]
    )
    return list(filter(None, lines))


def _differ_in_bounds(old: list[str], new: list[str]) -> bool:
    if len(old) != len(new) or old == new:
        return False
    changed = [(was, now) for was, now in zip(old, new, strict=True) if was != now]
    return all(
        _UPPER_BOUND.search(now) and re.sub(r"[\d._]+", "", was) == re.sub(r"[\d._]+", "", now)
        for was, now in changed
    )
