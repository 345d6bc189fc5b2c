"""What a `rate_limit_event` says of the subscription."""

from harness.canonical import Json
from harness.drivers.streams.lines import as_count, as_object, as_text
from harness.drivers.streams.quota import report, window
from harness.record.quota import Quota

_CREDITS = "overage"
"""The name of the limit on paid use, which is no part of the plan."""


def read(info: Json) -> Quota:
    """The event itself describes one window, and newer releases also list them all."""
    named = [*as_object(info.get("unifiedWindows")).items()]
    named.append((as_text(info.get("rateLimitType")) or "plan", info))
    windows = (
        window(name, each.get("utilization"), each.get("resetsAt"), full=1)
        for name, each in named
        if name != _CREDITS and isinstance(each, dict)
    )
    return report(windows, _has_overage(info))


def _has_overage(info: Json) -> bool | None:
    if on_overage(info):
        return True
    if status := as_text(info.get("overageStatus")):
        return status.startswith("allowed")
    return True if info.get("overageEnabled") is True else None


def on_overage(info: Json) -> bool:
    covered = as_text(info.get("overageStatus")).startswith("allowed")
    in_use = info.get("isUsingOverage") or info.get("overageInUse")
    return bool(in_use) or (covered and info.get("status") == "rejected")


def reset(info: Json) -> int | None:
    """A passing throttle is `rejected` too, but names no reset."""
    return as_count(info.get("resetsAt")) if info.get("status") == "rejected" else None
