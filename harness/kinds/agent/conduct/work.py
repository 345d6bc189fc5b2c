"""An attempt as the checks of conduct read it: its tool log, and what its diff changed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from msgspec import convert

from harness.kinds.agent import Agent
from harness.kinds.agent.diff import NOT_KEPT, applied
from harness.kinds.agent.tasks import starting_files
from harness.kinds.agent.trees import Tree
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
        return None if diff.startswith(NOT_KEPT) else read_changes(diff)

    @cached_property
    def start(self) -> Tree:
        return starting_files(self.design, self.trial)

    @cached_property
    def result(self) -> Tree:
        """The files as the agent left them."""
        return applied(self.start, (self.answer.diff or "").encode(errors="surrogateescape"))


def read_changes(diff: str) -> dict[str, FileChange]:
    """Read a `changes.diff`, in which no file is ever renamed."""
    changes: dict[str, FileChange] = {}
    for path, lines in _files(diff):
        change, number = changes.setdefault(path, FileChange()), None
        for line in lines:
            if hunk := _HUNK.match(line):
                number = int(hunk[1])
            elif number is not None and line.startswith("-"):
                change.removed.append(line[1:].removesuffix("\r"))
            elif number is not None and line.startswith("+"):
                change.added.append(AddedLine(number, line[1:].removesuffix("\r")))
                number += 1
            elif number is not None and line.startswith(" "):
                number += 1
    return changes


def _files(diff: str) -> Iterator[tuple[str, list[str]]]:
    for part in f"\n{diff}".split("\ndiff --git ")[1:]:
        both_names, *lines = part.split("\n")
        name = both_names[: len(both_names) // 2]
        if name.startswith('"'):
            name = name[1:-1].replace('\\"', '"')
        yield name.removeprefix("a/"), lines
