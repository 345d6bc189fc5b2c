"""Which tests a hypothesis stands for, and what each has to work with if every trial counts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from harness.study.config import all_measures, compares_arms, review_names
from harness.study.design import Design
from harness.study.draws import sampled, spot_checked, unit_of
from harness.study.grid import Trial
from harness.study.hypotheses import Hypothesis, Measure, side_name

Counting = Literal["case", "trial", "cluster"]
"""What a figure's n counts."""


@dataclass(frozen=True)
class Party:
    """Whose trials make one side of a test. A pool has no one provider."""

    provider: str | None
    model: str | None
    arm: str | None
    """For a side of several arms, their names with plus signs between them."""


def party_of(hypothesis: Hypothesis, provider: str, model: str | None, arm: str | None) -> Party:
    """Return the side that a cell's trials belong to."""
    name = side_name(hypothesis.arms_with(arm)) or arm
    return Party(None if hypothesis.pool else provider, model, name)


def in_scope(
    hypothesis: Hypothesis, phase: str, block: str | None, provider: str, arm: str | None
) -> bool:
    chosen = (hypothesis.blocks, hypothesis.providers, hypothesis.arms)
    found = zip(chosen, (block, provider, arm), strict=True)
    return phase == hypothesis.phase and all(not names or name in names for names, name in found)


def contests(
    hypothesis: Hypothesis, between_arms: bool, parties: Iterable[Party]
) -> Iterator[tuple[Party, ...]]:
    """The one or two sides of each of a hypothesis's tests."""
    if not hypothesis.compare:
        yield from zip(parties)
        return
    first, second = hypothesis.side_names
    firsts, seconds = [], defaultdict(list)
    for p in parties:
        side, shared = (p.arm, (p.provider, p.model)) if between_arms else (p.provider, p.arm)
        if side == first:
            firsts.append((p, shared))
        elif side == second:
            seconds[shared].append(p)
    yield from ((a, b) for a, shared in firsts for b in seconds[shared])


def reviewed_measures(design: Design) -> set[str]:
    """Those that read a review's verdicts, themselves or through their parts."""
    config, found = design.config, set[str]()
    names, measures = set(review_names(config)), all_measures(config, design.check_names).values()
    for measure in sorted(measures, key=lambda each: bool(each.all_of)):
        if measure.graded_by in names or not found.isdisjoint(measure.all_of):
            found.add(measure.name)
    return found


@dataclass(frozen=True)
class Extent:
    """The planned trials of one test."""

    provider: str | None = None
    arm: str | None = None
    """With `provider`: what its sides have in common."""
    providers: frozenset[str] = frozenset()
    cases: frozenset[str] = frozenset()
    """Those that every side takes."""
    unit: Counting = "case"
    n: int = 0
    repeats: int = 1
    """The fewest that any of those cases has on every side."""
    related: bool = False
    """Whether any of its trials share a case or a cluster."""
    cases_differ: bool = False
    spot_checked: int | None = None
    """How many of its units people label, if a spot check corrects it."""


@dataclass(frozen=True, kw_only=True)
class PlannedTest(Extent):
    hypothesis: Hypothesis
    measure: Measure
    family_size: int = 1


def planned_tests(
    design: Design, trials: Iterable[Trial], hypotheses: Iterable[Hypothesis] | None = None
) -> list[PlannedTest]:
    """Of the design's hypotheses, or some of them. One that no trial falls under has an n of 0."""
    grid, measures = _Grid(design, list(trials)), all_measures(design.config, design.check_names)
    tests = [
        PlannedTest(**vars(extent), hypothesis=each, measure=measures[each.measure])
        for each in (design.config.hypotheses if hypotheses is None else hypotheses)
        for extent in grid.extents(each, measures[each.measure])
    ]

    def family(test: PlannedTest) -> object:
        h = test.hypothesis
        return h.phase, design.family_of(h), h.label, test.provider

    sizes = Counter(map(family, tests))
    return [
        replace(test, family_size=sizes[family(test)])
        if design.family_of(test.hypothesis)
        else test
        for test in tests
    ]


class _Grid:
    """Many hypotheses read the same trials, which are then gone through once."""

    def __init__(self, design: Design, trials: list[Trial]) -> None:
        self._design, self._reviewed = design, reviewed_measures(design)
        rubric, controls = design.config.review, design.config.control_cases
        self._drawn = set(sampled(design, trials, rubric.share(None))) if rubric else set()
        self._spot_checked = spot_checked(design, trials)
        self._cells: dict[tuple[str, str | None, str, str | None], list[Trial]] = defaultdict(list)
        for t in trials:
            if t.case not in controls and (t.hop or 0) in (0, len(design.hops)):
                self._cells[t.phase, t.block, t.provider, t.arm].append(t)
        self._known: dict[object, list[Extent]] = {}

    def extents(self, h: Hypothesis, measure: Measure) -> list[Extent]:
        reviewed = measure.name in self._reviewed
        scope = h.phase, h.blocks, h.providers, h.arms, h.compare, h.label, h.pool, h.unit
        seen = self._design.seen(h.name)
        key = scope, h.test == "fisher", measure.tags, measure.k, reviewed, seen
        if key not in self._known:
            parties = self._parties(h, set(measure.tags), reviewed)
            found = contests(h, compares_arms(self._design.config, h), parties)
            self._known[key] = [
                self._extent(h, measure, {side: parties[side] for side in sides}) for sides in found
            ] or [Extent(unit=h.unit)]
        return self._known[key]

    def _parties(self, h: Hypothesis, tags: set[str], reviewed: bool) -> dict[Party, list[Trial]]:
        cases, found = self._design.cases, defaultdict[Party, list[Trial]](list)
        seen = self._design.seen(h.name)
        for (phase, block, provider, arm), trials in self._cells.items():
            if in_scope(h, phase, block, provider, arm):
                found[party_of(h, provider, None, arm)] += (
                    t
                    for t in trials
                    if not (t.added and h.label == "confirmatory")
                    and t.case not in seen
                    and (not tags or (t.case in cases and cases[t.case].tags & tags))
                    and (not reviewed or t in self._drawn)
                )
        return {party: trials for party, trials in found.items() if trials}

    def _extent(self, h: Hypothesis, measure: Measure, sides: dict[Party, list[Trial]]) -> Extent:
        design, (a, b) = self._design, (next(iter(sides)), next(reversed(sides)))
        places = [_places(h, sides[side]) for side in (a, b)]
        shared = places[0] & places[1]
        counts = Counter(place[:2] for place in shared)
        cases = frozenset(case for (case, _), count in counts.items() if count >= (measure.k or 1))
        clustered = bool(design.config.cluster)
        unit: Counting = "cluster" if clustered and h.unit == "case" else h.unit
        n = len(shared) if unit == "trial" else len({unit_of(design, case) for case in cases})
        labelled = None
        if measure.name in self._reviewed and any(
            phase == h.phase for phase, _ in self._spot_checked
        ):
            labelled = len(
                {unit_of(design, c) for c in cases if (h.phase, c) in self._spot_checked}
            )
        averaged = h.pool or h.averages_arms or clustered or measure.k
        if not shared and h.test == "fisher" and not averaged:
            n = min(len(each if unit == "trial" else {p[0] for p in each}) for each in places)
        return Extent(
            provider=a.provider if a.provider == b.provider else None,
            arm=a.arm if a.arm == b.arm else None,
            providers=frozenset(t.provider for trials in sides.values() for t in trials),
            cases=cases,
            unit=unit,
            n=n,
            repeats=min(counts.values(), default=1),
            related=clustered or any(place[2] > 1 for each in places for place in each),
            cases_differ=not shared,
            spot_checked=labelled,
        )


def _places(hypothesis: Hypothesis, trials: list[Trial]) -> set[tuple[str, str | None, int]]:
    """Return each case and repeat, and in a pool each provider, that all of a side's arms take."""
    arms = len(hypothesis.arms_with(trials[0].arm))
    places = Counter((t.case, t.provider if hypothesis.pool else None, t.repeat) for t in trials)
    return {place for place, count in places.items() if count >= arms}
