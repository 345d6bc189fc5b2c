"""What a test runner says of its tests, in one form for all runners."""

from typing import NamedTuple

PASSED, SKIPPED, FAILED, MISSING = "passed", "skipped", "failed", "missing"
WORST_FIRST = (FAILED, SKIPPED, PASSED)


class Result(NamedTuple):
    suites: tuple[str, ...]
    """The files and groups around the test, outermost first, where `owner` does not name them."""
    owner: str
    """Its class, module or package."""
    title: str
    ending: str
    message: str = ""
    """Why it failed or was skipped."""
    is_expected: bool = False
    """Its author marked it as known to fail, or as not yet written."""
    is_error: bool = False
    """It failed while it was being loaded or set up."""


class Report(NamedTuple):
    results: tuple[Result, ...] = ()
    fault: str | None = None
    """Why it could not be read, or what kept the runner from running any test."""
    unnamed_todos: int = 0
    """How many of the passed results are tests that were never written. Jest does not say which."""
