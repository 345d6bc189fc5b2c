import math
import random

import pytest
from analysis.test_ratios import TOKENS, ratio
from analysis.test_rules import RULES, check
from pytest import approx
from report.dictated import WIN, hypothesis

from harness.analysis.power import power_plan
from harness.analysis.versions import Analysis, Reviews

PILOT = "[phases.pilot]\n{}\n[phases.main]\nrepeats = 2\n"


def plan(dictated, cases, tables, keys="repeats = 2"):
    return dictated.design([WIN] * cases, keys, TOKENS + tables)("plan", "--json").json


def test_the_check_values_of_120_attempts(dictated):
    """The figures to meet come from simulations of 1,500 runs, in which tokens are up by 20%."""
    tables = ratio(expect=[1.2], label="exploratory")
    tables += ratio("D", ratio=False, expect=[1200, 1000], label="exploratory")
    as_ratio, as_difference = (row["spreads"] for row in plan(dictated, 30, tables)["power"])
    assert [(at["spread"], at["spread_from"]) for at in as_ratio] == [
        (0.3, "assumed"),
        (0.5, "assumed"),
    ]
    assert [at["power"] for at in as_ratio] == approx([0.89, 0.51], abs=0.03)
    for at, simulated in zip(as_difference, (0.65, 0.32), strict=True):
        assert simulated - 0.12 < at["power"] <= simulated
    said = " ".join(dictated("plan").out.split())
    assert "a spread of 0.3, the power at `expect` is 90% (80% takes 24 cases)" in said


@pytest.mark.parametrize(
    "settings", [{}, {"side": "less"}, {"test": "bound", "at_most": 0.9, "side": "less"}]
)
def test_the_smallest_ratio_has_a_power_of_80_percent(dictated, settings):
    [row] = plan(dictated, 20, ratio(**settings))["power"]
    smallest = row["spreads"][1]["smallest_ratio"]
    assert (smallest < settings.get("at_most", 1)) == bool(settings)
    [row] = plan(dictated, 20, ratio(**settings, expect=[smallest]))["power"]
    assert row["power"] == approx(0.8, abs=0.01)


def test_a_ratio_needs_as_many_cases_as_any_paired_test(dictated):
    [row] = plan(dictated, 5, ratio(expect=[3]))["power"]
    assert (row["too_few"], row["least_n"], row["power"]) == (True, 6, 0)


@pytest.mark.parametrize(
    ("pilot", "sources"),
    [("repeats = 2", ["pilot"]), ('cases = ["c0", "c1", "c2"]', ["pilot", "assumed", "assumed"])],
)
def test_a_pilot_gives_the_spread(played, pilot, sources):
    played.design([WIN] * 150, tables=PILOT.format(pilot) + TOKENS + ratio(label="exploratory"))
    draw, trials = random.Random(0), played.frozen.trials.values()
    for t in (t for t in trials if t.phase == "pilot"):
        size = 1000 * (1 + int(t.case[1:])) * math.exp(draw.gauss(0, 0.15))
        played.attempt(t.id, input_tokens=round(size), output_tokens=0)
    [row] = power_plan(played.frozen.design, trials, Analysis(played.record(), Reviews()))
    assert [at.spread_from for at in row.spreads] == sources
    if sources == ["pilot"]:
        assert row.spreads[0].spread == approx(0.15, abs=0.02)


def test_plan_says_what_so_many_cases_can_and_cannot_show(dictated):
    tables = check("tidy") + RULES + ratio() + hypothesis("G", test="permutation")
    said = plan(dictated, 30, tables)["reach"]
    assert said == (
        "With 30 cases, this study has an 80% chance to show a rule that is kept 56% of the time "
        "against 20%; or tokens at 1.19 times the other side's (1.34 if runs vary widely); or "
        "correct at 85% against 50%. It cannot be expected to show anything smaller: 5 points in "
        "correct would take about 1,400 cases."
    )
    assert said in " ".join(dictated("plan").out.split())
    assert plan(dictated, 5, tables)["reach"] == (
        "With 5 cases, this study cannot be expected to show what any rule does, or any change in "
        "tokens, or any change in correct."
    )
