"""Grading an answer, at its attempt or later from the record."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from harness.canonical import Json, pretty
from harness.record.attempt import TRANSCRIPT, Attempt
from harness.record.record import Record, add
from harness.study.checks import SCHEMA_CHECK, Answer, run_check, schema_check
from harness.study.code import StudyCodeError
from harness.study.design import Design
from harness.study.frozen import Frozen
from harness.study.grid import Case, Trial
from harness.study.time_limit import time_limit

BY_AMENDED = "by_amended_check"
_UNREADABLE = {"passed": False, "detail": "the answer does not fit the schema"}
REGRADE = "regrade"


@dataclass(frozen=True)
class _Subject:
    """An answer that awaits its checks."""

    trial: Trial
    source: Design
    text: str
    stored: bytes
    transcript: bytes | None
    fits_schema: bool

    def grade(self, name: str, design: Design, case: Case) -> Json:
        check = next((each for each in design.config.checks if each.name == name), None)
        needs_value = check is None or (check.reads_json and check.applies(case.cells))
        if needs_value and not self.fits_schema:
            return _UNREADABLE
        answer = self._answer(case)
        if check is None:
            grade: Json = design.code.call(run_check, design.code.all("check")[name], answer)
            return grade
        for kind in self.source.kinds:
            if check.kind in kind.check_kinds:
                return kind.grade(check.kind, self.source, self.trial, answer)
        return check.grade(answer)

    def _answer(self, case: Case) -> Answer:
        """A copy for each check, so that none can alter what the next one sees."""
        value = None if self.source.schema is None else json.loads(self.stored)["value"]
        told = json.loads(self.transcript) if self.transcript else None
        return Answer(self.text, dict(case.cells), self.trial.arm, self.trial.hop, value, told)


class Grader:
    """With the checks that a trial's phase began with, so that no figure mixes two answer keys.

    With `amended`, it uses the latest checks instead.
    """

    def __init__(self, frozen: Frozen, *, amended: bool = False) -> None:
        self._frozen, self._amended = frozen, amended
        self._seconds = frozen.design.config.limits.timeout_seconds
        self._schema_checks: dict[int, Callable[[str], tuple[Json, Json]]] = {}

    def _basis(self, trial: Trial) -> tuple[Design, Case]:
        if self._amended:
            return self._frozen.design, self._frozen.amended_case(trial)
        source = self._frozen.source(trial)
        return source, source.cases[trial.case]

    def warm_up(self, trial: Trial) -> None:
        """Load now whatever could fail to load, while no call depends on it."""
        source = self._frozen.source(trial)
        if source.schema is not None and source.number not in self._schema_checks:
            self._schema_checks[source.number] = schema_check(source.schema)
        self._basis(trial)[0].code.all("check")

    def failures(self, trial: Trial, status: str) -> Json:
        """For a trial that counts with no answer: every check that its case could have passed."""
        design, case = self._basis(trial)
        idle = {check.name for check in design.config.checks if not check.applies(case.cells)}
        return {
            name: {"passed": None if name in idle else False, "detail": status}
            for name in design.check_names
        }

    def grade(self, trial: Trial, text: str, transcript: bytes | None) -> tuple[Json, bytes]:
        """The grades and `answer.json`. Raises StudyCodeError if a check does, or never ends."""
        self.warm_up(trial)
        (design, case), source = self._basis(trial), self._frozen.source(trial)
        grades: Json = {}
        stored: Json = {"text": text}
        if source.schema is not None:
            with time_limit(self._seconds, SCHEMA_CHECK):
                grades[SCHEMA_CHECK], stored = self._schema_checks[source.number](text)
        for kind in design.kinds:
            for name in kind.own_checks():
                grades[name] = kind.grade(name, source, trial, Answer(text, {}))
        data = pretty(stored)
        sound = SCHEMA_CHECK not in grades or grades[SCHEMA_CHECK]["passed"]
        subject = _Subject(trial, source, text, data, transcript, sound)
        for name in _authored_checks(design):
            grades[name] = self._run(subject, name, design, case)
        return grades, data

    def _run(self, subject: _Subject, name: str, design: Design, case: Case) -> Json:
        """Where a check raises, its amended form stands in: otherwise it could never be mended."""
        latest = self._frozen.design
        try:
            with time_limit(self._seconds, name):
                return subject.grade(name, design, case)
        except StudyCodeError:
            if design is latest:
                raise
        mended: Json = {"passed": None}
        if name in _authored_checks(latest):
            mended = self._run(subject, name, latest, self._frozen.amended_case(subject.trial))
        return mended | {BY_AMENDED: True}


def _authored_checks(design: Design) -> list[str]:
    return [*(check.name for check in design.config.checks), *design.code_checks]


@dataclass(frozen=True)
class Regraded:
    answers: int
    changed: int
    """How many answers have grades that differ from their receipts."""
    path: str | None
    """The addition, unless there was nothing to add."""


def regrade(record: Record) -> Regraded:
    frozen = record.frozen
    frozen.authorise(frozen.sha256)
    grader, grades, changed = Grader(frozen, amended=True), {}, 0
    for trial, attempt in _counted(record):
        grades[attempt.path] = new = _grade(grader, trial, attempt)
        changed += {name: grade["passed"] for name, grade in new.items()} != attempt.checks
    earlier = record.additions.get(REGRADE, [])
    is_new = grades != earlier[-1].content["checks"] if earlier else changed
    path = add(frozen, REGRADE, {"checks": grades}).path if is_new or is_due(record) else None
    return Regraded(len(grades), changed, path)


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


def _grade(grader: Grader, trial: Trial, attempt: Attempt) -> Json:
    if not (answer := attempt.answer()):
        return grader.failures(trial, attempt.status)
    try:
        return grader.grade(trial, answer["text"], attempt.read(TRANSCRIPT))[0]
    except StudyCodeError as error:
        raise StudyCodeError(f"{error}, on {attempt.path}; nothing was recorded") from None
