"""What can be found wrong with a check of conduct before the freeze."""

from collections.abc import Sequence

from harness.drivers.skills import folder_names
from harness.kinds.agent.conduct.grading import is_wanted
from harness.kinds.agent.conduct.patterns import vet_patterns
from harness.kinds.agent.conduct.skills import skills_in
from harness.kinds.agent.conduct.table import STATEMENTS
from harness.kinds.agent.tasks import starting_files
from harness.settings import check_known, nearest
from harness.study.checks.check import Check
from harness.study.design import Design

LONGEST_VALUE = 2_000
_KEYS_OF_ALL = ("want", "column", "when_changed")


def vet_keys(checks: Sequence[Check]) -> None:
    """Raise ValueError unless the keys of each check of conduct fit its kind and one another."""
    for number, check in enumerate(checks, 1):
        try:
            if check.kind in STATEMENTS:
                _vet_keys(check)
        except ValueError as error:
            raise ValueError(f"checks[{number}]: {error}") from None


def _vet_keys(check: Check) -> None:
    statement = STATEMENTS[check.kind]
    check.refuse_keys_but(statement.needs, *statement.also_takes, *_KEYS_OF_ALL)
    if statement.needs not in check.given_keys:
        raise ValueError(
            f"the {check.kind} check needs {statement.needs}, such as {statement.example}"
        )
    if check.want is not None and check.column is not None:
        raise ValueError("it has both want and column, which each say what should happen; keep one")
    vet_patterns("paths", check.paths)
    vet_patterns("when_changed", check.when_changed)
    if check.value is None:
        return
    if not isinstance(check.value, str) or not check.value.strip():
        raise ValueError(f"value: expected text in quotes, such as {statement.example}")
    if len(check.value) > LONGEST_VALUE or "\0" in check.value:
        raise ValueError(f"value: it may have at most {LONGEST_VALUE:,} characters, and no NUL")


def vet_against_design(design: Design) -> None:
    """Raise ValueError unless each check's value and column fit the study's tasks and cases."""
    for check in design.config.checks:
        if check.kind in STATEMENTS:
            _vet_against_design(check, design)


def _vet_against_design(check: Check, design: Design) -> None:
    key = f"checks: {check.name}"
    try:
        STATEMENTS[check.kind].vet(str(check.value))
    except ValueError as error:
        raise ValueError(f"{key}: value: {error}") from None
    if check.column:
        columns = sorted({column for case in design.cases.values() for column in case.cells})
        check_known(key, [check.column], columns)
    for case in design.cases.values():
        try:
            if check.applies(case.cells):
                is_wanted(check, case.cells)
        except ValueError as error:
            raise ValueError(f"{key}: case {case.id}: {error}") from None
    if check.kind == "skill":
        _vet_skill(key, str(check.value), design)


def _vet_skill(key: str, name: str, design: Design) -> None:
    offered: set[str] = set()
    for trial in design.distinct_trials:
        skills = skills_in(starting_files(design, trial))
        if folder_names(skills, name):
            return
        offered.update(skill.name for skill in skills)
    raise ValueError(f"{key}: no arm has the skill {name!r}; {nearest(name, sorted(offered))}")
