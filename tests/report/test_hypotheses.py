import json

import pytest
from pytest import approx
from report.dictated import LOSS, NO, TIE, WIN, hypothesis, results

from studies import CLAUDE


@pytest.mark.slow
def test_each_test_gives_its_verdict(dictated):
    tables = [
        hypothesis("paired"),
        hypothesis("reversed", compare=["b", "a"], family="1"),
        hypothesis("wrong way", side="less", family="2"),
        hypothesis("unpaired", test="fisher", family="3"),
        hypothesis("flipped", test="permutation", side="greater", family="4"),
        hypothesis("holm 1", family="f"),
        hypothesis("holm 2", family="f"),
        hypothesis("no worse", test="bound", at_least=-0.1),
        hypothesis("rare", test="bound", compare=[], arms=["b"], at_most=0.1),
        hypothesis("seen rarely", test="observed", compare=[], arms=["b"], at_most=0.1),
    ]
    found = results(dictated.design([WIN] * 8 + [LOSS, TIE], tables="".join(tables)).finish())
    paired = found["paired"]
    assert (paired["p"], paired["estimate"]) == approx((20 / 512, 0.7))
    assert paired["pairs"] == {"n": 10, "wins": 8, "losses": 1, "ties": 1}
    assert found["unpaired"]["p"] == approx(0.005477, abs=1e-6)
    assert found["flipped"]["p"] == approx(10 / 512)
    assert found["holm 1"]["p_adjusted"] == approx(40 / 512)
    unsupported = {name for name, result in found.items() if result["verdict"] != "supported"}
    assert unsupported == {"wrong way", "holm 1", "holm 2", "rare"}
    assert dictated("--report").out.count("Supported: higher for a (confirmatory)") == 3


@pytest.mark.slow
def test_a_regrade_stands_beside_the_original(dictated):
    dictated.design([{"a": ["aye"], "b": NO}] * 6, tables=hypothesis()).finish()
    dictated.edit("cases.json", '"expected": "yes"', '"expected": "aye"').amend()("regrade")
    summary = dictated.summary()
    found = {m["name"]: (m["cells"][0]["estimate"], m["post_hoc"]) for m in summary["measures"]}
    assert found == {"correct": (0, None), "correct (regraded)": (1, "regraded")}
    verdicts = {name: (r["verdict"], r["confirmatory"]) for name, r in results(summary).items()}
    assert verdicts == {"H": ("not-supported", True), "H (regraded)": ("supported", False)}
    assert "grades that were given later" in (dictated / "ledger/report.html").read_text()
    row = json.loads(dictated("export", "--format", "jsonl").out.splitlines()[0])
    assert (row["checks"], row["regraded"]) == ({"correct": False}, {"correct": True})


REVIEW = """
[provider]
strict = { client = "claude" }
lenient = { client = "claude" }
[review]
reviewers = ["strict", "lenient"]
sample = %s
show = []
items = [{ name = "sound", question = "Is it sound?" }]
"""
JOINT = '[[measures]]\nname = "joint"\nall_of = ["correct", "sound"]'
REVIEWERS = """
    if seen.provider in ("strict", "lenient"):
        swayed = "middling" in seen.prompt and seen.provider == "lenient"
        sound = swayed or "splendid" in seen.prompt
        return {"sound": "yes" if sound else "no", "note": ""}
    case, arm, replies ="""


def reviewed(dictated, replies, sample=1):
    dictated.design(replies, tables=hypothesis(measure="sound") + JOINT + REVIEW % sample)
    before = dictated.edit("study.py", "\n    case, arm, replies =", REVIEWERS).finish()
    assert results(before)["H"]["verdict"] == "pending"
    dictated("review", "run", "--run", "--manifest-sha256", dictated.digest)
    return dictated.summary()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("last", "verdict"),
    [
        ({"a": ["middling"], "b": NO}, "supported"),
        # Ruled alike these tie, and only opposite rulings undo the result.
        ({"a": ["middling"], "b": ["middling"]}, "undetermined"),
    ],
)
def test_disputes_are_tested_every_way(dictated, last, verdict):
    summary = reviewed(dictated, [{"a": ["splendid"], "b": NO}] * 6 + [last])
    assert results(summary)["H"]["verdict"] == verdict
    measure = next(each for each in summary["measures"] if each["name"] == "sound")
    assert (measure["model_labelled"], measure["provisional"]) == (True, True)
    cell = measure["cells"][0]
    assert (cell["events"], cell["disputed"], cell["bounds"]["high"]) == (6, 1, 1)
    assert list(summary["calls"]) == [CLAUDE]
    assert summary["side_calls"]["strict"]["attempts"] == 14


@pytest.mark.slow
def test_trials_outside_a_reviews_sample_are_not_awaited(dictated):
    summary = reviewed(dictated, [TIE] * 4, sample=0.5)
    found, joint = results(summary)["H"], summary["measures"][0]
    assert (joint["name"], sum(cell["n"] for cell in joint["cells"])) == ("joint", 4)
    assert found["pending"] == 0
    assert sum(side["not_applicable"] for side in found["sides"]) == 4


@pytest.mark.slow
def test_plan_gives_power_and_the_least_n(dictated):
    rare = {"test": "bound", "compare": [], "arms": ["a"], "at_most": 0.05}
    tables = [
        hypothesis("rare", **rare, expect=[0]),
        hypothesis("one-sided", **rare, side="less"),
        hypothesis("paired"),
        hypothesis("unpaired", test="fisher", expect=[0.8, 0.2], family="its own"),
    ]
    dictated.design([TIE] * 10, tables="".join(tables))
    plan = dictated("plan", "--json").json["power"]
    assert [row["least_n"] for row in plan] == [72, 59, 6, 4]
    assert [row["power"] for row in plan] == [0, None, None, approx(0.63, abs=0.01)]
    assert plan[0]["n_for_80_percent"] == 72
    assert "rare has too few trials" in dictated("plan").out


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"measure": "corect"}, "hypotheses[1].measure: unknown name 'corect'"),
        ({"compare": ["a", CLAUDE]}, "hypotheses[1].compare"),
        ({"compare": []}, "needs compare"),
        ({"phase": "mian"}, "did you mean 'main'"),
        ({"test": "bound"}, "needs either at_most or at_least"),
        ({"test": "bound", "at_most": 5}, "0.05 for 5%"),
        ({}, "needs a yes or no for each case"),
    ],
)
def test_a_hypothesis_must_be_testable(dictated, settings, message):
    dictated.design([TIE], "repeats = 2", hypothesis(**settings))
    assert message in dictated("plan", expect=2).err


@pytest.mark.slow
def test_a_paired_verdict_gives_both_rates_over_its_pairs(study):
    study.script("""
        if seen.system and "Canada" in seen.prompt:
            return "x" * 3_000_000
        return "Canberra Ankara" if seen.system else "Ottawa"
    """).configure(
        f'providers = ["{CLAUDE}"]',
        """
        [arms.a]
        [arms.b]
        system = ""
        [[hypotheses]]
        name = "H"
        measure = "correct"
        compare = ["a", "b"]
        test = "mcnemar"
        """,
    ).stage().sweep(expect=1)
    shown = study("--report").out
    assert "a 100.0% (2/2) against b 0.0% (0/2): a difference of +100.0 points" in shown
    assert "leaves out 1 case with no result on the other side" in shown
