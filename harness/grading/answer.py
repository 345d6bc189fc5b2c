"""An answer as checks see it, and the schema check that comes before all others."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from harness.canonical import Json, strict_loads

_FENCE = re.compile(r"\s*```(?:json)?[ \t]*\r?\n(.*)\n[ \t]*```\s*", re.DOTALL | re.IGNORECASE)
_MOST_ERRORS = 10
_DEEPEST = 100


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


def run_check(check: Callable[[Answer], Any], answer: Answer) -> Json:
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
