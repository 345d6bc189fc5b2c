"""What the arms did differently: the commands that they ran, and the folders that they changed.

Nobody asked about these beforehand, and the largest gaps are picked out of many. So they get no
test and no place in the summary. They only suggest which checks to register next.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from harness.analysis.rows import Cell, Cells, TrialRow
from harness.kinds.agent.conduct.commands import traced_commands
from harness.kinds.agent.diff import NOT_KEPT
from harness.kinds.agent.shell.flow import Step
from harness.kinds.agent.shell.launchers import (
    PACKAGE_MANAGERS,
    make_targets,
    package_script,
    plain,
    shell_script,
)
from harness.kinds.agent.shell.tools import bare, tool_of
from harness.kinds.agent.trees import parents
from harness.record.attempt import Attempt
from harness.record.changes import read_changes
from harness.study.grid import Key

LEAST_GAP, MOST_ROWS = 0.2, 10
_DEEPEST_FOLDER = 3
_PLUMBING = {
    *("cd", "pushd", "popd", "echo", "printf", "pwd", "true", "false", ":", "set", "test", "["),
    *("read", "source", ".", "eval", "wait", "trap", "sleep", "exec", "sh", "bash"),
}
_WITH_SUBCOMMANDS = {"git", "gh", "cargo", "go", "uv", "pip", "poetry", "docker", "just", "ruff"}
_NAME = re.compile(r"\w[\w.:+-]{0,59}")


class Deed(NamedTuple):
    verb: Literal["ran", "changed"]
    what: str


class Difference(NamedTuple):
    deed: Deed
    by_arm: list[list[Key]]
    """For each arm, the trials in which it was done."""


class Differences(NamedTuple):
    """Those between the arms of one provider, over the trials that every arm has a result for."""

    arms: list[Cell]
    trials: int
    """In each arm."""
    rows: list[Difference]


def differences(cells: Cells) -> Iterator[Differences]:
    together: dict[Cell, list[Cell]] = defaultdict(list)
    for cell in cells:
        together[replace(cell, arm=None)].append(cell)
    for arms in together.values():
        if len(arms) < 2:
            continue
        by_arm = [_deeds_by_place(cells[arm]) for arm in arms]
        if places := [place for place in by_arm[0] if all(place in each for each in by_arm)]:
            matched = [dict(each[place] for place in places) for each in by_arm]
            yield Differences(arms, len(places), _largest(matched))


def _deeds_by_place(rows: Sequence[TrialRow]) -> dict[tuple[str, int], tuple[Key, set[Deed]]]:
    found = {}
    for trial, result in ((row.trial, row.result) for row in rows if row.result):
        if (deeds := _deeds(result)) is not None:
            found[trial.case, trial.repeat] = trial.key, deeds
    return found


def _largest(arms: Sequence[Mapping[Key, set[Deed]]]) -> list[Difference]:
    """Return the widest gaps. A folder is left out where one inside it tells all the same."""
    doers: dict[Deed, list[list[Key]]] = defaultdict(lambda: [[] for _ in arms])
    for number, arm in enumerate(arms):
        for key, deeds in arm.items():
            for deed in deeds:
                doers[deed][number].append(key)
    redundant = {
        outer
        for deed in doers
        for outer in (Deed(deed.verb, f"{folder}/") for folder in parents(deed.what.rstrip("/")))
        if doers.get(outer) == doers[deed]
    }

    def gap(deed: Deed) -> float:
        counts = list(map(len, doers[deed]))
        return (max(counts) - min(counts)) / len(arms[0])

    wide = [deed for deed in doers if gap(deed) >= LEAST_GAP and deed not in redundant]
    wide.sort(key=lambda deed: (-gap(deed), deed))
    return [Difference(deed, doers[deed]) for deed in wide[:MOST_ROWS]]


def _deeds(result: Attempt) -> set[Deed] | None:
    """Return what an attempt did, or None if its diff was not kept."""
    transcript, diff = result.transcript(), result.changes()
    if transcript is None or diff is None or diff.startswith(NOT_KEPT):
        return None
    deeds: set[Deed] = set()
    for file in read_changes(diff).files:
        folders = [f"{folder}/" for folder in parents(file.name)][-_DEEPEST_FOLDER:]
        deeds.update(Deed("changed", each) for each in folders or [file.name])
    # Scripts are not opened, so that a command is listed as the agent typed it.
    for command in traced_commands(transcript, lambda path: None):
        steps_by_name = defaultdict(list)
        for number in command.flow.possible():
            for name in _names(command.flow.steps[number]):
                steps_by_name[name].append(number)
        sure = (name for name, steps in steps_by_name.items() if command.flow.surely_passed(steps))
        deeds.update(Deed("ran", name) for name in sure)
    return deeds


def _names(step: Step) -> list[str]:
    """Name a command as a `ran` check would: by its program, and its subcommand if it has one."""
    if not step.words:
        return []
    words = bare(step.words)
    if script := shell_script(words):
        words = plain(script)
    program = words[0]
    if tool := tool_of(step.words):
        return [" ".join(tool.words)]
    if program in _PLUMBING or not _NAME.fullmatch(program.removeprefix("./")):
        return []
    if program == "make":
        targets = filter(_NAME.fullmatch, make_targets(words) or ())
        return [f"make {target}" for target in targets] or [program]
    length = 1
    if program in _WITH_SUBCOMMANDS or program in PACKAGE_MANAGERS:
        length = 3 if package_script(words) and words[1] == "run" else 2
    return [" ".join([program, *filter(_NAME.fullmatch, words[1:length])])]
