import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli import flags
from harness.cli.common import (
    HERE,
    REHEARSAL,
    JsonOption,
    StudyOption,
    print_json,
    say,
    tally,
    warn,
)
from harness.cli.design import ExampleOption
from harness.cli.sweep import print_ending, sweep_json

if TYPE_CHECKING:
    from harness.run.agenda import Selection

NoCliOption = Annotated[
    bool,
    typer.Option(
        "--no-cli",
        help="Do not start Claude Code or Codex. It is faster, but leaves them untested.",
    ),
]


def rehearse(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the copy.")],
    no_cli: NoCliOption = False,
    provider: flags.Providers = None,
    phase: flags.Phases = None,
    block: flags.Blocks = None,
    case: flags.Cases = None,
    jobs: flags.Jobs = 1,
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Run a copy of your study with a script in place of the model. It uses no quota."""
    from harness.run.agenda import Selection

    selection = Selection(provider or (), phase or (), block or (), case or ())
    _rehearse(study, out, no_cli, selection, jobs, as_json)


def demo(
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder; by default harness-demo.")
    ] = None,
    example: ExampleOption = "evidence",
    no_cli: NoCliOption = False,
    as_json: JsonOption = False,
) -> None:
    """See a whole study run, with a script in place of the model. It needs no account."""
    from harness.api import rehearse as examples
    from harness.run.agenda import Selection

    names = (Path("harness-demo" + (f"-{n}" if n > 1 else "")) for n in itertools.count(1))
    folder = out or next(path for path in names if not path.exists())
    examples.check_unused(folder)
    examples.init(folder / "study", example)
    warn(f"The {example} example is in {folder / 'study'}, yours to edit.")
    _rehearse(folder / "study", folder / "rehearsal", no_cli, Selection(), 1, as_json)


def _rehearse(
    study: Path, out: Path, no_cli: bool, selection: "Selection", jobs: int, as_json: bool
) -> None:
    from harness.api import rehearse
    from harness.cli.display import display
    from harness.cli.figures import print_summary
    from harness.run.options import Options

    route = (
        ("No CLI is started.") if no_cli else ("The real CLIs run, but talk only to this machine.")
    )
    warn(f"Rehearsing with a scripted model. {route}")
    with display(every_attempt=False) as observer:
        done = rehearse.rehearse(study, out, not no_cli, selection, Options(jobs), observer)
    page, summary = out / "ledger/report.html", done.reported.summary
    if as_json:
        about = {"mode": "rehearsal", "manifest_sha256": done.manifest_sha256, "page": str(page)}
        more = {"side_calls": done.side_calls, "notes": done.notes, "summary": summary}
        print_json(about | sweep_json(done.sweep) | more)
    else:
        for note in done.notes:
            warn(f"note: {note}")
        print_summary(done.reported.report)
        print_ending(
            done.sweep,
            f"harness sweep --run --study {out} --manifest-sha256 {done.manifest_sha256}",
        )
        if done.side_calls:
            say(f"Reviews and critiques: {tally(done.side_calls)}.")
        say(f"{REHEARSAL} The page is {page}")
    raise typer.Exit(done.sweep.exit_code)
