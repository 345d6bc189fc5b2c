"""A sweep's options, its state for a display to read, and how it ended."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from harness.canonical import Json
from harness.errors import InputError
from harness.record.attempt import Attempt
from harness.running.due import Standing
from harness.running.lanes import Halt
from harness.streams.verdict import Status
from harness.study.grid import Key


@dataclass(frozen=True)
class Options:
    jobs: int = 1
    max_calls: int | None = None
    wait: bool = False
    retry: frozenset[Status] = frozenset()
    keep_raw: Path | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.jobs < 1:
            raise InputError(f"jobs must be at least 1, not {self.jobs}")


class Observer:
    """Hears of a sweep as it goes. This one says nothing."""

    def began(self, due: Counter[str]) -> None:
        """`due` counts the work by provider."""

    def attempted(self, provider: str, attempt: Attempt, facts: Json) -> None:
        """`facts` is the receipt's account of the call."""

    def halted(self, provider: str, halt: Halt, waiting: bool) -> None: ...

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
