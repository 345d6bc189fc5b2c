"""What every reader returns, and the limits that they share."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from harness.errors import InputError

MAX_BYTES = 256 << 20
MAX_ROWS = 1_048_576  # a full Excel sheet
MAX_COLUMNS = 1_000
MAX_CELLS = 10_000_000
MAX_DEPTH = 100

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


def vet_distinct(names: Iterable[str], place: str) -> None:
    seen: set[str] = set()
    for name in filter(None, names):
        if name in seen:
            raise InputError(
                f"{place}: the column {excerpt(name)} appears twice (case and spaces do not "
                "count). Rename or remove one."
            )
        seen.add(name)


def vet_size(rows: int, columns: int, file: str) -> None:
    if rows > MAX_ROWS:
        raise too_large(file, f"{MAX_ROWS:,} rows")
    if columns > MAX_COLUMNS:
        raise too_large(file, f"{MAX_COLUMNS:,} columns")
    if rows * columns > MAX_CELLS:
        raise too_large(file, f"{MAX_CELLS:,} cells")


def too_large(file: str, limit: str) -> InputError:
    return InputError(f"{file}: this is past the limit of {limit}. Keep only what the study needs.")


def no_cases(file: str) -> InputError:
    return InputError(f"{file}: there are no cases. Name the columns, and add one row per case.")


def warning(places: Sequence[str], text: str) -> list[str]:
    """One warning for all the places that share a cause, or none if there are none."""
    more = f" and {len(places) - 1:,} more" if len(places) > 1 else ""
    return [f"{places[0]}{more}: {text}"] if places else []


def excerpt(text: str) -> str:
    """Quoted for a message: short, and with control characters escaped."""
    return repr(text if len(text) <= 40 else text[:40] + "…")
