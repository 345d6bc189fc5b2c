"""Whether a task can tell good work from none: it fails as it stands, and its solution passes.

The runs are slow, so what they found is kept in the user's cache until the task changes.
"""

import logging
import os
from collections.abc import Iterator

from msgspec import Struct, convert, to_builtins

from harness.drivers.executable import Cache
from harness.kinds.agent.tasks import Task
from harness.kinds.agent.testing import Tester, TestRun
from harness.kinds.agent.toolchains.answers import exposed_answer
from harness.kinds.agent.toolchains.fingerprints import fingerprint
from harness.kinds.agent.trees import Tree, digest, overlaid

RUNS = 2


class Finding(Struct, frozen=True):
    fault: str | None = None
    """Why the task is left out, if it is."""
    required: tuple[str, ...] = ()
    """The tests that pass with the solution."""
    failing: int = 0
    """How many of those fail without it."""
    flaky: bool = False
    output: str = ""
    """Of the run that shows the fault."""

    def verdict(self, task: Task) -> str:
        if self.fault:
            return f"left out: {self.fault}"
        if not task.solution:
            return "sound, though no solution proves that it can pass"
        counts = f", {self.failing:,} of {len(self.required):,} tests fail before the solution"
        return f"sound{counts if self.required else ''}"


class Checker:
    def __init__(self, tester: Tester, runs: int = RUNS) -> None:
        self._tester, self._runs = tester, runs
        self._cache = Cache(os.environ)
        self._has_spoken = self._is_proved = False

    def _key(self, task: Task) -> object:
        trees = list(map(digest, (task.workspace, task.tests, task.solution)))
        toolchains = fingerprint(self._tester.sandbox_for(task).toolchains)
        return "task", trees, self._tester.agent.how_tested, toolchains

    def recall(self, task: Task) -> Finding:
        if kept := self._cache.get(self._key(task)):
            return convert(kept, Finding)
        if not self._has_spoken:
            logging.getLogger("harness").warning("Running the tests of each new or changed task.")
            self._has_spoken = True
        return self.check(task)

    def check(self, task: Task) -> Finding:
        sandbox = self._tester.sandbox_for(task)
        if exposed := exposed_answer(task, sandbox.toolchains):
            return Finding(exposed)
        if not self._is_proved:
            sandbox.prove()
            self._is_proved = True
        key, solved = self._key(task), overlaid(task.workspace, task.solution)
        before = list(self._repeated(task, task.workspace))
        finding = _finding(before, list(self._repeated(task, solved)) if task.solution else [])
        self._cache.put(key, to_builtins(finding))
        return finding

    def _repeated(self, task: Task, result: Tree) -> Iterator[TestRun]:
        for _ in range(self._runs):
            yield (run := self._tester.run(task, task.workspace, result))
            if run.ran.limit:  # once is slow enough
                return


def _finding(before: list[TestRun], after: list[TestRun]) -> Finding:
    for runs in (after, before):
        if varying := _varying(runs):
            return Finding(f"it is flaky: {varying}", flaky=True)
    first = before[0]
    required = after[0].passing if after else ()
    if after and (why := after[0].shortfall(required)):
        return Finding(f"with its solution, {why}", output=after[0].ran.output)
    if first.could_not_start and not after:
        return Finding("its tests cannot start", output=first.ran.output)
    if not first.shortfall(required):
        fault = "its solution makes no failing test pass" if after else "it passes as it stands"
        return Finding(fault, output=(after or before)[0].ran.output)
    return Finding(None, required, len(set(required) - set(first.passing)))


def _varying(runs: list[TestRun]) -> str | None:
    passing = [set(run.passing) for run in runs]
    if names := sorted(set().union(*passing) - set.intersection(*passing or [set()])):
        more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
        return f"{', '.join(names[:3])}{more} passed in only some runs"
    if len({run.shortfall(run.passing) is None for run in runs}) > 1:
        return "it passed in only some runs"
    return None
