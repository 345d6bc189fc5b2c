"""What can be attempted, who makes the call, and what comes back from it."""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import astuple, dataclass, field
from typing import Protocol

from harness.canonical import Json
from harness.drivers.protocol import Turn, TurnVerdict
from harness.record.quota import combined
from harness.record.receipt import ClientFacts, JudgeFacts
from harness.record.status import Flag, Reason, Status, Usage
from harness.record.transcript import Transcript
from harness.study.frozen import Frozen, callees
from harness.study.grid import Key, Trial


@dataclass(frozen=True)
class SideCall:
    """A recorded call that is no trial of the grid, such as a review. Its id starts with `_`.

    It is sent in direct mode, and its only check is `schema`.
    """

    provider: str
    id: str
    role: str
    about: Json
    system: str
    prompt: str
    schema: Json

    @property
    def key(self) -> Key:
        return self.provider, self.id


Work = Trial | SideCall


@dataclass(frozen=True)
class Order:
    """With the frozen study, all that it takes to make an attempt on any machine."""

    work: Work
    previous_text: str | None = None
    previous_sha256: str | None = None
    """The answer that a hop is handed, and the digest of the `answer.json` that holds it."""


@dataclass(frozen=True)
class CallResult:
    """A conversation as it ended. With only `reasons`, it is one of which nothing came back."""

    turns: Sequence[Turn] = ()
    reasons: Sequence[Reason] = ()
    """What went wrong besides the faults of its turns."""
    elapsed_ms: int | None = None
    outcome: str | None = None
    transcript: Transcript | None = None
    judge: JudgeFacts | None = None
    judge_turns: Sequence[Turn] = ()
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Further files for the attempt's folder, whose names are among `record.attempt.PRODUCTS`."""
    turn_count: int | None = None
    """An agent's turns, which all answer one prompt."""


@dataclass(frozen=True)
class Prepared:
    """An order for which all that can fail without a call has been tried."""

    client: ClientFacts
    inputs: dict[str, str]
    """The digest of each thing that it will send."""
    forecasts: Mapping[str, str | None]
    """For each provider that it will call, the model that the client is set to ask for."""
    converse: Callable[[], Awaitable[CallResult]]


class Executor(Protocol):
    """Where calls are made: in this process, or on a cluster's workers."""

    @property
    def width(self) -> int:
        """How many machines, each with a login of its own."""

    def prepare(self, order: Order) -> AbstractAsyncContextManager[Prepared]:
        """Raises RefusedError if the call cannot be made."""


def providers_of(frozen: Frozen, work: Work) -> tuple[str, ...]:
    return (work.provider,) if isinstance(work, SideCall) else callees(frozen.source(work), work)


def billed_by_api(frozen: Frozen, work: Iterable[Work]) -> list[str]:
    """The providers whose part in this work would cost money, and not a subscription's quota."""
    called = {
        (frozen.source(each) if isinstance(each, Trial) else frozen.design, name)
        for each in (work if frozen.mode == "live" else ())
        for name in providers_of(frozen, each)
    }
    return sorted({name for design, name in called if design.client(name).billing == "api"})


def overall(turns: Sequence[Turn], more: Iterable[Reason] = ()) -> TurnVerdict:
    """One verdict for all the turns, whose text is the last reply."""
    each = [turn.verdict for turn in turns]
    if len(each) <= 1:
        return (each[0] if each else TurnVerdict()).rejected(*more)
    last = each[-1]
    reasons = [
        Reason(reason.status, f"turn {number}: {reason.detail}")
        for number, verdict in enumerate(each, 1)
        for reason in verdict.reasons
    ]
    models = list(dict.fromkeys(verdict.model for verdict in each if verdict.model))
    if len(models) > 1:
        reasons.append(Reason(Status.WRONG_MODEL, f"the turns came from {' and '.join(models)}"))
    known = all(verdict.tools is not None for verdict in each)
    tools = tuple(name for verdict in each for name in verdict.tools or ())
    # Its earlier turns were served, whatever became of the last.
    flags = frozenset(flag for verdict in each for flag in verdict.flags) - {Flag.UNSERVED}
    return TurnVerdict(text=last.text).rejected(
        *reasons,
        *more,
        tools=tools if known or last.status is Status.TOOL_USE else None,
        offered=_union(verdict.offered for verdict in each),
        model=models[0] if models else None,
        accounting_models=_union(verdict.accounting_models for verdict in each),
        usage=total_usage([verdict.usage for verdict in each]),
        events=sum((Counter(verdict.events) for verdict in each), Counter()),
        unknown_fields=_union(verdict.unknown_fields for verdict in each),
        flags=flags,
        resets_at=last.resets_at,
        quota=combined(verdict.quota for verdict in each),
        login_lost=last.login_lost,
    )


def _union(lists: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple(sorted({name for names in lists for name in names}))


def total_usage(usages: Sequence[Usage]) -> Usage:
    """A total with an unknown part is unknown."""
    columns = zip(astuple(Usage(0, 0, 0, 0)), *map(astuple, usages), strict=True)
    return Usage(*(None if None in column else sum(column) for column in columns))
