"""The driver of a subscription CLI: what is checked before a call, and how often."""

import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import anyio
import anyio.to_thread

from harness.drivers.environment import inherited
from harness.drivers.executable import (
    Cache,
    Inspector,
    Stamp,
    digest,
    find_executable,
    program_files,
    stamp,
    variable,
)
from harness.drivers.profile import Condition, Profile
from harness.drivers.protocol import Readiness, Request, Session, Turn
from harness.drivers.session import Account, CheckedCli, Release
from harness.drivers.streams.allowlist import Allowlist
from harness.drivers.streams.reader import StreamReader
from harness.errors import RefusedError, UnsendableError
from harness.record.receipt import ClientFacts
from harness.settings import nearest
from harness.study.providers import Provider

RECHECK_SECONDS = 60
_ARGUMENT_BYTES = 128 * 1024 - 1  # Linux's limit for one argument


@dataclass(frozen=True)
class _Check:
    """One look at the executable and the login, and what would put it out of date."""

    outcome: CheckedCli | RefusedError
    stamps: Mapping[Path, Stamp]
    began: float
    ended: float

    def stands(self, asked: float, stamp: Callable[[Path], Stamp]) -> bool:
        """A failed check is not kept for later callers: the user may log in in between."""
        if isinstance(self.outcome, RefusedError):
            return asked < self.ended
        fresh = 0 <= time.time() - self.began < RECHECK_SECONDS
        return fresh and all(stamp(path) == known for path, known in self.stamps.items())


@dataclass
class CliDriver(ABC):
    """Each client's subclass knows its login, its folders and how its turns are sent."""

    provider: Provider
    profile: Profile
    allowlist: Allowlist
    environ: Mapping[str, str] = field(repr=False)
    reader: ClassVar[type[StreamReader]]

    def __post_init__(self) -> None:
        self.cache = Cache(self.environ)
        self.env = inherited(self.environ, self.profile.settings.pass_env)
        self.managed = tuple(map(Path, self.profile.settings.managed_settings))
        self.watched: tuple[Path, ...] = ()
        """The files that bear on the login. A change to one calls for a new check."""
        self._lock = anyio.Lock(fast_acquire=True)
        self._check: _Check | None = None
        self._passed: CheckedCli | None = None

    @abstractmethod
    def inspector(self, executable: Path) -> AbstractContextManager[Inspector]: ...

    @abstractmethod
    async def account(self, inspector: Inspector) -> Account:
        """Raise RefusedError unless the login is a plain subscription."""

    @abstractmethod
    def converse(self, cli: CheckedCli, request: Request) -> AbstractAsyncContextManager[Session]:
        """As `open`, in this driver's environment, whichever driver checked `cli`."""

    async def describe(self, inspector: Inspector, release: Release) -> Release:
        """With whatever more a launch must know. Asked once for each program."""
        return release

    def knows_model(self, cli: CheckedCli, turn: Turn) -> bool:
        """Whether the CLI recognised the model that a rehearsed `turn` asked for."""
        return True

    def stamp(self, path: Path) -> Stamp:
        return stamp(path)

    def private_folders(self) -> list[Path]:
        """The user's home, and any other folder that may hold this CLI's login."""
        names = ("HOME", *self.profile.settings.pass_env)
        return [Path(self.env[name]) for name in names if name in self.env]

    def refuse_exposure(self, request: Request) -> None:
        if request.workspace:
            request.workspace.refuse_exposure(*self.private_folders())

    def refuse_if_unsafe(self) -> None:  # noqa: B027
        """Raise RefusedError if an earlier call has put the login at risk."""

    async def prepare(self, request: Request, prompt: str) -> Readiness:
        cli = await self.checked()
        _vet(cli, request, prompt)
        self.refuse_exposure(request)
        return Readiness(self.facts(cli, request), cli.release.model)

    @asynccontextmanager
    async def open(self, request: Request) -> AsyncIterator[Session]:
        async with self.converse(self._passed or await self.checked(), request) as session:
            yield session

    async def version(self) -> str:
        with self.inspector(self.executable()) as inspector:
            return self._pinned(await inspector.version())

    async def check_login(self) -> None:
        """Raise RefusedError unless it is a plain subscription. Unlike `prepare`, offline."""
        self.refuse_if_unsafe()
        with self.inspector(self.executable()) as inspector:
            await self.account(inspector)

    async def checked(self) -> CheckedCli:
        """The client as it is now. Callers at the same time share one check."""
        asked = time.time()  # the monotonic clock stops while a laptop sleeps
        async with self._lock:
            if not (self._check and self._check.stands(asked, self.stamp)):
                self._check = await self._look()
        self.refuse_if_unsafe()
        if isinstance(self._check.outcome, RefusedError):
            raise self._check.outcome
        return self._check.outcome

    async def _look(self) -> _Check:
        began = time.time()
        try:
            self.refuse_if_unsafe()
            program = program_files(self.executable(), self.profile.settings.binaries)
            # Stamped first, so that a change during the check calls for another.
            files = (*program, *self.watched, *self.managed)
            stamps = {path: self.stamp(path) for path in files}
            self._passed = await self._examine(program)
        except RefusedError as refusal:
            return _Check(refusal, {}, began, time.time())
        return _Check(self._passed, stamps, began, time.time())

    async def _examine(self, program: tuple[Path, ...]) -> CheckedCli:
        with self.inspector(program[0]) as inspector:
            version = self._pinned(await inspector.version())
            account = await self.account(inspector)
            hashed = await anyio.to_thread.run_sync(digest, program, self.cache)
            release = Release(program[0], version, hashed)
            if self._passed and self._passed.release == release:
                release = self._passed.release
            else:
                release = await self.describe(inspector, release)
        return CheckedCli(
            self.provider, self.profile, self.allowlist, self.reader, release, account
        )

    def executable(self) -> Path:
        client = self.provider.client
        if found := find_executable(client, self.environ):
            return found
        raise RefusedError(
            f"`{client}` is not on PATH. Install it, or name it in {variable(client)}."
        )

    def _pinned(self, version: str) -> str:
        client, wanted = self.provider.client, self.provider.version
        if wanted not in (None, version):
            raise RefusedError(
                f"The study names {client} {wanted}, but this one is {version}. Install that "
                f"release and name it in {variable(client)}, or amend the study."
            )
        return version

    def facts(self, cli: CheckedCli, request: Request) -> ClientFacts:
        assert self._check
        env = request.workspace.environment(self.env) if request.workspace else self.env
        return ClientFacts(
            name=self.provider.client,
            preflight=None,
            version=cli.release.version,
            executable_sha256=cli.release.digest,
            profile=self.profile.name,
            login="subscription",
            environment=tuple(sorted({*env, *cli.launch(request).env})),
            managed_settings=any(self._check.stamps[path] for path in self.managed),
        )


def _vet(cli: CheckedCli, request: Request, prompt: str) -> None:
    effort, known = cli.provider.effort, cli.release.efforts or cli.profile.settings.efforts
    if effort is not None and effort not in known:
        subject = cli.release.model or cli.provider.client
        raise RefusedError(f"{subject} has no effort {effort!r}; {nearest(effort, known)}")
    if (model := cli.provider.model) is not None and not (model.strip() and model.isprintable()):
        raise RefusedError(f"{model!r} is not a model's name. Change it and amend the study.")
    if fault := cli.profile.message_fault(request.system, prompt):
        raise UnsendableError(f"The {fault}.")
    wanted: dict[Condition, object] = {
        "agent": request.workspace,
        "vendor_prompt": request.vendor_prompt,
    }
    for condition in (name for name, value in wanted.items() if value):
        if not cli.profile.knows(condition):
            raise RefusedError(
                f"The study's clients/{cli.provider.client}.toml has no rule for {condition}. "
                "Delete that copy or bring it up to date, and amend the study."
            )
    # Half, to leave room for escapes.
    long = request.vendor_prompt and len(request.system.encode()) > _ARGUMENT_BYTES // 2
    if long and any("<system_text>" in arg for arg in cli.launch(request).args):
        raise RefusedError(
            f"With vendor_prompt, {cli.provider.client} takes a system prompt of at most "
            f"{_ARGUMENT_BYTES // 2:,} bytes. Shorten the study's."
        )
    values = cli.values(request)
    if len(values["schema"]) > _ARGUMENT_BYTES and "<schema>" in cli.launch(request).args:
        raise RefusedError(
            f"The schema is {len(values['schema']):,} bytes, too long for the one argument that "
            f'{cli.provider.client} takes it in. Shorten it, or set answer_mode = "direct".'
        )
