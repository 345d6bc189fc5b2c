"""What a measure makes of each trial."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter, eq
from typing import Any

from harness.analysis.rows import NOT_NEEDED, PENDING, TrialRow
from harness.errors import VerificationError
from harness.study.config import FILE, all_measures, review_names
from harness.study.design import Design
from harness.study.draws import cluster_of
from harness.study.frozen import Frozen
from harness.study.grid import Key, Trial
from harness.study.hypotheses import Measure, Quantity, Rule, Unit
from harness.study.workload import check_measures

Span = tuple[float, float]
"""The least and the most that a value can be. They differ while reviews disagree."""
Observation = Span | str
"""A value, or the reason why there is none."""
Verdicts = Mapping[str, Mapping[Key, Observation]]
"""By review measure: each trial that is in the review's sample."""
Values = Mapping[Hashable, float]
"""By unit."""
Place = tuple[Hashable, ...]
"""What a trial has in common with its partner on the other side. Its repeat comes last."""

AWAITING, NOT_APPLICABLE, UNKNOWN = "awaiting_review", "not_applicable", "unknown"
_NO, _YES, _EITHER = (0, 0), (1, 1), (0, 1)
BESIDE_THE_POINT = (NOT_APPLICABLE, NOT_NEEDED)
_GRADES: dict[object, Observation] = {
    True: _YES,
    False: _NO,
    None: NOT_APPLICABLE,
    UNKNOWN: UNKNOWN,
}
QUANTITIES: dict[Quantity, tuple[str, int]] = {
    "turns": ("turns", 1),
    "words": ("words", 1),
    "tokens": ("tokens", 1),
    "input_tokens": ("input_tokens", 1),
    "output_tokens": ("output_tokens", 1),
    "seconds": ("elapsed_ms", 1000),
    "cost_usd": ("cost_microusd", 1_000_000),
}
"""Each one's field of an attempt, and how many of that field's units make one."""
_RULES: dict[Rule, Callable[[Sequence[float]], float]] = {
    "mean": lambda values: math.fsum(values) / len(values),
    "any": max,
    "all": min,
    "majority": lambda values: int(2 * sum(values) > len(values)),
}


@dataclass(frozen=True)
class Definition:
    """A measure with all that gives it its meaning, so that two versions can be compared."""

    measure: Measure
    parts: tuple["Definition", ...] = ()
    review: bool = False
    """Whether it reads a review's verdicts directly."""
    unasked: bool = False
    """Whether it reads a check that the kind of trial makes by itself, where that applies."""
    score: bool = False
    """Whether its values are numbers from 0 to 1, and not only yes or no."""
    cluster: str | None = None

    @property
    def kind(self) -> str:
        return "mean" if self.measure.value or self.score else "rate"

    @property
    def bounded(self) -> bool:
        return not self.measure.value

    def tagged(self, rows: Iterable[TrialRow], frozen: Frozen) -> list[TrialRow]:
        if not (tags := set(self.measure.tags)):
            return list(rows)
        return [r for r in rows if frozen.source(r.trial).cases[r.trial.case].tags & tags]

    @property
    def checks(self) -> set[str]:
        own = None if self.review else self.measure.graded_by
        return {own} if own else {name for part in self.parts for name in part.checks}

    @property
    def verdicts(self) -> set[str]:
        """The review measures that it reads."""
        own = self.measure.graded_by if self.review else None
        return {own} if own else {name for part in self.parts for name in part.verdicts}


def define(design: Design, scored: Collection[str] = ()) -> dict[str, Definition]:
    """Define each measure. `scored` names the checks in `study.py` that have given a score."""
    try:
        check_measures(design)
    except ValueError as error:
        raise VerificationError(f"the frozen {FILE}: {error}") from None
    config, found = design.config, dict[str, Definition]()
    measures, reviewed = all_measures(config, design.check_names), set(review_names(config))
    unasked = {name for kind in design.kinds for name in kind.own_checks()}
    scores = {*scored, *design.declared_scores, *(config.review.scores if config.review else ())}
    for measure in sorted(measures.values(), key=lambda each: bool(each.all_of)):
        parts, read = tuple(found[name] for name in measure.all_of), measure.graded_by
        score = read in scores or any(part.score for part in parts)
        found[measure.name] = Definition(
            measure, parts, read in reviewed, read in unasked, score, config.cluster_column
        )
    return {name: found[name] for name in measures}


def _observer(defined: Definition, verdicts: Verdicts) -> Callable[[TrialRow], Observation]:
    """A function of a row that has a result."""
    measure, observe = defined.measure, _hop_observer(defined, verdicts)
    if measure.count == "failed":
        passed = observe

        def observe(row: TrialRow) -> Observation:
            seen = passed(row)
            return seen if isinstance(seen, str) else (1 - seen[1], 1 - seen[0])

    if measure.hops == "last":
        return observe
    if measure.value:
        return lambda row: _total([observe(hop) for hop in row.calls])
    return lambda row: _every([observe(hop) for hop in (*row.earlier, row)])


def _hop_observer(defined: Definition, verdicts: Verdicts) -> Callable[[TrialRow], Observation]:
    measure, name = defined.measure, defined.measure.graded_by or ""
    if measure.value:
        attribute, scale = QUANTITIES[measure.value]

        def quantity(row: TrialRow) -> Observation:
            value = None if row.inherited else getattr(row.result, attribute)
            return UNKNOWN if value is None else (value / scale, value / scale)

        return quantity
    if measure.outcomes:
        return lambda row: _YES if outcome(row) in measure.outcomes else _NO
    if measure.all_of:
        parts = [_observer(part, verdicts) for part in defined.parts]
        return lambda row: _every([part(row) for part in parts])
    if defined.review:
        labels = verdicts.get(name, {})
        return lambda row: labels.get(row.trial.key, NOT_APPLICABLE)
    # A grade of any other check is absent only if the answer came before the check did.
    absent = None if defined.unasked else UNKNOWN

    def graded(row: TrialRow) -> Observation:
        grade = row.result.checks.get(name, absent) if row.result else None
        return (grade, grade) if type(grade) is float else _GRADES[grade]

    return graded


def outcome(row: TrialRow) -> str:
    return (row.result and row.result.outcome) or str(row.standing)


def _every(seen: list[Observation]) -> Observation:
    for reason in (UNKNOWN, AWAITING):
        if reason in seen:
            return reason
    spans = [each for each in seen if not isinstance(each, str)]
    return (min(s[0] for s in spans), min(s[1] for s in spans)) if spans else NOT_APPLICABLE


def _total(seen: list[Observation]) -> Observation:
    total = math.fsum(each[0] for each in seen if not isinstance(each, str))
    return UNKNOWN if UNKNOWN in seen else (total, total)


@dataclass
class Sample:
    """A measure's observations: a span for each counted trial, and a reason for each other."""

    defined: Definition
    counted: list[Trial] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    missing: list[Trial] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    clusters: Mapping[str, str] = field(default_factory=dict)
    """By case, if the study has them."""
    pooled: bool = False
    """Whether it holds several providers, over which each case is averaged."""
    arms: int = 1
    """How many arms it holds. Each case is averaged over those too."""

    @property
    def pending(self) -> list[Trial]:
        missing = zip(self.missing, self.reasons, strict=True)
        return [trial for trial, why in missing if why in (PENDING, AWAITING)]

    @property
    def repeated(self) -> bool:
        return max(map(attrgetter("repeat"), self.counted + self.missing), default=1) > 1

    @property
    def related(self) -> bool:
        """Whether its trials are not independent of one another."""
        return bool(self.defined.cluster) or self.pooled or self.arms > 1 or self.repeated

    @property
    def is_sure(self) -> bool:
        return all(itertools.starmap(eq, self.spans))

    def places(self, trials: Iterable[Trial]) -> Iterable[Place]:
        if self.pooled:
            return map(attrgetter("provider", "case", "repeat"), trials)
        return map(attrgetter("case", "repeat"), trials)

    @property
    def complete(self) -> set[Place]:
        """The places at which every one of its arms has counted."""
        if self.arms == 1:
            return set(self.places(self.counted))
        counts = Counter(self.places(self.counted))
        return {place for place, count in counts.items() if count == self.arms}

    @property
    def planned(self) -> set[Place]:
        return set(self.places(self.counted + self.missing))

    def with_losses(self) -> "Sample":
        """Of a rate: with each trial that has no value yet taken as going either way."""
        missing = list(zip(self.missing, self.reasons, strict=True))
        unsure = [trial for trial, why in missing if why not in BESIDE_THE_POINT]
        return replace(
            self,
            counted=self.counted + unsure,
            spans=self.spans + [_EITHER] * len(unsure),
            missing=[trial for trial, why in missing if why in BESIDE_THE_POINT],
            reasons=[why for _, why in missing if why in BESIDE_THE_POINT],
        )

    def _keeping(self, wanted: Iterable[bool]) -> "Sample":
        if all(kept := list(wanted)):
            return self
        counted, spans = (
            itertools.compress(self.counted, kept),
            itertools.compress(self.spans, kept),
        )
        return replace(self, counted=list(counted), spans=list(spans))

    def only(self, places: Collection[Place]) -> "Sample":
        return self._keeping(map(places.__contains__, self.places(self.counted)))

    def logarithms(self) -> "Sample":
        """Return a value's natural logarithms, without the trials in which it is 0."""
        kept = self._keeping(value > 0 for value, _ in self.spans)
        return replace(kept, spans=[(math.log(value),) * 2 for value, _ in kept.spans])

    def with_repeats(self, repeats: int) -> "Sample":
        """The first repeats of each case in which all of those counted."""
        first = self._keeping(trial.repeat <= repeats for trial in self.counted)
        counts = Counter(trial.case for trial in first.counted)
        return first._keeping(counts[trial.case] == repeats for trial in first.counted)

    def paired_with(self, other: "Sample", unit: Unit) -> "Sample":
        """Without the counted trials that have no partner, which a paired test cannot use."""
        if unit == "trial":
            return self.only(set(other.places(other.counted)))
        partners = {trial.case for trial in other.counted}
        return self._keeping(trial.case in partners for trial in self.counted)

    def values(self, unit: Unit, end: int = 0) -> Values:
        """By trial, or else by case or cluster. `end` chooses the least or the most of each."""
        numbers, measure = [span[end] for span in self.spans], self.defined.measure
        if unit == "trial" and self.arms > 1:
            return _means(self.places(self.counted), numbers)
        if unit == "trial":
            return dict(zip(self.places(self.counted), numbers, strict=True))
        averaged = self.pooled or self.arms > 1
        key_of = attrgetter("case", "provider", "arm") if averaged else attrgetter("case")
        keys = list(map(key_of, self.counted))
        found: dict[Any, float] = dict(zip(keys, numbers, strict=True))
        if k := measure.k:
            repeats = _grouped(keys, numbers).items()
            found = {case: _of_k(own, k, measure.rule) for case, own in repeats if len(own) >= k}
        elif len(found) < len(keys):
            rule = _RULES[measure.rule]
            found = {case: rule(own) for case, own in _grouped(keys, numbers).items()}
        if averaged:
            found = _means((case for case, _, _ in found), found.values())
        if self.clusters:
            found = _means(map(self.clusters.__getitem__, found), found.values())
        return found


def _grouped(keys: Iterable[Hashable], numbers: Iterable[float]) -> dict[Hashable, list[float]]:
    groups = defaultdict(list)
    for key, number in zip(keys, numbers, strict=True):
        groups[key].append(number)
    return groups


def _means(keys: Iterable[Hashable], numbers: Iterable[float]) -> dict[Hashable, float]:
    return {key: _RULES["mean"](own) for key, own in _grouped(keys, numbers).items()}


def _of_k(repeats: list[float], k: int, rule: Rule) -> float:
    """The best, or the worst, of k repeats, averaged over every choice of k. That is unbiased."""
    ranked = sorted(repeats, reverse=rule == "all")
    expected, missed = ranked[0], 1.0
    for rank in range(len(ranked) - 1, 0, -1):
        missed *= max(rank + 1 - k, 0) / (rank + 1)  # the chance that all k rank below this one
        expected += (ranked[rank] - ranked[rank - 1]) * (1 - missed)
    return expected


def matched(sides: Sequence[Sample]) -> list[Sample]:
    """Return two sides with only the repeats of each case that counted in every arm of both."""
    a, b = (side.complete for side in sides)
    if a == b and all(side.arms == 1 for side in sides):
        return list(sides)
    return [side.only(a & b) for side in sides]


def differences(first: Values, second: Values, bounded: bool) -> dict[Hashable, float]:
    """Two equal means of shares may differ in their last digits, and are still a tie."""
    found = {key: value - second[key] for key, value in first.items() if key in second}
    return {key: d if abs(d) > 1e-12 else 0 for key, d in found.items()} if bounded else found


def sample(
    defined: Definition,
    rows: Iterable[TrialRow],
    frozen: Frozen,
    verdicts: Verdicts,
    pooled: bool = False,
    arms: int = 1,
) -> Sample:
    found, observe = Sample(defined, pooled=pooled, arms=arms), _observer(defined, verdicts)
    reviewed = [verdicts.get(name, {}) for name in defined.verdicts]
    for row in defined.tagged(rows, frozen):
        seen = observe(row) if row.result else row.standing
        # Outside a review's sample, a joint measure must not be met by its other parts alone.
        if reviewed and not all(row.trial.key in drawn for drawn in reviewed):
            seen = NOT_APPLICABLE
        if isinstance(seen, str):
            found.missing.append(row.trial)
            found.reasons.append(seen)
        else:
            found.counted.append(row.trial)
            found.spans.append(seen)
    if column := defined.cluster:
        trials = {trial.case: trial for trial in found.counted + found.missing}
        found.clusters = {case: _cluster(frozen, t, column) for case, t in trials.items()}
    return found


def _cluster(frozen: Frozen, trial: Trial, column: str) -> str:
    """As the case was sent, unless the column came with a later amendment."""
    cases = (design.cases.get(trial.case) for design in (frozen.source(trial), frozen.design))
    return next(filter(None, (cluster_of(case, column) for case in cases if case)), trial.case)
