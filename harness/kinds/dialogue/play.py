"""One dialogue: the model and the study's counterpart take turns, with tools between them."""

from typing import Any

import anyio.from_thread
import anyio.to_thread

from harness.canonical import Json, pretty
from harness.drivers.protocol import Session, Turn
from harness.drivers.streams.scrub import scrub
from harness.judging.judge import Judge, NoVerdict
from harness.kinds.dialogue import Dialogue
from harness.kinds.dialogue.scene import (
    StudyToolbox,
    disagreements,
    load_tools,
    no_judge,
    set_scene,
    snapshot,
)
from harness.record.status import Reason, Status
from harness.study.code import CODE_FILE, StudyCodeError
from harness.study.design import Design
from harness.study.grid import Trial
from harness.study.hooks import End

ANSWERED, TURN_CAP = "answered", "turn-cap"


class Conversation:
    """Making one runs the study's setup, so a fault there is found before the call."""

    def __init__(self, design: Design, trial: Trial, judge: Judge | None) -> None:
        self._code, self.judge = design.code, judge
        self._settings = design.kind(Dialogue) or Dialogue()
        self._scene = set_scene(design, trial, self._ask_judge)
        self._workspace = dict(self._scene.files)
        self.toolbox = StudyToolbox(load_tools(design), self._scene, self._code)
        self._exchanges: list[Json] = []
        self._between_turns = False
        self.turns: list[Turn] = []
        self.reasons: list[Reason] = []
        self.outcome: str | None = None

    async def play(self, session: Session, prompt: str) -> None:
        try:
            for number in range(1, self._settings.max_turns + 1):
                reply = await self._take_turn(session, number, prompt)
                if reply is None:
                    return
                move = await self._counter(reply)
                if isinstance(move, End):
                    self.outcome = move.outcome
                    return
                prompt = move
            self.outcome = TURN_CAP
        except StudyCodeError as error:
            self.reasons.append(Reason(Status.HARNESS_ERROR, scrub(str(error))))
        except NoVerdict:
            self.reasons += self.judge.reasons if self.judge else []

    async def _take_turn(self, session: Session, number: int, prompt: str) -> str | None:
        self._scene.turn = number
        self.turns.append(turn := await session.send(prompt))
        verdict, calls = turn.verdict, self.toolbox.calls_in(number)
        self.reasons += self.toolbox.faults()
        if not verdict.reasons:
            self.reasons += disagreements(calls, verdict.calls)
        said = {"prompt": prompt, "reply": verdict.text, "usage": vars(verdict.usage)}
        self._exchanges.append(said | {"calls": calls})
        return None if self.reasons else verdict.text

    async def _counter(self, reply: str) -> str | End:
        if not (counterpart := self._code.one("counterpart")):
            return End(ANSWERED)
        arguments = (counterpart, self._scene, reply)
        if self.judge:  # In a thread, so that plain study code can wait for the verdict.
            self._between_turns = True
            move = await anyio.to_thread.run_sync(self._code.call, *arguments)
            self._between_turns = False
        else:
            move = self._code.call(*arguments)
        snapshot(self._scene)
        said = move.outcome if isinstance(move, End) else move
        if not (isinstance(said, str) and said.strip()):
            raise StudyCodeError(
                f"{CODE_FILE}: the counterpart must return a message or End(outcome)"
            )
        return move if isinstance(move, End) else said

    def _ask_judge(self, prompt: str, schema: Json) -> Any:
        if not (self.judge and self._between_turns):
            return no_judge(prompt, schema)
        return anyio.from_thread.run(self.judge.ask, prompt, schema, self._scene.turn)

    def transcript(self, system: str) -> bytes:
        """All that regrading and a second reading need."""
        try:
            final = snapshot(self._scene)
        except StudyCodeError:  # `reasons` has it already, or the turn was lost anyway
            final = {"state": None, "files": {}}
        verdicts = self.judge.log if self.judge else []
        turns = [
            exchange | {"judgements": [entry for entry in verdicts if entry["turn"] == number]}
            for number, exchange in enumerate(self._exchanges, 1)
        ]
        written = {n: text for n, text in final["files"].items() if self._workspace.get(n) != text}
        return pretty(
            {
                "system": system,
                "tools": [vars(spec) for spec in self.toolbox.specs],
                "workspace": self._workspace,
                "turns": turns,
                "written": written,
                "state": final["state"],
                "outcome": self.outcome,
            }
        )
