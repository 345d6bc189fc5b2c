"""The registered analysis: `[[measures]]` and `[[hypotheses]]`."""

import sys
from typing import Annotated, Literal

from msgspec import Meta

from harness.settings import Count, Finite, Settings, Share

Quantity = Literal[
    "turns", "words", "tokens", "input_tokens", "output_tokens", "seconds", "cost_usd"
]
Rule = Literal["mean", "any", "majority", "all"]
Side = Literal["two-sided", "less", "greater"]
Test = Literal["fisher", "mcnemar", "permutation", "bound", "observed"]
Unit = Literal["case", "trial"]
Objection = Literal["by-trial", "unbounded", "stopped-early", "seen"]
Compared = str | tuple[str, ...]
"""One side of a comparison: an arm, a provider, or several arms that are averaged."""

THRESHOLD_TESTS = ("bound", "observed")
OBJECTIONS: dict[Objection, str] = {
    "by-trial": 'unit = "trial" treats the trials of one case as unrelated, which overstates the '
    "evidence",
    "unbounded": "a limit on average tokens, time or cost cannot be tested reliably, because a "
    "rare large value can be missed",
    "stopped-early": "the phase stopped early, and this test needs trials that were skipped",
    "seen": "every one of its cases had been tried or answered before it was last changed",
}
"""Why a test cannot be confirmatory, whatever its label."""


def members(side: Compared) -> tuple[str, ...]:
    return (side,) if isinstance(side, str) else side


def side_name(side: Compared) -> str:
    """Name a side. No arm has a plus sign in its own name."""
    return "+".join(members(side))


class Measure(Settings, frozen=True):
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
    k: Count | None = None
    """The rule is applied to every choice of k repeats, and averaged: pass@k, or pass^k."""

    def __post_init__(self) -> None:
        if sum(map(bool, (self.check, self.outcomes, self.all_of, self.value))) > 1:
            raise ValueError("give only one of check, outcomes, all_of and value")
        if self.count == "failed" and (self.outcomes or self.value):
            raise ValueError("count goes with check or all_of only")
        if self.value and self.rule != "mean":
            raise ValueError("the repeats of a value are averaged; leave rule out")
        if self.k and self.rule not in ("any", "all"):
            raise ValueError('k goes with rule = "any", for pass@k, or rule = "all", for pass^k')

    @property
    def graded_by(self) -> str | None:
        """The check or review measure that it reads directly, if it reads one."""
        return None if self.outcomes or self.all_of or self.value else self.check or self.name


class Hypothesis(Settings, frozen=True):
    """It is tested for each provider and arm apart, but for the two that it compares."""

    name: str
    measure: str
    test: Test
    claim: str = ""
    label: Literal["confirmatory", "exploratory"] = "exploratory"
    compare: tuple[Compared, ...] = ()
    """Two sides, of arms or of providers. `side` says how the first stands to the second."""
    side: Side = "two-sided"
    alpha: Annotated[float, Meta(ge=0.000001, le=0.25)] = 0.05
    unit: Unit = "case"
    at_most: Finite | None = None
    at_least: Finite | None = None
    phase: str = "main"
    blocks: tuple[str, ...] = ()
    providers: tuple[str, ...] = ()
    arms: tuple[str, ...] = ()
    family: str | None = None
    """Hypotheses that share one are corrected together, by Holm's method."""
    expect: tuple[Annotated[float, Meta(ge=0, le=sys.float_info.max)], ...] = ()
    """The rates, or the values, that power is computed for. A ratio may be given by itself."""
    correlation: Annotated[float, Meta(ge=-1, le=1)] | None = None
    """For power: between the two sides' results on one case."""
    repeat_correlation: Share | None = None
    """For power: between two repeats of one case on one side."""
    pool: bool = False
    """One verdict over all its providers."""
    sequential: bool = False
    """Whether its trials stop as soon as its verdict is known."""
    ratio: bool = False
    """Whether a value is compared as the first side's over the second's, and not less it."""

    def __post_init__(self) -> None:
        if self.compare:
            self._check_sides()
        if self.ratio:
            self._check_ratio()
        elif self.expect and len(self.expect) != (len(self.compare) or 1):
            raise ValueError(
                "expect takes one rate for each name in compare or, with no compare, a single rate"
            )
        if (self.pool or self.sequential) and self.unit != "case":
            raise ValueError("pool and sequential always count cases, not trials; leave unit out")
        if self.sequential and self.test not in ("mcnemar", "permutation"):
            raise ValueError('sequential goes with test = "mcnemar" or "permutation"')
        if self.test in THRESHOLD_TESTS:
            self._check_threshold()
        elif not self.compare:
            raise ValueError(f'the {self.test} test needs compare = ["FIRST", "SECOND"]')
        elif self.at_most is not None or self.at_least is not None:
            raise ValueError("at_most and at_least go with the tests bound and observed only")

    def _check_sides(self) -> None:
        if len(self.compare) != 2 or len(set(self.compared)) != len(self.compared):
            raise ValueError(
                'compare takes two different arms or providers, as in ["a", "b"], or two lists of '
                'arms that share none, as in [["a", "b"], ["c", "d"]]'
            )
        if () in self.compare:
            raise ValueError("a side of compare is empty; name an arm")
        if self.averages_arms and self.unit != "case":
            raise ValueError("the arms of a side are averaged within each case; leave unit out")

    def _check_ratio(self) -> None:
        if not self.compare:
            raise ValueError('a ratio needs compare = ["FIRST", "SECOND"]')
        if len(self.expect) > 2:
            raise ValueError("expect takes the ratio, or one value for each name in compare")
        for key, limit in (("at_most", self.at_most), ("at_least", self.at_least)):
            if limit is not None and limit <= 0:
                raise ValueError(f"{key} is a ratio, so it must be over 0; write 10% less as 0.9")

    def _check_threshold(self) -> None:
        if self.at_most is None and self.at_least is None:
            raise ValueError(f"the {self.test} test needs either at_most or at_least, or both")
        if self.at_most is not None and self.at_least is not None:
            if self.at_least >= self.at_most:
                raise ValueError("at_least must be less than at_most")
            if self.side != "two-sided":
                raise ValueError("at_least and at_most together test both ends; leave side out")
        elif self.side == ("less" if self.at_most is None else "greater"):
            raise ValueError('at_most goes with side = "less", and at_least with "greater"')
        if self.family and not self.has_p_value:
            raise ValueError(f"the {self.test} test has no p-value to correct; leave family out")

    @property
    def compared(self) -> tuple[str, ...]:
        """Every arm or provider on either side."""
        return tuple(name for side in self.compare for name in members(side))

    @property
    def side_names(self) -> tuple[str, ...]:
        return tuple(map(side_name, self.compare))

    @property
    def averages_arms(self) -> bool:
        return len(self.compared) > 2

    def arms_with(self, arm: str | None) -> tuple[str, ...]:
        """Return the arms that are averaged together with this one, or none if it stands alone."""
        averaged = (side for side in self.compare if not isinstance(side, str))
        return next((side for side in averaged if arm in side), ())

    @property
    def needs_a_family(self) -> bool:
        """Whether it is one of those that share a family if their phase has several."""
        return self.label == "confirmatory" and self.has_p_value and not self.family

    @property
    def has_p_value(self) -> bool:
        """A threshold is met or not, except that a bound on a ratio is a permutation test."""
        return self.test not in THRESHOLD_TESTS or (self.test == "bound" and self.ratio)

    @property
    def is_equivalence(self) -> bool:
        return self.at_least is not None and self.at_most is not None

    @property
    def tail(self) -> float:
        """The part of alpha that one direction may use. Equivalence must reject both."""
        return self.alpha if self.side != "two-sided" or self.is_equivalence else self.alpha / 2

    def objection(self, measure: Measure, related: bool) -> Objection | None:
        """`related` says whether its trials share cases or clusters."""
        if self.test == "bound" and measure.value and not self.ratio:
            return "unbounded"
        return "by-trial" if self.unit == "trial" and related and self.test != "observed" else None
