from collections.abc import Sequence
from typing import TYPE_CHECKING

import typer

from harness.cli import flags
from harness.cli.calling import call_options
from harness.cli.common import (
    HERE,
    REHEARSAL,
    JsonOption,
    StudyOption,
    print_json,
    print_table,
    say,
    tally,
    warn,
)
from harness.plurals import plural

if TYPE_CHECKING:
    from harness.record.record import Record
    from harness.run.call import Work
    from harness.run.options import Options, SweepResult
    from harness.run.pilots import PassRate


@call_options()
def sweep(
    *,
    run: flags.Run = False,
    manifest_sha256: flags.Manifest = None,
    provider: flags.Providers = None,
    phase: flags.Phases = None,
    block: flags.Blocks = None,
    case: flags.Cases = None,
    options: "Options",
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Run all the trials that are still to be run. Without --run, only list them."""
    from harness.api.registry import authorised, open_record
    from harness.run.agenda import Selection

    selection = Selection(provider or (), phase or (), block or (), case or ())
    if not run:
        record = open_record(study)
        if manifest_sha256:
            record.frozen.authorise(manifest_sha256)
        list_work(record, selection.of(record.frozen.trials), options, as_json)
        return
    with authorised(study, manifest_sha256) as record:
        code = run_work(record.verify(), selection.of(record.frozen.trials), options, as_json)
    raise typer.Exit(code)


def list_work(record: "Record", work: Sequence["Work"], options: "Options", as_json: bool) -> None:
    from harness.run.call import billed_by_api
    from harness.run.start import due_work

    due = due_work(record, work, options)[: options.max_calls]
    if as_json:
        listed = [{"provider": each.provider, "trial": each.id} for each in due]
        print_json({"mode": record.frozen.mode, "due": listed})
        return
    for each in due:
        say(f"{each.provider}/{each.id}")
    cost = ""
    if record.frozen.mode == "live":
        cost = f", which {describe_cost(billed_by_api(record.frozen, due))}"
    step = f"To go ahead{cost}, add: --run --manifest-sha256 {record.frozen.sha256}"
    warn(f"Still to make: {plural(len(due), 'call')}. {step}" if due else "No call is due.")
    _warn_of_pilots(due)


def describe_cost(billed: Sequence[str]) -> str:
    return f"is billed by API for {' and '.join(billed)}" if billed else "spends quota"


def _warn_of_pilots(due: Sequence["Work"]) -> None:
    from harness.study.config import is_pilot
    from harness.study.grid import Trial

    phases = list(dict.fromkeys(each.phase for each in due if isinstance(each, Trial)))
    if len(phases) > 1 and is_pilot(phases[0]):
        warn(f"This goes on past the pilot. To revise the study first, add --phase {phases[0]}")


def run_work(record: "Record", work: Sequence["Work"], options: "Options", as_json: bool) -> int:
    """Sweep with a display, say how it ended, and give the exit code."""
    from harness.api.confirming import after_a_pilot
    from harness.cli.display import display
    from harness.run.pilots import pilot_rates
    from harness.run.start import due_work, run_sweep

    if record.frozen.mode == "rehearsal":
        warn(REHEARSAL)
    _warn_of_pilots(due_work(record, work, options))
    with display() as observer:
        result = run_sweep(record, work, options, observer)
    rates = pilot_rates(record, work)
    if as_json:
        pilots = list(map(vars, rates))
        print_json({"mode": record.frozen.mode, **sweep_json(result), "pilots": pilots})
    else:
        _print_rates(rates)
        print_ending(result)
        if rates and (suggestion := after_a_pilot(record)):
            say(f"\n{suggestion}")
    return result.exit_code


def _print_rates(rates: Sequence["PassRate"]) -> None:
    def passed(rate: "PassRate") -> str:
        if rate.passed is None:
            return f"mean score {rate.mean:.2f}, of {rate.graded:,}"
        return f"{rate.passed:,} of {rate.graded:,} ({rate.mean:.0%})"

    if rates:
        shown = ["phase", "provider", "check"]
        if any(each.arm for each in rates):
            shown.append("arm")
        rows = ([*(getattr(each, name) for name in shown), passed(each)] for each in rates)
        print_table([*shown, "passed so far"], rows)
        say()


def sweep_json(result: "SweepResult") -> dict[str, object]:
    halts = {
        provider: {"kind": halt.kind, "why": halt.why, "resets_at": halt.resets_at}
        for provider, halt in result.halts.items()
    }
    return {
        "attempts": result.statuses,
        "trials": result.standings,
        "halts": halts,
        "interrupted": result.interrupted,
    }


def print_ending(result: "SweepResult", command: str = "this again.") -> None:
    from harness.cli.display import describe_halt

    say(f"Attempts made: {tally(result.statuses)}. In all: {tally(result.standings)}.")
    for provider, halt in result.halts.items():
        say(describe_halt(provider, halt))
    halts = result.halts.values()
    if result.standings["due"]:
        when = "To resume"
        if any(halt.kind != "paused" for halt in halts):
            when = "Once that is put right"
        elif any(halt.resets_at for halt in halts):
            when = "After the reset, or now with --wait"
        say(f"{when}, run {command}")
    if result.standings["lost"]:
        say("Lost trials are redone only with --retry STATUS; run `harness` to see which.")
    for provider in result.unanswered:
        say(
            f"{provider} has not answered yet. If its model or another of its settings is wrong, "
            'correct it and run `harness amend --why "..."`: what it lost is then run again.'
        )
