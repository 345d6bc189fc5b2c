"""Running the registered tests, and the verdicts that they give."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from msgspec import Struct, structs

from harness import formats
from harness.analysis import statistics
from harness.analysis.figures import Corrected, Figure, Interval, figure
from harness.analysis.measures import Sample, define, differences, matched
from harness.analysis.procedures import Name, Procedure, TestOutcome
from harness.analysis.rows import NOT_NEEDED, TrialRow
from harness.analysis.sequential import Look, interval_tail
from harness.analysis.stopping import Series
from harness.analysis.versions import Analysis, HypothesisVersion
from harness.canonical import sha256
from harness.study.design import Design
from harness.study.grid import Trial
from harness.study.hypotheses import (
    Compared,
    Hypothesis,
    Objection,
    Side,
    Test,
    Unit,
    members,
    side_name,
)
from harness.study.scope import Party, contests, in_scope, party_of

Verdict = Literal["supported", "not-supported", "undetermined", "pending", "untestable"]


@dataclass(frozen=True)
class PartyFigure(Figure, Party):
    """One side's own figure."""


@dataclass(frozen=True)
class Pairs:
    n: int
    wins: int
    losses: int
    ties: int


@dataclass(frozen=True)
class Totals:
    """What each side of a ratio used in all, over the pairs of trials that have two values."""

    first: float
    second: float
    """A side of several arms has the mean of their totals."""
    zero_pairs: int
    """The pairs in which either value is 0. They are in the totals, and not in the ratio."""


@dataclass(frozen=True)
class PoolMember(Interval):
    """One provider's own figure, which has no verdict."""

    provider: str
    estimate: float | None


@dataclass(frozen=True)
class SeenFigure(Interval):
    """The estimate on the cases that a verdict leaves out as seen. It confirms nothing."""

    cases: int
    estimate: float | None


@dataclass(frozen=True)
class RecordedLook(Look):
    attempts: int
    attempts_sha256: str
    """Of the path and receipt's digest of each attempt that settled this look's trials."""


@dataclass(frozen=True)
class Looks:
    """A sequential test's looks so far."""

    planned: int
    """Cases, or clusters."""
    confidence: float
    """Of the result's interval, which holds at all looks at once."""
    looks: list[RecordedLook]


@dataclass(frozen=True)
class Result(Interval):
    """One test. It names the provider, model and arm that its sides have in common."""

    provider: str | None
    model: str | None
    arm: str | None
    confirmatory: bool
    model_changed: bool
    pending: int
    sides: list[PartyFigure]
    verdict: Verdict = "untestable"
    estimate: float | None = None
    p: float | None = None
    p_adjusted: float | None = None
    p_by_trial: float | None = None
    pairs: Pairs | None = None
    paired: list[Figure] | None = None
    robust_to_losses: bool | None = None
    objection: Objection | None = None
    cases_differ: bool = False
    disputed_range: Interval | None = None
    """The least and the most that the estimate can be, by how disputes are ruled."""
    corrected: Corrected | None = None
    pooled: list[PoolMember] = field(default_factory=list)
    path: Looks | None = None
    totals: Totals | None = None
    """Only a ratio has these. Its `estimate` is the typical ratio on a case, and not theirs."""
    seen: SeenFigure | None = None

    @property
    def turns_on_losses(self) -> bool:
        """Whether trials were lost, and the verdict is not known to hold whatever they gave."""
        return any(side.lost for side in self.sides) and not self.robust_to_losses


class TestedHypothesis(Struct, frozen=True, kw_only=True):
    """One version of a hypothesis, with its results. The keys up to `sequential` are its own."""

    name: str
    measure: str
    test: Test
    claim: str
    label: Literal["confirmatory", "exploratory"]
    compare: tuple[Compared, ...]
    side: Side
    alpha: float
    unit: Unit
    at_most: float | None
    at_least: float | None
    phase: str
    blocks: tuple[str, ...]
    providers: tuple[str, ...]
    arms: tuple[str, ...]
    family: str | None
    expect: tuple[float, ...]
    correlation: float | None
    repeat_correlation: float | None
    pool: bool
    sequential: bool
    confidence: float
    kind: str
    post_hoc: str | None
    model_labelled: bool
    provisional: bool
    results: list[Result]
    procedure: Name | None = None
    """The test that was run, which is not always the one named."""
    cluster: str | None = None
    ratio: bool = False
    seen_cases: tuple[str, ...] = ()
    """These were tried or answered before it was last changed, and are in none of its verdicts."""
    judged_by: tuple[str, ...] = ()
    """The model reviewers whose own judgement it tests, as no person has checked or settled it."""

    @property
    def side_names(self) -> tuple[str, ...]:
        return tuple(map(side_name, self.compare))


def as_stated(design: Design, hypothesis: Hypothesis) -> TestedHypothesis:
    """Describe a hypothesis as one design has it, with no results."""
    defined = define(design)[hypothesis.measure]
    return formats.recorded(
        TestedHypothesis,
        hypothesis,
        family=design.family_of(hypothesis),
        confidence=1 - hypothesis.alpha,
        kind=defined.kind,
        post_hoc=None,
        model_labelled=False,
        provisional=False,
        results=[],
        procedure="sequential" if hypothesis.sequential else None,
        cluster=defined.cluster,
        seen_cases=(),
        judged_by=(),
    )


@dataclass
class _Tested:
    hypothesis: Hypothesis
    result: Result
    pending: list[Trial]
    scores: tuple[float, ...] = ()
    """The best and worst over disputes, then over losses too. Empty if it cannot be run."""


class Grounds(NamedTuple):
    """The trials behind one result, side by side."""

    whole: list[Sample]
    compared: list[Sample]
    """Without what its test leaves out before it takes the differences."""


def grounds(analysis: Analysis) -> list[list[Grounds]]:
    """For each hypothesis and each of its results, in the order that `verdicts_on` gives them."""
    return [list(claim.grounds()) for claim in _claims(analysis)]


def _claims(analysis: Analysis) -> list["_Claim"]:
    return [_Claim(analysis, c) for phase in analysis.phases for c in analysis.claims(phase)]


def verdicts_on(analysis: Analysis) -> list[TestedHypothesis]:
    tests = [(claim, list(claim.tests())) for claim in _claims(analysis)]
    families: dict[Hashable, list[_Tested]] = defaultdict(list)
    for claim, tested in tests:
        hypothesis = claim.hypothesis
        # Later versions have families of their own, so they cannot move a registered verdict.
        family = hypothesis.phase, hypothesis.family, hypothesis.label, claim.version.origin
        for each in tested:
            families[(family, each.result.provider) if hypothesis.family else id(each)].append(each)
    for kin in families.values():
        _decide(kin)
    return [claim.described([each.result for each in tested]) for claim, tested in tests]


class _Claim:
    """One version of a hypothesis, and the trials that fall under it."""

    def __init__(self, analysis: Analysis, claim: HypothesisVersion) -> None:
        hypothesis, version = claim.hypothesis, claim.version
        if version.origin != "registered":  # it had no say in when the trials stopped
            hypothesis = structs.replace(hypothesis, sequential=False)
        self.analysis, self.hypothesis, self.version = analysis, hypothesis, version
        self.between_arms, self.seen = claim.between_arms, claim.seen
        self.registered = hypothesis.label == "confirmatory" and not version.post_hoc
        self.spot_checked = analysis.is_spot_checked(version.defined, hypothesis.phase)
        seed = analysis.frozen.registered(hypothesis.phase).config.seed
        self.procedure = Procedure(
            hypothesis, version.defined, self.spot_checked, seed, analysis.method
        )
        self.rows: dict[Party, list[TrialRow]] = defaultdict(list)
        self.seen_rows: dict[Party, list[TrialRow]] = defaultdict(list)
        self.models: dict[str, set[str | None]] = defaultdict(set)
        self._gather()

    def _gather(self) -> None:
        h, as_planned = self.hypothesis, self.registered or self.hypothesis.sequential
        for cell, rows in self.version.cells.items():
            applies = in_scope(h, cell.phase, cell.block, cell.provider, cell.arm)
            if applies and not (as_planned and cell.added):
                model = None if h.pool or h.sequential else cell.model
                tagged = self.version.defined.tagged(rows, self.analysis.frozen)
                party = party_of(h, cell.provider, model, cell.arm)
                self.rows[party] += (row for row in tagged if row.trial.case not in self.seen)
                self.seen_rows[party] += (row for row in tagged if row.trial.case in self.seen)
                if tagged:
                    self.models[cell.provider].add(cell.model)

    def described(self, results: list[Result]) -> TestedHypothesis:
        paths = (each.path.confidence for each in results if each.path)
        judges = self.analysis.reviews.judges.get(self.hypothesis.phase, ())
        return formats.recorded(
            TestedHypothesis,
            self.hypothesis,
            name=self.version.name,
            confidence=min(paths, default=self.procedure.confidence),
            procedure=self.procedure.name,
            cluster=self.version.defined.cluster,
            seen_cases=tuple(sorted(self.seen)),
            judged_by=judges if self.version.defined.verdicts else (),
            **self.analysis.labels(self.version),
            results=results,
        )

    def _observe(self, sides: list[list[TrialRow]]) -> tuple[list[Sample], list[Sample]]:
        """Each side's observations, and under a spot check each side's labels from people."""
        h, found = self.hypothesis, []
        arms = [len(members(side)) for side in h.compare] or [1]
        for rows, count in zip(sides, arms, strict=True):
            found.append(self.analysis.observe(rows, self.version.defined, h.phase, h.pool, count))
        return [each for each, _ in found], [labels for _, labels in found if labels]

    def _contests(self) -> Iterator[tuple[Party, ...]]:
        parties = [party for party, rows in self.rows.items() if rows or self.seen_rows[party]]
        return contests(self.hypothesis, self.between_arms, parties)

    def grounds(self) -> Iterator[Grounds]:
        h = self.hypothesis
        for sides in self._contests():
            rows = [self.rows[side] for side in sides]
            samples, _ = self._observe(rows)
            shared = sides[0].provider if sides[0].provider == sides[-1].provider else None
            if h.sequential and (series := self.analysis.stopping.find(h.phase, shared)):
                yield Grounds(samples, matched(series.sides()))
            elif all(rows):
                yield Grounds(samples, self.procedure.comparable(samples, h.unit))
            else:
                yield Grounds(samples, samples)

    def tests(self) -> Iterator[_Tested]:
        for sides in self._contests():
            rows = [self.rows[side] for side in sides]
            samples, labels = self._observe(rows)
            waiting = (trial for each in (*samples, *labels) for trial in each.pending)
            pending = list(dict.fromkeys(waiting))
            result = self._begin(sides, samples, len(pending))
            result = replace(result, seen=self._on_seen_cases(sides))
            if not all(rows):
                result = replace(result, confirmatory=False, objection="seen", cases_differ=False)
                tested = _Tested(self.hypothesis, result, [])
            elif self.hypothesis.sequential:
                tested = _Tested(self.hypothesis, self._follow(result), [])
            elif pending and (self.registered or self.spot_checked):
                tested = _Tested(self.hypothesis, result, pending)
            else:
                tested = _Tested(self.hypothesis, result, pending)
                self._run(tested, samples, labels)
            if self.hypothesis.pool and tested.result.estimate is not None:
                tested.result = replace(tested.result, pooled=list(self._members(rows)))
            yield tested

    def _on_seen_cases(self, sides: tuple[Party, ...]) -> SeenFigure | None:
        rows = [self.seen_rows[side] for side in sides]
        if not (cases := len({row.trial.case for own in rows for row in own})):
            return None
        if not (runs := all(rows) and self.procedure.runs(*self._observe(rows), "case")):
            return SeenFigure(None, None, cases, None)
        return SeenFigure(**vars(_widest(runs)), cases=cases, estimate=runs[0].effect.estimate)

    def _begin(self, sides: tuple[Party, ...], samples: list[Sample], pending: int) -> Result:
        """What can be said of a test before it is run."""
        h, method = self.hypothesis, self.analysis.method
        models = {
            p: own for p, own in self.models.items() if h.pool or p in {s.provider for s in sides}
        }
        split = any(len(each) > 1 for each in models.values())
        if h.sequential and not (h.pool or split):  # its sides were gathered over every model
            sides = tuple(replace(s, model=next(iter(models[str(s.provider)]))) for s in sides)
        first, last = vars(sides[0]), vars(sides[-1])
        shared: dict[str, Any] = {k: v if v == last[k] else None for k, v in first.items()}
        related = any(each.related for each in samples)
        objection = method.objection(h, self.version.defined, related) if self.registered else None
        if not h.sequential and any(map(self._reads_skipped, samples)):
            objection = "stopped-early"
        figures = (figure(each, h.unit, method) for each in samples)
        return Result(
            low=None,
            high=None,
            **shared,
            confirmatory=self.registered and not (split or objection),
            model_changed=split,
            pending=pending,
            sides=[PartyFigure(**vars(s), **vars(f)) for s, f in zip(sides, figures, strict=True)],
            objection=objection,
            cases_differ=h.test == "fisher" and samples[0].planned.isdisjoint(samples[1].planned),
        )

    def _reads_skipped(self, found: Sample) -> bool:
        missing = zip(found.missing, found.reasons, strict=True)
        return any(why == NOT_NEEDED and self.analysis.stopping.spares(t.key) for t, why in missing)

    def _run(self, tested: _Tested, samples: list[Sample], labels: list[Sample]) -> None:
        h, procedure, result = self.hypothesis, self.procedure, tested.result
        if not (runs := procedure.runs(samples, labels, h.unit)):
            return
        tested.scores = scores = procedure.extremes(runs)
        if self.version.defined.bounded and any(side.lost for side in result.sides):
            own, people = ([each.with_losses() for each in group] for group in (samples, labels))
            filled = procedure.runs(own, people, h.unit)
            tested.scores += procedure.extremes(runs + filled) if filled else (0.0, 1.0)
        else:
            tested.scores = scores + scores
        if h.has_p_value:
            result = replace(result, p=scores[1])
            related = h.unit == "case" and any(each.related for each in samples)
            averaged = h.pool or h.averages_arms or self.version.defined.measure.k
            plain = related and not (averaged or self.spot_checked)
            if plain and (by_trial := procedure.runs(samples, [], "trial")):
                result = replace(result, p_by_trial=procedure.extremes(by_trial)[1])
        if h.compare:
            result = self._with_pairs(result, procedure.comparable(samples, h.unit), samples)
        tested.result = _with_effect(result, runs)

    def _with_pairs(self, result: Result, compared: list[Sample], whole: list[Sample]) -> Result:
        unit, method, (a, b) = self.hypothesis.unit, self.analysis.method, compared
        found = differences(a.values(unit), b.values(unit), a.defined.bounded).values()
        wins, losses = sum(d > 0 for d in found), sum(d < 0 for d in found)
        pairs = Pairs(len(found), wins, losses, len(found) - wins - losses) if found else None
        if self.hypothesis.ratio:
            result = replace(result, totals=_totals(matched(whole), len(a.complete)))
            compared = [side.only(set(a.places(a.counted))) for side in whole]
        elif self.procedure.name != "fisher":
            compared = [a.paired_with(b, unit), b.paired_with(a, unit)]
        elif a is whole[0] and b is whole[1]:
            return replace(result, pairs=pairs)
        figures = (figure(replace(e, missing=[], reasons=[]), unit, method) for e in compared)
        return replace(result, pairs=pairs, paired=list(figures))

    def _members(self, sides: list[list[TrialRow]]) -> Iterator[PoolMember]:
        for name in self.models:
            own = [[row for row in rows if row.trial.provider == name] for rows in sides]
            if all(own) and (runs := self.procedure.runs(*self._observe(own), "case")):
                whole = _widest(runs)
                yield PoolMember(whole.low, whole.high, name, runs[0].effect.estimate)

    def _follow(self, result: Result) -> Result:
        """A sequential test has its verdict from its own looks, and has no p-value."""
        if not (series := self.analysis.stopping.find(self.hypothesis.phase, result.provider)):
            return result
        looks = [RecordedLook(**vars(each), **_used(series, each.number)) for each in series.looks]
        result = replace(result, path=Looks(len(series.units), 1 - 2 * series.alpha, looks))
        if not series.has_stopped:
            return replace(result, verdict="pending")
        sides, last = series.sides(), looks[-1]
        a, b = matched(sides)
        if not (values := list(differences(a.values("case"), b.values("case"), True).values())):
            return replace(result, pending=0)
        tail = interval_tail(last.number, len(series.units), series.alpha)
        effect = statistics.bounded_mean(values, -1, 1, 1 - 2 * tail)
        supported, robust = last.decision == "supported", None
        if any(side.lost for side in result.sides):
            filled = matched([each.with_losses() for each in sides])
            ends = (series.decide(filled, last.number, e)[-1].decision for e in ((0, 1), (1, 0)))
            robust = all(end != "go-on" and (end == "supported") == supported for end in ends)
        return replace(
            self._with_pairs(result, [a, b], sides),
            verdict="supported" if supported else "not-supported",
            pending=0,
            robust_to_losses=robust,
            estimate=effect.estimate,
            low=effect.low,
            high=effect.high,
        )


def _totals(sides: list[Sample], pairs_used: int) -> Totals:
    first, second = (math.fsum(value for value, _ in side.spans) / side.arms for side in sides)
    return Totals(first, second, len(sides[0].complete) - pairs_used)


def _used(series: Series, number: int) -> dict[str, Any]:
    keys = sorted(key for key, look in series.look_of.items() if look == number)
    lines = [f"{a.path} {a.receipt_sha256 or ''}\n" for key in keys for a in series.settling(key)]
    return {"attempts": len(lines), "attempts_sha256": sha256("".join(lines))}


def _widest(runs: list[TestOutcome]) -> Interval:
    return Interval(
        min((r.effect.low for r in runs if r.effect.low is not None), default=None),
        max((r.effect.high for r in runs if r.effect.high is not None), default=None),
    )


def _with_effect(result: Result, runs: list[TestOutcome]) -> Result:
    estimates = [run.effect.estimate or 0 for run in runs]
    return replace(
        result,
        estimate=runs[0].effect.estimate,
        **vars(_widest(runs)),
        disputed_range=Interval(min(estimates), max(estimates)) if len(runs) > 1 else None,
        corrected=runs[0].corrected,
    )


def _decide(family: list[_Tested]) -> None:
    """Holm's correction ties a family's verdicts together, so they all wait for the last.

    A sequential test has taken its own share of alpha. Here it stands as one that never rejects.
    """
    columns = zip(*(each.scores or (1.0,) * 4 for each in family), strict=True)
    adjusted = zip(*map(statistics.holm, columns), strict=True)
    pending = len({trial.key for each in family for trial in each.pending})
    for each, scores in zip(family, adjusted, strict=True):
        if each.hypothesis.sequential or each.result.objection == "seen":
            continue
        # An exact p of 1/20 comes out a last digit over 0.05.
        result, level = each.result, each.hypothesis.alpha * (1 + 1e-9)
        passes = [score <= level for score in scores]
        if pending and (result.confirmatory or not each.scores):
            each.result = replace(result, verdict="pending", pending=pending)
        elif each.scores:
            best, worst = passes[:2]
            has_losses = any(side.lost and side.bounds for side in result.sides)
            each.result = replace(
                result,
                verdict="supported" if worst else "undetermined" if best else "not-supported",
                p_adjusted=None if result.p is None else scores[1],
                robust_to_losses=passes[:2] == passes[2:] if has_losses else None,
            )
