"""What a solved task costs: all that an arm used, over the trials that it passed.

A cheap arm that seldom succeeds can be the dearer way to get work done, which its mean cost hides.
These figures describe a run, and test nothing. Their intervals come from drawing the cases again,
with replacement, since both the cost and the passes vary from case to case.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from harness.analysis.figures import Average, Interval, figure
from harness.analysis.measures import Definition, Sample, sample
from harness.analysis.rows import Cell, TrialRow
from harness.analysis.statistics import Floats
from harness.analysis.versions import Analysis
from harness.canonical import sha256
from harness.study.design import Design
from harness.study.hypotheses import Measure, Quantity
from harness.study.rules import HIDDEN_TESTS

COSTS: tuple[Quantity, ...] = ("tokens", "cost_usd", "seconds")
_ABOUT_COST = (*COSTS, "input_tokens", "output_tokens")
_DRAWS, _BEYOND_EACH_END = 2_000, 50
_LEAST_UNITS = 5
"""Fewer than this, drawn again, give an interval that says next to nothing."""
_MOST_UNITS = 1_000
"""More than this are added up into as many bundles, which are then drawn."""


@dataclass(frozen=True)
class Spending(Interval):
    """`high` is null beside a `low` if the arm passed so seldom that there is no upper limit."""

    estimate: float


@dataclass(frozen=True)
class Spent:
    """Tokens, list price or time. If a trial did not report it, only `known_total` is a figure."""

    known_total: float
    unknown: int
    per_trial: Spending | None
    per_solved: Spending | None


@dataclass(frozen=True)
class CellCost(Cell):
    """Over the counted trials to which one of the checks in `solved_by` applies."""

    solved_by: tuple[str, ...]
    """A trial is solved if it passed all of these that apply to it."""
    counted: int
    solved: int
    success: Average
    spent: dict[str, Spent]


def costs(analysis: Analysis) -> list[CellCost]:
    """Return a row for each cell that has a counted trial, in a study that asks about cost."""
    return [each for phase in analysis.phases for each in _of_phase(analysis, phase)]


def _of_phase(analysis: Analysis, phase: str) -> Iterator[CellCost]:
    design = analysis.frozen.registered(phase)
    if not (names := _deciding_checks(design)):
        return
    registered = {v.name: v.defined for v in analysis.measures(phase) if v.origin == "registered"}
    if not (names := tuple(name for name in names if not registered[name].score)):
        return
    cluster = registered[names[0]].cluster
    checks = tuple(Definition(Measure(name), unasked=name == HIDDEN_TESTS) for name in names)
    solved = Definition(Measure("solved", all_of=names), checks, cluster=cluster)
    for cell, rows in analysis.cells.items():
        if cell.phase == phase and (passes := sample(solved, rows, analysis.frozen, {})).counted:
            success = figure(passes)
            yield CellCost(
                **vars(cell),
                solved_by=names,
                counted=len(passes.counted),
                solved=int(sum(passed for passed, _ in passes.spans)),
                success=Average(
                    success.low, success.high, success.estimate, success.n, success.events
                ),
                spent={name: _spent(analysis, name, rows, passes) for name in COSTS},
            )


def _deciding_checks(design: Design) -> tuple[str, ...]:
    """Name the checks that say whether a trial is solved, or none if the study has no such idea.

    A dialogue's checks, and an agent's but for its tests, describe a trial and do not decide it.
    """
    if any(HIDDEN_TESTS in kind.own_checks() for kind in design.kinds):
        return (HIDDEN_TESTS,)
    asks_about_cost = any(measure.value in _ABOUT_COST for measure in design.config.measures)
    return tuple(design.check_names) if asks_about_cost and not design.converses else ()


def _spent(analysis: Analysis, quantity: Quantity, rows: list[TrialRow], passes: Sample) -> Spent:
    defined = Definition(Measure(quantity, value=quantity, hops="all"))
    used = sample(defined, rows, analysis.frozen, {}).only(set(passes.places(passes.counted)))
    total = math.fsum(value for value, _ in used.spans)
    if unknown := len(passes.counted) - len(used.counted):
        return Spent(total, unknown, None, None)
    units: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0, 0.0])
    for trial, (passed, _), (value, _) in zip(
        passes.counted, passes.spans, used.spans, strict=True
    ):
        unit = units[passes.clusters.get(trial.case, trial.case)]
        unit[:] = unit[0] + value, unit[1] + 1, unit[2] + passed
    values, trials, solved = np.array([units[name] for name in sorted(units, key=sha256)]).T
    seed = analysis.frozen.registered(rows[0].trial.phase).config.seed
    return Spent(total, 0, quotient(values, trials, seed), quotient(values, solved, seed))


def quotient(above: Floats, below: Floats, seed: int) -> Spending | None:
    """Divide one total by another, given each case's part in them, with a 95% interval."""
    if not below.sum():
        return None
    estimate = math.fsum(above) / math.fsum(below)
    if len(above) < _LEAST_UNITS:
        return Spending(None, None, estimate)
    bundles = np.arange(len(above)) % _MOST_UNITS
    above, below = (np.bincount(bundles, each).astype(float) for each in (above, below))
    # numpy promises that this raw stream never changes, and makes no such promise of a Generator.
    raw = np.random.PCG64(abs(seed)).random_raw((_DRAWS, len(above)))
    drawn = (raw % len(above)).astype(np.intp)
    tops, bottoms = above[drawn].sum(axis=1), below[drawn].sum(axis=1)
    quotients = np.sort(np.divide(tops, bottoms, out=np.full(_DRAWS, np.inf), where=bottoms > 0))
    low, high = float(quotients[_BEYOND_EACH_END - 1]), float(quotients[-_BEYOND_EACH_END])
    return Spending(low, high if math.isfinite(high) else None, estimate)
