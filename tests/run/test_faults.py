"""The machine misbehaves, or commands come in any order: the record still verifies, whole."""

import errno
import itertools
import os
import shutil
import tempfile
import time
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from harness.cli.display import Lines
from harness.drivers.claude import synthetic as s
from harness.files import is_litter
from harness.run import lanes

from standin import answers, fails, stand_in
from studies import CLAUDE, Study

WRITES = ("mkdir", "link", "unlink", "rename", "fsync")


def run_until_killed(study, arguments, writes):
    """Run a command in a fork that dies with no clean-up at its nth change to the disk."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -9
    count = itertools.count()

    def fatal(real):
        def call(*given, **named):
            if next(count) == writes:
                os.kill(os.getpid(), 9)
            return real(*given, **named)

        return call

    try:
        for name in WRITES:
            setattr(os, name, fatal(getattr(os, name)))
        study(*arguments, expect=None)
    finally:
        os._exit(0)


def written_once(study):
    files = (
        p for top in ("frozen", "attempts", "ledger/history") for p in (study / top).rglob("*")
    )
    return {p: p.read_bytes() for p in files if p.is_file() and not is_litter(p.name)}


class AnyOrder(RuleBasedStateMachine):
    kills = st.none() | st.integers(0, 30)

    def __init__(self):
        super().__init__()
        self.study = Study(Path(tempfile.mkdtemp(), "study")).init()
        self.cli = stand_in(self.study, f"[ $((n % 3)) = 0 ] && {{ {fails()}; }}\n{answers()}")
        self.files, self.ledgers = {}, set()

    def teardown(self):
        if self.study.digest:
            self.study("--report", "--supersede")
            self.study("--check-report")
        shutil.rmtree(self.study.root.parent)

    def command(self, kill, *arguments):
        if kill is None:
            self.study(*arguments, expect=None)
        else:
            run_until_killed(self.study, arguments, kill)
        self.study.digest = self.study("--json").json["manifest_sha256"]

    @initialize(kill=kills)
    def begin(self, kill):
        self.freeze(kill)
        self.freeze(None)

    @rule(kill=kills)
    def freeze(self, kill):
        self.command(kill, "freeze")

    @rule(kill=kills, case=st.sampled_from(["canada", "turkey"]), attempt=st.integers(1, 2))
    def run(self, kill, case, attempt):
        self.command(kill, *self.study.run_arguments(CLAUDE, case, attempt))

    @rule(kill=kills)
    def retry(self, kill):
        retry = ("--retry", "interrupted", "--retry", "provider-error", "--max-calls", 2)
        self.command(kill, *self.study.sweep_arguments(*retry))

    @rule(kill=kills, repeats=st.integers(1, 2))
    def amend(self, kill, repeats):
        self.study.configure(f"repeats = {repeats}")
        self.command(kill, "amend", "--why", "in any order")

    @rule(kill=kills, more=st.sampled_from([(), ("--supersede",)]))
    def report(self, kill, more):
        self.command(kill, "--report", *more)

    @invariant()
    def nothing_is_lost_and_every_call_is_on_the_record(self):
        files = written_once(self.study)
        assert self.files.items() <= files.items()
        ledgers = {path.read_bytes() for path in (self.study / "ledger").rglob("results.json")}
        assert self.ledgers <= ledgers
        self.files, self.ledgers = files, ledgers
        starts, ends = (sum(p.name == f"{n}.json" for p in files) for n in ("started", "receipt"))
        assert ends <= len(self.cli.prompts) <= starts


TestAnyOrder = pytest.mark.slow(AnyOrder.TestCase)
TestAnyOrder.settings = settings(max_examples=12, stateful_step_count=12)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["run", "report", "supersede"])
def test_a_kill_at_every_write_leaves_a_record_that_verifies(study, tmp_path, command):
    study.stage()
    arguments = study.run_arguments() if command == "run" else ["--report", "--supersede"]
    if command != "run":
        study.run()
        study("--report")
        study.run(case="turkey") if command == "supersede" else (
            study / "ledger/report.html"
        ).unlink()
    for writes in itertools.count():
        copy = Study(shutil.copytree(study.root, tmp_path / f"copy-{writes}"))
        if not run_until_killed(copy, arguments, writes):
            break
        copy()
        copy("--report", "--supersede")
        copy("--check-report")
        assert len(list(copy.root.glob("ledger/history/*"))) == (command == "supersede")
    assert writes > 5


def failing(name, number, when):
    real = getattr(os, name)

    def call(*given, **named):
        if when(*given):
            raise OSError(number, os.strerror(number))
        return real(*given, **named)

    return mock.patch.object(os, name, call)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "number"), [("mkdir", errno.EROFS), ("link", errno.ENOSPC)])
def test_a_disk_that_cannot_take_the_start_costs_no_call_and_no_attempt(study, name, number):
    cli = stand_in(study)
    study.freeze().run(case="turkey")
    with failing(name, number, lambda path, *_: str(study.root) in str(path)):
        assert os.strerror(number) in study.run(expect=3).err
        assert os.strerror(number) in study.sweep(expect=3).out
        assert os.strerror(number) in study("--report", expect=2).err
    assert (len(cli.prompts), len(study.attempts())) == (1, 1)
    study.sweep()


@pytest.mark.slow
def test_a_disk_with_no_room_for_an_answer_is_refused_before_the_call(study):
    cli = stand_in(study)
    nearly_full = os.statvfs_result((4096, 4096, 1000, 9, 9, 1000, 9, 9, 0, 255))
    with mock.patch.object(os, "statvfs", lambda _: nearly_full):
        assert "too full" in study.freeze().run(expect=3).err
    assert not cli.prompts


@pytest.mark.slow
def test_a_disk_that_fills_during_a_call_stops_the_sweep(study):
    cli = stand_in(study)
    study.freeze()
    with failing("link", errno.ENOSPC, lambda _, target: target.endswith("receipt.json")):
        assert "No space left" in study.sweep(expect=1).out
    assert len(cli.prompts) == 1
    assert study("--json").json["attempts"] == {"interrupted": 1}


@pytest.mark.slow
@pytest.mark.parametrize("jump", [-86_400, 86_400])
def test_a_clock_that_jumps_spoils_no_call_timing_or_wait(study, jump, monkeypatch):
    now = time.time
    limit = fails(s.rate_limit(status="rejected", resetsAt=int(now()) + 1))
    stand_in(study, f"[ $n = 1 ] && {{ {limit}; }}\n{answers()}")
    study.freeze()
    # On a slow machine the reset has passed by the time of the call.
    monkeypatch.setattr(lanes, "_UNKNOWN_RESET_SECONDS", 1)
    halted = []
    monkeypatch.setattr(Lines, "halted", lambda *_: halted.append(time.monotonic()))

    def jumping():
        return now() + (jump if halted and time.monotonic() > halted[0] + 0.3 else 0)

    with mock.patch.object(time, "time", jumping):
        study.sweep("--wait", expect=1)
    timings = [receipt["timings"]["elapsed_ms"] for receipt in study.receipts()]
    assert len(timings) == 3
    assert all(0 <= elapsed < 3_600_000 for elapsed in timings)
    study()
