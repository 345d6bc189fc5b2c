"""Prompts with `{{ name }}` placeholders. Values are filled in once and never rescanned."""

import re
from collections.abc import Mapping

from harness.study.tables import column_name

_PLACEHOLDER = re.compile(r"\{\{[ \t]*(\w[^{}\n\"]*?)[ \t]*\}\}")


class Template:
    def __init__(self, text: str) -> None:
        pieces = _PLACEHOLDER.split(text)
        self._literals = pieces[::2]
        self.names = [column_name(name) for name in pieces[1::2]]

    def fill(self, values: Mapping[str, str]) -> str:
        parts = [self._literals[0]]
        for name, literal in zip(self.names, self._literals[1:], strict=True):
            parts += values[name], literal
        return "".join(parts)

    def line_of(self, name: str) -> int:
        return "".join(self._literals[: self.names.index(name) + 1]).count("\n") + 1

    def delimiters(self, name: str) -> set[str]:
        """What marks a placeholder off: the nearest text on each side, or the tag in that text."""
        found = set()
        for index in (i for i, other in enumerate(self.names) if other == name):
            before = self._literals[index].rstrip().rpartition("\n")[2].strip()
            after = self._literals[index + 1].lstrip().partition("\n")[0].strip()
            for line, tag in ((before, r"<[^<>]+>$"), (after, r"^<[^<>]+>")):
                found.add(match[0] if (match := re.search(tag, line)) else line)
        return {mark for mark in found if len(mark) >= 3}
