"""JSON and JSON Lines: one object per case."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache

from harness.errors import InputError
from harness.study.tables.table import (
    MAX_DEPTH,
    MAX_VALUES,
    Row,
    Table,
    column_name,
    excerpt,
    has_too_many,
    no_rows,
    too_large,
    vet_distinct,
    vet_size,
)


class _Number(str):
    """A number as it was spelt: 1.50 is not 1.5 in a prompt."""


class _Object(tuple[tuple[str, object], ...]):
    """An object's pairs, with any doubled key still there to be found."""


_DECODER = json.JSONDecoder(object_pairs_hook=_Object, parse_int=_Number, parse_float=_Number)
_GAP = re.compile(r"[ \t\r\n\ufeff]*")
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_SURROGATE = re.compile("[\ud800-\udfff]")
_SHAPE = 'Write a list of objects, or one object a line, such as {"id": "a", "question": "Why?"}.'

_Placed = tuple[str, object]


def read_objects(text: str, file: str, expect: frozenset[str]) -> Table:
    if has_too_many(text, ",[", _STRING):
        raise too_large(file, f"{MAX_VALUES:,} JSON values")
    items = list(_values(text, file))
    warnings: list[str] = []
    if len(items) == 1:
        items, warnings = _unwrap(items[0], file, expect)
    vet_size(len(items), 1, file)
    found = [Row(place, _cells(item, place)) for place, item in items]
    blank = {name: "" for row in found for name in row.cells}
    if not blank:
        raise no_rows(file)
    vet_size(len(found), len(blank), file)
    rows = tuple(Row(row.place, blank | row.cells) for row in found if row.cells)
    return Table(tuple(blank), rows, tuple(warnings))


def _values(text: str, file: str) -> Iterator[_Placed]:
    """Each top-level value. People mix up the two suffixes, so both are read the same way."""
    line, counted, end, count = 1, 0, 0, 0
    while (gap := _GAP.match(text, end)) and (start := gap.end()) < len(text):
        line, counted, count = line + text.count("\n", counted, start), start, count + 1
        vet_size(count, 1, file)
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            within = f", in the value that starts on line {line}" if error.lineno != line else ""
            raise InputError(
                f"{file}, line {error.lineno}, column {error.colno}: this is not valid JSON "
                f"({error.msg.removesuffix(' at')}){within}. Correct it; JSON needs double "
                "quotes, and allows no comments or trailing commas."
            ) from None
        except RecursionError:
            raise _too_deep(f"{file}, line {line}") from None
        yield f"{file}, line {line}", value


def _unwrap(only: _Placed, file: str, expect: frozenset[str]) -> tuple[list[_Placed], list[str]]:
    """The cases in a file of one value: a list, an object around a list, or a single case."""
    place, value = only
    warnings = []
    if isinstance(value, _Object) and not any(column_name(k) in expect | {"id"} for k, _ in value):
        lists = [(key, item) for key, item in value if _holds_cases(item)]
        if len(lists) == 1:
            _vet_keys(value, place)
            key, value = lists[0]
            warnings = [f"{file}: the rows are read from the list under {excerpt(key)}."]
        elif lists:
            raise InputError(f"{file}: more than one list could hold the rows. Keep only one.")
    if isinstance(value, list):
        return [(f"{file}, item {n}", item) for n, item in enumerate(value, 1)], warnings
    if isinstance(value, _Object) and all(isinstance(v, list | _Object) for _, v in value):
        raise InputError(f"{file}: this is an object of lists or objects, not rows. {_SHAPE}")
    return [only], []


def _holds_cases(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(item, _Object) for item in value)


def _cells(item: object, place: str) -> dict[str, str]:
    if not isinstance(item, _Object):
        raise InputError(f"{place}: a row must be an object. {_SHAPE}")
    cells = {_name(key): _cell(value, place) for key, value in item}
    if len(cells) < len(item):
        vet_distinct((_name(key) for key, _ in item), place)
    if "" in cells:
        raise InputError(f"{place}: a key is empty. Name it or remove it.")
    for name, cell in cells.items():
        if _SURROGATE.search(name) or _SURROGATE.search(cell):
            raise InputError(
                f"{place}: {excerpt(name)} holds half of a character (a lone \\ud800 to \\udfff), "
                "which cannot be sent. Complete or remove that escape."
            )
    return cells


_name = lru_cache(maxsize=1024)(column_name)


def _cell(value: object, place: str) -> str:
    if value is None:
        return ""
    return str(value) if isinstance(value, str) else _compact(value, place, 1)


def _compact(value: object, place: str, depth: int) -> str:
    if isinstance(value, _Number):
        return value
    if isinstance(value, float):  # every real number became a _Number
        raise InputError(f"{place}: NaN and Infinity are not JSON. Write null, or text in quotes.")
    if not isinstance(value, list | _Object):
        return json.dumps(value, ensure_ascii=False)
    if depth > MAX_DEPTH:
        raise _too_deep(place)
    if isinstance(value, list):
        return "[" + ",".join([_compact(item, place, depth + 1) for item in value]) + "]"
    _vet_keys(value, place)
    pairs = [f"{_compact(k, place, depth)}:{_compact(v, place, depth + 1)}" for k, v in value]
    return "{" + ",".join(pairs) + "}"


def _vet_keys(pairs: _Object, place: str) -> None:
    seen: set[str] = set()
    for key, _ in pairs:
        if key in seen:
            raise InputError(f"{place}: the key {excerpt(key)} appears twice. Remove one.")
        seen.add(key)


def _too_deep(place: str) -> InputError:
    return too_large(place, f"{MAX_DEPTH} levels of nesting")
