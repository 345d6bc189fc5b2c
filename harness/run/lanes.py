"""Each provider's queue in a sweep, and what makes it rest, pause or stop, now or by the record."""

import time
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from harness.record.attempt import Attempt
from harness.record.receipt import JudgeFacts, Receipt
from harness.record.status import COUNTS, STOPS, Flag, Status, deciding
from harness.run.call import Work
from harness.study.grid import Key

Account = Receipt | JudgeFacts
"""The facts of one provider's calls in an attempt."""

MOST_LOSSES = 3
_MOST_FAILURES = 60  # with `--wait`, about half a day of an outage
FIRST_REST_SECONDS = 2.0
_LONGEST_REST_SECONDS = 15 * 60
_LONGEST_UNASKED_REST_SECONDS = 60
_OVERAGE_HOLD_SECONDS = 3600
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
    wait: bool
    allow_overage: bool
    queue: deque[Work] = field(default_factory=deque)
    running: int = 0
    grading: set[Key] = field(default_factory=set)
    """Those of them whose call is over, and whose checks are slow."""
    proven: bool = False
    """Its last call counted. Otherwise calls go one at a time: a login may need a refresh."""
    counted: int = 0
    failures: int = 0
    """Lost attempts in a row."""
    losses: int = 0
    """Those of them that `--wait` does not sit out."""
    rests: int = 0
    """How many waits after a failure are under way."""
    halt: Halt | None = None

    def take_in(self, account: Account, reasons: dict[Status, str], excused: bool) -> Halt | None:
        """Note this provider's part in an attempt, and say if that halts it.

        `excused`: a parallel call may have been refreshing the login, so its failure proves little.
        """
        if deciding(reasons) in COUNTS:
            self.proven, self.failures, self.losses = True, 0, 0
            self.counted += 1
        elif not (self.halt or self.rests):  # calls that were under way are no further evidence
            self._note_loss(account)
        for status, detail in reasons.items():
            if status in STOPS:
                return Halt("stopped", f"{status}: {detail}")
        if account.login_lost and not excused:
            return Halt("stopped", "the login was lost; log in with the CLI, and run this again")
        if halt := spent_plan(account, reasons, self.allow_overage, max(self.losses, 1)):
            if self.losses < MOST_LOSSES:
                return halt
            return Halt("paused", f"still {halt.why} after {MOST_LOSSES} tries", halt.resets_at)
        if self.losses >= MOST_LOSSES or self.failures >= _MOST_FAILURES:
            return Halt("paused", f"{self.failures} attempts in a row were lost")
        if not self.wait and _asked_wait(account) > _LONGEST_UNASKED_REST_SECONDS:
            return Halt("paused", "the service asks for a wait", account.resets_at)
        return None

    def _note_loss(self, account: Account) -> None:
        self.proven = False
        self.failures += 1
        # A judge that is not served has still cost the dialogue.
        free = isinstance(account, Receipt) and Flag.UNSERVED in account.flags
        if not (self.wait and free):
            self.losses += 1

    def rest_seconds(self, account: Account) -> float:
        """Return twice the wait after the last loss, or as long as the service asks for."""
        growing = FIRST_REST_SECONDS * 2.0 ** max(self.failures - 1, 0)
        return max(min(growing, _LONGEST_REST_SECONDS), _asked_wait(account))


def _asked_wait(account: Account) -> float:
    # On overage, the time is that of the plan's reset.
    if Flag.OUTAGE not in account.flags or Flag.OVERAGE in account.flags:
        return 0
    return min((account.resets_at or 0) - time.time(), _LONGEST_WAIT_SECONDS)


def until_reset(resets_at: int | None) -> float | None:
    """Return how long to sleep for a reset, or None if that is unknown or has passed."""
    left = resets_at - time.time() + _MARGIN_SECONDS if resets_at else 0
    return min(left, _LONGEST_WAIT_SECONDS) if left > 0 else None


def spent_plan(
    account: Account, reasons: dict[Status, str], allow_overage: bool, tries: int = 1
) -> Halt | None:
    resets_at = account.resets_at
    wait = until_reset(resets_at)
    if Flag.OVERAGE in account.flags and not allow_overage:
        why = (
            "on paid overage: the plan is used up, so further calls cost money (--allow-overage "
            "makes them)"
        )
        return Halt("paused", why, resets_at, wait)  # with no reset, each try would be paid for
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


def spent_plans(
    attempts: Sequence[Attempt], *, may_probe: bool, allow_overage: bool
) -> dict[str, Halt]:
    """The providers whose latest call met a limit that has not reset yet.

    A plan can be topped up early, so `may_probe` lets one later sweep try. But each try costs a
    trial, or money, so a loop of restarts gets no more than that.
    """
    suspects = (a for a in attempts if a.status is Status.USAGE_LIMIT or Flag.OVERAGE in a.flags)
    if not any(_spent(receipt, allow_overage) for a in suspects if (receipt := a.receipt())):
        return {}
    runs: dict[str, list[tuple[Receipt, Halt]]] = defaultdict(list)
    receipts = filter(None, (attempt.receipt() for attempt in attempts))
    for receipt in sorted(receipts, key=lambda each: each.started_at):
        spent = _spent(receipt, allow_overage)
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


def _spent(receipt: Receipt, allow_overage: bool) -> dict[str, Halt]:
    found = {}
    for name, account, reasons in accounts(receipt):
        if halt := spent_plan(account, reasons, allow_overage):
            until: float = halt.resets_at or 0
            if not (until or halt.wait_seconds):  # overage that names no end
                finished = datetime.fromisoformat(receipt.timings.finished_at)
                until = finished.timestamp() + _OVERAGE_HOLD_SECONDS
            if until > time.time():
                found[name] = halt
    return found


def _began_after(receipt: Receipt, earlier: Receipt) -> bool:
    return receipt.started_at > earlier.timings.finished_at
