"""Checking several tasks side by side."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from typing import TypeVar

from harness.study.worker import off_loop

T = TypeVar("T")
R = TypeVar("R")

_MOST_JOBS = 8


def usual_jobs() -> int:
    """Return how many to run at once: one for each core, as far as memory is likely to allow."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_JOBS)


def side_by_side(work: Callable[[T], R], items: Iterable[T], jobs: int) -> Generator[tuple[T, R]]:
    """Yield each item with its result, in order. An item is taken only shortly before its turn.

    Tests that are still running are ended if the caller stops, or is interrupted.
    """
    import anyio
    from anyio.from_thread import start_blocking_portal

    with start_blocking_portal() as portal:
        places = portal.call(anyio.Semaphore, jobs)

        async def in_turn(item: T) -> R:
            async with places:
                return await off_loop(work, item)

        waiting: deque[tuple[T, Future[R]]] = deque()
        for item in items:
            waiting.append((item, portal.start_task_soon(in_turn, item)))
            if len(waiting) > 2 * jobs:
                first, result = waiting.popleft()
                yield first, result.result()
        for first, result in waiting:
            yield first, result.result()
