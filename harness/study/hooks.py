"""The decorators and types with which `study.py` takes part. Each returns its function as is."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar, overload

from harness.conversation import Script

ROLE = "__harness_role__"
ONCE = "__harness_once__"

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Answer:
    """What a check is given. It is rebuilt from the record alone, so grading can be repeated."""

    text: str
    """The whole answer; in a dialogue, the last reply."""
    case: Mapping[str, str]
    """The case's cells by column, `id` among them."""
    arm: str | None = None
    hop: int | None = None
    value: Any = None
    """The parsed answer, where the study has a schema."""
    transcript: dict[str, Any] | None = None
    """A dialogue's or an agent's `transcript.json`."""
    diff: str | None = None
    """An agent's `changes.diff`."""


class ToolError(Exception):
    """Raised by a tool to refuse a call. The model reads the message, and may try again."""


@dataclass(frozen=True)
class End:
    """Returned by the counterpart to end a dialogue."""

    outcome: str


@dataclass
class Scene:
    """One attempt at a dialogue, as its setup, tools and counterpart see it. The model does not."""

    case: Mapping[str, str]
    arm: str | None
    variables: Mapping[str, str]
    tools: set[str]
    """The names of the tools on offer. The setup may remove some."""
    judge: Callable[[str, dict[str, Any]], Any]
    """`judge(prompt, schema)`, from the counterpart: a checked verdict from a fresh context."""
    files: dict[str, str] = field(default_factory=dict)
    """The workspace, by file name. It lives in memory, so no path can lead out of it."""
    state: dict[str, Any] = field(default_factory=dict)
    """Private to this attempt. It must be JSON, because the transcript keeps it for grading."""
    calls: list[dict[str, Any]] = field(default_factory=list)
    """The tool log: `turn`, `name`, `arguments`, `result` and `is_error` of each call."""
    turn: int = 0


CasesHook = TypeVar("CasesHook", bound=Callable[[], Iterable[Mapping[str, object]]])
VariablesHook = TypeVar(
    "VariablesHook", bound=Callable[[str | None, Mapping[str, str]], Mapping[str, str]]
)
CheckHook = TypeVar("CheckHook", bound=Callable[[Answer], bool | dict[str, Any] | None])
SetupHook = TypeVar("SetupHook", bound=Callable[[Scene], None])
CounterpartHook = TypeVar("CounterpartHook", bound=Callable[[Scene, str], str | End])
ScriptHook = TypeVar("ScriptHook", bound=Script)


def _mark(function: F, role: str) -> F:
    setattr(function, ROLE, role)
    return function


def cases(function: CasesHook) -> CasesHook:
    """`function()` yields cases as mappings. It runs once, at the freeze."""
    return _mark(function, "cases")


def variables(function: VariablesHook) -> VariablesHook:
    """`function(arm, variables)` gives more variables. It runs at the freeze, per phase and arm."""
    return _mark(function, "variables")


def check(function: CheckHook) -> CheckHook:
    """`function(answer)` gives True, False, a score from 0 to 1, or None for "does not apply".

    It may also give a dict with one of those under "passed", and details beside it.
    """
    return _mark(function, "check")


def setup(function: SetupHook) -> SetupHook:
    """`function(scene)` fills the workspace and the state before each attempt at a dialogue."""
    return _mark(function, "setup")


def counterpart(function: CounterpartHook) -> CounterpartHook:
    """`function(scene, reply)` gives the next message of a dialogue, or `End(outcome)`."""
    return _mark(function, "counterpart")


def scripted_model(function: ScriptHook) -> ScriptHook:
    """`function(seen)` stands in for the model in a rehearsal."""
    return _mark(function, "scripted_model")


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(*, once: bool | str = False) -> Callable[[F], F]: ...
def tool(function: F | None = None, /, *, once: bool | str = False) -> F | Callable[[F], F]:
    """`function(scene, ...)` is offered to the model, with its docstring and typed parameters.

    With `once=True` it can succeed once per attempt. Tools with the same `once="name"` share that
    one success.
    """

    def mark(function: F) -> F:
        setattr(function, ONCE, function.__name__ if once is True else once or None)
        return _mark(function, "tool")

    return mark(function) if function else mark
