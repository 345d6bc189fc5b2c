"""What each hypothesis could show with the trials that are planned, before their calls."""

import bisect
import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
from msgspec import structs

from harness.analysis import value_power
from harness.analysis.chances import World, power, simulate_stopping
from harness.analysis.measures import Definition, Sample, define, matched, sample
from harness.analysis.rows import TrialRow
from harness.analysis.stopping import trials_of
from harness.analysis.value_power import AtSpread, Noise
from harness.analysis.versions import Analysis
from harness.study.config import is_pilot
from harness.study.design import Design
from harness.study.grid import Trial
from harness.study.hypotheses import THRESHOLD_TESTS, Compared, Hypothesis, members
from harness.study.rubric import PREFERRED
from harness.study.rules import LEAST_CASES
from harness.study.scope import Counting, PlannedTest, planned_tests

MOST_UNITS = 3_000
"""The largest n that is searched for."""
LEAST_PILOT = 10
"""The fewest cases from which a pilot's correlations are used, and its spread alone."""
UNASKED_RATE = 0.2
"""How often a rule is supposed to be kept in the arm that does not state it."""
SMALL_GAIN = 0.05
_WANTED, _PRICE_OF_STOPPING = 0.8, 1.08


@dataclass(frozen=True)
class Calls:
    """Of a sequential test."""

    most: int
    expected_with_no_effect: int
    expected_with_effect: int | None
    """At the `expect` rates, or else at the smallest difference."""


@dataclass(frozen=True)
class Power:
    hypothesis: str
    provider: str | None
    arm: str | None
    unit: Counting
    n: int
    too_few: bool = False
    least_n: int | None = None
    power: float | None = None
    n_for_80_percent: int | None = None
    smallest_difference: float | None = None
    """That it has 80% power to find, if the second side has the rate `from_rate`."""
    from_rate: float | None = None
    correlation: float | None = None
    repeat_correlation: float | None = None
    correlation_from: Literal["stated", "pilot", "assumed"] | None = None
    calls: Calls | None = None
    ties: float | None = None
    """Of a pairwise review: the share of pairs that neither arm is supposed to win."""
    spreads: list[AtSpread] = field(default_factory=list)
    """Of a value. `power` and `n_for_80_percent` are then those at the largest of these."""
    n_for_5_points: int | None = None
    """The n that gives 80% power for so small a difference of rates."""


@dataclass(frozen=True)
class RulesPower:
    """What the table of rules could show of one of its checks, if that applies in every case."""

    provider: str | None
    unit: Counting
    n: int
    checks: int
    least_n: int | None
    from_rate: float
    smallest_difference: float | None


class _Pilot(NamedTuple):
    rate: float = 0.5
    """Of the second side."""
    correlation: float | None = None
    repeat_correlation: float | None = None


def power_plan(design: Design, trials: Collection[Trial], so_far: Analysis | None) -> list[Power]:
    """A row for each test. In a family, each is held to the strictest of Holm's levels."""
    defined, pilot = define(design), functools.cache(_pilot)
    rows = []
    for test in planned_tests(design, trials):
        h = test.hypothesis
        if test.measure.value:
            rows.append(_value_row(test, defined[h.measure], so_far))
            continue
        seen = _Pilot()
        if so_far and h.compare:
            seen = pilot(so_far, defined[h.measure], h.compare, test.providers, test.arm)
        calls = len(trials_of(test, trials)) if h.sequential else 0
        rows.append(_row(test, seen, calls, _are_rivals(design, test)))
    return rows


def rules_power(design: Design, trials: Collection[Trial]) -> list[RulesPower]:
    """Return a row for each provider. Each check is held to the strictest of Holm's levels."""
    if not (rules := design.config.rules):
        return []
    checks = rules.chosen(design.check_names)
    like = Hypothesis("", "", "permutation", compare=rules.compare, phase=rules.phase)
    tests = planned_tests(design, trials, [structs.replace(like, measure=c) for c in checks])
    widest = {test.provider: test for test in sorted(tests, key=lambda test: test.n)}
    rows, tail = [], like.tail / len(checks)
    for provider, test in sorted(widest.items()):
        world = World((UNASKED_RATE,) * 2, repeats=test.repeats, repeat_correlation=0.5)
        smallest = _smallest(like, world, test.n, tail, False) if test.n >= LEAST_CASES else None
        least = _least_n(like, tail, False)
        rows.append(
            RulesPower(provider, test.unit, test.n, len(checks), least, UNASKED_RATE, smallest)
        )
    return rows


def _value_row(test: PlannedTest, defined: Definition, so_far: Analysis | None) -> Power:
    """A pilot's spread replaces the assumed ones, or stands beside them if it has few cases."""
    h, n, tail = test.hypothesis, test.n, test.hypothesis.tail / test.family_size
    if not h.has_p_value:
        return Power(h.name, test.provider, test.arm, test.unit, n, too_few=not n)
    least = _least(lambda size: 0.5**size <= tail * (1 + 1e-9))
    repeats = test.repeats if h.unit == "case" else 1
    pilots = _piloted(so_far, defined, h.compare, test.providers, test.arm) if so_far else ()
    found = filter(None, (value_power.measured(sides, repeats) for sides in pilots))
    noise, cases = max(found, key=lambda each: min(each[1], LEAST_PILOT), default=(None, 0))

    def at(noise: Noise, source: Literal["pilot", "assumed"]) -> AtSpread:
        spread = round(value_power.spread_of(noise, repeats), 2)
        smallest = value_power.smallest_ratio(h, noise, n, tail, _WANTED)
        if (ratio := value_power.expected_ratio(h)) is None:
            return AtSpread(spread, source, None, None, smallest)
        needed = _least(lambda size: value_power.power(h, ratio, noise, size, tail) >= _WANTED)
        return AtSpread(
            spread, source, value_power.power(h, ratio, noise, n, tail), needed, smallest
        )

    spreads = [at(noise, "pilot")] if noise else []
    if cases < LEAST_PILOT:
        assumed = (value_power.assumed(each, repeats) for each in value_power.ASSUMED_SPREADS)
        spreads += (at(each, "assumed") for each in assumed)
    worst = max(spreads, key=lambda each: each.spread)
    row = Power(h.name, test.provider, test.arm, test.unit, n, n < (least or 1), least)
    return replace(row, power=worst.power, n_for_80_percent=worst.n_for_80_percent, spreads=spreads)


def _are_rivals(design: Design, test: PlannedTest) -> bool:
    """Whether it compares two arms' wins, and no case can be a win for both."""
    rubric, measure = design.config.review, test.measure
    wins = measure.graded_by == PREFERRED and measure.count == "passed" and measure.rule != "any"
    return bool(rubric and rubric.compare and test.hypothesis.compare and wins)


def _row(test: PlannedTest, pilot: _Pilot, calls: int, rivals: bool) -> Power:
    # Without its name, so that hypotheses which differ in nothing else are worked out once.
    h = structs.replace(test.hypothesis, name="", claim="", measure="")
    n, tail = test.n if test.spot_checked is None else test.spot_checked, h.tail / test.family_size
    averaged = h.pool or h.averages_arms or test.unit == "cluster" or test.measure.k
    unpaired = h.test == "fisher" and not averaged
    least = _least_n(h, tail, unpaired)
    row = Power(
        test.hypothesis.name, test.provider, test.arm, test.unit, n, n < (least or 1), least
    )
    world = World(h.expect or (pilot.rate,) * 2)
    if h.compare and not unpaired:
        stated = h.correlation is not None
        between = (h.correlation if stated else pilot.correlation) or 0.0
        world = replace(world, correlation=between)
        source: Literal["pilot", "assumed"] = "assumed" if pilot.correlation is None else "pilot"
        row = replace(row, correlation=between, correlation_from="stated" if stated else source)
        if rivals:
            world = World(h.expect or (0.5, 0.5), rivals=True)
            ties, between = round(1 - sum(world.rates), 9), 0.0
            row = replace(row, ties=ties, correlation=None, correlation_from=None)
        if test.repeats > 1 and test.measure.rule == "mean" and h.unit == "case":
            known = (h.repeat_correlation, pilot.repeat_correlation, (1 + max(between, 0)) / 2)
            within = next(each for each in known if each is not None)
            world = replace(world, repeats=test.repeats, repeat_correlation=within)
            row = replace(row, repeat_correlation=within)
    if h.expect:
        chance, needed = _at_expected(h, world, n, tail, unpaired)
        row = replace(row, power=chance, n_for_80_percent=needed)
    if h.test not in THRESHOLD_TESTS and n:
        fixed = math.ceil(n / _PRICE_OF_STOPPING) if h.sequential else n
        smallest = _smallest(h, world, fixed, tail, unpaired)
        base = _apart(world, smallest or 0)[1]
        for_little = _for_a_small_gain(h, world, tail, unpaired)
        row = replace(row, smallest_difference=smallest, from_rate=base, n_for_5_points=for_little)
    return _with_stopping(row, h, world, tail, calls) if h.sequential and n else row


def _with_stopping(row: Power, h: Hypothesis, world: World, tail: float, calls: int) -> Power:
    def simulate(first: float) -> tuple[float, int]:
        chance, used = _simulated(h, replace(world, rates=(first, world.rates[1])), row.n, tail)
        return chance, round(used * calls)

    base, expected = world.rates[1], None
    if h.expect:
        chance, expected = simulate(h.expect[0])
        needed = row.n_for_80_percent and math.ceil(_PRICE_OF_STOPPING * row.n_for_80_percent)
        row = replace(row, power=chance, n_for_80_percent=needed)
    elif row.smallest_difference:
        expected = simulate(base + row.smallest_difference)[1]
    return replace(row, calls=Calls(calls, simulate(base)[1], expected))


_simulated = functools.lru_cache(maxsize=64)(simulate_stopping)


@functools.lru_cache(maxsize=1024)
def _least_n(h: Hypothesis, tail: float, unpaired: bool) -> int | None:
    """With which the best possible result is supported."""
    if h.test not in THRESHOLD_TESTS:
        best = World((0, 1) if h.side == "less" else (1, 0))
        return _least(lambda n: power(h, best, n, tail, unpaired) > 0.5)
    if h.test == "observed":
        return 1
    floor = -1 if h.compare else 0
    low, high = floor if h.at_least is None else h.at_least, 1 if h.at_most is None else h.at_most
    # If all n values are the same, these two shares of the range lie outside their interval.
    outside = (low - floor + 1 - high) / (1 - floor)
    return _least(lambda n: outside <= tail ** (1 / n))


@functools.lru_cache(maxsize=1024)
def _at_expected(
    h: Hypothesis, world: World, n: int, tail: float, unpaired: bool
) -> tuple[float, int | None]:
    needed = _least(lambda size: power(h, world, size, tail, unpaired) >= _WANTED)
    return power(h, world, n, tail, unpaired) if n else 0.0, needed


@functools.lru_cache(maxsize=1024)
def _smallest(h: Hypothesis, world: World, n: int, tail: float, unpaired: bool) -> float | None:
    """To half a point. A two-sided test looks the way that it expects, or that has more room."""
    first, base = world.rates
    falls = h.side == "less" or (h.side == "two-sided" and (first < base or first == base > 0.5))
    room = first + base if world.rivals else base if falls else 1 - base
    steps = range(1, math.floor(200 * room + 1e-9) + 1)
    gaps = [step / (-200 if falls else 200) for step in steps]

    def enough(gap: float) -> bool:
        return power(h, replace(world, rates=_apart(world, gap)), n, tail, unpaired) >= _WANTED

    found = bisect.bisect_left(gaps, True, key=enough)
    return gaps[found] if found < len(gaps) else None


@functools.lru_cache(maxsize=1024)
def _for_a_small_gain(h: Hypothesis, world: World, tail: float, unpaired: bool) -> int | None:
    falls = h.side == "less" or (h.side == "two-sided" and world.rates[1] > 0.5)
    near = replace(world, rates=_apart(world, -SMALL_GAIN if falls else SMALL_GAIN))
    return _least(lambda size: power(h, near, size, tail, unpaired) >= _WANTED)


def _apart(world: World, gap: float) -> tuple[float, float]:
    """Rates that differ by `gap`. Rivals keep their share of ties, and others the second rate."""
    base = max(sum(world.rates) - gap, 0) / 2 if world.rivals else world.rates[1]
    return min(max(base + gap, 0), 1), base


def _least(enough: Callable[[int], bool]) -> int | None:
    """An exact test's power rises in a sawtooth, so a slightly smaller n may also be enough."""
    high = 1
    while not enough(high):
        if high == MOST_UNITS:
            return None
        high = min(2 * high, MOST_UNITS)
    return bisect.bisect_left(range(high), True, high // 2 + 1, key=enough) if high > 1 else 1


def _piloted(
    so_far: Analysis,
    defined: Definition,
    compare: tuple[Compared, ...],
    providers: frozenset[str],
    arm: str | None,
) -> Iterator[list[Sample]]:
    """Yield what each pilot found of the same two sides, from the latest back."""
    between_arms = not providers.issuperset(compare)
    for phase in filter(is_pilot, reversed(so_far.phases)):
        rows: dict[str | None, list[TrialRow]] = defaultdict(list)
        for cell, own in so_far.cells.items():
            if cell.phase == phase and cell.provider in providers and arm in (None, cell.arm):
                rows[cell.arm if between_arms else cell.provider] += own
        about = so_far.frozen, so_far.reviews.verdicts, between_arms
        samples = [
            sample(defined, [row for name in names for row in rows[name]], *about, len(names))
            for names in map(members, compare)
        ]
        yield matched(samples)


def _pilot(
    so_far: Analysis,
    defined: Definition,
    compare: tuple[Compared, ...],
    providers: frozenset[str],
    arm: str | None,
) -> _Pilot:
    """Return the rate and the correlations of the latest pilot that has enough pairs."""
    for sides in _piloted(so_far, defined, compare, providers, arm):
        if len({trial.case for trial in sides[0].counted}) >= LEAST_PILOT:
            first, second = (side.values("trial") for side in sides)
            pairs = [(value, second[place]) for place, value in first.items()]
            within = [each for each in map(_between_repeats, sides) if each is not None]
            repeats = max(sum(within) / len(within), 0) if within else None
            return _Pilot(sum(second.values()) / len(second), _correlation(pairs), repeats)
    return _Pilot()


def _between_repeats(side: Sample) -> float | None:
    by_case = defaultdict(list)
    for trial, span in zip(side.counted, side.spans, strict=True):
        by_case[trial.provider, trial.case, trial.arm].append(span[0])
    pairs = [pair for own in by_case.values() for pair in itertools.pairwise(own)]
    return _correlation(pairs + [pair[::-1] for pair in pairs])


def _correlation(pairs: list[tuple[float, float]]) -> float | None:
    """None if either side never varies."""
    if len({a for a, _ in pairs}) < 2 or len({b for _, b in pairs}) < 2:
        return None
    return round(float(np.corrcoef(np.transpose(pairs))[0, 1]), 2)
