"""One dialogue: the model and the study's counterpart take turns, with tools between them."""

import json
from collections.abc import Collection
from typing import Any

import anyio.from_thread
import anyio.to_thread

from harness.canonical import Json, compact, pretty
from harness.drivers.contract import Session, Turn
from harness.running.judge import Judge, NoVerdict
from harness.running.toolbox import StudyToolbox, disagreements
from harness.settings import nearest
from harness.streams.scrub import scrub
from harness.streams.verdict import Reason, Status
from harness.study.code import FILE, StudyCodeError
from harness.study.config import Dialogue as Settings
from harness.study.design import Design
from harness.study.grid import Trial
from harness.study.hooks import End, Scene
from harness.study.tools import is_workspace_name, load_tools

ANSWERED, TURN_CAP = "answered", "turn-cap"


class Dialogue:
    """Making one runs the study's setup, so a fault there is found before the call."""

    def __init__(self, design: Design, trial: Trial, judge: Judge | None) -> None:
        self._code, self.judge = design.code, judge
        self._settings = design.config.dialogue or Settings()
        tools, cells = load_tools(design), dict(design.cases[trial.case].cells)
        self._scene = Scene(cells, trial.arm, design.variables(trial), set(tools), self._ask_judge)
        if setup := self._code.one("setup"):
            self._code.call(setup, self._scene)
        _vet_setup(self._scene, tools)
        self._workspace = dict(self._scene.files)
        self._state()
        self.toolbox = StudyToolbox(tools, self._scene, self._code)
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
        self._state()
        said = move.outcome if isinstance(move, End) else move
        if not (isinstance(said, str) and said.strip()):
            raise StudyCodeError(f"{FILE}: the counterpart must return a message or End(outcome)")
        return move if isinstance(move, End) else said

    def _ask_judge(self, prompt: str, schema: Json) -> Any:
        if not (self.judge and self._between_turns):
            raise RuntimeError("only the counterpart can ask a judge, which [dialogue] must name")
        return anyio.from_thread.run(self.judge.ask, prompt, schema, self._scene.turn)

    def _state(self) -> Json:
        try:
            held = {"state": self._scene.state, "files": self._scene.files}
            plain: Json = json.loads(compact(held))
        except (TypeError, ValueError) as error:
            raise StudyCodeError(f"{FILE}: scene.state and files must be JSON: {error}") from None
        return plain

    def transcript(self, system: str) -> bytes:
        """All that regrading and a second reading need."""
        try:
            final = self._state()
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


def _vet_setup(scene: Scene, tools: Collection[str]) -> None:
    """A tool or a file that the model cannot reach would look like the model's failure."""
    for name in scene.tools:
        if name not in tools:
            raise StudyCodeError(f"{FILE}: scene.tools has no {name!r}; {nearest(name, tools)}")
    for name, text in scene.files.items():
        if not (isinstance(name, str) and is_workspace_name(name) and isinstance(text, str)):
            raise StudyCodeError(
                f"{FILE}: scene.files[{name!r}] must be text, under a name like 'notes/a.txt'"
            )
