"""The commands that get results out of a record."""

import csv
import io
import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.common import (
    HERE,
    REHEARSAL,
    JsonOption,
    StudyOption,
    plain,
    print_json,
    say,
    warn,
)
from harness.errors import InputError
from harness.plurals import plural

if TYPE_CHECKING:
    from harness.api.writeups import Written


class Format(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"
    ATIF = "atif"


class By(StrEnum):
    ATTEMPT = "attempt"
    TRIAL = "trial"


def export(
    by: Annotated[
        By,
        typer.Option(
            help="A row for each attempt, or for each planned trial, with its case's columns, "
            "its measures and its reviews."
        ),
    ] = By.ATTEMPT,
    form: Annotated[
        Format,
        typer.Option(
            "--format",
            help="CSV is safe to open in a spreadsheet; JSONL is exact; ATIF is agents' logs.",
        ),
    ] = Format.CSV,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="With --format atif: a new folder to fill.")
    ] = None,
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Print the answers and their grades as a table, for a spreadsheet, R or pandas."""
    from harness.api.registry import open_record
    from harness.report.export import attempt_rows, attempt_table, trial_rows, trial_table

    if form is Format.ATIF:
        _export_logs(study, by, out, as_json)
        return
    if out:
        raise InputError("--out goes with --format atif; send a table to a file with > FILE")
    record = open_record(study)
    rows, table = (trial_rows, trial_table) if by is By.TRIAL else (attempt_rows, attempt_table)
    if record.frozen.mode == "rehearsal":
        warn(REHEARSAL)
    if as_json:
        print_json(list(rows(record)))
        return
    if form is Format.JSONL:
        for row in rows(record):
            print(json.dumps(row))
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # whatever the locale
    # Quoted throughout, since some spreadsheets also split at a semicolon or a tab.
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC)
    for cells in table(record):
        writer.writerow(plain(cell) if isinstance(cell, str) else cell for cell in cells)


def _export_logs(study: Path, by: By, out: Path | None, as_json: bool) -> None:
    from harness.api.trajectories import export_atif

    if not out:
        raise InputError("--format atif needs --out DIR, since it writes a file for each attempt")
    if by is By.TRIAL:
        raise InputError("--format atif writes a file for each attempt; leave out --by")
    done = export_atif(study, out)
    if done.mode == "rehearsal":
        warn(REHEARSAL)
    if as_json:
        print_json(vars(done) | {"files": list(map(str, done.files))})
        return
    count = len(done.files)
    say(f"Wrote {count:,} {'trajectory' if count == 1 else 'trajectories'} to {out}.")
    if done.without_log:
        say(f"{plural(done.without_log, 'attempt')} ended with no log to export.")


def registration(study: StudyOption = HERE, as_json: JsonOption = False) -> None:
    """Print the frozen design in words, to post with its digest before the first call."""
    from harness.api.writeups import registration_text

    _print_text(registration_text(study), as_json)


def methods(study: StudyOption = HERE, as_json: JsonOption = False) -> None:
    """Print a methods paragraph for a paper: the design, the models and how the run went."""
    from harness.api.writeups import methods_text

    _print_text(methods_text(study), as_json)


def render(
    template: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="The write-up, as a Jinja template.")
    ],
    check: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="Fail if this copy of the write-up is out of date.",
        ),
    ] = None,
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Fill a write-up's figures in from the report, so that none is typed by hand."""
    from harness.api.writeups import filled

    written = filled(study, template, check)
    if check and not as_json:
        rehearsal = f"{REHEARSAL}\n\n" if written.mode == "rehearsal" else ""
        say(f"{rehearsal}{check} is what the record gives.")
    else:
        _print_text(written, as_json)


def _print_text(written: "Written", as_json: bool) -> None:
    if as_json:
        print_json(vars(written))
        return
    shown = plain(written.text) if sys.stdout.isatty() else written.text
    sys.stdout.buffer.write(shown.encode("utf-8", "backslashreplace"))


def regrade(study: StudyOption = HERE, as_json: JsonOption = False) -> None:
    """Grade the stored answers again, with the latest checks. It makes no call."""
    from harness.api.registry import held_record
    from harness.run import regrade

    with held_record(study, alone=True) as record:
        done = regrade.regrade(record)
    if as_json:
        print_json(vars(done))
        return
    if done.graded_later:
        say(
            f"Graded {plural(done.graded_later, 'saved answer')} for the first time, with no new "
            "call."
        )
    say(f"Graded {plural(done.answers, 'attempt')} again; {done.changed:,} got different grades.")
    say(f"Added {done.path}" if done.path else "There was nothing to add.")
