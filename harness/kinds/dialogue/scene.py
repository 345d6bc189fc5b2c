"""A dialogue's tools: the study's typed functions, and the ready-made ones for its workspace."""

import functools
import inspect
import json
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import pydantic

from harness.canonical import Json, compact
from harness.conversation import ToolCall, ToolResult, ToolSpec
from harness.drivers.streams.scrub import scrub
from harness.errors import InputError
from harness.kinds.dialogue import Dialogue
from harness.record.status import Reason, Status
from harness.settings import nearest
from harness.study.code import CODE_FILE, Code, StudyCodeError, confined
from harness.study.design import Design
from harness.study.grid import Trial
from harness.study.hooks import ONCE, Scene, ToolError

_WORKSPACE_CHARACTERS = 4_000_000
_LONGEST_FAULT = 2_000  # Claude Code cuts a long error short, which would lose the attempt.


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    function: Callable[..., object]
    parameters: type[pydantic.BaseModel]
    once: str | None

    def arguments(self, given: dict[str, Any]) -> dict[str, Any]:
        """The model's arguments as the function's own types. Raises ToolError."""
        try:
            parsed = self.parameters.model_validate_json(json.dumps(given))
        except pydantic.ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise ToolError(f"Invalid arguments. {'; '.join(faults)}"[:_LONGEST_FAULT]) from None
        return {name.removeprefix("p_"): value for name, value in parsed}


@functools.cache
def load_tools(design: Design) -> dict[str, Tool]:
    access = (design.kind(Dialogue) or Dialogue()).workspace
    tools: dict[str, Tool] = {}
    for function in (*_READY_MADE[access], *design.code.all("tool").values()):
        if function.__name__ in tools:
            raise InputError(f"{CODE_FILE}: the workspace already has a tool {function.__name__}")
        tools[function.__name__] = _describe(function)
    return tools


def _describe(function: Callable[..., object]) -> Tool:
    name, description = function.__name__, inspect.getdoc(function)
    where = f"{CODE_FILE}: the tool {name}"
    parameters = list(inspect.signature(function).parameters.values())
    if not description:
        raise InputError(f"{where} needs a docstring, which is what the model reads")
    if not name.isascii() or len(name) > 48 or inspect.iscoroutinefunction(function):
        raise InputError(f"{where} must be a plain function, named in up to 48 ASCII characters")
    if any(p.kind not in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) for p in parameters[1:]):
        raise InputError(f"{where} must take each argument by name, with no *, ** or / form")
    try:
        hints = typing.get_type_hints(function, include_extras=True)
        if not parameters or hints.get(parameters[0].name, Scene) is not Scene:
            raise InputError(f"{where} must take `scene: harness.Scene` first")
        # Prefixed, so that a parameter may be called `schema` or `copy`, as pydantic's own are.
        fields: dict[str, Any] = {
            f"p_{p.name}": (
                hints[p.name],
                pydantic.Field(... if p.default is p.empty else p.default, alias=p.name),
            )
            for p in parameters[1:]
        }
        model = pydantic.create_model(name, __config__={"extra": "forbid"}, **fields)
        schema = model.model_json_schema()
    except KeyError as error:
        raise InputError(f"{where} needs a type for its parameter {error}") from None
    except (NameError, pydantic.PydanticUserError) as error:
        raise InputError(f"{where} has a type that JSON cannot carry: {error}") from None
    for node in (schema, *schema["properties"].values()):
        node.pop("title", None)
    return Tool(ToolSpec(name, description, schema), function, model, getattr(function, ONCE, None))


def list_files(scene: Scene) -> str:
    """List the files in your workspace."""
    return "\n".join(sorted(scene.files)) or "The workspace is empty."


def read_file(scene: Scene, path: str) -> str:
    """Read a file in your workspace."""
    if (name := _workspace_name(path)) not in scene.files:
        raise ToolError("There is no such file.")
    return scene.files[name]


def write_file(scene: Scene, path: str, text: str) -> str:
    """Create or replace a file in your workspace."""
    name = _workspace_name(path)
    others = sum(len(held) for other, held in scene.files.items() if other != name)
    if others + len(text) > _WORKSPACE_CHARACTERS:
        raise ToolError("The workspace is full.")
    scene.files[name] = text
    return f"Wrote {name}."


def is_workspace_name(name: str) -> bool:
    """Whether it is in the one form under which the tools look a file up."""
    path = PurePosixPath(name)
    inside = bool(path.parts) and not path.is_absolute() and ".." not in path.parts
    return inside and path.as_posix() == name


def _workspace_name(path: str) -> str:
    if not is_workspace_name(name := PurePosixPath(path).as_posix()):
        raise ToolError("That is not a file name inside the workspace.")
    return name


_READY_MADE: dict[str, tuple[Callable[..., object], ...]] = {
    "none": (),
    "read": (list_files, read_file),
    "write": (list_files, read_file, write_file),
}


def no_judge(prompt: str, schema: Json) -> Any:
    raise RuntimeError("only the counterpart can ask a judge, which [dialogue] must name")


def set_scene(design: Design, trial: Trial, judge: Callable[[str, Json], Any] = no_judge) -> Scene:
    tools, cells = load_tools(design), dict(design.cases[trial.case].cells)
    scene = Scene(cells, trial.arm, design.variables(trial), set(tools), judge)
    if setup := design.code.one("setup"):
        design.code.call(setup, scene)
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
    snapshot(scene)
    return scene


def snapshot(scene: Scene) -> Json:
    """A copy of its `state` and `files`, as the transcript will hold them."""
    try:
        plain: Json = json.loads(compact({"state": scene.state, "files": scene.files}))
    except (TypeError, ValueError) as error:
        raise StudyCodeError(f"{CODE_FILE}: scene.state and files must be JSON: {error}") from None
    return plain


class StudyToolbox:
    def __init__(self, tools: Mapping[str, Tool], scene: Scene, code: Code) -> None:
        self._tools = {name: tool for name, tool in tools.items() if name in scene.tools}
        self._scene, self._code = scene, code
        self._done: set[str] = set()
        self._fault: StudyCodeError | None = None
        self.log: list[Json] = []
        """Study code sees only copies of these entries."""

    @property
    def specs(self) -> Sequence[ToolSpec]:
        return [tool.spec for tool in self._tools.values()]

    def call(self, call: ToolCall) -> ToolResult:
        try:
            with confined():
                result = ToolResult(self._use(call))
        except ToolError as error:
            result = ToolResult(str(error) or "Refused.", is_error=True)
        except (Exception, SystemExit) as error:
            self._fault = self._fault or self._code.blame(error)
            result = ToolResult("The tool is broken. Stop here.", is_error=True)
        entry = {"turn": self._scene.turn, "name": call.name, "arguments": call.arguments}
        self.log.append(entry | {"result": result.text, "is_error": result.is_error})
        self._scene.calls.append(json.loads(json.dumps(self.log[-1])))
        return result

    def _use(self, call: ToolCall) -> str:
        if not (tool := self._tools.get(call.name)):
            raise ToolError(f"There is no tool {call.name}.")
        if tool.once in self._done:
            raise ToolError("Refused: this can be done only once, and it has been done.")
        value = tool.function(self._scene, **tool.arguments(call.arguments))
        if tool.once:
            self._done.add(tool.once)
        # Each CLI puts words of its own in place of an empty result.
        if value is None or isinstance(value, str):
            return value if value and value.strip() else "(no output)"
        return json.dumps(value, ensure_ascii=False)

    def calls_in(self, turn: int) -> list[Json]:
        return [entry for entry in self.log if entry["turn"] == turn]

    def faults(self) -> Iterator[Reason]:
        if self._fault:
            yield Reason(Status.HARNESS_ERROR, scrub(str(self._fault)))


def disagreements(
    logged: Sequence[Json], shown: Sequence[tuple[ToolCall, ToolResult]]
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
            yield Reason(Status.HARNESS_ERROR, f"a call to {entry['name']} was served, but {fault}")
    for call, _ in unmatched:
        yield Reason(Status.HARNESS_ERROR, f"a call to {call.name} never reached the tool server")


def _is_same_call(entry: Json, call: ToolCall, shown: ToolResult) -> bool:
    """Claude Code reshapes arguments that are no object, so a refusal is known by its words too."""
    if call.name != entry["name"]:
        return False
    same_refusal = entry["is_error"] and _arrived(entry, shown)
    return same_refusal or _well_formed(call.arguments) == _well_formed(entry["arguments"])


def _well_formed(arguments: Json) -> object:
    """With each lone surrogate replaced, as a CLI does on the way to the tool server."""
    data = json.dumps(arguments, ensure_ascii=False).encode("utf-16", "surrogatepass")
    return json.loads(data.decode("utf-16", "replace"))


def _arrived(entry: Json, shown: ToolResult) -> bool:
    """A CLI may put words around a result, but a success must not reach the model as an error."""
    return entry["result"].strip() in shown.text and (entry["is_error"] or not shown.is_error)
