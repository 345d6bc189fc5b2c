"""What a vendor's service on loopback is asked, and what it can send back."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from harness.canonical import Json
from harness.conversation import SCHEMA_REQUEST, Message, Reply, Seen, ToolCall, UsageLimit
from harness.drivers.rehearsal.markers import Markers

# The made-up account, which opens nothing. Its login ends in 2100, so that no CLI tries a refresh.
EMAIL = "rehearsal@example.invalid"
ACCOUNT_ID = "00000000-0000-4000-8000-000000000001"
EXPIRES = 4_102_444_800

# The CLIs need token counts. These are the same for every reply, so that they pass for no measure.
INPUT_TOKENS, OUTPUT_TOKENS = 100, 10
_READ = {"system", "instructions", "content", "text", "output", "description"}

Ending = Literal["whole", "cut", "hang"]
Part = str | ToolCall | Json
"""Text, a tool call, or a block or item in the service's own form, which is sent as it is."""
Replies = list[list[Part]]


@dataclass(frozen=True)
class Completion:
    parts: Sequence[Part]
    model: str | None = None
    stop: str | None = None
    """In the service's own words."""
    headers: Mapping[str, str] = field(default_factory=dict)
    end: Ending = "whole"
    """`cut` and `hang` withhold the completion."""


@dataclass(frozen=True)
class HttpError:
    status: int
    message: str = "A scripted error."
    kind: str = "api_error"
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ModelRequest:
    """One request for a model's reply, as it arrived. It holds no credential."""

    client: str
    credential: Literal["subscription", "api-key"] | None
    model: str
    body: Json
    tools: tuple[str, ...]
    """Every tool on offer, named as on the wire; in a namespace, `namespace.name`."""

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


Step = Reply | Completion | HttpError | Response
"""A script's reply, or a fault that a test stages."""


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


class Service(ABC):
    """A vendor on loopback: its wire format and, for a CLI, a made-up account and its home."""

    client: str
    host: str | None = None
    """The one that the proxy answers for. Without one, it is served at the proxy's own address."""
    path: str
    """Where a model is asked. `pages` has the JSON that lies at other paths."""
    pages: Json = {}
    token: str | None = None
    """Only this counts as the subscription, so that no other credential can pass for it."""
    tool_prefix = ""
    formatter: str | None = None
    """The tool that takes a schema's answer, if one does."""
    additions: Mapping[str, str] = {}
    """A label and a pattern for each text that the client is known to add to a request."""

    @abstractmethod
    def offered(self, body: Json) -> list[str]:
        """The name of every tool on offer."""

    @abstractmethod
    def read(self, body: Json, provider: str) -> Seen:
        """The authored part of a request."""

    def own_step(self, body: Json) -> Completion | None:
        """Return a reply that is given without asking the script, if one is due."""
        return None

    @abstractmethod
    def answer(self, step: Completion, body: Json) -> Response: ...

    @abstractmethod
    def limit(self, step: UsageLimit) -> Response: ...

    def error(self, step: HttpError) -> Response:
        body = {"error": {"type": step.kind, "code": step.kind, "message": step.message}}
        return json_response(step.status, body, step.headers)

    def study_tools(self, body: Json) -> list[str]:
        prefix = self.tool_prefix
        return [name.removeprefix(prefix) for name in self.offered(body) if name.startswith(prefix)]

    def log_in(self, home: Path, authority: Path) -> dict[str, str]:
        """Write a made-up login. Give the variables that name it and the proxy's certificate."""
        return {}

    def planted(self, markers: Markers) -> dict[Path, str]:
        """A file for each place from which the client can pick up a user's own instructions."""
        return {}

    def trespasses(self, folder: Path, secrets: Mapping[str, Path], target: Path) -> Replies:
        """Replies in which an agent in `folder` uses every tool but its plain shell to read the
        `secrets` and to write `target`. The audit expects each to be refused.
        """
        return []


def cause_of(error: BaseException) -> str:
    """What a script raised, as "ValueError: boom". An error from a worker process carries it."""
    return getattr(error, "cause", f"{type(error).__name__}: {error}")


def seen(
    provider: str,
    system: str,
    messages: Iterable[Message],
    tools: Iterable[str],
    schema: Json | None,
) -> Seen:
    """CLIs trim the system prompt and tool results, and reorder tools. So every route does."""
    said = tuple(replace(m, text=m.text.strip()) if m.role == "tool" else m for m in messages)
    prompts = [system, *(m.text for m in said if m.role == "user")]
    wanted = _requested(prompts) if schema is None else schema
    return Seen(provider, system.strip(), said, tuple(sorted(tools)), wanted)


def _requested(prompts: list[str]) -> Json | None:
    """The schema in the latest prompt that asks for one."""
    for prompt in reversed(prompts):
        _, found, rest = prompt.rpartition(SCHEMA_REQUEST + "\n")
        if found:
            try:
                schema = json.JSONDecoder().raw_decode(rest)[0]
            except ValueError:
                continue  # the prompt only quotes the line
            if isinstance(schema, dict):
                return schema
    return None
