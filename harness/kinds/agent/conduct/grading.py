"""From the evidence to a grade: whether a check applies, and whether its statement should hold."""

from collections.abc import Mapping

from harness.errors import GraderError
from harness.kinds.agent.conduct.files import NO_DIFF
from harness.kinds.agent.conduct.patterns import fitting
from harness.kinds.agent.conduct.table import STATEMENTS
from harness.kinds.agent.conduct.work import Work
from harness.study.checks.check import Check
from harness.study.checks.values import quoted
from harness.study.grade import Grade

# pandas writes 1 as 1.0 in a column that has a gap.
_YES, _NO = ("true", "yes", "y", "1", "1.0"), ("false", "no", "n", "0", "0.0")


def grade_conduct(check: Check, work: Work) -> Grade:
    if not check.applies(work.answer.case):
        return Grade.because(None, f"the case leaves {check.column} blank")
    if work.answer.transcript is None or work.answer.diff is None:
        raise GraderError("the attempt has no transcript.json or no changes.diff")
    if check.when_changed:
        if work.changes is None:
            return Grade.cannot_tell(NO_DIFF.summary)
        if not fitting(work.changes, check.when_changed):
            return Grade.because(None, "it changed no file that fits when_changed")
    evidence = STATEMENTS[check.kind].find(check, work)
    if evidence.holds is None:
        return Grade.cannot_tell(evidence.summary).with_details(evidence=evidence.listed())
    grade = Grade.because(evidence.holds == is_wanted(check, work.answer.case), evidence.summary)
    return grade.with_details(holds=evidence.holds, evidence=evidence.listed())


def is_wanted(check: Check, cells: Mapping[str, str]) -> bool:
    """Say whether the statement should hold in a case. Raise ValueError if its cell is unclear."""
    if check.column is None:
        return check.want is not False
    cell = check.expected(cells)
    if (wanted := yes_or_no(cell)) is None:
        raise ValueError(f"{check.column} is {quoted(cell)}; write yes or no, or leave it blank")
    return wanted


def yes_or_no(cell: str) -> bool | None:
    """Read a cell as people write one, or return None if it says neither."""
    word = cell.strip().lower()
    return word in _YES if word in (*_YES, *_NO) else None


def describe(check: Check) -> str:
    """Say in a sentence what passing means."""
    statement = STATEMENTS[check.kind]
    paths = _either(check.paths) if check.paths else "any file"
    text = statement.denied if check.want is False else statement.affirmed
    text = text.format(value=f"\u201c{check.value}\u201d", paths=paths)
    if check.after_last_edit:
        text += " after its last edit"
    if check.column:
        text += f" if the case's \u201c{check.column}\u201d is yes, and not if it is no"
    if check.when_changed:
        text += f". This applies only where it changes {_either(check.when_changed)}"
    return f"{text}."


def _either(patterns: tuple[str, ...]) -> str:
    return " or ".join(f"\u201c{pattern}\u201d" for pattern in patterns)
