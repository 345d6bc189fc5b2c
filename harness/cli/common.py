"""The two options of every command, and printing that keeps other people's text as text."""

import contextlib
import io
import json
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.api import REHEARSAL as REHEARSAL

if TYPE_CHECKING:
    from rich.console import Console

HERE = Path()

# Name these parameters `study` and `as_json`, and they may also be given before the command.
StudyOption = Annotated[
    Path,
    typer.Option(
        "--study", metavar="DIR", exists=True, file_okay=False, help="The study's folder."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]

# Control characters but tab and newline, and those that reorder a line.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def prepare_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def plain(text: object) -> str:
    """With anything that a terminal would obey spelt out as an escape."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def say(text: object = "") -> None:
    print(plain(text), flush=True)


def warn(text: object) -> None:
    with contextlib.suppress(OSError):  # a closed pipe must not end a sweep
        print(plain(text), file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def console(stderr: bool = False) -> "Console":
    """It reads no markup, so `[bold]` in a name or an answer stays as it is."""
    from rich.console import Console

    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = 200  # a file or a pipe has no edge to wrap at
    return made


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.table import Table

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title, cell in zip(header, rows[0] if rows else header, strict=True):
        table.add_column(title, justify="right" if type(cell) is int else "left", overflow="fold")
    for row in rows:
        table.add_row(*(f"{cell:,}" if type(cell) is int else plain(cell) for cell in row))
    console().print(table)


def tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "none"
