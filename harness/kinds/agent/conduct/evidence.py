"""What the record shows of a statement about an agent's conduct."""

from collections.abc import Sequence
from typing import NamedTuple

MOST_ITEMS, _LONGEST_ITEM = 5, 300


class Evidence(NamedTuple):
    holds: bool | None
    """None if the record does not show whether the statement holds."""
    summary: str
    """A few words on what the agent did, which quote nothing."""
    items: Sequence[str] = ()
    """The commands, files or lines that show it."""

    def listed(self) -> list[str]:
        """Return the first few items, each cut to a length that suits a receipt."""
        shown = [_cut(item) for item in self.items[:MOST_ITEMS]]
        if len(self.items) > MOST_ITEMS:
            shown.append(f"and {len(self.items) - MOST_ITEMS:,} more")
        return shown


def _cut(item: str) -> str:
    return item if len(item) <= _LONGEST_ITEM else f"{item[:_LONGEST_ITEM]} [...]"
