"""An agent study that has begun: regrading it, and going on in a copy or under a later release."""

import json
import shutil
from pathlib import Path

import pytest

from harness.api.registry import open_frozen
from harness.kinds.agent.trees import RUNNABLE, File

from histories import ADD, MENDED, TEST_ADD, by_hand, empty_study, git, graded, link
from studies import CLAUDE, cli_environ
from tasks import FIXED

pytestmark = pytest.mark.slow

WORK = "tasks/add/workspace"
RECORDS = Path(__file__).parents[2] / "records"


@pytest.fixture(scope="module")
def begun(tmp_path_factory):
    """One of its two trials is made, by an agent that changes nothing."""
    workspace = ADD | {
        ".gitignore": "*.dat\n",
        "rates.dat": "5\n",
        "sums.py": link("calc.py"),
        "run.sh": File(RUNNABLE, b"true\n"),
    }
    study = by_hand(
        tmp_path_factory.mktemp("begun"), {"add": ("Mend.", workspace, TEST_ADD, MENDED)}
    )
    study.configure("repeats = 2").script('return "Done."').stage()
    study.sweep("--max-calls", 1, expect=None)
    assert len(study.attempts()) == 1
    return study


def copy_of(study, tmp_path):
    copy = empty_study(tmp_path / "copy")
    shutil.copytree(study.root, copy.root, symlinks=True, dirs_exist_ok=True)
    copy.digest = study.digest
    return copy


def test_a_failures_message_is_in_the_receipt_in_show_and_on_the_page(begun, tmp_path):
    (receipt,) = begun.receipts()
    failure = {"test": "tests.test_add::test_add", "message": "AssertionError()"}
    assert receipt["checks"]["tests"]["failures"] == [failure]
    shown = begun("show", begun.attempts()[0]).out
    assert "failure tests.test_add::test_add:" in shown and "| AssertionError()" in shown
    (copy := copy_of(begun, tmp_path)).sweep()
    copy("--report")
    assert "AssertionError()" in (copy / "ledger/report.html").read_text()


def test_a_regrade_runs_the_tests_again(begun, tmp_path):
    copy = copy_of(begun, tmp_path)
    done = copy("regrade", "--json").json
    assert (done["answers"], done["changed"], done["path"]) == (1, 0, None)
    copy.env["PATH"] = "/nonexistent"
    said = copy("regrade", expect=2).err
    assert "bwrap is not on PATH" in said and "nothing was recorded" in said


def test_a_clone_with_other_line_endings_and_no_links_goes_on(begun, tmp_path):
    source, clone = copy_of(begun, tmp_path), empty_study(tmp_path / "clone")
    git(source.root, "init", "--quiet")
    git(source.root, "add", "--all")
    git(source.root, "-c", "user.name=A", "-c", "user.email=a@invalid", "commit", "-m", "Begin")
    windows = "--config", "core.autocrlf=true", "--config", "core.symlinks=false"
    git(tmp_path, "clone", *windows, source.root, clone.root)
    assert (clone / WORK / "sums.py").read_text() == "calc.py"
    assert b"\r\n" in (clone / WORK / "calc.py").read_bytes()
    ran = clone("amend", "--why", "a test")
    assert "the working copy lacks rates.dat" in ran.err
    clone.digest = ran.out.strip()
    assert clone.sweep("--json").json["attempts"] == {"accepted": 1}


def test_a_zip_file_goes_on_but_an_edit_in_it_does_not(begun, tmp_path):
    copy = empty_study(tmp_path / "copy")
    shutil.unpack_archive(shutil.make_archive(tmp_path / "study", "zip", begun.root), copy.root)
    assert not (copy / WORK / "sums.py").is_symlink()
    assert open_frozen(copy.root).drift() == []
    copy.write(f"{WORK}/sums.py", FIXED)
    assert open_frozen(copy.root).drift() == [f"{WORK}/"]
    (copy / WORK / "sums.py").unlink(), (copy / WORK / "run.sh").unlink()
    assert open_frozen(copy.root).drift() == [f"{WORK}/"]


@pytest.mark.cli
def test_a_study_of_format_2_goes_on_with_its_tasks_as_they_were(tmp_path):
    study = empty_study(tmp_path / "study")
    shutil.copytree(RECORDS / "format-2/agent", study.root, dirs_exist_ok=True)
    study.env |= cli_environ()
    before = json.loads((study / "frozen/derived/design.json").read_text())["agent"]["tasks"]
    shutil.copy(study / "frozen/inputs/study.toml", study.root)
    study.configure(f'repeats = 2\nproviders = ["{CLAUDE}", "codex-subscription"]').amend()
    assert open_frozen(study.root).design.resolved["agent"]["tasks"] == before
    assert study.sweep("--provider", CLAUDE, "--json").json["attempts"] == {"accepted": 2}
    assert study("regrade", "--json").json["changed"] == 0
    assert graded(study, "add", {"calc.py": FIXED})["passed"]
    study("--report", "--supersede"), study("--check-report")
