import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as limited
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from harness.analysis import statistics
from harness.analysis.chances import fisher_power, sign_power
from harness.report import wording

SIDES = st.sampled_from(["two-sided", "less", "greater"])


def test_known_values():
    assert statistics.rate(14, 48)[1:] == approx((0.1695, 0.4406), abs=5e-5)
    assert wording.percent(statistics.rate(0, 224).high) == "1.6%"
    assert wording.percent(statistics.rate(0, 28).high) == "12.3%"
    assert wording.p_value(statistics.fisher(10, 140, 1, 140, "two-sided")) == "p = 0.0102"
    assert statistics.rate(0, 72).high < 0.05 < statistics.rate(0, 71).high
    assert statistics.permutation([1, 1 / 3, 2 / 3, 1], "two-sided", 0) == 0.125
    assert statistics.holm([0.01, 0.04, 0.03, 0.005]) == approx([0.03, 0.06, 0.06, 0.02])


def test_nothing_gives_no_figure_and_no_evidence():
    assert statistics.rate(0, 0) == statistics.mean([]) == (None, None, None)
    assert statistics.mean([3.0]) == (3, None, None)
    assert statistics.mcnemar(0, 0, "less") == statistics.permutation([0, 0], "greater", 0) == 1


@pytest.mark.slow
@limited(max_examples=30)
@given(st.integers(0, 60), st.integers(1, 60), SIDES)
def test_the_binomial_figures_are_scipys(wins, losses, side):
    n = wins + losses
    assert statistics.rate(wins, n)[1:] == approx(
        stats.binomtest(wins, n).proportion_ci(), abs=1e-8
    )
    expected = stats.binomtest(wins, n, alternative=side).pvalue
    assert statistics.mcnemar(wins, losses, side) == approx(expected)
    assert statistics.permutation([1] * wins + [-1] * losses, side, 0) == approx(expected)


@limited(max_examples=40)
@given(st.lists(st.integers(-5, 5), min_size=2, max_size=8), st.sampled_from([3, np.pi]), SIDES)
def test_the_permutation_test_is_exact(steps, scale, side):
    expected = stats.permutation_test([steps], np.sum, permutation_type="samples", alternative=side)
    assert statistics.permutation([s / scale for s in steps], side, 0) == approx(expected.pvalue)


def test_drawn_permutations_are_close_and_never_change():
    steps = [(-1) ** n * n + 6 for n in range(40)]
    drawn = statistics.permutation([step * np.pi for step in steps], "greater", 7)
    assert drawn == approx(statistics.permutation(steps, "greater", 7), abs=0.005)
    assert drawn == 0.06905  # Published summaries are checked against it.


def test_a_mean_has_students_interval():
    values = [1.0, 2.0, 4.0, 9.0]
    assert statistics.mean(values)[1:] == approx(stats.ttest_1samp(values, 0).confidence_interval())


@pytest.mark.parametrize(("win", "loss"), [(0.3, 0.1), (0.05, 0), (0.02, 0.02), (0.6, 0.3)])
def test_the_paired_interval_covers(win, loss, n=30):
    covered = 0
    for wins, losses in itertools.product(range(n + 1), repeat=2):
        if (ties := n - wins - losses) >= 0:
            _, low, high = statistics.paired_rates([1] * wins + [-1] * losses + [0] * ties)
            chance = stats.binom.pmf([wins, losses], [n, n - wins], [win, loss / (1 - win)]).prod()
            covered += chance * (low <= win - loss <= high)
    assert covered > 0.94


def test_power_is_the_chance_that_the_test_rejects(n=12, a=0.15, b=0.7):
    fisher = paired = 0
    for x, y in itertools.product(range(n + 1), repeat=2):
        if statistics.fisher(x, n, y, n, "less") <= 0.05:
            fisher += stats.binom.pmf(x, n, a) * stats.binom.pmf(y, n, b)
        if x + y <= n and statistics.mcnemar(x, y, "less") <= 0.05:
            shares = [a * (1 - b), b * (1 - a), a * b + (1 - a) * (1 - b)]
            paired += stats.multinomial.pmf([x, y, n - x - y], n, shares)
    found = fisher_power(a, b, n, 0.05), sign_power(b * (1 - a), a * (1 - b), n, 0.05)
    assert found == approx((fisher, paired))


def test_rounding_keeps_some_apart_from_none_and_all():
    shares = [0, 0.0001, 0.9999, 1]
    assert [wording.percent(share) for share in shares] == ["0.0%", "<0.1%", ">99.9%", "100.0%"]
