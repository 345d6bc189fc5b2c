"""From bytes to events, and from an event's fields to values of a known type."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from harness.canonical import Json

_DEEPEST = 200
_LARGEST = 2**53


@dataclass(frozen=True)
class Line:
    number: int
    event: Json | None
    """None if the line is no event. Of a doubled key it has the last value."""
    rivals: tuple[Json, Json] | None = None
    """If a key is doubled: the event with its first value, and the event without it."""


def split(data: bytes) -> Iterator[Line]:
    """Every line that is not blank. Only the LF byte ends one: answers hold U+2028 and U+0085."""
    for number, raw in enumerate(data.split(b"\n"), 1):
        if raw and not raw.isspace():
            yield parse(raw, number)


def parse(raw: bytes, number: int = 0) -> Line:
    doubled = False

    def last(pairs: list[tuple[str, Any]]) -> Json:
        nonlocal doubled
        value = dict(pairs)
        doubled |= len(value) < len(pairs)
        return value

    try:
        text = raw.decode()
        event = json.loads(text, object_pairs_hook=last, parse_constant=_real, parse_float=_real)
        if not as_text(as_object(event).get("type")) or _too_deep(raw, event):
            return Line(number, None)
        if not doubled:
            return Line(number, event)
        first, bare = (json.loads(text, object_pairs_hook=hook) for hook in (_first, _neither))
        return Line(number, None if _too_deep(raw, first) else event, (first, bare))
    except (ValueError, RecursionError):
        return Line(number, None)


def _first(pairs: list[tuple[str, Any]]) -> Json:
    value = dict(reversed(pairs))
    if len(pairs) > len(value) and max(Counter(key for key, _ in pairs).values()) > 2:
        raise ValueError("a key has a third value, which no reading would see")
    return {key: value[key] for key, _ in pairs}


def _neither(pairs: list[tuple[str, Any]]) -> Json:
    counts = Counter(key for key, _ in pairs)
    return {key: value for key, value in pairs if counts[key] == 1}


def _real(literal: str) -> float:
    if not math.isfinite(number := float(literal)):
        raise ValueError("not a finite number")
    return number


def _too_deep(raw: bytes, event: Json) -> bool:
    """The parser takes more nesting than later code could compare or write."""
    if raw.count(b"[") + raw.count(b"{") <= _DEEPEST:
        return False
    level: list[Any] = [event]
    for _ in range(_DEEPEST):
        inner = (v for each in level for v in (each.values() if isinstance(each, dict) else each))
        level = [value for value in inner if isinstance(value, dict | list)]
    return bool(level)


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < _LARGEST else None


def as_amount(value: object) -> float | None:
    return value if type(value) is float and 0 <= value < _LARGEST else as_count(value)


def as_time(value: object) -> float | None:
    """Return an ISO 8601 time in Unix seconds."""
    try:
        return datetime.fromisoformat(as_text(value)).timestamp()
    except (ValueError, OverflowError):
        return None


def joined_text(content: object) -> str:
    """The text of content that is either a string or a list of parts."""
    parts = (as_text(as_object(part).get("text")) for part in as_list(content))
    return as_text(content) or "".join(parts)


def codes_in(value: object) -> list[str]:
    """An object's plain fields, each as `field/value`."""
    return [
        f"{key}/{inner if isinstance(inner, str) else json.dumps(inner)}"
        for key, inner in as_object(value).items()
        if isinstance(inner, str | int)
    ]


def values_at(value: object, path: str) -> list[Any]:
    """What lies at a dotted path, in which `*` stands for every key."""
    found: list[Any] = [value]
    for step in path.split("."):
        objects = [each for each in found if isinstance(each, dict)]
        if step == "*":
            found = [inner for each in objects for inner in each.values()]
        else:
            found = [each[step] for each in objects if step in each]
    return found
