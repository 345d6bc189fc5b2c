"""Checks that grade what was done in a trial, and not the answer that ended it.

An attempt that ran out of turns has no answer, but it has a log of its work. So where every other
check fails such an attempt, these grade it like any other.
"""

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

from harness.study.checks.check import Check
from harness.study.design import Design
from harness.study.grade import Grade
from harness.study.grid import Trial
from harness.study.hooks import Answer

RunJob = Callable[..., Any]
"""`Worker.run`, or what stands in for it."""


@runtime_checkable
class GradesWork(Protocol):
    """A kind of trial whose `check_kinds` are all such checks. It vets them itself."""

    def grade_work(
        self, check: Check, design: Design, trial: Trial, answer: Answer, run: RunJob
    ) -> Grade:
        """`design` is what the trial sent. `run` takes any part that might never end."""

    def describe(self, check: Check) -> str:
        """Say in a sentence what passing means."""


def grader_of_work(design: Design, check: Check) -> GradesWork | None:
    """Return the kind of trial that grades a check, or None if the check reads the answer."""
    for kind in design.kinds:
        if check.kind in kind.check_kinds and isinstance(kind, GradesWork):
            return kind
    return None


def work_checks(design: Design) -> list[Check]:
    return [check for check in design.config.checks if grader_of_work(design, check)]
