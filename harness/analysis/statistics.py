"""Intervals and tests, on plain numbers."""

import functools
import hashlib
import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import numpy.typing
from scipy import special

from harness.study.hypotheses import Side

Floats = np.typing.NDArray[np.float64]
DRAWS = 20_000
_MOST_STEPS = 200_000_000
_MOST_ENUMERATED = 20


class Estimate(NamedTuple):
    estimate: float | None = None
    low: float | None = None
    high: float | None = None


def rate(events: float, n: int, confidence: float = 0.95) -> Estimate:
    """With its Clopper-Pearson interval."""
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


def bounded_mean(
    values: Sequence[float], floor: float, top: float, confidence: float = 0.95
) -> Estimate:
    """With Gaffke's interval, which needs only the range. For yes or no it is Clopper-Pearson."""
    if not (n := len(values)):
        return Estimate()
    counts, tail = Counter(values), (1 - confidence) / 2
    if (floor, top) == (0, 1) and counts.keys() <= {0, 1}:
        return rate(counts[1], n, confidence)
    low = _lower_limit(tuple(sorted(counts.items())), floor, top, tail)
    high = -_lower_limit(tuple(sorted((-x, c) for x, c in counts.items())), -top, -floor, tail)
    return Estimate(math.fsum(values) / n, low, high)


@functools.lru_cache(maxsize=256)
def _lower_limit(
    counts: tuple[tuple[float, int], ...], floor: float, top: float, tail: float
) -> float:
    """Where a mean of the values and one more `floor`, with random weights, has `tail` below it."""
    points, weights = np.array([*counts, (floor, 1)], float).T
    n = weights.sum() - 1
    high = float(points[:-1] @ weights[:-1] / n)
    if high <= floor:
        return floor
    if len(counts) == 1:
        return float(floor + (high - floor) * tail ** (1 / n))
    # It is never wider than Hoeffding's limit. Newton's steps are kept between the two ends.
    low = max(floor, high - (top - floor) * math.sqrt(-math.log(tail) / (2 * n)))
    centre = points @ weights / (n + 1)
    spread = math.sqrt((points - centre) ** 2 @ weights / (n + 1) / (n + 2))
    guess = float(centre + special.ndtri(tail) * spread)
    for _ in range(100):
        guess = guess if low < guess < high else (low + high) / 2
        chance, density = _chance_below(points - guess, weights)
        low, high = (guess, high) if chance < tail else (low, guess)
        step = (tail - chance) / density if density > 0 else math.inf
        if abs(step) < 1e-9 * spread:
            return guess + step
        guess += step
    return (low + high) / 2


def _chance_below(gaps: Floats, counts: Floats) -> tuple[float, float]:
    """That the sum of each gap times a Gamma(count) is at most 0; and its rise as the gaps fall.

    This is Imhof's integral of the characteristic function, taken over log u, where the
    trapezoid rule is exact to rounding. Its cost grows with the number of distinct values, where
    that of the usual recurrence grows with the square of n.
    """
    gaps = gaps / (scale := math.sqrt(gaps**2 @ counts))

    def transform(u: Floats) -> tuple[Floats, Floats, Floats]:
        scaled = np.outer(u, gaps)
        return scaled, np.arctan(scaled) @ counts, np.log1p(scaled**2) @ counts / 2

    first, end, turning = -13.0, 0.0, 0.0
    while end < 40:  # as far as the integrand has any size, noting how fast it turns
        scaled, _, decay = transform(np.exp([end]))
        turning = max(turning, abs(float((scaled[0] / (1 + scaled[0] ** 2)) @ counts)))
        if decay[0] > 33:
            break
        end += 1
    step = 2 * math.pi / (turning + 45)
    u = np.exp(np.arange(first, end + step, step))
    scaled, angle, decay = transform(u)
    wave = np.exp(1j * angle - decay)
    before = angle[0] / math.expm1(step)  # the rest of the sum, where the integrand is linear in u
    slope = (wave * u * ((1 + 1j * scaled) / (1 + scaled**2) @ counts)).real.sum()
    chance = 0.5 - step / math.pi * (wave.imag.sum() + before)
    return float(chance), float(step / math.pi * slope / scale)


class Adjusted(NamedTuple):
    effect: Estimate
    standard_error: float
    weight: float


def prediction_powered(
    pairs: Sequence[tuple[float, float]], by_models: Sequence[float], confidence: float = 0.95
) -> Adjusted:
    """The mean that people would give, from their value and the model's on a random sample.

    `by_models` has the model's value for every unit, those of the sample too. The 1 and the 2
    keep a sample with no disagreement from looking certain.
    """
    n, everyone = len(pairs), len(by_models)
    means = np.mean(pairs, axis=0)
    centred = np.array(pairs, float) - means
    (people, both), (_, model) = (centred.T @ centred).tolist()
    weight = min(max(both / model, 0.0), 1.0) if model > 1e-12 else 0.0
    centre = float(means[0] + weight * (math.fsum(by_models) / everyone - means[1]))
    residual = people - 2 * weight * both + weight**2 * model
    error = math.sqrt(((people + 1) / everyone + (1 / n - 1 / everyone) * (residual + 2)) / (n - 1))
    half = float(special.stdtrit(n - 2, (1 + confidence) / 2)) * error
    return Adjusted(Estimate(centre, centre - half, centre + half), error, weight)


def student(t: float, freedom: int, side: Side) -> float:
    return _sided(float(special.stdtr(freedom, t)), float(special.stdtr(freedom, -t)), side)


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
        batches = np.array_split(_flips(seed, len(sizes) // 8 + 1), len(sizes))
        drawn = (np.unpackbits(each, axis=1, count=len(sizes)) @ sizes for each in batches)
        sums = np.concatenate([[observed], *drawn])
    slack = 1e-12 * float(sizes.sum())
    less, greater = np.mean(sums <= observed + slack), np.mean(sums >= observed - slack)
    return _sided(float(less), float(greater), side)


@functools.lru_cache(maxsize=2)
def _flips(seed: int, width: int) -> np.typing.NDArray[np.uint8]:
    """A row of bytes for each draw. From a digest, as a generator may change between releases."""
    rows = (hashlib.shake_128(f"{seed}/{n}".encode()).digest(width) for n in range(DRAWS - 1))
    return np.frombuffer(b"".join(rows), np.uint8).reshape(-1, width)


def _as_whole_numbers(values: Sequence[float]) -> list[int] | None:
    """The values on a common scale, if that is small enough to count every sum on."""
    fractions = {value: Fraction(value).limit_denominator(1000) for value in set(values)}
    if not all(math.isclose(near, value, rel_tol=1e-12) for value, near in fractions.items()):
        return None
    scale = math.lcm(*(fraction.denominator for fraction in fractions.values()))
    whole = [int(fractions[value] * scale) for value in values]
    return whole if sum(map(abs, whole)) * max(len(whole), 100) <= _MOST_STEPS else None


def flipped(chances: Floats, sizes: Sequence[int]) -> Floats:
    """The chance of each total of the positive values, after more values with random signs."""
    wider, end = np.zeros(len(chances) + sum(sizes)), len(chances)
    wider[:end] = chances
    for size in filter(None, sizes):
        wider[:end] /= 2
        wider[size : end + size] += wider[:end]
        end += size
    return wider


def _exact_tails(values: list[int]) -> tuple[float, float]:
    chances = flipped(np.ones(1), [abs(value) for value in values])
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
