"""The page's comparison of answers, on a study in which the arm a does worse on five cases."""

import re

import pytest
from report.conftest import time_out_slow_replies
from report.dictated import LOSS, NO, TIE, WIN, YES, Dictated, hypothesis
from report.reading import PAPER, cases, cut_off, in_view, level, miscounts, shown

from harness.api.registry import open_record
from harness.report import listing
from harness.report.report import Report
from harness.run import lanes

from studies import CLAUDE, CODEX

pytestmark = pytest.mark.browser

WORSE = ["c3", "c4", "c5", "c6", "c7"]


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    replies = [WIN] * 3 + [LOSS] * 4
    replies += [{"a": ["It is a Needle, so no"], "b": ["It is a pin, so yes"]}]
    replies += [{"a": ["SLOW"], "b": YES}, *[TIE] * 4, {"a": YES, "b": YES}]
    study = Dictated(tmp_path_factory.mktemp("compared") / "study")
    with pytest.MonkeyPatch.context() as patch:
        time_out_slow_replies(patch)
        patch.setattr(lanes, "FIRST_REST_SECONDS", 0.001)
        study.design(replies, tables=hypothesis(), providers=(CLAUDE, CODEX)).finish()
    return study


@pytest.fixture
def page(compared, tab, width):
    with tab.visit(compared / "ledger/report.html", width) as made:
        yield made
        assert made.evaluate("document.documentElement.scrollWidth") <= width


def test_lower_in_five_leads_to_the_five_with_their_arms_side_by_side(page):
    said = page.locator(".finding").first.inner_text()
    assert said.count("/13)") == 2 and "Of 13 cases" in said
    page.get_by_text("lower in 5").first.press("Enter")
    assert cases(page) == WORSE
    assert 0 < page.locator(".trial").first.bounding_box()["y"] < 450
    answers = page.locator(".trial").last.locator("article")
    assert level(answers)
    assert answers.locator("header .grade").all_inner_texts() == ["failed", "passed"]
    assert answers.locator(".got mark").all_inner_texts() == ["Needle", "no", "pin", "yes"]
    assert page.evaluate("document.activeElement.closest('#comparison') !== null")


@pytest.mark.parametrize("width", [1200])
def test_every_count_leads_to_just_its_trials(page):
    assert miscounts(page, "header, #hypotheses, #measures, #trials, #calls") == []
    for text, found in [("higher in 3", 3), ("tied in 5", 5), ("1 lost trial", 1), ("1 case", 1)]:
        page.locator("#hypotheses").get_by_text(text, exact=True).first.click()
        assert len(cases(page)) == found


def test_a_filter_keeps_the_other_arm_and_drops_the_other_provider(page):
    page.select_option("[name=result]", "lost")
    assert (shown(page), cases(page)) == (2, ["c8", "c8"])
    assert page.locator(".trial .cell").all_inner_texts()[1].split()[:2] == ["b", "passed"]
    assert page.locator(".cell.match").count() == 2
    page.select_option("[name=provider]", CODEX)
    assert shown(page) == 1
    page.select_option("[name=across]", "provider")
    assert CLAUDE not in page.inner_text("#list")
    page.get_by_role("button", name="Clear all").click()
    page.select_option("[name=across]", "arm")
    page.check("[name=differ]")
    assert shown(page) == 2 * 2 * 8


def test_search_finds_what_a_reader_pastes_and_paging_splits_no_pair(page):
    for query, found in [("c5 ", 4), (f"{CODEX}/c5+a", 1), ("NEEDLE, so no", 4), ("haystack", 0)]:
        page.fill("#search", query)
        assert shown(page) == found
    page.fill("#search", "")
    page.click("#next")
    assert page.inner_text("#rows") == "Rows 26 to 28 of 28"
    assert page.locator(".trial .cell .grade").count() == 3 * 2


def test_the_address_holds_the_view(page):
    def view():
        chosen = page.input_value("[name=result]"), page.input_value("#search")
        return chosen, cases(page), page.locator(".trial[open] .case strong").all_inner_texts()

    start = view()
    page.select_option("[name=result]", "failed")
    filtered = view()
    page.locator("#search").press_sequentially("+a")
    page.locator(".trial > summary").nth(2).press("Enter")
    page.get_by_role("link", name="Hypotheses").click()
    last = view()
    assert last[0] == ("failed", "+a") and last[2] == ["c4"]
    page.reload()
    assert view() == last
    page.go_back()
    address = page.url
    for earlier in (filtered, start):
        page.go_back()
        assert view() == earlier
    page.goto("about:blank")
    page.goto(address)
    assert view() == last
    assert in_view(page.locator(".trial[open]"))
    page.goto(address.partition("#")[0] + "#%?measure=constructor&test=__proto__&page=x&%=<b>")
    assert shown(page) == 0
    page.get_by_role("button", name="Clear all").click()
    assert shown(page) == 56


def test_after_a_count_is_followed_the_controls_and_the_chips_say_what_is_shown(page):
    def said():
        controls = (page.input_value(f"[name={name}]") for name in ("provider", "measure"))
        rows = page.locator(".trial .case .note").all_inner_texts()
        return *controls, page.locator(".chip").all_inner_texts(), {*rows}

    page.get_by_text("lower in 5").first.click()
    lower = "a is lower on \u201ccorrect\u201d"
    assert said() == (CLAUDE, "correct", [f"Verdict: H, {CLAUDE}", lower], {CLAUDE})
    page.select_option("[name=provider]", CODEX)
    assert said() == (CODEX, "correct", [f"Verdict: H, {CODEX}", lower], {CODEX})
    page.select_option("[name=measure]", "")
    assert said() == (CODEX, "", [f"Verdict: H, {CODEX}", lower], {CODEX}) and cases(page) == WORSE
    page.select_option("[name=provider]", "")
    assert said() == ("", "", [], {CLAUDE, CODEX}) and shown(page) == 56


@pytest.fixture(scope="module")
def repeated(tmp_path_factory):
    study = Dictated(tmp_path_factory.mktemp("repeated") / "study")
    long = "yes" + " and so on" * 80
    study.design([{"a": [long], "b": [long]}] * 14, "repeats = 3").finish()
    return study / "ledger/report.html"


def test_an_address_opens_at_its_row_its_repeat_or_its_answer(repeated, tab, width):
    def anew(address):
        page.goto("about:blank")
        page.goto(address)

    with tab.visit(repeated, width, 700) as page:
        row = page.locator(".trial").last
        row.locator("> summary").click()
        anew(page.url)
        assert in_view(row) and row.locator(".repeat[open] strong").first.inner_text() == "Repeat 1"
        for number in ("Repeat 1", "Repeat 3"):
            row.get_by_text(number).click()
        third = page.locator(".repeat[open]")
        for arrive in (page.reload, lambda: anew(page.url)):
            arrive()
            assert third.locator("summary strong").all_inner_texts() == ["Repeat 3"]
            assert in_view(third)
        answer = third.locator("article").last
        name = answer.locator("footer code").inner_text()
        anew(answer.get_by_text("Link to this answer").evaluate("link => link.href"))
        assert page.inner_text("article.match footer code") == name
        assert in_view(page.locator("article.match")) and shown(page) == 1


def test_a_printed_list_is_whole_and_names_its_filter(compared, tab):
    with tab.visit(compared / "ledger/report.html", PAPER) as page:
        page.fill("#search", "subscription")
        page.emulate_media(media="print")
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert len(cases(page)) == 28
        assert "Search: subscription" in page.inner_text("#comparison")
        assert cut_off(page, "td, .cell") == []


def test_a_difference_is_plotted_and_each_arm_has_its_flow(page, compared):
    result = Report(open_record(compared.root)).summary.hypotheses[0].results[0]
    plot, end = page.locator(".effect").first, int(page.text_content(".verdicts text >> nth=2"))
    drawn = [plot.locator(".range").get_attribute(name) for name in ("x1", "x2")]
    drawn.append(plot.locator(".point").get_attribute("cx"))
    values = [(float(each.rstrip("%")) / 50 - 1) * end / 100 for each in drawn]
    assert values == pytest.approx([result.low, result.high, result.estimate], abs=0.001)
    flow = " ".join(page.locator(".flow").first.inner_text().split())
    assert flow == f"a · {CLAUDE} 14 planned 13 counted 1 lost: timeout"
    # Outside a dialogue every outcome is "accepted", and a script reports no tokens.
    assert not re.search("Outcomes|unknown|Tokens", page.inner_text("body"))


def test_the_ways_of_the_pairs_are_those_that_each_test_counted(dictated):
    """With repeats, pools and clusters, a pair is more than two trials."""
    replies = [{"a": YES + NO, "b": NO}, {"a": NO, "b": YES}, {"a": YES, "b": YES}, WIN]
    tests = hypothesis("case", test="permutation") + hypothesis(
        "pool", test="permutation", pool=True
    )
    tests += hypothesis("trial", unit="trial") + hypothesis(
        "apart", test="permutation", compare=[CLAUDE, CODEX]
    )
    tags = {0: "x", 1: "y", 2: "z", 3: "x"}
    keys = 'repeats = 2\ncluster = "tags"'
    dictated.design(replies, keys, tests, (CLAUDE, CODEX), tags).stage().sweep()
    report = Report(open_record(dictated.root))
    data = listing.list_all(report)
    results = [(h, result) for h in report.summary.hypotheses for result in h.results]
    for (tested, result), test in zip(results, data["tests"].values(), strict=True):
        units = {"higher": set(), "lower": set(), "tied": set()}
        for number, (_, way) in test["trials"].items():
            case, repeat = (data["trials"][number][key] for key in ("case", "repeat"))
            units[way].add((case, repeat) if tested.unit == "trial" else tags[int(case[1:])])
        pairs = result.pairs
        assert [*map(len, units.values())] == [pairs.wins, pairs.losses, pairs.ties]


@pytest.mark.parametrize(("limit", "most"), [("MOST_TRIALS", 10), ("MOST_CHARACTERS", 400)])
def test_a_list_that_is_cut_keeps_its_cases_whole(compared, monkeypatch, limit, most):
    monkeypatch.setattr(listing, limit, most)
    trials = listing.list_all(Report(open_record(compared.root)))["trials"]
    assert 0 < len(trials) == 4 * len({trial["case"] for trial in trials}) < 56


def test_repeats_are_counted_in_a_cell_and_the_one_that_differs_opens(dictated, tab):
    replies = [{"a": YES + NO + YES, "b": YES}]
    dictated.design(replies, "repeats = 3").finish()
    [failed] = (r["trial"] for r in dictated.receipts() if not r["checks"]["correct"]["passed"])
    with tab.visit(dictated / "ledger/report.html") as page:
        page.goto(f"{page.url}#comparison?trial={CLAUDE}/{failed}")
        tallies = page.locator(".cell").first.locator(".tally").all_inner_texts()
        assert {" ".join(text.split()[:4]) for text in tallies} == {
            "passed 2 of 3",
            "failed 1 of 3",
        }
        assert page.locator(".repeat[open] pre").get_by_text("no", exact=True).is_visible()
        assert page.locator("article").count() == 2
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert page.locator("article").count() == 6


def test_a_pilot_comes_first_until_the_main_phase_has_begun(study, tab):
    study.configure(tables='[phases.pilot]\ncases = ["turkey"]\n[phases.main]').stage()
    for phase, first in (("pilot", "turkey"), ("main", "australia")):
        study.sweep("--phase", phase, "--case", "turkey")
        study("--report", "--supersede")
        with tab.visit(study / "ledger/report.html") as page:
            assert cases(page)[0] == first
