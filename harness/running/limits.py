"""What the record says of plans that are still spent, so that a new sweep need not find out."""

import time
from collections import defaultdict

from harness.canonical import Json
from harness.record.record import Record
from harness.running.lanes import Halt, accounts, spent_plan
from harness.streams.verdict import Flag, Status


def spent_plans(record: Record, *, may_probe: bool) -> dict[str, Halt]:
    """The providers whose latest call met a limit that has not reset yet.

    A plan can be topped up early, so `may_probe` lets one later sweep try. But each try costs a
    trial, or money, so a loop of restarts gets no more than that.
    """
    attempts = list(record.every_attempt())
    suspects = (a for a in attempts if a.status is Status.USAGE_LIMIT or Flag.OVERAGE in a.flags)
    if not any(_spent(receipt) for a in suspects if (receipt := a.receipt())):
        return {}
    runs: dict[str, list[tuple[Json, Halt]]] = defaultdict(list)
    receipts = filter(None, (attempt.receipt() for attempt in attempts))
    for receipt in sorted(receipts, key=lambda each: each["started_at"]):
        spent = _spent(receipt)
        for name, _, reasons in accounts(receipt["answered_by"], receipt):
            if name in spent:
                runs[name].append((receipt, spent[name]))
            elif not reasons and runs[name] and _began_after(receipt, runs[name][0][0]):
                runs[name].clear()
    return {
        name: run[-1][1]
        for name, run in runs.items()
        if run and (not may_probe or _began_after(run[-1][0], run[0][0]))
    }


def _spent(receipt: Json) -> dict[str, Halt]:
    return {
        name: halt
        for name, account, reasons in accounts(receipt["answered_by"], receipt)
        if (halt := spent_plan(account, reasons)) and (halt.resets_at or 0) > time.time()
    }


def _began_after(receipt: Json, earlier: Json) -> bool:
    return bool(receipt["started_at"] > earlier["timings"]["finished_at"])
