"""Who may write, and what is on the disk before anything relies on it."""

import errno
import os
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from msgspec import convert
from record.shelf import STARTED

from harness.api.overview import report
from harness.errors import RefusedError
from harness.record import ledger
from harness.record.additions import add
from harness.record.claim import TakenError, claiming
from harness.record.receipt import Started
from harness.record.record import locked


def started(name):
    return convert(STARTED | {"attempt": name}, Started)


def start(root, name="attempt-01", due=True):
    with claiming(root, started(name)) as claim:
        claim.start(lambda: due)


def test_a_trial_has_one_claim_at_a_time_and_an_attempt_is_made_once(tmp_path):
    with claiming(tmp_path, started("attempt-01")) as claim:
        claim.start(lambda: True)
        with pytest.raises(TakenError, match="at work on this trial"):
            start(tmp_path, "attempt-02")
    with pytest.raises(TakenError, match="made already"):
        start(tmp_path)
    with pytest.raises(TakenError, match="just attempted"):
        start(tmp_path, "attempt-02", due=False)
    assert os.listdir(tmp_path / "attempts/p/t") == ["attempt-01"]
    assert (tmp_path / "attempts/.gitattributes").exists()


def test_a_trial_is_running_while_it_is_claimed(shelf):
    record = shelf.record()
    with claiming(shelf.root, started("attempt-01")) as claim:
        claim.start(lambda: True)
        assert record.is_running(("p", "t"))
    assert not record.is_running(("p", "t"))
    start(shelf.root, "attempt-02")


def test_two_processes_may_both_find_the_providers_folder_absent(tmp_path, monkeypatch):
    start(tmp_path)
    answers, isdir = iter([False]), os.path.isdir
    monkeypatch.setattr(os.path, "isdir", lambda path: next(answers, isdir(path)))
    start(tmp_path, "attempt-02")
    assert (tmp_path / "attempts/p/t/attempt-02/started.json").exists()


@pytest.mark.parametrize(
    ("step", "left"), [("write_synced", []), ("sync_folder", ["attempt-02", "started.json"])]
)
def test_a_start_that_cannot_be_written_uses_no_attempt(tmp_path, monkeypatch, step, left):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left")

    start(tmp_path)
    monkeypatch.setattr(f"harness.files.{step}", full)
    with pytest.raises(OSError, match="No space left"):
        start(tmp_path, "attempt-02")
    assert [
        path.name for path in sorted(tmp_path.rglob("*")) if "t/attempt-02" in str(path)
    ] == left


def test_runners_share_a_study_and_a_report_has_it_alone(tmp_path):
    before = os.listdir("/dev/fd")
    with locked(tmp_path, alone=False), locked(tmp_path, alone=False), pytest.raises(RefusedError):
        locked(tmp_path, alone=True).__enter__()
    with ThreadPoolExecutor() as pool:
        with locked(tmp_path, alone=True):
            runner = locked(tmp_path, alone=False)
            entering = pool.submit(runner.__enter__)
            assert not wait([entering], timeout=0.02).done
        entering.result(timeout=30)
    runner.__exit__(None, None, None)
    assert os.listdir("/dev/fd") == before


@pytest.fixture
def unsynced(monkeypatch):
    """Gives the files and folders that a power cut could lose or alter, since they were made."""
    synced, fsync = {}, os.fsync

    def state(place):
        if not os.path.isdir(place):
            return os.stat(place).st_size
        return {name for name in os.listdir(place) if not name.startswith(".tmp-")}

    def noting(handle):
        synced[os.fstat(handle).st_ino] = state(handle)
        fsync(handle)

    monkeypatch.setattr(os, "fsync", noting)
    return lambda top: [
        path
        for path in (top.parent, top, *top.rglob("*"))
        if synced.get(path.stat().st_ino) != state(path)
    ]


def test_each_step_is_on_the_disk_when_it_returns(unsynced, shelf):
    assert shelf.frozen and unsynced(shelf / "frozen") == []
    assert unsynced(shelf.amended() / "frozen") == []
    shelf.attempt(killed=True)
    assert unsynced(shelf / "attempts") == []
    add(shelf.frozen, "note", {})
    assert unsynced(shelf / "attempts") == []


def test_a_superseded_ledger_is_on_the_disk_before_the_old_one_goes(unsynced, shelf):
    assert shelf.frozen and report(shelf.root).written
    assert unsynced(shelf / "ledger") == []
    ledger.archive(shelf.root)
    assert unsynced(shelf / "ledger") == []
