"""How often the table of rules, or a test of a ratio, is wrong. `verdicts.py` runs this.

Each design is frozen as a user would freeze it. Its trials are then drawn many times from a seeded
world, as receipts in memory, and judged by the code that writes a report.
"""

import math
import random
import tempfile
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist

from harness.analysis.hypotheses import verdicts_on
from harness.analysis.rules import table_of_rules
from harness.analysis.versions import Analysis, Reviews
from harness.api.registry import REGISTRY, open_frozen
from harness.record.attempt import Attempt
from harness.record.record import Record
from harness.record.status import Status
from harness.study.freeze import freeze
from harness.study.frozen import Frozen

Parts = Mapping[int, float]
"""A case's own normal parts, which both arms and all repeats share."""

CASES = 20
RUNAWAY = 10
"""A run that goes astray uses this many times its usual tokens."""
STUDY = """
name = "simulated"
cases = "cases.csv"
prompt = "prompt.md"
providers = ["claude-subscription"]
repeats = {repeats}
arms = {{ a.variables.arm = "a", b.variables.arm = "b" }}
measures = [{{ name = "tokens", value = "tokens" }}]
"""
RATIO = """
[[hypotheses]]
name = "H"
label = "confirmatory"
measure = "tokens"
compare = ["a", "b"]
ratio = true
"""
EITHER, LESS = 'test = "permutation"', 'test = "permutation"\nside = "less"'
BOUND = 'test = "bound"\nat_most = 0.9\nside = "less"'


@dataclass(frozen=True)
class Rules:
    """A world in which both arms keep each rule equally often. `wrong` are the false findings."""

    name: str
    wrong: tuple[str, ...] = ("works", "backfires")
    rates: tuple[float, ...] = (0.3, 0.4, 0.5, 0.6, 0.7)
    repeats: int = 1
    applies: tuple[float, float] = (1, 1)
    """The share of each arm's trials to which a check applies."""
    assumes: str = ""

    def tables(self) -> str:
        check = '[[checks]]\nname = "r{}"\nkind = "contains"\nvalue = "yes"\n'
        return "".join(map(check.format, range(len(self.rates)))) + '[rules]\ncompare = ["a", "b"]'

    def fill(self, attempt: Attempt, is_second: bool, case: Parts, draw: random.Random) -> None:
        marks = {}
        for number, rate in enumerate(self.rates):
            level = math.sqrt(0.3) * case[number] + math.sqrt(0.7) * draw.gauss()
            applies = draw.random() < self.applies[is_second]
            marks[f"r{number}"] = level < NormalDist().inv_cdf(rate) if applies else None
        attempt.checks = marks

    def errs(self, analysis: Analysis) -> bool:
        return any(row.finding in self.wrong for row, _ in table_of_rules(analysis))


@dataclass(frozen=True)
class Costs:
    """A world in which the typical ratio of tokens is `ratio`, which the test's claim denies."""

    name: str
    test: str = EITHER
    ratio: float = 1
    runaways: tuple[float, float] = (0, 0)
    """The share of each arm's runs that go astray."""
    repeats: int = 1
    lost: float = 0
    """The share of the second arm's trials that time out at random."""
    assumes: str = ""

    def tables(self) -> str:
        return RATIO + self.test

    def fill(self, attempt: Attempt, is_second: bool, case: Parts, draw: random.Random) -> None:
        share = self.runaways[is_second]
        astray = (draw.random() < share) - share  # whose mean is 0, to keep the typical ratio
        logarithm = 0.8 * case[0] + 0.5 * draw.gauss() + astray * math.log(RUNAWAY)
        usual = 100_000 * (1 if is_second else self.ratio)
        attempt.input_tokens, attempt.output_tokens = round(usual * math.exp(logarithm)), 0
        if is_second and draw.random() < self.lost:
            attempt.status = Status.TIMEOUT

    def errs(self, analysis: Analysis) -> bool:
        [tested] = verdicts_on(analysis)
        [result] = tested.results
        return result.confirmatory and result.verdict == "supported"


SKEWED = (0.1, 0.1)
WORLDS = (
    Rules("Any of five idle rules works or backfires"),
    Rules("The same, with three repeats, applying unevenly", repeats=3, applies=(0.9, 0.5)),
    Rules("A rule that is kept 70% of the time is done anyway", ("done-anyway",), (0.7,)),
    Rules("A rule that is kept 50% of the time is ignored", ("ignored",), (0.5,)),
    Costs("A ratio of tokens"),
    Costs("The same, with runaways", runaways=SKEWED),
    Costs("The same, one side losing a fifth of three repeats", LESS, 1, SKEWED, 3, lost=0.2),
    Costs("A bound of 0.9 at its margin, with runaways", BOUND, 0.9, SKEWED),
    Costs("Fewer tokens, with runaways on that side alone", LESS, 1, (0.1, 0), assumes="symmetry"),
)


def frozen_study(world: Rules | Costs, root: Path) -> Frozen:
    files = {
        "study.toml": STUDY.format(repeats=world.repeats) + world.tables(),
        "prompt.md": "{{ id }} {{ arm }}",
        "cases.csv": "id\n" + "".join(f"c{number}\n" for number in range(CASES)),
    }
    for name, text in files.items():
        (root / name).write_text(text)
    freeze(root, REGISTRY)
    return open_frozen(root)


def play(frozen: Frozen, world: Rules | Costs, draw: random.Random) -> Analysis:
    record = Record(frozen).verify()
    parts: dict[str, Parts] = defaultdict(lambda: defaultdict(draw.gauss))
    for t in frozen.trials.values():
        digests = "0" * 64, frozen.sha256
        attempt = Attempt("", t.provider, t.id, "attempt-01", Status.ACCEPTED, *digests)
        world.fill(attempt, t.arm == "b", parts[t.case], draw)
        record.remember(attempt)
    return Analysis(record, Reviews())


def wrong_runs(world: Rules | Costs, runs: int) -> int:
    draw = random.Random(world.name)
    with tempfile.TemporaryDirectory() as folder:
        frozen = frozen_study(world, Path(folder))
        return sum(world.errs(play(frozen, world, draw)) for _ in range(runs))
