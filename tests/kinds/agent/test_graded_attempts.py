"""Grading in the course of a sweep, with a scripted agent and no CLI."""

import os
import signal

import pytest

from harness.api.registry import open_record
from harness.reviewing.packets import packets, plans

from studies import CLAUDE, wait_for
from tasks import FIXED

pytestmark = pytest.mark.slow

MEND = "sed -i s/-/+/ calc.py"
TRIAL = "add+with"


def scripted(study, command=MEND, more=""):
    study.edit("study.toml", "[arms.without]\n", "").configure(f'providers = ["{CLAUDE}"]')
    study.script(f"""
        if len(seen.messages) == 1:
            return harness.ToolCall("shell", dict(command={command!r}))
        return "Done."
    """)
    return study.write("study.py", (study / "study.py").read_text() + more)


@pytest.fixture
def runner(study, tmp_path):
    """The script that starts the tests. In a toolchain's cache, it can break unnoticed."""
    (script := tmp_path / "kit/.cache/runner").parent.mkdir(parents=True)
    (tmp_path / "kit/bin").symlink_to(".cache")
    script.write_text("exec python3 run_tests.py\n")
    script.chmod(0o755)
    study.edit("study.toml", 'test = "python3 run_tests.py', 'toolchains = ["kit"]\ntest = "runner')
    study.env["HARNESS_TOOLCHAIN_KIT"] = str(tmp_path / "kit")
    return script


def diffs(study):
    return [(study / "attempts" / name / "changes.diff").read_bytes() for name in study.attempts()]


def holds(folder, name):
    return any(name in names for _, _, names in os.walk(folder))


def test_no_call_is_made_while_the_grader_is_broken(study, runner):
    scripted(study).stage()
    runner.write_text("exit 1\n")
    assert "cannot be passed on this machine, in the arm with" in study.sweep(expect=3).text
    assert not study.attempts()


def test_a_grader_that_breaks_after_the_call_grades_the_diff_later(study, runner):
    sound = runner.read_text()
    breaks = f"""
@harness.scripted_model
def model(seen):
    open({str(runner)!r}, "w").write("exit 1")
    return harness.ToolCall("shell", dict(command={MEND!r})) if len(seen.messages) == 1 else "Done."
"""
    scripted(study).write("study.py", f"import harness\n{breaks}").stage().sweep(expect=1)
    (lost,) = study.receipts()
    assert (lost["status"], lost["checks"]) == ("harness-error", {})
    runner.write_text(sound)
    study("regrade")
    later = study.read("receipt", trial=TRIAL, attempt=2)
    assert later["checks"]["tests"]["passed"] and "graded-later" in later["flags"]
    assert runner.read_text() == sound  # the model was not asked again
    first, second = diffs(study)
    assert first == second and b"+    return a + b" in first
    study("--report"), study("--check-report")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_sweep_stopped_during_the_tests_keeps_the_diff(study, runner, tmp_path, number):
    scripted(study, f"{MEND}; touch by_agent").stage()
    sound = runner.read_text()
    runner.write_text(f"[ -e by_agent ] && touch testing && sleep 600\n{sound}")
    (scratch := tmp_path / "scratch").mkdir()
    study.env["TMPDIR"] = str(scratch)
    with study.start(*study.sweep_arguments()) as sweep:
        wait_for(lambda: holds(scratch, "testing"), 90)
        sweep.send_signal(number)
        sweep.communicate(timeout=60)
    wait_for(lambda: not holds(scratch, "calc.py"))
    runner.write_text(sound)
    study("regrade")
    later = study.read("receipt", trial=TRIAL, attempt=2)
    assert later["checks"]["tests"]["passed"] and "graded-later" in later["flags"]


def test_checks_and_reviewers_read_the_diff_and_the_tool_log(study):
    check = """
@harness.check
def sees(answer):
    return dict(passed=True, diff=answer.diff, calls=answer.transcript["turns"][0]["calls"])
"""
    review = '[review]\nhide = []\nitems = [{ name = "tidy", question = "Is it tidy?" }]'
    scripted(study, more=check).configure(tables=review).stage().sweep()
    grade = study.read("receipt", trial=TRIAL)["checks"]["sees"]
    assert grade["diff"].encode() == diffs(study)[0]
    assert grade["calls"][0]["arguments"] == {"command": MEND}
    record = open_record(study.root)
    (packet,) = packets(record, *plans(record.frozen))
    assert MEND in packet.text and f"+{FIXED.splitlines()[1]}" in packet.text


def test_a_huge_diff_fails_with_its_own_outcome(study):
    scripted(study, f"{MEND}; seq 500000 >> calc.py").stage().sweep()
    receipt = study.read("receipt", trial=TRIAL)
    assert receipt["outcome"] == "diff-too-large"
    assert receipt["checks"]["tests"] == {
        "passed": False,
        "detail": "the diff is larger than 2 MiB",
    }


def test_an_agents_text_stays_text_on_the_page_and_off_a_public_one(study, tmp_path):
    scripted(study, "echo '<script>x' > '<img src=x>'").stage().sweep()
    study("--report"), study("publish", tmp_path / "public.html")
    page = (study / "ledger/report.html").read_text()
    assert "+&lt;script&gt;x" in page and "<img src=x>" not in page and "<script>x" not in page
    public = (tmp_path / "public.html").read_text()
    assert "0 of 1" in public and "img src" not in public and "Mend add" not in public
