"""The check `ran`: whether the agent ran a command, and whether that was after its last edit.

A command counts once the shell comes to it, even if it then fails or is not installed.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import UNSET

from harness.kinds.agent.conduct.commands import TracedCommand
from harness.kinds.agent.conduct.evidence import Evidence
from harness.kinds.agent.conduct.work import Work
from harness.kinds.agent.shell import launchers, syntax
from harness.kinds.agent.shell.flow import Step
from harness.kinds.agent.shell.recipes import within
from harness.kinds.agent.shell.syntax import Words
from harness.kinds.agent.shell.tools import Effect, effect_of, tool_of
from harness.plurals import plural
from harness.record.transcript import Moment
from harness.study.checks.check import Check
from harness.study.checks.values import quoted


class _Run(NamedTuple):
    """A line of the log that ran the command, or may have."""

    command: TracedCommand
    steps: list[int]
    """Those that are the command. There are none if the line could not be read."""

    @property
    def is_sure(self) -> bool:
        return self.command.flow.surely_passed(self.steps)

    def __str__(self) -> str:
        """Quote the line, or only the command if the line is long, as a here-document makes it."""
        line = self.command.line.strip()
        if self.steps and ("\n" in line or len(line) > 200):
            line = f"... {' '.join(self.command.flow.steps[self.steps[-1]].words)} ..."
        return f"call {self.command.moment.call + 1}: {line}"


def wanted_words(value: str) -> Words:
    """Return the words of a check's value. Raise ValueError unless it is one plain command."""
    root = syntax.parse(value)
    if root is None:
        raise ValueError(f"{quoted(value)} cannot be read as a shell command; check its quotes")
    command = root.named_children[0] if len(root.named_children) == 1 else root
    parts = [part for part in command.children if part.type != "variable_assignment"]
    if command.type != "command" or any(part.type.endswith("_redirect") for part in parts):
        raise ValueError(
            f"{quoted(value)} is not one plain command; give only its first words, and make a "
            "check for each command"
        )
    words = tuple(word for part in parts for word in syntax.expanded(part, {}))
    if not any(words) or re.search(r"[$`]", " ".join(words)) or words[-1] == "*":
        raise ValueError(
            f"{quoted(value)} has a part that the shell would fill in; give only the words that "
            "the command always starts with"
        )
    return words


def ran(check: Check, work: Work) -> Evidence:
    if work.transcript.last_changed is UNSET:
        return Evidence(None, "an earlier release made its log, which does not list its commands")
    runs = list(_runs(wanted_words(str(check.value)), work))
    if not runs:
        return Evidence(False, "it ran no such command")
    if check.after_last_edit:
        return _after_last_edit(runs, work)
    if sure := [str(run) for run in runs if run.is_sure]:
        return Evidence(True, f"it ran the command in {plural(len(sure), 'call')}", sure)
    unsure = "the log does not show whether the shell came to the command"
    return Evidence(None, unsure, list(map(str, runs)))


def _runs(wanted: Words, work: Work) -> Iterator[_Run]:
    first_words = launchers.plain(wanted)[:2]
    mention = re.compile(r".*".join(rf"(?<!\w){re.escape(w)}(?!\w)" for w in first_words))
    is_script = "/" in _path_of(wanted) and _path_of(wanted) in work.start
    for command in work.commands:
        flow = command.flow
        steps = [number for number in flow.possible() if is_run_of(wanted, flow.steps[number])]
        if is_script:
            steps = [number for number in steps if _is_same_file(wanted, flow.steps[number].words)]
        if steps or (not flow.is_whole and mention.search(command.line)):
            yield _Run(command, steps)


def is_run_of(wanted: Words, step: Step) -> bool:
    if not step.words:
        return False
    only_asks = {"--help", "--version", "-h"} if tool_of(step.words) else {"--help", "--version"}
    if only_asks.intersection(step.words).difference(wanted):
        return False
    start = launchers.plain(wanted)
    return any(form[: len(start)] == start for form in launchers.forms(step.words))


def _path_of(words: Words) -> str:
    """Return the path by which a command names its program, from whichever folder that is."""
    inner = launchers.innermost(words)
    path = within(".", (launchers.shell_script(inner) or inner)[0])
    return re.sub(r"\A(\.\./|\$[^/]*/)+", "", path)


def _is_same_file(wanted: Words, words: Words) -> bool:
    """Tell `web/check.sh` from `api/check.sh`. After a `cd`, a path gives only its own end."""
    first, second = f"/{_path_of(wanted)}", f"/{_path_of(words)}"
    return first.endswith(second) or second.endswith(first)


def _after_last_edit(runs: list[_Run], work: Work) -> Evidence:
    changed = work.transcript.last_changed
    if work.changes is None or not isinstance(changed, dict):
        return Evidence(None, "the record does not show when its files last changed")
    moment = max(changed.values(), default=Moment(-1, 0))
    files = [path for path, when in changed.items() if when == moment]
    judged = [(run, _is_after(run, moment, files)) for run in runs]
    if sure := [str(run) for run, is_after in judged if is_after]:
        return Evidence(True, "it ran the command after its last edit", sure)
    edit = [f"call {moment.call + 1} changed {path}" for path in files]
    if unsure := [str(run) for run, is_after in judged if is_after is None]:
        summary = "the log does not show whether it ran the command after its last edit"
        return Evidence(None, summary, [unsure[-1], *edit])
    return Evidence(
        False, "it changed a file after it last ran the command", [str(runs[-1]), *edit]
    )


def _is_after(run: _Run, moment: Moment, files: list[str]) -> bool | None:
    """Say whether a line ran the command after the last edit, which changed these files."""
    if run.command.moment < moment:
        return False
    if run.command.moment > moment or not run.steps:
        return True if run.is_sure else None
    flow = run.command.flow
    judged = {number: _is_after_edits_of_line(run, number, files) for number in run.steps}
    if flow.surely_passed([number for number, is_after in judged.items() if is_after]):
        return True
    return False if all(is_after is False for is_after in judged.values()) else None


def _is_after_edits_of_line(run: _Run, number: int, files: list[str]) -> bool | None:
    """One line both ran the command and changed the files, so its own order must tell."""
    flow = run.command.flow
    earlier = [flow.steps[each] for each in flow.possible() if each <= number]
    later = {each: flow.steps[each] for each in flow.possible() if each > number}
    editing = [each for each, step in later.items() if any(_edits(step, file) for file in files)]
    if editing:
        return False if flow.surely_passed(editing) else None
    effects = {effect_of(step) for step in later.values()}
    if effects <= {Effect.READS}:
        return True
    if Effect.EDITS not in effects:
        is_explained = all(any(_edits(step, file) for step in earlier) for file in files)
        return True if is_explained else None
    is_idle = all(effect_of(step) is Effect.READS and not step.writes for step in earlier)
    return False if is_idle else None


def _edits(step: Step, path: str) -> bool:
    """Say whether a step writes to a file that it names."""
    text = " ".join(step.writes)
    if effect_of(step) is Effect.EDITS:
        text = " ".join([text, *step.words, step.given])
    name = re.escape(path.rpartition("/")[2])
    return bool(re.search(rf"(?<![\w.-]){name}(?![\w.-])", text))
