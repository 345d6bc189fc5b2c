"""Where a sequential hypothesis stands: which look each trial is in, and what the looks decided.

A decision is a function of the record alone, so a sweep, a report and a verifier all reach the same
one. No call of a look starts until the look before it is decided, and the attempts that settle a
trial are fixed by rule. So neither the order of finishing nor a later attempt can change it.
"""

import bisect
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from harness.analysis.measures import Sample, define, differences, matched, sample
from harness.analysis.rows import PENDING, TrialRow, read_rows
from harness.record.attempt import MOST_ATTEMPTS, Attempt, attempt_name
from harness.record.mending import unanswered
from harness.record.record import Record
from harness.record.status import Flag, Status
from harness.study.config import compares_arms
from harness.study.design import Design
from harness.study.draws import unit_of
from harness.study.frozen import callees
from harness.study.grid import Key, Trial, interleave
from harness.study.hypotheses import members
from harness.study.manifest import Mend
from harness.study.scope import PlannedTest, in_scope, planned_tests

if TYPE_CHECKING:
    from harness.analysis.sequential import Look

RETRIED = frozenset({Status.USAGE_LIMIT, Status.INTERRUPTED, Flag.OUTAGE, Flag.UNSERVED})
"""These say nothing of the answer. To retry any other loss would be to choose among answers."""


class Series:
    """The looks of one provider, pair or pool, at the test that its phase began with."""

    def __init__(self, record: Record, design: Design, test: PlannedTest) -> None:
        from harness.analysis.sequential import sizes

        self._record, self._design, self.test = record, design, test
        self.hypothesis, self.alpha = test.hypothesis, test.hypothesis.tail / test.family_size
        self._trials = trials_of(test, record.frozen.trials.values())
        # One stand-in for each unit, or a large cluster would tend to come early.
        firsts = (t._replace(case=unit_of(design, t.case)) for t in self._trials if t.repeat == 1)
        self.units = list(dict.fromkeys(t.case for t in interleave(firsts, design.config)))
        self.sizes = sizes(len(self.units))
        numbers = {unit: 1 + bisect.bisect(self.sizes, n) for n, unit in enumerate(self.units)}
        self.look_of = {t.key: numbers[unit_of(design, t.case)] for t in self._trials}
        self._rows: dict[Key, TrialRow] = {}
        self._looks: list[Look] = []
        self._awaited = self._in_look(1)
        self.waits_for: list[Mend] = []
        """Providers that hold up its first look. Mending one later would reopen the look."""

    def settling(self, key: Key) -> list[Attempt]:
        """Return a trial's attempts up to the one that settles it, or none if none has yet."""
        attempts, calls = self._record.since_mend(key), 0
        if attempts and not attempts[-1].receipt_sha256:
            if self._record.is_running(key):
                attempts = attempts[:-1]
            else:
                self._record.reread(key)
                attempts = self._record.since_mend(key)
        for number, attempt in enumerate(attempts, 1):
            if {Flag.GRADED_LATER, Flag.UNSERVED}.isdisjoint(attempt.flags):
                calls += 1
            is_retried = not RETRIED.isdisjoint((attempt.status, *attempt.flags))
            again = is_retried and calls < self._design.config.limits.max_attempts
            is_last = attempt.name == attempt_name(MOST_ATTEMPTS)
            # An answer that was paid for and awaits its grade is not lost.
            if attempt.counts or is_last or not (again or attempt.ungraded()):
                return attempts[:number]
        return []

    @property
    def looks(self) -> list["Look"]:
        """Those that are decided. Asked before every call, so it reads only awaited trials."""
        while not (self._has_stopped() or self.waits_for):
            while self._awaited and self._settle(self._awaited[-1]):
                self._awaited.pop()
            if not (self._awaited or self._looks):
                failing = unanswered(self._record.frozen, self._record.since_mend)
                self.waits_for = [each for each in failing if each in self.called]
            if self._awaited or self.waits_for:
                break
            self._looks = self.decide(matched(self.sides()), len(self._looks) + 1)
            self._awaited = self._in_look(len(self._looks) + 1)
        return self._looks

    @property
    def has_stopped(self) -> bool:
        return bool(self.looks) and self._has_stopped()

    @cached_property
    def called(self) -> set[Mend]:
        """Who answers or judges its trials."""
        source = self._record.frozen.source
        return {Mend(name, t.phase) for t in self._trials for name in callees(source(t), t)}

    def _has_stopped(self) -> bool:
        return bool(self._looks) and self._looks[-1].decision != "go-on"

    def _in_look(self, number: int) -> list[Trial]:
        return [trial for trial in self._trials if self.look_of[trial.key] == number]

    def _settle(self, trial: Trial) -> bool:
        trials = self._record.frozen.trials
        chain = [*(trials[trial.at_hop(hop)] for hop in range(1, trial.hop or 1)), trial]
        if (row := read_rows(chain, self.settling)[trial.key]).standing != PENDING:
            self._rows[trial.key] = row
        return trial.key in self._rows

    def sides(self) -> list[Sample]:
        """The observations of the trials that are settled."""
        hypothesis, frozen = self.hypothesis, self._record.frozen
        factor = "arm" if compares_arms(self._design.config, hypothesis) else "provider"
        rows = [
            row
            for t in self._trials
            if (row := self._rows.get(t.key))
            and (t.hop or 0) == len(frozen.source(t).hops)
            and in_scope(hypothesis, t.phase, t.block, t.provider, t.arm)
        ]
        defined = define(self._design)[hypothesis.measure]
        samples = []
        for names in map(members, hypothesis.compare):
            own = [row for row in rows if getattr(row.trial, factor) in names]
            samples.append(sample(defined, own, frozen, {}, hypothesis.pool, len(names)))
        return samples

    def decide(
        self, sides: list[Sample], number: int, ends: tuple[int, int] = (0, 0)
    ) -> list["Look"]:
        """Up to this look. A case with no pair keeps its place, as a tie."""
        from harness.analysis.sequential import looks

        first, second = (side.values("case", end) for side, end in zip(sides, ends, strict=True))
        found = differences(first, second, bounded=True)
        so_far = [found.get(unit, 0.0) for unit in self.units[: self.sizes[number - 1]]]
        return list(looks(so_far, len(self.units), self.alpha, self.hypothesis.side))


def trials_of(test: PlannedTest, trials: Iterable[Trial]) -> list[Trial]:
    """Those that stop with it: every arm, repeat and hop of its cases, for its providers."""
    phase, blocks = test.hypothesis.phase, test.hypothesis.blocks
    return [
        t
        for t in trials
        if t.phase == phase and t.case in test.cases and t.provider in test.providers
        if not t.added and (not blocks or t.block in blocks)
    ]


class Stopping:
    """Every series of a study. Most studies have none."""

    def __init__(self, record: Record) -> None:
        self._record, frozen = record, record.frozen
        self.series: list[Series] = []
        phases = {
            h.phase: None for d in frozen.designs for h in d.config.hypotheses if h.sequential
        }
        for phase in phases:
            design = frozen.registered(phase)
            if own := design.config.sequential(phase):
                define(design)  # it refuses what cannot be read
                family, hypotheses = design.family_of(own), design.config.hypotheses
                kin = [h for h in hypotheses if family and design.family_of(h) == family]
                trials = (t for t in frozen.trials.values() if t.phase == phase and not t.added)
                tests = planned_tests(design, trials, kin or [own])
                self.series += (
                    Series(record, design, t) for t in tests if t.hypothesis is own and t.n
                )

    @cached_property
    def series_of(self) -> Mapping[Key, Series]:
        return {key: series for series in self.series for key in series.look_of}

    def find(self, phase: str, provider: str | None) -> Series | None:
        """A pair of providers, or a pool, has no one provider."""
        own = (series for series in self.series if series.hypothesis.phase == phase)
        return next((series for series in own if series.test.provider == provider), None)

    def look_of(self, key: Key) -> int:
        """A trial that no series covers runs with the first look, where nothing holds it up."""
        return series.look_of[key] if (series := self.series_of.get(key)) else 1

    def awaited_by(self, key: Key) -> Series | None:
        """Return the sequential test that has not yet reached this trial's look, or None."""
        if not (series := self.series_of.get(key)):
            return None
        reached = len(series.looks) if series.has_stopped else len(series.looks) + 1
        return series if series.look_of[key] > reached else None

    def spares(self, key: Key) -> bool:
        series = self.awaited_by(key)
        return series is not None and series.has_stopped

    def attempts(self, key: Key) -> list[Attempt]:
        """Return the attempts that figures may use."""
        if not (series := self.series_of.get(key)):
            return self._record.since_mend(key)
        return [] if self.awaited_by(key) else series.settling(key)
