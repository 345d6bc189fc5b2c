"""The newer methods against values from separate implementations, and against enumeration."""

import itertools
import math
import random

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, stats

from harness.analysis import chances, sequential, statistics
from harness.study.hypotheses import Hypothesis

SHARES = [1] * 8 + [0.8] * 4 + [0.6] * 3 + [0.4] * 2 + [0.2] + [0] * 2


def signs(text):
    return [{"+": 1, "-": -1, "0": 0}[each] for each in text]


def by_recurrence(values, floor, mean):
    """The p-value for a mean of at most `mean`, one value at a time."""
    below = [mean - x for x in values if x < mean] + [mean - floor]
    row = [1] * len(below) + [0]
    for up in (x - mean for x in values if x > mean):
        for j in reversed(range(len(below))):
            row[j] = (below[j] * row[j] + up * row[j + 1]) / (up + below[j])
    return row[0]


@pytest.mark.parametrize(
    ("values", "floor", "interval"),
    [
        ([1] * 14 + [0] * 34, 0, (0.169531, 0.440635)),
        (SHARES, 0, (0.506876, 0.838157)),
        (signs("+" * 9 + "--" + "0" * 39), -1, (-0.007881, 0.287244)),
    ],
)
def test_known_intervals_for_a_bounded_mean(values, floor, interval):
    assert statistics.bounded_mean(values, floor, 1)[1:] == approx(interval, abs=1e-6)


def test_it_takes_59_ties_to_show_a_margin_of_five_points():
    lows = [statistics.bounded_mean([0] * n, -1, 1, 0.9).low for n in (45, 58, 59)]
    assert lows == approx([-0.064404, -0.050339, -0.049508], abs=1e-6)


def test_the_interval_touches_zero_at_mcnemars_p_value():
    pairs, p = signs("+" * 9 + "--" + "0" * 39), 0.03271484375
    assert statistics.mcnemar(9, 2, "greater") == approx(p)
    assert statistics.bounded_mean(pairs, -1, 1, 1 - 2 * p).low == approx(0, abs=1e-10)


@pytest.mark.parametrize(("events", "n"), [(1, 2), (14, 48), (1, 20_000), (7_000, 20_000)])
def test_two_values_have_clopper_pearsons_interval_on_any_scale(events, n):
    found = statistics.bounded_mean([2] * events + [0] * (n - events), 0, 2)
    expected = stats.binomtest(events, n).proportion_ci()
    assert (found.low / 2, found.high / 2) == approx(tuple(expected), abs=1e-10)


@pytest.mark.parametrize("seed", range(40))
def test_the_integral_is_the_recurrence(seed):
    draw = random.Random(seed)
    choices = [draw.random() ** draw.choice([1, 8]) for _ in range(draw.randint(1, 9))] + [0, 1]
    values = draw.choices(choices, [draw.random() ** 4 for _ in choices], k=draw.randint(1, 60))
    tail = draw.choice([0.25, 0.025, 1e-5])
    low = statistics.bounded_mean(values, -1, 1, 1 - 2 * tail).low
    expected = optimize.brentq(lambda m: by_recurrence(values, -1, m) - tail, -1 + 1e-12, 1.01)
    assert low == approx(expected, abs=1e-8)


def thirds(*numbers):
    return [number / 3 for number in numbers]


@pytest.mark.parametrize(
    ("differences", "planned", "expected"),
    [
        (
            signs("+0+00-+000+0+0+00+000+0+00+0+0"),
            50,
            [
                (3, 5, 0, 1, "go-on", -0.4836, 0.7471),
                (7, 8, 1 / 256, 2.1213, "go-on", -0.1033, 0.6294),
                (11, 11, 3 / 512, 2.8868, "supported", 0.0471, 0.5771),
            ],
        ),
        (
            signs("0+00-00000-000+00-00" + "+" * 30),
            50,
            [(1, 3, 0, 0, "go-on", -0.5583, 0.5583), (2, 6, 0, -0.4472, "futile", -0.3919, 0.3001)],
        ),
        (
            thirds(2, 0, 1, -1, 3, 0, 1, 2, 0, 1, -1, 2, 1, 0, 2, 1),
            20,
            [
                (3, 5, 0, 0.8165, "go-on", -0.7667, 0.8440),
                (9, 11, 0, 1.7889, "go-on", -0.3323, 0.7402),
                (12, 13, 0.01171875, 1.9612, "go-on", -0.1763, 0.6013),
                (16, 15, 0.02758789, 2.4749, "supported", -0.0548, 0.5390),
            ],
        ),
    ],
)
def test_known_paths(differences, planned, expected):
    found = []
    for look in sequential.looks(differences, planned, 0.05, "greater"):
        tail = sequential.interval_tail(look.number, planned, 0.05)
        limits = statistics.bounded_mean(differences[: look.cases], -1, 1, 1 - 2 * tail)[1:]
        found.append((look.total, look.boundary, look.spent, look.z, look.decision, *limits))
    assert found == [approx(row, abs=6e-5) for row in expected]
    mirrored = sequential.looks([-d for d in differences], planned, 0.05, "less")
    assert [look.total for look in mirrored] == [row[0] for row in expected]


def test_known_boundaries_futility_lines_and_tails():
    looks = list(sequential.looks(signs("+-+-++-++-" * 5), 50, 0.05, "greater"))
    assert [look.boundary for look in looks] == [10, 16, 22, 27, 32]
    assert looks[-1].spent == approx(0.04196802)
    lines = [look.lead_to_go_on / math.sqrt(look.cases) for look in looks[:4]]
    assert lines == approx([-0.9869, -0.3290, 0.3290, 0.9869], abs=5e-5)
    tails = [sequential.interval_tail(number, 50, 0.05) for number in range(1, 6)]
    assert tails == approx([0.002, 0.006, 0.010, 0.014, 0.018])


def test_what_is_spent_is_the_share_of_sign_patterns_that_cross():
    sizes = np.array([2, 1, 1, 3, 1, 2, 1, 1, 2, 1, 3, 1, 1, 2, 1])
    looks = list(sequential.looks(sizes * signs("+-++-+-++-++--+") / 3, 15, 0.05, "greater"))
    assert [look.boundary for look in looks] == [5, 11, 13, 16, 18]
    totals = (np.array(list(itertools.product((0, 1), repeat=15))) * sizes).cumsum(axis=1)
    crossing = (totals[:, 2::3] >= [look.boundary for look in looks]).any(axis=1).sum()
    assert crossing == 1412 == looks[-1].spent * 2**15


def test_a_two_sided_test_stops_in_either_direction():
    for sign in (1, -1):
        *_, last = sequential.looks([sign] * 50, 50, 0.025, "two-sided")
        assert (last.number, last.total, last.decision) == (1, 10, "supported")


@pytest.mark.parametrize(
    ("pairs", "judged", "expected"),
    [
        (
            [(1, 1)] * 4 + [(0, 1)] * 2 + [(0, 0)] * 11 + [(1, 0)] + [(-1, -1)] * 2,
            [1] * 28 + [0] * 62 + [-1] * 10,
            (0.75, 0.135, 0.115963, -0.108629, 0.378629),
        ),
        (
            [(1, 1)] * 24 + [(0, 0)] * 6,
            [1] * 150 + [0] * 50,
            (1, 0.75, 0.054351, 0.638667, 0.861333),
        ),
    ],
)
def test_known_corrections_of_a_judge(pairs, judged, expected):
    (centre, low, high), error, weight = statistics.prediction_powered(pairs, judged)
    assert (weight, centre, error, low, high) == approx(expected, abs=1e-6)
    line = stats.linregress(*np.transpose(pairs)[::-1])
    assert (weight, centre) == approx((line.slope, line.intercept + line.slope * np.mean(judged)))


@pytest.mark.slow
@pytest.mark.parametrize(("n", "repeats"), [(30, 2), (40, 5), (100, 3)])
def test_power_with_repeats_is_near_the_tests_own(n, repeats):
    claim = Hypothesis("H", "m", "permutation", compare=("a", "b"), side="greater")
    world = chances.World((0.75, 0.6), 0.3, repeats, 0.5)
    values, weights = world.differences()
    variance = (0.1875 + 0.24) * (1 + (repeats - 1) * 0.5) / repeats - 0.6 * math.sqrt(0.045)
    assert (values @ weights, (values - 0.15) ** 2 @ weights) == approx((0.15, variance))
    drawn = np.random.default_rng(n).choice(values, (1000, n), p=weights)
    seen = np.mean([statistics.permutation(each.tolist(), "greater", 0) <= 0.05 for each in drawn])
    assert chances.power(claim, world, n, 0.05, False) == approx(seen, abs=0.06)


@pytest.mark.parametrize(("n", "at_most"), [(100, None), (200, 0.1)])
def test_power_for_a_margin_is_near_the_intervals_own(n, at_most):
    side = "two-sided" if at_most else "greater"
    limits = {"at_least": -0.1, "at_most": at_most}
    claim = Hypothesis("H", "m", "bound", compare=("a", "b"), side=side, **limits)
    world = chances.World((0.8, 0.8), 0.5)
    values, weights = world.differences()
    drawn = np.random.default_rng(n).choice(values, (400, n), p=weights)
    found = [statistics.bounded_mean(each.tolist(), -1, 1, 0.9) for each in drawn]
    seen = np.mean([each.low >= -0.1 and each.high <= (at_most or 1) for each in found])
    assert chances.power(claim, world, n, 0.05, False) == approx(seen, abs=0.06)
