"""What can be attempted, and what an attempt hands back to be recorded."""

import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field, fields
from functools import partial
from typing import TYPE_CHECKING, Protocol

import anyio
from msgspec import to_builtins

from harness.canonical import Json, compact, pretty, sha256
from harness.drivers.pool import Drivers
from harness.drivers.protocol import Driver, Request, Turn, TurnVerdict
from harness.drivers.streams.scrub import scrub
from harness.errors import InputError, RefusedError, UnsendableError
from harness.record.attempt import ANSWER, TRANSCRIPT, UNGRADED
from harness.record.status import FAILS, Flag, Reason, Status, Usage
from harness.run.grading import BY_AMENDED, Grader
from harness.study.checks import SCHEMA_CHECK, count_words, schema_check
from harness.study.code import StudyCodeError
from harness.study.design import Design, Opening, with_schema
from harness.study.frozen import Frozen
from harness.study.grid import Key, Trial
from harness.study.manifest import utc_now

if TYPE_CHECKING:
    pass


@dataclass(frozen=True)
class SideCall:
    """A recorded call that is no trial of the grid, such as a review. Its id starts with `_`.

    It is sent in direct mode, and its only check is `schema`.
    """

    provider: str
    id: str
    role: str
    about: Json
    system: str
    prompt: str
    schema: Json

    @property
    def key(self) -> Key:
        return self.provider, self.id


Work = Trial | SideCall


@dataclass(frozen=True)
class Order:
    """With the frozen study, all that it takes to make an attempt on any machine."""

    work: Work
    previous_text: str | None = None
    previous_sha256: str | None = None
    """The answer that a hop is handed, and the digest of the `answer.json` that holds it."""


@dataclass(frozen=True)
class Returned:
    facts: Json
    """The receipt, less what was known at the start."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    raw: Mapping[str, bytes] = field(default_factory=dict)
    """Unscrubbed output by file name, for `--keep-raw` only."""


@dataclass(frozen=True)
class Prepared:
    """An order for which all that can fail without a call has been tried."""

    facts: Json
    forecasts: Mapping[str, str | None]
    """For each provider that it will call, the model that the client is set to ask for."""
    perform: Callable[[], Awaitable[Returned]]


class Executor(Protocol):
    """Where calls are made: in this process, or on a cluster's workers."""

    @property
    def width(self) -> int:
        """How many machines, each with a login of its own."""

    def prepare(self, order: Order) -> AbstractAsyncContextManager[Prepared]:
        """Raises RefusedError if the call cannot be made."""


def providers_of(frozen: Frozen, work: Work) -> tuple[str, ...]:
    """Who answers, then any judge that the answer depends on."""
    if isinstance(work, SideCall):
        return (work.provider,)
    source = frozen.source(work)
    judge = source.judge
    return (source.called(work), judge) if judge else (source.called(work),)


if TYPE_CHECKING:
    from harness.kinds.dialogue.play import Conversation

_USAGE = [field.name for field in fields(Usage)]


def overall(turns: Sequence[Turn], more: Iterable[Reason] = ()) -> TurnVerdict:
    """One verdict for all the turns, whose text is the last reply."""
    each = [turn.verdict for turn in turns]
    if len(each) <= 1:
        return (each[0] if each else TurnVerdict()).rejected(*more)
    last = each[-1]
    reasons = [
        Reason(reason.status, f"turn {number}: {reason.detail}")
        for number, verdict in enumerate(each, 1)
        for reason in verdict.reasons
    ]
    models = list(dict.fromkeys(verdict.model for verdict in each if verdict.model))
    if len(models) > 1:
        reasons.append(Reason(Status.WRONG_MODEL, f"the turns came from {' and '.join(models)}"))
    known = all(verdict.tools is not None for verdict in each)
    tools = tuple(name for verdict in each for name in verdict.tools or ())
    return TurnVerdict(text=last.text).rejected(
        *reasons,
        *more,
        tools=tools if known or last.status is Status.TOOL_USE else None,
        offered=_union(verdict.offered for verdict in each),
        model=models[0] if models else None,
        accounting_models=_union(verdict.accounting_models for verdict in each),
        usage=total_usage([verdict.usage for verdict in each]),
        events=sum((Counter(verdict.events) for verdict in each), Counter()),
        unknown_fields=_union(verdict.unknown_fields for verdict in each),
        flags=frozenset(flag for verdict in each for flag in verdict.flags),
        resets_at=last.resets_at,
        plan_used_percent=last.plan_used_percent,
        login_lost=last.login_lost,
    )


def _union(lists: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple(sorted({name for names in lists for name in names}))


def total_usage(usages: Sequence[Usage]) -> Usage:
    """A total with an unknown part is unknown."""
    columns = ([getattr(usage, name) for usage in usages] for name in _USAGE)
    return Usage(*(None if None in column else sum(column) for column in columns))


def receipt_facts(verdict: TurnVerdict, turns: Sequence[Turn], elapsed: float | None) -> Json:
    """Every receipt has the same keys, so those that only some attempts fill start empty."""
    return verdict.facts() | {
        "turns": len(turns) if turns else None,
        "exit_code": turns[-1].exit_code if turns else None,
        "stdout_sha256": sha256(b"".join(turn.stdout for turn in turns)) if turns else None,
        "timings": {
            "finished_at": utc_now(),
            "elapsed_ms": None if elapsed is None else round(elapsed * 1000),
        },
        "checks": {},
        "words": None,
        "outcome": None,
        "judge": None,
    }


def lost(status: Status, detail: str) -> Json:
    """The facts of an attempt of which nothing came back."""
    return receipt_facts(TurnVerdict((Reason(status, detail),)), (), None)


class Call:
    def __init__(
        self, frozen: Frozen, order: Order, grader: Grader, dialogue: "Conversation | None"
    ) -> None:
        self._order, self._grader, self._dialogue = order, grader, dialogue
        work, limits = order.work, frozen.design.config.limits
        self._flags: set[Flag] = set()
        if isinstance(work, SideCall):
            system, self.prompt = work.system, with_schema(work.prompt, work.schema)
            self.request = Request(system, work.schema, "direct", limits=limits)
            self.identity: Json = {"role": work.role, "about": work.about}
            self.inputs = _digests(Opening(system, self.prompt), work.schema)
            return
        grader.warm_up(work)
        source = frozen.source(work)
        config, message = source.config, source.message(work, order.previous_text)
        toolbox = dialogue.toolbox if dialogue and dialogue.toolbox.specs else None
        self.prompt = message.prompt
        self.request = Request(
            message.system,
            source.schema,
            config.answer_mode,
            config.formatter_tries,
            limits,
            toolbox,
            dialogue is not None,
        )
        self.identity = {"role": "trial", "about": _about(work)}
        self.inputs = _digests(message, source.schema) | _further_digests(source, work, order)
        for kind in source.kinds:
            self._flags.update(map(Flag, kind.flags(source, work, order.previous_text)))

    async def perform(self, driver: Driver) -> Returned:
        dialogue, start = self._dialogue, time.monotonic()
        async with driver.open(self.request) as session:
            if dialogue:
                await dialogue.play(session, self.prompt)
                turns, reasons = dialogue.turns, dialogue.reasons
            else:
                turns, reasons = [await session.send(self.prompt)], []
            verdict = overall(turns, [*reasons, *await session.finish()])
        elapsed = time.monotonic() - start
        files = {TRANSCRIPT: dialogue.transcript(self.request.system)} if dialogue else {}
        verdict, graded = self._grade(verdict.flagged(self._flags), files)
        facts = receipt_facts(verdict, turns, elapsed) | graded
        raw = _raw(turns, "")
        if dialogue and verdict.status is Status.ACCEPTED:
            facts["outcome"] = dialogue.outcome
        if dialogue and dialogue.judge:
            facts["judge"] = to_builtins(dialogue.judge.facts())
            raw |= _raw(dialogue.judge.turns, "judge-")
        return Returned(facts, files, raw)

    def _grade(self, verdict: TurnVerdict, files: dict[str, bytes]) -> tuple[TurnVerdict, Json]:
        """Adds the answer to `files`, and gives the receipt's `checks` and `words`."""
        work, text = self._order.work, verdict.text
        if verdict.status in FAILS:
            if isinstance(work, Trial):
                return verdict, {"checks": self._grader.failures(work, verdict.status)}
            return verdict, {"checks": {SCHEMA_CHECK: {"passed": False, "detail": verdict.status}}}
        if text is None:
            return verdict, {}
        if isinstance(work, SideCall):
            grade, answer = schema_check(work.schema)(text)
            checks, files[ANSWER] = {SCHEMA_CHECK: grade}, pretty(answer)
        else:
            try:
                checks, files[ANSWER] = self._grader.grade(work, text, files.get(TRANSCRIPT))
            except Exception as error:
                files[UNGRADED] = pretty({"text": text})
                cause = str(error) if isinstance(error, StudyCodeError) else repr(error)
                return verdict.rejected(Reason(Status.HARNESS_ERROR, scrub(cause))), {}
        if any(BY_AMENDED in grade for grade in checks.values()):
            verdict = verdict.flagged({Flag.AMENDED_CHECK})
        return verdict, {"checks": checks, "words": count_words(text)}


def _about(trial: Trial) -> Json:
    names = ("case", "arm", "repeat", "hop", "phase", "block")
    return {name: getattr(trial, name) for name in names}


def _digests(message: Opening, schema: Json | None) -> dict[str, str]:
    digests = {"system": sha256(message.system), "prompt": sha256(message.prompt)}
    return digests if schema is None else digests | {"schema": sha256(compact(schema))}


def _further_digests(source: Design, trial: Trial, order: Order) -> dict[str, str]:
    digests = {"previous_answer": order.previous_sha256} if order.previous_sha256 else {}
    return digests | {k: v for kind in source.kinds for k, v in kind.digests(source, trial).items()}


def _raw(turns: Sequence[Turn], prefix: str) -> dict[str, bytes]:
    raw: dict[str, bytes] = {}
    for number, turn in enumerate(turns, 1):
        name = prefix + (f"turn-{number:02}." if len(turns) > 1 else "")
        raw |= {f"{name}stdout.jsonl": turn.stdout, f"{name}stderr.txt": turn.stderr}
        if turn.rollout:
            raw[f"{name}rollout.jsonl"] = turn.rollout
    return raw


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
            "billing": source.client(name).billing,
            "client": to_builtins(readiness.facts),
            "requested": {"model": provider.model, "effort": provider.effort},
            "inputs": call.inputs,
            "inputs_sha256": sha256(compact(call.inputs)),
        }
        return Prepared(facts, forecasts, partial(call.perform, driver))

    def _dialogue(self, trial: Trial) -> "Conversation | None":
        source = self._frozen.source(trial)
        if not source.converses:
            return None
        from harness.judging.judge import Judge
        from harness.kinds.dialogue.play import Conversation
        from harness.kinds.dialogue.scene import load_tools

        judge = None
        if name := source.judge:
            limits = self._frozen.design.config.limits
            judge = Judge(name, self._drivers.get(name, source), limits, self._judge_slots[name])
        load_tools(source)  # a fault here is every trial's
        try:
            return Conversation(source, trial, judge)
        except StudyCodeError as error:
            raise UnsendableError(str(error)) from None
