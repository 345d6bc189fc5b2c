"""The cases and variables that `study.py` makes, once, at the freeze."""

import json
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, TypeVar

from harness.errors import InputError
from harness.study.code import CODE_FILE, Hooks, StudyCode
from harness.study.tables import column_name
from harness.study.worker import Worker

if TYPE_CHECKING:  # the workers that load this have no need of it
    from harness.study.config import Config

T = TypeVar("T")
Cells = dict[str, str]
ByPhaseAndArm = dict[str, dict[str, Cells]]


def generated(
    config: "Config", code: StudyCode, roles: Mapping[str, list[str]], worker: Worker
) -> tuple[list[Cells], ByPhaseAndArm]:
    """The cases that study code makes, and the variables with any that it adds."""
    authored = {arm or "": config.authored_arm(arm) or "" for arm in config.every_arm}
    arms = [(name, config.arms[name].variables if name else {}) for name in authored.values()]
    declared = {
        name: {arm: _as_cells({**config.variables, **phase.variables, **own}) for arm, own in arms}
        for name, phase in config.phases.items()
    }
    with Worker(config.limits.timeout_seconds) as witness:

        def repeatably(role: str, job: Callable[..., T], given: T) -> T:
            """Or `plan` would show one prompt and the freeze send another, past any amendment."""
            if role not in roles:
                return given
            what = f"{CODE_FILE}: the @harness.{role} function {roles[role][0]}"
            first, second = (each.run(what, code, job, given) for each in (worker, witness))
            if first != second:
                raise InputError(
                    f"{what} gave different results in two runs. Seed any randomness, as in "
                    "random.Random(1), sort any set, and read no clock"
                )
            return first

        none: list[Cells] = []
        cases = repeatably("cases", _cases, none)
        made = repeatably("variables", _variables, declared)
    return cases, {
        phase: {arm: by_arm[name] for arm, name in authored.items()}
        for phase, by_arm in made.items()
    }


def _cases(hooks: Hooks, before: list[Cells]) -> list[Cells]:
    (generate,) = hooks.all("cases").values()
    made: list[Cells] = hooks.call(lambda: [_as_cells(case) for case in generate()])
    return before + made


def _variables(hooks: Hooks, declared: ByPhaseAndArm) -> ByPhaseAndArm:
    (derive,) = hooks.all("variables").values()

    def added(arm: str, values: Cells) -> Cells:
        return values | _as_cells(derive(arm or None, dict(values)))

    return {
        phase: {arm: hooks.call(added, arm, values) for arm, values in by_arm.items()}
        for phase, by_arm in declared.items()
    }


def _as_cells(values: Mapping[str, object]) -> dict[str, str]:
    """Cells are text, wherever they come from: anything else becomes its JSON."""
    cells = {
        column_name(name): str.__str__(value)  # a subclass would not exist outside the worker
        if isinstance(value, str)
        else json.dumps(value, ensure_ascii=False)
        for name, value in values.items()
    }
    if isinstance(tags := values.get("tags"), list | tuple):
        cells["tags"] = " ".join(tags)
    return cells
