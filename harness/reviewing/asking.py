"""Ask a model, validate its reply, and ask again. The first valid verdict stands.

`Asking` is that rule, and makes no call itself. A dialogue's judge follows it on the spot. Each ask
of a reviewer or a critic is an attempt of its own, so `recorded` reads from the record how far the
asking has got, and a sweep makes the call that is due.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar, runtime_checkable

from harness.record.attempt import Attempt
from harness.record.record import Record
from harness.study.checks.form import SCHEMA_CHECK

if TYPE_CHECKING:
    from harness.run.call import SideCall

MOST_ASKS = 3
V = TypeVar("V")


@dataclass
class Asking(Generic[V]):
    """Where one model stands on one question."""

    most: int = MOST_ASKS
    verdict: V | None = None
    invalid: int = 0
    """How many of its replies were no verdict."""

    @property
    def is_due(self) -> bool:
        return self.verdict is None and self.invalid < self.most

    @property
    def number(self) -> int:
        """Of the ask that is due, from 1."""
        return self.invalid + 1

    def hear(self, verdict: V | None) -> None:
        """Take in one reply: the verdict that it gave, or None if it was invalid."""
        self.verdict = verdict
        self.invalid += verdict is None


def recorded(
    record: Record, provider: str, call_id: Callable[[int], str], read: Callable[[Attempt], V]
) -> Asking[V]:
    """`call_id` names each ask by its number, and `read` gives the verdict in a valid reply."""
    asking: Asking[V] = Asking()
    while asking.is_due and (reply := record.result((provider, call_id(asking.number)))):
        asking.hear(read(reply) if reply.checks.get(SCHEMA_CHECK) else None)
    return asking


@runtime_checkable
class HasSideCalls(Protocol):
    """A kind of trial whose answers a model is asked about afterwards."""

    def side_calls(self, record: Record) -> list["SideCall"]:
        """Those that are due."""
