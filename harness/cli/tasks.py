"""`harness tasks`: make an agent's tasks from a repository, and find out which are sound."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.common import HERE, JsonOption, StudyOption, print_json, print_table, say, warn
from harness.errors import InputError
from harness.plurals import plural

if TYPE_CHECKING:
    from harness.kinds.agent import Agent

app = typer.Typer(
    no_args_is_help=True, help="Make and check the coding tasks that an agent study runs."
)

_SHOWN_LINES = 12


@app.command()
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
    from harness.kinds.agent import history

    head = history.find_commit(repository, revision)
    if not (study / "study.toml").exists():
        notes = history.start_study(repository, head, study, REGISTRY.client_files)
        held = (
            f"holds {', '.join(notes)}"
            if notes
            else ("is empty: put the notes or skills to try in it")
        )
        warn(f"Wrote study.toml; check its test command. The folder arms/with {held}.")
    made = list(
        history.make_tasks(
            repository, head, study, _settings(study), count, max_lines, REGISTRY.client_files
        )
    )
    if left_out := sorted({path for task in made for path in task.left_out}):
        warn(f"warning: left out, since no task may hold them: {', '.join(left_out)}")
    if as_json:
        print_json({"tasks": [task._asdict() for task in made]})
    elif made:
        print_table(("Task", "Lines changed"), ((task.id, task.lines) for task in made))
        say(
            f"\nMade {plural(len(made), 'task')}. Run `harness tasks check`, then edit each "
            "instruction.md."
        )
    else:
        say(f"No further commit changed both tests and up to {max_lines:,} lines of code.")


@app.command()
def check(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="TASK", help="The tasks to check; by default all."),
    ] = None,
    runs: Annotated[
        int,
        typer.Option(
            min=2,
            metavar="N",
            help="How many times to run the tests before and after, to find flaky ones.",
        ),
    ] = 2,
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Check that each task's tests fail before its solution and pass after it. Exits 1 if not."""
    from msgspec import to_builtins

    from harness.api.registry import REGISTRY
    from harness.kinds.agent.soundness import Checker
    from harness.kinds.agent.tasks import read_task, task_ids
    from harness.kinds.agent.testing import Tester
    from harness.settings import nearest

    agent = _settings(study)
    if not (known := task_ids(study, agent.tasks)):
        raise InputError(f"there are no tasks in {agent.tasks}/; try `harness tasks from-git REPO`")
    for name in (name for name in names or () if name not in known):
        raise InputError(f"there is no task {name!r}; {nearest(name, known)}")
    checker, findings = Checker(Tester.here(agent, study, REGISTRY.client_files), runs), {}
    for name in names or known:
        task = read_task(study, agent.tasks, name, agent.remove)
        findings[name] = found = checker.check(task)
        if as_json:
            continue
        say(f"{name}: {found.verdict(task)}")
        for line in found.output.splitlines()[-_SHOWN_LINES:] if names else ():
            say(f"    {line}")
    sound = sum(not found.fault for found in findings.values())
    if as_json:
        print_json({"sound": sound, "tasks": to_builtins(findings)})
    else:
        say(f"\n{sound:,} of {len(findings):,} tasks are sound. A freeze keeps only those.")
        if sound < len(findings) and not names:
            say("To see a task's output, run `harness tasks check TASK`.")
    raise typer.Exit(int(sound < len(findings)))


def _settings(study: Path) -> "Agent":
    from harness.api.registry import REGISTRY
    from harness.kinds.agent import Agent
    from harness.study.inputs import working_copy
    from harness.study.text import decode

    if (data := working_copy(study, "study.toml")) is None:
        raise InputError("there is no study.toml here; start with `harness tasks from-git REPO`")
    for kind in REGISTRY.read(decode(data, "study.toml"))[1]:
        if isinstance(kind, Agent):
            return kind
    raise InputError("study.toml: it has no [agent] table; add one, or use an empty folder")
