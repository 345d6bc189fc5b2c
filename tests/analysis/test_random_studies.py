"""Whole seeded studies, worked out again from their receipts by scipy.stats and brute force."""

import itertools
import json
import random
from collections import defaultdict
from fractions import Fraction

import numpy as np
import pytest
from pytest import approx
from scipy import stats

RULES = {
    "mean": lambda values: Fraction(sum(values), len(values)),
    "any": any,
    "all": all,
    "majority": lambda values: sum(values) > len(values) / 2,
}
SIDES = ("two-sided", "less", "greater")
ALPHA = 0.25


def table(name, /, **settings):
    return f"[[{name}]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in settings.items())


def run_study(played, seed):
    """Arm `a` has two more cases than `b`, and up to three trials are lost."""
    draw = random.Random(seed)
    cases, repeats, rates = draw.randint(5, 7), draw.randint(1, 3), (draw.random(), draw.random())
    replies = [
        {
            arm: ["yes" if draw.random() < rate else "no" for _ in range(repeats)]
            for arm, rate in zip("ab", rates, strict=True)
        }
        for _ in range(cases)
    ]
    for case in draw.sample(replies, draw.randint(0, 3)):
        case[draw.choice("ab")][0] = "SLOW"
    tables = '[blocks]\nboth.without_tags = ["x"]\nalone = { tags = ["x"], arms = ["a"] }\n'
    for rule in RULES:
        tables += table("measures", name=rule, check="correct", rule=rule)
        tests = ("permutation",) if rule == "mean" else ("permutation", "mcnemar", "fisher")
        for test, side, unit in itertools.product(tests, SIDES, ("case", "trial")):
            name, family = f"{rule} {test} {side} {unit}", f"{test} {side} {unit}"
            settings = {"test": test, "side": side, "unit": unit, "alpha": ALPHA, "family": family}
            tables += table("hypotheses", name=name, measure=rule, compare=["a", "b"], **settings)
    played.design(replies, f"repeats = {repeats}", tables, tags={0: "x", 1: "x"}).answer()
    grades = {}
    for attempt in played.made:
        trial = played.frozen.trials[attempt.provider, attempt.trial]
        grades[trial.arm, trial.case, trial.repeat] = attempt.checks.get("correct")
    return grades, played.summary()


def units(grades, arm, rule, unit):
    found = defaultdict(list)
    for (its_arm, case, repeat), passed in grades.items():
        if its_arm == arm and passed is not None:
            found[case if unit == "case" else (case, repeat)].append(passed)
    return {key: Fraction(RULES[rule](values)) for key, values in found.items()}


def fillings(grades):
    lost = [trial for trial, passed in grades.items() if passed is None]
    for values in itertools.product((False, True), repeat=len(lost)):
        yield grades | dict(zip(lost, values, strict=True))


def work_out(grades, hypothesis):
    """The p-value and the difference."""
    test, side = hypothesis["test"], hypothesis["side"]
    shared = {trial: passed for trial, passed in grades.items() if ("b", *trial[1:]) in grades}
    if test != "fisher" or any(repeat > 1 for _, _, repeat in shared):
        lost = {trial[1:] for trial, passed in shared.items() if passed is None}
        shared = {trial: passed for trial, passed in shared.items() if trial[1:] not in lost}
    a, b = (units(shared, arm, hypothesis["measure"], hypothesis["unit"]) for arm in "ab")
    if test == "fisher":
        counts = [[list(each.values()).count(value) for value in (1, 0)] for each in (a, b)]
        difference = sum(a.values()) / len(a) - sum(b.values()) / len(b)
        return stats.fisher_exact(counts, alternative=side).pvalue, difference
    differences = [a[key] - b[key] for key in a if key in b]
    untied, mean = [int(6 * d) for d in differences if d], sum(differences) / len(differences)
    if not untied:
        return 1, mean
    if test == "mcnemar":
        return stats.binomtest(untied.count(6), len(untied), alternative=side).pvalue, mean
    signs = 2 * (np.arange(2 ** len(untied))[:, None] >> np.arange(len(untied)) & 1) - 1
    sums, seen = signs @ untied, sum(untied)
    extreme = {"less": sums <= seen, "greater": sums >= seen, "two-sided": abs(sums) >= abs(seen)}
    return extreme[side].mean(), mean


def adjusted(grades, family):
    """Holm's p-value is the largest Bonferroni p-value of any subset that holds the test."""
    p = [work_out(grades, hypothesis)[0] for hypothesis in family]
    subsets = [s for n in range(len(p)) for s in itertools.combinations(range(len(p)), n + 1)]
    return [
        min(1, max(len(s) * min(p[i] for i in s) for s in subsets if own in s))
        for own in range(len(p))
    ]


def check_cell(grades, rule, cell):
    alone = cell["block"] == "alone"
    grades = {trial: g for trial, g in grades.items() if (trial[1] in ("c0", "c1")) == alone}
    values = list(units(grades, cell["arm"], rule, "case").values())
    assert cell["n"] == len(values)
    assert cell["estimate"] == (approx(sum(values) / len(values)) if values else None)
    if values and rule != "mean":
        interval = stats.binomtest(values.count(1), len(values)).proportion_ci()
        assert (cell["low"], cell["high"]) == approx(tuple(interval))
    filled = [units(each, cell["arm"], rule, "case").values() for each in fillings(grades)]
    rates = [sum(each) / len(each) for each in filled]
    bounds = approx({"low": min(rates), "high": max(rates)})
    assert cell["bounds"] == (bounds if cell["lost"] else None)


def check_family(grades, family):
    filled = [adjusted(each, family) for each in fillings(grades)]
    for n, (hypothesis, holm) in enumerate(zip(family, adjusted(grades, family), strict=True)):
        [result] = hypothesis["results"]
        assert (result["p"], result["estimate"]) == approx(work_out(grades, hypothesis))
        assert result["low"] <= result["estimate"] <= result["high"]
        assert result["p_adjusted"] == approx(holm)
        supported = holm <= ALPHA + 1e-12
        assert (result["verdict"] == "supported") == supported
        if result["robust_to_losses"]:
            assert all((each[n] <= ALPHA + 1e-12) == supported for each in filled)


@pytest.mark.parametrize("seed", range(4))
def test_figures_agree_with_an_independent_working(played, seed):
    grades, summary = run_study(played, seed)
    families = defaultdict(list)
    for hypothesis in summary["hypotheses"]:
        families[hypothesis["family"]].append(hypothesis)
    assert len(families) == 18
    for family in families.values():
        check_family(grades, family)
    for measure in summary["measures"]:
        for cell in measure["cells"]:
            check_cell(grades, measure["rule"], cell)
