"""What two runs have in common: the trials that were sent alike, and the measures graded alike.

Runs of one design can still differ in these. One may have been amended after its pilot, or graded
by an earlier release's checks, or be a copy of the other that was carried on. Whatever cannot be
paired is left out, and named. No study code runs.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

from harness.analysis.measures import Definition, Sample
from harness.analysis.rows import NOT_NEEDED, PENDING, TrialRow, regraded
from harness.errors import InputError, RefusedError
from harness.plurals import first_few, plural
from harness.record.additions import REGRADE
from harness.record.attempt import Attempt
from harness.record.upgrades import outdated_checks, was_sent_unfilled
from harness.report.period import Period, period
from harness.report.report import Report
from harness.study.checks.check import Check
from harness.study.checks.form import SCHEMA_CHECK, SIZE_CHECK
from harness.study.cpu import within_cpu_time
from harness.study.design import LATEST, Design
from harness.study.difference import differences
from harness.study.frozen import Frozen
from harness.study.grade import Grade
from harness.study.grid import Key, Trial
from harness.study.hooks import Answer
from harness.study.meaning import check_meaning, playing_code
from harness.study.models import graders, with_models_of
from harness.study.rubric import Rubric

_MOST_NAMED = 10
_MOST_SECONDS = 0.5
Marks = dict[str, float | None]


class Part(NamedTuple):
    """Figures never pool across these. The model is not one, since it may be what changed."""

    phase: str
    block: str | None
    provider: str
    arm: str | None


class Paired(NamedTuple):
    """One measure's observations in one part of both runs."""

    part: Part
    before: Sample
    after: Sample


class Swap(NamedTuple):
    """A provider's model or effort, where two runs asked for different ones."""

    provider: str
    setting: str
    before: str | None
    after: str | None
    grades: bool
    """Whether that provider also reviews or judges, so that the measure itself may have moved."""


class _Grading(NamedTuple):
    """A run's trials, as graded in one way."""

    rows: Mapping[Key, TrialRow]
    by: list[Design]
    """For each manifest, the design whose checks graded the trials that it sent."""
    checks_version: int
    note: str = ""


class Run:
    """A verified record, under the name that the user knows it by."""

    def __init__(self, name: str, report: Report, ledger_sha256: str | None) -> None:
        self.name, self.report, self.ledger_sha256 = name, report, ledger_sha256
        self.analysis = report.analysis
        self.record, self.frozen = self.analysis.record, self.analysis.frozen

    @cached_property
    def period(self) -> Period | None:
        return period(self.record)

    @property
    def date(self) -> str:
        """Return when its first counted call began, or else when it was frozen."""
        return self.period.first if self.period else self.frozen.manifests[0].created_at

    @property
    def designs(self) -> list[Design]:
        """The latest, and each that a phase began with."""
        return [self.frozen.design, *map(self.frozen.registered, self.analysis.phases)]

    @cached_property
    def parts(self) -> dict[Part, list[Key]]:
        found: dict[Part, list[Key]] = defaultdict(list)
        for cell, rows in self.analysis.cells.items():
            part = Part(cell.phase, cell.block, cell.provider, cell.arm)
            found[part] += (row.trial.key for row in rows)
        return dict(found)

    def measures(self, phase: str) -> dict[str, list[Definition]]:
        """Each as it was registered, and then as it was amended."""
        found: dict[str, list[Definition]] = defaultdict(list)
        for version in self.analysis.measures(phase):
            found[version.defined.measure.name].append(version.defined)
        return dict(found)

    def has_begun(self, keys: list[Key]) -> bool:
        return any(self.analysis.rows[key].standing not in (PENDING, NOT_NEEDED) for key in keys)

    def rubric(self, phase: str) -> Rubric | None:
        return self.analysis.reviews.rubrics.get(phase)

    @cached_property
    def gradings(self) -> list[_Grading]:
        """First with the grades that its report has, and then with those of its last regrade."""
        designs = self.frozen.designs
        found = [_Grading(self.analysis.rows, designs, self.frozen.design.versions.checks)]
        for added in self.record.additions.get(REGRADE, [])[-1:]:
            by = designs[self.frozen.digests.index(added.manifest_sha256)]
            note = f"The answers of {self.name} have the grades that `harness regrade` gave them."
            rows = self._rows(self.analysis.regrades)
            found.append(_Grading(rows, [by] * len(designs), by.versions.checks, note))
        if self.frozen.design.versions.checks < LATEST.checks:
            found.insert(0, self._by_todays_checks())
        return found

    def _by_todays_checks(self) -> _Grading:
        results = [(t, r) for t, r, *_ in self.analysis.rows.values() if r and r.trial == t.id]
        grades = {result.path: _todays_marks(self.frozen, t, result) for t, result in results}
        note = ""
        if any(grades[result.path] != result.checks for _, result in results):
            note = (
                f"An earlier version of the built-in checks graded {self.name}. Its answers are "
                "graded again here by the present one, so its figures may differ from its report's."
            )
        return _Grading(self._rows(grades), self.frozen.designs, LATEST.checks, note)

    def _rows(self, grades: dict[str, Marks]) -> dict[Key, TrialRow]:
        cells, _ = regraded(self.analysis.cells, grades)
        return {row.trial.key: row for rows in cells.values() for row in rows}


def _todays_marks(frozen: Frozen, trial: Trial, result: Attempt) -> Marks:
    """Return a result's marks, with those of any outdated built-in check made anew."""
    source, outdated = (
        frozen.source(trial),
        outdated_checks(frozen, trial, frozen.design.versions.checks),
    )
    cells, stored, grades = source.cases[trial.case].cells, result.answer(), dict(result.checks)
    for check in (each for each in source.config.checks if each.name in outdated):
        if not check.applies(cells):
            grades[check.name] = None
        elif (
            not stored
            or grades.get(SIZE_CHECK) is False
            or (check.reads_json and grades.get(SCHEMA_CHECK) is False)
        ):
            grades[check.name] = False
        else:
            answer = Answer(stored["text"], cells, trial.arm, trial.hop, stored.get("value"))
            if grade := _graded_briefly(check, answer):
                grades[check.name] = grade.passed
            else:
                del grades[check.name]
    return grades


def _graded_briefly(check: Check, answer: Answer) -> Grade | None:
    """Give up on a stranger's pattern that is slow, or that no signal could stop in this thread."""
    if not check.may_never_end:
        return check.grade(answer)
    try:
        return within_cpu_time(_MOST_SECONDS, check.grade, answer)
    except (TimeoutError, ValueError):
        return None


def _unscored(defined: Definition) -> Definition:
    """A check is known to give scores only once it has. In a run of failures it never does."""
    return replace(defined, score=False, parts=tuple(map(_unscored, defined.parts)))


def refuse_copies(first: Run, later: Run) -> None:
    """A run agrees with itself, which would pass for evidence that nothing had changed."""
    one, other = (
        {each.receipt_sha256 for each in run.record.every_attempt()} - {None}
        for run in (first, later)
    )
    if first.frozen.root.samefile(later.frozen.root):
        cause = f"{first.name} is named twice"
    elif one and other and (one <= other or other <= one):
        cause = f"{first.name} and {later.name} are copies of the same run"
    else:
        return
    raise InputError(f"{cause}. To make a second run of the design, use `harness replicate`")


class Pairing:
    """Making one raises, with the cause, unless the runs can be compared."""

    def __init__(self, first: Run, later: Run) -> None:
        self._first, self._later = self._runs = first, later
        self._both = f"{first.name} and {later.name}"
        self._refuse_unlike()
        self._apart: Counter[tuple[str, str]] = Counter()
        """How many trials are left out, by phase and cause."""
        self._unlike: dict[str, dict[str, None]] = defaultdict(dict)
        """The measures that are left out, by phase."""
        self._regraded: dict[str, None] = {}
        self._playing_code, self._meaning = cache(playing_code), cache(check_meaning)
        self._with_models_of = cache(with_models_of)
        self._sent: dict[tuple[Design, Design, str], None] = {}
        """The designs of each pair of trials, with the provider that answered."""
        self.paired = [each for part in first.parts | later.parts for each in self._pair(part)]
        if not any(each.before.counted and each.after.counted for each in self.paired):
            raise RefusedError(" ".join([f"{self._both} {self._lack()}.", *self.notes]))

    @property
    def notes(self) -> list[str]:
        """What was graded again or left out, and why."""
        noun = self._first.report.noun
        return [
            *filter(None, self._regraded),
            *(
                f"This leaves out {plural(count, noun)} of the phase {phase}, {why}."
                for (phase, why), count in self._apart.items()
            ),
            *(
                f"This leaves out {', '.join(names)} in the phase {phase}, which {self._both} did "
                "not measure alike. After a check is amended, `harness regrade` gives a run's "
                "answers the new grades."
                for phase, names in self._unlike.items()
            ),
        ]

    @property
    def swaps(self) -> list[Swap]:
        """Return each change of model or effort among the paired trials and their graders."""
        latest = self._first.frozen.design, self._later.frozen.design
        grading = graders(latest[0]) & graders(latest[1])
        found = []
        for one, other, name in (*self._sent, *((*latest, name) for name in sorted(grading))):
            providers = one.config.all_providers[name], other.config.all_providers[name]
            for setting in ("model", "effort"):
                before, after = (getattr(provider, setting) for provider in providers)
                if before != after:
                    found.append(Swap(name, setting, before, after, name in grading))
        return list(dict.fromkeys(found))

    def _lack(self) -> str:
        for run in self._runs:
            if not run.report.summary.trials.counted:
                return f"cannot be compared yet: {run.name} has no answers"
        if not any(map(self._first.measures, self._first.analysis.phases)):
            return "have no check, review or measure to be compared by"
        return "have no result that can be paired"

    def _refuse_unlike(self) -> None:
        first, later = self._runs
        if first.frozen.mode != later.frozen.mode:
            scripted, live = sorted(self._runs, key=lambda run: run.frozen.mode == "live")
            raise RefusedError(
                f"{scripted.name} is a rehearsal, in which a script answered, and {live.name} is "
                "live. Comparing them would say nothing about a model"
            )
        pairs = set(itertools.product(first.designs, later.designs))
        if all(any(differences(one, with_models_of(one, other))) for one, other in pairs):
            latest = first.frozen.design
            found = differences(latest, with_models_of(latest, later.frozen.design))
            lines = first_few([d.describe(first.name, later.name) for d in found], _MOST_NAMED)
            raise RefusedError(
                "\n  ".join([f"{self._both} are not runs of one design:", *lines])
                + "\nTo run a design again, use `harness replicate`. To compare two prompts, "
                "make them the arms of one study."
            )

    def _pair(self, part: Part) -> Iterator[Paired]:
        keys = self._keys(part)
        if not all(run.has_begun(keys) for run in self._runs):
            answered = (key for key in keys if any(r.analysis.rows[key].result for r in self._runs))
            why = f"which only one run has begun for {part.provider}"
            self._apart.update((part.phase, why) for _ in answered)
            return
        first, later = (run.measures(part.phase) for run in self._runs)
        for name in first | later:
            alike = (
                one if one.score else other
                for one, other in itertools.product(first.get(name, ()), later.get(name, ()))
                if _unscored(one) == _unscored(other)
            )
            if found := next(filter(None, (self._observe(part, keys, d) for d in alike)), None):
                yield found
            else:
                self._unlike[part.phase][name] = None

    def _keys(self, part: Part) -> list[Key]:
        """Of the trials that both runs planned alike."""
        kept, own = [], [dict.fromkeys(run.parts.get(part, ())) for run in self._runs]
        for key in own[0] | own[1]:
            rows = [
                r.analysis.rows[key] for r, has in zip(self._runs, own, strict=True) if key in has
            ]
            if not (why := self._keeps_apart(*rows) if rows[1:] else "which only one run planned"):
                kept.append(key)
            elif any(row.result for row in rows):
                self._apart[part.phase, why] += 1
        return kept

    def _keeps_apart(self, one: TrialRow, other: TrialRow) -> str | None:
        if one.result and other.result and one.result.receipt_sha256 == other.result.receipt_sha256:
            return "answered once and then copied to both runs"
        hops = zip((*one.earlier, one), (*other.earlier, other), strict=False)
        if not all(self._sent_alike(a.trial, b.trial) for a, b in hops):
            return "in which the two runs sent different prompts or used different clients"
        return None

    def _sent_alike(self, trial: Trial, partner: Trial) -> bool:
        one, other = self._first.frozen.source(trial), self._later.frozen.source(partner)
        if one.converses and self._playing_code(one) != self._playing_code(other):
            return False
        for run, own in zip(self._runs, (trial, partner), strict=True):
            if was_sent_unfilled(run.frozen, own, run.record.attempts):
                return False
        if one.sends(trial) != self._with_models_of(one, other).sends(partner):
            return False
        self._sent[one, other, one.called(trial)] = None
        return True

    def _observe(self, part: Part, keys: list[Key], defined: Definition) -> Paired | None:
        """By the first pair of gradings that mean the same, if any does."""
        if defined.verdicts and self._first.rubric(part.phase) != self._later.rubric(part.phase):
            return None
        for gradings in itertools.product(self._first.gradings, self._later.gradings):
            if any(each.checks_version < LATEST.checks for each in gradings):
                continue
            sides = [[grading.rows[key] for key in keys] for grading in gradings]
            graded: dict[tuple[Design, Design], list[str]] = defaultdict(list)
            for rows in zip(*sides, strict=True):
                one, other = (g.by[r.trial.source] for g, r in zip(gradings, rows, strict=True))
                graded[one, other].append(rows[0].trial.case)
            if all(self._grade_alike(*by, defined, cases) for by, cases in graded.items()):
                self._regraded |= dict.fromkeys(each.note for each in gradings)
                before, after = (
                    run.analysis.observe(rows, defined, part.phase)[0]
                    for run, rows in zip(self._runs, sides, strict=True)
                )
                return Paired(part, before, after)
        return None

    def _grade_alike(
        self, one: Design, other: Design, defined: Definition, cases: list[str]
    ) -> bool:
        shared = tuple(sorted(one.cases.keys() & other.cases.keys() & set(cases)))
        return all(
            self._meaning(one, name, shared) == self._meaning(other, name, shared)
            for name in defined.checks
        )
