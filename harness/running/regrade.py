"""Grading stored answers again with amended checks. No call is made, and no grade replaced."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.canonical import Json
from harness.record import locks
from harness.record.additions import add
from harness.record.attempt import TRANSCRIPT, Attempt
from harness.record.record import Record
from harness.running.grader import Grader
from harness.study.code import StudyCodeError
from harness.study.frozen import Frozen
from harness.study.grid import Trial

KIND = "regrade"


@dataclass(frozen=True)
class Regraded:
    answers: int
    changed: int
    """How many answers have grades that differ from their receipts."""
    path: str | None
    """The addition, unless there was nothing to add."""


def regrade(root: Path) -> Regraded:
    with locks.alone(root):
        record = Record(frozen := Frozen(root)).verify()
        frozen.authorise(frozen.sha256)
        grader, grades, changed = Grader(frozen, amended=True), {}, 0
        for trial, attempt in _counted(record):
            grades[attempt.path] = new = _grade(grader, trial, attempt)
            changed += {name: grade["passed"] for name, grade in new.items()} != attempt.checks
        earlier = record.additions.get(KIND, [])
        is_new = grades != earlier[-1].content["checks"] if earlier else changed
        path = add(frozen, KIND, {"checks": grades}).path if is_new or is_due(record) else None
    return Regraded(len(grades), changed, path)


def is_due(record: Record) -> bool:
    """Whether a check has been amended, and some answer has not been graded with it."""
    frozen, done = record.frozen, record.additions.get(KIND, [])
    changes = (number for number, each in enumerate(frozen.amendments, 1) if each.post_hoc_checks)
    if not (last := max(changes, default=0)):
        return False
    is_recent = done and done[-1].manifest_sha256 in frozen.digests[last:]
    graded = done[-1].content["checks"] if is_recent else {}
    return any(t.source < last and each.path not in graded for t, each in _counted(record))


def _counted(record: Record) -> Iterator[tuple[Trial, Attempt]]:
    for key, trial in record.frozen.trials.items():
        yield from ((trial, attempt) for attempt in record.attempts(key) if attempt.counts)


def _grade(grader: Grader, trial: Trial, attempt: Attempt) -> Json:
    if not (answer := attempt.answer()):
        return grader.failures(trial, attempt.status)
    try:
        return grader.grade(trial, answer["text"], attempt.read(TRANSCRIPT))[0]
    except StudyCodeError as error:
        raise StudyCodeError(f"{error}, on {attempt.path}; nothing was recorded") from None
