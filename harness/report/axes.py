"""Where the page's plots begin and end."""

import math

from harness.analysis.hypotheses import TestedHypothesis
from harness.report.summary import Measured

Axis = tuple[float, float]


def of_measure(measure: Measured) -> Axis:
    if not measure.value:
        return 0, 1
    return 0, _round_up(max(cell.high or cell.estimate or 0 for cell in measure.cells))


def of_hypothesis(hypothesis: TestedHypothesis) -> Axis:
    """One for all its verdicts. A difference has zero in the middle."""
    ends = [end for each in hypothesis.results for end in (each.low, each.high, each.estimate)]
    most = max(abs(end or 0) for end in (*ends, hypothesis.at_least, hypothesis.at_most))
    if hypothesis.compare:
        return -_round_up(most), _round_up(most)
    return 0, 1 if hypothesis.kind == "rate" else _round_up(most)


def _round_up(value: float) -> float:
    power = 10.0 ** math.floor(math.log10(value or 1))
    return next(step * power for step in (1, 2, 4, 6, 8, 10, 20) if step * power >= value)
