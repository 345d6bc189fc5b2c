"""Running a task's hidden tests, to find out whether the task is sound and to grade an agent.

Only a pass in the JUnit report counts, test by test. So a run that ends early, finds no tests or
skips some has not passed, whatever its exit code.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from harness.drivers.workspace import scratch
from harness.kinds.agent import Agent
from harness.kinds.agent.reports import fits, read_reports
from harness.kinds.agent.reports.result import MISSING, PASSED, WORST_FIRST, Report
from harness.kinds.agent.sandbox import Ran, Sandbox
from harness.kinds.agent.tasks import Task
from harness.kinds.agent.toolchains.finding import find_toolchains
from harness.kinds.agent.trees import Tree, matches, overlaid, write_tree
from harness.study.providers import ClientFiles

_CANNOT_START = (126, 127)  # as sh exits


class TestRun(NamedTuple):
    ran: Ran
    results: Mapping[str, str] | None
    """By test. None if the study names no report."""

    @property
    def passing(self) -> tuple[str, ...]:
        return tuple(sorted(name for name, got in (self.results or {}).items() if got == PASSED))

    @property
    def could_not_start(self) -> bool:
        return self.ran.exit_code in _CANNOT_START and not self.results

    def of(self, required: Sequence[str]) -> dict[str, str]:
        """The result of each test that counts. If none is named, they all do."""
        results = self.results or {}
        return {name: results.get(name, MISSING) for name in required or results}

    def shortfall(self, required: Sequence[str]) -> str | None:
        """Why it is no pass, unless it is one."""
        if self.ran.limit:
            return f"the tests {self.ran.limit}"
        if self.results == {}:
            return "no test was reported"
        counted = self.of(required)
        if unmet := [name for name, result in counted.items() if result != PASSED]:
            return f"{len(unmet):,} of {len(counted):,} tests did not pass, such as {unmet[0]}"
        if not required and self.ran.exit_code:
            return f"the tests exited with {self.ran.exit_code}"
        return None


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

    def run(self, task: Task, start: Tree, result: Tree) -> TestRun:
        """Test the files that were made from `start`, in a folder that nothing else has had."""
        report, sandbox = self.agent.report, self.sandbox_for(task)
        files = overlaid(self._without_edits_to_tests(task, start, result), task.tests)
        files = {path: file for path, file in files.items() if not fits(path, report or "")}
        with scratch() as folder:
            write_tree(files, folder)
            ran = sandbox.run(self.agent.test, folder, self.agent.test_timeout_seconds)
            if report is None:
                return TestRun(ran, None)
            found = _endings(read_reports(folder, report)).items()
            return TestRun(ran, {sandbox.masked(name, folder): got for name, got in found})

    def run_solution(self, task: Task, start: Tree) -> TestRun:
        return self.run(task, start, overlaid(start, task.solution))

    def _without_edits_to_tests(self, task: Task, start: Tree, result: Tree) -> Tree:
        """Where the solution itself changes a test file, so may the agent."""
        changed = (
            path for path in start.keys() | result.keys() if start.get(path) != result.get(path)
        )
        undone = {path for path in changed if matches(path, self.agent.test_files)}
        undone -= {path for path, file in task.solution.items() if file != start.get(path)}
        kept = {path: file for path, file in result.items() if path not in undone}
        return overlaid(kept, {path: start[path] for path in undone & start.keys()})


def _endings(report: Report) -> dict[str, str]:
    """Each test's result, and the worst where two share a name."""
    results: dict[str, str] = {}
    for each in report.results:
        name = "::".join(filter(None, (each.owner, each.title)))
        results[name] = min(each.ending, results.get(name, PASSED), key=WORST_FIRST.index)
    return results
