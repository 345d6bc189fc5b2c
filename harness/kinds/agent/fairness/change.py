"""A task as a change: what its solution and its hidden tests each add to the workspace."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from harness.kinds.agent.source.lines import PROSE_SUFFIXES, Edit, edits, is_code, is_data, suffix
from harness.kinds.agent.source.names import CONSTRUCTORS, Definition, Sort, Text, names_in
from harness.kinds.agent.source.tests import defined_tests
from harness.kinds.agent.tasks import Task

_NAMES_A_MODULE = ("import", "from", "require(", "use ", "#include")


class Placed(NamedTuple):
    """A definition, and the file that has it."""

    path: str
    definition: Definition

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def callee(self) -> str:
        """The name by which it is called. For a constructor, that is its type's."""
        return self.definition.owner if self.name in CONSTRUCTORS else self.name


class Change:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.solution = list(edits(task.workspace, task.solution, task.deletes))
        self.tests = list(edits(task.workspace, task.tests, task.deleted_tests))

    @cached_property
    def defined(self) -> list[Placed]:
        """What the solution defines in a file that did not define it before."""
        found: dict[tuple[str, str, str], Placed] = {}
        for edit in self._code():
            was = edit.old if edit.path in self.task.workspace else ""
            old = {(each.owner, each.name) for each in names_in(edit.path, was).definitions}
            for each in names_in(edit.path, edit.new).definitions:
                if (each.owner, each.name) not in old:
                    found.setdefault((edit.path, each.owner, each.name), Placed(edit.path, each))
        return list(found.values())

    @cached_property
    def signatures(self) -> list[Placed]:
        """The functions that the solution adds, or whose signatures it changes."""
        found = []
        for edit in (each for each in self._code() if not _is_stub(each)):
            old = {
                (each.owner, each.signature) for each in names_in(edit.path, edit.old).definitions
            }
            for each in names_in(edit.path, edit.new).definitions:
                if each.sort is Sort.FUNCTION and (each.owner, each.signature) not in old:
                    found.append(Placed(edit.path, each))
        return found

    @cached_property
    def new_tests(self) -> list[str]:
        """The titles of the tests that the hidden files add."""
        old = {test.title for edit in self.tests for test in defined_tests(edit.path, edit.old)}
        now = (test for edit in self.tests for test in defined_tests(edit.path, edit.new))
        return list(dict.fromkeys(t.title for t in now if t.title not in old and not t.is_off))

    @cached_property
    def texts(self) -> list[Text]:
        """The literals that the solution adds, in code and in data."""
        found: list[Text] = []
        for edit in self.solution:
            if is_data(edit.path):
                found += lines_as_texts(edit)
            elif suffix(edit.path) not in PROSE_SUFFIXES:
                found += added_texts(edit)
        return found

    def _code(self) -> Iterator[Edit]:
        """A stub of types comes after the code that it describes."""
        code = (edit for edit in self.solution if is_code(edit.path))
        return iter(sorted(code, key=_is_stub))


def _is_stub(edit: Edit) -> bool:
    return edit.path.endswith((".pyi", ".d.ts"))


def lines_as_texts(edit: Edit) -> Iterator[Text]:
    for at, line in enumerate(edit.new.split("\n")):
        if at in edit.added:
            yield Text(line.strip(), range(at, at + 1), "")


def added_texts(edit: Edit) -> Iterator[Text]:
    for text in names_in(edit.path, edit.new).texts:
        lead = text.lead.strip()
        names_module = lead.startswith(_NAMES_A_MODULE) or lead.endswith(("from", "require("))
        if not edit.added.isdisjoint(text.lines) and not names_module:
            yield text
