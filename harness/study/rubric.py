"""The `[review]` table: what reviewers are asked, of which answers, and what counts as a pass."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Literal

from harness.canonical import sha256
from harness.settings import Count, Share, nearest
from harness.study.cases import Case
from harness.study.tables import column_name

if TYPE_CHECKING:
    from harness.study.config import Config
    from harness.study.grid import Trial

REVIEW_PASS, FACTS_KEPT = "review_pass", "facts_kept"
YES, NO, KEPT = "yes", "no", "kept"
FACT_STATES = {
    KEPT: "stated with the same meaning, in any words",
    "dropped": "missing, in whole or in part",
    "changed": "present, but with another meaning",
    "overstated": "present, but more certain, general or permissive",
}
# The other columns of a sheet, and the measures that every rubric may have.
_RESERVED = rf"packet|role|context|text|questions|note|fact_\d+|{REVIEW_PASS}|{FACTS_KEPT}"


@dataclass(frozen=True)
class Item:
    """A yes/no question, or a scale from 0 that counts as yes from `at_least` up."""

    name: str
    question: str
    scale: tuple[str, ...] = ()
    at_least: Count | None = None
    check: str | None = None
    """A check that should pass exactly when the answer is yes."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", self.name):
            raise ValueError(f"{self.name!r} cannot name a column; use a to z, digits and _")
        if re.fullmatch(_RESERVED, self.name):
            raise ValueError(f"the name {self.name!r} is taken; give the item another")
        if not self.question.strip():
            raise ValueError("the question is blank")
        if bool(self.scale) != bool(self.at_least):
            raise ValueError("scale and at_least go together; give both, or neither for yes/no")
        if self.at_least and not self.at_least < len(self.scale) <= 10:
            raise ValueError("a scale has 2 to 10 labels, for 0 and up; at_least must be on it")

    def is_yes(self, answer: str) -> bool:
        return int(answer) >= self.at_least if self.at_least else answer == YES


@dataclass(frozen=True)
class Rubric:
    reviewers: tuple[str, ...] = ()
    instructions: str = ""
    show: tuple[str, ...] = ()
    """The case's columns that a reviewer reads beside the answer."""
    facts: str | None = None
    """The column with a case's facts, one to a line."""
    items: tuple[Item, ...] = ()
    pass_if: tuple[str, ...] = ()
    fail_if: tuple[str, ...] = ()
    hops: Literal["final", "all"] = "final"
    sample: Share | dict[str, Share] = 1
    hide: tuple[Literal["messages", "tools"], ...] = ()
    redact: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not (self.facts or self.items):
            raise ValueError("there is nothing to judge; add facts or [[review.items]]")
        for name, count in Counter(self._parts).items():
            if count > 1:
                raise ValueError(f"two items are named {name!r}; rename one")
        _check_known("pass_if", self.pass_if, self._parts)
        _check_known("fail_if", self.fail_if, self._parts)
        for name in sorted({*self.pass_if} & {*self.fail_if}):
            raise ValueError(f"{name!r} is in both pass_if and fail_if, so nothing could pass")
        if isinstance(self.sample, dict):
            _check_known("sample", self.sample, self.reviewers)
        if 0 in map(self.share, [None, *self.reviewers]):
            raise ValueError("sample: a share of 0 selects nothing; raise it")
        if not all(word.strip() for word in self.redact):
            raise ValueError("redact: an entry is blank; remove it")

    @property
    def _parts(self) -> list[str]:
        return [*([FACTS_KEPT] if self.facts else []), *(item.name for item in self.items)]

    @property
    def measure_names(self) -> list[str]:
        return [*([REVIEW_PASS] if self.pass_if or self.fail_if else []), *self._parts]

    def share(self, reviewer: str | None) -> float:
        """Of a model reviewer, or with None the share that is open to review at all."""
        if isinstance(self.sample, dict):
            shares = {name: self.sample.get(name, 1) for name in self.reviewers}
            return shares[reviewer] if reviewer else max(shares.values(), default=1)
        return self.sample

    def facts_of(self, cells: Mapping[str, str]) -> list[str]:
        text = cells.get(column_name(self.facts), "") if self.facts else ""
        return [line.strip() for line in text.splitlines() if line.strip()]

    def measures(self, answers: Mapping[str, str], facts: int) -> dict[str, bool]:
        """What one reader's answers come to, by measure name."""
        found = {item.name: item.is_yes(answers[item.name]) for item in self.items}
        if self.facts:
            found[FACTS_KEPT] = all(answers[fact_name(n)] == KEPT for n in range(1, facts + 1))
        if self.pass_if or self.fail_if:
            met = all(found[name] for name in self.pass_if)
            found[REVIEW_PASS] = met and not any(found[name] for name in self.fail_if)
        return found


def fact_name(number: int) -> str:
    return f"fact_{number}"


def sampled(config: "Config", trials: Iterable["Trial"], share: float) -> list["Trial"]:
    """The trials to review. No answer affects the draw, and a larger share holds a smaller one.

    Whole chains are drawn, and apart for each phase, block and provider, so that neither the
    order of running nor trials added later can change a sample.
    """
    strata: dict[object, dict[str, list[Trial]]] = defaultdict(lambda: defaultdict(list))
    for t in trials:
        draw = sha256("\n".join(map(str, (config.seed, "review", *t.at_hop(1)))))
        strata[t.phase, t.block, t.provider, t.source][draw].append(t)
    every_hop = config.review is not None and config.review.hops == "all"
    chosen = []
    for units in strata.values():
        size = math.ceil(Fraction(str(share)) * len(units))  # 0.07 * 100 is over 7 in floats
        for hops in map(units.__getitem__, sorted(units)[:size]):
            chosen += hops if every_hop else [max(hops, key=lambda t: t.hop or 0)]
    return chosen


def planned_calls(config: "Config", trials: Iterable["Trial"]) -> int:
    """Model reviews, if every trial is answered and every verdict is valid at the first ask."""
    if not (rubric := config.review):
        return 0
    trials = list(trials)
    return sum(len(sampled(config, trials, rubric.share(name))) for name in rubric.reviewers)


def vet_rubric(config: "Config", cases: Mapping[str, Case], checks: Collection[str]) -> None:
    """Raise ValueError, naming the key, at the first fault. `checks` names all the checks."""
    if not (rubric := config.review):
        return
    _check_known("review.reviewers", rubric.reviewers, config.all_providers)
    columns = sorted({column for case in cases.values() for column in case.cells} - {"id"})
    _check_known("review.show", map(column_name, rubric.show), columns)
    if rubric.facts:
        _check_known("review.facts", [column_name(rubric.facts)], columns)
        for case in (case for case in cases.values() if not rubric.facts_of(case.cells)):
            raise ValueError(f"review.facts: case {case.id} has none; give it one to a line")
    if rubric.hops == "all" and not config.chain:
        raise ValueError("review.hops: only a [chain] has hops; remove the key")
    if rubric.hide and not config.dialogue:
        raise ValueError("review.hide: only a [dialogue] has messages and tools; remove the key")
    for name in (name for name in rubric.measure_names if name in checks):
        raise ValueError(f"review: {name!r} is also the name of a check; rename one")
    for item in (item for item in rubric.items if item.check):
        _check_known(f"review.items: {item.name}: check", [item.check or ""], checks)


def _check_known(key: str, names: Iterable[str], known: Collection[str]) -> None:
    for name, count in Counter(names).items():
        if name not in known:
            raise ValueError(f"{key}: unknown name {name!r}; {nearest(name, known)}")
        if count > 1:
            raise ValueError(f"{key}: {name!r} is listed twice")
