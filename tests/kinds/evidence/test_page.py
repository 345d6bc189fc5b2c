import json

import pytest

from harness.api.registry import open_record
from harness.kinds.evidence import section as evidence
from harness.report.report import Report

from browser import chromium, opened
from studies import CLAUDE, CODEX, Study

HOSTILE = '</style></blockquote><img src=x onerror=alert(1)><script>alert("{{ 7*7 }}")</script>'


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


def rehearsed(study):
    study("rehearse", "--no-cli", "--out", out := study.root.parent / "out")
    return Study(out)


def section(study, public=False):
    return evidence.EvidenceSection(Report(open_record(study.root)).analysis).render(public)


@pytest.mark.slow
def test_the_terminal_says_what_the_check_caught(example):
    printed = example("rehearse", "--no-cli", "--out", example.root.parent / "out").out
    lines = [line.split() for line in printed.splitlines()]
    assert [CODEX, "failure", "quote-not-found", "1"] in lines
    assert [CODEX, "warning", "dropped-condition", "1"] in lines


@pytest.mark.browser
def test_the_page_marks_each_mistake_in_its_source(example, browser):
    done = rehearsed(example)
    done("evidence", "reject", f"{CODEX}/lost-pass", "--by", "A. Reader", "--why", "No theft.")
    done("--report", "--supersede")
    done("--check-report")
    with opened(browser, done / "ledger/report.html") as page:
        page.click("text=Every answer in full")

        def texts(case, side, selector):
            return (
                page.locator(f"#pair-{case} article").nth(side).locator(selector).all_inner_texts()
            )

        assert texts("lost-pass", 1, "mark.quoted") == [
            "A lost Ferry Pass is replaced for a fee of £5"
        ]
        assert texts("lost-pass", 1, "mark.dropped")[0].startswith("unless it was stolen")
        assert "Rejected by A. Reader: No theft." in texts("lost-pass", 1, "footer")[0]
        assert "acceptance: pending" in texts("lost-pass", 0, "footer")[0]
        assert texts("away-from-home", 1, "mark.departs") == ["is always withdrawn"]
        assert texts("away-from-home", 1, "mark.nearest")[0].startswith("Housing Allowance stops")
        assert texts("hospital-stay", 0, "mark.departs") == ["  "]
        assert "date missed" in texts("fuel-amount", 0, ".critique")[0]
        assert f"Critique by {CLAUDE} (scripted)" in texts("fuel-amount", 0, ".critique")[0]
        assert "section 9.1" in texts("fuel-amount", 1, ".found")[0]
        left, right = (a.bounding_box() for a in page.locator("#pair-repay-ha article").all())
        assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]


@pytest.mark.slow
def test_the_summary_counts_and_a_public_section_has_only_counts(example):
    done = rehearsed(example)
    done("evidence", "accept", f"{CLAUDE}/lost-pass", "--by", "A. Reader")
    summary = Report(open_record(done.root)).as_json()["evidence"]
    assert summary["pairs"] == {"planned": 6, "complete": 6}
    claude, codex = summary["cells"]
    assert [claude[key] for key in ("answers", "passed", "claims", "exact_quotes")] == [5, 3, 8, 7]
    assert codex["failures"] == {"quote-not-found": 1, "source-locator-mismatch": 1}
    labels = {"supported": 7, "needs_qualification": 1, "unsupported": 1}
    assert [each["claims"] for each in codex["critiques"]] == [labels]
    assert claude["acceptance"] == {"accepted": 1, "pending": 4}
    private, public = section(done), section(done, public=True)
    assert "quote-not-found" in public
    for text in ("Ferry Pass", "lost-pass", "A. Reader", "It overlooks"):
        assert text in private and text not in public + json.dumps(summary)


@pytest.mark.browser
def test_hostile_text_stays_text(example, browser):
    example.edit("handbook/6-travel.md", "A lost Ferry", f"{HOSTILE} A lost Ferry")
    example.edit("cases.csv", "lost-pass,What", "<b>,<i> What")
    spoil = f'c = answer["claims"][0]; c["id"] = c["evidence"][0]["source_url"] = {HOSTILE!r}'
    example.edit("study.py", "mistake(answer)\n", f"{spoil} + chr(0xD800)\n")
    done = rehearsed(example)
    done("evidence", "accept", f"{CLAUDE}/%3Cb%3E", "--by", HOSTILE, "--why", HOSTILE)
    done("--report", "--supersede")
    with opened(browser, done / "ledger/report.html", width=390) as page:
        page.click("text=Every answer in full")
        assert page.locator("#evidence :is(img, script, b, i)").count() == 0
        assert page.locator("#evidence").inner_text().count(HOSTILE) >= 6
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.slow
def test_answers_of_any_shape_or_size_make_a_page_of_bounded_size(example, monkeypatch):
    example.edit("study.toml", 'controls = ["unknown-term"]\n', "")
    odd = """
    if "Fuel" in package["question"]:
        return "No JSON here." if "claude" in seen.provider else " "
    if "hospital" in package["question"]:
        answer["claims"] = [answer["claims"][0] | {"statement": "long " * 1000}] * 100
        return answer | {"summary": "long " * 100_000}
    if "tenant" in package["question"]:
        answer["claims"][0]["evidence"][0]["record_id"] = "nowhere"
"""
    marker = "    answer = careful_answer(package)\n"
    example.edit("study.py", marker, marker + odd).stage().sweep("--max-calls", 12, expect=1)
    html = section(example)
    for text in (
        "No JSON here.",
        "no-answer",
        "80 more claims",
        "unknown-record",
        "pair incomplete",
    ):
        assert text in html
    assert len(html) < 300_000
    monkeypatch.setattr(evidence, "MOST_PAIRS", 2)
    assert "This shows 2 of 6" in section(example)
    monkeypatch.setattr(evidence, "MOST_CHARACTERS", 100)
    assert "This shows 0 of 6" in section(example)


@pytest.mark.slow
def test_a_study_with_no_packages_has_no_section(study):
    assert Report(open_record(study.freeze().root)).as_json()["evidence"] is None
