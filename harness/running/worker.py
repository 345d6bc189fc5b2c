"""A cluster's worker in a sweep: it verifies the study, and makes calls with its own login.

It writes no record. Each function returns pickled bytes, so that Dask passes the value on as it is.
"""

import pickle
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

import anyio

from harness.errors import HarnessError
from harness.running.drivers import Drivers
from harness.running.local import Local
from harness.running.work import Order, Prepared
from harness.study.draft import copy_files
from harness.study.frozen import Frozen


class _Post:
    def __init__(self, files: Mapping[str, bytes], manifest_sha256: str, jobs: int) -> None:
        with ExitStack() as stack:
            root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="harness-")))
            copy_files(files, root)
            frozen = Frozen(root)
            frozen.authorise(manifest_sha256)  # with this machine's own harness source
            self.local = Local(frozen, stack.enter_context(Drivers(frozen)), jobs)
            self.close = stack.pop_all().close
        self.prepared: dict[int, Prepared] = {}
        self.running: dict[int, anyio.CancelScope] = {}


_posts: dict[str, _Post] = {}


async def join(sweep: str, files: Mapping[str, bytes], manifest_sha256: str, jobs: int) -> bytes:
    try:
        _posts[sweep] = _Post(files, manifest_sha256, jobs)
    except HarnessError as error:
        return pickle.dumps(error)
    return pickle.dumps(None)


async def prepare(sweep: str, ticket: int, order: Order) -> bytes:
    post = _posts[sweep]
    try:
        async with post.local.prepare(order) as prepared:
            post.prepared[ticket] = prepared
    except HarnessError as error:
        return pickle.dumps(error)
    return pickle.dumps((prepared.facts, prepared.forecasts))


async def perform(sweep: str, ticket: int) -> bytes:
    post = _posts[sweep]
    prepared = post.prepared.pop(ticket)  # so a message delivered twice cannot call twice
    with anyio.CancelScope() as post.running[ticket]:
        try:
            return pickle.dumps(await prepared.perform())
        finally:
            del post.running[ticket]
    return pickle.dumps(None)


async def drop(sweep: str, ticket: int) -> bytes:
    """Forget an order, and end its call if that is under way."""
    post = _posts[sweep]
    post.prepared.pop(ticket, None)
    if scope := post.running.get(ticket):
        scope.cancel()
    return pickle.dumps(None)


async def leave(sweep: str) -> bytes:
    post = _posts.pop(sweep)
    while post.running:
        await anyio.sleep(0.05)
    post.close()
    return pickle.dumps(None)
