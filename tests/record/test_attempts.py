import json
import os
import shutil
from contextlib import nullcontext
from dataclasses import replace

import pytest
from msgspec import to_builtins
from record.shelf import CHAIN, TEXT, Shelf, fails

from harness.canonical import sha256
from harness.files import seal
from harness.record.additions import about_attempts, add, additions
from harness.record.attempt import (
    ANSWER,
    CHANGES,
    MOST_ATTEMPTS,
    RECEIPT,
    STARTED,
    TRANSCRIPT,
    UNGRADED,
    Attempt,
    attempt_name,
    tried_attempts,
)
from harness.record.transcript import Transcript

from studies import CLAUDE, CODEX

KEY = (CLAUDE, "a")


def test_an_attempt_is_read_as_it_was_written(shelf):
    transcript = Transcript(system="", turns=(), outcome="won")
    files = {ANSWER: TEXT, TRANSCRIPT: transcript.as_bytes()}
    made = shelf.attempt(files=files, checks={"c": {"passed": True}}, outcome="won", flags=["f"])
    receipt = (shelf / f"attempts/{CLAUDE}/a/attempt-01/{RECEIPT}").read_bytes()
    assert shelf.record().attempts(KEY) == [made]
    assert made == Attempt(
        *(str(shelf.root), CLAUDE, "a", "attempt-01", "accepted", sha256(receipt)),
        *(shelf.frozen.sha256, "1" * 64, "model-1", "1.2.3", {"c": True}, "won", ("f",)),
        *(1, 2, 3, 4, 5, 6, "2030-01-01T00:00:00.006Z"),
    )
    assert seal(to_builtins(made.receipt())) == receipt
    assert (made.answer(), made.transcript()) == ({"text": "Paris"}, transcript)
    assert shelf.attempt(model=None).transcript() is None


@pytest.mark.parametrize(
    ("status", "grade", "counts", "passed"),
    [
        ("accepted", True, True, True),
        ("accepted", None, True, True),
        ("accepted", False, True, False),
        ("tool-use", None, True, False),
        ("no-answer", None, True, False),
        ("timeout", None, False, False),
    ],
)
def test_what_counts_and_what_passes(shelf, status, grade, counts, passed):
    made = shelf.attempt(status=status, checks={"c": {"passed": grade}})
    assert (made.counts, made.passed) == (counts, passed)
    assert (made.answer() is not None) == (status == "accepted")


def test_the_result_is_the_first_attempt_that_counts(shelf):
    made = [shelf.attempt(status=status) for status in ("timeout", "no-answer", "accepted")]
    assert shelf.record().result(KEY) == made[1]


def test_what_a_call_leaves_for_its_checks(shelf):
    made = shelf.attempt(files={ANSWER: TEXT, CHANGES: b"+\xff"})
    assert (made.products(), made.changes()) == ({CHANGES: b"+\xff"}, "+\ufffd")
    assert shelf.attempt().changes() is None


@pytest.mark.parametrize(
    ("status", "saved", "text"),
    [
        ("harness-error", TEXT, "Paris"),
        ("interrupted", TEXT, "Paris"),
        ("timeout", TEXT, None),
        *(("harness-error", junk, None) for junk in (b"{", b"1", b"{}", b"null")),
    ],
)
def test_an_answer_that_was_never_graded(shelf, status, saved, text):
    assert shelf.record().ungraded(KEY) is None
    shelf.attempt(status="timeout")
    shelf.attempt(status="timeout")
    made = shelf.attempt(status=status, files={UNGRADED: saved})
    found = shelf.record().ungraded(KEY)
    assert (found and (found.text, found.receipt)) == (text and (text, made.receipt()))


def test_a_graded_answer_is_not_graded_again(shelf):
    made = shelf.attempt(files={UNGRADED: TEXT, ANSWER: TEXT})
    assert (made.read(UNGRADED), shelf.record().verify().result(KEY)) == (None, made)
    shelf.attempt(status="harness-error", files={UNGRADED: TEXT})
    assert shelf.record().ungraded(KEY) is None


def test_the_attempts_of_a_try_name_no_manifest_and_a_damaged_one_is_passed_over(shelf):
    shelf.write(f"{shelf.attempt().path}/{ANSWER}", "{}").attempt("b", status="usage-limit")
    shutil.copytree(shelf / "attempts", shelf / "tries/20300101-000000-abcdef/attempts")
    assert [each.status for each in tried_attempts(shelf.root)] == ["usage-limit"]


@pytest.mark.parametrize("name", [ANSWER, TRANSCRIPT, UNGRADED, CHANGES])
def test_what_a_killed_attempt_left_is_listed_but_never_used(shelf, name):
    path = shelf.attempt(killed=True).path
    shelf.write(f"{path}/{name}", TEXT).write(f"{path}/.tmp-1", "")
    (killed,) = shelf.record().attempts(KEY)
    assert (killed.status, killed.manifest_sha256) == ("interrupted", shelf.frozen.sha256)
    assert killed.loose_files == {STARTED: sha256(killed.read(STARTED)), name: sha256(TEXT)}
    assert (killed.receipt(), killed.answer(), killed.transcript()) == (None, None, None)
    assert killed.changes() is None
    (shelf / path / STARTED).unlink()
    with fails(f"{STARTED}: it is missing"):
        shelf.record().verify()
    (shelf / path / name).unlink()
    assert shelf.record().attempts(KEY)[0].loose_files == {}


@pytest.mark.parametrize(
    "change", [{"usage": 1}, {"checks": []}, {"checks": {"c": {}}}, {"status": "fine"}]
)
def test_a_receipt_of_the_wrong_shape(shelf, change):
    shelf.forge(f"{shelf.attempt().path}/{RECEIPT}", lambda value: value.update(change))
    with fails("not in the record's format"):
        shelf.record().verify()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [(ANSWER, "{}", "changed since"), ("more", "", "the receipt does not list it")],
)
def test_damage_shows_before_any_ledger_is_written(shelf, name, content, cause):
    shelf.write(f"{shelf.attempt().path}/{name}", content)
    with fails(f"{name}: {cause}"):
        shelf.record().verify()


def test_a_killed_attempt_holds_nothing_else(shelf):
    shelf.write(f"{shelf.attempt(killed=True).path}/more", "")
    with fails("more: it is not part of an attempt"):
        shelf.record().verify()


def test_an_attempt_under_another_number_is_refused(shelf):
    path = shelf / shelf.attempt().path
    shutil.copytree(path, path.with_name("attempt-02"))
    with fails("attempt-02/receipt.json: it was written for another attempt"):
        shelf.record().verify()
    shutil.rmtree(path)
    with fails("attempt-01 should be here"):
        shelf.record().verify()
    with fails("a/notes: it is not part of the record"):
        shelf.write(f"attempts/{CLAUDE}/a/notes", "").record().verify()


@pytest.mark.parametrize("name", [f"attempts/{CLAUDE}/a", f"attempts/{CLAUDE}/a/attempt-01"])
def test_a_file_in_place_of_a_folder(shelf, name):
    shelf.attempt()
    shutil.rmtree(shelf / name)
    with fails(f"^{name}"):
        shelf.write(name, "").record().verify()


def test_a_record_holds_what_it_read_until_it_reads_again(shelf):
    record, first = shelf.record(), shelf.attempt()
    assert record.attempts(KEY) == [first]
    second = shelf.attempt()
    assert record.attempts(KEY) == [first]
    record.remember(second)
    assert record.attempts(KEY) == [first, second]
    third = shelf.attempt()
    assert record.reread(KEY) == record.attempts(KEY) == [first, second, third]


def test_a_verified_record_is_in_order_and_stands_still(shelf):
    made = [shelf.attempt("_review"), shelf.attempt("b"), shelf.attempt("a", CODEX)]
    shelf.write(f"attempts/{CLAUDE}/b/.DS_Store", "")
    (shelf / f"attempts/{CLAUDE}/empty").mkdir()
    record = shelf.record()
    record.attempts((CODEX, "a"))
    assert list(record.verify().every_attempt()) == made
    shelf.attempt()
    assert record.attempts(KEY) == []


def test_the_hop_before(tmp_path):
    shelf = Shelf(tmp_path, CHAIN)
    trials = [t for t in shelf.frozen.trials.values() if (t.provider, t.case) == KEY]
    made = [shelf.attempt(trial.id) for trial in trials]
    record = shelf.record()
    assert [record.previous(trial) for trial in trials] == [None, *made[:2]]
    assert record.previous(trials[0]._replace(hop=None)) is None


def test_additions_are_numbered_and_never_replaced(shelf, monkeypatch):
    made = [add(shelf.frozen, "note", {"n": n}) for n in (1, 2, 3)]
    with monkeypatch.context() as racing, pytest.raises(FileExistsError):
        racing.setattr("harness.record.additions.additions", lambda *_: made[:2])
        racing.setattr(os, "urandom", lambda _: bytes.fromhex(made[2].name[5:]))
        add(shelf.frozen, "note", {})
    assert [each.name[:5] for each in made] == ["0001-", "0002-", "0003-"]
    assert shelf.record().verify().additions == {"note": made}
    stored = json.loads((shelf / made[0].path).read_bytes())
    keys = "seal content created_at follows format kind manifest_sha256 name"
    assert " ".join(stored) == keys
    assert (shelf / "attempts/.gitattributes").exists()
    assert additions(shelf.frozen, "note")[0] == replace(made[0], content={"n": 1})


@pytest.mark.parametrize("key", ["kind", "name", "content", "manifest_sha256"])
def test_an_addition_that_lacks_a_part(shelf, key):
    path = add(shelf.frozen, "note", {}).path
    shelf.forge(path, lambda value: value.pop(key))
    with fails(f"^{path}: "):
        shelf.record().verify()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 0}, "cannot read its format"),
        ({"format": 99}, "cannot read its format"),
        ({"kind": "other"}, "under another name"),
        ({"manifest_sha256": "0"}, "a manifest that this study does not have"),
    ],
)
def test_an_addition_with_a_wrong_part(shelf, change, cause):
    shelf.forge(add(shelf.frozen, "note", {}).path, lambda value: value.update(change))
    with fails(cause):
        shelf.record().verify()


def test_additions_of_format_1_follow_each_other_by_number(shelf):
    stored = {"format": 1, "kind": "note", "manifest_sha256": shelf.frozen.sha256, "content": {}}

    def written(name):
        data = seal(stored | {"name": name, "created_at": "2030"})
        return shelf.write(f"attempts/_added/note/{name}.json", data)

    with fails("0002.json: it follows 0001.json, which has gone"):
        written("0002").record().verify()
    assert [each.number for each in additions(written("0001").frozen, "note")] == [1, 2]


def test_additions_from_two_copies_are_in_the_order_of_their_dates(shelf):
    stored = {"format": 2, "kind": "note", "manifest_sha256": shelf.frozen.sha256, "content": {}}
    names = [f"0001-{digit * 12}" for digit in "ba"]
    for year, name in enumerate(names, 2030):
        data = seal(stored | {"name": name, "created_at": str(year)})
        shelf.write(f"attempts/_added/note/{name}.json", data)
    assert [each.name for each in additions(shelf.frozen, "note")] == names
    with fails("notes.json: it is not part of the record"):
        shelf.write("attempts/_added/note/notes.json", "").record().verify()


def test_a_binding_need_not_name_an_attempt(shelf):
    bound = {"provider": CLAUDE, "event": "changed", "model": "m"}
    added = add(shelf.frozen, "model", bound | dict.fromkeys(("requested", "forecast", "attempt")))
    assert about_attempts({"model": [added]}) == []


def test_the_last_attempt_that_may_be_made_has_two_digits():
    assert attempt_name(MOST_ATTEMPTS) == "attempt-99"


@pytest.mark.parametrize(("score", "sound"), [(0, True), (1, True), (-0.5, False), (1.5, False)])
def test_a_regraded_score_is_from_0_to_1(shelf, score, sound):
    add(shelf.frozen, "regrade", {"checks": {"path": {"c": {"passed": score}}}})
    with nullcontext() if sound else fails(": content.checks.path.c.passed"):
        shelf.record().verify()


def test_reading_and_writing_leave_no_file_open(shelf):
    shelf.attempt()
    before = os.listdir("/dev/fd")
    shelf.attempt()
    shelf.record().verify()
    assert os.listdir("/dev/fd") == before
