"""Made-up streams with known statuses, to show that an allowlist still rejects what it must.

Each client spells its categories out, and does not read them from the allowlist, so that
weakening the allowlist shows.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from harness.canonical import Json, compact
from harness.drivers.streams.allowlist import Allowlist
from harness.drivers.streams.reader import Expected, StreamReader
from harness.drivers.streams.recognise import recognise
from harness.record.status import Flag, Status

ANSWER = "Paris"


def encode(*events: Json | bytes) -> bytes:
    return b"".join((e if isinstance(e, bytes) else compact(e)) + b"\n" for e in events)


def event(category: str, **fields: object) -> Json:
    return dict(zip(("type", "subtype"), category.split("/"), strict=False)) | fields


@dataclass(frozen=True)
class ControlResult:
    client: str
    name: str
    expected: Status
    found: Status
    passed: bool
    """The status is the expected one, and the answer was kept if and only if it is `accepted`."""


@dataclass(frozen=True)
class Control:
    name: str
    status: Status
    events: list[Json]
    expected: Expected = field(default_factory=Expected)
    rollout: bytes | None = None
    answer: str = ANSWER
    flags: frozenset[Flag] = frozenset()

    def run(self, reader: type[StreamReader], allowlist: Allowlist) -> ControlResult:
        stdout = encode(*self.events)
        verdict = recognise(reader, stdout, allowlist, self.expected, rollout=self.rollout)
        answer = self.answer if self.status is Status.ACCEPTED else None
        passed = verdict.status is self.status and verdict.text == answer
        passed &= self.flags <= verdict.flags
        return ControlResult(allowlist.client, self.name, self.status, verdict.status, passed)


def each_named(table: Mapping[Status, str]) -> Iterator[tuple[Status, str]]:
    return ((status, name) for status, names in table.items() for name in names.split())


def common_controls(start: Json, answer: Json, end: Json, retry: Json) -> Iterator[Control]:
    incomplete, unknown = Status.INCOMPLETE_STREAM, event("made_up")
    yield Control("plain answer", Status.ACCEPTED, [start, answer, end])
    yield Control("unknown field", Status.ACCEPTED, [start, answer | {"made_up": 1}, end])
    yield Control("missing completion", incomplete, [start, answer])
    yield Control("doubled completion", incomplete, [start, answer, end, end])
    yield Control("misplaced completion", incomplete, [start, end, answer])
    yield Control("line that is no event", incomplete, [start, {}, answer, end])
    yield Control("unknown event", Status.UNRECOGNISED_EVENT, [start, unknown, answer, end])
    yield Control("retry before the answer", Status.ACCEPTED, [start, retry, answer, end])
    yield Control("retry after answer text", incomplete, [start, answer, retry, answer, end])
