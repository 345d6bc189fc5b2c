"""Each provider's queue in a sweep, and what makes it pause or stop, now or by the record."""

import time
from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import Literal

from harness.record.receipt import JudgeFacts, Receipt
from harness.record.record import Record
from harness.record.status import COUNTS, STOPS, Flag, Status, deciding
from harness.run.call import Work
from harness.study.grid import Key

Account = Receipt | JudgeFacts
"""The facts of one provider's calls in an attempt."""

MOST_LOSSES = 3
_UNKNOWN_RESET_SECONDS = 15 * 60
_LONGEST_WAIT_SECONDS = 8 * 24 * 3600
_MARGIN_SECONDS = 2


@dataclass(frozen=True)
class Halt:
    """Paused: running it again may work. Stopped: something is wrong. Refused: no call was made."""

    kind: Literal["paused", "stopped", "refused"]
    why: str
    resets_at: int | None = None
    wait_seconds: float | None = None
    """How long `--wait` sleeps; None if waiting cannot help."""


@dataclass
class Lane:
    queue: deque[Work] = field(default_factory=deque)
    running: int = 0
    grading: set[Key] = field(default_factory=set)
    """Those of them whose call is over, and whose checks are slow."""
    proven: bool = False
    """Until a call has counted, calls go one at a time: a login may need a refresh."""
    losses: int = 0
    halt: Halt | None = None

    def take_in(self, account: Account, reasons: dict[Status, str]) -> Halt | None:
        """Note this provider's part in an attempt, and say if that halts it."""
        if deciding(reasons) in COUNTS:
            self.proven, self.losses = True, 0
        elif not self.halt:  # calls that were under way when it halted are no further evidence
            self.losses += 1
        for status, detail in reasons.items():
            if status in STOPS:
                return Halt("stopped", f"{status}: {detail}")
        if account.login_lost:
            return Halt("stopped", "the login was lost; log in with the CLI, and run this again")
        halt = spent_plan(account, reasons, max(self.losses, 1))
        if self.losses < MOST_LOSSES:
            return halt
        if halt:
            return Halt("paused", f"still {halt.why} after {MOST_LOSSES} tries", halt.resets_at)
        return Halt("paused", f"{MOST_LOSSES} attempts in a row were lost")


def spent_plan(account: Account, reasons: dict[Status, str], tries: int = 1) -> Halt | None:
    resets_at = account.resets_at
    left = resets_at - time.time() + _MARGIN_SECONDS if resets_at else 0
    wait = min(left, _LONGEST_WAIT_SECONDS) if left > 0 else None
    if Flag.OVERAGE in account.flags:  # with no reset to wait for, each try would be paid for
        return Halt("paused", "on paid overage, so further calls cost money", resets_at, wait)
    if Status.USAGE_LIMIT in reasons:
        return Halt(
            "paused", "at its usage limit", resets_at, wait or _UNKNOWN_RESET_SECONDS * tries
        )
    return None


def accounts(receipt: Receipt) -> list[tuple[str, Account, dict[Status, str]]]:
    """Each provider in a receipt, with the facts of its own calls and what it did wrong."""
    reasons = {reason.status: reason.detail for reason in receipt.reasons}
    name, judge = receipt.answered_by, receipt.judge
    if not (judge and (judge.calls or judge.failed)):
        return [(name, receipt, reasons)]
    parts: list[tuple[str, Account]] = [(name, receipt), (judge.provider, judge)]
    (sound, its_account), (blamed, account) = parts if judge.failed else parts[::-1]
    found = [(blamed, account, reasons)]
    # One provider in both parts must not have its run of losses wiped by its own sound part.
    if sound != blamed or Flag.OVERAGE in its_account.flags:
        found.append((sound, its_account, {}))
    return found


def spent_plans(record: Record, *, may_probe: bool) -> dict[str, Halt]:
    """The providers whose latest call met a limit that has not reset yet.

    A plan can be topped up early, so `may_probe` lets one later sweep try. But each try costs a
    trial, or money, so a loop of restarts gets no more than that.
    """
    attempts = list(record.every_attempt())
    suspects = (a for a in attempts if a.status is Status.USAGE_LIMIT or Flag.OVERAGE in a.flags)
    if not any(_spent(receipt) for a in suspects if (receipt := a.receipt())):
        return {}
    runs: dict[str, list[tuple[Receipt, Halt]]] = defaultdict(list)
    receipts = filter(None, (attempt.receipt() for attempt in attempts))
    for receipt in sorted(receipts, key=lambda each: each.started_at):
        spent = _spent(receipt)
        for name, _, reasons in accounts(receipt):
            if name in spent:
                runs[name].append((receipt, spent[name]))
            elif not reasons and runs[name] and _began_after(receipt, runs[name][0][0]):
                runs[name].clear()
    return {
        name: run[-1][1]
        for name, run in runs.items()
        if run and (not may_probe or _began_after(run[-1][0], run[0][0]))
    }


def _spent(receipt: Receipt) -> dict[str, Halt]:
    return {
        name: halt
        for name, account, reasons in accounts(receipt)
        if (halt := spent_plan(account, reasons)) and (halt.resets_at or 0) > time.time()
    }


def _began_after(receipt: Receipt, earlier: Receipt) -> bool:
    return receipt.started_at > earlier.timings.finished_at
