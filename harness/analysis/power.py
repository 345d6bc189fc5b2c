"""What each hypothesis could show with the trials that are planned, before any call."""

import bisect
import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from harness.analysis import statistics
from harness.analysis.hypotheses import Party, confidence, contests, in_scope, meets
from harness.study.config import Config, compares_arms
from harness.study.grid import Case, Key, Trial
from harness.study.hypotheses import THRESHOLD_TESTS, Hypothesis, Measure, Unit

if TYPE_CHECKING:
    from numpy.typing import NDArray


MOST_UNITS = 3_000
"""The largest n that is searched for."""


@dataclass(frozen=True)
class Power:
    hypothesis: str
    provider: str | None
    arm: str | None
    unit: Unit
    n: int
    least_n: int | None
    power: float | None
    n_for_80_percent: int | None
    too_few: bool


def power_plan(
    config: Config, trials: Mapping[Key, Trial], cases: Mapping[str, Case]
) -> list[Power]:
    """A row for each test. In a family, each is held to the strictest of Holm's levels."""
    measures = {measure.name: measure for measure in config.measures}
    tests = []
    for hypothesis in config.hypotheses:
        measure = measures.get(hypothesis.measure) or Measure(hypothesis.measure)
        tests += [
            (hypothesis, measure, *t) for t in _sizes(config, hypothesis, measure, trials, cases)
        ]
    families = Counter((h.phase, h.family, h.label, provider) for h, _, provider, _, _ in tests)
    rows, figures = [], functools.cache(_figures)
    for hypothesis, measure, provider, arm, n in tests:
        size = families[hypothesis.phase, hypothesis.family, hypothesis.label, provider]
        alpha = hypothesis.alpha / (size if hypothesis.family else 1)
        least, power, needed = figures(hypothesis, measure, n, alpha)
        name, unit = hypothesis.name, hypothesis.unit
        rows.append(Power(name, provider, arm, unit, n, least, power, needed, n < (least or 1)))
    return rows


def _sizes(
    config: Config,
    hypothesis: Hypothesis,
    measure: Measure,
    trials: Mapping[Key, Trial],
    cases: Mapping[str, Case],
) -> Iterator[tuple[str | None, str | None, int]]:
    """For each test: the provider and the arm that its sides share, and its n."""
    units: dict[Party, set[Hashable]] = defaultdict(set)
    controls, confirmatory = config.control_cases, hypothesis.label == "confirmatory"
    for t in trials.values():
        party = Party(t.provider, None, t.arm)
        if t.case in controls or (t.added and confirmatory):
            continue
        if in_scope(hypothesis, t.phase, t.block, party) and (
            not measure.tags or (t.case in cases and cases[t.case].tags & set(measure.tags))
        ):
            units[party].add(t.case if hypothesis.unit == "case" else (t.case, t.repeat))
    found = list(contests(hypothesis, compares_arms(config, hypothesis), units))
    for sides in found:
        a, b = sides[0], sides[-1]
        unpaired = hypothesis.test == "fisher"
        n = min(len(units[a]), len(units[b])) if unpaired else len(units[a] & units[b])
        yield a.provider if a.provider == b.provider else None, a.arm if a.arm == b.arm else None, n
    if not found:
        yield None, None, 0


def _figures(
    hypothesis: Hypothesis, measure: Measure, n: int, alpha: float
) -> tuple[int | None, float | None, int | None]:
    least = power = needed = None
    threshold = hypothesis.test in THRESHOLD_TESTS
    if not (threshold and (measure.value or hypothesis.compare)):
        best: tuple[float, ...] = (0, 1) if hypothesis.side == "less" else (1, 0)
        if threshold:
            best = (hypothesis.at_most is None,)
        least = _least(lambda size: _power(hypothesis, best, size, alpha) > 0.5)
        if rates := hypothesis.expect:
            power = _power(hypothesis, rates, n, alpha) if n else 0.0
            needed = _least(lambda size: _power(hypothesis, rates, size, alpha) >= 0.8)
    return least, power, needed


def _least(enough: Callable[[int], bool]) -> int | None:
    """An exact test's power rises in a sawtooth, so a slightly smaller n may also be enough."""
    high = 1
    while not enough(high):
        if high == MOST_UNITS:
            return None
        high = min(2 * high, MOST_UNITS)
    return bisect.bisect_left(range(high), True, high // 2 + 1, key=enough) if high > 1 else 1


def _power(hypothesis: Hypothesis, rates: tuple[float, ...], n: int, alpha: float) -> float:
    """Each unit is taken as one yes or no, and a pair's two as independent."""
    if hypothesis.test in THRESHOLD_TESTS:
        level = confidence(hypothesis)
        return sum(
            float(chance)
            for events, chance in enumerate(_binomial(n, rates[0]))
            if chance > 1e-12 and meets(hypothesis, statistics.rate(events, n, level))
        )
    lower = _fisher_power if hypothesis.test == "fisher" else _sign_power
    a, b = rates
    if hypothesis.side == "two-sided":
        return lower(a, b, n, alpha / 2) + lower(b, a, n, alpha / 2)
    return lower(a, b, n, alpha) if hypothesis.side == "less" else lower(b, a, n, alpha)


def _log_choose(n: int) -> "NDArray[np.float64]":
    factorials = special.gammaln(np.arange(1.0, n + 2))
    return np.asarray(factorials[-1] - factorials - factorials[::-1])


def _binomial(n: int, rate: float) -> "NDArray[np.float64]":
    k = np.arange(n + 1.0)
    return np.exp(_log_choose(n) + special.xlogy(k, rate) + special.xlog1py(n - k, -rate))


def _fisher_power(a: float, b: float, n: int, alpha: float) -> float:
    """The chance of finding the first rate lower. With equal groups the test is symmetric."""
    ways, totals, second = _log_choose(n), _log_choose(2 * n), _binomial(n, b)
    tails, power = np.zeros(2 * n + 1), 0.0  # so far, for each total of events
    for events, chance in enumerate(_binomial(n, a)):
        span = slice(events, events + n + 1)
        tails[span] += np.exp(ways[events] + ways - totals[span])
        power += float(chance * second[tails[span] <= alpha * (1 + 1e-9)].sum())
    return power


def _sign_power(a: float, b: float, n: int, alpha: float) -> float:
    win, loss = a * (1 - b), b * (1 - a)
    power = 0.0
    for untied, chance in enumerate(_binomial(n, win + loss)):
        if untied and chance > 1e-12:
            rejected = np.cumsum(_binomial(untied, 0.5)) <= alpha * (1 + 1e-9)
            power += float(chance * _binomial(untied, win / (win + loss))[rejected].sum())
    return power
