"""One run of a fixed test: from each side's observations to a p-value and an interval."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from harness.analysis import ratios, statistics
from harness.analysis.figures import Corrected, corrected, estimate
from harness.analysis.measures import Definition, Sample, Values, differences, matched
from harness.analysis.method import Method
from harness.analysis.statistics import Estimate
from harness.study.hypotheses import THRESHOLD_TESTS, Hypothesis, Unit

Name = Literal["fisher", "mcnemar", "permutation", "bound", "observed", "audit", "sequential"]


class TestOutcome(NamedTuple):
    """A threshold has no p-value, so it scores 0 if it is met and 1 if not."""

    score: float
    effect: Estimate
    corrected: Corrected | None = None


def meets(hypothesis: Hypothesis, effect: Estimate) -> bool | None:
    """Whether a threshold is met, or None if there is no figure to hold against it."""
    low, high = effect[1:] if hypothesis.test == "bound" else (effect.estimate,) * 2
    if low is None or high is None:
        return None
    at_least, at_most, slack = hypothesis.at_least, hypothesis.at_most, 1e-12
    return (at_least is None or low >= at_least - slack) and (
        at_most is None or high <= at_most + slack
    )


@dataclass(frozen=True)
class Procedure:
    hypothesis: Hypothesis
    defined: Definition
    spot_checked: bool
    seed: int
    method: Method

    @cached_property
    def name(self) -> Name:
        """Where a unit is no yes or no, flipping signs is what McNemar's test comes to."""
        hypothesis, defined = self.hypothesis, self.defined
        if hypothesis.sequential or self.spot_checked:
            return "audit" if self.spot_checked else "sequential"
        pooled = hypothesis.pool or hypothesis.averages_arms
        averaged = pooled or defined.cluster or defined.score or defined.measure.k
        counts_events = hypothesis.test in ("fisher", "mcnemar")
        return "permutation" if averaged and counts_events else hypothesis.test

    @property
    def confidence(self) -> float:
        """Where a limit decides, the interval leaves one direction's alpha beyond it."""
        decides = self.hypothesis.test == "bound" or self.spot_checked
        return 1 - (2 * self.hypothesis.tail if decides else self.hypothesis.alpha)

    def comparable(self, sides: list[Sample], unit: Unit) -> list[Sample]:
        """Return the sides as the test reads them, which for a ratio is as logarithms."""
        if self.hypothesis.ratio:
            return matched([side.logarithms() for side in sides]) if sides else sides
        if len(sides) < 2 or (unit == "trial" and self.name != "fisher"):
            return sides
        return self.method.comparable(sides, unpaired=self.name == "fisher")

    def runs(self, sides: list[Sample], labels: list[Sample], unit: Unit) -> list[TestOutcome]:
        """One for each extreme ruling, first with all ruled no. Empty if any cannot be run."""
        sides, labels = self.comparable(sides, unit), self.comparable(labels, unit)
        rulings = [_rulings([side, *labels[n : n + 1]], unit) for n, side in enumerate(sides)]
        runs = []
        for ruled in itertools.product(*rulings):
            own, *people = zip(*ruled, strict=True)
            if not (run := self._spot_check(own, *people) if people else self._run(own)):
                return []
            runs.append(run)
        return runs

    def extremes(self, runs: list[TestOutcome]) -> tuple[float, float]:
        """The best and the worst score of any ruling."""
        h = self.hypothesis
        scores, effects = [run.score for run in runs], [run.effect.estimate or 0 for run in runs]
        if h.at_least is not None and h.at_most is not None:
            # Between too low and too high lies just right.
            straddled = min(effects) < (h.at_least + h.at_most) / 2 < max(effects)
            return 0.0 if straddled else min(scores), max(scores)
        two_sided = h.side == "two-sided" and h.test not in THRESHOLD_TESTS
        # Between a difference one way and a difference the other way lies none at all.
        return min(scores), 1.0 if two_sided and min(effects) < 0 < max(effects) else max(scores)

    def _numbers(self, sides: Sequence[Values]) -> Values:
        return differences(sides[0], sides[1], self.defined.bounded) if sides[1:] else sides[0]

    def _run(self, sides: Sequence[Values]) -> TestOutcome | None:
        name, side = self.name, self.hypothesis.side
        values = [list(each.values()) for each in sides]
        if not all(values) or (name in ("fisher", "mcnemar") and {*values[0], *values[1]} - {0, 1}):
            return None
        if name == "fisher":
            a, b = values
            p = statistics.fisher(int(sum(a)), len(a), int(sum(b)), len(b), side)
            rates = (statistics.rate(sum(each), len(each), self.confidence) for each in values)
            return TestOutcome(p, statistics.unpaired_rates(*rates))
        if not (found := list(self._numbers(sides).values())):
            return None
        effect = self._effect(found)
        if self.hypothesis.ratio and self.hypothesis.has_p_value:
            return TestOutcome(ratios.p_value(self.hypothesis, found, self.seed), effect)
        if name == "mcnemar":
            return TestOutcome(statistics.mcnemar(found.count(1), found.count(-1), side), effect)
        if name == "permutation":
            return TestOutcome(statistics.permutation(found, side, self.seed), effect)
        met = meets(self.hypothesis, effect)
        return None if met is None else TestOutcome(float(not met), effect)

    def _effect(self, found: list[float]) -> Estimate:
        defined, level = self.defined, self.confidence
        if self.hypothesis.ratio:
            return ratios.typical_ratio(found, level)
        if not (self.hypothesis.compare and defined.bounded):
            return estimate(found, defined, self.method, level)
        if self.name == "bound" or defined.score or defined.cluster:
            return self.method.bound(found, level)
        return statistics.paired_rates(found, level)

    def _spot_check(
        self, by_models: Sequence[Values], labelled: Sequence[Values]
    ) -> TestOutcome | None:
        h, floor = self.hypothesis, -1 if self.hypothesis.compare else 0
        found = corrected(self._numbers(by_models), self._numbers(labelled), floor, self.confidence)
        if not found:
            return None
        effect = Estimate(found.estimate, found.low, found.high)
        if h.test in THRESHOLD_TESTS:
            return TestOutcome(float(not meets(h, effect)), effect, found)
        p = statistics.student(found.estimate / found.standard_error, found.audited - 2, h.side)
        return TestOutcome(p, effect, found)


def _rulings(samples: list[Sample], unit: Unit) -> list[list[Values]]:
    """The values with all that is unsure ruled no, then, if anything is, with it all ruled yes."""
    low = [each.values(unit) for each in samples]
    if all(each.is_sure for each in samples):
        return [low]
    high = [each.values(unit, 1) for each in samples]
    return [low] if low == high else [low, high]
