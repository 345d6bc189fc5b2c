"""What every reader returns, the limits that they share, and finding the header among rows."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from harness.errors import InputError
from harness.plurals import plural

MAX_BYTES = 256 << 20
MAX_ROWS = 1_048_576  # a full Excel sheet
MAX_COLUMNS = 1_000
MAX_CELLS = 10_000_000
MAX_VALUES = 2 * MAX_CELLS  # with empty cells, and the items of lists in JSON cells
MAX_DEPTH = 100
HEAD = 30  # the header is among this many rows, not counting empty ones
NO_HEADER = (
    'If the file has no header row, name its columns, as in columns = ["question", "answer"].'
)
_PADDED = "a cell starts or ends with a space, which is kept."

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))


@dataclass(frozen=True, slots=True)
class Row:
    """One case. `cells` has every column of its table; `place` is for messages."""

    place: str
    cells: dict[str, str]


@dataclass(frozen=True)
class Table:
    """At least one row, under distinct column names in the form that `column_name` gives."""

    columns: tuple[str, ...]
    rows: tuple[Row, ...]
    warnings: tuple[str, ...] = ()


def column_name(header: str) -> str:
    """The normal form of a header: " Expected Answer " becomes "expected_answer"."""
    words = header.translate(_INVISIBLE).lower().split()
    return unicodedata.normalize("NFC", "_".join(words))


def vet_distinct(names: Iterable[str], place: str, hint: str = "") -> None:
    seen: set[str] = set()
    for name in filter(None, names):
        if name in seen:
            raise InputError(
                f"{place}: the column {excerpt(name)} appears twice (case and spaces do not "
                f"count). Rename or remove one. {hint}".rstrip()
            )
        seen.add(name)


def vet_size(rows: int, columns: int, file: str) -> None:
    if rows > MAX_ROWS:
        raise too_large(file, f"{MAX_ROWS:,} rows")
    if columns > MAX_COLUMNS:
        raise too_large(file, f"{MAX_COLUMNS:,} columns")
    if rows * columns > MAX_CELLS:
        raise too_large(file, f"{MAX_CELLS:,} cells")


def has_too_many(text: str, marks: str, quoted: str) -> bool:
    """Whether the `marks` that part values, outside matches of `quoted`, are far past the limit.

    It is asked of the text, so that a file of nothing but tiny values is never built in memory.
    """
    excess = sum(map(text.count, marks)) - MAX_VALUES
    for match in re.finditer(quoted, text) if excess > 0 else ():
        excess -= sum(map(match[0].count, marks))
        if excess <= 0:
            break
    return excess > 0


def too_large(file: str, limit: str) -> InputError:
    return InputError(f"{file}: this is past the limit of {limit}. Keep only what the study needs.")


def no_rows(file: str) -> InputError:
    return InputError(f"{file}: there are no rows. Name the columns, and put the rows below.")


def warning(places: Sequence[str], text: str) -> list[str]:
    """One warning for all the places that share a cause, or none if there are none."""
    more = f" and {len(places) - 1:,} more" if len(places) > 1 else ""
    return [f"{places[0]}{more}: {text}"] if places else []


def excerpt(text: str, most: int = 40) -> str:
    """Quoted for a message: short, and with control characters escaped."""
    return repr(text if len(text) <= most else text[:most] + "…")


class RawRow(NamedTuple):
    """A row of the file that is not empty."""

    number: int
    place: str
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())

    def known(self, expect: frozenset[str]) -> int:
        """How many of the study's columns this row names."""
        return len({column_name(cell) for cell in self.cells[:MAX_COLUMNS]} & (expect | {"id"}))


def is_empty(cells: Sequence[str]) -> bool:
    return not any(map(str.strip, cells))


def find_header(records: Sequence[RawRow], expect: frozenset[str]) -> int:
    """The index of the header. What stands above it is a title."""
    head = records[:HEAD]
    known = [record.known(expect) for record in head]
    best = known.index(max(known))
    # One familiar word may be a case's own text, so then the rows above must look like a title.
    narrow = max(head[best].filled, 2)
    if known[best] > 1 or (known[best] and all(row.filled < narrow for row in head[:best])):
        return best
    wide = [index for index, record in enumerate(head) if record.filled > 1]
    return wide[0] if wide and len(wide) > (len(head) - wide[0]) / 2 else 0


def tabulate(records: Sequence[RawRow], file: str, expect: frozenset[str]) -> Table:
    if not records:
        raise no_rows(file)
    start = find_header(records, expect)
    titles, header, body = records[:start], records[start], records[start + 1 :]
    if not body:
        raise no_rows(file)
    width = max(index for index, cell in enumerate(header.cells, 1) if cell.strip())
    vet_size(len(body), width, file)
    names = [column_name(cell) for cell in header.cells[:width]]
    vet_distinct(names, header.place, "" if header.known(expect) or not expect else NO_HEADER)
    named = {name: index for index, name in enumerate(names) if name}
    if not named:
        raise no_rows(file)
    numbered = not names[0] and _counts_rows([record.cells[0] for record in body])
    unnamed = [index for index, name in enumerate(names) if not name][numbered:]
    for record in body:
        _vet_row(record, header, chain(unnamed, range(width, len(record.cells))))
    short = [record for record in body if len(record.cells) < width]
    for record in short:
        _vet_short_row(record, names, expect)
        record.cells.extend([""] * (width - len(record.cells)))
    rows = [Row(r.place, {name: r.cells[index] for name, index in named.items()}) for r in body]
    warnings = [
        *warning([r.place for r in titles], f"skipped as a title above row {header.number}."),
        *warning([header.place] * numbered, "the unnamed column of row numbers is left out."),
        *warning([r.place for r in short], "fewer cells than the header; the rest are empty."),
        *warning(_padded(rows), _PADDED),
        *warning(_notes(body), "read as a row of data. If it is a note, remove it."),
    ]
    return Table(tuple(named), tuple(rows), tuple(warnings))


def tabulate_under(header: Sequence[str], records: Sequence[RawRow], file: str) -> Table:
    """A file that has no header row. Nothing shows which cell a row lacks, so it needs them all."""
    names = [column_name(name) for name in header]
    if not records:
        raise no_rows(file)
    vet_size(len(records), len(names), file)
    for name, cell in zip(names, records[0].cells, strict=False):
        if len(name) > 1 and name == column_name(cell):  # an option may well be "A"
            raise InputError(
                f"{records[0].place}: this looks like a header row, and `columns` is for a file "
                "with none. Remove the row or the setting."
            )
    if records[0].filled == 1 < records[-1].filled:
        raise InputError(
            f"{records[0].place}: this looks like a title, which a file with no header row cannot "
            "have. Remove the row, or use a header row in place of `columns`."
        )
    for record in records:
        if len(record.cells) < len(names) or not is_empty(record.cells[len(names) :]):
            raise InputError(
                f"{record.place}: the row has {plural(len(record.cells), 'cell')}, and `columns` "
                f"names {len(names)}. Name each column, or correct the row."
            )
    rows = [Row(each.place, dict(zip(names, each.cells, strict=False))) for each in records]
    return Table(tuple(names), tuple(rows), tuple(warning(_padded(rows), _PADDED)))


def _counts_rows(cells: list[str]) -> bool:
    """Whether this is the index column that pandas and R write."""
    return any(cells == [str(n + first) for n in range(len(cells))] for first in (0, 1))


def _vet_row(record: RawRow, header: RawRow, unnamed: Iterable[int]) -> None:
    cells = record.cells
    for index in unnamed:
        if index < len(cells) and cells[index].strip():
            raise InputError(
                f"{record.place}: this row has more cells than the header in row {header.number}: "
                f"cell {index + 1} holds {excerpt(cells[index])}. Name that column or, if the "
                "text belongs to the cell before, put the whole cell in double quotes."
            )
    # Where files were joined, the second one's byte-order mark comes before its header.
    if [cells[0].lstrip("\ufeff"), *cells[1:]] == header.cells and header.filled > 1:
        raise InputError(f"{record.place}: the header is repeated here. Remove this row.")


def _vet_short_row(record: RawRow, names: list[str], expect: frozenset[str]) -> None:
    for name in names[len(record.cells) :]:
        if name in expect:
            raise InputError(
                f"{record.place}: the row ends before the column {excerpt(name)}. Add the missing "
                "cells, put a cell with a line break in double quotes, or remove the row."
            )


def _padded(rows: list[Row]) -> list[str]:
    return [
        row.place
        for row in rows
        if any(cell != cell.strip(" \xa0") and "\n" not in cell for cell in row.cells.values())
    ]


def _notes(body: Sequence[RawRow]) -> list[str]:
    """Return the last rows, if they are emptier than the others and set apart."""
    start = len(body) - 1
    while start and body[start].number == body[start - 1].number + 1:
        start -= 1
    cases, rest = (body[:start], body[start:]) if start else (body[:-1], body[-1:])
    most = max(record.filled for record in rest)
    if cases and (start or most == 1) and all(record.filled > most for record in cases):
        return [record.place for record in rest]
    return []
