"""Which cases a confirmatory verdict has to leave out, because they may have shaped the claim.

The best of eight equal prompts on a pilot looks better than the rest partly because it happens to
suit those cases, and it will suit them again in fresh calls. So a case is *seen* by a hypothesis if
it was tried or answered before the last change to that hypothesis, to its measure, or to what its
arms send. The freeze is the first such change.

Choosing can also be done by leaving things out. To drop a case, a provider or a rival hypothesis
after reading its answers is therefore a change too. To add cases or repeats is not, and nor is a
change that touches no case which anyone has seen.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache

from harness.errors import VerificationError
from harness.study.config import all_measures, compares_arms
from harness.study.design import Design
from harness.study.draws import unit_of
from harness.study.grid import Trial
from harness.study.hypotheses import Hypothesis
from harness.study.meaning import hypothesis_meaning, measure_meaning, playing_code
from harness.study.scope import in_scope


@dataclass(frozen=True)
class Past:
    """What has happened in a study so far, as far as it bears on the design that comes next."""

    read: Mapping[Design, Collection[str]] = field(default_factory=dict)
    """The cases that have been tried or answered, by the design that they were sent from."""
    before: Design | None = None
    """The design that is being amended."""
    started: Collection[str] = ()
    judged: Collection[str] = ()
    """The phases in which a model or a person has given a verdict on some packet."""
    pinned: Collection[str] = ()
    """The providers that now name the model which was answering by default."""
    passed_level: str | None = None
    """The level at which the ladder passed. A registered rule chose it, and not the author."""


def read_cases(design: Design, read: Mapping[Design, Collection[str]]) -> set[str]:
    """Name the cases of a design whose answers anyone may have read, and all in their clusters.

    A case is known again by what it asks, or else by its id. A row's number is no such id, since it
    passes to another case when the table is edited.
    """
    found: set[str] = set()
    present = {column for case in design.cases.values() for column in case.cells}
    for source, names in read.items():
        columns = source.asked_columns
        if source.converses or not columns or not present.issuperset(columns):
            found.update(name for name in names if name in design.cases)
            continue
        asked = {
            tuple(map(source.cases[name].cells.get, columns))
            for name in names
            if name in source.cases
        }
        found.update(name for name in names if name in design.cases and not name.isdigit())
        found.update(
            name
            for name, case in design.cases.items()
            if tuple(map(case.cells.get, columns)) in asked
        )
    units = {unit_of(design, name) for name in found}
    return {name for name in design.cases if unit_of(design, name) in units}


def seen_cases(design: Design, past: Past) -> dict[str, tuple[str, ...]]:
    """Return the cases that each confirmatory hypothesis has seen, if it has seen any."""
    confirmatory = [each for each in design.config.hypotheses if each.label == "confirmatory"]
    if not (confirmatory and past.read):
        return {}
    now = _Reach(design, past)
    then = _Reach(past.before, past) if past.before else None
    found = {}
    for hypothesis in confirmatory:
        if past.before and hypothesis.phase in past.started:
            seen = set(past.before.seen(hypothesis.name))  # the phase is judged as it began
        else:
            seen = _seen_by(hypothesis, now, then, past)
        if cases := tuple(name for name in design.cases if name in seen):
            found[hypothesis.name] = cases
    return found


class _Reach:
    """The part of one design that has been read: its cases, and what is sent for them."""

    def __init__(self, design: Design, past: Past) -> None:
        self.design = design
        read = read_cases(design, past.read) - {*design.config.control_cases}
        grid = design.grid.values() if read else ()
        self._trials = [trial for trial in grid if trial.repeat == 1 and trial.case in read]
        self._sends = cache(lambda trial: design.sends(trial, past.pinned))

    def trials(self, hypothesis: Hypothesis) -> dict[str, list[Trial]]:
        """Return, by case, the first repeats of the trials that a hypothesis reads."""
        design, h = self.design, hypothesis
        tags = all_measures(design.config, design.check_names)[h.measure].tags
        factor = "arm" if compares_arms(design.config, h) else "provider"
        found = defaultdict(list)
        for t in self._trials:
            compared = not h.compare or getattr(t, factor) in h.compared
            tagged = not tags or not design.cases[t.case].tags.isdisjoint(tags)
            if compared and tagged and in_scope(h, t.phase, t.block, t.provider, t.arm):
                found[t.case].append(t)
        return dict(found)

    def sent(self, trials: Collection[Trial], phase: str) -> set[object]:
        """Return what these trials would send with the variables of a phase."""
        return {(t.provider, t.arm, t.hop, self._sends(t._replace(phase=phase))) for t in trials}

    def rivals(self, hypothesis: Hypothesis) -> tuple[int, int]:
        """Count the confirmatory hypotheses of its phase, and those of them in its family."""
        design, family = self.design, self.design.family_of(hypothesis)
        rivals = [
            each
            for each in design.config.hypotheses
            if (each.phase, each.label) == (hypothesis.phase, "confirmatory")
        ]
        kin = [each for each in rivals if family and design.family_of(each) == family]
        return len(rivals), max(len(kin), 1)


def _seen_by(hypothesis: Hypothesis, now: _Reach, then: _Reach | None, past: Past) -> set[str]:
    read = now.trials(hypothesis)
    if not (read and then):
        return set(read)
    meaning = hypothesis_meaning(hypothesis)
    for earlier in then.design.config.hypotheses:
        if hypothesis_meaning(earlier) == meaning and _is_as_before(
            hypothesis, earlier, now, then, past.passed_level
        ):
            brought_in = read.keys() - then.trials(earlier).keys()
            return brought_in | (read.keys() & then.design.seen(earlier.name))
    return set(read)


def _is_as_before(
    hypothesis: Hypothesis, earlier: Hypothesis, now: _Reach, then: _Reach, level: str | None
) -> bool:
    """Say whether a hypothesis that reads the same also stands as it did on the read cases."""
    new, old = now.design, then.design
    trials, earlier_trials = now.trials(hypothesis), then.trials(earlier)
    cases = sorted(earlier_trials)
    counts = zip(now.rivals(hypothesis), then.rivals(earlier), strict=True)
    if any(count < before for count, before in counts) or not trials.keys() >= set(cases):
        return False
    measure = hypothesis.measure
    if measure_meaning(new, measure, cases) != measure_meaning(old, measure, cases):
        return False
    if new.converses and playing_code(new) != playing_code(old):
        return False

    def sends_as_in(phase: str) -> bool:
        return all(
            now.sent(trials[case], hypothesis.phase) == then.sent(earlier_trials[case], phase)
            for case in cases
        )

    if sends_as_in(hypothesis.phase):
        return True
    try:
        return level in old.config.phases and sends_as_in(str(level))
    except VerificationError:  # a template was never run for these arms at that level
        return False
