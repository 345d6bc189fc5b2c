import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from report.dictated import LOSS, TIE, WIN

from harness.analysis.costs import quotient
from harness.report import wording
from harness.report.report import Report

TOKENS = '[[measures]]\nname = "tokens"\nvalue = "tokens"\n'
USED = {"input_tokens": 90, "output_tokens": 10, "cost_microusd": 20_000}


def by_arm(played):
    return {cell.arm: cell for cell in Report(played.record()).summary.costs}


def test_a_solved_task_also_pays_for_the_failures(played):
    cells = by_arm(played.design([WIN] * 8 + [LOSS] * 2, tables=TOKENS).answer(**USED))
    assert [(cell.solved, cell.counted) for cell in cells.values()] == [(8, 10), (2, 10)]
    tokens = [cell.spent["tokens"].per_solved for cell in cells.values()]
    assert [each.estimate for each in tokens] == [125, 500]
    assert tokens[0].low == 100 and 125 < tokens[0].high <= 200
    assert cells["b"].spent["cost_usd"].per_solved.estimate == approx(0.1)
    # One draw in nine has neither of the two passes.
    assert wording.costs.per_solved_interval(cells["b"], "tokens", "trial") == "200 or more"
    assert wording.costs.per_solved(cells["a"], "seconds") == "not reported"


def test_an_arm_that_solved_nothing_has_no_figure(played):
    cell = by_arm(played.design([TIE] * 6, tables=TOKENS).answer(**USED))["a"]
    assert (cell.spent["tokens"].per_solved, cell.spent["tokens"].per_trial.estimate) == (None, 100)
    assert wording.costs.per_solved(cell, "tokens") == "none solved"


def test_a_cost_that_was_not_reported_is_not_taken_as_nothing(played):
    played.design([WIN] * 6, tables=TOKENS).answer(most=2).answer(**USED)
    cell = by_arm(played)["a"]
    assert (cell.spent["tokens"].unknown, cell.spent["tokens"].per_solved) == (1, None)
    assert wording.costs.per_solved(cell, "tokens") == "at least 83.3"


def test_a_study_that_does_not_ask_about_cost_has_no_such_rows(played):
    assert played.design([WIN] * 6).answer(**USED).summary()["costs"] == []


def test_the_draws_never_change():
    """A ledger holds these ends, and must verify under any later numpy."""
    found = quotient(np.arange(1.0, 11) ** 2, np.array([1, 0, 1, 1, 1, 0, 1, 1, 1, 1.0]), seed=7)
    assert (found.low, found.estimate, found.high) == approx((176 / 7, 48.125, 550 / 7))


@given(st.lists(st.tuples(st.integers(1, 10**6), st.booleans()), min_size=5, max_size=30))
def test_no_draw_costs_less_than_the_cheapest_case(cases):
    costs, passes = np.array(cases, float).T
    found = quotient(costs, passes, seed=-3)
    if passes.any():
        assert costs.min() <= found.low <= (found.high or np.inf)
    else:
        assert found is None


@pytest.mark.parametrize("n", [1_000, 20_000])
def test_many_cases_get_an_interval_of_the_right_width(n):
    costs = np.random.default_rng(1).normal(100, 10, n)
    found = quotient(costs, np.ones(n), seed=0)
    assert found.high - found.low == approx(2 * 1.96 * 10 / n**0.5, rel=0.1)
