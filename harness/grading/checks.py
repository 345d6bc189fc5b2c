"""The built-in checks: one `[[checks]]` table each."""

import functools
import json
import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Literal

from harness.canonical import Json
from harness.grading.answer import Answer, count_words
from harness.settings import Between

# A letter or digit of a script that puts spaces between words (so not Thai, Chinese or Japanese).
_LETTER = r"[^\W_\u0e00-\u0e7f\u2e80-\u9fff]"
_NUMBER = re.compile(r"(?:(?<!\w)-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?<![\w.])(?=\.\d))(?:\.\d+)?")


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

    def expected(self, cells: Mapping[str, str]) -> str:
        return (cells.get(self.column, "") if self.column else str(self.value)).strip()

    def vet(self, expected: str) -> None:
        """Raise ValueError if no answer could be compared with `expected`."""
        if self.kind == "regex":
            try:
                re.compile(expected)
            except (re.error, OverflowError, RecursionError) as error:
                raise ValueError(f"{expected!r} is not a regular expression: {error}") from None
        if self.kind == "number" and not _NUMBER.fullmatch(expected):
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
        passes, complaint = _KINDS[self.kind]
        if passes(self, text, expected):
            return {"passed": True}
        return {"passed": False, "detail": complaint.format(expected)}


def _field(value: object, path: str) -> str | None:
    for step in path.split("."):
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    if isinstance(value, float):
        return format(Decimal(repr(value)), "f")
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _plain(check: Check, text: str) -> str:
    text = " ".join(unicodedata.normalize("NFC", text).split())
    text = text.replace("\u2019", "'").replace("\u2212", "-")
    return text if check.case_sensitive else text.casefold()


@functools.lru_cache(maxsize=1024)
def _whole(words: str) -> re.Pattern[str]:
    """Matches `words`, but not inside a longer word or number: 4 is not in 14, 4.5 or -4."""
    before = f"(?<!{_LETTER})" if re.match(_LETTER, words) else ""
    after = f"(?!{_LETTER})" if re.match(_LETTER, words[-1]) else ""
    if words[0].isdecimal():
        before += r"(?<!\d[.,])(?<!^[-.])(?<![\s(=*][-.])"
    if words[-1].isdecimal():
        after += r"(?![.,]\d)"
    return re.compile(before + re.escape(words) + after)


def _contains(check: Check, text: str, expected: str) -> bool:
    return bool(_whole(_plain(check, expected)).search(_plain(check, text)))


def _matches(check: Check, text: str, expected: str) -> bool:
    return bool(re.search(expected, text, 0 if check.case_sensitive else re.IGNORECASE))


def _last_number_is(check: Check, text: str, expected: str) -> bool:
    numbers = _NUMBER.findall(text.replace("\u2212", "-"))
    if not numbers:
        return False
    found, wanted = (Decimal(number.replace(",", "")) for number in (numbers[-1], expected))
    tolerance = Decimal(repr(check.tolerance))
    return found == wanted or wanted - tolerance <= found <= wanted + tolerance


_KINDS: dict[str, tuple[Callable[[Check, str, str], bool], str]] = {
    "contains": (_contains, "does not contain {!r}"),
    "excludes": (lambda *arguments: not _contains(*arguments), "contains {!r}"),
    "equals": (lambda check, text, it: _plain(check, text) == _plain(check, it), "is not {!r}"),
    "regex": (_matches, "does not match {!r}"),
    "number": (_last_number_is, "its last number is not {}"),
    "max_words": (lambda _, text, most: count_words(text) <= int(most), "has more than {} words"),
}
