"""`harness tasks check`: find out which tasks are sound."""

from typing import Annotated

import typer

from harness.cli.common import HERE, JsonOption, StudyOption, print_json, say, warn
from harness.cli.tasks.common import study_settings
from harness.errors import InputError

_SHOWN_LINES = 12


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
    from harness.kinds.agent.withholding import Withholder
    from harness.settings import nearest

    config, agent = study_settings(study)
    if not (known := task_ids(study, agent.tasks)):
        raise InputError(f"there are no tasks in {agent.tasks}/; try `harness tasks from-git REPO`")
    for name in (name for name in names or () if name not in known):
        raise InputError(f"there is no task {name!r}; {nearest(name, known)}")
    if not agent.test:
        raise InputError("study.toml: agent.test: there is none, so the tasks need no checking")
    checker, findings = Checker(Tester.here(agent, study, REGISTRY.client_files), runs), {}
    withholder = Withholder(study, agent, config.files)
    for name in names or known:
        task = withholder.task(read_task(study, agent.tasks, name, agent.remove))
        findings[name] = found = checker.check(task)
        if as_json:
            continue
        say(f"{name}: {found.verdict(task)}")
        for line in found.output.splitlines()[-_SHOWN_LINES:] if names else ():
            say(f"    {line}")
    for note in withholder.notes():
        warn(f"warning: {note}")
    sound = sum(not found.fault for found in findings.values())
    if as_json:
        print_json({"sound": sound, "tasks": to_builtins(findings)})
    else:
        say(f"\n{sound:,} of {len(findings):,} tasks are sound. A freeze keeps only those.")
        if sound < len(findings) and not names:
            say("To see a task's output, run `harness tasks check TASK`.")
    raise typer.Exit(int(sound < len(findings)))
