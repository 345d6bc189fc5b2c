"""Grading an answer, at its attempt or later from the record."""

import json
from collections.abc import Callable

from harness.canonical import Json, pretty
from harness.grading.answer import Answer, count_words, run_check, schema_check
from harness.study.cases import Case
from harness.study.code import StudyCodeError
from harness.study.design import SCHEMA_CHECK, WORD_LIMIT_CHECK, Design
from harness.study.frozen import Frozen
from harness.study.grid import Trial

BY_AMENDED = "by_amended_check"
_UNREADABLE = {"passed": False, "detail": "the answer does not fit the schema"}


class Grader:
    """With the checks that a trial's phase began with, so that no figure mixes two answer keys.

    With `amended`, it uses the latest checks instead.
    """

    def __init__(self, frozen: Frozen, *, amended: bool = False) -> None:
        self._frozen, self._amended = frozen, amended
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
        """The grades and `answer.json`. Raises StudyCodeError if a check of the study's does."""
        self.warm_up(trial)
        (design, case), source = self._basis(trial), self._frozen.source(trial)
        grades: Json = {}
        stored: Json = {"text": text}
        if source.schema is not None:
            grades[SCHEMA_CHECK], stored = self._schema_checks[source.number](text)
        if trial.hop and WORD_LIMIT_CHECK in design.check_names:
            grades[WORD_LIMIT_CHECK] = _word_limit(text, source.hop(trial).words)
        data = pretty(stored)
        sound = SCHEMA_CHECK not in grades or grades[SCHEMA_CHECK]["passed"]

        def answer() -> Answer:
            """A copy for each check, so that none can alter what the next one sees."""
            value = json.loads(data)["value"] if "value" in stored else None
            told = json.loads(transcript) if transcript else None
            return Answer(text, dict(case.cells), trial.arm, trial.hop, value, told)

        for check in design.config.checks:
            if not sound and check.reads_json and check.applies(case.cells):
                grades[check.name] = _UNREADABLE
            elif check.kind == "evidence":
                grades[check.name] = _evidence(source.package(trial.case), stored.get("value"))
            else:
                grades[check.name] = check.grade(answer())
        for name in design.code_checks:
            grades[name] = self._run(design, name, answer) if sound else _UNREADABLE
        return grades, data

    def _run(self, design: Design, name: str, answer: Callable[[], Answer]) -> Json:
        """Where a check raises, its amended form stands in: otherwise it could never be mended."""
        latest = self._frozen.design
        try:
            grade: Json = design.code.call(run_check, design.code.all("check")[name], answer())
        except StudyCodeError:
            if design is latest:
                raise
            mended = self._run(latest, name, answer) if name in latest.code_checks else {}
            return {"passed": None, **mended, BY_AMENDED: True}
        return grade


def _word_limit(text: str, limit: int | None) -> Json:
    words = count_words(text)
    return {"passed": words <= limit if limit else None, "words": words, "limit": limit}


def _evidence(package: bytes | None, value: object) -> Json:
    if package is None:
        return {"passed": None, "detail": "the trial was sent no package"}
    from harness.grading.evidence import check_evidence

    return check_evidence(json.loads(package), value)
