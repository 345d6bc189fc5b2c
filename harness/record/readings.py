"""What recent receipts say of a login's plan, and how fast the calls use it up."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from harness.record.attempt import Attempt
from harness.record.quota import Quota
from harness.record.receipt import Receipt
from harness.record.status import Flag, Usage

_LONGEST_GAP_SECONDS = 300


class Reading(NamedTuple):
    """One provider's part in an attempt. The providers of a client share its login, and plan."""

    client: str
    quota: Quota
    usage: Usage
    started: float
    finished: float

    def follows(self, earlier: "Reading") -> bool:
        """Say whether it began so soon after, that the user can have used little in between."""
        return self.started - earlier.finished <= _LONGEST_GAP_SECONDS

    def overlap(self, other: "Reading") -> float:
        """Return the seconds for which both were under way."""
        return max(min(self.finished, other.finished) - max(self.started, other.started), 0)


def readings(receipt: Receipt) -> Iterator[Reading]:
    if Flag.GRADED_LATER in receipt.flags:  # it repeats the facts of an earlier attempt
        return
    moments = receipt.started_at, receipt.timings.finished_at
    started, finished = (datetime.fromisoformat(each).timestamp() for each in moments)
    for part in (receipt.judge, receipt):
        if part and part.quota:
            yield Reading(part.client.name, part.quota, part.usage, started, finished)


def latest_receipts(attempts: Iterable[Attempt], most: int) -> list[Receipt]:
    """Return the receipts of each provider's last `most` attempts, in the order that they ended."""
    by_provider = defaultdict(list)
    for attempt in attempts:
        by_provider[attempt.provider].append(attempt)
    receipts = (
        attempt.receipt()
        for own in by_provider.values()
        for attempt in heapq.nlargest(most, own, key=lambda each: each.finished_at or "")
    )
    return sorted(filter(None, receipts), key=lambda each: each.timings.finished_at)
