"""What an arm's trials, and its solved tasks, cost."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from harness.plurals import plural
from harness.report.wording.numbers import NO_FIGURE, number

if TYPE_CHECKING:
    from harness.analysis.costs import CellCost

TITLES = {"tokens": "Tokens", "cost_usd": "List cost, USD", "seconds": "Seconds"}
NOUNS = {"tokens": "tokens", "cost_usd": "USD at list price", "seconds": "seconds"}


def reported(cells: Iterable[CellCost]) -> list[str]:
    """Name the quantities that any of the cells has a figure for."""
    known = {name for cell in cells for name, spent in cell.spent.items() if spent.known_total}
    return [name for name in TITLES if name in known]


def solved_means(cell: CellCost) -> str:
    names = ", ".join(f"\u201c{name}\u201d" for name in cell.solved_by)
    return f"passed {names}" if len(cell.solved_by) == 1 else f"passed all of {names}"


def per_trial(cell: CellCost, quantity: str) -> float:
    """Return the mean cost, which is only a floor if some trials did not report theirs."""
    return cell.spent[quantity].known_total / cell.counted


def per_solved(cell: CellCost, quantity: str) -> str:
    spent = cell.spent[quantity]
    if spent.unknown == cell.counted:
        return "not reported"
    if not cell.solved:
        return "none solved"
    figure = number(spent.known_total / cell.solved)
    return f"at least {figure}" if spent.unknown else figure


def per_solved_interval(cell: CellCost, quantity: str, noun: str) -> str:
    """Give the interval, or say why there is none."""
    spent = cell.spent[quantity]
    if 0 < spent.unknown < cell.counted:
        return f"not reported for {plural(spent.unknown, noun)}"
    if not spent.per_solved or spent.per_solved.low is None:
        return NO_FIGURE
    low, high = spent.per_solved.low, spent.per_solved.high
    return f"{number(low)} or more" if high is None else f"{number(low)} to {number(high)}"
