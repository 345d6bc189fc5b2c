"""The table of rules: for each check and provider, what the first of two arms changes.

A row reads the cases in which its check applies in both arms, and runs the two-sided paired
permutation test on them. Holm's correction covers a provider's rows, so the chance that any of
them wrongly says `works` or `backfires` is at most 5%. Where the test finds nothing, each arm's own
interval may still show that the rule is kept without being stated, or is broken although it is.

Whether a check applies can depend on what the agent did, so a case may have three repeats that
count in one arm and one in the other. Such a difference is lopsided even if the arms are alike,
which would mislead the test. So a case gives each arm as many repeats as the other has.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Literal, NamedTuple

from harness.analysis import statistics
from harness.analysis.figures import Average, Interval, figure
from harness.analysis.measures import UNKNOWN, Sample, differences
from harness.analysis.rows import TrialRow
from harness.analysis.statistics import Estimate
from harness.analysis.versions import Analysis, Version
from harness.record.status import FAILS
from harness.study.design import Design
from harness.study.rules import ALPHA, DONE_ANYWAY_ABOVE, IGNORED_BELOW, LEAST_CASES, Rules
from harness.study.scope import Counting

Finding = Literal["works", "backfires", "done-anyway", "ignored", "never-came-up", "unsettled"]

_MOST_CASES_ADVISED = 3_000
_Z_OF_95_PERCENT, _Z_OF_80_PERCENT_POWER = 1.96, 0.84


@dataclass(frozen=True)
class RuleSide(Average):
    """How often one arm kept a rule, over the cases in which it applied in both arms."""

    arm: str
    applied_in: int
    """The cases in which the check applied in this arm, whatever it did in the other."""


@dataclass(frozen=True)
class RuleRow(Interval):
    """One check under one provider. `estimate` is the first arm's share less the second's."""

    name: str
    check: str
    phase: str
    provider: str
    model: str | None
    finding: Finding
    cases: int
    """Those in which the check applied in both arms."""
    unit: Counting
    kind: str
    sides: list[RuleSide]
    estimate: float | None
    p: float | None
    p_adjusted: float | None
    needed: int | None
    """If it is unsettled: about how many units in all would settle it, if its shares held."""
    pending: int
    unknown: int
    """Trials of which the check could not tell, or that were answered before it was added."""
    unanswered: int
    """Trials that failed the check, and ended with no answer."""
    lost: int
    robust_to_losses: bool | None
    example: str | None
    """The id of a trial to read first: one that broke the rule, if any did."""
    post_hoc: str | None


class Evidence(NamedTuple):
    """The trials behind one row, side by side."""

    version: Version
    provider: str
    model: str | None
    whole: list[Sample]
    compared: list[Sample]
    unanswered: int


class _Table(NamedTuple):
    """One version of `[rules]`, with the version of each check that it has a row for."""

    settings: Rules
    versions: list[Version]
    size: int
    """How many checks share its alpha. A later version lists only those that it changes."""


class _Reading(NamedTuple):
    """What a row's trials give, if all that are unsure are ruled one way."""

    cases: int
    first: Estimate
    second: Estimate
    gaps: list[float]
    p: float


def table_of_rules(analysis: Analysis) -> list[tuple[RuleRow, Evidence]]:
    """Return the rows as they were registered, and then those that came after the answers."""
    found: list[tuple[RuleRow, Evidence]] = []
    for phase in analysis.phases:
        seed = analysis.frozen.registered(phase).config.seed
        for table in _tables(analysis, phase):
            for family in _families(analysis, table):
                found += zip(_judge(table, family, seed), family, strict=True)
    return found


def _tables(analysis: Analysis, phase: str) -> Iterator[_Table]:
    """Yield the table that a phase began with, the amended one, and the one by later grades."""
    first, first_checks = _stated(analysis.frozen.registered(phase), phase)
    latest, latest_checks = _stated(analysis.frozen.design, phase)
    if not (first or latest):
        return
    versions = {(v.defined.measure.name, v.origin): v for v in analysis.measures(phase)}
    planned = {cell: rows for cell, rows in analysis.cells.items() if not cell.added}
    if first:
        registered = [replace(versions[name, "registered"], cells=planned) for name in first_checks]
        yield _Table(first, registered, len(registered))
    if latest:
        has_grown = any(cell.added and cell.phase == phase for cell in analysis.cells)
        amended = []
        for name in latest_checks:
            version = versions.get((name, "amended")) or versions[name, "registered"]
            if name not in first_checks:
                added = replace(version, name=name, origin="amended", post_hoc="added")
                if (name, "regraded") not in versions:  # or that row has the grades that this lacks
                    amended.append(added)
            elif latest != first or has_grown or version.origin == "amended":
                label = f"{name} (amended)"
                amended.append(replace(version, name=label, origin="amended", post_hoc="changed"))
        yield _Table(latest, amended, len(latest_checks))
    if last := latest or first:
        checks = latest_checks if latest else first_checks
        again = [versions[name, "regraded"] for name in checks if (name, "regraded") in versions]
        yield _Table(last, again, len(checks))


def _stated(design: Design, phase: str) -> tuple[Rules | None, tuple[str, ...]]:
    """Return a design's `[rules]` and the checks that it covers, if it is about this phase."""
    rules = design.config.rules
    if rules is None or rules.phase != phase:
        return None, ()
    return rules, rules.chosen(design.check_names)


def _families(analysis: Analysis, table: _Table) -> list[list[Evidence]]:
    """Gather the trials of each row, for each provider and model that took both arms."""
    phase, arms = table.settings.phase, table.settings.compare
    families: dict[tuple[str, str | None], list[Evidence]] = defaultdict(list)
    for version in table.versions:
        rows: dict[tuple[str, str | None], dict[str | None, list[TrialRow]]] = {}
        for cell, members in version.cells.items():
            if cell.phase == phase and cell.arm in arms:
                rows.setdefault((cell.provider, cell.model), defaultdict(list))[cell.arm] += members
        for party, by_arm in rows.items():
            if len(by_arm) == len(arms):
                whole = [analysis.observe(by_arm[arm], version.defined, phase)[0] for arm in arms]
                compared = _balanced(whole)
                unanswered = sum(map(_unanswered, compared, (by_arm[arm] for arm in arms)))
                families[party].append(Evidence(version, *party, whole, compared, unanswered))
    return list(families.values())


def _unanswered(side: Sample, rows: list[TrialRow]) -> int:
    failed = {trial for trial, span in zip(side.counted, side.spans, strict=True) if not span[1]}
    return sum(row.standing in FAILS and row.trial in failed for row in rows)


def _balanced(sides: Sequence[Sample]) -> list[Sample]:
    """Keep each case's first repeats on each side, as many as both sides have."""
    first, second = (Counter(trial.case for trial in side.counted) for side in sides)
    kept = []
    for side in sides:
        room, places = first & second, set()
        for trial in sorted(side.counted, key=lambda each: each.repeat):
            if room[trial.case]:
                room[trial.case] -= 1
                places.add((trial.case, trial.repeat))
        kept.append(side.only(places))
    return kept


def _judge(table: _Table, family: list[Evidence], seed: int) -> Iterator[RuleRow]:
    """Yield a provider's rows. Lost trials are then filled in at each extreme, to test them."""
    readings = [_read(each.compared, (0, 0), seed) for each in family]
    adjusted = _adjusted(readings, table.size)
    figures = [[figure(side) for side in each.whole] for each in family]
    extremes: list[list[Finding]] = []
    if any(side.lost for sides in figures for side in sides):
        filled = [_balanced([side.with_losses() for side in each.whole]) for each in family]
        for ends in ((0, 0), (0, 1), (1, 0), (1, 1)):
            ruled = [_read(sides, ends, seed) for sides in filled]
            extremes.append(list(map(_finding, ruled, _adjusted(ruled, table.size))))
    for number, (evidence, reading) in enumerate(zip(family, readings, strict=True)):
        finding = _finding(reading, adjusted[number])
        lost = sum(side.lost for side in figures[number])
        is_robust = all(each[number] == finding for each in extremes)
        if finding == "never-came-up" and _may_yet_come_up(evidence.whole):
            finding = "unsettled"
        effect, defined = _effect(reading.gaps, evidence), evidence.version.defined
        yield RuleRow(
            name=evidence.version.name,
            check=defined.measure.name,
            phase=table.settings.phase,
            provider=evidence.provider,
            model=evidence.model,
            finding=finding,
            cases=reading.cases,
            unit=figures[number][0].unit,
            kind=defined.kind,
            sides=list(map(_side, table.settings.compare, evidence.whole, evidence.compared)),
            **effect._asdict(),
            p=reading.p if reading.gaps else None,
            p_adjusted=adjusted[number] if reading.gaps else None,
            needed=_needed(reading, table.size) if finding == "unsettled" else None,
            pending=sum(side.pending for side in figures[number]),
            unknown=sum(side.unknown for side in figures[number]),
            unanswered=evidence.unanswered,
            lost=lost,
            robust_to_losses=is_robust if lost else None,
            example=_example(evidence, finding),
            post_hoc=evidence.version.post_hoc,
        )


def _read(sides: Sequence[Sample], ends: tuple[int, int], seed: int) -> _Reading:
    """`ends` says, for each side, whether a trial that could go either way is taken as a pass."""
    first, second = (side.values("case", end) for side, end in zip(sides, ends, strict=True))
    gaps = list(differences(first, second, bounded=True).values())
    return _Reading(
        cases=_cases(sides[0]),
        first=statistics.bounded_mean(list(first.values()), 0, 1),
        second=statistics.bounded_mean(list(second.values()), 0, 1),
        gaps=gaps,
        p=statistics.permutation(gaps, "two-sided", seed),
    )


def _adjusted(readings: Sequence[_Reading], size: int) -> list[float]:
    unlisted = [1.0] * (size - len(readings))
    return statistics.holm([each.p for each in readings] + unlisted)[: len(readings)]


def _finding(reading: _Reading, p_adjusted: float) -> Finding:
    if reading.cases < LEAST_CASES:
        return "never-came-up"
    if p_adjusted <= ALPHA * (1 + 1e-9):  # an exact p of 1/20 comes out a last digit over
        return "works" if math.fsum(reading.gaps) > 0 else "backfires"
    if reading.second.low is not None and reading.second.low > DONE_ANYWAY_ABOVE:
        return "done-anyway"
    if reading.first.high is not None and reading.first.high < IGNORED_BELOW:
        return "ignored"
    return "unsettled"


def _may_yet_come_up(sides: Sequence[Sample]) -> bool:
    """Say whether trials that are still to be run, or graded, could give it enough cases."""

    def possible(side: Sample) -> set[str]:
        ungraded = (t for t, why in zip(side.missing, side.reasons, strict=True) if why == UNKNOWN)
        return {trial.case for trial in (*side.counted, *side.pending, *ungraded)}

    return len(possible(sides[0]) & possible(sides[1])) >= LEAST_CASES


def _cases(side: Sample) -> int:
    return len({trial.case for trial in side.counted})


def _side(arm: str, whole: Sample, compared: Sample) -> RuleSide:
    kept = figure(replace(compared, missing=[], reasons=[]))
    return RuleSide(kept.low, kept.high, kept.estimate, kept.n, kept.events, arm, _cases(whole))


def _example(evidence: Evidence, finding: Finding) -> str | None:
    """Pick the worst trial of the arm that the finding is about."""
    first, second = evidence.compared
    telling = second if finding in ("works", "done-anyway") else first
    for side in (telling, *evidence.whole):
        if side.counted:
            return min(zip(side.spans, (trial.id for trial in side.counted), strict=True))[1]
    return None


def _effect(gaps: list[float], evidence: Evidence) -> Estimate:
    defined = evidence.version.defined
    if defined.score or defined.cluster:
        return statistics.bounded_mean(gaps, -1, 1)
    return statistics.paired_rates(gaps)


def _needed(reading: _Reading, size: int) -> int | None:
    """Return about how many units give an 80% chance of any finding, if the shares seen are true.

    It takes the nearest of the three ways to a finding, each by the normal curve.
    """
    n = len(reading.gaps)
    if reading.cases < LEAST_CASES or not n:
        return None
    first, second = reading.first.estimate or 0.0, reading.second.estimate or 0.0
    sizes = []
    if gap := abs(first - second):
        z = NormalDist().inv_cdf(1 - ALPHA / 2 / size)
        squares = math.fsum(each**2 for each in reading.gaps) / n
        spread = math.sqrt(max(squares - gap**2, 0))
        sizes.append(((z * math.sqrt(squares) + _Z_OF_80_PERCENT_POWER * spread) / gap) ** 2)
    if second > DONE_ANYWAY_ABOVE:
        sizes.append(_to_tell_apart(second, DONE_ANYWAY_ABOVE))
    if first < IGNORED_BELOW:
        sizes.append(_to_tell_apart(first, IGNORED_BELOW))
    if not sizes or min(sizes) > _MOST_CASES_ADVISED:
        return None
    needed = max(min(sizes), n + 1)
    step = 5 if needed < 100 else 10 if needed < 1000 else 100
    return step * math.ceil(needed / step)


def _to_tell_apart(share: float, limit: float) -> float:
    """Return the units that it takes for a share's whole interval to clear a limit."""
    distance = abs(share - limit)
    at_limit, at_share = math.sqrt(limit * (1 - limit)), math.sqrt(share * (1 - share))
    by_the_curve = (_Z_OF_95_PERCENT * at_limit + _Z_OF_80_PERCENT_POWER * at_share) / distance
    return by_the_curve**2 + 1 / distance  # an exact interval is wider than the curve's
