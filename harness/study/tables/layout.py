"""What a sheet's XML says beyond its values. openpyxl's streaming reader leaves this out."""

from typing import IO
from xml.parsers import expat

from openpyxl.utils import column_index_from_string, range_boundaries

from harness.study.tables.table import vet_size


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
