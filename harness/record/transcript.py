"""`transcript.json`: all that was said and done in a dialogue, or by an agent."""

from typing import Any

from msgspec import UNSET, Struct, UnsetType, to_builtins

from harness.canonical import Json, pretty
from harness.conversation import ToolCall, ToolResult, ToolSpec
from harness.record.status import Reason, Status, Usage


class Command(Struct, frozen=True):
    """A shell command that an agent ran, in one form for every client."""

    line: str
    exit_code: int | None
    """None if it was still running when the agent ended, or if the client does not say."""
    output: str = ""
    """The end of what it printed, which the model may not have been shown."""
    folder: str | None = None
    """Where it started, if the client says."""


class LoggedCall(Struct, frozen=True, omit_defaults=True):
    """One use of a tool, with what the model was told in return.

    The keys after `is_error` are an agent's, and are left out of the file when they are empty.
    """

    turn: int
    name: str
    arguments: Json
    result: str
    is_error: bool
    refused: bool = False
    """The client turned the call down, and ran nothing."""
    commands: tuple[Command, ...] = ()
    """The shell commands that this call really started."""
    skills: tuple[str, ...] = ()
    """The skills whose text first reached the model by this call."""

    @classmethod
    def of(cls, turn: int, call: ToolCall, result: ToolResult) -> "LoggedCall":
        return cls(turn, call.name, call.arguments, result.text, result.is_error)


class Moment(Struct, frozen=True, order=True):
    """A point in an agent's log. Both numbers count from 0."""

    call: int
    command: int
    """Among those of the call. One past the last stands for the rest of the call."""


class Judgement(Struct, frozen=True):
    """One call to a dialogue's judge. From `status` on, its keys are those of a receipt."""

    turn: int
    prompt: str
    text: str | None
    verdict: Any
    status: Status
    reasons: tuple[Reason, ...]
    flags: tuple[str, ...]
    tools: tuple[str, ...] | None
    offered_tools: tuple[str, ...]
    model: str | None
    accounting_models: tuple[str, ...]
    events: dict[str, int]
    unknown_fields: tuple[str, ...]
    usage: Usage
    resets_at: int | None
    plan_used_percent: int | None
    login_lost: bool


class Exchange(Struct, frozen=True):
    """One prompt and its reply. All of an agent's work is a single exchange."""

    prompt: str
    reply: str | None
    usage: Usage
    calls: tuple[LoggedCall, ...] = ()
    judgements: tuple[Judgement, ...] = ()


class Transcript(Struct, frozen=True, kw_only=True):
    """A key that belongs to another kind of trial is unset, and is left out of the file."""

    system: str
    turns: tuple[Exchange, ...]
    outcome: str | None
    tools: tuple[ToolSpec, ...] | UnsetType = UNSET
    workspace: dict[str, str] | UnsetType = UNSET
    """A dialogue's files, as it began."""
    written: dict[str, str] | UnsetType = UNSET
    state: Any = UNSET
    skills: dict[str, bool] | UnsetType = UNSET
    """For each skill that an agent was offered, whether its text reached the model."""
    last_changed: dict[str, Moment] | UnsetType | None = UNSET
    """When each file in an agent's diff last changed. It is None if that could not be told."""

    @property
    def calls(self) -> list[LoggedCall]:
        return [call for turn in self.turns for call in turn.calls]

    def as_bytes(self) -> bytes:
        return pretty(to_builtins(self))
