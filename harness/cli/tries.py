"""`harness try`, and its answers side by side."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli import flags
from harness.cli.calling import call_options
from harness.cli.common import (
    HERE,
    REHEARSAL,
    JsonOption,
    StudyOption,
    console,
    plain,
    print_json,
    say,
    warn,
)
from harness.cli.sweep import describe_cost, sweep_json
from harness.plurals import plural

if TYPE_CHECKING:
    from harness.api.tries import Tried, TriedAnswer
    from harness.run.options import Options
    from harness.study.grid import Trial

_NARROWEST_COLUMN = 28
_MOST_OF_A_PROMPT, _MOST_OF_AN_ANSWER = 400, 3000


@call_options(without=("wait", "retry", "scheduler"))
def try_(
    *,
    run: flags.Run = False,
    count: Annotated[
        int | None, typer.Option(metavar="N", help="How many cases; by default 3.")
    ] = None,
    provider: flags.Providers = None,
    phase: flags.Phases = None,
    block: flags.Blocks = None,
    case: flags.Cases = None,
    allow_api: Annotated[
        bool, typer.Option("--allow-api", help="Also call providers that are billed by API.")
    ] = False,
    options: "Options",
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Try your files as they are now on a few cases. Without --run, list the calls.

    Tries need no freeze, and count in no figure. The next freeze or amendment discloses them.
    """
    from harness.api.tries import planned_tries, run_tries
    from harness.cli.display import display
    from harness.run.agenda import Selection

    selection = Selection(provider or (), phase or (), block or (), case or ())
    if not run:
        return _list(*planned_tries(study, selection, count), as_json)
    with display() as observer:
        tried = run_tries(study, selection, count, options, observer, allow_api)
    if as_json:
        about = {"mode": tried.mode, "folder": tried.folder and str(tried.folder)}
        answers = {"answers": list(map(vars, tried.answers)), "notes": tried.notes}
        print_json(about | sweep_json(tried.sweep) | answers)
    else:
        _print(tried)
    raise typer.Exit(tried.sweep.exit_code)


def _list(trials: Sequence["Trial"], billed: Sequence[str], as_json: bool) -> None:
    if as_json:
        due = [{"provider": t.provider, "trial": t.id} for t in trials]
        print_json({"due": due, "billed_by_api": billed})
        return
    for trial in trials:
        say(f"{trial.provider}/{trial.id}")
    calls, cost = plural(len(trials), "call"), describe_cost(billed)
    flag = " --allow-api" if billed else ""
    warn(f"This would make {calls}. To go ahead, which {cost}, add: --run{flag}")


def _print(tried: "Tried") -> None:
    from harness.cli.display import describe_halt

    for note in tried.notes:
        warn(f"note: {note}")
    if tried.mode == "rehearsal":
        say(REHEARSAL)
    groups: dict[tuple[str, str, str, int], list[TriedAnswer]] = {}
    for each in tried.answers:
        groups.setdefault((each.case, each.phase, each.provider, each.hop or 0), []).append(each)
    cases = list(dict.fromkeys(each.case for each in tried.answers))
    several_phases = len({each.phase for each in tried.answers}) > 1
    for place in sorted(groups, key=lambda place: (cases.index(place[0]), place[1:])):
        (case, phase, provider, hop), arms = place, groups[place]
        models = ", ".join(dict.fromkeys(each.model for each in arms if each.model))
        parts = [f"Case {case}", several_phases and phase, hop and f"hop {hop}", provider]
        say(", ".join(map(str, filter(None, parts))) + (f" ({models})" if models else ""))
        _print_side_by_side(arms)
    for provider, halt in tried.sweep.halts.items():
        say(describe_halt(provider, halt))
    if tried.folder and (left := tried.sweep.standings["due"]):
        say(f"It stopped with {plural(left, 'call')} not made.")
    if tried.folder:
        say(f"{plural(tried.sweep.statuses.total(), 'call')}, kept in full in {tried.folder}")
        say(
            "Tries do not count in the results. The next freeze or amendment records that they "
            "were made."
        )
    else:
        say("No call was made.")


def _print_side_by_side(arms: Sequence["TriedAnswer"]) -> None:
    """In a frame, so that no answer can pass for a grade."""
    from rich import box
    from rich.table import Table

    from harness.report.wording.ablation import given

    screen = console()
    abreast = max(1, (screen.width - 12) // _NARROWEST_COLUMN)
    for start in range(0, len(arms), abreast):
        shown = arms[start : start + abreast]
        table = Table("", box=box.SQUARE, show_header=bool(shown[0].arm), show_lines=True)
        for each in shown:
            table.add_column(plain(each.arm or ""), overflow="fold")
        rows = {
            "Given": [given(each.parts) if each.parts else "" for each in shown],
            "Prompt": [_abridged(each.prompt, _MOST_OF_A_PROMPT) for each in shown],
            "Answer": [_abridged(_said(each), _MOST_OF_AN_ANSWER) for each in shown],
            "Changes": [_abridged(each.changes or "", _MOST_OF_AN_ANSWER) for each in shown],
            "Result": ["\n".join(_findings(each)) for each in shown],
        }
        for title, cells in rows.items():
            if any(cells):
                table.add_row(title, *map(plain, cells))
        screen.print(table)
    say()


def _said(answer: "TriedAnswer") -> str:
    """All of a dialogue. Of an agent's work, only its last message: its changes have a row."""
    turns = answer.transcript["turns"] if answer.transcript and answer.changes is None else []
    lines = []
    for number, turn in enumerate(turns):
        if number:
            lines.append(f"To the model: {turn['prompt']}")
        lines += (f"Tool call: {call['name']} {call['arguments']}" for call in turn["calls"])
        lines.append(f"Model: {turn['reply'] or ''}")
    return "\n\n".join(lines) or answer.text or ""


def _findings(answer: "TriedAnswer") -> Iterator[str]:
    from harness.report.wording import grade_word

    if answer.status != "accepted" or not answer.checks:
        yield ": ".join((answer.status, *answer.reasons[:1]))
    if answer.outcome:
        yield f"outcome: {answer.outcome}"
    for name, grade in answer.checks.items():
        word = "FAILED" if grade["passed"] is False else grade_word(grade["passed"])
        yield f"{name} {word}" + (f": {grade['detail']}" if grade.get("detail") else "")


def _abridged(text: str, most: int) -> str:
    """Both ends, since a question or a final answer tends to come last."""
    if len(text := text.strip()) <= most:
        return text
    half = most // 2
    return f"{text[:half]}\n[{len(text) - most:,} characters left out]\n{text[-half:]}"
