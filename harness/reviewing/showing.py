"""What a reader is shown of an answer.

Each piece of text is masked as it was written, and only then escaped or laid out. The other way
round, a line break that had become `\\n` would join the next word and hide it from the search.
"""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from harness.canonical import compact
from harness.record.attempt import Attempt
from harness.record.changes import ChangedFile, Changes, Line, read_changes
from harness.record.transcript import LoggedCall, Transcript
from harness.reviewing.masking import Mask
from harness.study.presentation import Presentation

_REPLY, _LEFT_OUT = "The model's reply", "Left out"


class ShownAnswer(NamedTuple):
    said: str
    changes: Changes | None = None
    """What an agent changed."""

    @property
    def text(self) -> str:
        """All of it, for a model or a spreadsheet."""
        if self.changes is None:
            return self.said
        changed = _part("Changes to the files", self.changes.as_text() or "None.")
        return f"{self.said}\n\n{changed}" if self.said else changed


class Giveaways(NamedTuple):
    """What would tell a reader the arm or the provider of an agent's work."""

    is_own_file: Callable[[str], bool] = lambda path: False
    """It says whether a path belongs to an arm or a client, and not to the task."""
    names: tuple[str, ...] = ()
    """The names of such files, of skills, and of clients and their models."""


class Viewer:
    """Lays out the answers of one phase."""

    def __init__(self, presentation: Presentation, giveaways: Giveaways) -> None:
        self._hide, self._redact = presentation.hide, presentation.redact
        self._giveaways = giveaways
        self._mask = cache(Mask)

    def shown(self, result: Attempt, asked: str) -> ShownAnswer:
        """`asked` is what the reader sees of the case."""
        mask, transcript = self._mask(self._redact), result.transcript()
        if transcript and (diff := result.changes()) is not None:
            return self._work(transcript, read_changes(diff), asked)
        if transcript:
            return ShownAnswer("\n\n".join(self._dialogue(transcript, mask)))
        answer = result.answer() or {}
        if answer.get("value") is None:
            return ShownAnswer(mask(answer["text"]))
        # Each CLI spaces and orders its JSON in its own way. The stored value has its keys sorted.
        return ShownAnswer(_outline(mask.data(answer["value"])))

    def _dialogue(self, transcript: Transcript, mask: Mask) -> Iterator[str]:
        """The system prompt and the first message hold the arm's instructions, so both stay out."""
        for number, turn in enumerate(transcript.turns, 1):
            if number > 1 and "messages" not in self._hide:
                yield _part("Message to the model", mask(turn.prompt))
            if "tools" not in self._hide:
                yield from (_call(call, mask) for call in turn.calls)
            yield _part(_REPLY, mask(turn.reply or ""))

    def _work(self, transcript: Transcript, changes: Changes, asked: str) -> ShownAnswer:
        """Lay out an agent's work. If it changed no file, its reply is all that there is to judge.

        What is left out leaves no mark, since a mark in one arm's packets would name that arm.
        """
        files = [file for file in changes.files if not self._giveaways.is_own_file(file.name)]
        mask = self._mask((*self._redact, *self._foreign_names(asked, files)))
        parts = []
        if "tools" not in self._hide:
            parts += [_call(call, mask) for call in transcript.calls if not self._tells(call)]
        if "reply" not in self._hide or not files:
            parts.append(_part(_REPLY, mask(transcript.turns[-1].reply or "")))
        masked = [
            ChangedFile(mask(name), [Line(tone, mask(text)) for tone, text in lines])
            for name, lines in files
        ]
        # A note on what was left out of a diff names the litter of a client, or of an arm's tools.
        notes = [] if changes.files else [n for n in changes.notes if not n.startswith(_LEFT_OUT)]
        return ShownAnswer("\n\n".join(parts), Changes(notes, masked))

    def _foreign_names(self, asked: str, files: Iterable[ChangedFile]) -> Iterator[str]:
        """Yield the names to mask. One that the task itself uses gives nothing away."""
        given = (line.text for file in files for line in file.lines if line.tone != "added")
        task = "\n".join((asked, *given)).casefold()
        return (name for name in self._giveaways.names if name.casefold() not in task)

    def _tells(self, call: LoggedCall) -> bool:
        """Say whether a call loaded a skill, or names a file that only an arm or a client has."""
        words = re.findall(r"[\w./-]+", json.dumps(call.arguments).replace("\\n", " "))
        paths = (word.split("/", n)[-1] for word in words for n in range(word.count("/") + 1))
        return bool(call.skills) or any(map(self._giveaways.is_own_file, paths))


def substance(result: Attempt, hide: Collection[str]) -> object:
    """Return all that a reviewer could be shown of an answer, for comparing it with another."""
    answer, transcript, diff = result.answer() or {}, result.transcript(), result.changes()
    if {"tools", "reply"} <= {*hide} and (files := read_changes(diff or "").files):
        return files
    turns = transcript.turns if transcript else ()
    said = answer["text"].strip() if answer.get("value") is None else compact(answer["value"])
    replies = [(turn.calls, turn.reply) for turn in turns]
    return said, replies, [turn.prompt for turn in turns[1:]], diff


def _call(call: LoggedCall, mask: Mask) -> str:
    arguments = json.dumps(mask.data(call.arguments), ensure_ascii=False)
    asked = _part("Tool call", f"{mask(call.name)} {arguments}")
    told = _part("Tool error" if call.is_error else "Tool result", mask(call.result))
    return f"{asked}\n\n{told}"


def _part(heading: str, text: str) -> str:
    """Indented, so that a reply cannot pass a line of its own off as a heading."""
    return "\n    ".join([f"{heading}:", *text.splitlines()])


def _outline(value: Any) -> str:
    """A JSON value as indented lines, with no quotes or escapes to read past."""
    if isinstance(value, str):
        return value or '""'
    if isinstance(value, list) and value:
        return "\n".join("- " + "\n  ".join(_outline(item).splitlines()) for item in value)
    if isinstance(value, dict) and value:
        return "\n".join(_field(key, item) for key, item in value.items())
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)


def _field(key: str, value: Any) -> str:
    text = _outline(value)
    is_nested = (isinstance(value, dict | list) and value) or len(text.splitlines()) > 1
    return _part(key, text) if is_nested else f"{key}: {text}"
