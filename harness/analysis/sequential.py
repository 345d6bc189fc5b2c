"""The arithmetic of early stopping: a sign-flip test with five looks.

With no effect, each difference is as likely to have either sign. Given their sizes, the chance of
every total can be counted exactly, among the paths that have not stopped yet. Each look puts its
boundary as low as it can while the chance of ever having crossed stays within `alpha * t**2`, where
t is the share of the cases that it covers. Stopping for futility is left out of that count, so it
only adds caution.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from harness.analysis.statistics import Floats, flipped
from harness.study.hypotheses import Side

LOOKS = 5
_FINEST = math.lcm(*range(1, 11))
"""Shares of up to ten repeats are exact on this scale. Rounding the rest keeps them symmetric."""
Decision = Literal["go-on", "supported", "futile", "not-supported"]


@dataclass(frozen=True)
class Look:
    """Sums are whole numbers, of which `scale` make the difference between a pass and a fail."""

    number: int
    cases: int
    scale: int
    total: int
    """Of the differences in the direction claimed, or for a two-sided test the one that leads."""
    boundary: int
    """The least total that supports the hypothesis."""
    spent: float
    z: float
    decision: Decision
    lead: float
    """The differences in that direction less those against it, in cases."""
    lead_to_support: float
    lead_to_go_on: float


def sizes(planned: int) -> list[int]:
    """How many cases each look covers."""
    return [math.ceil(number * planned / LOOKS) for number in range(1, LOOKS + 1)]


def interval_tail(number: int, planned: int, alpha: float) -> float:
    """What this look adds to the spending, so that the five intervals hold all at once."""
    before, now = [0, *sizes(planned)][number - 1 : number + 1]
    return alpha * (now**2 - before**2) / planned**2


def looks(
    differences: Sequence[float] | Floats, planned: int, alpha: float, side: Side
) -> Iterator[Look]:
    """Those that the differences so far reach, up to a stop. `alpha` is that of one direction."""
    sign = -1 if side == "less" else 1
    fine = np.rint(np.multiply(differences, sign * _FINEST)).astype(np.int64)
    common = math.gcd(_FINEST, *fine.tolist())
    steps, scale = fine // common, _FINEST // common
    mass, spent, done = np.ones(1), 0.0, 0
    for number, cases in enumerate(sizes(planned), 1):
        if cases > len(steps):
            return
        mass, done = flipped(mass, np.abs(steps[done:cases]).tolist()), cases
        tails = np.append(np.cumsum(mass[::-1])[::-1], 0)
        boundary = int(np.argmax(spent + tails <= alpha * (cases / planned) ** 2 * (1 + 1e-9)))
        boundary = boundary if tails[boundary] else len(mass)
        spent += float(tails[boundary])
        mass[boundary:] = 0
        seen = steps[:cases]
        lead, size, spread = int(seen.sum()), len(mass) - 1, math.sqrt(seen @ seen)
        lead = abs(lead) if side == "two-sided" else lead
        total, z = (size + lead) // 2, lead / spread if spread else 0.0
        futility = NormalDist().inv_cdf(1 - alpha) * (2 * cases / planned - 1)
        decision: Decision = "futile" if z < futility else "go-on"
        if total >= boundary or number == LOOKS:
            decision = "supported" if total >= boundary else "not-supported"
        leads = (each / scale for each in (lead, 2 * boundary - size, futility * spread))
        yield Look(number, cases, scale, total, boundary, spent, z, decision, *leads)
        if decision != "go-on":
            return
