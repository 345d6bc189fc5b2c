"""What the hidden tests need, that only the solution supplies: names, and exact texts.

A need is a fault if neither the instruction nor any file that the agent has holds it. `from-git` is
more generous, and also states a new name that happens to be a word of some other file.
"""

import re
from functools import cached_property
from pathlib import PurePosixPath

from harness.kinds.agent.fairness.change import Change, Placed, added_texts
from harness.kinds.agent.fairness.texts import NeededText, needed_texts, unspeakable_snapshot
from harness.kinds.agent.source.lines import (
    Edit,
    is_code,
    is_coined,
    is_script,
    suffix,
    wording,
    wording_of,
)
from harness.kinds.agent.source.names import Role, Sort, names_in
from harness.kinds.agent.trees import Tree

_RAISES = re.compile(r"\b(?:(?:raise|throw new) +(?:\w+\.)*|(?=\w+Warning\b))([A-Z]\w+)")
_EXPECTS = re.compile(
    r"raises|warns|throw|rejects|except |catch|isinstance|instanceof", re.IGNORECASE
)
_IMPORTS = re.compile(r"\s*(?:import|from|use|\} from)\b|.*\brequire\(")
_ASSIGNED = re.compile(r"\.(\w+) *=[^=]")
_SHORTHAND = re.compile(r"(?:return|=>? *\(?) *\{([^{}]*)\}")


class Needs:
    def __init__(self, change: Change, files: Tree) -> None:
        """`files` are those that the agent has."""
        self.change, self.files_at_hand = change, files
        self.workspace = wording_of(files)
        self._test_code = [edit for edit in change.tests if is_code(edit.path)]

    def unmet(self, *told: str) -> list[str]:
        """Return each need that neither the agent's files meet, nor the texts that it is told."""
        known = "\n".join([self.workspace, *map(wording, told)])
        names = [*(each.name for each in self.names), *self.keys, *self.errors]
        names += (PurePosixPath(path).stem for path in self.files)
        found = [f"the name {name}" for name in names if wording(name) not in known]
        found += (f'the text "{t.shared.strip()}"' for t in self.texts if not t.is_in(known))
        if self.snapshot and not _is_spelt_out(self.snapshot, known):
            found.insert(0, f"the exact content of the snapshot {self.snapshot.path}")
        return list(dict.fromkeys(found))

    @cached_property
    def used(self) -> dict[Role, set[str]]:
        """The names on the hidden tests' new lines, but for those that the tests make up."""
        used: dict[Role, set[str]] = {role: set() for role in Role}
        for edit in self._test_code:
            read = names_in(edit.path, edit.new)
            for name, role, line in read.uses:
                is_own = name in read.bound and role is Role.BARE
                if line in edit.added and not is_own:
                    used[role].add(name)
            for text in added_texts(edit):
                # A mock, or a look-up by name.
                if re.search(r"patch|attr\(|spyOn|__all__|\bdir\(", text.lead):
                    used[Role.MEMBER].update(re.findall(r"\w+$", text.content))
        return used

    @cached_property
    def names(self) -> list[Placed]:
        """The solution's new definitions that the hidden tests use."""
        named = self.used[Role.BARE] | self.used[Role.MEMBER]
        types = {each.name for each in self.change.defined if each.definition.sort is Sort.TYPE}
        own = {name for edit in self._test_code for name in names_in(edit.path, edit.new).bound}
        found = []
        for each in self.change.defined:
            name, sort, owner, _, _ = each.definition
            is_common = wording(name) in self.workspace
            if sort is Sort.PARAMETER:
                is_used = name in self.used[Role.KEY] and (owner in named or not is_common)
            elif owner:
                is_used = name in self.used[Role.MEMBER] | self.used[Role.KEY]
                # Another object may have a member of that name.
                if is_common and (name in own or _is_private(each) or owner in types - named):
                    is_used = is_used and owner in named and not _is_private(each)
            else:
                is_used = name in named and not (is_common and name in own)
            if is_used and not name.startswith("__"):
                found.append(each)
        return found

    @cached_property
    def calls(self) -> list[Placed]:
        """The functions with a new signature that the hidden tests call."""
        called = self.used[Role.BARE] | self.used[Role.MEMBER]
        new = set(self.change.defined)
        return [
            each
            for each in self.change.signatures
            if each.callee in called and (each not in new or each.callee != each.name)
        ]

    @cached_property
    def private_names(self) -> list[str]:
        """Those that no user of the code would see, so that a right fix need not have them.

        Nor need it give a private function the same new parameter.
        """
        parameters = (e for e in self.change.defined if e.definition.sort is Sort.PARAMETER)
        widened = {each.definition.owner for each in parameters}
        found = [each.name for each in self.names if _is_private(each)]
        called = (each for each in self.calls if each.callee in widened)
        return found + [each.callee for each in called if _is_private_name(each.callee, each.path)]

    @cached_property
    def keys(self) -> list[str]:
        """The properties and options that have no definition, and are new to the workspace.

        A keyword that both sides pass is none in most languages, as it may be a library's.
        """
        members, passed = self.used[Role.MEMBER], self.used[Role.KEY]
        quoted = {text.content for edit in self._test_code for text in added_texts(edit)}
        spelt = {text.content for text in self.change.texts}
        for text in self.change.texts:
            if "namedtuple" in text.lead:
                spelt.update(wording(text.content).split())
        keys = spelt & (members | passed)
        for edit in (edit for edit in self.change.solution if is_code(edit.path)):
            code, uses = "\n".join(edit.added_lines), _added_uses(edit)
            assigned = set(_ASSIGNED.findall(code))
            if is_script(edit.path):
                parts = (part for each in _SHORTHAND.findall(code) for part in each.split(","))
                assigned.update(part.strip() for part in parts)
                keys |= passed & (uses[Role.MEMBER] | uses[Role.KEY] | assigned)
                keys |= self.used[Role.BARE] & assigned
            if is_script(edit.path) or re.search(r"\b(?:dict|SimpleNamespace)\(", code):
                assigned |= uses[Role.KEY]
            keys |= (members | quoted) & assigned
            keys |= uses[Role.MEMBER] & self._made_up_methods
        keys -= {each.name for each in self.names} | {text.written for text in self.texts}
        names = (key for key in keys if key.isidentifier() and not key.startswith("__"))
        return sorted(name for name in names if wording(name) not in self.workspace)

    @cached_property
    def _made_up_methods(self) -> set[str]:
        """The methods of the tests' own stand-ins, which the solution may have chosen to call."""
        code = "\n".join(line for edit in self._test_code for line in edit.added_lines)
        return set(filter(is_coined, re.findall(r"def ([a-z]\w+)\(self", code)))

    @cached_property
    def errors(self) -> list[str]:
        """The kinds of exception that the solution raises, and a hidden test waits for."""
        solution = (edit for edit in self.change.solution if is_code(edit.path))
        raised = {name for e in solution for name in _RAISES.findall("\n".join(e.added_lines))}
        lines = (line for edit in self._test_code for line in edit.added_lines)
        awaited = wording("\n".join(filter(_EXPECTS.search, lines))).split()
        return sorted(raised.intersection(awaited) - {"Exception", "Error", "AssertionError"})

    @cached_property
    def files(self) -> list[str]:
        """The solution's new files that the hidden tests import or open."""
        lines = [line for edit in self._test_code for line in edit.added_lines]
        imported = wording("\n".join(filter(_IMPORTS.match, lines)))
        quoted = [text.content for edit in self._test_code for text in added_texts(edit)]
        found = []
        for path in sorted(self.change.task.solution.keys() - self.change.task.workspace.keys()):
            file = PurePosixPath(path)
            is_imported = is_code(path) and file.suffix != ".go" and wording(file.stem) in imported
            if is_imported or any(PurePosixPath(text).name == file.name for text in quoted):
                found.append(path)
        return found

    @cached_property
    def texts(self) -> list[NeededText]:
        return needed_texts(self.change, self.workspace)

    @cached_property
    def snapshot(self) -> Edit | None:
        return unspeakable_snapshot(self.change)


def _added_uses(edit: Edit) -> dict[Role, set[str]]:
    uses = [use for use in names_in(edit.path, edit.new).uses if use.line in edit.added]
    return {role: {use.name for use in uses if use.role is role} for role in Role}


def _is_private(placed: Placed) -> bool:
    is_parameter = placed.definition.sort is Sort.PARAMETER
    return not is_parameter and _is_private_name(placed.name, placed.path)


def _is_private_name(name: str, path: str) -> bool:
    if name.startswith("__") and name.endswith("__"):
        return False
    return name.startswith("_") or (suffix(path) == ".go" and name[0].islower())


def _is_spelt_out(snapshot: Edit, known: str) -> bool:
    """Lines that were only taken out of a snapshot cannot be told by their words."""
    return bool(snapshot.added) and all(wording(line) in known for line in snapshot.added_lines)
