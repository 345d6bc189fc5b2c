"""Reading the values that a check compares: a cell, a list in a cell, or a part of an answer."""

import ast
import json
import re
import warnings
from collections import deque
from decimal import Decimal

from harness.canonical import strict_loads

_PYTHON_TEXT = r"'(?:[^'\\\n]|\\.)*+'" + r'|"(?:[^"\\\n]|\\.)*+"'


def compiled(pattern: str, key: str = "") -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{key}{quoted(pattern)} is not a regular expression: {error}") from None


def last_match(pattern: str, text: str) -> str | None:
    """Return the first group that took part in the last match."""
    for match in deque(re.finditer(pattern, text), maxlen=1):
        return next((group.strip() for group in match.groups() if group is not None), None)
    return None


def quoted(text: str) -> str:
    return repr(text if len(text) <= 80 else f"{text[:40]} ... {text[-35:]}")


def list_items(cell: str) -> list[str] | None:
    """Read a JSON list, or a list of text as pandas and numpy write one in a CSV file."""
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
    return ["" if item is None else as_text(item).strip() for item in items]


def field_of(value: object, path: str) -> object:
    """Follow a dotted path into a JSON value, or raise LookupError."""
    for step in path.split("."):
        if isinstance(value, dict):
            value = value[step]
        elif isinstance(value, list) and step.isdecimal():
            value = value[int(step)]
        else:
            raise LookupError(step)
    return value


def as_text(value: object) -> str:
    if isinstance(value, float):
        return format(Decimal(repr(value)), "f")
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
