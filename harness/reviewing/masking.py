"""What a reader is shown of an answer, with the rubric's `redact` words masked.

Each piece of text is masked as it was written, and only then escaped or laid out. The other way
round, a line break that had become `\\n` would join the next word and hide it from the search.
"""

import json
import re
import unicodedata
from collections.abc import Collection, Iterator
from typing import Any

from harness.canonical import Json
from harness.record.attempt import Attempt
from harness.record.transcript import Transcript

MASK = "[masked]"
_MOST_DEPTH = 30
# A model or a tool may itself write JSON, even JSON within JSON, so its text can hold escapes.
_BACKSLASHES = r"\\{1,8}"
_SPACE = rf"(?:\s|{_BACKSLASHES}[nrt])+"
_ENDS_IN_ESCAPE = re.compile(r"\\(?:[bfnrt]|u[0-9a-fA-F]{4})\Z")


class Mask:
    """Replaces listed words, in any letter case, unless they are only part of a longer word."""

    def __init__(self, words: Collection[str]) -> None:
        forms = {unicodedata.normalize(form, word) for word in words for form in ("NFC", "NFD")}
        # As lookaheads, so that a match inside a longer word cannot hide one that overlaps it.
        self._patterns = [re.compile(f"(?=({_pattern(f)}))", re.I) for f in {*words, *forms}]

    def __call__(self, text: str) -> str:
        found = (match.span(1) for each in self._patterns for match in each.finditer(text))
        parts: list[str] = []
        done = 0
        for start, end in sorted(span for span in found if _stands_alone(text, *span)):
            if start >= done:
                parts += text[done:start], MASK
            done = max(done, end)
        return "".join([*parts, text[done:]])

    def data(self, value: Any, depth: int = _MOST_DEPTH) -> Any:
        """A JSON value, with its keys, strings and numbers masked."""
        if isinstance(value, str):
            return self(value)
        if isinstance(value, list) and depth:
            return [self.data(item, depth - 1) for item in value]
        if isinstance(value, dict) and depth:
            masked: Json = {}
            for key, item in value.items():
                name = self(key)
                while name in masked:  # two keys that masking has made alike
                    name += "'"
                masked[name] = self.data(item, depth - 1)
            return masked
        text = json.dumps(value, ensure_ascii=False)
        return value if self(text) == text and depth else self(text)


def _pattern(word: str) -> str:
    def letter(character: str) -> str:
        forms = (json.dumps(c)[1:-1] for c in (character, character.lower(), character.upper()))
        escapes = {_BACKSLASHES + re.escape(form[1:]) for form in forms if form[0] == "\\"}
        return f"(?:{'|'.join([*sorted(escapes), re.escape(character)])})"

    return _SPACE.join("".join(map(letter, part)) for part in word.split())


def _stands_alone(text: str, start: int, end: int) -> bool:
    before = text[max(start - 6, 0) : start]
    opens = _ENDS_IN_ESCAPE.search(before) or not _joined(before[-1:], text[start])
    return bool(opens) and not _joined(text[end - 1], text[end : end + 1])


def _joined(left: str, right: str) -> bool:
    """Whether two characters are in one word.

    They are not in `_Name`, `Name3` or `askName`, nor in a script such as Chinese, which has no
    capitals and may put no space around a name.
    """
    if left.isdigit():
        return right.isdigit()
    return right.islower() if left.islower() else left.isupper() and right.lower() != right.upper()


def shown_answer(result: Attempt, mask: Mask, hide: Collection[str]) -> str:
    if transcript := result.transcript():
        parts = list(_dialogue(transcript, mask, hide))
        if (changes := result.changes()) is not None:
            parts.append(_part("Changes to the files", mask(changes) or "None."))
        return "\n\n".join(parts)
    answer = result.answer() or {}
    if answer.get("value") is None:
        return mask(answer["text"])
    # Each CLI spaces and orders its JSON in its own way. The stored value has its keys sorted.
    return _outline(mask.data(answer["value"]))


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
