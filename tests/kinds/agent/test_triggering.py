"""A study of a skill from end to end: both trigger rates, the misses, and the masked review."""

import json

import pytest
from scipy.stats import binomtest
from skills import WORK, skill_study

from browser import chromium, opened
from studies import CLAUDE, CODEX, Study, cli_environ

pytestmark = pytest.mark.slow

# "load" reads the skill at once, "late" after another tool, and "loop" never stops working.
PROMPTS = {
    "load": True,
    "late load": True,
    "<b>forget</b> \x1b[2J it": True,
    "load wrongly": False,
    "loop": False,
    "chat": False,
    "chat more": False,
}
SCRIPT = """
import json

if "The text to judge:" in seen.prompt:
    is_masked = "notes skill" not in seen.prompt and "SKILL.md" not in seen.prompt
    met = "Behold, " in seen.prompt and is_masked
    return json.dumps({"criterion_1": "yes" if met else "no", "criterion_2": "yes", "note": ""})
asked = seen.messages[0].text
outputs = [message.text for message in seen.messages if message.role == "tool"]
read = "cat .agents/skills/notes/SKILL.md"
commands = ["ls -a"] if "late" in asked else []
if "load" in asked or "Write" in asked:
    commands.append(read)
if "load" in asked or "loop" in asked:
    commands += ["sleep 8" if "load" in asked else "echo working"] * 20
if commands[len(outputs) :]:
    return harness.ToolCall("shell", {"command": commands[len(outputs)]})
return "Behold, by the release-notes skill." if "Behold" in "".join(outputs) else "Here."
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    parent = tmp_path_factory.mktemp("skill")
    triggers = [{"query": prompt, "should_trigger": should} for prompt, should in PROMPTS.items()]
    work = [WORK["evals"][0] | {"assertions": ["Opens with Behold", "Is short"]}]
    study = skill_study(parent, {"evals/evals.json": work, "evals/triggers.json": triggers})
    study("tasks", "from-skill", parent / "notes")
    return study.script(SCRIPT).configure("repeats = 1")


@pytest.fixture(scope="module")
def rehearsal(study):
    out = Study(study.root.parent / "rehearsal")
    out.ran = study("rehearse", "--no-cli", "--provider", CLAUDE, "--jobs", 2, "--out", out.root)
    out.summary = json.loads((out / "ledger/summary.json").read_bytes())
    return out


def test_both_rates_have_intervals_and_the_misses_are_listed(rehearsal):
    (cell,) = rehearsal.summary["agent"]["triggers"]
    for key, (loaded, asked) in {"should_load": (2, 3), "should_not_load": (1, 4)}.items():
        ends = tuple(binomtest(loaded, asked).proportion_ci(method="exact"))
        assert (cell[key]["events"], cell[key]["n"]) == (loaded, asked)
        assert (cell[key]["low"], cell[key]["high"]) == pytest.approx(ends, abs=1e-3)
    assert cell["misses"] == [
        {"case": "trigger-3", "should_load": True, "loaded": 0, "counted": 1},
        {"case": "trigger-4", "should_load": False, "loaded": 1, "counted": 1},
    ]
    rehearsal("--check-report")


def test_the_terminal_gives_the_rates_and_the_prompts_that_missed(rehearsal):
    lines = [" ".join(line.split()) for line in rehearsal.ran.out.splitlines()]
    for wanted in (
        "notes should load it 66.7% (2/3)",
        "notes should not 25.0% (1/4)",
        r"trigger-3 not loaded in 1 of 1 <b>forget</b> \x1b[2J it",
        "trigger-4 wrongly loaded in 1 of 1 load wrongly",
        "block work claude-subscription with notes 1 of 1",
    ):
        assert any(wanted in line for line in lines), wanted


def calls(study, provider):
    """By trial, how many tools it called, and whether it was ended early."""
    found = {}
    for receipt in study.receipts(provider):
        if not receipt["trial"].startswith("_"):
            assert receipt["status"] == "accepted"
            (turn,) = study.read("transcript", provider, receipt["trial"])["turns"]
            made = len(turn.get("calls", ())), "ended-early" in receipt.get("flags", ())
            found[receipt["about"]["case"], receipt["about"]["arm"]] = made
    return found


def test_only_a_trigger_trial_ends_once_the_skill_has_loaded_or_after_five_turns(rehearsal):
    made = calls(rehearsal, CLAUDE)
    assert [made[f"trigger-{n}", "with"] for n in (1, 2, 3, 5)] == [
        (1, True),
        (2, True),
        (0, False),
        (5, True),
    ]
    assert made["work-1", "with"] == (1, False)


def test_reviewers_judge_each_statement_and_cannot_see_that_the_skill_was_used(rehearsal):
    (measure,) = (m for m in rehearsal.summary["measures"] if m["name"] == "criteria_met.score")
    scores = {cell["arm"]: cell["estimate"] for cell in measure["cells"] if cell["n"]}
    assert scores == {"with": 1, "without": 0.5}


def test_an_arm_without_the_skill_has_no_misses_and_repeats_count_once(tmp_path):
    study = skill_study(tmp_path, {"evals/t.json": {"should_trigger": ["load", "chat"]}})
    study("tasks", "from-skill", tmp_path / "notes")
    study.edit("study.toml", 'arms = ["with"]', "[arms.without]").script(SCRIPT)
    study.edit("study.toml", 'value = "notes"', 'value = "release-notes"')
    study.stage().sweep("--provider", CLAUDE)
    (cell,) = study("--report", "--json").json["agent"]["triggers"]
    assert (cell["arm"], cell["should_load"]["n"], cell["should_load"]["counted"]) == ("with", 2, 4)
    assert cell["misses"] == [{"case": "trigger-2", "should_load": True, "loaded": 0, "counted": 2}]


@pytest.mark.browser
def test_a_miss_on_the_page_leads_to_its_trial(rehearsal):
    with chromium() as browser, opened(browser, rehearsal / "ledger/report.html") as page:
        shown = page.inner_text("#triggers")
        assert "66.7%" in shown and "25.0%" in shown and "<b>forget</b>" in shown
        page.click("#triggers a:has-text('wrongly loaded')")
        page.wait_for_function("() => document.querySelectorAll('.trial').length === 1")
        assert "trigger-4" in page.inner_text(".trial")


def test_a_published_page_names_the_misses_without_their_prompts(rehearsal, tmp_path):
    rehearsal("publish", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "trigger-4" in page and "load wrongly" not in page


@pytest.mark.cli
def test_another_tool_first_is_no_miss_through_either_cli(study):
    out = Study(study.root.parent / "through-clis")
    study.env |= cli_environ()
    study("rehearse", "--case", "trigger-2", "--out", out.root)
    for provider in (CLAUDE, CODEX):
        # A script answers at once, so a CLI may begin one more call before it is stopped.
        assert calls(out, provider)["trigger-2", "with"] in ((2, True), (3, True))
        assert out.receipts(provider)[0]["checks"]["loads-when-it-should"]["passed"] is True
