"""What the rest of the harness asks of any way to reach a model."""

from collections.abc import Mapping, Set
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol

from harness.canonical import Json
from harness.conversation import Toolbox, ToolCall, ToolResult
from harness.drivers.activity import Activity
from harness.drivers.masking import Label
from harness.record.quota import Quota
from harness.record.receipt import ClientFacts
from harness.record.status import Flag, Reason, Status, Usage, deciding
from harness.study.providers import AnswerMode, Limits

if TYPE_CHECKING:
    from harness.drivers.workspace import Workspace


@dataclass(frozen=True)
class TurnVerdict:
    reasons: tuple[Reason, ...] = ()
    text: str | None = None
    """The whole answer. With the formatter, the JSON that it was given."""
    tools: tuple[str, ...] | None = None
    """The name in each tool call, granted or not, the formatter apart; None if unknown."""
    calls: tuple[tuple[ToolCall, ToolResult], ...] = ()
    """The calls to granted tools as the client showed them, to compare with the harness's log."""
    offered: tuple[str, ...] = ()
    """Tools that the client offered although the study granted none of them."""
    model: str | None = None
    """The model that answered, or where the client does not say, the one that was asked for."""
    accounting_models: tuple[str, ...] = ()
    usage: Usage = field(default_factory=Usage)
    events: Mapping[str, int] = field(default_factory=dict)
    unknown_fields: tuple[str, ...] = ()
    flags: frozenset[Flag] = frozenset()
    resets_at: int | None = None
    """When a spent plan resets, or a throttle ends, in Unix seconds."""
    quota: Quota | None = None
    login_lost: bool = False
    activity: Activity | None = None
    """What an agent did, as far as it got."""
    private: Mapping[str, Label] = field(default_factory=dict, compare=False, repr=False)
    """The texts that must not be recorded, with what is to take the place of each."""

    @property
    def status(self) -> Status:
        return deciding(reason.status for reason in self.reasons)

    @property
    def plan_used_percent(self) -> int | None:
        return self.quota.used_percent if self.quota else None

    def facts(self) -> Json:
        """As a receipt, a judge's log and `--json` give it. The answer is not among them."""
        return {
            "status": self.status.value,
            "reasons": [{"status": r.status.value, "detail": r.detail} for r in self.reasons],
            "flags": sorted(flag.value for flag in self.flags),
            "tools": self.tools,
            "offered_tools": self.offered,
            "model": self.model,
            "accounting_models": self.accounting_models,
            "events": dict(self.events),
            "unknown_fields": self.unknown_fields,
            "usage": dict(vars(self.usage)),
            "resets_at": self.resets_at,
            "plan_used_percent": self.plan_used_percent,
            "login_lost": self.login_lost,
        }

    def flagged(self, flags: Set[Flag]) -> "TurnVerdict":
        return replace(self, flags=self.flags | flags) if flags else self

    def rejected(self, *reasons: Reason, **changes: Any) -> "TurnVerdict":
        """With further faults, if any. No answer is kept from a turn that has one."""
        every = self.reasons + reasons
        if not (every or changes):
            return self
        return replace(self, reasons=every, text=None if every else self.text, **changes)


@dataclass(frozen=True)
class Request:
    """Everything about a conversation but its prompts.

    In `direct` mode the engine has already put the schema in the prompt, and a driver adds no
    formatter. It always validates the answer itself.
    """

    system: str
    schema: Json | None = None
    answer_mode: AnswerMode = "formatter"
    formatter_tries: int = 2
    limits: Limits = field(default_factory=Limits)
    toolbox: Toolbox | None = None
    dialogue: bool = False
    vendor_prompt: bool = False
    """The CLI keeps its own system prompt, and `system` is added to it."""
    workspace: "Workspace | None" = None

    @property
    def tool_names(self) -> list[str]:
        return [spec.name for spec in self.toolbox.specs] if self.toolbox else []

    @property
    def formatter_schema(self) -> Json | None:
        """The schema, if it is the client that must hold the answer to it."""
        return self.schema if self.answer_mode == "formatter" else None


@dataclass(frozen=True)
class Readiness:
    """What is known of a client just before a call."""

    facts: ClientFacts
    model: str | None = None
    """The model that the call will ask for, where that is known beforehand."""

    @property
    def forecast(self) -> str | None:
        """That model, or else the one that the client asked for in its preflight."""
        return self.model or (self.facts.preflight.model if self.facts.preflight else None)


@dataclass(frozen=True)
class Turn:
    verdict: TurnVerdict
    exit_code: int | None = None
    stdout: bytes = b""
    stderr: bytes = b""
    rollout: bytes | None = None
    """Raw output, for a digest and for `--keep-raw`. It never enters the record."""


class Session(Protocol):
    async def send(self, prompt: str) -> Turn:
        """One turn. Whatever the client does wrong is in the verdict, not raised."""

    async def finish(self) -> tuple[Reason, ...]:
        """End the conversation, and give what went wrong after its last turn."""


class Driver(Protocol):
    """One provider, for the length of a command. Sessions may run side by side."""

    async def prepare(self, request: Request, prompt: str) -> Readiness:
        """Do all that can fail before a call, and raise RefusedError if anything does.

        Called before every attempt, so it repeats only what may have changed.
        """

    def open(self, request: Request) -> AbstractAsyncContextManager[Session]:
        """A fresh context. No process or file outlives the block, even when it is cancelled."""
