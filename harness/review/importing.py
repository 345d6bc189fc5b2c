"""Adding a person's filled-in sheet to the record: all of it, or on any fault none."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.canonical import Json, sha256
from harness.errors import InputError, RefusedError
from harness.record import additions, locks
from harness.record.record import Record
from harness.review.outcomes import Outcome, every_outcome
from harness.review.packets import Question
from harness.review.sheet import FORMULA
from harness.review.verdicts import ADJUDICATION, KIND, NOTE, VERDICT, People
from harness.study.frozen import Frozen
from harness.study.rubric import FACT_STATES, NO, YES
from harness.study.tables import Row, read_table
from harness.study.tables.table import excerpt

_KEYS = ("packet", "role")
_SPELLINGS = {word[0]: word for word in (YES, NO, *FACT_STATES)} | {"true": YES, "false": NO}


@dataclass(frozen=True)
class Imported:
    person: str
    added: int
    unchanged: int
    """Rows that the record already has from this person."""
    blank: int
    warnings: tuple[str, ...]


def import_sheet(root: Path, file: Path, person: str, why: str | None = None) -> Imported:
    """`why` allows rows that differ from what this person gave before. Both are kept."""
    try:
        data = file.read_bytes()
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}; name the file that the sheet saved") from None
    if file.suffix.lower() == ".html":
        raise InputError(f"{file}: this is the sheet itself; open it, save, and import that file")
    table = read_table(data, str(file), expect=_KEYS)
    for name in (name for name in _KEYS if name not in table.columns):
        raise InputError(f"{file}: the column {name!r} is missing; use `harness review sheet`")
    with locks.shared(root):
        record = Record(Frozen(root)).verify()
        person = _known_spelling(person, People(record))
        found = {outcome.packet.id: outcome for outcome in every_outcome(record)}
        given = _read_rows(table.rows, found)
        if not given:
            raise InputError(f"{file}: no row has a verdict; fill it in, and save it first")
        new = [v for row, v in given if _is_new(row, v, found[v["packet"]], person, why)]
        if new:
            content = {"person": person, "why": why, "file_sha256": sha256(data), "verdicts": new}
            additions.add(record.frozen, KIND, content)
    blank = len(table.rows) - len(given)
    return Imported(person, len(new), len(given) - len(new), blank, table.warnings)


def _known_spelling(person: str, people: People) -> str:
    """So that one person cannot agree with themselves by a slip of the shift key."""
    if not (person := " ".join(person.split())) or not person.isprintable():
        raise InputError("--by: give the name of the person who judged; it is published")
    return next((name for name in people.names if name.casefold() == person.casefold()), person)


def _read_rows(rows: tuple[Row, ...], found: Mapping[str, Outcome]) -> list[tuple[Row, Json]]:
    given: dict[str, tuple[Row, Json]] = {}
    asked = {q.name for outcome in found.values() for q in outcome.packet.questions}
    for row in rows:
        packet_id = row.cells["packet"].strip().lower()
        filled = {name for name in asked if row.cells.get(name, "").strip()}
        if not (packet_id or filled):
            continue
        if packet_id not in found:
            raise InputError(
                f"{row.place}: this study has no packet {excerpt(packet_id)}; "
                "import the file into the study that made its sheet"
            )
        if not filled:
            continue
        if packet_id in given:
            other = given[packet_id][0].place
            raise InputError(f"{row.place}: {packet_id} is also judged at {other}; remove one")
        questions = found[packet_id].packet.questions
        for name in sorted(filled - {question.name for question in questions}):
            raise InputError(f"{row.place}: this packet has no {name}; leave that cell empty")
        given[packet_id] = row, _verdict(row, packet_id, questions)
    return list(given.values())


def _verdict(row: Row, packet_id: str, questions: list[Question]) -> Json:
    role, note = row.cells["role"].strip().lower(), row.cells.get(NOTE, "").strip()
    if role not in (VERDICT, ADJUDICATION):
        raise InputError(f"{row.place}: role must be {VERDICT} or {ADJUDICATION}, as on the sheet")
    answers = {question.name: _answer(row, question) for question in questions}
    note = note.removeprefix("'") if FORMULA.match(note) else note
    return {"packet": packet_id, "role": role, "answers": answers, NOTE: note}


def _answer(row: Row, question: Question) -> str:
    cell = row.cells.get(question.name, "").strip()
    answer = _SPELLINGS.get(cell.lower(), re.sub(r"(?<=\d)[.,]0+$", "", cell.lower()))
    if answer not in question.options:
        found = f"is {excerpt(cell)}" if cell else "is empty"
        raise InputError(
            f"{row.place}: {question.name} {found}; give one of {', '.join(question.options)}, "
            "or clear the row's answers to skip it"
        )
    return answer


def _is_new(row: Row, verdict: Json, outcome: Outcome, person: str, why: str | None) -> bool:
    for before in outcome.by_people:
        if (before.reader.name, before.role) == (person, verdict["role"]):
            if (before.answers, before.note) == (verdict["answers"], verdict[NOTE]):
                return False
            if not (why and why.strip()):
                raise RefusedError(
                    f"{row.place}: {person} has already judged {verdict['packet']} otherwise. "
                    'To add this as a correction, give --why "..."'
                )
    return True
