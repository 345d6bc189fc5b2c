"""What a measure makes of each trial."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from harness.analysis.rows import NOT_NEEDED, PENDING, TrialRow
from harness.study.config import all_measures, review_names
from harness.study.design import Design
from harness.study.frozen import Frozen
from harness.study.grid import Key, Trial
from harness.study.hypotheses import Measure, Quantity, Rule, Unit

Span = tuple[float, float]
"""The least and the most that a value can be. They differ while reviews disagree."""
Observation = Span | str
"""A value, or the reason why there is none."""
Judged = Mapping[str, Mapping[Key, Observation]]
"""By review measure: each trial that is in the review's sample."""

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
class Defined:
    """A measure with all that gives it its meaning, so that two versions can be compared."""

    measure: Measure
    parts: tuple["Defined", ...] = ()
    review: bool = False
    """Whether it reads a review's verdicts directly."""
    unasked: bool = False
    """Whether it reads a check that the kind of trial makes by itself, where that applies."""

    @property
    def kind(self) -> str:
        return "mean" if self.measure.value else "rate"

    @property
    def checks(self) -> set[str]:
        own = None if self.review else self.measure.graded_by
        return {own} if own else {name for part in self.parts for name in part.checks}

    @property
    def verdicts(self) -> set[str]:
        """The review measures that it reads."""
        own = self.measure.graded_by if self.review else None
        return {own} if own else {name for part in self.parts for name in part.verdicts}


def define(design: Design) -> dict[str, Defined]:
    config = design.config
    measures = all_measures(config, design.check_names)
    unasked = {name for kind in design.kinds for name in kind.own_checks()}

    def one(measure: Measure) -> Defined:
        parts = tuple(one(measures[name]) for name in measure.all_of)
        read = measure.graded_by
        return Defined(measure, parts, read in review_names(config), read in unasked)

    return {name: one(measure) for name, measure in measures.items()}


def _observer(defined: Defined, judged: Judged) -> Callable[[TrialRow], Observation]:
    """A function of a row that has a result."""
    measure, observe = defined.measure, _hop_observer(defined, judged)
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


def _hop_observer(defined: Defined, judged: Judged) -> Callable[[TrialRow], Observation]:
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
        parts = [_observer(part, judged) for part in defined.parts]
        return lambda row: _every([part(row) for part in parts])
    if defined.review:
        labels = judged.get(name, {})
        return lambda row: labels.get(row.trial.key, NOT_APPLICABLE)
    # A grade of any other check is absent only if the answer came before the check did.
    absent = None if defined.unasked else UNKNOWN
    return lambda row: _GRADES[row.result.checks.get(name, absent) if row.result else None]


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


def _unit_key(unit: Unit) -> Callable[[Trial], Hashable]:
    return attrgetter("case") if unit == "case" else attrgetter("case", "repeat")


@dataclass
class Sample:
    """A measure's observations: a span for each counted trial, and a reason for each other."""

    defined: Defined
    counted: list[Trial] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    missing: list[Trial] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)

    @property
    def pending(self) -> list[Trial]:
        missing = zip(self.missing, self.reasons, strict=True)
        return [trial for trial, why in missing if why in (PENDING, AWAITING)]

    @property
    def repeated(self) -> bool:
        return max(map(attrgetter("repeat"), self.counted + self.missing), default=1) > 1

    def with_losses(self) -> "Sample":
        """Of a rate: with each trial that has no value yet taken as going either way."""
        missing = zip(self.missing, self.reasons, strict=True)
        unsure = [trial for trial, why in missing if why not in BESIDE_THE_POINT]
        return Sample(self.defined, self.counted + unsure, self.spans + [_EITHER] * len(unsure))

    def paired_with(self, other: "Sample", unit: Unit) -> "Sample":
        """Without the counted trials that have no partner, which a paired test cannot use."""
        key, partners = _unit_key(unit), other.units(unit)
        kept = [n for n, trial in enumerate(self.counted) if key(trial) in partners]
        counted, spans = [self.counted[n] for n in kept], [self.spans[n] for n in kept]
        return Sample(self.defined, counted, spans)

    def units(self, unit: Unit) -> Mapping[Hashable, Span]:
        keys = list(map(_unit_key(unit), self.counted))
        units: dict[Hashable, Span] = dict(zip(keys, self.spans, strict=True))
        if len(units) < len(keys):
            repeats, rule = defaultdict(list), _RULES[self.defined.measure.rule]
            for case, span in zip(keys, self.spans, strict=True):
                repeats[case].append(span)
            for case, spans in repeats.items():
                lows, highs = zip(*spans, strict=True)
                units[case] = rule(lows), rule(highs)
        return units


def sample(defined: Defined, rows: Iterable[TrialRow], frozen: Frozen, judged: Judged) -> Sample:
    found, observe = Sample(defined), _observer(defined, judged)
    if tags := set(defined.measure.tags):
        rows = (r for r in rows if frozen.source(r.trial).cases[r.trial.case].tags & tags)
    reviewed = [judged.get(name, {}) for name in defined.verdicts]
    for row in rows:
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
    return found
