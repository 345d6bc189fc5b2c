"""Finding out, before any call, whether tests that pass for the grader would fail for an agent.

A task is solved, and its tests are run in the CLI's own sandbox, as an agent that had just finished
would run them. The model is a script on this machine, so nothing hidden reaches a real one.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import anyio.to_thread

from harness.drivers.workspace import RunAsAgent, scratch_folder
from harness.kinds.agent import git
from harness.kinds.agent.outcomes import TestRun
from harness.kinds.agent.refusals import refusals
from harness.kinds.agent.required import Required
from harness.kinds.agent.sandbox import Ran
from harness.kinds.agent.tasks import Task, frozen_task, required_tests, starting_files
from harness.kinds.agent.testing import Tester
from harness.kinds.agent.trees import Tree, write_tree
from harness.study.design import Design
from harness.study.grid import Trial
from harness.study.worker import off_loop

_MOST_TASKS = 3
_SHOWN_CHARACTERS = 600


@dataclass(frozen=True)
class TestsAsAnAgent:
    tester: Tester
    design: Design
    trial: Trial
    """Its provider and arm are tried, on whichever of their tasks have the most tests."""
    hidden: tuple[Path, ...]
    """As in that trial's workspace."""

    async def why_they_fail(self, run: RunAsAgent) -> str | None:
        for trial in self._telling_trials():
            if why := await self._try(trial, run):
                return f"the tests of {trial.case} work for the grader, but not for an agent: {why}"
        return None

    def _telling_trials(self) -> list[Trial]:
        """Choose a few tasks that have, between them, as many files or classes of tests as can be.

        In a repository's history, the newest task usually has them all.
        """
        own = self.trial.provider, self.trial.arm
        trials = {t.case: t for t in self.design.grid.values() if (t.provider, t.arm) == own}
        names = {case: required_tests(self.design, case).tests for case in sorted(trials)}
        untried = {case: {name.rpartition("::")[0] for name in names[case]} for case in names}
        chosen: list[Trial] = []
        while not chosen or (any(untried.values()) and len(chosen) < _MOST_TASKS):
            best = max(untried, key=lambda case: (len(untried[case]), len(names[case])))
            chosen.append(trials[best])
            untried = {case: groups - untried[best] for case, groups in untried.items()}
        return chosen

    async def _try(self, trial: Trial, run: RunAsAgent) -> str | None:
        task, start = frozen_task(self.design, trial.case), starting_files(self.design, trial)
        required = required_tests(self.design, trial.case)
        agents = await self._run_as_agent(task, start, run)
        if not agents.shortfall(required):
            return None
        graders = await off_loop(self.tester.run_solution, task, start)
        if not task.has_solution:  # so only what passes as the task stands can be expected
            required = Required(graders.passing)
        if not graders.shortfall(required):
            why = agents.shortfall(required)
            return why and _with_cause(why, agents, required)
        if agents.could_not_start and not graders.could_not_start:
            return _with_cause("they cannot start", agents, required)
        return None

    async def _run_as_agent(self, task: Task, start: Tree, run: RunAsAgent) -> TestRun:
        agent, sandbox = self.tester.agent, self.tester.sandbox_for(task)
        tools = sandbox.toolchains
        async with scratch_folder(self.hidden) as scratch:
            bare = tools.workspace(scratch, 2, self.hidden)
            folder, home = bare.folder, bare.commands_home

            def lay_out() -> None:
                files = self._solved_files(task, start)
                write_tree(files, folder)
                git.init(folder)
                git.commit_working_files(folder, files)
                tools.furnish(folder, home)

            await anyio.to_thread.run_sync(lay_out)
            workspace = replace(bare, variables=tools.environment(folder, home))
            ended = await run(workspace, agent.test, agent.test_timeout_seconds)
            output = sandbox.masked(ended.output, folder).replace(str(scratch), "<scratch>")
            ran = Ran(ended.exit_code, output, "were stopped" if ended.exit_code is None else None)
            return self.tester.read(task, folder, ran)

    def _solved_files(self, task: Task, start: Tree) -> Tree:
        """A solution may add settings that the CLI would obey unconfined. They stay out."""
        files = self.tester.files_for(task, start, task.solved(start))
        refused = {path for path, _ in refusals(files, self.tester.clients)}
        return {path: file for path, file in files.items() if path not in refused}


def _with_cause(why: str, run: TestRun, required: Required) -> str:
    """Add the message of the test that `why` names, or else another, or else what was printed."""
    messages = run.messages(required)
    first = next(iter(messages.values()), run.ran.output)
    unmet = run.unmet(required)
    said = messages.get(unmet[0], first) if unmet else first
    printable = "".join(filter(str.isprintable, " ".join(said.split())))
    return f"{why} ({printable[-_SHOWN_CHARACTERS:]})" if printable else why
