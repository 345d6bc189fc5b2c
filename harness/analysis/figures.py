"""The figure that a measure's observations give, with its interval and all that it leaves out.

The kinds' sections name these types, and `status` reads those, so scipy is imported only for use.
"""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from operator import ne
from typing import TYPE_CHECKING

from harness.analysis.measures import (
    AWAITING,
    BESIDE_THE_POINT,
    UNKNOWN,
    Definition,
    Sample,
    Values,
)
from harness.analysis.method import CURRENT, Method
from harness.analysis.rows import PENDING
from harness.study.hypotheses import Unit
from harness.study.scope import Counting

if TYPE_CHECKING:
    from harness.analysis.statistics import Estimate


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
    unit: Counting
    by_trial: Average | None
    bounds: Interval | None


@dataclass(frozen=True)
class Corrected(Interval):
    """A model reviewer's figure over `n` units, corrected by people's labels on `audited` ones."""

    estimate: float
    standard_error: float
    weight: float
    """How far the model's verdicts on the other units are trusted, from 0 to 1."""
    uncorrected: float
    audited: int
    n: int


def estimate(
    values: Sequence[float], defined: Definition, method: Method, confidence: float = 0.95
) -> "Estimate":
    from harness.analysis import statistics

    return (method.shares if defined.bounded else statistics.mean)(values, confidence)


def corrected(
    by_models: Values, labelled: Values, floor: int = 0, confidence: float = 0.95
) -> Corrected | None:
    from harness.analysis import statistics

    pairs = [(label, by_models[unit]) for unit, label in labelled.items() if unit in by_models]
    if len(pairs) < 3:
        return None
    found = statistics.prediction_powered(pairs, list(by_models.values()), confidence)
    centre, low, high = (min(max(value or 0.0, floor), 1.0) for value in found.effect)
    own = math.fsum(by_models.values()) / len(by_models)
    return Corrected(
        low, high, centre, found.standard_error, found.weight, own, len(pairs), len(by_models)
    )


def figure(found: Sample, unit: Unit = "case", method: Method = CURRENT) -> Figure:
    reasons = Counter(map(str, found.reasons))
    apart = {why: reasons.pop(why, 0) for why in (PENDING, AWAITING, *BESIDE_THE_POINT, UNKNOWN)}
    disputed = sum(itertools.starmap(ne, found.spans))
    unsure = len(found.missing) - sum(apart[why] for why in BESIDE_THE_POINT)
    beside = unit == "case" and found.related
    by_trial = _average(found, None, method)
    return Figure(
        planned=len(found.counted) + len(found.missing),
        counted=len(found.counted),
        lost=reasons.total(),
        lost_by_status=dict(sorted(reasons.items())),
        **apart,
        disputed=disputed,
        unit="cluster" if unit == "case" and found.defined.cluster else unit,
        **vars(_average(found, unit, method) if beside or found.defined.measure.k else by_trial),
        by_trial=by_trial if beside else None,
        bounds=extent(found.with_losses(), unit)
        if found.defined.bounded and (disputed or unsure)
        else None,
    )


def extent(found: Sample, unit: Unit = "case") -> Interval | None:
    """The least and the most that the estimate can be."""
    lows, highs = (found.values(unit, end).values() for end in (0, 1))
    return Interval(math.fsum(lows) / len(lows), math.fsum(highs) / len(highs)) if lows else None


def _average(found: Sample, unit: Unit | None, method: Method) -> Average:
    """With no unit: over the trials as they are, which is quicker than naming each."""

    def numbers(end: int) -> list[float]:
        return [*found.values(unit, end).values()] if unit else [span[end] for span in found.spans]

    lows, events = numbers(0), None
    least = most = estimate(lows, found.defined, method)
    if not found.is_sure:
        most = estimate(numbers(1), found.defined, method)
    if found.defined.kind == "rate":
        events = int(sum(lows)) if {*lows} <= {0, 1} else math.fsum(lows)
    return Average(least.low, most.high, least.estimate, len(lows), events)
