import math

import pytest
from pytest import approx
from report.dictated import WIN, hypothesis, results

from harness.report import wording
from harness.report.report import Report

from studies import CLAUDE, CODEX

TOKENS = '[[measures]]\nname = "tokens"\nvalue = "tokens"\n'


def ratio(name="H", **settings):
    return hypothesis(
        name, **{"measure": "tokens", "test": "permutation", "ratio": True} | settings
    )


def spend(played, first, second, tables, keys="", providers=(CLAUDE,)):
    """Each side's tokens, by case. A case's entry may be a list, with one for each repeat."""
    played.design([WIN] * len(first), keys, TOKENS + tables, providers)
    for t in played.frozen.trials.values():
        used = (first if t.arm == "a" else second)[int(t.case[1:])]
        used = used[t.repeat - 1] if isinstance(used, list) else used
        halves = {} if used is None else {"input_tokens": used - used // 2}
        played.attempt(t.id, t.provider, output_tokens=used and used // 2, **halves)
    return played


def said(played):
    [tested] = Report(played.record()).summary.hypotheses
    result = tested.results[0]
    about = tested, result, "trial"
    sentences = wording.verdict(tested, result), wording.finding(*about), *wording.caveats(*about)
    return " ".join((wording.claim(tested), *sentences))


def test_the_check_value(played):
    spend(played, [50, 100, 100, 25, 70, 400], [100, 200, 400, 100, 70, 800], ratio())
    found = results(played.summary())["H"]
    figures = [found[key] for key in ("estimate", "low", "high", "p")]
    assert figures == approx([0.4454, 0.2576, 0.7702, 0.0625], abs=5e-5)
    assert found["totals"] == {"first": 745, "second": 1670, "zero_pairs": 0}
    assert found["pairs"] == {"n": 6, "wins": 0, "losses": 5, "ties": 1}
    assert "a typical ratio of 0.45, or 55% less (95% interval 0.26 to 0.77)" in said(played)
    assert "The totals are 745 for a and 1,670 for b, a ratio of 0.45." in said(played)


def test_one_costly_case_moves_the_totals_and_not_the_verdict(played):
    spend(played, [80] * 11 + [11_000], [100] * 11 + [10_000], ratio())
    found = results(played.summary())["H"]
    assert found["totals"]["first"] > found["totals"]["second"] and found["high"] < 1
    assert "Supported: higher for b" in said(played)


def test_repeats_are_averaged_as_logarithms(played):
    spend(played, [[100, 400]] * 3, [[100, 100]] * 3, ratio(), "repeats = 2")
    assert results(played.summary())["H"]["estimate"] == approx(2)


def test_a_pair_with_a_zero_or_an_unknown_is_left_out_and_counted(played):
    spend(played, [0, 200, 200, 200, None], [100, 0, 100, 100, 100], ratio())
    found = results(played.summary())["H"]
    assert (found["estimate"], found["pairs"]["n"]) == (approx(2), 2)
    assert found["totals"] == {"first": 600, "second": 300, "zero_pairs": 2}
    assert [side["estimate"] for side in found["paired"]] == [200, 100]
    assert "leaves out 5 trials: 2 pairs with a value of 0" in said(played)
    assert "No value was reported for 1 trial." in said(played)


def test_nothing_but_zeros_cannot_be_tested(played):
    spend(played, [0] * 6, [100] * 6, ratio())
    assert results(played.summary())["H"]["verdict"] == "untestable"


@pytest.mark.parametrize(
    ("limits", "p", "verdict"),
    [
        ({"at_most": 0.9, "side": "less"}, 1 / 64, "supported"),
        ({"at_most": 0.9}, 2 / 64, "supported"),
        ({"at_most": 0.8, "side": "less"}, 1, "not-supported"),
        ({"at_least": 0.7, "side": "greater"}, 1 / 64, "supported"),
        ({"at_least": 0.7, "at_most": 0.9}, 1 / 64, "supported"),
        ({"at_least": 0.85, "at_most": 1.1}, 1, "not-supported"),
    ],
)
def test_a_bound_on_a_ratio_is_a_confirmatory_permutation_test(played, limits, p, verdict):
    second = [100, 300, 700, 1100, 5000, 10]
    spend(played, [n * 4 // 5 for n in second], second, ratio(test="bound", **limits))
    found = results(played.summary())["H"]
    assert (found["p"], found["verdict"], found["confirmatory"]) == (approx(p), verdict, True)
    assert "the typical ratio of tokens for a to that for b is at " in said(played)


def test_a_bound_on_a_ratio_is_corrected_within_its_family(played):
    limit = {"test": "bound", "at_most": 0.9, "side": "less", "family": "f"}
    spend(played, [80] * 5, [100] * 5, ratio(**limit) + ratio("G", **limit))
    found = results(played.summary())["H"]
    assert (found["p"], found["p_adjusted"]) == approx((1 / 32, 1 / 16))
    assert found["verdict"] == "not-supported"


def test_a_pool_gives_each_providers_own_ratio(played):
    spend(played, [150] * 4, [100] * 4, ratio(pool=True), providers=(CLAUDE, CODEX))
    assert f"{CODEX} alone: 1.50 (1.50 to 1.50)." in said(played)


def test_two_far_apart_cases_give_a_finite_interval(played):
    spend(played, [10**9, 1], [1, 10**9], ratio(alpha=0.000001))
    assert math.isfinite(results(played.summary())["H"]["high"])


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (ratio(measure="correct"), "hypotheses[1].ratio: correct is a rate"),
        (ratio(compare=[], test="bound", at_most=1), "hypotheses[1]: a ratio needs compare"),
        (ratio(test="bound", at_most=-0.1), "hypotheses[1]: at_most is a ratio"),
        (ratio(test="mcnemar"), "hypotheses[1].test: tokens is not a pass rate"),
        (ratio(expect=[0]), "hypotheses[1].expect: the values must be over 0"),
        (ratio(expect=[1, 2, 3]), "hypotheses[1]: expect takes the ratio"),
        (ratio(sequential=True), "is sequential, so it needs a rate"),
        (hypothesis(expect=[75, 60]), "hypotheses[1].expect: write a rate as a share"),
    ],
)
def test_a_mistake_names_its_place(dictated, tables, message):
    assert message in dictated.design([WIN] * 3, tables=TOKENS + tables)("plan", expect=2).err


def test_every_output_speaks_of_a_ratio(dictated, tmp_path):
    tables = '[[measures]]\nname = "words"\nvalue = "words"\n'
    tables += ratio(measure="words", test="bound", at_most=0.9, side="less", expect=[0.5])
    dictated.design([{"a": ["yes"], "b": ["yes it is so"]}] * 6, tables=tables).finish()
    assert "a typical ratio of 0.25, or 75% less" in dictated("--report").out
    assert "divided by" in (dictated / "ledger/report.html").read_text()
    assert "permutation test of the ratio, on logarithms" in dictated("methods").out
    assert "worked out for a ratio of 0.5." in dictated("registration").out
    source = '{% set h = hypothesis("H") %}{{ h.estimate | change }} ({{ h | interval }})'
    (tmp_path / "paper.md").write_text(source)
    assert dictated("render", tmp_path / "paper.md").out.endswith("75% less (0.25 to 0.25)")
