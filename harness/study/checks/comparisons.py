"""How each built-in check compares an answer with what is expected.

Each function returns its complaint about the answer, or None if the answer passes. The readers of
numbers, choices and mathematics are slow to load, so they are imported on first use.
"""

import functools
import re
import unicodedata
from fractions import Fraction
from typing import NamedTuple

from harness.study.checks.values import list_items, quoted

_CURRENCY = r"[$\u00a3\u00a5\u20ac\u20b9]"
# A letter or digit of a script that puts spaces between words (so not Thai, Chinese or Japanese),
# or one of the marks that Latin, Hebrew, Arabic and Indic scripts join to a letter.
_MARKS = r"\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_LETTER = rf"(?:[^\W_\u0e00-\u0e7f\u2e80-\u9fff]|[{_MARKS}])"


class Compared(NamedTuple):
    """One answer, beside all that a check holds it to."""

    text: str
    wanted: list[str]
    """The values that it may match."""
    whole_list: str | None
    """The cell as it was written, if it is a list."""
    case_sensitive: bool
    tolerance: float

    @property
    def named(self) -> str:
        return " or ".join(map(repr, self.wanted))

    def plain(self, text: str) -> str:
        """Even out the spaces, dashes, apostrophes and letter case that should not matter."""
        text = re.sub(r"\u2212|\u2013(?=[\d$])", "-", text)
        text = " ".join(unicodedata.normalize("NFC", text).split()).replace("\u2019", "'")
        # Folding gives the capital dotted I of Turkish a second dot.
        return text if self.case_sensitive else text.casefold().replace("i\u0307", "i")


def count_words(text: str) -> int:
    return len(text.split())


def contains(answer: Compared) -> str | None:
    return None if _contained(answer) else f"does not contain {answer.named}"


def excludes(answer: Compared) -> str | None:
    found = _contained(answer)
    return f"contains {found!r}" if found else None


def equals(answer: Compared) -> str | None:
    if answer.whole_list is not None:
        return _equals_list(answer, answer.whole_list)
    if answer.plain(answer.text) in map(answer.plain, answer.wanted):
        return None
    return f"is not {answer.named}"


def regex(answer: Compared) -> str | None:
    flags = 0 if answer.case_sensitive else re.IGNORECASE
    if any(re.search(each, answer.text, flags) for each in answer.wanted):
        return None
    return f"does not match {answer.named}"


def max_words(answer: Compared) -> str | None:
    words, most = count_words(answer.text), max(answer.wanted, key=int)
    return f"has {words} words, more than {most}" if words > int(most) else None


def number(answer: Compared) -> str | None:
    from harness.study.checks.numbers import last_number, only_number

    if not (found := last_number(answer.text)):
        return "has no number"
    if found.value is None:
        return f"it ends on {quoted(found.text.strip())}, which is not one plain number"
    for value in map(only_number, answer.wanted):
        if value is not None and abs(found.value - value) <= Fraction(repr(answer.tolerance)):
            return None
    return f"its last number is {found.text[:40]}, not {' or '.join(answer.wanted)}"


def choice(answer: Compared) -> str | None:
    from harness.study.checks.choices import only_letter, read_choice

    if not (letter := read_choice(answer.text).letter):
        return "chooses no single letter"
    if letter not in map(only_letter, answer.wanted):
        return f"chooses {letter}, not {answer.named}"
    return None


def math(answer: Compared) -> str | None:
    from harness.study.checks import maths

    return maths.complaint(answer.text, answer.wanted)


@functools.lru_cache(maxsize=1024)
def _whole(words: str) -> re.Pattern[str]:
    """Match `words`, but not inside a longer word or number: 4 is not in 14, 4.5 or -4."""
    before = f"(?<!{_LETTER})" if re.match(_LETTER, words) else ""
    after = f"(?!{_LETTER})" if re.match(_LETTER, words[-1]) else ""
    if words[0].isdecimal():
        before += rf"(?<!\d[.,])(?<!(?<![\w.)-])[-.])(?<!(?<!\w)-{_CURRENCY})"
    if words[-1].isdecimal():
        after += r"(?![.,]\d)"
    return re.compile(before + re.escape(words) + after)


def _contained(answer: Compared) -> str | None:
    text = answer.plain(answer.text)
    return next((each for each in answer.wanted if _whole(answer.plain(each)).search(text)), None)


def _equals_list(answer: Compared, cell: str) -> str | None:
    """Let the answer be one item of the list, or the whole list, item for item."""

    def form(text: str) -> list[str] | str:
        items = list_items(text)
        return answer.plain(text) if items is None else [answer.plain(item) for item in items]

    if form(answer.text.strip()) in map(form, [cell, *answer.wanted]):
        return None
    return f"is neither the list {quoted(cell)} nor one of its items"
