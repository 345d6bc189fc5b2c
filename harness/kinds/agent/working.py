"""A study's tasks as its working folder has them, for the commands that come before a freeze."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from harness.errors import InputError
from harness.kinds.agent import Agent
from harness.kinds.agent.arms import Arms
from harness.kinds.agent.soundness.checker import RUNS, Checker
from harness.kinds.agent.tasks import INSTRUCTION, Task, read_task, task_ids
from harness.kinds.agent.testing import Tester
from harness.kinds.agent.withholding import Withholder
from harness.plurals import first_few
from harness.settings import nearest
from harness.study.config import Config
from harness.study.inputs import Inputs
from harness.study.providers import ClientFiles


class WorkingTasks:
    def __init__(self, root: Path, config: Config, agent: Agent, clients: ClientFiles) -> None:
        self.root, self.config, self.agent, self.clients = root, config, agent, clients
        self.withholder = Withholder(root, agent, config.files)
        self._inputs = Inputs(root, {})

    def named(self, starts: Sequence[str] | None) -> list[str]:
        """Return the tasks whose ids these are, or begin with. If there are none, return all."""
        if not (known := task_ids(self.root, self.agent.tasks)):
            raise InputError(
                f"there are no tasks in {self.agent.tasks}/; try `harness tasks from-git REPO`"
            )
        return list(dict.fromkeys(_one_of(known, start) for start in starts)) if starts else known

    def read(self, name: str) -> Task:
        """Return a task as a freeze would keep it."""
        return self.withholder.task(read_task(self.root, self.agent.tasks, name, self.agent.remove))

    def instruction(self, name: str) -> str:
        file = f"{self.agent.tasks}/{name}/{INSTRUCTION}"
        return self._inputs.text(file, f"task {name}", self.config.encoding)

    @cached_property
    def arms(self) -> Arms:
        return Arms.in_working_copy(self.config, self._inputs, self.withholder)

    def checker(self, runs: int = RUNS, *, afresh: bool = False) -> Checker:
        tester = Tester.here(self.agent, self.root, self.clients)
        return Checker(tester, self.arms, runs, afresh=afresh)

    def was_found_unsound(self, task: Task, instruction: str) -> bool:
        """Say whether an earlier check left it out, as it is now. No test is run."""
        try:
            found = self.checker().last_finding(task, instruction)
        except InputError:  # its toolchains are not set up, so it cannot have been checked
            return False
        return bool(found and found.fault)


def _one_of(known: Sequence[str], start: str) -> str:
    start = start.rstrip("/").rpartition("/")[2]  # as a shell completes the task's folder
    fitting = [start] if start in known else [name for name in known if name.startswith(start)]
    if not fitting:
        raise InputError(f"there is no task {start!r}; {nearest(start, known)}")
    if len(fitting) > 1:
        raise InputError(
            f"{start!r} is the start of several tasks: {', '.join(first_few(fitting, 5))}"
        )
    return fitting[0]
