"""How often a study of several arms supports a false claim. `verdicts.py` runs this.

Each study is frozen and amended as a user would do it. Its answers come from a seeded world in
which an arm suits some cases better than others, and does so again when they are run again.
"""

import json
import math
import random
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import NormalDist

from harness.analysis.hypotheses import verdicts_on
from harness.analysis.versions import Analysis, Reviews
from harness.api.registry import REGISTRY, open_frozen
from harness.record.attempt import Attempt
from harness.record.record import Record
from harness.record.status import Status
from harness.study.amend import History, amend
from harness.study.freeze import freeze
from harness.study.frozen import Frozen
from harness.study.grid import Key, Trial

CASES = 96
VARIANTS = [f"v{n}" for n in range(1, 9)]
EQUAL = dict.fromkeys(["base", *VARIANTS], 0.6)
ADDITIVE = {"neither": 0.2, "first": 0.5, "second": 0.6, "both": 0.9}
STUDY = """
name = "simulated"
cases = "cases.csv"
prompt = "prompt.md"
providers = ["claude-subscription"]
hold_out = 0.25
checks = [{ name = "right", kind = "contains", value = "yes" }]
"""


class World:
    """A trial passes if a sum of normal parts is low enough: the case's, its arm's, and its own."""

    def __init__(self, rates: Mapping[str, float], draw: random.Random) -> None:
        self._bars = {arm: NormalDist().inv_cdf(rate) for arm, rate in rates.items()}
        self._draw = draw
        self._parts: dict[object, float] = defaultdict(draw.gauss)
        self._passed: dict[Key, bool] = {}

    def passes(self, trial: Trial) -> bool:
        if trial.key not in self._passed:
            level = math.sqrt(0.3) * self._parts[trial.case]
            level += math.sqrt(0.6) * self._parts[trial.case, trial.arm]
            level += math.sqrt(0.1) * self._draw.gauss()
            self._passed[trial.key] = level < self._bars[str(trial.arm)]
        return self._passed[trial.key]

    def supports(self, frozen: Frozen) -> bool:
        """Run a whole study, and say whether any confirmatory verdict is "Supported"."""
        record = Record(frozen).verify()
        for t in frozen.trials.values():
            facts = t.provider, t.id, "attempt-01", Status.ACCEPTED, "0" * 64, frozen.sha256
            record.remember(Attempt("", *facts, checks={"right": self.passes(t)}))
        tested = verdicts_on(Analysis(record, Reviews()))
        results = (result for each in tested for result in each.results)
        return any(each.confirmatory and each.verdict == "supported" for each in results)


def frozen_study(root: Path, arms: Sequence[str], tables: str) -> Frozen:
    root.mkdir()
    declared = "".join(f'arms.{arm}.variables.arm = "{arm}"\n' for arm in arms)
    (root / "study.toml").write_text(STUDY + declared + tables)
    (root / "prompt.md").write_text("{{ id }} {{ arm }}")
    (root / "cases.csv").write_text("id\n" + "".join(f"c{n}\n" for n in range(CASES)))
    freeze(root, REGISTRY)
    return open_frozen(root)


def hypothesis(name: str, compare: object, side: str = "greater", family: str = "") -> str:
    settings = {"name": name, "label": "confirmatory", "measure": "right", "test": "permutation"}
    keys = {**settings, "compare": compare, "side": side, "family": family}
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in keys.items() if value)
    return "[[hypotheses]]\n" + "".join(lines)


def confirming(winner: str, cases: str) -> str:
    arms = [winner, "base"]
    return f"[phases.main]\n{cases}\narms = {json.dumps(arms)}\n{hypothesis('H', arms)}"


def amended_after_the_pilot(pilot: Frozen, root: Path, tables: str) -> Frozen:
    shutil.copytree(pilot.root, root)
    with (root / "study.toml").open("a") as file:
        file.write(tables)
    history = History({"pilot"}, {}, answered=list(pilot.trials.values()))
    amend(open_frozen(root), "The pilot has a winner.", history)
    return open_frozen(root)


def choosing(
    folder: Path, runs: int, variants: Sequence[str] = VARIANTS
) -> Iterator[tuple[str, bool, int]]:
    """Choose the best of some equal variants on a pilot, and test it against the base.

    Where no case is left out, the winner's hypothesis is frozen from the start. That is how a
    hypothesis was judged, whenever it had been chosen, before seen cases were left out.
    """
    arms, piloted = ["base", *variants], "[phases.pilot]\n"
    pilot = frozen_study(folder / "pilot", arms, piloted)
    studies: dict[tuple[str, bool], dict[str, Frozen]] = defaultdict(dict)
    for winner in variants:
        every, held_out = confirming(winner, ""), confirming(winner, 'tags = ["held-out"]')
        studies["on all the cases, with none left out", False][winner] = frozen_study(
            folder / f"{winner}-unguarded", arms, piloted + every
        )
        for name, tables in (("on all the cases", every), ("on the held-out cases", held_out)):
            root = folder / f"{winner} {name}"
            studies[name, True][winner] = amended_after_the_pilot(pilot, root, tables)
    draw, supported = random.Random("choosing"), Counter[tuple[str, bool]]()
    for _ in range(runs):
        world = World(EQUAL, draw)
        passes = Counter(t.arm for t in pilot.trials.values() if world.passes(t))
        winner = max(variants, key=passes.__getitem__)
        supported.update(
            way for way, by_winner in studies.items() if world.supports(by_winner[winner])
        )
    for name, guarded in studies:
        yield f"The best of a pilot, tested {name}", guarded, supported[name, guarded]


def all_at_once(folder: Path, runs: int) -> Iterator[tuple[str, bool, int]]:
    """Register each of eight equal variants against the base, and count any false verdict."""
    for guarded in (False, True):
        tables = "".join(
            hypothesis(arm, [arm, "base"], family="" if guarded else arm) for arm in VARIANTS
        )
        frozen = frozen_study(folder / f"eight-{guarded}", list(EQUAL), tables)
        draw = random.Random("all at once")
        name = "Eight hypotheses" if guarded else "Eight hypotheses, each in its own family"
        yield name, guarded, sum(World(EQUAL, draw).supports(frozen) for _ in range(runs))


def interaction(folder: Path, runs: int) -> Iterator[tuple[str, bool, int]]:
    """Test for an interaction where there are two large main effects, which only add up."""
    tables = hypothesis("H", [["both", "neither"], ["first", "second"]], "two-sided")
    frozen = frozen_study(folder / "factorial", list(ADDITIVE), tables)
    draw = random.Random("interaction")
    supported = sum(World(ADDITIVE, draw).supports(frozen) for _ in range(runs))
    yield "An interaction, where two effects only add up", True, supported


def false_verdicts(runs: int) -> Iterator[tuple[str, bool, int]]:
    """Yield each design's name, whether it should hold 5%, and the runs with a false verdict."""
    with tempfile.TemporaryDirectory() as folder:
        for designs in (choosing, all_at_once, interaction):
            yield from designs(Path(folder), runs)
