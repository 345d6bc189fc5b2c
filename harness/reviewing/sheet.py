"""Masked sheets for people, as one offline page or a CSV file."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from importlib.resources import files
from pathlib import Path

from harness.canonical import Json, compact, sha256
from harness.errors import InputError
from harness.plurals import plural
from harness.record.record import Record
from harness.reviewing.diffs import ON_A_SHEET, diff_html, diff_style
from harness.reviewing.packets import select_plans
from harness.reviewing.reviewers import describe_questions
from harness.reviewing.showing import ShownAnswer
from harness.reviewing.verdicts import ADJUDICATION, NOTE, Outcome, outcomes

_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")
FORMULA = re.compile(r"'*\s*[=+\-@]")
"""What a spreadsheet would run. One more apostrophe makes it text, and the import removes it."""
KEYS = ("packet", "role")
_TEXTS = {1: ("text",), 2: ("first_answer", "second_answer")}
SHOWN = ("context", *_TEXTS[1], *_TEXTS[2], "questions")
"""The columns of a CSV sheet that are there to be read."""


def choose(
    record: Record,
    phases: Collection[str],
    share: float,
    only_unsettled: bool,
    only_spot_check: bool,
) -> list[Outcome]:
    """`only_spot_check` narrows a phase that has an audit to its cases."""
    chosen, identical = [], []
    for plan in select_plans(record.frozen, phases):
        drawn = {trial.key for trial in plan.sample(share)}
        if only_spot_check and plan.spot_check:
            drawn &= {trial.key for trial in plan.trials if trial.case in plan.spot_check}
        chosen += [each for each in outcomes(record, plan) if each.packet.trial.key in drawn]
        if plan.rubric.compare:
            identical += [plan.is_identical(record, pair) for pair in plan.groups(share)]
    if not chosen:
        if identical and all(identical):
            raise InputError("there is nothing to review: both arms gave the same answers")
        raise InputError("there is no answer to review yet; run `harness sweep` first")
    if only_unsettled and not (chosen := [o for o in chosen if o.is_disputed or o.is_stuck]):
        raise InputError("no packet is disputed; add --all to rule on the others too")
    return sorted(chosen, key=lambda outcome: outcome.packet.id)


def split_rulings(found: Iterable[Outcome]) -> Iterator[str]:
    """What to do about packets on which rulings differ."""
    if split := [outcome for outcome in found if outcome.rulings and outcome.is_disputed]:
        names = sorted({ruling.reader.name for outcome in split for ruling in outcome.rulings})
        yield (
            f"The rulings differ on {plural(len(split), 'packet')} (by {', '.join(names)}), so "
            "the dispute remains. There is no vote, so one more ruling cannot settle it. Those "
            "who ruled must agree: whoever changes their mind rules again on a new `harness "
            'review sheet --adjudicate`, and imports it with --why "..."'
        )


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
    """Return all that a sheet holds of a packet, besides its answers."""
    packet = outcome.packet
    # Unnamed and sorted by content, since a reviewer's name can be a provider's.
    said = outcome.readings + outcome.rulings if role == ADJUDICATION else []
    earlier = [{"answers": v.answers, NOTE: packet.plan.mask(v.note)} for v in said]
    remarks = outcome.remarks if role == ADJUDICATION else []
    return {
        "id": packet.id,
        "instructions": packet.instructions,
        "context": packet.context,
        "questions": [
            {"name": q.name, "text": q.text, "options": list(q.options.items())}
            for q in packet.questions
        ],
        "earlier": sorted(earlier, key=compact),
        "remarks": sorted(packet.plan.mask(note) for _, note in remarks),
        "agreed": outcome.undisputed if said else {},
    }


def _page(chosen: Sequence[Outcome], role: str, rehearsal: bool) -> bytes:
    packets = [
        _masked(outcome, role) | {"answers": [_answer(each) for each in outcome.packet.shown]}
        for outcome in chosen
    ]
    sheet = {"id": sha256(compact([role, packets]))[:8], "role": role, "rehearsal": rehearsal}
    data = json.dumps(sheet | {"packets": packets}).replace("<", "\\u003c")
    parts = {
        name: files(__package__).joinpath(f"sheet.{name}").read_text("utf-8")
        for name in ("html", "css", "js")
    }
    parts |= {"css": parts["css"] + str(diff_style()), "data": data}
    return re.sub(r"/\* (css|js|data) \*/", lambda match: parts[match[1]], parts["html"]).encode()


def _answer(shown: ShownAnswer) -> Json:
    changes = None if shown.changes is None else str(diff_html(shown.changes, ON_A_SHEET))
    return {"said": shown.said, "changes": changes}


def _table(chosen: Sequence[Outcome], role: str, rehearsal: bool) -> bytes:
    questions = [q for outcome in chosen for q in outcome.packet.questions]
    names = list(dict.fromkeys(q.name for q in sorted(questions, key=lambda q: not q.is_fact)))
    text = io.StringIO()
    sizes = sorted({len(outcome.packet.answers) for outcome in chosen})
    texts = [column for size in sizes for column in _TEXTS[size]]
    writer = csv.DictWriter(text, [*KEYS, "context", *texts, "questions", *names, NOTE])
    writer.writeheader()
    for outcome in chosen:
        shown = _masked(outcome, role)
        context = ["REHEARSAL: a script wrote this text."] if rehearsal else []
        context += [f"{name.capitalize()}:\n{cell}" for name, cell in shown["context"]]
        asked = [shown["instructions"], describe_questions(outcome.packet)]
        if agreed := shown["agreed"]:
            rest = [q.name for q in outcome.packet.questions if q.name not in agreed]
            asked.insert(0, f"You need only answer {', '.join(rest)}. Readers agree on the rest.")
        asked += map(_earlier, shown["earlier"])
        asked += (f"An earlier reader left it unjudged: {note}" for note in shown["remarks"])
        answers = outcome.packet.texts
        row = {
            "packet": shown["id"],
            "role": role,
            "context": "\n\n".join(context),
            **dict(zip(_TEXTS[len(answers)], answers, strict=True)),
            "questions": "\n\n".join(filter(None, asked)),
        }
        writer.writerow({name: _as_text(cell) for name, cell in row.items()})
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel guesses the encoding


def _earlier(verdict: Json) -> str:
    answers = ", ".join(f"{name} {answer}" for name, answer in verdict["answers"].items())
    return f"An earlier reader: {answers}. {verdict[NOTE]}".rstrip()


def _as_text(cell: str) -> str:
    cell = _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], cell)
    return f"'{cell}" if FORMULA.match(cell) else cell
