"""The audit as a gate before live calls, made once for each executable, profile and request."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import asdict, replace

import anyio

from harness.canonical import compact
from harness.drivers.cache import Cache
from harness.drivers.clients import CliDriver, cli_driver
from harness.drivers.contract import Driver, Readiness, Request, Session
from harness.drivers.setup import Setup, formatter_schema
from harness.errors import RefusedError
from harness.profiles import Profile
from harness.rehearsal.audit import Audit, rehearse_launch
from harness.shipped import source_sha256
from harness.streams.allowlist import Allowlist
from harness.study.providers import Provider


class _Preflighted:
    def __init__(self, driver: CliDriver, environ: Mapping[str, str]) -> None:
        self._driver, self._environ = driver, environ
        self._audits: dict[bytes, Audit] = {}
        self._lock = anyio.Lock(fast_acquire=True)

    async def prepare(self, request: Request, prompt: str) -> Readiness:
        readiness = await self._driver.prepare(request, prompt)
        key = compact([readiness.facts, _shape(request)])
        if key not in self._audits:
            async with self._lock:
                if key not in self._audits:
                    self._audits[key] = await self._audit(await self._driver.setup(), request)
        found, facts = self._audits[key], readiness.facts
        if found.problems:
            raise RefusedError(
                f"{facts['name']} {facts['version']} failed its rehearsal with the "
                f"{facts['profile']} profile: {'; '.join(found.problems)}. No call was made. "
                "`harness doctor` shows more; use a release that passes, or mend the profile."
            )
        summary = {"model": found.model, "added": [*found.added], "offered": [*found.offered]}
        return replace(readiness, facts={**facts, "preflight": summary})

    def open(self, request: Request) -> AbstractAsyncContextManager[Session]:
        return self._driver.open(request)

    async def _audit(self, setup: Setup, request: Request) -> Audit:
        """Only a pass is kept on disk: a failure may be the machine's, and is worth a new try."""
        release, cache = setup.release, Cache(self._environ)
        key = [
            ["audit", source_sha256(), release.version, release.digest],
            [release.catalogue.entry if release.catalogue else None],
            [setup.profile.digest, setup.profile.name, asdict(setup.allowlist)],
            [asdict(setup.provider), _shape(request)],
        ]
        if kept := cache.get(key):
            return Audit((), kept["model"], tuple(kept["offered"]), tuple(kept["added"]))
        found = await rehearse_launch(
            setup.provider, setup.profile, setup.allowlist, self._environ, request, setup
        )
        if not found.problems:
            cache.put(key, {"model": found.model, "offered": found.offered, "added": found.added})
        return found


def _shape(request: Request) -> list[object]:
    specs = [vars(spec) for spec in request.toolbox.specs] if request.toolbox else []
    return [formatter_schema(request), request.formatter_tries, request.dialogue, specs]


def preflighted_driver(
    provider: Provider, profile: Profile, allowlist: Allowlist, environ: Mapping[str, str]
) -> Driver:
    """A driver whose `prepare` also refuses a launch that has not passed the audit."""
    return _Preflighted(cli_driver(provider, profile, allowlist, environ), environ)
