"""Read a JSON Lines file of ready-made records."""

import difflib
from typing import Any

from harness.canonical import Json, compact, sha256, strict_loads
from harness.errors import InputError
from harness.evidence.records import CONFLICTS_WITH, Document, Link, Reading, Record
from harness.settings import nearest

_READ = ("id", "text", "label", "kind", "url", "locator", "provenance", "relationships")
_KINDS = ("evidence", "concept", "scope")
_NO_DOCUMENT = Document("")


def read_rows(into: Reading, file: str, url: str, text: str) -> None:
    # Not splitlines: a JSON string may hold U+2028.
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = _parsed(line)
            record = _record(row, url)
            if record.id in into.records:
                raise ValueError(f"the id {record.id!r} is used twice; give each record its own")
            into.records[record.id] = record
            into.links.update(_link(record.id, item) for item in _objects(row, "relationships"))
        except ValueError as error:
            raise InputError(f"{file}: line {number}: {error}") from None


def _parsed(line: str) -> Json:
    try:
        row = strict_loads(line)
    except ValueError as error:
        cause = getattr(error, "msg", error)
        raise ValueError(f"not valid JSON ({cause}); write one whole record on each line") from None
    if not isinstance(row, dict):
        raise ValueError('expected a record such as {"id": "a", "text": "..."}')
    # Other keys pass into the package, where a misspelt one would lose its meaning unnoticed.
    for key in sorted(row.keys() - _READ):
        for meant in difflib.get_close_matches(key.lower(), _READ, n=1, cutoff=0.8):
            if meant not in row:
                raise ValueError(f"unknown key {key!r}; did you mean {meant!r}?")
    return row


def _record(row: Json, url: str) -> Record:
    name, text, kind = _text(row, "id"), _text(row, "text"), _text(row, "kind", "evidence")
    if kind not in _KINDS:
        raise ValueError(f"unknown kind {kind!r}; {nearest(kind, _KINDS)}")
    provenance = [
        {**entry, "url": _text(entry, "url"), "locator": _text(entry, "locator")}
        for entry in _objects(row, "provenance")
    ]
    if not provenance or row.get("url") or row.get("locator"):
        source = {
            "url": _text(row, "url", url),
            "locator": _text(row, "locator", f"record {name}"),
            # Of the row and not the file, so that the order of the lines does not matter.
            "source_sha256": sha256(compact(row)),
            "literal_sha256": sha256(text),
        }
        provenance.insert(0, source)
    return Record(
        id=name,
        label=_text(row, "label", name),
        text=text,
        provenance=tuple(provenance),
        document=_NO_DOCUMENT,
        title=_text(row, "label", ""),
        kind=kind,
        extra={key: value for key, value in row.items() if key not in _READ},
    )


def _link(source: str, item: Json) -> Link:
    predicate = _text(item, "predicate")
    if predicate != CONFLICTS_WITH and predicate.lower().startswith(("conflict", "contradict")):
        raise ValueError(f"write {predicate!r} as {CONFLICTS_WITH!r}, which sets the status")
    return Link(_text(item, "source", source), predicate, _text(item, "target"))


def _text(row: Json, key: str, default: str | None = None) -> str:
    value: Any = row.get(key)
    if type(value) is int:
        return str(value)
    if isinstance(value, str) and value.strip():
        return value
    if value is not None and not isinstance(value, str):
        raise ValueError(f"{key!r} must be text in quotes, not {repr(value)[:60]}")
    if default is None:
        raise ValueError(f"{key!r} is missing or empty; add it")
    return default


def _objects(row: Json, key: str) -> list[Json]:
    items = [] if row.get(key) is None else row[key]
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise ValueError(f"{key!r} must be a list of objects")
    return items
