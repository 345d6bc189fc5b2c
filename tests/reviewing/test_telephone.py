"""The telephone example, from its plan to its page."""

import csv
import json
import re

import pytest

from harness.canonical import sha256

from browser import chromium, opened
from studies import CLAUDE, CODEX, Study

pytestmark = pytest.mark.slow

# The pattern of a published pilot: what is lost at which hop, and one answer a word too long.
PILOT = r"""
import re
if "<message>" in seen.prompt:
    arm = "prose" if "the rules" in seen.prompt else "ordinary"
    arm = "json" if '"permission"' in seen.prompt else arm
    case = re.search("Imani|Priya|Marta|Okafor", seen.prompt)[0]
    limit = int(re.search(r"at most (\d+)", seen.prompt)[1])
    lost = {"ordinary": ("Imani", "Priya"), "prose": ("Priya",), "json": ("Priya",)}[arm]
    words = [case, "LOST" if case in lost and limit <= 100 else "whole"]
    if (arm, case, limit) == ("prose", "Marta", 60):
        words.append("BLURRED")
    if (arm, case, limit) == ("json", "Okafor", 80):
        words += ["filler"] * 79
    return " ".join(words)
verdict = {f"fact_{n}": "kept" for n in range(1, 7)}
if "LOST" in seen.prompt:
    verdict["fact_2"] = "dropped"
if "BLURRED" in seen.prompt and seen.provider.startswith("codex"):
    verdict["fact_5"] = "overstated"
flaws = dict.fromkeys(("contradiction", "strengthening", "invented_action"), "no")
return verdict | flaws | {"useful": 3, "right_decision": "yes"}
"""


def run(study, *filters):
    study.sweep("--phase", "pilot", *filters, expect=None)
    study("review", "run", "--run", "--manifest-sha256", study.digest)
    return study("--report", "--json").json


@pytest.fixture(scope="module")
def pilot(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("telephone") / "study").init("telephone").script(PILOT)
    study.edit("study.toml", "json = {}", """json.variables = { rules = '"permission"' }""")
    study.edit("study.toml", "prose = {}", 'prose.variables = { rules = "Keep the rules." }')
    study.edit("study.toml", "ordinary = {}", 'ordinary.variables = { rules = "" }')
    return study, run(study.stage())


def test_the_plan_counts_handoffs_and_reviews_apart(blank):
    counts = blank.init("telephone")("plan", "--json").json
    assert counts["phases"] == {"pilot": 60, "main": 540}
    assert counts["review_calls"] == {"pilot": 120, "main": 1080}
    blank.edit("study.toml", 'hops = "all"  #', 'hops = "final"  #')
    assert blank("plan", "--json").json["review_calls"] == {"pilot": 24, "main": 216}
    prose, as_json = (blank("plan", "--prompt", f"grant+{arm}+h1").out for arm in ("prose", "json"))
    rules = json.loads(re.search(r"\{.*\}", as_json, re.DOTALL)[0])
    assert len(rules) == 6 and all(rule in prose for rule in rules.values())
    for case in csv.DictReader((blank / "cases.csv").open(encoding="utf-8")):
        assert len(case["facts"].splitlines()) == 6
        assert len(case["facts"].split()) <= 60 and len(case["source"].split()) > 160


def test_the_report_reproduces_the_pattern_of_a_published_pilot(pilot):
    _, summary = pilot
    cells = {cell["arm"]: cell for cell in summary["review"]["phases"][0]["cells"]}
    assert {arm: cell["measures"]["review_pass"] for arm, cell in cells.items()} == {
        "ordinary": {"yes": 2, "no": 2, "disputed": 0},
        "prose": {"yes": 2, "no": 1, "disputed": 1},
        "json": {"yes": 3, "no": 1, "disputed": 0},
    }
    totals = {
        r["reader"]["name"]: (r["yes"]["review_pass"], r["n"]) for r in cells["prose"]["readers"]
    }
    assert totals == {CLAUDE: (3, 4), CODEX: (2, 4)}
    limits = summary["chains"]["phases"][0]
    assert limits["calls_within_limit"] == {"events": 59, "n": 60}
    assert limits["chains_within_limits"] == {"events": 11, "n": 12}
    events = {
        measure["name"]: [cell["events"] for cell in measure["cells"] if cell["phase"] == "pilot"]
        for measure in summary["measures"]
    }
    assert events["review_pass"] == [2, 2, 3]
    assert events["right_decision"] == [4, 4, 4]
    assert events["within_limits"] == [4, 4, 3]
    assert events["joint"] == [2, 2, 2]


def test_survival_counts_a_disputed_fact_both_ways(pilot):
    facts = next(c["facts"] for c in pilot[1]["chains"]["cells"] if c["arm"] == "prose")
    spans = [(hop["low"], hop["high"]) for hop in facts["survival"]]
    assert spans == [(24, 24), (24, 24), (23, 23), (23, 23), (22, 23)]
    assert facts["first_losses"]["retention+prose+h5@pilot"][1] == {
        "earliest": 3,
        "latest": 3,
        "found": ["dropped"],
        "returned": False,
    }
    assert facts["survival"][4]["lost"]["disputed"] == 1


@pytest.mark.browser
def test_the_page_folds_the_outcome_away_and_has_each_exact_prompt(pilot):
    study, _ = pilot
    with chromium() as browser, opened(browser, study / "ledger/report.html") as page:
        assert "59/60 calls and 11/12 chains" in page.inner_text(".chains")
        chain = page.locator(".chain", has_text="small-result · json")
        chain.locator("summary").first.click()
        assert "81 words · limit 80 over the limit" in chain.inner_text()
        assert "kept" not in chain.locator(".outcome").inner_text()
        chain.locator(".outcome summary").click()
        assert "review_pass: yes" in chain.locator(".outcome").inner_text()
        chain.get_by_text("The prompt").last.click()
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        chain.get_by_role("button", name="Copy").last.click()
        chain.get_by_role("button", name="Copied").wait_for()
        prompts = chain.locator(".prompt").all_text_contents()
        assert page.evaluate("navigator.clipboard.readText()") == prompts[-1]
        assert page.locator("h2").all_text_contents()[:3] == ["Hypotheses", "Comparison", "Chains"]
    sent = [study.read("receipt", CODEX, f"small-result+json+h{n}@pilot") for n in range(1, 6)]
    assert [*map(sha256, prompts)] == [receipt["inputs"]["prompt"] for receipt in sent]


def test_a_public_page_has_no_chain_or_verdict(pilot, tmp_path):
    pilot[0]("publish", out := tmp_path / "public.html")
    assert "Survival of facts" in (text := out.read_text())
    assert not any(word in text for word in ("BLURRED", "Imani", "filler"))


def test_a_chain_that_fails_loses_its_facts_at_that_hop(blank):
    blank.init("telephone").edit(
        "study.py",
        "    chance = random",
        '    if "at most 100" in seen.prompt:\n        return " "\n    chance = random',
    )
    summary = run(blank.stage(), "--case", "retention")
    cell = summary["chains"]["cells"][0]
    assert [hop["high"] for hop in cell["facts"]["survival"]][2:] == [0, 0, 0]
    assert cell["facts"]["survival"][2]["lost"]["no-answer"] > 0
    assert cell["calls_within_limit"] == {"events": 2, "n": 3}
    assert summary["review"]["phases"][0]["cells"][0]["failed"] == 1


@pytest.mark.cli
def test_through_the_real_clis_no_hop_sees_further_back_and_no_review_sees_an_arm(blank):
    """The whole pilot: Codex hands on, and both CLIs review the last hops."""
    blank.init("telephone").edit("study.toml", 'hops = "all"  #', 'hops = "final"  #')

    def model(seen):
        if limit := re.search(r"at most (\d+) words", seen.prompt):
            return f"Handoff-{limit[1]}-{sha256(seen.prompt)[:8]}"
        scores = {f"fact_{n}": "kept" for n in range(1, 7)} | {"useful": 2}
        items = ("contradiction", "strengthening", "invented_action", "right_decision")
        return scores | dict.fromkeys(items, "no")

    with blank.live(model) as service:
        blank.freeze().sweep("--phase", "pilot", "--jobs", 2)
        hops = ["\n".join(request.texts) for request in service.requests]
        blank("review", "run", "--run", "--manifest-sha256", blank.digest, "--jobs", 2)
        reviews = service.requests[len(hops) :]
    limits = ["160", "130", "100", "80", "60"]
    assert len(hops) == 60
    for text in hops:
        hop = limits.index(re.search(r"at most (\d+) words", text)[1])
        assert re.findall(r"Handoff-(\d+)", text) == limits[:hop][-1:]
        assert bool(re.search("Imani|Priya|Marta|Okafor", text)) == (hop == 0)
    assert sorted(request.client for request in reviews) == ["claude"] * 12 + ["codex"] * 12
    for text in ("\n".join(request.texts) for request in reviews):
        assert re.findall(r"Handoff-(\d+)", text) == ["60"]
        assert not re.search(r"\b(ordinary|prose|json)\b|Write a handoff|never widen|\+h5", text)
