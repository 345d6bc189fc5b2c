"""The units of a corpus, and the names of the links between them."""

from dataclasses import dataclass, field
from typing import NamedTuple

from harness.canonical import Json

PART_OF = "part_of"
CONTINUES = "continues"
EXCEPTS = "excepts"
AMENDS = "amends"
REFERS_TO = "refers_to"
CONFLICTS_WITH = "conflicts_with"


@dataclass(frozen=True, slots=True)
class Document:
    path: str
    """Relative to the corpus. Empty for JSON Lines, where the file says nothing of the subject."""
    title: str = ""


@dataclass(frozen=True, slots=True)
class EvidenceRecord:
    """A passage that enters a package whole or not at all."""

    id: str
    label: str
    text: str
    provenance: tuple[Json, ...]
    document: Document
    title: str = ""
    number: str = ""
    """What the document calls it, such as "4.2" or "appendix a"."""
    kind: str = "evidence"
    """`scope` for a heading with no text of its own."""
    extra: Json = field(default_factory=dict)


class Link(NamedTuple):
    """Reads as a sentence: the source amends the target."""

    source: str
    predicate: str
    target: str


@dataclass
class Reading:
    """What has been read of a corpus so far."""

    records: dict[str, EvidenceRecord] = field(default_factory=dict)
    links: set[Link] = field(default_factory=set)
    dangling: dict[str, list[str]] = field(default_factory=dict)
    """By record, the things it refers to that the corpus does not hold."""
