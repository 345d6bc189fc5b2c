"""The way back from a filled-in sheet to the record. All of a file is added, or none of it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from msgspec import to_builtins

from harness.canonical import sha256
from harness.errors import InputError, RefusedError
from harness.plurals import first_few, plural
from harness.record.additions import add
from harness.record.record import Record
from harness.reviewing.packets import Question
from harness.reviewing.sheet import FORMULA, KEYS, SHOWN, split_rulings
from harness.reviewing.submissions import REVIEW, Import, ImportedVerdict, Remark, Role, standing
from harness.reviewing.verdicts import (
    ADJUDICATION,
    NOTE,
    VERDICT,
    Outcome,
    People,
    Reader,
    Verdict,
    every_outcome,
)
from harness.study.rubric import FACT_STATES, FIRST, NO, SECOND, TIE, YES
from harness.study.tables import Row, Table, excerpt, read_table

_MOST_NAMED = 20
_CHANCE_NOTES = 40
"""The most characters of notes that two people could have in common by chance."""
_ROLES: dict[str, Role] = {VERDICT: VERDICT, ADJUDICATION: ADJUDICATION}
_NOTE_COLUMNS = (NOTE, "notes", "comment", "comments")
_SPELLINGS = {word[0]: word for word in (YES, NO, *FACT_STATES, FIRST, SECOND, TIE)}
_SPELLINGS |= {"true": YES, "false": NO, "1": FIRST, "2": SECOND}


@dataclass(frozen=True)
class Imported:
    person: str
    added: int
    unchanged: int
    """Rows that the record already has from this person."""
    blank: int
    warnings: tuple[str, ...]
    remarks: int = 0
    """New notes on packets that were left unjudged."""
    number: int | None = None
    """The number by which the import can be withdrawn, if it added anything."""


class _Given(NamedTuple):
    place: str
    outcome: Outcome
    verdict: Verdict

    @property
    def before(self) -> Verdict | None:
        """What the record has from the same person, in the same role."""
        return next(filter(self._is_own, self.outcome.by_people), None)

    @property
    def is_on_record(self) -> bool:
        return self.before is not None and replace(self.before, corrected=False) == self.verdict

    @property
    def after(self) -> Outcome:
        others = [each for each in self.outcome.by_people if not self._is_own(each)]
        return replace(self.outcome, by_people=[*others, self.verdict])

    def _is_own(self, other: Verdict) -> bool:
        return (other.reader, other.role) == (self.verdict.reader, self.verdict.role)

    @property
    def as_stored(self) -> ImportedVerdict:
        v = self.verdict
        return ImportedVerdict(self.outcome.packet.id, v.role, dict(v.answers), v.note)


def import_sheet(record: Record, file: Path, by: str, why: str | None = None) -> Imported:
    """Add a person's file to the record.

    `why` allows rows that differ from what this person gave before, and both are kept. It also
    allows a file that seems to be an earlier one under a new name.
    """
    data, table = _read(file)
    people = People(record)
    person, has_reason = _known_spelling(by, people), bool(why and why.strip())
    form = _Form(table, {o.packet.id: o for o in every_outcome(record)}, Reader(person, True))
    given, remarks = form.verdicts(), form.remarks()
    if not (given or remarks):
        raise InputError(f"{file}: no row has a verdict; fill it in, and save it first")
    new = [each for each in given if not each.is_on_record]
    if (changed := [each for each in new if each.before]) and not has_reason:
        rows = [f"{each.place}: {each.outcome.packet.id}" for each in changed]
        raise RefusedError(
            f"{person} has already judged these packets otherwise. To add this file as a "
            f'correction, give --why "..."{_listed(rows)}'
        )
    if person not in people.names and not has_reason:
        _refuse_a_second_name(person, given)
    blank = len(table.rows) - len(given) - len(remarks)
    remarks = [each for each in remarks if (person, each.note) not in people.remarks[each.packet]]
    warnings = [*table.warnings, *form.left_out(file), *split_rulings(g.after for g in given)]
    number = None
    if new or remarks:
        content = Import(person, why, sha256(data), tuple(g.as_stored for g in new), tuple(remarks))
        number = add(record.frozen, REVIEW, to_builtins(content)).number
        warnings += _doubts(record, content, people, number)
    unchanged = len(given) - len(new)
    return Imported(person, len(new), unchanged, blank, tuple(warnings), len(remarks), number)


def _read(file: Path) -> tuple[bytes, Table]:
    try:
        data = file.read_bytes()
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}; name the file that the sheet saved") from None
    if file.suffix.lower() == ".html":
        raise InputError(f"{file}: this is the sheet itself; open it, save, and import that file")
    table = read_table(data, str(file), expect=KEYS)
    for name in (name for name in KEYS if name not in table.columns):
        raise InputError(f"{file}: the column {name!r} is missing; use `harness review sheet`")
    return data, table


def _known_spelling(person: str, people: People) -> str:
    """So that "Dr. Lee" cannot agree with "dr lee", or dispute with them."""

    def letters(name: str) -> str:
        return re.sub(r"[\s.,'\u2019-]", "", unicodedata.normalize("NFKC", name).casefold())

    if not (person := " ".join(person.split())) or not person.isprintable():
        raise InputError("--by: give the name of the person who judged; it is published")
    alike = sorted(name for name in people.names if letters(name) == letters(person))
    return alike[0] if alike and person not in alike else person


def _may_be_one_person(name: str, other: str) -> bool:
    """Say whether one name is part of the other, as "Ana" and "A. Silva" are of "Ana Silva"."""

    def words(text: str) -> list[str]:
        letters = unicodedata.normalize("NFKD", text).casefold()
        return re.findall(r"\w+", "".join(c for c in letters if not unicodedata.combining(c)))

    def is_part(short: list[str], long: list[str]) -> bool:
        initials = {word[0] for word in long if word[0].isalpha()}
        return bool(short) and all(word in long or word in initials for word in short)

    return is_part(words(name), words(other)) or is_part(words(other), words(name))


def _refuse_a_second_name(person: str, given: Sequence[_Given]) -> None:
    """Raise RefusedError if these look like the verdicts of someone else on the record.

    Two people may well agree on every packet of a short sheet. They do not also write the same
    notes, or have the same name.
    """
    shared: dict[str, list[tuple[Verdict, Verdict]]] = defaultdict(list)
    for each in given:
        for earlier in each.outcome.by_people:
            if earlier.role == each.verdict.role:
                shared[earlier.reader.name].append((each.verdict, earlier))
    for other, pairs in sorted(shared.items()):
        if any((new.answers, new.note) != (old.answers, old.note) for new, old in pairs):
            continue
        notes = sum(len(new.note) for new, _ in pairs)
        if _may_be_one_person(person, other) or notes > _CHANCE_NOTES:
            raise RefusedError(
                f"this file repeats the verdicts that were imported from {other}, so it would "
                f"make one reader count as two. If {person} is {other}, import it under that name. "
                'If they are two people, give --why "..."'
            )


def _doubts(record: Record, content: Import, people: People, number: int) -> Iterator[str]:
    """Point out signs, short of proof, that one person now counts as two."""
    person = content.person
    remedy = f'If that is a slip, run: harness review withdraw {number} --why "..."'
    twins = {each.person for each in standing(record) if each.file_sha256 == content.file_sha256}
    for other in sorted(people.names - {person}):
        if other in twins:
            yield (
                f"This very file was imported before, from {other}. It now counts as two people's "
                f"work, {other}'s and {person}'s, and the report says that their files were the "
                f"same. {remedy}"
            )
        elif person not in people.names and _may_be_one_person(person, other):
            yield f"{person} and {other} now count as two readers. {remedy}"


def _listed(lines: Sequence[str]) -> str:
    return "".join(f"\n  {line}" for line in first_few(lines, _MOST_NAMED))


class _Form:
    """One person's table, read against the study's packets."""

    def __init__(self, table: Table, outcomes: Mapping[str, Outcome], reader: Reader) -> None:
        self._rows, self._outcomes, self._reader = table.rows, outcomes, reader
        self._asked = {q.name for outcome in outcomes.values() for q in outcome.packet.questions}
        rest = [name for name in table.columns if name not in {*KEYS, *SHOWN, *self._asked}]
        self._notes = [name for name in rest if name in _NOTE_COLUMNS]
        self._unknown = [name for name in rest if name not in _NOTE_COLUMNS]

    def verdicts(self) -> list[_Given]:
        """Raises InputError, naming every row that is at fault."""
        given: dict[str, _Given] = {}
        faults = []
        for row in self._rows:
            packet_id = _packet_id(row)
            try:
                if packet_id not in self._outcomes and (packet_id or self._filled(row)):
                    raise ValueError(
                        f"this study has no packet {excerpt(packet_id)}; import the file into "
                        "the study that made its sheet, or make the sheet again if an amendment "
                        "has changed what packets show"
                    )
                if not self._filled(row):
                    continue
                if other := given.get(packet_id):
                    raise ValueError(f"{packet_id} is also judged at {other.place}; remove one")
                outcome = self._outcomes[packet_id]
                given[packet_id] = _Given(row.place, outcome, self._verdict(row, outcome))
            except ValueError as fault:
                faults.append(f"{row.place}: {fault}")
        if faults:
            raise InputError(
                f"Nothing was imported. Correct {plural(len(faults), 'row')}, or clear the "
                f"answers there to skip them:{_listed(faults)}"
            )
        return list(given.values())

    def remarks(self) -> list[Remark]:
        """Return the notes in rows that have no answer."""
        rows = (row for row in self._rows if self._note(row) and not self._filled(row))
        return [Remark(_packet_id(row), self._note(row)) for row in rows if _packet_id(row)]

    def left_out(self, file: Path) -> Iterator[str]:
        """Name whatever the person wrote that the record has no place for."""
        adrift = (row for row in self._rows if self._note(row) and not _packet_id(row))
        if notes := [f"{row.place}: {excerpt(self._note(row))}" for row in adrift]:
            yield f"These notes name no packet, and were left out:{_listed(notes)}"
        for name in self._unknown:
            if any(row.cells[name].strip() for row in self._rows):
                yield (
                    f"{file}: the column {excerpt(name)} is not one of the sheet's, and was left "
                    f"out. Remarks go in the column {NOTE!r}."
                )

    def _filled(self, row: Row) -> set[str]:
        return {name for name in self._asked if row.cells.get(name, "").strip()}

    def _note(self, row: Row) -> str:
        cells = filter(None, (row.cells[name].strip() for name in self._notes))
        return "\n".join(c.removeprefix("'") if FORMULA.match(c) else c for c in cells)

    def _verdict(self, row: Row, outcome: Outcome) -> Verdict:
        role, questions = row.cells["role"].strip().lower(), outcome.packet.questions
        if role not in _ROLES:
            raise ValueError(f"role must be {VERDICT} or {ADJUDICATION}, not {excerpt(role)}")
        for name in sorted(self._filled(row) - {question.name for question in questions}):
            raise ValueError(f"this packet has no {name}; leave that cell empty")
        agreed = outcome.undisputed if role == ADJUDICATION else {}
        cells = {q.name: row.cells.get(q.name, "").strip() or agreed.get(q.name) for q in questions}
        answers = {q.name: _answer(cells[q.name] or "", q) for q in questions}
        if faults := [_fault(row, q) for q in questions if answers[q.name] not in q.options]:
            raise ValueError(". ".join(faults))
        return Verdict(self._reader, answers, self._note(row), _ROLES[role])


def _packet_id(row: Row) -> str:
    return row.cells["packet"].strip().lower()


def _answer(cell: str, question: Question) -> str:
    typed = re.sub(r"(?<=\d)[.,]0+$", "", unicodedata.normalize("NFKC", cell).lower())
    return typed if typed in question.options else _SPELLINGS.get(typed, typed)


def _fault(row: Row, question: Question) -> str:
    if question.name not in row.cells:
        return f"the column {question.name!r} is missing"
    cell = row.cells[question.name].strip()
    found = excerpt(cell) if cell else "empty"
    return f"{question.name} is {found}; give one of {', '.join(question.options)}"
