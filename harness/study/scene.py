"""Setting the scene of one attempt at a dialogue. The freeze tries it for every trial."""

import json
from collections.abc import Callable
from typing import Any

from harness.canonical import Json, compact
from harness.settings import nearest
from harness.study.code import FILE, StudyCodeError
from harness.study.design import Design
from harness.study.grid import Trial
from harness.study.hooks import Scene
from harness.study.tools import is_workspace_name, load_tools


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
            raise StudyCodeError(f"{FILE}: scene.tools has no {name!r}; {nearest(name, tools)}")
    for name, text in scene.files.items():
        if not (isinstance(name, str) and is_workspace_name(name) and isinstance(text, str)):
            raise StudyCodeError(
                f"{FILE}: scene.files[{name!r}] must be text, under a name like 'notes/a.txt'"
            )
    snapshot(scene)
    return scene


def snapshot(scene: Scene) -> Json:
    """A copy of its `state` and `files`, as the transcript will hold them."""
    try:
        plain: Json = json.loads(compact({"state": scene.state, "files": scene.files}))
    except (TypeError, ValueError) as error:
        raise StudyCodeError(f"{FILE}: scene.state and files must be JSON: {error}") from None
    return plain
