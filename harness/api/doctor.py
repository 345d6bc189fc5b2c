"""Whether each provider is fit for a study on this machine, found out without spending quota."""

import os
from pathlib import Path

import anyio

from harness.api.clients import Clients, in_force
from harness.canonical import Json
from harness.drivers.clients import cli_driver
from harness.drivers.contract import Driver, Request
from harness.drivers.openai_api import ApiDriver
from harness.errors import InputError, RefusedError
from harness.rehearsal.audit import audit
from harness.running.receipt import verdict_facts
from harness.settings import nearest
from harness.study.frozen import is_frozen
from harness.study.providers import Provider

_SYSTEM, _PROMPT = "Answer in one word.", "Say ok."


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
    found["login"] = provider.billing
    return driver


async def _look_at_api(provider: Provider, request: Request, found: Json) -> Driver:
    """It sends nothing, so the key is seen to be set, and not to work."""
    driver = ApiDriver(provider, os.environ)
    facts = (await driver.prepare(request, _PROMPT)).facts
    found.update(endpoint=facts["endpoint"], version=facts["version"], login=provider.billing)
    return driver


async def _call(driver: Driver, request: Request) -> Json:
    async with driver.open(request) as session:
        turn = await session.send(_PROMPT)
        return verdict_facts(turn.verdict.rejected(*await session.finish()))
