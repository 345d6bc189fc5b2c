"""Where each trial stands, grouped into the cells that figures never pool across."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from operator import getitem
from typing import NamedTuple

from harness.record.attempt import Attempt, result_of
from harness.record.record import Record
from harness.record.status import FAILS
from harness.study.design import Design
from harness.study.grade import Grade, Grades, grades_from_json, marks
from harness.study.grid import Key, Trial

PENDING, NOT_NEEDED = "pending", "not_needed"
_SCRIPTED = "scripted"


class TrialRow(NamedTuple):
    trial: Trial
    result: Attempt | None
    """After a hop that failed, the result of that hop."""
    standing: str
    """The result's status, or the last one of a lost trial or hop, or why it has no attempt."""
    earlier: tuple["TrialRow", ...] = ()

    @property
    def inherited(self) -> bool:
        return self.result is not None and self.result.trial != self.trial.id

    @property
    def calls(self) -> list["TrialRow"]:
        """The hops of its chain up to here, without those that a failure left unrun."""
        return [hop for hop in (*self.earlier, self) if not hop.inherited]


@dataclass(frozen=True)
class Cell:
    phase: str
    block: str | None
    added: bool
    provider: str
    model: str | None
    arm: str | None


Cells = dict[Cell, list[TrialRow]]


def read_rows(
    trials: Iterable[Trial],
    attempts_of: Callable[[Key], list[Attempt]],
    is_spared: Callable[[Trial], bool] = lambda trial: False,
) -> dict[Key, TrialRow]:
    """Each hop must follow the one before it. A trial that is spared needs no call."""
    rows: dict[Key, TrialRow] = {}
    for trial in trials:
        key = trial.provider, trial.id
        if attempts := attempts_of(key):
            result = result_of(attempts)
            standing: str = (result or attempts[-1]).status
        else:
            result, standing = None, NOT_NEEDED if is_spared(trial) else PENDING
        earlier: tuple[TrialRow, ...] = ()
        if trial.hop and trial.hop > 1:
            before = rows[trial.at_hop(trial.hop - 1)]
            earlier = (*before.earlier, before)
            if before.standing in FAILS or not (before.result or attempts):
                result, standing = before.result, before.standing
        rows[key] = TrialRow(trial, result, standing, earlier)
    return rows


def group(record: Record, rows: dict[Key, TrialRow]) -> tuple[Cells, list[TrialRow]]:
    """The cells in the study's order, and the control trials. A chain is its last hop's row."""
    designs, models = record.frozen.designs, _Models(record, rows)
    controls = [frozenset(design.config.control_cases) for design in designs]
    last = [len(design.hops) or None for design in designs]
    found: dict[tuple[str, str | None, bool, str, str | None, str | None], list[TrialRow]]
    found, apart = defaultdict(list), []
    for row in rows.values():
        t = row.trial
        if t.case in controls[t.source]:
            apart.append(row)
        elif t.hop == last[t.source]:
            model = models.of_chain(row) if row.earlier else models.of(row)
            found[t.phase, t.block, t.added, t.provider, model, t.arm].append(row)
    cells = {
        Cell(*place[:4], model_name(place[4], record.frozen.mode), place[5]): members
        for place, members in found.items()
    }
    return {cell: cells[cell] for cell in _in_order(list(cells), designs)}, apart


def _in_order(cells: list[Cell], designs: list[Design]) -> list[Cell]:
    """Blocks and arms as they were declared, and the rest as they come."""
    seen = {name: [getattr(cell, name) for cell in cells] for name in Cell.__annotations__}
    seen["block"][:0] = [name for design in designs for name in design.config.blocks]
    seen["arm"][:0] = [name for design in designs for name in design.config.arms]
    ranks = [{value: n for n, value in enumerate(dict.fromkeys(each))} for each in seen.values()]
    return sorted(cells, key=lambda cell: [*map(getitem, ranks, vars(cell).values())])


class _Models:
    """A trial with no model of its own goes with the one that its provider was bound to then.

    In a cell apart, failures and losses would drop out of the figures that they bear on.
    """

    def __init__(self, record: Record, rows: dict[Key, TrialRow]) -> None:
        self._record, frozen = record, record.frozen
        self._bound: dict[tuple[str, str, str | None], str] = {}
        for row in rows.values():
            if (result := row.result) and result.model and result.trial == row.trial.id:
                place = row.trial.phase, self._called(row.trial), result.manifest_sha256
                self._bound.setdefault(place, result.model)
        in_order = sorted(self._bound, key=lambda place: frozen.digests.index(place[2] or ""))
        self._latest = {place[:2]: self._bound[place] for place in in_order}

    def _called(self, trial: Trial) -> str:
        return self._record.frozen.source(trial).called(trial) if trial.hop else trial.provider

    def of(self, row: TrialRow) -> str | None:
        trial, result = row.trial, row.result
        if result and result.model and result.trial == trial.id:
            return result.model
        last = result or next(reversed(self._record.attempts(trial.key)), None)
        place = trial.phase, self._called(trial)
        bound = self._bound.get((*place, last.manifest_sha256)) if last else None
        return bound or self._latest.get(place)

    def of_chain(self, row: TrialRow) -> str | None:
        return " + ".join(dict.fromkeys(filter(None, map(self.of, (*row.earlier, row))))) or None


def regrades(record: Record) -> dict[str, dict[str, float | None]]:
    """By an attempt's path, its grades in the latest regrade."""
    return {
        path: marks(grades_from_json(grades))
        for added in record.additions.get("regrade", [])[-1:]
        for path, grades in added.content["checks"].items()
    }


def later_grades(record: Record, attempt: Attempt) -> Grades:
    """Return those of an attempt's grades in the latest regrade that say something new."""
    latest = record.additions.get("regrade", [])[-1:]
    again = grades_from_json(latest[0].content["checks"].get(attempt.path, {})) if latest else {}
    own = attempt.grades() if again else {}

    def said(grade: Grade | None) -> object:
        return grade and (grade.passed, grade.is_unknown)

    return {name: grade for name, grade in again.items() if said(grade) != said(own.get(name))}


def regraded(
    cells: Cells, grades: dict[str, dict[str, float | None]]
) -> tuple[Cells, set[tuple[str, str]]]:
    """A copy with the later grades, and each phase and check in which they differ.

    An answer that came after the regrade has no such grade: its own is by the earlier check.
    """
    changed: set[tuple[str, str]] = set()

    def again(row: TrialRow) -> TrialRow:
        if not row.result:
            return row
        old, new = row.result.checks, grades.get(row.result.path, {})
        changed.update((row.trial.phase, name) for name in new if new[name] != old.get(name))
        earlier = tuple(again(hop._replace(earlier=())) for hop in row.earlier)
        return TrialRow(row.trial, replace(row.result, checks=new), row.standing, earlier)

    return {cell: [again(row) for row in rows] for cell, rows in cells.items()}, changed


def model_name(name: str | None, mode: str) -> str | None:
    """A rehearsal's CLI reports a real model's name, which must never stand alone."""
    is_script = mode == "rehearsal" and name and _SCRIPTED not in name
    return f"{name} [{_SCRIPTED}]" if is_script else name
