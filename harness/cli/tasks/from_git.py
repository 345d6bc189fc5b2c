"""`harness tasks from-git`: make tasks from a repository's history."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli.common import HERE, JsonOption, StudyOption, print_json, print_table, say, warn
from harness.cli.tasks.common import agent_settings
from harness.plurals import plural


def from_git(
    repository: Annotated[
        Path, typer.Argument(metavar="REPO", exists=True, file_okay=False, help="A local clone.")
    ],
    count: Annotated[int, typer.Option(min=1, metavar="N", help="How many tasks to add.")] = 30,
    revision: Annotated[
        str, typer.Option("--from", metavar="REV", help="The newest commit to look at.")
    ] = "HEAD",
    max_lines: Annotated[
        int,
        typer.Option(
            min=1,
            metavar="N",
            help="Skip commits that change more lines than this, not counting tests.",
        ),
    ] = 300,
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Make a task of each recent commit that changed both code and tests."""
    from harness.api.registry import REGISTRY
    from harness.kinds.agent import history, starter
    from harness.kinds.agent.starter import commands

    head = history.find_commit(repository, revision)
    if not (study / "study.toml").exists():
        notes = starter.start_study(repository, head, study, REGISTRY.client_files)
        held = (
            f"holds {', '.join(notes)}"
            if notes
            else ("is empty: put the notes or skills to try in it")
        )
        warn(f"Wrote study.toml. The folder arms/with {held}.")
        warn(commands.advice(agent_settings(study)))
    made = list(
        history.make_tasks(
            repository, head, study, agent_settings(study), count, max_lines, REGISTRY.client_files
        )
    )
    if left_out := sorted({path for task in made for path in task.left_out}):
        warn(f"warning: left out, since no task may hold them: {', '.join(left_out)}")
    if as_json:
        print_json({"tasks": [task._asdict() for task in made]})
    elif made:
        print_table(("Task", "Lines changed"), ((task.id, task.lines) for task in made))
        say(
            f"\nMade {plural(len(made), 'task')}. Run `harness tasks setup` and "
            "`harness tasks check`, then edit each instruction.md."
        )
    else:
        say(f"No further commit changed both tests and up to {max_lines:,} lines of code.")
