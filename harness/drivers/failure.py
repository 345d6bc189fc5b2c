"""What a failed call comes to. Every client uses this, so that no comparison favours a vendor."""

import math
import re
from dataclasses import dataclass

from harness.drivers.streams.allowlist import Cause
from harness.record.status import Flag, Status

_STATUSES = {"limit": Status.USAGE_LIMIT, "no-answer": Status.NO_ANSWER}
_WAIT = re.compile(r"(?i)(?:try again|retry) (?:in|after) ((?:[\d.]+ ?[a-z]+,? ?){1,4})")
_SPAN = re.compile(r"(?<![\d.])(\d{1,6}(?:\.\d+)?) ?(ms|milli|[dhms])")
_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1, "ms": 0.001, "milli": 0.001}


@dataclass(frozen=True)
class Failure:
    cause: Cause | None
    served: bool
    """The model had begun to write, so the call may have been paid for."""

    @property
    def status(self) -> Status:
        return _STATUSES.get(self.cause or "", Status.PROVIDER_ERROR)

    @property
    def login_lost(self) -> bool:
        return self.cause == "login"

    @property
    def flags(self) -> frozenset[Flag]:
        flags = {Flag.OUTAGE} if self.cause == "outage" else set()
        if self.cause in ("outage", "login") and not self.served:
            flags.add(Flag.UNSERVED)
        return frozenset(flags)


def stated_retry(message: str, now: float) -> int | None:
    """The Unix time that words such as "Try again in 1m30s" point to."""
    if not ((wait := _WAIT.search(message)) and (spans := _SPAN.findall(wait[1].lower()))):
        return None
    return math.ceil(now + sum(float(number) * _SECONDS[unit] for number, unit in spans))
