"""What the loopback services have in common."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol

from harness.canonical import Json
from harness.conversation import SCHEMA_REQUEST, Message, Seen, UsageLimit
from harness.drivers.rehearsal.steps import Completion, Ending, HttpError

# The CLIs need token counts. These are the same for every reply, so that they pass for no measure.
INPUT_TOKENS, OUTPUT_TOKENS = 100, 10
_READ = {"system", "instructions", "content", "text", "output", "description"}


@dataclass(frozen=True)
class ModelRequest:
    """One request for a model's reply, as it arrived. It holds no credential."""

    client: str
    credential: Literal["subscription", "api-key"] | None
    model: str
    body: Json
    tools: tuple[str, ...]
    """Every tool on offer, named as on the wire; in a Codex namespace, `namespace.name`."""

    @property
    def texts(self) -> tuple[str, ...]:
        """Instructions, messages, tool results and descriptions, authored or not."""
        parts = ("system", "instructions", "messages", "input", "tools")
        return tuple(_texts({key: self.body.get(key) for key in parts}))


def _texts(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _texts(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from _texts(inner, key)
    elif isinstance(value, str) and value and key in _READ:
        yield value


@dataclass(frozen=True)
class Response:
    status: int
    body: bytes
    headers: Mapping[str, str] = field(default_factory=dict)
    end: Ending = "whole"


def json_response(
    status: int, value: object, headers: Mapping[str, str] | None = None, end: Ending = "whole"
) -> Response:
    every = {"content-type": "application/json", **(headers or {})}
    return Response(status, json.dumps(value).encode(), every, end)


def event_stream(events: Iterable[Json], headers: Mapping[str, str], end: Ending) -> Response:
    body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return Response(200, body.encode(), {"content-type": "text/event-stream", **headers}, end)


def blocks(content: str | list[Json] | None) -> list[Json]:
    """Every service takes a string for a list of one text block."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def text_of(content: str | list[Json] | None) -> str:
    return "".join(block.get("text", "") for block in blocks(content))


class Service(Protocol):
    """One vendor's wire format. Each is a module."""

    CLIENT: str

    def offered(self, body: Json) -> list[str]:
        """The name of every tool on offer."""

    def read(self, body: Json, provider: str) -> Seen:
        """The authored part of a request."""

    def value(self, value: Json, body: Json) -> Completion:
        """How a model gives the value of a schema answer."""

    def answer(self, step: Completion, body: Json) -> Response: ...

    def error(self, step: HttpError) -> Response: ...

    def limit(self, step: UsageLimit) -> Response: ...


def seen(
    provider: str,
    system: str,
    messages: Iterable[Message],
    tools: Iterable[str],
    schema: Json | None,
) -> Seen:
    """Codex trims the system prompt, Claude Code trims or pads the ends of some tool results, and
    both reorder the tools. So every route trims and sorts.
    """
    said = tuple(replace(m, text=m.text.strip()) if m.role == "tool" else m for m in messages)
    wanted = _requested(said) if schema is None else schema
    return Seen(provider, system.strip(), said, tuple(sorted(tools)), wanted)


def _requested(messages: tuple[Message, ...]) -> Json | None:
    """The schema at the end of the latest prompt that has one."""
    for message in reversed(messages):
        _, found, rest = message.text.rpartition(SCHEMA_REQUEST + "\n")
        if found and message.role == "user":
            try:
                schema = json.loads(rest)
            except ValueError:
                continue  # the prompt only quotes the line
            if isinstance(schema, dict):
                return schema
    return None
