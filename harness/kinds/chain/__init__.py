"""Handoff chains: each hop is a fresh call that is shown the answer of the hop before, and no more.

Every hop is a trial of its own, so a chain is attempted, retried and resumed hop by hop.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from harness.errors import InputError
from harness.record.status import Flag
from harness.settings import check_known
from harness.study.checks.comparisons import count_words
from harness.study.config import Config, Hop
from harness.study.design import Design, Kind
from harness.study.grade import Grade
from harness.study.grid import Trial
from harness.study.hooks import Answer
from harness.study.tables import column_name

if TYPE_CHECKING:
    from harness.report.section import Section
    from harness.study.worker import Worker

PREVIOUS, WORD_LIMIT_CHECK = "previous", "word_limit"


class Chain(Kind, frozen=True):
    table: ClassVar = "chain"
    supplies: ClassVar = (PREVIOUS,)

    source: str
    hops: tuple[Hop, ...]

    def __post_init__(self) -> None:
        if not self.hops:
            raise ValueError("a chain needs at least one hop")

    @staticmethod
    def section() -> "type[Section]":
        from harness.kinds.chain.section import ChainSection

        return ChainSection

    def planned_hops(self) -> tuple[Hop, ...]:
        return self.hops

    def sent_columns(self) -> tuple[str, ...]:
        return (column_name(self.source),)

    def check_settings(self, config: Config, kinds: Sequence[Kind]) -> None:
        named = {hop.provider for hop in self.hops if hop.provider}
        check_known("chain.hops", sorted(named), config.all_providers)

    def vet(self, design: Design, worker: "Worker") -> None:
        for trial in design.distinct_trials:
            cells = design.cases[trial.case].cells
            check_known("chain.source", [column_name(self.source)], cells)
            hidden = {*cells, *(name for kind in design.kinds for name in kind.supplies)}
            hidden -= {PREVIOUS, *design.variables(trial)}
            for file in filter(None, design.config.templates(trial.arm)):
                template = design.template(file)
                for name in (name for name in template.names if name in hidden):
                    raise InputError(
                        f"{file}, line {template.line_of(name)}: {{{{ {name} }}}} would show the "
                        "case to every hop, which may see only {{ previous }}"
                    )
            if PREVIOUS not in design.wording(trial)[1].names:
                raise ValueError("chain: the prompt needs {{ previous }}, the text handed on")

    def source_text(self, design: Design, trial: Trial) -> str:
        """What the first hop is handed."""
        return design.cases[trial.case].cells[column_name(self.source)]

    def placeholders(self, design: Design, trial: Trial, previous: str | None) -> dict[str, str]:
        return {PREVIOUS: self.source_text(design, trial) if previous is None else previous}

    def flags(self, design: Design, trial: Trial, previous: str | None) -> tuple[str, ...]:
        marks = design.wording(trial)[1].delimiters(PREVIOUS)
        imitates = any(mark.casefold() in (previous or "").casefold() for mark in marks)
        return (Flag.IMITATES_DELIMITER,) if imitates else ()

    def own_checks(self) -> tuple[str, ...]:
        return (WORD_LIMIT_CHECK,) if any(hop.words for hop in self.hops) else ()

    def grade(self, name: str, design: Design, trial: Trial, answer: Answer) -> Grade:
        words, limit = count_words(answer.text), design.hop(trial).words
        return Grade(words <= limit if limit else None, {"words": words, "limit": limit})
