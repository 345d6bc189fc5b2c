"""Reading a CLI's report of its plan, whose values may be missing or of any type."""

from collections.abc import Iterable

from harness.drivers.streams.lines import as_amount, as_count
from harness.drivers.streams.scrub import scrub
from harness.record.quota import Quota, Window

_MOST_WINDOWS = 16


def window(name: str, used: object, resets_at: object, *, full: int) -> Window | None:
    """`full` is what the CLI gives as `used` for a window that is spent."""
    if (amount := as_amount(used)) is None:
        return None
    percent = min(100.0, round(amount * 100 / full, 6))
    return Window(scrub(name), percent, percent, as_count(resets_at))


def report(windows: Iterable[Window | None], overage: bool | None) -> Quota:
    """Keep the fullest window of each name."""
    by_name: dict[str, Window] = {}
    for each in sorted(filter(None, windows), key=lambda each: -each.used_percent):
        by_name.setdefault(each.name, each)
    return Quota(tuple(by_name.values())[:_MOST_WINDOWS], overage)
