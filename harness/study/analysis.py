"""The registered analysis: `[[measures]]` and `[[hypotheses]]`."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from harness.settings import Between, Share, nearest

if TYPE_CHECKING:
    from harness.study.config import Config

Quantity = Literal["turns", "words", "input_tokens", "output_tokens", "seconds", "cost_usd"]
Rule = Literal["mean", "any", "majority", "all"]
Side = Literal["two-sided", "less", "greater"]
Unit = Literal["case", "trial"]

THRESHOLD_TESTS = ("bound", "observed")


@dataclass(frozen=True)
class Measure:
    """A rate or a mean over counted trials. Each check is also a measure of its own name."""

    name: str
    check: str | None = None
    count: Literal["passed", "failed"] = "passed"
    outcomes: tuple[str, ...] = ()
    all_of: tuple[str, ...] = ()
    value: Quantity | None = None
    tags: tuple[str, ...] = ()
    hops: Literal["last", "all"] = "last"
    rule: Rule = "mean"
    """How the repeats of a case become one value."""

    def __post_init__(self) -> None:
        if sum(map(bool, (self.check, self.outcomes, self.all_of, self.value))) > 1:
            raise ValueError("give only one of check, outcomes, all_of and value")
        if self.count == "failed" and (self.outcomes or self.value):
            raise ValueError("count goes with check or all_of only")
        if self.value and self.rule != "mean":
            raise ValueError("the repeats of a value are averaged; leave rule out")

    @property
    def graded_by(self) -> str | None:
        """The check or review measure that it reads directly, if it reads one."""
        return None if self.outcomes or self.all_of or self.value else self.check or self.name


@dataclass(frozen=True)
class Hypothesis:
    """It is tested for each provider and arm apart, but for the two that it compares."""

    name: str
    measure: str
    test: Literal["fisher", "mcnemar", "permutation", "bound", "observed"]
    claim: str = ""
    label: Literal["confirmatory", "exploratory"] = "exploratory"
    compare: tuple[str, ...] = ()
    """Two arms or two providers. `side` says how the first stands to the second."""
    side: Side = "two-sided"
    alpha: Annotated[float, Between(0.000001, 0.25)] = 0.05
    unit: Unit = "case"
    at_most: float | None = None
    at_least: float | None = None
    phase: str = "main"
    blocks: tuple[str, ...] = ()
    providers: tuple[str, ...] = ()
    arms: tuple[str, ...] = ()
    family: str | None = None
    """Hypotheses that share one are corrected together, by Holm's method."""
    expect: tuple[Share, ...] = ()
    """The rates that power is computed for."""

    def __post_init__(self) -> None:
        if self.compare and not len(self.compare) == len(set(self.compare)) == 2:
            raise ValueError("compare takes two different arms or providers")
        if self.expect and len(self.expect) != (len(self.compare) or 1):
            raise ValueError("expect takes a rate for each name in compare, or one without it")
        if self.test in THRESHOLD_TESTS:
            self._check_threshold()
        elif not self.compare:
            raise ValueError(f'the {self.test} test needs compare = ["FIRST", "SECOND"]')
        elif self.at_most is not None or self.at_least is not None:
            raise ValueError("at_most and at_least go with the tests bound and observed only")

    def _check_threshold(self) -> None:
        if (self.at_most is None) == (self.at_least is None):
            raise ValueError(f"the {self.test} test needs either at_most or at_least")
        if self.side == ("less" if self.at_most is None else "greater"):
            raise ValueError('at_most goes with side = "less", and at_least with "greater"')
        if self.family:
            raise ValueError(f"the {self.test} test has no p-value to correct; leave family out")


def review_names(config: "Config") -> tuple[str, ...]:
    return tuple(config.review.measure_names) if config.review else ()


def all_measures(config: "Config", check_names: Iterable[str]) -> dict[str, Measure]:
    """The declared measures, then one for each check and review measure."""
    measures = {measure.name: measure for measure in config.measures}
    for name in (*review_names(config), *check_names):
        measures.setdefault(name, Measure(name))
    return measures


def compares_arms(config: "Config", hypothesis: Hypothesis) -> bool:
    return bool(hypothesis.compare) and hypothesis.compare[0] in config.arms


def vet_analysis(config: "Config", check_names: Collection[str], tags: Collection[str]) -> None:
    """Raise ValueError, with the key, unless the analysis names real things and can be run."""
    _distinct("measures", [measure.name for measure in config.measures])
    _distinct("hypotheses", [hypothesis.name for hypothesis in config.hypotheses])
    measures = all_measures(config, check_names)
    for number, measure in enumerate(config.measures, 1):
        key = f"measures[{number}]"
        _known(f"{key}.tags", measure.tags, tags)
        if measure.graded_by:
            _known(f"{key}.check", [measure.graded_by], [*check_names, *review_names(config)])
        if measure.hops == "all" and not config.chain:
            raise ValueError(f"{key}.hops: the study has no [chain]")
        _vet_parts(f"{key}.all_of", measure, measures, config.measures[number - 1 :])
    for number, hypothesis in enumerate(config.hypotheses, 1):
        key = f"hypotheses[{number}]"
        _known(f"{key}.measure", [hypothesis.measure], measures)
        _vet_scope(key, hypothesis, config)
        _vet_test(key, hypothesis, measures[hypothesis.measure], config)
    if config.ladder:
        _known("ladder.measure", [config.ladder.measure], measures)
        measure = measures[config.ladder.measure]
        if measure.hops == "all" or not (measure.outcomes or measure.graded_by in check_names):
            raise ValueError("ladder.measure: choose a measure of one check, or of outcomes")


def _vet_parts(
    key: str, measure: Measure, measures: dict[str, Measure], later: tuple[Measure, ...]
) -> None:
    _known(key, measure.all_of, measures)
    for part in (measures[name] for name in measure.all_of):
        if part in later:
            raise ValueError(f"{key}: declare {part.name!r} above the measure that joins it")
        if part.value or part.tags:
            raise ValueError(f"{key}: {part.name!r} has a value or tags, so it cannot be joined")


def _vet_scope(key: str, hypothesis: Hypothesis, config: "Config") -> None:
    _known(f"{key}.phase", [hypothesis.phase], config.phases)
    _known(f"{key}.blocks", hypothesis.blocks, config.blocks)
    _known(f"{key}.arms", hypothesis.arms, config.arms)
    _known(f"{key}.providers", hypothesis.providers, config.all_providers)
    _known(f"{key}.compare", hypothesis.compare, [*config.arms, *config.all_providers])
    if not hypothesis.compare:
        return
    factor = "arms" if compares_arms(config, hypothesis) else "providers"
    if getattr(hypothesis, factor):
        raise ValueError(f"{key}.{factor}: compare has chosen the {factor}; leave this out")
    phase = config.phases[hypothesis.phase]
    blocks = [config.blocks[name] for name in _blocks(hypothesis, config)]
    run = [
        name
        for part in blocks or [phase]
        for name in getattr(phase, factor) or getattr(part, factor) or getattr(config, factor)
    ]
    _known(f"{key}.compare, of the {factor} in its phase and blocks", hypothesis.compare, run)


def _blocks(hypothesis: Hypothesis, config: "Config") -> Iterable[str]:
    return hypothesis.blocks or config.phases[hypothesis.phase].blocks or config.blocks


def _vet_test(key: str, hypothesis: Hypothesis, measure: Measure, config: "Config") -> None:
    for limit in (hypothesis.at_most, hypothesis.at_least):
        if limit is not None and not measure.value and abs(limit) > 1:
            raise ValueError(f"{key}: write a rate as a share, such as 0.05 for 5%")
    if measure.value and hypothesis.expect:
        raise ValueError(f"{key}.expect: power is computed for rates only")
    if hypothesis.test not in ("fisher", "mcnemar"):
        return
    if measure.value:
        raise ValueError(f'{key}.test: {measure.name} is no rate; use test = "permutation"')
    blocks = [config.blocks[name].repeats or config.repeats for name in _blocks(hypothesis, config)]
    repeats = config.phases[hypothesis.phase].repeats or max(blocks, default=config.repeats)
    if repeats > 1 and hypothesis.unit == "case" and measure.rule == "mean":
        raise ValueError(
            f"{key}.test: {hypothesis.test} needs a yes or no for each case, and there are "
            f'repeats; give the measure {measure.name} rule = "any", "majority" or "all", or use '
            'test = "permutation"'
        )


def _known(key: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f"{key}: unknown name {name!r}; {nearest(name, dict.fromkeys(known))}")


def _distinct(key: str, names: list[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"{key}: two are named {name!r}; rename one")
