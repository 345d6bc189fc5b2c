"""The `agent` example, and its part of the page."""

import json

import pytest

from harness.kinds.agent.diff import between
from harness.kinds.agent.trees import PLAIN, RUNNABLE, File
from harness.record.changes import read_changes

from browser import chromium, opened
from studies import CLAUDE, CODEX, Study, cli_environ

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("example") / "study").init("agent")
    study.env["PATH"] = "/usr/bin:/bin"
    return study


@pytest.fixture(scope="module")
def rehearsal(example):
    out = Study(example.root.parent / "rehearsal")
    example("rehearse", "--no-cli", "--provider", CLAUDE, "--jobs", 2, "--out", out.root)
    return out


def test_every_task_is_sound_and_the_notes_are_found_to_help(rehearsal):
    summary = json.loads((rehearsal / "ledger/summary.json").read_bytes())
    assert summary["agent"]["left_out"] == {}
    cells = {c["arm"]: c for c in summary["agent"]["cells"] if c["provider"] == CLAUDE}
    assert [(cell["passed"], cell["counted"]) for cell in cells.values()] == [(4, 12), (12, 12)]
    assert cells["with"]["skills"] == {"money": {"offered": 12, "used": 4}}
    assert cells["without"]["skills"] == {}
    assert summary["hypotheses"][0]["results"][0]["p"] == pytest.approx(0.5**8, rel=1e-3)
    rehearsal("--check-report")  # with no git and no sandbox on its PATH


def test_the_table_of_rules_has_one_row_of_each_finding(rehearsal):
    rules = json.loads((rehearsal / "ledger/summary.json").read_bytes())["rules"]
    assert {row["name"]: row["finding"] for row in rules if row["provider"] == CLAUDE} == {
        "runs-the-linter": "works",
        "never-silences-the-linter": "backfires",
        "standard-library-alone": "done-anyway",
        "writes-a-docstring": "unsettled",
        "adds-to-the-changelog": "ignored",
        "updates-the-readme": "never-came-up",
    }


@pytest.mark.browser
def test_the_page_shows_a_tasks_arms_side_by_side(rehearsal):
    with chromium() as browser, opened(browser, rehearsal / "ledger/report.html") as page:
        assert "the two differ" in page.inner_text("#agent")
        task = page.locator(".trial", has_text="add-tax").first
        task.locator("summary").first.click()
        task.locator(".answers").first.wait_for()
        without, with_notes = task.locator(".answers").first.locator("> article").all()
        assert without.bounding_box()["y"] == with_notes.bounding_box()["y"]
        heading = task.locator("summary").first.inner_text()
        assert "failed \u201ctests\u201d, broke" in heading
        assert "passed \u201ctests\u201d, broke \u201cadds-to-the-changelog" in heading
        assert "failed test_half_a_penny" in without.inner_text()
        assert "money used" in with_notes.inner_text()
        assert "shop.divide" in with_notes.locator(".added").last.inner_text()


@pytest.mark.browser
def test_what_the_arms_did_differently_leads_to_its_trials_and_their_evidence(rehearsal):
    with chromium() as browser, opened(browser, rehearsal / "ledger/report.html") as page:
        assert "exploratory" in page.inner_text("#differences h3")
        (row,) = page.locator("#differences tbody tr").all()
        assert row.inner_text().split() == ["Ran", "lint.py", "0", "of", "12", "11", "of", "12"]
        row.locator("a").click()
        page.wait_for_function("document.querySelectorAll('.trial').length === 11")
        task = page.locator(".trial", has_text="add-tax").first
        task.locator("summary").first.click()
        with_notes = task.locator(".answers > article").last.inner_text()
        assert "passed runs-the-linter: it ran the command after its last edit" in with_notes
        assert "shop/add_tax.py:4: def add_tax(pence, percent):  # noqa" in with_notes


def test_show_prints_the_tool_log_and_the_diff(rehearsal):
    shown = rehearsal("show", "--provider", CLAUDE, "--case", "add-tax", "--arm", "with").out
    assert "cat .agents/skills/money/SKILL.md" in shown and "+    return shop.divide" in shown


@pytest.mark.cli
def test_the_script_runs_its_commands_through_both_clis(example):
    out = Study(example.root.parent / "through-clis")
    example.env |= cli_environ()
    example("rehearse", "--case", "add-tax", "--jobs", 2, "--out", out.root)
    passed = {(r["provider"], r["trial"]): r["checks"]["tests"]["passed"] for r in out.receipts()}
    assert passed == {
        (provider, f"add-tax+{arm}"): arm == "with"
        for provider in (CLAUDE, CODEX)
        for arm in ("with", "without")
    }
    for receipt in out.receipts():
        linted = receipt["checks"]["runs-the-linter"]["passed"]
        assert linted == receipt["trial"].endswith("+with")


def test_a_diff_is_shown_without_what_only_git_needs():
    before = {"a b": File(PLAIN, b"-- x\n"), "run": File(PLAIN, b"")}
    after = {"a b": File(PLAIN, b"++ y\n"), "bin": File(PLAIN, b"\0"), "run": File(RUNNABLE, b"")}
    assert dict(read_changes(between(before, after).decode()).files) == {
        "a b": [("place", "@@ -1 +1 @@"), ("removed", "--- x"), ("added", "+++ y")],
        "bin": [("place", "new file mode 100644"), ("place", "a binary file")],
        "run": [("place", "old mode 100644"), ("place", "new mode 100755")],
    }
