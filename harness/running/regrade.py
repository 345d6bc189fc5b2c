"""Grading stored answers again with amended checks. No call is made, and no grade replaced."""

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
    """The addition, unless the record already had these grades."""


def regrade(root: Path) -> Regraded:
    with locks.alone(root):
        record = Record(frozen := Frozen(root)).verify()
        frozen.authorise(frozen.sha256)
        grader, grades, changed = Grader(frozen), {}, 0
        for attempt in record.every_attempt():
            trial = frozen.trials.get((attempt.provider, attempt.trial))
            if trial and attempt.counts:
                grades[attempt.path] = new = _grade(grader, trial, attempt)
                changed += {name: grade["passed"] for name, grade in new.items()} != attempt.checks
        earlier = record.additions.get(KIND, [])
        is_new = grades != earlier[-1].content["checks"] if earlier else changed
        path = add(frozen, KIND, {"checks": grades}).path if is_new else None
    return Regraded(len(grades), changed, path)


def _grade(grader: Grader, trial: Trial, attempt: Attempt) -> Json:
    if not (answer := attempt.answer()):
        return {name: {"passed": False, "detail": attempt.status} for name in grader.check_names}
    try:
        return grader.grade(trial, answer["text"], attempt.read(TRANSCRIPT))[0]
    except StudyCodeError as error:
        raise StudyCodeError(f"{error}, on {attempt.path}; nothing was recorded") from None
