"""Who is called, and within what limits."""

from dataclasses import dataclass
from typing import Annotated, Literal

from harness.settings import Between, Count

AnswerMode = Literal["formatter", "direct"]


@dataclass(frozen=True)
class Provider:
    """A `[provider.NAME]` table."""

    client: Literal["claude", "codex", "openai-api"]
    model: str | None = None
    effort: str | None = None
    version: str | None = None
    profile: str = "isolated"
    base_url: str | None = None
    api_key_env: str | None = None

    def __post_init__(self) -> None:
        if self.client != "openai-api":
            if self.base_url or self.api_key_env:
                raise ValueError('base_url and api_key_env go with client = "openai-api" only')
        elif not (self.model and self.base_url and self.api_key_env):
            raise ValueError("an openai-api provider needs model, base_url and api_key_env")

    @property
    def data_files(self) -> tuple[str, str]:
        """A CLI's launch profiles and its allowlist, by their paths in a study."""
        return f"clients/{self.client}.toml", f"allowlists/{self.client}.json"

    @property
    def billing(self) -> str:
        return "api" if self.client == "openai-api" else "subscription"


BUILT_IN = {
    "claude-subscription": Provider("claude"),
    "codex-subscription": Provider("codex"),
}


@dataclass(frozen=True)
class Limits:
    """The `[limits]` table. Time and output are bounded per turn."""

    timeout_seconds: Annotated[float, Between(0.1, 86_400)] = 240
    max_stdout_bytes: Count = 2 * 1024 * 1024
    max_stderr_bytes: Count = 512 * 1024
    max_attempts: Annotated[int, Between(1, 99)] = 3
