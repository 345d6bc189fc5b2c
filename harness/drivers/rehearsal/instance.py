"""The least value that fits a JSON Schema, for a rehearsal with no script of its own."""

import math
import re
import string
from re import _parser  # type: ignore[attr-defined]  # the only parser of Python's patterns
from typing import Any

from harness.canonical import Json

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
        parsed = _parser.parse(schema["pattern"])
        tries = (_matching(parsed, repeats, nth) for repeats in range(least + 1))
        return next((text for text in tries if len(text) >= least), "")
    return f"{nth or ''}scripted".ljust(least, ".")[: schema.get("maxLength")]


def _matching(parsed: Any, repeats: int, nth: int) -> str:
    text = ""
    for operator, argument in parsed:
        match operator.name:
            case "LITERAL":
                text += chr(argument)
            case "ANY" | "NOT_LITERAL" | "IN":
                text += _character(operator, argument, nth)
            case "BRANCH":
                text += _matching(argument[1][0], repeats, nth)
            case "SUBPATTERN":
                text += _matching(argument[-1], repeats, nth)
            case "MAX_REPEAT" | "MIN_REPEAT":
                fewest, most, inner = argument
                text += _matching(inner, repeats, nth) * min(max(fewest, repeats), most)
    return text


def _character(operator: Any, argument: Any, nth: int) -> str:
    one = _parser.SubPattern(_parser.State(), [(operator, argument)])
    fitting = re._compiler.compile(one).findall(string.printable)  # type: ignore[attr-defined]
    return fitting[nth % len(fitting)] if fitting else ""
