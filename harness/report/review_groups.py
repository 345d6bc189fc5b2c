"""The trials behind each count of a review.

Each figure is made again of one trial or packet alone, which is in the group if it adds to the
count. So a count and the trials that it leads to cannot come to mean different things.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from harness.analysis.rows import Cells, model_name
from harness.canonical import Json
from harness.record.record import Record
from harness.report.review import (
    PairedCell,
    ReviewedCell,
    by_reader,
    packet_counts,
    pair_reader,
    paired_cell,
    reviewed_cell,
    sampled,
)
from harness.report.section import Member
from harness.report.wording import groups as titles
from harness.reviewing import agreement
from harness.reviewing.asking import MOST_ASKS
from harness.reviewing.packets import PhaseReview
from harness.reviewing.verdicts import Outcome, by_trial, call_id, outcomes
from harness.study.grid import Trial
from harness.study.rubric import PREFERRED

Counts = Iterable[tuple[str, int]]
"""Each after the title of its group."""


def review_groups(record: Record, plan: PhaseReview, cells: Cells) -> Iterator[Member]:
    found = outcomes(record, plan)
    outcome_of = by_trial(found)
    partners = {pair[0].key: pair for pair in plan.groups(plan.rubric.share(None))}
    calls = defaultdict(list)
    for attempt in record.every_attempt():
        calls[attempt.trial].append(titles.side_call(attempt.provider, attempt.status))

    def members(counts: Counts, trials: Sequence[Trial]) -> Iterator[Member]:
        return ((title, trial.key) for title, count in counts if count for trial in trials)

    for outcome in found:
        asks = product((False, True), range(1, MOST_ASKS + 1))
        made = [(title, 1) for ask in asks for title in calls[call_id(outcome.packet, *ask)]]
        counts = (*made, *_of_packet(plan, outcome, record.frozen.mode))
        yield from members(counts, [side.trial for side in outcome.sides])
    for cell, rows in sampled(plan, cells).items():
        for row in rows:
            yield from members([(titles.DRAWN, row.trial.case in plan.spot_check)], [row.trial])
            if not plan.rubric.compare:
                alone = reviewed_cell(plan, cell, [row], outcome_of)
                yield from members(_of_trial(alone, record.frozen.mode), [row.trial])
            elif pair := partners.get(row.trial.key):
                paired = paired_cell(record, plan, cell, [(pair[0], pair[1])], outcome_of)
                yield from members(_of_pair(paired), pair)


def _named(reader: Json, mode: str) -> Json:
    return reader | {"model": model_name(reader["model"], mode)}


def _of_packet(plan: PhaseReview, outcome: Outcome, mode: str) -> Counts:
    yield from ((titles.PACKETS[key], count) for key, count in packet_counts([outcome]).items())
    yield titles.LABELLED, outcome.trial.case in plan.spot_check and bool(outcome.labels)
    for row in (*agreement.between_readers([outcome]), *agreement.with_code([outcome])):
        row |= {key: _named(row[key], mode) for key in ("first", "second") if key in row}
        for key in ("agreed", "only_first", "only_second"):
            yield titles.agreement(row, key), row[key]
    for reader, read in by_reader([outcome]).items() if plan.rubric.compare else ():
        own = pair_reader(plan, reader, read)
        counts = {f"{arm} won": count for arm, count in own.won.items()} | {
            "tied": own.tied,
            "picked the first": own.picked_first,
            "picked the second": own.picked_second,
            "order decided": own.order_decided or 0,
        }
        for answer, count in counts.items():
            yield titles.said(_named(own.reader, mode), PREFERRED, answer), count


def _of_trial(alone: ReviewedCell, mode: str) -> Counts:
    yield titles.UNDECIDED, alone.awaiting
    yield from ((titles.PACKETS[key], vars(alone)[key]) for key in ("failed", "unanswered"))
    for ruled, measures in ((False, alone.measures), (True, alone.ruled)):
        for name, counts in measures.items():
            yield from ((titles.result(name, value, ruled), n) for value, n in counts.items())
    for total in alone.readers:
        reader = _named(total["reader"], mode)
        yield from ((titles.said(reader, name, "yes"), n) for name, n in total["yes"].items())
        for name, scores in total["scales"].items():
            yield from ((titles.said(reader, name, f"scored {s}"), n) for s, n in scores.items())


def _of_pair(alone: PairedCell) -> Counts:
    for key in ("failed", "unanswered", "identical"):
        yield titles.PACKETS[key], vars(alone)[key]
    yield titles.UNDECIDED, alone.awaiting
    yield from ((titles.result(PREFERRED, f"{arm} won"), n) for arm, n in alone.won.items())
    for key in ("planned", "tied", "disputed", "ruled"):
        yield titles.result(PREFERRED, key), vars(alone)[key]
