"""A task as a change: what its solution and its hidden tests each add to the workspace."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from harness.kinds.agent.source.lines import PROSE_SUFFIXES, Edit, edits, is_code, suffix
from harness.kinds.agent.source.names import Definition, Sort, Text, names_in
from harness.kinds.agent.tasks import Task

_NAMES_A_MODULE = ("import", "from", "require(", "use ", "#include")


class Placed(NamedTuple):
    """A definition, and the file that has it."""

    path: str
    definition: Definition

    @property
    def name(self) -> str:
        return self.definition.name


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
    def functions(self) -> list[Placed]:
        """Every function of the files that the solution changes."""
        return [
            Placed(edit.path, each)
            for edit in self._code()
            for each in names_in(edit.path, edit.new).definitions
            if each.sort is Sort.FUNCTION
        ]

    @cached_property
    def texts(self) -> list[Text]:
        """The literals that the solution adds, in code and in data."""
        files = (edit for edit in self.solution if suffix(edit.path) not in PROSE_SUFFIXES)
        return [text for edit in files for text in added_texts(edit)]

    def _code(self) -> Iterator[Edit]:
        """A stub of types comes after the code that it describes."""
        code = (edit for edit in self.solution if is_code(edit.path))
        return iter(sorted(code, key=lambda edit: edit.path.endswith((".pyi", ".d.ts"))))


def added_texts(edit: Edit) -> Iterator[Text]:
    for text in names_in(edit.path, edit.new).texts:
        lead = text.lead.strip()
        names_module = lead.startswith(_NAMES_A_MODULE) or lead.endswith(("from", "require("))
        if not edit.added.isdisjoint(text.lines) and not names_module:
            yield text
