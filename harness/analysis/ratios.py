"""Comparing two sides' tokens, time or cost as a ratio.

Costs are skewed, and a long task costs more on both sides, so a difference is ruled by the few
longest tasks. On logarithms every case weighs the same. Each function here takes, for each case,
the mean logarithm of the first side's values less that of the second's.
"""

import math
from collections.abc import Sequence

from harness.analysis import statistics
from harness.analysis.statistics import Estimate
from harness.study.hypotheses import Hypothesis, Side

_ROUNDING = 1e-12
_LARGEST_LOGARITHM = 700
"""The exponential of much more than this is not a number. Two cases can give such an interval."""


def typical_ratio(logarithms: Sequence[float], confidence: float = 0.95) -> Estimate:
    """Return the geometric mean of the cases' ratios, with Student's interval."""
    ends = statistics.mean(logarithms, confidence)
    return Estimate(*(e if e is None else math.exp(min(e, _LARGEST_LOGARITHM)) for e in ends))


def p_value(hypothesis: Hypothesis, logarithms: Sequence[float], seed: int) -> float:
    """Return the p-value of a permutation test, or of a bound, to be held against alpha."""

    def against(ratio: float, side: Side) -> float:
        shifted = (each - math.log(ratio) for each in logarithms)
        return statistics.permutation([d for d in shifted if abs(d) > _ROUNDING], side, seed)

    if hypothesis.test != "bound":
        return against(1, hypothesis.side)
    one_sided = []
    if hypothesis.at_most is not None:
        one_sided.append(against(hypothesis.at_most, "less"))
    if hypothesis.at_least is not None:
        one_sided.append(against(hypothesis.at_least, "greater"))
    return min(1.0, max(one_sided) * hypothesis.alpha / hypothesis.tail)
