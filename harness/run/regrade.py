"""Grading stored answers later. No call is made, and no grade replaced."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from harness import shipped
from harness.canonical import Json
from harness.errors import GraderError
from harness.record.additions import REGRADE, add
from harness.record.attempt import Attempt
from harness.record.record import Record
from harness.record.upgrades import outdated_checks
from harness.run.options import Options
from harness.study.code import StudyCodeError
from harness.study.design import Design
from harness.study.grade import Grades, grades_as_json, grades_from_json, marks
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
    """Finish the attempts whose grading failed, then grade every answer with the latest checks.

    An agent's hidden tests are run again.
    """
    from harness.run.engine import attempt_each

    frozen, waiting = record.frozen, ungraded(record)
    frozen.authorise(frozen.sha256)
    if waiting:
        attempt_each(record, waiting, Options())
    grades, changed = {}, 0
    for attempt, new in _graded_again(record, lambda *_: {}, amended=True):
        grades[attempt.path] = grades_as_json(new)
        if marks(new) != attempt.checks:
            changed += 1
    earlier = record.additions.get(REGRADE, [])
    is_new = _differ(frozen.design, grades, earlier[-1].content["checks"]) if earlier else changed
    path = add(frozen, REGRADE, {"checks": grades}).path if is_new or is_due(record) else None
    return Regraded(len(grades), changed, path, len(waiting))


def by_todays_checks(record: Record) -> dict[str, Grades]:
    """Return, by attempt, each grade that today's built-in checks give otherwise.

    An amendment stores these, so that one rule covers a phase that began under an earlier release.
    """
    frozen = record.frozen
    if (version := frozen.design.versions.checks) == shipped.CHECKS:
        return {}

    def unaffected(source: Design, trial: Trial, attempt: Attempt) -> Grades:
        outdated = outdated_checks(frozen, trial, version)
        return {name: grade for name, grade in attempt.grades().items() if name not in outdated}

    found = {}
    for attempt, grades in _graded_again(record, unaffected, amended=False):
        changed = {n: grade for n, grade in grades.items() if grade.passed != attempt.checks.get(n)}
        if changed:
            found[attempt.path] = changed
    return found


def ungraded(record: Record) -> list[Trial]:
    """Return the trials whose answer was paid for, and awaits its grade."""
    return [trial for key, trial in record.frozen.trials.items() if record.ungraded(key)]


def is_due(record: Record) -> bool:
    """Say whether a check has been amended, and some answer has not been graded with it."""
    frozen, done = record.frozen, record.additions.get(REGRADE, [])
    changes = (
        number
        for number, each in enumerate(frozen.amendments, 1)
        if each.post_hoc_checks or (done and each.regraded)
    )
    if not (last := max(changes, default=0)):
        return False
    is_recent = done and done[-1].manifest_sha256 in frozen.digests[last:]
    graded = done[-1].content["checks"] if is_recent else {}
    return any(t.source < last and each.path not in graded for t, each in _counted(record))


def _counted(record: Record) -> Iterator[tuple[Trial, Attempt]]:
    for key, trial in record.frozen.trials.items():
        yield from ((trial, attempt) for attempt in record.attempts(key) if attempt.counts)


def _differ(design: Design, new: Json, old: Json) -> bool:
    """Compare two regrades. Where checks run commands, only the marks count, as output varies."""
    if new.keys() != old.keys() or not any(kind.grades_slowly for kind in design.kinds):
        return new != old
    return any(marks(grades_from_json(new[p])) != marks(grades_from_json(old[p])) for p in new)


def _graded_again(
    record: Record, kept: Callable[[Design, Trial, Attempt], Grades], *, amended: bool
) -> Iterator[tuple[Attempt, Grades]]:
    """Grade each counted attempt again, but for the grades that `kept` picks from it."""
    from harness.run.grading import Grader
    from harness.study.worker import Workers

    frozen = record.frozen
    with Workers(frozen.design.config.limits.timeout_seconds) as workers:
        grader, run = Grader(frozen, workers, amended=amended), workers.new().run
        for trial, attempt in _counted(record):
            known = kept(frozen.source(trial), trial, attempt)
            answer, files = attempt.answer(), attempt.products()
            try:
                if answer:
                    given = trial, answer["text"], files
                    graded = grader.at_once(*given, known) or grader.grade(*given, run, known)
                else:
                    graded = grader.without_answer(trial, attempt.status, files, run, known)
            except (StudyCodeError, GraderError) as error:
                raise type(error)(f"{error}, on {attempt.path}; nothing was recorded") from None
            yield attempt, graded.grades | known
