import io
from datetime import date, datetime, timedelta
from decimal import Decimal

import pyarrow as arrow
import pytest
from pyarrow.parquet import write_table

from harness.errors import InputError
from harness.study.tables import parquet, read_table


def saved(columns):
    write_table(arrow.table(columns), out := io.BytesIO())
    return out.getvalue()


def test_cells_are_those_of_the_same_table_in_json():
    data = saved(
        {
            "Question": ["Café?", None],
            "answer": [2**60 + 1, None],
            "share": arrow.array([0.1, float("nan")], arrow.float32()),
            "easy": [True, False],
            "day": [date(2031, 3, 2), None],
            "subject": arrow.array(["a", "a"]).dictionary_encode(),
            "choices": [{"text": ["é", "b"], "score": [0.5, float("nan")]}, None],
            "by": arrow.array([[("k", 1)], []], arrow.map_(arrow.string(), arrow.int8())),
            "image": [{"bytes": b"\xff", "path": "a.png"}, None],
        }
    )
    lines = (
        '{"question": "Café?", "answer": 1152921504606846977, "share": 0.1, "easy": true, '
        '"day": "2031-03-02", "subject": "a", '
        '"choices": {"text": ["é", "b"], "score": [0.5, null]}, "by": {"k": 1}}\n'
        '{"easy": false, "subject": "a", "by": {}}'
    )
    table, same = read_table(data, "t.parquet"), read_table(lines.encode(), "t.jsonl")
    assert [row.cells for row in table.rows] == [row.cells for row in same.rows]
    assert table.warnings == ("t.parquet, column 'image': left out, as it is not text.",)


@pytest.mark.parametrize(
    ("value", "kind", "shown"),
    [
        (timedelta(seconds=90), arrow.duration("us"), "0 days 00:01:30"),
        (timedelta(days=2, seconds=0.5), arrow.duration("ms"), "2 days 00:00:00.500000"),
        (-1, arrow.duration("ns"), "-1 days +23:59:59.999999999"),
        (Decimal("0.00000010"), arrow.decimal128(12, 8), "0.00000010"),
        (datetime(2031, 3, 2, 10), arrow.timestamp("ns"), "2031-03-02 10:00:00"),
        ([0.1, None], arrow.list_(arrow.float32()), "[0.1,null]"),
        ({"p": [0.1]}, arrow.struct({"p": arrow.list_(arrow.float32())}), '{"p":[0.1]}'),
        ([("k", 0.1)], arrow.map_(arrow.string(), arrow.float32()), '{"k":0.1}'),
        ([timedelta(seconds=90)], arrow.list_(arrow.duration("s")), '["0 days 00:01:30"]'),
        ([Decimal("0.0000001")], arrow.list_(arrow.decimal128(9, 7)), '["0.0000001"]'),
    ],
)
def test_a_value_is_read_as_people_write_it(value, kind, shown):
    table = read_table(saved({"a": arrow.array([value, None], kind)}), "t.parquet")
    assert [row.cells["a"] for row in table.rows] == [shown, ""]


REFUSED = {
    "cut.parquet": (saved({"a": [1]})[:-5], "cannot be read as Parquet"),
    "text.parquet": (b"a,b\n1,2\n", "cannot be read as Parquet"),
    "misnamed.csv": (saved({"a": [1]}), "Name it .parquet"),
    "pointer.parquet": (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "empty.parquet": (saved({"a": arrow.array([], arrow.string())}), "no rows"),
    "twice.parquet": (saved({"a": [1], "A": [2]}), "the column 'a' appears twice"),
    "picture.parquet": (saved({"question": [b"\xff"]}), "'question' holds bytes"),
    "long.parquet": (saved({"a": arrow.nulls(1_048_577)}), "1,048,576 rows"),
}


@pytest.mark.parametrize("file", REFUSED)
def test_refusals_name_the_cause(file):
    data, message = REFUSED[file]
    with pytest.raises(InputError, match=f"^{file}.*{message}"):
        read_table(data, file, expect={"question"})


def test_a_value_that_is_stored_once_counts_for_every_row(monkeypatch):
    monkeypatch.setattr(parquet, "MAX_BYTES", 10_000)
    with pytest.raises(InputError, match="when unpacked"):
        read_table(saved({"a": arrow.array(["x" * 100] * 101).dictionary_encode()}), "t.parquet")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(parquet, "pyarrow", None)
    with pytest.raises(InputError, match="pip install pyarrow"):
        read_table(saved({"a": [1]}), "t.parquet")
