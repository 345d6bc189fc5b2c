"""Samples of whole cases, a scale's mean score, and people's correction of a model reviewer."""

import json
import re

import pytest
from pytest import approx
from report.dictated import cells, hypothesis, results

from harness.analysis import statistics

RUBRIC = """
[arms]
a.variables = { arm = "a" }
b.variables = { arm = "b" }
[review]
reviewers = ["codex-subscription"]
items = [{ name = "good", question = "Good?", scale = ["no", "partly", "yes"], at_least = 1 }]
"""
# Both arms are right on even cases, but the reviewer also passes arm a on the odd ones.
SCRIPT = """
if "The text to judge" in seen.prompt:
    return {"good": 2 if "right" in seen.prompt else int("smooth" in seen.prompt)}
number, arm = seen.prompt.split()
return ("wrong" if int(number) % 2 else "right") + " smooth" * (arm == "a")
"""


def design(study, cases, review, **settings):
    tables = RUBRIC + review + "\n" + hypothesis(measure="good", side="greater", **settings)
    head = 'name = "s"\ncases = "c.csv"\nprompt = "p.md"\nproviders = ["claude-subscription"]\n'
    study.write("study.toml", head + tables).write("p.md", "{{ id }} {{ arm }}")
    return study.write("c.csv", "id\n" + "".join(f"{n}\n" for n in range(cases))).script(SCRIPT)


@pytest.mark.slow
def test_a_sample_takes_whole_cases_and_plan_counts_those(blank):
    design(blank, 20, "sample = 0.2", expect=[0.9, 0.5])
    assert blank("plan", "--json").json["power"][0]["n"] == 4
    blank.stage().sweep()
    blank.review()
    assert results(blank.summary())["H"]["pairs"]["n"] == 4


@pytest.mark.slow
def test_peoples_labels_on_a_seeded_sample_correct_the_reviewer(blank):
    design(blank, 24, "audit = 20").stage().sweep()
    blank.review()
    rows = [row | {"good": 2 * ("right" in row["text"])} for row in blank.rows()]
    assert (len(rows), len(blank.rows("--all"))) == (40, 48)
    blank.hand_in(rows[1:])
    ruled = {**rows[0], "role": "adjudication"}
    blank.hand_in([ruled], by="Judge")
    blank.hand_in(rows[:1], by="Judge")
    assert results(blank.summary())["H"]["verdict"] == "pending"

    blank.hand_in(rows[:1])
    summary = blank.summary()
    found, (a, b) = results(summary)["H"], cells(summary, "good")
    assert (found["verdict"], found["confirmatory"]) == ("not-supported", True)
    assert (found["estimate"], found["corrected"]["uncorrected"]) == (0, 0.5)
    wrong = sum(row["text"] == "wrong" for row in rows)
    page = (blank / "ledger/report.html").read_text()
    groups = json.loads(re.search('id="data">(.*?)</script>', page)[1])["groups"]
    titles = "Checked by people: good", "Wrongly passed by the models: good"
    assert [len(groups[title]) for title in titles] == [40, wrong]
    pairs = [(0, 1)] * wrong + [(0, 0)] * (20 - wrong)
    expected = statistics.prediction_powered(pairs, [0, 1] * 12, 0.9).effect
    assert (found["low"], found["high"]) == approx(expected[1:])
    assert (a["estimate"], a["corrected"]["estimate"]) == (1, approx(1 - wrong / 20))
    assert (b["estimate"], b["corrected"]["estimate"]) == (0.5, approx(0.5))
    assert [each["corrected"]["false_passes"] for each in (a, b)] == [wrong, 0]
    assert not summary["provisional"]

    by_arm = summary["review"]["phases"][0]["agreement_by_arm"]
    agreed = {r["arm"]: r for r in by_arm if (r["first"]["is_person"], r["n"]) == (False, 20)}
    assert (agreed["a"]["agreed"], agreed["b"]["agreed"]) == (20 - wrong, 20)
    assert (agreed["b"]["low"], agreed["b"]["high"]) == approx(statistics.rate(20, 20)[1:])
    assert [cell["estimate"] for cell in cells(summary, "good.score")] == [0.75, 0.5]


@pytest.mark.slow
def test_disputes_leave_a_range(reviewed):
    summary = reviewed.summary()
    assert cells(summary, "review_pass")[0]["disputed_range"] == approx(
        {"low": 1 / 3, "high": 2 / 3}
    )
    assert "<strong>33.3% to 66.7%</strong>" in (reviewed / "ledger/report.html").read_text()
    assert [cell["estimate"] for cell in cells(summary, "clear.score")] == [1, 1]


@pytest.mark.parametrize(
    ("review", "settings", "message"),
    [
        ("audit = 19", {}, "must be at least 20"),
        ("audit = 24", {}, "no phase has more than 24 cases"),
        ("audit = 20\nsample = 0.9", {}, "leave sample out"),
        ("audit = 20", {"unit": "trial"}, "an audit draws whole cases"),
        (
            "audit = 20\n[blocks]\nx.cases = [0, 1]\ny.cases = %s" % [*range(2, 24)],
            {"blocks": ["x"]},
            "it needs 20",
        ),
    ],
)
def test_plan_refuses(blank, review, settings, message):
    assert message in design(blank, 24, review, **settings)("plan", expect=2).err
