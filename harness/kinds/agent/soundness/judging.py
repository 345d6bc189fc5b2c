"""From the runs of a task's tests to what was found: a fault, or what the task requires.

A test is required if every right fix would have it, and it passes with the solution. A hidden test
that does not pass with the solution leaves the task out, since without it half a fix could pass.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from harness.kinds.agent.outcomes import TestRun
from harness.kinds.agent.reports.result import FAILED, PASSED, SKIPPED, Result
from harness.kinds.agent.required import Required
from harness.kinds.agent.soundness.suite import Suite, is_spelt_out
from harness.kinds.agent.source.lines import wording
from harness.kinds.agent.tasks import Task
from harness.plurals import first_few

_CANNOT_LOAD = re.compile(r"ImportError|ModuleNotFound|Cannot find (?:module|package)|not found")


class Finding(Struct, frozen=True):
    fault: str | None = None
    """Why the task is left out, if it is."""
    required: Required = Required()
    counted: int = 0
    """How many tests count with the solution."""
    failing: int = 0
    """How many of those fail without it."""
    flaky: bool = False
    output: str = ""
    """Of the run that shows the fault."""
    uncounted: Mapping[str, str] = {}
    """The hidden or unsteady tests that a sound task does without, each with the reason."""

    def verdict(self, task: Task) -> str:
        if self.fault:
            return f"left out: {self.fault}"
        if not task.has_solution:
            return "sound, though no solution proves that it can pass"
        if not self.counted:
            return "sound"
        return f"sound, {self.failing:,} of {self.counted:,} tests fail before the solution"

    def notes(self) -> Iterator[str]:
        """Say which tests do not count, in one sentence for each reason."""
        for why in dict.fromkeys(self.uncounted.values()):
            names = [name for name, reason in self.uncounted.items() if reason == why]
            yield f"the grade does without {', '.join(first_few(names, 3))}: {why}"


class Runs(NamedTuple):
    """The runs of a task's tests, by the arm that they were made in."""

    before: Mapping[str, Sequence[TestRun]]
    after: Mapping[str, Sequence[TestRun]]
    """With the solution. Empty if the task has none."""
    without_hidden: Callable[[], TestRun]
    """Runs the workspace as it stands, for the rare result that nothing else explains."""


def judge(task: Task, suite: Suite, instruction: str, runs: Runs) -> Finding:
    if not runs.after:
        return _without_solution(runs.before)
    return _Judge(task, suite, instruction, runs).finding()


def disagree(runs: Iterable[TestRun]) -> bool:
    """Say whether some runs ended differently, which is chance or else an effect of their arms."""
    every = list(runs)
    return bool(_unsteady(every)) or len({_is_whole(run) for run in every}) > 1


def _flat(runs: Mapping[str, Sequence[TestRun]]) -> list[TestRun]:
    return [run for each in runs.values() for run in each]


def _is_whole(run: TestRun) -> bool:
    """Say whether a run reported tests, or exited 0 where that is all there is to go by."""
    return not run.ran.limit and (
        run.ran.exit_code == 0 if run.results is None else bool(run.results)
    )


def _unsteady(runs: Sequence[TestRun]) -> list[str]:
    """Return the tests that passed in one run, and ended otherwise in another."""
    passed = {name for run in runs for name in run.passing}
    others = {name for run in runs for name, ending in run.endings.items() if ending != PASSED}
    return sorted(passed & others)


def _flaky(names: Sequence[str]) -> Finding:
    what = ", ".join(first_few(names, 3)).replace(", and ", " and ") or "it"
    return Finding(f"it is flaky: {what} passed in only some runs", flaky=True)


def _in_arm(arm: str, runs: Mapping[str, Sequence[TestRun]]) -> str:
    return f"in the arm {arm}, " if len(runs) > 1 else ""


def _output(run: TestRun, names: Iterable[str] = ()) -> str:
    messages = (run.results[name].message for name in names if run.results and name in run.results)
    return "\n".join(filter(None, (run.ran.output.rstrip(), next(filter(None, messages), ""))))


def _without_solution(before: Mapping[str, Sequence[TestRun]]) -> Finding:
    for arm, runs in before.items():
        if disagree(runs):
            return _flaky(_unsteady(runs))
        if runs[0].could_not_start:
            return Finding("its tests cannot start", output=runs[0].ran.output)
        if not runs[0].shortfall(Required()):
            is_everywhere = not any(run.shortfall(Required()) for run in _flat(before))
            where = "" if is_everywhere else _in_arm(arm, before)
            return Finding(f"{where}it passes as it stands", output=runs[0].ran.output)
    return Finding()


class _Judge:
    def __init__(self, task: Task, suite: Suite, instruction: str, runs: Runs) -> None:
        self._task, self._suite, self._runs = task, suite, runs
        self._instruction = instruction
        self._before, self._after = _flat(runs.before), _flat(runs.after)
        self._uncounted: dict[str, str] = {}

    def finding(self) -> Finding:
        fault = self._broken_run() or self._unsteady_tests() or self._unmet_hidden_tests()
        if fault:
            return fault
        required = self._required()
        fault = self._falls_short_somewhere(required) or self._passes_unsolved(required)
        if fault:
            return fault
        counted = self._after[0].of(required)
        failing = counted.keys() & _not_passed(self._before[0], required, counted)
        return Finding(None, required, len(counted), len(failing), uncounted=self._uncounted)

    def _broken_run(self) -> Finding | None:
        for arm, runs in self._runs.after.items():
            if not (broken := [run for run in runs if not _is_whole(run)]):
                continue
            if len(broken) < len(runs):
                return _flaky(())
            where = _in_arm(arm, self._runs.after) if any(map(_is_whole, self._after)) else ""
            why = broken[0].shortfall(Required())
            return Finding(f"{where}with its solution, {why}", output=broken[0].ran.output)
        return None

    def _unsteady_tests(self) -> Finding | None:
        """An old test that is flaky is only set aside, since it says nothing of this task."""
        flaky = []
        for runs in (*self._runs.after.values(), *self._runs.before.values()):
            for name in _unsteady(runs):
                result = next(
                    run.results[name] for run in runs if name in (run.results or {}) if run.results
                )
                if self._is_old(result):
                    self._uncounted[name] = "it passed in only some runs"
                else:
                    flaky.append(name)
        if flaky:
            return _flaky(list(dict.fromkeys(flaky)))
        for name in _unsteady(self._after):
            for arm, runs in self._runs.after.items():
                if name not in self._uncounted and name not in runs[0].passing:
                    why = f"in the arm {arm}, the test {name} fails even with its solution"
                    return Finding(why, output=_output(runs[0], [name]))
        return None

    def _is_old(self, result: Result) -> bool:
        defined = self._suite.definitions(result)
        return bool(defined) and not any(test in self._suite.touched for test in defined)

    def _unmet_hidden_tests(self) -> Finding | None:
        run = max(self._after, key=lambda run: len(run.passing))
        results = run.results or {}
        for name, result in results.items():
            if result.ending != PASSED and self._is_needed(name, result):
                ended = "is skipped here" if result.ending == SKIPPED else "fails here"
                cause = result.message.strip().rpartition("\n")[2].removeprefix("E ").strip()
                why = f"the hidden test {name} {ended}, even with its solution"
                return Finding(
                    f"{why}: {cause[:200]}" if cause else why, output=_output(run, [name])
                )
        reported = {test for each in results.values() for test in self._suite.definitions(each)}
        # A runner of the study's own may give its tests other names.
        for test in self._suite.touched if reported else ():
            if test not in reported:
                why = f"the hidden test {test.title}, in {test.path}, is not run here"
                return Finding(why, output=run.ran.output)
        return None

    def _is_needed(self, name: str, result: Result) -> bool:
        """Say whether a test that does not pass with the solution is one that the task adds."""
        suite, defined = self._suite, self._suite.definitions(result)
        is_turned_off = result.ending == SKIPPED and any(test.is_off for test in defined)
        if result.is_expected or is_turned_off or name in self._uncounted:
            return False
        if defined:
            return any(test in suite.touched and not suite.is_budget(test) for test in defined)
        if suite.is_of_hidden_file(result):
            return True
        if suite.is_inline(result) or not self._task.tests:
            return False
        if name in self._runs.without_hidden().endings:
            return False
        has_run = result.ending == FAILED and not (
            result.is_error or _CANNOT_LOAD.search(result.message)
        )
        if has_run and not self._task.commit:  # whoever wrote the task may have meant it so
            self._uncounted[name] = "it fails even with the solution"
            return False
        return True

    def _required(self) -> Required:
        first = self._after[0]
        if first.results is None:
            return Required()
        tests: list[str] = []
        if_present: list[str] = []
        families: set[str] = set()
        for name, result in self._passing_results():
            if self._suite.is_inline(result):
                fails_before = all(run.endings.get(name) == FAILED for run in self._before)
                (tests if fails_before else if_present).append(name)
            elif self._has_own_name(name, result):
                tests.append(name)
            else:
                families.add(_family(name, result))
        unmet = (n for run in self._after for n, ending in run.endings.items() if ending != PASSED)
        excused = [n for n in {*unmet, *self._uncounted} if n.startswith(tuple(families))]
        return Required(
            tuple(sorted(tests)),
            tuple(sorted(if_present)),
            tuple(sorted(families)),
            tuple(sorted(excused)),
            first.unnamed_todos,
        )

    def _passing_results(self) -> Iterator[tuple[str, Result]]:
        results = {name: each for run in self._after for name, each in (run.results or {}).items()}
        for name, result in results.items():
            if any(map(self._suite.is_budget, self._suite.definitions(result))):
                self._uncounted[name] = "the commit only moved its limits to fit its own solution"
            if result.ending == PASSED and name not in self._uncounted:
                yield name, result

    def _has_own_name(self, name: str, result: Result) -> bool:
        """Say whether a test would have this name whatever the fix, and whatever chance brings."""
        variable = name.removeprefix(_family(name, result))
        is_plain = any(name.endswith(test.title) for test in self._suite.definitions(result))
        if is_plain:
            return True
        if not all(name in (run.results or {}) for run in self._after):
            return False
        if all(name in (run.results or {}) for run in self._before):
            return True
        stated = wording(self._instruction.replace("_", " ")).split()
        return is_spelt_out(variable, self._suite.words) or is_spelt_out(variable, stated)

    def _falls_short_somewhere(self, required: Required) -> Finding | None:
        if self._after[0].results is not None and required.names_none:
            why = self._after[0].shortfall(required) or "no test of the task's own was reported"
            return Finding(
                f"with its solution, {why}", output=_output(self._after[0], self._after[0].endings)
            )
        for arm, runs in self._runs.after.items():
            reasons = [run.shortfall(required) for run in runs]
            if all(reasons):
                where = _in_arm(arm, self._runs.after)
                output = _output(runs[0], runs[0].messages(required))
                return Finding(f"{where}with its solution, {reasons[0]}", output=output)
            if any(reasons):
                return _flaky(())
        return None

    def _passes_unsolved(self, required: Required) -> Finding | None:
        for arm, runs in self._runs.before.items():
            reasons = [run.shortfall(required) for run in runs]
            if not any(reasons):
                is_everywhere = not any(run.shortfall(required) for run in self._before)
                where = "" if is_everywhere else _in_arm(arm, self._runs.before)
                why = f"{where}its solution makes no failing test pass"
                return Finding(why, output=self._after[0].ran.output)
            if not all(reasons):
                return _flaky(())
        return None


def _not_passed(run: TestRun, required: Required, counted: Iterable[str]) -> set[str]:
    passed = set(run.passing)
    return {name for name in counted if name not in passed and name not in required.if_present}


def _family(name: str, result: Result) -> str:
    """Return the start of a test's name, up to where a runner puts the values that it ran with."""
    title = name.rfind(result.title) if result.title in name else name.rfind("::") + 2
    start = max(title, 0) if "::" in name else 0
    if found := re.match(r"[^\s\[/]+[\[/]|.* > ", name[start:]):
        return name[: start + found.end()]
    return name[:start]
