"""An answer as checks see it, the schema check, and the built-in `[[checks]]`."""

import functools
import json
import re
import sys
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any

from msgspec import Meta

from harness.canonical import Json, strict_loads
from harness.settings import Finite, Settings
from harness.study.numbers import CURRENCY, is_near, is_number, last_number, with_plain_minus

_FENCE = re.compile(r"\s*```(?:json)?[ \t]*\r?\n(.*)\n[ \t]*```\s*", re.DOTALL | re.IGNORECASE)
CHECK_KINDS = ("contains", "excludes", "equals", "regex", "number", "max_words")
SCHEMA_CHECK = "schema"
_MOST_ERRORS = 10
_DEEPEST = 100
# A letter or digit of a script that puts spaces between words (so not Thai, Chinese or Japanese),
# or one of the marks that Latin, Hebrew, Arabic and Indic scripts join to a letter.
_MARKS = r"\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_LETTER = rf"(?:[^\W_\u0e00-\u0e7f\u2e80-\u9fff]|[{_MARKS}])"


@dataclass(frozen=True)
class Answer:
    """What a check is given. It is rebuilt from the record alone, so grading can be repeated."""

    text: str
    """The whole answer; in a dialogue, the last reply."""
    case: Mapping[str, str]
    """The case's cells by column, `id` among them."""
    arm: str | None = None
    hop: int | None = None
    value: Any = None
    """The parsed answer, where the study has a schema."""
    transcript: Json | None = None
    """A dialogue's `transcript.json`."""


def plain_grade(check: Callable[[Answer], Any], answer: Answer) -> Json:
    """The grade that a study's own check gives, as plain JSON. Raises if it gives none."""
    result = check(answer)
    grade = result if isinstance(result, dict) else {"passed": result}
    plain: Json = json.loads(json.dumps(grade, default=_from_numpy, allow_nan=False))
    if not isinstance(plain.get("passed", ...), bool | None):
        raise TypeError(
            f"the check {check.__name__} must return True, False, None, or a dict with one of "
            f"those under 'passed', not {result!r:.60}"
        )
    return plain


def _from_numpy(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"a check gave a {type(value).__name__}, which JSON cannot hold")
    return value.tolist()


def count_words(text: str) -> int:
    return len(text.split())


def parse_json(text: str) -> Any:
    """The one JSON value in an answer, bare or in one code fence. Raises ValueError."""
    fenced = _FENCE.fullmatch(text)
    value = strict_loads(fenced[1] if fenced else text)
    level = [value]
    for _ in range(_DEEPEST):
        level = [
            item
            for node in level
            if isinstance(node, dict | list)
            for item in (node.values() if isinstance(node, dict) else node)
        ]
        if not level:
            return value
    raise ValueError("it is nested too deeply")


def schema_check(schema: Json) -> Callable[[str], tuple[Json, Json]]:
    """A function from an answer's text to its `schema` grade and its `answer.json`."""
    from jsonschema import Draft202012Validator, validators

    validator = validators.validator_for(schema, default=Draft202012Validator)(schema)

    def check(text: str) -> tuple[Json, Json]:
        try:
            value = parse_json(text)
        except ValueError as error:
            grade = {"passed": False, "detail": f"not one JSON value: {error}"}
            return grade, {"text": text, "value": None}
        errors = sorted(f"{e.json_path}: {_short(e.message)}" for e in validator.iter_errors(value))
        grade = {"passed": not errors}
        if errors:
            grade["detail"] = "; ".join(errors[:_MOST_ERRORS])
        return grade, {"text": text, "value": value}

    return check


def _short(message: str) -> str:
    """jsonschema quotes the whole value first and says what is wrong last."""
    return message if len(message) <= 200 else f"{message[:80]} ... {message[-110:]}"


class Check(Settings, frozen=True):
    name: str
    kind: str
    column: str | None = None
    value: str | int | Finite | None = None
    field: str | None = None
    case_sensitive: bool = False
    tolerance: Annotated[float, Meta(ge=0, le=sys.float_info.max)] = 0

    def vet_keys(self) -> None:
        given = (self.column is not None) + (self.value is not None)
        if self.is_built_in and given != 1:
            raise ValueError(f"a {self.kind} check takes either a column or a value")
        if not self.is_built_in and (given or self.field):
            raise ValueError(f"the {self.kind} check takes no column, value or field")

    @property
    def is_built_in(self) -> bool:
        """Any other belongs to a kind of trial, which grades the whole JSON answer with it."""
        return self.kind in CHECK_KINDS

    @property
    def reads_json(self) -> bool:
        return bool(self.field) or not self.is_built_in

    def expected(self, cells: Mapping[str, str]) -> str:
        return (cells.get(self.column, "") if self.column else _as_text(self.value)).strip()

    def applies(self, cells: Mapping[str, str]) -> bool:
        return not self.is_built_in or bool(self.expected(cells))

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
