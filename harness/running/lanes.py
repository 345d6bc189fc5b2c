"""Each provider's queue in a sweep, and what makes it pause or stop."""

import time
from collections import deque
from dataclasses import dataclass, field
from typing import Literal

from harness.canonical import Json
from harness.running.work import Work
from harness.streams.verdict import COUNTS, STOPS, Flag, Status, deciding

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
    proven: bool = False
    """Until a call has counted, calls go one at a time: a login may need a refresh."""
    losses: int = 0
    halt: Halt | None = None

    def take_in(self, account: Json, reasons: dict[Status, str]) -> Halt | None:
        """Note this provider's part in an attempt, and say if that halts it."""
        if deciding(reasons) in COUNTS:
            self.proven, self.losses = True, 0
        elif not self.halt:  # calls that were under way when it halted are no further evidence
            self.losses += 1
        for status, detail in reasons.items():
            if status in STOPS:
                return Halt("stopped", f"{status}: {detail}")
        if account["login_lost"]:
            return Halt("stopped", "the login was lost; log in with the CLI, and run this again")
        halt = spent_plan(account, reasons, max(self.losses, 1))
        if self.losses < MOST_LOSSES:
            return halt
        if halt:
            return Halt("paused", f"still {halt.why} after {MOST_LOSSES} tries", halt.resets_at)
        return Halt("paused", f"{MOST_LOSSES} attempts in a row were lost")


def spent_plan(account: Json, reasons: dict[Status, str], tries: int = 1) -> Halt | None:
    resets_at = account["resets_at"]
    left = resets_at - time.time() + _MARGIN_SECONDS if resets_at else 0
    wait = min(left, _LONGEST_WAIT_SECONDS) if left > 0 else None
    if Flag.OVERAGE in account["flags"]:  # with no reset to wait for, each try would be paid for
        return Halt("paused", "on paid overage, so further calls cost money", resets_at, wait)
    if Status.USAGE_LIMIT in reasons:
        return Halt(
            "paused", "at its usage limit", resets_at, wait or _UNKNOWN_RESET_SECONDS * tries
        )
    return None


def accounts(name: str, facts: Json) -> list[tuple[str, Json, dict[Status, str]]]:
    """Each provider in a receipt, with the facts of its own calls and what it did wrong."""
    reasons = {Status(reason["status"]): reason["detail"] for reason in facts["reasons"]}
    judge = facts["judge"]
    if not (judge and (judge["calls"] or judge["failed"])):
        return [(name, facts, reasons)]
    parts = [(name, facts), (judge["provider"], judge)]
    (sound, its_account), (blamed, account) = parts if judge["failed"] else parts[::-1]
    found = [(blamed, account, reasons)]
    # One provider in both parts must not have its run of losses wiped by its own sound part.
    if sound != blamed or Flag.OVERAGE in its_account["flags"]:
        found.append((sound, its_account, {}))
    return found
