"""An attempt's leftover processes are ended, and no other process is touched."""

import os
import subprocess
import sys
from contextlib import ExitStack

import pytest
from drivers.rig import eventually

from harness.drivers import leftovers, macos

from processes import alive

DETACHED = "read _; (cd /; env -i setsid sleep 99 <&- >&- & echo $!)"
HARNESS = """
import subprocess, sys, time
from harness.drivers import leftovers
from harness.drivers.workspace import scratch

with scratch() as folder:
    cli = subprocess.Popen(["sh", "-c", sys.argv[1]], stdin=subprocess.PIPE)
    leftovers.mark(cli.pid, folder)
    cli.communicate(b"\\n")
    time.sleep(99)
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the mark is a limit of Linux's")


@pytest.fixture
def sleeper():
    """Starts a process, which ends with the test."""
    with ExitStack() as stack:

        def start(**settings):
            process = stack.enter_context(subprocess.Popen(["sleep", "99"], **settings))
            stack.callback(process.kill)
            return process

        yield start


@on_linux
def test_a_process_that_hides_is_ended_and_its_lookalikes_are_not(tmp_path, sleeper):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["sh", "-c", DETACHED], **pipes) as cli:
        leftovers.mark(cli.pid, tmp_path)
        hidden = int(cli.communicate(b"\n")[0])
    users_own = sleeper(cwd=tmp_path, env={**os.environ, "TMPDIR": str(tmp_path)})
    leftovers.mark((of_another_attempt := sleeper()).pid, tmp_path / "other")
    assert alive([hidden])

    leftovers.end_leftovers(tmp_path)

    assert not alive([hidden])
    assert (users_own.poll(), of_another_attempt.poll()) == (None, None)


@on_linux
@pytest.mark.slow
def test_they_are_ended_even_if_the_harness_is_killed():
    command = [sys.executable, "-c", HARNESS, DETACHED]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as harness:
        hidden = int(harness.stdout.readline())
        harness.kill()
    assert eventually(lambda: not alive([hidden]))


def test_on_a_mac_only_the_attempt_s_own_sandbox_marks_a_process(tmp_path, sleeper, monkeypatch):
    """A table stands in for the kernel: whether each may read the scratch folder, and the mark."""
    rights = {
        "ours": (False, True),
        "unconfined": (True, True),
        "in another sandbox": (False, False),
        "unknown": (None, None),
        "half unknown": (None, True),
    }
    processes = {name: sleeper() for name in rights}
    by_pid = {processes[name].pid: each for name, each in rights.items()}

    def may_read(pid, path):
        folder, mark = by_pid.get(pid, rights["unconfined"])
        return {tmp_path: folder, tmp_path / leftovers.MARK: mark}[path]

    monkeypatch.setattr(macos, "IS_HOST", True)
    monkeypatch.setattr(macos, "may_read", may_read)
    leftovers.end_leftovers(tmp_path)
    assert processes["ours"].poll() is None
    (tmp_path / leftovers.MARK).mkdir()
    leftovers.end_leftovers(tmp_path)
    assert [name for name, process in processes.items() if process.poll()] == ["ours"]
