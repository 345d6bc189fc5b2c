"""An agent study's part in a freeze: its tasks become cases, and their folders one archive."""

from collections.abc import Mapping

from msgspec import to_builtins

from harness.errors import InputError
from harness.kinds.agent import Agent
from harness.kinds.agent.tasks import (
    ARCHIVE,
    INSTRUCTION,
    FrozenTask,
    FrozenTasks,
    read_overlay,
    read_task,
    refuse_escapes,
    task_ids,
)
from harness.kinds.agent.trees import Archive
from harness.settings import nearest
from harness.study.config import FILE, Arm, Config
from harness.study.design import Gathered, Rows
from harness.study.grid import Case
from harness.study.inputs import Inputs
from harness.study.text import decode


def task_rows(agent: Agent, inputs: Inputs, rows: Rows, warnings: list[str]) -> Rows:
    """A case for each task. A table of cases, if there is one, chooses tasks and adds columns."""
    if not (names := task_ids(inputs.root, agent.tasks)):
        raise InputError(
            f"{FILE}: agent.tasks: there are no tasks in {agent.tasks}/; "
            "make some with `harness tasks from-git REPO`"
        )
    made: Rows = []
    for place, cells in rows or [(f"{agent.tasks}/{name}", {"id": name}) for name in names]:
        if (name := cells.get("id", "").strip()) not in names:
            raise InputError(f"{place}: the id {name!r} is no task; {nearest(name, names)}")
        file = f"{agent.tasks}/{name}/{INSTRUCTION}"
        text, notes = decode(inputs.read(file, f"task {name}"), file)
        warnings += notes
        made.append((place, {**cells, "instruction": text}))
    return made


def gather_tasks(
    agent: Agent, inputs: Inputs, config: Config, cases: Mapping[str, Case]
) -> Gathered:
    archive, tasks = Archive(), {}
    overlays = {name: read_overlay(inputs.root, name, arm) for name, arm in config.arms.items()}
    for name in cases:
        task = read_task(inputs.root, agent.tasks, name, agent.remove)
        for arm, settings in (config.arms or {"": Arm()}).items():
            refuse_escapes(f"{agent.tasks}/{name}", task.workspace, settings, overlays.get(arm, {}))
        tasks[name] = FrozenTask(
            archive.add(task.workspace), archive.add(task.tests), archive.add(task.solution)
        )
    frozen = FrozenTasks(tasks, {arm: archive.add(tree) for arm, tree in overlays.items()})
    return Gathered({ARCHIVE: archive.pack()}, {"agent": to_builtins(frozen)})
