"""The review's part of the page. Its figures are in `review`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import fields
from functools import partial

from msgspec import structs

from harness.analysis.rows import Cell
from harness.analysis.versions import Analysis
from harness.canonical import Json
from harness.record.record import Record
from harness.report.review import Review, ReviewedPhase, reviewed_phase
from harness.report.section import Aside, Section, render
from harness.report.summary import CellFigure, Measured
from harness.reviewing.packets import plans
from harness.reviewing.submissions import Submission, standing, submissions
from harness.reviewing.verdicts import Outcome, Verdict, by_trial, every_outcome
from harness.study.grid import Key
from harness.study.hypotheses import Measure

_DISPUTED_CHARACTERS = 2_000_000
_LONGEST_NOTE = 500


class ReviewSection(Section):
    name = "review"

    def __init__(self, analysis: Analysis) -> None:
        super().__init__(analysis)
        phases = [
            reviewed_phase(self.record, plan, analysis.cells) for plan in plans(analysis.frozen)
        ]
        imports = [_import(each) for each in submissions(self.record)]
        self._linked = {phase.phase: _linkable(analysis, phase) for phase in phases}
        self.figures = Review(phases, imports) if phases else None

    def readings(self) -> dict[Key, str]:
        """By trial: what each reader said. A published page never has these."""
        return {
            key: Aside("\n".join(_readings(side)))
            for key, side in by_trial(every_outcome(self.record)).items()
        }

    def render(self, public: bool, measures: Sequence[Measured] = ()) -> str:
        """`measures` are the summary's, which hold the figures that an audit has corrected."""
        found = every_outcome(self.record)
        listed = [] if public else [outcome for outcome in found if outcome.was_contested]
        listed.sort(key=lambda outcome: outcome.trial.key)
        return render(
            "harness.report",
            "review.html",
            s=self.figures,
            public=public,
            mode=self.record.frozen.mode,
            chain=bool(self.record.frozen.design.hops),
            disputes=listed,
            excerpt=max(_DISPUTED_CHARACTERS // max(len(listed), 100), 200),
            split={o.trial.phase for o in found if o.rulings and o.is_disputed},
            linkable=self._linked,
            measured=partial(_measured, measures),
            twins=_twins(self.record),
            unjudged=[] if public else [outcome for outcome in found if outcome.remarks],
        )


def _measured(measures: Sequence[Measured], name: str, cell: Cell, arm: str) -> CellFigure | None:
    """Return the figure of a review's own measure in a cell, unless the study has redefined it."""
    plain = (m for m in measures if (m.name, m.check, m.count) == (name, name, "passed"))
    figures = (figure for measure in plain for figure in measure.cells)
    place = {field.name: getattr(cell, field.name) for field in fields(Cell)} | {"arm": arm}
    return next((each for each in figures if place.items() <= vars(each).items()), None)


def _import(submission: Submission) -> Json:
    """Describe an import. The last two keys are there only if they apply."""
    content = submission.content
    found: Json = {"person": content.person, "why": content.why, "path": submission.added.path}
    found["verdicts"] = len(content.verdicts)
    if content.remarks:
        found["remarks"] = len(content.remarks)
    if submission.withdrawn is not None:
        found["withdrawn"] = submission.withdrawn
    return found


def _readings(outcome: Outcome) -> Iterator[str]:
    yield from (_reading(outcome, verdict) for verdict in outcome.readings + outcome.rulings)
    yield from (f"{person}: left unjudged.{_quoted(note)}" for person, note in outcome.remarks)


def _reading(outcome: Outcome, verdict: Verdict) -> str:
    who = verdict.reader.name
    if verdict in outcome.rulings:
        who += ", ruling"
    if outcome.packet.rubric.compare:
        said = f"preferred {winner}" if (winner := outcome.winner(verdict)) else "a tie"
    else:
        said = ", ".join(f"{q.name} = {verdict.answers[q.name]}" for q in outcome.packet.questions)
    return f"{who}: {said}.{_quoted(verdict.note)}"


def _quoted(note: str) -> str:
    note = " ".join(note.split())
    if len(note) > _LONGEST_NOTE:
        note = f"{note[:_LONGEST_NOTE]}\u2026"
    return f" \u201c{note}\u201d" if note else ""


def _linkable(analysis: Analysis, phase: ReviewedPhase) -> set[str]:
    """The measures by which the page's comparison finds just the trials that are counted here.

    A study may declare another measure under the same name, and an audit sets rulings aside.
    """
    versions = () if phase.audit else analysis.measures(phase.phase)
    plain = {name: Measure(name) for name in phase.measures}
    return {
        each.name
        for each in versions
        if structs.replace(each.defined.measure, rule="mean", k=None) == plain.get(each.name)
    }


def _twins(record: Record) -> list[list[str]]:
    """Each group of people from whom the very same file was imported."""
    people: dict[str, set[str]] = defaultdict(set)
    for each in standing(record):
        people[each.file_sha256].add(each.person)
    return [sorted(names) for names in people.values() if len(names) > 1]
