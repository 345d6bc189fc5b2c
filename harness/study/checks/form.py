"""The checks of an answer's form, which a study gets unasked: its size, and its fit to a schema."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from harness.canonical import Json, strict_loads
from harness.study.grade import Grade

SCHEMA_CHECK, SIZE_CHECK = "schema", "answer_size"
_FENCE = re.compile(r"\s*```(?:json)?[ \t]*\r?\n(.*)\n[ \t]*```\s*", re.DOTALL | re.IGNORECASE)
_MOST_ERRORS = 10
_DEEPEST = 100


class Parsed(NamedTuple):
    """An answer's grade for its fit to the schema, and its value if it is JSON at all."""

    grade: Grade
    value: Any = None


def size_grade(text: str, most: int) -> Grade:
    if (size := len(text.encode(errors="surrogatepass"))) <= most:
        return Grade(True)
    return Grade.because(False, f"the answer has {size:,} bytes, and the limit is {most:,}")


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


def schema_check(schema: Json, allow_fence: bool = True) -> Callable[[str], Parsed]:
    """Return a function that holds an answer's text to the schema."""
    from jsonschema import Draft202012Validator, validators

    validator = validators.validator_for(schema, default=Draft202012Validator)(schema)

    def check(text: str) -> Parsed:
        try:
            value = parse_json(text, allow_fence)
        except ValueError as error:
            return Parsed(Grade.because(False, f"not one JSON value: {error}"))
        errors = sorted(f"{e.json_path}: {_short(e.message)}" for e in validator.iter_errors(value))
        if errors:
            return Parsed(Grade.because(False, "; ".join(errors[:_MOST_ERRORS])), value)
        return Parsed(Grade(True), value)

    return check


def run_schema_check(_: object, schema: Json, text: str, allow_fence: bool = True) -> Parsed:
    """Check one answer. This is a job for a worker."""
    return schema_check(schema, allow_fence)(text)


def _short(message: str) -> str:
    """jsonschema quotes the whole value first and says what is wrong last."""
    return message if len(message) <= 200 else f"{message[:80]} ... {message[-110:]}"
