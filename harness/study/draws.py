"""Seeded samples of a study's cases, for review and its spot check. No answer sways them."""

import math
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction

from harness.canonical import sha256
from harness.study.design import Design
from harness.study.grid import Case, Trial
from harness.study.tables import column_name


def cluster_of(case: Case, column: str) -> str:
    return case.cells.get(column_name(column), "").strip()


def unit_of(design: Design, case: str) -> str:
    """The case's cluster, or else the case itself."""
    column, found = design.config.cluster_column, design.cases.get(case)
    return (column and found and cluster_of(found, column)) or case


def _draw(design: Design, *what: str) -> str:
    return sha256("\n".join((str(design.config.seed), *what)))


def _reviewable(design: Design, trials: Iterable[Trial]) -> Iterable[Trial]:
    rubric = design.config.review
    if not (rubric and rubric.criteria):
        return trials
    cases = {name for name, case in design.cases.items() if rubric.judges(case.cells)}
    return [trial for trial in trials if trial.case in cases]


def sampled(design: Design, trials: Iterable[Trial], share: float) -> list[Trial]:
    """The trials to review. A larger share holds a smaller one.

    Whole cases are drawn, so that every trial keeps its partners, and apart for each phase, block
    and provider, so that neither the order of running nor trials added later can change a sample.
    """
    # A design frozen under analysis 1 drew single chains, and its verdicts are on those.
    whole_cases, rubric = design.versions.analysis > 1, design.config.review
    strata: dict[object, dict[tuple[str, ...], list[Trial]]]
    strata = defaultdict(lambda: defaultdict(list))
    for t in _reviewable(design, trials):
        strata[t.phase, t.block, t.provider, t.source][
            (t.case,) if whole_cases else t.at_hop(1)
        ].append(t)
    chosen = []
    for units in strata.values():
        size = math.ceil(Fraction(str(share)) * len(units))  # 0.07 * 100 is over 7 in floats
        for unit in sorted(units, key=lambda unit: _draw(design, "review", *unit))[:size]:
            last = max(t.hop or 0 for t in units[unit])
            every_hop = rubric is not None and rubric.hops == "all"
            chosen += [t for t in units[unit] if every_hop or (t.hop or 0) == last]
    if rubric and rubric.compare:
        return [trial for pair in paired(design, chosen) for trial in pair]
    return chosen


def paired(design: Design, trials: Iterable[Trial]) -> list[tuple[Trial, Trial]]:
    """Those that differ only in being the first and the second arm of `review.compare`."""
    rubric, controls = design.config.review, design.config.control_cases
    if not (rubric and rubric.compare):
        return []
    places: dict[object, dict[str | None, Trial]] = defaultdict(dict)
    for t in trials:
        if t.arm in rubric.compare and t.case not in controls:
            places[t.phase, t.provider, t.case, t.repeat, t.hop][t.arm] = t
    first, second = rubric.compare
    return [(arms[first], arms[second]) for arms in places.values() if len(arms) == 2]


def spot_checked(design: Design, trials: Iterable[Trial]) -> set[tuple[str, str]]:
    """Each phase and case that people label. A phase too small to draw from has no spot check."""
    rubric, controls = design.config.review, design.config.control_cases
    if not (rubric and rubric.audit):
        return set()
    phases: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    trials = _reviewable(design, trials)
    for phase, case in {(t.phase, t.case) for t in trials if not (t.added or t.case in controls)}:
        phases[phase][unit_of(design, case)].append(case)
    return {
        (phase, case)
        for phase, units in phases.items()
        if len(units) > rubric.audit
        for unit in sorted(units, key=lambda unit: _draw(design, "audit", unit))[: rubric.audit]
        for case in units[unit]
    }


def planned_calls(design: Design, trials: Iterable[Trial]) -> int:
    """Model reviews, if every trial is answered and every verdict is valid at the first ask.

    A pair is judged in both orders, so it too takes a call for each of its trials.
    """
    if not (rubric := design.config.review):
        return 0
    trials = list(trials)
    return sum(len(sampled(design, trials, rubric.share(name))) for name in rubric.reviewers)
