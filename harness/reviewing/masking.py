"""Masking listed words in what a reader is shown, however they are written or escaped."""

import json
import re
import unicodedata
from collections.abc import Collection
from typing import Any

from harness.canonical import Json

MASK = "[masked]"
_MOST_DEPTH = 30
# A model or a tool may itself write JSON, even JSON within JSON, so its text can hold escapes.
_BACKSLASHES = r"\\{1,8}"
# A terminal's code for a colour, as it is or as a program spells it.
_COLOUR = rf"(?:\x1b|\^\[|{_BACKSLASHES}(?:u001[bB]|x1[bB]|033|e))(?:\[[0-9;:?]*[A-Za-z]|\(B)"
_UNSEEN = rf"(?:{_COLOUR}|[\u00ad\u200b-\u200d\u2060\ufeff])*"
_SPACE = rf"{_UNSEEN}(?:(?:\s|%20|{_BACKSLASHES}[nrt]){_UNSEEN})+"
_HEX = "[0-9a-fA-F]"
_ENDS_IN_ESCAPE = re.compile(
    rf"(?:\\(?:[bfnrt]|u{_HEX}{{4}}|x{_HEX}{{2}})|%{_HEX}{{2}}|{_COLOUR})\Z"
)
_LONGEST_ESCAPE = 60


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

    return _SPACE.join(_UNSEEN.join(map(letter, part)) for part in word.split())


def _stands_alone(text: str, start: int, end: int) -> bool:
    follows_an_escape = _ENDS_IN_ESCAPE.search(text, max(start - _LONGEST_ESCAPE, 0), start)
    return bool(follows_an_escape or not _is_inside(text, start)) and not _is_inside(text, end)


def _is_inside(text: str, place: int) -> bool:
    """Say whether the characters on either side of a place are in one word.

    A word ends in `_Name`, `Name3`, `askName` and `XMLName`. It also does in a script such as
    Chinese, which has no capitals and may put no space around a name.
    """
    left, right = text[max(place - 1, 0) : place], text[place : place + 1]
    if left.isdigit():
        return right.isdigit()
    if left.isupper() and right.isupper():
        return not text[place + 1 : place + 2].islower()
    return (left.islower() or left.isupper()) and right.islower()
