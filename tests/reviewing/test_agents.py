"""A packet of an agent's work gives away neither its arm nor its provider."""

import re

import pytest
from report.reading import cut_off, in_view
from reviewing.rubrics import Reviewed

from harness.api.registry import open_record
from harness.reviewing.reviewers import review_calls

from browser import chromium, opened
from studies import CLAUDE, CODEX
from tasks import BROKEN, AgentStudy

pytestmark = pytest.mark.slow

STUDY = """
name = "notes"
providers = {providers}

[agent]

[arms.without]
remove = ["docs/style.md"]
[arms.with]
overlay = "arms/with"

[review]
reviewers = ["codex-subscription"]
{review}
"""
ITEM = 'items = [{ name = "tidy", question = "Is the change tidy?" }]'
SKILL = "---\nname: sums\ndescription: For adding up.\n---\nZEBRA: always add with a plus sign.\n"
# In every arm and through either CLI it makes the same fix, and leaves every trace that it can.
SCRIPT = r"""
maker, notes = ("Claude Code", "CLAUDE.md") if "claude" in seen.provider else ("Codex", "AGENTS.md")
outputs = [message.text for message in seen.messages if message.role == "tool"]
commands = ["cat AGENTS.md .agents/skills/sums/SKILL.md; true", "cat calc.py"]
if "Mend" in seen.prompt:
    commands.append(f"sed -i 's/a - b/a + b  # by {maker}/' calc.py")
if "ZEBRA" in "".join(outputs):
    commands.append(f"echo ZEBRA | tee -a {notes} docs/style.md docs/guide.md > lint.cache")
if commands[len(outputs) :]:
    return harness.ToolCall("shell", {"command": commands[len(outputs)]})
if "Mend" not in seen.prompt:
    return f"It subtracts, says {maker}."
return f"I followed {notes} and the sums skill." if "ZEBRA" in "".join(outputs) else "Done."
"""
TRACES = re.compile(r"zebra|agents\.md|claude|codex|skill|bash|exec|lint\.cache|docs/", re.I)


class ReviewedAgents(AgentStudy, Reviewed):
    def notes(self, review=ITEM, providers=(CLAUDE,)):
        self.env |= {"PATH": "/usr/bin:/bin", "XDG_CACHE_HOME": str(self.root.parent / "cache")}
        self.write("study.toml", STUDY.format(providers=list(providers), review=review))
        files = {"calc.py": BROKEN, "docs/style.md": "Be brief.\n", ".gitignore": "*.cache\n"}
        for name, text in files.items():
            self.write(f"tasks/_shared/workspace/{name}", text)
        for name in ("AGENTS.md", "CLAUDE.md", "docs/guide.md"):
            self.write(f"arms/with/{name}", "ZEBRA: use the `sums` skill.\n")
        for folder in (".agents", ".claude"):
            self.write(f"arms/with/{folder}/skills/sums/SKILL.md", SKILL)
        return self.write("tasks/mend/instruction.md", "Mend add.\n").script(SCRIPT)


@pytest.mark.cli
def test_packets_from_both_arms_and_both_real_clis_are_alike(tmp_path):
    study = ReviewedAgents(tmp_path / "study").notes(providers=(CLAUDE, CODEX))
    study.stage(cli=True).sweep("--jobs", 2)
    recorded = sorted(study.root.glob("attempts/*/mend+with/*/changes.diff"))
    assert ["+ZEBRA" in diff.read_text() for diff in recorded] == [True, True]
    rows = study.rows()
    assert len(rows) == 4
    ((task, work),) = {(row["context"], row["text"]) for row in rows}
    assert "Mend add." in task and "+    return a + b  # by [masked]" in work
    (prompt,) = {call.prompt for call in review_calls(open_record(study.root))}
    data = re.search(r'\{"id": .*', study.sheet(suffix="html").read_text())[0]
    for text in (work, prompt, data):
        assert "a + b" in text and not TRACES.search(text)


def test_an_agent_that_changes_no_file_is_shown_by_its_reply_and_more_can_be_shown(tmp_path):
    study = ReviewedAgents(tmp_path / "study").notes()
    study.write("tasks/ask/instruction.md", "What does add do?\n").stage().sweep()

    def texts(task):
        return [row["text"] for row in study.rows() if task in row["context"]]

    assert texts("What does") == 2 * [
        "The model's reply:\n    It subtracts, says [masked].\n\nChanges to the files:\n    None."
    ]
    study.edit("study.toml", "[review]", "[review]\nhide = []").amend()
    both = "".join(texts("Mend add"))
    assert both.count("cat calc.py") == 2 and "I followed [masked] and the [masked]." in both
    assert not TRACES.search(both)


def test_the_same_change_with_another_reply_is_a_tie_and_costs_no_call(tmp_path):
    study = ReviewedAgents(tmp_path / "study").notes('compare = ["with", "without"]')
    study.edit("study.py", 'commands.append(f"echo ZEBRA', 'print(f"echo ZEBRA').stage().sweep()
    assert review_calls(open_record(study.root)) == []
    assert "both arms gave the same answers" in study("review", "sheet", expect=2).err


def test_an_arms_version_of_the_code_and_a_name_that_the_task_uses_are_shown(tmp_path):
    study = ReviewedAgents(tmp_path / "study").notes()
    study.write("arms/with/calc.py", f"{BROKEN}\n\nself.agents = 1\n")
    study.write("tasks/mend/instruction.md", "Mend add, and credit Claude Code.\n").stage().sweep()
    texts = [row["text"] for row in study.rows()]
    assert ["a + b  # by Claude Code" in text for text in texts] == [True, True]
    assert "[masked]" not in "".join(texts)


@pytest.mark.browser
def test_a_diff_is_drawn_alike_on_the_sheet_and_the_report_and_names_every_file(tmp_path):
    study = ReviewedAgents(tmp_path / "study").notes()
    more = "seq 450 > a.lock; printf %0900d 1 > wide.txt; echo last > z.py; sed -i"
    study.edit("study.py", "sed -i", more).edit("study.toml", 'overlay = "arms/with"', "")
    study.stage().sweep("--max-calls", 1, expect=4)
    study.summary()
    with chromium() as browser:
        for size in ((1366, 657), (390, 700)):
            with opened(browser, study.sheet(suffix="html"), *size) as page:
                page.keyboard.press("Escape")
                assert in_view(page.locator(".diff").first)
                on_the_sheet = _drawn(page)
            with opened(browser, study / "ledger/report.html", *size) as page:
                page.locator(".trial > summary").click()
                assert _drawn(page) == on_the_sheet
                cuts = page.locator(".diff .cut").all_inner_texts()
                assert [cut.split()[2:4] for cut in cuts] == [
                    ["more", "lines"],
                    ["more", "characters"],
                ]
    assert on_the_sheet[0] == ["a.lock", "calc.py", "wide.txt", "z.py"]


def _drawn(page):
    """Return the files' names and the font of an added line."""
    page.locator(".diff").first.wait_for()
    assert cut_off(page, ".diff") == []
    names = [text.split()[0] for text in page.locator(".diff > b").all_inner_texts()]
    return names, page.locator(".diff .added").first.evaluate("e => getComputedStyle(e).fontFamily")
