"""Whether each CLI on this machine is fit for a study, found out without spending quota."""

import os
from pathlib import Path

import anyio

from harness.api.clients import Clients, in_force
from harness.canonical import Json
from harness.drivers.clients import CliDriver, cli_driver
from harness.drivers.contract import Request
from harness.errors import InputError, RefusedError
from harness.rehearsal.audit import audit
from harness.running.receipt import verdict_facts

_SYSTEM, _PROMPT = "Answer in one word.", "Say ok."


def examine(root: Path, providers: list[str], live: bool) -> list[Json]:
    """`live` adds one tiny real call for each CLI that is otherwise sound. It is not recorded."""
    clients = in_force(root)
    config = clients.config
    usual = [*config.providers, *config.provider]
    names = providers or [n for n in usual if config.all_providers[n].client != "openai-api"]
    if not names:
        raise InputError("doctor examines CLIs, and this study has only API providers")
    return [anyio.run(_examine, clients, name, live) for name in dict.fromkeys(names)]


async def _examine(clients: Clients, name: str, live: bool) -> Json:
    provider, request = clients.provider(name), Request(_SYSTEM, limits=clients.config.limits)
    parts = (provider, clients.profile(provider), clients.allowlist(provider), os.environ)
    found: Json = {"provider": name, "profile": provider.profile, "problems": []}
    found |= dict.fromkeys(("version", "login", "audit", "live"))
    driver = cli_driver(*parts)
    try:
        found["audit"] = vars(await audit(*parts, request))
        found["problems"] += found["audit"]["problems"]
        found["version"] = await driver.version()
        await driver.check_login()
        found["login"] = provider.billing
        if live:
            await driver.prepare(request, _PROMPT)
    except RefusedError as error:
        found["problems"].append(str(error))
    if live and not found["problems"]:
        found["live"] = await _call(driver, request)
        found["problems"] += [f"{r['status']}: {r['detail']}" for r in found["live"]["reasons"]]
    return found


async def _call(driver: CliDriver, request: Request) -> Json:
    async with driver.open(request) as session:
        turn = await session.send(_PROMPT)
        return verdict_facts(turn.verdict.rejected(*await session.finish()))
