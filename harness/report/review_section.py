"""The review's part of the page. Its figures are in `review`."""

from collections import defaultdict

from msgspec import structs

from harness.analysis.versions import Analysis
from harness.record.record import Record
from harness.report.review import Review, ReviewedPhase, reviewed_phase
from harness.report.section import Aside, Section, render
from harness.reviewing.packets import plans
from harness.reviewing.verdicts import REVIEW, Outcome, Verdict, by_trial, every_outcome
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
        imports = [
            {"person": a.content["person"], "why": a.content["why"], "path": a.path}
            | {"verdicts": len(a.content["verdicts"])}
            for a in self.record.additions.get(REVIEW, ())
        ]
        self._linked = {phase.phase: _linkable(analysis, phase) for phase in phases}
        self.figures = Review(phases, imports) if phases else None

    def readings(self) -> dict[Key, str]:
        """By trial: what each reader said. A published page never has these."""
        return {
            key: Aside("\n".join(_reading(side, v) for v in side.readings + side.rulings))
            for key, side in by_trial(every_outcome(self.record)).items()
        }

    def render(self, public: bool) -> str:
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
            twins=_twins(self.record),
        )


def _reading(outcome: Outcome, verdict: Verdict) -> str:
    who = verdict.reader.name + ", ruling" * (verdict in outcome.rulings)
    if outcome.packet.rubric.compare:
        said = f"preferred {winner}" if (winner := outcome.winner(verdict)) else "a tie"
    else:
        said = ", ".join(f"{q.name} = {verdict.answers[q.name]}" for q in outcome.packet.questions)
    note = " ".join(verdict.note.split())
    cut = note[:_LONGEST_NOTE] + "\u2026" * (len(note) > _LONGEST_NOTE)
    return f"{who}: {said}." + (note and f" \u201c{cut}\u201d")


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
    for added in record.additions.get(REVIEW, ()):
        people[added.content["file_sha256"]].add(added.content["person"])
    return [sorted(names) for names in people.values() if len(names) > 1]
