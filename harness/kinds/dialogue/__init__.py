"""Dialogues: the model takes turns with the study's counterpart, and may use the study's tools.

`play` takes the turns, and keeps the log that is graded. The study's own code acts on a `scene`,
which stays in one worker process for the length of the attempt.
"""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, ClassVar, Literal

from harness.conversation import ToolSpec
from harness.errors import InputError
from harness.settings import Count, check_known
from harness.study.code import CODE_FILE, Hooks, StudyCodeError
from harness.study.config import Config
from harness.study.design import Design, Kind
from harness.study.grid import Trial

if TYPE_CHECKING:
    from harness.kinds.dialogue.scene import Snapshot
    from harness.report.section import Section
    from harness.run.local import Local, Play
    from harness.study.worker import Worker


class Dialogue(Kind, frozen=True):
    table: ClassVar = "dialogue"
    hooks: ClassVar = ("tool", "setup", "counterpart")
    converses: ClassVar = True

    max_turns: Count = 1
    judge: str | None = None
    workspace: Literal["none", "read", "write"] = "none"

    @staticmethod
    def section() -> "type[Section]":
        from harness.kinds.dialogue.section import DialogueSection

        return DialogueSection

    def most_turns(self) -> int:
        return self.max_turns

    def judged_by(self) -> str | None:
        return self.judge

    def check_settings(self, config: Config, kinds: Sequence[Kind]) -> None:
        if any(kind.planned_hops() for kind in kinds):
            raise ValueError("a study is a chain or a dialogue, not both")
        if config.schema:
            raise ValueError("a dialogue takes no schema; give it a tool that takes the answer")
        check_known("dialogue.judge", filter(None, [self.judge]), config.all_providers)

    def vet(self, design: Design, worker: "Worker") -> None:
        self.load_tools(design, worker)
        # Once a phase has begun its setup cannot be mended, so it is tried now for every trial.
        for trial in design.distinct_trials:
            try:
                self.set_scene(design, trial, worker)
            except StudyCodeError as error:
                raise InputError(f"{error}, in the setup of {trial.id}") from None
        has_counterpart = "counterpart" in worker.run(CODE_FILE, design.code, Hooks.names)
        if self.max_turns > 1 and not has_counterpart:
            raise ValueError(
                "dialogue: more than one turn needs a @harness.counterpart in study.py"
            )
        if self.judge and not has_counterpart:
            raise ValueError("dialogue: a judge is called by a @harness.counterpart in study.py")

    def load_tools(self, design: Design, worker: "Worker") -> None:
        from harness.kinds.dialogue.tools import check_tools

        worker.run(CODE_FILE, design.code, check_tools, self.workspace)

    def set_scene(
        self, design: Design, trial: Trial, worker: "Worker"
    ) -> tuple[list[ToolSpec], "Snapshot"]:
        from harness.kinds.dialogue.scene import set_scene

        arm = design.config.authored_arm(trial.arm)
        told = design.cases[trial.case].cells, arm, design.variables(trial)
        return worker.run("the setup", design.code, set_scene, self.workspace, *told)

    def offered_tools(self, design: Design, trial: Trial, worker: "Worker") -> list[ToolSpec]:
        return self.set_scene(design, trial, worker)[0]

    def play(
        self, local: "Local", design: Design, trial: Trial
    ) -> AbstractAsyncContextManager["Play"]:
        from harness.kinds.dialogue.play import conversation

        return conversation(self, local, design, trial)
