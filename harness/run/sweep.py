"""Many attempts, in order, each provider at its own pace."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence

import anyio

from harness.errors import HarnessError, RefusedError, UnsendableError
from harness.record.claim import TakenError
from harness.record.receipt import Receipt
from harness.record.record import Record
from harness.record.status import Flag, Status
from harness.run.agenda import Agenda, Standing
from harness.run.attempt import Attempter, Made, WithdrawnError
from harness.run.binding import ModelChangedError
from harness.run.call import Work, providers_of
from harness.run.lanes import Halt, Lane, accounts, spent_plan, spent_plans
from harness.run.start import Observer, Options, SweepResult
from harness.study.grid import Key, Trial

_QUICK_CHECK_SECONDS = 1.0
_SEVERITY = {"paused": 0, "refused": 1, "stopped": 2}


class Sweep:
    """`due` is in running order. A hop waits out of the queue for the hop before it."""

    def __init__(
        self,
        record: Record,
        due: Sequence[Work],
        attempter: Attempter,
        options: Options,
        observer: Observer,
    ) -> None:
        self._record, self._options, self._observer = record, options, observer
        self._attempter = attempter
        self._agenda = Agenda(record, options.retry)
        self._lanes: dict[str, Lane] = defaultdict(Lane)
        self._next_hop: dict[Key, Work] = {}
        self._unsent: dict[str, str] = {}
        self._calls = 0
        self._changed = anyio.Event()
        self.result = SweepResult()
        for work in due:
            if isinstance(work, Trial) and (work.hop or 1) > 1 and not record.previous(work):
                self._next_hop[work.at_hop((work.hop or 1) - 1)] = work
            else:
                self._lanes[self._providers(work)[0]].queue.append(work)
        observer.began(Counter(self._providers(work)[0] for work in due))

    def _providers(self, work: Work) -> tuple[str, ...]:
        return providers_of(self._record.frozen, work)

    def stop(self) -> None:
        """Start no more calls, and let those under way finish."""
        self.result.interrupted = True
        self._changed.set()

    async def run(self) -> None:
        async with anyio.create_task_group() as self._tasks:
            for name, halt in spent_plans(self._record, may_probe=not self._options.wait).items():
                self._halt(name, halt)
            while True:
                self._changed = anyio.Event()
                for name, lane in list(self._lanes.items()):
                    self._dispatch(name, lane)
                if not any(lane.running for lane in self._lanes.values()) and not self._waiting():
                    break
                await self._changed.wait()
            self._tasks.cancel_scope.cancel()  # only sleepers are left
        self._note_what_is_held()

    def _may_call(self) -> bool:
        most = self._options.max_calls
        return not self.result.interrupted and (most is None or self._calls < most)

    def _waiting(self) -> bool:
        """Whether some queued work is halted by nothing but limits that will reset."""
        for lane in list(self._lanes.values()) if self._options.wait and self._may_call() else ():
            halts = self._halts_on(lane.queue[0]) if lane.queue else []
            if halts and all(halt.wait_seconds for halt in halts):
                return True
        return False

    def _halts_on(self, work: Work) -> list[Halt]:
        return [halt for name in self._providers(work) if (halt := self._lanes[name].halt)]

    def _dispatch(self, name: str, lane: Lane) -> None:
        most = self._options.jobs * self._attempter.executor.width if lane.proven else 1
        spare = most if lane.proven else 0
        while (
            lane.queue and lane.running - min(len(lane.grading), spare) < most and self._may_call()
        ):
            work = lane.queue[0]
            if self._agenda.standing(work) is not Standing.DUE:
                lane.queue.popleft()
            elif self._halts_on(work) or self._agenda.hold(work):
                return
            else:
                lane.running += 1
                self._calls += 1
                self._tasks.start_soon(self._attempt, name, lane.queue.popleft())

    async def _attempt(self, name: str, work: Work) -> None:
        def wanted() -> bool:
            return not (self.result.interrupted or self._halts_on(work))

        def on_saved(receipt: Receipt) -> None:
            if not any(spent_plan(account, {}) for _, account, _ in accounts(receipt)):
                self._tasks.start_soon(self._make_room, lane, work, over)

        lane, over = self._lanes[name], anyio.Event()
        try:
            self._take_in(name, work, await self._attempter.attempt(work, wanted, on_saved))
        except RefusedError as refusal:
            self._calls -= 1
            self._take_refusal(name, work, refusal)
        except (HarnessError, OSError) as error:
            self._record.reread(work.key)
            self._halt(name, Halt("stopped", f"the record could not be kept: {error}"))
        finally:
            over.set()
            lane.grading.discard(work.key)
            lane.running -= 1
            self._changed.set()

    async def _make_room(self, lane: Lane, work: Work, over: anyio.Event) -> None:
        """A slow check lets the next call start. A quick one is awaited, in case it fails."""
        with anyio.move_on_after(_QUICK_CHECK_SECONDS):
            await over.wait()
        if not over.is_set():
            lane.grading.add(work.key)
            self._changed.set()

    def _take_refusal(self, name: str, work: Work, refusal: RefusedError) -> None:
        match refusal:
            case TakenError():  # the process that has it will also go on with its chain
                self._record.reread(work.key)
            case WithdrawnError():
                self._lanes[name].queue.appendleft(work)
            case UnsendableError():
                self._unsent.setdefault(name, f"{work.id} cannot be sent. {refusal}")
            case ModelChangedError():
                self._halt(name, Halt("paused", str(refusal)))
            case _:
                self._halt(name, Halt("refused", str(refusal)))

    def _take_in(self, name: str, work: Work, made: Made) -> None:
        self.result.statuses[made.attempt.status] += 1
        self.result.latest[work.key] = made.attempt.status
        self._observer.attempted(name, *made)
        called = Flag.GRADED_LATER not in made.receipt.flags
        for provider, account, reasons in accounts(made.receipt) if called else ():
            if halt := self._lanes[provider].take_in(account, reasons):
                self._halt(provider, halt)
        accepted = made.attempt.status is Status.ACCEPTED
        # To the front: a retry or the next hop, if the agenda finds either due.
        if follow_up := self._next_hop.pop(work.key, None) if accepted else work:
            self._lanes[self._providers(follow_up)[0]].queue.appendleft(follow_up)

    def _halt(self, name: str, halt: Halt) -> None:
        lane = self._lanes[name]
        if lane.halt and _severity(halt) <= _severity(lane.halt):
            return
        lane.halt, lane.proven = halt, False
        self.result.halts[name] = halt
        waiting = bool(self._options.wait and halt.wait_seconds)
        self._observer.halted(name, halt, waiting)
        if waiting:
            self._tasks.start_soon(self._sleep_off, name, halt)

    async def _sleep_off(self, name: str, halt: Halt) -> None:
        # The wall clock can jump, and the monotonic one stops while a laptop sleeps: use both.
        seconds = halt.wait_seconds or 0
        wall, steady = time.time() + seconds, time.monotonic() + seconds
        while (left := min(wall - time.time(), steady - time.monotonic())) > 0:
            await anyio.sleep(min(left, 30))
        if self._lanes[name].halt is halt:
            self._lanes[name].halt = None
            del self.result.halts[name]
            self._changed.set()

    def _note_what_is_held(self) -> None:
        for name, cause in self._unsent.items():
            self.result.halts.setdefault(name, Halt("refused", cause))
        for name, lane in list(self._lanes.items()) if self._may_call() else ():
            if lane.queue and not lane.halt:
                if why := self._agenda.hold(lane.queue[0]):
                    self._halt(name, Halt("refused", why))
                else:
                    judge = self._providers(lane.queue[0])[-1]
                    self._halt(name, Halt("paused", f"it depends on its judge, {judge}"))


def _severity(halt: Halt) -> tuple[int, bool]:
    return _SEVERITY[halt.kind], halt.wait_seconds is None
