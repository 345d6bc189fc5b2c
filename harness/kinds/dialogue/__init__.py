"""Dialogues: the model takes turns with the study's counterpart, and may use the study's tools."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from harness.errors import InputError
from harness.settings import Count, check_known
from harness.study.code import StudyCodeError
from harness.study.config import Config
from harness.study.design import Design, Kind


class Dialogue(Kind, frozen=True):
    table: ClassVar = "dialogue"
    hooks: ClassVar = ("tool", "setup", "counterpart")
    converses: ClassVar = True

    max_turns: Count = 1
    judge: str | None = None
    workspace: Literal["none", "read", "write"] = "none"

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

    def vet(self, design: Design) -> None:
        from harness.kinds.dialogue.scene import set_scene

        code = design.code
        # Once a phase has begun its setup cannot be mended, so it is tried now for every trial.
        for trial in design.distinct_trials:
            try:
                set_scene(design, trial)
            except StudyCodeError as error:
                raise InputError(f"{error}, in the setup of {trial.id}") from None
        if self.max_turns > 1 and not code.one("counterpart"):
            raise ValueError(
                "dialogue: more than one turn needs a @harness.counterpart in study.py"
            )
        if code.one("counterpart") is None and self.judge:
            raise ValueError("dialogue: a judge is called by a @harness.counterpart in study.py")
