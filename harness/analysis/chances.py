"""The chance that a test is supported, if the true rates are so and so."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from harness.analysis import sequential
from harness.analysis.procedures import meets
from harness.analysis.statistics import Estimate, Floats
from harness.study.hypotheses import THRESHOLD_TESTS, Hypothesis

MOST_EXACT = 3_000
"""Beyond this many units, a comparison's power comes from the normal curve."""
_SLACK, _NEGLIGIBLE = 1 + 1e-9, 1e-12


@dataclass(frozen=True)
class World:
    """What is supposed to be true of one case."""

    rates: tuple[float, ...]
    correlation: float = 0
    """Between one trial of each side."""
    repeats: int = 1
    repeat_correlation: float = 1
    rivals: bool = False
    """Whether the rates are of winning a pair, which both sides cannot do."""

    def differences(self) -> tuple[Floats, Floats]:
        """Each value that the first side's share less the second's can take, and its chance.

        A case has a usual result on each side. A repeat copies that, or else is drawn afresh.
        """
        (a, b), repeats = self.rates, self.repeats
        alike = self.repeat_correlation if repeats > 1 else 1
        if self.rivals:
            return np.linspace(-1, 1, 2 * repeats + 1), self._margins(math.sqrt(alike))
        together = self.correlation / alike * math.sqrt(a * (1 - a) * b * (1 - b)) if alike else 0
        both, copied = min(max(a * b + together, a + b - 1, 0), a, b), math.sqrt(alike)
        usual = {(1, 1): both, (1, 0): a - both, (0, 1): b - both, (0, 0): 1 - a - b + both}
        chances = np.zeros(2 * repeats + 1)
        for results, chance in usual.items():
            first, second = (
                _binomial(repeats, copied * result + (1 - copied) * rate)
                for result, rate in zip(results, self.rates, strict=True)
            )
            chances += max(chance, 0) * np.convolve(first, second[::-1])
        return np.linspace(-1, 1, 2 * repeats + 1), chances

    def _margins(self, copied: float) -> Floats:
        """The chance of each count of wins less losses, over a case's repeats."""
        (win, loss), chances = self.rates, np.zeros(2 * self.repeats + 1)
        fresh = np.array([loss, max(1 - win - loss, 0), win])
        for usual, chance in zip(np.eye(3), fresh, strict=True):
            one = copied * usual + (1 - copied) * fresh
            chances += chance * functools.reduce(np.convolve, [one] * self.repeats)
        return chances


def power(hypothesis: Hypothesis, world: World, n: int, tail: float, unpaired: bool) -> float:
    """`tail` is the part of alpha for one direction."""
    if hypothesis.test in THRESHOLD_TESTS and not hypothesis.compare:
        return _threshold_power(hypothesis, world.rates[0], n)
    values, chances = world.differences()
    if hypothesis.test in THRESHOLD_TESTS:
        return _margin_power(hypothesis, values, chances, n)
    total = 0.0
    for sign in {"less": [-1], "greater": [1]}.get(hypothesis.side, [-1, 1]):
        if world.repeats > 1 or n > MOST_EXACT:
            total += _flip_power(sign * values, chances, n, tail, world.repeats)
        elif unpaired:
            a, b = world.rates[::-sign]
            total += fisher_power(a, b, n, tail)
        else:
            total += sign_power(float(chances[1 + sign]), float(chances[1 - sign]), n, tail)
    return min(total, 1.0)


def simulate_stopping(
    hypothesis: Hypothesis, world: World, n: int, tail: float
) -> tuple[float, float]:
    """A sequential test's power, and the mean share of its cases that it uses, from seeded runs."""
    values, chances = world.differences()
    runs = min(max(200_000 // (n * world.repeats), 50), 2_000)
    drawn = np.random.default_rng(0).choice(values, (runs, n), p=chances / chances.sum())
    ends = [[*sequential.looks(each, n, tail, hypothesis.side)][-1] for each in drawn]
    supported, used = sum(e.decision == "supported" for e in ends), sum(e.cases for e in ends)
    return supported / runs, used / runs / n


def _log_choose(n: int) -> Floats:
    factorials = special.gammaln(np.arange(1.0, n + 2))
    return np.asarray(factorials[-1] - factorials - factorials[::-1])


def _binomial(n: int, rate: float) -> Floats:
    k, rate = np.arange(n + 1.0), min(rate, 1)
    return np.exp(_log_choose(n) + special.xlogy(k, rate) + special.xlog1py(n - k, -rate))


def _likely(n: int, rate: float) -> tuple[np.typing.NDArray[np.intp], Floats]:
    """The counts that are worth adding up, and their chances."""
    chances = _binomial(n, rate)
    counts = np.flatnonzero(chances > _NEGLIGIBLE)
    return counts, chances[counts]


def _threshold_power(hypothesis: Hypothesis, rate: float, n: int) -> float:
    events, chances = _likely(n, rate)
    lows = np.where(events > 0, special.betaincinv(events, n - events + 1, hypothesis.tail), 0)
    highs = np.where(events < n, special.betaincinv(events + 1, n - events, 1 - hypothesis.tail), 1)
    effects = map(Estimate, (events / n).tolist(), lows.tolist(), highs.tolist())
    return float(chances @ [bool(meets(hypothesis, effect)) for effect in effects])


def _margin_power(hypothesis: Hypothesis, values: Floats, chances: Floats, n: int) -> float:
    """Of a threshold on a difference, by the normal curve.

    A bound's interval reckons with one more pair, at the far end of the range.
    """
    mean = float(values @ chances)
    variance = float((values - mean) ** 2 @ chances)
    error, total = math.sqrt(variance / n) or _NEGLIGIBLE, 1.0
    for sign, limit in ((1, hypothesis.at_least), (-1, hypothesis.at_most)):
        if limit is not None:
            room, far = sign * (mean - limit), 1 + sign * mean
            if hypothesis.test == "bound":
                z = -float(special.ndtri(hypothesis.tail))
                alone = far * (1 - hypothesis.tail ** (1 / n))  # if every pair were the same
                room -= max(alone, (far + z * math.sqrt(n * variance + far**2)) / (n + 1))
            total -= float(special.ndtr(-room / error))
    return max(total, 0.0)


def _flip_power(values: Floats, chances: Floats, n: int, tail: float, repeats: int) -> float:
    """The test needs a sum of z times the root of the sum of squares, and half a step more."""
    z, root = -float(special.ndtri(tail)), math.sqrt(n * (values**2 @ chances))
    if not root or 0.5**n > tail:
        return 0.0
    influence = values - z * values**2 / (2 * root)
    spread = math.sqrt(n * ((influence - influence @ chances) ** 2 @ chances)) or _NEGLIGIBLE
    return float(special.ndtr((n * (values @ chances) - z * root - 1 / repeats) / spread))


def fisher_power(a: float, b: float, n: int, tail: float) -> float:
    """The chance of finding the first rate lower. With equal groups the test is symmetric."""
    (xs, first), (ys, second) = _likely(n, a), _likely(n, b)
    most = _fisher_limits(n, tail)[np.add.outer(xs, ys)]
    return float(first @ (xs[:, None] <= most) @ second)


@functools.lru_cache(maxsize=512)
def _fisher_limits(n: int, tail: float) -> np.typing.NDArray[np.intp]:
    """For each total of events, the most that the first side can have and be found lower."""
    totals, ways = np.arange(2 * n + 1)[:, None], _log_choose(n)
    own = totals // 2 + np.arange(-math.ceil(3 * math.sqrt(n)), 1)
    possible = (own >= 0) & (totals - own <= n)
    logs = ways.take(own, mode="clip") + ways.take(totals - own, mode="clip")
    chances = np.exp(np.where(possible, logs - _log_choose(2 * n)[totals], -np.inf))
    return np.asarray(own[:, 0] - 1 + (chances.cumsum(axis=1) <= tail * _SLACK).sum(axis=1))


def sign_power(win: float, loss: float, n: int, tail: float) -> float:
    """The chance of finding more wins than losses."""
    if not win:
        return 0.0
    untied, chances = _likely(n, win + loss)
    most = _sign_limits(1 << n.bit_length(), tail)[untied]
    few_enough = special.bdtr(np.maximum(most, 0), untied, loss / (win + loss))
    return float(chances @ np.where(most >= 0, few_enough, 0))


@functools.lru_cache(maxsize=512)
def _sign_limits(size: int, tail: float) -> np.typing.NDArray[np.intp]:
    """For each number of untied pairs, the most losses that leave the test supported, or -1."""
    untied = np.arange(size)
    most = np.clip((untied + special.ndtri(tail) * np.sqrt(untied)) // 2 + 3, 0, untied).astype(int)
    while (over := (most >= 0) & (special.bdtr(most.clip(0), untied, 0.5) > tail * _SLACK)).any():
        most -= over
    return most
