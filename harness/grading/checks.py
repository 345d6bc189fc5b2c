"""The built-in checks: one `[[checks]]` table each."""

import functools
import json
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Literal

from harness.canonical import Json
from harness.grading.answer import Answer, count_words
from harness.grading.numbers import CURRENCY, is_near, is_number, last_number, with_plain_minus
from harness.settings import Between

# A letter or digit of a script that puts spaces between words (so not Thai, Chinese or Japanese),
# or one of the marks that Latin, Hebrew, Arabic and Indic scripts join to a letter.
_MARKS = r"\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_LETTER = rf"(?:[^\W_\u0e00-\u0e7f\u2e80-\u9fff]|[{_MARKS}])"


@dataclass(frozen=True)
class Check:
    name: str
    kind: Literal["contains", "excludes", "equals", "regex", "number", "max_words", "evidence"]
    column: str | None = None
    value: str | float | None = None
    field: str | None = None
    case_sensitive: bool = False
    tolerance: Annotated[float, Between(0)] = 0

    def __post_init__(self) -> None:
        given = (self.column is not None) + (self.value is not None)
        if self.kind == "evidence":
            if given or self.field:
                raise ValueError("an evidence check takes no column, value or field")
        elif given != 1:
            raise ValueError(f"a {self.kind} check takes either a column or a value")

    @property
    def reads_json(self) -> bool:
        return bool(self.field) or self.kind == "evidence"

    def expected(self, cells: Mapping[str, str]) -> str:
        return (cells.get(self.column, "") if self.column else _as_text(self.value)).strip()

    def applies(self, cells: Mapping[str, str]) -> bool:
        return self.kind == "evidence" or bool(self.expected(cells))

    def vet(self, expected: str) -> None:
        """Raise ValueError if no answer could be compared with `expected`."""
        if self.kind == "regex":
            try:
                re.compile(expected)
            except (re.error, OverflowError, RecursionError) as error:
                raise ValueError(f"{expected!r} is not a regular expression: {error}") from None
        if self.kind == "number" and not is_number(expected):
            raise ValueError(f"{expected!r} is not a number such as -1,234.5")
        if self.kind == "max_words" and not expected.isdecimal():
            raise ValueError(f"{expected!r} is not a whole number")

    def grade(self, answer: Answer) -> Json:
        expected = self.expected(answer.case)
        if not expected:
            return {"passed": None, "detail": "the case gives nothing to compare with"}
        text = _field(answer.value, self.field) if self.field else answer.text
        if text is None:
            return {"passed": False, "detail": f"the answer has no field {self.field}"}
        complaint = _complaint(self, text, expected)
        return {"passed": False, "detail": complaint} if complaint else {"passed": True}


def _field(value: object, path: str) -> str | None:
    for step in path.split("."):
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return _as_text(value)


def _as_text(value: object) -> str:
    if isinstance(value, float):
        return format(Decimal(repr(value)), "f")
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _plain(check: Check, text: str) -> str:
    text = " ".join(unicodedata.normalize("NFC", with_plain_minus(text)).split())
    text = text.replace("\u2019", "'")
    # Folding gives the capital dotted I of Turkish a second dot.
    return text if check.case_sensitive else text.casefold().replace("i\u0307", "i")


@functools.lru_cache(maxsize=1024)
def _whole(words: str) -> re.Pattern[str]:
    """Matches `words`, but not inside a longer word or number: 4 is not in 14, 4.5 or -4."""
    before = f"(?<!{_LETTER})" if re.match(_LETTER, words) else ""
    after = f"(?!{_LETTER})" if re.match(_LETTER, words[-1]) else ""
    if words[0].isdecimal():
        before += rf"(?<!\d[.,])(?<!(?<![\w.)-])[-.])(?<!(?<!\w)-{CURRENCY})"
    if words[-1].isdecimal():
        after += r"(?![.,]\d)"
    return re.compile(before + re.escape(words) + after)


def _contains(check: Check, text: str, expected: str) -> bool:
    return bool(_whole(_plain(check, expected)).search(_plain(check, text)))


def _complaint(check: Check, text: str, expected: str) -> str | None:
    match check.kind:
        case "contains" if not _contains(check, text, expected):
            return f"does not contain {expected!r}"
        case "excludes" if _contains(check, text, expected):
            return f"contains {expected!r}"
        case "equals" if _plain(check, text) != _plain(check, expected):
            return f"is not {expected!r}"
        case "regex" if not re.search(expected, text, 0 if check.case_sensitive else re.I):
            return f"does not match {expected!r}"
        case "max_words" if (words := count_words(text)) > int(expected):
            return f"has {words} words, more than {expected}"
        case "number":
            if not (found := last_number(text)):
                return "has no number"
            if not is_near(found, expected, check.tolerance):
                return f"its last number is {found[:40]}, not {expected}"
    return None
