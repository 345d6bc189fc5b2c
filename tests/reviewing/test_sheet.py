"""The review sheet in a browser, on a laptop and on a phone."""

import json
import re

import pytest
from report.reading import cases, cut_off, miscounts, shown
from reviewing.rubrics import Paired, Reviewed

from browser import chromium, opened
from studies import CLAUDE, CODEX

pytestmark = pytest.mark.browser
LAPTOP, PHONE, SIDEWAYS = (1366, 657), (390, 700), (844, 340)
INSTRUCTIONS = "Judge only what is written."
QUESTIONS = 13


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(params=[LAPTOP, PHONE], ids=["laptop", "phone"])
def size(request):
    return request.param


@pytest.fixture(scope="module")
def long_sheet(tmp_path_factory):
    """A text and a list of questions that are both longer than the window."""
    study = Reviewed(tmp_path_factory.mktemp("long") / "study")
    study.capitals('return "A long answer. " * 600')
    study.edit("study.toml", "show =", f'instructions = "{INSTRUCTIONS}"\nshow =')
    for n in range(4, QUESTIONS):
        study.configure(tables=f'[[review.items]]\nname = "q{n}"\nquestion = "And is {n} so?"')
    study.stage().sweep("--case", "canada")
    return study.sheet(suffix="html")


@pytest.fixture(scope="module")
def asking_sheet(tmp_path_factory):
    """Pairs of long answers to a question of over 300 characters."""
    study = Paired(tmp_path_factory.mktemp("asking") / "study")
    study.letters("return seen.system + ' And so on.' * 200")
    rows = "".join(f"c{n},topic {n}{' and what follows from it' * 13}\n" for n in range(2))
    study.write("cases.csv", f"id,topic\n{rows}").stage().sweep()
    return study.sheet(suffix="html")


@pytest.fixture(scope="module")
def masked_sheet(tmp_path_factory):
    """JSON that each provider spaces in its own way, and readers who differ and name a model."""
    value, study = {"says": "Hello\nClaude, or _Claude_"}, tmp_path_factory.mktemp("masked")
    study = Reviewed(study / "study").capitals(
        "is_codex = seen.provider.startswith('codex')\n"
        "if 'The text to judge' not in seen.prompt:\n"
        f"    return {json.dumps(value, indent=1)!r} if is_codex else {value!r}\n"
        f"return {dict(Reviewed.PASS)!r} | "
        "{'clear': 2 * is_codex, 'note': 'It reads like Claude.'}\n"
    )
    study.configure(
        f'providers = ["{CLAUDE}", "{CODEX}"]\nschema = "s.json"\nanswer_mode = "direct"'
    )
    study.write("s.json", "{}").edit("study.toml", "show =", 'redact = ["Claude"]\nshow =')
    study.stage().sweep("--case", "canada")
    study.review()
    return study.sheet("--adjudicate", suffix="html")


def answers(page):
    """By the question's number."""
    return page.evaluate("""() => Object.fromEntries([...document.querySelectorAll(".question")]
        .map((row, n) => [n + 1, row.querySelector("[aria-pressed=true]")?.value])
        .filter(([, value]) => value))""")


def in_view(page, selector):
    """Whether the start of it can be seen, without scrolling."""
    return page.locator(selector).first.evaluate("""(element) => {
        const { x, y, width, height } = element.getClientRects()[0] ?? {};
        const seen = width && document.elementFromPoint(x + 9, y + Math.min(height, 24) / 2);
        return !!seen && element.contains(seen);
    }""")


def save(page, folder):
    with page.expect_download() as started:
        page.click("#save")
    started.value.save_as(file := folder / started.value.suggested_filename)
    return file


def test_a_double_click_or_a_quick_change_answers_only_that_question(browser, long_sheet, size):
    with opened(browser, long_sheet, *size) as page:
        for number in ("5", "9"):
            row = page.locator(".question").nth(int(number) - 1)
            row.evaluate("row => row.scrollIntoView({ block: 'end' })")
            yes, no = (row.locator(f"[value={v}]").bounding_box() for v in ("yes", "no"))
            page.mouse.click(yes["x"] + 9, yes["y"] + 9)
            second = yes if number == "5" else no
            page.mouse.click(second["x"] + 9, second["y"] + 9)
        assert answers(page) == {"5": "yes", "9": "no"}
        # The next question is below the fold, and its key must not be lost to the one after it.
        page.keyboard.press("y")
        assert page.inner_text("#status").startswith("Question 10: yes.")
        page.keyboard.type("ny")
        assert answers(page) == {"5": "yes", "9": "no", "10": "yes", "11": "no", "12": "yes"}


def test_the_keys_after_a_mistyped_one_answer_nothing(browser, long_sheet, size):
    with opened(browser, long_sheet, *size) as page:
        page.keyboard.type("kn2tny")
        assert answers(page) == {"1": "kept", "2": "no", "3": "2"}
        assert "is no answer to question 4" in page.inner_text("#status")
        page.keyboard.type("\nyn")
        assert answers(page) == {"1": "kept", "2": "no", "3": "2", "4": "yes", "5": "no"}


@pytest.mark.parametrize("size", [LAPTOP, PHONE, SIDEWAYS])
def test_space_and_the_page_keys_move_through_the_text(browser, long_sheet, size):
    with opened(browser, long_sheet, *size) as page:
        tops = [page.locator(".judged").bounding_box()["y"]]
        for key in ("Space", "PageDown", "PageUp", "Shift+Space"):
            page.keyboard.press(key)
            tops.append(page.locator(".judged").bounding_box()["y"])
        assert tops[0] > tops[1] + 80 > tops[2] + 160
        assert tops[3:] == pytest.approx([tops[1], tops[0]], abs=2) and not answers(page)


@pytest.mark.parametrize("size", [LAPTOP, PHONE, SIDEWAYS, (667, 320)])
def test_a_long_question_comes_first_and_leaves_room_for_the_answers(browser, asking_sheet, size):
    with opened(browser, asking_sheet, *size) as page:
        page.click("#forward")
        question, answer = (page.locator(s).first.bounding_box() for s in ("#context", ".judged"))
        assert question["y"] + question["height"] <= answer["y"]
        assert in_view(page, "#context .text") and in_view(page, ".judged")
        if page.is_visible("#more"):
            page.click("#more")
        assert page.eval_on_selector("#context", "it => it.scrollHeight == it.clientHeight")
        assert page.locator("#reading").bounding_box()["height"] > 200
        assert page.evaluate("document.documentElement.scrollWidth") == size[0]
        page.click("[value=tie]")
        assert answers(page) == {"1": "tie"}


def test_a_note_on_a_packet_that_cannot_be_judged_reaches_the_report(
    browser, reviewed, size, tmp_path
):
    with opened(browser, reviewed.sheet(suffix="html"), *size) as page:
        page.click(".question [value=kept]")
        page.fill("#note", "=It is <b>cut</b> off.")
        saved = save(page, tmp_path)
        assert "has your notes" in page.inner_text("#status")
    assert "Kept 1 note" in reviewed("review", "import", saved, "--by", "Ada").out
    assert reviewed.phase()["packets"]["final"] == 0
    with opened(browser, reviewed / "ledger/report.html", *size) as page:
        assert "=It is <b>cut</b> off." in page.inner_text(".unjudged")
        page.click(".unjudged a")
        page.locator("#list pre", has_text="Ada: left unjudged.").wait_for(timeout=5000)


def test_keys_answer_what_is_in_view_and_never_a_finished_packet(browser, long_sheet, size):
    with opened(browser, long_sheet, *size) as page:
        for key in "kn2" + "y" * (QUESTIONS - 3):
            assert in_view(page, ".current p") and in_view(page, ".current button")
            page.keyboard.press(key)
        given = answers(page)
        assert len(given) == QUESTIONS and given[str(QUESTIONS)] == "yes"
        page.keyboard.type("fine, no doubt")
        page.reload()
        page.keyboard.type("done")
        assert answers(page) == given and page.inner_text("#place") == "Packet 1 of 2"


def test_no_name_and_no_layout_gives_a_provider_away(browser, masked_sheet, size):
    with opened(browser, masked_sheet, *size) as page:
        for button in ("#forward", "#save"):
            assert page.inner_text(".judged") == "says:\n    Hello\n    [masked], or _[masked]_"
            assert "It reads like [masked]." in page.text_content("main")
            assert "claude" not in page.content().lower()
            page.click(button)


def test_a_new_reader_is_told_first_what_to_do(browser, long_sheet, size):
    with opened(browser, long_sheet, *size) as page:
        for words in (INSTRUCTIONS, "keeps your progress", "Text to judge"):
            assert in_view(page, f"text={words}")
        assert "send that file back" in page.inner_text("#guide")
        page.click("#forward")
        assert not page.is_visible("#instructions")
        page.click("#guide summary")
        assert in_view(page, "#instructions")


def test_the_text_questions_and_messages_are_in_view_together(browser, long_sheet, size):
    with opened(browser, long_sheet, *size) as page:
        page.click("#forward")
        page.click(".question:last-child [value=no]")
        page.click("#save")
        for part in (".judged", ".question:last-child p", "#status", "#next", "#save"):
            assert in_view(page, part), part
        assert page.inner_text("#status") == "Answer every question of a packet first."
        assert page.evaluate("document.documentElement.scrollWidth") == size[0]
        if size == PHONE:
            boxes = [each.bounding_box() for each in page.locator("button:visible").all()]
            assert min(min(box["width"], box["height"]) for box in boxes) >= 44
            assert not page.locator("kbd:visible").count()


def test_a_ruling_needs_only_the_disputed_question(browser, reviewed, size, tmp_path):
    with opened(browser, reviewed.sheet("--adjudicate", "--all", suffix="html"), *size) as page:
        # Nothing is filled in where there is no dispute, or nobody would have to read it.
        assert page.inner_text("#count").startswith("0 of 6")
        while not page.locator("mark").count():
            assert not answers(page)
            page.click("#forward")
        assert answers(page) == {"1": "kept", "3": "2", "4": "yes"}
        assert in_view(page, "mark")
        page.click(".question:has(mark) [value=no]")
        saved = save(page, tmp_path)
    reviewed("review", "import", saved, "--by", "Ada")
    (ruling,) = json.loads((reviewed / reviewed.added("review")[0]).read_text())["content"][
        "verdicts"
    ]
    assert ruling["answers"] == dict(reviewed.PASS)
    reviewed.summary()
    with opened(browser, reviewed / "ledger/report.html", *size) as page:
        assert cut_off(page, ".review td") == []
        page.locator(".review small", has_text="1 ruled, 1 agreed").first.locator("a").click()
        assert (shown(page), cases(page)) == (1, ["canada"])
        assert "Ada, ruling: fact_1 = kept, rude = no" in page.inner_text("#list")
        assert size == PHONE or miscounts(page, ".review, #calls") == []


def test_a_pair_is_shown_side_by_side_and_its_verdicts_reach_the_right_arm(
    browser, judged, size, tmp_path
):
    with opened(browser, judged.sheet(suffix="html"), *size) as page:
        left, right = (each.bounding_box() for each in page.locator(".judged").all())
        assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]
        assert in_view(page, ".judged") and in_view(page, "[value=tie]")
        for _ in range(4):
            old_is_first = "Dear sir" in page.locator(".judged").first.inner_text()
            if size == PHONE:
                page.click("[value=first]" if old_is_first else "[value=second]")
                page.click("#next")
            else:
                page.keyboard.type("1\n" if old_is_first else "2\n")
        saved = save(page, tmp_path)
    judged("review", "import", saved, "--by", "Ada")
    assert judged.phase()["pairs"]["readers"][1]["won"] == {"new": 0, "old": 4}


def test_the_report_leads_from_wins_and_disputes_to_the_answers(browser, judged, size):
    rows = judged.rows()
    judged.hand_in([r | {"preferred": "tie"} for r in rows if r["context"].endswith("topic 3")])
    judged.summary()
    with opened(browser, judged / "ledger/report.html", *size) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == size[0]
        for cell in page.locator(".pairs td, .orders td:not(:empty)").all():
            assert (box := cell.bounding_box())["x"] + box["width"] <= size[0]
        page.click(".pairs [data-label='old won'] a")
        assert {*re.findall(r"\bc\d+\b", page.inner_text("#list"))} == {"c8"}
        page.click(".pairs [data-label=Tied] a")
        assert cases(page) == ["c9", "c10", "c11"] and "the 3 pairs" in page.inner_text("#shown")
        page.click(".orders [data-label='Order decided'] a")
        assert cases(page) == ["c10", "c11"]
        assert size == PHONE or miscounts(page, ".review, #calls") == []
        page.click("text=Show all 1")
        page.click(".dispute summary")
        page.click(".dispute a")
        for answer in ("Dear friend, about topic 3.", "Dear sir, about topic 3."):
            page.locator("#list pre", has_text=answer).wait_for(timeout=5000)
