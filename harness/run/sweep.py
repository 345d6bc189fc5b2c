"""Many attempts, in order, each provider at its own pace.

Each provider has a lane: a queue of its work in running order, and one of these states.

    probing   It makes one call at a time, since a login may need a refresh. A lane starts here,
              and comes back after any lost attempt or halt.
    proven    Its last call counted, so up to `jobs` calls run at once.
    resting   An attempt was lost, and it waits, twice as long after each loss in a row.
    paused    The plan is spent or its gauge allows no more, the model has changed, or several
              attempts in a row were lost. With `--wait`, it goes back to probing at the reset.
    refused   Something failed before a call. No attempt was used.
    stopped   Something is wrong that another call would not mend, such as a lost login.

A piece of work is queued, under way, or being graded. It waits at the head of its queue while any
provider that it needs is resting or halted, or while the agenda holds it behind a control, a level
of the ladder or a look. A hop joins the queue only when the hop before it has an answer. A lost
attempt goes back to the head, and is dropped there unless it is due again.

One loop in `run` starts all that can start, and then sleeps until some state changes. It ends when
nothing is under way and no waiting could help. Ctrl-C stops new calls, and cancelling ends the
calls that are under way, each of which is recorded as interrupted.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence

import anyio

from harness.errors import HarnessError, RefusedError, UnsendableError
from harness.record.attempt import Attempt
from harness.record.claim import TakenError
from harness.record.receipt import Receipt
from harness.record.record import Record
from harness.record.status import COUNTS, Flag, Status, deciding
from harness.run.agenda import Agenda, Standing
from harness.run.attempt import Attempter, SealedAttempt, WithdrawnError
from harness.run.binding import ModelChangedError
from harness.run.call import Work, providers_of
from harness.run.gauge import Gauges
from harness.run.lanes import Account, Halt, Lane, accounts, spent_plan, spent_plans
from harness.run.options import Observer, Options, SweepResult
from harness.study.grid import Key, Trial

_QUICK_CHECK_SECONDS = 1.0
_MOST_ROUNDS = 5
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
        self._agenda = Agenda(record, options.redone)
        self._lanes: dict[str, Lane] = defaultdict(
            lambda: Lane(options.wait, options.allow_overage)
        )
        self._gauges = Gauges(options.reserve, options.allow_overage)
        self._excused: set[Key] = set()
        """Lost, perhaps, to a parallel call's refresh of the login. Each is tried again."""
        self._turned_away: dict[Key, set[int]] = defaultdict(set)
        """At each time that this work was not served, how many calls had counted in its lane."""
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

    def _clients(self, work: Work) -> dict[str, str]:
        """Return the client of each provider that it calls."""
        frozen = self._record.frozen
        source = frozen.source(work) if isinstance(work, Trial) else frozen.design
        return {name: source.config.all_providers[name].client for name in self._providers(work)}

    def stop(self) -> None:
        """Start no more calls, and let those under way finish."""
        self.result.interrupted = True
        self._changed.set()

    async def run(self, earlier: Sequence[Attempt]) -> None:
        """`earlier` attempts say whether a plan is known to be used up."""
        may_probe, allow_overage = not self._options.wait, self._options.allow_overage
        spent = spent_plans(earlier, may_probe=may_probe, allow_overage=allow_overage)
        self._gauges.recall(earlier)
        async with anyio.create_task_group() as self._tasks:
            for name, halt in spent.items():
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
        """Whether some queued work is held by nothing but rests, and limits that will reset."""
        for lane in list(self._lanes.values()) if self._may_call() else ():
            if not lane.queue:
                continue
            if halts := self._halts_on(lane.queue[0]):
                if self._options.wait and all(halt.wait_seconds for halt in halts):
                    return True
            elif self._rests_on(lane.queue[0]):
                return True
        return False

    def _halts_on(self, work: Work) -> list[Halt]:
        return [halt for name in self._providers(work) if (halt := self._lanes[name].halt)]

    def _rests_on(self, work: Work) -> bool:
        return any(self._lanes[name].rests for name in self._providers(work))

    def _is_due(self, work: Work) -> bool:
        standing = self._agenda.standing(work)
        if standing is Standing.LOST and work.key in self._excused:
            is_final = work.key in self._agenda.stopping.series_of
            return not is_final and self._agenda.has_calls_left(work.key)
        return standing is Standing.DUE

    def _shares_login(self, name: str) -> bool:
        """Whether other calls may use its login while this one does. Never after a failure."""
        lane, providers = self._lanes[name], self._record.frozen.design.config.all_providers
        clients = {each: providers[each].client for each in self._lanes if each in providers}
        has_sibling = list(clients.values()).count(clients.get(name, "")) > 1
        return not lane.failures and (has_sibling or (lane.proven and self._options.jobs > 1))

    def _dispatch(self, name: str, lane: Lane) -> None:
        most = self._options.jobs * self._attempter.executor.width if lane.proven else 1
        spare = most if lane.proven else 0
        while (
            lane.queue and lane.running - min(len(lane.grading), spare) < most and self._may_call()
        ):
            work = lane.queue[0]
            if not self._is_due(work):
                lane.queue.popleft()
            elif (
                self._halts_on(work)
                or self._rests_on(work)
                or self._agenda.hold(work)
                or not self._plans_have_room(work)
            ):
                return
            else:
                lane.running += 1
                self._calls += 1
                self._gauges.began(work.key, self._clients(work).values())
                self._tasks.start_soon(self._attempt, name, lane.queue.popleft())

    def _plans_have_room(self, work: Work) -> bool:
        """Say whether it may start now, and pause any provider whose plan allows no more."""
        if self._record.ungraded(work.key):  # it only awaits its checks, and makes no call
            return True
        clients = self._clients(work)
        for name, client in clients.items():
            if halt := self._gauges.halt(client):
                self._halt(name, halt)
        return all(map(self._gauges.has_room, clients.values()))

    async def _attempt(self, name: str, work: Work) -> None:
        def wanted() -> bool:
            if any(map(self._gauges.is_closed, self._clients(work).values())):
                return False
            return not (self.result.interrupted or self._halts_on(work) or self._rests_on(work))

        def on_saved(receipt: Receipt) -> None:
            self._gauges.ended(work.key, receipt)
            allowed = self._options.allow_overage
            if not any(spent_plan(account, {}, allowed) for _, account, _ in accounts(receipt)):
                self._tasks.start_soon(self._make_room, lane, work, over)

        lane, over = self._lanes[name], anyio.Event()
        crowded = {each for each in self._providers(work) if self._shares_login(each)}
        try:
            made = await self._attempter.attempt(work, wanted, on_saved)
            self._gauges.ended(work.key, made.receipt)
            self._take_in(name, work, made, crowded)
        except RefusedError as refusal:
            self._calls -= 1
            self._take_refusal(name, work, refusal)
        except (HarnessError, OSError) as error:
            self._record.reread(work.key)
            self._halt(name, Halt("stopped", f"the record could not be kept: {error}"))
        finally:
            over.set()
            self._gauges.ended(work.key)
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

    def _take_in(self, name: str, work: Work, made: SealedAttempt, crowded: set[str]) -> None:
        self.result.statuses[made.attempt.status] += 1
        self.result.latest[work.key] = made.attempt.status
        self._observer.attempted(name, *made)
        self._excused.discard(work.key)
        if made.receipt.login_lost and name in crowded:
            self._excused.add(work.key)
        self._follow_up(name, work, made.receipt)
        called = Flag.GRADED_LATER not in made.receipt.flags
        for provider, account, reasons in accounts(made.receipt) if called else ():
            lane = self._lanes[provider]
            if self._options.reserve and not (reasons or (account.quota and account.quota.windows)):
                self._observer.unmetered(provider)
            if halt := lane.take_in(account, reasons, excused=provider in crowded):
                self._halt(provider, halt)
            elif deciding(reasons) not in COUNTS and not lane.halt:
                self._rest(provider, account)

    def _follow_up(self, name: str, work: Work, receipt: Receipt) -> None:
        """Queue the next hop or a retry, at the front. It is made if it is due by then."""
        lane = self._lanes[name]
        if receipt.status is Status.ACCEPTED:
            if hop := self._next_hop.pop(work.key, None):
                self._lanes[self._providers(hop)[0]].queue.appendleft(hop)
        elif Flag.UNSERVED not in receipt.flags:
            lane.queue.appendleft(work)
        else:
            # No limit counts these, and the service may be failing on this one prompt. So from
            # its second failure it lets another go first, and is left if it alone keeps failing.
            rounds = self._turned_away[work.key]
            another_can_go = bool(lane.queue) and not self._agenda.hold(lane.queue[0])
            let_another_go_first = bool(rounds) and another_can_go
            rounds.add(lane.counted)
            if len(rounds) <= _MOST_ROUNDS:
                position = 1 if let_another_go_first else 0
                lane.queue.insert(position, work)

    def _rest(self, name: str, account: Account) -> None:
        async def rest() -> None:
            await _sleep(seconds)
            lane.rests -= 1
            self._changed.set()

        lane = self._lanes[name]
        seconds = lane.rest_seconds(account)
        if not lane.rests and self._may_call() and any(map(self._is_due, lane.queue)):
            self._observer.resting(name, seconds)
        lane.rests += 1
        self._tasks.start_soon(rest)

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
        await _sleep(halt.wait_seconds or 0)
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


async def _sleep(seconds: float) -> None:
    """The wall clock can jump, and the monotonic one stops while a laptop sleeps: use both."""
    wall, steady = time.time() + seconds, time.monotonic() + seconds
    while (left := min(wall - time.time(), steady - time.monotonic())) > 0:
        await anyio.sleep(min(left, 30))


def _severity(halt: Halt) -> tuple[int, bool]:
    return _SEVERITY[halt.kind], halt.wait_seconds is None
