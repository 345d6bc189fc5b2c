"""Analysis 1, that of the first release, wherever it differs from today's.

Each of these gave wrong results in some design. They are kept, and must never be mended, because a
ledger is verified by the analysis that wrote it. The one other trace of it is in `study/draws.py`:
a review sample that has been drawn stays as it is under every analysis.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from harness.analysis import statistics
from harness.analysis.ladder import Level, Progress, State
from harness.analysis.measures import Definition, Sample
from harness.analysis.method import Method
from harness.analysis.statistics import Estimate
from harness.record.attempt import Attempt
from harness.record.record import Record
from harness.study.config import Config, Ladder
from harness.study.grid import Key
from harness.study.hypotheses import Hypothesis, Measure
from harness.study.rubric import Rubric


class First(Method):
    def levels(self, record: Record) -> list[Level]:
        """The ladder that the first level began with, even if it was replaced. Each hop counts."""
        frozen = record.frozen
        begun = (
            design
            for design in frozen.designs
            if (ladder := design.config.ladder) and frozen.registered(ladder.phases[0]) is design
        )
        config, found = next(begun, frozen.design).config, list[Level]()
        if config.ladder:
            for phase in config.ladder.phases:
                level = _level(record, config, config.ladder, phase)
                spared = any(earlier.state == "passed" for earlier in found)
                found.append(replace(level, state="not-needed") if spared else level)
        return found

    def review_measures(self, rubric: Rubric) -> list[str]:
        """A scale had no mean score."""
        return rubric.measure_names

    def shares(self, values: Sequence[float], confidence: float) -> Estimate:
        """Clopper and Pearson's formula on their sum, which is wider than it need be."""
        return statistics.rate(math.fsum(values), len(values), confidence)

    def bound(self, differences: Sequence[float], confidence: float) -> Estimate:
        """An approximate interval, which is too sure of itself when most pairs tie."""
        return statistics.paired_rates(differences, confidence)

    def objection(self, hypothesis: Hypothesis, defined: Definition, related: bool) -> None:
        """Whatever was registered as confirmatory stayed so."""

    def comparable(self, sides: list[Sample], unpaired: bool) -> list[Sample]:
        """Every counted trial took part, whatever the other side had."""
        return sides


def _level(record: Record, config: Config, ladder: Ladder, phase: str) -> Level:
    frozen, declared = record.frozen, {measure.name: measure for measure in config.measures}
    measure = declared.get(ladder.measure) or Measure(ladder.measure)
    keys: dict[str, list[Key]] = defaultdict(list)
    for key, trial in frozen.trials.items():
        if trial.phase == phase and not trial.added and trial.case not in config.control_cases:
            tags = frozen.source(trial).cases[trial.case].tags
            if not measure.tags or not tags.isdisjoint(measure.tags):
                keys[trial.provider].append(key)
    providers = []
    for name, own in keys.items():
        results = filter(None, map(record.result, own))
        events = [event for each in results if (event := _event(measure, each)) is not None]
        pending = sum(not record.attempts(key) for key in own)
        bar = ladder.at_least.get(name, 0) if isinstance(ladder.at_least, dict) else ladder.at_least
        met = bool(events) and sum(events) / len(events) >= bar
        providers.append(Progress(name, sum(events), len(events), len(own), pending, bar, met))
    state: State = "passed" if providers and all(each.met for each in providers) else "failed"
    waiting = any(each.pending or not each.counted for each in providers)
    return Level(phase, measure.name, "pending" if waiting else state, providers)


def _event(measure: Measure, result: Attempt) -> bool | None:
    if measure.outcomes:
        return (result.outcome or result.status) in measure.outcomes
    passed = result.checks.get(measure.check or measure.name)
    return None if passed is None else passed == (measure.count == "passed")


FIRST = First()
