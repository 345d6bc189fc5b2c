"""Holding a study to the toolchains that it was frozen with, until an amendment accepts others.

The freeze keeps each task's fingerprint. They describe a machine, and not what is asked, so they
are no part of the design's digest.
"""

import json
from contextlib import suppress
from pathlib import Path

from harness.canonical import pretty
from harness.errors import InputError
from harness.kinds.agent import Agent
from harness.kinds.agent.tasks import Task, frozen_task, frozen_tasks
from harness.kinds.agent.toolchains.finding import NotHereError, find_toolchains
from harness.kinds.agent.toolchains.fingerprints import fingerprint
from harness.study.design import Design
from harness.study.manifest import TOOLCHAINS
from harness.study.providers import ClientFiles


class Pins:
    """Each task's fingerprint as a design has it, and as it is now. Make one for each look."""

    def __init__(self, agent: Agent, root: Path, clients: ClientFiles, design: Design | None):
        self._agent, self._root, self._clients = agent, root, clients
        self._seen: dict[object, str | None] = {}
        self.by_task: dict[str, str] = {}
        """A study from before there were fingerprints has none, until it is amended."""
        if design and TOOLCHAINS in design.files:
            self.by_task = json.loads(design.files[TOOLCHAINS])

    def _now(self, task: Task) -> str | None:
        toolchains = find_toolchains(self._agent, task, self._root, self._clients)
        if (key := (*toolchains.readable, *toolchains.copied)) not in self._seen:
            self._seen[key] = fingerprint(toolchains)
        return self._seen[key]

    def renew(self, task: Task) -> None:
        """Accept what a task has now. An amendment made where that is absent changes nothing."""
        with suppress(NotHereError):
            if found := self._now(task):
                self.by_task[task.id] = found

    def has_changed(self, task: Task) -> bool:
        return task.id in self.by_task and self._now(task) != self.by_task[task.id]

    def as_files(self) -> dict[str, bytes]:
        return {TOOLCHAINS: pretty(self.by_task)} if self.by_task else {}


def any_has_changed(agent: Agent, design: Design) -> bool:
    """A toolchain that is absent has not changed. Its absence is refused where it is needed."""
    pins = Pins(agent, design.root, design.registry.client_files, design)
    names = pins.by_task.keys() & frozen_tasks(design).tasks.keys()
    with suppress(InputError):
        return any(pins.has_changed(frozen_task(design, name)) for name in sorted(names))
    return False


def check_unchanged(agent: Agent, source: Design, latest: Design, name: str) -> None:
    """Raise InputError unless a task's toolchains are those that the latest design was given."""
    pins = Pins(agent, source.root, source.registry.client_files, latest)
    if name in pins.by_task and pins.has_changed(frozen_task(source, name)):
        raise InputError(
            f"the toolchains of the task {name} have changed since the freeze, which could change "
            'its results. Undo that, or record it with `harness amend --why "..."`'
        )
