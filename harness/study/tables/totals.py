"""Recognising the rows of totals that a spreadsheet has below its data."""

import math
import re
from collections.abc import Iterator, Sequence

from harness.study.tables.table import Row

_TOTAL = re.compile(
    r"((grand|sub)[ -]?)?total[es]?( \(.*\))?:?|gesamt(summe|ergebnis)?|total g\u00e9n\u00e9ral"
    r"|\u5408\u8ba1|\u603b\u8ba1|\u5408\u8a08",
    re.IGNORECASE,
)
_OTHER_LABEL = re.compile(
    r"(sum|summe|average|avg\.?|mean|median|overall|count|all|total \w+):?", re.IGNORECASE
)
_FIGURE = re.compile(r"[-+(]?[$\u20ac\u00a3]? ?\d[\d,. ]*[%$\u20ac\u00a3)]?")
_MOST_ROWS = 5


def total_rows(rows: Sequence[Row]) -> Iterator[int]:
    """Yield the index of each row at the end that sums up the others, the last one first."""
    for index in range(len(rows) - 1, max(len(rows) - 1 - _MOST_ROWS, 0), -1):
        if not (_has_label(rows[index], rows[:index]) or _adds_up(rows[index], rows[:index])):
            return
        yield index


def _has_label(row: Row, above: Sequence[Row]) -> bool:
    """A row with an id of its own is a case, whatever its other cells say."""
    cells = {name: cell.strip() for name, cell in row.cells.items() if cell.strip()}
    if not cells:
        return False
    column = "id" if "id" in cells else next(iter(cells))
    label, others = cells[column], [cell for name, cell in cells.items() if name != column]
    has_only_figures = all(map(_FIGURE.fullmatch, others))
    if _TOTAL.fullmatch(label):
        return has_only_figures or column != "id"
    # "mean" may well be a case's own name, so the row must also lack what the cases have.
    return bool(_OTHER_LABEL.fullmatch(label)) and has_only_figures and _lacks_text(row, above)


def _adds_up(row: Row, above: Sequence[Row]) -> bool:
    """Return whether a row has no label, and holds nothing but the sums of its columns."""
    cells = {name: cell for name, cell in row.cells.items() if cell.strip()}
    if not cells or len(above) < 2 or not _lacks_text(row, above):
        return False
    try:
        return all(
            math.isclose(_number(cell), sum(_number(each.cells[name]) for each in above))
            for name, cell in cells.items()
        )
    except ValueError:
        return False


def _lacks_text(row: Row, above: Sequence[Row]) -> bool:
    """Return whether it has no cell in some column that the first row fills."""
    return any(above[0].cells[name].strip() for name, cell in row.cells.items() if not cell.strip())


def _number(cell: str) -> float:
    return float(cell.replace(",", "").strip() or 0)
