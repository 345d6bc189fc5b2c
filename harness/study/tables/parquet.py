"""Parquet, by pyarrow. A list or struct becomes JSON text, as it does from a JSON file."""

import json
import math
from collections.abc import Iterator
from typing import Any

from harness.errors import InputError
from harness.study.tables.table import (
    MAX_BYTES,
    Row,
    Table,
    column_name,
    excerpt,
    no_rows,
    too_large,
    vet_distinct,
    vet_size,
    warning,
)

try:
    import pyarrow
    import pyarrow.parquet
except ImportError:
    pyarrow = None

_MOST_ROWS_AT_ONCE = 1024
_UNPACKED = f"{MAX_BYTES >> 20} MiB when unpacked"


def read_parquet(data: bytes, file: str, expect: frozenset[str]) -> Table:
    if pyarrow is None:
        raise InputError(
            f"{file}: Parquet needs the pyarrow package. Install it with: "
            "pip install 'trial-harness[parquet]'"
        )
    try:
        return _read(pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data)), file, expect)
    except (pyarrow.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
        cause = excerpt(str(error).rpartition("': ")[2], 120)
        raise InputError(
            f"{file}: this cannot be read as Parquet ({cause}). If it is damaged or cut short, "
            "copy it again."
        ) from None


def _read(source: Any, file: str, expect: frozenset[str]) -> Table:
    fields = list(source.schema_arrow)
    vet_size(source.metadata.num_rows, len(fields), file)
    vet_distinct((column_name(field.name) for field in fields), file)
    binary = [column_name(field.name) for field in fields if _holds_bytes(field.type)]
    for name in (name for name in binary if name in expect):
        raise InputError(
            f"{file}: the column {excerpt(name)} holds bytes, such as pictures, and only text "
            "can be sent. Use another column."
        )
    spelt = {column_name(field.name): field.name for field in fields}
    kept = {name: own for name, own in spelt.items() if name and name not in binary}
    rows = [
        Row(f"{file}, row {number}", dict(zip(kept, cells, strict=True)))
        for number, cells in enumerate(_rows(source, list(kept.values()), file), 1)
    ]
    if not rows:
        raise no_rows(file)
    places = [f"{file}, column {excerpt(name)}" for name in binary]
    return Table(tuple(kept), tuple(rows), tuple(warning(places, "left out, as it is not text.")))


def _rows_at_once(metadata: Any, file: str) -> int:
    """Few enough to fit in memory, since one long value may be stored once for every row."""
    # Each column's own figures would say more, but pyarrow aborts the process if they are damaged.
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    if (size := sum(group.total_byte_size for group in groups)) > MAX_BYTES:
        raise too_large(file, _UNPACKED)
    return min(_MOST_ROWS_AT_ONCE, MAX_BYTES // max(size, 1))


def _rows(source: Any, columns: list[str], file: str) -> Iterator[tuple[str, ...]]:
    at_once, size = _rows_at_once(source.metadata, file), 0
    for batch in source.iter_batches(at_once, columns=columns, use_threads=False):
        if batch.nbytes > MAX_BYTES:
            raise too_large(file, _UNPACKED)
        for cells in zip(*(_cells(batch[name]) for name in columns), strict=True):
            if (size := size + sum(map(len, cells))) > MAX_BYTES:
                raise too_large(file, _UNPACKED)
            yield cells


def _holds_bytes(kind: Any) -> bool:
    if pyarrow.types.is_dictionary(kind):
        return _holds_bytes(kind.value_type)
    inner = (kind.field(n).type for n in range(kind.num_fields))
    return any(map(_holds_bytes, inner)) if kind.num_fields else "binary" in str(kind)


def _cells(column: Any) -> list[str]:
    if column.type.num_fields:
        values = column.to_pylist(maps_as_pydicts="strict")
        return ["" if value is None else _as_json(value) for value in values]
    # Arrow spells a number in its shortest form, even one that is stored in 32 bits.
    texts = column.cast(pyarrow.large_string()).to_pylist()
    missing = (None, "nan") if pyarrow.types.is_floating(column.type) else (None,)
    return ["" if text in missing else text for text in texts]


def _as_json(value: object) -> str:
    return json.dumps(_finite(value), ensure_ascii=False, separators=(",", ":"), default=str)


def _finite(value: object) -> object:
    """pandas writes a missing number as NaN, which JSON lacks."""
    if isinstance(value, list):
        return list(map(_finite, value))
    if isinstance(value, dict):
        return {str(key): _finite(item) for key, item in value.items()}
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value
