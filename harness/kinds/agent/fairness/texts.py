"""The texts and numbers that the hidden tests could only have taken from the solution."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from harness.kinds.agent.fairness.change import Change, added_texts
from harness.kinds.agent.sides import SNAPSHOTS
from harness.kinds.agent.source.lines import Edit, is_code, is_coined, is_data, suffix, wording
from harness.kinds.agent.source.names import Text, names_in
from harness.kinds.agent.trees import matches

_PLACEHOLDER = re.compile(r"\$?\{[^{}\"]*\}|%(?:\(\w+\))?[-+#0-9.]*[a-zA-Z]|\\[nrt]")
_PATTERN_SYNTAX = re.compile(r"\\[sdwbSDWnrt][+*?]?|\.[*+]\??|\$?\{[^{}\"]*\}")
_COMPARES = re.compile(r"match|assert|expect|raises|throw|contain|equal|==|!=|want", re.IGNORECASE)
_EQUALS = r"(?:[=!]=|want\w* ?:?=?|(?:Be|[eE]qual|eq!)\((?:.*,)?)\s*"
_ONLY_DESCRIBES = re.compile(
    r"\b(?:(?:it|test|describe)(?:\.\w+)*|\w\.(?:Run|Fatalf?|Errorf?|Logf?|Skipf?))\(\s*$"
    r"|\b(?:reason|id|name) ?[=:] *$"
)
_ANYONES = frozenset(
    {"utf-8", "utf8", "utf-8-sig", "ascii", "latin-1", "rb", "wb", "__main__", "use strict"}
    | {"string", "number", "object", "function", "boolean", "undefined"}
)
"""Code and tests each have these for reasons of their own."""
_LOOKS_LIKE_CODE = re.compile(r"[;{}]\s*$|=>|\b(?:function|return|def|const)\b")
_HAS_LETTERS = re.compile(r"[^\W\d_]{2}")
_NUMBER = r"(?<![\w.])\d\d+(?![\w.])"
_MOST_SNAPSHOT_LINES = 20
_RUN_OF_WORDS = 4
_TELLING_MARKS = 3
_EXAMPLES = 2
_LONGEST_EXAMPLE = 240


class NeededText(NamedTuple):
    shared: str
    """The words that a test and the solution have in common, as `wording` gives them."""
    written: str
    """The solution's own literal, with a placeholder where it fills in a value."""
    ignores_case: bool = False

    def is_in(self, known: str) -> bool:
        """Say whether some `wording` has the shared words."""
        return self.shared in (known.lower() if self.ignores_case else known)


class _Expected(NamedTuple):
    """A run of words in a text of the tests."""

    words: list[str]
    is_compared: bool
    ignores_case: bool


def needed_texts(change: Change, workspace: str) -> list[NeededText]:
    """`workspace` is the wording of the agent's files."""
    expected = [each for edit in change.tests for each in _expected(edit)]
    found: dict[str, NeededText] = {}
    for text in (text for text in change.texts if text.content not in _ANYONES):
        for piece in _PLACEHOLDER.split(text.content):
            ours, lowered = wording(piece).split(), wording(piece.lower()).split()
            for theirs in expected:
                if shared := _shared(ours, theirs, workspace):
                    found.setdefault(shared, NeededText(shared, text.content))
                elif theirs.ignores_case and (shared := _shared(lowered, theirs, workspace)):
                    found.setdefault(shared, NeededText(shared, text.content.lower(), True))
    return list(found.values())


def examples(change: Change) -> list[str]:
    """Return some of the tests' texts that the solution makes of signs, such as `a (2)` or `-q`."""
    old = {text.content for e in change.solution for text in names_in(e.path, e.old).texts}
    forms = dict.fromkeys(text.content for text in change.texts if text.content not in old)
    edits = (edit for edit in change.tests if is_code(edit.path))
    tested = [text for edit in edits for text in _tested(edit) if text.content not in edit.old]
    found: list[str] = []
    for form in forms:
        found += [text.content for text in tested if _is_built_from(form, text)][:_EXAMPLES]
    return list(dict.fromkeys(found))


def numbers(change: Change) -> list[str]:
    """Return the numbers that the solution spells out, and with which the tests compare."""
    solution, tests = (
        "\n".join(line for edit in edits if is_code(edit.path) for line in edit.added_lines)
        for edits in (change.solution, change.tests)
    )
    compared = set(re.findall(f"{_EQUALS}({_NUMBER})", tests))
    return sorted(compared.intersection(re.findall(_NUMBER, solution)))


def unspeakable_snapshot(change: Change) -> Edit | None:
    """Return a hidden snapshot that no instruction could spell out: of code, or a long one."""
    for edit in change.tests:
        is_snapshot = _is_snapshot(edit.path)
        if is_snapshot and is_code(edit.path) and (edit.added or edit.cuts):
            return edit
        for lines in [edit.added_lines] if is_snapshot else _inline_snapshots(edit):
            is_generated = sum(bool(_LOOKS_LIKE_CODE.search(each)) for each in lines) > 3
            if is_generated or len(lines) > _MOST_SNAPSHOT_LINES:
                return edit
    return None


def _tested(edit: Edit) -> Iterator[Text]:
    return (text for text in added_texts(edit) if not _only_describes(text.lead))


def _only_describes(lead: str) -> bool:
    """Say whether the text after some code names a test, or explains a failed assertion."""
    if asserted := re.fullmatch(r"\s*assert (.*),\s*\(?\s*", lead, re.DOTALL):
        return sum(map(asserted[1].count, "([{")) == sum(map(asserted[1].count, ")]}"))
    return bool(_ONLY_DESCRIBES.search(lead))


def _expected(edit: Edit) -> Iterator[_Expected]:
    found = []
    if _is_snapshot(edit.path) or is_data(edit.path):
        found += [(line, _is_snapshot(edit.path)) for line in edit.added_lines]
    if is_code(edit.path) or suffix(edit.path) == ".json":
        found += [(text.content, bool(_COMPARES.search(text.lead))) for text in _tested(edit)]
    ignores_case = bool(re.search(r"[lL]ower(?:Case)?\(|casefold|\(\?i\)|/i\b", edit.new))
    for content, is_compared in dict.fromkeys(found):
        for piece in _PATTERN_SYNTAX.split(content):
            yield _Expected(wording(piece).split(), is_compared, ignores_case and is_compared)


def _shared(ours: list[str], theirs: _Expected, workspace: str) -> str | None:
    """Return the wording that a test's text could only have taken from the solution's.

    One common word is chance, unless it is all of both, or the test compares something with it,
    or it is new to the project.
    """
    if set(ours).isdisjoint(theirs.words):
        return None
    run = SequenceMatcher(None, ours, theirs.words, autojunk=False).find_longest_match()
    words = ours[run.a : run.a + run.size]
    shared = wording(" ".join(words))
    if not _HAS_LETTERS.search(shared):
        return None
    if run.size >= _RUN_OF_WORDS or ours == theirs.words:
        return shared
    if words in (ours, theirs.words) and (run.size > 1 or theirs.is_compared):
        return shared
    is_distinct = words == ours or (run.size == 1 and is_coined(words[0]))
    return shared if is_distinct and shared not in workspace else None


def _is_built_from(form: str, text: Text) -> bool:
    """Say whether a test's text is a form filled in, or holds one that is too odd to be chance."""
    pieces = _PLACEHOLDER.split(form)
    fixed = " ".join(pieces)
    marks = set(re.findall(r"[^\w\s]", fixed))
    if not marks or _HAS_LETTERS.search(fixed) or len(text.content) > _LONGEST_EXAMPLE:
        return False
    rest = text.content
    for piece in pieces:
        if (at := rest.find(piece)) < 0:
            return False
        rest = rest[at + len(piece) :]
    if len(marks) >= _TELLING_MARKS or not "".join(marks).isascii():
        return True
    if len(pieces) == 1:
        return form == text.content and bool(re.fullmatch(r"-[a-zA-Z]", form))
    is_whole = text.content.startswith(pieces[0]) and text.content.endswith(pieces[-1])
    return is_whole and bool(re.search(f"{_EQUALS}$", text.lead))


def _is_snapshot(path: str) -> bool:
    return matches(path, (*SNAPSHOTS, "snapshots", "golden", "expected"))


def _inline_snapshots(edit: Edit) -> Iterator[list[str]]:
    """Yield the new lines of each snapshot that a test file holds in its own text."""
    lines = edit.new.split("\n")
    for text in added_texts(edit) if is_code(edit.path) else ():
        if re.search(r"snapshot!?\(", text.lead, re.IGNORECASE):
            yield [lines[at] for at in text.lines if at in edit.added]
