"""The driver of a subscription CLI: what is checked before a call, and how often."""

import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import anyio
import anyio.to_thread

from harness.canonical import sha256
from harness.drivers.claude.launch import Claude
from harness.drivers.codex.home import KEYRING_VARIABLES
from harness.drivers.codex.launch import Codex
from harness.drivers.environment import inherited
from harness.drivers.executable import (
    Cache,
    Stamp,
    digest,
    find_executable,
    program_files,
    variable,
)
from harness.drivers.profile import Profile
from harness.drivers.protocol import Readiness, Request, Session
from harness.drivers.session import Program, Setup
from harness.drivers.streams.allowlist import Allowlist
from harness.errors import InputError, RefusedError, UnsendableError
from harness.record.receipt import ClientFacts
from harness.settings import nearest
from harness.study.providers import Provider

RECHECK_SECONDS = 60
_ARGUMENT_BYTES = 128 * 1024 - 1  # Linux's limit for one argument


@dataclass(frozen=True)
class _Check:
    """One look at the executable and the login, and what would put it out of date."""

    outcome: Setup | RefusedError
    stamps: Mapping[Path, Stamp]
    began: float
    ended: float

    def stands(self, asked: float, stamp: Callable[[Path], Stamp]) -> bool:
        """A refusal serves only those who were waiting for it, so a mended cause shows at once."""
        if isinstance(self.outcome, RefusedError):
            return asked < self.ended
        fresh = 0 <= time.time() - self.began < RECHECK_SECONDS
        return fresh and all(stamp(path) == known for path, known in self.stamps.items())


class CliDriver:
    def __init__(
        self, provider: Provider, profile: Profile, allowlist: Allowlist, environ: Mapping[str, str]
    ) -> None:
        for kind, client in (("profile", profile.client), ("allowlist", allowlist.client)):
            if client != provider.client:
                raise InputError(
                    f"The {kind} given for {provider.client} is for {client}. "
                    "Restore that file from the package."
                )
        self._provider, self._profile, self._allowlist = provider, profile, allowlist
        self._environ, self._cache = environ, Cache(environ)
        self._env = inherited(environ, profile.settings.pass_env)
        bus = {name: environ[name] for name in KEYRING_VARIABLES if name in environ}
        self._client = (
            Claude(profile, self._env)
            if provider.client == "claude"
            else Codex(profile, self._env | bus, self._cache)
        )
        self._bus = tuple(bus)
        self._lock = anyio.Lock(fast_acquire=True)
        self._check: _Check | None = None
        self._setup: Setup | None = None

    async def prepare(self, request: Request, prompt: str) -> Readiness:
        setup = await self.setup()
        vet(setup, request, prompt)
        catalogue = setup.release.catalogue
        return Readiness(self._facts(setup, request), catalogue.model if catalogue else None)

    @asynccontextmanager
    async def open(self, request: Request) -> AsyncIterator[Session]:
        async with self._client.open(self._setup or await self.setup(), request) as session:
            yield session

    def adopt(self, setup: Setup) -> None:
        """Launch as another driver would, so that its launch can be rehearsed in this home."""
        self._setup = setup

    async def version(self) -> str:
        async with self._client.console(self.executable()) as console:
            return self._pinned(await console.version())

    async def check_login(self) -> None:
        """Raise RefusedError unless it is a plain subscription. Unlike `prepare`, offline."""
        self._client.refuse_if_unsafe()
        async with self._client.console(self.executable()) as console:
            await self._client.account(console)

    async def setup(self) -> Setup:
        """The client as it is now. Callers at the same time share one check."""
        asked = time.time()  # the monotonic clock stops while a laptop sleeps
        async with self._lock:
            if not (self._check and self._check.stands(asked, self._client.stamp)):
                self._check = await self._look()
        self._client.refuse_if_unsafe()
        if isinstance(self._check.outcome, RefusedError):
            raise self._check.outcome
        return self._check.outcome

    async def _look(self) -> _Check:
        began = time.time()
        try:
            self._client.refuse_if_unsafe()
            program = program_files(self.executable(), self._profile.settings.binaries)
            # Stamped first, so that a change during the check calls for another.
            files = (*program, *self._client.watched, *self._client.managed)
            stamps = {path: self._client.stamp(path) for path in files}
            self._setup = await self._examine(program)
        except RefusedError as refusal:
            return _Check(refusal, {}, began, time.time())
        return _Check(self._setup, stamps, began, time.time())

    async def _examine(self, program: tuple[Path, ...]) -> Setup:
        async with self._client.console(program[0]) as console:
            version = self._pinned(await console.version())
            account = await self._client.account(console)
            hashed = await anyio.to_thread.run_sync(digest, program, self._cache)
            release = Program(program[0], version, hashed)
            if self._setup and _same(self._setup.release, release):
                release = self._setup.release
            else:
                release = await self._client.describe(console, release, self._provider.model)
        return Setup(self._provider, self._profile, self._allowlist, release, account)

    def executable(self) -> Path:
        client = self._provider.client
        if found := find_executable(client, self._environ):
            return found
        raise RefusedError(
            f"`{client}` is not on PATH. Install it, or name it in {variable(client)}."
        )

    def _pinned(self, version: str) -> str:
        client, wanted = self._provider.client, self._provider.version
        if wanted not in (None, version):
            raise RefusedError(
                f"The study names {client} {wanted}, but this one is {version}. Install that "
                f"release and name it in {variable(client)}, or amend the study."
            )
        return version

    def _facts(self, setup: Setup, request: Request) -> ClientFacts:
        assert self._check
        release, bus = setup.release, self._bus if setup.account.keyring else ()
        return ClientFacts(
            name=self._provider.client,
            preflight=None,
            version=release.version,
            executable_sha256=release.digest,
            catalogue_sha256=sha256(release.catalogue.edited) if release.catalogue else None,
            profile=self._profile.name,
            login="subscription",
            environment=tuple(sorted({*self._env, *bus, *setup.launch(request).env})),
            managed_settings=any(self._check.stamps[path] for path in self._client.managed),
        )


def _same(one: Program, other: Program) -> bool:
    return all(getattr(one, n) == getattr(other, n) for n in ("executable", "version", "digest"))


def cli_driver(
    provider: Provider, profile: Profile, allowlist: Allowlist, environ: Mapping[str, str]
) -> CliDriver:
    """A driver that reads nothing of the harness's own environment but `environ`."""
    return CliDriver(provider, profile, allowlist, environ)


def vet(setup: Setup, request: Request, prompt: str) -> None:
    _vet_effort(setup)
    if (model := setup.provider.model) is not None and not (model.strip() and model.isprintable()):
        raise RefusedError(f"{model!r} is not a model's name. Change it and amend the study.")
    if fault := setup.profile.message_fault(request.system, prompt):
        raise UnsendableError(f"The {fault}.")
    values = setup.values(request)
    if len(values["schema"]) > _ARGUMENT_BYTES and "<schema>" in setup.launch(request).args:
        raise RefusedError(
            f"The schema is {len(values['schema']):,} bytes, too long for the one argument that "
            f'{setup.profile.client} takes it in. Shorten it, or set answer_mode = "direct".'
        )


def _vet_effort(setup: Setup) -> None:
    effort, catalogue = setup.provider.effort, setup.release.catalogue
    known = (catalogue.efforts if catalogue else ()) or setup.profile.settings.efforts
    if effort is not None and effort not in known:
        model = catalogue.model if catalogue else setup.profile.client
        raise RefusedError(f"{model} has no effort {effort!r}; {nearest(effort, known)}")
