"""What a check makes of one answer."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from harness.canonical import Json

Mark = bool | float | None
"""A pass, a failure, a score from 0 to 1, or None where the check does not apply."""
_CANNOT_TELL = "cannot_tell"


class Grade(NamedTuple):
    """A mark, and what the check has to say about it. On disk the two share one JSON object."""

    passed: Mark
    details: Mapping[str, Any] = {}

    @classmethod
    def because(cls, passed: Mark, detail: str) -> "Grade":
        """Make a grade whose only detail is a few words for people."""
        return cls(passed, {"detail": detail})

    @classmethod
    def cannot_tell(cls, why: str) -> "Grade":
        """Make the grade of a check that applies, but that the record does not settle."""
        return cls(None, {"detail": why, _CANNOT_TELL: True})

    @classmethod
    def from_json(cls, stored: Json) -> "Grade":
        details = dict(stored)
        return cls(details.pop("passed"), details)

    def as_json(self) -> Json:
        return {"passed": self.passed, **self.details}

    @property
    def detail(self) -> str | None:
        """The few words for people, if it has them. A check in `study.py` may give any value."""
        detail = self.details.get("detail")
        return None if detail is None else str(detail)

    @property
    def evidence(self) -> list[str]:
        """The commands, files or lines that it rests on, if it lists them."""
        listed = self.details.get("evidence")
        return list(map(str, listed)) if isinstance(listed, list) else []

    @property
    def is_unknown(self) -> bool:
        return self.passed is None and _CANNOT_TELL in self.details

    def with_details(self, **more: object) -> "Grade":
        return Grade(self.passed, {**self.details, **more})


Grades = dict[str, Grade]
"""An answer's grades, by the name of the check."""


def grades_from_json(stored: Mapping[str, Json]) -> Grades:
    return {name: Grade.from_json(grade) for name, grade in stored.items()}


def grades_as_json(grades: Mapping[str, Grade]) -> dict[str, Json]:
    return {name: grade.as_json() for name, grade in grades.items()}


def marks(grades: Mapping[str, Grade]) -> dict[str, Mark]:
    """A check that could not tell has no mark, so that figures count it as unknown."""
    return {name: grade.passed for name, grade in grades.items() if not grade.is_unknown}
