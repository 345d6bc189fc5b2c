"""Running the registered tests, and the verdicts that they give."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import asdict

from harness.analysis import statistics
from harness.analysis.measures import Sample, estimate, figure, sample
from harness.analysis.rows import TrialRow
from harness.analysis.statistics import Estimate
from harness.analysis.versions import Analysis, HypothesisVersion
from harness.canonical import Json
from harness.study.grid import Trial
from harness.study.hypotheses import THRESHOLD_TESTS, Hypothesis, Unit

Values = Mapping[Hashable, float]


class Party(NamedTuple):
    """Whose trials make one side of a test."""

    provider: str
    model: str | None
    arm: str | None


class _Run(NamedTuple):
    """One run of a test. A threshold has no p-value, so it scores 0 if it is met and 1 if not."""

    score: float
    effect: Estimate


@dataclass
class _Tested:
    hypothesis: Hypothesis
    result: Json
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
            if (a.arm, b.arm) == hypothesis.compare and a[:2] == b[:2]:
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


def judge(analysis: Analysis) -> list[Json]:
    found = []
    families: dict[Hashable, list[_Tested]] = defaultdict(list)
    for phase in analysis.phases:
        for claim in analysis.claims(phase):
            hypothesis, version = claim.hypothesis, claim.version
            tested = list(_test(analysis, claim))
            results = [each.result for each in tested]
            found.append(_describe(claim) | analysis.labels(version) | {"results": results})
            # Later versions have families of their own, so they cannot move a registered verdict.
            family = phase, hypothesis.family, hypothesis.label, version.origin
            for each in tested:
                who = each.result["provider"]
                families[(family, who) if hypothesis.family else id(each)].append(each)
    for members in families.values():
        _decide(members)
    return found


def _describe(claim: HypothesisVersion) -> Json:
    settings = asdict(claim.hypothesis)
    return {key: list(v) if isinstance(v, tuple) else v for key, v in settings.items()} | {
        "name": claim.version.name,
        "confidence": confidence(claim.hypothesis),
    }


def _test(analysis: Analysis, claim: HypothesisVersion) -> Iterator[_Tested]:
    hypothesis, version, frozen = claim.hypothesis, claim.version, analysis.frozen
    registered = hypothesis.label == "confirmatory" and not version.post_hoc
    rows: dict[Party, list[TrialRow]] = defaultdict(list)
    for cell, members in version.cells.items():
        party = Party(cell.provider, cell.model, cell.arm)
        if in_scope(hypothesis, cell.phase, cell.block, party) and not (registered and cell.added):
            rows[party] += members
    samples = {p: sample(version.defined, rows[p], frozen, analysis.judged) for p in rows}
    parties = [party for party, found in samples.items() if found.counted or found.missing]
    seed = frozen.registered(hypothesis.phase).config.seed
    for sides in contests(hypothesis, claim.between_arms, parties):
        providers = {side.provider for side in sides}
        split = len({p[:2] for p in parties if p.provider in providers}) > len(providers)
        chosen = [samples[side] for side in sides]
        pending = [trial for found in chosen for trial in found.pending]
        result = {
            **{
                name: values[0] if len(set(values)) == 1 else None
                for name, values in zip(Party._fields, zip(*sides, strict=True), strict=True)
            },
            "confirmatory": registered and not split,
            "model_changed": split,
            "pending": len(pending),
            "sides": [s._asdict() | figure(samples[s], hypothesis.unit) for s in sides],
            **dict.fromkeys(
                ("p", "p_adjusted", "p_by_trial", "pairs", "paired", "robust_to_losses")
            ),
            **Estimate()._asdict(),
        }
        scores = () if registered and pending else _fill(result, claim, chosen, seed)
        yield _Tested(hypothesis, result, pending, scores)


def _fill(
    result: Json, claim: HypothesisVersion, samples: list[Sample], seed: int
) -> tuple[float, ...]:
    """Put the test's figures into `result`, and give its scores."""
    hypothesis, unit = claim.hypothesis, claim.hypothesis.unit
    if not (runs := _runs(hypothesis, samples, unit, seed)):
        return ()
    result["estimate"] = runs[0].effect.estimate
    result["low"] = min((r.effect.low for r in runs if r.effect.low is not None), default=None)
    result["high"] = max((r.effect.high for r in runs if r.effect.high is not None), default=None)
    if hypothesis.compare:
        found = _differences(*(_rulings(each, unit)[0] for each in samples))
        wins, losses = sum(d > 0 for d in found), sum(d < 0 for d in found)
        counts = {"wins": wins, "losses": losses, "ties": len(found) - wins - losses}
        result["pairs"] = {"n": len(found), **counts} if found else None
        if hypothesis.test != "fisher":
            both = (samples, samples[::-1])
            result["paired"] = [figure(a.paired_with(b, unit), unit) for a, b in both]
    scores = _range(hypothesis, runs)
    if hypothesis.test not in THRESHOLD_TESTS:
        result["p"] = scores[1]
        repeated = unit == "case" and any(each.repeated for each in samples)
        if repeated and (by_trial := _runs(hypothesis, samples, "trial", seed)):
            result["p_by_trial"] = _range(hypothesis, by_trial)[1]
    if claim.version.defined.kind == "rate" and any(side["lost"] for side in result["sides"]):
        if not (filled := _runs(hypothesis, [each.with_losses() for each in samples], unit, seed)):
            return *scores, 0.0, 1.0
        runs += filled
    return *scores, *_range(hypothesis, runs)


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
        if pending and (result["confirmatory"] or not each.scores):
            result |= {"verdict": "pending", "pending": pending}
        elif not each.scores:
            result["verdict"] = "untestable"
        else:
            best, worst = passes[:2]
            result["verdict"] = (
                "supported" if worst else "undetermined" if best else "not-supported"
            )
            result["p_adjusted"] = None if result["p"] is None else scores[1]
            if any(side["lost"] and side["bounds"] for side in result["sides"]):
                result["robust_to_losses"] = passes[:2] == passes[2:]
