"""Which measures and hypotheses a phase is reported by, and how far each was registered.

What a phase began with is always reported. Whatever came later stands beside it, as post hoc.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from harness.analysis.ladder import Climb
from harness.analysis.measures import Defined, Judged, define
from harness.analysis.rows import Cells, group, read_rows, regraded, regrades
from harness.canonical import Json
from harness.record.record import Record
from harness.record.status import Flag
from harness.study.config import compares_arms
from harness.study.hypotheses import Hypothesis, Measure


class Reviews(NamedTuple):
    """What reviews have found."""

    judged: Judged = {}
    asked: Mapping[str, Sequence[str]] = {}
    """By phase, the measures of the rubric that it keeps."""
    by_models: bool = False
    provisional: bool = False


@dataclass(frozen=True)
class Version:
    name: str
    defined: Defined
    cells: Cells
    origin: Literal["registered", "amended", "regraded"]
    post_hoc: str | None
    """What happened after the phase had answers, if anything did."""


@dataclass(frozen=True)
class HypothesisVersion:
    hypothesis: Hypothesis
    between_arms: bool
    version: Version


class Analysis:
    """A record's trials, read and grouped once for all that is reported of them."""

    def __init__(self, record: Record, reviews: Reviews) -> None:
        self.record, self.frozen, self.reviews = record, record.frozen, reviews
        self.levels = Climb(record).levels()
        spared = {each.phase for each in self.levels if each.state in ("not-needed", "replaced")}
        self.rows = read_rows(record, self.frozen.trials.values(), spared)
        self.cells, self.controls = group(record, self.rows)
        self.phases = list(dict.fromkeys(cell.phase for cell in self.cells))
        self.regrades = grades = regrades(record)
        self._regraded, self._changed = regraded(self.cells, grades) if grades else ({}, set())

    def labels(self, version: Version) -> Json:
        reviewed = bool(version.defined.verdicts)
        return {
            "kind": version.defined.kind,
            "post_hoc": version.post_hoc,
            "model_labelled": reviewed and self.reviews.by_models,
            "provisional": reviewed and self.reviews.provisional,
        }

    def measures(self, phase: str) -> Iterator[Version]:
        first, latest = define(self.frozen.registered(phase)), self._latest(phase)
        for name in first | latest:
            yield from self._versions(name, phase, first.get(name), latest.get(name))

    def _latest(self, phase: str) -> dict[str, Defined]:
        """A phase keeps its first rubric, so it has no verdicts on an item that came later."""
        asked, latest = self.reviews.asked.get(phase, ()), define(self.frozen.design)
        for name in asked:
            latest.setdefault(name, Defined(Measure(name), review=True))
        return {name: each for name, each in latest.items() if each.verdicts <= {*asked}}

    def claims(self, phase: str) -> Iterator[HypothesisVersion]:
        designs = self.frozen.registered(phase), self.frozen.design
        first, latest = (
            {
                each.name: (each, compares_arms(design.config, each), define(design)[each.measure])
                for each in design.config.hypotheses
                if each.phase == phase
            }
            for design in designs
        )
        for name in first | latest:
            old, new = first.get(name), latest.get(name)
            versions = self._versions(name, phase, old and old[2], new and new[2], old == new)
            for number, version in enumerate(versions):
                hypothesis, between_arms, _ = old if old and not number else new or first[name]
                yield HypothesisVersion(hypothesis, between_arms, version)

    def _versions(
        self, name: str, phase: str, old: Defined | None, new: Defined | None, same: bool = True
    ) -> Iterator[Version]:
        """The registered version comes first."""
        if old:
            yield Version(name, old, self.cells, "registered", self._changed_checks(old, phase))
        if new and not (same and new == old):
            why = "changed" if old else "added"
            yield Version(f"{name} (amended)" if old else name, new, self.cells, "amended", why)
        if (last := new or old) and any((phase, c) in self._changed for c in last.checks):
            yield Version(f"{name} (regraded)", last, self._regraded, "regraded", "regraded")

    def _changed_checks(self, defined: Defined, phase: str) -> str | None:
        """A phase is graded by its first checks, unless one raised and its amendment stood in."""
        later = [each for each in self.frozen.amendments if phase in each.started_phases]
        changed = {name for each in later for name in each.post_hoc_checks}
        if not defined.checks & changed:
            return None
        rows = (row for cell, rows in self.cells.items() if cell.phase == phase for row in rows)
        results = (hop.result for row in rows for hop in row.calls if hop.result)
        return "check-changed" if any(Flag.AMENDED_CHECK in r.flags for r in results) else None
