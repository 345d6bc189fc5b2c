"""What an agent did, whichever client showed it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from harness.conversation import ToolCall, ToolResult


@dataclass(frozen=True)
class Action:
    turn: int
    call: ToolCall
    result: ToolResult | None = None
    """None if the agent was ended first."""


@dataclass
class Activity:
    turns: int = 0
    """The model's replies: one for each round of tool calls, and the last."""
    actions: dict[str, Action] = field(default_factory=dict)
    """In order, by the client's id for the call."""
    skills: set[str] = field(default_factory=set)
    """Those that the client loaded for the model."""

    def called(self, id_: str, call: ToolCall) -> None:
        self.actions[id_] = Action(self.turns, call)

    def answered(self, id_: str, result: ToolResult) -> None:
        """A further result of the same call is added to the first."""
        if action := self.actions.get(id_):
            if action.result:
                result = replace(result, text=f"{action.result.text}\n{result.text}")
            self.actions[id_] = replace(action, result=result)

    def masked(self, mask: Callable[[str], str]) -> "Activity":
        actions = [
            Action(
                action.turn,
                ToolCall(action.call.name, _masked(action.call.arguments, mask)),
                action.result and replace(action.result, text=mask(action.result.text)),
            )
            for action in self.actions.values()
        ]
        return Activity(self.turns, {str(n): a for n, a in enumerate(actions)}, self.skills)


def _masked(value: Any, mask: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {mask(key): _masked(inner, mask) for key, inner in value.items()}
    if isinstance(value, list):
        return [_masked(inner, mask) for inner in value]
    return mask(value) if isinstance(value, str) else value
