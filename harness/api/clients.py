"""The clients in force in a folder, with or without a study, and whether each is fit for one."""

import os
import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import anyio

from harness.api.registry import REGISTRY, open_frozen
from harness.canonical import Json
from harness.conversation import TOOL_SERVER
from harness.drivers.client import data_files
from harness.drivers.openai.driver import ApiDriver
from harness.drivers.profile import Profile, load_profile
from harness.drivers.protocol import Driver, Request, TurnVerdict
from harness.drivers.rehearsal.audit import audit
from harness.drivers.streams.allowlist import Allowlist, load_allowlist
from harness.drivers.streams.reader import Expected
from harness.drivers.streams.recognise import recognise, turns
from harness.drivers.subscription import cli_driver
from harness.errors import InputError, RefusedError
from harness.settings import nearest
from harness.study.config import FILE, Config
from harness.study.frozen import is_frozen
from harness.study.inputs import Inputs
from harness.study.providers import Provider

_OFFERS_FORMATTER = re.compile(rb'"tools": ?\[[^\]]*"StructuredOutput"')
_SYSTEM, _PROMPT = "Answer in one word.", "Say ok."


@dataclass(frozen=True)
class Clients:
    config: Config
    files: dict[str, bytes]

    def provider(self, name: str) -> Provider:
        """One that goes through a CLI."""
        known = {n: p for n, p in self.config.all_providers.items() if p.client != "openai-api"}
        if name not in known:
            raise InputError(f"--provider: {name!r} is no CLI provider; {nearest(name, known)}")
        return known[name]

    def profile(self, provider: Provider) -> Profile:
        file = data_files(provider)[0]
        return load_profile(self.files[file], file, provider.profile)

    def allowlist(self, provider: Provider) -> Allowlist:
        file = data_files(provider)[1]
        return load_allowlist(self.files[file], file)

    def recognise(
        self,
        name: str,
        stream: bytes,
        exit_code: int,
        tools: list[str],
        turn: int | None,
        rollout: bytes | None,
    ) -> TurnVerdict:
        """Judge a saved stream. Claude is taken to have had a schema if it offers its formatter."""
        allowlist = self.allowlist(self.provider(name))
        if turn:
            if turn > len(pieces := turns(stream, allowlist)):
                raise InputError(f"--turn: the stream has {len(pieces)} turn(s)")
            stream = pieces[turn - 1]
        parts = [tool.removeprefix("mcp__").rpartition("__") for tool in tools]
        expected = Expected(
            formatter=bool(_OFFERS_FORMATTER.search(stream)),
            formatter_tries=self.config.formatter_tries,
            granted=frozenset(tool for _, _, tool in parts),
            now=datetime.now().astimezone(),
            server=next((server for server, _, _ in parts if server), TOOL_SERVER),
        )
        return recognise(stream, allowlist, expected, exit_code=exit_code, rollout=rollout)


def in_force(root: Path) -> Clients:
    """A frozen study's own; or else the working copies, and the shipped files where it has none."""
    if is_frozen(root):
        design = open_frozen(root).design
        return Clients(design.config, design.inputs)
    inputs = Inputs(root, {})
    config = REGISTRY.read(inputs.read(FILE, FILE))[0] if inputs.has(FILE) else Config("")
    return Clients(config, inputs.read_client_data())


def examine(root: Path, providers: list[str], live: bool) -> list[Json]:
    """`live` adds one tiny real call for each that is otherwise sound. It is not recorded."""
    clients = in_force(root)
    config = clients.config
    names = dict.fromkeys(providers or [*config.providers, *config.provider])
    for name in names:
        if name not in config.all_providers:
            hint = nearest(name, config.all_providers)
            raise InputError(f"--provider: there is no provider {name!r}; {hint}")
    return [anyio.run(_examine, clients, name, live, is_frozen(root)) for name in names]


async def _examine(clients: Clients, name: str, live: bool, frozen: bool) -> Json:
    provider = clients.config.all_providers[name]
    request = Request(_SYSTEM, limits=clients.config.limits)
    found: Json = {"provider": name, "problems": []}
    found |= dict.fromkeys(("profile", "endpoint", "version", "login", "audit", "live"))
    try:
        if provider.client == "openai-api":
            driver = await _look_at_api(provider, request, found)
            if live and not frozen:
                raise RefusedError(
                    "an API provider is called only when the frozen study names it. Freeze first; "
                    "until a trial is attempted, an amendment can still change it"
                )
        else:
            driver = await _look_at_cli(clients, provider, request, found)
        if live:
            await driver.prepare(request, _PROMPT)
    except RefusedError as error:
        found["problems"].append(str(error))
    if live and not found["problems"]:
        found["live"] = await _call(driver, request)
        found["problems"] += [f"{r['status']}: {r['detail']}" for r in found["live"]["reasons"]]
    return found


async def _look_at_cli(
    clients: Clients, provider: Provider, request: Request, found: Json
) -> Driver:
    """Fills in `found` as it goes, so that a refusal leaves what was seen before it."""
    parts = (provider, clients.profile(provider), clients.allowlist(provider), os.environ)
    driver = cli_driver(*parts)
    found["profile"] = provider.profile
    found["audit"] = vars(await audit(*parts, request))
    found["problems"] += found["audit"]["problems"]
    found["version"] = await driver.version()
    await driver.check_login()
    found["login"] = REGISTRY.clients[provider.client].billing
    return driver


async def _look_at_api(provider: Provider, request: Request, found: Json) -> Driver:
    """It sends nothing, so the key is seen to be set, and not to work."""
    driver = ApiDriver(provider, os.environ)
    facts = (await driver.prepare(request, _PROMPT)).facts
    found.update(
        endpoint=facts.endpoint,
        version=facts.version,
        login=REGISTRY.clients[provider.client].billing,
    )
    return driver


async def _call(driver: Driver, request: Request) -> Json:
    async with driver.open(request) as session:
        turn = await session.send(_PROMPT)
        return turn.verdict.rejected(*await session.finish()).facts()
