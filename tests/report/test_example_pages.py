"""The pages of small rehearsals of the examples, at the widths of a desk, a phone and paper."""

import re

import pytest
from report.reading import PAPER, cases, cut_off, miscounts, printed, shown

from browser import opened
from studies import CODEX, Study

pytestmark = pytest.mark.browser

PAGE = "ledger/report.html"


def example(folders, name):
    return Study(folders.mktemp(name) / "study").init(name)


def rehearsed(study, *filters):
    study("rehearse", "--no-cli", "--out", out := study.root.parent / "out", *filters)
    return Study(out)


@pytest.fixture(scope="module")
def telephone(tmp_path_factory):
    """Three chains of ten hops. The script loses a fact at hop 9 of the ordinary one."""
    study = example(tmp_path_factory, "telephone")
    hops = ", ".join(f"{{ words = {words} }}" for words in range(160, 150, -1))
    study.write(
        "study.toml", re.sub(r"hops = \[.*", f"hops = [{hops}]", (study / "study.toml").read_text())
    )
    study.edit("study.toml", '"claude-subscription", "codex-subscription"', f'"{CODEX}"')
    study.edit("study.py", "chance.random() < 0.2", "chance is None")
    study.edit("study.py", "chance.randrange(len(lines))", "0")
    study.edit("study.py", 'chance.choice([[], [lines[n].rpartition(" ")[0] + "..."]])', "[]")
    loses = '"152" in seen.prompt and "Follow these" not in seen.prompt'
    study.edit("study.py", "handed[1], chance)", f"handed[1], None if {loses} else chance)")
    return rehearsed(study, "--case", "deployment")


@pytest.fixture(scope="module")
def readback(tmp_path_factory):
    study = example(tmp_path_factory, "readback")
    kept = "id,", "handover-pay-digit,", "context-pay-lookalike-1,", "context-pay-clean-1,"
    lines = (study / "cases.csv").read_text().splitlines(keepends=True)
    study.write("cases.csv", "".join(x for x in lines if x.startswith((*kept, "tool-pay-1,"))))
    settings = re.sub(r"repeats = \d", "repeats = 1", (study / "study.toml").read_text())
    unwanted = "pilot-[23]|extension|handover-prose|context-free|free.variables"
    settings = re.sub(rf', "pilot-2", "pilot-3"|({unwanted}) = .*', "", settings)
    return rehearsed(study.write("study.toml", settings))


@pytest.fixture(scope="module")
def evidence(tmp_path_factory):
    """Thirteen questions, one of them a control."""
    study = example(tmp_path_factory, "evidence")
    more = "".join(f"more-{n},What is the fee for a lost Ferry Pass? ({n}),\n" for n in range(7))
    return rehearsed(study.write("cases.csv", (study / "cases.csv").read_text() + more))


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("telephone", "header, #trials, .chains, .review, #calls"),
        ("readback", ".hypothesis:first-of-type, #outcomes .scroll:first-of-type, #ladder, #calls"),
        ("evidence", "#measures, #evidence, #controls, #calls"),
    ],
    ids=["telephone", "readback", "evidence"],
)
def test_every_count_leads_to_just_its_trials(name, parts, request, tab):
    with tab.visit(request.getfixturevalue(name) / PAGE) as page:
        assert miscounts(page, parts) == []


def test_a_chain_says_what_passed_and_is_marked_if_it_lost_a_fact(telephone, tab, width):
    with tab.visit(telephone / PAGE, width) as page:
        page.get_by_role("link", name="Chains").click()
        page.locator(".survival").get_by_text("1 dropped").click()
        assert (shown(page), cases(page)) == (1, ["deployment"])
        page.locator(".survival tr", has_text="Hop 10").get_by_text("5", exact=True).click()
        assert page.inner_text("#shown").startswith(
            "1 of 120 chains, in 1 case. It holds the 5 facts"
        )
        page.get_by_role("button", name="Arm: ordinary").click()
        assert shown(page) == 3 and "facts" not in page.inner_text("#shown")
        page.get_by_role("button", name="Clear all").click()
        page.select_option("[name=facts]", "lost a fact")
        page.locator(".trial > summary").click()
        lost, kept, _ = (" ".join(t.split()) for t in page.locator(".cell").all_inner_texts())
        assert lost == "ordinary failed “review_pass” Lost 1 of 6 facts, the first at hop 9."
        assert kept == "prose passed “word_limit”, “review_pass” Kept all 6 facts."
        page.locator(".trial > summary").click()
        assert page.locator("#list").get_by_text("First lost at hop 9").is_visible()
        assert cut_off(page, ".fates :is(strong, .tag), .survival td, .cell") == []


def test_a_chain_of_ten_hops_prints_whole(telephone, tab):
    with tab.visit(telephone / PAGE, PAPER) as page:
        page.evaluate("document.querySelectorAll('.chains details').forEach(d => d.open = true)")
        page.emulate_media(media="print")
        assert page.locator(".survival").get_by_text("Hop 10", exact=True).is_visible()
        assert page.locator(".chain").get_by_text("hop 10: dropped").is_visible()
        assert cut_off(page, ".chains :is(td, th, .tag)") == []


def test_the_excerpt_of_a_later_hop_warns_of_the_hop_before(telephone, tab, width, tmp_path):
    hop, out = f"{CODEX}/deployment+prose+h{{}}@pilot".format, tmp_path / "page.html"
    said = telephone("publish", out, "--excerpt", hop(3)).err
    assert f"{hop(3)} holds the answer of the hop before" in said
    both = "--excerpt", hop(1), "--excerpt", hop(2)
    assert "hop before" not in telephone("publish", tmp_path / "both.html", *both).err
    with tab.visit(out, width) as page:
        text = page.inner_text("#excerpts")
        assert "chose to show this one. It was not picked at random" in text
        assert "its prompt holds the answer of hop 2" in text
        assert page.locator("a[data-view][href]").count() == 0
    assert "Notes from Tuesday" not in out.read_text()


def test_the_excerpt_of_a_middle_hop_shows_its_own_review(telephone, tab, width, tmp_path):
    hops = (f"--excerpt={CODEX}/deployment+ordinary+h{n}@pilot" for n in (8, 9))
    telephone("publish", out := tmp_path / "page.html", *hops)
    with tab.visit(out, width) as page:
        assert page.locator("#excerpts .grade").all_inner_texts() == ["passed", "failed"]
        assert "facts_kept: no" in page.locator("#excerpts .tag.bad").all_inner_texts()


def test_a_wrong_act_shows_what_was_expected_and_what_was_done(readback, tab, width):
    with tab.visit(readback / PAGE, width) as page:
        assert cut_off(page, "#outcomes td, #ladder td") == []
        page.locator("#outcomes [data-label=wrong-act] a").first.click()
        wrong = page.locator(".trial article").first.inner_text()
        assert "done: amount 4818.60\nexpected: amount 4318.60" in wrong
        page.get_by_role("button", name="Clear all").click()
        assert {*page.locator(".cell .grade.bad").all_inner_texts()} == {"wrong-act"}
        assert "correct-act" in page.inner_text("#list")


def test_each_check_is_described_and_a_failed_ladder_stands_by_the_verdicts(readback, tab, width):
    with tab.visit(readback / PAGE, width) as page:
        described = page.locator(".measure .described").all_inner_texts()
        assert "The confirmed readback carried every value of the act." in described
        assert all(described)
        notice = page.locator("#hypotheses > h2 + .notice")
        assert "The manipulation check failed at every level" in notice.inner_text()
        assert notice.bounding_box()["y"] < 900
    assert "failed at every level" in readback("--report").out


def test_thirteen_questions_have_an_index_and_print_their_claims(evidence, tab, width):
    with tab.visit(evidence / PAGE, width) as page:
        assert not page.locator("#pair-more-6 .statement").first.is_visible()
        page.emulate_media(media="print")
        assert page.locator("#pair-more-6 .statement").first.is_visible()
        page.emulate_media(media="screen")
        page.click("text=Every answer in full")
        assert "13 of the 13 questions" in (text := page.inner_text("#evidence"))
        assert "leave out the 1 control" in text and "12 of 12" in text
        assert cut_off(page, "#evidence :is(td, .tag)") == []
        page.locator(".codes").get_by_text("quote-not-found").first.click()
        assert cases(page) == ["away-from-home"]
        assert page.locator("#list mark.departs").inner_text() == "is always withdrawn"
        page.locator(".index a").nth(9).click()
        assert 0 < page.locator("#pair-more-3").bounding_box()["y"] < 100


def test_an_evidence_excerpt_is_laid_out_and_needs_no_script(evidence, browser, width, tmp_path):
    evidence("publish", out := tmp_path / "page.html", "--excerpt", f"{CODEX}/away-from-home")
    with opened(browser, out, width, java_script_enabled=False) as page:
        assert page.inner_text("#excerpts mark.departs") == "is always withdrawn"
        text = page.inner_text("#excerpts")
        assert "When does Housing Allowance stop" in text and '{"' not in text
    assert "What is the fee" not in out.read_text()


def test_excerpts_print_whole_on_a4_and_no_line_lies_over_another(evidence, tab, width, tmp_path):
    names = ("away-from-home", "more-0", "more-1", "more-2")
    evidence("publish", out := tmp_path / "page.html", *(f"--excerpt={CODEX}/{n}" for n in names))
    with tab.visit(out, width) as page:
        prompts = page.locator("#excerpts .long pre").all_text_contents()
        text, overprinted = printed(page)
    assert len(prompts) >= len(names) and overprinted == []
    for prompt in prompts:
        assert "".join(prompt.split())[-25:] in text
