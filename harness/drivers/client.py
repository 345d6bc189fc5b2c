"""What shared code asks of a client. `api/registry.py` lists the ones that there are.

Every command imports this module and each client's package, so they import the rest on use.
"""

from __future__ import annotations

import os
import tempfile
from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from harness.canonical import Json
from harness.drivers.profile import Profile, load_profile
from harness.drivers.streams.allowlist import Allowlist, load_allowlist
from harness.study.providers import ClientRules, MessageRule, Provider

if TYPE_CHECKING:
    from harness.drivers.protocol import Driver, Request, TurnVerdict
    from harness.drivers.rehearsal.findings import Audit
    from harness.drivers.rehearsal.loopback import Loopback
    from harness.drivers.rehearsal.wire import Service
    from harness.drivers.streams.synthetic import Control
    from harness.drivers.subscription import CliDriver

Files = Mapping[str, bytes]
"""A study's inputs, among which a client finds its own data."""
Environ = Mapping[str, str]


@dataclass
class Findings:
    """What `doctor` found of one provider. It is filled in as far as the first refusal."""

    provider: str
    problems: list[str] = field(default_factory=list)
    profile: str | None = None
    endpoint: str | None = None
    version: str | None = None
    login: str | None = None
    audit: Audit | None = None
    live: TurnVerdict | None = None
    agents: dict[str, Audit] = field(default_factory=dict)
    """In a study of agents, the audit of each arm."""

    def facts(self) -> Json:
        audit, live = self.audit and vars(self.audit), self.live and self.live.facts()
        agents = {arm: vars(each) for arm, each in self.agents.items()}
        facts = vars(self) | {"audit": audit, "live": live, "agents": agents}
        return {key: value for key, value in facts.items() if key != "agents" or agents}


class Client(ClientRules):
    """Beyond the rules for a study, a new client needs only `driver`."""

    @abstractmethod
    def driver(self, provider: Provider, files: Files, environ: Environ) -> Driver:
        """One that reads nothing of the harness's own environment but `environ`."""

    async def examine(
        self, driver: Driver, request: Request, found: Findings, clients: Collection[Client]
    ) -> None:
        """Fill in what can be seen of this client's driver with no call, or raise RefusedError."""
        facts = (await driver.prepare(request, "Ready?")).facts
        found.endpoint, found.version = facts.endpoint, facts.version

    def service(self) -> Service | None:
        """Its vendor's part on loopback."""
        return None

    def on_loopback(
        self, provider: Provider, loopback: Loopback, scope: ExitStack
    ) -> tuple[Provider, Environ] | None:
        """Start `loopback` in `scope`, and give what leads a driver there, if it is installed."""
        return None


class CliClient(Client):
    """A CLI on a subscription, launched by a profile and read with an allowlist."""

    billing = "subscription"
    is_agent = True

    @abstractmethod
    def driver_type(self) -> type[CliDriver]: ...

    @abstractmethod
    def controls(self) -> Iterator[Control]:
        """Made-up streams, each with the status that its allowlist must give."""

    def profile(self, provider: Provider, files: Files) -> Profile:
        file = f"clients/{self.name}.toml"
        return load_profile(files[file], file, self.name, provider.profile)

    def allowlist(self, files: Files) -> Allowlist:
        file = f"allowlists/{self.name}.json"
        return load_allowlist(files[file], file, self.name)

    def check_provider(self, provider: Provider) -> None:
        if provider.base_url or provider.api_key_env:
            raise ValueError("base_url and api_key_env go with a client that is billed by API only")

    def message_rule(self, provider: Provider, files: Files) -> MessageRule:
        self.allowlist(files)
        return self.profile(provider, files).message_fault

    def driver(self, provider: Provider, files: Files, environ: Environ) -> CliDriver:
        profile, allowlist = self.profile(provider, files), self.allowlist(files)
        return self.driver_type()(provider, profile, allowlist, environ)

    async def examine(
        self, driver: Driver, request: Request, found: Findings, clients: Collection[Client]
    ) -> None:
        from harness.drivers.rehearsal.audit import audit

        assert isinstance(driver, self.driver_type())
        found.profile = driver.profile.name
        found.audit = await audit(driver, request, clients)
        found.problems += found.audit.problems
        found.version = await driver.version()
        await driver.check_login()

    def on_loopback(
        self, provider: Provider, loopback: Loopback, scope: ExitStack
    ) -> tuple[Provider, Environ] | None:
        from harness.drivers.executable import find_executable, variable

        if not (executable := find_executable(self.name, os.environ)):
            return None
        home = Path(scope.enter_context(tempfile.TemporaryDirectory(prefix="harness-")))
        environ = scope.enter_context(loopback).environ(home)
        return provider, environ | {variable(self.name): str(executable)}
