"""`harness tasks setup`: install what the tasks' tests need, once, into the user's cache."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.common import HERE, JsonOption, StudyOption, print_json, say, warn
from harness.cli.tasks.common import study_settings
from harness.errors import InputError
from harness.plurals import first_few, plural

if TYPE_CHECKING:
    from harness.kinds.agent import Agent
    from harness.kinds.agent.tasks import Task
    from harness.kinds.agent.toolchains.installing import Outcome
    from harness.study.config import Config


def setup(
    again: Annotated[
        bool, typer.Option("--again", help="Install afresh what is already installed.")
    ] = False,
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Install the project's dependencies, with the study's own `setup` command and the network."""
    from harness.api.registry import REGISTRY
    from harness.kinds.agent.toolchains.finding import uses_setup
    from harness.kinds.agent.toolchains.installations import installations_folder
    from harness.kinds.agent.toolchains.installing import Installer

    config, agent = study_settings(study)
    outcomes: list[Outcome] = []
    if uses_setup(agent):
        installer = Installer(agent, study, REGISTRY.client_files, warn)
        warn("This runs as you, with the network, in a copy of the project:")
        for line in "\n".join(map(str.strip, installer.scripts)).splitlines():
            warn(f"    {line}")
        outcomes = installer.install(_tasks(config, agent, study), again=again)
    elif agent.setup:
        warn("A HARNESS_TOOLCHAIN variable names each toolchain, so there is nothing to install.")
    else:
        warn("study.toml has no `setup` under [agent], so there is nothing to install.")
    for outcome in (each for each in outcomes if each.state == "borrowed"):
        warn(
            f"warning: {outcome.problem} for {', '.join(first_few(outcome.tasks, 3))}. The most "
            "similar dependencies of another task stand in."
        )
    if failed := [each for each in outcomes if each.state == "failed"]:
        raise InputError(f"{failed[0].problem}; mend `setup` in study.toml, and run this again")
    if as_json:
        print_json({"dependencies": [outcome._asdict() for outcome in outcomes]})
    elif outcomes:
        tasks = len({name for each in outcomes for name in each.tasks})
        sets = sum(each.state != "borrowed" for each in outcomes)
        say(
            f"{installations_folder()} holds {plural(sets, 'set')} of dependencies for "
            f"{plural(tasks, 'task')}. Next, run `harness tasks check`."
        )


def _tasks(config: "Config", agent: "Agent", study: Path) -> "Iterator[Task]":
    """Yield each task as a freeze would keep it, and as it is frozen, if it is."""
    from harness.api.registry import open_frozen
    from harness.kinds.agent.tasks import frozen_task, frozen_tasks, read_task, task_ids
    from harness.kinds.agent.withholding import Withholder
    from harness.study.frozen import is_frozen

    names = task_ids(study, agent.tasks)
    design = open_frozen(study).design if is_frozen(study) else None
    if not (names or design):
        raise InputError(f"there are no tasks in {agent.tasks}/; try `harness tasks from-git REPO`")
    withholder = Withholder(study, agent, config.files)
    for name in names:
        yield withholder.task(read_task(study, agent.tasks, name, agent.remove))
    if design:
        yield from (frozen_task(design, name) for name in frozen_tasks(design).tasks)
