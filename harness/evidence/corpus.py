"""Read the sources of a study as records and the relationships between them."""

import codecs
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import quote

from harness.canonical import sha256
from harness.errors import InputError
from harness.evidence.documents import MARKDOWN, read_document
from harness.evidence.index import Index
from harness.evidence.records import PART_OF, REFERS_TO, Link, Reading, Record
from harness.evidence.references import link_sections
from harness.evidence.rows import read_rows
from harness.evidence.settings import Evidence

_ROWS = (".jsonl", ".ndjson")
_TEXT = (*MARKDOWN, ".txt", ".text", ".rst")
_UNREADABLE = (".pdf", ".doc", ".docx", ".odt", ".rtf", ".htm", ".html", ".epub")
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


@dataclass(frozen=True)
class Corpus:
    records: dict[str, Record]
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


def read_corpus(files: Mapping[str, bytes], settings: Evidence) -> Corpus:
    """`files` has each source's bytes under its path relative to the study, in any order."""
    reading = Reading()
    # Rows come last, because only they can repeat an id, and their errors give the line.
    for file in sorted(files, key=lambda file: (file.lower().endswith(_ROWS), file)):
        text, path = _decoded(file, files[file]), _within_corpus(file, settings)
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


def _decoded(file: str, data: bytes) -> str:
    if file.lower().endswith(_UNREADABLE):
        raise InputError(
            f"{file}: this kind of file cannot be read; "
            "save it as Markdown or text, and move the original out of the corpus"
        )
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8")
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise InputError(
            f"{file}: line {line}: not {encoding.upper()} text; save the file as UTF-8"
        ) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{file}: line {line}: not text (a zero byte); save the file as UTF-8")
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
