"""What became of each arm's trials, from planned to counted or lost."""

from collections import Counter
from dataclasses import dataclass, field

from harness.report.summary import Summary


@dataclass
class Flow:
    """Of one arm and provider in one phase, over all its blocks and models."""

    provider: str
    arm: str | None
    added: bool
    planned: int = 0
    counted: int = 0
    pending: int = 0
    not_needed: int = 0
    lost: Counter[str] = field(default_factory=Counter)


def flows(summary: Summary) -> dict[str, list[Flow]]:
    """By phase, the main one first. A phase that has not begun is left out."""
    found: dict[str, dict[object, Flow]] = {}
    begun = {cell.phase for cell in summary.cells if cell.counted or cell.lost}
    for cell in sorted(summary.cells, key=lambda cell: cell.phase != "main"):
        if cell.phase in begun:
            key = cell.provider, cell.arm, cell.added
            flow = found.setdefault(cell.phase, {}).setdefault(key, Flow(*key))
            flow.planned += cell.planned
            flow.counted += cell.counted
            flow.pending += cell.pending
            flow.not_needed += cell.not_needed
            flow.lost.update(cell.lost_by_status)
    return {
        phase: sorted(each.values(), key=lambda flow: list(summary.providers).index(flow.provider))
        for phase, each in found.items()
    }
