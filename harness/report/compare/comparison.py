"""Every figure of a comparison. These types are what `harness compare --json` prints."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from harness.analysis.change import Change, Direction, change, decide
from harness.analysis.figures import TrialCounts
from harness.analysis.hypotheses import TestedHypothesis
from harness.analysis.measures import BESIDE_THE_POINT, Definition
from harness.errors import RefusedError
from harness.report import wording
from harness.report.calls import Calls, JudgeCalls
from harness.report.compare.pairing import Paired, Pairing, Run
from harness.report.period import Period
from harness.study.config import is_pilot
from harness.study.manifest import Mode
from harness.study.rubric import Rubric

Verdict = Literal["worse", "better", "lower", "higher", "unclear", "untestable"]
"""`lower` and `higher` are for a measure, such as a length, that has no good end."""


@dataclass(frozen=True)
class RunFacts:
    """As in the run's own summary."""

    name: str
    manifest_sha256: str
    ledger_sha256: str | None
    """None unless it has a ledger that is up to date, which has then been checked too."""
    period: Period | None
    trials: TrialCounts
    calls: dict[str, Calls]
    side_calls: dict[str, Calls]
    judge_calls: dict[str, JudgeCalls]
    hypotheses: list[TestedHypothesis]
    notices: list[str]


@dataclass(frozen=True)
class MeasureChange(Change):
    """One measure, for one provider and arm, in a later run against an earlier one."""

    run: str
    against: str
    """The first run, or the one just before."""
    measure: str
    kind: str
    phase: str
    block: str | None
    provider: str
    arm: str | None
    main: bool
    """Whether the answer rests on it. These are corrected together, and the others apart."""
    model_labelled: bool
    provisional: bool
    better: Direction | None
    verdict: Verdict


@dataclass(frozen=True)
class SettingChange:
    """A model or an effort that a run asked for, and the earlier one did not. None is a default."""

    run: str
    against: str
    provider: str
    setting: str
    before: str | None
    after: str | None
    grades: bool
    """Whether that provider reviews or judges."""


@dataclass(frozen=True)
class Comparison:
    mode: Mode
    name: str
    question: str
    noun: str
    """What its measures count: trials, or chains."""
    runs: list[RunFacts]
    """In the order of their dates."""
    changes: list[MeasureChange]
    settings: list[SettingChange]
    notes: list[str]
    """What was graded again or left out, and why."""

    def is_step(self, each: MeasureChange) -> bool:
        """Return whether a change is against some other run than the first."""
        return each.against != self.runs[0].name


def compare(given: Sequence[Run]) -> Comparison:
    """Compare each run with the earliest, and with the one before it."""
    first, *later = runs = sorted(given, key=lambda run: run.date)
    pairings = {(first, run): Pairing(first, run) for run in later}
    notes = []
    for step in pairwise(later):
        try:
            pairings[step] = Pairing(*step)
        except RefusedError:  # Each may have only a part of the first run in common with it.
            notes.append(f"{step[1].name} has no result to pair with one of {step[0].name}.")
    notes += (note for each in pairings.values() for note in each.notes)
    if runs != list(given):
        notes.append(f"The runs are in the order of their dates, so {first.name} comes first.")
    found = [(two, each) for two in pairings for each in pairings[two].paired if _applies(each)]
    main, seed = _main(first, [each for _, each in found]), first.frozen.design.config.seed
    # A series is asked two questions: has it drifted from the start, and has it just changed?
    families: dict[tuple[bool, bool], list[tuple[tuple[Run, Run], Paired]]] = defaultdict(list)
    for two, each in found:
        families[_subject(each) in main, two[0] is first].append((two, each))
    changes: list[MeasureChange] = []
    for (is_main, _), family in families.items():
        decided = decide([change(each.before, each.after, seed) for _, each in family])
        for (two, paired), result in zip(family, decided, strict=True):
            changes.append(_placed(*two, paired, is_main, result))
    names = [run.name for run in runs]
    changes.sort(key=lambda each: (not each.main, names.index(each.run), names.index(each.against)))
    summary = first.report.summary
    return Comparison(
        mode=summary.mode,
        name=summary.name,
        question=summary.question,
        noun=first.report.noun,
        runs=[_facts(run) for run in runs],
        changes=changes,
        settings=[
            SettingChange(run.name, earlier.name, *swap)
            for (earlier, run), pairing in pairings.items()
            for swap in pairing.swaps
        ],
        notes=list(dict.fromkeys(notes)),
    )


def _applies(paired: Paired) -> bool:
    sides = paired.before, paired.after
    return any(side.counted or {*side.reasons} - {*BESIDE_THE_POINT} for side in sides)


def _subject(paired: Paired) -> tuple[str, str]:
    return paired.part.phase, paired.before.defined.measure.name


def _main(first: Run, found: list[Paired]) -> set[tuple[str, str]]:
    """The phases and measures that the study is read for. Its design chooses them, not its results.

    They are those that its hypotheses test or, failing that, all of them outside its pilots.
    """
    paired, phases = {_subject(each) for each in found}, first.analysis.phases
    registered = (h for p in phases for h in first.frozen.registered(p).config.hypotheses)
    tested = {(h.phase, h.measure) for h in registered} & paired
    final = {(phase, name) for phase, name in paired if not is_pilot(phase)}
    return tested & final or final or tested or paired


def _better(defined: Definition, rubric: Rubric | None) -> Direction | None:
    """Which way is the good one, if the design says."""
    measure = defined.measure
    passing: bool | None = None
    if measure.all_of:
        passing = all(_better(part, rubric) == "higher" for part in defined.parts) or None
    elif defined.review and rubric:
        item = (measure.graded_by or "").removesuffix(".score")
        if item in (*rubric.wanted, *rubric.fail_if):
            passing = item not in rubric.fail_if
    elif measure.graded_by:
        passing = True
    if passing is None:
        return None
    return "higher" if passing == (measure.count == "passed") else "lower"


def _placed(earlier: Run, run: Run, paired: Paired, main: bool, found: Change) -> MeasureChange:
    defined, reviews = paired.before.defined, (earlier.analysis.reviews, run.analysis.reviews)
    better = _better(defined, earlier.rubric(paired.part.phase))
    verdict: Verdict = found.direction or ("untestable" if found.p is None else "unclear")
    if better and found.direction:
        verdict = "better" if found.direction == better else "worse"
    return MeasureChange(
        **vars(found),
        **paired.part._asdict(),
        run=run.name,
        against=earlier.name,
        measure=defined.measure.name,
        kind=defined.kind,
        main=main,
        model_labelled=bool(defined.verdicts) and any(each.by_models for each in reviews),
        provisional=bool(defined.verdicts) and any(each.provisional for each in reviews),
        better=better,
        verdict=verdict,
    )


def _facts(run: Run) -> RunFacts:
    summary = run.report.summary
    return RunFacts(
        name=run.name,
        manifest_sha256=summary.manifest_sha256,
        ledger_sha256=run.ledger_sha256,
        period=run.period,
        trials=summary.trials,
        calls=summary.calls,
        side_calls=summary.side_calls,
        judge_calls=summary.judge_calls,
        hypotheses=summary.hypotheses,
        notices=wording.notices(summary),
    )
