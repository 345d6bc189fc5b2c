"""How one trial stands, in a word and in full, and what each measure makes of it."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from harness.analysis.measures import AWAITING, NOT_APPLICABLE, UNKNOWN
from harness.analysis.rows import NOT_NEEDED, PENDING, TrialRow
from harness.record.status import FAILS
from harness.report.report import Report
from harness.report.summary import Measured
from harness.report.wording import grade_word, number
from harness.study.grid import Key
from harness.study.rubric import PREFERRED, REVIEW_PASS

Tone = Literal["good", "bad", "warn", "note", ""]
Value = float | str
"""A measure's number for one trial, or in words why it has none."""

_DISPUTED, _AWAITING = "disputed", "awaiting review"
_REASONS = {AWAITING: _AWAITING, NOT_APPLICABLE: "not applicable", NOT_NEEDED: "not needed"}
NOT_LOST = (_DISPUTED, PENDING, UNKNOWN, *_REASONS.values())
"""Any other reason for having no value is the status of a loss."""
_TONES: dict[str, Tone] = {"passed": "good", "failed": "bad", "lost": "warn", _DISPUTED: "warn"}


class Label(NamedTuple):
    word: str
    tone: Tone = ""
    note: str = ""


class Labels:
    def __init__(self, report: Report, keys: Collection[Key]) -> None:
        """Of the trials with these keys."""
        self._report = report
        self.values: dict[Key, dict[str, Value]] = defaultdict(dict)
        for key, name, value in _values(report, keys):
            self.values[key][name] = value
        measures = report.summary.measures
        self.wanted = {each.name: self._is_wanted(each) for each in measures}
        """Whether a yes is good news, if the study says."""
        self._reviewed = {each.name: each for each in measures if each.from_review}
        self._endings: dict[str, Tone] = {
            outcome: "good" if wanted else "bad"
            for each in measures
            if (wanted := self.wanted[each.name]) is not None
            for outcome in each.outcomes
        }

    def _is_wanted(self, measure: Measured) -> bool | None:
        if measure.value:
            return None
        passes = measure.count == "passed"
        if not (measure.outcomes or measure.from_review):
            return passes
        for rubric in self._report.analysis.reviews.rubrics.values():
            if rubric.compare and measure.check == PREFERRED:
                return passes
            if measure.check in (*rubric.wanted, *rubric.fail_if):
                return passes != (measure.check in rubric.fail_if)
        for each in self._report.summary.hypotheses:
            one_bar = (each.at_least is None) != (each.at_most is None)
            if each.measure == measure.name and one_bar and not each.compare:
                return each.at_most is None
        return None

    def overall(self, row: TrialRow) -> Label:
        """By its checks and its review together, with the names of those that decided."""
        if not row.result:
            word = standing(row)
            return Label(word, _TONES.get(word, "note"), row.standing if word == "lost" else "")
        if row.standing in FAILS:
            return Label("failed", "bad", row.standing)
        values = self.values[row.trial.key]
        review = values.get(REVIEW_PASS)
        failed = failed_checks(row) + [REVIEW_PASS] * (review == 0)
        passed = [name for name, grade in checks(row).items() if grade is True]
        passed += [REVIEW_PASS] * (review == 1)
        if failed:
            return Label("failed", "bad", _quoted(failed))
        besides = f"passed {_quoted(passed)}" if passed else ""
        rubric = self._report.analysis.reviews.rubrics.get(row.trial.phase)
        if rubric and rubric.compare and (review := values.get(PREFERRED)) in (0, 1):
            return (
                Label(PREFERRED, "good", besides) if review else Label("not preferred", "", besides)
            )
        if review in (_DISPUTED, _AWAITING):
            return Label(str(review), _TONES.get(str(review), "note"), besides)
        if passed:
            return Label("passed", "good", _quoted(passed))
        return Label("answered", "", ", ".join(each.word for each in self.each(row)))

    def ending(self, row: TrialRow, outcome: str) -> Label:
        failed = _quoted(failed_checks(row))
        return Label(outcome, self._endings.get(outcome, ""), failed and f"did not pass {failed}")

    def each(self, row: TrialRow) -> Iterator[Label]:
        """Every check that applies, then every question of the review."""
        for name, grade in checks(row).items():
            word = grade_word(grade)
            yield Label(f"{name}: {word}", _TONES.get(word, ""))
        for name, value in self.values[row.trial.key].items():
            if not (measure := self._reviewed.get(name)) or not row.result:
                continue
            if value == _DISPUTED:
                yield Label(f"{name}: {value}", "warn")
            elif not isinstance(value, str) and measure.kind == "mean":
                yield Label(f"{name}: {number(value)}")
            elif not isinstance(value, str):
                wanted = self.wanted[name]
                tone: Tone = "" if wanted is None else "good" if wanted == bool(value) else "bad"
                yield Label(f"{name}: {'yes' if value else 'no'}", tone)


def _quoted(names: list[str]) -> str:
    """Without the marks, a check named "correct" would give "failed: correct"."""
    return ", ".join(f"\u201c{name}\u201d" for name in names)


def standing(row: TrialRow) -> str:
    if row.result:
        return "counted"
    return {PENDING: "pending", NOT_NEEDED: "not needed"}.get(row.standing, "lost")


def checks(row: TrialRow) -> dict[str, bool | float]:
    """Those that apply. A chain has passed one only if every hop has."""
    found: dict[str, bool | float] = {}
    for hop in row.calls if row.result else ():
        for name, grade in hop.result.checks.items() if hop.result else ():
            if grade is not None and found.get(name) is not False:
                found[name] = grade
    return found


def failed_checks(row: TrialRow) -> list[str]:
    """A score of 0 is a failure."""
    return [name for name, grade in checks(row).items() if not grade]


def _values(report: Report, keys: Collection[Key]) -> Iterator[tuple[Key, str, Value]]:
    """The same observations that the figures are made from."""
    analysis, shown = report.analysis, {each.name for each in report.summary.measures}
    listed: dict[int, list[TrialRow]] = {}  # most measures share their lists of rows
    for phase in analysis.phases:
        for version in (each for each in analysis.measures(phase) if each.name in shown):
            for rows in (rows for cell, rows in version.cells.items() if cell.phase == phase):
                if id(rows) not in listed:
                    listed[id(rows)] = [row for row in rows if row.trial.key in keys]
                found, _ = analysis.observe(listed[id(rows)], version.defined, phase)
                for trial, (low, high) in zip(found.counted, found.spans, strict=True):
                    yield trial.key, version.name, float(low) if low == high else _DISPUTED
                for trial, why in zip(found.missing, found.reasons, strict=True):
                    yield trial.key, version.name, _REASONS.get(why, str(why))
