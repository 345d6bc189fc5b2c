"""Making calls on the workers of a Dask cluster.

Calls go by `Client.run`, which names its worker and is never repeated. A task from `submit` would
be run again elsewhere when its worker is lost, and that would be a second call.
"""

import itertools
import logging
import os
import pickle
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import anyio

from harness.errors import HarnessError, RefusedError, UnsendableError, how_to_install
from harness.record.status import Reason, Status
from harness.run.call import CallResult, Order, Prepared, providers_of
from harness.run.local import Local
from harness.study.design import Registry
from harness.study.draft import copy_files
from harness.study.frozen import Frozen

_log = logging.getLogger("harness")
_PARTING_SECONDS = 10
_SILENCE_SECONDS = 10.0
_NO_SCHEDULER = "the scheduler cannot be reached"

Seat = tuple[str, str]
"""A worker's address, and a provider."""


class _LostError(RefusedError):
    """The worker is out of reach, or the scheduler through which all are reached."""


class Cluster:
    """The workers that were there at the start and passed their own checks."""

    def __init__(self, client: Any, frozen: Frozen, jobs: int) -> None:
        self._client, self._frozen, self._jobs = client, frozen, jobs
        self._sweep, self._tickets = os.urandom(16).hex(), itertools.count()
        self._workers: list[str] = []
        self._busy: Counter[Seat] = Counter()
        self._proven: set[Seat] = set()
        self._refused: dict[Seat, str] = {}
        self._freed = anyio.Event()
        self._scheduler_lost = False

    @property
    def width(self) -> int:
        return max(len(self._workers), 1)

    async def enlist(self) -> None:
        files = self._frozen.stored()
        faults = []
        for address in sorted(await self._client.nthreads()):
            try:
                await self._ask(
                    address, join, files, self._frozen.registry, self._frozen.sha256, self._jobs
                )
                self._workers.append(address)
            except Exception as error:  # another release may fail in any way, even on import
                faults.append(f"the worker {address} cannot take part: {error}")
                _log.warning(faults[-1])
        if not self._workers:
            raise RefusedError(faults[-1] if faults else "--scheduler: the cluster has no worker")

    async def dismiss(self) -> None:
        for address in list(self._workers):
            await self._tell(address, leave)

    @asynccontextmanager
    async def prepare(self, order: Order) -> AsyncIterator[Prepared]:
        provider, ticket = providers_of(self._frozen, order.work)[0], next(self._tickets)
        while True:
            seat = await self._take_seat(provider)
            try:
                try:
                    client, inputs, forecasts = await self._ask(seat[0], prepare, ticket, order)
                except UnsendableError:
                    raise
                except RefusedError as error:  # no call was made, so another worker may take it
                    self._refused[seat] = str(error)
                    if not self._scheduler_lost:
                        _log.warning("The worker %s takes no more calls to %s: %s", *seat, error)
                    continue
                yield Prepared(client, inputs, forecasts, partial(self._perform, seat, ticket))
                return
            finally:
                await self._tell(seat[0], drop, ticket)
                self._busy[seat] -= 1
                self._freed.set()
                self._freed = anyio.Event()

    async def _take_seat(self, provider: str) -> Seat:
        """At the least busy worker. Each has its own login, so each makes its first call alone."""
        while True:
            seats = [(a, provider) for a in self._workers if (a, provider) not in self._refused]
            if self._scheduler_lost:
                raise RefusedError(f"{_NO_SCHEDULER}; start the cluster again")
            if not seats:
                causes = [why for seat, why in self._refused.items() if seat[1] == provider]
                raise RefusedError(causes[-1] if causes else "every worker has been lost")
            free = [s for s in seats if self._busy[s] < (self._jobs if s in self._proven else 1)]
            if free:
                seat = min(free, key=self._busy.__getitem__)
                self._busy[seat] += 1
                return seat
            await self._freed.wait()

    async def _perform(self, seat: Seat, ticket: int) -> CallResult:
        try:
            result: CallResult = await self._ask(seat[0], perform, ticket)
        except _LostError:
            lost = "the scheduler" if self._scheduler_lost else "its worker"
            return CallResult(
                reasons=[Reason(Status.INTERRUPTED, f"{lost} was lost during the call")]
            )
        self._proven.add(seat)
        return result

    async def _ask(self, address: str, task: Callable[..., Awaitable[bytes]], *more: object) -> Any:
        replies = None
        async with anyio.create_task_group() as watching:
            watching.start_soon(self._watch, address, watching.cancel_scope)
            try:
                replies = await self._run(address, task, self._sweep, *more)
            except Exception as error:  # raised below, so that no group wraps it
                replies = error
            watching.cancel_scope.cancel()
        if replies is None or isinstance(replies, OSError):
            raise await self._lose(address)
        if isinstance(replies, Exception):
            raise replies
        value = pickle.loads(replies[address])
        if isinstance(value, Exception):
            raise value
        return value

    async def _run(self, address: str, task: Callable[..., object], *arguments: object) -> Any:
        if self._client.status != "running":
            raise ConnectionError(_NO_SCHEDULER)
        return await self._client.run(task, *arguments, workers=[address])

    async def _watch(self, address: str, asking: anyio.CancelScope) -> None:
        """Give up at the time limit on a worker that is silent, since it cannot keep the limit.

        One that answers is waited for: the limit is for each turn of a dialogue.
        """
        limit = self._frozen.design.config.limits.timeout_seconds
        await anyio.sleep(max(limit - _SILENCE_SECONDS, 0))
        while await _answers(partial(self._run, address, ping)):
            await anyio.sleep(1)
        asking.cancel()

    async def _lose(self, address: str) -> _LostError:
        if address in self._workers:
            self._workers.remove(address)
        if self._client.status != "running" or not await _answers(self._client.nthreads):
            self._scheduler_lost = True
            self._workers.clear()
        return _LostError(_NO_SCHEDULER if self._scheduler_lost else "it cannot be reached")

    async def _tell(self, address: str, task: Callable[..., Awaitable[bytes]], *more: int) -> None:
        """Tidy up on a worker, even when cancelled, if it is still there."""
        if address in self._workers:
            with anyio.move_on_after(_PARTING_SECONDS, shield=True), suppress(_LostError):
                await self._ask(address, task, *more)


async def _answers(ask: Callable[[], Awaitable[object]]) -> bool:
    try:
        with anyio.fail_after(_SILENCE_SECONDS):
            await ask()
    except Exception:  # a Dask client that has lost its scheduler fails in many ways
        return False
    return True


@asynccontextmanager
async def connect(address: str, frozen: Frozen, jobs: int) -> AsyncIterator[Cluster]:
    try:
        from distributed import Client
    except ImportError:
        step = how_to_install("dask[distributed]")
        raise RefusedError(f"--scheduler needs Dask; {step}") from None
    open_client: Any = Client
    try:
        client = await open_client(address, asynchronous=True, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise RefusedError(
            f"--scheduler: no Dask scheduler answers at {address}: {error}"
        ) from None
    cluster = Cluster(client, frozen, jobs)
    # Dask logs each failure to reconnect with a traceback, even after it is closed.
    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    try:
        await cluster.enlist()
        yield cluster
    finally:
        await cluster.dismiss()
        with anyio.move_on_after(_PARTING_SECONDS), suppress(OSError):
            await client.close()


class _JoinedSweep:
    def __init__(
        self, files: Mapping[str, bytes], registry: Registry, manifest_sha256: str, jobs: int
    ) -> None:
        with ExitStack() as stack:
            root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="harness-")))
            copy_files(files, root)
            frozen = Frozen(root, registry)
            frozen.authorise(manifest_sha256)  # with this machine's own harness source
            self.local = stack.enter_context(Local(frozen, jobs))
            self.close = stack.pop_all().close
        self.prepared: dict[int, Prepared] = {}
        self.held: dict[int, AsyncExitStack] = {}
        self.running: dict[int, anyio.CancelScope] = {}


_joined: dict[str, _JoinedSweep] = {}


async def join(
    sweep: str, files: Mapping[str, bytes], registry: Registry, manifest_sha256: str, jobs: int
) -> bytes:
    try:
        _joined[sweep] = _JoinedSweep(files, registry, manifest_sha256, jobs)
    except HarnessError as error:
        return pickle.dumps(error)
    return pickle.dumps(None)


async def ping() -> None:
    """Only to show that the worker still answers."""


async def prepare(sweep: str, ticket: int, order: Order) -> bytes:
    joined = _joined[sweep]
    try:
        held = joined.held[ticket] = AsyncExitStack()
        prepared = joined.prepared[ticket] = await held.enter_async_context(
            joined.local.prepare(order)
        )
    except HarnessError as error:
        return pickle.dumps(error)
    return pickle.dumps((prepared.client, prepared.inputs, prepared.forecasts))


async def perform(sweep: str, ticket: int) -> bytes:
    joined = _joined[sweep]
    prepared = joined.prepared.pop(ticket)  # so a message delivered twice cannot call twice
    with anyio.CancelScope() as joined.running[ticket]:
        try:
            return pickle.dumps(await prepared.converse())
        finally:
            del joined.running[ticket]
    return pickle.dumps(None)


async def drop(sweep: str, ticket: int) -> bytes:
    """Forget an order, and end its call if that is under way."""
    joined = _joined[sweep]
    joined.prepared.pop(ticket, None)
    if scope := joined.running.get(ticket):
        scope.cancel()
    while ticket in joined.running:
        await anyio.sleep(0.05)
    if held := joined.held.pop(ticket, None):
        await held.aclose()
    return pickle.dumps(None)


async def leave(sweep: str) -> bytes:
    joined = _joined.pop(sweep)
    while joined.running:
        await anyio.sleep(0.05)
    joined.close()
    return pickle.dumps(None)
