"""Each part's effect in an ablation, from the pairs of trials that `study/variants.py` draws.

In every pair, one trial has the part and the other lacks it. A case's value is the first less the
second, averaged over its repeats. If the part does nothing, its coins are independent of every
result, and of which trials are lost. Each case's value is then as likely to have one sign as the
other, so the sign-flip test is exact, however the other parts act together.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from harness.analysis import statistics
from harness.analysis.figures import Interval
from harness.analysis.measures import Definition, Sample, matched
from harness.analysis.ratios import typical_ratio
from harness.analysis.rows import TrialRow
from harness.analysis.statistics import Estimate
from harness.analysis.versions import Analysis, Version
from harness.study.ablate import ALPHA, HALF, MIRROR, Ablate
from harness.study.design import Design
from harness.study.scope import Counting

Finding = Literal["raises", "lowers", "unclear"]
TRIALS_ADDED = "trials-added"
_ROUNDING = 1e-12


@dataclass(frozen=True)
class PartEffect(Interval):
    """What one part does to one measure, with a random half of the other parts present.

    The estimate is the figure with the part less that without it or, for a value, over it.
    """

    part: str
    measure: str
    provider: str
    phase: str
    estimate: float | None
    p: float | None
    p_adjusted: float | None
    verdict: Finding
    kind: Literal["rate", "mean", "ratio"]
    n: int
    unit: Counting
    pairs: int
    """Those in which both trials have a value. The estimate rests on these alone."""
    planned_pairs: int
    pending: int
    """While any of the provider's trials is still to come, there is no p-value and no finding."""
    post_hoc: str | None
    model_labelled: bool


class Ablated(NamedTuple):
    """A phase that ablates, with the design that it began with."""

    phase: str
    design: Design
    ablate: Ablate


class Reading(NamedTuple):
    """One version of a measure, over the planned trials or over those added later too."""

    version: Version
    post_hoc: str | None
    family: Literal["registered", "amended", "extended"]
    """Later readings are corrected apart, so that they cannot move a registered finding."""

    @property
    def name(self) -> str:
        name = self.version.name
        return f"{name} (with added trials)" if self.family == "extended" else name


def ablated_phases(analysis: Analysis) -> list[Ablated]:
    designs = {phase: analysis.frozen.registered(phase) for phase in analysis.phases}
    return [
        Ablated(phase, design, ablate)
        for phase, design in designs.items()
        if (ablate := design.config.ablate) and ablate.phase == phase
    ]


def readings(analysis: Analysis, ablated: Ablated) -> list[Reading]:
    """Return the registered measures in their order, and then whatever came later."""
    phase, registered = ablated.phase, ablated.ablate.measures
    latest = analysis.frozen.design.config.ablate
    later = latest.measures if latest and latest.phase == phase else ()
    versions = defaultdict(list)
    for version in analysis.measures(phase):
        versions[version.defined.measure.name].append(version)
    first, amended = [], []
    for name in dict.fromkeys((*registered, *later)):
        for version in versions[name]:
            if name in registered and version.origin == "registered":
                first.append(Reading(version, version.post_hoc, "registered"))
            else:
                amended.append(Reading(version, version.post_hoc or "added", "amended"))
    if any(cell.added for cell in analysis.cells if cell.phase == phase):
        amended += (Reading(each.version, TRIALS_ADDED, "extended") for each in first)
    return first + amended


def part_effects(analysis: Analysis) -> list[PartEffect]:
    """Return an effect for each phase, provider, measure and part, in that order."""
    effects: list[PartEffect] = []
    for ablated in ablated_phases(analysis):
        read = readings(analysis, ablated)
        cells = (cell for cell in analysis.cells if cell.phase == ablated.phase)
        for provider in dict.fromkeys(cell.provider for cell in cells):
            families: dict[str, list[PartEffect]] = defaultdict(list)
            for reading in read:
                families[reading.family] += _estimates(analysis, ablated, reading, provider)
            for family in families.values():
                effects += _decided(family)
    return effects


def pairs_of(analysis: Analysis, phase: str, reading: Reading, provider: str) -> list[Sample]:
    """Return a provider's observations in `half` and in `mirror`."""
    rows: dict[str | None, list[TrialRow]] = defaultdict(list)
    for cell, members in reading.version.cells.items():
        is_read = reading.family == "extended" or not cell.added
        if (cell.phase, cell.provider) == (phase, provider) and is_read:
            rows[cell.arm] += members
    return [
        analysis.observe(rows[arm], reading.version.defined, phase)[0] for arm in (HALF, MIRROR)
    ]


def _estimates(
    analysis: Analysis, ablated: Ablated, reading: Reading, provider: str
) -> Iterator[PartEffect]:
    defined, design = reading.version.defined, ablated.design
    sides = pairs_of(analysis, ablated.phase, reading, provider)
    half, mirror = matched(sides if defined.bounded else [side.logarithms() for side in sides])
    others = mirror.values("trial")
    gaps = [value - others[place] for place, value in half.values("trial").items()]
    lacking = [
        {part.name for part in analysis.frozen.source(trial).absent_parts(trial)}
        for trial in half.counted
    ]
    pending = len(sides[0].pending) + len(sides[1].pending)
    for part in design.ablation.parts:
        signs = (-1 if part.name in names else 1 for names in lacking)
        signed = [(sign * gap,) * 2 for sign, gap in zip(signs, gaps, strict=True)]
        by_unit = replace(half, spans=signed).values("case").values()
        values = [value if abs(value) > _ROUNDING else 0 for value in by_unit]
        effect, p = _effect(values, defined, analysis), None
        if values and not pending:
            p = statistics.permutation(values, "two-sided", design.config.seed)
        yield PartEffect(
            part=part.name,
            measure=reading.name,
            provider=provider,
            phase=ablated.phase,
            **effect._asdict(),
            p=p,
            p_adjusted=None,
            verdict="unclear",
            kind="ratio" if defined.measure.value else "mean" if defined.score else "rate",
            n=len(values),
            unit="cluster" if defined.cluster else "case",
            pairs=len(gaps),
            planned_pairs=len(sides[0].planned),
            pending=pending,
            post_hoc=reading.post_hoc,
            model_labelled=analysis.labels(reading.version)["model_labelled"],
        )


def _effect(values: Sequence[float], defined: Definition, analysis: Analysis) -> Estimate:
    """The interval is that of a hypothesis which compares two arms on the same measure."""
    if not defined.bounded:
        return typical_ratio(values, 1 - ALPHA)
    if defined.score or defined.cluster:
        return analysis.method.bound(values, 1 - ALPHA)
    return statistics.paired_rates(values, 1 - ALPHA)


def _decided(family: list[PartEffect]) -> Iterator[PartEffect]:
    """Holm's correction ties the findings together, so they all wait for the last trial."""
    pending = max(effect.pending for effect in family)
    adjusted = statistics.holm([1.0 if effect.p is None else effect.p for effect in family])
    for effect, p in zip(family, adjusted, strict=True):
        if pending or effect.p is None or effect.estimate is None:
            yield replace(effect, p=None, pending=pending)
        elif p > ALPHA and not math.isclose(p, ALPHA):
            yield replace(effect, p_adjusted=p)
        else:
            rises = effect.estimate > (1 if effect.kind == "ratio" else 0)
            yield replace(effect, p_adjusted=p, verdict="raises" if rises else "lowers")
