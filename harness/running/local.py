"""Making calls from this process."""

from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING

import anyio

from harness.canonical import compact, sha256
from harness.errors import InputError, RefusedError, UnsendableError
from harness.running.call import Call
from harness.running.drivers import Drivers
from harness.running.grader import Grader
from harness.running.work import Order, Prepared, providers_of
from harness.study.code import StudyCodeError
from harness.study.frozen import Frozen
from harness.study.grid import Trial

if TYPE_CHECKING:
    from harness.running.dialogue import Dialogue


class Local:
    width = 1

    def __init__(self, frozen: Frozen, drivers: Drivers, jobs: int) -> None:
        self._frozen, self._drivers, self._grader = frozen, drivers, Grader(frozen)
        # Every receiver may want the judge at once, but `jobs` bounds its calls too.
        self._judge_slots: dict[str, anyio.Semaphore] = defaultdict(lambda: anyio.Semaphore(jobs))

    @asynccontextmanager
    async def prepare(self, order: Order) -> AsyncIterator[Prepared]:
        try:
            prepared = await self._prepare(order)
        except InputError as error:
            raise RefusedError(str(error)) from None
        yield prepared

    async def _prepare(self, order: Order) -> Prepared:
        frozen, work = self._frozen, order.work
        source = frozen.source(work) if isinstance(work, Trial) else frozen.design
        name = providers_of(frozen, work)[0]
        dialogue = self._dialogue(work) if isinstance(work, Trial) else None
        call = Call(frozen, order, self._grader, dialogue)
        driver = self._drivers.get(name, source)
        readiness = await driver.prepare(call.request, call.prompt)
        forecasts = {name: readiness.forecast}
        if dialogue and dialogue.judge:
            forecasts[dialogue.judge.name] = await dialogue.judge.prepare()
        provider = frozen.provider(name, source)
        facts = call.identity | {
            "answered_by": name,
            "billing": provider.billing,
            "client": {"preflight": None, **readiness.facts},
            "requested": {"model": provider.model, "effort": provider.effort},
            "inputs": call.inputs,
            "inputs_sha256": sha256(compact(call.inputs)),
        }
        return Prepared(facts, forecasts, partial(call.perform, driver))

    def _dialogue(self, trial: Trial) -> "Dialogue | None":
        source = self._frozen.source(trial)
        if not source.config.dialogue:
            return None
        from harness.running.dialogue import Dialogue
        from harness.running.judge import Judge
        from harness.study.tools import load_tools

        judge = None
        if name := source.config.judge:
            limits = self._frozen.design.config.limits
            judge = Judge(name, self._drivers.get(name, source), limits, self._judge_slots[name])
        load_tools(source)  # a fault here is every trial's
        try:
            return Dialogue(source, trial, judge)
        except StudyCodeError as error:
            raise UnsendableError(str(error)) from None
