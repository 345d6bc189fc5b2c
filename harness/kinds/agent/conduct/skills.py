"""The check `skill`: whether a skill's text reached the model."""

from harness.kinds.agent.conduct.evidence import Evidence
from harness.kinds.agent.conduct.work import Work
from harness.study.checks.check import Check


def loaded(check: Check, work: Work) -> Evidence:
    used = (work.transcript.skills or {}).get(str(check.value))
    if used is None:
        return Evidence(False, "this arm has no such skill")
    if used:
        return Evidence(True, "the skill's text reached the model")
    return Evidence(False, "the skill was on offer, and was not loaded")
