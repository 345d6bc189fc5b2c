"""How large an effect an ablation could find, before its calls."""

import bisect
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from scipy import special

from harness.analysis.chances import World, power
from harness.study.ablate import ALPHA, HALF, Ablate
from harness.study.config import all_measures
from harness.study.design import Design
from harness.study.draws import unit_of
from harness.study.grid import Trial
from harness.study.hypotheses import Hypothesis, Measure
from harness.study.scope import Counting
from harness.study.variants import is_variant

SPREADS = (0.3, 0.5)
"""Of a value's logarithm between two runs of one case. An agent's tokens vary about so much."""
_WANTED = 0.8
_TEST = Hypothesis("", "", "permutation", compare=("with", "without"))


@dataclass(frozen=True)
class PlannedPart:
    name: str
    bytes: int
    files: list[str]


@dataclass(frozen=True)
class Reach:
    """The smallest effect of one part on a measure that has an 80% chance of being found."""

    measure: str
    provider: str
    unit: Counting
    n: int
    least_n: int
    """With fewer, not even a part that decides every pair can be found."""
    smallest_difference: float | None
    """Of a rate, with 50% midway between the rate with the part and the rate without it."""
    smallest_ratios: list[float] | None
    """Of a value, for each of the spreads 0.3 and 0.5."""


@dataclass(frozen=True)
class AblationPlan:
    phase: str
    parts: list[PlannedPart]
    always_kept: list[str]
    reach: list[Reach]


def ablation_plan(design: Design, trials: Collection[Trial]) -> AblationPlan | None:
    if not (ablate := design.config.ablate):
        return None
    parts = [
        PlannedPart(part.name, part.size, [*(piece.file for piece in part.pieces), *part.folders])
        for part in design.ablation.parts
    ]
    reach = list(_reaches(design, ablate, trials))
    return AblationPlan(ablate.phase, parts, list(design.ablation.always_kept), reach)


def _reaches(design: Design, ablate: Ablate, trials: Collection[Trial]) -> Iterator[Reach]:
    """Each test is held to the strictest of Holm's levels, as it is if one part alone matters."""
    config = design.config
    measures = all_measures(config, design.check_names)
    tail = ALPHA / 2 / len(design.ablation.parts) / len(ablate.measures)
    repeats: dict[str, Counter[str]] = defaultdict(Counter)
    for t in trials:
        is_pair = (t.phase, t.arm) == (ablate.phase, HALF) and (t.hop or 1) == 1
        if is_pair and is_variant(config, t) and t.case in design.cases:
            repeats[t.provider][t.case] += 1
    for provider, by_case in repeats.items():
        for measure in (measures[name] for name in ablate.measures):
            cases = [case for case in by_case if _applies(measure, design, case)]
            n = len({unit_of(design, case) for case in cases})
            fewest = min((by_case[case] for case in cases), default=1)
            least = math.ceil(-math.log2(tail))
            difference = ratios = None
            if n >= least and measure.value:
                ratios = [_smallest_ratio(n, fewest, spread, tail) for spread in SPREADS]
            elif n >= least:
                difference = _smallest_difference(n, fewest, tail)
            unit: Counting = "cluster" if config.cluster_column else "case"
            yield Reach(measure.name, provider, unit, n, least, difference, ratios)


def _applies(measure: Measure, design: Design, case: str) -> bool:
    return not measure.tags or not design.cases[case].tags.isdisjoint(measure.tags)


def _smallest_difference(n: int, repeats: int, tail: float) -> float | None:
    """To a point. Trials are taken as unrelated, which understates what pairing achieves."""

    def is_enough(gap: float) -> bool:
        world = World((0.5 + gap / 2, 0.5 - gap / 2), repeats=repeats, repeat_correlation=0)
        return power(_TEST, world, n, tail, unpaired=False) >= _WANTED

    gaps = [points / 100 for points in range(1, 101)]
    found = bisect.bisect_left(gaps, True, key=is_enough)
    return gaps[found] if found < len(gaps) else None


def _smallest_ratio(n: int, repeats: int, spread: float, tail: float) -> float:
    """By the noncentral t distribution, which flipping signs comes close to."""
    critical = special.stdtrit(n - 1, 1 - tail)
    errors = float(special.nctdtrinc(n - 1, 1 - _WANTED, critical))
    return math.exp(errors * spread * math.sqrt(2 / (n * repeats)))
