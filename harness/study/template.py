"""Prompts with `{{ name }}` placeholders. Values are filled in once and never rescanned.

A `.j2` template appears here only as the text that it wrote at the freeze; see `rendering`.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

from harness.canonical import Json, compact, sha256
from harness.errors import VerificationError
from harness.study.tables import column_name

SHOTS = "shots"

_GAP = r"[\s\u200b\u200e\u200f\u2060\ufeff]"
# A name may be wrapped over lines, but code such as {{ color: red }} set out on several is text.
_PLACEHOLDER = re.compile(
    rf"\{{\{{((?:(?!\n){_GAP})*+\w[^{{}}\n\"]*+|{_GAP}*+\w[^{{}}\"':;=,]*+)\}}\}}"
)
_LOGIC = re.compile(
    r"\{%[-+]?\s*[a-z][^{}]*?%\}|\{\{(?:[-#/^]\s*\w|\s*\w[\w.]*\s*[\[(|])[^{}]*\}\}"
)


class Logic(NamedTuple):
    line: int
    text: str


class Template:
    def __init__(self, text: str) -> None:
        self._text = text
        pieces = _PLACEHOLDER.split(text)
        self._literals = pieces[::2]
        self.names = [column_name(name) for name in pieces[1::2]]

    @classmethod
    def of(cls, pieces: Sequence[str]) -> Self:
        """From text and names in turn. The text is not searched for placeholders."""
        made = cls("")
        made._literals, made.names = list(pieces[::2]), list(pieces[1::2])
        return made

    def given(self, values: Mapping[str, str]) -> "Template":
        """The wording for a trial with these values, which here is always the same."""
        return self

    def fill(self, values: Mapping[str, str]) -> str:
        """Fill in each name. One that has no value stays a placeholder, which a freeze refuses."""
        parts = [self._literals[0]]
        for name, literal in zip(self.names, self._literals[1:], strict=True):
            parts += values.get(name, "{{ " + name + " }}"), literal
        return "".join(parts)

    def line_of(self, name: str) -> int:
        return self._line(list(_PLACEHOLDER.finditer(self._text))[self.names.index(name)])

    def logic(self) -> Logic | None:
        """The first tag of a template language such as Jinja, which is only text here."""
        tags = (tag for tag in _LOGIC.finditer(self._text) if not _PLACEHOLDER.match(tag[0]))
        return next((Logic(self._line(tag), tag[0]) for tag in tags), None)

    def _line(self, match: re.Match[str]) -> int:
        return self._text.count("\n", 0, match.start()) + 1

    def delimiters(self, name: str) -> set[str]:
        """What marks a placeholder off: the nearest text on each side, or the tag in that text."""
        found = set()
        for index in (i for i, other in enumerate(self.names) if other == name):
            before = self._literals[index].rstrip().rpartition("\n")[2].strip()
            after = self._literals[index + 1].lstrip().partition("\n")[0].strip()
            for line, tag in ((before, r"<[^<>]+>$"), (after, r"^<[^<>]+>")):
                found.add(match[0] if (match := re.search(tag, line)) else line)
        return {mark for mark in found if len(mark) >= 3}


class Reads(NamedTuple):
    """The names that a `.j2` template takes from outside."""

    lines: dict[str, int]
    """Where each is first used."""
    optional: frozenset[str]
    """Those that need no column: functions, and names that it sets in some branch."""


class Rendered:
    """A `.j2` template's entry in `derived/prompts.json`: what it wrote for each set of values."""

    def __init__(self, file: str, stored: Json) -> None:
        self._file, self._lines, self._texts = file, stored["names"], stored["texts"]
        self.names = list(self._lines)

    def given(self, values: Mapping[str, str]) -> Template:
        if (pieces := self._texts.get(text_key(self.names, values))) is None:
            raise VerificationError(
                f"{self._file}: the frozen study lacks this template's text for some trial"
            )
        return Template.of(pieces)

    def line_of(self, name: str) -> int:
        return int(self._lines[name])


def text_key(names: Iterable[str], values: Mapping[str, str]) -> str:
    """Equal for two trials if a template that reads these names cannot tell them apart."""
    return sha256(compact({name: values[name] for name in names if name in values}))
