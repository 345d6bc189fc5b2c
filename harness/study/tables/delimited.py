"""CSV and TSV."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from harness.errors import InputError
from harness.study.tables.table import (
    HEAD,
    MAX_BYTES,
    MAX_CELLS,
    MAX_ROWS,
    MAX_VALUES,
    RawRow,
    Table,
    find_header,
    has_too_many,
    is_empty,
    tabulate,
    tabulate_under,
    too_large,
    warning,
)

_DELIMITERS = ",;\t|"
_DECLARATION = re.compile(r'"?sep=([^\w"\n])"?[,;\t]*\n', re.IGNORECASE)


def read_delimited(
    text: str, file: str, usual: str, expect: frozenset[str], header: Sequence[str]
) -> Table:
    """`usual` is the delimiter that the file's name promises. It wins a tie."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    declared = _DECLARATION.match(text)
    text, first_line = (text[declared.end() :], 2) if declared else (text, 1)
    start = _Source(text[:MAX_VALUES], file, first_line)  # whatever splits it, it fits in memory
    candidates = declared[1] if declared else usual + _DELIMITERS.replace(usual, "")
    heads = {delimiter: start.head(delimiter) for delimiter in candidates}
    delimiter = max(heads, key=lambda candidate: _fit(heads[candidate], expect, len(header)))
    spaced = _is_spaced(heads[delimiter], expect)
    quoted = rf'(?<![^{re.escape(delimiter)}\n]){" *" * spaced}"(?:[^"]++|"")*+"?'
    # A file of nothing but one delimiter has no rows by it, so another was chosen.
    marks = "".join(each for each in heads if each == delimiter or not heads[each])
    if has_too_many(text, marks + "\n", quoted):
        raise too_large(file, f"{MAX_CELLS:,} cells")
    records = list(_Source(text, file, first_line).records(delimiter, spaced=spaced))
    table = tabulate_under(header, records, file) if header else tabulate(records, file, expect)
    dropped = warning([file] * spaced, "the spaces after each delimiter are dropped.")
    return replace(table, warnings=(*dropped, *table.warnings))


class _Source:
    """The text of one file, to be split on one delimiter or another."""

    def __init__(self, text: str, file: str, first_line: int) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
        self._lines = io.StringIO(text)
        self._file = file
        self._first_line = first_line

    def head(self, delimiter: str) -> list[RawRow]:
        return list(islice(self.records(delimiter, strict=False), HEAD))

    def records(
        self, delimiter: str, *, strict: bool = True, spaced: bool = False
    ) -> Iterator[RawRow]:
        self._lines.seek(0)
        reader = csv.reader(
            self._lines, delimiter=delimiter, strict=strict, skipinitialspace=spaced
        )
        row, line = 1, self._first_line
        try:
            for cells in reader:
                if row > MAX_ROWS:
                    raise too_large(self._file, f"{MAX_ROWS:,} rows")
                if not is_empty(cells):
                    yield RawRow(row, self._place(row, line), cells)
                row, line = row + 1, self._first_line + reader.line_num
        except csv.Error:
            raise InputError(
                f"{self._place(row, line)}: a cell opens with a double quote that is not closed "
                "at the cell's end. Put the whole cell in double quotes, and write each quote "
                'inside it twice ("").'
            ) from None

    def _place(self, row: int, line: int) -> str:
        """A spreadsheet counts rows and a text editor lines; give both where they differ."""
        return f"{self._file}, row {row}" + (f" (line {line})" if line != row else "")


def _fit(head: list[RawRow], expect: frozenset[str], named: int) -> tuple[float, ...]:
    """How well a delimiter splits the file: known names, then even rows, then an early header."""
    if not head:
        return ()
    if named:  # it has no header, and so many columns
        return sum(len(row.cells) == named for row in head), min(len(row.cells) for row in head)
    start = find_header(head, expect)
    header, rows = head[start], head[start:]
    width = len(header.cells)
    even = sum(len(row.cells) == width for row in rows) / len(rows) if width > 1 else 0
    return header.known(expect), even, -start, width


def _is_spaced(head: list[RawRow], expect: frozenset[str]) -> bool:
    """Whether the file was typed with a space after each delimiter."""
    rows = head[find_header(head, expect) :] if head else []
    spaced = [[cell.startswith(" ") for cell in row.cells[1:] if cell] for row in rows]
    return (
        len(rows) > 1 and all(spaced[0]) and any(spaced[0]) and all(map(any, filter(None, spaced)))
    )
