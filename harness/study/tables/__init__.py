"""Cases as people save them: the same table as from a clean file, or a message that says why."""

import gzip
import io
import zlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import PurePath

from harness.errors import InputError
from harness.study.tables.delimited import read_delimited
from harness.study.tables.objects import read_objects
from harness.study.tables.table import (
    MAX_BYTES,
    NO_HEADER,
    Row,
    Table,
    column_name,
    excerpt,
    too_large,
    warning,
)
from harness.study.text import Decoder, decode

__all__ = ["Row", "Table", "column_name", "excerpt", "header_hint", "hidden_sheets", "read_table"]

_DELIMITED = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": "\t"}
_JSON = {".json", ".jsonl", ".ndjson"}
_WORKBOOK = {".xlsx", ".xlsm"}
_PARQUET = {".parquet", ".pq"}
_ARCHIVES = {".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".7z", ".rar"}
_GZIP = b"\x1f\x8b"
_ZIP = b"PK\x03\x04"
_PARQUET_MARK = b"PAR1\x15"
_GIT_LFS = b"version https://git-lfs.github.com/spec/"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"


def read_table(
    data: bytes,
    file: str,
    *,
    sheet: str | None = None,
    header: Sequence[str] = (),
    expect: Collection[str] = (),
    as_text: Decoder = decode,
) -> Table:
    """Read a file of cases, whose name gives its format.

    `expect` holds the column names that the study uses. It helps to find the header, the
    delimiter and the sheet; a table that lacks those columns is still returned. `header` names
    the columns of a CSV file that has no header row. `as_text` decodes it, by default as UTF-8.
    """
    table = _read(data, file, sheet, header, frozenset(expect), as_text)
    warnings = list(table.warnings)
    for name in table.columns:
        if name in expect and name != "tags":
            empty = [row.place for row in table.rows if not row.cells[name].strip()]
            warnings += warning(empty, f"{excerpt(name)} is empty. Check that this row belongs.")
    return replace(table, warnings=tuple(warnings))


def header_hint(file: str | None, columns: Collection[str], used: Collection[str]) -> str:
    """Ends a message about an unknown column, if the first row may be no header at all."""
    suffix = PurePath((file or "").lower().removesuffix(".gz")).suffix
    return f". {NO_HEADER}" if suffix in _DELIMITED and set(used).isdisjoint(columns) else ""


def hidden_sheets(data: bytes, file: str) -> list[str]:
    """Return the titles of a workbook's hidden sheets. Any other file has none."""
    name = PurePath(file.lower().removesuffix(".gz"))
    if name.suffix not in _WORKBOOK:
        return []
    from harness.study.tables import workbook

    return workbook.hidden_sheets(_unpack(data, file) if data.startswith(_GZIP) else data, file)


def _read(
    data: bytes,
    file: str,
    sheet: str | None,
    header: Sequence[str],
    expect: frozenset[str],
    as_text: Decoder,
) -> Table:
    if data.startswith(_GIT_LFS):
        raise InputError(
            f"{file}: this is only a pointer to a file in Git LFS. Fetch the file itself with "
            "`git lfs pull`, or download it."
        )
    name = PurePath(file.lower())
    if name.suffix == ".gz":
        data, name = _unpack(data, file), name.with_suffix("")
    suffix = name.suffix
    _vet_format(data, file, suffix)
    if header and suffix not in _DELIMITED:
        raise InputError(
            f"{file}: `columns` is for a CSV or TSV file with no header row. Remove that setting."
        )
    if suffix in _WORKBOOK:
        from harness.study.tables.workbook import read_workbook

        return read_workbook(data, file, sheet, expect)
    if sheet is not None:
        raise InputError(f"{file}: only a workbook has sheets. Remove the `sheet` setting.")
    if suffix in _PARQUET:
        from harness.study.tables.parquet import read_parquet

        return read_parquet(data, file, expect)
    if suffix in _JSON:
        return read_objects(as_text(data, file), file, expect)
    return read_delimited(as_text(data, file), file, _DELIMITED[suffix], expect, header)


def _unpack(data: bytes, file: str) -> bytes:
    if not data.startswith(_GZIP):
        raise InputError(f"{file}: this is not packed with gzip. If it is plain, drop the .gz.")
    try:
        with gzip.open(io.BytesIO(data)) as packed:
            data = packed.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"{file}: this is damaged or cut short ({error}). Copy it again."
        ) from None
    if len(data) > MAX_BYTES:
        raise too_large(file, f"{MAX_BYTES >> 20} MiB when unpacked")
    return data


def _how_to_convert(suffix: str) -> str:
    if suffix in _ARCHIVES:
        return "Unpack it, and name the table inside."
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        menu = "File > Export To" if suffix == ".numbers" else "File > Save As"
        return f"In a spreadsheet, use {menu} to make an .xlsx file."
    return "Convert it to one of those or, if it is one, end its name so."


def _vet_format(data: bytes, file: str, suffix: str) -> None:
    if suffix not in {*_DELIMITED, *_JSON, *_PARQUET, *_WORKBOOK}:
        raise InputError(
            f"{file}: a table is read only from .csv, .tsv, .json, .jsonl, .parquet and .xlsx "
            f"files, which may be packed, as in data.jsonl.gz. {_how_to_convert(suffix)}"
        )
    if data.startswith(_GZIP):
        raise InputError(f"{file}: this is packed with gzip. Add .gz to its name, or unpack it.")
    if len(data) > MAX_BYTES:
        raise too_large(file, f"{MAX_BYTES >> 20} MiB")
    if data.startswith(_PARQUET_MARK) and suffix not in _PARQUET:
        raise InputError(f"{file}: this is a Parquet file. Name it .parquet.")
    if data.startswith(_OLD_OFFICE):
        raise InputError(
            f"{file}: this is an old Excel (.xls) file, or has a password. "
            "Save it as .xlsx with no password."
        )
    if data.startswith(_ZIP) and suffix not in _WORKBOOK:
        raise InputError(f"{file}: this is a workbook or an archive. If a workbook, name it .xlsx.")
    if not data.startswith(_ZIP) and suffix in _WORKBOOK:
        raise InputError(f"{file}: this is not a workbook. If it is CSV text, name it .csv.")
