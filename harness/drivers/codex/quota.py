"""How much of a subscription is used, and when a spent one resets."""

import re
from datetime import datetime

from harness.canonical import Json
from harness.drivers.failure import stated_retry
from harness.drivers.streams.lines import as_count, as_object
from harness.drivers.streams.quota import report, window
from harness.record.quota import Quota

_LENGTHS = {5 * 60: "five_hour", 7 * 24 * 60: "seven_day"}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_AT = re.compile(
    r"try again at (?:([a-z]{3})[a-z]* (\d\d?)(?:st|nd|rd|th)?, (\d{4}),? )?(\d\d?):(\d\d)\s([ap])m"
)


def read(limits: Json) -> Quota:
    """Read the `rate_limits` of a session file."""
    windows = (
        window(_name(key, each), each.get("used_percent"), each.get("resets_at"), full=100)
        for key, each in limits.items()
        if isinstance(each, dict)
    )
    has_credits = as_object(limits.get("credits")).get("has_credits")
    return report(windows, has_credits if isinstance(has_credits, bool) else None)


def _name(key: str, limit: Json) -> str:
    """Which window is `primary` depends on the plan, so a window goes by its length."""
    return _LENGTHS.get(as_count(limit.get("window_minutes")) or 0, key)


def reset(quota: Quota | None) -> int | None:
    """Return when the last of the spent windows resets."""
    spent = (each for each in quota.windows if each.used_percent == 100) if quota else ()
    return max(filter(None, (each.resets_at for each in spent)), default=None)


def on_credits(quota: Quota | None) -> bool:
    """Once a window is spent, an account with credits is served all the same, and pays."""
    return bool(quota and quota.overage and quota.used_percent == 100)


def stated_reset(message: str, now: datetime | None) -> int | None:
    """The time in Codex's limit message, read in the zone of `now`; None if it cannot be read."""
    if now is None:
        return None
    message = message.lower()
    try:
        if at := _AT.search(message):
            month, day, year, hour, minute, half = at.groups()
            if month:
                now = now.replace(int(year), _MONTHS.index(month) + 1, int(day))
            hours = int(hour) % 12 + (12 if half == "p" else 0)
            return int(now.replace(hour=hours, minute=int(minute), second=0).timestamp())
    except ValueError:
        return None  # No such date.
    return stated_retry(message, now.timestamp())
