"""A side of several arms: main effects and the interaction of a factorial design."""

import math
import re

import pytest
from pytest import approx
from report.dictated import NO, YES, hypothesis, results

from releases import ROOT
from studies import CLAUDE, CODEX

MORE_ARMS = '[arms.c]\nvariables.side = "c"\n[arms.d]\nvariables.side = "d"\n'
SIDES = [["a", "b"], ["c", "d"]]


def factorial(played, replies, *hypotheses, **settings):
    cases = [dict(zip("abcd", each, strict=True)) for each in replies]
    return played.design(cases, tables=MORE_ARMS + "".join(hypotheses), **settings)


@pytest.mark.slow
def test_the_manuals_study_gives_the_effects_that_the_manual_says(dictated):
    section = (ROOT / "docs/analysis.md").read_text().partition("### Two changes at once")[2]
    passes = {"neither": 4, "examples": 6, "reasoning": 8, "both": 18}
    replies = [{arm: YES if n < most else NO for arm, most in passes.items()} for n in range(20)]
    dictated.design(replies, tables=re.search(r"```toml\n(.*?)```", section, re.DOTALL)[1])
    dictated.edit("study.py", "    replies = json", "    arm = seen.system\n    replies = json")
    for arm in passes:
        dictated.write(f"{arm}.md", arm)
    found = results(dictated.finish())
    estimates = {name: result["estimate"] for name, result in found.items()}
    assert estimates == approx({"examples": 0.3, "reasoning": 0.4, "interaction": 0.2})
    assert [side["arm"] for side in found["examples"]["sides"]] == [
        "examples+both",
        "neither+reasoning",
    ]
    # Ten cases differ by a half one way, and two by a half the other way.
    assert found["interaction"]["p"] == approx(2 * (1 + 12 + 66) / 2**12)
    assert all(each["confirmatory"] and each["verdict"] == "supported" for each in found.values())
    said = dictated("--report").out
    assert "between the average of both and neither and the average of examples and" in said
    assert "Supported: higher for both+neither" in said


def test_a_repeat_is_used_only_if_it_counted_in_every_arm(played):
    replies = [(YES, NO, NO, NO)] * 3 + [(YES, ["SLOW"], NO, NO)]
    (tested,) = factorial(played, replies, hypothesis(compare=SIDES)).finish()["hypotheses"]
    (result,) = tested["results"]
    assert (tested["procedure"], tested["compare"]) == ("permutation", SIDES)
    assert (result["pairs"]["n"], result["estimate"], result["p"]) == (3, 0.5, approx(0.25))


def test_a_rule_is_applied_to_each_arm_before_the_arms_are_averaged(played):
    tables = '[[measures]]\nname = "correct"\nrule = "any"\n' + hypothesis(
        compare=[["a", "b"], "c"]
    )
    factorial(played, [(["yes", "no"], NO, NO, YES)] * 2, tables, keys="repeats = 2")
    assert results(played.finish())["H"]["estimate"] == 0.5


def test_the_arms_are_averaged_within_a_pool_and_a_sequential_test(played):
    tested = hypothesis(compare=SIDES, pool=True, sequential=True, side="greater")
    factorial(played, [(YES, NO, NO, NO)] * 30, tested, providers=(CLAUDE, CODEX))
    assert [row["n"] for row in played("plan", "--json").json["power"]] == [30]
    result = results(played.finish())["H"]
    assert (result["verdict"], result["estimate"]) == ("supported", 0.5)


def test_plan_counts_only_the_cases_that_every_arm_takes(played):
    blocks = '[blocks]\nall.without_tags = ["x"]\nsome = { tags = ["x"], arms = ["a", "c", "d"] }\n'
    factorial(played, [(NO,) * 4] * 5, blocks, hypothesis(compare=SIDES), tags={0: "x"})
    assert played("plan", "--json").json["power"][0]["n"] == 4


def test_a_ratio_averages_the_arms_logarithms_and_leaves_out_seen_cases(played):
    phases = '[phases.pilot]\ncases = ["c0"]\n[phases.main]\n'
    factorial(
        played, [(NO,) * 4] * 4, phases, '[[measures]]\nname = "m"\nvalue = "output_tokens"\n'
    )
    played.answer(most=4, output_tokens=1)
    tested = hypothesis(measure="m", compare=[["a", "b"], "c"], test="permutation", ratio=True)
    played.configure(tables=tested).amended()
    for trial in (t for t in played.frozen.trials.values() if t.phase == "main"):
        tokens = {"a": 100, "b": 400, "c": 1 if trial.case == "c0" else 100, "d": 7}[trial.arm]
        played.attempt(trial.id, output_tokens=tokens)
    result = results(played.summary())["H"]
    assert result["estimate"] == approx(math.sqrt(100 * 400) / 100)
    assert result["totals"] == {"first": 750, "second": 300, "zero_pairs": 0}
    assert (result["seen"]["cases"], result["seen"]["estimate"]) == (1, approx(200))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"compare": [["a", "b"], ["b", "c"]]}, "two lists of arms that share none"),
        ({"compare": [["a", "b"], []]}, "a side of compare is empty"),
        ({"compare": [["a", "b"], ["c", "e"]]}, "compare: unknown name 'e'"),
        ({"compare": [["a", CLAUDE], "c"]}, f"unknown name '{CLAUDE}'"),
        ({"compare": [[CLAUDE, CODEX], "c"]}, "several arms, but only one provider"),
        ({"compare": SIDES, "unit": "trial"}, "averaged within each case"),
    ],
)
def test_a_slip_in_the_sides_is_named(played, settings, message):
    factorial(played, [(NO,) * 4], hypothesis(**settings))
    assert message in played("plan", expect=2).err
