"""How a measure changed from one run of a design to another, case by case."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from msgspec import structs

from harness.analysis import statistics
from harness.analysis.figures import Figure, Interval, figure
from harness.analysis.measures import Sample, differences, matched
from harness.analysis.method import CURRENT
from harness.analysis.procedures import Procedure
from harness.study.hypotheses import Hypothesis

ALPHA = 0.05
Direction = Literal["lower", "higher"]

_TEST = Hypothesis("change", "", "permutation", compare=("after", "before"), alpha=ALPHA)
# A reader takes the interval as the most that can have been lost, so it is a bound's, which holds.
_LIMITS = structs.replace(_TEST, test="bound", at_least=0)


@dataclass(frozen=True)
class UnitChange:
    """One case, or one cluster."""

    name: str
    before: float
    after: float
    change: float


@dataclass(frozen=True, kw_only=True)
class Change(Interval):
    """The later run less the first, over the repeats of each case that counted in both."""

    before: Figure
    after: Figure
    """Both have the estimate of the pairs alone, and count every trial that was lost or is due."""
    unpaired: int
    """Trials that counted in only one run, and are left out."""
    units: list[UnitChange]
    estimate: float | None = None
    p: float | None = None
    """If reviewers disagree, the largest that any ruling could give."""
    p_with_losses: tuple[float, float] | None = None
    """The least and the most that it could be, had the lost trials gone one way or the other."""
    p_adjusted: float | None = None
    direction: Direction | None = None
    """Only if the change is more than chance explains."""
    robust_to_losses: bool | None = None


def change(before: Sample, after: Sample, seed: int) -> Change:
    whole = [after, before]
    pairs = matched(whole)
    new, old = (side.values("case") for side in pairs)
    found = differences(new, old, before.defined.bounded)
    units = [UnitChange(str(name), old[name], new[name], found[name]) for name in found]
    unpaired = sum(len(a.counted) - len(b.counted) for a, b in zip(whole, pairs, strict=True))
    untested = Change(
        None, None, before=figure(pairs[1]), after=figure(pairs[0]), unpaired=unpaired, units=units
    )
    test, limits = (Procedure(h, before.defined, False, seed, CURRENT) for h in (_TEST, _LIMITS))
    if not (runs := test.runs(pairs, [], "case")):
        return untested
    filled = None
    if before.defined.bounded and (untested.before.lost or untested.after.lost):
        filled = test.extremes(runs + test.runs([s.with_losses() for s in whole], [], "case"))
    effects = [run.effect for run in limits.runs(pairs, [], "case")]
    return replace(
        untested,
        estimate=runs[0].effect.estimate,
        low=min((each.low for each in effects if each.low is not None), default=None),
        high=max((each.high for each in effects if each.high is not None), default=None),
        p=test.extremes(runs)[1],
        p_with_losses=filled,
    )


def decide(family: Sequence[Change]) -> list[Change]:
    """With Holm's correction, so that looking at many figures does not make a change of chance."""
    tested = {
        n: (c.p, *(c.p_with_losses or (c.p, c.p))) for n, c in enumerate(family) if c.p is not None
    }
    adjusted = zip(*map(statistics.holm, zip(*tested.values(), strict=True)), strict=True)
    decided = list(family)
    for number, scores in zip(tested, adjusted, strict=True):
        each = family[number]
        # An exact p of 1/20 comes out a last digit over 0.05.
        is_clear, at_best, at_worst = (score <= ALPHA * (1 + 1e-9) for score in scores)
        direction: Direction = "lower" if (each.estimate or 0) < 0 else "higher"
        decided[number] = replace(
            each,
            p_adjusted=scores[0],
            direction=direction if is_clear else None,
            robust_to_losses=at_best == at_worst if each.p_with_losses else None,
        )
    return decided
