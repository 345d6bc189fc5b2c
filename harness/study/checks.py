"""The schema check, and the built-in `[[checks]]`."""

import ast
import functools
import importlib.util
import json
import re
import sys
import unicodedata
import warnings
from collections import deque
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Any, Literal

from msgspec import Meta

from harness.canonical import Json, strict_loads
from harness.errors import InputError
from harness.settings import Finite, Settings
from harness.study.hooks import Answer

_FENCE = re.compile(r"\s*```(?:json)?[ \t]*\r?\n(.*)\n[ \t]*```\s*", re.DOTALL | re.IGNORECASE)
CHECK_KINDS = ("contains", "excludes", "equals", "regex", "number", "math", "choice", "max_words")
SCHEMA_CHECK, SIZE_CHECK = "schema", "answer_size"
CURRENCY = r"[$\u00a3\u00a5\u20ac\u20b9]"
_PYTHON_TEXT = r"'(?:[^'\\\n]|\\.)*+'" + r'|"(?:[^"\\\n]|\\.)*+"'
_ONE_LETTER = re.compile(r"[(\[]?[A-Za-z][)\]]?\.?")
_MOST_ERRORS = 10
_DEEPEST = 100
# A letter or digit of a script that puts spaces between words (so not Thai, Chinese or Japanese),
# or one of the marks that Latin, Hebrew, Arabic and Indic scripts join to a letter.
_MARKS = r"\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_LETTER = rf"(?:[^\W_\u0e00-\u0e7f\u2e80-\u9fff]|[{_MARKS}])"


def count_words(text: str) -> int:
    return len(text.split())


def size_grade(text: str, most: int) -> Json:
    if (size := len(text.encode(errors="surrogatepass"))) <= most:
        return {"passed": True}
    return {"passed": False, "detail": f"the answer has {size:,} bytes, and the limit is {most:,}"}


def parse_json(text: str, allow_fence: bool = True) -> Any:
    """The one JSON value in an answer, bare or in one code fence. Raises ValueError."""
    fenced = _FENCE.fullmatch(text)
    if fenced and not allow_fence:
        raise ValueError("it is in a code fence, and the study sets allow_fence = false")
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


def schema_check(schema: Json, allow_fence: bool = True) -> Callable[[str], tuple[Json, Json]]:
    """A function from an answer's text to its `schema` grade and its `answer.json`."""
    from jsonschema import Draft202012Validator, validators

    validator = validators.validator_for(schema, default=Draft202012Validator)(schema)

    def check(text: str) -> tuple[Json, Json]:
        try:
            value = parse_json(text, allow_fence)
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
    expected_pattern: str | None = None
    answer_pattern: str | None = None
    numbered_from: Literal[0, 1] | None = None
    """For `choice`: the number that stands for option A, where the expected value is a number."""

    def vet_keys(self) -> None:
        given = (self.column is not None) + (self.value is not None)
        if self.is_built_in and given != 1:
            raise ValueError(f"a {self.kind} check takes either a column or a value")
        if not self.is_built_in and (given or self.field):
            raise ValueError(f"the {self.kind} check takes no column, value or field")
        if self.numbered_from is not None and self.kind != "choice":
            raise ValueError("only a choice check takes numbered_from")
        if self.kind == "math" and self.tolerance:
            raise ValueError('a math check takes no tolerance; kind = "number" does')
        patterns = {
            "expected_pattern": self.expected_pattern,
            "answer_pattern": self.answer_pattern,
        }
        for key, pattern in patterns.items():
            if pattern is not None and not self.is_built_in:
                raise ValueError(f"the {self.kind} check takes no {key}")
            if pattern is not None and not _compiled(pattern, f"{key}: ").groups:
                raise ValueError(f"{key}: put the part to keep in brackets, as in 'Answer: (.+)'")

    @property
    def is_built_in(self) -> bool:
        """Any other belongs to a kind of trial, which grades the whole JSON answer with it."""
        return self.kind in CHECK_KINDS

    @property
    def reads_json(self) -> bool:
        return bool(self.field) or not self.is_built_in

    @property
    def may_never_end(self) -> bool:
        """`wanted`, `vet` and `grade` run a pattern of the user's, so they need a time limit."""
        has_pattern = self.kind == "regex" or bool(self.expected_pattern or self.answer_pattern)
        return has_pattern or self.needs_worker

    @property
    def needs_worker(self) -> bool:
        """It is always slow to load, and keeps a time limit that only a main thread can."""
        return self.kind == "math"

    def require_library(self) -> None:
        """Raises InputError if an extra that it needs is not installed."""
        if self.kind == "math" and not importlib.util.find_spec("math_verify"):
            raise InputError(
                f"the check {self.name} needs the math-verify package; install it with: "
                "pip install 'trial-harness[math]'"
            )

    def expected(self, cells: Mapping[str, str]) -> str:
        """The cell or the value, as it was written."""
        return (cells.get(self.column, "") if self.column else _as_text(self.value)).strip()

    def listed(self, cell: str) -> list[str] | None:
        """The items of a cell that is a list."""
        if self.kind == "math" and not cell.startswith('["'):
            return None  # [1, 2] is an interval
        items = list_items(cell) if self.column else None
        if items is None or (self.kind == "regex" and re.fullmatch(r"\[[^,\"']+\]", cell)):
            return None  # in a pattern, [123] is a set of characters
        return list(filter(None, items))

    def applies(self, cells: Mapping[str, str]) -> bool:
        if not self.is_built_in:
            return True
        cell = self.expected(cells)
        return bool(cell) and (self.kind == "equals" or self.listed(cell) != [])

    def wanted(self, cells: Mapping[str, str]) -> list[str]:
        """The values that an answer may match. Raises ValueError if a pattern finds none."""
        cell = self.expected(cells)
        items = self.listed(cell)
        if not self.expected_pattern:
            return list(map(self._lettered, [cell] if items is None else items))
        parts = []
        for item in items or [cell]:
            if not (part := _last_match(self.expected_pattern, item)):
                raise ValueError(f"expected_pattern finds nothing in {_quoted(item)}")
            parts += self.listed(part) or [part]
        return list(map(self._lettered, parts))

    def _lettered(self, value: str) -> str:
        """An option's number as its letter. pandas writes 2 as 2.0 in a column with a gap."""
        if self.numbered_from is None or not (number := re.fullmatch(r"(\d\d?)(?:\.0)?", value)):
            return value
        if not 0 <= (place := int(number[1]) - self.numbered_from) < 26:
            raise ValueError(f"{value} is no option's number, counting from {self.numbered_from}")
        return chr(ord("A") + place)

    def meaning(self, cases: list[Mapping[str, str]]) -> object:
        """Equal for two checks only if they grade every answer to these cases alike."""
        return self, [self.expected(cells) for cells in cases]

    def vet(self, expected: str) -> None:
        """Raise ValueError if no answer could be compared with `expected`."""
        if self.kind == "regex":
            _compiled(expected)
            if "\b" in expected:
                raise ValueError(rf"{_quoted(expected)} holds a backspace; write \b as \\b there")
        if self.kind == "number":
            from harness.study.numbers import only_number

            if only_number(expected) is None:
                raise ValueError(f"{_quoted(expected)} is not a number such as -1,234.5")
        if self.kind == "choice" and not _ONE_LETTER.fullmatch(expected):
            hint = "; if it is the option's number, set numbered_from = 0 or 1"
            hint *= expected[0].isdecimal() and self.numbered_from is None
            raise ValueError(f"{_quoted(expected)} is not a letter such as B{hint}")
        if self.kind == "math":
            from harness.study import maths

            if fault := maths.fault(expected):
                raise ValueError(f"{_quoted(expected)} {fault}")
        if self.kind == "max_words" and not expected.isdecimal():
            raise ValueError(f"{_quoted(expected)} is not a whole number")

    def grade(self, answer: Answer) -> Json:
        if not self.applies(answer.case):
            return {"passed": None, "detail": "the case gives nothing to compare with"}
        complaint = self._complaint(answer)
        grade: Json = {"passed": False, "detail": complaint} if complaint else {"passed": True}
        if self.kind == "math":
            from harness.study import maths

            grade["math_verify"] = maths.VERSION  # the freeze does not fix it
        return grade

    def _complaint(self, answer: Answer) -> str | None:
        try:
            part = _field(answer.value, self.field) if self.field else answer.text
        except LookupError:
            return f"the answer has no field {self.field}"
        if self.answer_pattern:
            part = _last_match(self.answer_pattern, _as_text(part))
            if part is None:
                return "answer_pattern finds nothing in it"
        text, wanted = _as_text(part), self.wanted(answer.case)
        if self.kind == "number":
            return self.number_complaint(text, wanted)
        if self.kind == "math":
            from harness.study import maths

            return maths.complaint(text, wanted)
        cell = self.expected(answer.case)
        if self.kind == "equals" and self.listed(cell) is not None:
            return _list_complaint(self, text.strip(), cell, wanted)
        return _text_complaint(self, text, wanted)

    def number_complaint(self, text: str, wanted: list[str]) -> str | None:
        from harness.study.numbers import last_number, only_number  # slow to load

        if not (found := last_number(text)):
            return "has no number"
        if found.value is None:
            return f"it ends on {_quoted(found.text.strip())}, which is not one plain number"
        for value in map(only_number, wanted):
            if value is not None and abs(found.value - value) <= Fraction(repr(self.tolerance)):
                return None
        return f"its last number is {found.text[:40]}, not {' or '.join(wanted)}"


def run_built_in(_: object, check: Check, answer: Answer) -> Json:
    """A job for a worker."""
    return check.grade(answer)


def run_schema_check(
    _: object, schema: Json, text: str, allow_fence: bool = True
) -> tuple[Json, Json]:
    """A job for a worker."""
    return schema_check(schema, allow_fence)(text)


def wanted_by_case(
    _: object, check: Check, cases: Mapping[str, Mapping[str, str]]
) -> dict[str, list[str]] | str:
    """Each case's expected values, or the first fault. It can be a job for a worker."""
    wanted = {}
    for case, cells in cases.items():
        try:
            wanted[case] = check.wanted(cells)
            for each in wanted[case]:
                check.vet(each)
        except ValueError as error:
            return f"case {case}: {error}"
    return wanted


def _compiled(pattern: str, key: str = "") -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{key}{_quoted(pattern)} is not a regular expression: {error}") from None


def _last_match(pattern: str, text: str) -> str | None:
    """The first group that took part in the last match."""
    for match in deque(re.finditer(pattern, text), maxlen=1):
        return next((group.strip() for group in match.groups() if group is not None), None)
    return None


def _quoted(text: str) -> str:
    return repr(text if len(text) <= 80 else f"{text[:40]} ... {text[-35:]}")


def list_items(cell: str) -> list[str] | None:
    """A JSON list, or a list of text as pandas and numpy write one in a CSV file."""
    if not (cell.startswith("[") and cell.endswith("]")):
        return None
    try:
        items = strict_loads(cell)
    except ValueError:
        if not re.fullmatch(rf"\[\s*(?:(?:{_PYTHON_TEXT})\s*+,?\s*+)+\]", cell):
            return None
        try:
            with warnings.catch_warnings(action="ignore"):  # of an escape such as \d
                items = [ast.literal_eval(each) for each in re.findall(_PYTHON_TEXT, cell)]
        except (SyntaxError, ValueError):
            return None
    return ["" if item is None else _as_text(item).strip() for item in items]


def _field(value: object, path: str) -> object:
    """Raises LookupError."""
    for step in path.split("."):
        if isinstance(value, dict):
            value = value[step]
        elif isinstance(value, list) and step.isdecimal():
            value = value[int(step)]
        else:
            raise LookupError(step)
    return value


def _as_text(value: object) -> str:
    if isinstance(value, float):
        return format(Decimal(repr(value)), "f")
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def with_plain_minus(text: str) -> str:
    return re.sub(r"\u2212|\u2013(?=[\d$])", "-", text)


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


def _contained(check: Check, text: str, wanted: list[str]) -> str | None:
    text = _plain(check, text)
    return next((each for each in wanted if _whole(_plain(check, each)).search(text)), None)


def _list_complaint(check: Check, text: str, cell: str, wanted: list[str]) -> str | None:
    """`equals`, where the cell is a list. An answer may be that whole list, item for item."""

    def compared(text: str) -> list[str] | str:
        items = list_items(text)
        return _plain(check, text) if items is None else [_plain(check, item) for item in items]

    if compared(text) in map(compared, [cell, *wanted]):
        return None
    return f"is neither the list {_quoted(cell)} nor one of its items"


def _text_complaint(check: Check, text: str, wanted: list[str]) -> str | None:
    named, flags = " or ".join(map(repr, wanted)), 0 if check.case_sensitive else re.IGNORECASE
    match check.kind:
        case "contains" if not _contained(check, text, wanted):
            return f"does not contain {named}"
        case "excludes" if found := _contained(check, text, wanted):
            return f"contains {found!r}"
        case "equals" if _plain(check, text) not in (_plain(check, each) for each in wanted):
            return f"is not {named}"
        case "regex" if not any(re.search(each, text, flags) for each in wanted):
            return f"does not match {named}"
        case "max_words" if (words := count_words(text)) > int(most := max(wanted, key=int)):
            return f"has {words} words, more than {most}"
        case "choice":
            from harness.study.choices import chosen_letter, only_letter  # slow to load

            if not (letter := chosen_letter(text)):
                return "chooses no single letter"
            if letter not in map(only_letter, wanted):
                return f"chooses {letter}, not {named}"
    return None
