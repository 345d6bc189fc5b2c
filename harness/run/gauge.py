"""How full a login's plan is, and how many more calls may start on it.

Each call brings a report of the plan's windows. A sweep stops short of two lines in each: the
reserve that its user asked for, and, if the account pays for calls beyond the plan, the plan's end.

A report comes only after the call that it counts. So the gauge also learns a *step*: the most that
one of the latest calls added to a window. Calls that are under way are taken to add a step each,
which makes a sweep narrow to one call at a time as it nears a line.
"""

import time
from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from typing import NamedTuple

from harness.record.attempt import Attempt
from harness.record.quota import Window
from harness.record.readings import Reading, latest_receipts, readings
from harness.record.receipt import Receipt
from harness.run.lanes import Halt, until_reset
from harness.study.grid import Key

_REMEMBERED_CALLS = 20
_LEAST_STEP = 1.0
_LEAST_MARGIN, _STEPS_OF_MARGIN = 5.0, 2
"""Before paid calls, a sweep leaves this many points of a window, or so many steps if more."""
_UNDATED_SECONDS = 3600
"""How long the report of a window holds, if it names no reset."""


class _Rise(NamedTuple):
    """The points by which a window rose during a call, whichever calls used them."""

    reading: Reading
    points: float


class _Level:
    """The latest that is known of one window."""

    def __init__(self, window: Window, reading: Reading) -> None:
        self.window, self._reading = window, reading
        self._rises: deque[_Rise] = deque(maxlen=_REMEMBERED_CALLS)
        self.step = _LEAST_STEP

    def take_in(self, window: Window, reading: Reading) -> None:
        is_continued = window.continues(self.window) and reading.follows(self._reading)
        before = self.window.used_percent if is_continued else window.first_percent
        self._rises.append(_Rise(reading, window.used_percent - min(before, window.first_percent)))
        self.step = max(_LEAST_STEP, *map(self._own_share, self._rises))
        # Of calls that ran side by side, the last to end need not have the latest report.
        may_be_stale = is_continued and reading.started < self._reading.finished
        if not (may_be_stale and window.used_percent < before):
            self.window = window
        self._reading = reading

    def _own_share(self, rise: _Rise) -> float:
        """Share a rise out among the calls that were under way, by their time."""
        own = rise.reading.overlap(rise.reading)
        together = sum(rise.reading.overlap(each.reading) for each in self._rises)
        return rise.points * own / together if together else rise.points

    @property
    def left(self) -> float:
        return 100 - self.window.used_percent

    @property
    def margin(self) -> float:
        return max(_LEAST_MARGIN, _STEPS_OF_MARGIN * self.step)

    @property
    def holds_until(self) -> float:
        return self.window.resets_at or self._reading.finished + _UNDATED_SECONDS


class Gauges:
    """The plan of each client, whose providers share a login. `reserve` is a percent."""

    def __init__(self, reserve: float, allow_overage: bool) -> None:
        self._reserve, self._allow_overage = reserve, allow_overage
        self._levels: dict[str, dict[str, _Level]] = defaultdict(dict)
        self._has_overage: dict[str, bool] = {}
        self._running: dict[Key, Collection[str]] = {}

    def recall(self, earlier: Iterable[Attempt]) -> None:
        for receipt in latest_receipts(earlier, _REMEMBERED_CALLS):
            self._read(receipt)

    def began(self, key: Key, clients: Collection[str]) -> None:
        self._running[key] = clients

    def ended(self, key: Key, receipt: Receipt | None = None) -> None:
        """Note that a call is over, or was never made. Only the first word of it is taken."""
        if self._running.pop(key, None) and receipt:
            self._read(receipt)

    def _read(self, receipt: Receipt) -> None:
        for reading in readings(receipt):
            if reading.quota.overage is not None:
                self._has_overage[reading.client] = reading.quota.overage
            levels = self._levels[reading.client]
            for window in reading.quota.windows:
                levels.setdefault(window.name, _Level(window, reading)).take_in(window, reading)

    def has_room(self, client: str) -> bool:
        """Say whether a call may start beside those that are under way."""
        return not self._closed(client, self._under_way(client))

    def is_closed(self, client: str) -> bool:
        """Say whether there is no room even for one call."""
        return bool(self._closed(client, 0))

    def halt(self, client: str) -> Halt | None:
        """Return the pause, once the last calls have ended. It lasts until there is room again."""
        if self._under_way(client) or not (closed := self._closed(client, 0)):
            return None
        last = max(closed, key=lambda level: level.holds_until)
        used = f"{int(last.window.used_percent)}% of {last.window.label} is used"
        if self._could_pay(client) and last.left <= last.margin:
            why = (
                f"{used} and paid overage is on, so further calls could cost money "
                "(--allow-overage makes them)"
            )
        else:
            why = f"{used}, and --reserve keeps {self._reserve:g}% for you"
        return Halt("paused", why, last.window.resets_at, until_reset(last.window.resets_at))

    def _under_way(self, client: str) -> int:
        return sum(client in clients for clients in self._running.values())

    def _could_pay(self, client: str) -> bool:
        return self._has_overage.get(client, False) and not self._allow_overage

    def _closed(self, client: str, under_way: int) -> list[_Level]:
        """Return the windows that so many calls would bring to a line."""
        closed, now = [], time.time()
        for level in self._levels[client].values():
            left = max(level.left - under_way * level.step, 0)
            is_near_the_end = self._could_pay(client) and left <= level.margin
            if level.holds_until > now and (left < self._reserve or is_near_the_end):
                closed.append(level)
        return closed
