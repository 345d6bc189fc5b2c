"""Where a study stands on its ladder: levels that are run in turn until one passes."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Literal

from harness.analysis.measures import Sample, define, sample
from harness.analysis.rows import PENDING, TrialRow, read_rows
from harness.record.record import Record
from harness.study.design import Design
from harness.study.grid import Trial

State = Literal["pending", "passed", "failed", "not-needed", "replaced"]


@dataclass(frozen=True)
class Progress:
    """One provider's count at a level, by trial."""

    provider: str
    events: int
    counted: int
    planned: int
    pending: int
    at_least: float
    met: bool


@dataclass(frozen=True)
class Level:
    phase: str
    measure: str
    state: State
    providers: list[Progress]


class Climb:
    """A level keeps the measure and bar that it was first listed with once the ladder had begun.

    From then on, an amendment changes the levels only by bringing in a phase that has no answers.
    """

    def __init__(self, record: Record) -> None:
        self._record, frozen = record, record.frozen
        self._listed_in: dict[str, Design] = {}
        self.phases: list[str] = []
        for design in frozen.designs:
            listed = design.config.ladder.phases if design.config.ladder else ()
            began = {phase: frozen.registered(phase).number for phase in listed}
            if all(number > design.number for number in began.values()):
                continue  # it was amended again before any of its levels began
            if self.phases:
                known = self._listed_in
                listed = tuple(p for p in listed if p in known or began[p] >= design.number)
            if not set(listed) <= set(self.phases):
                self.phases = list(listed)
                self._listed_in = dict.fromkeys(listed, design) | self._listed_in
        begun = {phase for each in frozen.amendments for phase in each.started_phases}
        self.replaced = sorted((begun - set(self.phases)) & self._listed_in.keys())
        self._settled: dict[str, State] = {}
        self._awaited: dict[str, list[Trial]] = defaultdict(list)

    def levels(self) -> list[Level]:
        """Those that were replaced after they had begun, then the rest in order."""
        found = [replace(self.level(phase), state="replaced") for phase in self.replaced]
        for level in map(self.level, self.phases):
            spared = any(earlier.state == "passed" for earlier in found)
            found.append(replace(level, state="not-needed") if spared else level)
        return found

    def level(self, phase: str) -> Level:
        """It passes if every provider reaches its share, once none of its trials is pending."""
        ladder, providers = self._listed_in[phase].config.ladder, []
        assert ladder  # it lists the phase
        for name, found in self._samples(phase, ladder.measure).items():
            events, counted = sum(low == 1 for low, _ in found.spans), len(found.counted)
            bar = ladder.at_least
            bar = bar.get(name, 0) if isinstance(bar, dict) else bar
            met, pending = counted > 0 and events / counted >= bar, len(found.pending)
            if planned := counted + len(found.missing):
                providers.append(Progress(name, events, counted, planned, pending, bar, met))
        state: State = "passed" if providers and all(p.met for p in providers) else "failed"
        if any(each.pending or not each.counted for each in providers):
            state = "pending"
        return Level(phase, ladder.measure, state, providers)

    def deciding(self, phase: str) -> tuple[str, State] | None:
        """The first level before a phase that has not failed, and its state."""
        for name in self.phases:
            if name == phase:
                break
            if (state := self._state(name)) != "failed":
                return name, state
        return None

    def _state(self, phase: str) -> State:
        """Asked before every call, so a level is counted again only when no trial is awaited."""
        if phase in self._settled:
            return self._settled[phase]
        awaited = self._awaited[phase]
        while awaited and self._row(awaited[-1]).standing != PENDING:
            awaited.pop()
        if awaited:
            return "pending"
        if (level := self.level(phase)).state == "pending":
            awaited += (t for s in self._samples(phase, level.measure).values() for t in s.pending)
        else:
            self._settled[phase] = level.state
        return level.state

    def _samples(self, phase: str, measure: str) -> dict[str, Sample]:
        """By provider. As in the report, a chain is its last hop, and controls stand apart."""
        frozen, rows = self._record.frozen, defaultdict(list)
        for trial in (t for t in frozen.trials.values() if t.phase == phase and not t.added):
            source = frozen.source(trial)
            is_last = (trial.hop or 0) == len(source.hops)
            if is_last and trial.case not in source.config.control_cases:
                rows[trial.provider].append(self._row(trial))
        defined = define(self._listed_in[phase])[measure]
        return {name: sample(defined, own, frozen, {}) for name, own in rows.items()}

    def _row(self, trial: Trial) -> TrialRow:
        chain = map(self._record.frozen.trials.__getitem__, trial.chain)
        return read_rows(chain, self._record.since_mend)[trial.key]
