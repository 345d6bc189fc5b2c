"""The ways that a line of shell may have gone, given all that its log shows."""

from collections.abc import Collection
from dataclasses import dataclass, field

from harness.kinds.agent.shell.syntax import Words

START = -1
Places = frozenset[int]
"""Steps, by their numbers. `START` is the place before the first."""


@dataclass(frozen=True)
class Step:
    """One command that the shell may have come to."""

    words: Words
    """Empty if it only assigns or redirects."""
    after: Places
    """The steps that may have come just before it."""
    writes: Words = ()
    """The files that its output is sent to."""
    given: str = ""
    """Its standard input, where the line spells that out."""
    is_followed: bool = False
    """What it ran in its turn is known, and has steps of its own."""


@dataclass
class Flow:
    steps: list[Step] = field(default_factory=list)
    """In the order of the line, so each comes after all that may have led to it."""
    last: Places = frozenset()
    """The steps at which the line may have ended."""
    witnessed: Places = frozenset()
    """The steps whose own words are in the output."""
    is_whole: bool = True
    """False if part of the line cannot be read, and so may have run anything."""
    folder: str = "."
    """Where it left the shell."""
    written: dict[str, str] = field(default_factory=dict)
    """The text of each file that the line spells out, since a later line may run it."""

    def possible(self) -> list[int]:
        """Return the numbers of the steps that lie on some way through the line."""
        return sorted(self._leading_to_end(avoiding=()) - {START})

    def surely_passed(self, steps: Collection[int]) -> bool:
        """Say whether every way through the line passes one of these steps."""
        if not self.witnessed.isdisjoint(steps):
            return True
        return bool(steps) and START not in self._leading_to_end(avoiding=steps)

    def _leading_to_end(self, avoiding: Collection[int]) -> set[int]:
        found = set(self.last.difference(avoiding))
        for number in reversed(range(len(self.steps))):
            if number in found:
                found |= self.steps[number].after.difference(avoiding)
        return found
