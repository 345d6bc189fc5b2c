"""What the trials that are still to be run will take, going by the calls that have been made.

A trial is taken to cost what like trials did: those of its provider, arm, block and hop, or failing
that, any of its provider's. Only calls to the same model at the same effort are like it.

A plan's limits are not published in tokens. So the share of a plan comes from how far its windows
rose while calls were being made, for each token that those calls used.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from harness.analysis import statistics
from harness.record.quota import Window
from harness.record.readings import Reading, readings
from harness.record.receipt import Receipt
from harness.record.status import COUNTS, Usage
from harness.study.design import Design
from harness.study.grid import Trial
from harness.study.providers import Provider

CALLS_READ = 200
"""How many of each provider's latest calls a forecast goes by."""
_LEAST_CASES_FOR_A_RANGE = 3
_LEAST_RISE = 3
"""A CLI reports whole points, so a run of calls must add this many to give a figure."""
_MS_IN_AN_HOUR = 3_600_000


@dataclass(frozen=True)
class Amount:
    """`low` and `high` allow for how much cases differ. They are null with too few cases."""

    estimate: float
    low: float | None
    high: float | None


@dataclass(frozen=True)
class ProviderForecast:
    """An amount is null if no call reported it."""

    provider: str
    client: str
    billing: str
    trials: int
    calls_seen: int
    tokens: Amount | None
    hours: Amount | None
    """Of calls made one at a time, without their checks or any pause."""


@dataclass(frozen=True)
class PlanShare:
    """How much of one of a plan's windows the trials of a client's providers will take."""

    client: str
    window: str
    percent: float | None
    """Null if the calls so far moved the window too little to tell."""
    at_most: float


@dataclass(frozen=True)
class Forecast:
    providers: list[ProviderForecast]
    shares: list[PlanShare]


class _Place(NamedTuple):
    """What may make one of a provider's trials cost more than another, besides its case."""

    arm: str | None
    block: str | None
    hop: int | None


def forecast(
    designs: Sequence[Design], due: Sequence[Trial], receipts: Sequence[Receipt]
) -> Forecast:
    """`receipts` are in the order that they ended. A rehearsal's are passed over, as made up."""
    live = [each for each in receipts if each.mode == "live"]
    by_provider = defaultdict(list)
    for trial in due:
        by_provider[designs[trial.source].called(trial)].append(trial)
    providers = [
        _of_provider(name, designs[trials[-1].source], trials, live)
        for name, trials in by_provider.items()
    ]
    shares: list[PlanShare] = []
    for client in dict.fromkeys(each.client for each in providers):
        tokens = [each.tokens for each in providers if each.client == client]
        if all(tokens):
            shares += _shares(client, sum(each.estimate for each in tokens if each), live)
    return Forecast(providers, shares)


def _of_provider(
    name: str, design: Design, trials: list[Trial], receipts: list[Receipt]
) -> ProviderForecast:
    provider = design.config.all_providers[name]
    like = [each for each in receipts if each.answered_by == name and _is_like(each, provider)]
    places = Counter(_Place(trial.arm, trial.block, trial.hop) for trial in trials)
    return ProviderForecast(
        provider=name,
        client=provider.client,
        billing=design.client(name).billing,
        trials=len(trials),
        calls_seen=len(like),
        tokens=_total(places, like, lambda receipt: _tokens(receipt.usage)),
        hours=_total(places, like, _hours),
    )


def _is_like(receipt: Receipt, provider: Provider) -> bool:
    is_the_model = provider.model == receipt.requested.model or (
        provider.model is not None and provider.model == receipt.model
    )
    return (
        receipt.role == "trial"
        and receipt.status in COUNTS
        and is_the_model
        and (receipt.client.name, receipt.requested.effort) == (provider.client, provider.effort)
    )


def _tokens(usage: Usage) -> int | None:
    if usage.input_tokens is None or usage.output_tokens is None:
        return None
    return usage.input_tokens + usage.output_tokens


def _hours(receipt: Receipt) -> float | None:
    elapsed = receipt.timings.elapsed_ms
    return None if elapsed is None else elapsed / _MS_IN_AN_HOUR


def _total(
    places: Counter[_Place], receipts: list[Receipt], read: Callable[[Receipt], float | None]
) -> Amount | None:
    by_place: dict[_Place, list[float]] = defaultdict(list)
    by_case: dict[str, list[float]] = defaultdict(list)
    for receipt in receipts:
        if value := read(receipt):  # a CLI gives 0 for what it was not told
            by_place[_Place(*map(receipt.about.get, _Place._fields))].append(value)
            by_case[receipt.about["case"]].append(value)
    if not by_case:
        return None
    every = [value for values in by_case.values() for value in values]
    total = sum(count * fmean(by_place.get(place, every)) for place, count in places.items())
    if len(by_case) < _LEAST_CASES_FOR_A_RANGE:
        return Amount(total, None, None)
    factor = _uncertainty([fmean(values) for values in by_case.values()])
    return Amount(total, total / factor, total * factor)


def _uncertainty(cases: list[float]) -> float:
    """Return the factor by which their mean may be out: Student's interval, on its logarithm."""
    mean = statistics.mean(cases)
    assert mean.estimate and mean.high
    return math.exp(mean.high / mean.estimate - 1)


@dataclass
class _Stretch:
    """Calls that followed one another closely, with no reset among them."""

    start: float
    window: Window
    reading: Reading
    tokens: int

    def extend(self, window: Window, reading: Reading, tokens: int) -> None:
        self.window = max(self.window, window, key=lambda each: each.used_percent)
        self.reading = reading
        self.tokens += tokens


def _shares(client: str, tokens: float, receipts: list[Receipt]) -> Iterator[PlanShare]:
    for name, stretches in _stretches(client, receipts).items():
        if measured := [each for each in stretches if each.tokens]:
            rise = sum(each.window.used_percent - each.start for each in measured)
            scale = tokens / sum(each.tokens for each in measured)
            percent = rise * scale if rise >= _LEAST_RISE * math.sqrt(len(measured)) else None
            yield PlanShare(client, name, percent, (rise + len(measured)) * scale)


def _stretches(client: str, receipts: list[Receipt]) -> dict[str, list[_Stretch]]:
    """Group a login's calls for each window. A window that is full no longer measures any."""
    found: dict[str, list[_Stretch]] = defaultdict(list)
    for reading in (each for r in receipts for each in readings(r) if each.client == client):
        tokens = _tokens(reading.usage) or 0
        for window in (each for each in reading.quota.windows if each.used_percent < 100):
            own = found[window.name]
            if own and window.continues(own[-1].window) and reading.follows(own[-1].reading):
                own[-1].extend(window, reading, tokens)
            else:
                # A call with one report gives only a starting point. An agent's shows its own rise.
                has_risen = window.used_percent > window.first_percent
                own.append(
                    _Stretch(window.first_percent, window, reading, tokens if has_risen else 0)
                )
    return found
