"""The least value that fits a JSON Schema, for a rehearsal with no script of its own."""

import math
import random
import string
from contextlib import suppress
from typing import Any

from harness.canonical import Json

_NO_BOUND = 100  # what rstr takes `*` and `+` to allow
_FORMATS = {
    "date": "2000-01-01",
    "date-time": "2000-01-01T00:00:00Z",
    "time": "00:00:00Z",
    "email": "scripted@example.invalid",
    "uri": "https://example.invalid/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}


def minimal(schema: Json) -> Any:
    """Covers the keywords of answer schemas. What it misses fails the `schema` check as usual."""
    return _value(schema, schema, 0)


def _value(schema: Json | bool, root: Json, nth: int) -> Any:
    """`nth` picks among the values that fit, so that the items of a list can differ."""
    flat = _flat(schema, root)
    if "const" in flat:
        return flat["const"]
    if "enum" in flat:
        return flat["enum"][nth % len(flat["enum"])]
    kind = flat.get("type", "object" if "required" in flat else "string")
    match "null" if "null" in kind else kind if isinstance(kind, str) else kind[0]:
        case "object":
            known = flat.get("properties", {})
            return {key: _value(known.get(key, {}), root, nth) for key in flat.get("required", [])}
        case "array":
            first = flat.get("prefixItems", [])
            items = [*first, *[flat.get("items", {})] * flat.get("minItems", 0)]
            return [_value(items[n], root, n) for n in range(flat.get("minItems", 0))]
        case "string":
            return _text(flat, nth)
        case "integer" | "number" as numeric:
            return _number(flat, numeric == "integer", nth)
        case "boolean":
            return nth % 2 == 1
    return None


def _flat(schema: Json | bool, root: Json) -> Json:
    """With references followed, `allOf` merged and one alternative chosen."""
    if isinstance(schema, bool):
        return {}
    parts = list(schema.get("allOf", []))
    if "$ref" in schema:
        target = root
        for name in schema["$ref"].split("/")[1:]:
            target = target[name.replace("~1", "/").replace("~0", "~")]
        parts.append(target)
    if options := schema.get("anyOf") or schema.get("oneOf"):
        # Null is what ends a recursive schema.
        parts.append({"type": "null"} if {"type": "null"} in options else options[0])
    flat = dict(schema)
    for part in (_flat(part, root) for part in parts):
        properties = flat.get("properties", {}) | part.get("properties", {})
        required = flat.get("required", []) + part.get("required", [])
        flat |= part | {"properties": properties} | ({"required": required} if required else {})
    return flat


def _number(schema: Json, whole: bool, nth: int) -> float:
    low, high = schema.get("minimum", -math.inf), schema.get("maximum", math.inf)
    above = schema.get("exclusiveMinimum", -math.inf)
    below = schema.get("exclusiveMaximum", math.inf)
    start, end, step = max(low, above), min(high, below), schema.get("multipleOf", 1)
    near = round(min(max(0, start), end) / step)
    steps = (n * step for n in (*range(near, near + nth + 2), *range(near - 1, near - nth - 3, -1)))
    fitting = [n for n in steps if low <= n <= high and above < n < below]
    number: float = fitting[nth % len(fitting)] if fitting else (start + end) / 2
    return int(number) if whole else number


def _text(schema: Json, nth: int) -> str:
    if schema.get("format") in _FORMATS:
        return _FORMATS[schema["format"]]
    least = schema.get("minLength", 0)
    if "pattern" in schema:
        return _matching(schema["pattern"], least, nth)
    return f"{nth or ''}scripted".ljust(least, ".")[: schema.get("maxLength")]


def _matching(pattern: str, least: int, nth: int) -> str:
    from rstr import Rstr

    with suppress(LookupError):  # rstr has no rule for it, such as an atomic group
        for repeats in range(least + 1):
            if len(text := Rstr(_Fixed(repeats, nth)).xeger(pattern)) >= least:
                return text
    return ""


class _Fixed(random.Random):
    """Makes rstr's choices with no chance in them. A seed would not do: it picks from sets."""

    def __init__(self, repeats: int, nth: int) -> None:
        super().__init__(0)
        self._repeats, self._nth = repeats, nth

    def randint(self, a: int, b: int) -> int:
        return max(a, self._repeats if b == _NO_BOUND else min(self._repeats, b))

    def choice(self, seq: Any) -> Any:
        if not isinstance(seq[0], str):  # the branches of an alternative
            return seq[0]
        return sorted(seq, key=lambda c: (string.printable + c).index(c))[self._nth % len(seq)]
