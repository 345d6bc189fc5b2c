"""Link the sections of documents by what they say about each other."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import unquote

from harness.kinds.evidence.builder.documents import ANNEXES, DIVISIONS, MARKDOWN, anchor
from harness.kinds.evidence.builder.records import (
    AMENDS,
    CONTINUES,
    EXCEPTS,
    PART_OF,
    REFERS_TO,
    Document,
    EvidenceRecord,
    Link,
    Reading,
)
from harness.kinds.evidence.builder.words import terms

_ITEM = r"\d{1,3}(?:\.\d{1,3})*(?!\d|,\d{3})(?:[a-z]\b|(?:\(\w{1,4}\))+)?"
_NOT_A_QUANTITY = r"(?!\.?\d| ?(?:%|per ?cent|(?:hour|day|week|month|year|time|mile)s?\b))"
_JOIN = r"(?:,? (?:and/or|and|or|to|through) |, | ?[-\u2013] ?)"
_LIST = rf"{_ITEM}(?:{_JOIN}{_ITEM}{_NOT_A_QUANTITY})*"
SECTIONS = re.compile(rf"(?i:\b(?:sub-?)?(?:{DIVISIONS})s? |§§? ?)(?P<numbers>{_LIST})")
_REFERENCE = re.compile(
    rf"{SECTIONS.pattern}(?:,? (?:above|below))?"
    r"(?: of (?:the )?(?P<work>(?!This\b)[A-Z][\w.-]*(?: [A-Z\d][\w.-]*){0,7}))?"
    r"|(?i:\b(?:see|in|under|to|by|despite|notwithstanding|amends|replaces) )"
    rf"(?=\d+\.\d)(?P<bare>{_LIST}){_NOT_A_QUANTITY}"
    rf"|\b(?P<annex>(?i:{ANNEXES}) (?:[A-Z]|\d+))\b"
    r"|(?<!!)\[[^\[\]]{1,200}\]\((?P<address>[^\s():]+)\)"
    rf"|(?i:\b(?:see|under|in|despite|notwithstanding|{DIVISIONS})) [\"\u201c]"
    r"(?P<title>[^\"\u201d]{3,80})[\"\u201d]"
    rf"|(?i:\b(?P<side>preceding|previous|next) (?:section|clause|article))\b"
)
_SENTENCE_END = re.compile(r"[.;] (?=[A-Z(\"])")
# What the sentence says, with @ for the reference: the predicate, and whether it points back.
_CUES = [
    (re.compile(pattern, re.IGNORECASE), predicate, backwards)
    for pattern, predicate, backwards in (
        (r"\b(?:amended|replaced|superseded|repealed|modified) by [^,@]{0,20}@", AMENDS, True),
        (r"\b(?:amend|supersed|repeal|substitut|replaces|modifies|is replaced)", AMENDS, False),
        (r"\b(?:notwithstanding|despite|regardless of|exceptions? to)\b[^,]*@", EXCEPTS, False),
        (r"\b(?:except|unless|subject to|save as|other than|but see)\b[^,]*@", EXCEPTS, True),
        (r"\b(?:not apply|overrid|prevail|exempt|waive|being bound|instead of)", EXCEPTS, False),
    )
]
_QUALIFYING_TITLES = (
    (re.compile(r"\b(?:continued|continuation|cont'?d)\W*$", re.IGNORECASE), CONTINUES),
    (re.compile(r"^[\d. ]*(?:exception|exemption|exclusion)s?\b", re.IGNORECASE), EXCEPTS),
    (re.compile(r"^[\d. ]*amendments?\b", re.IGNORECASE), AMENDS),
)
_FEW = 24
"""The most sections that one reference is taken to mean. It keeps the work linear."""


def section_numbers(listing: str) -> list[str]:
    """The numbers in a list such as "2.1(b), 3 and 5 to 7"."""
    numbers: list[str] = []
    for span, number in re.findall(r"(to|through|[-\u2013])? ?(?<![(\d])(\d+(?:\.\d+)*)", listing):
        if span and numbers:
            (head, _, low), (same, _, high) = numbers[-1].rpartition("."), number.rpartition(".")
            if head == same and int(high) - int(low) <= _FEW:
                numbers += [f"{head}.{n}".lstrip(".") for n in range(int(low) + 1, int(high))]
        numbers.append(number)
    return numbers


def link_sections(reading: Reading) -> None:
    """Add the links that the records' words imply, and note references that lead nowhere."""
    sections = _Sections(reading)
    for record in sections.records:
        text = " ".join(record.text.split())
        found: set[Link] = set()
        for match in _REFERENCE.finditer(text):
            predicate, backwards = _meaning(text, match)
            for name, targets in sections.resolve(record, match):
                if not targets:
                    reading.dangling.setdefault(record.id, []).append(name)
                for target in sections.with_parts(targets, record):
                    ends = (target, record.id) if backwards else (record.id, target)
                    found.add(Link(ends[0], predicate, ends[1]))
        reading.links |= found | sections.implied_by_title(record, found)


def _meaning(text: str, match: re.Match[str]) -> tuple[str, bool]:
    before = _SENTENCE_END.split(text[max(0, match.start() - 120) : match.start() + 1])[-1][:-1]
    after = _SENTENCE_END.split(text[match.end() : match.end() + 80])[0]
    # A bare number's match begins with the word that introduces it, which may be the cue.
    lead = match[0].split()[0] if match["bare"] or match["title"] else ""
    sentence = f"{before}{lead} @{after}"
    return next(((p, back) for cue, p, back in _CUES if cue.search(sentence)), (REFERS_TO, False))


class _Sections:
    """The records of documents, by each name that a reference might use."""

    def __init__(self, reading: Reading) -> None:
        self.records = [record for record in reading.records.values() if record.document.path]
        self._by_id = reading.records
        self._position = {record.id: n for n, record in enumerate(self.records)}
        self._parent = {s: t for s, predicate, t in reading.links if predicate == PART_OF}
        self._children: dict[str, list[str]] = defaultdict(list)
        self._named: dict[str, dict[str, EvidenceRecord]] = defaultdict(dict)
        self._names: dict[Document, set[str]] = {}
        self._called: dict[str, list[Document]] = defaultdict(list)
        for record in self.records:
            self._add(record)

    def _add(self, record: EvidenceRecord) -> None:
        document = record.document
        if record.id in self._parent:
            self._children[self._parent[record.id]].append(record.id)
        title = record.title.removeprefix(record.number).strip(". ").lower()
        for name in {record.number, f"#{anchor(record.title)}", f'"{title}'} - {""}:
            earlier = self._named[name].setdefault(document.path, record)
            if earlier.kind == "scope" and earlier.id not in self._children:  # a contents entry
                self._named[name][document.path] = record
        if document not in self._names:
            self._named["#"][document.path] = record
            self._names[document] = set(terms(f"{document.path} {document.title}"))
            for term in self._names[document]:
                self._called[term].append(document)

    def resolve(
        self, record: EvidenceRecord, match: re.Match[str]
    ) -> Iterator[tuple[str, list[EvidenceRecord]]]:
        """What a reference names. Forms that may be no reference at all yield only on success."""
        here = record.document
        if match["numbers"]:
            work = (match["work"] or "").split(". ")[0].rstrip(".")
            for number in section_numbers(match["numbers"]):
                name = f"section {number}" + (f" of {work}" if work else "")
                yield name, self._in_work(number, work, here) if work else self._near(number, here)
        elif match["address"]:
            path, _, fragment = unquote(match["address"]).partition("#")
            if not path or path.lower().endswith(MARKDOWN):
                joined = posixpath.join(posixpath.dirname(here.path), path)
                file = posixpath.normpath(joined) if path else here.path
                yield match["address"], self._in(f"#{fragment.lower()}", [file])
        elif found := self._loosely_named(record, match):
            yield match[0], found

    def _loosely_named(self, record: EvidenceRecord, match: re.Match[str]) -> list[EvidenceRecord]:
        if match["side"]:
            return self._beside(record, 1 if match["side"].lower() == "next" else -1)
        if match["bare"]:
            names = section_numbers(match["bare"])
        else:
            names = [(match["annex"] or f'"{match["title"].rstrip(".,")}').lower()]
        return [found for name in names for found in self._exact(name, record.document)]

    def _in(self, name: str, paths: list[str]) -> list[EvidenceRecord]:
        holders = self._named.get(name, {})
        return [holders[path] for path in paths if path in holders]

    def _exact(self, name: str, here: Document) -> list[EvidenceRecord]:
        """The section in this file, or else in the only file that has one."""
        holders = self._named.get(name, {})
        return self._in(name, [here.path]) or (list(holders.values()) if len(holders) == 1 else [])

    def _near(self, number: str, here: Document) -> list[EvidenceRecord]:
        """As `_exact`, or else the enclosing section, if the number is of a paragraph within it."""
        outer = number.rpartition(".")[0]
        if (found := self._exact(number, here)) or not outer:
            return found
        return [record for record in self._near(outer, here) if record.id not in self._children]

    def _in_work(self, number: str, work: str, here: Document) -> list[EvidenceRecord]:
        """The section of a named work. Of several editions, those named most like this one."""
        wanted = set(terms(work))
        if wanted <= self._names[here] or work.lower() in ("handbook", "agreement", "manual"):
            return self._near(number, here)
        rarest = min((self._called.get(term, []) for term in sorted(wanted)), key=len)
        works = [d for d in rarest if wanted <= self._names[d]] if len(rarest) <= _FEW else []
        likeness = {d.path: len(self._names[d] & self._names[here]) for d in works}
        return self._in(number, [p for p, n in likeness.items() if n == max(likeness.values())])

    def _beside(self, record: EvidenceRecord, step: int) -> list[EvidenceRecord]:
        position = self._position[record.id] + step
        neighbours = self.records[position : position + 1] if position >= 0 else []
        return [other for other in neighbours if other.document is record.document]

    def with_parts(self, targets: list[EvidenceRecord], source: EvidenceRecord) -> Iterator[str]:
        """A reference to section 3 is also one to 3.1 and 3.2, unless it is made from inside."""
        inside = [source.id]
        while inside[-1] in self._parent:
            inside.append(self._parent[inside[-1]])
        for target in targets:
            if target.id in inside:
                continue
            family = [target.id]
            for member in family:
                if len(family) + len(self._children.get(member, ())) > _FEW:
                    yield from family
                    break
                family += self._children.get(member, ())
            else:
                yield from (name for name in family if self._by_id[name].kind != "scope")

    def implied_by_title(self, record: EvidenceRecord, stated: set[Link]) -> set[Link]:
        """A section headed "Exceptions" that names no other qualifies the ones it stands with."""
        for pattern, predicate in _QUALIFYING_TITLES:
            if not pattern.search(record.title) or record.kind == "scope":
                continue
            if any(link.source == record.id and link.predicate == predicate for link in stated):
                continue
            targets = [other.id for other in self._beside(record, -1)]
            if predicate != CONTINUES and (parent := self._parent.get(record.id)):
                targets += [parent, *self._children[parent][:_FEW]]
            earlier = (t for t in targets if self._position[t] < self._position[record.id])
            return {
                Link(record.id, predicate, t) for t in earlier if self._by_id[t].kind != "scope"
            }
        return set()
