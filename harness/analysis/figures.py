"""The figure that a measure's observations give, with its interval and all that it leaves out."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from operator import ne

from harness.analysis import statistics
from harness.analysis.measures import AWAITING, BESIDE_THE_POINT, UNKNOWN, Sample, Span
from harness.analysis.rows import PENDING
from harness.study.hypotheses import Unit


@dataclass(frozen=True)
class TrialCounts:
    planned: int
    counted: int
    lost: int
    lost_by_status: dict[str, int]
    pending: int
    not_needed: int


@dataclass(frozen=True)
class Interval:
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Average(Interval):
    """A rate or a mean over `n` units. A mean has no `events`."""

    estimate: float | None
    n: int
    events: int | float | None


@dataclass(frozen=True)
class Figure(Average, TrialCounts):
    """The estimate counts a disputed trial as no event, and the interval covers either ruling."""

    awaiting_review: int
    not_applicable: int
    unknown: int
    disputed: int
    unit: Unit
    by_trial: Average | None
    bounds: Interval | None


def estimate(values: Sequence[float], kind: str, confidence: float = 0.95) -> statistics.Estimate:
    if kind == "rate":
        return statistics.rate(math.fsum(values), len(values), confidence)
    return statistics.mean(values, confidence)


def figure(found: Sample, unit: Unit = "case") -> Figure:
    reasons = Counter(map(str, found.reasons))
    apart = {why: reasons.pop(why, 0) for why in (PENDING, AWAITING, *BESIDE_THE_POINT, UNKNOWN)}
    disputed = sum(itertools.starmap(ne, found.spans))
    kind, bounds = found.defined.kind, None
    unsure = len(found.missing) - sum(apart[why] for why in BESIDE_THE_POINT)
    if kind == "rate" and (disputed or unsure):
        lows, highs = zip(*found.with_losses().units(unit).values(), strict=True)
        bounds = Interval(math.fsum(lows) / len(lows), math.fsum(highs) / len(highs))
    beside = unit == "case" and found.repeated
    spans = list(found.units(unit).values()) if beside else found.spans
    return Figure(
        planned=len(found.counted) + len(found.missing),
        counted=len(found.counted),
        lost=reasons.total(),
        lost_by_status=dict(sorted(reasons.items())),
        **apart,
        disputed=disputed,
        unit=unit,
        **vars(_average(spans, kind)),
        by_trial=_average(found.spans, kind) if beside else None,
        bounds=bounds,
    )


def _average(spans: list[Span], kind: str) -> Average:
    lows = [span[0] for span in spans]
    least = estimate(lows, kind)
    if kind != "rate":
        return Average(least.low, least.high, least.estimate, len(lows), None)
    events, most = math.fsum(lows), estimate([span[1] for span in spans], kind)
    whole = {*lows} <= {0, 1}
    return Average(
        least.low, most.high, least.estimate, len(lows), int(events) if whole else events
    )
