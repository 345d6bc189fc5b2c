"""JSON bytes that depend on the value alone, and their digests."""

import hashlib
import json
from typing import Any

Json = dict[str, Any]


def sha256(data: bytes | str) -> str:
    """The hex digest. A model can emit a lone surrogate, so text with one has a digest too."""
    if isinstance(data, str):
        data = data.encode("utf-8", "surrogatepass")
    return hashlib.sha256(data).hexdigest()


def compact(value: object) -> bytes:
    """Sorted keys, no spaces, UTF-8, no final newline."""
    text = json.dumps(
        value, sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False
    )
    # Inside a JSON string, Python's escape for a lone surrogate is also JSON's.
    return text.encode("utf-8", "backslashreplace")


def pretty(value: object) -> bytes:
    """Sorted keys, two-space indent, UTF-8, a final newline: the form of every recorded file."""
    import orjson  # most workers never need it, and it would add a fifth to their start

    try:
        return orjson.dumps(
            value, option=orjson.OPT_SORT_KEYS | orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
        )
    except orjson.JSONEncodeError:  # a lone surrogate, or an integer past 64 bits
        text = json.dumps(value, sort_keys=True, indent=2, ensure_ascii=False, allow_nan=False)
        return text.encode("utf-8", "backslashreplace") + b"\n"


def strict_loads(text: str | bytes) -> Any:
    """Parse JSON that has one meaning. Raises ValueError on a doubled key, NaN or Infinity."""
    try:
        return json.loads(
            text, object_pairs_hook=_distinct, parse_constant=_finite, parse_float=_finite
        )
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _distinct(pairs: list[tuple[str, Any]]) -> Json:
    value: Json = {}
    for key, item in pairs:
        if key in value:
            raise ValueError(f"the key {key!r} appears twice in one object")
        value[key] = item
    return value


def _finite(literal: str) -> float:
    number = float(literal)
    if number - number != 0:
        raise ValueError(f"{literal} is not a finite number")
    return number
