"""One dialogue: the model and the study's counterpart take turns, with tools between them."""

import json
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import anyio.from_thread
from msgspec import structs

from harness.canonical import Json
from harness.conversation import ToolCall, ToolResult, ToolSpec
from harness.drivers.protocol import Request, Session, Turn
from harness.drivers.streams.scrub import scrub
from harness.errors import UnsendableError
from harness.kinds.dialogue import Dialogue, scene
from harness.kinds.dialogue.judge import Judge, NoVerdict
from harness.kinds.dialogue.scene import Snapshot
from harness.record.status import Reason, Status
from harness.record.transcript import Exchange, LoggedCall, Transcript
from harness.run.call import CallResult
from harness.run.local import Local, Play
from harness.study.code import CODE_FILE, StudyCode, StudyCodeError
from harness.study.design import Design
from harness.study.grid import Trial
from harness.study.hooks import End
from harness.study.worker import Worker, off_loop

TURN_CAP = "turn-cap"


@asynccontextmanager
async def conversation(
    settings: Dialogue, local: Local, design: Design, trial: Trial
) -> AsyncIterator[Play]:
    """The study's setup runs now, so that a fault there is found before the call."""
    judge = None
    if name := settings.judge:
        limits = local.frozen.design.config.limits
        judge = Judge(name, local.drivers.get(name, design), limits, local.slots[name])
    with local.workers.lent() as worker:
        await off_loop(settings.load_tools, design, worker)  # a fault here is every trial's
        try:
            specs, opening = await off_loop(settings.set_scene, design, trial, worker)
        except StudyCodeError as error:
            raise UnsendableError(str(error)) from None
        yield Conversation(settings, StudyToolbox(specs, worker, design.code), opening, judge)


class StudyToolbox:
    """One attempt's tools, and the log of their use that is graded."""

    def __init__(self, specs: Sequence[ToolSpec], worker: Worker, code: StudyCode) -> None:
        self.specs, self.worker, self.code = specs, worker, code
        self.turn = 0
        self.log: list[LoggedCall] = []
        self.fault: str | None = None
        self.unfinished: str | None = None
        """The tool that is running, or that was when it was ended."""

    def call(self, call: ToolCall) -> ToolResult:
        result = ToolResult("The tool is broken. Stop here.", is_error=True)
        if not (self.fault or self.unfinished):
            self.unfinished = what = f"the tool {call.name}"
            try:
                result = self.worker.run(what, self.code, scene.use_tool, call, self.turn)
            except StudyCodeError as error:
                self.fault = str(error)
            self.unfinished = None
        self.log.append(LoggedCall.of(self.turn, call, result))
        return result


class Conversation(Play):
    def __init__(
        self, settings: Dialogue, toolbox: StudyToolbox, opening: Snapshot, judge: Judge | None
    ) -> None:
        self._settings, self._toolbox, self._judge = settings, toolbox, judge
        self._workspace = opening.files
        self._system = ""
        self._exchanges: list[Exchange] = []
        self._turns: list[Turn] = []
        self._reasons: list[Reason] = []

    async def prepare(self, request: Request) -> tuple[Request, dict[str, str | None]]:
        self._system, toolbox = request.system, self._toolbox if self._toolbox.specs else None
        forecasts = {self._judge.name: await self._judge.prepare()} if self._judge else {}
        return replace(request, toolbox=toolbox, dialogue=True), forecasts

    async def converse(self, session: Session, prompt: str) -> CallResult:
        outcome, judge = None, self._judge
        try:
            outcome = await self._play(session, prompt)
        except StudyCodeError as error:
            self._reasons.append(Reason(Status.HARNESS_ERROR, scrub(str(error))))
        return CallResult(
            self._turns,
            self._reasons + (judge.reasons if judge else []),
            outcome=outcome,
            transcript=await self._transcript(outcome),
            judge=judge.facts() if judge else None,
            judge_turns=judge.turns if judge else (),
        )

    async def _play(self, session: Session, prompt: str) -> str | None:
        """The outcome, unless something went wrong."""
        toolbox = self._toolbox
        counter = partial(toolbox.worker.run, answer=self._ask_judge)
        for toolbox.turn in range(1, self._settings.max_turns + 1):
            if (reply := await self._take_turn(session, prompt)) is None:
                return None
            told = reply, toolbox.turn, self._judge is not None
            move = await off_loop(counter, "the counterpart", toolbox.code, scene.counter, *told)
            if not isinstance(move, str):
                return move.outcome if isinstance(move, End) else None
            prompt = move
        return TURN_CAP

    async def _take_turn(self, session: Session, prompt: str) -> str | None:
        turn, toolbox = await session.send(prompt), self._toolbox
        verdict, fault = turn.verdict, toolbox.fault
        if tool := toolbox.unfinished:
            toolbox.worker.interrupt()
            fault = (
                f"{tool} did not finish within its turn; mend it, or raise limits.timeout_seconds"
            )
        if fault:  # it is then the study's code that used up the time, and not the model
            own = tuple(each for each in verdict.reasons if each.status is not Status.TIMEOUT)
            turn = replace(turn, verdict=replace(verdict, reasons=own))
            self._reasons.append(Reason(Status.HARNESS_ERROR, scrub(fault)))
        self._turns.append(turn)
        calls = [entry for entry in toolbox.log if entry.turn == toolbox.turn]
        if not verdict.reasons:
            self._reasons += disagreements(calls, verdict.calls)
        self._exchanges.append(Exchange(prompt, verdict.text, verdict.usage, tuple(calls)))
        return None if self._reasons else verdict.text

    def _ask_judge(self, question: tuple[str, Json]) -> list[Any]:
        """In the thread that waits for the counterpart. The list is empty if no verdict came."""
        assert self._judge
        try:
            return [anyio.from_thread.run(self._judge.ask, *question, self._toolbox.turn)]
        except NoVerdict:
            return []

    async def _transcript(self, outcome: str | None) -> Transcript:
        """Gather all that regrading and a second reading need."""
        toolbox = self._toolbox
        try:
            final = await off_loop(toolbox.worker.run, CODE_FILE, toolbox.code, scene.snapshot)
        except StudyCodeError:  # `reasons` has it already, or the turn was lost anyway
            final = Snapshot(None, {})
        asked = self._judge.log if self._judge else []
        turns = (
            structs.replace(
                exchange, judgements=tuple(each for each in asked if each.turn == number)
            )
            for number, exchange in enumerate(self._exchanges, 1)
        )
        return Transcript(
            system=self._system,
            turns=tuple(turns),
            outcome=outcome,
            tools=tuple(toolbox.specs),
            workspace=self._workspace,
            written={n: text for n, text in final.files.items() if self._workspace.get(n) != text},
            state=final.state,
        )


def disagreements(
    logged: Sequence[LoggedCall], shown: Sequence[tuple[ToolCall, ToolResult]]
) -> Iterator[Reason]:
    """Where the harness's log and the client's stream tell different stories of one turn."""
    unmatched = list(shown)  # in any order, since a model may call several tools at once
    for entry in logged:
        same = [pair for pair in unmatched if _is_same_call(entry, *pair)]
        whole = [pair for pair in same if _arrived(entry, pair[1])]
        if same:
            unmatched.remove((whole or same)[0])
        if not whole:
            fault = "its result did not arrive whole" if same else "the stream does not show it"
            yield Reason(Status.HARNESS_ERROR, f"a call to {entry.name} was served, but {fault}")
    for call, _ in unmatched:
        yield Reason(Status.HARNESS_ERROR, f"a call to {call.name} never reached the tool server")


def _is_same_call(entry: LoggedCall, call: ToolCall, shown: ToolResult) -> bool:
    """Claude Code reshapes arguments that are no object, so a refusal is known by its words too."""
    if call.name != entry.name:
        return False
    same_refusal = entry.is_error and _arrived(entry, shown)
    return same_refusal or _well_formed(call.arguments) == _well_formed(entry.arguments)


def _well_formed(arguments: Json) -> object:
    """With each lone surrogate replaced, as a CLI does on the way to the tool server."""
    data = json.dumps(arguments, ensure_ascii=False).encode("utf-16", "surrogatepass")
    return json.loads(data.decode("utf-16", "replace"))


def _arrived(entry: LoggedCall, shown: ToolResult) -> bool:
    """A CLI may put words around a result, but a success must not reach the model as an error."""
    return entry.result.strip() in shown.text and (entry.is_error or not shown.is_error)
