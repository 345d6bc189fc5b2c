"""Excel workbooks."""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import IO, Any
from xml.parsers import expat

import openpyxl
from openpyxl.utils import column_index_from_string, get_column_letter, range_boundaries

from harness.errors import InputError
from harness.study.tables.display import display
from harness.study.tables.table import (
    MAX_BYTES,
    RawRow,
    Table,
    column_name,
    excerpt,
    find_header,
    is_empty,
    no_rows,
    tabulate,
    too_large,
    vet_size,
    warning,
)

# Real workbooks shrink about tenfold. Far more than that, at any real size, is a zip bomb.
_MAX_RATIO = 200
_SMALL = 16 << 20
_ESCAPED_CONTROL = re.compile("_x(00[01][0-9A-Fa-f])_")


class Layout:
    """One quick pass over a sheet, which also refuses one past the limits before it is loaded."""

    def __init__(self, source: IO[bytes], where: str) -> None:
        self.height = self.width = 0  # of the cells that hold something
        self.hidden_rows: set[int] = set()
        self.merged: list[tuple[int, int, int, int]] = []  # left, top, right, bottom
        self.formulas: dict[tuple[int, int], bool] = {}  # row and column: is its result text?
        self._where = where
        self._row = self._column = 0
        self._is_text = False
        parser = expat.ParserCreate(namespace_separator=" ")
        parser.StartElementHandler = self._element
        parser.ParseFile(source)

    def _element(self, name: str, attributes: dict[str, str]) -> None:
        namespace, _, tag = name.rpartition(" ")
        if not namespace.endswith("/main") or "microsoft" in namespace:
            return
        if tag == "c":
            self._start_cell(attributes)
        elif tag in ("v", "is", "f"):
            self.height, self.width = self._row, max(self.width, self._column)
            vet_size(self.height, self.width, self._where)
            if tag == "f":
                self.formulas[self._row, self._column] = self._is_text
        elif tag == "row":
            self._row, self._column = _after(self._row, int(attributes.get("r", self._row + 1))), 0
            vet_size(self._row, 1, self._where)
            if attributes.get("hidden") in ("1", "true"):
                self.hidden_rows.add(self._row)
        elif tag == "mergeCell":
            left, top, right, bottom = range_boundaries(attributes["ref"])
            self.merged.append((left or 1, top or 1, right or self.width, bottom or self.height))

    def _start_cell(self, attributes: dict[str, str]) -> None:
        letters = attributes.get("r", "").rstrip("0123456789")
        column = column_index_from_string(letters) if letters else self._column + 1
        self._column = _after(self._column, column)
        self._is_text = attributes.get("t") == "str"


def _after(previous: int, number: int) -> int:
    """openpyxl would drop or overwrite such a row or cell without a word."""
    if number <= previous:
        raise ValueError("rows or cells are out of order")
    return number


class _Sheet:
    """A sheet's cells as they are displayed, and the doubts about them."""

    def __init__(self, source: Any, file: str) -> None:
        self.title: str = source.title
        self.where = f"{file}, sheet {excerpt(self.title)}"
        self.doubts: defaultdict[str, list[str]] = defaultdict(list)
        self.uncalculated: list[str] = []
        with source._get_source() as xml:  # openpyxl has no public way to a sheet's own XML
            self._layout = Layout(xml, self.where)
        height, width = self._layout.height, self._layout.width
        rows = source.iter_rows(max_row=height, max_col=width) if height else ()
        grid = [
            [self._text(cell, row, column) for column, cell in enumerate(cells, 1)]
            for row, cells in enumerate(rows, 1)
        ]
        self._fill_merged(grid)
        self.records = [
            RawRow(row, f"{self.where}, row {row}", cells)
            for row, cells in enumerate(grid, 1)
            if not is_empty(cells)
        ]

    def has(self, expect: frozenset[str]) -> bool:
        header = self.records[find_header(self.records, expect)].cells if self.records else []
        return expect <= set(map(column_name, header))

    def table(self, expect: frozenset[str]) -> Table:
        if self.uncalculated:
            (message,) = warning(
                self.uncalculated,
                "a formula has no saved result. Open the workbook in a spreadsheet and save it; "
                "if the cell is meant as text, format it as text.",
            )
            raise InputError(message)
        table = tabulate(self.records, self.where, expect)
        hidden = [r.place for r in self.records if r.number in self._layout.hidden_rows]
        doubts = {**self.doubts, "hidden, but still read. Delete it to leave it out.": hidden}
        found = [line for doubt, places in doubts.items() for line in warning(places, doubt)]
        return replace(table, warnings=(*table.warnings, *found))

    def _place(self, row: int, column: int) -> str:
        return f"{self.where}, cell {get_column_letter(column)}{row}"

    def _text(self, cell: Any, row: int, column: int) -> str:
        if (row, column) in self._layout.formulas:
            if cell.value is None and not self._layout.formulas[row, column]:
                self.uncalculated.append(self._place(row, column))
            self.doubts["a formula, read as its saved result."].append(self._place(row, column))
        if cell.value is None:
            return ""
        doubt: str | None
        if cell.data_type == "e":
            text, doubt = str(cell.value), "a spreadsheet error, read as its text (such as #N/A)."
        elif isinstance(cell.value, str):
            text = _ESCAPED_CONTROL.sub(lambda code: chr(int(code[1], 16)), cell.value)
            return text.replace("\r\n", "\n")
        else:
            text, doubt = display(cell.value, cell.number_format)
        if doubt:
            self.doubts[doubt].append(self._place(row, column))
        return text

    def _fill_merged(self, grid: list[list[str]]) -> None:
        """A cell merged downwards is displayed beside each of its rows, so each row gets it."""
        filled = [not is_empty(cells) for cells in grid] if self._layout.merged else []
        room = self._layout.height * self._layout.width
        for left, top, _, bottom in self._layout.merged:
            if top > len(grid) or left > self._layout.width:
                continue
            below = range(top, min(bottom, len(grid)))
            if (room := room - len(below)) < 0:
                raise ValueError("merged cells overlap")
            for row in below:
                if filled[row]:
                    grid[row][left - 1] = grid[top - 1][left - 1]
            doubt = "merged cells. The value goes to each of their rows, in the first column only."
            self.doubts[doubt].append(self._place(top, left))


def read_workbook(data: bytes, file: str, name: str | None, expect: frozenset[str]) -> Table:
    sheets = _load(data, file, name)
    if not sheets:
        raise no_rows(file)
    if len(sheets) == 1:
        return sheets[0].table(expect)
    fitting = [sheet for sheet in sheets if sheet.has(expect)]
    if len(fitting) != 1:
        titles = ", ".join(excerpt(sheet.title) for sheet in sheets)
        raise InputError(f"{file}: there are several sheets ({titles}). Name one with `sheet`.")
    table = fitting[0].table(expect)
    choice = f"{fitting[0].where}: the only sheet with the study's columns; no other is read."
    return replace(table, warnings=(choice, *table.warnings))


def hidden_sheets(data: bytes, file: str) -> list[str]:
    """Return the titles of the sheets that a spreadsheet does not show, and that hold something."""
    with _opened(data, file) as book:
        hidden = [source for source in book.worksheets if source.sheet_state != "visible"]
        return [source.title for source in hidden if _Sheet(source, file).records]


def _load(data: bytes, file: str, name: str | None) -> list[_Sheet]:
    """Return the named sheet, or else every visible one that holds something."""
    with _opened(data, file) as book:
        sheets = [_Sheet(source, file) for source in _choose(book.worksheets, file, name)]
    return [sheet for sheet in sheets if sheet.records or sheet.uncalculated]


@contextmanager
def _opened(data: bytes, file: str) -> Iterator[openpyxl.Workbook]:
    """Sheets are parsed as they are read, so an error within the block also means damage."""
    try:
        _vet_archive(data, file)
        # openpyxl warns of features that it would lose on saving, and nothing is saved here.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(
                io.BytesIO(data), read_only=True, data_only=True, keep_links=False
            )
            with closing(book):
                yield book
    except InputError:
        raise
    except Exception as error:  # zip, XML and openpyxl raise a dozen unrelated types
        raise InputError(
            f"{file}: this is damaged, or is not an Excel workbook ({excerpt(str(error))}). "
            "Open it in a spreadsheet and save it again as .xlsx."
        ) from None


def _vet_archive(data: bytes, file: str) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(part.file_size for part in archive.infolist())
        if size > MAX_BYTES:
            raise too_large(file, f"{MAX_BYTES >> 20} MiB when unpacked")
        if size > max(_SMALL, _MAX_RATIO * len(data)):
            raise too_large(file, f"{_MAX_RATIO} times its own size when unpacked")
        if any(part.compress_type > zipfile.ZIP_DEFLATED for part in archive.infolist()):
            raise ValueError("unknown compression")
        # This unpacks in small steps, so a part that understates its size fails here cheaply.
        if part := archive.testzip():
            raise ValueError(f"bad {part}")


def _choose(sources: list[Any], file: str, name: str | None) -> list[Any]:
    if name is None:
        return [source for source in sources if source.sheet_state == "visible"]
    named = [source for source in sources if source.title.strip().lower() == name.strip().lower()]
    if not named:
        titles = ", ".join(excerpt(source.title) for source in sources)
        raise InputError(f"{file}: there is no sheet {excerpt(name)}. Name one of {titles}.")
    return named
