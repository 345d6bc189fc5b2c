"""What a study would call, and where a frozen one stands."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.canonical import Json
from harness.errors import InputError
from harness.record import locks
from harness.record.attempt import ATTEMPTS
from harness.record.record import Record
from harness.reporting.power import power_plan
from harness.reporting.report import verify_ledger
from harness.running.due import Agenda, Standing
from harness.settings import nearest
from harness.study import amend as amendments
from harness.study.config import FILE
from harness.study.design import Design
from harness.study.draft import drafted
from harness.study.freeze import Registration
from harness.study.frozen import Frozen, carry_over, is_frozen
from harness.study.grid import Key, Trial
from harness.study.rubric import planned_calls

UNKNOWN_YET = "<the answer of the hop before>"


@dataclass(frozen=True)
class Plan:
    """The working copies as a freeze, or an amendment, would take them."""

    designs: list[Design]
    trials: Mapping[Key, Trial]
    warnings: tuple[str, ...]

    def counts(self) -> Json:
        config, trials = self.designs[-1].config, self.trials.values()
        cells: dict[tuple[str, str | None], list[Trial]] = {}
        for trial in trials:
            cells.setdefault((trial.phase, trial.block), []).append(trial)
        return {
            "name": config.name,
            "trials": len(trials),
            "phases": dict(Counter(trial.phase for trial in trials)),
            "blocks": [_cell(phase, block, held) for (phase, block), held in cells.items()],
            "providers": dict(Counter(self.designs[t.source].called(t) for t in trials)),
            "max_turns": config.dialogue.max_turns if config.dialogue else 1,
            "judge": config.judge,
            "review_calls": {
                phase: planned_calls(config, [t for t in trials if t.phase == phase])
                for phase in (config.phases if config.review else ())
            },
            "power": power_plan(config, self.trials, self.designs[-1].cases),
            "warnings": list(self.warnings),
        }

    def message(self, name: str) -> tuple[str, str]:
        """The system prompt and prompt of a trial, named by its id or as PROVIDER/ID."""
        by_id = {trial.id: trial for trial in self.trials.values()}
        if not (trial := by_id.get(wanted := name.rpartition("/")[2])):
            raise InputError(f"there is no trial {wanted!r}; {nearest(wanted, by_id)}")
        previous = UNKNOWN_YET if (trial.hop or 1) > 1 else None
        return self.designs[trial.source].message(trial, previous)


def _cell(phase: str, block: str | None, trials: list[Trial]) -> Json:
    sizes = {
        f"{field}s": len({getattr(trial, field) for trial in trials})
        for field in ("provider", "case", "arm", "repeat", "hop")
    }
    return {"phase": phase, "block": block, **sizes, "trials": len(trials)}


@contextmanager
def planned(root: Path) -> Iterator[Plan]:
    if not is_frozen(root):
        with drafted(root) as draft:
            yield Plan([draft.design], draft.design.grid, draft.warnings)
        return
    frozen = Frozen(root)
    with drafted(root, frozen.design) as draft:
        trials = carry_over(frozen.trials, Record(frozen).started_phases(), draft.design)
        yield Plan([*frozen.designs, draft.design], trials, draft.warnings)


def amend(root: Path, why: str, waive: list[str], commit: str | None) -> Registration:
    with locks.alone(root):
        record = Record(Frozen(root)).verify()
        # Deleting a phase's attempts must not set it free again.
        verify_ledger(record)
        started = record.started_phases()
        started.update(*(each.started_phases for each in record.frozen.amendments))
        return amendments.amend(record.frozen, why, started, waive, commit)


def status(root: Path) -> Json:
    """Verify everything, and say what to do next."""
    if (root / FILE).exists() and not is_frozen(root) and not (root / ATTEMPTS).exists():
        steps = ["harness plan", "harness rehearse --out ../rehearsal", "harness freeze"]
        return {"mode": None, "manifest_sha256": None, "next": steps}
    record = Record(frozen := Frozen(root)).verify()
    agenda, ledger_is_current = Agenda(record), verify_ledger(record)
    standings = {key: agenda.standing(trial) for key, trial in frozen.trials.items()}
    due = (frozen.trials[key] for key, standing in standings.items() if standing is Standing.DUE)
    phases = dict.fromkeys(trial.phase for trial in due)
    lost = {record.attempts(k)[-1].status for k, each in standings.items() if each is Standing.LOST}
    drift = frozen.drift()
    sweep = f"harness sweep --run --manifest-sha256 {frozen.sha256}"
    steps = []
    if drift and (phases or lost):
        steps.append('harness amend --why "..."')
    elif phases:
        steps.append(sweep + (f" --phase {next(iter(phases))}" if len(phases) > 1 else ""))
    if lost and not drift:
        steps.append(sweep + "".join(f" --retry {status}" for status in sorted(lost)))
    if ledger_is_current:
        steps.append("harness --check-report")
    elif any(record.every_attempt()):
        steps.append("harness --report" + ("" if ledger_is_current is None else " --supersede"))
    return {
        "name": frozen.design.config.name,
        "mode": frozen.mode,
        "manifest_sha256": frozen.sha256,
        "amendments": len(frozen.amendments),
        "trials": dict(Counter(standings.values())),
        "attempts": dict(Counter(attempt.status for attempt in record.every_attempt())),
        "changed_since_freeze": drift,
        "ledger": {None: "none", True: "current", False: "out of date"}[ledger_is_current],
        "next": steps,
    }
