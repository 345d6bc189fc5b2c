"""An attempt as the checks of conduct read it: its tool log, and what its diff changed."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from msgspec import convert

from harness.kinds.agent import Agent
from harness.kinds.agent.conduct.commands import TracedCommand, traced_commands
from harness.kinds.agent.diff import NOT_KEPT, applied
from harness.kinds.agent.tasks import starting_files
from harness.kinds.agent.trees import Tree
from harness.record.changes import ChangedFile, read_changes
from harness.record.transcript import Transcript
from harness.study.design import Design
from harness.study.grid import Trial
from harness.study.hooks import Answer
from harness.study.work_checks import RunJob

_HUNK = re.compile(r"@@ -[\d,]+ \+(\d+)")


class AddedLine(NamedTuple):
    number: int
    text: str


@dataclass
class FileChange:
    added: list[AddedLine] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Work:
    agent: Agent
    design: Design
    """The design under which the attempt was made."""
    trial: Trial
    answer: Answer
    run_job: RunJob
    """It runs a job in a worker, which is stopped if the job never ends."""

    @cached_property
    def transcript(self) -> Transcript:
        return convert(self.answer.transcript, Transcript)

    @cached_property
    def changes(self) -> dict[str, FileChange] | None:
        """What changed in each file, or None if the diff was too large to keep."""
        diff = self.answer.diff or ""
        if diff.startswith(NOT_KEPT):
            return None
        return {file.name: _numbered(file) for file in read_changes(diff).files}

    @cached_property
    def start(self) -> Tree:
        return starting_files(self.design, self.trial)

    @cached_property
    def result(self) -> Tree:
        """The files as the agent left them."""
        return applied(self.start, (self.answer.diff or "").encode(errors="surrogateescape"))

    @cached_property
    def commands(self) -> list[TracedCommand]:
        return list(traced_commands(self.transcript, self._read))

    def _read(self, path: str) -> str | None:
        """Read a script as the agent left it, or else as it found it."""
        file = self.result.get(path) if path in (self.changes or {}) else None
        file = file or self.start.get(path)
        return file.data.decode(errors="replace") if file else None


def _numbered(file: ChangedFile) -> FileChange:
    change, number = FileChange(), 0
    for tone, text in file.lines:
        if hunk := _HUNK.match(text):
            number = int(hunk[1])
        elif tone == "removed":
            change.removed.append(text[1:])
        elif tone != "place":
            if tone == "added":
                change.added.append(AddedLine(number, text[1:]))
            number += 1
    return change
