"""How often the analysis supports a false claim, and how many calls early stopping saves.

Each design is frozen as a user would freeze it. Its answers are then drawn many times from a seeded
world, as receipts in memory, and judged by the code that writes a report.

    python benchmarks/verdicts.py [RUNS] [RANDOM_DESIGNS]
"""

import json
import math
import random
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import NormalDist

from scipy import special

from harness.analysis.first import FIRST
from harness.analysis.hypotheses import Result, TestedHypothesis, verdicts_on
from harness.analysis.method import CURRENT, Method
from harness.analysis.versions import Analysis, Reviews
from harness.api.registry import REGISTRY, open_frozen
from harness.errors import InputError
from harness.record.attempt import Attempt
from harness.record.record import Record
from harness.record.status import Status
from harness.report import wording
from harness.reviewing.packets import plans
from harness.study.freeze import freeze
from harness.study.frozen import Frozen
from harness.study.grid import Trial

ALPHA = 0.05
DIGEST = "0" * 64
STUDY = """
name = "simulated"
cases = "cases.csv"
prompt = "prompt.md"
providers = {providers}
{keys}
checks = [{{ name = "right", kind = "contains", value = "yes" }}]
provider = {{ {declared} }}
arms = {{ a.variables.arm = "a", b.variables.arm = "b" }}
measures = [{measure}]
hypotheses = [{hypothesis}]
"""


@dataclass(frozen=True)
class World:
    """A trial passes if a sum of normal parts, with these shares of the variance, is low enough."""

    rates: tuple[float, float] = (0.6, 0.6)
    case: float = 0.58
    case_and_arm: float = 0.15
    """With `case`, these make arms correlate 0.39 and repeats 0.52."""
    document_and_arm: float = 0
    easy: float | None = None
    """Both arms' rate on the cases that are tagged easy."""
    lost: float = 0
    """The share of arm b's trials that time out at random."""
    lost_failures: float = 0
    """The share of arm a's would-be failures that time out."""
    false_passes: tuple[float, float] = (0, 0)
    """The share of each arm's wrong answers that a model reviewer passes."""


@dataclass(frozen=True)
class Design:
    name: str
    cases: int = 100
    keys: str = ""
    measure: dict[str, object] = field(default_factory=dict)
    hypothesis: dict[str, object] = field(default_factory=dict)
    providers: int = 1
    world: World = World()
    named: str = ""
    """An assumption that the world breaks, which the page and the manual name."""


def inline(table: dict[str, object]) -> str:
    pairs = (f"{key} = {json.dumps(value)}" for key, value in table.items() if value is not None)
    return "{ " + ", ".join(pairs) + " }"


def frozen_design(design: Design, root: Path) -> Frozen:
    """Raises InputError if `plan` would refuse it."""
    names = [f"p{n}" for n in range(design.providers)]
    usual = {"label": "confirmatory", "test": "mcnemar", "compare": ["a", "b"], "side": "greater"}
    settings = STUDY.format(
        providers=json.dumps(names),
        keys=design.keys,
        declared=", ".join(f'{name}.client = "claude"' for name in names),
        measure=inline({"name": "m", "check": "right"} | design.measure),
        hypothesis=inline({"name": "H", "measure": "m"} | usual | design.hypothesis),
    )
    rows = (f"c{n},d{n // 10},{'easy' * (n % 2)}\n" for n in range(design.cases))
    files = {"study.toml": settings, "prompt.md": "{{ id }} {{ arm }}"}
    for name, text in (files | {"cases.csv": "id,document,tags\n" + "".join(rows)}).items():
        (root / name).write_text(text)
    freeze(root, REGISTRY)
    return open_frozen(root)


def play(frozen: Frozen, world: World, draw: random.Random) -> tuple[Record, Reviews]:
    record, passes = Record(frozen).verify(), {}
    parts: dict[object, float] = defaultdict(draw.gauss)
    shares = world.case, world.case_and_arm, world.document_and_arm
    case, case_and_arm, document, own = map(math.sqrt, (*shares, 1 - sum(shares)))
    rates = (*world.rates, world.easy or 0.5)
    bars = [NormalDist().inv_cdf(min(rate, 1 - 1e-12)) for rate in rates]
    for t in frozen.trials.values():
        number, second = int(t.case[1:]), t.arm == "b"
        level = case * parts[number] + case_and_arm * parts[number, t.arm] + own * draw.gauss()
        level += document * parts["document", number // 10, t.arm]
        passes[t] = passed = level < bars[2 if world.easy and number % 2 else second]
        lost = draw.random() < (world.lost if second else world.lost_failures * (not passed))
        attempt = Attempt("", t.provider, t.id, "attempt-01", Status.TIMEOUT, DIGEST, frozen.sha256)
        if not lost:
            attempt.status, attempt.checks = Status.ACCEPTED, {"right": passed}
            attempt.output_tokens = round(1000 * math.exp(level - 0.5))  # its mean is 1,000
        record.remember(attempt)
    return record, review(frozen, world, passes, draw)


def review(frozen: Frozen, world: World, passes: dict[Trial, bool], draw: random.Random) -> Reviews:
    """People are right, and the model errs as the world says."""
    for plan in plans(frozen):
        judged, labelled = {}, {}
        for t in plan.sample(plan.rubric.share(None)):
            said = passes[t] or draw.random() < world.false_passes[t.arm == "b"]
            judged[t.key] = said, said
            if t.case in plan.spot_check:
                labelled[t.key] = passes[t], passes[t]
        audited, rubrics = [plan.phase] if plan.spot_check else [], {plan.phase: plan.rubric}
        return Reviews({"good": judged}, rubrics, True, True, audited, {"good": labelled})
    return Reviews()


@dataclass
class Tally:
    verdicts: int = 0
    supported: int = 0
    calls: int = 0

    @property
    def share(self) -> float:
        return self.supported / (self.verdicts or 1)

    @property
    def holds(self) -> bool:
        """Unless so many would come up less than once in a thousand, at a true rate of alpha."""
        return not self.supported or special.bdtrc(self.supported - 1, self.verdicts, ALPHA) > 0.001


def stands(hypothesis: TestedHypothesis, result: Result, may_warn: bool) -> bool:
    """No method holds if being lost depends on the grade. Only then may a warning excuse it."""
    warns = may_warn and "lost trials could change" in wording.verdict(hypothesis, result)
    return result.confirmatory and result.verdict == "supported" and not warns


def simulate(design: Design, runs: int, methods: tuple[Method, ...] = (CURRENT,)) -> list[Tally]:
    tallies, draw = [Tally() for _ in methods], random.Random(design.name)
    with tempfile.TemporaryDirectory() as folder:
        frozen = frozen_design(design, Path(folder))
        for _ in range(runs):
            record, reviews = play(frozen, design.world, draw)
            analysis = Analysis(record, reviews)
            for method, tally in zip(methods, tallies, strict=True):
                [tested] = verdicts_on(analysis.by(method))
                may_warn = method is CURRENT and design.world.lost_failures > 0
                tally.verdicts += len(tested.results)
                tally.supported += sum(stands(tested, each, may_warn) for each in tested.results)
                tally.calls += sum(row.standing != "not_needed" for row in analysis.rows.values())
    return tallies


def known_faults() -> Iterator[Design]:
    """Designs in which the first release supported false claims, and their remedies."""
    flips, alone = {"test": "permutation"}, {"compare": None, "arms": ["a"], "test": "bound"}
    one_armed = 'blocks = { both.without_tags = ["easy"], one = { tags = ["easy"], arms = ["a"] } }'
    unequal = 'blocks = { many = { arms = ["a"], repeats = 3 }, one.arms = ["b"] }'
    rubric = 'review = { reviewers = ["p0"], items = [{ name = "good", question = "?" }], %s }'
    good, biased = {"check": "good"}, World(false_passes=(0.25, 0.1))
    documents = World(case=0.3, case_and_arm=0.1, document_and_arm=0.3)
    easy = World((0.3, 0.3), easy=0.95)
    yield Design(
        "A block that runs one arm, by Fisher", 60, one_armed, {}, {"test": "fisher"}, 1, easy
    )
    yield Design("`any`, three repeats against one", 60, unequal, {"rule": "any"})
    yield Design("A review of a fifth of the cases", 100, rubric % "sample = 0.2", good)
    for rule, side in (("any", "greater"), ("all", "less"), ("majority", "greater")):
        name, lossy = f"`{rule}`, one side losing a fifth", World(lost=0.2)
        yield Design(name, 100, "repeats = 3", {"rule": rule}, {"side": side}, world=lossy)
    yield Design("Ten documents, no `cluster`", world=documents, named="independent cases")
    yield Design("Ten documents, with `cluster`", keys='cluster = "document"', world=documents)
    margin = {"test": "bound", "at_least": -0.05}
    yield Design("Non-inferiority, at its margin", 45, hypothesis=margin, world=World((0.95, 1)))
    both = margin | {"at_least": -0.2, "at_most": 0.2, "side": None}
    yield Design("Equivalence, at its margin", hypothesis=both, world=World((0.5, 0.7)))
    tokens = {"check": None, "value": "output_tokens"}
    yield Design("A bound on tokens", 30, "", tokens, alone | {"at_most": 1000, "side": "less"})
    yield Design("One arm's failures time out", world=World(lost_failures=0.2))
    yield Design("By trial, with repeats", 40, "repeats = 5", hypothesis={"unit": "trial"})
    yield Design("Four providers, each verdict", 50, providers=4)
    yield Design("Four providers, with `pool`", 50, hypothesis={"pool": True}, providers=4)
    yield Design("A biased judge", 100, rubric % "sample = 1", good, {}, 1, biased, "a fair judge")
    yield Design("A biased judge, with `audit`", 100, rubric % "audit = 30", good, world=biased)
    yield Design("A bound on a mean of shares", 40, "repeats = 5", {}, alone | {"at_least": 0.6})
    yield Design("Sequential", hypothesis={"sequential": True})
    yield Design("Sequential, with repeats", 50, "repeats = 3", {}, flips | {"sequential": True})


def random_design(number: int) -> Design:
    """Its arms are alike, or differ by exactly what a bound denies."""
    draw = random.Random(number)
    repeats, clustered = draw.choice([1, 1, 2, 3]), draw.random() < 0.25
    keys = [f"repeats = {repeats}", 'cluster = "document"' * clustered]
    layout = draw.choice(['tags = ["easy"], arms = ["a"]', 'tags = ["easy"], repeats = 2', "", ""])
    if layout:
        keys.append(f'blocks = {{ hard.without_tags = ["easy"], easy = {{ {layout} }} }}')
    test = draw.choice(["mcnemar", "permutation", "permutation", "fisher", "bound"])
    rate, rule = draw.uniform(0.25, 0.85), draw.choice(["mean", "mean", "any", "all", "majority"])
    measure = {"rule": rule, "k": draw.choice([None, repeats]) if rule in ("any", "all") else None}
    hypothesis = {
        "test": test,
        "side": draw.choice(["greater", "less", "two-sided"]),
        "pool": draw.random() < 0.3,
        "sequential": draw.random() < 0.3,
        "unit": "trial" if draw.random() < 0.1 else "case",
    }
    world = World((rate, rate), 0.4, 0.15, 0.2 * clustered, lost=draw.choice([0, 0, 0, 0.02]))
    if test == "bound":
        measure, world = {}, replace(world, rates=(rate - 0.1, rate))
        hypothesis |= {"at_least": -0.1, "side": "greater"}
    elif layout:
        world = replace(world, easy=0.9)
    cases = draw.randint(20, 80) + 140 * clustered
    about = "\n".join(keys), measure, hypothesis, draw.randint(1, 2), world
    return Design(f"Random design {number}", cases, *about)


def random_designs(count: int, runs: int) -> Iterator[tuple[Design, Tally]]:
    """The first so many that `plan` accepts."""
    number = 0
    while count:
        design, number = random_design(number), number + 1
        try:
            [tally] = simulate(design, runs)
        except InputError:
            continue
        yield design, tally
        count -= 1


def savings(runs: int) -> Iterator[tuple[str, float, Tally, Tally]]:
    """The least saving that is wanted; a fixed design for 80% power; and one that may stop."""
    for name, rate, wanted in (("None", 0.6, 0.35), ("As planned", 0.75, 0.2), ("Twice", 0.9, 0.5)):
        world = World((rate, 0.6), case=0.48)  # the arms correlate 0.3, so `plan` asks for 95 cases
        [fixed] = simulate(Design(name, 95, world=world), runs)
        [stopping] = simulate(Design(name, 103, "", {}, {"sequential": True}, world=world), runs)
        yield name, wanted, fixed, stopping


def main(runs: int = 500, designs: int = 24) -> int:
    import ablations
    import rules_and_ratios
    import several_arms

    failed = False
    print("| Design | Analysis 1 | Now | Assumes |\n|---|---|---|---|")
    for design in known_faults():
        old, new = simulate(design, runs, (FIRST, CURRENT))
        later = any(key in repr(design) for key in ("cluster =", "audit =", "'pool", "'sequential"))
        before = "" if later or design.name.startswith("Equivalence") else f"{old.share:.1%}"
        print(f"| {design.name} | {before} | {new.share:.1%} | {design.named} |", flush=True)
        failed |= not (new.holds or design.named)
    tallies = [tally for _, tally in random_designs(designs, runs // 4)]
    shares, over = [each.share for each in tallies], sum(not each.holds for each in tallies)
    print(
        f"\n{designs} random designs: {sum(shares) / designs:.1%} on average, {max(shares):.1%} at"
    )
    print(f"worst, and {over} over {ALPHA:.0%} beyond simulation error.\n")
    print("| Effect | Supported, fixed | Supported, sequential | Calls saved |\n|---|---|---|---|")
    for name, wanted, fixed, stopping in savings(runs):
        saved = 1 - stopping.calls / fixed.calls
        print(f"| {name} | {fixed.share:.1%} | {stopping.share:.1%} | {saved:.1%} |", flush=True)
        failed |= saved < wanted
    print("\n| Design of several arms | Runs with a false verdict |\n|---|---|")
    for name, guarded, supported in several_arms.false_verdicts(2 * runs):
        tally = Tally(2 * runs, supported)
        print(f"| {name} | {tally.share:.1%} |", flush=True)
        failed |= guarded and not tally.holds
    print("\n| Rules and ratios | Runs with a false verdict | Assumes |\n|---|---|---|")
    for world in rules_and_ratios.WORLDS:
        tally = Tally(2 * runs, rules_and_ratios.wrong_runs(world, 2 * runs))
        print(f"| {world.name} | {tally.share:.1%} | {world.assumes} |", flush=True)
        failed |= not (tally.holds or world.assumes)
    failed |= not ablations.main(runs, lambda runs, wrong: Tally(runs, wrong).holds)
    return int(failed or over > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
