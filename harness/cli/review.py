from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli import flags
from harness.cli.calling import call_options
from harness.cli.common import HERE, REHEARSAL, JsonOption, StudyOption, print_json, say, warn
from harness.cli.sweep import list_work, run_work
from harness.plurals import plural

if TYPE_CHECKING:
    from harness.run.options import Options

_SUPERSEDE = "To bring the ledger up to date, run: harness --report --supersede"

app = typer.Typer(
    help="Have models and people judge answers, without knowing whose they are.",
    no_args_is_help=True,
)


@app.command()
@call_options(without=("scheduler",))
def run(
    *,
    run: flags.Run = False,
    manifest_sha256: flags.Manifest = None,
    provider: flags.Providers = None,
    phase: flags.Phases = None,
    options: "Options",
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Have the model reviewers judge the answers that await them. Without --run, list those."""
    from harness.api.registry import authorised, open_record
    from harness.reviewing.reviewers import selected_calls

    filters = phase or (), provider or ()
    if not run:
        record = open_record(study)
        list_work(record, selected_calls(record, *filters), options, as_json)
        return
    with authorised(study, manifest_sha256) as record:
        due = selected_calls(record.verify(), *filters)
        code = run_work(record, due, options, as_json)
        if again := {c.key for c in selected_calls(record, *filters)} - {c.key for c in due}:
            warn(f"Got {plural(len(again), 'invalid verdict')}. To ask again, run this again.")
    raise typer.Exit(code)


@app.command()
def sheet(
    out: Annotated[
        Path, typer.Option("--out", metavar="FILE", help="A new .html or .csv file.")
    ] = Path("review.html"),
    adjudicate: Annotated[
        bool,
        typer.Option("--adjudicate", help="For ruling on the answers that readers disagree about."),
    ] = False,
    every: Annotated[
        bool, typer.Option("--all", help="Every answer, not only those disputed or in the audit.")
    ] = False,
    sample: Annotated[
        float,
        typer.Option(
            metavar="SHARE", min=0, max=1, help="Only this share of the cases, such as 0.1."
        ),
    ] = 1,
    phase: flags.Phases = None,
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Write a sheet on which a person can judge answers offline, not knowing whose they are."""
    from harness.api.review import export_sheet

    made = export_sheet(
        study, out, adjudicate=adjudicate, every=every, sample=sample, phases=phase or ()
    )
    if as_json:
        print_json(vars(made) | {"file": str(out)})
        return
    if made.mode == "rehearsal":
        warn(REHEARSAL)
    for warning in made.warnings:
        warn(warning)
    say(f"Wrote {plural(made.packets, 'masked packet')} to {out}.")
    say("Send a reader that file alone. When their verdicts come back, run:")
    say("harness review import FILE --by NAME")


@app.command("import")
def import_(
    file: Annotated[
        Path, typer.Argument(help="The file that the sheet saved, or a filled-in CSV.")
    ],
    by: Annotated[str, typer.Option(metavar="NAME", help="Who judged. The name is published.")],
    why: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT", help="Why this corrects their earlier verdicts, or repeats another's."
        ),
    ] = None,
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Add a person's verdicts or rulings to the record."""
    from harness.api.review import import_verdicts

    done = import_verdicts(study, file, by, why)
    if as_json:
        print_json(vars(done))
        return
    for warning in done.warnings:
        warn(warning)
    say(
        f"From {done.person}: {done.added:,} added, {done.unchanged:,} already on the record, "
        f"{done.blank:,} left blank."
    )
    if done.remarks:
        say(f"Kept {plural(done.remarks, 'note')} on what they left unjudged.")
    if done.number:
        say(f"This is import {done.number}. {_SUPERSEDE}")


@app.command()
def withdraw(
    which: Annotated[
        str, typer.Argument(metavar="IMPORT", help="The number that the import printed.")
    ],
    why: Annotated[str, typer.Option(metavar="TEXT", help="The reason. The report shows it.")],
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Stop an import from counting, such as one made under the wrong name. It stays on record."""
    from harness.api.review import withdraw_import

    done = withdraw_import(study, which, why)
    if as_json:
        print_json(vars(done))
        return
    say(f"Withdrew {plural(done.verdicts, 'verdict')} from {done.person}. {_SUPERSEDE}")
