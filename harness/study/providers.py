"""Who is called, and within what limits."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta

from harness.canonical import Json
from harness.settings import Count, Settings
from harness.study.schema import Faults

AnswerMode = Literal["formatter", "direct"]
MessageRule = Callable[[str, str], str | None]
"""From a system prompt and a prompt, why a client would refuse or alter them, if it would."""


class Provider(Settings, frozen=True):
    """A `[provider.NAME]` table."""

    client: str
    model: str | None = None
    effort: str | None = None
    version: str | None = None
    profile: str = "isolated"
    base_url: str | None = None
    api_key_env: str | None = None
    answer_mode: AnswerMode | None = None
    """In place of the study's."""


class ClientFiles(NamedTuple):
    """The files that mean something to a client.

    No field has a default, since a client that forgot one would expose a login or spoil a baseline.
    """

    instructions: tuple[str, ...]
    """Glob patterns, from the top of a workspace, for the files that it reads as it starts."""
    skills: tuple[str, ...]
    """The folders of a workspace in which it looks for skills."""
    settings: tuple[str, ...]
    """Patterns for the files, at any depth of a workspace, that could widen its sandbox."""
    logins: tuple[str, ...]
    """The folders of the user's home that hold its login."""
    login_variables: tuple[str, ...]
    """The variables that move those folders."""
    litter: tuple[str, ...]
    """Where its sandbox puts empty placeholders in a workspace."""

    @classmethod
    def joined(cls, each: Iterable["ClientFiles"]) -> "ClientFiles":
        return cls(*(tuple(dict.fromkeys(chain(*field))) for field in zip(*each, strict=True)))

    @property
    def guidance(self) -> tuple[str, ...]:
        """Glob patterns for its instruction files and its skills."""
        return (*self.instructions, *(f"{folder}/*/SKILL.md" for folder in self.skills))


class ClientRules(ABC):
    """What a study must know of a client, so that the freeze can refuse what a call would."""

    name: str
    billing: Literal["subscription", "api"]
    is_agent = False
    """It has a system prompt and tools of its own."""

    @property
    @abstractmethod
    def own_files(self) -> ClientFiles: ...

    @abstractmethod
    def check_provider(self, provider: Provider) -> None:
        """Raise ValueError if its table has a key that it should not, or lacks one."""

    @abstractmethod
    def message_rule(self, provider: Provider, files: Mapping[str, bytes]) -> MessageRule:
        """`files` are the study's inputs. Raises InputError if this client's own are unsound."""

    @abstractmethod
    def schema_faults(self, schema: Json) -> Faults:
        """Why it could not hold an answer to this schema in `formatter` mode."""


BUILT_IN = {
    "claude-subscription": Provider("claude"),
    "codex-subscription": Provider("codex"),
}
DEFAULT_PROVIDERS = ("claude-subscription", "codex-subscription")
"""Spelt out, because a study that names none must keep its grid when a provider is added above."""


class Limits(Settings, frozen=True):
    """The `[limits]` table. Time and output are bounded per turn."""

    timeout_seconds: Annotated[float, Meta(ge=0.1, le=86_400)] = 240
    max_stdout_bytes: Count = 2 * 1024 * 1024
    max_stderr_bytes: Count = 512 * 1024
    max_attempts: Annotated[int, Meta(ge=1, le=99)] = 3
