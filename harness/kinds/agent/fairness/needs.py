"""What the hidden tests need, that only the solution supplies: names, and exact texts.

A need is a fault if neither the instruction nor any file that the agent has holds it. `from-git` is
more generous, and also states a new name that happens to be a word of some other file.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from harness.kinds.agent.fairness.change import Change, Placed, added_texts
from harness.kinds.agent.sides import SNAPSHOTS
from harness.kinds.agent.source.lines import Edit, is_code, suffix, wording, wording_of
from harness.kinds.agent.source.names import Role, Sort, names_in
from harness.kinds.agent.trees import Tree, matches

_PLACEHOLDER = re.compile(r"\$?\{[^{}\"]*\}|%(?:\(\w+\))?[-+#0-9.]*[a-zA-Z]|\\[nrt]")
_PATTERN_SYNTAX = re.compile(r"\\[sdwbSDWnrt][+*?]?|\.[*+]\??|\$?\{[^{}\"]*\}")
_COMPARES = re.compile(r"match|assert|expect|raises|throw|contain|equal|==|!=|want", re.IGNORECASE)
_ONLY_DESCRIBES = re.compile(
    r"\b(?:(?:it|test|describe)(?:\.\w+)*|\w\.(?:Run|Fatalf?|Errorf?|Logf?|Skipf?))\(\s*$"
    r"|\b(?:reason|id|name) ?[=:] *$"
)
_RAISES = re.compile(r"\b(?:raise|throw new) +(?:\w+\.)*([A-Z]\w+)")
_EXPECTS = re.compile(r"raises|throw|rejects|except |catch|isinstance|instanceof", re.IGNORECASE)
_IMPORTS = re.compile(r"\s*(?:import|from|use|\} from)\b|.*\brequire\(")
_LOOKS_LIKE_CODE = re.compile(r"[;{}]\s*$|=>|\b(?:function|return|def|const)\b")
_MOST_SNAPSHOT_LINES = 20
_RUN_OF_WORDS = 4


class NeededText(NamedTuple):
    shared: str
    """The words that a test and the solution have in common, as `wording` gives them."""
    written: str
    """The solution's own literal, with a placeholder where it fills in a value."""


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
        found += (f'the text "{t.shared.strip()}"' for t in self.texts if t.shared not in known)
        if self.snapshot and any(wording(line) not in known for line in self.snapshot.added_lines):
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
    def private_names(self) -> list[Placed]:
        """Those that no user of the code would see, so that a right fix need not have them."""
        return list(filter(_is_private, self.names))

    @cached_property
    def keys(self) -> list[str]:
        """The properties that JavaScript's objects have without any definition."""
        read: set[str] = set()
        written: set[str] = set()
        for edit in self.change.solution:
            if re.fullmatch(r"\.[cm]?[jt]sx?", suffix(edit.path)):
                uses = [use for use in names_in(edit.path, edit.new).uses if use.line in edit.added]
                read.update(use.name for use in uses if use.role is Role.MEMBER)
                written.update(use.name for use in uses if use.role is Role.KEY)
                written.update(re.findall(r"\.(\w+) *=[^=]", "\n".join(edit.added_lines)))
        keys = self.used[Role.KEY] & (read | written) | self.used[Role.MEMBER] & written
        keys -= {each.name for each in self.names}
        return sorted(name for name in keys if wording(name) not in self.workspace)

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
    def snapshot(self) -> Edit | None:
        """A hidden snapshot that no instruction could spell out: generated code, or a long one."""
        for edit in self.change.tests:
            is_snapshot = _is_snapshot(edit.path)
            for lines in [edit.added_lines] if is_snapshot else _inline_snapshots(edit):
                is_generated = is_snapshot and is_code(edit.path)
                is_generated |= sum(bool(_LOOKS_LIKE_CODE.search(each)) for each in lines) > 3
                if lines and (is_generated or len(lines) > _MOST_SNAPSHOT_LINES):
                    return edit
        return None

    @cached_property
    def texts(self) -> list[NeededText]:
        expected = list(self._expected_texts())
        found: dict[str, NeededText] = {}
        for text in self.change.texts:
            pieces = [wording(piece).split() for piece in _PLACEHOLDER.split(text.content)]
            for wanted, is_compared in expected:
                for shared in _shared_words(pieces, wanted, is_compared):
                    found.setdefault(shared, NeededText(shared, text.content))
        return list(found.values())

    def _expected_texts(self) -> Iterator[tuple[list[list[str]], bool]]:
        """Yield each text that the tests add, as runs of words, and whether it is compared."""
        for edit in self.change.tests:
            found = [(line, True) for line in edit.added_lines] if _is_snapshot(edit.path) else []
            if is_code(edit.path) or suffix(edit.path) == ".json":
                texts = (t for t in added_texts(edit) if not _ONLY_DESCRIBES.search(t.lead))
                found += ((t.content, bool(_COMPARES.search(t.lead))) for t in texts)
            for content, is_compared in dict.fromkeys(found):
                yield [wording(p).split() for p in _PATTERN_SYNTAX.split(content)], is_compared


def _is_private(placed: Placed) -> bool:
    if placed.definition.sort is Sort.PARAMETER:
        return False
    return placed.name.startswith("_") or (
        suffix(placed.path) == ".go" and placed.name[0].islower()
    )


def _is_snapshot(path: str) -> bool:
    return matches(path, (*SNAPSHOTS, "snapshots", "golden", "expected"))


def _inline_snapshots(edit: Edit) -> Iterator[list[str]]:
    """Yield the new lines of each snapshot that a test file holds in its own text."""
    lines = edit.new.split("\n")
    for text in added_texts(edit) if is_code(edit.path) else ():
        if re.search(r"snapshot!?\(", text.lead, re.IGNORECASE):
            yield [lines[at] for at in text.lines if at in edit.added]


def _shared_words(
    written: Iterable[list[str]], wanted: Sequence[list[str]], is_compared: bool
) -> Iterator[str]:
    """Yield the wording that a test's text could only have taken from the solution's.

    One common word is chance, unless it is all of both, or the test compares something with it.
    """
    for ours in written:
        for theirs in wanted:
            if set(ours).isdisjoint(theirs):
                continue
            run = SequenceMatcher(None, ours, theirs, autojunk=False).find_longest_match()
            words = ours[run.a : run.a + run.size]
            is_all_of_one = words in (ours, theirs)
            is_telling = run.size > 1 or ours == theirs or is_compared
            has_letters = re.search(r"[^\W\d_]{2}", "".join(words))
            if has_letters and ((is_all_of_one and is_telling) or run.size >= _RUN_OF_WORDS):
                yield wording(" ".join(words))
