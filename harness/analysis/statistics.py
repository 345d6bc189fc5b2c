"""Intervals and tests, on plain numbers."""

import hashlib
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy import special

from harness.study.hypotheses import Side

DRAWS = 20_000
_MOST_STEPS = 200_000_000
_MOST_ENUMERATED = 20


class Estimate(NamedTuple):
    estimate: float | None = None
    low: float | None = None
    high: float | None = None


def rate(events: float, n: int, confidence: float = 0.95) -> Estimate:
    """With its Clopper-Pearson interval. `events` may be a sum of cases' shares."""
    if not n:
        return Estimate()
    tail = (1 - confidence) / 2
    low = special.betaincinv(events, n - events + 1, tail) if events > 0 else 0
    high = special.betaincinv(events + 1, n - events, 1 - tail) if events < n else 1
    return Estimate(events / n, float(low), float(high))


def mean(values: Sequence[float], confidence: float = 0.95) -> Estimate:
    """With Student's interval, which one value is too few for."""
    if not (n := len(values)):
        return Estimate()
    centre = math.fsum(values) / n
    if n == 1:
        return Estimate(centre)
    variance = math.fsum((value - centre) ** 2 for value in values) / (n - 1)
    half = float(special.stdtrit(n - 1, (1 + confidence) / 2)) * math.sqrt(variance / n)
    return Estimate(centre, centre - half, centre + half)


def paired_rates(differences: Sequence[float], confidence: float = 0.95) -> Estimate:
    """Bonett and Price's interval. Its extra win and loss keep all ties from looking certain."""
    if not differences:
        return Estimate()
    n, total = len(differences) + 2, math.fsum(differences)
    variance = (math.fsum(d * d for d in differences) + 2) / n - (total / n) ** 2
    half = float(special.ndtri((1 + confidence) / 2)) * math.sqrt(variance / n)
    observed = total / len(differences)
    low, high = min(observed, total / n - half), max(observed, total / n + half)
    return Estimate(observed, max(-1.0, low), min(1.0, high))


def unpaired_rates(first: Estimate, second: Estimate) -> Estimate:
    """Newcombe's square-and-add interval, from each rate's own."""
    a, a_low, a_high, b, b_low, b_high = (value or 0.0 for value in (*first, *second))
    below, above = math.hypot(a - a_low, b_high - b), math.hypot(a_high - a, b - b_low)
    return Estimate(a - b, a - b - below, a - b + above)


def fisher(a: int, n_a: int, b: int, n_b: int, side: Side) -> float:
    from scipy.stats import fisher_exact  # it takes a second to import

    return float(fisher_exact(np.array([[a, n_a - a], [b, n_b - b]]), alternative=side).pvalue)


def mcnemar(wins: int, losses: int, side: Side) -> float:
    n = wins + losses
    return _sided(float(special.bdtr(wins, n, 0.5)), float(special.bdtr(losses, n, 0.5)), side)


def permutation(differences: Sequence[float], side: Side, seed: int) -> float:
    """The sign-flip test of a mean difference: exact where feasible, else from seeded draws."""
    values = sorted(d for d in differences if d)
    if (whole := _as_whole_numbers(values)) is not None:
        return _sided(*_exact_tails(whole), side)
    sizes, observed = np.abs(values), math.fsum(d for d in values if d > 0)
    if len(values) <= _MOST_ENUMERATED:
        sums = np.zeros(1)
        for size in sizes:
            sums = np.concatenate((sums, sums + size))
    else:
        drawn = [_flips(seed, draw, len(sizes)) @ sizes for draw in range(DRAWS - 1)]
        sums = np.array([observed, *drawn])
    slack = 1e-12 * float(sizes.sum())
    less, greater = np.mean(sums <= observed + slack), np.mean(sums >= observed - slack)
    return _sided(float(less), float(greater), side)


def _flips(seed: int, draw: int, n: int) -> "np.typing.NDArray[np.uint8]":
    """From a digest, because a generator's sequence may change between releases."""
    data = hashlib.shake_128(f"{seed}/{draw}".encode()).digest(n // 8 + 1)
    return np.unpackbits(np.frombuffer(data, np.uint8), count=n)


def _as_whole_numbers(values: Sequence[float]) -> list[int] | None:
    """The values on a common scale, if that is small enough to count every sum on."""
    fractions = {value: Fraction(value).limit_denominator(1000) for value in set(values)}
    if not all(math.isclose(near, value, rel_tol=1e-12) for value, near in fractions.items()):
        return None
    scale = math.lcm(*(fraction.denominator for fraction in fractions.values()))
    whole = [int(fractions[value] * scale) for value in values]
    return whole if sum(map(abs, whole)) * max(len(whole), 100) <= _MOST_STEPS else None


def _exact_tails(values: list[int]) -> tuple[float, float]:
    chances = np.ones(1)  # of each sum of the values whose sign is positive
    for size in map(abs, values):
        chances = (np.pad(chances, (0, size)) + np.pad(chances, (size, 0))) / 2
    observed = sum(value for value in values if value > 0)
    return float(chances[: observed + 1].sum()), float(chances[observed:].sum())


def _sided(less: float, greater: float, side: Side) -> float:
    return min(1.0, {"less": less, "greater": greater}.get(side, 2 * min(less, greater)))


def holm(p_values: Sequence[float]) -> list[float]:
    """The adjusted p-values, in the order given."""
    adjusted, highest = list(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[index]))
    return adjusted
