"""The files of a study of one skill."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from harness.canonical import Json
from harness.drivers.skills import Skill
from harness.errors import InputError
from harness.kinds.agent.mining.notes import gather_notes
from harness.kinds.agent.skill_study.evals import Suite, Work, read_suite
from harness.kinds.agent.skill_study.folder import SKILL, SkillFolder, read_skill
from harness.kinds.agent.source.lines import text_of
from harness.kinds.agent.tasks import INSTRUCTION, WORKSPACE
from harness.kinds.agent.trees import PLAIN, File, Tree, write_tree
from harness.plurals import first_few, plural
from harness.study.config import FILE
from harness.study.providers import ClientFiles

CASES, TASKS, OVERLAY = "cases.json", "tasks", "arms/with"
FEWEST_TO_CONFIRM = 5
"""With fewer cases, even a perfect result has a one-sided p above 0.05."""
_ABOUT_STEPS = re.compile(
    r"(?i)(?:(?:the )?(?:agent|model|skill|claude|codex) )?(?:should |must |does not |did not )?"
    r"(?:checks? for \S+\.\w+|(?:reads?|runs?|ran|executes?|invokes?|loads?)\b"
    r"|(?:use[sd]?|call(?:s|ed)?) (?:\S+ ){0,2}(?:script|tool|command)\b)"
)

_OPENING = """\
name = {study}
question = {question}
cases = "{cases}"
repeats = 2
{cluster}
[agent]

[arms.with]
overlay = "{overlay}"
"""
_CLUSTER = 'cluster = "instruction"  # Tasks that share a prompt count as one.\n'
_TRIGGERS = """
# Each of these trials ends as soon as the skill has loaded, or after a few turns.
[blocks.triggers]
tags = ["trigger"]
arms = ["with"]

[[checks]]
name = "loads-when-it-should"
kind = "skill"
value = {skill}
column = "should_load"
"""
_WORK = """
[arms.without]

[blocks.work]
tags = ["work"]

# The tool log would show which arm loaded the skill, so reviewers see only what came of the work.
[review]
reviewers = ["claude-subscription"]
criteria = "criteria"
show = {show}
hide = ["tools"]
redact = {redact}

[[measures]]
name = "tokens"
value = "tokens"
tags = ["work"]

[[hypotheses]]
name = "skill-helps"
claim = "The work meets more of its statements with the skill than without it"
label = "{label}"
measure = "criteria_met.score"
compare = ["with", "without"]
blocks = ["work"]
test = "permutation"
side = "greater"
pool = true

[[hypotheses]]
name = "skill-costs"
claim = "The skill changes how many tokens the work takes"
measure = "tokens"
compare = ["with", "without"]
blocks = ["work"]
test = "permutation"
ratio = true
"""


class Started(NamedTuple):
    skill: str
    suite: Suite
    gaps: list[str]
    """What could not be carried over, or not as it was."""


def start_study(path: Path, root: Path, clients: Mapping[str, ClientFiles]) -> Started:
    """Write a study of the skill at `path` into `root`. On an InputError, nothing is written."""
    for name in (FILE, CASES, TASKS, OVERLAY):
        if (root / name).exists():
            raise InputError(f"{root / name} exists already; start the study in an empty folder")
    gaps: list[str] = []
    skill = read_skill(path, gaps)
    if root.resolve().is_relative_to(skill.path.resolve()):
        raise InputError(
            "the study would lie inside the skill, and so be part of what it tests; start it in "
            "an empty folder elsewhere"
        )
    suite = read_suite(skill, gaps)
    files = {f"{OVERLAY}/{path}": file for path, file in _overlay(skill, clients, gaps).items()}
    rows = []
    for row, own in _tasks(suite):
        rows.append(row)
        files |= {f"{TASKS}/{row['id']}/{path}": file for path, file in own.items()}
    files[CASES] = _file(json.dumps(rows, indent=2, ensure_ascii=False))
    files[FILE] = _file(_study_file(skill, suite))
    write_tree(files, root)
    return Started(skill.name, suite, [*gaps, *_unseen_steps(suite)])


def _overlay(skill: SkillFolder, clients: Mapping[str, ClientFiles], gaps: list[str]) -> Tree:
    """Put the skill where each client looks, without what would widen the sandbox."""
    folders = [f"{each.skills[0]}/{skill.name}/" for each in clients.values() if each.skills]
    placed = {folder + path: file for folder in folders for path, file in skill.offered.items()}
    notes = gather_notes(placed, clients)
    gaps += (each.removeprefix(folders[0]) for each in notes.remarks if each.startswith(folders[0]))
    for folder in folders:
        if folder + SKILL not in notes.files:
            raise InputError("\n".join([*gaps, f"{skill.path / SKILL}: change it, and try again"]))
    return {path: file for path, file in notes.files.items() if path in placed}


def _tasks(suite: Suite) -> Iterator[tuple[Json, Tree]]:
    """Yield each task's row in the table of cases, and the files of its folder."""
    labels = [re.sub(r"[^a-z0-9]+", "-", work.label.lower()).strip("-") for work in suite.work]
    if "" in labels or len(set(labels)) < len(labels):
        labels = [str(number) for number in range(1, len(labels) + 1)]
    for label, work in zip(labels, suite.work, strict=True):
        row: Json = {"id": f"work-{label}", "tags": "work", "criteria": work.statements}
        if work.expected:
            row["expected_output"] = work.expected
        inputs = {f"{WORKSPACE}/{path}": file for path, file in work.files.items()}
        yield row, {INSTRUCTION: _file(_instruction(work)), **inputs}
    digits = len(str(len(suite.triggers)))
    for number, (prompt, should_load) in enumerate(suite.triggers, 1):
        row = {"id": f"trigger-{number:0{digits}}", "tags": "trigger", "should_load": should_load}
        yield row, {INSTRUCTION: _file(prompt)}


def _instruction(work: Work) -> str:
    """An eval's author expects the agent to be told of its files."""
    if unnamed := [path for path in work.files if path not in work.prompt]:
        return f"{work.prompt}\n\nInput files: {', '.join(first_few(unnamed, 20))}"
    return work.prompt


def _study_file(skill: SkillFolder, suite: Suite) -> str:
    asked = []
    if suite.triggers:
        asked.append("load when it should")
    if suite.work:
        asked.append("improve the work")
    tasks = [_instruction(work) for work in suite.work]
    prompts = [*tasks, *(trigger.prompt for trigger in suite.triggers)]
    text = _OPENING.format(
        cluster=_CLUSTER if len(set(prompts)) < len(prompts) else "",
        study=_toml(f"skill-{skill.name}"),
        question=_toml(f"Does the skill {skill.name} {', and does it '.join(asked)}?"),
        cases=CASES,
        overlay=OVERLAY,
    )
    if suite.work:
        shown = ["instruction"]
        if any(work.expected for work in suite.work):
            shown.append("expected_output")
        text += _WORK.format(
            show=_toml(shown),
            redact=_toml(_mentions(skill)),
            label="confirmatory" if len(set(tasks)) >= FEWEST_TO_CONFIRM else "exploratory",
        )
    if suite.triggers:
        text += _TRIGGERS.format(skill=_toml(skill.name))
    return text.rstrip()


def _mentions(skill: SkillFolder) -> list[str]:
    """Return the ways in which an answer says that it used the skill.

    The name alone is often a word of the work itself, such as "pricing", and must stay readable.
    """
    names = dict.fromkeys([skill.name, Skill(skill.name, text_of(skill.files[SKILL])).title])
    forms = "{} skill", "`{}` skill", "**{}** skill", "skills/{}"
    return [*(form.format(name) for name in names for form in forms), SKILL]


def _unseen_steps(suite: Suite) -> Iterator[str]:
    statements = [statement for work in suite.work for statement in work.statements]
    if steps := [statement for statement in statements if _ABOUT_STEPS.match(statement)]:
        quoted = [f'"{statement[:80]}"' for statement in dict.fromkeys(steps)]
        yield (
            f"{plural(len(steps), 'statement')} may be about the agent's steps, which reviewers "
            f"do not see: {', '.join(first_few(quoted, 3))}. Reword or remove these in {CASES}; a "
            "`ran` check can ask about a command"
        )


def _toml(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)


def _file(text: str) -> File:
    return File(PLAIN, f"{text}\n".encode())
