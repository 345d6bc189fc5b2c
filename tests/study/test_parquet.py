import io
from datetime import date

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
    with pytest.raises(InputError, match=r"pip install 'trial-harness\[parquet\]'"):
        read_table(saved({"a": [1]}), "t.parquet")
