"""The choices in which one version of the analysis differs from another, as they are made now."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from harness.analysis.ladder import Climb, Level
from harness.analysis.measures import Definition, Sample, matched
from harness.record.record import Record
from harness.study.hypotheses import Hypothesis, Objection
from harness.study.rubric import Rubric

if TYPE_CHECKING:
    from harness.analysis.statistics import Estimate


class Method:
    """Intervals import scipy only when asked for, since `status` reads this module too."""

    def levels(self, record: Record) -> list[Level]:
        return Climb(record).levels()

    def review_measures(self, rubric: Rubric) -> list[str]:
        return [*rubric.measure_names, *rubric.scores]

    def shares(self, values: Sequence[float], confidence: float) -> "Estimate":
        """A mean of values from 0 to 1."""
        from harness.analysis import statistics

        return statistics.bounded_mean(values, 0, 1, confidence)

    def bound(self, differences: Sequence[float], confidence: float) -> "Estimate":
        """A paired difference of rates, where the interval decides the verdict."""
        from harness.analysis import statistics

        return statistics.bounded_mean(differences, -1, 1, confidence)

    def objection(
        self, hypothesis: Hypothesis, defined: Definition, related: bool
    ) -> Objection | None:
        return hypothesis.objection(defined.measure, related)

    def comparable(self, sides: list[Sample], unpaired: bool) -> list[Sample]:
        """Two sides, less what would tell them apart even if they were alike.

        That is a case which only one side takes, and a repeat that only one side has: the more
        repeats, the likelier that any of them passes.
        """
        if not unpaired:
            return matched(sides)
        if shared := sides[0].planned & sides[1].planned:
            repeated = any(side.repeated for side in sides)
            return matched(sides) if repeated else [side.only(shared) for side in sides]
        planned = [Counter(place[:-1] for place in side.planned) for side in sides]
        repeats = min(count for each in planned for count in each.values())
        return [side.with_repeats(repeats) for side in sides]


CURRENT = Method()
