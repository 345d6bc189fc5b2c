"""Trials that ask only whether a skill is loaded, and so need not go on once that is known."""

from dataclasses import replace

from harness.drivers.workspace import Workspace
from harness.kinds.agent import Agent
from harness.study.design import Design
from harness.study.grid import Trial


def ending_early(workspace: Workspace, agent: Agent, design: Design, trial: Trial) -> Workspace:
    """Have such a trial end once its skills have loaded, or after a few turns."""
    if (skills := awaited_skills(design, trial)) is None:
        return workspace
    turns = min(agent.trigger_turns, agent.max_turns)
    return replace(workspace, early_stop=skills, max_turns=turns)


def awaited_skills(design: Design, trial: Trial) -> frozenset[str] | None:
    """Return the skills that a trial asks about, or None if it asks about anything else."""
    config, case = design.config, design.cases[trial.case]
    checks = {check.name: check for check in config.checks}
    if any(name not in checks for name in design.check_names):  # the tests, or a check in Python
        return None
    if config.review and config.review.judges(case.cells):
        return None
    for measure in config.measures:
        is_of_whole_attempt = measure.value or measure.outcomes
        if is_of_whole_attempt and (not measure.tags or not case.tags.isdisjoint(measure.tags)):
            return None
    asked = [check for check in checks.values() if check.applies(case.cells)]
    if not asked or any(check.kind != "skill" or check.when_changed for check in asked):
        return None
    return frozenset(str(check.value) for check in asked)
