"""One stream format as a table: the class of each category, its known fields and its wording."""

import functools
import re
from collections.abc import Iterable
from typing import Literal, get_args

from msgspec.structs import replace

from harness import settings
from harness.canonical import strict_loads
from harness.errors import InputError
from harness.settings import Settings

FORMAT = 1

Fault = Literal["tool-use", "wrong-model", "no-answer", "provider-error", "incomplete-stream"]
"""A class that is a status: anything of that class is a reason for it."""

EventClass = Literal[
    Fault,
    "metadata",
    "start",
    "content",
    "plan",
    "notice",
    "retry",
    "error",
    "progress",
    "denial",
    "completion",
    "out-of-turns",
    "failure",
]
ItemClass = Literal[Fault, "metadata", "text", "call", "call-result", "warning"]
RecordClass = Literal[
    Fault, "metadata", "context", "message", "call", "call-result", "plan", "completion"
]

ENDINGS = frozenset({"completion", "out-of-turns", "failure"})
"""The classes of event that end a turn."""

Cause = Literal["limit", "no-answer", "login", "outage"]
"""Why a call failed, where that makes a difference. Of several, the first decides."""

CodeClass = Literal[Cause, "provider-error", "incomplete-stream", "metadata"]
Topic = Literal[
    Cause,
    "warning",
    "isolation",
    "lost-events",
    "retry",
    "reroute",
    "overage",
    "formatter-reminder",
    "empty-reminder",
    "preview",
    "bad-arguments",
    "no-sandbox",
    "no-such-tool",
    "refused",
    "interrupted",
    "denial",
    "not-retried",
]


class ForAgents(Settings, frozen=True):
    """The CLI's own tools that an agent may call, and the classes that differ for it."""

    tools: tuple[str, ...] = ()
    events: dict[str, EventClass] = {}
    items: dict[str, ItemClass] = {}
    rollout: dict[str, RecordClass] = {}
    codes: dict[str, CodeClass] = {}
    fields: dict[str, tuple[str, ...]] = {}


class Allowlist(Settings, frozen=True):
    format: int
    client: str
    events: dict[str, EventClass]
    """By `type`, or `type/subtype` where there is one."""
    items: dict[str, ItemClass]
    """By the `type` of a content block or item."""
    fields: dict[str, tuple[str, ...]]
    """The known fields of an event, an item, or the object under a field of that name.

    `*` lists those of every event, and `NAME.*` those of each value in the map under NAME.
    """
    wording: dict[Topic, tuple[str, ...]] = {}
    """Regular expressions for the start of a message that the CLI wrote. Never for an answer."""
    counters: dict[str, Fault] = {}
    """Dotted paths in the completion event that are a fault unless zero."""
    rollout: dict[str, RecordClass] = {}
    """The records of the CLI's session file, by `type/payload type`, or else by `type`."""
    codes: dict[str, CodeClass] = {}
    """What a field of an error or a notice means when it has a value, by `field/value`."""
    trailing: tuple[str, ...] = ()
    """The events that may follow the completion."""
    agent: ForAgents = ForAgents()

    def __post_init__(self) -> None:
        if "completion" not in self.events.values():
            raise ValueError("events: none has the class 'completion'; give it to the last event")
        for category in self.trailing:
            if self.events.get(category) not in ("metadata", "notice", "plan"):
                raise ValueError(f"trailing: {category!r} is not a metadata, notice or plan event")
        for topic, patterns in self.wording.items():
            for pattern in patterns:
                try:
                    re.compile(pattern)
                except (re.error, OverflowError) as error:
                    cause = f"{pattern!r} is not a regular expression: {error}"
                    raise ValueError(f"wording.{topic}: {cause}") from None

    @functools.cached_property
    def ending_types(self) -> frozenset[str]:
        """The `type` of each event that ends a turn, whatever its subtype."""
        return frozenset(c.split("/")[0] for c, kind in self.events.items() if kind in ENDINGS)

    @functools.cached_property
    def for_agent(self) -> "Allowlist":
        tables = ("events", "items", "rollout", "codes", "fields")
        return replace(self, **{n: getattr(self, n) | getattr(self.agent, n) for n in tables})

    def says(self, topic: Topic, message: str) -> bool:
        return any(re.match(p, message, re.DOTALL) for p in self.wording.get(topic, ()))

    def cause(self, message: str, codes: Iterable[str]) -> Cause | None:
        """Of a failure that the CLI reported with these words and codes."""
        coded = {self.codes.get(code) for code in codes}
        return next((c for c in get_args(Cause) if c in coded or self.says(c, message)), None)


def load_allowlist(data: bytes, file: str, client: str) -> Allowlist:
    try:
        table = strict_loads(data)
    except ValueError as error:
        raise InputError(f"{file}: not valid JSON: {error}") from None
    if isinstance(table, dict) and table.get("format", FORMAT) != FORMAT:
        raise InputError(f"{file}: format: this release reads only {FORMAT}; upgrade the harness")
    allowlist = settings.load(Allowlist, table, file)
    check_client(file, allowlist.client, client)
    return allowlist


def check_client(file: str, named: str, client: str) -> None:
    if named != client:
        raise InputError(f"{file}: client: the file says {named!r}; did you mean {client!r}?")
