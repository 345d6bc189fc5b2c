"""`[rules]`: which checks go in the table of rules, and which two arms it compares."""

from collections.abc import Iterable

from harness.settings import Settings

HIDDEN_TESTS = "tests"
"""The check that says whether an agent did its task, and not whether it kept a rule."""
ALPHA = 0.05
LEAST_CASES = 6
"""With fewer, even a rule that is always kept in one arm and never in the other fails the test."""
DONE_ANYWAY_ABOVE, IGNORED_BELOW = 0.7, 0.5


class Rules(Settings, frozen=True):
    """For each check and provider, the table says what the first arm changes."""

    compare: tuple[str, ...]
    """The arm that states the rules, and then the arm that does not."""
    checks: tuple[str, ...] | None = None
    phase: str = "main"

    def __post_init__(self) -> None:
        if not len(self.compare) == len(set(self.compare)) == 2:
            raise ValueError(
                "compare takes two different arms: the one that states the rules, and then the "
                "one that does not"
            )

    def chosen(self, check_names: Iterable[str]) -> tuple[str, ...]:
        """Return the checks that the table has a row for, given all those of the study."""
        if self.checks is not None:
            return self.checks
        return tuple(name for name in check_names if name != HIDDEN_TESTS)
