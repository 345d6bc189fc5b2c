"""The registered analysis: `[[measures]]` and `[[hypotheses]]`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Measure:
    """A rate or a mean over counted trials. Each check is also a measure of its own name."""

    name: str
    check: str | None = None
    count: Literal["passed", "failed"] = "passed"
    outcomes: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Hypothesis:
    name: str
    measure: str
