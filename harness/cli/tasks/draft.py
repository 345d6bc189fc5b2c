"""`harness tasks draft`: have a model rewrite each mined instruction as a request."""

from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli import flags
from harness.cli.calling import call_options
from harness.cli.common import HERE, REHEARSAL, JsonOption, StudyOption, print_json, say, warn
from harness.cli.sweep import describe_cost, sweep_json
from harness.plurals import plural

if TYPE_CHECKING:
    from harness.api.tries import Tried
    from harness.kinds.agent.mining.rewriting import Rewriting
    from harness.kinds.agent.working import WorkingTasks
    from harness.run.options import Options

_CASE = "instruction of {}"
"""A call is disclosed under this name. Under the task's own, that would count as already seen."""


@call_options(without=("wait", "retry", "scheduler"))
def draft(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="TASK",
            help="An id, or its start. By default, each task that is not yet drafted.",
        ),
    ] = None,
    *,
    run: flags.Run = False,
    provider: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who writes; by default the study's first.")
    ] = None,
    allow_api: Annotated[
        bool, typer.Option("--allow-api", help="Call the provider even if it is billed by API.")
    ] = False,
    options: "Options",
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Have a model rewrite each commit message as a request. Without --run, list the calls.

    An instruction that you have edited is never replaced. The next freeze discloses the calls.
    """
    from harness.api import side_tries
    from harness.api.tries import MOST_CASES
    from harness.cli.display import display
    from harness.cli.tasks.common import working_tasks
    from harness.kinds.agent.mining.rewriting import SYSTEM

    tasks = working_tasks(study)
    provider = side_tries.chosen_provider(tasks.config, provider)
    due, kept = _due(tasks, names, MOST_CASES)
    if not run or not due:
        billed = [provider] if side_tries.is_billed(tasks.config, provider) else []
        return _list(list(due), kept, billed, as_json)
    prompts = {_CASE.format(name): each.prompt for name, each in due.items()}
    questions = side_tries.Questions(provider, SYSTEM, prompts)
    with display() as observer:
        tried = side_tries.ask(study, tasks.config, questions, options, observer, allow_api)
    answers = {answer.case: answer for answer in tried.answers}
    for name, each in due.items():
        if not (answer := answers.get(_CASE.format(name))):
            kept[name] = "no call was made"
        elif answer.status != "accepted" or not answer.text:
            kept[name] = f"the call ended as {answer.status}"
        elif why := each.take(answer.text, answer.model or provider):
            kept[name] = why
    _print([name for name in due if name not in kept], kept, tried, as_json)
    raise typer.Exit(tried.sweep.exit_code)


def _due(
    tasks: "WorkingTasks", names: list[str] | None, most: int
) -> "tuple[dict[str, Rewriting], dict[str, str]]":
    """Return the tasks to call for, and why each of the others is left as it is."""
    from harness.api.registry import open_record
    from harness.kinds.agent.mining.rewriting import Rewriting
    from harness.kinds.agent.tasks import read_about, signature
    from harness.study.frozen import is_frozen

    record = open_record(tasks.root) if is_frozen(tasks.root) else None
    begun = record.frozen.design.cases if record and any(record.every_attempt()) else {}
    due: dict[str, Rewriting] = {}
    kept: dict[str, str] = {}
    for name in tasks.named(names):
        place = f"{tasks.agent.tasks}/{name}"
        about, instruction = read_about(tasks.root, place), tasks.instruction(name)
        if about.instruction_sha256 != signature(instruction):
            kept[name] = "you wrote or edited it"
        elif name in begun:
            kept[name] = "the study has begun with it"
        elif about.drafted_by and not names:
            kept[name] = "it is drafted already"
        elif len(due) == most:
            kept[name] = f"one command makes at most {most} calls; run it again"
        elif tasks.was_found_unsound(task := tasks.read(name), instruction) and not names:
            kept[name] = "`harness tasks check` left it out"
        else:
            due[name] = Rewriting(tasks.root / place, task, instruction, tasks.arms)
    return due, kept


def _list(due: list[str], kept: dict[str, str], billed: list[str], as_json: bool) -> None:
    if as_json:
        print_json({"due": due, "kept": kept, "billed_by_api": billed})
        return
    for name, why in kept.items():
        say(f"{name}: kept, as {why}")
    for name in due:
        say(name)
    if not due:
        warn("No instruction is left to draft.")
        return
    flag = " --allow-api" if billed else ""
    warn(
        f"This would make {plural(len(due), 'call')}, each with a task's solution and tests. "
        f"To go ahead, which {describe_cost(billed)}, add: --run{flag}"
    )


def _print(rewritten: list[str], kept: dict[str, str], tried: "Tried", as_json: bool) -> None:
    from harness.cli.display import describe_halt

    if as_json:
        about = {"mode": tried.mode, "folder": tried.folder and str(tried.folder)}
        print_json(about | sweep_json(tried.sweep) | {"rewritten": rewritten, "kept": kept})
        return
    if tried.mode == "rehearsal":
        say(REHEARSAL)
    for name, why in kept.items():
        say(f"{name}: kept, as {why}")
    for name in rewritten:
        say(f"{name}: rewritten")
    for provider, halt in tried.sweep.halts.items():
        say(describe_halt(provider, halt))
    if not tried.folder:
        say("No call was made.")
        return
    say(
        f"\nRewrote {plural(len(rewritten), 'instruction')}; read them before you freeze. The "
        f"calls are kept in {tried.folder}, and the next freeze or amendment discloses them."
    )
