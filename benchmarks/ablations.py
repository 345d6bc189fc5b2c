"""How often an ablation names a part that does nothing, and how few attempts it needs.

`verdicts.py` runs this. The test is exact over the tosses, so each run freezes its study afresh,
with a seed of its own. The answers are drawn from an invented world, as receipts in memory, and
judged by the code that writes a report. Leaving one part out at a time is judged by that code too,
as a family of hypotheses that compare each shorter arm with the whole.
"""

import math
import random
import tempfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from statistics import NormalDist

from harness.analysis.ablation import PartEffect, part_effects
from harness.analysis.ablation_power import ablation_plan
from harness.analysis.hypotheses import verdicts_on
from harness.analysis.versions import Analysis, Reviews
from harness.api.registry import REGISTRY, open_frozen
from harness.record.attempt import Attempt
from harness.record.record import Record
from harness.record.status import Status
from harness.study.freeze import freeze
from harness.study.frozen import Frozen
from harness.study.grid import Trial

PARTS = "ABCDEFGHIJ"
POWER, POINTS = 0.8, 60
STUDY = """
name = "simulated"
cases = "cases.csv"
prompt = "prompt.md"
providers = ["claude-subscription"]
checks = [{ name = "right", kind = "contains", value = "yes" }]
measures = [{ name = "tokens", value = "output_tokens" }]
"""
Given = Collection[str]


@dataclass(frozen=True)
class World:
    """A trial passes if its case's ease and its own luck, which are normal, clear a bar."""

    name: str
    rate: Callable[[Given], float] = lambda given: 0.5
    cost: Callable[[Given], float] = lambda given: 1
    """What the parts multiply its tokens by."""
    lost: Callable[[Given, bool], float] = lambda given, passed: 0
    active: str = ""
    """The parts that bear on anything."""
    case: float = 0.4
    """The share of the variance that is the case's."""
    keys: str = ""


@contextmanager
def frozen_study(cases: int, settings: str) -> Iterator[Frozen]:
    with tempfile.TemporaryDirectory() as folder:
        rows = "".join(f"c{n},d{n // 3}\n" for n in range(cases))
        files = {
            "study.toml": STUDY + settings,
            "cases.csv": f"id,document\n{rows}",
            "prompt.md": "{{ id }}",
            "system.md": "".join(f"## {part}\n" for part in PARTS),
        }
        for name, text in files.items():
            (Path(folder) / name).write_text(text)
        freeze(Path(folder), REGISTRY)
        yield open_frozen(Path(folder))


def play(
    frozen: Frozen, world: World, given: Callable[[Trial], Given], draw: random.Random
) -> Analysis:
    record, ease = Record(frozen).verify(), defaultdict(draw.gauss)
    for trial in frozen.trials.values():
        parts = given(trial)
        level = math.sqrt(world.case) * ease[trial.case] + math.sqrt(1 - world.case) * draw.gauss()
        passed = level < NormalDist().inv_cdf(world.rate(parts))
        named = trial.provider, trial.id, "attempt-01"
        attempt = Attempt("", *named, Status.TIMEOUT, "0" * 64, frozen.sha256)
        if draw.random() >= world.lost(parts, passed):
            attempt.status, attempt.checks = Status.ACCEPTED, {"right": passed}
            luck = math.exp(ease[trial.case] + 0.3 * draw.gauss())
            attempt.output_tokens = round(10_000 * world.cost(parts) * luck)
        record.remember(attempt)
    return Analysis(record, Reviews())


def ablation(seed: int, keys: str, measures: str) -> str:
    table = f'[ablate]\nfiles = ["system.md"]\nmeasures = {measures}'
    return f'system = "system.md"\nseed = {seed}\n{keys}\n{table}\n'


def ablate(world: World, cases: int, measures: str, seed: int) -> list[PartEffect]:
    """Return the effects that one run names."""
    with frozen_study(cases, ablation(seed, world.keys, measures)) as frozen:

        def given(trial: Trial) -> Given:
            return [name for name, is_given in frozen.design.parts_of(trial).items() if is_given]

        analysis = play(frozen, world, given, random.Random(f"{world.name} {cases} {seed}"))
        return [each for each in part_effects(analysis) if each.verdict != "unclear"]


def worlds() -> Iterator[World]:
    def both(given: Given) -> float:
        return 0.9 if "A" in given and "B" in given else 0.2

    def one_of_two(given: Given) -> float:
        return 0.9 if ("A" in given) != ("B" in given) else 0.1

    def slow_failures(given: Given, passed: bool) -> float:
        return 0.4 if "C" in given and not passed else 0.05

    def dear(given: Given) -> float:
        return 3 if "B" in given and "C" in given else 1

    yield World("No part does anything")
    yield World("Two parts work only together", both, dear, active="ABC")
    yield World("Two parts undo each other", one_of_two, dear, active="ABC")
    yield World("A part's failures time out", both, dear, slow_failures, "ABC")
    keys = 'repeats = 2\ncluster = "document"'
    yield World("The same, with repeats and clusters", both, dear, slow_failures, "ABC", keys=keys)


def false_findings(runs: int) -> Iterator[tuple[str, int]]:
    """Yield each world's name, and in how many runs an idle part was named on either measure."""
    for world in worlds():
        named = (ablate(world, 45, '["right", "tokens"]', seed) for seed in range(runs))
        yield world.name, sum(any(e.part not in world.active for e in each) for each in named)


def one_part(points: int, case: float = 0.4) -> World:
    gap = points / 200
    return World(f"{points}", lambda given: 0.5 + (gap if "A" in given else -gap), case=case)


def found_by_halves(world: World, cases: int, runs: int, measure: str = "right") -> float:
    named = (ablate(world, cases, f'["{measure}"]', seed) for seed in range(runs))
    return sum(any(effect.part == "A" for effect in each) for each in named) / runs


def found_by_leaving_out(world: World, cases: int, runs: int) -> float:
    arms = "".join(f'[arms.{arm}]\nvariables.arm = "{arm}"\n' for arm in ("whole", *PARTS))
    tests = "".join(
        f'[[hypotheses]]\nname = "{part}"\nmeasure = "right"\ntest = "mcnemar"\n'
        f'compare = ["whole", "{part}"]\nfamily = "parts"\n'
        for part in PARTS
    )
    found, draw = 0, random.Random(f"{world.name} {cases}")
    with frozen_study(cases, arms + tests) as frozen:
        for _ in range(runs):
            analysis = play(frozen, world, lambda trial: {*PARTS} - {trial.arm}, draw)
            found += verdicts_on(analysis)[0].results[0].verdict == "supported"
    return found / runs


def least_cases(chance: Callable[[int], float]) -> int:
    """Find to within about 3% how many cases give 80% power, by doubling and then halving."""
    high = next(cases for cases in (8 << step for step in count()) if chance(cases) >= POWER)
    low = high // 2
    while high - low > max(1, high // 32):
        middle = (low + high) // 2
        low, high = (low, middle) if chance(middle) >= POWER else (middle, high)
    return high


def attempts_needed(points: int, runs: int) -> tuple[int, int]:
    """Count the attempts that find one part's effect: by halves, and by leaving one out."""
    world = one_part(points)
    halves = least_cases(lambda cases: found_by_halves(world, cases, runs))
    apart = least_cases(lambda cases: found_by_leaving_out(world, cases, runs))
    return 2 * halves, (len(PARTS) + 1) * apart


def promises(runs: int) -> Iterator[tuple[str, float]]:
    """Yield each effect that `plan` says has an 80% chance, and how often it is really found."""
    for cases in (15, 40):
        for measure in ("right", "tokens"):
            with frozen_study(cases, ablation(0, "", f'["{measure}"]')) as frozen:
                [reach] = ablation_plan(frozen.design, frozen.trials.values()).reach
            if measure == "right":
                points = round(100 * reach.smallest_difference)
                world, effect = one_part(points, case=0), f"{points} points"
            else:
                ratio = reach.smallest_ratios[0]
                world = World("dearer", cost=lambda given, ratio=ratio: ratio ** ("A" in given))
                effect = f"{ratio - 1:.0%} more tokens"
            yield f"{cases} cases, {effect}", found_by_halves(world, cases, runs, measure)


def main(runs: int, holds: Callable[[int, int], bool]) -> bool:
    """Print the figures, and say whether all are as they should be."""
    passed = True
    print("\n| Ablation of ten parts | Runs that name an idle part |\n|---|---|")
    for name, wrong in false_findings(2 * runs):
        print(f"| {name} | {wrong / (2 * runs):.1%} |", flush=True)
        passed &= holds(2 * runs, wrong)
    print("\n| One part's effect | Attempts by halves | By leaving one out |\n|---|---|---|")
    halves, apart = attempts_needed(POINTS, runs // 2)
    print(f"| {POINTS} points | {halves:,} | {apart:,} |", flush=True)
    passed &= 4 * halves <= apart
    print("\n| What `plan` says has an 80% chance | Found |\n|---|---|")
    for name, share in promises(runs // 2):
        print(f"| {name} | {share:.0%} |", flush=True)
        passed &= share >= POWER - 3 * math.sqrt(POWER * (1 - POWER) / (runs // 2))
    return passed
