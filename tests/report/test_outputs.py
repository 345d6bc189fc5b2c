import csv
import io
import json
from urllib.parse import urlencode

import pytest

from harness.drivers.rehearsal import scripted
from harness.report import listing

from browser import opened
from studies import CLAUDE, CODEX

FORMULAS = ["=1+1", "@x", "-5", "\t=1+1", "+1", " =1+1"]
MARKUP = "</script><img src=x onerror=alert(1)><!--<script>"
ESCAPES = "[bold]\x1b[2J\x1b]0;title\x07\x9b31m"
HOSTILE = [MARKUP, ESCAPES, "half \ud83d", 'a;=1+1,"b"\nc', *FORMULAS]


@pytest.fixture
def hostile(dictated):
    name = json.dumps(MARKUP + ESCAPES)
    tables = f'[[measures]]\nname = {name}\ncheck = "correct"'
    dictated.design([[text] for text in HOSTILE], f"question = {name}", tables).finish()
    return dictated


@pytest.mark.browser
def test_answers_and_the_address_stay_text_in_the_page(hostile, browser):
    with opened(browser, hostile / "ledger/report.html", 390) as page:
        page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        page.locator(".trial:last-child pre").first.wait_for()
        shown = page.evaluate(
            "JSON.stringify([...document.querySelectorAll('pre')].map(e => e.textContent))"
        )
        assert set(HOSTILE) <= set(json.loads(shown))
        assert page.locator(".question").text_content().startswith(MARKUP)
        assert page.locator("img").count() == 0
        assert page.locator("h4", has_text="Why \u201ccorrect\u201d failed").count() == len(HOSTILE)
        odd = f"{MARKUP}\u202e{'W' * 300}"
        page.goto(f"{page.url}#comparison?{urlencode({'among': odd, 'count': f'3 {odd}'})}")
        assert page.locator(".chip").text_content() == odd
        assert page.inner_text("#shown") == "No trial matches."
        assert page.evaluate("document.documentElement.scrollWidth") == 390


@pytest.mark.slow
def test_answers_are_text_in_csv_and_exact_in_json_lines(hostile):
    ran = hostile("export", "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(ran.out, newline="")))
    assert [row["answer"] for row in rows[4:]] == [f"'{text}" for text in FORMULAS]
    assert [rows[0]["answer"], rows[3]["answer"]] == [MARKUP, HOSTILE[3]]
    assert {(r["mode"], r["check.correct"], r["cost_microusd"]) for r in rows} == {
        ("rehearsal", "False", "")
    }
    lines = hostile("export", "--format", "jsonl").out
    assert [json.loads(line)["answer"] for line in lines.splitlines()] == HOSTILE
    report = hostile("--report").out
    assert "[bold]\\x1b[2J" in report
    assert not {"\x1b", "\x07", "\x9b"} & set(ran.out + lines + report)


@pytest.mark.slow
def test_an_answer_that_no_check_applies_to_has_not_passed(dictated):
    dictated.design([["yes"]]).write("prompt.md", "Hello").script("return 'yes'")
    settings = (dictated / "study.toml").read_text().partition("[[checks]]")[0]
    check = "import harness\n@harness.check\ndef idle(answer): return None"
    dictated.write("study.toml", settings).edit("study.py", "import harness", check).finish()
    assert '"result":"answered"' in (dictated / "ledger/report.html").read_text()


@pytest.mark.browser
def test_undeclared_measures_are_folded_but_print_and_an_unrun_phase_is_named_once(
    dictated, browser
):
    tables = '[phases]\npilot = {}\nmain = {}\n[[measures]]\nname = "correct"\n'
    tables += "".join(f'[[checks]]\nname = "{n}"\nkind = "equals"\ncolumn = "id"\n' for n in "wxyz")
    dictated.design([["yes"]], tables=tables).stage().sweep("--phase", "main")
    printed = dictated("--report").out
    assert (printed.count("pilot"), printed.count("phase main")) == (1, 4)
    with opened(browser, dictated / "ledger/report.html") as page:
        assert page.locator("header, #measures, #trials").filter(has_text="pilot").count() == 1
        drawn = "[...document.querySelectorAll('.plot')].filter(p => p.checkVisibility()).length"
        assert page.evaluate(drawn) == 1
        page.emulate_media(media="print")
        assert page.evaluate(drawn) == 5


@pytest.mark.slow
def test_a_rehearsal_never_gives_a_models_name_alone(dictated, monkeypatch):
    monkeypatch.setattr(scripted, "MODEL", "famous")
    tables = f"""
        [review]
        reviewers = ["{CLAUDE}", "{CODEX}"]
        items = [{{ name = "sound", question = "Is it sound?", check = "correct" }}]
    """
    verdict = "{'sound': 'yes' if 'codex' in seen.provider else 'no', 'note': ''}"
    dictated.design([["yes"]], tables=tables).script(f"return {verdict} if seen.schema else 'yes'")
    dictated.finish()
    dictated("review", "run", "--run", "--manifest-sha256", dictated.digest)
    texts = [json.dumps(dictated.summary()), (dictated / "ledger/report.html").read_text()]
    for text in (*texts, *(dictated("export", "--format", form).out for form in ("csv", "jsonl"))):
        assert text.count("famous") == text.count("famous [scripted]") > 0


@pytest.mark.slow
def test_a_long_list_is_cut_and_says_so(dictated, monkeypatch):
    monkeypatch.setattr(listing, "MOST_TRIALS", 3)
    summary = dictated.design([[f"answer-{n}"] for n in range(5)]).finish()
    page = (dictated / "ledger/report.html").read_text()
    assert "This lists 3 of 5 trials" in page
    assert sum(f'"answer-{n}"' in page for n in range(5)) == 3
    assert summary["measures"][0]["cells"][0]["n"] == 5


@pytest.mark.browser
def test_a_published_page_holds_only_chosen_excerpts(dictated, browser, tmp_path):
    dictated.design([["private words"], ["chosen words"]]).finish()
    bare, page = tmp_path / "bare.html", tmp_path / "page.html"
    assert "REHEARSAL" in dictated("publish", bare).out
    dictated("publish", page, "--excerpt", f"{CLAUDE}/c1")
    assert "chosen words" not in bare.read_text()
    assert "private words" not in bare.read_text() + page.read_text()
    with opened(browser, page) as shown:
        shown.get_by_text("chosen words", exact=True).wait_for()
    assert "File exists" in dictated("publish", page, expect=2).err
    assert "part of the record" in dictated("publish", dictated / "frozen/x", expect=2).err
    assert "did you mean" in dictated("publish", "x", "--excerpt", f"{CLAUDE}/c", expect=2).err


@pytest.mark.slow
def test_render_fills_figures_and_check_finds_a_changed_one(dictated):
    dictated.design([["yes"], ["yes"], ["no"]]).finish()
    dictated.write(
        "paper.j2",
        '{% set m = measure("correct") %}\n'
        "# Results {#results}\n"
        "{{ m.estimate | percent }} of {{ trials.counted }} ({{ m | interval }})\n",
    )
    text = dictated("render", dictated / "paper.j2").out
    assert text.startswith("REHEARSAL")
    assert text.endswith("# Results {#results}\n66.7% of 3 (9.4% to 99.2%)\n")
    check = ("render", dictated / "paper.j2", "--check", dictated / "paper.md")
    dictated.write("paper.md", text.replace("\n", "\r\n").encode())(*check)
    error = dictated.write("paper.md", text.replace("66.7", "76.7"))(*check, expect=1).err
    assert "-76.7%" in error
    assert "+66.7%" in error


@pytest.mark.slow
def test_render_never_guesses_a_figure(dictated):
    dictated.design([["yes"]], providers=(CLAUDE, CODEX)).stage().run(case="c0")
    dictated.summary()
    faults = {
        'measure("correct").estimate': "several figures fit; add provider=",
        'measure("corect")': "did you mean 'correct'",
        f'measure("correct", provider="{CODEX}").estimate': "no figure here",
        "trials.cuonted": "cuonted",
        "name.__class__.__mro__": "unsafe",
        "1 +": "unexpected",
    }
    for expression, cause in faults.items():
        dictated.write("t.j2", "Title\n{{ " + expression + " }}")
        error = dictated("render", dictated / "t.j2", expect=2).err
        assert "t.j2: line 2: " in error
        assert cause in error
