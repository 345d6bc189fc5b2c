"""How much of a subscription's plan was used, as its CLI reported during a call."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

_DRIFT_SECONDS = 120
"""A service works a reset out afresh for each reply, so one reset may be given as several times."""


@dataclass(frozen=True)
class Window:
    """One of a plan's limits, such as that on five hours' use. It covers all use of the login."""

    name: str
    first_percent: float
    """The share that was used at the call's first report. An agent's call makes many."""
    used_percent: float
    resets_at: int | None

    @property
    def label(self) -> str:
        return window_label(self.name)

    def continues(self, earlier: "Window") -> bool:
        """Say whether these are one limit, with no reset between them."""
        apart = abs((self.resets_at or 0) - (earlier.resets_at or 0))
        return self.name == earlier.name and apart <= _DRIFT_SECONDS


@dataclass(frozen=True)
class Quota:
    windows: tuple[Window, ...]
    overage: bool | None
    """Whether calls would be served, and paid for, once a window is spent. None is "not said"."""

    @property
    def used_percent(self) -> int | None:
        """The whole percent that is used of the fullest window."""
        return max((int(window.used_percent) for window in self.windows), default=None)


def window_label(name: str) -> str:
    """Name a window in a sentence, such as "the weekly limit"."""
    words = name.replace("five_hour", "five-hour").replace("seven_day", "weekly")
    return f"the {words.replace('_', ' ')} limit"


def combined(reports: Iterable[Quota | None]) -> Quota | None:
    """Return what a call's reports, in their order, come to. None is a turn that had none."""
    windows: dict[str, Window] = {}
    overage = None
    for report in filter(None, reports):
        for window in report.windows:
            earlier = windows.get(window.name)
            first = earlier if earlier and window.continues(earlier) else window
            windows[window.name] = replace(window, first_percent=first.first_percent)
        if report.overage is not None:
            overage = report.overage
    return Quota(tuple(windows.values()), overage) if windows or overage is not None else None
