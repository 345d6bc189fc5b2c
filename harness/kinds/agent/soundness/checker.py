"""Checking a task: first whether it is fair, and then, by running its tests, whether it is sound.

Both are slow, so the runs and what was found are kept in the user's cache until the task changes.
An edit to its instruction needs no new run.
"""

import functools
import logging
import math
import os
import threading
from collections.abc import Callable, Mapping
from typing import TypeVar

from msgspec import convert, structs, to_builtins

from harness import shipped
from harness.drivers.executable import Cache
from harness.kinds.agent.arms import Arms
from harness.kinds.agent.fairness.faults import unfairness
from harness.kinds.agent.letter_case import clash_in
from harness.kinds.agent.outcomes import TestRun
from harness.kinds.agent.soundness.judging import Finding, Runs, disagree, judge
from harness.kinds.agent.soundness.suite import Suite
from harness.kinds.agent.tasks import PARTS, Task
from harness.kinds.agent.testing import Tester, as_an_agents_work
from harness.kinds.agent.toolchains.answers import exposed_answer
from harness.kinds.agent.toolchains.fingerprints import fingerprint
from harness.kinds.agent.trees import Tree, digest, is_in_lfs

RUNS = 2

T = TypeVar("T")


class Checker:
    """Several threads may use one at once."""

    def __init__(
        self, tester: Tester, arms: Arms, runs: int = RUNS, *, afresh: bool = False
    ) -> None:
        """`afresh` makes every run again, whatever the cache holds."""
        self._tester, self._arms, self._runs, self._afresh = tester, arms, runs, afresh
        self._cache = Cache(os.environ)
        self._first_run = threading.Lock()
        self._has_run = False

    def check(self, task: Task, instruction: str) -> Finding:
        if exposed := exposed_answer(task, self._tester.sandbox_for(task).toolchains):
            return Finding(exposed)
        if clash := clash_in(task, self._arms.starts(task.workspace).values()):
            return Finding(clash)

        def examine() -> Finding:
            if fault := unfairness(task, instruction, self._arms):
                return Finding(fault)
            return self._tested(task, instruction, basis)

        basis = self._basis(task)
        return self._recalled(self._key(task, instruction, basis), Finding, examine)

    def last_finding(self, task: Task, instruction: str) -> Finding | None:
        """Return what the cache holds of a task as it is now, if anything."""
        kept = self._cache.get(self._key(task, instruction, self._basis(task)))
        return convert(kept["found"], Finding) if kept else None

    def _basis(self, task: Task) -> object:
        """Return all that a run of a task's tests depends on, but for the arm."""
        trees = [digest(getattr(task, part)) for part in PARTS]
        toolchains = fingerprint(self._tester.sandbox_for(task).toolchains)
        settings = shipped.source_sha256(), self._tester.agent.how_tested
        return trees, task.deletes, task.deleted_tests, toolchains, settings

    def _key(self, task: Task, instruction: str, basis: object) -> object:
        starts = {arm: digest(start) for arm, start in self._arms.starts(task.workspace).items()}
        return "task", basis, starts, instruction, task.commit, task.obvious, self._arms.texts

    def _recalled(self, key: object, kind: type[T], make: Callable[[], T]) -> T:
        if not self._afresh and (kept := self._cache.get(key)):
            return convert(kept["found"], kind)
        made = make()
        self._cache.put(key, {"found": to_builtins(made)})
        return made

    def _tested(self, task: Task, instruction: str, basis: object) -> Finding:
        starts = self._arms.starts(task.workspace)

        def run(what: str, start: Tree, number: int) -> TestRun:
            key = "run", basis, what, digest(start), number
            return self._recalled(key, TestRun, lambda: self._run(task, what, start))

        after = (
            self._in_each_arm(starts, functools.partial(run, "after")) if task.has_solution else {}
        )
        before = self._in_each_arm(starts, functools.partial(run, "before"))
        first = next(iter(starts.values()))
        runs = Runs(before, after, functools.cache(lambda: run("without hidden tests", first, 0)))
        finding = judge(task, Suite(self._tester.agent, task), instruction, runs)
        if finding.fault and not finding.flaky and (cause := _likely_cause(task, first)):
            return structs.replace(finding, fault=f"{finding.fault}. {cause}")
        return finding

    def _in_each_arm(
        self, starts: Mapping[str, Tree], run: Callable[[Tree, int], TestRun]
    ) -> dict[str, list[TestRun]]:
        """Share the runs among the arms. If those disagree, each gets all, to tell why."""
        found: dict[str, list[TestRun]] = {arm: [] for arm in starts}

        def fill(count: int) -> None:
            for arm, runs in found.items():
                # One run that does not end is slow enough.
                while len(runs) < count and not any(each.ran.limit for each in runs):
                    runs.append(run(starts[arm], len(runs)))

        fill(math.ceil(self._runs / len(starts)))
        if disagree(each for runs in found.values() for each in runs):
            fill(self._runs)
        return found

    def _run(self, task: Task, what: str, start: Tree) -> TestRun:
        with self._first_run:
            if not self._has_run:
                if not self._afresh:
                    logging.getLogger("harness").warning(
                        "Running the tests of each new or changed task."
                    )
                self._tester.sandbox_for(task).prove()
                self._has_run = True
        if what == "after":
            return self._tester.run_solution(task, start)
        return self._tester.run(task, start, start, with_hidden=what == "before")


def _likely_cause(task: Task, start: Tree) -> str | None:
    """Name what the task lacks that its repository had, since its tests will not say."""
    solved, done = task.solved(start), as_an_agents_work(task, start)
    if lost := sorted(path for path in task.solution if done.get(path) != solved[path]):
        return f"An agent's diff would leave out {lost[0]}, as Git ignores it or it is too large"
    if pointers := [path for path, file in start.items() if is_in_lfs(file)]:
        return f"Its {pointers[0]} is only a pointer to Git LFS; copy the real file in"
    if ".gitmodules" in start:
        return "Its project has submodules, which are not in the workspace unless you copy them in"
    return None
