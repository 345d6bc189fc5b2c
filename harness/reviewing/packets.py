"""Packets: an answer and its questions, without the arm, provider, hop or trial it came from.

In a pairwise review a packet holds two answers, and asks which is better.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol, runtime_checkable

from harness.canonical import sha256
from harness.errors import InputError
from harness.record.attempt import Attempt
from harness.record.record import Record
from harness.record.status import Status
from harness.reviewing.masking import Mask
from harness.reviewing.showing import Giveaways, ShownAnswer, Viewer, substance
from harness.settings import nearest
from harness.study.config import FILE, Config
from harness.study.design import Design
from harness.study.draws import paired, sampled, spot_checked
from harness.study.frozen import Frozen
from harness.study.grid import Trial
from harness.study.presentation import Presentation
from harness.study.rubric import (
    FACT_STATES,
    FIRST,
    NO,
    PREFERRED,
    SECOND,
    TIE,
    YES,
    Rubric,
    fact_name,
)
from harness.study.tables import column_name


class Question(NamedTuple):
    name: str
    text: str
    options: Mapping[str, str]
    """Each allowed answer, and what it means if that needs saying."""

    @property
    def is_fact(self) -> bool:
        return self.options is FACT_STATES


_WHICH_IS_BETTER = Question(
    PREFERRED,
    "Which answer is better?",
    {FIRST: "the first is better", SECOND: "the second is better", TIE: "neither is better"},
)


@runtime_checkable
class HasGiveaways(Protocol):
    """A kind of trial whose answers may hold traces of their arm or provider."""

    def giveaways(self, designs: Collection[Design]) -> Giveaways:
        """Return them for the trials that were sent from these designs."""


@dataclass(frozen=True)
class PhaseReview:
    """The review of one phase."""

    phase: str
    design: Design
    rubric: Rubric
    post_hoc: bool
    """Whether the rubric was added after the phase had begun."""
    trials: list[Trial]
    sources: Collection[Design]
    """The designs that its trials were sent from."""
    presenter: Design
    """The design that says what its packets show. It is later than `design` if that was amended."""

    @property
    def config(self) -> Config:
        return self.design.config

    def sample(self, share: float) -> list[Trial]:
        return sampled(self.design, self.trials, share)

    def groups(self, share: float) -> list[tuple[Trial, ...]]:
        """The trials of each packet in a sample: one, or a pair in the order of `compare`."""
        drawn = self.sample(share)
        return [*paired(self.design, drawn)] if self.rubric.compare else [(t,) for t in drawn]

    @cached_property
    def presentation(self) -> Presentation:
        return _presentation(self.presenter, self.rubric)

    @cached_property
    def mask(self) -> Mask:
        return Mask(self.presentation.redact)

    @cached_property
    def viewer(self) -> Viewer:
        kinds = (kind for kind in self.design.kinds if isinstance(kind, HasGiveaways))
        found = (kind.giveaways(self.sources) for kind in kinds)
        return Viewer(self.presentation, next(found, Giveaways()))

    def is_identical(self, record: Record, trials: Sequence[Trial]) -> bool:
        """Say whether these are a pair with one answer twice. It is a tie, and nobody is asked."""
        if len(trials) < 2:
            return False
        results = (record.result(trial.key) for trial in trials)
        answers = [each for each in results if each and each.status is Status.ACCEPTED]
        found = [substance(each, self.presentation.hide) for each in answers]
        return len(found) == 2 and found[0] == found[1]

    @cached_property
    def spot_check(self) -> set[str]:
        """The cases that people label, if the phase has a spot check."""
        return {case for _, case in spot_checked(self.design, self.trials)}

    def cells(self, frozen: Frozen, trial: Trial) -> dict[str, str]:
        """The case as it was sent, with any columns that came with a later rubric."""
        designs = self.presenter, self.design, frozen.source(trial)
        cases = filter(None, (design.cases.get(trial.case) for design in designs))
        return {name: cell for case in cases for name, cell in case.cells.items()}


def plans(frozen: Frozen) -> list[PhaseReview]:
    """A phase keeps the first rubric that it had, so verdicts under two rubrics never meet."""
    if not any(design.config.review for design in frozen.designs):
        return []
    phases: dict[str, list[Trial]] = defaultdict(list)
    for trial in frozen.trials.values():
        phases[trial.phase].append(trial)
    found = []
    for phase, trials in phases.items():
        registered = frozen.registered(phase)
        for design in frozen.designs[registered.number :]:
            if rubric := design.config.review:
                post_hoc, sources = design is not registered, {frozen.source(t) for t in trials}
                presenter = _presenter(frozen.designs[design.number :], phase, rubric)
                found.append(
                    PhaseReview(phase, design, rubric, post_hoc, trials, sources, presenter)
                )
                break
    return found


def _presenter(designs: Sequence[Design], phase: str, rubric: Rubric) -> Design:
    """Return the last of these to change what packets show while the phase had no verdict."""
    found = designs[0]
    for design in designs[1:]:
        is_open = design.settled.presentation and phase not in design.settled.judged
        if is_open and design.settled.presentation != _presentation(found, rubric):
            found = design
    return found


def _presentation(design: Design, rubric: Rubric) -> Presentation:
    return design.settled.presentation or Presentation.as_written(rubric)


def select_plans(frozen: Frozen, phases: Collection[str]) -> list[PhaseReview]:
    """Those that a command was asked for, or all if it names none."""
    if not (found := {plan.phase: plan for plan in plans(frozen)}):
        raise InputError(f"{FILE}: it has no [review] table; add one, and run `harness amend`")
    for phase in (phase for phase in phases if phase not in found):
        raise InputError(f"--phase: no phase {phase!r} has a review; {nearest(phase, found)}")
    return [plan for phase, plan in found.items() if phase in phases or not phases]


class Answered(NamedTuple):
    trial: Trial
    result: Attempt


@dataclass(frozen=True)
class Packet:
    """Only `id`, `instructions`, `context`, `shown` and `questions` may reach a reviewer."""

    plan: PhaseReview
    answers: tuple[Answered, ...]
    """One, or a pair in the order in which it is shown."""
    cells: Mapping[str, str]
    reviewers: tuple[str, ...]

    @property
    def rubric(self) -> Rubric:
        return self.plan.rubric

    @property
    def trial(self) -> Trial:
        """Of its first answer. A pair's trials differ only in their arm."""
        return self.answers[0].trial

    @property
    def receipts(self) -> list[str]:
        return [result.receipt_sha256 or "" for _, result in self.answers]

    @cached_property
    def id(self) -> str:
        """The letter stops a spreadsheet from reading the id as a number.

        A packet that is amended to show something else is a new one, so that no verdict on the old
        one can be taken for a verdict on it.
        """
        plan = self.plan
        amended = [] if plan.presenter is plan.design else [str(plan.presenter.number)]
        return "p" + _secret(plan, "packet", *self.receipts, *amended)[:15]

    @cached_property
    def facts(self) -> list[str]:
        return self.rubric.facts_of(self.cells)

    @property
    def instructions(self) -> str:
        return self.plan.mask(self.rubric.instructions.strip())

    @property
    def context(self) -> list[tuple[str, str]]:
        """The name and the cell of each column in `show`."""
        names = self.plan.presentation.show
        shown = ((name, self.cells.get(column_name(name), "")) for name in names)
        return [(self.plan.mask(n), self.plan.mask(text)) for n, text in shown if text.strip()]

    @cached_property
    def shown(self) -> list[ShownAnswer]:
        asked = "\n".join(text for _, text in self.context)
        return [self.plan.viewer.shown(each.result, asked) for each in self.answers]

    @property
    def texts(self) -> list[str]:
        return [each.text for each in self.shown]

    @property
    def text(self) -> str:
        """The one answer of a packet that holds no pair."""
        (only,) = self.texts
        return only

    @cached_property
    def questions(self) -> list[Question]:
        if self.rubric.compare:
            return [_WHICH_IS_BETTER]
        mask = self.plan.mask
        found = [Question(fact_name(n), mask(f), FACT_STATES) for n, f in enumerate(self.facts, 1)]
        for name, criterion in self.rubric.criteria_of(self.cells).items():
            found.append(
                Question(name, f"Is this true of it? {mask(criterion)}", {YES: "", NO: ""})
            )
        for item in self.rubric.items:
            scale = {str(score): mask(label) for score, label in enumerate(item.scale)}
            found.append(Question(item.name, mask(item.question), scale or {YES: "", NO: ""}))
        return found


def _secret(plan: PhaseReview, purpose: str, *receipts: str) -> str:
    """Receipts' digests are the salt: no sheet holds one, and no guess at a name gives one."""
    return sha256("\n".join((str(plan.config.seed), purpose, *receipts)))


def packets(record: Record, plan: PhaseReview) -> list[Packet]:
    """One for each answer, or pair of answers, in the phase's sample, in the order of their ids."""
    rubric = plan.rubric
    shares = {name: {t.key for t in plan.sample(rubric.share(name))} for name in rubric.reviewers}
    found = []
    for trials in plan.groups(rubric.share(None)):
        results = ((trial, record.result(trial.key)) for trial in trials)
        answers = [Answered(t, r) for t, r in results if r and r.status is Status.ACCEPTED]
        if len(answers) < len(trials) or plan.is_identical(record, trials):
            continue
        answers.sort(key=lambda each: _secret(plan, "order", each.result.receipt_sha256 or ""))
        reviewers = tuple(name for name, keys in shares.items() if trials[0].key in keys)
        packet = Packet(plan, tuple(answers), plan.cells(record.frozen, trials[0]), reviewers)
        has_facts = packet.facts or not rubric.facts  # a case may be older than the rubric
        if has_facts and rubric.judges(packet.cells):
            found.append(packet)
    return sorted(found, key=lambda packet: packet.id)
