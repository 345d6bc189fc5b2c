"""A main figure's course over three runs or more, laid out for a chart."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from harness.analysis.figures import Figure
from harness.report.compare.comparison import Comparison, MeasureChange, RunFacts, Verdict

_FEWEST_RUNS = 3
_HEADROOM = 0.1


class Point(NamedTuple):
    run: RunFacts
    across: float
    """Its place from left to right, from 0 to 1."""
    estimate: float
    low: float | None
    high: float | None
    step: Verdict | None
    """How it stands against the run before."""


@dataclass(frozen=True)
class Series:
    change: MeasureChange
    """The first of its comparisons, which says whose figure it is."""
    points: list[Point]
    bottom: float
    top: float

    def height(self, value: float) -> float:
        """Return a value's place on the chart, from 0 at the top to 1 at the bottom."""
        return (self.top - min(max(value, self.bottom), self.top)) / (self.top - self.bottom)


def series(comparison: Comparison) -> list[Series]:
    if len(comparison.runs) < _FEWEST_RUNS:
        return []
    by_figure: dict[object, list[MeasureChange]] = defaultdict(list)
    for each in comparison.changes:
        if each.main:
            by_figure[each.measure, each.phase, each.block, each.provider, each.arm].append(each)
    found = ((changes[0], _points(comparison, changes)) for changes in by_figure.values())
    return [Series(first, points, *_scale(first, points)) for first, points in found if points]


def _points(comparison: Comparison, changes: list[MeasureChange]) -> list[Point]:
    """Each run's figure is over the trials that it shares with the first run."""
    runs = comparison.runs
    figures: dict[str, Figure] = {}
    for each in changes:
        if each.against == runs[0].name and each.units:
            figures.setdefault(each.against, each.before)
            figures[each.run] = each.after
    verdicts = {(each.against, each.run): each.verdict for each in changes}
    points: list[Point] = []
    for number, run in enumerate(runs):
        if (figure := figures.get(run.name)) and figure.estimate is not None:
            step = verdicts.get((points[-1].run.name, run.name)) if points else None
            across = (number + 0.5) / len(runs)
            points.append(Point(run, across, figure.estimate, figure.low, figure.high, step))
    return points


def _scale(change: MeasureChange, points: list[Point]) -> tuple[float, float]:
    """The axis starts at 0, so that a small change looks small."""
    if change.kind == "rate":
        return 0, 1
    highest = max(max(point.estimate, point.high or 0) for point in points)
    return 0, highest * (1 + _HEADROOM) or 1
