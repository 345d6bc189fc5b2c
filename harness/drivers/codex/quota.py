"""How much of a subscription is used, and when a spent one resets."""

import re
from datetime import datetime

from harness.canonical import Json
from harness.drivers.failure import stated_retry
from harness.drivers.streams.lines import as_amount, as_count, as_object, fullest, values_at

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_AT = re.compile(
    r"try again at (?:([a-z]{3})[a-z]* (\d\d?)(?:st|nd|rd|th)?, (\d{4}),? )?(\d\d?):(\d\d)\s([ap])m"
)


def reset(limits: Json) -> int | None:
    """When the last of the spent windows resets."""
    windows = map(as_object, limits.values())
    spent = (w for w in windows if (as_amount(w.get("used_percent")) or 0) >= 100)
    return max(filter(None, (as_count(w.get("resets_at")) for w in spent)), default=None)


def used_percent(limits: Json) -> int | None:
    return fullest(values_at(limits, "*.used_percent"), scale=1)


def on_credits(limits: Json) -> bool:
    """Once a window is spent, an account with credits is served all the same, and pays."""
    return (
        used_percent(limits) == 100 and as_object(limits.get("credits")).get("has_credits") is True
    )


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
