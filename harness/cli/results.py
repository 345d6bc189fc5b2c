"""The commands that get results out of a record."""

import csv
import difflib
import io
import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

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
from harness.errors import VerificationError


class Format(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"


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
        typer.Option("--format", help="CSV is safe to open in a spreadsheet; JSONL is exact."),
    ] = Format.CSV,
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Print the answers and their grades as a table, for a spreadsheet, R or pandas."""
    from harness.api.registry import open_record
    from harness.report.export import attempt_rows, attempt_table, trial_rows, trial_table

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


def render(
    template: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A Jinja file.")],
    check: Annotated[
        Path | None,
        typer.Option(metavar="FILE", exists=True, dir_okay=False, help="Fail if this differs."),
    ] = None,
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Fill a write-up's figures from the ledger's summary."""
    from harness.api.registry import open_record
    from harness.report.ledger import check_report
    from harness.report.writeup import fill

    summary = check_report(open_record(study)).summary
    text = fill(_read(template), str(template), summary)
    rehearsal = f"{REHEARSAL}\n\n" if summary["mode"] == "rehearsal" else ""
    text = rehearsal + text
    if check:
        _compare(check, text)
    if as_json:
        print_json({"mode": summary["mode"], "text": text})
    elif check:
        say(f"{rehearsal}{check} is what the record gives.")
    else:
        shown = plain(text) if sys.stdout.isatty() else text
        sys.stdout.buffer.write(shown.encode("utf-8", "backslashreplace"))


def _read(file: Path) -> str:
    from harness.study.text import decode

    return decode(file.read_bytes(), str(file))[0]


def _compare(file: Path, text: str) -> None:
    published, filled = (each.rstrip().splitlines() for each in (_read(file), text))
    lines = difflib.unified_diff(published, filled, str(file), "the record", n=0, lineterm="")
    if difference := "\n".join(lines):
        raise VerificationError(f"{file}: it is not what the record gives\n{difference}")


def regrade(study: StudyOption = HERE, as_json: JsonOption = False) -> None:
    """Run amended checks over stored answers, and add the grades beside the originals."""
    from harness.api.registry import held_record
    from harness.run import regrade

    with held_record(study, alone=True) as record:
        done = regrade.regrade(record)
    if as_json:
        print_json(vars(done))
        return
    if done.graded_later:
        say(f"Graded {done.graded_later:,} saved answer(s) for the first time, with no new call.")
    say(f"Graded {done.answers:,} attempts again; {done.changed:,} differ from their receipts.")
    say(f"Added {done.path}" if done.path else "There was nothing to add.")
