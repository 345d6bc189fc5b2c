import csv
import io
import json
import sys
from enum import StrEnum
from typing import Annotated

import typer

from harness.cli.common import (
    HERE,
    REHEARSAL,
    JsonOption,
    StudyOption,
    open_record,
    plain,
    print_json,
    warn,
)


class Format(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"


def export(
    form: Annotated[
        Format, typer.Option("--format", help="CSV is safe in a spreadsheet; JSONL is exact.")
    ] = Format.CSV,
    study: StudyOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Print one row per attempt, with its grades and its answer."""
    from harness.reporting.export import attempt_rows, table

    record = open_record(study)
    if record.frozen.mode == "rehearsal":
        warn(REHEARSAL)
    if as_json:
        print_json(list(attempt_rows(record)))
        return
    if form is Format.JSONL:
        for row in attempt_rows(record):
            print(json.dumps(row))
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # whatever the locale
    # Quoted throughout, since some spreadsheets also split at a semicolon or a tab.
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC)
    for cells in table(record):
        writer.writerow(plain(cell) if isinstance(cell, str) else cell for cell in cells)
