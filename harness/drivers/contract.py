"""What the engine asks of any way to reach a model."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Protocol

from harness.canonical import Json
from harness.conversation import Toolbox
from harness.streams.verdict import Reason, Verdict
from harness.study.providers import AnswerMode, Limits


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


@dataclass(frozen=True)
class Readiness:
    """What is known of a client just before a call."""

    facts: Json
    """The receipt's `client`: name, version, login verdict and so on. No path, id or float."""
    model: str | None = None
    """The model that the call will ask for, where that is known beforehand."""

    @property
    def forecast(self) -> str | None:
        """That model, or else the one that the client asked for in its preflight."""
        return self.model or (self.facts.get("preflight") or {}).get("model")


@dataclass(frozen=True)
class Turn:
    verdict: Verdict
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
