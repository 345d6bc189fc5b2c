"""Which measures and hypotheses a phase is reported by, and how far each was registered.

What a phase began with is always reported. Whatever came later stands beside it, as post hoc.
"""

import copy
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal, NamedTuple, TypedDict

from msgspec import structs

from harness.analysis.measures import Definition, Sample, Verdicts, define, sample
from harness.analysis.method import CURRENT, Method
from harness.analysis.rows import Cells, TrialRow, group, read_rows, regraded, regrades
from harness.analysis.stopping import Stopping
from harness.errors import VerificationError
from harness.record.record import Record
from harness.record.status import Flag
from harness.study.config import FILE, compares_arms
from harness.study.design import Design
from harness.study.grid import Trial
from harness.study.hypotheses import Hypothesis, Measure
from harness.study.rubric import Rubric
from harness.study.workload import check_workload


class Reviews(NamedTuple):
    """What reviews have found."""

    verdicts: Verdicts = {}
    rubrics: Mapping[str, Rubric] = {}
    """The one that each phase keeps."""
    by_models: bool = False
    provisional: bool = False
    spot_checked: Collection[str] = ()
    """The phases that have a spot check. There, `verdicts` has the models' verdicts alone."""
    labelled: Verdicts = {}
    """What people found in the spot checks."""
    judges: Mapping[str, tuple[str, ...]] = {}
    """By phase, the model reviewers, unless people correct them or have settled every packet."""


@dataclass(frozen=True)
class Version:
    name: str
    defined: Definition
    cells: Cells
    origin: Literal["registered", "amended", "regraded"]
    post_hoc: str | None
    """What happened after the phase had answers, if anything did."""


@dataclass(frozen=True)
class HypothesisVersion:
    hypothesis: Hypothesis
    between_arms: bool
    version: Version
    seen: frozenset[str]
    """The cases that are left out of its verdict."""


class _Statement(NamedTuple):
    """A hypothesis with all that gives it its meaning in one design."""

    hypothesis: Hypothesis
    between_arms: bool
    measure: Definition


def check_proportion(record: Record, figures: bool = True) -> None:
    """Raise VerificationError if a verified record asks for more analysis than it could warrant."""
    frozen, attempts = record.frozen, sum(1 for _ in record.every_attempt())
    try:
        for design in frozen.designs:
            check_workload(design, frozen.trials.values(), attempts, figures)
    except ValueError as error:
        raise VerificationError(f"the frozen {FILE}: {error}") from None


class Labels(TypedDict):
    """The fields that a measure and a tested hypothesis have in common."""

    kind: str
    post_hoc: str | None
    model_labelled: bool
    provisional: bool


class Analysis:
    """A record's trials, read and grouped once for all that is reported of them."""

    def __init__(self, record: Record, reviews: Reviews, method: Method = CURRENT) -> None:
        self.record, self.frozen, self.reviews = record, record.frozen, reviews
        self.method, self.levels, self.stopping = method, method.levels(record), Stopping(record)
        spared = {each.phase for each in self.levels if each.state in ("not-needed", "replaced")}

        def is_spared(trial: Trial) -> bool:
            return trial.phase in spared or self.stopping.spares(trial.key)

        attempts_of = self.stopping.attempts if self.stopping.series else record.since_mend
        self.rows = read_rows(self.frozen.trials.values(), attempts_of, is_spared)
        self.cells, self.controls = group(record, self.rows)
        self.phases = list(dict.fromkeys(cell.phase for cell in self.cells))
        self.regrades = grades = regrades(record)
        self._regraded, self._changed = regraded(self.cells, grades) if grades else ({}, set())
        self._defined = cache(partial(define, scored=self._scored()))

    def by(self, method: Method) -> "Analysis":
        """Of the same record. The trials are read again only if the ladder spares others."""
        if method.levels(self.record) != self.levels:
            return Analysis(self.record, self.reviews, method)
        other = copy.copy(self)
        other.method = method
        return other

    def _scored(self) -> set[str]:
        """Name the checks in `study.py` that have given a score, which only their answers tell."""
        if not any(design.code_checks for design in self.frozen.designs):
            return set()
        grades = [row.result.checks for row in self.rows.values() if row.result]
        grades += self.regrades.values()
        return {name for each in grades for name, grade in each.items() if type(grade) is float}

    def is_spot_checked(self, defined: Definition, phase: str) -> bool:
        return phase in self.reviews.spot_checked and bool(defined.verdicts)

    def observe(
        self,
        rows: list[TrialRow],
        defined: Definition,
        phase: str,
        pooled: bool = False,
        arms: int = 1,
    ) -> tuple[Sample, Sample | None]:
        """A measure's observations, and those of people if a spot check corrects it."""
        found = sample(defined, rows, self.frozen, self.reviews.verdicts, pooled, arms)
        if not self.is_spot_checked(defined, phase):
            return found, None
        return found, sample(defined, rows, self.frozen, self.reviews.labelled, pooled, arms)

    def labels(self, version: Version) -> Labels:
        reviewed = bool(version.defined.verdicts)
        return {
            "kind": version.defined.kind,
            "post_hoc": version.post_hoc,
            "model_labelled": reviewed and self.reviews.by_models,
            "provisional": reviewed and self.reviews.provisional,
        }

    def measures(self, phase: str) -> Iterator[Version]:
        first, latest = self._first(phase), self._latest(phase)
        for name in first | latest:
            yield from self._versions(name, phase, first.get(name), latest.get(name))

    def _asked(self, phase: str) -> list[str]:
        rubric = self.reviews.rubrics.get(phase)
        return self.method.review_measures(rubric) if rubric else []

    def _first(self, phase: str) -> dict[str, Definition]:
        defined, asked = self._defined(self.frozen.registered(phase)), set(self._asked(phase))
        return {name: each for name, each in defined.items() if each.verdicts <= asked}

    def _latest(self, phase: str) -> dict[str, Definition]:
        """A phase keeps its first rubric, so it has no verdicts on an item that came later."""
        asked, design = self._asked(phase), self.frozen.design
        latest = dict(self._defined(design))
        for name in asked:
            score = name in self.reviews.rubrics[phase].scores
            kept = Definition(
                Measure(name), review=True, score=score, cluster=design.config.cluster_column
            )
            latest.setdefault(name, kept)
        return {name: each for name, each in latest.items() if each.verdicts <= {*asked}}

    def claims(self, phase: str) -> Iterator[HypothesisVersion]:
        """Yield each version of each hypothesis of a phase.

        The one that the phase began with is the registered one, and is tested as it was written.
        Any later version is tested as the latest design has it, if that still has it. What
        was settled when the phase began holds for them all, so settling never makes a version.
        """
        registered = self.frozen.registered(phase)
        first = self._statements(registered, phase)
        latest = self._statements(self.frozen.design, phase)
        for name in first | latest:
            old, new = first.get(name), latest.get(name)
            before, after = (each.measure if each else None for each in (old, new))
            for version in self._versions(name, phase, before, after, same=old == new):
                stated = first[name] if version.origin == "registered" or not new else new
                family = registered.family_of(stated.hypothesis)
                hypothesis = structs.replace(stated.hypothesis, family=family)
                # An amended version is exploratory, and so may read every case.
                seen = registered.seen(name) if old and stated == old else frozenset()
                yield HypothesisVersion(hypothesis, stated.between_arms, version, seen)

    def _statements(self, design: Design, phase: str) -> dict[str, _Statement]:
        defined = self._defined(design)
        return {
            each.name: _Statement(each, compares_arms(design.config, each), defined[each.measure])
            for each in design.config.hypotheses
            if each.phase == phase
        }

    def _versions(
        self,
        name: str,
        phase: str,
        old: Definition | None,
        new: Definition | None,
        same: bool = True,
    ) -> Iterator[Version]:
        """The registered version comes first."""
        if old:
            yield Version(name, old, self.cells, "registered", self._changed_checks(old, phase))
        if new and not (same and new == old):
            why = "changed" if old else "added"
            yield Version(f"{name} (amended)" if old else name, new, self.cells, "amended", why)
        if (last := new or old) and any((phase, c) in self._changed for c in last.checks):
            yield Version(f"{name} (regraded)", last, self._regraded, "regraded", "regraded")

    def _changed_checks(self, defined: Definition, phase: str) -> str | None:
        """A phase is graded by its first checks, unless one raised and its amendment stood in."""
        later = [each for each in self.frozen.amendments if phase in each.started_phases]
        changed = {name for each in later for name in each.post_hoc_checks}
        if not defined.checks & changed:
            return None
        rows = (row for cell, rows in self.cells.items() if cell.phase == phase for row in rows)
        results = (hop.result for row in rows for hop in row.calls if hop.result)
        return "check-changed" if any(Flag.AMENDED_CHECK in r.flags for r in results) else None
