import shutil

import pytest
from record.shelf import CHAIN, Shelf, fails

from harness.api.registry import open_frozen
from harness.canonical import sha256
from harness.files import seal, unseal
from harness.record import ledger
from harness.record.additions import add
from harness.record.ledger import PAGE, RESULTS, SUMMARY
from harness.record.record import Record

from releases import ROOT
from studies import CLAUDE, CODEX


def built(shelf, previous=None):
    return ledger.build_results(shelf.record().verify(), previous)


def three_files(results):
    summary = seal({"results_sha256": sha256(results), "page_sha256": sha256(b"page")})
    return {RESULTS: results, SUMMARY: summary, PAGE: b"page"}


def test_the_results_list_the_whole_record(shelf):
    killed, made = shelf.attempt(killed=True), shelf.attempt(checks={"c": {"passed": False}})
    note, place = add(shelf.frozen, "note", {}), {"provider": CLAUDE, "trial": "a"}
    first = {"attempt": "attempt-01", "status": "interrupted", "is_result": False, "checks": {}}
    second = {"attempt": "attempt-02", "status": "accepted", "is_result": True}
    assert unseal(built(shelf, "0"), RESULTS) == {
        "format": 3,
        "mode": "live",
        "name": "s",
        "manifests": [shelf.frozen.sha256],
        "previous_sha256": "0",
        "attempts": [
            place | first | {"receipt_sha256": None, "files": killed.loose_files},
            place | second | {"receipt_sha256": made.receipt_sha256, "checks": {"c": False}},
        ],
        "pairs": [{"trial": t, "providers": [CLAUDE, CODEX], "complete": False} for t in "ab"],
        "additions": {note.path: note.sha256},
    }


@pytest.mark.parametrize(
    ("other", "complete"),
    [({}, True), ({"inputs_sha256": "2" * 64}, False), ({"status": "no-answer"}, False)],
)
def test_a_pair_needs_two_answers_to_the_same_inputs(shelf, other, complete):
    shelf.attempt()
    shelf.attempt("a", CODEX, **other)
    assert [pair["complete"] for pair in ledger.pairs(shelf.record())] == [complete, False]


@pytest.mark.parametrize(
    ("settings", "count"),
    [(f"providers = ['{CLAUDE}']", 0), (CHAIN, 2)],
)
def test_a_lone_provider_or_a_later_hop_makes_no_pair(tmp_path, settings, count):
    assert len(list(ledger.pairs(Shelf(tmp_path, settings).record()))) == count


def test_a_record_may_grow_but_a_killed_attempt_may_not(shelf):
    path = shelf.attempt(killed=True).path
    shelf.attempt()
    results = built(shelf)
    shelf.amended().attempt()
    ledger.check_listed(shelf.record().verify(), results, "old", None)
    with fails("answer.json: it has changed or gone since old"):
        record = shelf.write(f"{path}/answer.json", "{}").record().verify()
        ledger.check_listed(record, results, "old", None)


@pytest.mark.parametrize("change", [{"attempts": 1}, {"additions": []}, {"attempts": [{}]}])
def test_results_of_the_wrong_shape(shelf, change):
    with fails("not in the ledger's format"):
        ledger.check_nothing_lost(shelf.record(), unseal(built(shelf), "") | change, "old")


@pytest.mark.parametrize("name", [RESULTS, SUMMARY, PAGE])
def test_every_file_of_a_superseded_ledger_is_checked(shelf, name):
    results = built(shelf)
    for file, data in three_files(results).items():
        shelf.write(f"ledger/{file}", data)
    ledger.archive(shelf.root)
    ledger.clear(shelf.root)
    assert ledger.read_ledger(shelf.root) == {}
    assert ledger.check_history(shelf.record()) == sha256(results)
    other = built(shelf.amended()) if name == RESULTS else b"other"
    with fails(f"^ledger/history/0001/{name}: changed"):
        ledger.check_history(shelf.write(f"ledger/history/0001/{name}", other).record())


def test_each_superseded_ledger_gets_the_next_number(shelf):
    previous = None
    for number in (1, 2):
        results = built(shelf, previous)
        ledger.put_in_place(shelf.root, three_files(results), keep_old=False)
        ledger.archive(shelf.root)
        assert ledger.read_ledger(shelf.root, f"ledger/history/000{number}")[RESULTS] == results
        previous = ledger.check_history(shelf.record())
        assert previous == sha256(results)


def test_only_a_study_of_format_1_may_keep_other_files_in_its_ledger(shelf, tmp_path):
    record = shelf.record()
    shelf.write("ledger/notes.md", "")
    with fails("^ledger/notes.md: it is not part of the record"):
        ledger.check_history(record)
    old = shutil.copytree(ROOT / "tests/records/half-run", tmp_path / "old")
    (old / "ledger/notes.md").touch()
    assert ledger.check_history(Record(open_frozen(old))) is None


@pytest.mark.parametrize("removed", [1, 2])
def test_a_ledger_that_a_kill_left_half_cleared_still_verifies(shelf, monkeypatch, removed):
    for file, data in three_files(built(shelf)).items():
        shelf.write(f"ledger/{file}", data)
    order = []
    monkeypatch.setattr("pathlib.Path.unlink", lambda path, **_: order.append(path.name))
    ledger.clear(shelf.root)
    left = {n: data for n, data in ledger.read_ledger(shelf.root).items() if n in order[removed:]}
    assert RESULTS in left
    assert (ledger.check_derived(left, "ledger") is None) == (removed == 2)


@pytest.mark.parametrize("folder", ["ledger", "ledger/history/0001"])
def test_any_ledger_vouches_for_its_attempts(shelf, folder):
    path = shelf.attempt().path
    shelf.write(f"{folder}/{RESULTS}", built(shelf))
    ledger.check_nothing_deleted(shelf.record())
    shutil.rmtree(shelf / path)
    with fails(f"^{path}: it has gone since {folder}/{RESULTS}"):
        ledger.check_nothing_deleted(shelf.record())


@pytest.mark.parametrize("top", ["attempts", "ledger"])
def test_altered_git_attributes_are_named(shelf, top):
    shelf.attempt()
    shelf.write(f"{top}/.gitattributes", "* text")
    with fails(f"^{top}/.gitattributes: changed"):
        ledger.check_history(shelf.record().verify())
