"""One run of a task's tests, and whether it meets what the task requires.

Only a pass in the report counts, test by test. So a run that ends early, finds no tests or skips
some has not passed, whatever its exit code.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

from harness.drivers.masking import without_identity
from harness.kinds.agent.reports.junit import NODE_OWNER
from harness.kinds.agent.reports.result import FAILED, MISSING, PASSED, WORST_FIRST, Report, Result
from harness.kinds.agent.required import Required
from harness.kinds.agent.sandbox import Ran

_CANNOT_START = (126, 127)  # as sh exits
_INCIDENTAL = re.compile(r" \(line \d+\)|(?<= at 0x)[0-9a-f]{6,}|<workspace>/")
"""The parts of a test's name that change with the code's layout, or from run to run."""
_LONGEST_MESSAGE = 1500


class TestRun(NamedTuple):
    ran: Ran
    results: Mapping[str, Result] | None
    """By the name of the test. None if the study names no report."""
    fault: str | None = None
    """Why the report is missing or cannot be read."""
    unnamed_todos: int = 0

    @property
    def passing(self) -> tuple[str, ...]:
        return tuple(sorted(name for name, got in self.endings.items() if got == PASSED))

    @property
    def endings(self) -> dict[str, str]:
        return {name: result.ending for name, result in (self.results or {}).items()}

    @property
    def could_not_start(self) -> bool:
        return self.ran.exit_code in _CANNOT_START and not self.results

    def of(self, required: Required) -> dict[str, str]:
        """Return the ending of each test that counts."""
        endings = self.endings
        if required.names_none:
            return endings
        counted = {name: endings.get(name, MISSING) for name in required.tests}
        counted |= {name: endings[name] for name in required.if_present if name in endings}
        for start in required.families:
            names = [n for n in endings if n.startswith(start) and n not in required.excused]
            counted |= {name: endings[name] for name in names} or {f"{start}...": MISSING}
        return counted

    def unmet(self, required: Required) -> list[str]:
        """Name the tests that count and did not pass."""
        return [name for name, ending in self.of(required).items() if ending != PASSED]

    def shortfall(self, required: Required) -> str | None:
        """Return why it is no pass, or None if it is one."""
        if self.ran.limit:
            return f"the tests {self.ran.limit}"
        if self.results == {}:
            return f"no test was reported: {self.fault}" if self.fault else "no test was reported"
        if unmet := self.unmet(required):
            counted = len(self.of(required))
            why = f"{len(unmet):,} of {counted:,} tests did not pass, such as {unmet[0]}"
            return f"{why}; {self.fault}" if self.fault else why
        if (todos := self.unnamed_todos - required.unnamed_todos) > 0:
            return f"{todos:,} of the tests did not run, but were reported as todo"
        if required.names_none and self.ran.exit_code:
            return f"the tests exited with {self.ran.exit_code}"
        return self.fault if required.names_none else None

    def messages(self, required: Required) -> dict[str, str]:
        """Return what the report says of each failure that bears on the grade.

        A test is often missing because another entry failed, such as that of its file.
        """
        counted = self.of(required)
        explains_missing = MISSING in counted.values()
        return {
            name: result.message
            for name, result in (self.results or {}).items()
            if result.message
            and result.ending != PASSED
            and (name in counted or (explains_missing and result.ending == FAILED))
        }


def named_results(report: Report, masked: Callable[[str], str]) -> dict[str, Result]:
    """Give each result a name of its own. Where several would share one, the worst is the first."""
    sharing: dict[str, list[Result]] = defaultdict(list)
    for result in report.results:
        result = _without_local_paths(result, masked)
        owner = "" if result.owner in (NODE_OWNER, result.title) else result.owner
        name = _INCIDENTAL.sub("", "::".join(filter(None, (*result.suites, owner, result.title))))
        sharing[name].append(result)
    named = {}
    for name, results in sharing.items():
        results.sort(key=lambda result: WORST_FIRST.index(result.ending))
        named[name] = results[0]
        named |= {f"{name} #{number}": result for number, result in enumerate(results[1:], 2)}
    return named


def plainly_named_results(report: Report, masked: Callable[[str], str]) -> dict[str, Result]:
    """Name each result as format 2 did, by its class and title. The worst stands for its name."""
    named: dict[str, Result] = {}
    for result in sorted(report.results, key=lambda result: WORST_FIRST.index(result.ending)):
        result = _without_local_paths(result, masked)
        named.setdefault("::".join(filter(None, (result.owner, result.title))), result)
    return named


def _without_local_paths(result: Result, masked: Callable[[str], str]) -> Result:
    """A long message keeps its two ends, where runners put the cause.

    A test's name keeps any word that is also the user's name, as it must be alike on every machine.
    """
    message = without_identity(masked(result.message)) if result.message else ""
    if len(message) > _LONGEST_MESSAGE:
        half = _LONGEST_MESSAGE // 2
        message = f"{message[:half]}\n[...]\n{message[-half:]}"
    return result._replace(
        suites=tuple(map(masked, result.suites)),
        owner=masked(result.owner),
        title=masked(result.title),
        message=message,
    )
