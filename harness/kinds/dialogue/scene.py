"""The scene of one attempt, which stays in its worker while setup, tools and counterpart act on it.

Each public function here is a job for that worker.
"""

import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec.structs import asdict

from harness.canonical import Json, compact
from harness.conversation import ToolCall, ToolResult, ToolSpec
from harness.kinds.dialogue.tools import Tool, is_workspace_name, load_tools
from harness.record.transcript import LoggedCall
from harness.settings import nearest
from harness.study.code import CODE_FILE, Hooks, StudyCodeError, confined
from harness.study.hooks import End, Scene, ToolError
from harness.study.worker_program import ask


class Snapshot(NamedTuple):
    """A copy of a scene's `state` and `files`, as the transcript will hold them."""

    state: Json | None
    files: dict[str, str]


class _NoVerdict(BaseException):
    """Ends the counterpart. Not an Exception, so that study code cannot swallow it by accident."""


@dataclass
class _Kept:
    scene: Scene
    tools: Mapping[str, Tool]
    done: set[str] = field(default_factory=set)
    may_ask: bool = False


def set_scene(
    hooks: Hooks,
    workspace: str,
    case: Mapping[str, str],
    arm: str | None,
    variables: dict[str, str],
) -> tuple[list[ToolSpec], Snapshot]:
    """Run the setup, and give the tools that it leaves on offer."""

    def judge(prompt: str, schema: Json) -> Any:
        if not hooks.kept.may_ask:
            raise RuntimeError("only the counterpart can ask a judge, which [dialogue] must name")
        _check_schema(json.dumps(schema))
        if not (verdict := ask(json.loads(json.dumps([prompt, schema])))):
            raise _NoVerdict
        return verdict[0]

    tools = load_tools(hooks, workspace)
    scene = Scene(dict(case), arm, variables, set(tools), judge)
    hooks.kept = kept = _Kept(scene, {})
    if setup := hooks.one("setup"):
        hooks.call(setup, scene)
    # A tool or a file that the model cannot reach would look like the model's failure.
    for name in scene.tools:
        if name not in tools:
            raise StudyCodeError(
                f"{CODE_FILE}: scene.tools has no {name!r}; {nearest(name, tools)}"
            )
    for name, text in scene.files.items():
        if not (isinstance(name, str) and is_workspace_name(name) and isinstance(text, str)):
            raise StudyCodeError(
                f"{CODE_FILE}: scene.files[{name!r}] must be text, under a name like 'notes/a.txt'"
            )
    kept.tools = {name: tool for name, tool in tools.items() if name in scene.tools}
    return [tool.spec for tool in kept.tools.values()], snapshot(hooks)


@functools.lru_cache(maxsize=64)  # a counterpart asks its few questions again and again
def _check_schema(text: str) -> None:
    from jsonschema import Draft202012Validator, validators

    schema = json.loads(text)
    validators.validator_for(schema, default=Draft202012Validator).check_schema(schema)


def snapshot(hooks: Hooks) -> Snapshot:
    if not hooks.kept:
        raise StudyCodeError(f"{CODE_FILE}: the process that held the scene has ended")
    try:
        return Snapshot(*json.loads(compact([hooks.kept.scene.state, hooks.kept.scene.files])))
    except (TypeError, ValueError) as error:
        raise StudyCodeError(f"{CODE_FILE}: scene.state and files must be JSON: {error}") from None


def use_tool(hooks: Hooks, call: ToolCall, turn: int) -> ToolResult:
    kept: _Kept = hooks.kept
    kept.scene.turn = turn
    try:
        with confined():
            result = ToolResult(_use(kept, call))
    except ToolError as error:
        result = ToolResult(str(error) or "Refused.", is_error=True)
    except BaseException as error:
        raise hooks.blame(error) from None
    kept.scene.calls.append(asdict(LoggedCall.of(turn, call, result)))
    return result


def _use(kept: _Kept, call: ToolCall) -> str:
    if not (tool := kept.tools.get(call.name)):
        raise ToolError(f"There is no tool {call.name}.")
    if tool.once in kept.done:
        raise ToolError("Refused: this can be done only once, and it has been done.")
    value = tool.function(kept.scene, **tool.arguments(call.arguments))
    if tool.once:
        kept.done.add(tool.once)
    # Each CLI puts words of its own in place of an empty result.
    if value is None or isinstance(value, str):
        return str.__str__(value) if value and value.strip() else "(no output)"
    return json.dumps(value, ensure_ascii=False)


def counter(hooks: Hooks, reply: str, turn: int, has_judge: bool) -> str | End | None:
    """The counterpart's move, or None if it has none because the judge gave no verdict."""
    kept: _Kept = hooks.kept
    if not (counterpart := hooks.one("counterpart")):
        return End("answered")
    kept.scene.turn, kept.may_ask = turn, has_judge
    try:
        move = hooks.call(counterpart, kept.scene, reply)
    except StudyCodeError as error:
        if isinstance(error.__cause__, _NoVerdict):
            return None
        raise
    finally:
        kept.may_ask = False
    snapshot(hooks)
    said = move.outcome if isinstance(move, End) else move
    if not (isinstance(said, str) and said.strip()):
        raise StudyCodeError(f"{CODE_FILE}: the counterpart must return a message or End(outcome)")
    return End(str.__str__(said)) if isinstance(move, End) else str.__str__(said)
