"""Making calls from this process: from frozen inputs to a conversation. It touches no record."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol, runtime_checkable

import anyio

from harness import clock
from harness.canonical import compact, sha256
from harness.conversation import Reply, Seen
from harness.drivers.pool import Drivers
from harness.drivers.protocol import Driver, Request, Session
from harness.errors import InputError, RefusedError
from harness.record.status import Flag
from harness.run.call import CallResult, Order, Prepared, SideCall, providers_of
from harness.study.design import Design, with_schema
from harness.study.frozen import Frozen
from harness.study.grid import Trial
from harness.study.worker import Workers


class Play:
    """How one attempt is played. This one sends its prompt, and takes the reply."""

    inputs: Mapping[str, str] = {}
    """Further digests for the receipt, of what only this machine can tell."""

    async def prepare(self, request: Request) -> tuple[Request, dict[str, str | None]]:
        """The request to make, and the forecast model of each further provider that it calls."""
        return request, {}

    async def converse(self, session: Session, prompt: str) -> CallResult:
        return CallResult([await session.send(prompt)])

    async def conclude(self, returned: CallResult) -> CallResult:
        """Once the client has gone, and outside the time that the call is said to have taken."""
        return returned


@runtime_checkable
class Played(Protocol):
    """A kind of trial that is more than a prompt and its reply."""

    def play(
        self, local: "Local", design: Design, trial: Trial
    ) -> AbstractAsyncContextManager[Play]: ...


Samples = Iterable[tuple[str, AbstractAsyncContextManager[Request]]]


@runtime_checkable
class Sampled(Protocol):
    """A kind whose arms launch the client differently, so that each needs an audit of its own."""

    def samples(self, root: Path, design: Design, provider: str) -> Samples:
        """By arm, a request like those of its trials."""

    def rehearsed_command(self) -> str:
        """Return what a rehearsal runs in each trial if the study has no scripted model."""


def samples_of(root: Path, design: Design, provider: str) -> Samples:
    sampled = (kind for kind in design.kinds if isinstance(kind, Sampled))
    return [sample for kind in sampled for sample in kind.samples(root, design, provider)]


class Local(ExitStack):
    """An executor. Leaving its block ends its workers and any loopback service."""

    width = 1

    def __init__(self, frozen: Frozen, jobs: int) -> None:
        super().__init__()
        self.frozen = frozen
        self.workers = self.enter_context(Workers(frozen.design.config.limits.timeout_seconds))
        self._script_worker = self.workers.new()  # one for all, since a script may count its calls
        self.drivers = self.enter_context(Drivers(frozen, self._script))
        self.slots: dict[str, anyio.Semaphore] = defaultdict(lambda: anyio.Semaphore(jobs))
        """By provider: `jobs` also bounds the calls that attempts make in their course."""
        self._played = [
            next((kind for kind in design.kinds if isinstance(kind, Played)), None)
            for design in frozen.designs
        ]
        self._audited: set[tuple[str, Design]] = set()
        self._auditing: dict[str, anyio.Lock] = defaultdict(anyio.Lock)

    def _script(self, seen: Seen) -> Reply:
        from harness.drivers.rehearsal.script import reply_to  # a live sweep needs none of it

        design = self.frozen.design
        commands = (kind.rehearsed_command() for kind in design.kinds if isinstance(kind, Sampled))
        job = reply_to, seen, next(commands, "")
        return self._script_worker.run("the scripted model", design.code, *job)

    @asynccontextmanager
    async def prepare(self, order: Order) -> AsyncIterator[Prepared]:
        frozen, work = self.frozen, order.work
        source = frozen.source(work) if isinstance(work, Trial) else frozen.design
        name, kind = providers_of(frozen, work)[0], self._played[source.number]
        playing = kind.play(self, source, work) if kind and isinstance(work, Trial) else None
        try:
            if playing and (name, source) not in self._audited:
                await self._audit_arms(name, source)
            async with playing or nullcontext(Play()) as play:
                request, prompt, inputs = self._request(order, source)
                request, others = await play.prepare(request)
                inputs |= play.inputs
                driver = self.drivers.get(name, source)
                ready = await driver.prepare(request, prompt)
                converse = partial(_converse, driver, play, request, prompt)
                yield Prepared(ready.facts, inputs, {name: ready.forecast} | others, converse)
        except InputError as error:
            raise RefusedError(str(error)) from None

    async def _audit_arms(self, name: str, source: Design) -> None:
        """All before the first call, which would be wasted if another arm could never be run."""
        async with self._auditing[name]:
            if (name, source) not in self._audited:
                for arm, sample in samples_of(self.frozen.root, source, name):
                    async with sample as request:
                        try:
                            await self.drivers.get(name, source).prepare(request, "Ready?")
                        except RefusedError as error:
                            raise RefusedError(f"arm {arm}: {error}" if arm else error) from None
                self._audited.add((name, source))

    def _request(self, order: Order, source: Design) -> tuple[Request, str, dict[str, str]]:
        """With its first prompt, and the digests of both."""
        work, limits, config = order.work, self.frozen.design.config.limits, source.config
        digests: dict[str, str] = {}
        if isinstance(work, SideCall):
            system, prompt = work.system, with_schema(work.prompt, work.schema)
            request = Request(system, work.schema, "direct", limits=limits)
        else:
            system, prompt = source.message(work, order.previous_text)
            tries = config.formatter_tries
            request = Request(system, source.schema, source.answer_mode(work), tries, limits)
            if source.keeps_vendor_prompt(work.arm):
                request = replace(request, vendor_prompt=True)
                digests["vendor_prompt"] = sha256("true")
            for kind in source.kinds:
                digests |= kind.digests(source, work)
        if order.previous_sha256:
            digests["previous_answer"] = order.previous_sha256
        if request.schema is not None:
            digests["schema"] = sha256(compact(request.schema))
        return request, prompt, digests | {"system": sha256(system), "prompt": sha256(prompt)}


async def _converse(driver: Driver, play: Play, request: Request, prompt: str) -> CallResult:
    began, pauses = clock.awake(), clock.pauses()
    async with driver.open(request) as session:
        returned = await play.converse(session, prompt)
        reasons = [*returned.reasons, *await session.finish()]
    elapsed_ms = round((clock.awake() - began) * 1000)
    if clock.pauses() != pauses:
        turns = [replace(t, verdict=t.verdict.flagged({Flag.PAUSED})) for t in returned.turns]
        returned = replace(returned, turns=turns)
    return await play.conclude(replace(returned, reasons=reasons, elapsed_ms=elapsed_ms))
