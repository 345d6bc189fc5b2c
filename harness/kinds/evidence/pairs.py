"""One pair of answers as the page shows it: claims beside their sources, within fixed bounds."""

import difflib
import json
import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from harness.canonical import Json
from harness.kinds.evidence import package_of
from harness.kinds.evidence.acceptance import Decision, decisions, standing
from harness.kinds.evidence.answers import Answered, answers
from harness.kinds.evidence.critique import Critique, critiques
from harness.kinds.evidence.packages import declarations
from harness.record.record import Record
from harness.study.checks.form import SCHEMA_CHECK
from harness.study.grade import Grade
from harness.study.grid import Trial

_CONTEXT, _LONGEST = 300, 1500  # characters: on each side of a quote, and of any one text


class Piece(NamedTuple):
    text: str
    mark: str = ""


class Findings:
    """All that the record holds about each answer."""

    def __init__(self, record: Record) -> None:
        self.record, self._answers = record, answers(record)
        self._critiques, self._decisions = critiques(record), decisions(record)

    def answer(self, trial: Trial) -> Answered | None:
        result = self.record.result(trial.key)
        return self._answers.get(result.path) if result else None

    def critiques(self, answer: Answered) -> list[Critique]:
        return self._critiques.get(answer.attempt.path, [])

    def decisions(self, answer: Answered) -> list[Decision]:
        return self._decisions.get(answer.attempt.path, [])

    def grade(self, answer: Answered) -> Grade:
        """The evidence check in its receipt, if any. A misfit to the schema is a failure here."""
        frozen, receipt = self.record.frozen, answer.attempt.receipt()
        assert receipt  # it was accepted
        design = frozen.designs[frozen.digests.index(receipt.manifest_sha256)]
        names = (check.name for check in design.config.checks if check.kind == "evidence")
        grades = receipt.grades
        grade, schema = grades.get(next(names, "")), grades.get(SCHEMA_CHECK)
        if grade and schema and not schema.passed:
            return grade.with_details(failures=[{"code": SCHEMA_CHECK, "message": schema.detail}])
        return grade or Grade(None)


def pair_view(found: Findings, trials: Sequence[Trial]) -> Json:
    packages = [
        package_of(found.record.frozen.source(trial), trial.case) or b"" for trial in trials
    ]
    package = json.loads(packages[0])
    declared = package.get("conflicts"), package.get("missing_evidence")
    return {
        "id": trials[0].id,
        "question": package["question"],
        "status": package["evidence_status"],
        "truncated": package["budget"]["truncated"],
        "bytes": len(packages[0]),
        "same_package": len(set(packages)) == 1,
        "records": [item["record"] for item in package["selected"]],
        "declared": [
            line
            for listed in (*declared, package["budget"].get("omissions"))
            for line in declarations(listed)
        ],
        "sides": [_side(found, trial) for trial in trials],
    }


def _side(found: Findings, trial: Trial) -> Json:
    if not (answer := found.answer(trial)):
        attempts = found.record.attempts(trial.key)
        last = found.record.result(trial.key) or next(reversed(attempts), None)
        return {"provider": trial.provider, "status": last.status if last else "pending"}
    grade, value = found.grade(answer), answer.value or {}
    notes = [{**note, "tone": "bad"} for note in grade.details.get("failures", ())]
    notes += [{**note, "tone": "warn"} for note in grade.details.get("warnings", ())]
    # A finding names its claim by id, so under a doubled id it can only go with the whole answer.
    ids = Counter(claim["id"] for claim in answer.claims)
    records = {i["record"]["id"]: i["record"] for i in json.loads(answer.package)["selected"]}
    reviews = found.critiques(answer)
    claims = []
    for n, (claim, facts) in enumerate(zip(answer.claims, answer.facts["claims"], strict=True)):
        own = [note for note in notes if note.get("claim") == claim["id"] and ids[claim["id"]] == 1]
        claims.append(_claim(claim, facts, own, records) | {"reviews": _reviews(reviews, n)})
    return {
        "provider": trial.provider,
        "status": answer.attempt.status,
        "model": answer.attempt.model,
        "passed": grade.passed,
        "codes": {note["code"]: note["tone"] for note in notes},
        "doubts": sorted({f.verdict for r in reviews for f in r.findings} - {"supported"}),
        "disposition": value.get("answer_disposition"),
        "summary": value["summary"] if value else (answer.attempt.answer() or {})["text"],
        "notes": [note for note in notes if ids[note.get("claim")] != 1],
        "claims": claims,
        "reservations": {
            key: lines
            for key in ("gaps", "abstentions", "limitations")
            if (lines := declarations(value.get(key)))
        },
        "reviews": reviews,
        "acceptance": standing(decided := found.decisions(answer)),
        "decisions": decided,
    }


def _claim(claim: Json, facts: Json, notes: list[Json], records: Json) -> Json:
    return {
        "id": claim["id"],
        "statement": claim["statement"],
        "scope": str(claim.get("scope_or_qualification") or ""),
        "notes": [note for note in notes if "citation" not in note],
        "citations": [
            _citation(each, records.get(each["record_id"]), _at(notes, number))
            for number, each in enumerate(facts["citations"], 1)
        ],
    }


def _at(notes: list[Json], citation: int) -> list[Json]:
    return [note for note in notes if note.get("citation") == citation]


def _reviews(reviews: list[Critique], claim: int) -> list[Json]:
    return [review.findings[claim]._asdict() | {"critic": review.critic} for review in reviews]


def _citation(citation: Json, record: Json | None, notes: list[Json]) -> Json:
    text, nearest = record["text"] if record else "", {n["code"]: n.get("nearest") for n in notes}
    start, end, mark = citation["quote_start"], citation["quote_end"], "quoted"
    if start is None:
        passage = nearest.get("quote-not-found") or ""
        start, mark = max(text.find(passage), 0), "nearest"
        end = start + len(passage)
    label = str((record or {}).get("label") or "")
    source = _in_context(text, start, end, mark, nearest.get("dropped-condition"))
    return citation | {
        "label": "" if label.rpartition(" > ")[2] in text[:_CONTEXT] else label,
        "source": source if citation["whitespace_slip"] else list(map(_reflowed, source)),
        "given": [] if citation["exact_quote"] else _departures(citation["quote"], text[start:end]),
        "notes": notes,
    }


def _in_context(text: str, start: int, end: int, mark: str, condition: str | None) -> list[Piece]:
    """The passage with the text around it, and the rest of a sentence that it cuts short."""
    before, passage, after = text[:start], text[start:end], text[end:]
    if len(before) > _CONTEXT:
        before = "\u2026 " + re.sub(r"^\S{0,30}\s+", "", before[-_CONTEXT:])
    if len(passage) > _LONGEST:
        passage = f"{passage[: _LONGEST // 2]} \u2026 {passage[-_LONGEST // 2 :]}"
    if len(after) > _CONTEXT:
        after = re.sub(r"\s+\S{0,30}$", "", after[:_CONTEXT]) + " \u2026"
    lead = dropped = ""
    if condition:
        lead, dropped, after = after.partition(re.split(r"(?<=[.!?])\s", condition)[0])
    pieces = (
        Piece(before),
        Piece(passage, mark),
        Piece(lead),
        Piece(dropped, "dropped"),
        Piece(after),
    )
    return [piece for piece in pieces if piece.text]


def _reflowed(piece: Piece) -> Piece:
    """A printed page's line breaks would push the quote out of sight. Paragraphs stay."""
    text = re.sub(r"\s+", lambda gap: "\n" if gap[0].count("\n") > 1 else " ", piece.text)
    return piece._replace(text=text)


def _departures(quote: str, passage: str) -> list[Piece]:
    """The quote as given, with each word or space that the passage lacks marked."""
    ours, theirs = (re.findall(r"(\S+)(\s*)", text[:_LONGEST]) for text in (quote, passage))
    words = [word for word, _ in ours], [word for word, _ in theirs]
    spaces = {
        block.a + n: theirs[block.b + n][1]
        for block in difflib.SequenceMatcher(None, *words, autojunk=False).get_matching_blocks()
        for n in range(block.size)
    }
    parts = []
    for n, (word, space) in enumerate(ours):
        respaced = spaces[n] not in (space, "") if n in spaces else n + 1 not in spaces
        parts += [(word, n not in spaces), (space, respaced)]
    pieces = [
        Piece("".join(text for text, _ in run), "departs" if departs else "")
        for departs, run in groupby(parts, key=itemgetter(1))
    ]
    if len(quote) > _LONGEST:
        pieces.append(Piece("\u2026"))
    return [piece for piece in pieces if piece.text]
