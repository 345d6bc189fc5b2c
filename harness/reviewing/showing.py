"""What a reader is shown of an answer.

Each piece of text is masked as it was written, and only then escaped or laid out. The other way
round, a line break that had become `\\n` would join the next word and hide it from the search.
"""

import json
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from harness.record.attempt import Attempt
from harness.record.changes import ChangedFile, Changes, Line, read_changes
from harness.record.transcript import Transcript
from harness.reviewing.masking import Mask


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


def shown_answer(result: Attempt, mask: Mask, hide: Collection[str]) -> ShownAnswer:
    if transcript := result.transcript():
        said, diff = "\n\n".join(_dialogue(transcript, mask, hide)), result.changes()
        return ShownAnswer(said, None if diff is None else _changes(read_changes(diff), mask))
    answer = result.answer() or {}
    if answer.get("value") is None:
        return ShownAnswer(mask(answer["text"]))
    # Each CLI spaces and orders its JSON in its own way. The stored value has its keys sorted.
    return ShownAnswer(_outline(mask.data(answer["value"])))


def _changes(changes: Changes, mask: Mask) -> Changes:
    files = [
        ChangedFile(mask(file.name), [Line(tone, mask(text)) for tone, text in file.lines])
        for file in changes.files
    ]
    return Changes([mask(note) for note in changes.notes], files)


def _dialogue(transcript: Transcript, mask: Mask, hide: Collection[str]) -> Iterator[str]:
    """The system prompt and the first message hold the arm's instructions, so both stay out."""
    for number, turn in enumerate(transcript.turns, 1):
        if number > 1 and "messages" not in hide:
            yield _part("Message to the model", mask(turn.prompt))
        for call in turn.calls if "tools" not in hide else ():
            arguments = json.dumps(mask.data(call.arguments), ensure_ascii=False)
            yield _part("Tool call", f"{mask(call.name)} {arguments}")
            yield _part("Tool error" if call.is_error else "Tool result", mask(call.result))
        yield _part("The model's reply", mask(turn.reply or ""))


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
