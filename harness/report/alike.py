"""The tasks that every arm passed, or that every arm failed, which cannot tell the arms apart."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from harness.analysis.versions import Analysis, Version
from harness.report.section import Member
from harness.study.grid import Key
from harness.study.rules import HIDDEN_TESTS


class Alike(NamedTuple):
    """The tasks of a phase on which all the counted trials, of all providers, ended one way."""

    phase: str
    passed: bool
    tasks: list[str]
    among: int
    """How many of the phase's tasks have a result in every arm, and no trial to come."""
    trials: list[Key]

    @property
    def title(self) -> str:
        return f"Tasks that every arm {'passed' if self.passed else 'failed'} in {self.phase}"


def alike_tasks(analysis: Analysis) -> list[Alike]:
    found: list[Alike] = []
    for phase in analysis.phases:
        for version in analysis.measures(phase):
            if (version.name, version.origin) == (HIDDEN_TESTS, "registered"):
                found += _of_phase(analysis, phase, version)
    return found


def _of_phase(analysis: Analysis, phase: str, version: Version) -> Iterator[Alike]:
    """An arm that lost all its trials of a task might have differed, so that task is not named."""
    rows = [row for cell, own in version.cells.items() if cell.phase == phase for row in own]
    observed = analysis.observe(rows, version.defined, phase)[0]
    grades: dict[str, dict[Key, float]] = defaultdict(dict)
    sides: dict[str, set[tuple[str, str | None]]] = defaultdict(set)
    for trial, (grade, _) in zip(observed.counted, observed.spans, strict=True):
        grades[trial.case][trial.key] = grade
        sides[trial.case].add((trial.provider, trial.arm))
    unsure = {t.case for t in observed.missing if (t.provider, t.arm) not in sides[t.case]}
    unsure |= {trial.case for trial in observed.pending}
    compared = sorted(
        task for task in grades.keys() - unsure if len({arm for _, arm in sides[task]}) > 1
    )
    for passed in (True, False):
        if tasks := [task for task in compared if set(grades[task].values()) == {passed}]:
            trials = [key for task in tasks for key in grades[task]]
            yield Alike(phase, passed, tasks, len(compared), trials)


def alike_groups(analysis: Analysis) -> Iterator[Member]:
    return ((each.title, key) for each in alike_tasks(analysis) for key in each.trials)
