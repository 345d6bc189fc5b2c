"""The verdict on one turn's output, and a watch on it while it is still being written."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from harness.canonical import Json, compact
from harness.drivers.protocol import TurnVerdict
from harness.drivers.streams import lines
from harness.drivers.streams.allowlist import Allowlist
from harness.drivers.streams.reader import Expected, StreamReader
from harness.record.status import Reason, Status

_URGENT = frozenset({"start", "call", "tool-use", "progress", "denial"})
_ANY_SIGN = re.compile(rb"\S")


def recognise(
    reader_type: type[StreamReader],
    stdout: bytes,
    allowlist: Allowlist,
    expected: Expected,
    *,
    exit_code: int | None = 0,
    rollout: bytes | None = None,
) -> TurnVerdict:
    """Judge one turn. It never raises, whatever the bytes.

    `exit_code` is None if the process still runs or the harness ended it. `rollout` is what the
    CLI added to its session file during the turn. A running total, of usage or cost, stays one.
    """
    stream = list(lines.split(stdout))

    def judge(events: Iterable[Json | None]) -> TurnVerdict:
        reader = reader_type(allowlist, expected)
        for record in lines.split(rollout or b""):
            reader.take_record(record)
        for line, event in zip(stream, events, strict=True):
            reader.take(line.number, event)
        return reader.verdict(exit_code)

    verdict = judge(line.event for line in stream)
    doubled = [line.number for line in stream if line.rivals]
    if not doubled:
        return verdict
    first, bare = (
        judge(line.rivals[n] if line.rivals and line.event else line.event for line in stream)
        for n in (0, 1)
    )
    return _reconciled(verdict, first, bare, doubled[0])


def _reconciled(
    last: TurnVerdict, first: TurnVerdict, bare: TurnVerdict, number: int
) -> TurnVerdict:
    """A doubled key is harmless only if the verdict is the same with either value and with none."""
    if all(replace(other, unknown_fields=last.unknown_fields) == last for other in (first, bare)):
        return last
    # `no-answer` counts against the model, so one reading of two is not enough for it.
    reasons = (
        reason
        for reason in dict.fromkeys(last.reasons + first.reasons)
        if reason.status is not Status.NO_ANSWER or first.status is last.status
    )
    doubled = Reason(Status.INCOMPLETE_STREAM, f"line {number} or later: a deciding key is doubled")
    return replace(
        last, reasons=(*reasons, doubled), text=None, tools=last.tools or first.tools or None
    )


def turns(stdout: bytes, allowlist: Allowlist) -> list[bytes]:
    """Cut a saved dialogue after each completion event. What follows the last is a turn too."""
    found, start, end = [], 0, 0
    for raw in stdout.split(b"\n"):
        end += len(raw) + 1
        if (event := lines.parse(raw).event) and event["type"] in allowlist.ending_types:
            found.append(stdout[start:end])
            start = end
    return [*found, stdout[start:]] if stdout[start:].strip() else found


class Watch:
    """Tells a driver when one turn is over or must be ended. `recognise` has the last word."""

    def __init__(
        self,
        reader: type[StreamReader],
        allowlist: Allowlist,
        expected: Expected,
        halted: Callable[[], bool] = lambda: False,
    ) -> None:
        """`halted` tells of a reason to end the turn that is not in its output."""
        self._reader, self._halted = reader(allowlist, expected), halted
        kinds = (*allowlist.events.items(), *allowlist.items.items())
        names = [name for name, kind in kinds if kind in _URGENT]
        calls = tuple(name for name, kind in allowlist.rollout.items() if kind in _URGENT)
        if reader.follows_every_line:
            self._stdout, self._rollout = _Sieve(_ANY_SIGN), _Sieve(_ANY_SIGN)
        else:
            self._stdout = _Sieve(_signs((*names, *sorted(allowlist.ending_types))))
            self._rollout = _Sieve(_signs(calls, reader.record_signs))

    def feed(self, chunk: bytes) -> None:
        for line in self._stdout.sift(chunk):
            self._reader.take(line.number, line.event)

    def feed_rollout(self, chunk: bytes) -> None:
        for line in self._rollout.sift(chunk):
            self._reader.take_record(line)

    @property
    def completed(self) -> bool:
        return self._reader.ending is not None

    @property
    def must_end(self) -> bool:
        return self._reader.must_end or self._halted()


class _Sieve:
    """Joins chunks into lines, and parses only those that hold one of the signs."""

    def __init__(self, signs: re.Pattern[bytes]) -> None:
        self._signs = signs
        self._rest = bytearray()

    def sift(self, chunk: bytes) -> Iterator[lines.Line]:
        head, newline, tail = chunk.rpartition(b"\n")
        ready = b""
        if newline:
            ready, self._rest = bytes(self._rest) + head, bytearray()
        self._rest += tail
        return (lines.parse(raw) for raw in ready.split(b"\n") if self._signs.search(raw))


@functools.cache
def _signs(categories: tuple[str, ...], more: tuple[bytes, ...] = ()) -> re.Pattern[bytes]:
    """Each name as JSON. Inside an answer the quotes would be escaped, so that does not match."""
    quoted = [compact(category.rpartition("/")[2]) for category in categories]
    return re.compile(b"|".join(map(re.escape, sorted([*quoted, *more]))))
