"""Packets: an answer and its questions, without the arm, provider, hop or trial it came from."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from harness.canonical import Json, sha256
from harness.errors import InputError
from harness.record.attempt import Attempt
from harness.record.record import Record
from harness.record.status import Status
from harness.settings import nearest
from harness.study.config import FILE, Config
from harness.study.design import Design
from harness.study.draws import audited, sampled
from harness.study.frozen import Frozen
from harness.study.grid import Trial
from harness.study.rubric import FACT_STATES, NO, YES, Rubric, fact_name
from harness.study.tables import column_name

MASK = "[masked]"


class Question(NamedTuple):
    name: str
    text: str
    options: Mapping[str, str]
    """Each allowed answer, and what it means if that needs saying."""

    @property
    def is_fact(self) -> bool:
        return self.options is FACT_STATES


@dataclass(frozen=True)
class PhaseReview:
    """The review of one phase."""

    phase: str
    design: Design
    rubric: Rubric
    post_hoc: bool
    """Whether the rubric was added after the phase had begun."""
    trials: list[Trial]

    @property
    def config(self) -> Config:
        return self.design.config

    def sample(self, share: float) -> list[Trial]:
        return sampled(self.design, self.trials, share)

    @cached_property
    def audit(self) -> set[str]:
        """The cases that people label, if the phase has an audit."""
        return {case for _, case in audited(self.design, self.trials)}

    def cells(self, frozen: Frozen, trial: Trial) -> dict[str, str]:
        """The case as it was sent, with any columns that came with a later rubric."""
        later = self.design.cases.get(trial.case)
        return {**(later.cells if later else {}), **frozen.source(trial).cases[trial.case].cells}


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
                found.append(PhaseReview(phase, design, rubric, design is not registered, trials))
                break
    return found


def select_plans(frozen: Frozen, phases: Collection[str]) -> list[PhaseReview]:
    """Those that a command was asked for, or all if it names none."""
    if not (found := {plan.phase: plan for plan in plans(frozen)}):
        raise InputError(f"{FILE}: it has no [review] table; add one, and run `harness amend`")
    for phase in (phase for phase in phases if phase not in found):
        raise InputError(f"--phase: no phase {phase!r} has a review; {nearest(phase, found)}")
    return [plan for phase, plan in found.items() if phase in phases or not phases]


@dataclass(frozen=True)
class Packet:
    """Only `id`, `context`, `text`, `questions` and the instructions may reach a reviewer."""

    plan: PhaseReview
    trial: Trial
    result: Attempt
    cells: Mapping[str, str]
    reviewers: tuple[str, ...]

    @property
    def rubric(self) -> Rubric:
        return self.plan.rubric

    @cached_property
    def id(self) -> str:
        """The receipt's digest is the salt: no sheet holds it, and no guess at a name gives it.

        The letter stops a spreadsheet from reading the id as a number.
        """
        return "p" + sha256(f"{self.plan.config.seed}\npacket\n{self.result.receipt_sha256}")[:15]

    @cached_property
    def facts(self) -> list[str]:
        return self.rubric.facts_of(self.cells)

    @property
    def context(self) -> dict[str, str]:
        shown = {name: self.cells.get(column_name(name), "") for name in self.rubric.show}
        return {name: self._redact(text) for name, text in shown.items() if text.strip()}

    @property
    def text(self) -> str:
        if transcript := self.result.transcript():
            parts = list(_dialogue(transcript, self.rubric))
            if (changes := self.result.changes()) is not None:
                parts.append(_part("Changes to the files", changes or "None."))
            return self._redact("\n\n".join(parts))
        return self._redact((self.result.answer() or {})["text"])

    @cached_property
    def questions(self) -> list[Question]:
        found = [Question(fact_name(n), f, FACT_STATES) for n, f in enumerate(self.facts, 1)]
        for item in self.rubric.items:
            scale = {str(score): label for score, label in enumerate(item.scale)}
            found.append(Question(item.name, item.question, scale or {YES: "", NO: ""}))
        return found

    def _redact(self, text: str) -> str:
        words = "|".join(map(re.escape, sorted(self.rubric.redact, key=len, reverse=True)))
        return re.sub(rf"(?i)(?<!\w)(?:{words})(?!\w)", MASK, text) if words else text


def packets(record: Record, plan: PhaseReview) -> list[Packet]:
    """One for each answer in the phase's sample, in the order of their ids."""
    rubric = plan.rubric
    shares = {name: {t.key for t in plan.sample(rubric.share(name))} for name in rubric.reviewers}
    found = []
    for trial in plan.sample(rubric.share(None)):
        result = record.result(trial.key)
        if result and result.status is Status.ACCEPTED:
            reviewers = tuple(name for name, keys in shares.items() if trial.key in keys)
            packet = Packet(plan, trial, result, plan.cells(record.frozen, trial), reviewers)
            if packet.facts or not rubric.facts:  # a case may have been dropped before the rubric
                found.append(packet)
    return sorted(found, key=lambda packet: packet.id)


def _dialogue(transcript: Json, rubric: Rubric) -> Iterator[str]:
    """The system prompt and the first message hold the arm's instructions, so both stay out."""
    for number, turn in enumerate(transcript["turns"], 1):
        if number > 1 and "messages" not in rubric.hide:
            yield _part("Message to the model", turn["prompt"])
        for call in turn["calls"] if "tools" not in rubric.hide else ():
            arguments = json.dumps(call["arguments"], ensure_ascii=False)
            yield _part("Tool call", f"{call['name']} {arguments}")
            yield _part("Tool error" if call["is_error"] else "Tool result", call["result"])
        yield _part("The model's reply", turn["reply"])


def _part(heading: str, text: str) -> str:
    """Indented, so that a reply cannot pass a line of its own off as a heading."""
    return "\n    ".join([f"{heading}:", *text.splitlines()])
