"""Naming the phases, blocks and models that figures are grouped by."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeVar

from harness.plurals import plural

if TYPE_CHECKING:
    from harness.analysis.rows import Cell
    from harness.report.summary import Summary

C = TypeVar("C", bound="Cell")


def place(cell: Cell, name_main: bool = False) -> str:
    """A cell's phase and block, where they need saying."""
    phase = (name_main or cell.phase != "main") and f"phase {cell.phase}"
    block = cell.block and f"block {cell.block}"
    added = cell.added and "added trials (exploratory)"
    return ", ".join(part for part in (phase, block, added) if part)


def by_place(cells: Iterable[C], summary: Summary) -> dict[str, list[C]]:
    """The main phase comes first, as what a reader has come for. Unrun places are left out."""
    begun = _begun(summary)
    return {name: each for name, each in _places(cells, summary).items() if name in begun}


def has_phases(summary: Summary) -> bool:
    return len({cell.phase for cell in summary.cells}) > 1


def _places(cells: Iterable[C], summary: Summary) -> dict[str, list[C]]:
    groups: dict[str, list[C]] = {}
    name_main = has_phases(summary)
    for cell in sorted(cells, key=lambda cell: cell.phase != "main"):
        groups.setdefault(place(cell, name_main), []).append(cell)
    return groups


def _begun(summary: Summary) -> set[str]:
    places = _places(summary.cells, summary).items()
    return {name for name, cells in places if any(c.counted or c.lost for c in cells)}


def unrun(summary: Summary, noun: str) -> list[str]:
    """The places that `by_place` leaves out. A phase that has not begun is named once."""
    begun, name_main = _begun(summary), has_phases(summary)
    cells = [cell for cell in summary.cells if place(cell, name_main) not in begun]
    phases = {c.phase for c in summary.cells if place(c, name_main) in begun}
    said = []
    for key, title in (("pending", "Not run yet"), ("not_needed", "Not needed")):
        counts: Counter[str] = Counter()
        for cell in (cell for cell in cells if getattr(cell, key)):
            name = place(cell, name_main) if cell.phase in phases else f"phase {cell.phase}"
            counts[name or "phase main"] += getattr(cell, key)
        if parts := [f"{name} ({plural(count, noun)})" for name, count in counts.items()]:
            said.append(f"{title}: {'; '.join(parts)}.")
    return said


def models(summary: Summary) -> dict[str, list[str]]:
    """By provider. Where it has only one, a row need not name it."""
    found: dict[str, list[str]] = {}
    for provider, model in dict.fromkeys((c.provider, c.model) for c in summary.cells):
        found.setdefault(provider, []).extend([model] if model else [])
    return found
