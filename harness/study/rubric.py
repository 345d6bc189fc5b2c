"""The `[review]` table: what reviewers are asked, of which answers, and what counts as a pass."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from harness.settings import Count, Settings, Share, check_known
from harness.study.tables import column_name

REVIEW_PASS, FACTS_KEPT = "review_pass", "facts_kept"
CRITERIA_MET, SHARE_MET = "criteria_met", "criteria_met.score"
MOST_CRITERIA = 50
"""Of one case."""
PREFERRED = "preferred"
"""The one question that is asked of a pair, and the measure of the pairs that an arm won."""
FIRST, SECOND, TIE = "first", "second", "tie"
LEAST_SPOT_CHECKED = 20
Hidden = Literal["messages", "tools", "reply"]
YES, NO, KEPT = "yes", "no", "kept"
FACT_STATES = {
    KEPT: "stated with the same meaning, in any words",
    "dropped": "missing, in whole or in part",
    "changed": "present, but with another meaning",
    "overstated": "present, but more certain, general or permissive",
}
# The other columns of a sheet, and the measures that every rubric may have.
_RESERVED = rf"packet|role|context|text|questions|note|fact_\d+|{REVIEW_PASS}|{FACTS_KEPT}"


class Item(Settings, frozen=True):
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

    def score(self, answer: str) -> float:
        """From 0 to 1, as every score is."""
        return int(answer) / (len(self.scale) - 1)


class Rubric(Settings, frozen=True):
    reviewers: tuple[str, ...] = ()
    instructions: str = ""
    show: tuple[str, ...] | None = None
    """The case's columns that a reviewer reads. `presentation` has it with its default."""
    facts: str | None = None
    """The column with a case's facts, one to a line."""
    criteria: str | None = None
    """The column with what a case's answer should do, one statement to a line or as a list."""
    items: tuple[Item, ...] = ()
    pass_if: tuple[str, ...] = ()
    fail_if: tuple[str, ...] = ()
    hops: Literal["final", "all"] = "final"
    sample: Share | dict[str, Share] = 1
    hide: tuple[Hidden, ...] | None = None
    redact: tuple[str, ...] = ()
    audit: Annotated[int, Meta(ge=LEAST_SPOT_CHECKED)] | None = None
    """How many whole cases people label, to correct the model reviewers."""
    compare: tuple[str, ...] = ()
    """Two arms, whose answers are judged against each other and not one by one."""

    def __post_init__(self) -> None:
        if self.compare:
            self._check_pairwise()
        elif not (self.facts or self.criteria or self.items):
            raise ValueError(
                "there is nothing to judge; add facts, criteria, [[review.items]] or compare"
            )
        self._check_items()
        if isinstance(self.sample, dict):
            check_known("sample", self.sample, self.reviewers)
        if 0 in map(self.share, [None, *self.reviewers]):
            raise ValueError("sample: a share of 0 selects nothing; raise it")
        if not all(word.strip() for word in self.redact):
            raise ValueError("redact: an entry is blank; remove it")
        if self.audit and not self.reviewers:
            raise ValueError("audit: it corrects model reviewers, so name some in reviewers")
        if self.audit and self.sample != 1:
            raise ValueError("audit: the models must judge every answer; leave sample out")

    def _check_items(self) -> None:
        for name, count in Counter(self._parts).items():
            if count > 1:
                raise ValueError(f"two items are named {name!r}; rename one")
        for item in self.items:
            if self.criteria and re.fullmatch(r"criterion_\d+", item.name):
                raise ValueError(f"the name {item.name!r} is taken; give the item another")
        check_known("pass_if", self.pass_if, self._parts)
        check_known("fail_if", self.fail_if, self._parts)
        for name in sorted({*self.pass_if} & {*self.fail_if}):
            raise ValueError(f"{name!r} is in both pass_if and fail_if, so nothing could pass")

    def _check_pairwise(self) -> None:
        if not len(self.compare) == len(set(self.compare)) == 2:
            raise ValueError('compare takes two different arms, such as ["new", "old"]')
        for key in ("facts", "criteria", "items", "pass_if", "fail_if"):
            if getattr(self, key):
                raise ValueError(
                    f"compare asks only which of two answers is better, so it cannot go with "
                    f"{key}; remove one, and say what makes an answer better in instructions"
                )

    @property
    def _parts(self) -> list[str]:
        if self.compare:
            return [PREFERRED]
        by_column = {FACTS_KEPT: self.facts, CRITERIA_MET: self.criteria}
        named = [name for name, column in by_column.items() if column]
        return [*named, *(item.name for item in self.items)]

    @property
    def measure_names(self) -> list[str]:
        return [*([REVIEW_PASS] if self.pass_if or self.fail_if else []), *self._parts]

    @property
    def scales(self) -> dict[str, Item]:
        """The items that have a scale, by the name of the measure that gives their mean score."""
        return {f"{item.name}.score": item for item in self.items if item.scale}

    @property
    def scores(self) -> dict[str, str]:
        """The measures that are scores, each with the yes-or-no measure that it goes with."""
        found = {name: item.name for name, item in self.scales.items()}
        return {SHARE_MET: CRITERIA_MET, **found} if self.criteria else found

    @property
    def wanted(self) -> tuple[str, ...]:
        """The measures for which yes is good news."""
        own = (CRITERIA_MET,) if self.criteria and CRITERIA_MET not in self.fail_if else ()
        return REVIEW_PASS, FACTS_KEPT, *own, *self.pass_if

    def share(self, reviewer: str | None) -> float:
        """Of a model reviewer, or with None the share that is open to review at all."""
        if isinstance(self.sample, dict):
            shares = {name: self.sample.get(name, 1) for name in self.reviewers}
            return shares[reviewer] if reviewer else max(shares.values(), default=1)
        return self.sample

    def facts_of(self, cells: Mapping[str, str]) -> list[str]:
        return _lines(cells, self.facts)

    def criteria_of(self, cells: Mapping[str, str]) -> dict[str, str]:
        """Return a case's criteria, by the names of the questions that they become."""
        lines = _listed(cells, self.criteria)
        return {f"criterion_{number}": line for number, line in enumerate(lines, 1)}

    def judges(self, cells: Mapping[str, str]) -> bool:
        """Say whether a case is reviewed at all. One that lacks the study's criteria is not."""
        return not self.criteria or bool(self.criteria_of(cells))

    def scored(self, answers: Mapping[str, str], cells: Mapping[str, str]) -> dict[str, float]:
        """Return the scores that one reader's answers come to, by measure name."""
        found = {name: item.score(answers[item.name]) for name, item in self.scales.items()}
        if criteria := self.criteria_of(cells):
            found[SHARE_MET] = sum(answers[name] == YES for name in criteria) / len(criteria)
        return found

    def measures(self, answers: Mapping[str, str], cells: Mapping[str, str]) -> dict[str, bool]:
        """What one reader's answers come to, by measure name."""
        found = {item.name: item.is_yes(answers[item.name]) for item in self.items}
        if self.facts:
            numbers = range(1, len(self.facts_of(cells)) + 1)
            found[FACTS_KEPT] = all(answers[fact_name(n)] == KEPT for n in numbers)
        if self.criteria:
            found[CRITERIA_MET] = all(answers[name] == YES for name in self.criteria_of(cells))
        if self.pass_if or self.fail_if:
            met = all(found[name] for name in self.pass_if)
            found[REVIEW_PASS] = met and not any(found[name] for name in self.fail_if)
        return found


def _lines(cells: Mapping[str, str], column: str | None) -> list[str]:
    text = cells.get(column_name(column), "") if column else ""
    return [line.strip() for line in text.splitlines() if line.strip()]


def _listed(cells: Mapping[str, str], column: str | None) -> list[str]:
    """Return the items of a cell that holds a JSON list of texts, or else its lines."""
    lines = _lines(cells, column)
    try:
        items = msgspec.json.decode("\n".join(lines), type=list[str])
    except (msgspec.DecodeError, UnicodeEncodeError):
        return lines
    return [" ".join(item.split()) for item in items if item.strip()]


def fact_name(number: int) -> str:
    return f"fact_{number}"
