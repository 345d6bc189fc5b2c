"""The verdicts of models and people, and what they come to.

A dispute is kept as both values, never averaged or put to a vote. Only a scale's score is a mean
over readers; and under an audit, where the models are corrected rather than overruled.

Models tend to favour one position, so a model judges each pair in both orders. Its verdict names a
winner only if both orders name the same answer, and is a tie otherwise.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Final, Literal, NamedTuple

from harness.analysis.measures import AWAITING, Observation
from harness.errors import VerificationError
from harness.record.attempt import Attempt
from harness.record.record import Record
from harness.record.status import FAILS, Status
from harness.reviewing.asking import Asking, recorded
from harness.reviewing.packets import Packet, PhaseReview, packets, plans
from harness.reviewing.submissions import Role, standing, submissions
from harness.study.grid import Key, Trial
from harness.study.rubric import FIRST, KEPT, PREFERRED, SECOND, TIE, YES, fact_name

VERDICT: Final = "verdict"
ADJUDICATION: Final = "adjudication"
NOTE = "note"
NO_PARTNER = "no-partner"
"""Why a trial has no value: the other side of its pair was lost."""
_SWAPPED = {FIRST: SECOND, SECOND: FIRST, TIE: TIE}


class Reader(NamedTuple):
    name: str
    is_person: bool
    model: str | None = None


@dataclass(frozen=True)
class Verdict:
    reader: Reader
    answers: Mapping[str, str]
    note: str = ""
    role: Role = VERDICT
    corrected: bool = False
    picks: tuple[str, ...] = ()
    """Of a model on a pair: the position that it picked in each order."""

    @property
    def turned_on_order(self) -> bool:
        return bool(self.picks) and self.picks[0] != _SWAPPED[self.picks[1]]


@dataclass(frozen=True)
class Hearing:
    """Where one model stands on one packet."""

    orders: tuple[Asking[Verdict], ...]
    """As the packet is shown and, for a pair, with its answers swapped."""

    @cached_property
    def verdict(self) -> Verdict | None:
        given = [each.verdict for each in self.orders if each.verdict]
        if len(given) < len(self.orders):
            return None
        return _of_both_orders(*given) if given[1:] else given[0]

    @property
    def is_stuck(self) -> bool:
        return any(not (each.verdict or each.is_due) for each in self.orders)

    @property
    def is_due(self) -> bool:
        """One order is of no use without the other."""
        return not (self.verdict or self.is_stuck)

    @property
    def invalid(self) -> int:
        return sum(each.invalid for each in self.orders)


def _of_both_orders(shown: Verdict, swapped: Verdict) -> Verdict:
    later = swapped.note and f"With the two answers swapped: {swapped.note}"
    picks = shown.answers[PREFERRED], swapped.answers[PREFERRED]
    both = replace(shown, note="\n".join(filter(None, (shown.note, later))), picks=picks)
    return replace(both, answers={PREFERRED: TIE}) if both.turned_on_order else both


def call_id(packet: Packet, swapped: bool, ask: int) -> str:
    order = "-swapped" if swapped else ""
    again = f"-{ask}" if ask > 1 else ""
    return f"_review-{packet.id}{order}{again}"


def heard(record: Record, packet: Packet, reviewer: str) -> Hearing:
    def read(reply: Attempt) -> Verdict:
        value = (reply.answer() or {})["value"]
        answers = {q.name: _spelt(value[q.name]) for q in packet.questions}
        return Verdict(Reader(reviewer, False, reply.model), answers, value.get(NOTE, ""))

    ids = (partial(call_id, packet, bool(order)) for order in range(len(packet.answers)))
    return Hearing(tuple(recorded(record, reviewer, each, read) for each in ids))


def _spelt(answer: str | float) -> str:
    """JSON Schema takes 2.0 for the integer 2."""
    return answer if isinstance(answer, str) else str(int(answer))


def check_imports(record: Record) -> None:
    """Raise VerificationError unless each person's verdict fits a packet of this record."""
    if not (imports := submissions(record)):
        return
    known = {packet.id: packet for plan in plans(record.frozen) for packet in packets(record, plan)}
    for each in imports:
        path, verdicts = each.added.path, each.content.verdicts
        named = {row.packet for row in verdicts} | {row.packet for row in each.content.remarks}
        if unknown := sorted(named - known.keys()):
            raise VerificationError(f"{path}: this study has no packet {unknown[0]}")
        for row in verdicts:
            if any(row.answers.get(q.name) not in q.options for q in known[row.packet].questions):
                raise VerificationError(
                    f"{path}: the verdict on {row.packet} does not fit the rubric"
                )


class People:
    """What people have imported. A correction takes the place of that person's earlier word."""

    def __init__(self, record: Record) -> None:
        self._given: dict[str, dict[tuple[str, str], Verdict]] = defaultdict(dict)
        self.remarks: dict[str, list[tuple[str, str]]] = defaultdict(list)
        """By packet, each person who left it unjudged with a note, and that note."""
        self.names: set[str] = set()
        for imported in standing(record):
            reader = Reader(imported.person, True)
            for row in imported.verdicts:
                given, key = self._given[row.packet], (reader.name, row.role)
                given[key] = Verdict(reader, row.answers, row.note, row.role, key in given)
            for remark in imported.remarks:
                self.remarks[remark.packet].append((reader.name, remark.note))
            self.names.add(reader.name)

    def on(self, packet: Packet) -> list[Verdict]:
        verdicts = list(self._given.get(packet.id, {}).values())
        for verdict in verdicts:
            if any(verdict.answers.get(q.name) not in q.options for q in packet.questions):
                raise VerificationError(
                    f"the verdict of {verdict.reader.name} on {packet.id} does not fit the rubric"
                )
        return verdicts


Bounds = tuple[bool, bool]
"""A measure with disputes counted as no, and as yes."""


@dataclass(frozen=True)
class Outcome:
    """One packet and all that has been said of it."""

    packet: Packet
    asks: dict[str, Hearing]
    by_people: list[Verdict]
    remarks: list[tuple[str, str]]
    """Each person who left it unjudged with a note, and that note."""
    side: int = 0
    """Which of the packet's answers its measures are of."""

    @property
    def trial(self) -> Trial:
        return self.packet.answers[self.side].trial

    @property
    def sides(self) -> list["Outcome"]:
        """It once for each of the packet's trials."""
        numbers = range(len(self.packet.answers))
        return [self if n == self.side else replace(self, side=n) for n in numbers]

    @cached_property
    def readings(self) -> list[Verdict]:
        """The independent verdicts. An adjudicator has seen these, and so is not among them."""
        by_models = [ask.verdict for ask in self.asks.values() if ask.verdict]
        return by_models + [v for v in self.by_people if v.role == VERDICT]

    @cached_property
    def rulings(self) -> list[Verdict]:
        return [v for v in self.by_people if v.role == ADJUDICATION]

    @cached_property
    def deciding(self) -> list[Verdict]:
        """The rulings, or else the readings once every assigned model has given one."""
        complete = all(ask.verdict for ask in self.asks.values())
        return self.rulings or (self.readings if complete else [])

    def measures(self, verdict: Verdict) -> dict[str, bool]:
        if self.packet.rubric.compare:
            return {PREFERRED: verdict.answers[PREFERRED] == (FIRST, SECOND)[self.side]}
        return self.packet.rubric.measures(verdict.answers, self.packet.cells)

    def winner(self, verdict: Verdict) -> str | None:
        """Of a pair: the arm that this verdict prefers, if any."""
        return next((s.trial.arm for s in self.sides if s.measures(verdict)[PREFERRED]), None)

    def unmasked(self, verdict: Verdict) -> Mapping[str, str]:
        """Its answers, with the arm in place of its position in a pair."""
        is_pair = self.packet.rubric.compare
        return {PREFERRED: self.winner(verdict) or TIE} if is_pair else verdict.answers

    @cached_property
    def bounds(self) -> dict[str, Bounds]:
        """By measure. Empty while the packet awaits review."""
        each = [self.measures(verdict) for verdict in self.deciding]
        names = self.packet.rubric.measure_names if each else []
        return {name: (all(m[name] for m in each), any(m[name] for m in each)) for name in names}

    def means(self, verdicts: Sequence[Verdict], names: Iterable[str]) -> dict[str, float]:
        """Of these measures over these readers. With no reader, each is midway."""
        rubric, cells = self.packet.rubric, self.packet.cells
        each: list[Mapping[str, float]] = [
            {**self.measures(v), **rubric.scored(v.answers, cells)} for v in verdicts
        ]
        return {name: sum(m[name] for m in each) / len(each) if each else 0.5 for name in names}

    @property
    def labels(self) -> list[Verdict]:
        """The verdicts of people who had not first ruled on it, and so seen the others."""
        roles = {v.reader: v.role for v in reversed(self.by_people)}
        return [v for v in self.by_people if v.role == roles[v.reader] == VERDICT]

    @property
    def awaits_a_model(self) -> bool:
        return not self.rulings and any(ask.is_due for ask in self.asks.values())

    @cached_property
    def fact_states(self) -> list[set[str]]:
        """For each fact, what the deciding readers found."""
        numbers = range(1, len(self.packet.facts) + 1)
        return [{verdict.answers[fact_name(n)] for verdict in self.deciding} for n in numbers]

    def differ(self, verdicts: list[Verdict]) -> bool:
        """Say whether they differ on any measure, any one fact or any one criterion."""
        if self.packet.rubric.compare:
            return len({verdict.answers[PREFERRED] for verdict in verdicts}) > 1
        parts = [question.name for question in self.packet.questions if question.is_fact]
        parts += self.packet.rubric.criteria_of(self.packet.cells)
        each = [
            (self.measures(v), [v.answers[part] in (KEPT, YES) for part in parts]) for v in verdicts
        ]
        return any(other != each[0] for other in each)

    @cached_property
    def is_disputed(self) -> bool:
        return self.differ(self.deciding)

    @property
    def was_contested(self) -> bool:
        """Disputed now, or it would be but for a ruling, or overruled."""
        return self.is_disputed or bool(self.rulings and self.differ(self.readings + self.rulings))

    @property
    def undisputed(self) -> dict[str, str]:
        """In a contested packet, the answers that everyone gave. A ruling may leave them be."""
        given = self.readings + self.rulings if self.was_contested else []
        found = {q.name: {v.answers[q.name] for v in given} for q in self.packet.questions}
        return {name: answers.pop() for name, answers in found.items() if len(answers) == 1}

    @property
    def is_stuck(self) -> bool:
        """A reviewer has used up its asks, so only a ruling can decide."""
        return not self.rulings and any(ask.is_stuck for ask in self.asks.values())

    @property
    def is_final(self) -> bool:
        return any(v.reader.is_person for v in self.deciding) and not self.is_disputed


def outcomes(record: Record, plan: PhaseReview) -> list[Outcome]:
    people = People(record)
    return [
        Outcome(
            packet,
            asks={name: heard(record, packet, name) for name in packet.reviewers},
            by_people=people.on(packet),
            remarks=people.remarks[packet.id],
        )
        for packet in packets(record, plan)
    ]


def every_outcome(record: Record) -> list[Outcome]:
    """Of all phases, in the order of the packets' ids."""
    found = (outcome for plan in plans(record.frozen) for outcome in outcomes(record, plan))
    return sorted(found, key=lambda outcome: outcome.packet.id)


def judged_phases(record: Record) -> set[str]:
    """Name the phases in which a model or a person has given a verdict, withdrawn or not."""
    imports = [each.content for each in submissions(record)]
    handed_in = {row.packet for each in imports for row in each.verdicts}
    handed_in.update(row.packet for each in imports for row in each.remarks)
    return {
        outcome.trial.phase
        for outcome in every_outcome(record)
        if outcome.packet.id in handed_in
        or any(order.verdict for hearing in outcome.asks.values() for order in hearing.orders)
    }


def by_trial(found: Iterable[Outcome]) -> dict[Key, Outcome]:
    """Each outcome once for each of its packet's trials."""
    return {side.trial.key: side for outcome in found for side in outcome.sides}


Fate = Literal["answered", "failed", "lost", "pending"]


def fate(record: Record, trial: Trial) -> Fate:
    """It has failed if it, or an earlier hop of its chain, counts without having answered."""
    keys = trial.chain
    results = [record.result(key) for key in keys]
    if any(result and result.status in FAILS for result in results):
        return "failed"
    if results[-1] and results[-1].status is Status.ACCEPTED:
        return "answered"
    unanswered = (key for key, result in zip(keys, results, strict=True) if not result)
    return "lost" if any(map(record.since_mend, unanswered)) else "pending"


Found = dict[str, dict[Key, Observation]]
"""By measure and trial. A trial outside the sample is absent."""


def observations(record: Record, plan: PhaseReview, found: Sequence[Outcome]) -> Found:
    """What the deciding readers found or, under an audit, the models alone."""
    seen = _unread(record, plan, plan.groups(plan.rubric.share(None)))
    for outcome in by_trial(found).values():
        spans: dict[str, Observation] = {}
        if plan.spot_check and not outcome.awaits_a_model:
            models = [verdict for verdict in outcome.readings if not verdict.reader.is_person]
            spans |= {name: (v, v) for name, v in outcome.means(models, seen).items()}
        elif outcome.deciding and not plan.spot_check:
            scores = outcome.means(outcome.deciding, plan.rubric.scores)
            spans |= {**outcome.bounds, **{name: (v, v) for name, v in scores.items()}}
        for name, span in spans.items():
            seen[name][outcome.trial.key] = span
    return seen


def labelled(record: Record, plan: PhaseReview, found: Sequence[Outcome]) -> Found:
    """What people found in the audit's cases."""
    seen = _unread(record, plan, [g for g in plan.groups(1) if g[0].case in plan.spot_check])
    for outcome in by_trial(found).values():
        if outcome.trial.case in plan.spot_check and outcome.labels:
            for name, value in outcome.means(outcome.labels, seen).items():
                seen[name][outcome.trial.key] = value, value
    return seen


def _unread(record: Record, plan: PhaseReview, groups: list[tuple[Trial, ...]]) -> Found:
    """A failure has nothing to review. As it fails every check, so it takes the worse value."""
    rubric, fates = plan.rubric, {t.key: fate(record, t) for group in groups for t in group}
    if rubric.compare:
        sides = (side for a, b in groups for side in ((a.key, b.key), (b.key, a.key)))
        seen = {own: _unjudged(fates[own], fates[other]) for own, other in sides}
        tied = (trial.key for pair in groups if plan.is_identical(record, pair) for trial in pair)
        return {PREFERRED: seen | dict.fromkeys(tied, (False, False))}
    items = {name: name for name in rubric.measure_names}
    items |= rubric.scores
    return {
        name: {
            key: (item in rubric.fail_if,) * 2 if its == "failed" else AWAITING
            for key, its in fates.items()
        }
        for name, item in items.items()
    }


def _unjudged(own: Fate, other: Fate) -> Observation:
    """Any answer beats a failure, and two failures tie."""
    if "lost" in (own, other):
        return NO_PARTNER
    if "pending" in (own, other) or own == other == "answered":
        return AWAITING
    return (own == "answered",) * 2


def provisional(plan: PhaseReview, found: Sequence[Outcome]) -> bool:
    """Whether a person has yet to settle any packet or, under an audit, to label one of its own."""
    if not plan.spot_check:
        return not all(outcome.is_final for outcome in found)
    return any(
        o.awaits_a_model or (o.packet.trial.case in plan.spot_check and not o.labels) for o in found
    )
