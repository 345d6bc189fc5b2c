"""What a new study asks: its question, and the checks and hypotheses that answer it.

Notes seldom change how many tasks are passed by enough for a few dozen tasks to show. They change
cost and conduct by far more, so the study asks about all three.
"""

import glob
import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from harness.kinds.agent.conduct.patterns import MOST_PATTERNS, fault_of
from harness.kinds.agent.starter.arms import Note
from harness.kinds.agent.starter.named_commands import named_commands
from harness.plurals import first_few

MOST_RULES = 20
"""Each further row of the table makes a finding in every other row harder to reach."""

_OPENING = """\
name = "do-our-notes-help"
question = "What do our notes change: the tasks that an agent passes, its cost, or what it does?"
repeats = 2
"""
_HYPOTHESES = """\
[[measures]]
name = "tokens"
value = "tokens"

[[hypotheses]]
name = "notes-help"
claim = "An agent passes more tasks with the notes than without them."
label = "confirmatory"
measure = "tests"
compare = ["with", "without"]
test = "permutation"
side = "greater"

[[hypotheses]]
name = "notes-change-cost"
claim = "The notes change how many tokens a task takes."
label = "confirmatory"
measure = "tokens"
compare = ["with", "without"]
test = "permutation"
ratio = true
"""
_RULES = """\
# The table of rules has a row for each check below. Keep those that every task should meet, and add
# one for each other rule of your notes. For a rule such as "lint before you finish", add
# after_last_edit = true. docs/conduct.md has the other kinds of check.
[rules]
compare = ["with", "without"]
"""
_NO_RULES = """\
# The notes name no test, lint or format command. To learn which of their rules do anything, take
# the # off these lines, and write a check for each rule. docs/conduct.md has the kinds of check.
# [rules]
# compare = ["with", "without"]
#
# [[checks]]
# name = "leaves-generated-files"
# kind = "changed"
# paths = ["src/generated"]
# want = false
"""


class Rule(NamedTuple):
    """A command that the notes tell an agent to run."""

    command: str
    folders: list[str]
    """Those whose own notes name it. The root has an empty name."""


def rules_in(notes: Sequence[Note]) -> list[Rule]:
    """Return the commands that the notes name, with those for the whole project first."""
    folders: dict[str, list[str]] = {}
    for note in sorted(notes, key=lambda note: note.folder):
        for command in named_commands(note.text):
            folders.setdefault(command, []).append(note.folder)
    return [Rule(*each) for each in folders.items()]


def opening() -> str:
    """Return the keys that come before any table."""
    return _OPENING


def tables(rules: list[Rule]) -> str:
    checks: dict[str, str] = {}
    for rule in rules[:MOST_RULES]:
        name = "-".join(["runs", *re.findall(r"[a-z0-9]+", rule.command.lower())])[:50]
        if name in checks:
            name += f"-{len(checks) + 1}"
        checks[name] = _check(name, rule)
    return "\n".join([_HYPOTHESES, _RULES if rules else _NO_RULES, *checks.values()])


def _check(name: str, rule: Rule) -> str:
    table = f'[[checks]]\nname = "{name}"\nkind = "ran"\nvalue = "{rule.command}"\n'
    patterns = sorted({f"/{glob.escape(folder)}" for folder in rule.folders})
    if all(rule.folders) and len(patterns) <= MOST_PATTERNS and not any(map(fault_of, patterns)):
        table += f"when_changed = {json.dumps(patterns, ensure_ascii=False)}\n"
    return table


def remarks(rules: list[Rule]) -> list[str]:
    """Say what the user should know of the checks that were written."""
    if not rules:
        return [
            "The notes name no test, lint or format command, so there is no table of rules yet."
        ]
    commands = [rule.command for rule in rules]
    told = [f"It checks whether the agent runs: {', '.join(commands[:MOST_RULES])}."]
    if rest := commands[MOST_RULES:]:
        listed = ", ".join(first_few(rest, 5))
        told.append(f"  Only the first {MOST_RULES} commands have a check, and not {listed}.")
    return told
