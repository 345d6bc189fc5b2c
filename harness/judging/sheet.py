"""Masked sheets for people, as one offline page or a CSV file, and their way back to the record."""

import csv
import io
import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from harness.canonical import Json, compact, sha256
from harness.errors import InputError, RefusedError
from harness.judging.packets import Question, select_plans
from harness.judging.reviewers import describe_questions
from harness.judging.verdicts import (
    ADJUDICATION,
    NOTE,
    REVIEW,
    VERDICT,
    Outcome,
    People,
    every_outcome,
    outcomes,
)
from harness.record.additions import add
from harness.record.record import Record
from harness.study.rubric import FACT_STATES, NO, YES
from harness.study.tables import Row, read_table
from harness.study.tables.table import excerpt

_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")
FORMULA = re.compile(r"'*\s*[=+\-@]")
"""What a spreadsheet would run. One more apostrophe makes it text, and the import removes it."""
_KEYS = ("packet", "role")
_SPELLINGS = {word[0]: word for word in (YES, NO, *FACT_STATES)} | {"true": YES, "false": NO}


def choose(
    record: Record, phases: Collection[str], share: float, only_unsettled: bool, only_audit: bool
) -> list[Outcome]:
    """`only_audit` narrows a phase that has an audit to its cases."""
    chosen = []
    for plan in select_plans(record.frozen, phases):
        drawn = {trial.key for trial in plan.sample(share)}
        if only_audit and plan.audit:
            drawn &= {trial.key for trial in plan.trials if trial.case in plan.audit}
        chosen += [each for each in outcomes(record, plan) if each.packet.trial.key in drawn]
    if not chosen:
        raise InputError("there is no answer to review yet; run `harness sweep` first")
    if only_unsettled and not (chosen := [o for o in chosen if o.is_disputed or o.is_stuck]):
        raise InputError("no packet is disputed; add --all to rule on the others too")
    return sorted(chosen, key=lambda outcome: outcome.packet.id)


def write_sheet(record: Record, chosen: Sequence[Outcome], role: str, out: Path) -> None:
    build = {".html": _page, ".csv": _table}.get(out.suffix.lower())
    if not build:
        raise InputError(f"--out: {out.name} must end in .html or .csv")
    data = build(chosen, role, record.frozen.mode == "rehearsal")
    try:
        with out.open("xb") as file:
            file.write(data)
    except FileExistsError:
        raise InputError(f"{out}: it exists, and may hold verdicts; choose another --out") from None
    except OSError as error:
        raise InputError(f"{out}: {error.strerror}; choose another --out") from None


def _masked(outcome: Outcome, role: str) -> Json:
    """All that a sheet holds of a packet."""
    packet = outcome.packet
    # Unnamed and sorted by content, since a reviewer's name can be a provider's.
    earlier = [{"answers": v.answers, NOTE: v.note} for v in outcome.readings + outcome.rulings]
    return {
        "id": packet.id,
        "instructions": packet.rubric.instructions.strip(),
        "context": list(packet.context.items()),
        "text": packet.text,
        "questions": [
            {"name": q.name, "text": q.text, "options": list(q.options.items())}
            for q in packet.questions
        ],
        "earlier": sorted(earlier, key=compact) if role == ADJUDICATION else [],
    }


def _page(chosen: Sequence[Outcome], role: str, rehearsal: bool) -> bytes:
    packets = [_masked(outcome, role) for outcome in chosen]
    sheet = {"id": sha256(compact([role, packets]))[:8], "role": role, "rehearsal": rehearsal}
    data = json.dumps(sheet | {"packets": packets}).replace("<", "\\u003c")
    parts = {
        name: files(__package__).joinpath(f"sheet.{name}").read_text("utf-8")
        for name in ("html", "css", "js")
    }
    parts["data"] = data
    return re.sub(r"/\* (css|js|data) \*/", lambda match: parts[match[1]], parts["html"]).encode()


def _table(chosen: Sequence[Outcome], role: str, rehearsal: bool) -> bytes:
    questions = [q for outcome in chosen for q in outcome.packet.questions]
    names = list(dict.fromkeys(q.name for q in sorted(questions, key=lambda q: not q.is_fact)))
    text = io.StringIO()
    writer = csv.DictWriter(text, ["packet", "role", "context", "text", "questions", *names, NOTE])
    writer.writeheader()
    for outcome in chosen:
        shown = _masked(outcome, role)
        context = ["REHEARSAL: a script wrote this text."] if rehearsal else []
        context += [f"{name.capitalize()}:\n{cell}" for name, cell in shown["context"]]
        asked = [shown["instructions"], describe_questions(outcome.packet)]
        row = {
            "packet": shown["id"],
            "role": role,
            "context": "\n\n".join(context),
            "text": shown["text"],
            "questions": "\n\n".join([*filter(None, asked), *map(_earlier, shown["earlier"])]),
        }
        writer.writerow({name: _as_text(cell) for name, cell in row.items()})
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel guesses the encoding


def _earlier(verdict: Json) -> str:
    answers = ", ".join(f"{name} {answer}" for name, answer in verdict["answers"].items())
    return f"An earlier reader: {answers}. {verdict[NOTE]}".rstrip()


def _as_text(cell: str) -> str:
    cell = _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], cell)
    return f"'{cell}" if FORMULA.match(cell) else cell


@dataclass(frozen=True)
class Imported:
    person: str
    added: int
    unchanged: int
    """Rows that the record already has from this person."""
    blank: int
    warnings: tuple[str, ...]


def import_sheet(record: Record, file: Path, person: str, why: str | None = None) -> Imported:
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
    person = _known_spelling(person, People(record))
    found = {outcome.packet.id: outcome for outcome in every_outcome(record)}
    given = _read_rows(table.rows, found)
    if not given:
        raise InputError(f"{file}: no row has a verdict; fill it in, and save it first")
    new = [v for row, v in given if _is_new(row, v, found[v["packet"]], person, why)]
    if new:
        content = {"person": person, "why": why, "file_sha256": sha256(data), "verdicts": new}
        add(record.frozen, REVIEW, content)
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
