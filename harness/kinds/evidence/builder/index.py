"""Rank records for a question: BM25 in integers, so that every machine gives the same order."""

import heapq
import itertools
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from harness.kinds.evidence.builder.records import Document, EvidenceRecord
from harness.kinds.evidence.builder.references import SECTIONS, section_numbers
from harness.kinds.evidence.builder.words import abbreviations, stem, terms, words

_TITLE_WEIGHT = 3
_SHORTLIST = 64


@dataclass(frozen=True)
class Search:
    scores: dict[str, int]
    """Every record that matches at all."""
    ranked: list[str]
    """The best of them, best first."""
    words: dict[str, str]
    """The question's words, and the term for each."""
    unresolved: list[str]
    ambiguous: dict[str, dict[str, str]]
    """For each abbreviation with several meanings, a record that gives each meaning."""


class Index:
    def __init__(self, records: Iterable[EvidenceRecord]) -> None:
        self._records = [record for record in records if record.kind != "scope"]
        # For each term: a record's position, then how often the term is in it, and so on.
        self._postings: dict[str, array[int]] = defaultdict(lambda: array("I"))
        self._lengths: list[int] = []
        self._meanings: dict[str, dict[str, tuple[str, str]]] = defaultdict(dict)
        self._named: dict[str, dict[Document, bool]] = defaultdict(dict)
        for position, record in enumerate(self._records):
            self._add(position, record)
        self._average = max(1, sum(self._lengths) // max(1, len(self._lengths)))
        self._documents = {record.document for record in self._records}
        for document in self._documents:
            in_path = set(terms(re.sub(r"\.[A-Za-z]+$", "", document.path)))
            for term in in_path.union(terms(document.title)):
                self._named[term][document] = term in in_path

    def _add(self, position: int, record: EvidenceRecord) -> None:
        counts = Counter(terms(record.text))
        self._lengths.append(counts.total())
        if record.title:
            counts.update(set(terms(record.label.removeprefix(record.document.title))))
            counts.update(terms(record.title.removeprefix(record.number)) * (_TITLE_WEIGHT - 1))
        for term, count in counts.items():
            self._postings[term].extend((position, count))
        for short, meaning in abbreviations(record.text):
            self._meanings[short].setdefault(" ".join(terms(meaning)), (meaning, record.id))

    def search(self, question: str) -> Search:
        numbers = {n for m in SECTIONS.finditer(question) for n in section_numbers(m["numbers"])}
        prose = SECTIONS.sub(" ", question)
        asked = {word: stem(word) for word in words(prose)}
        meanings = self._abbreviations_in(prose)
        sequence = terms(" ".join([prose, *(m for found in meanings.values() for m in found)]))
        weights = {term: self._rarity(term) for term in sequence if term in self._postings}
        favour, names = self._documents_named(prose)

        scores = self._match(weights, names)
        if cited := [n for n, record in enumerate(self._records) if record.number in numbers]:
            scores.update(dict.fromkeys(cited, max(scores.values(), default=1000)))
        if not scores:  # the question may do no more than name a document
            scores.update(n for n, record in enumerate(self._records) if record.document in favour)

        def favoured(position: int) -> int:
            return scores[position] * (100 + favour.get(self._records[position].document, 0))

        def order(position: int) -> tuple[int, int]:
            return -favoured(position), position

        shortlist = heapq.nsmallest(_SHORTLIST, scores, key=order)
        for position in shortlist:
            record = self._records[position]
            ignored = names.get(record.document, set())
            scores[position] += _closeness(record, sequence, weights, ignored)
        known = self._postings.keys(), self._named.keys()
        unresolved = [word for word, term in asked.items() if not any(term in k for k in known)]
        held = {record.number for record in map(self._records.__getitem__, cited)}
        return Search(
            scores={self._records[n].id: favoured(n) for n in scores},
            ranked=[self._records[n].id for n in sorted(shortlist, key=order)],
            words=asked,
            unresolved=unresolved + [f"section {number}" for number in sorted(numbers - held)],
            ambiguous={short: found for short, found in meanings.items() if len(found) > 1},
        )

    def _rarity(self, term: str) -> int:
        return _log2(2 * len(self._records) + 2, len(self._postings[term]) + 1)

    def _match(self, weights: dict[str, int], names: dict[Document, set[str]]) -> Counter[int]:
        """BM25 with k1 = 1.2 and b = 0.5, scaled by 100."""
        scores: Counter[int] = Counter()
        for term, weight in weights.items():
            postings = self._postings[term]
            for position, count in zip(postings[::2], postings[1::2], strict=True):
                damping = 60 + 60 * self._lengths[position] // self._average
                score = weight * 22_000 * count // (100 * count + damping)
                # Within the Apache licence, "Apache" says little about which section is meant.
                named = term in names.get(self._records[position].document, ())
                scores[position] += 1 + (score // 4 if named else score)
        return scores

    def _documents_named(
        self, question: str
    ) -> tuple[dict[Document, int], dict[Document, set[str]]]:
        """A bonus in per cent for each document that the question names, and the terms that do."""
        proper = set(terms(" ".join(re.findall(r"(?<=.)\b[A-Z\d][\w.]*", question))))
        strength: Counter[Document] = Counter()
        names: dict[Document, set[str]] = defaultdict(set)
        for term in set(terms(question)):
            holders = self._named.get(term, {})
            weight = _log2(len(self._documents), max(1, len(holders))) - 1
            for document, in_path in holders.items():
                if weight and (in_path or term in proper):
                    strength[document] += weight * (2 if in_path else 1)
                    names[document].add(term)
        # A number alone names nothing: "3 years" is not about version 3.
        names = {d: found for d, found in names.items() if not all(t[0].isdigit() for t in found)}
        best = max((strength[document] for document in names), default=1)
        bonus = {d: (200 if found & proper else 50) for d, found in names.items()}
        return {d: most * strength[d] ** 3 // best**3 for d, most in bonus.items()}, names

    def _abbreviations_in(self, question: str) -> dict[str, dict[str, str]]:
        """The meanings of each, less those ruled out because the question spells out another."""
        spelt = f" {' '.join(terms(question))} "
        found = {}
        for word in words(question):
            if meanings := self._meanings.get(word.upper()):
                chosen = [meaning for key, meaning in meanings.items() if f" {key} " in spelt]
                found[word.upper()] = dict(chosen or meanings.values())
        return found


def _log2(numerator: int, denominator: int) -> int:
    """One more than 16 times the logarithm of the ratio, rounded down."""
    return (numerator**16 // denominator**16).bit_length()


def _closeness(
    record: EvidenceRecord, sequence: list[str], weights: dict[str, int], ignored: set[str]
) -> int:
    """A bonus for the question's terms in the title, together in a paragraph, or as phrases."""
    weight = {term: value for term, value in weights.items() if term not in ignored}
    paragraphs = [terms(paragraph) for paragraph in re.split(r"\n\s*\n", record.text)]
    together = max(sum(weight.get(term, 0) for term in set(found)) for found in paragraphs)
    pairs = {pair for found in paragraphs for pair in itertools.pairwise(found)}
    shared = pairs.intersection(itertools.pairwise(sequence))
    phrases = sum(min(weight.get(a, 0), weight.get(b, 0)) for a, b in shared)
    titled = sum(weight.get(term, 0) for term in set(terms(record.title)))
    return 60 * (titled + together + phrases)
