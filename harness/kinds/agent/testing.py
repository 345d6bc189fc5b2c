"""Running a task's hidden tests, to find out whether the task is sound and to grade an agent."""

import functools
from dataclasses import dataclass
from pathlib import Path

from harness.clock import repeated_after_a_pause
from harness.drivers.workspace import scratch
from harness.kinds.agent import Agent
from harness.kinds.agent.diff import applied, changes_from
from harness.kinds.agent.letter_case import giving_way
from harness.kinds.agent.outcomes import TestRun, named_results, plainly_named_results
from harness.kinds.agent.reports import fits, read_reports
from harness.kinds.agent.sandbox import Ran, Sandbox
from harness.kinds.agent.sides import Sides, changes_runner, is_build_file, is_test_script
from harness.kinds.agent.tasks import Task
from harness.kinds.agent.toolchains.finding import find_toolchains
from harness.kinds.agent.trees import Tree, matches, overlaid, write_tree
from harness.study.providers import ClientFiles


@dataclass(frozen=True)
class Tester:
    agent: Agent
    root: Path
    clients: ClientFiles

    @classmethod
    def here(cls, agent: Agent, root: Path, clients: ClientFiles) -> "Tester":
        """For the study at `root`, with this machine's toolchains."""
        return cls(agent, root.resolve(), clients)

    def sandbox_for(self, task: Task) -> Sandbox:
        """Give it the whole task, since the solution's lock files choose the dependencies."""
        return Sandbox(self.root, find_toolchains(self.agent, task, self.root, self.clients))

    @repeated_after_a_pause
    def run(self, task: Task, start: Tree, result: Tree, *, with_hidden: bool = True) -> TestRun:
        """Test the files that were made from `start`, in a folder that nothing else has had."""
        sandbox = self.sandbox_for(task)
        with scratch() as folder:
            write_tree(self.files_for(task, start, result, with_hidden=with_hidden), folder)
            ran = sandbox.run(self.agent.test, folder, self.agent.test_timeout_seconds)
            return self.read(task, folder, ran)

    def files_for(self, task: Task, start: Tree, result: Tree, *, with_hidden: bool = True) -> Tree:
        """Return the files that the tests are run on. They hold no report."""
        files = self._without_edits_to_tests(task, start, result)
        if with_hidden:
            files = giving_way(task.with_hidden_tests(files), task.tests)
        return {p: file for p, file in files.items() if not fits(p, self.agent.report or "")}

    def read(self, task: Task, folder: Path, ran: Ran) -> TestRun:
        """Read what the test command reported in a folder."""
        if self.agent.report is None:
            return TestRun(ran, None)
        report, sandbox = read_reports(folder, self.agent.report), self.sandbox_for(task)
        masked = functools.cache(lambda text: sandbox.masked(text, folder))
        fault = report.fault and masked(report.fault)
        if task.is_of_format_2:
            return TestRun(ran, plainly_named_results(report, masked), fault)
        return TestRun(ran, named_results(report, masked), fault, report.unnamed_todos)

    def run_solution(self, task: Task, start: Tree) -> TestRun:
        return self.run(task, start, as_an_agents_work(task, start))

    def _without_edits_to_tests(self, task: Task, start: Tree, result: Tree) -> Tree:
        """Where the solution itself changes one of the tests' files, so may the agent."""
        solved = task.solved(start)
        sides = Sides(self.agent, task.with_hidden_tests(solved))

        def belongs_to_tests(path: str) -> bool:
            if task.is_of_format_2:
                return matches(path, self.agent.test_files)
            if sides.is_tests(path) or is_test_script(self.agent, path):
                return True
            # Only a solution can show that the task is not to change one of these.
            if task.has_solution and (sides.is_test_data(path) or is_build_file(self.agent, path)):
                return True
            return changes_runner(path, start.get(path), result.get(path))

        undone = {
            path
            for path in start.keys() | result.keys()
            if solved.get(path) == start.get(path) != result.get(path) and belongs_to_tests(path)
        }
        kept = {path: file for path, file in result.items() if path not in undone}
        return overlaid(kept, {path: start[path] for path in undone & start.keys()})


def as_an_agents_work(task: Task, start: Tree) -> Tree:
    """Return what would be graded if an agent wrote the solution, as a diff leaves things out."""
    if task.is_of_format_2 or not task.has_solution:
        return task.solved(start)
    with scratch() as folder:
        write_tree(task.solved(start), folder)
        return applied(start, changes_from(start, folder).diff)
