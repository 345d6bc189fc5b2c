"""One `[[checks]]` entry of the study file: what it expects of a case, and its grade."""

import importlib.util
import re
import sys
from collections.abc import Mapping
from typing import Annotated, Literal

from msgspec import Meta, structs

from harness.errors import InputError, how_to_install
from harness.settings import Finite, Settings
from harness.study.checks.comparisons import Compared
from harness.study.checks.table import BUILT_IN, BuiltIn
from harness.study.checks.values import as_text, compiled, field_of, last_match, list_items, quoted
from harness.study.grade import Grade
from harness.study.hooks import Answer

_FIRST_VERSION_WITH_LISTS = 2
_KEYS_OF_BUILT_IN = (
    *("column", "value", "field", "case_sensitive", "tolerance"),
    *("expected_pattern", "answer_pattern", "numbered_from"),
)


class Check(Settings, frozen=True):
    name: str
    kind: str
    column: str | None = None
    value: str | int | Finite | None = None
    field: str | None = None
    case_sensitive: bool = False
    tolerance: Annotated[float, Meta(ge=0, le=sys.float_info.max)] = 0
    expected_pattern: str | None = None
    answer_pattern: str | None = None
    numbered_from: Literal[0, 1] | None = None
    """For `choice`: the number that stands for option A, where the expected value is a number."""
    # The rest are for the checks of an agent's conduct.
    want: bool | None = None
    paths: tuple[str, ...] = ()
    when_changed: tuple[str, ...] = ()
    after_last_edit: bool = False

    @property
    def given_keys(self) -> list[str]:
        """The optional keys that are set to something other than their defaults."""
        optional = (field for field in structs.fields(self) if not field.required)
        return [field.name for field in optional if getattr(self, field.name) != field.default]

    def refuse_keys_but(self, *allowed: str) -> None:
        for key in self.given_keys:
            if key not in allowed:
                raise ValueError(f"the {self.kind} check takes no {key}")

    def vet_keys(self) -> None:
        """Vet a built-in check. Any other is vetted by its kind of trial."""
        if not self.is_built_in:
            return
        self.refuse_keys_but(*_KEYS_OF_BUILT_IN)
        if (self.column is None) == (self.value is None):
            raise ValueError(f"a {self.kind} check takes either a column or a value")
        if self.numbered_from is not None and self.kind != "choice":
            raise ValueError("only a choice check takes numbered_from")
        if self.kind == "math" and self.tolerance:
            raise ValueError('a math check takes no tolerance; kind = "number" does')
        patterns = {
            "expected_pattern": self.expected_pattern,
            "answer_pattern": self.answer_pattern,
        }
        for key, pattern in patterns.items():
            if pattern is not None and not compiled(pattern, f"{key}: ").groups:
                raise ValueError(f"{key}: put the part to keep in brackets, as in 'Answer: (.+)'")

    @property
    def is_built_in(self) -> bool:
        """Any other check belongs to a kind of trial, which grades it."""
        return self.kind in BUILT_IN

    @property
    def entry(self) -> BuiltIn:
        """The entry of a built-in check in the table."""
        return BUILT_IN[self.kind]

    @property
    def reads_json(self) -> bool:
        """Whether a check of the answer needs that answer to fit a schema."""
        return bool(self.field) or not self.is_built_in

    @property
    def may_never_end(self) -> bool:
        """Whether `wanted` and `grade` may run on without end, and so need a time limit."""
        if not self.is_built_in:
            return False
        has_pattern = self.entry.runs_pattern or bool(self.expected_pattern or self.answer_pattern)
        return has_pattern or self.needs_worker

    @property
    def needs_worker(self) -> bool:
        return self.is_built_in and self.entry.package is not None

    def require_library(self) -> None:
        """Raise InputError if a library that it needs is not installed."""
        package = self.entry.package if self.is_built_in else None
        if package and not importlib.util.find_spec(package.module):
            step = how_to_install(package.name + package.versions)
            raise InputError(f"the check {self.name} needs the {package.name} package; {step}")

    def expected(self, cells: Mapping[str, str]) -> str:
        """Return the cell or the value, as it was written."""
        return (cells.get(self.column, "") if self.column else as_text(self.value)).strip()

    def listed(self, cell: str) -> list[str] | None:
        """Return the items of a cell that is a list, or None if it is not one."""
        if not (self.column and self.entry.may_be_list(cell)):
            return None
        items = list_items(cell)
        return None if items is None else list(filter(None, items))

    def applies(self, cells: Mapping[str, str]) -> bool:
        if not self.is_built_in:
            return self.column is None or bool(self.expected(cells))
        cell = self.expected(cells)
        return bool(cell) and (self.entry.takes_empty_list or self.listed(cell) != [])

    def wanted(self, cells: Mapping[str, str]) -> list[str]:
        """Return the values that an answer may match. Raise ValueError if a pattern finds none."""
        cell = self.expected(cells)
        items = self.listed(cell)
        if not self.expected_pattern:
            return list(map(self._lettered, [cell] if items is None else items))
        parts = []
        for item in items or [cell]:
            if not (part := last_match(self.expected_pattern, item)):
                raise ValueError(f"expected_pattern finds nothing in {quoted(item)}")
            parts += self.listed(part) or [part]
        return list(map(self._lettered, parts))

    def _lettered(self, value: str) -> str:
        """Turn an option's number into its letter. pandas writes 2 as 2.0 beside a gap."""
        if self.numbered_from is None or not (number := re.fullmatch(r"(\d\d?)(?:\.0)?", value)):
            return value
        if not 0 <= (place := int(number[1]) - self.numbered_from) < 26:
            raise ValueError(f"{value} is no option's number, counting from {self.numbered_from}")
        return chr(ord("A") + place)

    def meaning(self, cases: list[Mapping[str, str]]) -> object:
        """Return a value that two checks share only if they grade these cases' answers alike."""
        return self, [self.expected(cells) for cells in cases]

    def has_changed_since(self, version: int, cells: Mapping[str, str]) -> bool:
        """Say whether that version of the checks may have graded this case by another rule."""
        if not self.is_built_in:
            return False
        if version < _FIRST_VERSION_WITH_LISTS and self.listed(self.expected(cells)) is not None:
            return True
        return version < self.entry.changed_in

    def grade(self, answer: Answer) -> Grade:
        if not self.applies(answer.case):
            return Grade.because(None, "the case gives nothing to compare with")
        try:
            text = as_text(field_of(answer.value, self.field)) if self.field else answer.text
        except LookupError:
            return Grade.because(False, f"the answer has no field {self.field}")
        part = last_match(self.answer_pattern, text) if self.answer_pattern else text
        if part is None:
            return Grade.because(False, "answer_pattern finds nothing in it")
        cell = self.expected(answer.case)
        whole_list = None if self.listed(cell) is None else cell
        wanted = self.wanted(answer.case)
        compared = Compared(part, wanted, whole_list, self.case_sensitive, self.tolerance)
        complaint = self.entry.complaint(compared)
        grade = Grade.because(False, complaint) if complaint else Grade(True)
        return grade.with_details(**self.entry.facts(compared))


def wanted_by_case(
    _: object, check: Check, cases: Mapping[str, Mapping[str, str]]
) -> dict[str, list[str]] | str:
    """Return each case's expected values, or the first fault. This can be a job for a worker."""
    wanted = {}
    for case, cells in cases.items():
        try:
            wanted[case] = check.wanted(cells)
            for each in wanted[case]:
                check.entry.vet(each)
        except ValueError as error:
            return f"case {case}: {error}"
    return wanted


def run_built_in(_: object, check: Check, answer: Answer) -> Grade:
    """Grade one answer. This is a job for a worker."""
    return check.grade(answer)
