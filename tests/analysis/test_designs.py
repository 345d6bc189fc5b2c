"""Designs that need more than a plain test for their verdict to mean what it says."""

import itertools
import json

import pytest
from pytest import approx
from report.dictated import LOSS, NO, TIE, WIN, YES, cells, hypothesis, results

from harness.analysis import statistics
from harness.api.overview import planned
from harness.report import wording
from harness.report.report import Report

from studies import CLAUDE, CODEX

SLOW = ["SLOW"]
ANY = '[[measures]]\nname = "ever"\ncheck = "correct"\nrule = "any"\n'
SECONDS = '[[measures]]\nname = "time"\nvalue = "seconds"\n'


def said(played, name="H"):
    """The verdict, then all that is said of it."""
    [tested] = (h for h in Report(played.record()).summary.hypotheses if h.name == name)
    about = tested, tested.results[0]
    rest = [*wording.assumptions(tested), *wording.caveats(*about, "trial")]
    return wording.verdict(*about), " ".join([wording.finding(*about, "trial"), *rest])


def warnings(played):
    with planned(played.root) as plan:
        return " ".join(plan.warnings)


def test_a_block_that_runs_one_arm_is_left_out_of_a_comparison(played):
    blocks = '[blocks]\nboth.tags = ["x"]\nalone = { without_tags = ["x"], arms = ["a"] }\n'
    tables, tags = blocks + hypothesis(test="fisher"), dict.fromkeys(range(10), "x")
    found = results(played.design([TIE] * 10 + [WIN] * 20, tables=tables, tags=tags).finish())["H"]
    assert (found["verdict"], found["p"], found["estimate"]) == ("not-supported", 1, 0)
    assert "leaves out 20 cases" in said(played)[1]


def test_arms_that_share_no_case_say_so(played):
    blocks = '[blocks]\nx = { tags = ["x"], arms = ["b"] }\n'
    blocks += 'y = { without_tags = ["x"], arms = ["a"], repeats = 2 }\n'
    replies = [TIE] * 6 + [WIN] * 6 + [{"a": NO + YES}, {"a": SLOW + YES}]
    tables = blocks + ANY + hypothesis(test="fisher", measure="ever")
    played.design(replies, tables=tables, tags=dict.fromkeys(range(6), "x"))
    assert "share no case" in warnings(played)
    found = results(played.finish())["H"]
    assert [(side["events"], side["n"]) for side in found["paired"]] == [(6, 7), (0, 6)]
    assert said(played)[0] == "Supported: higher for a, but on different cases"


@pytest.mark.parametrize("test", ["mcnemar", "fisher", "permutation"])
def test_only_repeats_that_counted_on_both_sides_are_compared(played, test):
    replies = [{"a": NO + YES + YES, "b": NO + SLOW + SLOW}] * 8
    played.design(replies, "repeats = 3", ANY + hypothesis(measure="ever", test=test))
    found = results(played.finish())["H"]
    assert (found["verdict"], found["estimate"], found["pairs"]["ties"]) == ("not-supported", 0, 8)


@pytest.mark.parametrize(("ties", "verdict"), [(58, "not-supported"), (59, "supported")])
def test_ties_show_no_harm_and_no_difference_only_when_there_are_enough(played, ties, verdict):
    tables = hypothesis(test="bound", at_least=-0.05, side="greater")
    tables += hypothesis("same", test="bound", at_least=-0.05, at_most=0.05)
    found = results(played.design([TIE] * ties, tables=tables).finish())
    assert found["H"]["verdict"] == found["same"]["verdict"] == verdict
    with planned(played.root) as plan:
        assert (plan.power[1].least_n, plan.power[1].too_few) == (59, ties < 59)


def test_equivalence_fails_at_either_end(played):
    margin = {"test": "bound", "at_least": -0.2, "at_most": 0.2}
    tables = hypothesis(**margin) + hypothesis("G", **margin, compare=["b", "a"])
    found = results(played.design([WIN] * 8 + [TIE] * 32, tables=tables).finish())
    assert {each["verdict"] for each in found.values()} == {"not-supported"}
    assert found["H"]["low"] > -0.2 and found["G"]["high"] < 0.2


def test_a_test_that_cannot_hold_its_error_rate_is_exploratory_and_plan_says_why(played):
    tables = SECONDS + hypothesis(unit="trial")
    tables += hypothesis("quick", measure="time", test="bound", compare=[], at_most=9, side="less")
    played.design([WIN] * 4, "repeats = 2", tables)
    noted = warnings(played)
    assert "H will be reported as exploratory: unit" in noted and "quick will be" in noted
    found = results(played.answer(elapsed_ms=1000).summary()).values()
    assert [(r["verdict"], r["confirmatory"], r["objection"]) for r in found] == [
        ("supported", False, "by-trial"),
        ("supported", False, "unbounded"),
    ]


def test_the_verdict_itself_says_when_it_is_interim_or_rests_on_losses(played):
    tables = SECONDS + hypothesis(side="greater") + hypothesis("peek", label="exploratory")
    played.design([WIN] * 6 + [{"a": SLOW, "b": YES}], tables=tables).answer(most=12, elapsed_ms=1)
    assert said(played, "peek")[0] == "Interim: supported: higher for a"
    played.answer(elapsed_ms=1)
    assert said(played)[0] == "Supported, but lost trials could change that"
    time, correct = Report(played.record()).summary.measures
    assert [wording.gaps(cell) for cell in (*time.cells, correct.cells[0])] == [
        "1 lost (timeout); the slowest calls are left out",
        "",
        "1 lost (timeout)",
    ]


def test_a_pool_has_one_verdict_by_case_and_each_providers_figure(played):
    tables = hypothesis(pool=True, side="greater") + hypothesis("apart", side="greater")
    played.design([TIE] * 6, tables=tables, providers=(CLAUDE, CODEX))
    for trial in played.frozen.trials.values():
        wins = trial.case < "c3" or (trial.provider == CODEX and trial.case < "c5")
        played.attempt(trial.id, trial.provider, checks={"correct": wins and trial.arm == "a"})
    pooled, apart = (each["results"] for each in played.summary()["hypotheses"])
    assert (
        len(apart) == 2
        and "at least one is falsely supported is up to 10%" in said(played, "apart")[1]
    )
    [found] = pooled
    assert (found["provider"], found["verdict"], found["confirmatory"]) == (None, "supported", True)
    assert (found["p"], found["estimate"], found["pairs"]["n"]) == approx((1 / 32, 4 / 6, 6))
    members = {each["provider"]: each["estimate"] for each in found["pooled"]}
    assert members == approx({CLAUDE: 3 / 6, CODEX: 5 / 6})


def in_documents(played, size):
    cases = json.loads((played / "cases.json").read_text())
    rows = [case | {"Document": f"d{n // size}"} for n, case in enumerate(cases)]
    return played.write("cases.json", json.dumps(rows))


def test_a_cluster_is_one_unit_in_every_interval_and_test(played):
    replies = [WIN] * 12 + [WIN, TIE, TIE, TIE] + [LOSS, TIE]
    played.design(replies, 'cluster = "Document"', hypothesis(side="greater"))
    summary = in_documents(played, 4).finish()
    found, cell = results(summary)["H"], cells(summary)[0]
    assert (found["verdict"], found["pairs"]["n"]) == ("not-supported", 5)
    assert (found["p"], found["estimate"]) == approx((3 / 32, 2.75 / 5))
    assert found["p_by_trial"] < 0.001
    assert (cell["unit"], cell["n"], cell["by_trial"]["n"]) == ("cluster", 5, 18)
    expected = statistics.bounded_mean([1, 1, 1, 0.25, 0], 0, 1)
    assert (cell["estimate"], cell["low"], cell["high"]) == approx(expected)
    assert summary["cells"][0]["outcomes"]["accepted"]["n"] == 5


@pytest.mark.parametrize(("rule", "join"), [("any", any), ("all", all)])
def test_pass_at_k_is_the_mean_over_every_choice_of_repeats(played, rule, join):
    replies = [YES * n + NO * (4 - n) for n in range(5)] + [YES + NO + SLOW * 2]
    measure = '[[measures]]\nname = "k{k}"\ncheck = "correct"\nrule = "{rule}"\nk = {k}\n'
    tables = "".join(measure.format(k=k, rule=rule) for k in range(1, 5))
    summary = played.design(replies, "repeats = 4", tables).finish()
    for k in range(1, 5):
        grades = [[reply == "yes" for reply in case if reply != "SLOW"] for case in replies]
        choices = [[*map(join, itertools.combinations(case, k))] for case in grades]
        shares = [sum(each) / len(each) for each in choices if each]
        [cell] = cells(summary, f"k{k}")
        assert (cell["n"], cell["estimate"]) == (len(shares), approx(sum(shares) / len(shares)))


def test_a_mean_of_shares_has_the_narrower_interval(played):
    passes = [5] * 8 + [4] * 4 + [3] * 3 + [2] * 2 + [1] + [0] * 2
    [cell] = cells(played.design([YES * n + NO * (5 - n) for n in passes], "repeats = 5").finish())
    assert (cell["low"], cell["high"]) == approx((0.506876, 0.838157), abs=1e-6)


def test_power_knows_of_pairing_and_repeats(played):
    expect = {"test": "permutation", "side": "greater", "expect": [0.75, 0.6], "blocks": ["once"]}
    expect["label"] = "exploratory"  # so that they share no family
    tables = '[blocks]\nonce.without_tags = ["x"]\nthrice = { tags = ["x"], repeats = 3 }\n'
    tables += hypothesis("unknown", **expect)
    tables += "".join(hypothesis(str(c), **expect, correlation=c) for c in (0.3, 0.5))
    tables += hypothesis(**expect | {"blocks": ["thrice"]}, correlation=0.3, repeat_correlation=0.5)
    played.design([TIE] * 100, tables=tables, tags=dict.fromkeys(range(5), "x"))
    rows = played("plan", "--json").json["power"]
    assert [row["n_for_80_percent"] for row in rows[:3]] == approx([132, 95, 70], abs=1)
    assert rows[3]["n_for_80_percent"] < 60
    assert [row["smallest_difference"] for row in rows[:2]] == approx([0.175, 0.15], abs=0.006)
    assert "to find is 75% against 60%" in " ".join(played("plan").out.split())


@pytest.mark.slow
def test_power_takes_its_correlation_from_the_pilot(dictated):
    both, tables = {"a": YES, "b": YES}, "[phases]\npilot = {}\nmain = {}\n" + hypothesis()
    dictated.design([both] * 5 + [TIE] * 5 + [WIN] * 2, tables=tables).stage()
    [before] = dictated("plan", "--json").json["power"]
    dictated.sweep("--phase", "pilot")
    [after] = dictated("plan", "--json").json["power"]
    assert (before["correlation_from"], before["correlation"]) == ("assumed", 0)
    assert (after["correlation_from"], after["correlation"]) == ("pilot", 0.71)
    assert after["from_rate"] == approx(5 / 12)


SCORED = """
@harness.check
def length(answer):
    return 0 if answer.text == "no" else {"passed": len(answer.text) / 10, "detail": "by length"}
"""


@pytest.mark.slow
def test_a_check_may_give_a_score(dictated):
    replies = [{"a": ["x" * n], "b": NO} for n in (1, 4, 5, 10, 10)]
    dictated.design(replies, tables=hypothesis(measure="length", side="greater"))
    dictated.write("study.py", (dictated / "study.py").read_text() + SCORED)
    summary = dictated.finish()
    first, second = cells(summary, "length")
    expected = statistics.bounded_mean([0.1, 0.4, 0.5, 1, 1], 0, 1)
    assert (first["estimate"], first["low"], first["high"]) == approx(expected)
    assert (first["events"], second["estimate"]) == (None, 0)
    [tested] = summary["hypotheses"]
    assert (tested["kind"], tested["results"][0]["p"]) == ("mean", approx(1 / 32))
    assert "length scored 0.4: by length" in dictated("show", f"{CLAUDE}/c1+a").out
    dictated.edit("study.py", "/ 10", "/ 20").amend()("regrade")
    assert cells(dictated.summary(), "length (regraded)")[0]["estimate"] == approx(0.3)
    dictated("--check-report")


@pytest.mark.parametrize(
    ("keys", "tables", "message"),
    [
        ('cluster = "expcted"', "", "did you mean 'expected'"),
        ('cluster = "tags"', "", "case c0 has no tags"),
        ("repeats = 2", ANY + "k = 3", "no case has more than 2 repeats"),
        ("", SECONDS + "k = 1", "k goes with"),
        ("", hypothesis(test="bound", at_least=0.1, at_most=0.1), "must be less than"),
        ("", hypothesis(test="bound", at_least=0, at_most=0.1, side="less"), "leave side out"),
        ("", hypothesis(pool=True, compare=[CLAUDE, CODEX]), "cannot compare two"),
        ("", hypothesis(pool=True, unit="trial"), "leave unit out"),
    ],
)
def test_plan_refuses(played, keys, tables, message):
    played.design([TIE], keys, tables, providers=(CLAUDE, CODEX))
    assert message in played("plan", expect=2).err
