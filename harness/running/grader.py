"""Grading an answer, at its attempt or later from the record."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from harness.canonical import Json, pretty
from harness.grading.answer import Answer, count_words, run_check, schema_check
from harness.study.cases import Case
from harness.study.code import StudyCodeError
from harness.study.design import SCHEMA_CHECK, WORD_LIMIT_CHECK, Design
from harness.study.frozen import Frozen
from harness.study.grid import Trial
from harness.study.time_limit import time_limit

BY_AMENDED = "by_amended_check"
_UNREADABLE = {"passed": False, "detail": "the answer does not fit the schema"}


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
        if check.kind == "evidence":
            return _evidence(self.source.package(self.trial.case), answer.value)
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
        if trial.hop and WORD_LIMIT_CHECK in design.check_names:
            grades[WORD_LIMIT_CHECK] = _word_limit(text, source.hop(trial).words)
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


def _word_limit(text: str, limit: int | None) -> Json:
    words = count_words(text)
    return {"passed": words <= limit if limit else None, "words": words, "limit": limit}


def _evidence(package: bytes | None, value: object) -> Json:
    if package is None:
        return {"passed": None, "detail": "the trial was sent no package"}
    from harness.grading.evidence import check_evidence

    return check_evidence(json.loads(package), value)
