"""Read a study's documents and ready-made records, and the links between them."""

import codecs
import difflib
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from harness.canonical import Json, compact, sha256, strict_loads
from harness.errors import InputError
from harness.kinds.evidence import Evidence
from harness.kinds.evidence.builder.documents import MARKDOWN, read_document
from harness.kinds.evidence.builder.index import Index
from harness.kinds.evidence.builder.records import (
    CONFLICTS_WITH,
    PART_OF,
    REFERS_TO,
    Document,
    EvidenceRecord,
    Link,
    Reading,
)
from harness.kinds.evidence.builder.references import link_sections
from harness.settings import nearest
from harness.study.text import Decoder, decode

_READ = ("id", "text", "label", "kind", "url", "locator", "provenance", "relationships")
_KINDS = ("evidence", "concept", "scope")
_ROWS = (".jsonl", ".ndjson")
_TEXT = (*MARKDOWN, ".txt", ".text", ".rst")
_UNREADABLE = (".pdf", ".doc", ".docx", ".odt", ".rtf", ".htm", ".html", ".epub")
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


def _record(row: Json, url: str) -> EvidenceRecord:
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
    return EvidenceRecord(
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


@dataclass(frozen=True)
class Corpus:
    records: dict[str, EvidenceRecord]
    links: dict[str, list[Link]]
    """Each link, under both of its ends."""
    dangling: dict[str, list[str]]
    """By record, the things it refers to that the corpus does not hold."""
    bare_headings: frozenset[str]
    """Headings whose words are in their sections' labels already, and that nothing qualifies."""
    index: Index


def is_corpus_file(path: str) -> bool:
    """Whether a file in the corpus folder is a source.

    A PDF or Word file is one, so that reading refuses it and it is not left out unnoticed.
    """
    file = PurePosixPath(path)
    if any(part.startswith((".", "~$", "__MACOSX")) for part in file.parts) or path.endswith("~"):
        return False
    suffix = file.suffix.lower()
    # The end of "Apache-2.0" is a version, not a file type.
    return suffix in (*_ROWS, *_TEXT, *_UNREADABLE) or not re.fullmatch(r"\.[a-z]\w*", suffix)


def read_corpus(
    files: Mapping[str, bytes], settings: Evidence, as_text: Decoder = decode
) -> Corpus:
    """`files` has each source's bytes under its path relative to the study, in any order."""
    reading = Reading()
    # Rows come last, because only they can repeat an id, and their errors give the line.
    for file in sorted(files, key=lambda file: (file.lower().endswith(_ROWS), file)):
        text, path = _decoded(file, files[file], as_text), _within_corpus(file, settings)
        url = f"{settings.base_url.rstrip('/')}/{quote(path)}" if settings.base_url else file
        if file.lower().endswith(_ROWS):
            read_rows(reading, file, url, text)
        else:
            read_document(reading, path, url, text, sha256(files[file]))
    if not any(record.kind == "evidence" for record in reading.records.values()):
        raise InputError(
            f"{settings.corpus or 'the corpus'}: no evidence to read; "
            "add Markdown, text or JSON Lines files with some text in them"
        )
    link_sections(reading)
    records = dict(sorted(reading.records.items()))
    links = _by_record(reading)
    bare = frozenset(
        name
        for name, record in records.items()
        if record.kind == "scope"
        and record.document.path
        and all(link.predicate in (PART_OF, REFERS_TO) for link in links.get(name, ()))
    )
    return Corpus(records, links, reading.dangling, bare, Index(records.values()))


def _within_corpus(file: str, settings: Evidence) -> str:
    path, root = PurePosixPath(file), PurePosixPath(settings.corpus or "")
    if path == root:
        return path.name
    return str(path.relative_to(root)) if path.is_relative_to(root) else file


def _decoded(file: str, data: bytes, as_text: Decoder) -> str:
    if file.lower().endswith(_UNREADABLE):
        raise InputError(
            f"{file}: this kind of file cannot be read; "
            "save it as Markdown or text, and move the original out of the corpus"
        )
    text = as_text(data, file)
    if not data.startswith(codecs.BOM_UTF8):  # converting to UTF-16 can leave a second mark
        text = text.removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _by_record(reading: Reading) -> dict[str, list[Link]]:
    """A link to a record that the corpus lacks becomes missing evidence of the one that it has."""
    links: dict[str, list[Link]] = defaultdict(list)
    for link in sorted(reading.links):
        for end, other in ((link.source, link.target), (link.target, link.source)):
            if other not in reading.records:
                reading.dangling.setdefault(end, []).append(other)
            elif end != other:
                links[end].append(link)
    return dict(links)
