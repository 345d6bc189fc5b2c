"""Where the page's plots begin and end."""

import math
import sys

from harness.analysis.costs import CellCost
from harness.analysis.hypotheses import TestedHypothesis
from harness.report.summary import Measured

Axis = tuple[float, float]
_LARGEST_RATIOS = (1.25, 2, 4, 10, 100)


def of_measure(measure: Measured) -> Axis:
    if not measure.value:
        return 0, 1
    return 0, _round_up(max(cell.high or cell.estimate or 0 for cell in measure.cells))


def of_costs(cells: list[CellCost], quantity: str) -> Axis:
    spent = [(cell.spent[quantity], cell.counted) for cell in cells]
    means = [each.known_total / counted for each, counted in spent]
    highs = [each.per_trial.high or 0 for each, _ in spent if each.per_trial]
    return 0, _round_up(max(means + highs))


def position(hypothesis: TestedHypothesis, value: float) -> float:
    """Return a figure's place on its axis. Half and twice lie equally far from a ratio of 1."""
    return math.log(max(value, sys.float_info.min)) if hypothesis.ratio else value


def ratios_at(axis: Axis) -> tuple[float, float, float]:
    """Return the ratios at the start, the middle and the end of their axis."""
    return math.exp(axis[0]), 1, math.exp(axis[1])


def of_hypothesis(hypothesis: TestedHypothesis) -> Axis:
    """Return one axis for all its verdicts. A comparison has no effect in the middle."""
    ends = [end for each in hypothesis.results for end in (each.low, each.high, each.estimate)]
    ends += hypothesis.at_least, hypothesis.at_most
    most = max((abs(position(hypothesis, end)) for end in ends if end is not None), default=0)
    if hypothesis.ratio:
        reaches = [math.log(ratio) for ratio in _LARGEST_RATIOS]
        reach = next((each for each in reaches if each >= most), reaches[-1])
        return -reach, reach
    if hypothesis.compare:
        return -_round_up(most), _round_up(most)
    return 0, 1 if hypothesis.kind == "rate" else _round_up(most)


def _round_up(value: float) -> float:
    power = 10.0 ** math.floor(math.log10(value or 1))
    return next(step * power for step in (1, 2, 4, 6, 8, 10, 20) if step * power >= value)
