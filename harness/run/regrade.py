"""Grading stored answers later. No call is made, and no grade replaced."""

from collections.abc import Iterator
from dataclasses import dataclass

from harness.record.additions import REGRADE, add
from harness.record.attempt import Attempt
from harness.record.receipt import Grades
from harness.record.record import Record
from harness.run.start import Options
from harness.study.code import StudyCodeError
from harness.study.grid import Trial


@dataclass(frozen=True)
class Regraded:
    answers: int
    changed: int
    """How many answers have grades that differ from their receipts."""
    path: str | None
    """The addition, unless there was nothing to add."""
    graded_later: int
    """How many answers had been saved with no grade, and now have one."""


def regrade(record: Record) -> Regraded:
    """Finish the attempts whose grading failed, then grade every answer with the latest checks."""
    from harness.run.engine import attempt_each

    frozen, waiting = record.frozen, ungraded(record)
    frozen.authorise(frozen.sha256)
    if waiting:
        attempt_each(record, waiting, Options())
    grades, changed = {}, 0
    for attempt, new in _graded_again(record):
        grades[attempt.path] = new
        changed += {name: grade["passed"] for name, grade in new.items()} != attempt.checks
    earlier = record.additions.get(REGRADE, [])
    is_new = grades != earlier[-1].content["checks"] if earlier else changed
    path = add(frozen, REGRADE, {"checks": grades}).path if is_new or is_due(record) else None
    return Regraded(len(grades), changed, path, len(waiting))


def ungraded(record: Record) -> list[Trial]:
    """The trials whose answer was paid for, and awaits its grade."""
    return [trial for key, trial in record.frozen.trials.items() if record.ungraded(key)]


def is_due(record: Record) -> bool:
    """Whether a check has been amended, and some answer has not been graded with it."""
    frozen, done = record.frozen, record.additions.get(REGRADE, [])
    changes = (number for number, each in enumerate(frozen.amendments, 1) if each.post_hoc_checks)
    if not (last := max(changes, default=0)):
        return False
    is_recent = done and done[-1].manifest_sha256 in frozen.digests[last:]
    graded = done[-1].content["checks"] if is_recent else {}
    return any(t.source < last and each.path not in graded for t, each in _counted(record))


def _counted(record: Record) -> Iterator[tuple[Trial, Attempt]]:
    for key, trial in record.frozen.trials.items():
        yield from ((trial, attempt) for attempt in record.attempts(key) if attempt.counts)


def _graded_again(record: Record) -> Iterator[tuple[Attempt, Grades]]:
    from harness.run.grading import Grader
    from harness.study.worker import Workers

    with Workers(record.frozen.design.config.limits.timeout_seconds) as workers:
        grader, run = Grader(record.frozen, workers, amended=True), workers.new().run
        for trial, attempt in _counted(record):
            if not (answer := attempt.answer()):
                yield attempt, grader.failures(trial, attempt.status)
                continue
            told = trial, answer["text"], attempt.products()
            try:
                if not (graded := grader.at_once(*told)):
                    receipt = attempt.receipt()
                    graded = grader.grade(*told, run, receipt.checks if receipt else None)
            except StudyCodeError as error:
                raise StudyCodeError(f"{error}, on {attempt.path}; nothing was recorded") from None
            yield attempt, graded.checks
