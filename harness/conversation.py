"""What passes between a model and the harness, whichever client carries it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol


@dataclass(frozen=True)
class ToolCall:
    """A model's request to use a study tool, by the tool's own name (no server prefix)."""

    name: str
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ToolResult:
    text: str
    is_error: bool = False


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    input_schema: dict[str, Any]


class Toolbox(Protocol):
    """The tools of one attempt. It keeps the log that is graded, and `call` never raises."""

    @property
    def specs(self) -> Sequence[ToolSpec]: ...

    def call(self, call: ToolCall) -> ToolResult: ...


@dataclass(frozen=True)
class Message:
    """One message. A `tool` message is the result of `call`."""

    role: Literal["user", "assistant", "tool"]
    text: str
    call: ToolCall | None = None


@dataclass(frozen=True)
class Seen:
    """What a scripted model is shown: the authored text only, without what a CLI adds."""

    provider: str
    system: str
    messages: tuple[Message, ...]
    tools: tuple[str, ...] = ()
    schema: dict[str, Any] | None = None

    @property
    def prompt(self) -> str:
        """The latest user message."""
        return next(m.text for m in reversed(self.messages) if m.role == "user")


@dataclass(frozen=True)
class UsageLimit:
    """A scripted model's way to say that the plan has run out."""

    resets_in_seconds: int = 3600


Reply = str | dict[str, Any] | ToolCall | UsageLimit
"""Text, the value of a schema answer, a tool call, or the plan's limit."""

Script = Callable[[Seen], Reply]

SCHEMA_REQUEST = "Answer with one JSON value that fits this JSON Schema, and with nothing else:"
"""In `direct` mode a prompt ends with this line, a newline and the schema's JSON."""

TOOL_SERVER = "study"
"""The MCP server's name, from which each CLI makes its prefix for the study's tools."""

SHELL = "shell"
"""A scripted agent runs a command with `ToolCall("shell", {"command": ...})`, on any client."""

MAX_REQUESTS_PER_TURN = 100
"""Where the harness runs the tool loop itself, it ends a turn that has not answered by then."""
