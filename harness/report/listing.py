"""The trials that a page shows, down to their prompts and answers.

The comparison gets them as data for its script, and a published page's excerpts are laid out from
the same entries. A chain is one entry, as it is one unit in every figure.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Literal

from markupsafe import Markup

from harness.analysis.measures import outcome
from harness.analysis.rows import NOT_NEEDED, PENDING, TrialRow, model_name
from harness.canonical import Json, sha256
from harness.record.attempt import Attempt
from harness.record.status import Status
from harness.record.upgrades import UNFILLED, was_sent_unfilled
from harness.report.ablation import parts_given
from harness.report.contrasts import contrasts
from harness.report.descriptions import descriptions
from harness.report.grades import NOT_LOST, Label, Labels, failed_checks, standing
from harness.report.groups import groups
from harness.report.report import Report
from harness.report.rules import rule_contrasts
from harness.report.section import Aside, Passage, TrialView, last_attempt, place_of
from harness.report.wording import as_lines, grade_word, plural
from harness.study.grid import Key

MOST_TRIALS = 5_000
MOST_CHARACTERS = 20_000_000
_LONGEST_GIST, _SHORTEST_TITLE, _LONGEST_UNFOLDED = 160, 16, 600


@dataclass(frozen=True)
class Entry:
    row: TrialRow
    title: str
    """What its case asks."""
    overall: Label
    """By its checks and its review."""
    grade: Label
    """The one that it is shown by."""
    grades: list[Label]
    gist: str
    asked: list[Passage]
    got: list[Passage]
    attempts: str
    shown: TrialView


def whole_rows(report: Report) -> list[TrialRow]:
    """Every trial, but of a chain only the last hop, which stands for it."""
    analysis = report.analysis
    last = [len(design.hops) or None for design in analysis.frozen.designs]
    return [row for row in analysis.rows.values() if row.trial.hop == last[row.trial.source]]


def has_outcomes(report: Report) -> bool:
    """Outside a dialogue, a trial's outcome is only the status of its call."""
    return not {name for cell in report.summary.cells for name in cell.outcomes} <= {*Status}


def list_chosen(report: Report, keys: Sequence[Key]) -> list[Entry]:
    """A chain's hop is shown alone, since its author chose no other."""
    reader = _Reader(report, Labels(report, set(keys)), public=True)
    rows = (report.analysis.rows[key] for key in dict.fromkeys(keys))
    return [reader.entry(row._replace(earlier=()), alone=bool(row.trial.hop)) for row in rows]


def list_all(report: Report) -> Json:
    """Past either limit: the cases that come first by digest, which no result has a say in."""
    rows = whole_rows(report)
    cases = list(_cases_with_room(rows))
    grades = Labels(report, {row.trial.key for case in cases for row in case})
    reader, packer = _Reader(report, grades), _Packer(report, grades)
    packed: dict[Key, Json] = {}
    for case in cases:
        fitting = takewhile(lambda _: packer.size < MOST_CHARACTERS, case)
        own = {row.trial.key: packer.pack(reader.entry(row)) for row in fitting}
        if len(own) == len(case) or not packed:
            packed |= own
    order = [row.trial for row in rows if row.trial.key in packed]
    begun = {row.trial.phase for row in rows if row.standing != PENDING}
    order.sort(key=lambda trial: (trial.phase not in begun, trial.phase != "main"))
    summary, designs = report.summary, report.analysis.frozen.designs
    numbers = {trial.key: n for n, trial in enumerate(order)}
    with_hops = {key: n for n, trial in enumerate(order) for key in trial.chain}
    return {
        "noun": report.noun,
        "trials": [packed[trial.key] for trial in order],
        "texts": list(packer.texts),
        "arms": list(dict.fromkeys(arm for design in designs for arm in design.config.arms)),
        "measures": {
            each.name: {"kind": each.kind, "wanted": grades.wanted[each.name]}
            for each in summary.measures
        },
        "firstFilters": list(packer.first_filters),
        "notLost": NOT_LOST,
        "tests": contrasts(report, numbers) | rule_contrasts(report, numbers),
        "groups": groups(report, with_hops),
    }


def _cases_with_room(rows: list[TrialRow]) -> Iterator[list[TrialRow]]:
    """Whole, so that no answer lacks the one to compare it with, unless one case is too many."""
    cases: dict[str, list[TrialRow]] = defaultdict(list)
    for row in rows:
        cases[row.trial.case].append(row)
    room = MOST_TRIALS
    for case in sorted(cases, key=sha256):
        if len(cases[case]) > room and room < MOST_TRIALS:
            return
        yield cases[case][:room]
        room -= len(cases[case])


class _Reader:
    def __init__(self, report: Report, grades: Labels, public: bool = False) -> None:
        self._public = public
        self._record, self._regrades = report.analysis.record, report.analysis.regrades
        self._sections, self._grades = report.sections, grades
        self._described = descriptions(report)

    def entry(self, row: TrialRow, alone: bool = False) -> Entry:
        """`alone` leaves out all that its kind would add."""
        by_kind = (section.show(row) for section in self._sections if not alone)
        shown = next((each for each in by_kind if each is not None), TrialView())
        attempt, overall = last_attempt(self._record, row), self._grades.overall(row)
        answer = (attempt.answer() if attempt else None) or {"text": ""}
        prompts = self._prompts(row.earlier[0] if row.earlier else row)
        why = [*self._reasons(row), *(self._failures(attempt, shown.explains) if attempt else ())]
        # What a kind shows may be long, and a reader should not have to pass it to learn why.
        got = [*why, *shown.answer] if shown.answer else [("Answer", _readable(answer)), *why]
        got += self._regraded(attempt) if attempt else ()
        source = self._record.frozen.source(row.trial)
        parts = parts_given(source.parts_of(row.trial), by_name=not self._public)
        asked = (*parts, *shown.asked, *prompts, *self._expected(row))
        return Entry(
            row=row,
            title=self._title(row, prompts),
            overall=overall,
            grade=self._grades.ending(row, shown.ending) if shown.ending else overall,
            grades=sorted(self._grades.each(row), key=lambda grade: grade.tone != "bad"),
            gist=_short(answer["text"] if shown.gist is None else shown.gist),
            asked=[each for each in asked if each[1]],
            got=[each for each in got if each[1]],
            attempts=self._attempts(row),
            shown=shown,
        )

    def _prompts(self, row: TrialRow) -> list[Passage]:
        trial, previous = row.trial, self._record.previous(row.trial)
        handed = previous.answer() if previous else None
        if (trial.hop or 1) > 1 and not handed:
            return []
        source = self._record.frozen.source(trial)
        message = source.message(trial, handed["text"] if handed else None)
        at = f" at hop {trial.hop}" if trial.hop else ""
        if was_sent_unfilled(self._record.frozen, trial, self._record.attempts):
            at += f" ({UNFILLED})"
        return [
            (f"System prompt{at}", Aside(message.system)),
            (f"Prompt{at}", Aside(message.prompt)),
        ]

    def _title(self, row: TrialRow, prompts: list[Passage]) -> str:
        """The longest cell of the case that the prompt holds, which tells it from other cases."""
        case = self._record.frozen.source(row.trial).cases[row.trial.case]
        prompt = (prompts[-1][1] or "") if prompts else ""
        cells = (c for c in case.cells.values() if len(c) >= _SHORTEST_TITLE and c != case.id)
        return _short(max((cell for cell in cells if cell in prompt), key=len, default=""))

    def _expected(self, row: TrialRow) -> Iterator[Passage]:
        source = self._record.frozen.source(row.trial)
        cells = source.cases[row.trial.case].cells
        for check in source.config.checks:
            if check.is_built_in and check.applies(cells):
                yield (
                    f"What \u201c{check.name}\u201d ({check.kind}) compares with",
                    Aside(check.expected(cells)),
                )

    def _reasons(self, row: TrialRow) -> Iterator[Passage]:
        """Why it has no answer. In a chain, that lies with the last hop that was called."""
        called = (last_attempt(self._record, hop) for hop in reversed((*row.earlier, row)))
        attempt = next(filter(None, called), None)
        if attempt and attempt.status is not Status.ACCEPTED and (receipt := attempt.receipt()):
            lines = (f"{each.status}: {each.detail}" for each in receipt.reasons)
            yield "Why there is no answer", "\n".join(lines)

    def _failures(self, attempt: Attempt, explained: Collection[str]) -> Iterator[Passage]:
        failed = [name for name, grade in attempt.checks.items() if grade is False]
        failed = [name for name in failed if name not in explained]
        if failed and (receipt := attempt.receipt()) and not receipt.reasons:
            grades = attempt.grades() if attempt.regraded else receipt.grades
            for name in failed:
                details = dict(grades[name].details)
                only = grades[name].detail if details.keys() == {"detail"} else None
                if details:
                    yield f"Why \u201c{name}\u201d failed", str(only or as_lines(details))
                else:
                    yield f"\u201c{name}\u201d failed. To pass:", self._described.get(name)

    def _regraded(self, attempt: Attempt) -> Iterator[Passage]:
        if attempt.regraded:
            first = {name: grade_word(attempt.original_marks()[name]) for name in attempt.regraded}
            yield "What earlier built-in checks had given it", as_lines(first)
        again = self._regrades.get(attempt.path, {})
        changed = {n: grade_word(now) for n, now in again.items() if now != attempt.checks.get(n)}
        yield "Graded again later, by amended checks", as_lines(changed)

    def _attempts(self, row: TrialRow) -> str:
        mode, said = self._record.frozen.mode, []
        for each in self._record.attempts(row.trial.key):
            tokens = each.output_tokens is not None and f"{plural(each.output_tokens, 'token')} out"
            turns = (each.turns or 0) > 1 and f"{each.turns:,} turns"
            time = each.elapsed_ms is not None and f"{each.elapsed_ms / 1000:.1f} s"
            facts = each.status, model_name(each.model, mode), *each.flags, turns, tokens, time
            said.append(f"{each.name}: {', '.join(fact for fact in facts if fact)}")
        return "; ".join(said)


def form_of(text: str) -> Literal["html", "folded", "text"]:
    """Only a template of ours can have made the HTML."""
    if isinstance(text, Markup):
        return "html"
    return "folded" if isinstance(text, Aside) and len(text) > _LONGEST_UNFOLDED else "text"


def _readable(answer: Json) -> str:
    """A model often writes JSON on one line."""
    value, text = answer.get("value"), str(answer["text"])
    is_packed = isinstance(value, dict | list) and "\n" not in text.strip()
    return json.dumps(value, indent=2, ensure_ascii=False) if is_packed else text


def _short(text: str) -> str:
    line = " ".join(text[: 4 * _LONGEST_GIST].split())
    return line if len(line) <= _LONGEST_GIST else f"{line[:_LONGEST_GIST]}\u2026"


class _Packer:
    """Entries as data for `view.js`. Each text is kept once, and is referred to by its number."""

    def __init__(self, report: Report, grades: Labels) -> None:
        self._record, self._grades = report.analysis.record, grades
        cells = report.analysis.cells.items()
        places = [(place_of(cell), rows) for cell, rows in cells]
        self._places = {row.trial.key: place for place, rows in places for row in rows}
        self.texts: dict[str, int] = {}
        self.size = 0
        self.first_filters = dict.fromkeys(("result", "outcome", "provider"))
        self._has_outcomes = has_outcomes(report)
        self._readings = report.review.readings()

    def pack(self, entry: Entry) -> Json:
        row, trial = entry.row, entry.row.trial
        self.first_filters |= dict.fromkeys(islice(entry.shown.filters, 1))
        return {
            "name": "/".join(trial.key),
            "case": trial.case,
            "repeat": trial.repeat,
            "title": self._text(entry.title),
            "grade": entry.grade,
            "grades": entry.grades,
            "flaw": entry.shown.flaw,
            "gist": self._text(entry.gist),
            "attempts": self._text(entry.attempts),
            "asked": self._passages(entry.asked),
            "got": self._passages(
                [*entry.got, ("What each reader said", self._readings.get(trial.key))]
            ),
            "values": self._grades.values[trial.key],
            "byPeople": self._grades.by_people[trial.key],
            "filters": {name: found for name, found in self._filters(row, entry).items() if found},
        }

    def _filters(self, row: TrialRow, entry: Entry) -> dict[str, str | list[str] | None]:
        trial, hops = row.trial, (*row.earlier, row)
        control = {"phase": trial.phase, "provider": trial.provider, "arm": trial.arm}
        # A dialogue's checks describe it. Its outcome, and no sum of them, is its result.
        decided = not entry.shown.ending
        return {
            **self._places.get(trial.key, control | {"role": "control"}),
            "standing": standing(row),
            "status": None if row.standing in (PENDING, NOT_NEEDED) else row.standing,
            "result": entry.overall.word if decided else None,
            "outcome": outcome(row) if row.result and self._has_outcomes else None,
            "failed": failed_checks(row),
            "trial": ["/".join(hop.trial.key) for hop in hops],
            **{name: sorted(values) for name, values in entry.shown.filters.items()},
        }

    def _text(self, text: str) -> int:
        if text not in self.texts:
            self.texts[text] = len(self.texts)
            self.size += len(text)
        return self.texts[text]

    def _passages(self, passages: Iterable[Passage]) -> list[tuple[str, int, str]]:
        return [(title, self._text(text), form_of(text)) for title, text in passages if text]
