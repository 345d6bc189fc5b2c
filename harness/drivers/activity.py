"""What an agent did, whichever client showed it. Times are Unix seconds, and are not recorded."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any

from harness.conversation import ToolCall, ToolResult
from harness.drivers.skills import Skill, SkillReading, folder_names
from harness.record.transcript import Command, LoggedCall

_UNANSWERED = ToolResult("(The agent was ended before this call returned.)", is_error=True)
_KEPT_OUTPUT = 2000


@dataclass
class Execution:
    """A shell command that was started."""

    line: str
    exit_code: int | None = None
    output: str = ""
    folder: str | None = None
    ended_at: float | None = None
    """None if it never ended, or if the client does not say when."""

    def end(self, exit_code: int | None, output: str, at: float | None) -> None:
        self.exit_code, self.output, self.ended_at = exit_code, output, at

    def masked(self, mask: Callable[[str], str]) -> "Execution":
        folder = self.folder and mask(self.folder)
        return replace(self, line=mask(self.line), output=mask(self.output), folder=folder)

    def logged(self) -> Command:
        return Command(self.line, self.exit_code, self.output[-_KEPT_OUTPUT:], self.folder)


@dataclass
class Action:
    """One call to a tool."""

    turn: int
    call: ToolCall
    result: ToolResult | None = None
    """None if the agent was ended first."""
    ended_at: float | None = None
    refused: bool = False
    commands: list[Execution] = field(default_factory=list)
    skills: set[str] = field(default_factory=set)
    """Those whose text reached the model by this call."""

    def fail(self) -> None:
        self.result = self.result and replace(self.result, is_error=True)

    def refuse(self) -> None:
        """Note that the client ran nothing for this call."""
        self.refused, self.commands = True, []
        self.fail()

    def masked(self, mask: Callable[[str], str]) -> "Action":
        return replace(
            self,
            call=ToolCall(self.call.name, _masked(self.call.arguments, mask)),
            result=self.result and replace(self.result, text=mask(self.result.text)),
            commands=[command.masked(mask) for command in self.commands],
        )

    def logged(self) -> LoggedCall:
        result = self.result or _UNANSWERED
        return LoggedCall(
            self.turn,
            self.call.name,
            self.call.arguments,
            result.text,
            result.is_error,
            refused=self.refused,
            commands=tuple(command.logged() for command in self.commands),
            skills=tuple(sorted(self.skills)),
        )


@dataclass
class Activity:
    offered: tuple[Skill, ...] = ()
    """The skills in its workspace."""
    turns: int = 0
    """The model's replies: one for each round of tool calls, and the last."""
    actions: dict[str, Action] = field(default_factory=dict)
    """In order, by the client's id for the call."""
    skills: set[str] = field(default_factory=set)
    """The folders of the skills whose text has reached the model."""

    def __post_init__(self) -> None:
        self._reading = SkillReading(self.offered)

    def called(self, id_: str, call: ToolCall) -> Action:
        self.actions[id_] = Action(self.turns, call)
        return self.actions[id_]

    def answered(self, id_: str, result: ToolResult, at: float | None) -> None:
        """A further result of the same call is added to the first."""
        action = self.actions[id_]
        for name in self._reading.completed_by(str(action.call.arguments), result.text):
            self.loaded(name, id_)
        if action.result:
            result = replace(result, text=f"{action.result.text}\n{result.text}")
        action.result, action.ended_at = result, at

    def loaded(self, name: str, id_: str | None = None) -> None:
        """Note that a skill's text has reached the model, by a call or else with the prompt."""
        new = folder_names(self.offered, name) - self.skills
        self.skills |= new
        if id_ in self.actions:
            self.actions[id_].skills |= new

    def has_loaded(self, names: Collection[str] | None) -> bool:
        """Whether there are such skills, and the text of each has reached the model."""
        if not names:
            return False
        return all(folder_names(self.offered, name) & self.skills for name in names)

    def masked(self, mask: Callable[[str], str]) -> "Activity":
        actions = {str(n): action.masked(mask) for n, action in enumerate(self.actions.values())}
        return replace(self, actions=actions)


def _masked(value: Any, mask: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {mask(key): _masked(inner, mask) for key, inner in value.items()}
    if isinstance(value, list):
        return [_masked(inner, mask) for inner in value]
    return mask(value) if isinstance(value, str) else value
