"""Pairwise review: two arms' answers judged against each other."""

import re

import pytest
from reviewing.rubrics import CASES, Paired
from scipy import stats

from harness.analysis.chances import World
from harness.api.registry import open_record
from harness.reviewing.agreement import kappa
from harness.reviewing.reviewers import review_calls

from studies import CLAUDE, CODEX

pytestmark = pytest.mark.slow


def tally(summary):
    (cell,) = summary["review"]["phases"][0]["pairs"]["cells"]
    return cell


def result(summary):
    return summary["hypotheses"][0]["results"][0]


def test_an_arm_wins_only_if_it_is_picked_in_both_orders(judged):
    summary = judged.summary()
    assert (tally(summary)["won"], tally(summary)["tied"]) == ({"new": 8, "old": 1}, 3)
    assert result(summary)["pairs"] == {"n": 12, "wins": 8, "losses": 1, "ties": 3}
    assert result(summary)["p"] == pytest.approx(stats.binomtest(8, 9).pvalue)
    assert result(summary)["verdict"] == "supported"
    (measure,) = [each for each in summary["measures"] if each["name"] == "preferred"]
    shares = {cell["arm"]: (cell["events"], cell["n"]) for cell in measure["cells"]}
    assert shares == {"new": (8, 12), "old": (1, 12)}
    (reader,) = summary["review"]["phases"][0]["pairs"]["readers"]
    assert (reader["order_decided"], reader["picked_first"], reader["picked_second"]) == (2, 13, 9)
    assert ">2</a> of 12" in (page := (judged / "ledger/report.html").read_text())
    assert page.count('"result":"preferred"') == 8 + 1
    assert (
        len(judged.attempts(CODEX)) == judged("plan", "--json").json["review_calls"]["main"] == 24
    )


def test_a_judge_that_always_picks_the_second_answer_gives_no_wins(unrun):
    unrun.letters('if seen.schema:\n    return {"preferred": "second"}')
    ran = unrun("rehearse", "--no-cli", "--out", out := unrun.root.parent / "out")
    summary = Paired(out)("--check-report", "--json").json
    assert (tally(summary)["won"], tally(summary)["tied"]) == ({"new": 0, "old": 0}, CASES)
    assert summary["review"]["phases"][0]["pairs"]["readers"][0]["order_decided"] == CASES
    assert result(summary)["verdict"] == "not-supported"
    page = (out / "ledger/report.html").read_text()
    assert "Supported" not in ran.text + page


def test_the_two_calls_differ_only_in_order_and_name_no_arm(unrun):
    unrun.letters().stage().sweep("--case", "c0")
    shown, swapped = review_calls(open_record(unrun.root))
    texts = [re.findall(r"(?m)^Dear .*", call.prompt) for call in (shown, swapped)]
    assert len({*texts[0]}) == 2 and texts[0] == texts[1][::-1]
    assert sorted(shown.prompt.splitlines()) == sorted(swapped.prompt.splitlines())
    assert not re.search(r"\b(new|old|c0|warmly|coldly)\b", shown.prompt + shown.system + shown.id)


def test_a_lost_side_spends_no_call_and_a_failed_side_loses(unrun):
    unrun.letters(
        'if "warmly" in seen.system and "topic 0." in seen.prompt:\n    return " "\n'
        'if not seen.schema and "topic 1." in seen.prompt:\n    return " "\n'
        'if "coldly" in seen.system and "topic 2." in seen.prompt:\n    return "long " * 2000'
    ).configure(tables="[limits]\nmax_stdout_bytes = 5000")
    unrun.stage().sweep(expect=None)
    unrun.review()
    assert len(unrun.attempts(CODEX)) == 2 * (CASES - 3)
    summary = unrun.summary()
    cell = tally(summary)
    assert (cell["won"], cell["tied"]) == ({"new": 5, "old": 2}, 4)
    assert (cell["failed"], cell["unanswered"], cell["awaiting"]) == (2, 1, 0)
    assert result(summary)["pairs"] == {"n": 11, "wins": 5, "losses": 2, "ties": 4}
    assert result(summary)["sides"][0]["lost_by_status"] == {"no-partner": 1}
    assert (result(summary)["verdict"], result(summary)["pending"]) == ("not-supported", 0)


def test_one_order_alone_decides_nothing(unrun):
    unrun.letters(
        'if seen.schema and "first answer" in seen.prompt.partition("Dear friend")[0][-50:]:\n'
        '    return {"preferred": "both"}'
    ).stage().sweep("--case", "c0")
    for _ in range(4):
        unrun.review()
    assert len(unrun.attempts(CODEX)) == 1 + 3
    summary = unrun.summary()
    assert summary["review"]["phases"][0]["packets"]["stuck"] == 1
    assert (tally(summary)["won"], result(summary)["verdict"]) == ({"new": 0, "old": 0}, "pending")


def side_of(row, words):
    return "first" if words in row["first_answer"] else "second"


def test_a_person_is_one_more_reader_and_a_ruling_settles(judged):
    rows = judged.rows()
    assert rows == judged.rows() and len(rows) == CASES
    # A person who always prefers the old arm, and types 1 or 2.
    typed = {"first": "1", "second": "2"}
    judged.hand_in([row | {"preferred": typed[side_of(row, "Dear sir")]} for row in rows])
    summary = judged.summary()
    assert (tally(summary)["won"], tally(summary)["disputed"]) == ({"new": 0, "old": 1}, 11)
    assert result(summary)["verdict"] == "undetermined"
    phase = summary["review"]["phases"][0]
    assert phase["pairs"]["readers"][1]["won"] == {"new": 0, "old": 12}
    assert [(r["agreed"], r["only_second"], r["kappa"]) for r in phase["agreement"]] == [(1, 3, 0)]
    disputes = judged.rows("--adjudicate")
    judged.hand_in([r | {"preferred": side_of(r, "Dear friend")} for r in disputes], by="Grace")
    summary = judged.summary()
    assert (tally(summary)["won"], tally(summary)["ruled"]) == ({"new": 11, "old": 1}, 11)
    assert result(summary)["verdict"] == "supported"


def test_a_sample_takes_whole_pairs_in_a_mixed_order_and_leaves_other_arms_out(unrun, judged_pairs):
    unrun.letters(cases=16).edit("study.toml", "show =", "sample = 0.5\nshow =")
    unrun.edit("study.toml", "[arms]", '[arms]\nthird.variables = { manner = "oddly" }')
    unrun.edit("study.toml", "mcnemar", "permutation").configure("repeats = 2")
    assert unrun("plan", "--json").json["review_calls"] == {"main": 32}
    unrun.stage().sweep()
    assert len(review_calls(open_record(unrun.root))) == 32
    # The order rests on the receipts, so it is drawn afresh in each run of this test.
    rows = unrun.rows() + judged_pairs.rows()
    assert {side_of(row, "Dear friend") for row in rows} == {"first", "second"}


def test_an_audit_corrects_a_judge_that_favours_one_arm(unrun):
    unrun.letters(
        'if seen.schema:\n    first = seen.prompt.partition("second answer")[0]\n'
        '    return {"preferred": "first" if "friend" in first else "second"}',
        cases=24,
    ).edit("study.toml", "show =", "audit = 20\nshow =").stage().sweep()
    unrun.review()
    unrun.hand_in([row | {"preferred": "tie"} for row in unrun.rows()])
    found = result(unrun.summary())
    assert (found["corrected"]["uncorrected"], found["estimate"]) == (1, 0)
    assert found["verdict"] == "not-supported"


def test_power_knows_that_only_one_arm_can_win(unrun):
    unrun.letters(cases=50).edit("study.toml", "test =", "expect = [0.5, 0.2]\ntest =")
    exact = sum(
        stats.multinomial.pmf([won, lost, 50 - won - lost], 50, [0.5, 0.2, 0.3])
        for won in range(1, 51)
        for lost in range(51 - won)
        if 2 * stats.binom.cdf(min(won, lost), won + lost, 0.5) <= 0.05
    )
    (row,) = unrun("plan", "--json").json["power"]
    assert (row["power"], row["ties"]) == (pytest.approx(exact), 0.3)
    values, chances = World(
        (0.5, 0.2), repeats=3, repeat_correlation=0.4, rivals=True
    ).differences()
    assert (chances.sum(), values @ chances) == pytest.approx((1, 0.3))
    assert (values - 0.3) ** 2 @ chances == pytest.approx(0.61 * (1 + 2 * 0.4) / 3)


def test_kappa_over_three_answers():
    # Observed 5/6; by chance (3 * 2 + 2 * 2 + 1 * 2) / 36.
    said = [("a", "a"), ("a", "a"), ("a", None), ("b", "b"), ("b", "b"), (None, None)]
    assert kappa(said) == pytest.approx((5 / 6 - 1 / 3) / (2 / 3))


REVIEWED, TESTED = 'compare = ["new", "old"]\nreviewers', 'compare = ["new", "old"]\ntest'
APART = '[blocks]\na = { arms = ["new"], cases = ["c0"] }\nb = { arms = ["old"], cases = ["c1"] }\n'


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (REVIEWED, 'compare = ["new", "new"]\nreviewers', "two different arms"),
        (REVIEWED, 'compare = ["new", "odl"]\nreviewers', "unknown name 'odl'"),
        (REVIEWED, f'compare = ["{CLAUDE}", "{CODEX}"]\nreviewers', "review.compare: unknown"),
        ("show =", 'facts = "topic"\nshow =', "cannot go with facts"),
        ("show =", 'items = [{ name = "a", question = "A?" }]\nshow =', "cannot go with items"),
        ("[review]", APART + "[review]", "no pair to judge"),
        ("mcnemar", "fisher", "one arm's win is the other's loss"),
        (TESTED, f'compare = ["{CLAUDE}", "{CODEX}"]\ntest', "hypotheses[1].compare"),
        ("test =", "expect = [0.7, 0.6]\ntest =", "more than 1"),
        ("test =", "correlation = 0.3\ntest =", "only one arm can win"),
        ("test =", "sequential = true\ntest =", "reviews come after a sweep"),
    ],
)
def test_what_makes_no_sense_is_refused_at_the_freeze(unrun, old, new, message):
    assert message in unrun.letters().edit("study.toml", old, new)("freeze", expect=2).err


def test_chains_are_compared_by_their_last_hop(unrun):
    unrun.letters(cases=2).write("prompt.md", "{{ previous }}")
    unrun.configure(tables='[chain]\nsource = "topic"\nhops = [{}, {}]').stage().sweep()
    unrun.review()
    assert len(unrun.attempts(CODEX)) == 4
    assert tally(unrun.summary())["won"] == {"new": 2, "old": 0}
