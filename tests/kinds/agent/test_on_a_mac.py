"""The tests' sandbox and the disk of a Mac, imitated."""

import json
import sys

import pytest

from harness.kinds.agent import letter_case
from harness.kinds.agent.sandbox import Sandbox
from harness.kinds.agent.toolchains import Toolchains

from histories import ADD, MENDED, TEST_ADD, empty_study, repository
from studies import CLAUDE
from tasks import add_task

# Like srt, it exits 0 if its command is terminated. It confines nothing, and keeps its settings.
SRT = f"""#!{sys.executable}
import shutil, subprocess, sys
shutil.copy(sys.argv[2], "settings.json")
code = subprocess.run("exec " + sys.argv[4], shell=True).returncode
sys.exit(0 if code == -15 else code)
"""


@pytest.fixture
def srt(study, tmp_path, monkeypatch):
    """Runs a command through it, installed as pnpm would."""
    (program := tmp_path / "Library/pnpm/srt").parent.mkdir(parents=True)
    program.write_text(SRT)
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent))
    (work := tmp_path / "work").mkdir()
    return lambda command: Sandbox(study.root, Toolchains(), "srt").run(command, work, 30)


@pytest.mark.parametrize(
    ("command", "code"), [("true", 0), ("exit 3", 3), ("kill $$", 143), ("kill $PPID; exit 1", 143)]
)
def test_tests_that_are_terminated_do_not_pass(srt, command, code):
    assert srt(command).exit_code == code


def test_nothing_near_srt_itself_is_readable(srt, tmp_path):
    srt("true")
    settings = json.loads((tmp_path / "work/settings.json").read_text())
    assert not any("Library" in path for path in settings["filesystem"]["allowRead"])


def test_a_test_that_needs_a_port_is_told_the_cause(srt):
    assert "cannot open a port" in srt("echo 'Error: listen EPERM: operation not permitted'").output
    assert srt("echo fine").output == "fine\n"


@pytest.mark.slow
def test_names_that_differ_only_in_case_leave_a_task_out_or_refuse_its_call(study, monkeypatch):
    add_task(study, "twins").write("tasks/twins/workspace/Calc.py", "")
    add_task(study, "folders").write("tasks/folders/workspace/Docs/a", "")
    study.write("tasks/folders/solution/docs/b", "").script("return 'Done.'")
    monkeypatch.setattr(letter_case, "disk_ignores_case", lambda: True)
    said = " ".join(study("tasks", "check", expect=1).text.split())
    assert "cannot tell Calc.py from calc.py" in said and "cannot tell Docs from docs" in said

    monkeypatch.setattr(letter_case, "disk_ignores_case", lambda: False)
    study.stage()
    monkeypatch.setattr(letter_case, "disk_ignores_case", lambda: True)
    refusal = study.run(CLAUDE, "twins", "--arm", "with", expect=3).err
    assert "case-sensitive volume" in " ".join(refusal.split()) and not study.attempts()


@pytest.mark.slow
def test_such_a_commit_makes_no_task(tmp_path, monkeypatch):
    monkeypatch.setattr(letter_case, "disk_ignores_case", lambda: True)
    start = "Start", ADD | {"README": "", "readme": ""}
    repository(clone := tmp_path / "clone", start, ("Make add give the sum", MENDED | TEST_ADD))
    said = empty_study(tmp_path / "study")("tasks", "from-git", clone).text
    assert "1  have two files whose names this disk cannot tell apart" in said


def test_a_hidden_test_overwrites_the_agent_s_file_of_nearly_its_name(monkeypatch):
    monkeypatch.setattr(letter_case, "disk_ignores_case", lambda: True)
    files = {"Caf\u00e9.py": "the agent's", "cafe\u0301.py": "hidden", "calc.py": "the agent's"}
    assert list(letter_case.giving_way(files, {"cafe\u0301.py": ""})) == list(files)[1:]
