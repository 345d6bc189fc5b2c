"""Parquet, by pyarrow. A list or struct becomes JSON text, as it does from a JSON file."""

import json
import math
import re
from collections.abc import Iterator
from datetime import timedelta
from decimal import Decimal
from typing import Any

import numpy

from harness.errors import InputError, how_to_install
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
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_WHOLE_SECOND = re.compile(r"\.0+(?!\d)")
_UNPACKED = f"{MAX_BYTES >> 20} MiB when unpacked"


def read_parquet(data: bytes, file: str, expect: frozenset[str]) -> Table:
    if pyarrow is None:
        raise InputError(f"{file}: Parquet needs the pyarrow package; {how_to_install('pyarrow')}")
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
    kind = column.type
    if pyarrow.types.is_dictionary(kind):
        return _cells(column.dictionary_decode())
    if kind.num_fields:
        values = (_plain(value, kind) for value in column.to_pylist(maps_as_pydicts="strict"))
        return ["" if value is None else _as_json(value) for value in values]
    if pyarrow.types.is_duration(kind):
        counts, each = column.cast(pyarrow.int64()).to_pylist(), _NANOSECONDS[kind.unit]
        return ["" if count is None else _duration(count * each) for count in counts]
    if pyarrow.types.is_decimal(kind):
        return ["" if value is None else f"{value:f}" for value in column.to_pylist()]
    # Arrow spells a number in its shortest form, even one that is stored in 32 bits.
    texts = column.cast(pyarrow.large_string()).to_pylist()
    if pyarrow.types.is_timestamp(kind) or pyarrow.types.is_time(kind):
        texts = [text and _WHOLE_SECOND.sub("", text) for text in texts]
    missing = (None, "nan") if pyarrow.types.is_floating(kind) else (None,)
    return ["" if text in missing else text for text in texts]


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)


def _plain(value: Any, kind: Any) -> object:
    """Return a part of a list, struct or map as JSON can hold it. `kind` is its type in Arrow."""
    if isinstance(value, list):
        return [_plain(item, kind.value_type) for item in value]
    if isinstance(value, dict):
        is_map = pyarrow.types.is_map(kind)
        return {
            str(key): _plain(item, kind.item_type if is_map else kind.field(key).type)
            for key, item in value.items()
        }
    if isinstance(value, float):
        if not math.isfinite(value):  # pandas writes a missing number as NaN, which JSON lacks.
            return None if math.isnan(value) else str(value)
        return float(str(numpy.dtype(f"float{kind.bit_width}").type(value)))
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, timedelta):
        return _duration(value // timedelta(microseconds=1) * _NANOSECONDS["us"])
    return value


def _duration(nanoseconds: int) -> str:
    """Spell it as pandas does, as in `0 days 00:01:30`."""
    seconds, fraction = divmod(nanoseconds, _NANOSECONDS["s"])
    days, seconds = divmod(seconds, 86_400)
    sign = "+" if days < 0 else ""
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    decimals = f".{fraction:09}".removesuffix("000") if fraction else ""
    return f"{days} days {sign}{clock}{decimals}"
