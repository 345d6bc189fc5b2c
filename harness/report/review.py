"""Masked review: agreed and disputed results, each reader's totals, and their agreement."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from msgspec import Struct, convert, structs

from harness.analysis.rows import Cell, Cells, TrialRow, model_name
from harness.analysis.versions import Reviews
from harness.canonical import Json
from harness.record.record import Record
from harness.record.status import FAILS
from harness.reviewing import agreement
from harness.reviewing.packets import PhaseReview, plans
from harness.reviewing.verdicts import (
    Found,
    Outcome,
    Reader,
    Verdict,
    by_trial,
    fate,
    labelled,
    observations,
    outcomes,
    provisional,
)
from harness.study.grid import Key, Trial
from harness.study.rubric import FIRST, PREFERRED, SECOND


@dataclass(frozen=True)
class ReviewedCell(Cell):
    planned: int
    decided: int
    awaiting: int
    failed: int
    unanswered: int
    measures: dict[str, dict[str, int]]
    readers: list[Json]
    ruled: dict[str, dict[str, int]]
    """Of each measure's `yes` and `no`: those that a ruling gave, and the readers had not."""


@dataclass(frozen=True)
class PairedCell(Cell):
    """The pairs of one provider. It has no arm."""

    planned: int
    won: dict[str, int]
    """By arm."""
    tied: int
    disputed: int
    awaiting: int
    unanswered: int
    """A side is lost, or still to be run."""
    failed: int
    """Of those won or tied: a side counts with no answer, so nobody was asked."""
    identical: int
    """Of those tied: the two answers are the same, so nobody was asked."""
    ruled: int
    """Of those won or tied."""


@dataclass(frozen=True)
class PairReader:
    """One reader's own verdicts on pairs, which no ruling alters."""

    reader: Json
    n: int
    won: dict[str, int]
    tied: int
    picked_first: int
    picked_second: int
    """By position. A model makes two picks on each pair."""
    order_decided: int | None
    """Of a model's ties: the pairs on which it answered otherwise in the other order."""


@dataclass(frozen=True)
class Pairwise:
    cells: list[PairedCell]
    readers: list[PairReader]


@dataclass(frozen=True)
class SpotCheck:
    cases: int
    packets: int
    labelled: int


class RecordedItem(Struct, frozen=True):
    name: str
    question: str
    scale: tuple[str, ...]
    at_least: int | None
    check: str | None


class RecordedRubric(Struct, frozen=True):
    """The keys of `[review]` that the summary holds."""

    reviewers: tuple[str, ...]
    instructions: str
    show: tuple[str, ...]
    facts: str | None
    criteria: str | None
    items: tuple[RecordedItem, ...]
    pass_if: tuple[str, ...]
    fail_if: tuple[str, ...]
    hops: Literal["final", "all"]
    sample: float | dict[str, float]
    hide: tuple[str, ...]
    redact: tuple[str, ...]
    audit: int | None
    compare: tuple[str, ...]


@dataclass(frozen=True)
class ReviewedPhase:
    phase: str
    post_hoc: bool
    rubric: RecordedRubric
    measures: list[str]
    provisional: bool
    packets: dict[str, int]
    cells: list[ReviewedCell]
    agreement: list[Json]
    second_reading: list[Json]
    agreement_by_arm: list[Json] = field(default_factory=list)
    audit: SpotCheck | None = None
    pairs: Pairwise | None = None
    """Of a pairwise review, in place of `cells`."""


@dataclass(frozen=True)
class Review:
    phases: list[ReviewedPhase]
    imports: list[Json]


def reviews(record: Record) -> Reviews:
    """The verdicts, as the analysis takes them."""
    verdicts: Found = defaultdict(dict)
    labels: Found = defaultdict(dict)
    phases, unsettled, judges = plans(record.frozen), False, {}
    for plan in phases:
        found = outcomes(record, plan)
        unsettled |= provisional(plan, found)
        if not plan.spot_check and (not found or provisional(plan, found)):
            judges[plan.phase] = plan.rubric.reviewers
        for name, seen in observations(record, plan, found).items():
            verdicts[name] |= seen
        for name, seen in labelled(record, plan, found).items() if plan.spot_check else ():
            labels[name] |= seen
    return Reviews(
        verdicts=verdicts,
        rubrics={plan.phase: plan.rubric for plan in phases},
        by_models=any(plan.rubric.reviewers for plan in phases),
        provisional=unsettled,
        spot_checked={plan.phase for plan in phases if plan.spot_check},
        labelled=labels,
        judges=judges,
    )


def sampled(plan: PhaseReview, cells: Cells) -> Cells:
    drawn = {trial.key for trial in plan.sample(plan.rubric.share(None))}
    return {
        cell: kept
        for cell, rows in cells.items()
        if (kept := [row for row in rows if row.trial.key in drawn])
    }


def reviewed_phase(record: Record, plan: PhaseReview, cells: Cells) -> ReviewedPhase:
    found = outcomes(record, plan)
    outcome_of = by_trial(found)
    in_sample = sampled(plan, cells)
    pairs = _pairwise(record, plan, in_sample, found) if plan.rubric.compare else None
    audit = [outcome for outcome in found if outcome.packet.trial.case in plan.spot_check]
    in_force = structs.replace(plan.rubric, **structs.asdict(plan.presentation))
    phase = ReviewedPhase(
        phase=plan.phase,
        post_hoc=plan.post_hoc,
        rubric=convert(in_force, RecordedRubric, from_attributes=True),
        measures=plan.rubric.measure_names,
        provisional=provisional(plan, found),
        packets=packet_counts(found),
        cells=[]
        if pairs
        else [reviewed_cell(plan, *each, outcome_of) for each in in_sample.items()],
        agreement=agreement.between_readers(found),
        second_reading=agreement.with_code(found),
        agreement_by_arm=agreement.by_arm(found),
        audit=SpotCheck(len(plan.spot_check), len(audit), sum(bool(o.labels) for o in audit))
        if plan.spot_check
        else None,
        pairs=pairs,
    )
    totals = [total for cell in phase.cells for total in cell.readers]
    totals += map(vars, pairs.readers if pairs else ())
    for row in (*totals, *phase.agreement, *phase.agreement_by_arm, *phase.second_reading):
        for reader in (row[key] for key in ("reader", "first", "second") if key in row):
            reader["model"] = model_name(reader["model"], record.frozen.mode)
    return phase


def packet_counts(found: Sequence[Outcome]) -> dict[str, int]:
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


def reviewed_cell(
    plan: PhaseReview, cell: Cell, rows: list[TrialRow], outcome_of: dict[Key, Outcome]
) -> ReviewedCell:
    """Count a chain once, by its last hop. A failure takes the worse value, as in figures."""
    found = [outcome_of[row.trial.key] for row in rows if row.trial.key in outcome_of]
    failed = sum(row.standing in FAILS for row in rows)
    measures, ruled = {}, {}
    for name in plan.rubric.measure_names:
        bounds = Counter(outcome.bounds.get(name) for outcome in found)
        worse = name in plan.rubric.fail_if
        bounds[worse, worse] += failed
        measures[name] = {
            "yes": bounds[True, True],
            "no": bounds[False, False],
            "disputed": bounds[False, True],
        }
        by_ruling = Counter(o.bounds[name] for o in found if _was_ruled(o, name))
        ruled[name] = {"yes": by_ruling[True, True], "no": by_ruling[False, False]}
    return ReviewedCell(
        **vars(cell),
        planned=len(rows),
        decided=sum(bool(outcome.deciding) for outcome in found),
        awaiting=sum(not outcome.deciding for outcome in found),
        failed=failed,
        unanswered=len(rows) - len(found) - failed,
        measures=measures,
        readers=_totals(plan, found),
        ruled=ruled,
    )


def _was_ruled(outcome: Outcome, name: str) -> bool:
    """Whether rulings gave the measure a value on which the readers had not agreed."""
    if not outcome.rulings:
        return False
    by_readers = replace(outcome, by_people=[v for v in outcome.readings if v.reader.is_person])
    return by_readers.bounds.get(name) != outcome.bounds[name]


def by_reader(found: Sequence[Outcome]) -> dict[Reader, list[tuple[Outcome, Verdict]]]:
    read: dict[Reader, list[tuple[Outcome, Verdict]]] = defaultdict(list)
    for outcome in found:
        for verdict in outcome.readings:
            read[verdict.reader].append((outcome, verdict))
    return {reader: read[reader] for reader in sorted(read, key=agreement.reader_order)}


def _totals(plan: PhaseReview, found: list[Outcome]) -> list[Json]:
    """Each reader's own verdicts, which no ruling alters."""
    totals = []
    for reader, read in by_reader(found).items():
        each = [outcome.measures(verdict) for outcome, verdict in read]
        yes = {name: sum(m[name] for m in each) for name in plan.rubric.measure_names}
        scores = {
            item.name: Counter(verdict.answers[item.name] for _, verdict in read)
            for item in plan.rubric.items
            if item.scale
        }
        scales = {name: dict(sorted(counts.items())) for name, counts in scores.items()}
        totals.append({"reader": reader._asdict(), "n": len(each), "yes": yes, "scales": scales})
    return totals


def _pairwise(record: Record, plan: PhaseReview, cells: Cells, found: list[Outcome]) -> Pairwise:
    """A pair goes in the cell of its first arm's trial. A chain counts once, by its last hop."""
    outcome_of = by_trial(found)
    partners = {first.key: second for first, second in plan.groups(plan.rubric.share(None))}
    tallies = [
        paired_cell(
            record, plan, cell, [(r.trial, partners[r.trial.key]) for r in rows], outcome_of
        )
        for cell, rows in cells.items()
        if cell.arm == plan.rubric.compare[0]
    ]
    return Pairwise(tallies, [pair_reader(plan, *each) for each in by_reader(found).items()])


def paired_cell(
    record: Record,
    plan: PhaseReview,
    cell: Cell,
    pairs: list[tuple[Trial, Trial]],
    outcome_of: dict[Key, Outcome],
) -> PairedCell:
    found = [outcome_of[first.key] for first, _ in pairs if first.key in outcome_of]
    settled = [outcome for outcome in found if outcome.deciding and not outcome.is_disputed]
    winners = Counter(outcome.winner(outcome.deciding[0]) for outcome in settled)
    failed, identical = 0, sum(plan.is_identical(record, pair) for pair in pairs)
    for pair in pairs:
        fates = {trial.arm: fate(record, trial) for trial in pair}
        if {*fates.values()} in ({"failed"}, {"failed", "answered"}):
            winners[next((arm for arm, its in fates.items() if its == "answered"), None)] += 1
            failed += 1
    return PairedCell(
        **vars(replace(cell, arm=None)),
        planned=len(pairs),
        won={arm: winners[arm] for arm in plan.rubric.compare},
        tied=winners[None] + identical,
        disputed=sum(outcome.is_disputed for outcome in found),
        awaiting=sum(not outcome.deciding for outcome in found),
        unanswered=len(pairs) - len(found) - failed - identical,
        failed=failed,
        identical=identical,
        ruled=sum(any(_was_ruled(side, PREFERRED) for side in o.sides) for o in settled),
    )


def pair_reader(
    plan: PhaseReview, reader: Reader, read: list[tuple[Outcome, Verdict]]
) -> PairReader:
    winners = Counter(outcome.winner(verdict) for outcome, verdict in read)
    picks = Counter(pick for _, v in read for pick in v.picks or [v.answers[PREFERRED]])
    return PairReader(
        reader=reader._asdict(),
        n=len(read),
        won={arm: winners[arm] for arm in plan.rubric.compare},
        tied=winners[None],
        picked_first=picks[FIRST],
        picked_second=picks[SECOND],
        order_decided=None if reader.is_person else sum(v.turned_on_order for _, v in read),
    )
