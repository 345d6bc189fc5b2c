"""Whether an arm holds a mined task's answer, as today's notes do if they tell of its commit."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import PurePosixPath

from harness.kinds.agent.fairness.change import Change
from harness.kinds.agent.source.lines import (
    PROSE_SUFFIXES,
    is_code,
    is_coined,
    suffix,
    wording,
    wording_of,
)
from harness.kinds.agent.source.names import Sort

_FEWEST_WORDS = 3
"""A shorter line, such as a heading, could stand in any file, unless it sets a value."""
_RUN_OF_WORDS = 8
"""So many words in a row are the same passage, even if it was since edited or wrapped anew."""
_LONGEST_COMMON_WORD = 6


class Answer:
    """What a commit added or introduced, that its workspace does not hold."""

    def __init__(self, change: Change) -> None:
        self._change = change
        self._workspace = wording_of(change.task.workspace)

    def found_in(self, texts: Mapping[str, str]) -> str | None:
        """Return a sentence on the first of some files, by their names, that holds part of it."""
        for place, text in texts.items():
            words = wording(text)
            for passage, line in self._passages.items():
                if passage in words and passage not in self._workspace:
                    return f'{place} has a line that the commit added: "{line[:80]}"'
            for name in self._names:
                if _names_code(text, name) and wording(name) not in self._workspace:
                    return f"{place} has the name {name.rstrip('=')}, which the commit introduced"
        return None

    @cached_property
    def _passages(self) -> dict[str, str]:
        """Each run of words, with the line that it is from."""
        found: dict[str, str] = {}
        for edit in (*self._change.solution, *self._change.tests):
            if is_code(edit.path) or suffix(edit.path) in PROSE_SUFFIXES:
                for line in edit.added_lines:
                    found |= dict.fromkeys(_runs(line), line.strip())
        for text in self._change.texts:
            found |= dict.fromkeys(_runs(text.content), text.content)
        return found

    @cached_property
    def _names(self) -> list[str]:
        task = self._change.task
        names = [
            each.name for each in self._change.defined if each.definition.sort is not Sort.PARAMETER
        ]
        parameters = (
            each.name for each in self._change.defined if each.definition.sort is Sort.PARAMETER
        )
        words = (
            text.content for text in self._change.texts if re.fullmatch(r"[\w-]+", text.content)
        )
        names += (name if is_coined(name) else f"{name}=" for name in parameters)
        names += (word for word in words if is_coined(word) or word.startswith("--"))
        new = task.solution.keys() - task.workspace.keys()
        names += (PurePosixPath(path).name for path in sorted(new) if is_code(path))
        return list(dict.fromkeys(names))


def _runs(line: str) -> Iterator[str]:
    words = wording(line).split()
    if len(words) >= _FEWEST_WORDS or (len(words) > 1 and "=" in line):
        for start in range(max(1, len(words) - _RUN_OF_WORDS + 1)):
            yield f" {' '.join(words[start : start + _RUN_OF_WORDS])} "


def _names_code(text: str, name: str) -> bool:
    """A name that may well be a common word counts only where it is written as code."""
    if name not in text:
        return False
    word = rf"(?<!\w){re.escape(name)}(?:(?<==)|(?!\w))"
    is_long = len(name) > _LONGEST_COMMON_WORD
    if is_long or is_coined(name) or not name.isalpha() or name.isupper():
        return bool(re.search(word, text))
    as_code = rf"{word}\(|\w\.{word}|[a-z,] (?=[A-Z]){word}"
    spans = "\n".join(re.findall(r"```[\s\S]*?```|`[^`\n]+`", text))
    return bool(re.search(as_code, text) or re.search(word, spans))
