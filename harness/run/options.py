"""What a sweep is told, whom it tells as it goes, and what it reports at the end."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from harness.errors import InputError
from harness.record.attempt import Attempt
from harness.record.receipt import Receipt
from harness.record.status import Flag, Status
from harness.run.agenda import Standing
from harness.run.lanes import Halt
from harness.study.grid import Key


@dataclass(frozen=True)
class Options:
    jobs: int = 1
    max_calls: int | None = None
    wait: bool = False
    retry: frozenset[Status] = frozenset()
    keep_raw: Path | None = None
    scheduler: str | None = None
    allow_overage: bool = False
    reserve: float = 0
    """The percent of a plan that is left for its user."""

    def __post_init__(self) -> None:
        if self.jobs < 1:
            raise InputError(f"jobs must be at least 1, not {self.jobs}")
        if not (self.reserve == 0 or 1 <= self.reserve < 100):
            raise InputError(
                f"reserve is a percent from 1 to 99, such as 20 for a fifth, not {self.reserve:g}"
            )

    @property
    def redone(self) -> frozenset[Status | Flag]:
        """What a lost attempt must have for its trial to be tried again."""
        return frozenset((*self.retry, Flag.OUTAGE) if self.wait else self.retry)


class Observer:
    """Hears of a sweep as it goes. This one says nothing."""

    def began(self, due: Counter[str]) -> None:
        """`due` counts the work by provider."""

    def attempted(self, provider: str, attempt: Attempt, receipt: Receipt) -> None: ...

    def halted(self, provider: str, halt: Halt, waiting: bool) -> None: ...

    def resting(self, provider: str, seconds: float) -> None:
        """It waits after a lost attempt."""

    def unmetered(self, provider: str) -> None:
        """A reserve was asked for, and its call did not say how much of the plan is used."""

    def stopping(self, at_once: bool) -> None: ...


@dataclass
class SweepResult:
    statuses: Counter[str] = field(default_factory=Counter)
    """Of the attempts that this sweep made."""
    latest: dict[Key, Status] = field(default_factory=dict)
    """The status of the last attempt that it made at each trial."""
    standings: Counter[str] = field(default_factory=Counter)
    """Of all the selected trials, afterwards."""
    halts: dict[str, Halt] = field(default_factory=dict)
    interrupted: bool = False
    unanswered: list[str] = field(default_factory=list)
    """Providers whose every call in a phase has failed, as it would with a misspelt model."""

    @property
    def exit_code(self) -> int:
        kinds = {halt.kind for halt in self.halts.values()}
        if self.interrupted:
            return 130
        if "stopped" in kinds:
            return 1
        if kinds == {"refused"} and not self.statuses:
            return 3
        if self.standings[Standing.DUE] or (self.standings[Standing.BLOCKED] and not self.statuses):
            return 4
        return 1 if set(self.latest.values()) - {Status.ACCEPTED} else 0
