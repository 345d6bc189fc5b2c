"""What can be attempted, and what an attempt hands back to be recorded."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Protocol

from harness.canonical import Json
from harness.study.frozen import Frozen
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
class Result:
    facts: Json
    """The receipt, less what was known at the start."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    raw: Mapping[str, bytes] = field(default_factory=dict)
    """Unscrubbed output by file name, for `--keep-raw` only."""


@dataclass(frozen=True)
class Prepared:
    """An order for which all that can fail without a call has been tried."""

    facts: Json
    forecasts: Mapping[str, str | None]
    """For each provider that it will call, the model that the client is set to ask for."""
    perform: Callable[[], Awaitable[Result]]


class Executor(Protocol):
    """Where calls are made: in this process, or on a cluster's workers."""

    @property
    def width(self) -> int:
        """How many machines, each with a login of its own."""

    def prepare(self, order: Order) -> AbstractAsyncContextManager[Prepared]:
        """Raises RefusedError if the call cannot be made."""


def providers_of(frozen: Frozen, work: Work) -> tuple[str, ...]:
    """Who answers, then any judge that the answer depends on."""
    if isinstance(work, SideCall):
        return (work.provider,)
    source = frozen.source(work)
    judge = source.config.judge
    return (source.called(work), judge) if judge else (source.called(work),)
