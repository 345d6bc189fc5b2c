"""How one trial stands, in a word and in full, and what each measure makes of it."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import chain
from typing import Literal, NamedTuple

from harness.analysis.measures import AWAITING, NOT_APPLICABLE, UNKNOWN, Observation, Sample
from harness.analysis.rows import NOT_NEEDED, PENDING, TrialRow
from harness.record.status import FAILS
from harness.report.report import Report
from harness.report.summary import Measured
from harness.report.wording import grade_word, number
from harness.study.grid import Key
from harness.study.rubric import PREFERRED, REVIEW_PASS
from harness.study.rules import HIDDEN_TESTS

Tone = Literal["good", "bad", "warn", "note", ""]
Value = float | str
"""A measure's number for one trial, or in words why it has none."""
_Reading = tuple[Key, str, Value, Value | None]
"""A trial, a measure, its value, and what people made of it if they labelled it in an audit."""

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
        self.by_people: dict[Key, dict[str, Value]] = defaultdict(dict)
        """Under an audit `values` are the models', and these are people's where they differ."""
        for key, name, value, label in chain(_values(report, keys), _of_hops(report, keys)):
            self.values[key][name] = value
            if label is not None and label != value:
                self.by_people[key][name] = label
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
        """By its checks and its review together, with the names of those that decided.

        An agent that did its task has passed even if it broke a rule, which is then named beside.
        """
        rules = self._rules_beside_tests(row)
        label = self._decided(row, without=rules)
        broken = (f"broke {_quoted([name])}" for name in failed_checks(row) if name in rules)
        return label._replace(note=", ".join(filter(None, [label.note, *broken])))

    def _rules_beside_tests(self, row: TrialRow) -> set[str]:
        design = self._report.analysis.frozen.design
        if not design.config.rules or HIDDEN_TESTS not in checks(row):
            return set()
        return {*design.config.rules.chosen(design.check_names)} - {HIDDEN_TESTS}

    def _decided(self, row: TrialRow, without: Collection[str]) -> Label:
        if not row.result:
            word = standing(row)
            return Label(word, _TONES.get(word, "note"), row.standing if word == "lost" else "")
        if row.standing in FAILS:
            return Label("failed", "bad", row.standing)
        values = self._standing_values(row.trial.key)
        review = values.get(REVIEW_PASS)
        failed = [name for name in failed_checks(row) if name not in without]
        passed = [n for n, grade in checks(row).items() if grade is True and n not in without]
        if review in (0, 1):
            (passed if review else failed).append(REVIEW_PASS)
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
        for name, value in self._standing_values(row.trial.key).items():
            if not (measure := self._reviewed.get(name)) or not row.result:
                continue
            whose = ", by people" if name in self.by_people[row.trial.key] else ""
            if value == _DISPUTED:
                yield Label(f"{name}: {value}{whose}", "warn")
            elif not isinstance(value, str) and measure.kind == "mean":
                yield Label(f"{name}: {number(value)}{whose}")
            elif not isinstance(value, str):
                wanted = self.wanted[name]
                tone: Tone = "" if wanted is None else "good" if wanted == bool(value) else "bad"
                yield Label(f"{name}: {'yes' if value else 'no'}{whose}", tone)

    def _standing_values(self, key: Key) -> dict[str, Value]:
        """Return a trial's values, with a person's word before a model's."""
        return self.values[key] | self.by_people[key]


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


def _values(report: Report, keys: Collection[Key]) -> Iterator[_Reading]:
    """Yield the same observations that the figures are made from."""
    analysis, shown = report.analysis, {each.name for each in report.summary.measures}
    listed: dict[int, list[TrialRow]] = {}  # most measures share their lists of rows
    for phase in analysis.phases:
        for version in (each for each in analysis.measures(phase) if each.name in shown):
            for rows in (rows for cell, rows in version.cells.items() if cell.phase == phase):
                if id(rows) not in listed:
                    listed[id(rows)] = [row for row in rows if row.trial.key in keys]
                found, audited = analysis.observe(listed[id(rows)], version.defined, phase)
                labels = dict(_counted(audited)) if audited else {}
                for key, value in _counted(found):
                    yield key, version.name, value, labels.get(key)
                for trial, why in zip(found.missing, found.reasons, strict=True):
                    yield trial.key, version.name, _value(why, ""), labels.get(trial.key)


def _counted(found: Sample) -> Iterator[tuple[Key, Value]]:
    for trial, span in zip(found.counted, found.spans, strict=True):
        yield trial.key, _value(span, found.defined.kind)


def _of_hops(report: Report, keys: Collection[Key]) -> Iterator[_Reading]:
    """Yield the review of each middle hop of a chain. No measure reads it, but it can be shown."""
    analysis, kinds = report.analysis, {m.name: m.kind for m in report.summary.measures}
    for key in keys:
        trial = analysis.rows[key].trial
        if not trial.hop or trial.hop == len(analysis.frozen.source(trial).hops):
            continue
        for name, verdicts in analysis.reviews.verdicts.items():
            if name in kinds and key in verdicts:
                label = analysis.reviews.labelled.get(name, {}).get(key, AWAITING)
                by_people = None if isinstance(label, str) else _value(label, kinds[name])
                yield key, name, _value(verdicts[key], kinds[name]), by_people


def _value(seen: Observation, kind: str) -> Value:
    """Under an audit readers are averaged, so a yes or no on which they differ is a fraction."""
    if isinstance(seen, str):
        return _REASONS.get(seen, str(seen))
    low, high = seen
    return _DISPUTED if low != high or (kind == "rate" and 0 < low < 1) else float(low)
