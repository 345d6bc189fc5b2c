"""The built-in checks, one entry each. All that sets one kind apart from another is said here."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from harness.canonical import Json
from harness.study.checks import comparisons
from harness.study.checks.comparisons import Compared
from harness.study.checks.values import compiled, quoted

CHOICES_STATED = "choices_stated"
_ONE_LETTER = re.compile(r"[(\[]?[A-Za-z][)\]]?\.?")


class Package(NamedTuple):
    """An optional library, by the names that pip and Python know it by."""

    name: str
    module: str
    versions: str


@dataclass(frozen=True)
class BuiltIn:
    """A kind of check that compares the text of an answer with a column or a value."""

    says: str
    """What passing means, with {} in place of what is expected."""
    complaint: Callable[[Compared], str | None]
    changed_in: int
    """The last version of the checks that altered its grades on a cell that is no list."""
    vet: Callable[[str], None] = lambda expected: None
    """It raises ValueError if no answer could be compared with this expected value."""
    may_be_list: Callable[[str], bool] = lambda cell: True
    """Whether a cell that reads as a list is meant as one."""
    facts: Callable[[Compared], Json] = lambda answer: {}
    """Further details for each of its grades."""
    seeks_answer: bool = False
    """The expected value is the answer itself, so no prompt should show it."""
    takes_empty_list: bool = False
    runs_pattern: bool = False
    """The expected value is a pattern of the user's, which may never finish."""
    package: Package | None = None
    """A library that is slow to load, and keeps its time limit only in a worker's main thread."""


def vet_pattern(expected: str) -> None:
    compiled(expected)
    if "\b" in expected:
        raise ValueError(rf"{quoted(expected)} holds a backspace; write \b as \\b there")


def _vet_number(expected: str) -> None:
    from harness.study.checks.numbers import only_number

    if only_number(expected) is None:
        raise ValueError(f"{quoted(expected)} is not a number such as -1,234.5")


def _vet_letter(expected: str) -> None:
    if _ONE_LETTER.fullmatch(expected):
        return
    fault = f"{quoted(expected)} is not a letter such as B"
    if expected[0].isdecimal():
        fault += "; if it is the option's number, set numbered_from = 0 or 1"
    raise ValueError(fault)


def _vet_maths(expected: str) -> None:
    from harness.study.checks import maths

    if fault := maths.fault(expected):
        raise ValueError(f"{quoted(expected)} {fault}")


def _vet_count(expected: str) -> None:
    if not expected.isdecimal():
        raise ValueError(f"{quoted(expected)} is not a whole number")


def _maths_version(_: Compared) -> Json:
    """Name the library's version, since the freeze does not fix it."""
    from harness.study.checks import maths

    return {"math_verify": maths.VERSION}


def _how_chosen(answer: Compared) -> Json:
    """Name the rule that decided, and the letters of an answer that states more than one."""
    from harness.study.checks.choices import read_choice

    choice = read_choice(answer.text)
    facts: Json = {"rule": choice.rule.value}
    if len(choice.stated) > 1:
        facts[CHOICES_STATED] = list(choice.stated)
    return facts


BUILT_IN = {
    "contains": BuiltIn(
        "The answer contains {}.", comparisons.contains, changed_in=1, seeks_answer=True
    ),
    "excludes": BuiltIn("The answer does not contain {}.", comparisons.excludes, changed_in=1),
    "equals": BuiltIn(
        "The answer equals {}.",
        comparisons.equals,
        changed_in=1,
        seeks_answer=True,
        takes_empty_list=True,
    ),
    "regex": BuiltIn(
        "The answer matches the pattern in {}.",
        comparisons.regex,
        changed_in=1,
        vet=vet_pattern,
        may_be_list=lambda cell: not re.fullmatch(r"\[[^,\"']+\]", cell),  # [123] is a set
        runs_pattern=True,
    ),
    "number": BuiltIn(
        "The last number in the answer equals {}.",
        comparisons.number,
        changed_in=2,
        vet=_vet_number,
        seeks_answer=True,
    ),
    "math": BuiltIn(
        "The answer is mathematically equal to {}.",
        comparisons.math,
        changed_in=2,
        vet=_vet_maths,
        may_be_list=lambda cell: cell.startswith('["'),  # [1, 2] is an interval
        facts=_maths_version,
        seeks_answer=True,
        package=Package("math-verify", "math_verify", ">=0.9,<0.10"),
    ),
    "choice": BuiltIn(
        "The letter that the answer chooses is {}.",
        comparisons.choice,
        changed_in=3,
        vet=_vet_letter,
        facts=_how_chosen,
        seeks_answer=True,
    ),
    "max_words": BuiltIn(
        "The answer has no more words than {}.",
        comparisons.max_words,
        changed_in=1,
        vet=_vet_count,
    ),
}
