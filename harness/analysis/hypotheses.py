"""Running the registered tests, and the verdicts that they give."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from msgspec import structs

from harness.analysis import statistics
from harness.analysis.figures import Figure, Interval, estimate, figure
from harness.analysis.measures import Sample, sample
from harness.analysis.rows import TrialRow
from harness.analysis.statistics import Estimate
from harness.analysis.versions import Analysis, HypothesisVersion
from harness.study.grid import Trial
from harness.study.hypotheses import THRESHOLD_TESTS, Hypothesis, Unit

Values = Mapping[Hashable, float]
Verdict = Literal["supported", "not-supported", "undetermined", "pending", "untestable"]


@dataclass(frozen=True)
class Party:
    """Whose trials make one side of a test."""

    provider: str
    model: str | None
    arm: str | None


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


class TestedHypothesis(Hypothesis, frozen=True, kw_only=True, forbid_unknown_fields=False):
    """One version of a hypothesis, with its results."""

    confidence: float
    kind: str
    post_hoc: str | None
    model_labelled: bool
    provisional: bool
    results: list[Result]


class _Run(NamedTuple):
    """One run of a test. A threshold has no p-value, so it scores 0 if it is met and 1 if not."""

    score: float
    effect: Estimate


@dataclass
class _Tested:
    hypothesis: Hypothesis
    result: Result
    pending: list[Trial]
    scores: tuple[float, ...]
    """The best and worst over disputes, then over losses too. Empty if it cannot be run."""


def in_scope(hypothesis: Hypothesis, phase: str, block: str | None, party: Party) -> bool:
    chosen = (hypothesis.blocks, hypothesis.providers, hypothesis.arms)
    found = zip(chosen, (block, party.provider, party.arm), strict=True)
    return phase == hypothesis.phase and all(not names or name in names for names, name in found)


def contests(
    hypothesis: Hypothesis, between_arms: bool, parties: Iterable[Party]
) -> Iterator[tuple[Party, ...]]:
    """The one or two sides of each of a hypothesis's tests."""
    if not hypothesis.compare:
        yield from zip(parties)
        return
    for a, b in itertools.permutations(parties, 2):
        if between_arms:
            if (a.arm, b.arm) == hypothesis.compare and (a.provider, a.model) == (
                b.provider,
                b.model,
            ):
                yield a, b
        elif (a.provider, b.provider) == hypothesis.compare and a.arm == b.arm:
            yield a, b


def confidence(hypothesis: Hypothesis) -> float:
    """Of the two-sided interval whose limit a bound is judged by."""
    one_sided = hypothesis.test == "bound" and hypothesis.side != "two-sided"
    return 1 - hypothesis.alpha * (2 if one_sided else 1)


def meets(hypothesis: Hypothesis, effect: Estimate) -> bool | None:
    """Whether a threshold is met, or None if there is no figure to hold against it."""
    low, high = effect[1:] if hypothesis.test == "bound" else (effect.estimate,) * 2
    if low is None or high is None:
        return None
    at_least, at_most, slack = hypothesis.at_least, hypothesis.at_most, 1e-12
    return (at_least is None or low >= at_least - slack) and (
        at_most is None or high <= at_most + slack
    )


def judge(analysis: Analysis) -> list[TestedHypothesis]:
    claims = [claim for phase in analysis.phases for claim in analysis.claims(phase)]
    tests = [(claim, list(_test(analysis, claim))) for claim in claims]
    families: dict[Hashable, list[_Tested]] = defaultdict(list)
    for claim, tested in tests:
        hypothesis = claim.hypothesis
        # Later versions have families of their own, so they cannot move a registered verdict.
        family = hypothesis.phase, hypothesis.family, hypothesis.label, claim.version.origin
        for each in tested:
            families[(family, each.result.provider) if hypothesis.family else id(each)].append(each)
    for members in families.values():
        _decide(members)
    return [
        TestedHypothesis(
            **structs.asdict(structs.replace(claim.hypothesis, name=claim.version.name)),
            confidence=confidence(claim.hypothesis),
            **analysis.labels(claim.version),
            results=[each.result for each in tested],
        )
        for claim, tested in tests
    ]


def _test(analysis: Analysis, claim: HypothesisVersion) -> Iterator[_Tested]:
    hypothesis, version, frozen = claim.hypothesis, claim.version, analysis.frozen
    registered = hypothesis.label == "confirmatory" and not version.post_hoc
    rows: dict[Party, list[TrialRow]] = defaultdict(list)
    for cell, members in version.cells.items():
        party = Party(cell.provider, cell.model, cell.arm)
        if in_scope(hypothesis, cell.phase, cell.block, party) and not (registered and cell.added):
            rows[party] += members
    judged = analysis.reviews.judged
    samples = {p: sample(version.defined, rows[p], frozen, judged) for p in rows}
    parties = [party for party, found in samples.items() if found.counted or found.missing]
    unit, seed = hypothesis.unit, frozen.registered(hypothesis.phase).config.seed
    for sides in contests(hypothesis, claim.between_arms, parties):
        providers = {side.provider for side in sides}
        models = {(p.provider, p.model) for p in parties if p.provider in providers}
        split = len(models) > len(providers)
        chosen = [samples[side] for side in sides]
        pending = [trial for found in chosen for trial in found.pending]
        first, last = vars(sides[0]), vars(sides[-1])
        shared: dict[str, Any] = {k: v if v == last[k] else None for k, v in first.items()}
        result = Result(
            low=None,
            high=None,
            **shared,
            confirmatory=registered and not split,
            model_changed=split,
            pending=len(pending),
            sides=[PartyFigure(**vars(s), **vars(figure(samples[s], unit))) for s in sides],
        )
        runs = [] if registered and pending else _runs(hypothesis, chosen, unit, seed)
        if runs:
            result = _with_figures(result, hypothesis, chosen, runs, seed)
        yield _Tested(hypothesis, result, pending, _scores(result, hypothesis, chosen, runs, seed))


def _with_figures(
    result: Result, hypothesis: Hypothesis, samples: list[Sample], runs: list[_Run], seed: int
) -> Result:
    unit, pairs, paired, p, p_by_trial = hypothesis.unit, None, None, None, None
    if hypothesis.compare:
        found = _differences(*(_rulings(each, unit)[0] for each in samples))
        wins, losses = sum(d > 0 for d in found), sum(d < 0 for d in found)
        pairs = Pairs(len(found), wins, losses, len(found) - wins - losses) if found else None
        if hypothesis.test != "fisher":
            paired = [figure(a.paired_with(b, unit), unit) for a, b in (samples, samples[::-1])]
    if hypothesis.test not in THRESHOLD_TESTS:
        p = _range(hypothesis, runs)[1]
        repeated = unit == "case" and any(each.repeated for each in samples)
        if repeated and (by_trial := _runs(hypothesis, samples, "trial", seed)):
            p_by_trial = _range(hypothesis, by_trial)[1]
    return replace(
        result,
        estimate=runs[0].effect.estimate,
        low=min((r.effect.low for r in runs if r.effect.low is not None), default=None),
        high=max((r.effect.high for r in runs if r.effect.high is not None), default=None),
        p=p,
        p_by_trial=p_by_trial,
        pairs=pairs,
        paired=paired,
    )


def _scores(
    result: Result, hypothesis: Hypothesis, samples: list[Sample], runs: list[_Run], seed: int
) -> tuple[float, ...]:
    if not runs:
        return ()
    scores = _range(hypothesis, runs)
    if samples[0].defined.kind != "rate" or not any(side.lost for side in result.sides):
        return scores * 2
    filled = _runs(hypothesis, [each.with_losses() for each in samples], hypothesis.unit, seed)
    return scores + (_range(hypothesis, runs + filled) if filled else (0.0, 1.0))


def _rulings(found: Sample, unit: Unit) -> list[Values]:
    """The values with every dispute ruled no, then, if there are any, with every one ruled yes."""
    units = found.units(unit)
    low, high = ({key: span[end] for key, span in units.items()} for end in (0, 1))
    return [low] if low == high else [low, high]


def _runs(hypothesis: Hypothesis, samples: list[Sample], unit: Unit, seed: int) -> list[_Run]:
    extremes = itertools.product(*(_rulings(each, unit) for each in samples))
    runs = [_run(hypothesis, samples[0].defined.kind, sides, seed) for sides in extremes]
    return [run for run in runs if run] if all(runs) else []


def _range(hypothesis: Hypothesis, runs: list[_Run]) -> tuple[float, float]:
    scores, effects = [run.score for run in runs], [run.effect.estimate or 0 for run in runs]
    two_sided = hypothesis.side == "two-sided" and hypothesis.test not in THRESHOLD_TESTS
    # Between a difference one way and a difference the other way lies none at all.
    return min(scores), 1.0 if two_sided and min(effects) < 0 < max(effects) else max(scores)


def _differences(first: Values, second: Values) -> list[float]:
    return [value - second[key] for key, value in first.items() if key in second]


def _run(hypothesis: Hypothesis, kind: str, sides: Sequence[Values], seed: int) -> _Run | None:
    test, side, level = hypothesis.test, hypothesis.side, confidence(hypothesis)
    values = [list(each.values()) for each in sides]
    if not all(values) or (test in ("fisher", "mcnemar") and {*values[0], *values[1]} - {0, 1}):
        return None
    if test == "fisher":
        a, b = values
        p = statistics.fisher(int(sum(a)), len(a), int(sum(b)), len(b), side)
        return _Run(p, statistics.unpaired_rates(*(estimate(v, kind, level) for v in values)))
    found = _differences(*sides) if hypothesis.compare else values[0]
    if not found:
        return None
    paired = hypothesis.compare and kind == "rate"
    effect = statistics.paired_rates(found, level) if paired else estimate(found, kind, level)
    if test == "mcnemar":
        return _Run(statistics.mcnemar(found.count(1), found.count(-1), side), effect)
    if test == "permutation":
        return _Run(statistics.permutation(found, side, seed), effect)
    met = meets(hypothesis, effect)
    return None if met is None else _Run(float(not met), effect)


def _decide(family: list[_Tested]) -> None:
    """Holm's correction ties a family's verdicts together, so they all wait for the last."""
    columns = zip(*(each.scores or (1.0,) * 4 for each in family), strict=True)
    adjusted = zip(*map(statistics.holm, columns), strict=True)
    pending = len({trial.key for each in family for trial in each.pending})
    for each, scores in zip(family, adjusted, strict=True):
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
