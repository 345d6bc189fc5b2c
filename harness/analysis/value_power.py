"""The chance that a comparison of tokens, time or cost is supported, before its calls.

All depends on how much a value varies from one run of a case to the next. That *spread* is the
standard deviation of its logarithm, so 0.3 is about 30% either way. A pilot measures it. Without
one, power is given for a steady model and for an erratic one.

Power is worked out as for Student's test, which the permutation test comes close to. Values are
taken to be log-normal, and one side to be a fixed multiple of the other.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from scipy import special

from harness.analysis.measures import Sample, differences, matched
from harness.study.hypotheses import Hypothesis

ASSUMED_SPREADS = (0.3, 0.5)
ASSUMED_BETWEEN_CASES = 0.8
"""The spread between cases. It widens a difference, and cancels out of a ratio."""
LEAST_CASES = 3
_LEAST_SPREAD = 0.01
_FURTHEST = math.log(100)


class Noise(NamedTuple):
    """How much the logarithms of a planned test's values vary."""

    of_a_case: float
    """The standard deviation of one case's mean logarithm on one side less that on the other."""
    between_cases: float = ASSUMED_BETWEEN_CASES


@dataclass(frozen=True)
class AtSpread:
    """What a test of a value could show, if runs vary by `spread`."""

    spread: float
    spread_from: Literal["pilot", "assumed"]
    power: float | None
    n_for_80_percent: int | None
    smallest_ratio: float | None
    """The true ratio nearest to no effect, or to the limit, that has an 80% chance of support."""


def assumed(spread: float, repeats: int) -> Noise:
    return Noise(spread * math.sqrt(2 / repeats))


def spread_of(noise: Noise, repeats: int) -> float:
    """Return the spread between runs that would give this noise."""
    return noise.of_a_case / math.sqrt(2 / repeats)


def measured(sides: Sequence[Sample], repeats: int) -> tuple[Noise, int] | None:
    """Return what a pilot shows for a test with so many repeats, and how many cases show it.

    More repeats average out only what varies between runs. A pilot with no repeats cannot tell
    that from an effect that varies between cases, so further repeats then get no credit.
    """
    first, second = logarithms = matched([side.logarithms() for side in sides])
    by_case = first.values("case"), second.values("case")
    gaps = differences(*by_case, bounded=False)
    if len(gaps) < LEAST_CASES:
        return None
    variance = statistics.variance(gaps.values())
    runs = [own for side in logarithms for own in _repeats(side)]
    piloted = statistics.harmonic_mean(map(len, runs))
    if repeated := [statistics.variance(own) for own in runs if len(own) > 1]:
        within = 2 * statistics.fmean(repeated)
        variance = max(variance - within / piloted, 0) + within / repeats
    between = statistics.stdev((by_case[0][case] + by_case[1][case]) / 2 for case in gaps)
    return Noise(max(math.sqrt(variance), _LEAST_SPREAD), between), len(gaps)


def _repeats(side: Sample) -> list[list[float]]:
    by_case = defaultdict(list)
    for place, (value, _) in zip(side.places(side.counted), side.spans, strict=True):
        by_case[place[:-1]].append(value)
    return list(by_case.values())


def expected_ratio(hypothesis: Hypothesis) -> float | None:
    match hypothesis.expect:
        case (ratio,):
            return ratio
        case (first, second):
            return first / second
    return None


def power(hypothesis: Hypothesis, ratio: float, noise: Noise, n: int, tail: float) -> float:
    """Return the chance of support at a true ratio. `tail` is alpha's part for one direction."""
    if n < 2 or 0.5**n > tail * (1 + 1e-9):
        return 0.0
    effect = min(max(math.log(ratio), -_FURTHEST), _FURTHEST) if ratio else -_FURTHEST
    if hypothesis.test == "bound":
        limits = (-1, hypothesis.at_most), (1, hypothesis.at_least)
        margins = [sign * (effect - math.log(limit)) for sign, limit in limits if limit]
        missed = sum(1 - _one_way(each / noise.of_a_case, n, tail) for each in margins)
        return max(1 - missed, 0.0)
    size = effect / noise.of_a_case if hypothesis.ratio else _as_a_difference(effect, noise)
    signs = {"less": [-1], "greater": [1]}.get(hypothesis.side, [-1, 1])
    return min(sum(_one_way(sign * size, n, tail) for sign in signs), 1.0)


def _as_a_difference(effect: float, noise: Noise) -> float:
    """Return the mean of the cases' differences, over their standard deviation."""
    ratio = math.exp(effect)
    within = math.expm1(noise.of_a_case**2 / 2) * (ratio**2 + 1)
    square = math.exp(noise.between_cases**2) * (within + (ratio - 1) ** 2)
    return (ratio - 1) / math.sqrt(square - (ratio - 1) ** 2)


def _one_way(size: float, n: int, tail: float) -> float:
    limit, centre = float(special.stdtrit(n - 1, 1 - tail)), size * math.sqrt(n)
    below = float(special.nctdtr(n - 1, centre, limit))
    if math.isnan(below):  # scipy gives up far out in either tail
        return 1.0 if centre > limit else 0.0
    return 1 - below


def smallest_ratio(
    hypothesis: Hypothesis, noise: Noise, n: int, tail: float, wanted: float
) -> float | None:
    """Search from no effect, or from a bound's limit, in the direction that would be supported."""
    if hypothesis.is_equivalence:
        return None
    start = hypothesis.at_most or hypothesis.at_least or 1.0
    if hypothesis.test == "bound":
        falls = hypothesis.at_most is not None
    elif hypothesis.side == "two-sided":
        falls = (expected_ratio(hypothesis) or 1) < 1
    else:
        falls = hypothesis.side == "less"

    def ratio(distance: float) -> float:
        return start * math.exp(-distance if falls else distance)

    near, far = 0.0, _FURTHEST
    if power(hypothesis, ratio(far), noise, n, tail) < wanted:
        return None
    while far - near > 1e-4:
        middle = (near + far) / 2
        if power(hypothesis, ratio(middle), noise, n, tail) >= wanted:
            far = middle
        else:
            near = middle
    return float(f"{ratio(far):.3g}")
