"""A pause or a full disk is never held against an agent."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest
from drivers.agents.audits import need_sandboxes
from drivers.agents.playing import shell

from processes import descendants
from studies import CLAUDE, CODEX, COMMAND, wait_for
from tasks import RUN_TESTS, agent_study

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="it mounts")]

MEND = "sed -i 's/-/+/' calc.py"
# The agent's work, and the tests of that work, each leave a sign and wait until it is taken away.
SLOW_WORK = f"touch begun; while [ -e begun ]; do sleep 0.1; done; {MEND}"
SLOW_TESTS = f"""
import os, time
if "# by the agent" in open("calc.py").read():
    began = time.monotonic()
    open("grading", "w").close()
    while os.path.exists("grading"):
        time.sleep(0.1)
    assert time.monotonic() - began < 4, "the runner's own limit"
{RUN_TESTS}"""


@pytest.fixture
def temporary():
    need_sandboxes()
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


def one_trial(tmp_path, provider=CLAUDE):
    study = agent_study(tmp_path / "study").edit("study.toml", "[arms.without]\n", "")
    return study.configure(f'providers = ["{provider}"]')


def pause_at(sign, folder, process, seconds):
    """Stop the process and all below it when the sign appears, then let them go on."""
    wait_for(lambda: list(folder.glob(sign)), 120)
    pids = [process.pid, *map(int, descendants(process.pid))]
    for number, wait in ((signal.SIGSTOP, seconds), (signal.SIGCONT, 0)):
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, number)
        time.sleep(wait)
    take_away(sign, folder)


def take_away(sign, folder):
    with suppress(FileNotFoundError):
        for path in folder.glob(sign):
            path.unlink()


def test_time_asleep_in_a_call_or_in_grading_is_not_the_agent_s(tmp_path, temporary):
    study = one_trial(tmp_path).write("tasks/add/tests/run_tests.py", SLOW_TESTS)
    limits = "[limits]\ntimeout_seconds = 5\n[agent]\ntest_timeout_seconds = 5"
    command = f"{SLOW_WORK}; echo '# by the agent' >> calc.py"
    study.edit("study.toml", "[agent]", limits).script(f"""
        if len(seen.messages) == 1:
            return harness.ToolCall("shell", dict(command={command!r}))
        return "Done."
    """)
    study.stage().env["TMPDIR"] = str(temporary)
    with study.start(*study.sweep_arguments()) as sweep:
        for sign in ("*/work/begun", "*/grading"):
            pause_at(sign, temporary, sweep, 5.5)
        while sweep.poll() is None:  # the tests are run again
            take_away("*/grading", temporary)
            time.sleep(0.1)
        sweep.communicate()
    (receipt,) = study.receipts()
    assert (receipt["status"], receipt["flags"]) == ("accepted", ["paused"])
    assert receipt["checks"]["tests"]["passed"] and receipt["timings"]["elapsed_ms"] < 5000


@pytest.mark.cli
def test_a_real_cli_goes_on_after_a_pause_longer_than_its_limit(tmp_path, temporary):
    study, limit = one_trial(tmp_path, CODEX), 15
    study.edit("study.toml", "[agent]", f"[limits]\ntimeout_seconds = {limit}\n[agent]").freeze()
    steps = [shell(SLOW_WORK)]
    with study.live(lambda seen: steps.pop() if steps else "Done."):
        study.env["TMPDIR"] = str(temporary)
        with study.start(*study.sweep_arguments()) as sweep:
            pause_at("*/work/begun", temporary, sweep, limit + 1)
            sweep.communicate()
    (receipt,) = study.receipts()
    assert (receipt["status"], receipt["flags"]) == ("accepted", ["paused"])
    assert receipt["checks"]["tests"]["passed"]


def sweep_on_a_disk_of(megabytes, study, folder):
    """In a mount namespace of its own, where TMPDIR is a small disk."""
    disk = ["bwrap", "--dev-bind", "/", "/", "--size", str(megabytes << 20), "--tmpfs", folder]
    command = [*disk, *COMMAND, "--study", study.root, *study.sweep_arguments()]
    environ = study.env | {"TMPDIR": str(folder)}
    return subprocess.run(command, env=environ, capture_output=True, text=True)


def test_too_little_room_is_found_before_the_call(tmp_path, temporary):
    study = one_trial(tmp_path).script("return 'Done.'").stage()
    swept = sweep_on_a_disk_of(30, study, temporary)
    assert "set TMPDIR to a folder on a larger disk" in " ".join(swept.stdout.split())
    assert swept.returncode and not study.attempts()


@pytest.mark.cli
@pytest.mark.parametrize("provider", [CLAUDE, CODEX])
def test_a_disk_that_fills_loses_no_work_and_does_not_count(tmp_path, temporary, provider):
    study = one_trial(tmp_path, provider).freeze()
    steps = [shell(MEND), shell("cat /dev/zero > $TMPDIR/filler; sleep 99")]
    with study.live(lambda seen: steps.pop(0) if steps else "Done."):
        swept = sweep_on_a_disk_of(200, study, temporary)
    assert study.attempts(), swept.stderr
    (receipt,), folder = study.receipts(), study / "attempts" / study.attempts()[0]
    assert (receipt["status"], receipt["checks"]) == ("harness-error", {})
    assert "the temporary folder's disk filled up" in receipt["reasons"][0]["detail"]
    assert "+    return a + b" in (folder / "changes.diff").read_text()
    calls = json.loads((folder / "transcript.json").read_text())["turns"][0]["calls"]
    assert [call["commands"][0]["line"][:3] for call in calls] == ["sed", "cat"]
    assert receipt["usage"]["input_tokens"] >= 100
