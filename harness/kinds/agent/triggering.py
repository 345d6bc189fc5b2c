"""How often a skill was loaded by the prompts that should load it, and by those that should not.

It is reported for each `skill` check that has a `column`. One rate alone would say little, since a
skill that always loads misses no prompt. The check's own measure mixes the two, in whatever
proportion its author happened to write the prompts.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from harness.analysis.figures import Figure, figure
from harness.analysis.measures import UNKNOWN, Definition, Sample
from harness.analysis.rows import Cell, TrialRow
from harness.analysis.versions import Analysis
from harness.kinds.agent.conduct.grading import is_wanted
from harness.kinds.agent.conduct.skills import NOT_ON_OFFER
from harness.report import wording
from harness.report.section import Line, Member, place_of, render
from harness.study.checks.check import Check
from harness.study.grade import Grade
from harness.study.hypotheses import Measure

_LONGEST_ON_THE_PAGE, _LONGEST_IN_THE_TERMINAL = 300, 70


@dataclass(frozen=True)
class Miss:
    """A prompt on which at least one trial went the wrong way."""

    case: str
    should_load: bool
    loaded: int
    counted: int
    """Both are numbers of trials."""


@dataclass(frozen=True)
class TriggerCell(Cell):
    check: str
    skill: str
    should_load: Figure
    should_not_load: Figure
    """Each is the share of those prompts on which the skill was loaded."""
    misses: list[Miss]

    @property
    def rates(self) -> dict[bool, Figure]:
        """The figures for the kinds of prompt that the study has, by whether they should load."""
        both = {True: self.should_load, False: self.should_not_load}
        return {should: rate for should, rate in both.items() if rate.planned}


class Triggering:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._members: list[Member] = []
        self._prompts: dict[tuple[str, str], str] = {}
        """By phase and case."""
        self.cells = [
            self._cell(cell, check, asked)
            for cell, rows in analysis.cells.items()
            for check, asked in self._asked(rows).items()
        ]

    def _asked(self, rows: list[TrialRow]) -> dict[Check, dict[bool, list[TrialRow]]]:
        """Sort rows by check, and by whether they should load its skill.

        An arm that lacks the skill is left out, as is one that has no result yet.
        """
        found: dict[Check, dict[bool, list[TrialRow]]] = {}
        for row in rows:
            design = self._analysis.frozen.source(row.trial)
            cells = design.cases[row.trial.case].cells
            for check in design.config.checks:
                if check.kind == "skill" and check.column and check.applies(cells):
                    sides = found.setdefault(check, {True: [], False: []})
                    if _grade(row, check).detail != NOT_ON_OFFER:
                        sides[is_wanted(check, cells)].append(row)
                        self._prompts[row.trial.phase, row.trial.case] = cells["instruction"]
        return {
            check: sides
            for check, sides in found.items()
            if any(row.result for row in (*sides[True], *sides[False]))
        }

    def _cell(self, cell: Cell, check: Check, asked: dict[bool, list[TrialRow]]) -> TriggerCell:
        rates, misses = {}, list[Miss]()
        for should, rows in asked.items():
            loads = self._loads(check, rows, cell.phase)
            rates[should] = figure(loads, method=self._analysis.method)
            misses += _misses(loads, should)
            for trial in loads.counted:
                self._members.append((prompts_title(check.name, should), trial.key))
            missed = {miss.case for miss in misses}
            for trial in (trial for trial in loads.counted if trial.case in missed):
                self._members.append((miss_title(check.name, trial.case), trial.key))
        return TriggerCell(
            **vars(cell),
            check=check.name,
            skill=str(check.value),
            should_load=rates[True],
            should_not_load=rates[False],
            misses=misses,
        )

    def _loads(self, check: Check, rows: list[TrialRow], phase: str) -> Sample:
        """Observe whether the skill was loaded, which a grade says beside its mark."""
        cluster = self._analysis.frozen.registered(phase).config.cluster_column
        defined = Definition(Measure(check.name), cluster=cluster)
        marked = self._analysis.observe(rows, defined, phase)[0]
        loads = replace(marked, counted=[], spans=[])
        for trial in marked.counted:
            loaded = _grade(self._analysis.rows[trial.key], check).details.get("holds")
            if isinstance(loaded, bool):
                loads.counted.append(trial)
                loads.spans.append((int(loaded), int(loaded)))
            else:
                loads.missing.append(trial)
                loads.reasons.append(UNKNOWN)
        return loads

    def covers(self, cell: Cell, skill: str) -> bool:
        """Say whether these figures tell of a skill's use in a cell."""
        place = place_of(cell)
        return any(each.skill == skill and place_of(each) == place for each in self.cells)

    def groups(self) -> list[Member]:
        return self._members

    def _prompt(self, cell: Cell, miss: Miss, longest: int) -> str:
        text = " ".join(self._prompts[cell.phase, miss.case].split())
        return text if len(text) <= longest else f"{text[:longest]}\u2026"

    def tables(self) -> dict[str, list[Line]]:
        rates, misses = [], []
        for cell in self.cells:
            for should, rate in cell.rates.items():
                columns = {
                    "skill": cell.skill,
                    "prompts": "should load it" if should else "should not",
                    "loaded": f"{wording.amount(rate.estimate, 'rate')} ({wording.basis(rate)})",
                    "95% interval": wording.interval(rate),
                    "notes": wording.gaps(rate),
                }
                rates.append(Line(cell, columns))
            for miss in cell.misses:
                prompt = self._prompt(cell, miss, _LONGEST_IN_THE_TERMINAL)
                columns = {"case": miss.case, "miss": what_went_wrong(miss), "prompt": prompt}
                misses.append(Line(cell, columns))
        return {"Skill triggers": rates, "Prompts that missed": misses}

    def render(self, public: bool) -> str:
        return render(
            "harness.kinds.agent",
            "triggers.html",
            cells=self.cells,
            public=public,
            has_places=len({wording.place(cell) for cell in self.cells}) > 1,
            vars=vars,
            prompt=lambda cell, miss: self._prompt(cell, miss, _LONGEST_ON_THE_PAGE),
            prompts_title=prompts_title,
            miss_title=miss_title,
            what_went_wrong=what_went_wrong,
        )


def _grade(row: TrialRow, check: Check) -> Grade:
    grades = row.result.grades() if row.result else {}
    return grades.get(check.name, Grade(None))


def _misses(loads: Sample, should: bool) -> Iterator[Miss]:
    """Yield the prompts that missed, those that did so most often first."""
    counted = Counter(trial.case for trial in loads.counted)
    pairs = zip(loads.counted, loads.spans, strict=True)
    wrong = Counter(trial.case for trial, (loaded, _) in pairs if bool(loaded) != should)
    for case in sorted(wrong, key=lambda case: (-wrong[case] / counted[case], case)):
        loaded = counted[case] - wrong[case] if should else wrong[case]
        yield Miss(case, should, loaded, counted[case])


def what_went_wrong(miss: Miss) -> str:
    if miss.should_load:
        return f"not loaded in {miss.counted - miss.loaded:,} of {miss.counted:,}"
    return f"wrongly loaded in {miss.loaded:,} of {miss.counted:,}"


def prompts_title(check: str, should: bool) -> str:
    return f"{check}: prompts that should {'' if should else 'not '}load the skill"


def miss_title(check: str, case: str) -> str:
    return f"{check}: the prompt {case}"
