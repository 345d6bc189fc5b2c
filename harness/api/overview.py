"""What a study would call as its working copies stand, and recording them in an amendment."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from harness import shipped
from harness.analysis.ablation_power import AblationPlan, ablation_plan
from harness.analysis.forecast import Forecast
from harness.analysis.ladder import Climb
from harness.analysis.power import Power, RulesPower, power_plan, rules_power
from harness.analysis.stopping import Stopping
from harness.analysis.versions import Analysis
from harness.api.forecast import forecast_of
from harness.api.registry import REGISTRY, held_record, open_frozen
from harness.api.status import warn_of_undisclosed
from harness.errors import InputError, RefusedError
from harness.record.mending import answered
from harness.record.record import Record
from harness.record.upgrades import was_sent_unfilled
from harness.report.ledger import Reported, verify_ledger, write_report
from harness.report.review import reviews
from harness.report.wording.reach import reach
from harness.reviewing.verdicts import judged_phases
from harness.run.binding import Bindings
from harness.run.regrade import by_todays_checks
from harness.settings import nearest
from harness.study import amend as amendments
from harness.study.config import is_pilot
from harness.study.design import Design
from harness.study.draft import drafted
from harness.study.draws import planned_calls
from harness.study.freeze import Registration, settle_first
from harness.study.frozen import carry_over, is_frozen
from harness.study.grid import Key, Trial, folder_name

UNKNOWN_YET = "<the answer of the hop before>"


@dataclass(frozen=True)
class BlockCounts:
    phase: str
    block: str | None
    providers: int
    cases: int
    arms: int
    repeats: int
    hops: int
    trials: int


@dataclass(frozen=True)
class Counts:
    """What `harness plan --json` prints."""

    name: str
    trials: int
    phases: dict[str, int]
    blocks: list[BlockCounts]
    providers: dict[str, int]
    max_turns: int
    judge: str | None
    review_calls: dict[str, int]
    power: list[Power]
    rules: list[RulesPower]
    reach: str | None
    """What this many cases can and cannot show, in a study of agents, rules or costs."""
    ablation: AblationPlan | None
    forecast: Forecast
    warnings: list[str]


@dataclass(frozen=True)
class Plan:
    """The working copies as a freeze, or an amendment, would take them."""

    root: Path
    designs: list[Design]
    trials: Mapping[Key, Trial]
    warnings: tuple[str, ...]
    record: Record | None = None
    is_piloted: bool = False
    """Whether a pilot in the record has answers that power can be worked out from."""

    @cached_property
    def power(self) -> list[Power]:
        design, record = self.designs[-1], self.record if self.is_piloted else None
        so_far = Analysis(record, reviews(record)) if record and design.config.hypotheses else None
        return power_plan(design, self.trials.values(), so_far)

    @cached_property
    def ablation(self) -> AblationPlan | None:
        return ablation_plan(self.designs[-1], self.trials.values())

    @cached_property
    def rules(self) -> list[RulesPower]:
        return rules_power(self.designs[-1], self.trials.values())

    def _reach(self) -> str | None:
        design = self.designs[-1]
        of_agents = any(kind.confines for kind in design.kinds)
        if not (of_agents or self.rules or any(row.spreads for row in self.power)):
            return None
        hypotheses = {each.name: each for each in design.config.hypotheses}
        return reach(self.power, self.rules, hypotheses, "task" if of_agents else "case")

    def counts(self) -> Counts:
        config, trials = self.designs[-1].config, self.trials.values()
        cells: dict[tuple[str, str | None], list[Trial]] = {}
        for trial in trials:
            cells.setdefault((trial.phase, trial.block), []).append(trial)
        return Counts(
            name=config.name,
            trials=len(trials),
            phases=dict(Counter(trial.phase for trial in trials)),
            blocks=[_cell(phase, block, held) for (phase, block), held in cells.items()],
            providers=dict(Counter(self.designs[t.source].called(t) for t in trials)),
            max_turns=max(kind.most_turns() for kind in self.designs[-1].kinds),
            judge=self.designs[-1].judge,
            review_calls={
                phase: planned_calls(self.designs[-1], [t for t in trials if t.phase == phase])
                for phase in (config.phases if config.review else ())
            },
            power=self.power,
            rules=self.rules,
            reach=self._reach(),
            ablation=self.ablation,
            forecast=forecast_of(self.root, self.designs, trials, self.record),
            warnings=list(self.warnings),
        )

    def message(self, name: str) -> tuple[str, str]:
        """The system prompt and prompt of a trial, named by its id or as PROVIDER/ID."""
        by_id = {trial.id: trial for trial in self.trials.values()}
        provider, _, rest = name.partition("/")
        wanted = rest if provider in self.designs[-1].config.all_providers else name
        if not (trial := by_id.get(wanted) or by_id.get(folder_name(wanted))):
            raise InputError(f"there is no trial {wanted!r}; {nearest(wanted, by_id)}")
        trial = self.trials.get((provider, trial.id), trial)
        previous = UNKNOWN_YET if (trial.hop or 1) > 1 else None
        return self.designs[trial.source].message(trial, previous)


def _cell(phase: str, block: str | None, trials: list[Trial]) -> BlockCounts:
    sizes = {
        f"{field}s": len({getattr(trial, field) for trial in trials})
        for field in ("provider", "case", "arm", "repeat", "hop")
    }
    return BlockCounts(phase, block, **sizes, trials=len(trials))


@contextmanager
def planned(root: Path) -> Iterator[Plan]:
    if not is_frozen(root):
        with drafted(root, REGISTRY) as draft:
            design, settled = settle_first(root, draft.design)
            yield Plan(root, [design], design.grid, (*draft.warnings, *settled))
        return
    record = Record(frozen := open_frozen(root)).verify()
    history = _history(record)
    with drafted(root, REGISTRY, frozen.design, used=frozen.used_cases(history.started)) as draft:
        design, settled = amendments.settle_after(frozen, draft.design, history)
        try:
            notes = amendments.propose(frozen, design, history)[1]
        except RefusedError as refusal:
            notes = [f"`harness amend` would refuse: {refusal}"]
        trials = carry_over(frozen.trials, history.started, design)
        warnings = (*draft.warnings, *notes, *settled)
        is_piloted = any(map(is_pilot, history.started))
        yield Plan(root, [*frozen.designs, design], trials, warnings, record, is_piloted)


def amend(root: Path, why: str, waive: list[str], commit: str | None) -> Registration:
    with held_record(root, alone=True) as record:
        verify_ledger(record)  # or deleting a phase's attempts would set it free again
        history = replace(
            _history(record), regraded=by_todays_checks(record), sent_unfilled=_unfilled(record)
        )
        return amendments.amend(record.frozen, why, history, waive, commit)


def _unfilled(record: Record) -> int:
    """Count the answers to a prompt with a placeholder left in it, unless that has been done."""
    frozen = record.frozen
    if frozen.design.versions.format == shipped.FORMAT:
        return 0
    return sum(was_sent_unfilled(frozen, t, record.attempts) for t in frozen.trials.values())


def _history(record: Record) -> amendments.History:
    frozen = record.frozen
    started = {trial.phase for key, trial in frozen.trials.items() if record.attempts(key)}
    started.update(*(each.started_phases for each in frozen.amendments))
    settled, awaited = answered(frozen, record.attempts), []
    for series in Stopping(record).series:
        if series.looks:  # a mend redoes lost trials, which would give the test a second chance
            settled |= series.called
        awaited += series.waits_for
    passed = (level.phase for level in Climb(record).levels() if level.state == "passed")
    return amendments.History(
        started,
        Bindings(frozen).models(),
        settled,
        awaited,
        answered=[
            trial
            for key, trial in frozen.trials.items()
            if any(attempt.counts or attempt.ungraded() for attempt in record.attempts(key))
        ],
        passed_level=next(passed, None),
        judged=judged_phases(record),
    )


def report(root: Path, supersede: bool = False) -> Reported:
    with held_record(root, alone=True) as record:
        reported = write_report(record, supersede)
    warn_of_undisclosed(record.frozen, ", and then `harness --report --supersede`")
    return reported
