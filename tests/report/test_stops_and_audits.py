"""What the page says of a test that stopped early, and of a review that people audited."""

import pytest
from report.dictated import LOSS, TIE, WIN, Dictated, hypothesis
from report.reading import cut_off, miscounts
from reviewing.rubrics import Paired, Reviewed
from reviewing.test_audit import design

pytestmark = pytest.mark.browser
PAGE = "ledger/report.html"
STOPS = {
    "support": (
        [WIN] * 20,
        "look 2, which saved 24 of its 40 calls",
        "was 8, and support needed 8",
    ),
    "harm": ([LOSS] * 20, "look 1, which saved 32 of", "was -4, and to go on it needed -1.97"),
    "ties": ([TIE] * 20, "look 3, which saved 16 of its 40 calls", "had not differed in any case"),
}


@pytest.mark.parametrize("stop", STOPS)
def test_an_early_stop_gives_the_calls_saved_and_the_threshold_that_it_met(tmp_path, tab, stop):
    replies, saved, threshold = STOPS[stop]
    study = Dictated(tmp_path / "study")
    study.design(replies, tables=hypothesis(sequential=True, side="greater")).finish()
    for width in (1200, 390):
        with tab.visit(study / PAGE, width) as page:
            said = page.locator(".finding").first.inner_text()
            assert f"It stopped at {saved}" in said and threshold in said
            assert f"saved {40 - len(study.attempts())} of" in said
            assert cut_off(page, ".finding") == []


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    """The model passes all of arm a. The person fails its wrong half, in the 20 cases drawn."""
    study = design(Reviewed(tmp_path_factory.mktemp("audited") / "study"), 24, "audit = 20")
    study.edit("study.toml", "items =", 'pass_if = ["good"]\nitems =').stage().sweep()
    study.review()
    study.hand_in([row | {"good": 2 * ("right" in row["text"])} for row in study.rows()])
    return study, study.summary()


def test_under_an_audit_the_corrected_figure_leads_and_the_models_are_named(audited, tab, width):
    study, summary = audited
    corrected = [f"{cell['corrected']['estimate']:.1%}" for cell in summary["measures"][0]["cells"]]
    with tab.visit(study / PAGE, width) as page:
        assert page.locator(".review details[open] td strong").all_inner_texts() == corrected
        assert page.locator(".plot .figure strong").all_inner_texts()[:2] == corrected
        labels = page.locator(".review details[open] td[data-label*='uncorrected model']")
        assert labels.all_inner_texts() == ["24/24", "12/24"]
        said = page.locator(".finding").first.inner_text()
        assert said.startswith("Corrected by people's labels: a difference of")
        assert "By the model reviewers alone: a 100.0% (24/24)" in said
        assert "By the model reviewers, of 24 cases" in said
        assert cut_off(page, ".review td") == []
        assert miscounts(page, "#hypotheses, #measures, .review") == []


def test_an_answer_that_a_person_failed_is_not_green(audited, tab, width):
    with tab.visit(audited[0] / PAGE, width) as page:
        page.locator("#measures [data-view*='Wrongly']").first.click()
        wrongly = page.locator(".cell.match")
        assert {*wrongly.locator(".grade.bad").all_inner_texts()} == {"no"}
        assert "by people; by the models yes" in wrongly.first.inner_text()
        page.select_option("[name=measure]", "")
        assert wrongly.locator(".grade.bad").count() == wrongly.count() > 5


def test_under_an_audit_of_pairs_only_the_corrected_wins_are_bold(tmp_path, tab):
    study = Paired(tmp_path / "study").letters(cases=21)
    study.edit("study.toml", "[review]", "[review]\naudit = 20").stage().sweep()
    study.review()
    study.hand_in([row | {"preferred": "tie"} for row in study.rows()])
    study.summary()
    for width in (1200, 390):
        with tab.visit(study / PAGE, width) as page:
            assert page.locator(".review td strong").all_inner_texts() == ["0.0%", "0.0%"]
            assert "Each reader, uncorrected" in page.inner_text(".review")
