"""The check `skill`: whether a skill's text reached the model."""

from harness.drivers.skills import Skill, folder_names, skills_among
from harness.kinds.agent.conduct.evidence import Evidence
from harness.kinds.agent.conduct.work import Work
from harness.kinds.agent.trees import Tree
from harness.study.checks.check import Check

NOT_ON_OFFER = "the skill was not on offer"


def skills_in(files: Tree) -> tuple[Skill, ...]:
    return skills_among({path: file.data for path, file in files.items()})


def loaded(check: Check, work: Work) -> Evidence:
    """A skill is named by its folder, or by the name in its front matter."""
    used = work.transcript.skills or {}
    name = str(check.value)
    folders = {name} if name in used else folder_names(skills_in(work.start), name) & used.keys()
    if not folders:
        return Evidence(False, NOT_ON_OFFER)
    if not any(used[folder] for folder in folders):
        return Evidence(False, "the skill was on offer, and was not loaded")
    calls = [
        f"call {number}: {'; '.join(each.line for each in call.commands) or call.name}"
        for number, call in enumerate(work.transcript.calls, 1)
        if folders.intersection(call.skills)
    ]
    return Evidence(True, "the skill's text reached the model", calls)
