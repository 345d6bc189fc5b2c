"""The quick form of `benchmarks/verdicts.py`. It sees only an error rate that is far too high."""

import runpy
from pathlib import Path

import pytest

from harness.analysis.first import FIRST
from harness.analysis.method import CURRENT

pytestmark = pytest.mark.slow
simulation = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/verdicts.py"))
DESIGNS = {each.name: each for each in simulation["known_faults"]() if not each.named}
conduct = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/rules_and_ratios.py"))
WORLDS = {each.name: each for each in conduct["WORLDS"] if not each.assumes}
FLAGRANT = ("A block that runs one arm, by Fisher", "`any`, three repeats against one")


@pytest.mark.parametrize("name", DESIGNS)
def test_false_claims_are_seldom_supported(name):
    methods = (CURRENT, FIRST) if name in FLAGRANT else (CURRENT,)
    now, *before = simulation["simulate"](DESIGNS[name], 40, methods)
    assert now.verdicts >= 40 and now.holds
    assert not any(each.holds for each in before)


def test_nor_in_random_designs():
    tallies = [tally for _, tally in simulation["random_designs"](6, 25)]
    counts = (sum(each.verdicts for each in tallies), sum(each.supported for each in tallies))
    assert counts[0] >= 150 and simulation["Tally"](*counts).holds


@pytest.mark.parametrize("name", WORLDS)
def test_nor_are_rules_and_ratios_often_wrong(name):
    assert simulation["Tally"](40, conduct["wrong_runs"](WORLDS[name], 40)).holds


@pytest.mark.parametrize(
    "world",
    [conduct["Costs"]("twice", ratio=2), conduct["Rules"]("kept", ("done-anyway",), (0.99,))],
)
def test_that_simulation_does_find_what_is_there(world):
    assert conduct["wrong_runs"](world, 10) >= 8


def test_early_stopping_saves_calls():
    for _, wanted, fixed, stopping in simulation["savings"](60):
        assert 1 - stopping.calls / fixed.calls > wanted - 0.08  # about two standard errors


def test_choosing_on_a_pilot_and_then_confirming_holds_its_level(tmp_path):
    several_arms = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/several_arms.py"))
    found = list(several_arms["choosing"](tmp_path, 100, several_arms["VARIANTS"][:4]))
    (unguarded,) = (supported for _, guarded, supported in found if not guarded)
    for supported in (supported for _, guarded, supported in found if guarded):
        assert simulation["Tally"](100, supported).holds and supported < unguarded
