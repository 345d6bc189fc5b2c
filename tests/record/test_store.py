"""A design's files, in memory and in `frozen/`."""

import json

import pytest
from msgspec.structs import replace
from record.shelf import fails

from harness.canonical import sha256
from harness.study.store import Entry, Files, FrozenStore, place

ONE = Entry("a", 1, sha256(b"1"))


def test_files_in_memory():
    files = Files.in_memory({"in/a": b"1", "b": b"22"}, executable={"b"})
    assert (len(files), "b" in files, "a" in files) == (2, True, False)
    assert [entry.executable for entry in files.entries.values()] == [True, False]
    assert dict(files.under("in/")) == {"a": b"1"}
    assert dict(files.with_files({"b": b"3", "c": b"4"})) == {"in/a": b"1", "b": b"3", "c": b"4"}
    assert (files.digest("b"), files.digest("c")) == (sha256(b"22"), None)
    assert files.parsed("b", json.loads) == 22
    assert files.places() == {}


def test_each_content_is_placed_once_and_never_where_it_would_be_ignored():
    names = {"a": b"1", "b": b"1", "c/.gitignore": b"2", "d~": b"3", "e/.gitignore": b"1"}
    placed = place(Files.in_memory(names).entries.values(), "01/", [])
    by_digest = [f"01/by-digest/{sha256(data)}" for data in (b"2", b"3")]
    assert [entry.stored_at for entry in placed] == [None, "01/a", *by_digest, "01/a"]


@pytest.fixture
def store(tmp_path):
    (tmp_path / "frozen/amendments/01").mkdir(parents=True)
    for name in ("a", "amendments/01/a"):
        (tmp_path / "frozen" / name).write_bytes(b"1")
    return FrozenStore(tmp_path)


def test_an_amendment_may_point_at_an_earlier_file(store):
    store.verify([ONE], "")
    files = store.verify([replace(ONE, path="b", stored_at="a")], "amendments/01/")
    assert (dict(files), files.places()) == ({"b": b"1"}, {"b": store.folder / "a"})
    assert files.with_files({"c": b"2"}).places() == files.places()


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ([replace(ONE, size=2)], "a: it is listed with another size"),
        ([ONE, replace(ONE, size=2)], "a: it is listed with two digests"),
        ([replace(ONE, sha256=sha256(b"2"))], "a: changed since"),
        ([replace(ONE, path="b")], "b: No such file"),
        ([replace(ONE, stored_at="amendments/01/a")], "amendments/01/a: no earlier manifest"),
    ],
)
def test_an_entry_that_is_not_its_file(store, entries, cause):
    with fails(f"^frozen/{cause}"):
        store.verify(entries, "")
