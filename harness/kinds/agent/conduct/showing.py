"""Conduct on the page: each grade with its evidence, and what the arms did differently."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from harness.analysis.rows import Cells, TrialRow, later_grades
from harness.kinds.agent import Agent
from harness.kinds.agent.conduct.differences import Deed, Differences, differences
from harness.record.record import Record
from harness.report.section import Member, render
from harness.study.design import Design
from harness.study.grade import Grade


class ShownGrade(NamedTuple):
    name: str
    grade: Grade
    is_later: bool
    """It comes from a regrade."""


class Conduct:
    def __init__(self, record: Record, cells: Cells) -> None:
        self._record, self._cells = record, cells
        self.check_names = [name for each in record.frozen.designs for name in _check_names(each)]

    def grades(self, row: TrialRow) -> list[ShownGrade]:
        """Return a trial's grades of conduct, with the failures first."""
        if not (row.result and self.check_names):
            return []
        first, later = row.result.grades(), later_grades(self._record, row.result)
        shown = [ShownGrade(name, grade, False) for name, grade in first.items()]
        shown += (ShownGrade(name, grade, True) for name, grade in later.items())
        own = [each for each in shown if each.name in self.check_names]
        return sorted(own, key=lambda each: each.grade.passed is not False)

    @cached_property
    def _differences(self) -> list[Differences]:
        """The arms of an ablation are left out, since each trial has other parts in them."""
        source = self._record.frozen.source
        fixed = {
            cell: rows
            for cell, rows in self._cells.items()
            if not source(rows[0].trial).parts_of(rows[0].trial)
        }
        return list(differences(fixed))

    def groups(self) -> Iterator[Member]:
        for row in (row for each in self._differences for row in each.rows):
            yield from ((_title(row.deed), key) for keys in row.by_arm for key in keys)

    def render(self, public: bool) -> str:
        """A published page lacks it, since it quotes the agents' work and names private files."""
        found = [] if public else self._differences
        return render("harness.kinds.agent", "differences.html", found=found, title=_title)


def _check_names(design: Design) -> list[str]:
    return [check.name for check in design.config.checks if check.kind in Agent.check_kinds]


def _title(deed: Deed) -> str:
    return f"The agent {deed.verb} {deed.what}"
