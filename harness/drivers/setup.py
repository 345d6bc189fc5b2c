"""A client that has passed its checks, and the launch that a request gets from it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from harness.canonical import Json
from harness.drivers.contract import Request
from harness.profiles import Launch, Profile
from harness.streams.allowlist import Allowlist
from harness.study.providers import Provider


@dataclass(frozen=True)
class Catalogue:
    """What Codex knows of the model that it will ask for."""

    model: str
    efforts: tuple[str, ...]
    entry: Json = field(repr=False)
    """As the service gave it."""
    edited: bytes = field(repr=False)
    """A catalogue of that model alone, without the tools that its entry would add."""


@dataclass(frozen=True)
class Release:
    """What an executable turned out to be."""

    executable: Path
    version: str
    digest: str
    features: frozenset[str] = frozenset()
    catalogue: Catalogue | None = None


@dataclass(frozen=True)
class Account:
    """A login that was found to be a plain subscription."""

    email: str | None = field(default=None, repr=False)
    keyring: bool = False


@dataclass(frozen=True)
class Setup:
    provider: Provider
    profile: Profile
    allowlist: Allowlist
    release: Release
    account: Account
    _launches: dict[tuple[str, ...], Launch] = field(default_factory=dict, init=False, repr=False)

    def launch(self, request: Request, *, resume: bool = False) -> Launch:
        conditions = {
            "model": self.provider.model,
            "effort": self.provider.effort,
            "formatter": formatter_schema(request) is not None,
            "tools": tool_names(request),
            "dialogue": request.dialogue,
            "keyring": self.account.keyring,
            "resume": resume,
        }
        held = tuple(name for name, value in conditions.items() if value)
        if held not in self._launches:
            release = self.release
            self._launches[held] = self.profile.launch(release.version, held, release.features)
        return self._launches[held]

    def system(self, request: Request) -> str:
        """Given a blank system prompt, a CLI would fail or send the vendor's own."""
        return request.system if request.system.strip() else self.profile.settings.neutral_system

    def values(self, request: Request) -> Mapping[str, str]:
        """The placeholders that are known before a session opens."""
        schema = formatter_schema(request)
        return {
            "version": self.release.version,
            "model": self.provider.model or "",
            "effort": self.provider.effort or "",
            "schema": "" if schema is None else schema_text(schema),
            "formatter_tries": str(request.formatter_tries),
        }


def formatter_schema(request: Request) -> Json | None:
    """The schema that the CLI is given. Claude refuses one that names draft 2020-12."""
    if request.schema is None or request.answer_mode != "formatter":
        return None
    return {key: value for key, value in request.schema.items() if key != "$schema"}


def schema_text(schema: Json) -> str:
    """In the author's order, which is the order in which a model fills in the properties."""
    return json.dumps(schema, separators=(",", ":"))


def tool_names(request: Request) -> list[str]:
    return [spec.name for spec in request.toolbox.specs] if request.toolbox else []
