"""A sweep as it goes, on standard error: a live table on a terminal, plain lines elsewhere."""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from harness.cli.common import console, plain, tally, warn
from harness.record.attempt import Attempt
from harness.record.receipt import Receipt
from harness.run.lanes import Halt
from harness.run.options import Observer

if TYPE_CHECKING:
    from rich.console import RenderableType


def describe_halt(provider: str, halt: Halt) -> str:
    text = f"{provider} {halt.kind}: {halt.why}"
    if halt.resets_at and halt.resets_at < 2**35:
        moment = datetime.fromtimestamp(halt.resets_at).astimezone()
        text += f"; it resets at {moment:%Y-%m-%d %H:%M %Z}"
    return text


@dataclass
class _Row:
    due: int
    statuses: Counter[str] = field(default_factory=Counter)
    tokens: int | None = None
    plan_used_percent: int | None = None
    halt: str = ""
    since: float = field(default_factory=time.monotonic)
    done_since: int = 0

    def time_left(self) -> str:
        if self.halt or not self.done_since:
            return self.halt
        pace = (time.monotonic() - self.since) / self.done_since
        return str(timedelta(seconds=round(pace * (self.due - self.statuses.total()))))


class Lines(Observer):
    def __init__(self, every_attempt: bool) -> None:
        self.rows: dict[str, _Row] = {}
        self._every_attempt = every_attempt
        self._unmetered: set[str] = set()

    def began(self, due: Counter[str]) -> None:
        for provider, count in due.items():
            self.rows.setdefault(provider, _Row(0)).due += count

    def attempted(self, provider: str, attempt: Attempt, receipt: Receipt) -> None:
        row = self.rows[provider]
        row.statuses[attempt.status] += 1
        row.due = max(row.due, row.statuses.total())  # retries were not foreseen
        row.done_since += 1
        if row.halt:  # time spent waiting says nothing of the pace
            row.halt, row.since, row.done_since = "", time.monotonic(), 0
        if attempt.input_tokens is not None and attempt.output_tokens is not None:
            row.tokens = (row.tokens or 0) + attempt.input_tokens + attempt.output_tokens
        if receipt.plan_used_percent is not None:
            row.plan_used_percent = receipt.plan_used_percent
        if self._every_attempt or receipt.reasons:
            cause = f": {receipt.reasons[0].detail}" if receipt.reasons else ""
            count = f"[{row.statuses.total()}/{row.due}]"
            warn(f"{count} {attempt.provider}/{attempt.trial} {attempt.status}{cause}")

    def halted(self, provider: str, halt: Halt, waiting: bool) -> None:
        if provider in self.rows:
            self.rows[provider].halt = "waiting" if waiting else halt.kind
        if waiting:
            pause = timedelta(seconds=round(halt.wait_seconds or 0))
            warn(f"{describe_halt(provider, halt)}. Waiting {pause}.")

    def resting(self, provider: str, seconds: float) -> None:
        if provider in self.rows:
            self.rows[provider].halt = "waiting"
        warn(f"{provider}: the next call is in {timedelta(seconds=round(seconds))}.")

    def unmetered(self, provider: str) -> None:
        if provider not in self._unmetered:
            self._unmetered.add(provider)
            warn(f"{provider} does not report the use of a plan, so --reserve cannot hold it back.")

    def stopping(self, at_once: bool) -> None:
        patient = "Letting running calls finish. Press Ctrl-C again to end them."
        warn("Ending the running calls." if at_once else patient)

    def table(self) -> "RenderableType":
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        table = Table("provider", "", "done", "statuses", "tokens", "plan", "left", box=None)
        for provider, row in list(self.rows.items()):
            done = row.statuses.total()
            table.add_row(
                plain(provider),
                ProgressBar(row.due, done, width=12),
                f"{done}/{row.due}",
                tally(dict(row.statuses)),
                "" if row.tokens is None else f"{row.tokens:,}",
                "" if row.plan_used_percent is None else f"{row.plan_used_percent}%",
                row.time_left(),
            )
        return table if self.rows else ""


@contextmanager
def display(every_attempt: bool = True) -> Iterator[Observer]:
    if not sys.stderr.isatty():
        yield Lines(every_attempt)
        return
    from rich.live import Live

    lines = Lines(every_attempt=False)
    with Live(console=console(stderr=True), get_renderable=lines.table, redirect_stdout=False):
        yield lines
