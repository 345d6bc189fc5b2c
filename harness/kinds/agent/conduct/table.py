"""The checks of conduct, one entry each. All that sets one kind apart from another is said here."""

from collections.abc import Callable
from dataclasses import dataclass

from harness.kinds.agent.conduct import command, files, ran, skills
from harness.kinds.agent.conduct.evidence import Evidence
from harness.kinds.agent.conduct.work import Work
from harness.study.checks.check import Check
from harness.study.checks.table import vet_pattern


@dataclass(frozen=True)
class Statement:
    """What a kind of check states about an agent's work."""

    affirmed: str
    """The statement as a sentence, with {value} and {paths} to be filled in."""
    denied: str
    """Its opposite, for a check with `want = false`."""
    find: Callable[[Check, Work], Evidence]
    needs: str
    """The key that it cannot do without."""
    example: str
    """A value of that key, as it is written in a study file."""
    also_takes: tuple[str, ...] = ()
    vet: Callable[[str], object] = lambda value: None
    """It raises ValueError if nothing could be found with this value."""


STATEMENTS = {
    "ran": Statement(
        "The agent runs {value}",
        "The agent does not run {value}",
        ran.ran,
        needs="value",
        example='"ruff check"',
        also_takes=("after_last_edit",),
        vet=ran.wanted_words,
    ),
    "changed": Statement(
        "The agent changes {paths}",
        "The agent does not change {paths}",
        files.changed,
        needs="paths",
        example='["src/generated"]',
    ),
    "added": Statement(
        "The agent adds a line that matches {value} to {paths}",
        "The agent adds no line that matches {value} to {paths}",
        files.added,
        needs="value",
        example=r"'print\('",
        also_takes=("paths",),
        vet=vet_pattern,
    ),
    "command": Statement(
        "The command {value} succeeds on the agent's result",
        "The command {value} fails on the agent's result",
        command.succeeds,
        needs="value",
        example='"ruff format --check ."',
    ),
    "skill": Statement(
        "The agent loads the skill {value}",
        "The agent does not load the skill {value}",
        skills.loaded,
        needs="value",
        example='"release-notes"',
    ),
}
