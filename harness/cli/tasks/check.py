"""`harness tasks check`: find out which tasks are sound."""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.common import HERE, JsonOption, StudyOption, print_json, say, warn
from harness.cli.tasks.common import progress, working_tasks
from harness.errors import InputError

if TYPE_CHECKING:
    from harness.kinds.agent.soundness.judging import Finding
    from harness.kinds.agent.tasks import Task

_SHOWN_LINES = 12


def check(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="TASK", help="An id, or its start. By default, every task."),
    ] = None,
    runs: Annotated[
        int,
        typer.Option(
            min=2,
            metavar="N",
            help="How many times to run the tests before and after, to find flaky ones.",
        ),
    ] = 2,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, max=256, metavar="N", help="How many at once; by default one a core."),
    ] = None,
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Check that each task is fair, fails as it stands, and passes with its solution.

    Exits 1 if any does not.
    """
    from harness.kinds.agent.soundness.together import side_by_side, usual_jobs

    tasks = working_tasks(study)
    chosen = tasks.named(names)
    if not tasks.agent.test:
        raise InputError("study.toml: agent.test: there is none, so the tasks need no checking")
    checker, findings = tasks.checker(runs, afresh=True), {}
    subjects = ((tasks.read(name), tasks.instruction(name)) for name in chosen)
    checked = side_by_side(lambda each: checker.check(*each), subjects, jobs or usual_jobs())
    with closing(checked), progress("Checking", len(chosen)) as advance:
        for (task, _), found in checked:
            findings[task.id] = found
            advance([] if as_json else _lines(task, found, in_full=bool(names)))
    for note in tasks.withholder.notes():
        warn(f"warning: {note}")
    for name, found in findings.items():
        for note in found.notes():
            warn(f"note: in {name}, {note}")
    sound = sum(not found.fault for found in findings.values())
    if as_json:
        print_json({"sound": sound, "tasks": {n: _as_json(each) for n, each in findings.items()}})
    else:
        say(f"\n{sound:,} of {len(findings):,} tasks are sound. A freeze keeps only those.")
        if sound < len(findings) and not names:
            say("To see a task's output, run `harness tasks check TASK`.")
    raise typer.Exit(int(sound < len(findings)))


def _lines(task: "Task", found: "Finding", in_full: bool) -> list[str]:
    output = found.output.splitlines()[-_SHOWN_LINES:] if in_full else []
    return [f"{task.id}: {found.verdict(task)}", *(f"    {line}" for line in output)]


def _as_json(found: "Finding") -> dict[str, object]:
    return {
        "fault": found.fault,
        "required": found.required.tests,
        "required_if_present": found.required.if_present,
        "required_families": found.required.families,
        "failing": found.failing,
        "flaky": found.flaky,
        "output": found.output,
        "uncounted": found.uncounted,
    }
