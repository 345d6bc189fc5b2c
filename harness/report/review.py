"""Masked review: agreed and disputed results, each reader's totals, and their agreement."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.analysis.rows import Cell, Cells, TrialRow, model_name
from harness.analysis.versions import Analysis, Reviews
from harness.canonical import Json
from harness.judging import agreement
from harness.judging.packets import PhaseReview, plans
from harness.judging.verdicts import (
    REVIEW,
    Found,
    Outcome,
    Reader,
    Verdict,
    every_outcome,
    judged,
    labelled,
    outcomes,
    provisional,
)
from harness.record.record import Record
from harness.record.status import FAILS
from harness.report.section import Section, render
from harness.study.grid import Key
from harness.study.rubric import Rubric

MOST_DISPUTES = 100


@dataclass(frozen=True)
class ReviewedCell(Cell):
    planned: int
    decided: int
    awaiting: int
    failed: int
    unanswered: int
    measures: dict[str, dict[str, int]]
    readers: list[Json]


@dataclass(frozen=True)
class Audit:
    cases: int
    packets: int
    labelled: int


@dataclass(frozen=True)
class ReviewedPhase:
    phase: str
    post_hoc: bool
    rubric: Rubric
    measures: list[str]
    provisional: bool
    packets: dict[str, int]
    cells: list[ReviewedCell]
    agreement: list[Json]
    second_reading: list[Json]
    agreement_by_arm: list[Json] = field(default_factory=list)
    audit: Audit | None = None


@dataclass(frozen=True)
class Review:
    phases: list[ReviewedPhase]
    imports: list[Json]


def reviews(record: Record) -> Reviews:
    """The verdicts, as the analysis takes them."""
    verdicts: Found = defaultdict(dict)
    labels: Found = defaultdict(dict)
    phases, unsettled = plans(record.frozen), False
    for plan in phases:
        found = outcomes(record, plan)
        unsettled |= provisional(plan, found)
        for name, seen in judged(record, plan, found).items():
            verdicts[name] |= seen
        for name, seen in labelled(record, plan, found).items() if plan.audit else ():
            labels[name] |= seen
    return Reviews(
        judged=verdicts,
        rubrics={plan.phase: plan.rubric for plan in phases},
        by_models=any(plan.rubric.reviewers for plan in phases),
        provisional=unsettled,
        audited={plan.phase for plan in phases if plan.audit},
        labelled=labels,
    )


class ReviewSection(Section):
    name = "review"

    def __init__(self, analysis: Analysis) -> None:
        super().__init__(analysis)
        phases = [_phase(self.record, plan, analysis.cells) for plan in plans(analysis.frozen)]
        imports = [
            {"person": a.content["person"], "why": a.content["why"], "path": a.path}
            | {"verdicts": len(a.content["verdicts"])}
            for a in self.record.additions.get(REVIEW, ())
        ]
        self.figures = Review(phases, imports) if phases else None

    def render(self, public: bool) -> str:
        listed = [] if public else [o for o in every_outcome(self.record) if _was_contested(o)]
        listed.sort(key=lambda outcome: outcome.packet.trial.key)
        return render(
            "harness.report",
            "review.html",
            s=self.figures,
            public=public,
            mode=self.record.frozen.mode,
            chain=bool(self.record.frozen.design.hops),
            disputes=listed[:MOST_DISPUTES],
            contested=len(listed),
        )


def _phase(record: Record, plan: PhaseReview, cells: Cells) -> ReviewedPhase:
    found = outcomes(record, plan)
    by_trial = {outcome.packet.trial.key: outcome for outcome in found}
    drawn = {trial.key for trial in plan.sample(plan.rubric.share(None))}
    in_sample = {
        cell: [row for row in rows if row.trial.key in drawn] for cell, rows in cells.items()
    }
    audit = [outcome for outcome in found if outcome.packet.trial.case in plan.audit]
    phase = ReviewedPhase(
        phase=plan.phase,
        post_hoc=plan.post_hoc,
        rubric=plan.rubric,
        measures=plan.rubric.measure_names,
        provisional=provisional(plan, found),
        packets=_standing(found),
        cells=[_cell(plan, cell, rows, by_trial) for cell, rows in in_sample.items() if rows],
        agreement=agreement.between_readers(found),
        second_reading=agreement.with_code(found),
        agreement_by_arm=agreement.by_arm(found),
        audit=Audit(len(plan.audit), len(audit), sum(bool(o.labels) for o in audit))
        if plan.audit
        else None,
    )
    totals = [total for cell in phase.cells for total in cell.readers]
    for row in (*totals, *phase.agreement, *phase.agreement_by_arm, *phase.second_reading):
        for reader in (row[key] for key in ("reader", "first", "second") if key in row):
            reader["model"] = model_name(reader["model"], record.frozen.mode)
    return phase


def _standing(found: Sequence[Outcome]) -> dict[str, int]:
    return {
        "total": len(found),
        "awaiting": sum(not o.deciding for o in found),
        "stuck": sum(o.is_stuck for o in found),
        "disputed": sum(o.is_disputed for o in found),
        "adjudicated": sum(bool(o.rulings) for o in found),
        "read_once": sum(len(o.deciding) == 1 and not o.rulings for o in found),
        "final": sum(o.is_final for o in found),
        "corrected": sum(any(v.corrected for v in o.by_people) for o in found),
        "invalid_verdicts": sum(ask.invalid for o in found for ask in o.asks.values()),
    }


def _cell(
    plan: PhaseReview, cell: Cell, rows: list[TrialRow], by_trial: dict[Key, Outcome]
) -> ReviewedCell:
    """A chain counts once, by its last hop. A failure takes the worse value, as in `judged`."""
    found = [by_trial[row.trial.key] for row in rows if row.trial.key in by_trial]
    failed = sum(row.standing in FAILS for row in rows)
    measures = {}
    for name in plan.rubric.measure_names:
        bounds = Counter(outcome.bounds.get(name) for outcome in found)
        worse = name in plan.rubric.fail_if
        bounds[worse, worse] += failed
        measures[name] = {
            "yes": bounds[True, True],
            "no": bounds[False, False],
            "disputed": bounds[False, True],
        }
    return ReviewedCell(
        **vars(cell),
        planned=len(rows),
        decided=sum(bool(outcome.deciding) for outcome in found),
        awaiting=sum(not outcome.deciding for outcome in found),
        failed=failed,
        unanswered=len(rows) - len(found) - failed,
        measures=measures,
        readers=_totals(plan, found),
    )


def _totals(plan: PhaseReview, found: list[Outcome]) -> list[Json]:
    """Each reader's own verdicts, which no ruling alters."""
    read: dict[Reader, list[tuple[Outcome, Verdict]]] = defaultdict(list)
    for outcome in found:
        for verdict in outcome.readings:
            read[verdict.reader].append((outcome, verdict))
    totals = []
    for reader in sorted(read, key=agreement.reader_order):
        each = [outcome.measures(verdict) for outcome, verdict in read[reader]]
        yes = {name: sum(m[name] for m in each) for name in plan.rubric.measure_names}
        scores = {
            item.name: Counter(verdict.answers[item.name] for _, verdict in read[reader])
            for item in plan.rubric.items
            if item.scale
        }
        scales = {name: dict(sorted(counts.items())) for name, counts in scores.items()}
        totals.append({"reader": reader._asdict(), "n": len(each), "yes": yes, "scales": scales})
    return totals


def _was_contested(outcome: Outcome) -> bool:
    """Disputed now, or it would be but for a ruling, or overruled."""
    everyone = outcome.readings + outcome.rulings
    return outcome.is_disputed or (bool(outcome.rulings) and outcome.differ(everyone))
