"""A dialogue's tools: the study's typed functions, and the ready-made ones for its workspace."""

import functools
import inspect
import json
import typing
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import pydantic

from harness.conversation import ToolSpec
from harness.errors import InputError
from harness.study.code import CODE_FILE, Hooks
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
def load_tools(hooks: Hooks, access: str) -> dict[str, Tool]:
    tools: dict[str, Tool] = {}
    for function in (*_READY_MADE[access], *hooks.all("tool").values()):
        if function.__name__ in tools:
            raise InputError(f"{CODE_FILE}: the workspace already has a tool {function.__name__}")
        tools[function.__name__] = _describe(function)
    return tools


def check_tools(hooks: Hooks, access: str) -> None:
    """A job that raises InputError if a tool cannot be offered."""
    load_tools(hooks, access)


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
