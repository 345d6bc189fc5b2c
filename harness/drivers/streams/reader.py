"""What all stream formats share: classes, known fields, and exactly one completion."""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Any, get_args

from harness.canonical import Json
from harness.conversation import TOOL_SERVER, ToolCall, ToolResult
from harness.drivers.failure import Failure, stated_retry
from harness.drivers.protocol import TurnVerdict
from harness.drivers.skills import Skill
from harness.drivers.streams.allowlist import Allowlist, Cause, Fault
from harness.drivers.streams.lines import Line, as_list, as_object, as_text, values_at
from harness.drivers.streams.scrub import scrub
from harness.record.status import Flag, Reason, Status


@dataclass(frozen=True)
class Expected:
    formatter: bool = False
    """The CLI was given a schema. If it has a tool to take the answer, that one is required."""
    formatter_tries: int = 2
    granted: frozenset[str] = frozenset()
    """The study's tools, by their own names."""
    declared: frozenset[str] = frozenset()
    """Tools that the CLI always offers. They may not be called."""
    now: datetime | None = None
    """The local time, with its zone: a CLI may give the time of a reset without one."""
    server: str = TOOL_SERVER
    own_tools: frozenset[str] = frozenset()
    servers: frozenset[str] = frozenset()
    max_turns: int = 0
    """These three are an agent's: the CLI's own tools, the arm's MCP servers, and its limit."""
    skills: tuple[Skill, ...] = ()
    early_stop: frozenset[str] | None = None
    """These two are as in the agent's `Workspace`."""

    def grants(self, tool: str) -> bool:
        """Whether an agent may call it."""
        return tool in self.own_tools or any(tool.startswith(f"mcp__{s}__") for s in self.servers)

    def wire_name(self, tool: str) -> str:
        return f"mcp__{self.server}__{tool}"

    def study_tool(self, wire_name: str) -> str | None:
        """The granted tool that a CLI calls by this name, if there is one."""
        return next((tool for tool in self.granted if self.wire_name(tool) == wire_name), None)


FAULTS = frozenset(get_args(Fault))
# A stream gone wild must not make a receipt of megabytes.
_MOST_REASONS = 10
_MOST_NAMES = 100


class StreamReader(ABC):
    """Takes the events of one turn in order, then gives the verdict."""

    record_signs: tuple[bytes, ...] = ()
    """A session file's record of a call holds one of these, even if its type is new."""
    follows_every_line = False
    """Any line may call for an end, so a watch cannot pass over those that show no call."""

    def __init__(self, allowlist: Allowlist, expected: Expected) -> None:
        self.allowlist = allowlist
        self.expected = expected
        self.line = 0
        self.faults: dict[Status, list[str]] = {}
        self.flags: set[Flag] = set()
        self.tools: list[str] = []
        self.calls: list[tuple[ToolCall, ToolResult]] = []
        self.counts: Counter[str] = Counter()
        self.unknown_fields: set[str] = set()
        self.ending: Json | None = None
        self.started = False
        self.failed = False
        """The stream itself reported a failure."""
        self.served = False
        """The model has written something, if only reasoning."""
        self.login_lost = False
        self.resets_at: int | None = None
        self.whole = True
        """Every line is a known event in its place, so what is absent did not happen."""

    @abstractmethod
    def read(self, kind: str, event: Json) -> None:
        """Take an event whose class is neither metadata nor a fault."""

    @abstractmethod
    def conclude(self, exit_code: int | None) -> dict[str, Any]:
        """Note the faults of the turn as a whole; give the format's own fields of the verdict."""

    @staticmethod
    def had_formatter(stdout: bytes) -> bool:
        """Whether a saved stream shows that the CLI was given a schema."""
        return False

    def take_record(self, line: Line) -> None:  # noqa: B027
        """Take a line of the session file, if the CLI keeps one. They come before the events."""

    @property
    def must_end(self) -> bool:
        """An ungranted tool call or wrong billing was seen."""
        return Status.TOOL_USE in self.faults or Status.WRONG_BILLING in self.faults

    def take(self, number: int, event: Json | None) -> None:
        self.line = number
        if event is None:
            self.broken("not an event")
            return
        type_ = as_text(event.get("type"))
        category = type_ if event.get("subtype") is None else f"{type_}/{event['subtype']}"
        kind = self.allowlist.events.get(category)
        ends = type_ in self.allowlist.ending_types
        self.counts[category] += 1
        if self.ending is not None and category not in self.allowlist.trailing:
            self.broken("a second completion" if ends else f"{category} after the completion")
        if ends:
            self.ending = event
            self._read_counters(event)
        if kind is None:
            self.unknown("event", category)
        elif kind in FAULTS:
            self.classed(kind, category)
        else:
            self.check_fields(event, category if category in self.allowlist.fields else type_)
            if kind == "start":
                self._start()
            if kind != "metadata":
                self.read(kind, event)

    def verdict(self, exit_code: int | None) -> TurnVerdict:
        if self.ending is None:
            self.whole = False
            self.fault(Status.INCOMPLETE_STREAM, "the stream has no completion event")
        elif not self.started:
            self.whole = False
            self.fault(Status.INCOMPLETE_STREAM, "the stream has no opening event")
        own = self.conclude(exit_code)
        if exit_code and not self.failed:
            self.fault(Status.PROVIDER_ERROR, f"the CLI exited with code {exit_code}")
        events: Counter[str] = Counter()
        for category, count in self.counts.most_common(_MOST_NAMES):
            events[category if category in self.allowlist.events else scrub(category)] += count
        return TurnVerdict(
            tools=tuple(self.tools) if self.tools or self.sees_every_call() else None,
            calls=tuple(self.calls),
            events=dict(sorted(events.items())),
            unknown_fields=tuple(sorted(map(scrub, sorted(self.unknown_fields)[:_MOST_NAMES]))),
            flags=frozenset(self.flags),
            resets_at=self.resets_at,
            login_lost=self.login_lost,
            **own,
        ).rejected(*(Reason(s, detail) for s in Status for detail in self.faults.get(s, ())))

    def sees_every_call(self) -> bool:
        return self.whole and Status.INCOMPLETE_STREAM not in self.faults

    def fault(self, status: Status, detail: str) -> None:
        details = self.faults.setdefault(status, [])
        if len(details) < _MOST_REASONS and (safe := scrub(detail)) not in details:
            details.append(safe)

    def fault_here(self, status: Status, detail: str) -> None:
        self.fault(status, f"line {self.line}: {detail}")

    def reported(self, cause: Cause | None, message: str) -> None:
        """A failure of which the CLI itself tells."""
        failure = Failure(cause, self.served)
        self.fault(failure.status, message or "the CLI reported a failure")
        self.flags |= failure.flags
        self.login_lost |= failure.login_lost
        if cause == "outage" and self.expected.now:
            self.resets_at = self.resets_at or stated_retry(message, self.expected.now.timestamp())

    def broken(self, detail: str) -> None:
        self.whole = False
        self.fault_here(Status.INCOMPLETE_STREAM, detail)

    def unknown(self, what: str, name: str) -> None:
        self.whole = False
        self.fault_here(Status.UNRECOGNISED_EVENT, f"unknown {what}: {name}")

    def classed(self, kind: str, category: str) -> None:
        """Something whose class is a status."""
        if kind == Status.TOOL_USE:
            self.ungranted(category)
        else:
            self.fault_here(Status(kind), f"the CLI reported {category}")

    def ungranted(self, name: str) -> None:
        self.tools.append(scrub(name))
        self.fault_here(Status.TOOL_USE, f"{name}, which the study did not grant")

    def retried(self, *, after_text: bool) -> None:
        self.flags.add(Flag.RETRY_NOTICE)
        if after_text:
            self.fault_here(Status.INCOMPLETE_STREAM, "the CLI retried after answer text")

    def item_class(self, item: Json) -> str:
        """The class of a content block or item. An unknown one has none, and is a fault."""
        category = as_text(item.get("type"))
        kind = self.allowlist.items.get(category, "")
        if not kind:
            self.unknown("item", category or "one with no type")
        elif kind not in FAULTS:
            self.check_fields(item, category)
        return kind

    def check_fields(self, value: Json, name: str, path: str = "") -> None:
        """Name each field that the allowlist does not know, as far down as the allowlist goes."""
        fields, path = self.allowlist.fields, path or name
        known = fields.get(name, ()) + fields.get("*", ())
        for key, inner in value.items():
            if key not in known:
                self.unknown_fields.add(f"{path}.{key}")
            elif f"{key}.*" in fields:
                for each in as_object(inner).values():
                    self.check_fields(as_object(each), f"{key}.*", f"{path}.{key}.*")
            elif key in fields:
                for each in as_list(inner) or [inner]:
                    self.check_fields(as_object(each), key, f"{path}.{key}")

    def _start(self) -> None:
        if self.started:
            self.broken("a second opening event")
        self.started = True

    def _read_counters(self, ending: Json) -> None:
        for path, kind in self.allowlist.counters.items():
            seen = kind == "tool-use" and Status.TOOL_USE in self.faults
            if not seen and any(values_at(ending, path)):
                self.classed(kind, path)
