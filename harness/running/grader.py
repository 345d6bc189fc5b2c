"""Grading an answer with the checks in force, at the attempt or later from the record."""

import json
from collections.abc import Callable

from harness.canonical import Json, compact, pretty
from harness.grading.answer import Answer, count_words, schema_check
from harness.study.code import Hook
from harness.study.design import SCHEMA_CHECK, WORD_LIMIT_CHECK
from harness.study.frozen import Frozen
from harness.study.grid import Trial

_UNREADABLE = {"passed": False, "detail": "the answer does not fit the schema"}


class Grader:
    def __init__(self, frozen: Frozen) -> None:
        self._frozen = frozen
        self.check_names = frozen.design.check_names
        self._schema_checks: dict[int, Callable[[str], tuple[Json, Json]]] = {}

    def warm_up(self, trial: Trial) -> None:
        """Load now whatever could fail to load, while no call depends on it."""
        source = self._frozen.source(trial)
        if source.schema is not None and source.number not in self._schema_checks:
            self._schema_checks[source.number] = schema_check(source.schema)
        self._frozen.design.code.all("check")

    def grade(self, trial: Trial, text: str, transcript: bytes | None) -> tuple[Json, bytes]:
        """The grades and `answer.json`. Raises StudyCodeError if a check of the study's does."""
        self.warm_up(trial)
        design, source = self._frozen.design, self._frozen.source(trial)
        grades: Json = {}
        stored: Json = {"text": text}
        if source.schema is not None:
            grades[SCHEMA_CHECK], stored = self._schema_checks[source.number](text)
        if words := source.hop(trial).words:
            count = count_words(text)
            grades[WORD_LIMIT_CHECK] = {"passed": count <= words, "words": count, "limit": words}
        data = pretty(stored)
        sound = SCHEMA_CHECK not in grades or grades[SCHEMA_CHECK]["passed"]
        cells = self._frozen.graded_case(trial).cells

        def answer() -> Answer:
            """A copy for each check, so that none can alter what the next one sees."""
            value = json.loads(data)["value"] if "value" in stored else None
            told = json.loads(transcript) if transcript else None
            return Answer(text, dict(cells), trial.arm, trial.hop, value, told)

        for check in design.config.checks:
            if not sound and (check.field or check.kind == "evidence"):
                grades[check.name] = _UNREADABLE
            elif check.kind == "evidence":
                grades[check.name] = _evidence(source.package(trial.case), stored.get("value"))
            else:
                grades[check.name] = check.grade(answer())
        for name, hook in design.code.all("check").items():
            grades[name] = design.code.call(_as_grade, hook, answer()) if sound else _UNREADABLE
        return grades, data


def _evidence(package: bytes | None, value: object) -> Json:
    if package is None:
        return {"passed": None, "detail": "the trial was sent no package"}
    from harness.grading.evidence import check_evidence

    return check_evidence(json.loads(package), value)


def _as_grade(check: Hook, answer: Answer) -> Json:
    result = check(answer)
    grade = result if isinstance(result, dict) else {"passed": result}
    if not isinstance(grade.get("passed", ...), bool | None):
        raise TypeError(
            f"the check {check.__name__} must return True, False, None, or a dict with one of "
            f"those under 'passed', not {type(grade.get('passed', result)).__name__}"
        )
    plain: Json = json.loads(compact(grade))
    return plain
