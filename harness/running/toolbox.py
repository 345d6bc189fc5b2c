"""One attempt's tools, and the log of their use that is graded."""

import json
from collections.abc import Iterator, Mapping, Sequence

from harness.canonical import Json
from harness.conversation import ToolCall, ToolResult, ToolSpec
from harness.streams.scrub import scrub
from harness.streams.verdict import Reason, Status
from harness.study.code import Code, StudyCodeError
from harness.study.confinement import confined
from harness.study.hooks import Scene, ToolError
from harness.study.tools import Tool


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
