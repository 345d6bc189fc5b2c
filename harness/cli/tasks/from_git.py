"""`harness tasks from-git`: make tasks from a repository's history."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.common import HERE, JsonOption, StudyOption, print_json, print_table, say, warn
from harness.cli.tasks.common import agent_settings, progress, working_tasks
from harness.plurals import first_few, plural

if TYPE_CHECKING:
    from harness.kinds.agent.mining.miner import MinedTask
    from harness.kinds.agent.mining.repository import Repository
    from harness.kinds.agent.trees import Tree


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
    """Make tasks of commits that changed both code and tests, going back as far as needed."""
    from harness.api.registry import REGISTRY
    from harness.kinds.agent import starter
    from harness.kinds.agent.mining.miner import Miner
    from harness.kinds.agent.mining.repository import Repository
    from harness.kinds.agent.starter import commands

    clone = Repository(repository)
    head = clone.commit_named(revision)
    files = clone.tree(head)
    if not (study / "study.toml").exists():
        clients = {name: client.own_files for name, client in REGISTRY.clients.items()}
        told = starter.start_study(files, study, clients)
        warn("Wrote study.toml. " + "\n".join(told))
        warn(commands.advice(agent_settings(study)))
    tasks = working_tasks(study)
    miner = Miner(clone, study, tasks.agent, tasks.arms, tasks.clients, max_lines)
    made = []
    with progress("Making tasks", count) as advance:
        for task in islice(miner.tasks(head), count):
            made.append(task)
            advance(())
    for warning in _gaps(clone, head, files, made, count):
        warn(f"warning: {warning}")
    passed_over = dict(miner.passed_over.most_common())
    if as_json:
        reasons = {reason.name: number for reason, number in passed_over.items()}
        print_json({"tasks": [task._asdict() for task in made], "passed_over": reasons})
        return
    if made:
        print_table(("Task", "Lines changed"), ((task.id, task.lines) for task in made))
        say()
    if passed_over:
        say(f"Passed over {plural(miner.passed_over.total(), 'commit')}:")
        for reason, number in passed_over.items():
            say(f"{number:>7,}  {reason.value.format(most_lines=max_lines)}")
    if not made:
        say("No further commit makes a fair task.")
        return
    rest = ", which is all that the history allows" if len(made) < count else ""
    say(
        f"Made {plural(len(made), 'task')}{rest}. Run `harness tasks setup` and `harness tasks "
        "check`. Then edit each instruction.md, or have `harness tasks draft` rewrite them."
    )


def _gaps(
    clone: "Repository", head: str, files: "Tree", made: "list[MinedTask]", count: int
) -> Iterator[str]:
    """Say what the tasks lack that a checkout has, and why there may be too few."""
    from harness.kinds.agent.trees import is_in_lfs

    if left_out := sorted({path for task in made for path in task.left_out}):
        yield f"left out, since no task may hold them: {', '.join(left_out)}"
    if submodules := clone.submodules(head):
        yield (
            f"no task holds the submodules {', '.join(first_few(submodules, 5))}. If the tests "
            "need them, copy them into tasks/_shared/workspace/"
        )
    if pointers := [path for path, file in files.items() if is_in_lfs(file)]:
        yield (
            f"the tasks hold only Git LFS's pointers to {', '.join(first_few(pointers, 5))}. If "
            "the tests need these, copy the real files over them"
        )
    if len(made) < count and clone.is_shallow():
        yield "the clone is shallow; `git fetch --unshallow` would bring more commits"
