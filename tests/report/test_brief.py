"""An agent study in brief: at the top of its page, and as Markdown for a pull request."""

import re
from html import unescape

import pytest
from markdown_it import MarkdownIt
from report.reading import cases, cut_off, level, miscounts

from harness.report.markdown import as_code, as_comment

from ablated import metered
from studies import CLAUDE, Study
from tasks import AgentStudy

HOSTILE = "<img src=x onerror=alert(1)> ![x](https://x.example/a) @team #12 *a* | $b$\n# c"
STUDY = f"""
name = "notes"
question = '''{HOSTILE}'''
limitations = ['''1. {HOSTILE}''']
providers = ["{CLAUDE}"]

[agent]
test = "test -f done"

[arms.without]
[arms.with]
overlay = "arms/with"

[[measures]]
name = "tokens"
value = "tokens"

[[hypotheses]]
name = "notes-help"
label = "confirmatory"
claim = "More tasks pass with the notes."
measure = "tests"
compare = ["with", "without"]
test = "mcnemar"

[[hypotheses]]
name = "dearer"
measure = "tokens"
compare = ["with", "without"]
test = "permutation"
ratio = true

[rules]
compare = ["with", "without"]

[[checks]]
name = "tells-the-news"
kind = "changed"
paths = ["NEWS"]

[[checks]]
name = "tidies"
kind = "changed"
paths = ["TIDY"]

[[checks]]
name = "migrates"
kind = "changed"
paths = ["migrations"]
when_changed = ["models.py"]
"""
NOTES = "Write the NEWS, secretly. " * 100
SCRIPT = """
work = {"easy": "touch done", "hard": "true", "told": "test -f AGENTS.md && touch done"}
command = f"cat AGENTS.md && touch NEWS; {work[seen.messages[0].text[:4]]}"
return "Done." if seen.messages[1:] else harness.ToolCall("shell", {"command": command})
"""
EASY, HARD = ["easy-1", "easy-2", "easy-3", "easy-4"], ["hard-1", "hard-2"]


def unrun(root):
    study = AgentStudy(root).write("study.toml", STUDY.encode()).script(SCRIPT)
    study.env |= {"PATH": "/usr/bin:/bin", "XDG_CACHE_HOME": str(root.parent / "cache")}
    study.write("arms/with/AGENTS.md", NOTES).write("tasks/_shared/workspace/calc.py", "")
    study.write("arms/with/.claude/skills/`b`<i>/SKILL.md", "---\nname: b\n---\nBe brief.\n")
    for name in (*EASY, *HARD, "told-1", "told-2"):
        study.write(f"tasks/{name}/instruction.md", name)
    return study.stage()


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """The study, and its summary from when one task had been run in only one arm."""
    study = unrun(tmp_path_factory.mktemp("brief") / "study")
    with metered():
        study.sweep("--case", "easy-1", "--max-calls", 1, expect=None)
        interim = summary(study, "interim.md")
        study.sweep()
    study("--report")
    return study, interim


def summary(study, name="summary.md"):
    study("publish", out := study.root.parent / name)
    return out.read_text()


def topics(text):
    return dict(re.findall(r"(?s)### (.*?)\n\n(.*?)\n\n", text))


def test_the_summary_says_what_a_reader_must_decide(finished):
    text = summary(finished[0])
    changed, cost, rules, gaps = topics(text).values()
    assert changed.splitlines()[:2] == [
        "- `with` has `AGENTS.md` (2,600 bytes) and the skill `` `b`<i> ``.",
        "- `without` has none of that.",
    ]
    assert f"**Not supported** ({CLAUDE}): `with` 75.0% (6/8) against `without` 50.0%" in changed
    assert f"**Supported: higher for with** ({CLAUDE}, exploratory)" in cost
    assert "or 32% more" in cost and "Tokens per solved task" in cost
    assert rules.splitlines() == [
        "- **Works** (kept more often in `with`): `tells-the-news`.",
        "- **Ignored** (mostly broken, even in `with`): `tidies`.",
    ]
    assert "passed** 4 of 8 tasks, every time: `easy-1`, `easy-2`, `easy-3` and `easy-4`." in gaps
    assert "failed** 2 of 8 tasks, every time: `hard-1` and `hard-2`." in gaps
    assert "**Never came up** (too few cases called for it): `migrates`." in gaps
    assert re.search(r"a difference of -[\d.]+ to \+[\d.]+ points in `tests` is not ruled", gaps)
    assert "**Rehearsal.**" in text and finished[0].digest in text and "secretly" not in text


def test_an_unfinished_study_says_so_and_names_no_task_too_soon(finished):
    interim = finished[1]
    assert "With 15 trials still to come" in interim and "Every arm" not in interim
    assert "**Supported" not in interim and "**Works" not in interim


def test_users_text_stays_text_in_markdown(finished):
    html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render
    page = html(summary(finished[0], "text.md"))
    tags = {"h2", "h3", "p", "ul", "li", "code", "strong", "blockquote", "hr"}
    assert set(re.findall(r"<(\w+)", page)) == tags
    assert unescape(re.sub("<.*?>", "", page)).count(" ".join(HOSTILE.split())) == 2
    assert not re.search(r"@|#\d|://|\$", re.sub("<code>.*?</code>", "", page))
    for text in ("`", "``a", "a` @b", "\\`@b", "- a", "+ a", "> a", "2) a", "~a~", "[a]: b", "a\\"):
        for escaped in (as_code(text), as_comment(text)):
            assert unescape(re.sub("</?(p|code)>", "", html(escaped))).strip() == text
    assert as_comment("a\x1b[2J\u202eb") == r"a\\x1b\[2J\\u202eb"


def test_any_study_has_a_summary_and_it_takes_no_excerpt(tmp_path):
    study = Study(tmp_path / "study").init("compare").stage()
    study.sweep()
    assert "has the system prompt" in topics(summary(study))["What changed"]
    assert "File exists" in study("publish", tmp_path / "summary.md", expect=2).err
    trial = "/".join(study.attempts()[0].split("/")[:2])
    refused = study("publish", tmp_path / "b.md", "--excerpt", trial, expect=2)
    assert "shows no trials" in refused.err and not (tmp_path / "b.md").exists()
    study("--report")
    assert 'id="brief"' not in (study / "ledger/report.html").read_text()


@pytest.mark.browser
def test_the_page_opens_with_the_same_and_its_counts_lead_to_their_trials(finished, tab, width):
    study = finished[0]
    with tab.visit(study / "ledger/report.html", width) as page:
        assert page.locator("main h2").first.inner_text() == "In brief"
        written = MarkdownIt().render("\n".join(topics(summary(study, f"{width}.md")).values()))
        shown = " ".join(page.locator(".topic > ul").all_inner_texts())
        assert shown.split() == unescape(re.sub("<.*?>", "", written)).split()
        assert cut_off(page, ".topic, .topic code") == []
        assert level(page.locator(".topic:nth-child(-n+2)")) == (width > 1000)
        assert miscounts(page, "#brief .topic:not(:last-child)") == []
        page.locator("#brief").get_by_role("link", name="2 of 8 tasks").click()
        assert sorted(cases(page)) == HARD
    study("publish", public := study.root.parent / f"{width}.html")
    with tab.visit(public, width) as page:
        assert "hard-1" in page.inner_text("#brief") and "secretly" not in page.content()
